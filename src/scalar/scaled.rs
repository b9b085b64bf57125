//! A float with an exponent of its own.

use std::f64::consts::{LN_2, LOG10_2};
use std::fmt;
use std::ops::{Add, Div, Mul};

use num_traits::{One, Zero};

use super::{Scalar, Tuning};

const FRACTION_BITS: u32 = 52;
const BIAS: i64 = 1023;

/// A non-negative number with the precision of `f64` and no practical limit of range. Right at
/// any length, and the default.
///
/// Algorithms first run a vector pass that shares one exponent a column. A sequence for which that
/// pass cannot prove that it lost nothing is run again with a `Scaled` in every cell.
///
/// ```
/// use hpoca::{Scalar, Scaled};
///
/// let tiny = Scaled::from_ln(-5000.0);
/// assert!(((tiny + tiny) / tiny).value() == 2.0 && tiny.value() == 0.0);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Scaled {
    /// A whole number, or minus infinity for zero. It comes first for the derived order.
    exponent: f64,
    /// In `[1, 2)`, or zero.
    mantissa: f64,
}

/// Two to a power in the normal range.
#[inline]
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + BIAS) as u64) << FRACTION_BITS)
}

impl Scaled {
    pub(crate) const ZERO: Self = Scaled { exponent: f64::NEG_INFINITY, mantissa: 0.0 };

    /// `value * 2^exponent`, for a positive normal `value`.
    #[inline]
    fn normalised(value: f64, exponent: f64) -> Self {
        let bits = value.to_bits();
        let fraction = bits & ((1 << FRACTION_BITS) - 1);
        let exponent = exponent + ((bits >> FRACTION_BITS) as i64 - BIAS) as f64;
        if exponent == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        Scaled { exponent, mantissa: f64::from_bits(fraction | 1f64.to_bits()) }
    }

    /// The number, which is not zero, over a power of two in the normal range.
    #[inline]
    pub(crate) fn over_power_of_two(self, power: f64) -> Self {
        Scaled {
            exponent: self.exponent - ((power.to_bits() >> FRACTION_BITS) as i64 - BIAS) as f64,
            ..self
        }
    }

    /// The power of two that brings a positive normal `value` into `[1, 2)`.
    #[inline]
    pub(crate) fn normaliser(value: f64) -> f64 {
        power_of_two(BIAS - (value.to_bits() >> FRACTION_BITS) as i64)
    }
}

/// Operations with no branch, so that a loop of them is vectorised.
impl Scaled {
    /// The range of exponents that floats [`under`](Self::under) one exponent can keep apart in a product.
    pub(crate) const LAYER: f64 = 300.0;
    /// A float whose last bits are a whole number that is added to it.
    const MAGIC: f64 = (1u64 << FRACTION_BITS) as f64;

    #[inline(always)]
    pub(crate) fn exponent(self) -> f64 {
        self.exponent
    }

    #[inline(always)]
    pub(crate) fn mantissa(self) -> f64 {
        self.mantissa
    }

    /// From parts that are already as it keeps them.
    #[inline(always)]
    pub(crate) fn from_normal(exponent: f64, mantissa: f64) -> Self {
        Scaled { exponent, mantissa }
    }

    /// `value * 2^exponent`, for a `value` that is normal or 0.
    #[inline(always)]
    pub(crate) fn with_exponent(value: f64, exponent: f64) -> Self {
        let bits = value.to_bits();
        let own = f64::from_bits(bits >> FRACTION_BITS | Self::MAGIC.to_bits())
            - (Self::MAGIC + BIAS as f64);
        let mantissa = f64::from_bits(bits & ((1 << FRACTION_BITS) - 1) | 1f64.to_bits());
        if value > 0.0 { Scaled { exponent: exponent + own, mantissa } } else { Self::ZERO }
    }

    /// The number over `2^top`, where that is under 2¹⁰⁰⁰; 0 if that is under 2⁻¹⁰⁰⁰.
    #[inline(always)]
    pub(crate) fn under(self, top: f64) -> f64 {
        let gap = self.exponent - top;
        let gap = if gap > -1000.0 { gap } else { -(BIAS as f64) };
        self.mantissa
            * f64::from_bits((gap + (Self::MAGIC + BIAS as f64)).to_bits() << FRACTION_BITS)
    }

    #[inline(always)]
    pub(crate) fn product(self, other: Self) -> Self {
        Self::with_exponent(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }

    /// A product of under 2¹⁰⁰⁰ as a float; 0 if it is under 2⁻¹⁰⁰⁰.
    #[inline(always)]
    pub(crate) fn float_product(self, other: Self) -> f64 {
        self.under(-other.exponent) * other.mantissa
    }

    /// The number, and then its products with more and more of some ratios, which are within 1e±200 or 0. It has an item for
    /// each ratio.
    #[inline]
    pub(crate) fn running(self, ratios: impl Iterator<Item = f64>) -> impl Iterator<Item = Self> {
        let Scaled { mut exponent, mut mantissa } = self;
        ratios.map(move |ratio| {
            let own = Self::with_exponent(mantissa, exponent);
            // This is rare, and must be a branch, so that the next product does not wait for it.
            if !(1e-100..1e100).contains(&mantissa) {
                Scaled { exponent, mantissa } = std::hint::black_box(own);
            }
            mantissa *= ratio;
            own
        })
    }

    /// The highest of some exponents. They are compared as whole numbers, which the compiler may take in any order.
    #[inline(always)]
    pub(crate) fn top(exponents: impl Iterator<Item = f64>) -> f64 {
        let order = |bits: i64| bits ^ (bits >> 63 & i64::MAX);
        let mut top = order(f64::NEG_INFINITY.to_bits() as i64);
        for exponent in exponents {
            top = top.max(order(exponent.to_bits() as i64));
        }
        f64::from_bits(order(top) as u64)
    }

    /// The sum of some products, in which no addition waits for the one before to be normalised.
    #[inline]
    pub(crate) fn dot(pairs: impl Iterator<Item = (Self, Self)> + Clone) -> Self {
        let exponents = pairs.clone().map(|(a, b)| a.exponent + b.exponent);
        let top = exponents.fold(f64::NEG_INFINITY, |top, own| if own > top { own } else { top });
        Self::with_exponent(pairs.map(|(a, b)| a.under(top - b.exponent) * b.mantissa).sum(), top)
    }

    /// The same for a plain sum.
    #[inline]
    pub(crate) fn total(terms: impl Iterator<Item = Self> + Clone) -> Self {
        Self::dot(terms.map(|term| (term, Self::one())))
    }

    /// The sum of the number and `value * 2^exponent`, or if `MAX` the higher of them.
    #[inline(always)]
    pub(crate) fn including<const MAX: bool>(self, value: f64, exponent: f64) -> Self {
        let other = Self::with_exponent(value, exponent);
        let top = if self.exponent > other.exponent { self.exponent } else { other.exponent };
        let (a, b) = (self.under(top), other.under(top));
        Self::with_exponent(
            if !MAX {
                a + b
            } else if a > b {
                a
            } else {
                b
            },
            top,
        )
    }
}

#[cfg(feature = "serde")]
impl Scaled {
    /// The mantissa and the power of two; both 0 for zero.
    pub(crate) fn to_parts(self) -> (f64, f64) {
        (self.mantissa, if self.is_zero() { 0.0 } else { self.exponent })
    }

    pub(crate) fn from_parts((mantissa, exponent): (f64, f64)) -> Option<Self> {
        let is_normal = (1.0..2.0).contains(&mantissa) && exponent.fract() == 0.0;
        is_normal
            .then_some(Scaled { exponent, mantissa })
            .or((mantissa == 0.0).then_some(Self::ZERO))
    }
}

impl Add for Scaled {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (high, low) =
            if self.exponent >= other.exponent { (self, other) } else { (other, self) };
        let gap = high.exponent - low.exponent;
        if gap < 64.0 {
            let aligned = low.mantissa * power_of_two(-(gap as i64));
            Self::normalised(high.mantissa + aligned, high.exponent)
        } else {
            high
        }
    }
}

impl Mul for Scaled {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::normalised(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Scaled {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::normalised(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}

impl Zero for Scaled {
    #[inline]
    fn zero() -> Self {
        Self::ZERO
    }

    #[inline]
    fn is_zero(&self) -> bool {
        self.mantissa == 0.0
    }
}

impl One for Scaled {
    #[inline]
    fn one() -> Self {
        Scaled { exponent: 0.0, mantissa: 1.0 }
    }
}

impl Scalar for Scaled {
    const TUNING: Tuning = Tuning::Rescaled;

    #[inline]
    fn from_value(value: f64) -> Self {
        if value >= f64::MIN_POSITIVE {
            Self::normalised(value, 0.0)
        } else if value > 0.0 {
            Self::normalised(value * power_of_two(64), -64.0)
        } else {
            Self::ZERO
        }
    }

    #[inline]
    fn ln(&self) -> f64 {
        if self.exponent.abs() < 1000.0 {
            f64::ln(self.value())
        } else {
            f64::ln(self.mantissa) + self.exponent * LN_2
        }
    }

    #[inline]
    fn from_ln(ln: f64) -> Self {
        if ln.abs() < 700.0 {
            return Self::from_value(ln.exp());
        }
        let exponent = (ln / LN_2).floor();
        if exponent.is_finite() {
            Self::normalised((ln - exponent * LN_2).clamp(-1.0, 1.0).exp(), exponent)
        } else {
            Self::ZERO
        }
    }

    #[inline]
    fn value(&self) -> f64 {
        if self.exponent.abs() < 1000.0 {
            self.mantissa * power_of_two(self.exponent as i64)
        } else {
            libm::scalbn(self.mantissa, self.exponent.clamp(-4000.0, 4000.0) as i32)
        }
    }

    #[inline]
    fn to_scaled(&self) -> Scaled {
        *self
    }

    #[inline]
    fn from_scaled(scaled: Scaled) -> Self {
        scaled
    }
}

impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_zero() || self.exponent.abs() < 20.0 {
            return self.value().fmt(f);
        }
        if self.exponent.abs() < 1000.0 {
            return fmt::LowerExp::fmt(&self.value(), f);
        }
        let digits = self.mantissa.log10() + self.exponent * LOG10_2;
        let precision = f.precision().unwrap_or(6);
        write!(f, "{:.precision$}e{}", 10f64.powf(digits - digits.floor()), digits.floor())
    }
}
