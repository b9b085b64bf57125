//! The matrices of one step, and the product that suits them.

use super::job::Job;
use super::shape::{Shape, for_register_blocks};
use crate::kernel::{
    Accum, Arithmetic, Pattern, Quad, RegisterBlock, SOLO, Strided, outer, product,
};
use crate::scalar::Scalar;

/// Which matrix each lane takes for a block, as its first quad among those of all tables.
#[derive(Clone, Copy)]
pub(super) struct Matrices<'a> {
    /// That of the first block, if all lanes have the same; otherwise 0.
    first: usize,
    /// Otherwise each lane's code, and the table that each code chooses.
    codes: &'a [u32],
    readings: &'a [usize],
    /// Quads to a table.
    table: usize,
}

impl<'a> Matrices<'a> {
    /// Those of the step into column `time`, which has this `table` in its first lane.
    #[inline(always)]
    pub fn new<C: Scalar, const N: usize, const FORM: u8>(
        shape: Shape<N, FORM>,
        job: &Job<'a, C>,
        (time, table): (usize, usize),
    ) -> Self {
        let (frame, readings) = (&job.weights.frame, &job.evidence.readings[..]);
        let quads = frame.blocks.len() * shape.size.matrix();
        if FORM == SOLO || !job.has_tables_by_lane() || frame.entry == Some(table) {
            return Matrices { first: table * quads, codes: &[], readings, table: quads };
        }
        let codes = &job.bundle.codes[(time - 1) * shape.lanes()..][..shape.lanes()];
        Matrices { first: 0, codes, readings, table: quads }
    }

    /// Whether they depend on the lane.
    #[inline(always)]
    pub fn differ(self) -> bool {
        !self.codes.is_empty()
    }

    #[inline(always)]
    pub fn of<const N: usize, const FORM: u8>(
        self,
        shape: Shape<N, FORM>,
        block: usize,
        lane: usize,
    ) -> usize {
        let own = self.codes.get(lane).map_or(0, |&code| self.readings[code as usize] * self.table);
        self.first + own + block * shape.size.matrix()
    }

    /// Multiplies the first `levels` of `source` by a block's matrix, which is among `all`.
    #[inline(always)]
    pub fn product<A: Arithmetic, const N: usize, const FORM: u8>(
        self,
        (a, shape): (A, Shape<N, FORM>),
        (block, levels, accum): (usize, usize, Accum),
        source: &[Quad<A::Cell>],
        (all, pattern): (&[Quad<A::Cell>], &Option<Pattern>),
        target: &mut [Quad<A::Cell>],
    ) {
        let (count, quads) = (levels * shape.level(), shape.quads());
        if FORM != SOLO && self.differ() {
            for_register_blocks!(A, a, N, shape, p, lane, quad => {
                let matrices = [self.of(shape, block, lane), self.of(shape, block, lane + p.rows() - 1)];
                let run = Strided { quads, stride: shape.level(), rows: levels, first: lane * quads, quad };
                run.product(p, source, (all, matrices), target, accum);
            });
            return;
        }
        let matrix = &all[self.of(shape, block, 0)..];
        if const { N == 0 }
            && let Some(pattern) = pattern
        {
            return pattern.product(a, &source[..count], matrix, target, accum);
        }
        product(a, shape.size, levels * shape.lanes(), source, matrix, target, accum);
    }

    /// Adds the outer products of the first `levels` of two columns to a block's sums, which are among `all`.
    #[inline(always)]
    pub fn outer<A: Arithmetic, const N: usize, const FORM: u8>(
        self,
        (a, shape): (A, Shape<N, FORM>),
        (block, levels): (usize, usize),
        [left, right]: [&[Quad<A::Cell>]; 2],
        (all, pattern): (&mut [Quad<A::Cell>], &Option<Pattern>),
    ) {
        let (count, quads) = (levels * shape.level(), shape.quads());
        if FORM != SOLO && self.differ() {
            for_register_blocks!(A, a, N, shape, p, lane, quad => {
                let matrices = [self.of(shape, block, lane), self.of(shape, block, lane + p.rows() - 1)];
                let run = Strided { quads, stride: shape.level(), rows: levels, first: lane * quads, quad };
                run.outer(p, left, right, (all, matrices));
            });
            return;
        }
        let sums = &mut all[self.of(shape, block, 0)..];
        if const { N == 0 }
            && let Some(pattern) = pattern
        {
            return pattern.outer(a, &left[..count], right, sums);
        }
        outer(a, shape.size, levels * shape.lanes(), left, right, sums);
    }
}
