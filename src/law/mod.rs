//! Distributions over numbers, each written once: its density, its draws, its derivatives and its bounds.

mod binomial;
mod distribution;
mod negative_binomial;
mod normal;
mod poisson;

pub(crate) use distribution::{Distribution, Family};
pub(crate) use normal::{LARGEST, Normal};
pub(crate) use poisson::Poisson;
