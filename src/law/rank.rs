//! Where a value lies in a distribution.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::distribution::Distribution;
use crate::{Error, Result};

/// The most counts that a tail is summed over.
const MOST_TERMS: usize = 1 << 26;

/// Where one number of an observation lies in a distribution. The three probabilities sum to 1, and a small one keeps its digits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rank {
    /// Which of the observation's numbers it is.
    pub reading: usize,
    /// The probability of a smaller one.
    pub below: f64,
    /// That of the same, which is 0 for a measurement.
    pub equal: f64,
    /// That of a greater one.
    pub above: f64,
}

impl Rank {
    /// That of a symbol, given the probability of each.
    pub(crate) fn among(probabilities: &[f64], symbol: usize) -> Option<Self> {
        let (below, [equal, above @ ..]) = probabilities.split_at_checked(symbol)? else {
            return None;
        };
        Some(Rank {
            reading: 0,
            below: below.iter().sum(),
            equal: *equal,
            above: above.iter().sum(),
        })
    }

    /// Adds another's probabilities, times a weight.
    pub(crate) fn add(&mut self, other: &Rank, weight: f64) {
        self.below += weight * other.below;
        self.equal += weight * other.equal;
        self.above += weight * other.above;
    }

    /// The ranks in a mixture, from each part's weight and ranks.
    pub(crate) fn mixed(
        parts: impl Iterator<Item = Result<(f64, Vec<Rank>)>>,
    ) -> Result<Vec<Rank>> {
        let mut all = Vec::new();
        for part in parts {
            let (weight, ranks) = part?;
            let new = ranks.iter().skip(all.len());
            all.extend(new.map(|rank| Rank { reading: rank.reading, ..Rank::default() }));
            all.iter_mut().zip(&ranks).for_each(|(all, rank)| all.add(rank, weight));
        }
        Ok(all)
    }
}

/// The probability that a standard normal is over `z`.
fn normal_tail(z: f64) -> f64 {
    0.5 * libm::erfc(z * FRAC_1_SQRT_2)
}

/// The `z` that a standard normal is over with this probability, which is a half at most. The tail's logarithm is concave,
/// so Newton's steps on it come down to the root from a start that is above it.
pub(crate) fn normal_quantile(tail: f64) -> f64 {
    if tail < f64::MIN_POSITIVE {
        return f64::INFINITY;
    }
    (0..8).fold((-2.0 * (2.0 * tail).ln()).sqrt(), |z, _| {
        let own = normal_tail(z);
        z + (own / tail).ln() * own * TAU.sqrt() / (-0.5 * z * z).exp()
    })
}

impl Distribution {
    /// The probability of `count + 1` over that of `count`, which is positive.
    fn growth(&self, count: f64) -> f64 {
        match self {
            Distribution::Poisson(law) => law.0 / (count + 1.0),
            Distribution::Binomial(law) => {
                (law.trials - count) / (count + 1.0) * law.chance / (1.0 - law.chance)
            }
            Distribution::NegativeBinomial(law) => {
                (count + law.size) / (count + 1.0) * law.mean / (law.mean + law.size)
            }
            _ => (self.log_density(count + 1.0) - self.log_density(count)).exp(),
        }
    }

    /// For a count, the tail that leads away from the mean is summed, and the other is what is left.
    pub fn rank(&self, value: f64) -> Result<Rank> {
        let mean = match (self, self.count()) {
            (Distribution::Normal(normal), _) => {
                let z = (value - normal.mean) / normal.variance.sqrt();
                return Ok(Rank {
                    below: normal_tail(-z),
                    above: normal_tail(z),
                    ..Rank::default()
                });
            }
            (_, count) => count.map_or(0.0, |count| count.expectation()),
        };
        let (equal, is_high) = (self.log_density(value).exp(), value > mean);
        let (mut count, mut term, mut tail) = (value, equal, 0.0);
        for _ in 0..MOST_TERMS {
            if term <= 1e-20 * tail || (count == 0.0 && !is_high) || (equal == 1.0 && tail == 0.0) {
                let rest = (1.0 - equal - tail).max(0.0);
                let (below, above) = if is_high { (rest, tail) } else { (tail, rest) };
                return Ok(Rank { reading: 0, below, equal, above });
            }
            (count, term) = match is_high {
                true => (count + 1.0, term * self.growth(count)),
                false => (count - 1.0, term / self.growth(count - 1.0)),
            };
            tail += term;
        }
        Err(Error::invalid(format!("the count {value}"), "its distribution is too wide to sum"))
    }
}
