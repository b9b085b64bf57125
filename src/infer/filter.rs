//! Following a stream as it comes in.

use std::sync::Arc;

use num_traits::Zero;

use super::Evaluator;
use super::stage::Stage;
use crate::scalar::arithmetic::Quad;
use crate::scalar::sum;
use crate::trellis::{Band, Bundle, Job, Narrowing, Weights};
use crate::{Emission, Error, Failure, Limits, Machine, MaxCounter, Model, Result, Scalar, Scaled};

/// Where a run is: its state and its counter, each as a distribution.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Belief {
    /// The probability of each state.
    pub states: Vec<f64>,
    /// The probability of each counter from 0 on.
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
/// With a numeric `max_counter`, its memory and its cost a step are constant: it drops the mass above
/// the cap and renormalises. Without one it drops top levels of negligible mass, by its
/// [`tolerance`](Self::tolerance), so a stable queue can be followed for ever. It reports both in
/// [`dropped`](Self::dropped).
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
    steps: usize,
    log_probability: f64,
    dropped: f64,
    tolerance: f64,
    limits: Limits,
}

/// What a filter expects some steps ahead.
#[derive(Clone, Debug)]
pub struct Forecast<E, S = Scaled> {
    /// The state and the counter after those steps.
    pub belief: Belief,
    /// The filter one step short of that.
    before: Filter<E, S>,
    /// The logarithm of the mass that survives the last step.
    log_survival: f64,
}

impl<E: Emission, S: Scalar> Forecast<E, S> {
    /// The log-probability, or log-density, of this observation on the last of the steps.
    ///
    /// # Errors
    /// [`Error::Observation`] if the emission does not admit it.
    pub fn log_density(&self, observation: E::Observation) -> Result<f64> {
        match self.before.next(Some(observation)) {
            Err(Error::Impossible { .. }) => Ok(f64::NEG_INFINITY),
            next => Ok(next?.log_mass - self.log_survival),
        }
    }

    /// The probability of each symbol on the last of the steps; empty for a model with no alphabet.
    ///
    /// # Errors
    /// [`Error::Underflow`], if `S` has a limited range.
    pub fn symbols(&self) -> Result<Vec<f64>> {
        let count = self.before.model.0.emission.alphabet().map_or(0, |a| a.names().len());
        (0..count)
            .filter_map(E::observation)
            .map(|symbol| Ok(self.log_density(symbol)?.exp()))
            .collect()
    }
}

/// A step that is worked out but not yet taken.
struct Next<S> {
    column: Vec<Quad<S>>,
    /// The logarithm of the mass that was kept.
    log_mass: f64,
    /// The share that was not.
    dropped: f64,
}

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// A filter that has seen nothing. [`Infer::filter`](crate::Infer::filter) is the short way to call
    /// this with the default scalar.
    ///
    /// # Errors
    /// If the model's `max_counter` is [`MaxCounter::Half`], which needs the final length.
    pub fn new(model: &impl Model<Emission = E>) -> Result<Self> {
        let tolerance = match model.max_counter() {
            None => 1e-30,
            Some(MaxCounter::At(_)) => 0.0,
            Some(MaxCounter::Half) => {
                return Err(Error::invalid(
                    "max_counter",
                    "a stream has no length to take half of",
                ));
            }
        };
        let weights = Evaluator::<E, S>::new(model).exact_weights().clone();
        let (column, limits) = (weights.start.clone(), Limits::default());
        let model = Arc::new((model.machine().clone(), weights));
        Ok(Filter {
            model,
            column,
            steps: 0,
            log_probability: 0.0,
            dropped: 0.0,
            tolerance,
            limits,
        })
    }

    /// After each step, drops top levels whose mass together is at most this. The default is 1e-30,
    /// or 0 under a `max_counter`. With 0, only empty levels go.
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

    fn next(&self, observation: Option<E::Observation>) -> Result<Next<S>> {
        let ((machine, weights), position) = (&*self.model, self.steps);
        if let Some(value) = observation.as_ref().filter(|value| !machine.emission.admits(value)) {
            return Err(Error::Observation { sequence: 0, position, value: format!("{value:?}") });
        }
        self.limits.allow_bytes(2.0 * size_of_val(&self.column[..]) as f64)?;

        // Any time at which the band has this many levels has the same step.
        let (time, cap) = match machine.layout.has_counter {
            true => (self.column.len() / weights.quads(), usize::MAX),
            false => (position.min(1) + 1, 0),
        };
        let band = Band { length: time, cap, narrowing: Narrowing::None };
        let codes = vec![u32::from(observation.is_some()); time];
        let (bundle, evaluator) =
            (&Bundle { band, lanes: 1, codes, ends: Vec::new() }, Evaluator::new(machine));
        let stage = Stage::<E, S>::new(&evaluator, observation.as_slice())?;
        let evidence = stage.exact_evidence();
        let mut column = Job { weights, evidence, bundle }.step(time, &self.column);

        let masses = self.level_masses(&column);
        if masses.iter().any(S::is_lost) {
            return Err(Error::Underflow { sequence: Some(0) });
        }
        let mut levels = masses.len().min(machine.cap(0).saturating_add(1));
        let negligible =
            sum(masses[..levels].iter().cloned()).to_scaled() * self.tolerance.to_scaled();
        let mut top = Scaled::zero();
        while levels > 1 && top + masses[levels - 1].to_scaled() <= negligible {
            (top, levels) = (top + masses[levels - 1].to_scaled(), levels - 1);
        }
        let [kept, lost] =
            [&masses[..levels], &masses[levels..]].map(|part| sum(part.iter().cloned()));
        if kept.is_zero() {
            return Err(Error::Impossible {
                sequence: 0,
                failure: Failure::NoRunSurvives { position },
            });
        }
        column.truncate(levels * weights.quads());
        column
            .iter_mut()
            .flat_map(|quad| &mut quad.0)
            .for_each(|cell| *cell = cell.clone() / kept.clone());
        let log_mass = kept.ln() + evidence.offsets.get(1).copied().unwrap_or(0.0);
        Ok(Next { column, log_mass, dropped: (lost.clone() / (kept + lost)).value() })
    }

    /// Takes in an observation, or `None` for a gap.
    ///
    /// # Errors
    /// [`Error::Impossible`] or [`Error::Observation`] if no run can emit it, or a limit. An error leaves
    /// the filter as it was.
    pub fn push(&mut self, observation: impl Into<Option<E::Observation>>) -> Result<()> {
        let Next { column, log_mass, dropped } = self.next(observation.into())?;
        self.column = column;
        self.steps += 1;
        self.log_probability += log_mass;
        self.dropped += (1.0 - self.dropped) * dropped;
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

    /// The share of the mass that has been dropped, compounded over all steps.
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
        let (weights, rows) = (&self.model.1, self.column.chunks(self.model.1.quads()));
        let state =
            |state: usize| sum(rows.clone().map(|row| Quad::cell(row, state).clone())).value();
        let counters = self.level_masses(&self.column).iter().map(S::value).collect();
        Belief { states: (0..weights.states).map(state).collect(), counters }
    }

    /// The state, the counter and the observation `steps` steps ahead. The next observation is 1 ahead.
    ///
    /// # Errors
    /// If `steps` is 0, no run lives that long, or the work is past the limits.
    pub fn forecast(&self, steps: usize) -> Result<Forecast<E, S>> {
        let (machine, weights) = &*self.model;
        if steps == 0 {
            return Err(Error::invalid("steps", "a forecast looks at least 1 ahead"));
        }
        let levels =
            (self.column.len() / weights.quads()).saturating_add(steps).min(machine.cap(0).max(1));
        self.limits.allow_cells(steps as f64 * levels as f64 * weights.states as f64)?;
        let mut before = self.clone();
        (1..steps).try_for_each(|_| before.push(None))?;
        let Next { column, log_mass, .. } = before.next(None)?;
        Ok(Forecast {
            belief: Filter { column, ..before.clone() }.belief(),
            before,
            log_survival: log_mass,
        })
    }
}
