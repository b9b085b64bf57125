//! The everyday questions, as methods of every model.

use nalgebra::DMatrix;

use super::evaluator::{Evaluator, Prepared};
use super::long_run::LongRun;
use super::sample::Sample;
use super::score::Score;
use super::stream::{Belief, Filter};
use crate::{Emission, Model, Path, Result, Scalar, Sequence};

/// The type of a model's observations.
pub type Observation<M> = <<M as Model>::Emission as Emission>::Observation;

/// The everyday questions, on the default scalar. Every [`Model`] has them.
///
/// Each is short for the method of the same name on [`evaluator`](Self::evaluator), where it is
/// documented with its errors, and where the less common ones are.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let sequence = [Some(0), None, Some(1)];
/// assert!(model.viterbi(&sequence)?.log_probability <= model.log_joint(&sequence)?);
/// assert_eq!(model.smooth(&sequence)?.len(), 3);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Infer: Model {
    /// The model prepared for computing with [`Scaled`](crate::Scaled).
    fn evaluator(&self) -> Evaluator<'_, Self::Emission> {
        self.using()
    }

    /// An [`evaluator`](Self::evaluator) that owns a copy of the model.
    fn prepare(&self) -> Prepared<Self::Emission>
    where
        Self::Emission: 'static,
    {
        self.evaluator().into_owned()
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

    /// The state and the counter after each observation, given all of them.
    fn smooth(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
    ) -> Result<Vec<Belief>> {
        self.evaluator().smooth(sequence)
    }

    /// A [`Filter`], for following a stream.
    fn filter(&self) -> Result<Filter<Self::Emission>> {
        Filter::new(self)
    }

    /// The drift, the stationary law and the way back to zero.
    fn long_run(&self) -> Result<LongRun> {
        self.long_run_with(&[])
    }

    /// The same for a model with inputs, if every step had these.
    fn long_run_with(&self, inputs: &[f64]) -> Result<LongRun> {
        self.evaluator().long_run_with(inputs)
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
