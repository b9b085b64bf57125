//! Number representations.

mod float;
mod log;
mod scaled;

use std::fmt::Debug;
use std::ops::Div;

use num_traits::{One, Zero};

pub use log::Log;
pub use scaled::Scaled;

/// A non-negative number that every algorithm can compute with.
///
/// The crate has [`Scaled`] (the default), [`Log`] and `f64`. A type of your own needs `+`, `*`,
/// `/`, an order, and the two conversions that have no default.
///
/// ```
/// use hpoca::{Log, Scalar, Scaled};
///
/// fn ln_of_many<S: Scalar>() -> f64 {
///     (0..2000).fold(S::one(), |all, _| all * S::from_value(0.5)).ln()
/// }
///
/// assert!((ln_of_many::<Scaled>() - ln_of_many::<Log>()).abs() < 1e-9);
/// assert_eq!(ln_of_many::<f64>(), f64::NEG_INFINITY);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Scalar:
    Clone + Debug + PartialOrd + Zero + One + Div<Output = Self> + Send + Sync + 'static
{
    #[doc(hidden)]
    const TUNING: Tuning = Tuning::None;

    /// The number equal to `value`, which is finite and not negative.
    fn from_value(value: f64) -> Self;

    /// The natural logarithm; minus infinity for zero.
    fn ln(&self) -> f64;

    /// The number whose natural logarithm is `ln`.
    fn from_ln(ln: f64) -> Self {
        Self::from_value(ln.exp())
    }

    /// The nearest `f64`, which may be zero for a very small number.
    fn value(&self) -> f64 {
        self.ln().exp()
    }

    /// The same number as a [`Scaled`].
    fn to_scaled(&self) -> Scaled {
        Scaled::from_ln(self.ln())
    }

    /// The same number as `scaled`.
    fn from_scaled(scaled: Scaled) -> Self {
        Self::from_ln(scaled.ln())
    }

    /// The product. Every multiplication of the algorithms goes through here, so a type of
    /// limited range can mark an underflow for [`is_lost`](Self::is_lost) to find.
    #[inline]
    fn times(&self, other: &Self) -> Self {
        self.clone() * other.clone()
    }

    /// Adds `a * b` in place.
    #[inline]
    fn add_product(&mut self, a: &Self, b: &Self) {
        if !a.is_zero() && !b.is_zero() {
            *self = std::mem::replace(self, Self::zero()) + a.times(b);
        }
    }

    /// Whether the number left the type's range. Such a result becomes
    /// [`Error::Underflow`](crate::Error::Underflow).
    fn is_lost(&self) -> bool {
        false
    }
}

/// Which of the built-in scalars one is, if any. Their passes are compiled once, in this crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Every operation is the scalar's own.
    None,
    /// It has no vector pass to stand in for its sums.
    Logarithms,
    /// A pass on plain floats may stand in for it, where that proves that it lost nothing.
    Unscaled,
    /// The same, under one exponent a column.
    Rescaled,
}

/// Whether `S` is one of the crate's own.
pub(crate) const fn is_built_in<S: Scalar>() -> bool {
    !matches!(S::TUNING, Tuning::None)
}

/// Whether a pass on floats may stand in for `S`.
pub(crate) const fn has_vector_pass<S: Scalar>() -> bool {
    matches!(S::TUNING, Tuning::Unscaled | Tuning::Rescaled)
}

/// Whether `S` holds numbers far outside the range of `f64`, as [`Scaled`] and [`Log`] do.
pub(crate) fn has_range<S: Scalar>() -> bool {
    let tiny = S::from_ln(-1e300);
    !tiny.is_zero() && !tiny.is_lost()
}

/// Whether a positive number still has nine digits. One whose logarithm is huge may not.
pub(crate) fn is_precise<S: Scalar>(number: &S) -> bool {
    let times =
        |factor: f64| (number.times(&S::from_value(factor)) / number.clone()).value() / factor;
    number.ln().abs() < 1e5
        || [2.0, 3.0].into_iter().all(|factor| (times(factor) - 1.0).abs() < 1e-9)
}

pub(crate) fn sum<S: Scalar>(terms: impl IntoIterator<Item = S>) -> S {
    terms.into_iter().fold(S::zero(), |sum, term| sum + term)
}

/// Implements the `approx` traits by comparing natural logarithms.
macro_rules! approx_by_logarithm {
    ($scalar:ty) => {
        /// Compares logarithms, so `epsilon` bounds the relative difference of the numbers.
        impl approx::AbsDiffEq for $scalar {
            type Epsilon = f64;

            fn default_epsilon() -> f64 {
                f64::EPSILON
            }

            fn abs_diff_eq(&self, other: &Self, epsilon: f64) -> bool {
                self == other || self.ln().abs_diff_eq(&other.ln(), epsilon)
            }
        }

        /// Compares logarithms.
        impl approx::RelativeEq for $scalar {
            fn default_max_relative() -> f64 {
                f64::EPSILON
            }

            fn relative_eq(&self, other: &Self, epsilon: f64, max_relative: f64) -> bool {
                self.ln().relative_eq(&other.ln(), epsilon, max_relative)
            }
        }
    };
}

approx_by_logarithm!(Log);
approx_by_logarithm!(Scaled);
