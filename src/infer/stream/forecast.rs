//! Looking ahead from a filter.

use super::belief::Belief;
use super::filter::Filter;
use super::state::step_work;
use crate::random::{self, Urn};
use crate::{Configuration, Emission, Error, Rank, Result, Scalar, Scaled};

/// What a filter expects some steps ahead.
///
/// The belief and the observation are those of a run that lives that long. Under a `max_counter` that
/// may be a small part of all runs, so read [`overflow`](Self::overflow) as well.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let ahead = model.filter()?.forecast(5)?;
/// assert!((ahead.symbols()?.iter().sum::<f64>() - 1.0).abs() < 1e-12);
/// println!("{:.2}", ahead.belief.mean_counter());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Forecast<E: Emission, S = Scaled> {
    /// The state and the counter after those steps.
    pub belief: Belief,
    /// The probability that the run lives that long: it does not pass `max_counter`, meet a dead end or
    /// [stop](crate::Structure::stops).
    pub survival: f64,
    /// The probability that the counter passes `max_counter` within those steps.
    pub overflow: f64,
    /// The filter one step short of the belief, and the inputs of that step.
    before: Filter<E, S>,
    inputs: Vec<f64>,
    /// The share that survives the last step.
    last_survival: Scaled,
}

impl<E: Emission, S: Scalar> Forecast<E, S> {
    /// The log-probability, or log-density, of this observation on the last of the steps.
    ///
    /// # Errors
    /// [`Error::Observation`] if the emission does not admit it, or a limit.
    pub fn log_density(&self, observation: E::Observation) -> Result<f64> {
        let mut after = self.before.clone();
        match after.push_with(observation, &self.inputs, &[]) {
            Err(Error::Impossible { .. }) => Ok(f64::NEG_INFINITY),
            Err(error) => Err(error),
            Ok(()) => {
                Ok((after.state.last.kept / self.last_survival).ln() + after.state.last.offset)
            }
        }
    }

    /// The probabilities of a smaller, an equal and a greater value than each number of this observation, on the last of the steps.
    ///
    /// # Errors
    /// As for [`Filter::ranks`].
    pub fn ranks(&self, observation: &E::Observation) -> Result<Vec<Rank>> {
        self.before.ranks(observation, &self.inputs)
    }

    /// Draws `count` observations of the last of the steps, from which to take a mean or a band.
    ///
    /// # Errors
    /// A limit.
    pub fn sample(&self, count: usize, seed: u64) -> Result<Vec<E::Observation>> {
        let (process, rng) = (&*self.before.process, &mut random::generator(seed, 0));
        self.before.limits.allow_bytes(count as f64 * (size_of::<E::Observation>() + 8) as f64)?;
        if process.emission.is_labels() {
            let symbols = Urn::new(self.symbols()?.into_iter());
            return Ok((0..count).filter_map(|_| E::observation(symbols.draw(rng))).collect());
        }
        let ahead = self.before.after_gap(&self.inputs)?;
        let cells = Vec::from_iter(ahead.column.cells());
        let urn = Urn::new(cells.iter().map(|(.., mass)| mass.value()));
        let draw = |_| {
            let (row, state, _) = cells[urn.draw(rng)];
            let at = Configuration { state, counter: ahead.first() + row };
            Ok(process.family_at(at, &self.inputs)?.sample(process.rules.emitter(at), rng))
        };
        (0..count).map(draw).collect()
    }

    /// The probability of each symbol on the last of the steps; empty for a model with no alphabet.
    ///
    /// # Errors
    /// A limit, or [`Error::Underflow`] if `S` has a limited range.
    pub fn symbols(&self) -> Result<Vec<f64>> {
        let count = self.before.process.emission.alphabet().map_or(0, |a| a.names().len());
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
        self.forecast_over(steps, |_| &[])
    }

    /// A [`forecast`](Self::forecast) of a model with inputs, as many steps ahead as these have rows.
    ///
    /// # Errors
    /// Also [`Error::Inputs`].
    pub fn forecast_with(&self, inputs: &[impl AsRef<[f64]>]) -> Result<Forecast<E, S>> {
        self.forecast_over(inputs.len(), |step| inputs[step].as_ref())
    }

    fn forecast_over<'i>(
        &self,
        steps: usize,
        inputs: impl Fn(usize) -> &'i [f64],
    ) -> Result<Forecast<E, S>> {
        if steps == 0 {
            return Err(Error::invalid("steps", "a forecast looks at least 1 ahead"));
        }
        let (mut before, mut budget) = (self.clone(), Budget::default());
        let (mut alive, mut overflow) = (1.0.to_scaled(), 0.0);
        let mut step = |filter: &mut Self| -> Result<()> {
            filter.push_with(None, inputs(filter.steps() - self.steps()), &[])?;
            overflow += (alive * filter.state.last.overflow).value();
            alive = alive * filter.state.last.kept;
            Ok(())
        };
        for done in 1..steps {
            step(&mut before)?;
            budget.check(&before, done, steps - done)?;
        }
        let mut after = before.clone();
        step(&mut after)?;
        let (belief, survival, last_survival) =
            (after.belief(), alive.value(), after.state.last.kept);
        Ok(Forecast {
            belief,
            survival,
            overflow,
            before,
            inputs: inputs(steps - 1).into(),
            last_survival,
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
        let (limits, mut levels) = (filter.limits, filter.state.rows() as f64);
        self.spent += step_work(&*filter.process, levels);
        if done.is_power_of_two() {
            let mean = filter.belief().mean_counter();
            let drift = (mean - std::mem::replace(&mut self.mean, mean)) / (0.5 * done as f64);
            // The first steps say little, as a stable counter also climbs until it settles.
            if self.spent > 1e-3 * limits.cells as f64 {
                let top = filter.process.cap(0) as f64 + 1.0;
                levels = (levels + 0.5 * drift.max(0.0) * left as f64).min(top);
            }
        }
        limits.allow_cells(self.spent + left as f64 * step_work(&*filter.process, levels))
    }
}
