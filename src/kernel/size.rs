//! Rows of states, and how much of their size the compiler knows.

use std::array;

use crate::scalar::Scalar;

/// States to a [`Quad`].
pub(crate) const WIDTH: usize = 4;

/// The cells of four neighbouring states, aligned for one vector load.
#[derive(Clone, Debug)]
#[repr(align(32))]
pub(crate) struct Quad<C>(pub [C; WIDTH]);

impl<C: Scalar> Quad<C> {
    #[inline]
    pub fn zero() -> Self {
        Quad(array::from_fn(|_| C::zero()))
    }

    /// The `states` cells that `cell` gives, padded with zeros to whole quads.
    pub fn row(states: usize, mut cell: impl FnMut(usize) -> C) -> impl Iterator<Item = Self> {
        (0..states).step_by(WIDTH).map(move |first| {
            Quad(array::from_fn(|i| if first + i < states { cell(first + i) } else { C::zero() }))
        })
    }

    /// Each cell times a factor. A product may underflow.
    #[inline(always)]
    pub fn times(&self, factor: &C) -> Self {
        Quad(array::from_fn(|at| self.0[at].clone() * factor.clone()))
    }

    #[inline(always)]
    pub fn plus(self, Quad([e, f, g, h]): &Self) -> Self {
        let [a, b, c, d] = self.0;
        Quad([a + e.clone(), b + f.clone(), c + g.clone(), d + h.clone()])
    }

    /// A bit for each cell whose logarithm is at least `ln`.
    #[inline]
    pub fn reaching(&self, ln: f64) -> u32 {
        self.0.iter().rev().fold(0, |bits, cell| bits << 1 | u32::from(cell.ln() >= ln))
    }

    /// The cell of `state` in a row of quads.
    #[inline(always)]
    pub fn cell(row: &[Self], state: usize) -> &C {
        &row[state / WIDTH].0[state % WIDTH]
    }
}

/// Any number of levels and lanes.
pub(crate) const ANY: u8 = 0;
/// One level: there is no counter.
pub(crate) const FLAT: u8 = 1;
/// One level and one lane, so that a product has a single row.
pub(crate) const SOLO: u8 = 2;

/// `N` fixes the number of states, padded with unreachable ones, unless it is 0.
#[derive(Clone, Copy)]
pub(crate) struct Size<const N: usize, const FORM: u8>(pub usize);

impl<const N: usize, const FORM: u8> Size<N, FORM> {
    #[inline(always)]
    pub fn states(self) -> usize {
        // Fully unrolled, a larger product no longer fits the registers.
        if (1..=8).contains(&N) { N } else { self.0 }
    }

    #[inline(always)]
    pub fn quads(self) -> usize {
        if N == 0 { self.0 } else { N }.div_ceil(WIDTH)
    }

    /// Quads to a matrix.
    #[inline(always)]
    pub fn matrix(self) -> usize {
        self.quads() * self.quads() * WIDTH
    }
}
