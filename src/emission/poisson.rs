//! Counts.

use rand::{Rng, RngExt};

use super::family::{Emission, Summary, check_each, per_state, pick, picked, rounded};
use super::rows::{LEAST, mean};
use super::seeding::Seeds;
use crate::law::Distribution;
use crate::{Formula, Law, Rank, Result, law};

/// Each state emits a count from a Poisson distribution.
///
/// Learning lowers no rate under 1e-40, so a state that has seen only zeros does not rule out other counts.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hmm::uniform(Poisson::new([2.0, 9.0])?)?;
/// assert_eq!(model.viterbi(&[1, 3, 11, 8])?.states, [0, 0, 1, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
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

impl Emission for Poisson {
    type Observation = u64;

    fn states(&self) -> usize {
        self.rates.len()
    }

    fn log_density(&self, state: usize, &count: &u64) -> f64 {
        self.rates
            .get(state)
            .map_or(f64::NEG_INFINITY, |&rate| law::Poisson(rate).log_probability(count))
    }

    #[inline]
    fn key(&self, &count: &u64) -> Option<usize> {
        count.try_into().ok()
    }

    fn log_ratio(&self, state: usize, other: usize, &count: &u64) -> f64 {
        match (self.rates.get(state), self.rates.get(other)) {
            (Some(&rate), Some(&from)) => law::Poisson(rate).log_ratio(law::Poisson(from), count),
            _ => self.log_density(state, &count) - self.log_density(other, &count),
        }
    }

    fn ranks(&self, state: usize, &count: &u64) -> Result<Vec<Rank>> {
        Ok(vec![
            Distribution::Poisson(law::Poisson(*pick(&self.rates, state)?)).rank(count as f64)?,
        ])
    }

    fn location(&self, state: usize) -> Option<f64> {
        self.rates.get(state).copied()
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        Some(Poisson { rates: picked(&self.rates, order)? })
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> u64 {
        law::Poisson(self.rates.get(state).copied().unwrap_or_default()).sample(rng)
    }

    fn to_law(&self) -> Option<Law<u64>> {
        let law = Law::poisson(per_state("rate", self.states(), Formula::positive));
        law.with_values(self.rates.iter().copied()).ok()
    }

    fn free_parameters(&self) -> usize {
        self.rates.len()
    }

    fn describe(&self, state: usize) -> Option<String> {
        Some(format!("rate {}", rounded(*self.rates.get(state)?)))
    }

    fn summarise(&self, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        vec![mean(counts, shares, |&count| count as f64)]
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
