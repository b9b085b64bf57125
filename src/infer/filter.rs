//! Following a stream as it comes in.

use std::sync::Arc;

use num_traits::Zero;
use rand::RngExt;

use super::Evaluator;
use super::stage::Stage;
use crate::scalar::arithmetic::Quad;
use crate::scalar::{has_range, is_precise, sum};
use crate::trellis::{Band, Bundle, Job, Mask, Narrowing, PLAIN_COST, Weights, work};
use crate::{
    Emission, Error, Failure, Known, Limits, Machine, MaxCounter, Model, Result, Scalar, Scaled,
    random,
};

/// Where a run is: its state and its counter, each as a distribution.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Belief {
    /// The probability of each state.
    pub states: Vec<f64>,
    /// The probability of each counter from 0 on, without trailing zeros.
    pub counters: Vec<f64>,
}

impl Belief {
    /// The expected counter.
    pub fn mean_counter(&self) -> f64 {
        self.counters.iter().enumerate().map(|(counter, p)| counter as f64 * p).sum()
    }

    /// The least counter that the true one is at or under with this probability.
    pub fn counter_quantile(&self, probability: f64) -> usize {
        let mut so_far = 0.0;
        let reached = self.counters.iter().position(|p| {
            so_far += p;
            so_far >= probability
        });
        reached.unwrap_or(self.counters.len().saturating_sub(1))
    }
}

/// The distribution of the state and the counter, given the observations so far.
///
/// A filter knows no final length, so **it conditions on no acceptance**: final states and the final
/// counter play no part. Its distribution is a column of the [forward table](Evaluator::forward),
/// normalised.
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
    model: Arc<(Machine<E>, Weights<S>)>,
    /// It sums to 1.
    column: Vec<Quad<S>>,
    /// The column again, with outliers' densities rounded another way; `None` while that changes nothing.
    shadow: Option<Vec<Quad<S>>>,
    steps: usize,
    log_probability: f64,
    dropped: f64,
    tolerance: f64,
    pub(super) limits: Limits,
}

/// A step that is worked out but not yet taken. Its masses are of a filter that sums to 1 before it.
pub(super) struct Next<S> {
    column: Vec<Quad<S>>,
    shadow: Option<Vec<Quad<S>>>,
    /// The logarithm of the mass that was kept.
    pub log_mass: f64,
    /// The mass above `max_counter`, and that under the tolerance, less the evidence's offset.
    pub overflow: Scaled,
    pub trimmed: Scaled,
    /// The share of both in the whole.
    dropped: f64,
}

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// A filter that has seen nothing. [`Infer::filter`](crate::Infer::filter) is the short way to call
    /// this with the default scalar.
    ///
    /// # Errors
    /// If the model's `max_counter` is [`MaxCounter::Half`], which needs the final length.
    pub fn new(model: &impl Model<Emission = E>) -> Result<Self> {
        if model.max_counter() == Some(MaxCounter::Half) {
            return Err(Error::invalid("max_counter", "a stream has no length to take half of"));
        }
        let weights = Evaluator::<E, S>::new(model).exact_weights().clone();
        let (column, limits) = (weights.start.clone(), Limits::default());
        let model = Arc::new((model.machine().clone(), weights));
        Ok(Filter {
            model,
            column,
            shadow: None,
            steps: 0,
            log_probability: 0.0,
            dropped: 0.0,
            tolerance: 0.0,
            limits,
        })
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

    fn level_masses(&self, column: &[Quad<S>]) -> Vec<S> {
        let mass = |row: &[Quad<S>]| sum(row.iter().flat_map(|quad| &quad.0).cloned());
        column.chunks(self.model.1.quads()).map(mass).collect()
    }

    /// The mass of each state in some levels.
    fn state_masses(&self, levels: &[Quad<S>]) -> Vec<S> {
        let (weights, rows) = (&self.model.1, levels.chunks(self.model.1.quads()));
        let mass = |state: usize| sum(rows.clone().map(|row| Quad::cell(row, state).clone()));
        (0..weights.states).map(mass).collect()
    }

    pub(super) fn machine(&self) -> &Machine<E> {
        &self.model.0
    }

    pub(super) fn levels(&self) -> usize {
        self.column.len() / self.model.1.quads()
    }

    /// What a step on this many levels counts as against [`Limits::cells`].
    pub(super) fn step_work(&self, levels: f64) -> f64 {
        const SETTING_UP: f64 = 256.0;
        PLAIN_COST * work(levels, self.model.1.states) + SETTING_UP
    }

    /// The next column, not normalised, for the stage's one observation or for a gap.
    fn advance(&self, column: &[Quad<S>], stage: &Stage<E, S>, known: &[Known]) -> Vec<Quad<S>> {
        // Any time at which the band has this many levels has the same step.
        let (time, cap) = match self.machine().layout.has_counter {
            true => (self.levels(), usize::MAX),
            false => (self.steps.min(1) + 1, 0),
        };
        let band = Band { length: time, cap, narrowing: Narrowing::None };
        let codes = vec![stage.values.len() as u32; time];
        let masks =
            known.iter().map(|known| Mask { time, lane: 0, known: known.clone() }).collect();
        let bundle = &Bundle { band, lanes: 1, codes, ends: Vec::new(), masks };
        let (weights, evidence) = (&self.model.1, stage.exact_evidence());
        Job { weights, evidence, bundle }.step(time, column)
    }

    /// The stage of an outlier, with its densities measured from the state that will hold most mass
    /// after it. The likeliest state may be out of reach; see [`centre`](super::centre).
    fn centre<'s>(&self, mut stage: Stage<'s, E, S>, known: &[Known]) -> Result<Stage<'s, E, S>> {
        let mut expected = self.advance(&self.column, &Stage::new(stage.evaluator, &[])?, known);
        let most = self.machine().cap(0).saturating_add(1);
        expected.truncate(most.saturating_mul(self.model.1.quads()));
        let expected = self.state_masses(&expected);
        let masses = |stage: &Stage<E, S>| -> Vec<f64> {
            expected.iter().zip(stage.log_densities(1)).map(|(mass, ln)| mass.ln() + ln).collect()
        };
        let mut centre = None;
        for _ in 0..expected.len() {
            let states = masses(&stage).into_iter().enumerate().filter(|(_, ln)| ln.is_finite());
            let heaviest = states.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(state, _)| state);
            if std::mem::replace(&mut centre, heaviest) == heaviest {
                break;
            }
            stage = Stage::centred_on(stage.evaluator, stage.values, &[centre])?;
        }
        let is_revived = |(before, after): (&S, f64)| {
            after.is_finite() && !is_precise(before) && is_precise(&S::from_ln(after))
        };
        if expected.iter().zip(masses(&stage)).any(is_revived) {
            return Err(Error::Precision { sequence: Some(0) });
        }
        Ok(stage)
    }

    /// The shadow of the `next` column. A log-density of 1e12 is rounded by 1e-4, which shows once runs that
    /// paid for different outliers meet again. The shadow moves each by a few roundings, at random.
    fn shadow(
        &self,
        stage: &Stage<E, S>,
        known: &[Known],
        next: &[Quad<S>],
    ) -> Result<Option<Vec<Quad<S>>>> {
        if !(stage.is_deep || self.shadow.is_some()) {
            return Ok(None);
        }
        let mut shadow = self.advance(self.shadow.as_ref().unwrap_or(&self.column), stage, known);
        shadow.truncate(next.len());
        if stage.is_deep {
            let nudge = |&ln: &f64| {
                let share =
                    random::generator(ln.to_bits(), self.steps as u64).random_range(-1.0..1.0);
                S::from_ln(if ln.is_finite() { 1e-15 * ln * share } else { 0.0 })
            };
            let nudges: Vec<S> = stage.log_densities(1).iter().map(nudge).collect();
            for row in shadow.chunks_mut(self.model.1.quads()) {
                let cells = row.iter_mut().flat_map(|quad| &mut quad.0);
                cells.zip(&nudges).for_each(|(cell, nudge)| *cell = cell.times(nudge));
            }
        }
        let (total, mut differs) = (sum(self.level_masses(&shadow)), false);
        for (cell, own) in
            shadow.iter_mut().flat_map(|quad| &mut quad.0).zip(next.iter().flat_map(|quad| &quad.0))
        {
            *cell = cell.clone() / total.clone();
            if (cell.value() - own.value()).abs() > 1e-9 {
                return Err(Error::Precision { sequence: Some(0) });
            }
            differs |= !own.is_zero() && (cell.clone() / own.clone()).ln().abs() > 1e-11;
        }
        Ok(differs.then_some(shadow))
    }

    pub(super) fn next(
        &self,
        observation: Option<E::Observation>,
        known: &[Known],
        tolerance: f64,
    ) -> Result<Next<S>> {
        let ((machine, weights), position) = (&*self.model, self.steps);
        if let Some(value) = observation.as_ref().filter(|value| !machine.emission.admits(value)) {
            return Err(Error::Observation { sequence: 0, position, value: format!("{value:?}") });
        }
        known.iter().try_for_each(|known| known.check(0, position, weights.states))?;
        self.limits.allow_bytes(2.0 * size_of_val(&self.column[..]) as f64)?;
        self.limits.allow_cells(self.step_work(self.levels() as f64))?;

        let evaluator = Evaluator::new(machine);
        let mut stage = Stage::<E, S>::new(&evaluator, observation.as_slice())?;
        if stage.is_deep && has_range::<S>() {
            stage = self.centre(stage, known)?;
        }
        let mut column = self.advance(&self.column, &stage, known);
        let masses = self.level_masses(&column);
        if masses.iter().any(S::is_lost) {
            return Err(Error::Underflow { sequence: Some(0) });
        }
        let (allowed, above) = masses.split_at(masses.len().min(machine.cap(0).saturating_add(1)));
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
        let log_mass = kept.ln() + stage.offsets.get(1).copied().unwrap_or(0.0);
        if !is_precise(&kept) || self.log_probability + log_mass <= f64::MIN {
            return Err(Error::Precision { sequence: Some(0) });
        }
        column.truncate(levels * weights.quads());
        for cell in column.iter_mut().flat_map(|quad| &mut quad.0) {
            *cell = cell.clone() / kept.clone();
        }
        let overflow = overflow.to_scaled();
        let dropped = ((overflow + trimmed) / (overflow + trimmed + kept.to_scaled())).value();
        let shadow = self.shadow(&stage, known, &column)?;
        Ok(Next { column, shadow, log_mass, overflow, trimmed, dropped })
    }

    pub(super) fn take(&mut self, next: Next<S>) {
        (self.column, self.shadow) = (next.column, next.shadow);
        self.steps += 1;
        self.log_probability += next.log_mass;
        self.dropped += (1.0 - self.dropped) * next.dropped;
    }

    /// Takes in an observation, or `None` for a gap.
    ///
    /// # Errors
    /// [`Error::Impossible`] or [`Error::Observation`] if no run can emit it, [`Error::Precision`] if it
    /// revives runs that an earlier outlier all but ruled out, or a limit. An error leaves the filter as
    /// it was.
    pub fn push(&mut self, observation: impl Into<Option<E::Observation>>) -> Result<()> {
        self.push_known(observation, &[])
    }

    /// [`push`](Self::push), with what is known of the run after this step.
    ///
    /// # Errors
    /// Also [`Error::Invalid`] if that names no state of the model.
    pub fn push_known(
        &mut self,
        observation: impl Into<Option<E::Observation>>,
        known: &[Known],
    ) -> Result<()> {
        self.take(self.next(observation.into(), known, self.tolerance)?);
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
        let row = self.column.chunks(self.model.1.quads()).nth(counter);
        row.filter(|_| state < self.model.1.states)
            .map_or_else(S::zero, |row| Quad::cell(row, state).clone())
    }

    /// The state and the counter now.
    pub fn belief(&self) -> Belief {
        let values = |masses: Vec<S>| masses.iter().map(S::value).collect::<Vec<f64>>();
        let mut counters = values(self.level_masses(&self.column));
        counters.truncate(counters.iter().rposition(|&p| p > 0.0).map_or(0, |last| last + 1));
        Belief { states: values(self.state_masses(&self.column)), counters }
    }
}
