//! A model prepared for one scalar.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock};

use super::lower::Use;
use super::packing::Packing;
use crate::scalar::{Tuning, has_range, has_vector_pass, is_built_in};
use crate::trellis::{
    Best, Bundle, FLOOR, Floored, Keep, Ladder, NEGLIGIBLE, Own, Rates, Rung, Rungs, Weights,
};
use crate::{
    Emission, Error, InstructionSet, Limits, Log, Model, Parameter, Process, Result, Scalar, Scaled,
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
#[derive(Clone, Debug)]
pub struct Evaluator<'m, E: Clone, S = Scaled> {
    pub(crate) process: Cow<'m, Process<E>>,
    /// The user's own values of the parameters, in the order of the layout.
    own: Option<Vec<S>>,
    pub(crate) limits: Limits,
    pub(super) instructions: InstructionSet,
    windows: bool,
    vector_pass: bool,
    /// The levels that a packed column may have.
    pub(crate) levels: RangeInclusive<usize>,
    pub(super) rungs: Rungs,
    pub(super) lowered: Arc<Lowered<S>>,
    /// Whether all its stages have the same inputs, and so share what is lowered.
    pub(super) shares: bool,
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

/// Whether what a window leaves out is under the rounding of `S`.
pub(super) fn rounds_off<S: Scalar>() -> bool {
    S::from_value(3.0) + S::from_value(NEGLIGIBLE) == S::from_value(3.0)
}

/// What is worked out from a model and some inputs, each when it is first needed.
#[derive(Debug)]
pub(super) struct Lowered<S> {
    pub exact: OnceLock<Weights<S>>,
    pub fast: OnceLock<Weights<f64>>,
    pub scaled: OnceLock<Weights<Scaled>>,
    pub best: OnceLock<Weights<Log>>,
    pub exact_uses: OnceLock<Vec<Use<S>>>,
    pub scaled_uses: OnceLock<Vec<Use<Scaled>>>,
    /// The same for each number of levels of a packed column.
    pub packed: Mutex<BTreeMap<usize, Arc<Lowered<S>>>>,
    pub rates: OnceLock<Vec<Rates>>,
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
            asks_nothing,
            log_acceptances,
        }
    }
}

impl<'m, E: Emission, S: Scalar> Evaluator<'m, E, S> {
    /// Prepares a model. [`Infer::using`](crate::Infer::using) is the short way to call this.
    pub fn new(model: &'m impl Model<Emission = E>) -> Self {
        let shares = model.process().structure().inputs == 0;
        Evaluator { shares, ..Self::sharing(model.process(), Arc::default()) }
    }

    /// An evaluator that uses what another has worked out from the same process and the same inputs.
    pub(super) fn sharing(process: &'m Process<E>, lowered: Arc<Lowered<S>>) -> Self {
        let (limits, instructions, rungs) =
            (Limits::default(), InstructionSet::widest(), Rungs::default());
        Evaluator {
            process: Cow::Borrowed(process),
            own: None,
            limits,
            instructions,
            windows: true,
            vector_pass: true,
            levels: 0..=usize::MAX,
            shares: true,
            rungs,
            lowered,
        }
    }

    /// The evaluator with a copy of its model, and all its settings.
    pub fn into_owned(self) -> Prepared<E, S>
    where
        E: 'static,
    {
        let Evaluator {
            process,
            own,
            limits,
            instructions,
            windows,
            vector_pass,
            levels,
            rungs,
            lowered,
            shares,
        } = self;
        Evaluator {
            process: Cow::Owned(process.into_owned()),
            own,
            limits,
            instructions,
            windows,
            vector_pass,
            levels,
            shares,
            rungs,
            lowered,
        }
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

    /// With `false`, computes every level that the counter can reach. By default a long sequence is computed on a
    /// window of levels, where the rest is proved to be under rounding. The results are the same.
    #[must_use]
    pub fn windows(self, windows: bool) -> Self {
        Evaluator { windows, ..self }
    }

    /// With `false`, sums over runs are in the scalar's own arithmetic, as those of a scalar of yours are. By default a
    /// pass on plain floats stands in for `Scaled` and `f64` where it proves that it lost nothing. The results are the same.
    #[must_use]
    pub fn vector_pass(self, vector_pass: bool) -> Self {
        Evaluator { vector_pass, ..self }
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
        bundles.try_for_each(|bundle| self.allow_one(bundle, self.process.states(), keep))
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
