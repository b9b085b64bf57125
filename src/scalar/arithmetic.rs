//! The arithmetic that the kernels are written in: four states at a time.

use std::array;
use std::marker::PhantomData;

use super::Scalar;
use super::patch::{Patch, Single};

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

    /// The cell of `state` in a row of quads.
    #[inline(always)]
    pub fn cell(row: &[Self], state: usize) -> &C {
        &row[state / WIDTH].0[state % WIDTH]
    }
}

/// A semiring on quads.
pub(crate) trait Arithmetic: Copy {
    type Cell: Scalar;
    /// A quad in a register.
    type Register: Clone;
    /// Whether copies of the kernels for fixed state counts pay off.
    const UNROLLS: bool = false;
    /// Whether a register holds two quads.
    const DOUBLES: bool = false;

    /// Two quads from `ROWS` rows, if it [`DOUBLES`](Self::DOUBLES).
    #[inline(always)]
    fn double<const ROWS: usize>(self) -> impl Patch<Self::Cell> {
        Single(self)
    }

    /// What every sum starts from: zero, or a tiny floor.
    fn floor(self) -> Self::Register;
    fn splat(self, cell: &Self::Cell) -> Self::Register;
    fn load(self, quad: &Quad<Self::Cell>) -> Self::Register;
    fn unload(self, register: Self::Register) -> Quad<Self::Cell>;
    fn add(self, a: Self::Register, b: &Self::Register) -> Self::Register;
    /// `a * b + sum`.
    fn mul_add(self, a: &Self::Register, b: &Self::Register, sum: Self::Register)
    -> Self::Register;

    /// A tile of sums that start from the floor.
    #[inline(always)]
    fn floors<const R: usize, const C: usize>(self) -> [[Self::Register; C]; R] {
        array::from_fn(|_| array::from_fn(|_| self.floor()))
    }

    /// The semiring's sum of the four cells.
    #[inline(always)]
    fn total(self, register: Self::Register) -> Self::Cell {
        super::sum(self.unload(register).0)
    }

    /// A bit for each cell whose logarithm is at least `ln`.
    #[inline(always)]
    fn reaching(self, register: Self::Register, ln: f64) -> u32 {
        let cells = self.unload(register).0;
        cells.iter().rev().fold(0, |bits, cell| bits << 1 | u32::from(cell.ln() >= ln))
    }

    /// Whether columns are kept in range by [`normaliser`](Self::normaliser).
    #[inline(always)]
    fn rescales(self) -> bool {
        false
    }

    /// The factor that brings a column of this mass back near one.
    #[inline(always)]
    fn normaliser(self, _mass: &Self::Cell) -> Self::Cell {
        num_traits::One::one()
    }

    /// Runs `work` with this arithmetic's instruction set enabled.
    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// A scalar's own operations: sum-product, or max-product if `MAX`.
pub(crate) struct Plain<S, const MAX: bool = false>(PhantomData<S>);

impl<S, const MAX: bool> Plain<S, MAX> {
    pub const NEW: Self = Plain(PhantomData);
}

impl<S, const MAX: bool> Clone for Plain<S, MAX> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, const MAX: bool> Copy for Plain<S, MAX> {}

impl<S: Scalar, const MAX: bool> Plain<S, MAX> {
    #[inline]
    fn include(sum: &mut S, term: S) {
        if !MAX {
            *sum = std::mem::replace(sum, S::zero()) + term;
        } else if term > *sum || term.is_lost() {
            *sum = term;
        }
    }
}

impl<S: Scalar, const MAX: bool> Arithmetic for Plain<S, MAX> {
    type Cell = S;
    type Register = [S; WIDTH];

    fn floor(self) -> [S; WIDTH] {
        Quad::zero().0
    }

    fn splat(self, cell: &S) -> [S; WIDTH] {
        array::from_fn(|_| cell.clone())
    }

    fn load(self, quad: &Quad<S>) -> [S; WIDTH] {
        quad.0.clone()
    }

    fn unload(self, register: [S; WIDTH]) -> Quad<S> {
        Quad(register)
    }

    fn add(self, mut a: [S; WIDTH], b: &[S; WIDTH]) -> [S; WIDTH] {
        for (a, b) in a.iter_mut().zip(b) {
            Self::include(a, b.clone());
        }
        a
    }

    fn mul_add(self, a: &[S; WIDTH], b: &[S; WIDTH], mut sum: [S; WIDTH]) -> [S; WIDTH] {
        for ((sum, a), b) in sum.iter_mut().zip(a).zip(b) {
            if MAX {
                Self::include(sum, a.times(b));
            } else {
                sum.add_product(a, b);
            }
        }
        sum
    }

    fn total(self, register: [S; WIDTH]) -> S {
        let mut sum = S::zero();
        register.into_iter().for_each(|term| Self::include(&mut sum, term));
        sum
    }
}
