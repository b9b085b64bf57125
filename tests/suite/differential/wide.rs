//! The oracle's numbers: `mantissa * e^(256 * exponent)`, with an exponent that is never rounded.

use std::ops::{Add, Div, Mul};

use hpoca::num_traits::ToPrimitive;
use num_rational::BigRational;

const UNIT: f64 = 256.0;
/// `e^128` and `e^256`.
const HALF_BASE: f64 = 3.887_708_405_994_595e55;
const BASE: f64 = 1.511_427_665_004_103_5e111;

/// The derived order is that of the numbers, as each has one form.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Wide {
    exponent: i128,
    mantissa: f64,
}

impl Wide {
    pub const ZERO: Self = Wide { exponent: i128::MIN / 4, mantissa: 0.0 };
    pub const ONE: Self = Wide { exponent: 0, mantissa: 1.0 };

    fn normalised(mut mantissa: f64, mut exponent: i128) -> Self {
        if mantissa == 0.0 {
            return Self::ZERO;
        }
        while mantissa >= HALF_BASE {
            (mantissa, exponent) = (mantissa / BASE, exponent + 1);
        }
        while mantissa < 1.0 / HALF_BASE {
            (mantissa, exponent) = (mantissa * BASE, exponent - 1);
        }
        Wide { exponent, mantissa }
    }

    pub fn new(value: f64) -> Self {
        Self::normalised(value, 0)
    }

    pub fn exp(ln: f64) -> Self {
        let units = (ln / UNIT).round();
        if ln.is_finite() {
            Self::normalised((ln - units * UNIT).exp(), units as i128)
        } else {
            Self::ZERO
        }
    }

    pub fn exp_exactly(ln: &BigRational) -> Self {
        let unit = BigRational::from_float(UNIT).unwrap();
        let units = (ln / &unit).round();
        Self::normalised((ln - &units * unit).to_f64().unwrap().exp(), units.to_i128().unwrap())
    }

    pub fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }

    pub fn ln(self) -> f64 {
        self.mantissa.ln() + self.exponent as f64 * UNIT
    }

    pub fn value(self) -> f64 {
        self.ln().exp()
    }

    pub fn sum(terms: impl IntoIterator<Item = Self>) -> Self {
        terms.into_iter().fold(Self::ZERO, Add::add)
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (high, low) =
            if self.exponent >= other.exponent { (self, other) } else { (other, self) };
        match high.exponent - low.exponent {
            0 => Self::normalised(high.mantissa + low.mantissa, high.exponent),
            1 => Self::normalised(high.mantissa + low.mantissa / BASE, high.exponent),
            _ => high,
        }
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::normalised(self.mantissa * other.mantissa, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::normalised(self.mantissa / other.mantissa, self.exponent - other.exponent)
    }
}
