//! Exact fractions as a scalar.

use std::ops::{Add, Div, Mul};

use hpoca::Scalar;
use hpoca::num_traits::{One, ToPrimitive, Zero};
use num_rational::BigRational;

#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub struct Exact(pub BigRational);

impl Add for Exact {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Exact(self.0 + other.0)
    }
}

impl Mul for Exact {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Exact(self.0 * other.0)
    }
}

impl Div for Exact {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        Exact(self.0 / other.0)
    }
}

impl Zero for Exact {
    fn zero() -> Self {
        Exact(Zero::zero())
    }
    fn is_zero(&self) -> bool {
        self.0.is_zero()
    }
}

impl One for Exact {
    fn one() -> Self {
        Exact(One::one())
    }
}

impl Scalar for Exact {
    fn from_value(value: f64) -> Self {
        Exact(BigRational::from_float(value).unwrap())
    }

    fn ln(&self) -> f64 {
        self.0.to_f64().unwrap().ln()
    }
}
