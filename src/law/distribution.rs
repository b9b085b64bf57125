//! Any of the distributions, by its family and its arguments.

use rand::Rng;

use super::binomial::Binomial;
use super::count::Count;
use super::envelope::Envelope;
use super::moments::Moments;
use super::negative_binomial::NegativeBinomial;
use super::normal::{LARGEST, Normal};
use super::poisson::Poisson;
use crate::formula::Span;

/// The most arguments of a family. One that needs fewer ignores the rest.
pub(crate) const ARGUMENTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Family {
    Normal,
    Poisson,
    Binomial,
    NegativeBinomial,
    BinomialPlusPoisson,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Distribution {
    Normal(Normal),
    Poisson(Poisson),
    Binomial(Binomial),
    NegativeBinomial(NegativeBinomial),
    BinomialPlusPoisson(Count),
}

impl Family {
    /// Its name, and those of its arguments.
    pub fn words(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Family::Normal => ("normal", &["mean", "deviation"]),
            Family::Poisson => ("Poisson", &["rate"]),
            Family::Binomial => ("binomial", &["trials", "probability"]),
            Family::NegativeBinomial => ("negative binomial", &["mean", "size"]),
            Family::BinomialPlusPoisson => {
                ("binomial plus Poisson", &["trials", "probability", "rate"])
            }
        }
    }

    /// The distribution with these arguments, or else which of them is at fault and what it must be.
    #[inline]
    pub fn with(self, [a, b, c]: [f64; ARGUMENTS]) -> Result<Distribution, (usize, &'static str)> {
        const SPREAD: &str = "between 1e-150 and 1e150";
        const SIZE: &str = "between 0 and 1e150";
        let (is_size, is_spread) = ((0.0..=LARGEST).contains(&a), (1e-150..=LARGEST).contains(&b));
        match self {
            Family::Normal if !a.is_finite() => Err((0, "finite")),
            Family::Normal if !is_spread => Err((1, SPREAD)),
            Family::Normal => Ok(Distribution::Normal(Normal::new(a, b * b))),
            _ if !is_size => Err((0, SIZE)),
            Family::Poisson => Ok(Distribution::Poisson(Poisson(a))),
            Family::NegativeBinomial if !(1e-30..=1e30).contains(&b) => {
                Err((1, "between 1e-30 and 1e30"))
            }
            Family::NegativeBinomial => {
                Ok(Distribution::NegativeBinomial(NegativeBinomial { mean: a, size: b }))
            }
            _ if a > 1e15 || a != a as i64 as f64 => Err((0, "whole, and 1e15 at most")),
            _ if !(0.0..=1.0).contains(&b) => Err((1, "from 0 to 1")),
            Family::Binomial => Ok(Distribution::Binomial(Binomial { trials: a, chance: b })),
            Family::BinomialPlusPoisson if !(0.0..=LARGEST).contains(&c) => Err((2, SIZE)),
            Family::BinomialPlusPoisson => Ok(Distribution::BinomialPlusPoisson(Count {
                trials: a,
                chance: b,
                mean: c,
                ..Count::NOTHING
            })),
        }
    }

    /// That of all valid laws of counts with arguments in these spans.
    pub fn envelope(self, spans @ [_, sizes, _]: [Span; ARGUMENTS]) -> Envelope {
        let ends = [0, 1].map(|end| {
            let [a, b, c] = spans.map(|span| span[end].max(0.0));
            match self {
                Family::Normal | Family::Poisson => Count { mean: a, ..Count::NOTHING },
                Family::NegativeBinomial => {
                    Count { mean: a, size: sizes[0].max(1e-30), ..Count::NOTHING }
                }
                Family::Binomial | Family::BinomialPlusPoisson => {
                    Count { trials: a, chance: b.min(1.0), mean: c, ..Count::NOTHING }
                }
            }
        });
        let has_one_shape =
            !ends[1].has_successes() && (self != Family::NegativeBinomial || sizes[0] == sizes[1]);
        Envelope { ends, has_one_shape }
    }

    /// An upper bound on the log-density of a value, over all arguments within these spans.
    pub fn highest(self, spans @ [means, sizes, _]: [Span; ARGUMENTS], value: f64) -> f64 {
        // Either law of counts is likeliest with its mean at the count.
        let mean = value.max(means[0]).min(means[1]).max(0.0);
        match self {
            Family::Normal => Normal::highest([spans[0], spans[1]], value),
            Family::Poisson => Poisson(mean).log_probability(value as u64),
            Family::Binomial => Binomial::highest([spans[0], spans[1]], value),
            Family::NegativeBinomial => NegativeBinomial::highest(mean, sizes, value),
            Family::BinomialPlusPoisson => self.envelope(spans).each([value; 2]),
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
            Distribution::BinomialPlusPoisson(law) => law.log_probability(value),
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
            Distribution::BinomialPlusPoisson(law) => law.sample(rng),
        }
    }

    /// `None` for a law of measurements.
    #[inline]
    pub fn count(&self) -> Option<Count> {
        Some(match *self {
            Distribution::Normal(_) => return None,
            Distribution::Poisson(Poisson(mean)) => Count { mean, ..Count::NOTHING },
            Distribution::Binomial(Binomial { trials, chance }) => {
                Count { trials, chance, ..Count::NOTHING }
            }
            Distribution::NegativeBinomial(NegativeBinomial { mean, size }) => {
                Count { mean, size, ..Count::NOTHING }
            }
            Distribution::BinomialPlusPoisson(count) => count,
        })
    }

    /// The [unit](crate::formula::Pull) of each argument, and about the information on it in one observation.
    #[inline]
    pub fn units(&self) -> [(f64, f64); ARGUMENTS] {
        const NONE: (f64, f64) = (0.0, 0.0);
        let of_chance =
            |trials: f64, chance: f64| (chance * (1.0 - chance), trials * chance * (1.0 - chance));
        match *self {
            Distribution::Normal(normal) => {
                [(normal.variance.sqrt(), 1.0), (normal.variance.sqrt(), 2.0), NONE]
            }
            Distribution::Poisson(Poisson(rate)) => [(rate, rate), NONE, NONE],
            Distribution::Binomial(Binomial { trials, chance }) => {
                [NONE, of_chance(trials, chance), NONE]
            }
            Distribution::NegativeBinomial(NegativeBinomial { mean, size }) => {
                let share = mean / (mean + size);
                [(mean, size * share), (size, 0.5 * share * share), NONE]
            }
            Distribution::BinomialPlusPoisson(Count { trials, chance, mean, .. }) => {
                [NONE, of_chance(trials, chance), (mean, mean)]
            }
        }
    }

    /// The derivative of the log-density in each argument, by its unit.
    #[inline]
    pub fn scores(&self, value: f64) -> [f64; ARGUMENTS] {
        let one = Moments { draws: 1.0, values: value, ..Moments::default() };
        self.summed_scores(match *self {
            Distribution::Normal(normal) => {
                let [mean, deviation] = normal.scores(value);
                return [mean, deviation, 0.0];
            }
            Distribution::NegativeBinomial(law) => {
                Moments { rises: NegativeBinomial::rise(law.size, value), ..one }
            }
            Distribution::BinomialPlusPoisson(law) => {
                Moments { arrivals: law.split(value).1, ..one }
            }
            _ => one,
        })
    }

    /// The sum of the [`scores`](Self::scores) of some counts.
    #[inline]
    pub fn summed_scores(
        &self,
        moments @ Moments { draws, values, arrivals, .. }: Moments,
    ) -> [f64; ARGUMENTS] {
        match *self {
            Distribution::Normal(_) => [f64::NAN; ARGUMENTS],
            Distribution::Poisson(Poisson(rate)) => [values - draws * rate, 0.0, 0.0],
            Distribution::Binomial(Binomial { trials, chance }) => {
                [0.0, values - draws * trials * chance, 0.0]
            }
            Distribution::NegativeBinomial(law) => {
                let [mean, size] = law.scores(moments);
                [mean, size, 0.0]
            }
            Distribution::BinomialPlusPoisson(Count { trials, chance, mean, .. }) => {
                [0.0, values - arrivals - draws * trials * chance, arrivals - draws * mean]
            }
        }
    }
}
