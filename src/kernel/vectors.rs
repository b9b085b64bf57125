//! The two vector arithmetics: sum-product on floats and max-sum on logarithms.

use fearless_simd::{Simd, SimdInto, SimdMask, f64x4};

use super::arithmetic::Arithmetic;
use super::registers::{Double, RegisterBlock};
use super::size::Quad;
use crate::scalar::{Log, Scaled};

/// Sum-product on `f64` in which every sum starts from a tiny `floor`.
///
/// So every cell is an upper bound on the true one, too high by a known amount, and no fused
/// multiply-add gives a subnormal, however small the parameters are.
///
/// `QUADS` fit a register, and none does on the baseline.
#[derive(Clone, Copy)]
pub(crate) struct FlooredVectors<V, const QUADS: usize> {
    pub simd: V,
    pub floor: f64,
    pub rescales: bool,
}

impl<V: Simd, const QUADS: usize> Arithmetic for FlooredVectors<V, QUADS> {
    type Cell = f64;
    type Register = f64x4<V>;
    const UNROLLS: bool = QUADS > 0;
    const DOUBLES: bool = QUADS > 1;

    #[inline(always)]
    fn double<const ROWS: usize>(self) -> impl RegisterBlock<f64> {
        Double::<V, ROWS> { simd: self.simd, floor: self.floor }
    }

    #[inline(always)]
    fn floor(self) -> f64x4<V> {
        self.simd.splat_f64x4(self.floor)
    }

    #[inline(always)]
    fn floors<const R: usize, const C: usize>(self) -> [[f64x4<V>; C]; R] {
        [[self.floor(); C]; R]
    }

    #[inline(always)]
    fn splat(self, cell: &f64) -> f64x4<V> {
        self.simd.splat_f64x4(*cell)
    }

    #[inline(always)]
    fn load(self, quad: &Quad<f64>) -> f64x4<V> {
        quad.0.simd_into(self.simd)
    }

    #[inline(always)]
    fn unload(self, register: f64x4<V>) -> Quad<f64> {
        Quad(register.into())
    }

    #[inline(always)]
    fn add(self, a: f64x4<V>, b: &f64x4<V>) -> f64x4<V> {
        self.simd.add_f64x4(a, *b)
    }

    #[inline(always)]
    fn mul_add(self, a: &f64x4<V>, b: &f64x4<V>, sum: f64x4<V>) -> f64x4<V> {
        self.simd.mul_add_f64x4(*a, *b, sum)
    }

    #[inline(always)]
    fn rescales(self) -> bool {
        self.rescales
    }

    #[inline(always)]
    fn normaliser(self, mass: &f64) -> f64 {
        Scaled::normaliser(*mass)
    }

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.simd.vectorize(work)
    }
}

/// Max-product on [`Log`].
#[derive(Clone, Copy)]
pub(crate) struct BestVectors<V, const QUADS: usize> {
    pub simd: V,
}

impl<V: Simd, const QUADS: usize> Arithmetic for BestVectors<V, QUADS> {
    type Cell = Log;
    type Register = f64x4<V>;
    const UNROLLS: bool = QUADS > 0;

    #[inline(always)]
    fn floor(self) -> f64x4<V> {
        self.simd.splat_f64x4(f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn floors<const R: usize, const C: usize>(self) -> [[f64x4<V>; C]; R] {
        [[self.floor(); C]; R]
    }

    #[inline(always)]
    fn splat(self, cell: &Log) -> f64x4<V> {
        self.simd.splat_f64x4(cell.0)
    }

    #[inline(always)]
    fn load(self, quad: &Quad<Log>) -> f64x4<V> {
        let [a, b, c, d] = quad.0;
        [a.0, b.0, c.0, d.0].simd_into(self.simd)
    }

    #[inline(always)]
    fn unload(self, register: f64x4<V>) -> Quad<Log> {
        let [a, b, c, d]: [f64; 4] = register.into();
        Quad([Log(a), Log(b), Log(c), Log(d)])
    }

    #[inline(always)]
    fn add(self, a: f64x4<V>, b: &f64x4<V>) -> f64x4<V> {
        self.simd.max_f64x4(a, *b)
    }

    #[inline(always)]
    fn mul_add(self, a: &f64x4<V>, b: &f64x4<V>, sum: f64x4<V>) -> f64x4<V> {
        self.simd.max_f64x4(sum, self.simd.add_f64x4(*a, *b))
    }

    #[inline(always)]
    fn total(self, register: f64x4<V>) -> Log {
        Log(self.simd.reduce_max_f64x4(register))
    }

    #[inline(always)]
    fn reaching(self, register: f64x4<V>, ln: f64) -> u32 {
        self.simd.simd_ge_f64x4(register, self.simd.splat_f64x4(ln)).to_bitmask() as u32
    }

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        self.simd.vectorize(work)
    }
}
