//! Scores, tables, posteriors, best paths and samples.

mod centre;
pub(crate) mod corpus;
mod evaluator;
mod failure;
mod filter;
mod forecast;
mod ladder;
pub(crate) mod path;
mod posterior;
pub(crate) mod proofs;
mod ranked;
mod rung;
mod sample;
mod score;
pub(crate) mod stage;
mod tables;
mod tilt;
mod viterbi;
pub(crate) mod weights;

use nalgebra::DMatrix;

pub use evaluator::Evaluator;
pub use filter::{Belief, Filter};
pub use forecast::Forecast;
pub use path::Path;
pub use proofs::Proof;
pub use rung::Rung;
pub use sample::Sample;
pub use score::Score;
pub use tables::{Table, Xi};

use crate::{Emission, Model, Result, Scalar, Sequence};

/// The type of a model's observations.
pub type Observation<M> = <<M as Model>::Emission as Emission>::Observation;

/// The everyday questions, on the default scalar. Every [`Model`] has them.
///
/// Each is short for the method of the same name on [`evaluator`](Self::evaluator), where it is
/// documented with its errors, and where the less common ones are.
pub trait Infer: Model {
    /// The model prepared for computing with [`Scaled`](crate::Scaled).
    fn evaluator(&self) -> Evaluator<'_, Self::Emission> {
        self.using()
    }

    /// The model prepared for computing with the scalar `S`.
    fn using<S: Scalar>(&self) -> Evaluator<'_, Self::Emission, S> {
        Evaluator::new(self)
    }

    /// The log-probability of the observations among accepted runs of their length. This is the
    /// score that compares models.
    fn log_likelihood(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
    ) -> Result<f64> {
        self.evaluator().log_likelihood(sequence)
    }

    /// The log-probability that a run emits the observations and is accepted.
    fn log_joint(&self, sequence: &(impl Sequence<Observation<Self>> + ?Sized)) -> Result<f64> {
        self.evaluator().log_joint(sequence)
    }

    /// Both scores of each sequence.
    fn score_all(&self, sequences: &[impl Sequence<Observation<Self>>]) -> Result<Vec<Score>> {
        self.evaluator().score_all(sequences)
    }

    /// The most probable accepted run.
    fn viterbi(&self, sequence: &(impl Sequence<Observation<Self>> + ?Sized)) -> Result<Path> {
        self.evaluator().viterbi(sequence)
    }

    /// The most probable accepted run of each sequence that has one.
    fn viterbi_all(
        &self,
        sequences: &[impl Sequence<Observation<Self>>],
    ) -> Result<Vec<Option<Path>>> {
        self.evaluator().viterbi_all(sequences)
    }

    /// The `count` most probable accepted runs, from the best down.
    fn best_paths(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
        count: usize,
    ) -> Result<Vec<Path>> {
        self.evaluator().best_paths(sequence, count)
    }

    /// The probability of each state after each observation, `[position][state]`.
    fn state_posterior(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
    ) -> Result<DMatrix<f64>> {
        self.evaluator().state_posterior(sequence)
    }

    /// The probability of each counter after each observation, `[position][counter]`.
    fn counter_posterior(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
    ) -> Result<Vec<Vec<f64>>> {
        self.evaluator().counter_posterior(sequence)
    }

    /// A [`Filter`], for following a stream.
    fn filter(&self) -> Result<Filter<Self::Emission>> {
        Filter::new(self)
    }

    /// Draws `count` accepted runs of `length` steps.
    fn sample(
        &self,
        length: usize,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Sample<Observation<Self>>>> {
        self.evaluator().sample(length, count, seed)
    }
}

impl<M: Model> Infer for M {}
