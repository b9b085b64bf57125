//! The two products of a step where each lane has a matrix of its own, so that only its own rows share one.

use super::product::Accum;
use super::registers::RegisterBlock;
use super::size::{Quad, WIDTH};

/// One register block in each of some rows that are a stride apart.
#[derive(Clone, Copy)]
pub(crate) struct Strided {
    /// Those of a row of states.
    pub quads: usize,
    pub stride: usize,
    pub rows: usize,
    /// Where the first row starts, and where the block starts in a row.
    pub first: usize,
    pub quad: usize,
}

impl Strided {
    /// [`product`](super::product) for the block. The matrix of each of its lanes starts at one of `matrices` in `all`.
    #[inline(always)]
    pub fn product<C, P: RegisterBlock<C>>(
        self,
        p: P,
        source: &[Quad<C>],
        (all, matrices): (&[Quad<C>], [usize; 2]),
        target: &mut [Quad<C>],
        accum: Accum,
    ) {
        let Strided { quads, stride, rows, first, quad } = self;
        for from in 0..quads {
            let corner = from * WIDTH * quads + quad;
            let corners = [
                &all[matrices[0] + corner..][..3 * quads + P::QUADS],
                &all[matrices[1] + corner..][..3 * quads + P::QUADS],
            ];
            let mut weights = p.floors::<1, WIDTH>();
            for (k, weights) in weights[0].iter_mut().enumerate() {
                *weights = p.gather(
                    #[inline(always)]
                    |lane| &corners[lane][k * quads..],
                );
            }
            for row in 0..rows {
                let cells = &source[first + row * stride + from..][..P::ROWS];
                let target = &mut target[first + row * stride + quad..][..P::ROWS * P::QUADS];
                let mut sum =
                    if from == 0 && accum == Accum::Replace { p.floor() } else { p.load(target) };
                for (k, weights) in weights[0].iter().enumerate() {
                    sum = p.mul_add(&p.splat(cells, k), weights, sum);
                }
                p.store(sum, target);
            }
        }
    }

    /// [`outer`](super::outer) for the block, in the same way.
    #[inline(always)]
    pub fn outer<C, P: RegisterBlock<C>>(
        self,
        p: P,
        left: &[Quad<C>],
        right: &[Quad<C>],
        (all, matrices): (&mut [Quad<C>], [usize; 2]),
    ) {
        let Strided { quads, stride, rows, first, quad } = self;
        for from in 0..quads {
            let mut sums = p.floors::<1, WIDTH>();
            for row in 0..rows {
                let cells = &left[first + row * stride + from..][..P::ROWS];
                let right = p.load(&right[first + row * stride + quad..][..P::ROWS * P::QUADS]);
                for (k, sum) in sums[0].iter_mut().enumerate() {
                    *sum = p.mul_add(&p.splat(cells, k), &right, sum.clone());
                }
            }
            for (lane, matrix) in matrices.into_iter().enumerate().take(P::ROWS) {
                let corner =
                    &mut all[matrix + from * WIDTH * quads + quad..][..3 * quads + P::QUADS];
                for (k, sum) in sums[0].iter().enumerate() {
                    p.add_row(sum, lane, &mut corner[k * quads..]);
                }
            }
        }
    }
}
