//! Successes in a fixed number of trials.

use rand::{Rng, RngExt};

use super::family::{Emission, Summary, check_each, per_state, pick, picked, rounded};
use super::rows::{LEAST, check_entries, mean};
use super::seeding::Seeds;
use crate::law::Distribution;
use crate::{Error, Formula, Law, Rank, Result, law};

const MOST_TRIALS: u64 = 1_000_000_000_000_000;

/// Each state emits the successes in the same number of trials, with a probability of its own. For trials that differ from step
/// to step, use [`Law::binomial`] with an input.
///
/// Learning takes no probability to 0 or to 1, so a state that has seen only failures does not rule out a success.
///
/// ```
/// use hpoca::Binomial;
/// use hpoca::prelude::*;
///
/// let passes = [[1, 2, 0, 1, 9, 8, 10, 9, 1, 0]];
/// let model = Fit::new().fit(&Hmm::uniform(Binomial::standard(2, 10)?)?, &passes)?.model;
/// assert!((model.emission().probabilities()[1] - 0.9).abs() < 1e-3);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Binomial {
    trials: u64,
    probabilities: Vec<f64>,
}

impl Binomial {
    /// From the number of trials, and each state's probability of a success.
    ///
    /// # Errors
    /// Unless there are from 1 to 10¹⁵ trials, and each probability is from 0 to 1.
    pub fn new(trials: u64, probabilities: impl Into<Vec<f64>>) -> Result<Self> {
        let probabilities = probabilities.into();
        check_each("chances", &probabilities, "from 0 to 1", |p| (0.0..=1.0).contains(&p))?;
        if !(1..=MOST_TRIALS).contains(&trials) {
            return Err(Error::invalid("trials", format!("{trials} is not from 1 to 1e15")));
        }
        Ok(Binomial { trials, probabilities })
    }

    /// Even odds in each of `states` states: a template, as a fit draws its starts from the data.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and if there are too many states.
    pub fn standard(states: usize, trials: u64) -> Result<Self> {
        check_entries("emission", states as f64)?;
        Self::new(trials, vec![0.5; states])
    }

    /// The number of trials.
    pub fn trials(&self) -> u64 {
        self.trials
    }

    /// Each state's probability of a success.
    pub fn probabilities(&self) -> &[f64] {
        &self.probabilities
    }

    fn law_of(&self, state: usize) -> Result<law::Binomial> {
        Ok(law::Binomial { trials: self.trials as f64, chance: *pick(&self.probabilities, state)? })
    }
}

impl Emission for Binomial {
    type Observation = u64;

    fn states(&self) -> usize {
        self.probabilities.len()
    }

    fn log_density(&self, state: usize, &count: &u64) -> f64 {
        self.law_of(state).map_or(f64::NEG_INFINITY, |law| law.log_probability(count as f64))
    }

    fn ranks(&self, state: usize, &count: &u64) -> Result<Vec<Rank>> {
        Ok(vec![Distribution::Binomial(self.law_of(state)?).rank(count as f64)?])
    }

    #[inline]
    fn admits(&self, &count: &u64) -> bool {
        count <= self.trials
    }

    #[inline]
    fn key(&self, &count: &u64) -> Option<usize> {
        count.try_into().ok()
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> u64 {
        self.law_of(state).map_or(0, |law| law.sample(rng) as u64)
    }

    fn to_law(&self) -> Option<Law<u64>> {
        let chance = per_state("chance", self.states(), Formula::probability);
        Law::binomial(self.trials as f64, chance)
            .with_values(self.probabilities.iter().copied())
            .ok()
    }

    fn free_parameters(&self) -> usize {
        self.states()
    }

    fn describe(&self, state: usize) -> Option<String> {
        Some(format!("{} of {}", rounded(*self.probabilities.get(state)?), self.trials))
    }

    fn summarise(&self, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        vec![mean(counts, shares, |&count| count as f64)]
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut chances = self.probabilities.clone();
        for (chance, summary) in chances.iter_mut().zip(summaries) {
            if let Some(&[mean]) = summary.as_ref().map(|summary| &summary.statistics[..]) {
                let (least, most) = (LEAST.min(*chance), 1f64.next_down().max(*chance));
                *chance = (mean / self.trials as f64).clamp(least, most);
            }
        }
        Self::new(self.trials, chances)
    }

    fn restart(&self, counts: &[u64], rng: &mut dyn Rng) -> Self {
        let Some(seeds) = Seeds::draw(counts, |&count| count as f64, self.states(), rng) else {
            return self.clone();
        };
        let chance = |count: &f64| (count + rng.random_range(0.1..0.9)) / (self.trials + 1) as f64;
        Self::new(self.trials, Vec::from_iter(seeds.centres.iter().map(chance)))
            .unwrap_or(self.clone())
    }

    fn location(&self, state: usize) -> Option<f64> {
        self.probabilities.get(state).copied()
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        Some(Binomial { trials: self.trials, probabilities: picked(&self.probabilities, order)? })
    }
}
