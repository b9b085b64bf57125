//! Following a stream as it comes in.

use std::borrow::Cow;
use std::sync::Arc;

use super::advance::masses_by;
use super::belief::Belief;
use super::history::History;
use super::recent::Recent;
use super::state::{State, Step, checked_inputs, step_work};
use crate::emission::Observed;
use crate::infer::batch::{Codes, Shard};
use crate::infer::check::check_observation;
use crate::infer::inference::{Setup, rounds_off};
use crate::infer::observations::Emitting;
use crate::scalar::has_vector_pass;
use crate::trellis::NEGLIGIBLE;
use crate::{Emission, Error, Known, Limits, MaxCounter, Model, Process, Result, Scalar, Scaled};

/// A level is dropped if it is this many nats under the tolerance, which leaves room for the sum over all steps.
const MARGIN: f64 = 50.0;
/// The same with jumps, where each nat costs far more.
const JUMP_MARGIN: f64 = 14.0;
/// How often the depth is doubled for a stream whose start is forgotten. What was dropped there may be the trouble.
const MOST_ROUNDS: i32 = 8;

/// The distribution of the state and the counter, given the observations so far.
///
/// A filter knows no final length, so **it conditions on no acceptance**: final states and the final
/// counter play no part. Its distribution is a column of the [forward table](crate::Evaluator::forward),
/// normalised. Where the dynamics takes inputs or has jumps, it has none before the first push.
///
/// It drops the top levels of the counter that hold next to nothing, so a stable queue is followed for ever at a
/// constant cost a step. It carries a bound on what it dropped through all later evidence. If that passes the
/// [`tolerance`](Self::tolerance), it takes the latest steps again on more levels.
///
/// ```
/// use hpoca::prelude::*;
///
/// let mut filter = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?.filter()?;
/// filter.push(1)?;
/// filter.push(None)?;
/// println!("now {:.2}", filter.belief().mean_counter());
/// println!("in 5 steps {:.2}", filter.forecast(5)?.belief.mean_counter());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Filter<E: Emission, S = Scaled> {
    pub(super) process: Arc<Process<E>>,
    recent: Recent<S>,
    pub(super) state: State<S>,
    /// It starts at the first step that dropped anything, or later.
    history: History<E::Observation, S>,
    most_history: usize,
    tolerance: f64,
    ln_tolerance: f64,
    /// What the depth at which levels are dropped is multiplied by. Taking steps again raises it, and it falls back
    /// once there have been `calm_from` steps.
    caution: f64,
    calm_from: usize,
    pub(super) limits: Limits,
}

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// A filter that has seen nothing. [`Infer::filter`](crate::Infer::filter) is the short way to call
    /// this with the default scalar.
    ///
    /// # Errors
    /// If the model's `max_counter` is [`MaxCounter::Half`], which needs the final length, or a run can
    /// start above it.
    pub fn new(model: &impl Model<Emission = E>) -> Result<Self> {
        if model.max_counter() == Some(MaxCounter::Half) {
            return Err(Error::invalid("max_counter", "a stream has no length to take half of"));
        }
        let (process, recent) = (Arc::new(model.process().clone()), Recent::new());
        let tolerance = if rounds_off::<S>() {
            process.structure().allowed().unwrap_or(NEGLIGIBLE)
        } else {
            0.0
        };
        Ok(Filter {
            state: State::new(Setup::sharing(recent.of(&[]), Limits::default()).of(&*process))?,
            process,
            recent,
            history: History(Default::default()),
            most_history: 50_000,
            tolerance,
            ln_tolerance: f64::ln(tolerance),
            caution: 1.0,
            calm_from: 0,
            limits: Limits::default(),
        })
    }

    /// The most that the runs which it leaves out may weigh, as a share of the rest. No probability is off by
    /// more. The default is 1e-18, or the model's [own](crate::Structure::tolerance) if it has jumps, or 0 for a scalar that has more digits than that. With 0 it keeps every level, and a
    /// step costs in proportion to the steps so far. It holds from the next push on.
    ///
    /// # Errors
    /// Unless it is at least 0 and under 1.
    pub fn tolerance(self, tolerance: f64) -> Result<Self> {
        if !(0.0..1.0).contains(&tolerance) {
            let reason = format!("{tolerance} is not at least 0 and under 1");
            return Err(Error::invalid("tolerance", reason));
        }
        Ok(Filter { tolerance, ln_tolerance: f64::ln(tolerance), ..self })
    }

    /// How many of the latest steps it keeps to take again, as far as the memory limit allows. The default is 50,000.
    #[must_use]
    pub fn history(self, steps: usize) -> Self {
        Filter { most_history: steps, ..self }
    }

    /// Sets the sizes past which a step or a forecast is refused.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Filter { limits, ..self }
    }

    /// That of one step. With inputs the first has the start too, so its weights serve no other.
    pub(super) fn setup(&self, position: usize, row: &[f64]) -> Setup<S> {
        let inputs = self.process.structure().inputs;
        let row = row.get(..inputs).filter(|_| inputs == 0 || position > 0);
        let lowered = row.map_or_else(Arc::default, |row| self.recent.of(row));
        Setup::sharing(lowered, self.limits)
    }

    /// The logarithm of the share under which a level is dropped.
    fn depth(&self) -> f64 {
        let margin = if self.process.structure().jump.is_some() { JUMP_MARGIN } else { MARGIN };
        self.caution * (self.ln_tolerance - margin)
    }

    pub(super) fn next(&self, step: &Step<E::Observation>) -> Result<Option<State<S>>> {
        let (process, position, mut observed) = (&*self.process, self.steps(), Observed::default());
        check_observation(&process.emission, 0, position, step.observation.as_ref())?;
        step.observation
            .iter()
            .for_each(|value| observed.push(&process.emission, value.clone(), &step.inputs));
        let codes = Cow::Owned(Codes {
            inputs: checked_inputs(process, position, &step.inputs)?,
            bundles: Vec::new(),
        });
        let shard =
            Shard { observations: Box::new(Emitting::new(&process.emission, &observed)), codes };
        self.state.own().next(
            self.setup(position, &step.inputs).of(process),
            &shard,
            &step.known,
            self.depth(),
        )
    }

    /// The same, unless its bound is not within the tolerance.
    pub(super) fn proved_next(&self, step: &Step<E::Observation>) -> Result<Option<State<S>>> {
        Ok(self.next(step)?.filter(|next| next.last.left_out <= self.tolerance.to_scaled()))
    }

    /// Gives whether the step opened a chapter of the history.
    fn take(&mut self, step: Step<E::Observation>, next: State<S>) -> bool {
        let before = std::mem::replace(&mut self.state, next);
        self.note(step, Some(before))
    }

    /// The same for a step that has been taken. The state `before` it is needed if the history has no room.
    fn note(&mut self, step: Step<E::Observation>, before: Option<State<S>>) -> bool {
        let before = before.filter(|_| self.state.has_dropped() && !self.history.has_room());
        if let Some(before) = &before {
            let bytes = self.limits.memory / 2;
            self.history.open(
                before.own().into_owned(),
                step.inputs.len(),
                self.most_history,
                bytes,
            );
        }
        if self.state.has_dropped() {
            self.history.push(step);
        }
        before.is_some()
    }

    /// Takes a step on floats, if it is within their range and the limits. A step that may open a chapter is not.
    fn step_in_floats(&mut self, step: &Step<E::Observation>) -> bool {
        let (depth, Filter { process, recent, state, limits, history, tolerance, .. }) =
            (self.depth(), &mut *self);
        let is_plain = has_vector_pass::<S>()
            && process.inputs() == 0
            && step.inputs.is_empty()
            && step.known.is_empty();
        let is_allowed =
            state.allow(&**process, limits).is_ok() && state.log_probability > 0.5 * f64::MIN;
        let may_drop = history.has_room();
        let setup = || Setup::sharing(recent.of(&[]), *limits);
        is_plain
            && is_allowed
            && (may_drop || !state.has_dropped())
            && state.step_in_floats(
                (process, setup),
                &step.observation,
                (depth, may_drop.then_some(*tolerance)),
            )
    }

    /// The filter with its last `chapters` taken again, unless no run that it keeps survives them.
    fn replayed(&self, chapters: usize, caution: f64, spent: &mut f64) -> Result<Option<Self>> {
        let mut again = Filter { caution, ..self.clone() };
        let chapters = again.history.0.split_off(self.history.0.len() - chapters);
        chapters.front().inspect(|first| again.state = first.start.clone());
        again.calm_from = self.calm_from.max(self.steps() + 8 * (self.steps() - again.steps()));
        for step in chapters.iter().flat_map(|chapter| &chapter.steps) {
            *spent += step_work(&*self.process, again.state.rows() as f64);
            self.limits.allow_cells(*spent)?;
            let Some(next) = again.next(step)? else { return Ok(None) };
            again.take(step.clone(), next);
        }
        Ok(Some(again))
    }

    /// Takes a step, after it has taken earlier ones again if the bound is not within the tolerance otherwise.
    fn advance(&mut self, step: Step<E::Observation>) -> Result<()> {
        if self.step_in_floats(&step) {
            self.note(step, None);
            return Ok(());
        }
        let proved = |filter: &Self| filter.proved_next(&step);
        let (mut next, mut spent, held) = (proved(self)?, 0.0, self.history.0.len());
        let is_whole = self.history.0.front().is_none_or(|first| !first.start.has_dropped());
        // Each round doubles the depths. In it, each try goes eight times as far back at a quarter of the depth.
        let rounds = (1..).take_while(|&round| is_whole || round <= MOST_ROUNDS);
        let mut tries = rounds.flat_map(|round| {
            let spans =
                std::iter::successors(Some(2), move |&span| (span < held).then_some(8 * span));
            spans.map(move |span| held.min(span)).zip((1..=round).rev().step_by(2))
        });
        let next = loop {
            if let Some(next) = next {
                break next;
            }
            let (chapters, doublings) =
                tries.next().ok_or(Error::Forgotten { position: self.steps() })?;
            let again = self.replayed(chapters, self.caution * 2f64.powi(doublings), &mut spent)?;
            next = again.as_ref().map(proved).transpose()?.flatten();
            if let Some(again) = again.filter(|_| next.is_some()) {
                *self = again;
            }
        };
        if self.take(step, next) && self.steps() >= self.calm_from {
            self.caution = (self.caution / 2.0).max(1.0);
        }
        Ok(())
    }

    /// Takes in an observation, or `None` for a gap.
    ///
    /// # Errors
    /// [`Error::Impossible`] or [`Error::Observation`] if no run can emit it, [`Error::Precision`] if it
    /// revives runs that an earlier outlier all but ruled out, [`Error::Forgotten`] if it may revive runs that
    /// were dropped before the [`history`](Self::history), or a limit. An error leaves the filter as it was.
    pub fn push(&mut self, observation: impl Into<Option<E::Observation>>) -> Result<()> {
        self.push_with(observation, &[], &[])
    }

    /// [`push`](Self::push), with this step's inputs and with what is known of the run after it. Either may be
    /// empty.
    ///
    /// # Errors
    /// Also [`Error::Inputs`], or [`Error::Invalid`] if what is known names no state of the model.
    pub fn push_with(
        &mut self,
        observation: impl Into<Option<E::Observation>>,
        inputs: &[f64],
        known: &[Known],
    ) -> Result<()> {
        self.advance(Step {
            observation: observation.into(),
            inputs: inputs.into(),
            known: known.into(),
        })
    }

    /// The observations and gaps so far.
    pub fn steps(&self) -> usize {
        self.state.steps
    }

    /// The running score: the log-probability of the observations so far, on runs that kept under any `max_counter`.
    pub fn log_probability(&self) -> f64 {
        self.state.log_probability
    }

    /// The share of the mass that has passed `max_counter`, each when it did, compounded over all steps.
    pub fn dropped(&self) -> f64 {
        self.state.overflow
    }

    /// The most that the runs which it leaves out weigh now, as a share of the rest. It is within the
    /// [`tolerance`](Self::tolerance).
    pub fn left_out(&self) -> f64 {
        self.state.last.left_out.value()
    }

    /// The probability of one configuration now.
    pub fn probability(&self, state: usize, counter: usize) -> S {
        let row = counter.wrapping_sub(self.state.first());
        if state < self.process.states() && row < self.state.levels() {
            self.state.get(row, state)
        } else {
            S::zero()
        }
    }

    /// The state and the counter now.
    pub fn belief(&self) -> Belief {
        let (mut counters, column) = (vec![0.0; self.state.first()], &self.state.own().column);
        counters.extend((0..column.rows()).map(|row| column.row_total(row).value()));
        counters.truncate(counters.iter().rposition(|&p| p > 0.0).map_or(0, |last| last + 1));
        Belief {
            states: masses_by(column, self.process.states(), |at| at.state)
                .iter()
                .map(S::value)
                .collect(),
            counters,
        }
    }
}
