//! Where a value lies in a distribution.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use super::count::Side;
use super::distribution::Distribution;
use super::negative_binomial::NegativeBinomial;
use crate::{Error, Result};

/// The most counts that a tail is summed over.
const MOST_TERMS: usize = 1 << 26;
/// A negative binomial whose mean is over this many times its size has a tail that is too long for that.
const LONG: f64 = 4.0;

/// Where one number of an observation lies in a distribution. The three probabilities sum to 1, and a far tail keeps its digits.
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

/// The incomplete beta function `I(x; a, b)` over `xᵃ (1 - x)ᵇ / (a B(a, b))`, for `x` under `(a + 1) / (a + b + 2)`. It is the usual continued
/// fraction, by Lentz's method.
fn beta_fraction(x: f64, a: f64, b: f64) -> Option<f64> {
    let (mut up, mut down, mut value) = (1.0, 0.0, 1.0);
    for step in 1..MOST_TERMS {
        let (m, top) = ((step / 2) as f64, a + step as f64);
        let term = x * if step % 2 == 0 { m * (b - m) } else { -(a + m) * (a + b + m) }
            / ((top - 1.0) * top);
        (up, down) = (1.0 + term / up, (1.0 + term * down).recip());
        value *= up * down;
        if step % 2 == 1 && (up * down - 1.0_f64).abs() < 1e-15 {
            return Some(value.recip());
        }
    }
    None
}

impl NegativeBinomial {
    /// One side of a count, and the probability of the counts there over its own.
    fn long_tail(&self, count: f64) -> (Side, Option<f64>) {
        let [grows, stops] = [self.mean, self.size].map(|part| part / (self.mean + self.size));
        match stops < (self.size + 1.0) / (count + self.size + 2.0) {
            true if count == 0.0 => (Side::Below, Some(0.0)),
            true => (
                Side::Below,
                beta_fraction(stops, self.size, count).map(|own| own * count / self.size),
            ),
            false => {
                let next = Distribution::NegativeBinomial(*self).growth(count);
                (Side::Above, beta_fraction(grows, count + 1.0, self.size).map(|own| own * next))
            }
        }
    }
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

    /// The probability of the counts on one side of a possible one, over its own.
    fn beyond(&self, value: f64, side: Side) -> Option<f64> {
        let (mut count, mut term, mut sum) = (value, 1.0, 0.0);
        for _ in 0..MOST_TERMS {
            (count, term) = match side {
                _ if term <= 1e-20 * sum => return Some(sum),
                Side::Below if count == 0.0 => return Some(sum),
                Side::Below => (count - 1.0, term / self.growth(count - 1.0)),
                Side::Above => (count + 1.0, term * self.growth(count)),
            };
            sum += term;
        }
        None
    }

    /// For a count, the tail that leads away from the mean is worked out, and the other is what is left, unless that is little.
    pub fn rank(&self, value: f64) -> Result<Rank> {
        if let Distribution::Normal(normal) = self {
            let z = (value - normal.mean) / normal.variance.sqrt();
            return Ok(Rank { below: normal_tail(-z), above: normal_tail(z), ..Rank::default() });
        }
        let equal = self.log_density(value).exp();
        let side = if self.count().is_some_and(|own| value > own.expectation()) {
            Side::Above
        } else {
            Side::Below
        };
        let (side, near, far) = match self {
            _ if equal == 0.0 => (side, Some(0.0), None),
            Distribution::NegativeBinomial(law) if law.mean > LONG * law.size => {
                let (side, ratio) = law.long_tail(value);
                (side, ratio, None)
            }
            _ => {
                let other = if side == Side::Above { Side::Below } else { Side::Above };
                (
                    side,
                    self.beyond(value, side),
                    (equal > 0.5).then(|| self.beyond(value, other)).flatten(),
                )
            }
        };
        let too_wide =
            || Error::invalid(format!("the count {value}"), "its distribution is too wide to sum");
        let near = equal * near.ok_or_else(too_wide)?;
        let far = far.map_or((1.0 - equal - near).max(0.0), |far| equal * far);
        let (below, above) = if side == Side::Above { (far, near) } else { (near, far) };
        Ok(Rank { reading: 0, below, equal, above })
    }
}
