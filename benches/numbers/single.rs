//! `f32` as a scalar, with no guard: an example of one from outside the crate.

use std::ops::{Add, Div, Mul};

use hpoca::Scalar;
use hpoca::num_traits::{One, Zero};

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Single(f32);

macro_rules! operations {
    ($($operation:ident $method:ident),*) => {$(
        impl $operation for Single {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                Single(self.0.$method(other.0))
            }
        }
    )*};
}

operations!(Add add, Mul mul, Div div);

impl Zero for Single {
    fn zero() -> Self {
        Single(0.0)
    }

    fn is_zero(&self) -> bool {
        self.0 == 0.0
    }
}

impl One for Single {
    fn one() -> Self {
        Single(1.0)
    }
}

impl Scalar for Single {
    fn from_value(value: f64) -> Self {
        Single(value as f32)
    }

    fn ln(&self) -> f64 {
        f64::from(self.0).ln()
    }
}
