//! A number stored as its logarithm.

use std::fmt;
use std::ops::{Add, Div, Mul};

use num_traits::{One, Zero};

use super::{Scalar, Tuning};

/// A non-negative number stored as its natural logarithm. Right at any length, with no shortcut to prove.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::Log;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// assert!((model.using::<Log>().log_joint(&[0, 1])? - model.log_joint(&[0, 1])?).abs() < 1e-12);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Log(pub(crate) f64);

impl Add for Log {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (high, low) = if self.0 >= other.0 { (self, other) } else { (other, self) };
        if low.is_zero() { high } else { Log(high.0 + (low.0 - high.0).exp().ln_1p()) }
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "logarithms add")]
impl Mul for Log {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Log(self.0 + other.0)
    }
}

#[expect(clippy::suspicious_arithmetic_impl, reason = "logarithms subtract")]
impl Div for Log {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Log(self.0 - other.0)
    }
}

impl Zero for Log {
    #[inline]
    fn zero() -> Self {
        Log(f64::NEG_INFINITY)
    }

    #[inline]
    fn is_zero(&self) -> bool {
        self.0 == f64::NEG_INFINITY
    }
}

impl One for Log {
    #[inline]
    fn one() -> Self {
        Log(0.0)
    }
}

impl Scalar for Log {
    const TUNING: Tuning = Tuning::Logarithms;

    #[inline]
    fn from_value(value: f64) -> Self {
        Log(f64::ln(value))
    }

    #[inline]
    fn ln(&self) -> f64 {
        self.0
    }

    #[inline]
    fn from_ln(ln: f64) -> Self {
        Log(ln)
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_scaled().fmt(f)
    }
}
