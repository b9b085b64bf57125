//! A [`Semiring`] on registers of one quad, and of two.

use fearless_simd::{Simd, SimdBase, SimdInto, SimdMask, f64x4, f64x8};

use super::arithmetic::Arithmetic;
use super::registers::RegisterBlock;
use super::semirings::Semiring;
use super::size::{Quad, WIDTH};
use crate::scalar::{Scalar, sum};

/// `QUADS` fit a register, and none does on the baseline.
#[derive(Clone, Copy)]
pub(crate) struct Vectors<V, R, const QUADS: usize> {
    pub simd: V,
    pub ring: R,
}

impl<V: Simd, R: Semiring<V>, const QUADS: usize> Arithmetic for Vectors<V, R, QUADS> {
    type Cell = R::Cell;
    type Register = R::Register<f64x4<V>>;
    const UNROLLS: bool = R::IS_QUICK && QUADS > 0;
    const DOUBLES: bool = QUADS > 1;
    const MAX: bool = R::MAX;

    #[inline(always)]
    fn double<const ROWS: usize>(self) -> impl RegisterBlock<R::Cell> {
        Double::<V, R, ROWS> { simd: self.simd, ring: self.ring }
    }

    #[inline(always)]
    fn floor(self) -> Self::Register {
        self.ring.floor(self.simd)
    }

    #[inline(always)]
    fn floors<const N: usize, const C: usize>(self) -> [[Self::Register; C]; N] {
        [[self.floor(); C]; N]
    }

    #[inline(always)]
    fn splat(self, cell: &R::Cell) -> Self::Register {
        R::splat(self.simd, *cell)
    }

    #[inline(always)]
    fn load(self, quad: &Quad<R::Cell>) -> Self::Register {
        R::load(self.simd, &quad.0)
    }

    #[inline(always)]
    fn unload(self, register: Self::Register) -> Quad<R::Cell> {
        Quad(R::unload(register))
    }

    #[inline(always)]
    fn add(self, a: Self::Register, b: &Self::Register) -> Self::Register {
        R::add(a, *b)
    }

    #[inline(always)]
    fn times(self, a: &Self::Register, b: &Self::Register) -> Self::Register {
        self.ring.times(self.simd, *a, *b)
    }

    #[inline(always)]
    fn mul_add(
        self,
        a: &Self::Register,
        b: &Self::Register,
        sum: Self::Register,
    ) -> Self::Register {
        R::mul_add([*a, *b, sum])
    }

    #[inline(always)]
    fn total(self, register: Self::Register) -> R::Cell {
        match R::logarithms(register) {
            Some(logs) => R::Cell::from_ln(logs.reduce_max()),
            None => sum(self.unload(register).0),
        }
    }

    #[inline(always)]
    fn reaching(self, register: Self::Register, ln: f64) -> u32 {
        match R::logarithms(register) {
            Some(logs) => logs.simd_ge(ln).to_bitmask() as u32,
            None => self.unload(register).reaching(ln),
        }
    }

    #[inline(always)]
    fn rescales(self) -> bool {
        self.ring.rescales()
    }

    #[inline(always)]
    fn normaliser(self, mass: &R::Cell) -> R::Cell {
        R::normaliser(*mass)
    }

    #[inline(always)]
    fn enter<T>(self, work: impl FnOnce() -> T) -> T {
        self.simd.vectorize(work)
    }
}

/// Two quads, from `ROWS` rows.
#[derive(Clone, Copy)]
struct Double<V, R, const ROWS: usize> {
    simd: V,
    ring: R,
}

/// For each cell of a quad, the byte shuffle that fills both halves of a register with their own.
const SPLATS: [[u8; 64]; WIDTH] = {
    let (mut splats, mut at) = ([[0; 64]; WIDTH], 0);
    while at < WIDTH * 64 {
        let (k, byte) = (at / 64, at % 64);
        splats[k][byte] = (byte / 32 * 32 + k * 8 + byte % 8) as u8;
        at += 1;
    }
    splats
};

impl<V: Simd, R: Semiring<V>, const ROWS: usize> Double<V, R, ROWS> {
    #[inline(always)]
    fn half(self, register: R::Register<f64x8<V>>, half: usize) -> R::Register<f64x4<V>> {
        R::shuffled(
            register,
            register,
            #[inline(always)]
            |all, _| <[_; 2]>::from(self.simd.split_f64x8(all))[half],
        )
    }
}

impl<V: Simd, R: Semiring<V>, const ROWS: usize> RegisterBlock<R::Cell> for Double<V, R, ROWS> {
    type Register = R::Register<f64x8<V>>;
    const ROWS: usize = ROWS;
    const QUADS: usize = 2 / ROWS;

    #[inline(always)]
    fn floor(self) -> Self::Register {
        self.ring.floor(self.simd)
    }

    #[inline(always)]
    fn floors<const M: usize, const N: usize>(self) -> [[Self::Register; N]; M] {
        [[self.floor(); N]; M]
    }

    #[inline(always)]
    fn load(self, quads: &[Quad<R::Cell>]) -> Self::Register {
        let ([e, f, g, h], [a, b, c, d]) = (quads[1].0, quads[0].0);
        R::load(self.simd, &[a, b, c, d, e, f, g, h])
    }

    #[inline(always)]
    fn store(self, register: Self::Register, quads: &mut [Quad<R::Cell>]) {
        let [a, b, c, d, e, f, g, h] = R::unload(register);
        (quads[1], quads[0]) = (Quad([e, f, g, h]), Quad([a, b, c, d]));
    }

    #[inline(always)]
    fn gather<'q>(self, row: impl Fn(usize) -> &'q [Quad<R::Cell>]) -> Self::Register {
        if ROWS == 1 {
            return self.load(row(0));
        }
        R::shuffled(
            R::load(self.simd, &row(0)[0].0),
            R::load(self.simd, &row(1)[0].0),
            #[inline(always)]
            |low, high| self.simd.combine_f64x4(low, high),
        )
    }

    #[inline(always)]
    fn broadcast(self, cell: &R::Cell) -> Self::Register {
        R::splat(self.simd, *cell)
    }

    #[inline(always)]
    fn splat(self, quads: &[Quad<R::Cell>], k: usize) -> Self::Register {
        if ROWS == 1 {
            return self.broadcast(&quads[0].0[k]);
        }
        let cells = self.load(quads);
        R::shuffled(
            cells,
            cells,
            #[inline(always)]
            |all, _| self.simd.swizzle_dyn_f64x8(all, SPLATS[k].simd_into(self.simd)),
        )
    }

    #[inline(always)]
    fn add_row(self, register: &Self::Register, row: usize, quads: &mut [Quad<R::Cell>]) {
        if ROWS == 1 {
            return self.store(self.add(self.load(quads), register), quads);
        }
        quads[0] =
            Quad(R::unload(R::add(self.half(*register, row), R::load(self.simd, &quads[0].0))));
    }

    #[inline(always)]
    fn add(self, a: Self::Register, b: &Self::Register) -> Self::Register {
        R::add(a, *b)
    }

    #[inline(always)]
    fn times(self, a: &Self::Register, b: &Self::Register) -> Self::Register {
        self.ring.times(self.simd, *a, *b)
    }

    #[inline(always)]
    fn mul_add(
        self,
        a: &Self::Register,
        b: &Self::Register,
        sum: Self::Register,
    ) -> Self::Register {
        R::mul_add([*a, *b, sum])
    }

    #[inline(always)]
    fn fold(self, register: Self::Register) -> Quad<R::Cell> {
        Quad(R::unload(R::add(self.half(register, 0), self.half(register, 1))))
    }
}
