//! The probability of one run.

use super::batch::{Batch, Gaps};
use super::check::check;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::source::{Listed, Outlines};
use crate::emission::inputs_at;
use crate::model::{Walker, parts};
use crate::scalar::sum;
use crate::trellis::{Backtrace, Border, NEGLIGIBLE};
use crate::{Configuration, Emission, Path, Result, Scalar, Scaled, Sequence};

impl<S: Scalar> Inference<'_, S> {
    /// The path of a backtrace that has got back to time 0.
    pub(super) fn path(&self, backtrace: Backtrace, log_probability: f64) -> Path {
        let is_silent = !self.process.structure().start_emits;
        let mut first = Configuration { state: backtrace.state, counter: backtrace.row };
        let (mut states, mut counters) = backtrace.finish();
        if self.process.rules.is_packed {
            let count = self.process.structure().states;
            let unpack = |state: &mut usize, counter: &mut usize| {
                (*state, *counter) = (*state % count, *state / count)
            };
            unpack(&mut first.state, &mut first.counter);
            states
                .iter_mut()
                .zip(&mut counters)
                .for_each(|(state, counter)| unpack(state, counter));
        }
        let (start, start_counter) =
            if is_silent { (Some(first.state), first.counter) } else { (None, 0) };
        Path { log_probability, start, start_counter, states, counters }
    }

    /// Adds the steps of runs in continuous time, on levels enough that a detour above them adds nothing to any.
    #[inline(never)]
    pub(crate) fn add_intervals(
        &self,
        outlines: &dyn Outlines,
        paths: &[&Path],
        totals: &mut [f64],
    ) -> Result<()> {
        let gaps = Gaps::like(self.process, outlines, &|_| 1.0)?;
        let shard = gaps.shard(0)?;
        let highest = |path: &Path| path.counters.iter().fold(path.start_counter, |a, &b| a.max(b));
        let live: Vec<usize> = (0..paths.len()).filter(|&at| totals[at].is_finite()).collect();
        let least = live.iter().map(|&at| highest(paths[at]).saturating_add(1)).max().unwrap_or(0);
        let found = self.widening(&shard, least.min(usize::MAX - 1), |stage| {
            let bundle = &shard.codes.bundles[0];
            let job = stage.scaled(bundle)?;
            let step = |path: &Path, position: usize| {
                let Some(from) = path.before(position) else { return Some(0.0) };
                let (to, table, frame) =
                    (path.at(position), job.table(position + 1), &job.weights.frame);
                let [from, to] = [from, to].map(|at| frame.place(at.counter, at.state).1);
                let weight = *job.weights.edges.get(frame.step(table, 0, from, to));
                let detour = |own: &Border<Scaled>| {
                    *own.exits.get(table, from) * *own.returns.get(table, to)
                };
                let detour = job.weights.border.as_ref().map_or(Scaled::ZERO, detour);
                (detour <= weight * NEGLIGIBLE.to_scaled()).then(|| weight.ln())
            };
            let run = |&at: &usize| {
                (0..bundle.band.length).map(|position| step(paths[at], position)).sum()
            };
            Ok(live.iter().map(run).collect::<Option<Vec<f64>>>())
        })?;
        live.into_iter().zip(found).for_each(|(at, steps)| totals[at] += steps);
        Ok(())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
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
        Ok(self.score_runs(walker, sequence, &[path])?[0] + self.score_emissions(sequence, path)?)
    }

    /// The log-probability of each of some checked runs, with what their steps read but without their emissions.
    pub(super) fn score_runs(
        &self,
        walker: &mut Walker,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        paths: &[&Path],
    ) -> Result<Vec<f64>> {
        if self.process.is_stateless(sequence.items().len()) {
            return Ok(vec![self.process.stateless::<f64>().ln(); paths.len()]);
        }
        let score = |path: &&Path| {
            let mut total = 0.0;
            let symbol = |at: usize| E::symbol(&sequence.items()[at].clone().into()?);
            parts(self.process(), path, sequence.known(), symbol, |part, taken| {
                let (terms, taken) =
                    walker.terms((part, taken), inputs_at(sequence, part.position()))?;
                total += sum(taken
                    .iter()
                    .map(|term| terms.weight(term, |at| self.inference().log_parameter(at))))
                .ln();
                Ok(())
            })?;
            Ok(total + walker.score_jumps(path, sequence.inputs())?)
        };
        let mut totals = paths.iter().map(score).collect::<Result<Vec<f64>>>()?;
        if self.process.structure().is_continuous {
            self.inference().add_intervals(&Listed::new(&[sequence][..]), paths, &mut totals)?;
        }
        Ok(totals)
    }

    /// The log-density of the observations, given a run.
    pub(super) fn score_emissions(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        path: &Path,
    ) -> Result<f64> {
        let (process, layout, mut total) = (self.process(), self.process.layout(), 0.0);
        for (position, item) in sequence.items().iter().enumerate().filter(|_| layout.labels == 0) {
            let Some(observation) = item.clone().into() else { continue };
            let emitter = process.rules.emitter(path.at(position));
            total += match E::symbol(&observation).filter(|_| layout.symbols > 0) {
                Some(symbol) => {
                    self.inference().log_parameter(layout.emission(emitter, symbol)).ln()
                }
                None => process
                    .family_at(path.at(position), inputs_at(sequence, position))?
                    .log_density(emitter, &observation),
            };
        }
        Ok(total)
    }
}
