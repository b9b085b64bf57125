//! Counts.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use super::family::{Emission, Summary, check_each, rounded};
use super::rows::LEAST;
use super::seeding::Seeds;
use crate::Result;

/// Each state emits a count from a Poisson distribution.
///
/// Learning lowers no rate under 1e-40, so a state that has seen only zeros does not rule out other counts.
#[derive(Clone, Debug, PartialEq)]
pub struct Poisson {
    rates: Vec<f64>,
}

impl Poisson {
    /// From each state's rate.
    ///
    /// # Errors
    /// If a rate is negative or not finite.
    pub fn new(rates: impl Into<Vec<f64>>) -> Result<Self> {
        let rates = rates.into();
        check_each("rates", &rates, "finite and not negative", |rate| rate >= 0.0)?;
        Ok(Poisson { rates })
    }

    /// A rate of 1 in each of `states` states: a template, as a fit draws its starts from the data.
    ///
    /// # Errors
    /// If there are too many states.
    pub fn standard(states: usize) -> Result<Self> {
        super::rows::check_entries("emission", states as f64)?;
        Self::new(vec![1.0; states])
    }

    /// Each state's rate.
    pub fn rates(&self) -> &[f64] {
        &self.rates
    }
}

/// `count - rate`, with the digits that a count over 2⁵³ loses as an `f64`.
fn excess(count: u64, rate: f64) -> f64 {
    let rounded = count as f64;
    (rounded - rate) + (i128::from(count) - rounded as i128) as f64
}

/// `k ln(k / rate) - gap`, where `gap = k - rate`. Near the rate those terms cancel, so it is summed as
/// the series `gap v + 2 k (v³/3 + v⁵/5 + ...)` in `v = gap / (k + rate)`.
fn deviance(k: f64, rate: f64, gap: f64) -> f64 {
    let v = gap / (k + rate);
    if v.abs() > 0.1 {
        let ratio = k / rate;
        return k * if ratio.is_normal() { ratio.ln() } else { k.ln() - rate.ln() } - gap;
    }
    let odd_powers = [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0];
    gap * v + 2.0 * k * v * odd_powers.iter().fold(0.0, |sum, power| (sum + 1.0 / power) * v * v)
}

/// `k ln rate - rate - ln k!`. Each term is far larger than the result when `k` is, so `ln k!` is then
/// expanded by Stirling's series, and its leading terms are taken into the [`deviance`].
fn log_probability(rate: f64, count: u64) -> f64 {
    let k = count as f64;
    match count {
        0 => -rate,
        1..100 => k * rate.ln() - rate - libm::lgamma(k + 1.0),
        _ => {
            let stirling = (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * k * k)) / (k * k)) / k;
            -deviance(k, rate, excess(count, rate)) - 0.5 * (TAU * k).ln() - stirling
        }
    }
}

impl Emission for Poisson {
    type Observation = u64;

    fn states(&self) -> usize {
        self.rates.len()
    }

    fn log_density(&self, state: usize, &count: &u64) -> f64 {
        self.rates.get(state).map_or(f64::NEG_INFINITY, |&rate| log_probability(rate, count))
    }

    fn log_ratio(&self, state: usize, other: usize, &count: &u64) -> f64 {
        match (self.rates.get(state), self.rates.get(other)) {
            (Some(&rate), Some(&from)) if (0.5..2.0).contains(&(rate / from)) => {
                // k ln(rate / from) - (rate - from), as two terms that do not cancel.
                let step = (rate - from) / from;
                excess(count, from) * step.ln_1p() - deviance(from, rate, from - rate)
            }
            _ => self.log_density(state, &count) - self.log_density(other, &count),
        }
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> u64 {
        // A rate is refused only if it is 0, or so large that it is its own draw.
        let rate = self.rates.get(state).copied().unwrap_or_default();
        rand_distr::Poisson::new(rate).map_or(rate, |poisson| rng.sample(poisson)) as u64
    }

    fn free_parameters(&self) -> usize {
        self.rates.len()
    }

    fn describe(&self, state: usize) -> Option<String> {
        Some(format!("rate {}", rounded(*self.rates.get(state)?)))
    }

    fn summarise(&self, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        // Measured from one of the counts, a mean of 1e15 keeps the digits that its spread needs.
        let weighted = || counts.iter().map(|&count| count as f64).zip(shares);
        let pivot = weighted().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0.0, |(count, _)| count);
        vec![pivot + weighted().map(|(count, share)| (count - pivot) * share).sum::<f64>()]
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut rates = self.rates.clone();
        for (rate, summary) in rates.iter_mut().zip(summaries) {
            if let Some(&[mean]) = summary.as_ref().map(|summary| &summary.statistics[..]) {
                *rate = mean.max(LEAST.min(*rate));
            }
        }
        Self::new(rates)
    }

    fn restart(&self, counts: &[u64], rng: &mut dyn Rng) -> Self {
        // Counts have the same spread at any rate on the scale of their square roots.
        let seeds = Seeds::draw(counts, |&count| (count as f64).sqrt(), self.rates.len(), rng);
        let rate = |root: &f64| root * root + rng.random_range(0.1..1.0);
        seeds.map_or_else(
            || self.clone(),
            |seeds| Poisson { rates: seeds.centres.iter().map(rate).collect() },
        )
    }
}
