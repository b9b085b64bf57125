//! The arithmetic that the kernels are written in: four states at a time.

use std::array;
use std::marker::PhantomData;

use super::registers::RegisterBlock;
use super::size::{Quad, WIDTH};
use crate::scalar::Scalar;

/// A semiring on quads.
pub(crate) trait Arithmetic: Copy {
    type Cell: Scalar;
    /// A quad in a register.
    type Register: Clone;
    /// Whether copies of the kernels for fixed state counts pay off.
    const UNROLLS: bool = false;
    /// Whether the sum of two cells is the higher.
    const MAX: bool = false;
    /// Whether a register holds two quads.
    const DOUBLES: bool = false;
    /// Whether its steps may end in a draw of the counter.
    const JUMPS: bool = false;

    /// Two quads from `ROWS` rows, if it [`DOUBLES`](Self::DOUBLES).
    #[inline(always)]
    fn double<const ROWS: usize>(self) -> impl RegisterBlock<Self::Cell> {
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

    /// `a * b + floor`.
    #[inline(always)]
    fn times(self, a: &Self::Register, b: &Self::Register) -> Self::Register {
        self.mul_add(a, b, self.floor())
    }

    /// A tile of sums that start from the floor.
    #[inline(always)]
    fn floors<const R: usize, const C: usize>(self) -> [[Self::Register; C]; R] {
        array::from_fn(|_| array::from_fn(|_| self.floor()))
    }

    /// The semiring's sum of the four cells.
    fn total(self, register: Self::Register) -> Self::Cell;

    /// A bit for each cell whose logarithm is at least `ln`.
    #[inline(always)]
    fn reaching(self, register: Self::Register, ln: f64) -> u32 {
        self.unload(register).reaching(ln)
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
    const MAX: bool = MAX;
    const JUMPS: bool = true;

    #[inline]
    fn floor(self) -> [S; WIDTH] {
        Quad::zero().0
    }

    #[inline]
    fn splat(self, cell: &S) -> [S; WIDTH] {
        array::from_fn(|_| cell.clone())
    }

    #[inline]
    fn load(self, quad: &Quad<S>) -> [S; WIDTH] {
        quad.0.clone()
    }

    #[inline]
    fn unload(self, register: [S; WIDTH]) -> Quad<S> {
        Quad(register)
    }

    #[inline]
    fn add(self, mut a: [S; WIDTH], b: &[S; WIDTH]) -> [S; WIDTH] {
        for (a, b) in a.iter_mut().zip(b) {
            Self::include(a, b.clone());
        }
        a
    }

    #[inline(always)]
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

    #[inline]
    fn total(self, register: [S; WIDTH]) -> S {
        let mut sum = S::zero();
        register.into_iter().for_each(|term| Self::include(&mut sum, term));
        sum
    }
}

/// One quad.
#[derive(Clone, Copy)]
pub(crate) struct Single<A>(pub A);

impl<A: Arithmetic> RegisterBlock<A::Cell> for Single<A> {
    type Register = A::Register;
    const ROWS: usize = 1;
    const QUADS: usize = 1;

    #[inline(always)]
    fn floor(self) -> A::Register {
        self.0.floor()
    }

    #[inline(always)]
    fn floors<const R: usize, const N: usize>(self) -> [[A::Register; N]; R] {
        self.0.floors()
    }

    #[inline(always)]
    fn load(self, quads: &[Quad<A::Cell>]) -> A::Register {
        self.0.load(&quads[0])
    }

    #[inline(always)]
    fn store(self, register: A::Register, quads: &mut [Quad<A::Cell>]) {
        quads[0] = self.0.unload(register);
    }

    #[inline(always)]
    fn gather<'q>(self, row: impl Fn(usize) -> &'q [Quad<A::Cell>]) -> A::Register
    where
        A::Cell: 'q,
    {
        self.load(row(0))
    }

    #[inline(always)]
    fn broadcast(self, cell: &A::Cell) -> A::Register {
        self.0.splat(cell)
    }

    #[inline(always)]
    fn splat(self, quads: &[Quad<A::Cell>], k: usize) -> A::Register {
        self.0.splat(&quads[0].0[k])
    }

    #[inline(always)]
    fn add_row(self, register: &A::Register, _: usize, quads: &mut [Quad<A::Cell>]) {
        self.store(self.add(self.load(quads), register), quads);
    }

    #[inline(always)]
    fn add(self, a: A::Register, b: &A::Register) -> A::Register {
        self.0.add(a, b)
    }

    #[inline(always)]
    fn times(self, a: &A::Register, b: &A::Register) -> A::Register {
        self.0.times(a, b)
    }

    #[inline(always)]
    fn mul_add(self, a: &A::Register, b: &A::Register, sum: A::Register) -> A::Register {
        self.0.mul_add(a, b, sum)
    }

    #[inline(always)]
    fn fold(self, register: A::Register) -> Quad<A::Cell> {
        self.0.unload(register)
    }
}
