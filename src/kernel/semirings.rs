//! What a sum and a product are, on vectors of any width.

use fearless_simd::{Select, Simd, SimdMask};

use super::elementary::{Floats, exp, ln, parts, power_of_two};
use crate::scalar::{Log, Scalar, Scaled};

pub(crate) trait Semiring<V: Simd>: Copy {
    type Cell: Scalar + Copy;
    /// As many cells as `F` has floats.
    type Register<F: Floats<V>>: Copy;
    /// Whether an operation is so quick that what is around it counts.
    const IS_QUICK: bool = true;
    /// Whether the sum of two cells is the higher.
    const MAX: bool = false;

    fn floor<F: Floats<V>>(self, simd: V) -> Self::Register<F>;
    fn splat<F: Floats<V>>(simd: V, cell: Self::Cell) -> Self::Register<F>;
    fn load<F: Floats<V, Array = [f64; N]>, const N: usize>(
        simd: V,
        cells: &[Self::Cell; N],
    ) -> Self::Register<F>;
    fn unload<F: Floats<V, Array = [f64; N]>, const N: usize>(
        register: Self::Register<F>,
    ) -> [Self::Cell; N];
    /// Moves cells about, where `shuffle` does that to floats.
    fn shuffled<F: Floats<V>, G: Floats<V>>(
        a: Self::Register<F>,
        b: Self::Register<F>,
        shuffle: impl Fn(F, F) -> G,
    ) -> Self::Register<G>;
    fn add<F: Floats<V>>(a: Self::Register<F>, b: Self::Register<F>) -> Self::Register<F>;
    fn mul<F: Floats<V>>(a: Self::Register<F>, b: Self::Register<F>) -> Self::Register<F>;

    /// `a * b + sum`.
    #[inline(always)]
    fn mul_add<F: Floats<V>>([a, b, sum]: [Self::Register<F>; 3]) -> Self::Register<F> {
        Self::add(sum, Self::mul(a, b))
    }

    /// `a * b + floor`.
    #[inline(always)]
    fn times<F: Floats<V>>(
        self,
        _: V,
        a: Self::Register<F>,
        b: Self::Register<F>,
    ) -> Self::Register<F> {
        Self::mul(a, b)
    }

    /// The cells' logarithms, if the register has them as they are.
    #[inline(always)]
    fn logarithms<F: Floats<V>>(_: Self::Register<F>) -> Option<F> {
        None
    }

    /// Whether columns are kept in range by powers of two.
    #[inline(always)]
    fn rescales(self) -> bool {
        false
    }

    /// The one that brings a column of this mass back near one.
    #[inline(always)]
    fn normaliser(_mass: Self::Cell) -> Self::Cell {
        num_traits::One::one()
    }
}

/// Unlike `array::from_fn`, this is sure to be inlined.
#[inline(always)]
fn each<T: Copy, const N: usize>(filler: T, item: impl Fn(usize) -> T) -> [T; N] {
    let (mut all, mut at) = ([filler; N], 0);
    while at < N {
        all[at] = item(at);
        at += 1;
    }
    all
}

/// Sum-product on `f64` in which every sum starts from a tiny `floor`.
///
/// So every cell is an upper bound on the true one, too high by a known amount, and no fused
/// multiply-add gives a subnormal, however small the parameters are.
#[derive(Clone, Copy)]
pub(crate) struct FlooredSums {
    pub floor: f64,
    pub rescales: bool,
}

impl<V: Simd> Semiring<V> for FlooredSums {
    type Cell = f64;
    type Register<F: Floats<V>> = F;

    #[inline(always)]
    fn floor<F: Floats<V>>(self, simd: V) -> F {
        F::splat(simd, self.floor)
    }

    #[inline(always)]
    fn splat<F: Floats<V>>(simd: V, cell: f64) -> F {
        F::splat(simd, cell)
    }

    #[inline(always)]
    fn load<F: Floats<V, Array = [f64; N]>, const N: usize>(simd: V, cells: &[f64; N]) -> F {
        F::load_array(simd, *cells)
    }

    #[inline(always)]
    fn unload<F: Floats<V, Array = [f64; N]>, const N: usize>(register: F) -> [f64; N] {
        register.to_array()
    }

    #[inline(always)]
    fn shuffled<F: Floats<V>, G: Floats<V>>(a: F, b: F, shuffle: impl Fn(F, F) -> G) -> G {
        shuffle(a, b)
    }

    #[inline(always)]
    fn add<F: Floats<V>>(a: F, b: F) -> F {
        a + b
    }

    #[inline(always)]
    fn mul<F: Floats<V>>(a: F, b: F) -> F {
        a * b
    }

    #[inline(always)]
    fn mul_add<F: Floats<V>>([a, b, sum]: [F; 3]) -> F {
        a.mul_add(b, sum)
    }

    #[inline(always)]
    fn times<F: Floats<V>>(self, simd: V, a: F, b: F) -> F {
        a.mul_add(b, F::splat(simd, self.floor))
    }

    #[inline(always)]
    fn rescales(self) -> bool {
        self.rescales
    }

    #[inline(always)]
    fn normaliser(mass: f64) -> f64 {
        Scaled::normaliser(mass)
    }
}

/// Max-product on [`Log`].
#[derive(Clone, Copy)]
pub(crate) struct Maxima;

impl<V: Simd> Semiring<V> for Maxima {
    type Cell = Log;
    type Register<F: Floats<V>> = F;
    const MAX: bool = true;

    #[inline(always)]
    fn floor<F: Floats<V>>(self, simd: V) -> F {
        F::splat(simd, f64::NEG_INFINITY)
    }

    #[inline(always)]
    fn splat<F: Floats<V>>(simd: V, cell: Log) -> F {
        F::splat(simd, cell.0)
    }

    #[inline(always)]
    fn load<F: Floats<V, Array = [f64; N]>, const N: usize>(simd: V, cells: &[Log; N]) -> F {
        F::load_array(simd, each(0.0, |at| cells[at].0))
    }

    #[inline(always)]
    fn unload<F: Floats<V, Array = [f64; N]>, const N: usize>(register: F) -> [Log; N] {
        let logs = register.to_array();
        each(Log(0.0), |at| Log(logs[at]))
    }

    #[inline(always)]
    fn shuffled<F: Floats<V>, G: Floats<V>>(a: F, b: F, shuffle: impl Fn(F, F) -> G) -> G {
        shuffle(a, b)
    }

    #[inline(always)]
    fn add<F: Floats<V>>(a: F, b: F) -> F {
        a.max(b)
    }

    #[inline(always)]
    fn mul<F: Floats<V>>(a: F, b: F) -> F {
        a + b
    }

    #[inline(always)]
    fn logarithms<F: Floats<V>>(register: F) -> Option<F> {
        Some(register)
    }
}

/// A scalar that is `factor × base^exponent`. In a register the factor is any number from 1 up, so a sum of many terms
/// is brought into the scalar's own form only once.
pub(crate) trait Exponential: Scalar + Copy {
    /// The exponent and the factor. Zero has the exponent minus infinity.
    fn split(self) -> [f64; 2];
    fn join(parts: [f64; 2]) -> Self;
    /// `high + low × base^gap`, for a `gap` that is not positive, or is NaN between two zeros.
    fn aligned<V: Simd, F: Floats<V>>(high: F, low: F, gap: F) -> F;
    fn normalised<V: Simd, F: Floats<V>>(parts: [F; 2]) -> [F; 2];
}

/// A term whose exponent is this far under that of a sum is lost in its rounding.
const FAR: f64 = -100.0;

impl Exponential for Scaled {
    #[inline(always)]
    fn split(self) -> [f64; 2] {
        [self.exponent(), self.mantissa()]
    }

    #[inline(always)]
    fn join([exponent, mantissa]: [f64; 2]) -> Self {
        Scaled::from_normal(exponent, mantissa)
    }

    #[inline(always)]
    fn aligned<V: Simd, F: Floats<V>>(high: F, low: F, gap: F) -> F {
        low.mul_add(power_of_two(gap.simd_gt(FAR).select(gap, F::splat(gap.token(), FAR))), high)
    }

    #[inline(always)]
    fn normalised<V: Simd, F: Floats<V>>([exponent, factor]: [F; 2]) -> [F; 2] {
        let (own, mantissa) = parts(factor);
        let zero = F::splat(factor.token(), 0.0);
        [exponent + own, exponent.simd_gt(f64::NEG_INFINITY).select(mantissa, zero)]
    }
}

impl Exponential for Log {
    #[inline(always)]
    fn split(self) -> [f64; 2] {
        [self.0, 1.0]
    }

    #[inline(always)]
    fn join([ln, _]: [f64; 2]) -> Self {
        Log(ln)
    }

    #[inline(always)]
    fn aligned<V: Simd, F: Floats<V>>(high: F, low: F, gap: F) -> F {
        let is_near = gap.simd_gt(FAR);
        if !is_near.any_true() {
            return high;
        }
        low.mul_add(exp(is_near.select(gap, F::splat(gap.token(), FAR))), high)
    }

    #[inline(always)]
    fn normalised<V: Simd, F: Floats<V>>([exponent, factor]: [F; 2]) -> [F; 2] {
        [if factor.simd_gt(1.0).any_true() { exponent + ln(factor) } else { exponent }, factor]
    }
}

/// Sum-product with an exponent in every cell.
#[derive(Clone, Copy)]
pub(crate) struct ExactSums<S>(pub std::marker::PhantomData<S>);

impl<V: Simd, S: Exponential> Semiring<V> for ExactSums<S> {
    type Cell = S;
    type Register<F: Floats<V>> = [F; 2];
    const IS_QUICK: bool = false;

    #[inline(always)]
    fn floor<F: Floats<V>>(self, simd: V) -> [F; 2] {
        Self::splat(simd, S::zero())
    }

    #[inline(always)]
    fn splat<F: Floats<V>>(simd: V, cell: S) -> [F; 2] {
        let [exponent, factor] = cell.split();
        [F::splat(simd, exponent), F::splat(simd, factor)]
    }

    #[inline(always)]
    fn load<F: Floats<V, Array = [f64; N]>, const N: usize>(simd: V, cells: &[S; N]) -> [F; 2] {
        [
            F::load_array(simd, each(0.0, |at| cells[at].split()[0])),
            F::load_array(simd, each(0.0, |at| cells[at].split()[1])),
        ]
    }

    #[inline(always)]
    fn unload<F: Floats<V, Array = [f64; N]>, const N: usize>(register: [F; 2]) -> [S; N] {
        let [exponents, factors] = S::normalised(register);
        let (exponents, factors) = (exponents.to_array(), factors.to_array());
        each(S::zero(), |at| S::join([exponents[at], factors[at]]))
    }

    #[inline(always)]
    fn shuffled<F: Floats<V>, G: Floats<V>>(
        a: [F; 2],
        b: [F; 2],
        shuffle: impl Fn(F, F) -> G,
    ) -> [G; 2] {
        [shuffle(a[0], b[0]), shuffle(a[1], b[1])]
    }

    #[inline(always)]
    fn add<F: Floats<V>>(a: [F; 2], b: [F; 2]) -> [F; 2] {
        let is_first = a[0].simd_gt(b[0]);
        let (high, low) = (is_first.select(a[1], b[1]), is_first.select(b[1], a[1]));
        [a[0].max(b[0]), S::aligned(high, low, -(a[0] - b[0]).abs())]
    }

    #[inline(always)]
    fn mul<F: Floats<V>>(a: [F; 2], b: [F; 2]) -> [F; 2] {
        [a[0] + b[0], a[1] * b[1]]
    }
}
