//! Following a stream as it comes in.

use std::sync::Arc;

use num_traits::Zero;

use super::advance::{Advance, level_masses, masses_by};
use super::belief::Belief;
use super::check::{check_inputs, check_known, check_observation};
use super::evaluator::{Evaluator, Lowered};
use super::lower::Inputs;
use super::stage::Stage;
use crate::emission::Observed;
use crate::scalar::{is_precise, sum};
use crate::trellis::{Grid, PLAIN_COST, work};
use crate::{
    Emission, Error, Failure, Known, Limits, MaxCounter, Model, Process, Result, Scalar, Scaled,
};

/// The distribution of the state and the counter, given the observations so far.
///
/// A filter knows no final length, so **it conditions on no acceptance**: final states and the final
/// counter play no part. Its distribution is a column of the [forward table](Evaluator::forward),
/// normalised. Where the dynamics takes inputs, it has none before the first push, as the start needs those.
///
/// With a capacity or a numeric `max_counter`, its memory and its cost a step are constant. Runs that pass
/// the latter are rejected, and their share is reported in [`dropped`](Self::dropped). With neither it keeps every
/// level that a run can have reached, since later evidence can raise the least likely to certainty. A
/// step then costs in proportion to the steps so far.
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
pub struct Filter<E, S = Scaled> {
    pub(super) process: Arc<Process<E>>,
    lowered: Arc<Lowered<S>>,
    /// It sums to 1. It is empty while the start waits for its inputs.
    column: Grid<S>,
    /// The column again, with outliers' densities rounded another way; `None` while that changes nothing.
    shadow: Option<Grid<S>>,
    steps: usize,
    log_probability: f64,
    dropped: f64,
    tolerance: f64,
    pub(super) limits: Limits,
}

/// A step that is worked out but not yet taken. Its masses are of a filter that sums to 1 before it.
pub(super) struct Next<S> {
    column: Grid<S>,
    shadow: Option<Grid<S>>,
    /// The logarithm that the evidence, and so each mass, was divided by.
    pub offset: f64,
    /// The mass that was kept, that above `max_counter`, and that under the tolerance.
    pub kept: Scaled,
    pub overflow: Scaled,
    pub trimmed: Scaled,
    /// The share of both in the whole.
    dropped: f64,
}

fn start<'s, E: Emission, S: Scalar>(stage: &'s Stage<E, S>) -> Result<&'s Grid<S>> {
    let start = &stage.exact_weights()?.edges.start;
    if start.rows() - 1 > stage.process.cap(0) {
        return Err(Error::invalid("max_counter", "a stream's run can start above it"));
    }
    Ok(start)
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
        let mut filter = Filter {
            process: Arc::new(model.process().clone()),
            lowered: Arc::default(),
            column: Grid::zero(0, model.states()),
            shadow: None,
            steps: 0,
            log_probability: 0.0,
            dropped: 0.0,
            tolerance: 0.0,
            limits: Limits::default(),
        };
        if model.process().structure().inputs == 0 {
            let (evaluator, observed, inputs) =
                (filter.evaluator(), Observed::default(), Inputs::default());
            filter.column = start(&Stage::new(&evaluator, &observed, &inputs)?)?.clone();
        }
        Ok(filter)
    }

    fn evaluator(&self) -> Evaluator<'_, E, S> {
        Evaluator::sharing(&self.process, self.lowered.clone()).limits(self.limits)
    }

    /// After each step, drops top levels whose mass together is at most this. The default is 0, with
    /// which only empty levels go.
    ///
    /// Any other value makes the filter an approximation **with no bound on its error**. It follows a
    /// stable queue at a constant cost, but it is wrong if later evidence favours what it dropped.
    ///
    /// # Errors
    /// Unless it is at least 0 and under 1.
    pub fn tolerance(self, tolerance: f64) -> Result<Self> {
        if !(0.0..1.0).contains(&tolerance) {
            return Err(Error::invalid(
                "tolerance",
                format!("{tolerance} is not at least 0 and under 1"),
            ));
        }
        Ok(Filter { tolerance, ..self })
    }

    /// Sets the sizes past which a step or a forecast is refused.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Filter { limits, ..self }
    }

    pub(super) fn levels(&self) -> usize {
        self.column.rows()
    }

    /// What a step on this many levels counts as against [`Limits::cells`].
    pub(super) fn step_work(&self, levels: f64) -> f64 {
        const SETTING_UP: f64 = 256.0;
        let structure = self.process.structure();
        PLAIN_COST * work(levels, structure.states, structure.rise() + structure.fall() + 1)
            + SETTING_UP
    }

    /// The inputs of the next step, once they are checked.
    fn inputs(&self, row: &[f64]) -> Result<Inputs> {
        let (process, mut inputs, is_first) = (&*self.process, Inputs::default(), self.steps == 0);
        if process.structure().inputs > 0 && is_first {
            inputs.add_start(process, row)?;
        }
        if process.structure().inputs > 0 && !(is_first && process.structure().start_emits) {
            inputs.add_step(process, row)?;
        }
        Ok(inputs)
    }

    pub(super) fn next(
        &self,
        observation: Option<E::Observation>,
        row: &[f64],
        known: &[Known],
        tolerance: f64,
    ) -> Result<Next<S>> {
        let (process, position) = (&*self.process, self.steps);
        check_observation(&process.emission, 0, position, observation.as_ref())?;
        check_inputs(process, 0, position, row)?;
        known.iter().try_for_each(|known| check_known(process, 0, position, known))?;
        self.limits.allow_bytes(2.0 * self.column.bytes() as f64)?;
        self.limits.allow_cells(self.step_work(self.levels() as f64))?;

        let (evaluator, mut observed) = (self.evaluator(), Observed::default());
        observation.into_iter().for_each(|value| observed.push(&process.emission, value, row));
        let inputs = self.inputs(row).map_err(|error| error.at(0, position))?;
        let mut advance =
            Advance { stage: Stage::new(&evaluator, &observed, &inputs)?, known, position };
        let first = (self.levels() == 0).then(|| start(&advance.stage).cloned()).transpose()?;
        let before = first.as_ref().unwrap_or(&self.column);
        advance.centre(before)?;
        let (mut column, densities) = (advance.column(before)?, &advance.stage.densities);
        let masses = level_masses(&column);
        if masses.iter().any(S::is_lost) {
            return Err(Error::Underflow { sequence: Some(0) });
        }
        let (allowed, above) = masses.split_at(masses.len().min(process.cap(0).saturating_add(1)));
        let negligible = sum(allowed.iter().cloned()).to_scaled() * tolerance.to_scaled();
        let (mut trimmed, mut levels) = (Scaled::zero(), allowed.len());
        while levels > 1 && trimmed + masses[levels - 1].to_scaled() <= negligible {
            (trimmed, levels) = (trimmed + masses[levels - 1].to_scaled(), levels - 1);
        }
        let (kept, overflow) = (sum(masses[..levels].iter().cloned()), sum(above.iter().cloned()));
        if kept.is_zero() {
            let failure = Failure::NoRunSurvives { position };
            return Err(Error::Impossible { sequence: 0, failure });
        }
        let offset = densities.offsets.get(1).copied().unwrap_or(0.0);
        if !is_precise(&kept) || self.log_probability + kept.ln() + offset <= f64::MIN {
            return Err(Error::Precision { sequence: Some(0) });
        }
        column.truncate(levels);
        column.update(|_, _, cell| cell.clone() / kept.clone());
        let (kept, overflow) = (kept.to_scaled(), overflow.to_scaled());
        let dropped = ((overflow + trimmed) / (overflow + trimmed + kept)).value();
        let shadow = self.shadow.as_ref().or(densities.is_deep.then_some(before));
        let shadow = shadow.map(|before| advance.shadow(before, &column)).transpose()?.flatten();
        Ok(Next { column, shadow, offset, kept, overflow, trimmed, dropped })
    }

    pub(super) fn take(&mut self, next: Next<S>) {
        (self.column, self.shadow) = (next.column, next.shadow);
        self.steps += 1;
        self.log_probability += next.kept.ln() + next.offset;
        self.dropped += (1.0 - self.dropped) * next.dropped;
    }

    /// Takes in an observation, or `None` for a gap.
    ///
    /// # Errors
    /// [`Error::Impossible`] or [`Error::Observation`] if no run can emit it, [`Error::Precision`] if it
    /// revives runs that an earlier outlier all but ruled out, or a limit. An error leaves the filter as
    /// it was.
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
        self.take(self.next(observation.into(), inputs, known, self.tolerance)?);
        Ok(())
    }

    /// The observations and gaps so far.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The running score: the log-probability of the observations so far, on runs that were not dropped.
    pub fn log_probability(&self) -> f64 {
        self.log_probability
    }

    /// The share of the mass that has passed `max_counter` or was under the
    /// [`tolerance`](Self::tolerance), each when it was dropped, compounded over all steps.
    pub fn dropped(&self) -> f64 {
        self.dropped
    }

    /// The probability of one configuration now.
    pub fn probability(&self, state: usize, counter: usize) -> S {
        let is_inside = state < self.process.states() && counter < self.levels();
        if is_inside { self.column.get(counter, state).clone() } else { S::zero() }
    }

    /// The state and the counter now.
    pub fn belief(&self) -> Belief {
        let values = |masses: Vec<S>| masses.iter().map(S::value).collect::<Vec<f64>>();
        let mut counters = values(level_masses(&self.column));
        counters.truncate(counters.iter().rposition(|&p| p > 0.0).map_or(0, |last| last + 1));
        Belief {
            states: values(masses_by(&self.column, self.process.states(), |at| at.state)),
            counters,
        }
    }
}
