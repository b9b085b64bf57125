//! A [`Law`] as an emission.

use std::fmt;

use rand::Rng;

use super::family::{Emission, Summary};
use super::law::Law;
use crate::law::{Family, LARGEST};
use crate::{Error, Rank, Result};

impl<T: Clone + fmt::Debug + Send + Sync> Emission for Law<T> {
    type Observation = T;

    fn states(&self) -> usize {
        self.readings.states().unwrap_or(1)
    }

    fn log_density(&self, state: usize, observation: &T) -> f64 {
        let one = |(at, number)| {
            self.distribution(state, at).map_or(f64::NAN, |law| law.log_density(number))
        };
        self.numbers(observation).map(one).fold(0.0, |sum, ln| sum + ln)
    }

    fn ranks(&self, state: usize, observation: &T) -> Result<Vec<Rank>> {
        let invalid =
            || Error::invalid("the law", "it needs valid inputs, and any counter that it reads");
        let one = |(reading, number)| {
            Ok(Rank {
                reading,
                ..self.distribution(state, reading).ok_or_else(invalid)?.rank(number)?
            })
        };
        self.numbers(observation).map(one).collect()
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> T {
        let mut draw = |at| self.distribution(state, at).map_or(f64::NAN, |law| law.sample(rng));
        (self.observe)(self.readings.0.len(), &mut draw)
    }

    fn free_parameters(&self) -> usize {
        self.named.len()
    }

    #[inline]
    fn admits(&self, observation: &T) -> bool {
        (self.count)(observation) <= self.readings.0.len()
            && self.numbers(observation).all(|(_, number)| number.abs() <= LARGEST)
    }

    #[inline]
    fn key(&self, observation: &T) -> Option<usize> {
        let is_count = self.readings.0.len() == 1 && self.first().family != Family::Normal;
        let count = is_count.then(|| (self.reading)(observation, 0)).flatten()?;
        (count < f64::from(u32::MAX)).then_some(count as usize)
    }

    fn is_blank(&self, observation: &T) -> bool {
        self.numbers(observation).next().is_none()
    }

    fn inputs(&self) -> usize {
        self.needs
    }

    fn given(&self, inputs: &[f64]) -> Result<Self> {
        Ok(Law { inputs: inputs.to_vec(), ..self.clone() })
    }

    /// A law has nothing to refit, as a fit moves its named parameters.
    fn refit(&self, _: &[Option<Summary>]) -> Result<Self> {
        Ok(self.clone())
    }

    fn restart(&self, _: &[T], _: &mut dyn Rng) -> Self {
        self.clone()
    }

    fn law(&self) -> Option<&Law<T>> {
        Some(self)
    }

    fn with_law(&self, law: Law<T>) -> Option<Self> {
        Some(law)
    }
}
