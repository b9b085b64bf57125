//! `f64` as a scalar. An underflow becomes NaN, which spreads to every result that depends on it.

use super::{Scalar, Scaled, Tuning};

#[inline]
fn checked(value: f64, is_zero: bool) -> f64 {
    if value < f64::MIN_POSITIVE && !is_zero { f64::NAN } else { value }
}

impl Scalar for f64 {
    const TUNING: Tuning = Tuning::Unscaled;

    #[inline]
    fn from_value(value: f64) -> Self {
        value
    }

    #[inline]
    fn ln(&self) -> f64 {
        f64::ln(*self)
    }

    fn from_ln(ln: f64) -> Self {
        checked(ln.exp(), ln == f64::NEG_INFINITY)
    }

    #[inline]
    fn value(&self) -> f64 {
        *self
    }

    #[inline]
    fn to_scaled(&self) -> Scaled {
        Scaled::from_value(*self)
    }

    #[inline]
    fn from_scaled(scaled: Scaled) -> Self {
        checked(scaled.value(), num_traits::Zero::is_zero(&scaled))
    }

    #[inline]
    fn times(&self, other: &Self) -> Self {
        checked(self * other, *self == 0.0 || *other == 0.0)
    }

    #[inline]
    fn is_lost(&self) -> bool {
        !self.is_finite()
    }
}
