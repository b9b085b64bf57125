//! Looking ahead from a filter.

use super::belief::Belief;
use super::filter::Filter;
use crate::emission::given;
use crate::trellis::proofs::NEGLIGIBLE;
use crate::{Emission, Error, Result, Scalar, Scaled};

/// The share of a column that a forecast may drop from its top at each step. No evidence follows that
/// could give it weight again, so the error is at most the sum of what was dropped.
const TOLERANCE: f64 = 1e-30;

/// What a filter expects some steps ahead.
///
/// The belief and the observation are those of a run that lives that long. Under a `max_counter` that
/// may be a small part of all runs, so read [`overflow`](Self::overflow) as well.
#[derive(Clone, Debug)]
pub struct Forecast<E, S = Scaled> {
    /// The state and the counter after those steps.
    pub belief: Belief,
    /// The probability that the run lives that long: it does not pass `max_counter`, meet a dead end or
    /// [stop](crate::Structure::stops).
    pub survival: f64,
    /// The probability that the counter passes `max_counter` within those steps.
    pub overflow: f64,
    /// The filter that made the forecast.
    origin: Filter<E, S>,
    /// The inputs of each step; empty if the model takes none.
    inputs: Vec<Vec<f64>>,
    /// The filter one step short of the belief.
    before: Filter<E, S>,
    /// The share that survives the last step.
    last_survival: Scaled,
    /// The mass that was dropped on the way, over that which survives.
    error: Scaled,
}

impl<E: Emission, S: Scalar> Forecast<E, S> {
    /// The log-probability, or log-density, of this observation on the last of the steps.
    ///
    /// # Errors
    /// [`Error::Observation`] if the emission does not admit it, or a limit.
    pub fn log_density(&self, observation: E::Observation) -> Result<f64> {
        let row = self.inputs.last().map_or(&[][..], Vec::as_slice);
        let found = match self.before.next(Some(observation.clone()), row, &[], 0.0) {
            Err(Error::Impossible { .. }) => f64::NEG_INFINITY,
            next => next.map(|next| (next.kept / self.last_survival).ln() + next.offset)?,
        };
        let emission = given(&self.origin.process.emission, row)?;
        let densities = (0..emission.states()).map(|q| emission.log_density(q, &observation));
        let highest = densities.fold(f64::NEG_INFINITY, f64::max);
        if self.error.ln() - NEGLIGIBLE.ln() + highest <= found {
            return Ok(found);
        }
        // The observation is so unlikely that the dropped runs could matter to it.
        let steps = self.before.steps() + 1 - self.origin.steps();
        self.origin.look_ahead(steps, &self.inputs, 0.0)?.log_density(observation)
    }

    /// The probability of each symbol on the last of the steps; empty for a model with no alphabet.
    ///
    /// # Errors
    /// A limit, or [`Error::Underflow`] if `S` has a limited range.
    pub fn symbols(&self) -> Result<Vec<f64>> {
        let count = self.origin.process.emission.alphabet().map_or(0, |a| a.names().len());
        (0..count)
            .filter_map(E::observation)
            .map(|symbol| Ok(self.log_density(symbol)?.exp()))
            .collect()
    }
}

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// The state, the counter and the observation `steps` steps ahead. The next observation is 1 ahead.
    ///
    /// # Errors
    /// If `steps` is 0, no run lives that long, or the work is past the limits.
    pub fn forecast(&self, steps: usize) -> Result<Forecast<E, S>> {
        self.forecast_over(steps, &[])
    }

    /// A [`forecast`](Self::forecast) of a model with inputs, as many steps ahead as these have rows.
    ///
    /// # Errors
    /// Also [`Error::Inputs`].
    pub fn forecast_with(&self, inputs: &[impl AsRef<[f64]>]) -> Result<Forecast<E, S>> {
        self.forecast_over(
            inputs.len(),
            &inputs.iter().map(|row| row.as_ref().to_vec()).collect::<Vec<_>>(),
        )
    }

    fn forecast_over(&self, steps: usize, inputs: &[Vec<f64>]) -> Result<Forecast<E, S>> {
        if steps == 0 {
            return Err(Error::invalid("steps", "a forecast looks at least 1 ahead"));
        }
        match self.look_ahead(steps, inputs, TOLERANCE) {
            Ok(forecast) if forecast.error.value() < NEGLIGIBLE => Ok(forecast),
            Ok(_) | Err(Error::Impossible { .. }) => self.look_ahead(steps, inputs, 0.0),
            error => error,
        }
    }

    fn look_ahead(
        &self,
        steps: usize,
        inputs: &[Vec<f64>],
        tolerance: f64,
    ) -> Result<Forecast<E, S>> {
        let (mut before, mut budget) = (self.clone(), Budget::default());
        let (mut alive, mut overflow, mut dropped) = (1.0.to_scaled(), 0.0, Scaled::ZERO);
        let mut step = |filter: &mut Self| -> Result<Scaled> {
            let row = inputs.get(filter.steps() - self.steps()).map_or(&[][..], Vec::as_slice);
            let next = filter.next(None, row, &[], tolerance)?;
            let kept = next.kept;
            overflow += (alive * next.overflow).value();
            dropped = dropped + alive * next.trimmed;
            alive = alive * kept;
            filter.take(next);
            Ok(kept)
        };
        for done in 1..steps {
            step(&mut before)?;
            budget.check(&before, done, steps - done)?;
        }
        let mut after = before.clone();
        let last_survival = step(&mut after)?;
        let (belief, survival, error) = (after.belief(), alive.value(), dropped / alive);
        Ok(Forecast {
            belief,
            survival,
            overflow,
            origin: self.clone(),
            inputs: inputs.to_vec(),
            before,
            last_survival,
            error,
        })
    }
}

/// The work of a forecast, which depends on how far its counter spreads.
#[derive(Default)]
struct Budget {
    spent: f64,
    /// The mean counter after half as many steps.
    mean: f64,
}

impl Budget {
    /// Refuses as soon as the steps that are `left` can be seen to pass the limit.
    fn check<E: Emission, S: Scalar>(
        &mut self,
        filter: &Filter<E, S>,
        done: usize,
        left: usize,
    ) -> Result<()> {
        let (limits, mut levels) = (filter.limits, filter.levels() as f64);
        self.spent += filter.step_work(levels);
        if done.is_power_of_two() {
            let mean = filter.belief().mean_counter();
            let drift = (mean - std::mem::replace(&mut self.mean, mean)) / (0.5 * done as f64);
            // The first steps say little, as a stable counter also climbs until it settles.
            if self.spent > 1e-3 * limits.cells as f64 {
                let top = filter.process.cap(0) as f64 + 1.0;
                levels = (levels + 0.5 * drift.max(0.0) * left as f64).min(top);
            }
        }
        limits.allow_cells(self.spent + left as f64 * filter.step_work(levels))
    }
}
