//! What a state emits.

mod alphabet;
mod categorical;
mod gaussian;
mod known;
mod labels;
mod poisson;
mod resolution;
pub(crate) mod rows;
mod seeding;
mod sequence;

use std::fmt::Debug;

use rand::Rng;

pub use alphabet::Alphabet;
pub use categorical::Categorical;
pub use gaussian::Gaussian;
pub use known::Known;
pub use labels::Labels;
pub use poisson::Poisson;
pub use sequence::{Annotated, Sequence};

use crate::{Error, Result};

/// A family of distributions over observations, one for each state.
///
/// A family of your own needs the four methods without a default to score, decode and sample.
/// Add [`summarise`](Self::summarise) and [`refit`](Self::refit) to train it, and
/// [`restart`](Self::restart) to train it from random starts.
pub trait Emission: Clone + Debug + Send + Sync {
    /// One observation.
    type Observation: Clone + Debug + Send + Sync;

    /// The number of states.
    fn states(&self) -> usize;

    /// The logarithm of the probability or density of an observation that the family
    /// [`admits`](Self::admits). It may be minus infinity, but not plus infinity or NaN.
    fn log_density(&self, state: usize, observation: &Self::Observation) -> f64;

    /// The log-density in `state` less that in `other`, where the latter is finite. It is asked of
    /// outliers, whose log-densities may be too large for their difference to survive rounding; a family
    /// that can do better than subtract them should.
    fn log_ratio(&self, state: usize, other: usize, observation: &Self::Observation) -> f64 {
        self.log_density(state, observation) - self.log_density(other, observation)
    }

    /// Draws an observation.
    fn sample(&self, state: usize, rng: &mut dyn Rng) -> Self::Observation;

    /// How many of the family's parameters can vary freely, for AIC and BIC.
    fn free_parameters(&self) -> usize;

    /// Whether this is a well-formed observation at all.
    fn admits(&self, _observation: &Self::Observation) -> bool {
        true
    }

    /// The statistics that [`refit`](Self::refit) needs of one state's observations, such as their
    /// mean. Each observation has a share; the shares sum to 1.
    fn summarise(&self, _observations: &[Self::Observation], _shares: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    /// Turns `statistics` into those of a mixture in which `other` has this `share`. The default
    /// is right for means.
    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        for (mine, other) in statistics.iter_mut().zip(other) {
            *mine += share * (other - *mine);
        }
    }

    /// The family that best fits each state's summary. A state that emitted nothing has none, and
    /// should keep its parameters.
    ///
    /// # Errors
    /// If the statistics give no valid parameters.
    fn refit(&self, _summaries: &[Option<Summary>]) -> Result<Self> {
        Ok(self.clone())
    }

    /// Called once before a fit with all observations, for settings that depend on their scale.
    fn adapt(&self, _observations: &[Self::Observation]) -> Self {
        self.clone()
    }

    /// Called once after a fit, to forget what [`adapt`](Self::adapt) kept of its data.
    fn release(&self) -> Self {
        self.clone()
    }

    /// A random starting point for a fit to these observations, of which there is at least one.
    fn restart(&self, _observations: &[Self::Observation], _rng: &mut dyn Rng) -> Self {
        self.clone()
    }

    /// The states that [`refit`](Self::refit) holds at the least spread that it allows.
    fn floored(&self) -> Vec<usize> {
        Vec::new()
    }

    /// A few words on one state's distribution, for pictures.
    fn describe(&self, _state: usize) -> Option<String> {
        None
    }

    /// The family's symbols, if its observations are symbols.
    fn alphabet(&self) -> Option<&Alphabet> {
        None
    }

    /// The index of an observation in the [`alphabet`](Self::alphabet).
    fn symbol(_observation: &Self::Observation) -> Option<usize> {
        None
    }

    /// The observation of an index in the [`alphabet`](Self::alphabet).
    fn observation(_symbol: usize) -> Option<Self::Observation> {
        None
    }

    /// Whether the symbols are read by the transitions, not emitted by the states.
    #[doc(hidden)]
    fn is_labels(&self) -> bool {
        false
    }

    /// Probabilities, `[state][symbol]`, that are learnt as the transitions are.
    #[doc(hidden)]
    fn table(&self) -> &[f64] {
        &[]
    }

    /// The family with another [`table`](Self::table).
    #[doc(hidden)]
    fn with_table(&self, _table: &[f64]) -> Result<Self> {
        Ok(self.clone())
    }
}

/// What one state emitted, in expectation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many observations. It is 0 if that number is too small for `f64`.
    pub weight: f64,
    /// Their statistics, from [`Emission::summarise`].
    pub statistics: Vec<f64>,
}

/// Checks that each of a family's parameters is finite and `is_valid`, which `rule` puts in words.
fn check_each(name: &str, values: &[f64], rule: &str, is_valid: fn(f64) -> bool) -> Result<()> {
    match values.iter().position(|&value| !(value.is_finite() && is_valid(value))) {
        Some(at) => Err(Error::invalid(
            format!("{name}[{at}]"),
            format!("it is {}, and must be {rule}", values[at]),
        )),
        None => Ok(()),
    }
}

/// A number for people to read.
fn rounded(value: f64) -> String {
    if value == 0.0 || (0.1..1e5).contains(&value.abs()) {
        format!("{value:.3}")
    } else {
        format!("{value:.3e}")
    }
}
