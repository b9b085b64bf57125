//! A model prepared for one scalar.

use std::sync::OnceLock;

use super::weights;
use crate::scalar::Tuning;
use crate::trellis::{Floored, Weights};
use crate::{Emission, Limits, Log, Machine, Model, Parameter, Scalar, Scaled};

/// A model prepared for computing with the scalar `S`. It converts the parameters once, so keep it
/// for repeated calls. It can be shared between threads.
///
/// Besides the errors that each method lists, any may give [`Error::Observation`] for an observation
/// that the emission does not admit, [`Error::MemoryLimit`] or [`Error::CellLimit`] for work past
/// the [`Limits`], and, if `S` has a limited range, [`Error::Underflow`].
///
/// [`Error::Observation`]: crate::Error::Observation
/// [`Error::MemoryLimit`]: crate::Error::MemoryLimit
/// [`Error::CellLimit`]: crate::Error::CellLimit
/// [`Error::Underflow`]: crate::Error::Underflow
#[derive(Clone, Debug)]
pub struct Evaluator<'m, E, S = Scaled> {
    pub(crate) machine: &'m Machine<E>,
    /// The user's own values of the parameters, in the order of the layout.
    own: Option<Vec<S>>,
    pub(crate) limits: Limits,
    pub(crate) simd: bool,
    exact: OnceLock<Weights<S>>,
    fast: OnceLock<Weights<f64>>,
    best: OnceLock<Weights<Log>>,
}

impl<'m, E: Emission, S: Scalar> Evaluator<'m, E, S> {
    /// Prepares a model. [`Infer::using`](crate::Infer::using) is the short way to call this.
    pub fn new(model: &'m impl Model<Emission = E>) -> Self {
        let (machine, limits) = (model.machine(), Limits::default());
        let (exact, fast, best) = Default::default();
        Evaluator { machine, own: None, limits, simd: true, exact, fast, best }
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
        Evaluator { simd, ..self }
    }

    /// Whether the parameters are the model's own, so that rows sum to 1.
    pub(crate) fn is_stochastic(&self) -> bool {
        self.own.is_none()
    }

    /// The vector pass that may stand in for `S`.
    pub(crate) fn tuned(&self) -> Option<Floored> {
        let rescales = S::TUNING == Tuning::Rescaled;
        let engine = Floored { simd: self.simd, floor: super::guard::FLOOR, rescales };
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
