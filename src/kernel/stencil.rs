//! The products of three neighbouring moves at once, where a row of states is one wide register.
//!
//! With so few states a product waits for its loads. Here all three matrices stay in registers, and each cell is
//! loaded once for the three.

use std::ops::Range;

use super::arithmetic::Arithmetic;
use super::registers::RegisterBlock;
use super::size::{Quad, WIDTH};

/// The moves of a stencil: down, stay and up.
pub(crate) const MOVES: usize = 3;

/// Two runs of levels. The level `first.start + i` of the one meets those around `second.start + i + shift` of the
/// other, where it has them. Each level of either meets some.
#[derive(Clone, Debug)]
pub(crate) struct Stencil {
    pub first: Range<usize>,
    pub second: Range<usize>,
    pub shift: isize,
}

impl Stencil {
    /// Whether the kernels here serve `N` states.
    pub const fn fits<A: Arithmetic, const N: usize>() -> bool {
        A::DOUBLES && N.div_ceil(WIDTH) == 2
    }

    #[inline(always)]
    pub fn reversed(&self) -> Self {
        Stencil { first: self.second.clone(), second: self.first.clone(), shift: -self.shift }
    }
}

/// `second[l] = Σ_m first[l + 1 − m] · matrices[m]`, in each of `lanes`, with the levels of the two lined up.
#[inline(always)]
pub(crate) fn stencil_product<A: Arithmetic, const N: usize>(
    a: A,
    (stencil, lanes): (&Stencil, usize),
    first: &[Quad<A::Cell>],
    matrices: [&[Quad<A::Cell>]; MOVES],
    second: &mut [Quad<A::Cell>],
) {
    let (quads, level) = (N.div_ceil(WIDTH), lanes * N.div_ceil(WIDTH));
    let first = &first[stencil.first.start * level..stencil.first.end * level];
    let second = &mut second[stencil.second.start * level..stencil.second.end * level];
    let p = a.double::<1>();
    let mut weights = p.floors::<MOVES, N>();
    for m in 0..MOVES {
        let matrix = &matrices[m][..N * quads];
        for k in 0..N {
            weights[m][k] = p.load(&matrix[k * quads..]);
        }
    }
    for lane in 0..lanes {
        let mut source = lane * quads;
        let mut target = source.wrapping_add_signed((stencil.shift - 1) * level as isize);
        let (mut down, mut stay) = (p.floor(), p.floor());
        macro_rules! finish {
            ($sum:expr) => {
                if target < second.len() {
                    p.store($sum, &mut second[target..][..quads]);
                }
                target = target.wrapping_add(level);
            };
        }
        while let Some(row) = first.get(source..source + quads) {
            // Three short sums overlap better than one that runs through three rows.
            let [mut sums] = p.floors::<1, MOVES>();
            for k in 0..N {
                let cell = p.splat(&row[k / WIDTH..], k % WIDTH);
                for m in 0..MOVES {
                    sums[m] = p.mul_add(&cell, &weights[m][k], sums[m].clone());
                }
            }
            finish!(p.add(down, &sums[0]));
            (down, stay, source) = (p.add(stay, &sums[1]), sums[2].clone(), source + level);
        }
        for sum in [down, stay] {
            finish!(sum);
        }
    }
}

/// Adds the outer products of `first[l]` and `second[l − 1 + m]` to the matrix that starts at `matrices[m]` of `sums`.
#[inline(always)]
pub(crate) fn stencil_outer<A: Arithmetic, const N: usize>(
    a: A,
    (stencil, lanes): (&Stencil, usize),
    first: &[Quad<A::Cell>],
    second: &[Quad<A::Cell>],
    (sums, matrices): (&mut [Quad<A::Cell>], [usize; MOVES]),
) {
    let (quads, level) = (N.div_ceil(WIDTH), lanes * N.div_ceil(WIDTH));
    let first = &first[stencil.first.start * level..stencil.first.end * level];
    let second = &second[stencil.second.start * level..stencil.second.end * level];
    let p = a.double::<1>();
    let mut totals = p.floors::<MOVES, N>();
    for lane in 0..lanes {
        let mut source = lane * quads;
        let mut target = source.wrapping_add_signed((stencil.shift - 2) * level as isize);
        macro_rules! next {
            () => {{
                target = target.wrapping_add(level);
                if target < second.len() { p.load(&second[target..][..quads]) } else { p.floor() }
            }};
        }
        let (mut down, mut stay) = (next!(), next!());
        while let Some(row) = first.get(source..source + quads) {
            let up = next!();
            for k in 0..N {
                let cell = p.splat(&row[k / WIDTH..], k % WIDTH);
                totals[0][k] = p.mul_add(&cell, &down, totals[0][k].clone());
                totals[1][k] = p.mul_add(&cell, &stay, totals[1][k].clone());
                totals[2][k] = p.mul_add(&cell, &up, totals[2][k].clone());
            }
            (down, stay, source) = (stay, up, source + level);
        }
    }
    for m in 0..MOVES {
        let matrix = &mut sums[matrices[m]..][..N * quads];
        for k in 0..N {
            p.add_row(&totals[m][k], 0, &mut matrix[k * quads..]);
        }
    }
}
