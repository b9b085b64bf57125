//! The chance that the counter gets to a level soon.

use super::advance::Advance;
use super::filter::Filter;
use super::state::{Step, checked_inputs, first_column, step_work};
use crate::infer::packing::Packing;
use crate::infer::stage::Stage;
use crate::{Emission, Error, Known, Result, Scalar};

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// The probability that the counter is at `level` or above, now or at any time in the next `steps` steps. In
    /// continuous time that includes the moments between observations. With jumps it is right to within the filter's tolerance.
    ///
    /// ```
    /// use hpoca::prelude::*;
    /// use hpoca::{Formula, Law, Queue};
    ///
    /// let queue = Queue::builder(0.9, 1.0).capacity(10).build(Law::normal(Formula::counter(), 1.0))?;
    /// let mut filter = queue.filter()?;
    /// [1.2, 3.1, 5.8].into_iter().try_for_each(|reading| filter.push(reading))?;
    /// // It is far likelier to have been full than to be full.
    /// assert!(filter.chance_of_reaching(10, 30)? > 4.0 * filter.forecast(30)?.belief.counters[10]);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the work is past the limits.
    pub fn chance_of_reaching(&self, level: usize, steps: usize) -> Result<f64> {
        self.chance_over(level, steps, &|_| &[])
    }

    /// [`chance_of_reaching`](Self::chance_of_reaching) for a model with inputs, within as many steps as these have rows.
    ///
    /// # Errors
    /// Also [`Error::Inputs`].
    pub fn chance_of_reaching_with(
        &self,
        level: usize,
        inputs: &[impl AsRef<[f64]>],
    ) -> Result<f64> {
        self.chance_over(level, inputs.len(), &|step| inputs.get(step).map_or(&[], AsRef::as_ref))
    }

    fn chance_over<'i>(
        &self,
        level: usize,
        steps: usize,
        row: &dyn Fn(usize) -> &'i [f64],
    ) -> Result<f64> {
        if self.process.structure().jump.is_some() {
            return self.chance_by_jumps(level, steps, row);
        }
        // A packed column is dear, and a run that gets to a level has got to every lower one.
        for lower in
            [192, 384, 768].into_iter().filter(|&own| self.process.rules.is_packed && own < level)
        {
            if level <= self.process.structure().top()
                && self.chance_within(lower, steps, row)? == 0.0
            {
                return Ok(0.0);
            }
        }
        self.chance_within(level, steps, row)
    }

    /// It is 1 less the chance of staying under the level, and so is only right to within the tolerance.
    fn chance_by_jumps<'i>(
        &self,
        level: usize,
        steps: usize,
        row: &dyn Fn(usize) -> &'i [f64],
    ) -> Result<f64> {
        let (mut under, known) = (self.clone(), vec![Known::counters(..level)]);
        let mut staying =
            under.state.front.as_mut().map_or(1.0, |front| front.keep_under(level).value());
        let levels = level.min(self.state.levels());
        self.limits.allow_cells(steps as f64 * step_work(&*self.process, levels as f64))?;
        for step in 0..steps {
            // Under this, 1 less it is 1.
            if staying < 1e-17 {
                break;
            }
            match under.next(&Step {
                observation: None,
                inputs: row(step).into(),
                known: known.clone(),
            }) {
                Ok(Some(next)) => (staying, under.state) = (staying * next.last.kept.value(), next),
                Ok(None) | Err(Error::Impossible { .. }) => staying = 0.0,
                Err(error) => return Err(error),
            }
        }
        // Rounding may take the mass a little over 1.
        Ok((1.0 - staying).abs())
    }

    fn chance_within<'i>(
        &self,
        level: usize,
        steps: usize,
        row: &dyn Fn(usize) -> &'i [f64],
    ) -> Result<f64> {
        let process = &*self.process;
        let mut column = match self.state.levels() {
            0 => first_column(
                self.setup(0, row(0)).of(process),
                &checked_inputs(process, 0, row(0))?,
            )?,
            _ => self.state.own().column.clone(),
        };
        let (mut reached, rise) = (column.split_off(level), process.structure().rise());
        let is_open = (1..=process.structure().top()).contains(&level);
        let packing = (is_open && process.rules.is_packed)
            .then(|| Packing::new(process, level))
            .transpose()?;
        let widest = level.min(column.rows().saturating_add(rise.saturating_mul(steps)));
        let levels = packing.map_or(widest.min(process.cap(0).saturating_add(1)), |own| own.levels);
        self.limits.allow_cells(steps as f64 * step_work(process, levels as f64))?;
        for (step, position) in (self.steps()..).enumerate().take(steps) {
            let inputs = checked_inputs(process, position, row(step))?;
            if is_open {
                let setup = self.setup(position, row(step));
                let stage = Stage::new(setup.of(process), &(), &inputs, packing)?;
                let advance = Advance { stage, known: &[], position };
                reached = reached + advance.leaving(&column)?;
                column = advance.column(&column)?;
                reached = reached + column.split_off(level);
                column.truncate(process.cap(0).saturating_add(1));
            }
        }
        if reached.is_lost() {
            Err(Error::Underflow { sequence: Some(0) })
        } else {
            Ok(reached.value())
        }
    }
}
