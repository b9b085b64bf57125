//! The two products of a step where most of a matrix is zero, as in a left-to-right model.

use super::arithmetic::Arithmetic;
use super::product::Accum;
use super::size::{Quad, WIDTH};
use crate::scalar::Scalar;

/// Rows of up to this many quads are multiplied whole.
const NARROW: usize = 4;
/// About how many quads the dense product takes in the time that one takes here.
const OVERHEAD: usize = 6;

/// The quads that are not zero in any of some matrices.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    /// The rows of such quads, for each quad of a row in turn.
    rows: Vec<u32>,
    counts: Vec<u32>,
}

impl Pattern {
    /// That of matrices with this many quads to a row, if they are sparse enough for it to pay.
    pub fn of<C: Scalar>(matrices: &[Quad<C>], quads: usize) -> Option<Self> {
        if quads <= NARROW {
            return None;
        }
        let (mut is_used, mut used) = (vec![false; quads * quads * WIDTH], 0);
        for matrix in matrices.chunks_exact(is_used.len()) {
            for (is_used, quad) in is_used.iter_mut().zip(matrix) {
                if !*is_used && !quad.0.iter().all(C::is_zero) {
                    (*is_used, used) = (true, used + 1);
                    if OVERHEAD * used > matrix.len() {
                        return None;
                    }
                }
            }
        }
        Some(Self::from_flags(&is_used, quads))
    }

    fn from_flags(is_used: &[bool], quads: usize) -> Self {
        let mut pattern = Pattern { rows: Vec::new(), counts: Vec::new() };
        for quad in 0..quads {
            let before = pattern.rows.len();
            pattern.rows.extend(
                (0..(quads * WIDTH) as u32).filter(|&row| is_used[row as usize * quads + quad]),
            );
            pattern.counts.push((pattern.rows.len() - before) as u32);
        }
        pattern
    }

    /// [`product`](super::product) for all rows of `source`.
    #[inline(always)]
    pub fn product<A: Arithmetic>(
        &self,
        a: A,
        source: &[Quad<A::Cell>],
        matrix: &[Quad<A::Cell>],
        target: &mut [Quad<A::Cell>],
        accum: Accum,
    ) {
        let quads = self.counts.len();
        for (source, target) in source.chunks_exact(quads).zip(target.chunks_exact_mut(quads)) {
            let mut rest = &self.rows[..];
            for (quad, (target, &count)) in target.iter_mut().zip(&self.counts).enumerate() {
                let rows;
                (rows, rest) = rest.split_at(count as usize);
                let mut sum = if accum == Accum::Add { a.load(target) } else { a.floor() };
                for &row in rows {
                    let cell = a.splat(Quad::cell(source, row as usize));
                    sum = a.mul_add(&cell, &a.load(&matrix[row as usize * quads + quad]), sum);
                }
                *target = a.unload(sum);
            }
        }
    }

    /// [`outer`](super::outer) for all rows of `left`, on the pattern's quads alone.
    #[inline(always)]
    pub fn outer<A: Arithmetic>(
        &self,
        a: A,
        left: &[Quad<A::Cell>],
        right: &[Quad<A::Cell>],
        matrix: &mut [Quad<A::Cell>],
    ) {
        let quads = self.counts.len();
        for (left, right) in left.chunks_exact(quads).zip(right.chunks_exact(quads)) {
            let mut rest = &self.rows[..];
            for (quad, (right, &count)) in right.iter().zip(&self.counts).enumerate() {
                let (rows, right) = (&rest[..count as usize], a.load(right));
                rest = &rest[count as usize..];
                for &row in rows {
                    let (cell, sum) = (
                        a.splat(Quad::cell(left, row as usize)),
                        &mut matrix[row as usize * quads + quad],
                    );
                    *sum = a.unload(a.mul_add(&cell, &right, a.load(sum)));
                }
            }
        }
    }
}
