//! A model prepared for one scalar.

use std::sync::OnceLock;

use super::rung::{Rung, Rungs};
use super::weights;
use crate::scalar::Tuning;
use crate::scalar::arithmetic::Plain;
use crate::trellis::{Best, Bundle, Floored, Keep, Store, Weights};
use crate::{
    Emission, Error, InstructionSet, Limits, Log, Machine, Model, Parameter, Result, Scalar, Scaled,
};

/// A model prepared for computing with the scalar `S`. It converts the parameters once, so keep it
/// for repeated calls. It can be shared between threads.
///
/// Besides the errors that each method lists, any may give [`Error::Observation`] for an observation
/// that the emission does not admit, [`Error::MemoryLimit`] or [`Error::CellLimit`] for work past
/// the [`Limits`], [`Error::Precision`] for outliers that `f64` cannot weigh against each other, and,
/// if `S` has a limited range, [`Error::Underflow`].
#[derive(Clone, Debug)]
pub struct Evaluator<'m, E, S = Scaled> {
    pub(crate) machine: &'m Machine<E>,
    /// The user's own values of the parameters, in the order of the layout.
    own: Option<Vec<S>>,
    pub(crate) limits: Limits,
    instructions: InstructionSet,
    pub(super) rungs: Rungs,
    exact: OnceLock<Weights<S>>,
    fast: OnceLock<Weights<f64>>,
    best: OnceLock<Weights<Log>>,
}

impl<'m, E: Emission, S: Scalar> Evaluator<'m, E, S> {
    /// Prepares a model. [`Infer::using`](crate::Infer::using) is the short way to call this.
    pub fn new(model: &'m impl Model<Emission = E>) -> Self {
        let (machine, limits) = (model.machine(), Limits::default());
        let (instructions, (rungs, exact, fast, best)) =
            (InstructionSet::widest(), Default::default());
        Evaluator { machine, own: None, limits, instructions, rungs, exact, fast, best }
    }

    /// Prepares a model with parameters given in `S` itself: exact fractions, say, or dual numbers
    /// seeded for a derivative. `value` gets each parameter and its `f64` value. What it returns is
    /// used as it is, with no check that rows sum to 1.
    pub fn with_parameters(
        model: &'m impl Model<Emission = E>,
        mut value: impl FnMut(Parameter, f64) -> S,
    ) -> Self {
        let machine = model.machine();
        let mut own = vec![S::zero(); machine.layout.len()];
        for (index, parameter) in machine.layout.parameters() {
            own[index] = value(parameter, machine.value(index));
        }
        Evaluator { own: Some(own), ..Self::new(model) }
    }

    /// Sets the sizes past which work is refused.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Evaluator { limits, ..self }
    }

    /// With `false`, keeps to the instructions that every processor of the target has. The default
    /// is the best that this processor has.
    #[must_use]
    pub fn simd(self, simd: bool) -> Self {
        let instructions = if simd { InstructionSet::widest() } else { InstructionSet::Baseline };
        Evaluator { instructions, ..self }
    }

    /// Keeps to one instruction set.
    ///
    /// # Errors
    /// If it is not [available](InstructionSet::available).
    pub fn instruction_set(self, instructions: InstructionSet) -> Result<Self> {
        if !InstructionSet::available().any(|set| set == instructions) {
            return Err(Error::invalid(format!("{instructions:?}"), "this processor lacks it"));
        }
        Ok(Evaluator { instructions, ..self })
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
        self.rungs.to_vec()
    }

    /// Refuses bundles if even the cheapest pass over one is past the limits.
    pub(crate) fn allow<'b>(
        &self,
        mut bundles: impl Iterator<Item = &'b Bundle>,
        keep: Keep,
    ) -> Result<()> {
        let plan = match self.tuned() {
            Some(_) => Store::plan::<Floored>,
            None => Store::plan::<Plain<S>>,
        };
        bundles.try_for_each(|b| plan(b, self.machine.layout.states, keep, &self.limits).map(drop))
    }

    /// The vector max-product pass, on logarithms.
    pub(crate) fn max_product(&self) -> Best {
        Best { instructions: self.instructions }
    }

    /// Whether the parameters are the model's own, so that rows sum to 1.
    pub(crate) fn is_stochastic(&self) -> bool {
        self.own.is_none()
    }

    /// The vector pass that may stand in for `S`.
    pub(crate) fn tuned(&self) -> Option<Floored> {
        let rescales = S::TUNING == Tuning::Rescaled;
        let engine =
            Floored { instructions: self.instructions, floor: super::proofs::FLOOR, rescales };
        (S::TUNING != Tuning::None && self.is_stochastic()).then_some(engine)
    }

    /// The parameter at an index of the layout.
    pub(crate) fn parameter(&self, index: usize) -> S {
        match &self.own {
            Some(own) => own[index].clone(),
            None => S::from_value(self.machine.value(index)),
        }
    }

    pub(crate) fn log_parameter(&self, index: usize) -> Log {
        match &self.own {
            Some(own) => Log::from_ln(own[index].ln()),
            None => Log::from_value(self.machine.value(index)),
        }
    }

    pub(crate) fn exact_weights(&self) -> &Weights<S> {
        self.exact.get_or_init(|| weights::convert(self.machine, |index| self.parameter(index)))
    }

    pub(crate) fn fast_weights(&self) -> &Weights<f64> {
        self.fast.get_or_init(|| weights::convert(self.machine, |index| self.machine.value(index)))
    }

    pub(crate) fn best_weights(&self) -> &Weights<Log> {
        self.best.get_or_init(|| weights::convert(self.machine, |index| self.log_parameter(index)))
    }
}
