//! The operators and functions that build formulas from others.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::expression::{Formula, Item};
use super::operation::{Binary, Unary};

impl From<f64> for Formula {
    fn from(number: f64) -> Self {
        Formula::of(Item::Number(number))
    }
}

impl From<&Formula> for Formula {
    fn from(formula: &Formula) -> Self {
        formula.clone()
    }
}

impl Formula {
    fn unary(&self, operation: Unary) -> Self {
        Self::joined(&[&self.items, &[Item::Unary(operation)]])
    }

    fn binary(&self, operation: Binary, other: &Formula) -> Self {
        match (&*self.items, operation, &*other.items) {
            // The subtraction would lose the digits of a small probability.
            ([Item::Number(1.0)], Binary::Subtract, [logit @ .., Item::Unary(Unary::Logistic)]) => {
                (-Self::joined(&[logit])).logistic()
            }
            (first, _, second) => Self::joined(&[first, second, &[Item::Binary(operation)]]),
        }
    }

    /// `e` to this power.
    pub fn exp(&self) -> Self {
        self.unary(Unary::Exp)
    }

    /// The natural logarithm.
    pub fn ln(&self) -> Self {
        self.unary(Unary::Ln)
    }

    /// `1 / (1 + exp(-self))`: the probability whose logit this is.
    pub fn logistic(&self) -> Self {
        self.unary(Unary::Logistic)
    }

    /// The sine, of radians.
    pub fn sin(&self) -> Self {
        self.unary(Unary::Sin)
    }

    /// The cosine, of radians.
    pub fn cos(&self) -> Self {
        self.unary(Unary::Cos)
    }

    /// The square root.
    pub fn sqrt(&self) -> Self {
        self.powf(0.5)
    }

    /// This to a power.
    pub fn powf(&self, power: impl Into<Formula>) -> Self {
        self.binary(Binary::Power, &power.into())
    }

    /// The higher of the two.
    pub fn max(&self, other: impl Into<Formula>) -> Self {
        self.binary(Binary::Max, &other.into())
    }

    /// The lower of the two.
    pub fn min(&self, other: impl Into<Formula>) -> Self {
        self.binary(Binary::Min, &other.into())
    }

    /// `ln(exp(self) + exp(other))`, which does not overflow.
    pub fn ln_sum_exp(&self, other: impl Into<Formula>) -> Self {
        self.binary(Binary::LnSumExp, &other.into())
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $operation:ident),*) => {$(
        operators!(@one $trait $method $operation, [T: Into<Formula>] Formula, T);
        operators!(@one $trait $method $operation, [T: Into<Formula>] &Formula, T);
        operators!(@one $trait $method $operation, [] f64, Formula);
        operators!(@one $trait $method $operation, [] f64, &Formula);
    )*};
    (@one $trait:ident $method:ident $operation:ident, [$($generics:tt)*] $left:ty, $right:ty) => {
        impl<$($generics)*> $trait<$right> for $left {
            type Output = Formula;

            fn $method(self, other: $right) -> Formula {
                Formula::binary(&self.into(), Binary::$operation, &other.into())
            }
        }
    };
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide);

impl Neg for Formula {
    type Output = Formula;

    fn neg(self) -> Formula {
        -&self
    }
}

impl Neg for &Formula {
    type Output = Formula;

    fn neg(self) -> Formula {
        self.unary(Unary::Negate)
    }
}
