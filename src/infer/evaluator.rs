//! A model prepared for one scalar.

use std::borrow::Cow;

use super::corpus::{Bound, Corpus};
use super::detail::Detail;
use super::inference::{Inference, Setup};
use super::source::shared;
use crate::{
    Emission, Error, InstructionSet, Limits, Model, Parameter, Process, Result, Rung, Scalar,
    Scaled, Sequence,
};

/// A model prepared for computing with the scalar `S`. It converts the parameters once and remembers `ln Z`,
/// so keep it for repeated calls. It can be shared between threads. It borrows its model, unless it is a
/// [`Prepared`].
///
/// Besides the errors that each method lists, any may give [`Error::Observation`] for an observation
/// that the emission does not admit, [`Error::Inputs`] for inputs that the model cannot take,
/// [`Error::MemoryLimit`] or [`Error::CellLimit`] for work past the [`Limits`], [`Error::Spread`] for a count that
/// explodes, [`Error::Precision`] for
/// outliers that `f64` cannot weigh against each other, and, if `S` has a limited range, [`Error::Underflow`].
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let evaluator = model.using::<f64>();
/// let gamma = evaluator.gamma(&[0, 1, 1])?;
/// assert!((gamma.total(2) - 1.0).abs() < 1e-12);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Evaluator<'m, E: Clone, S = Scaled> {
    pub(crate) process: Cow<'m, Process<E>>,
    pub(crate) setup: Setup<S>,
}

/// An [`Evaluator`] that owns its model, and so can live in a struct or an `Arc`.
///
/// ```
/// use hpoca::Prepared;
/// use hpoca::prelude::*;
///
/// struct Service {
///     scorer: Prepared<Categorical>,
/// }
///
/// let service = Service { scorer: H1mm::random(3, &Alphabet::chars("ab")?, 0)?.prepare() };
/// let score = std::thread::spawn(move || service.scorer.log_likelihood(&[0, 1, 1, 0]));
/// assert!(score.join().unwrap()?.is_finite());
/// # Ok::<(), hpoca::Error>(())
/// ```
pub type Prepared<E, S = Scaled> = Evaluator<'static, E, S>;

impl<'m, E: Emission, S: Scalar> Evaluator<'m, E, S> {
    /// Prepares a model. [`Infer::using`](crate::Infer::using) is the short way to call this.
    pub fn new(model: &'m impl Model<Emission = E>) -> Self {
        let process = model.process();
        Evaluator { process: Cow::Borrowed(process), setup: Setup::new(process, Limits::default()) }
    }

    /// The evaluator with a copy of its model, and all its settings.
    pub fn into_owned(self) -> Prepared<E, S>
    where
        E: 'static,
    {
        Evaluator { process: Cow::Owned(self.process.into_owned()), setup: self.setup }
    }

    /// The model that it computes with.
    pub fn process(&self) -> &Process<E> {
        &self.process
    }

    /// Prepares a model with parameters given in `S` itself: exact fractions, say, or dual numbers
    /// seeded for a derivative. `value` gets each parameter and its `f64` value. What it returns is
    /// used as it is, with no check that rows sum to 1.
    pub fn with_parameters(
        model: &'m impl Model<Emission = E>,
        mut value: impl FnMut(Parameter, f64) -> S,
    ) -> Self {
        let process = model.process();
        let mut own = vec![S::zero(); process.layout().len()];
        for (index, parameter) in process.layout().parameters() {
            own[index] = value(parameter, process.value(index));
        }
        let mut evaluator = Self::new(model);
        evaluator.setup.own = Some(own);
        evaluator
    }

    /// Sets the sizes past which work is refused.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Evaluator { setup: Setup { limits, ..self.setup }, ..self }
    }

    /// With `false`, keeps to the instructions that every processor of the target has. The default
    /// is the best that this processor has.
    #[must_use]
    pub fn simd(self, simd: bool) -> Self {
        let instructions = if simd { InstructionSet::widest() } else { InstructionSet::Baseline };
        Evaluator { setup: Setup { instructions, ..self.setup }, ..self }
    }

    /// With `false`, computes every level that the counter can reach. By default a long sequence is computed on a
    /// window of levels, where the rest is proved to be under rounding. The results are the same.
    #[must_use]
    pub fn windows(self, windows: bool) -> Self {
        Evaluator { setup: Setup { windows, ..self.setup }, ..self }
    }

    /// With `false`, sums over runs are in the scalar's own arithmetic, as those of a scalar of yours are. By default a
    /// pass on plain floats stands in for `Scaled` and `f64` where it proves that it lost nothing. The results are the same.
    #[must_use]
    pub fn vector_pass(self, vector_pass: bool) -> Self {
        Evaluator { setup: Setup { vector_pass, ..self.setup }, ..self }
    }

    /// Keeps to one instruction set.
    ///
    /// # Errors
    /// If it is not [available](InstructionSet::available).
    pub fn instruction_set(self, instructions: InstructionSet) -> Result<Self> {
        if !InstructionSet::available().any(|set| set == instructions) {
            return Err(Error::invalid(format!("{instructions:?}"), "this processor lacks it"));
        }
        Ok(Evaluator { setup: Setup { instructions, ..self.setup }, ..self })
    }

    /// Each way in which this evaluator has summed over runs so far, from the fastest to the slowest.
    ///
    /// ```
    /// use hpoca::prelude::*;
    /// use hpoca::{Proof, Rung};
    ///
    /// let model = Hmm::random(3, &Alphabet::chars("ab")?, 0)?;
    /// let evaluator = model.evaluator();
    /// evaluator.log_joint(&[0; 5000])?;
    /// assert_eq!(evaluator.rungs(), [Rung::Vector(Proof::Mixing)]);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    pub fn rungs(&self) -> Vec<Rung> {
        self.setup.rungs.to_vec()
    }

    pub(crate) fn inference(&self) -> Inference<'_, S> {
        self.setup.of(self.process())
    }

    /// Some sequences, checked and grouped.
    pub(crate) fn batch<'a>(
        &'a self,
        sequences: &'a [impl Sequence<E::Observation>],
        detail: Detail,
    ) -> Result<Bound<'a, E, Corpus<'a, E>>> {
        Ok(Bound {
            corpus: Corpus::new(self.process(), shared(sequences), None, detail)?,
            process: self.process(),
        })
    }
}
