//! What the queries compute with: a model, whose emission they reach only through its observations, and the settings.
//!
//! So they are compiled once for each scalar, whatever the emission and the sequences are.

use std::collections::BTreeMap;
use std::ops::{Deref, RangeInclusive};
use std::sync::{Arc, Mutex, OnceLock};

use super::lower::Use;
use super::packing::Packing;
use crate::emission::Distributions;
use crate::model::Silent;
use crate::scalar::{Tuning, has_range, has_vector_pass, is_built_in};
use crate::trellis::{
    Best, Bundle, FLOOR, Floored, Keep, Ladder, NEGLIGIBLE, Own, Rates, Rungs, Weights,
};
use crate::{InstructionSet, Limits, Log, Result, Scalar, Scaled};

/// All that an [`Evaluator`](crate::Evaluator) has beside its model.
#[derive(Clone, Debug)]
pub(crate) struct Setup<S> {
    /// The user's own values of the parameters, in the order of the layout.
    pub(super) own: Option<Vec<S>>,
    pub limits: Limits,
    pub(super) instructions: InstructionSet,
    pub(super) windows: bool,
    pub(super) vector_pass: bool,
    /// The levels that a packed column may have.
    pub levels: RangeInclusive<usize>,
    pub rungs: Rungs,
    pub(super) lowered: Arc<Lowered<S>>,
    /// Whether all its stages have the same inputs, and so share what is lowered.
    pub(super) shares: bool,
}

impl<S> Setup<S> {
    /// The defaults for a model, but for the limits.
    pub fn new(process: &Silent, limits: Limits) -> Self {
        Setup { shares: process.structure().inputs == 0, ..Self::sharing(Arc::default(), limits) }
    }

    /// The same, with what has been worked out from the same model and the same inputs.
    pub(super) fn sharing(lowered: Arc<Lowered<S>>, limits: Limits) -> Self {
        let (instructions, rungs) = (InstructionSet::widest(), Rungs::default());
        Setup {
            own: None,
            limits,
            instructions,
            windows: true,
            vector_pass: true,
            levels: 0..=usize::MAX,
            rungs,
            lowered,
            shares: true,
        }
    }

    pub fn of<'a>(&'a self, process: &'a Silent<'a>) -> Inference<'a, S> {
        Inference { process, setup: self }
    }
}

pub(crate) struct Inference<'a, S> {
    pub process: &'a Silent<'a>,
    pub setup: &'a Setup<S>,
}

impl<S> Clone for Inference<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Inference<'_, S> {}

impl<S> Deref for Inference<'_, S> {
    type Target = Setup<S>;

    fn deref(&self) -> &Setup<S> {
        self.setup
    }
}

/// Whether what a window leaves out is under the rounding of `S`.
pub(super) fn rounds_off<S: Scalar>() -> bool {
    S::from_value(3.0) + S::from_value(NEGLIGIBLE) == S::from_value(3.0)
}

/// What is worked out from a model and some inputs, each when it is first needed.
#[derive(Debug)]
pub(crate) struct Lowered<S> {
    pub exact: OnceLock<Weights<S>>,
    pub fast: OnceLock<Weights<f64>>,
    pub scaled: OnceLock<Weights<Scaled>>,
    pub best: OnceLock<Weights<Log>>,
    pub exact_uses: OnceLock<Vec<Use<S>>>,
    pub scaled_uses: OnceLock<Vec<Use<Scaled>>>,
    /// The same for each number of levels of a packed column.
    pub packed: Mutex<BTreeMap<usize, Arc<Lowered<S>>>>,
    pub rates: OnceLock<Vec<Rates>>,
    /// Those of an emission's readings, where there are no inputs.
    pub laws: OnceLock<Vec<Distributions>>,
    pub asks_nothing: OnceLock<bool>,
    /// `ln Z` by length.
    pub log_acceptances: Mutex<BTreeMap<usize, f64>>,
}

impl<S> Default for Lowered<S> {
    fn default() -> Self {
        let (
            exact,
            fast,
            scaled,
            best,
            exact_uses,
            scaled_uses,
            packed,
            rates,
            laws,
            asks_nothing,
            log_acceptances,
        ) = Default::default();
        Lowered {
            exact,
            fast,
            scaled,
            best,
            exact_uses,
            scaled_uses,
            packed,
            rates,
            laws,
            asks_nothing,
            log_acceptances,
        }
    }
}

impl<S: Scalar> Inference<'_, S> {
    /// Refuses bundles if even the cheapest pass over one is past the limits.
    pub(crate) fn allow<'b>(
        &self,
        mut bundles: impl Iterator<Item = &'b Bundle>,
        keep: Keep,
    ) -> Result<()> {
        bundles.try_for_each(|bundle| self.allow_one(bundle, self.process.structure().states, keep))
    }

    pub(super) fn allow_packed(&self, bundle: &Bundle, packing: Packing, keep: Keep) -> Result<()> {
        self.allow_one(bundle, packing.cells(), keep)
    }

    fn allow_one(&self, bundle: &Bundle, states: usize, keep: Keep) -> Result<()> {
        let ladder = self.ladder();
        match ladder.vector {
            Some(_) => ladder.allow::<Floored>(bundle, states, keep),
            None => ladder.allow::<Own<S>>(bundle, states, keep),
        }
    }

    /// The vector max-product pass, on logarithms.
    pub(crate) fn max_product(&self) -> Best {
        Best { instructions: self.instructions }
    }

    /// A scalar's own arithmetic.
    pub(crate) fn own<C, const MAX: bool>(&self) -> Own<C, MAX> {
        Own::new(self.instructions)
    }

    /// Whether the parameters are the model's own, so that rows sum to 1.
    pub(crate) fn is_stochastic(&self) -> bool {
        self.own.is_none()
    }

    /// The vector pass that may stand in for `S`.
    pub(crate) fn tuned(&self) -> Option<Floored> {
        let engine = self.vector(S::TUNING == Tuning::Rescaled);
        // A jump has vector products of its own, which lose nothing.
        let is_plain = self.is_stochastic() && self.process.structure().jump.is_none();
        (has_vector_pass::<S>() && self.vector_pass && is_plain).then_some(engine)
    }

    /// The same, if it can take a long sequence in pieces.
    pub(crate) fn for_pieces(&self) -> Option<Floored> {
        self.tuned().filter(|engine| engine.rescales)
    }

    pub(super) fn vector(&self, rescales: bool) -> Floored {
        Floored { instructions: self.instructions, floor: FLOOR, rescales }
    }

    /// Whether a result may leave out runs that are under rounding.
    pub(super) fn may_narrow(&self) -> bool {
        self.windows && self.is_stochastic() && rounds_off::<S>()
    }

    pub(crate) fn ladder(&self) -> Ladder<'_> {
        let windows = self.may_narrow() && (is_built_in::<S>() || has_range::<S>());
        Ladder { vector: self.tuned(), windows, limits: &self.limits, rungs: &self.rungs }
    }

    /// The parameter at an index of the layout.
    pub(crate) fn parameter(&self, index: usize) -> S {
        self.parameter_as(index, S::clone)
    }

    pub(crate) fn log_parameter(&self, index: usize) -> Log {
        self.parameter_as(index, |own| Log::from_ln(own.ln()))
    }

    #[inline]
    pub(crate) fn float_parameter(&self, index: usize) -> f64 {
        self.parameter_as(index, S::value)
    }

    pub(crate) fn scaled_parameter(&self, index: usize) -> Scaled {
        self.parameter_as(index, S::to_scaled)
    }

    #[inline]
    fn parameter_as<C: Scalar>(&self, index: usize, convert: impl Fn(&S) -> C) -> C {
        match &self.own {
            Some(own) => convert(&own[index]),
            None => C::from_value(self.process.value(index)),
        }
    }
}
