//! Any of the distributions, by its family and two arguments.

use rand::Rng;

use super::binomial::Binomial;
use super::negative_binomial::NegativeBinomial;
use super::normal::{LARGEST, Normal};
use super::poisson::Poisson;
use crate::formula::Span;

/// One that needs only one argument ignores the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Family {
    Normal,
    Poisson,
    Binomial,
    NegativeBinomial,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    Normal(Normal),
    Poisson(Poisson),
    Binomial(Binomial),
    NegativeBinomial(NegativeBinomial),
}

impl Family {
    /// Its name, and those of its arguments.
    pub fn words(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Family::Normal => ("normal", &["mean", "deviation"]),
            Family::Poisson => ("Poisson", &["rate"]),
            Family::Binomial => ("binomial", &["trials", "probability"]),
            Family::NegativeBinomial => ("negative binomial", &["mean", "size"]),
        }
    }

    /// The distribution with these arguments, or else which of them is at fault and what it must be.
    #[inline]
    pub fn with(self, [a, b]: [f64; 2]) -> Result<Distribution, (usize, &'static str)> {
        const SPREAD: &str = "between 1e-150 and 1e150";
        let (is_size, is_spread) = ((0.0..=LARGEST).contains(&a), (1e-150..=LARGEST).contains(&b));
        match self {
            Family::Normal if !a.is_finite() => Err((0, "finite")),
            Family::Normal if !is_spread => Err((1, SPREAD)),
            Family::Normal => Ok(Distribution::Normal(Normal::new(a, b * b))),
            _ if !is_size => Err((0, "between 0 and 1e150")),
            Family::Poisson => Ok(Distribution::Poisson(Poisson(a))),
            Family::Binomial if a.fract() > 0.0 || a > 1e15 => Err((0, "whole, and 1e15 at most")),
            Family::Binomial if !(0.0..=1.0).contains(&b) => Err((1, "from 0 to 1")),
            Family::Binomial => Ok(Distribution::Binomial(Binomial { trials: a, chance: b })),
            Family::NegativeBinomial if !(1e-30..=1e30).contains(&b) => {
                Err((1, "between 1e-30 and 1e30"))
            }
            Family::NegativeBinomial => {
                Ok(Distribution::NegativeBinomial(NegativeBinomial { mean: a, size: b }))
            }
        }
    }

    /// An upper bound on the log-density of a value, over all arguments within these spans.
    pub fn highest(self, spans @ [means, sizes]: [Span; 2], value: f64) -> f64 {
        // Either law of counts is likeliest with its mean at the count.
        let mean = value.max(means[0]).min(means[1]).max(0.0);
        match self {
            Family::Normal => Normal::highest(spans, value),
            Family::Poisson => Poisson(mean).log_probability(value as u64),
            Family::Binomial => Binomial::highest(spans, value),
            Family::NegativeBinomial => NegativeBinomial::highest(mean, sizes, value),
        }
    }
}

impl Distribution {
    #[inline]
    pub fn log_density(&self, value: f64) -> f64 {
        match self {
            Distribution::Normal(normal) => normal.log_density(value),
            Distribution::Poisson(poisson) => poisson.log_probability(value as u64),
            Distribution::Binomial(binomial) => binomial.log_probability(value),
            Distribution::NegativeBinomial(law) => law.log_probability(value),
        }
    }

    /// See [`Emission::log_ratio`](crate::Emission::log_ratio).
    pub fn log_ratio(&self, other: &Self, value: f64) -> f64 {
        match (self, other) {
            (Distribution::Normal(a), Distribution::Normal(b)) => a.log_ratio(b, value),
            (Distribution::Poisson(a), Distribution::Poisson(b)) => a.log_ratio(*b, value as u64),
            _ => self.log_density(value) - other.log_density(value),
        }
    }

    pub fn sample(&self, rng: &mut dyn Rng) -> f64 {
        match self {
            Distribution::Normal(normal) => normal.sample(rng),
            Distribution::Poisson(poisson) => poisson.sample(rng) as f64,
            Distribution::Binomial(binomial) => binomial.sample(rng),
            Distribution::NegativeBinomial(law) => law.sample(rng),
        }
    }

    /// The [unit](crate::formula::Pull) of each argument, and about the information on it in one observation.
    pub fn units(&self) -> [(f64, f64); 2] {
        const NONE: (f64, f64) = (0.0, 0.0);
        match *self {
            Distribution::Normal(normal) => [1.0, 2.0].map(|own| (normal.variance.sqrt(), own)),
            Distribution::Poisson(Poisson(rate)) => [(rate, rate), NONE],
            Distribution::Binomial(Binomial { trials, chance }) => {
                [NONE, (chance * (1.0 - chance), trials * chance * (1.0 - chance))]
            }
            Distribution::NegativeBinomial(NegativeBinomial { mean, size }) => {
                let share = mean / (mean + size);
                [(mean, size * share), (size, 0.5 * share * share)]
            }
        }
    }

    /// The derivative of the log-density in each argument, by its unit.
    #[inline]
    pub fn scores(&self, value: f64) -> [f64; 2] {
        match *self {
            Distribution::Normal(normal) => normal.scores(value),
            Distribution::Poisson(Poisson(rate)) => [value - rate, 0.0],
            Distribution::Binomial(Binomial { trials, chance }) => [0.0, value - trials * chance],
            Distribution::NegativeBinomial(law) => law.scores(value),
        }
    }
}
