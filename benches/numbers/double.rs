//! A double-double as a scalar: the unrounded sum of two floats, which has about 32 digits and the range of `f64`.

use std::ops::{Add, Div, Mul};

use hpoca::Scalar;
use hpoca::num_traits::{One, Zero};

/// The second is under half a unit in the last place of the first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Double(f64, f64);

impl Double {
    /// `high + low`, where `high` is no smaller.
    fn of_sum(high: f64, low: f64) -> Self {
        let sum = high + low;
        Double(sum, low - (sum - high))
    }

    /// Dekker's product, which needs no fused multiply-add.
    fn of_product(a: f64, b: f64) -> Self {
        let halves = |x: f64| {
            let wide = x * 134_217_729.0;
            let high = wide - (wide - x);
            (high, x - high)
        };
        let (product, (a_high, a_low), (b_high, b_low)) = (a * b, halves(a), halves(b));
        Double(product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low)
    }
}

impl Add for Double {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Double(sum, error) = Self::of_sum(self.0.max(other.0), self.0.min(other.0));
        Self::of_sum(sum, error + (self.1 + other.1))
    }
}

impl Mul for Double {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let Double(product, error) = Self::of_product(self.0, other.0);
        Self::of_sum(product, error + (self.0 * other.1 + self.1 * other.0))
    }
}

impl Div for Double {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let first = self.0 / other.0;
        let back = other * Double(first, 0.0);
        Self::of_sum(first, ((self.0 - back.0) + (self.1 - back.1)) / other.0)
    }
}

impl Zero for Double {
    fn zero() -> Self {
        Double(0.0, 0.0)
    }

    fn is_zero(&self) -> bool {
        self.0 == 0.0
    }
}

impl One for Double {
    fn one() -> Self {
        Double(1.0, 0.0)
    }
}

impl Scalar for Double {
    fn from_value(value: f64) -> Self {
        Double(value, 0.0)
    }

    fn ln(&self) -> f64 {
        if self.is_zero() { f64::NEG_INFINITY } else { self.0.ln() + self.1 / self.0 }
    }
}
