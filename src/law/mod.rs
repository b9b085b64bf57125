//! Distributions over numbers, each written once: its density, its draws, its derivatives and its bounds.

mod binomial;
mod count;
mod distribution;
mod envelope;
mod moments;
mod multivariate;
mod negative_binomial;
mod normal;
mod patterns;
mod poisson;
mod rank;
mod spread;
mod terms;

pub(crate) use binomial::Binomial;
pub(crate) use count::{Count, Side};
pub(crate) use distribution::{ARGUMENTS, Distribution, Family};
pub(crate) use envelope::Envelope;
pub(crate) use moments::Moments;
pub(crate) use multivariate::Multivariate;
pub(crate) use negative_binomial::NegativeBinomial;
pub(crate) use normal::{LARGEST, Normal};
pub(crate) use patterns::measured;
pub(crate) use poisson::Poisson;
pub use rank::Rank;
pub(crate) use rank::normal_quantile;
pub(crate) use spread::Spread;
