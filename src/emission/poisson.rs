//! Counts.

use rand::{Rng, RngExt};

use super::{Emission, Summary};
use crate::Result;

/// Each state emits a count from a Poisson distribution.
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
        super::check_each("rates", &rates, "finite and not negative", |rate| rate >= 0.0)?;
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
        let (Some(&rate), count) = (self.rates.get(state), count as f64) else {
            return f64::NEG_INFINITY;
        };
        if count == 0.0 { -rate } else { count * rate.ln() - rate - libm::lgamma(count + 1.0) }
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
        Some(format!("rate {}", super::rounded(*self.rates.get(state)?)))
    }

    fn summarise(&self, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        vec![counts.iter().zip(shares).map(|(&count, share)| count as f64 * share).sum()]
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut rates = self.rates.clone();
        for (rate, summary) in rates.iter_mut().zip(summaries) {
            if let Some(&[mean]) = summary.as_ref().map(|summary| &summary.statistics[..]) {
                *rate = mean;
            }
        }
        Self::new(rates)
    }

    fn restart(&self, counts: &[u64], rng: &mut dyn Rng) -> Self {
        let mut rate = |old: &f64| {
            let drawn = rand::seq::IndexedRandom::choose(counts, rng);
            drawn.map_or(*old, |&count| count as f64 + rng.random_range(0.1..1.0))
        };
        Poisson { rates: self.rates.iter().map(&mut rate).collect() }
    }
}
