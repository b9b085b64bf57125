//! The shape of a dynamics.

use std::ops::{Range, RangeInclusive};

use super::jump::{Jump, TOLERANCE};
use crate::{Error, Formula, Law, Result};

/// The most zones, and the most numbers in all the matrices of a step.
const MOST_ZONES: usize = 1 << 20;
const MOST_ENTRIES: f64 = (1 << 27) as f64;

/// What a [`Dynamics`](crate::Dynamics) must say before it is asked anything else.
///
/// ```
/// // Two states. Up to three may arrive at once, an empty queue differs from the rest, and there is room for ten.
/// let structure = hpoca::Structure::new(2).moves(-1..=3).zones([1]).capacity(10);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Structure {
    pub(crate) states: usize,
    pub(super) moves: RangeInclusive<i32>,
    /// The first level of each zone, ascending from 0.
    pub(super) firsts: Vec<usize>,
    pub(crate) capacity: Option<usize>,
    /// The inputs that the dynamics' methods are given, and those that it needs with its formulas.
    pub(crate) given: usize,
    pub(crate) inputs: usize,
    pub(crate) start_formulas: Vec<Formula>,
    pub(crate) formulas: Vec<Formula>,
    pub(crate) jump: Option<Jump>,
    pub(super) tolerance: Option<f64>,
    pub(crate) is_continuous: bool,
    pub(crate) start_emits: bool,
    pub(crate) start_rows: usize,
    pub(crate) stops: bool,
    pub(crate) dead_ends: bool,
    pub(crate) is_symmetric: bool,
}

impl Structure {
    /// This many states and no counter, as yet.
    pub fn new(states: usize) -> Self {
        Structure {
            states,
            moves: 0..=0,
            firsts: vec![0],
            capacity: None,
            given: 0,
            inputs: 0,
            start_formulas: Vec::new(),
            formulas: Vec::new(),
            jump: None,
            tolerance: None,
            is_continuous: false,
            start_emits: false,
            start_rows: 0,
            stops: false,
            dead_ends: false,
            is_symmetric: false,
        }
    }

    /// The least and the most that a step adds to the counter. The cost of a step grows with their distance.
    pub fn moves(self, moves: RangeInclusive<i32>) -> Self {
        Structure { moves, ..self }
    }

    /// Begins a new zone at each of these levels. The levels of a zone share their steps, their end weights
    /// and their emitters. The papers' models have `zones([1])`, and `zones(1..=6)` gives each level under 6
    /// its own.
    pub fn zones(mut self, firsts: impl IntoIterator<Item = usize>) -> Self {
        self.firsts.extend(firsts.into_iter().take(MOST_ZONES + 1));
        self.firsts.sort_unstable();
        self.firsts.dedup();
        self
    }

    /// The highest counter. A step that would pass it changes the state, and leaves the counter as it is.
    pub fn capacity(self, capacity: usize) -> Self {
        Structure { capacity: Some(capacity), ..self }
    }

    /// How many of each step's [inputs](crate::Annotated::with_inputs) the dynamics' methods are given. A
    /// [`Formula::input`] needs no such word, and is far faster.
    pub fn inputs(self, inputs: usize) -> Self {
        Structure { given: inputs, ..self }.with_needed_inputs()
    }

    /// Declares the formulas of the steps and the ends, and with them the model's named parameters and its inputs. A
    /// [weight](crate::Weight::formula) may be any formula that needs no more than these do.
    pub fn formulas(mut self, formulas: impl IntoIterator<Item = impl Into<Formula>>) -> Self {
        self.formulas.extend(formulas.into_iter().map(Into::into));
        self.with_needed_inputs()
    }

    /// The same for the start. Their parameters are in [`Group::Initial`](crate::Group::Initial).
    pub fn start_formulas(
        mut self,
        formulas: impl IntoIterator<Item = impl Into<Formula>>,
    ) -> Self {
        self.start_formulas.extend(formulas.into_iter().map(Into::into));
        self.with_needed_inputs()
    }

    fn with_needed_inputs(self) -> Self {
        let inputs = self.all_formulas().map(Formula::inputs).fold(self.given, usize::max);
        Structure { inputs, ..self }
    }

    /// The dynamics borrows the tables of a [`Tabular`](crate::Tabular) model and treats all states alike, so renaming them in each
    /// [`Parameter`](crate::Parameter) gives the same model. A search then sorts them.
    pub fn symmetric(self) -> Self {
        Structure { is_symmetric: true, ..self }
    }

    /// Time is continuous. The weight of each of the dynamics' steps is then a *rate*: how often that move happens
    /// between two observations, on average, while it can. Any number of moves may happen in that time. Rates are
    /// made of constants and formulas, and need not sum to 1. For intervals of uneven length, multiply each by an input.
    pub fn continuous(self) -> Self {
        Structure { is_continuous: true, ..self }
    }

    /// The counter is drawn from laws, and has no top. At the first observation it is a draw from `start`, added to the
    /// counter that [`Dynamics::start`](crate::Dynamics::start) gives, which is 0 by default. At each later one it is a draw from `step`,
    /// whose formulas read the counter before it and the state after it. The dynamics' own steps change only the state.
    ///
    /// Such a model is seen through a [`Law`], and has no `moves` and no capacity.
    ///
    /// ```
    /// use hpoca::prelude::*;
    /// use hpoca::{Configuration, Dynamics, Formula, Law, Process, Steps, Structure};
    ///
    /// /// Ricker's model of a population that overshoots.
    /// #[derive(Debug)]
    /// struct Ricker;
    ///
    /// impl Dynamics for Ricker {
    ///     fn structure(&self) -> Structure {
    ///         let next = Formula::counter() * (1.8 - Formula::counter() / 500.0).exp();
    ///         Structure::new(1).jumps(&Law::poisson(100.0), &Law::poisson(next))
    ///     }
    ///
    ///     fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
    ///         steps.to(0, 0);
    ///     }
    /// }
    ///
    /// let model = Process::new(Ricker, &[], Law::binomial(Formula::counter(), 0.1))?;
    /// let counts = model.viterbi(&[11, 48, 109, 73])?.counters;
    /// assert!(counts[2] > 1000 && counts[3] < 800);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    pub fn jumps(self, start: &Law<u64>, step: &Law<u64>) -> Self {
        Structure { jump: Some(Jump::new(start, step)), start_emits: true, ..self }
            .with_needed_inputs()
    }

    /// With [`jumps`](Self::jumps): the most that the runs which a result leaves out may weigh, as a share of the rest. It is
    /// from 1e-100 to 0.01, and 1e-12 by default. A higher one is faster, above all over gaps and in forecasts.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Structure { tolerance: Some(tolerance), ..self }
    }

    /// The first observation comes from the start itself, as in an HMM, so `T` observations take `T - 1`
    /// steps. Otherwise the start emits nothing.
    pub fn start_emits(self) -> Self {
        Structure { start_emits: true, ..self }
    }

    /// The first `rows` rows of parameters are the [`Group::Initial`](crate::Group::Initial) of a fit.
    pub fn start_rows(self, rows: usize) -> Self {
        Structure { start_rows: rows, ..self }
    }

    /// An end's weight is the probability of stopping there, so it and the steps sum to 1 together. The model
    /// then has a law of lengths, which is [`acceptance`](crate::Evaluator::acceptance). `log_joint` is the score that
    /// sums to 1 over all sequences, and the one that `assess` and by default a fit use. `sample` and
    /// `log_likelihood` are still given a length.
    pub fn stops(self) -> Self {
        Structure { stops: true, ..self }
    }

    /// A configuration may have no steps at all.
    pub fn dead_ends(self) -> Self {
        Structure { dead_ends: true, ..self }
    }

    /// The same with this many states and no counter.
    #[cfg(feature = "proptest")]
    pub(crate) fn without_counter(&self, states: usize) -> Self {
        Structure { states, moves: 0..=0, firsts: vec![0], capacity: None, ..self.clone() }
    }

    pub(crate) fn all_formulas(&self) -> impl Iterator<Item = &Formula> {
        self.formulas_of_start().chain(self.formulas_of_steps())
    }

    pub(crate) fn formulas_of_start(&self) -> impl Iterator<Item = &Formula> {
        self.start_formulas.iter().chain(self.jump.iter().flat_map(|jump| &jump.start.arguments))
    }

    pub(crate) fn formulas_of_steps(&self) -> impl Iterator<Item = &Formula> {
        self.formulas.iter().chain(self.jump.iter().flat_map(|jump| &jump.step.arguments))
    }

    /// The share that a sum may leave out, in a model with jumps.
    pub(crate) fn allowed(&self) -> Option<f64> {
        self.jump.as_ref().map(|_| self.tolerance.unwrap_or(TOLERANCE))
    }

    /// What does not go with its jumps, or with its having none.
    fn jump_fault(&self) -> Option<&'static str> {
        Some(match self.allowed() {
            None => {
                return self.tolerance.map(|_| "only a model that has them takes a `tolerance`");
            }
            Some(tolerance) if !(1e-100..=0.01).contains(&tolerance) => {
                "the `tolerance` must be from 1e-100 to 0.01"
            }
            _ if self.moves != (0..=0) || self.capacity.is_some() => {
                "they go with neither `moves` nor a capacity"
            }
            _ if self.is_continuous || self.stops || self.dead_ends => {
                "they go with none of `continuous`, `stops` and `dead_ends`"
            }
            _ if self.reads_counter() => {
                "only their laws may read the counter; give the states' weights `zones`"
            }
            _ => return None,
        })
    }

    /// Whether a formula makes each level differ from the next.
    #[inline]
    pub(crate) fn reads_counter(&self) -> bool {
        self.formulas.iter().any(Formula::reads_counter)
    }

    /// The first level of the last zone, as the dynamics declared it.
    pub(crate) fn last_zone(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    /// The most that a step adds to the counter.
    pub(crate) fn rise(&self) -> usize {
        (*self.moves.end()).max(0) as usize
    }

    /// The most that a step takes off it.
    pub(crate) fn fall(&self) -> usize {
        (*self.moves.start()).min(0).unsigned_abs() as usize
    }

    pub(crate) fn changes(&self) -> RangeInclusive<i32> {
        (*self.moves.start()).min(0)..=(*self.moves.end()).max(0)
    }

    pub(crate) fn has_counter(&self) -> bool {
        self.moves != (0..=0) || self.firsts.len() > 1 || self.jump.is_some()
    }

    /// The highest counter that a step can lead to.
    pub(crate) fn top(&self) -> usize {
        if self.has_counter() { self.capacity.unwrap_or(usize::MAX) } else { 0 }
    }

    /// The zones up to the top. Each level from which a move can be blocked is one of its own.
    pub(super) fn zones_to_top(&self, readings: usize) -> Result<Vec<Range<usize>>> {
        if self.states == 0 {
            return Err(Error::invalid("states", "a model needs at least one"));
        }
        if let Some(reason) = self.jump_fault() {
            return Err(Error::invalid("jumps", reason));
        }
        if self.moves.is_empty() {
            return Err(Error::invalid("moves", "the range is empty"));
        }
        if self.capacity.is_some() && !self.has_counter() {
            return Err(Error::invalid("capacity", "an HMM has no counter"));
        }
        if self.is_continuous && (self.stops || self.dead_ends) {
            return Err(Error::invalid(
                "continuous",
                "it goes with neither `stops` nor `dead_ends`",
            ));
        }
        let end = self.top().saturating_add(1);
        let blocked = self.capacity.map_or(0..0, |_| end.saturating_sub(self.rise())..end);
        let own = self
            .firsts
            .iter()
            .copied()
            .take_while(|&first| first < blocked.start || (blocked.is_empty() && first < end));
        let zones = own.clone().count() + blocked.len();
        // The kernels pad a matrix to four states at least.
        let matrices = zones as f64 * (self.rise() + self.fall() + 1) as f64 * readings as f64;
        let entries = matrices * (self.states.max(4) as f64).powi(2);
        if self.firsts.len() > MOST_ZONES || entries > MOST_ENTRIES {
            let reason = format!(
                "it has over {MOST_ZONES} zones, or zones × moves × states² is over {MOST_ENTRIES}"
            );
            return Err(Error::invalid("the structure", reason));
        }
        let borders: Vec<usize> = own.chain(blocked.clone()).chain([end]).collect();
        Ok(borders.windows(2).map(|pair| pair[0]..pair[1]).collect())
    }
}
