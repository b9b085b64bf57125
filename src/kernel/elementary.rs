//! Powers of two, `exp` and `ln` on vectors of floats. The last two are right to within two units in the last place.

use std::f64::consts::{LOG2_E, SQRT_2};

use fearless_simd::{Select, Simd, SimdFloat, SimdInt};

/// A vector of `f64`, of any width.
pub(crate) trait Floats<V: Simd>:
    SimdFloat<V, Element = f64, Bits: SimdInt<V, Element = u64>>
{
}

impl<V: Simd, F: SimdFloat<V, Element = f64, Bits: SimdInt<V, Element = u64>>> Floats<V> for F {}

const FRACTION_BITS: u32 = 52;
const BIAS: f64 = 1023.0;
/// A float whose last bits are a whole number that is added to it.
const MAGIC: f64 = (1u64 << FRACTION_BITS) as f64;
/// ln 2 in two parts. The first times any exponent is exact.
const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// `1 / k!` for `k` from 2 to 13.
const EXP: [f64; 12] = {
    let (mut terms, mut factorial, mut at) = ([0.0; 12], 1.0, 0);
    while at < terms.len() {
        factorial *= (at + 2) as f64;
        terms[at] = 1.0 / factorial;
        at += 1;
    }
    terms
};

/// `2 / k` for odd `k` from 3 to 21.
const LN: [f64; 10] = {
    let (mut terms, mut at) = ([0.0; 10], 0);
    while at < terms.len() {
        terms[at] = 2.0 / (2 * at + 3) as f64;
        at += 1;
    }
    terms
};

/// `Σ terms[k] x^k`, for an even number of terms. The even and the odd ones do not wait for each other.
#[inline(always)]
fn polynomial<V: Simd, F: Floats<V>, const N: usize>(x: F, terms: &[f64; N]) -> F {
    let (square, simd) = (x * x, x.token());
    let (mut even, mut odd) = (F::splat(simd, terms[N - 2]), F::splat(simd, terms[N - 1]));
    for pair in (0..N / 2 - 1).rev() {
        (even, odd) =
            (even.mul_add(square, terms[2 * pair]), odd.mul_add(square, terms[2 * pair + 1]));
    }
    odd.mul_add(x, even)
}

/// `2^k`, for a whole `k` within ±1022.
#[inline(always)]
pub(super) fn power_of_two<V: Simd, F: Floats<V>>(k: F) -> F {
    F::from_bits((k + (MAGIC + BIAS)).to_bits() << FRACTION_BITS)
}

/// The exponent of a positive normal number, and its mantissa in `[1, 2)`.
#[inline(always)]
pub(super) fn parts<V: Simd, F: Floats<V>>(x: F) -> (F, F) {
    let exponent = F::from_bits(x.to_bits() >> FRACTION_BITS | MAGIC.to_bits()) - (MAGIC + BIAS);
    (exponent, F::from_bits(x.to_bits() & ((1 << FRACTION_BITS) - 1) | 1f64.to_bits()))
}

/// For an `x` within ±708.
#[inline(always)]
pub(super) fn exp<V: Simd, F: Floats<V>>(x: F) -> F {
    let k = x.mul_add(LOG2_E, 1.5 * MAGIC) - 1.5 * MAGIC;
    let rest = k.mul_add(-LN_2[1], k.mul_add(-LN_2[0], x));
    (polynomial(rest, &EXP).mul_add(rest * rest, rest) + 1.0) * power_of_two(k)
}

/// For a positive normal `x`.
#[inline(always)]
pub(super) fn ln<V: Simd, F: Floats<V>>(x: F) -> F {
    let (k, mantissa) = parts(x);
    let is_high = mantissa.simd_gt(SQRT_2);
    let (k, near) = (is_high.select(k + 1.0, k), is_high.select(mantissa * 0.5, mantissa));
    let ratio = (near - 1.0) / (near + 1.0);
    let small = (ratio * ratio * ratio).mul_add(polynomial(ratio * ratio, &LN), k * LN_2[1]);
    k.mul_add(LN_2[0], ratio.mul_add(2.0, small))
}
