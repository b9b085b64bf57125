//! The probability of one run.

use super::check::check;
use super::evaluator::Evaluator;
use crate::emission::{given, inputs_at};
use crate::model::Walker;
use crate::scalar::sum;
use crate::trellis::Backtrace;
use crate::{Emission, Path, Result, Scalar, Sequence};

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The path of a backtrace that has got back to time 0.
    pub(super) fn path(&self, backtrace: Backtrace, log_probability: f64) -> Path {
        let is_silent = !self.process.structure().start_emits;
        let (start, start_counter) =
            if is_silent { (Some(backtrace.state), backtrace.row) } else { (None, 0) };
        let (states, counters) = backtrace.finish();
        Path { log_probability, start, start_counter, states, counters }
    }

    /// The joint log-probability of the observations and one run, whatever its own
    /// `log_probability` says. Minus infinity if the run is impossible, is not accepted, or goes against
    /// what is known.
    ///
    /// # Errors
    /// If the path and the sequence differ in length, or the path names no state.
    pub fn log_path_probability(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        path: &Path,
    ) -> Result<f64> {
        let walker = &mut Walker::new(self.process());
        check(&self.process, &[sequence], None)?;
        walker.check("the path", path, sequence.items().len())?;
        self.score_path(walker, sequence, path)
    }

    /// The same, where the sequence and the path are checked.
    pub(super) fn score_path(
        &self,
        walker: &mut Walker<E>,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        path: &Path,
    ) -> Result<f64> {
        if self.process.is_stateless(sequence.items().len()) {
            return Ok(self.process.stateless::<f64>().ln());
        }
        let mut total = 0.0;
        walker.walk(path, sequence, |_, terms, taken| {
            total +=
                sum(taken.iter().map(|term| terms.weight(term, |at| self.log_parameter(at)))).ln();
        })?;
        Ok(total + self.score_emissions(sequence, path)?)
    }

    /// The log-density of the observations, given a run.
    pub(crate) fn score_emissions(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        path: &Path,
    ) -> Result<f64> {
        let (process, layout, mut total) = (self.process(), self.process.layout(), 0.0);
        for (position, item) in sequence.items().iter().enumerate().filter(|_| layout.labels == 0) {
            let Some(observation) = item.clone().into() else { continue };
            let emitter = process.rules.emitter(path.at(position));
            total += match E::symbol(&observation).filter(|_| layout.symbols > 0) {
                Some(symbol) => self.log_parameter(layout.emission(emitter, symbol)).ln(),
                None => given(&process.emission, inputs_at(sequence, position))?
                    .log_density(emitter, &observation),
            };
        }
        Ok(total)
    }
}
