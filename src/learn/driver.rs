//! Updating runs side by side, reporting on them, and taking one to its end.

use std::ops::ControlFlow;

use super::drift::stable_twin;
use super::expect::Precision;
use super::merit::ranked;
use super::outcome::{Fitted, Progress, Stop};
use super::run::{Run, TrainingProblem};
use super::settings::{Objective, Settings};
use crate::{Emission, Process, Result, parallel};

/// A packed column that is near this many levels is cheap.
pub(super) const MODEST: usize = 36;

/// Whether a run needs far more than `levels`. A longer queue, of which each client shows less, can fit a little better
/// without end, and at ever more cost.
pub(super) fn is_dear<E: Emission>(run: &Run<E>, levels: usize) -> bool {
    run.point.counts.levels > 3 * levels.max(MODEST)
}

fn leader<E: Emission>(runs: &[Run<E>]) -> Option<&Run<E>> {
    runs.iter().max_by(|a, b| a.point.objective.total_cmp(&b.point.objective))
}

pub(super) struct Driver<'a> {
    pub settings: &'a Settings,
    progress: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    pub is_interrupted: bool,
    /// Starts that have not begun yet.
    pub waiting: usize,
    /// The E-steps so far, in units of one over all data.
    pub passes: f64,
}

/// The results that are not errors or, if there are none, the first error.
pub(super) fn survivors<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    if results.iter().any(Result::is_ok) {
        return Ok(results.into_iter().flatten().collect());
    }
    results.into_iter().collect()
}

impl<'a> Driver<'a> {
    pub fn new(
        settings: &'a Settings,
        progress: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Self {
        Driver { settings, progress, is_interrupted: false, waiting: 0, passes: 0.0 }
    }

    /// Updates runs until each has converged or made `most` updates. One that fails drops out.
    pub fn advance<E: Emission>(
        &mut self,
        training: &TrainingProblem<E>,
        runs: Vec<Run<E>>,
        most: usize,
    ) -> Result<Vec<Run<E>>> {
        let most = most.min(self.settings.iterations);
        self.advance_while(training, runs, &|run| run.stop(most).is_none())
    }

    /// Updates the runs that are open. One that is [far dearer](is_dear) than the leader waits.
    pub fn advance_while<E: Emission>(
        &mut self,
        training: &TrainingProblem<E>,
        mut runs: Vec<Run<E>>,
        is_open: &(dyn Fn(&Run<E>) -> bool + Sync),
    ) -> Result<Vec<Run<E>>> {
        loop {
            let passes: usize = runs.iter_mut().map(|run| std::mem::take(&mut run.passes)).sum();
            self.passes += passes as f64 * training.share;
            let levels = leader(&runs).map_or(0, |run| run.point.counts.levels);
            let is_open = |run: &Run<E>| is_open(run) && !is_dear(run, levels);
            if self.is_interrupted || !runs.iter().any(is_open) {
                return Ok(runs);
            }
            let update = |run: Run<E>| if is_open(&run) { training.update(run) } else { Ok(run) };
            runs = survivors(parallel::map(runs, update))?;
            if let Some(best) = leader(&runs) {
                let progress = Progress {
                    starts: runs.len() + self.waiting,
                    iteration: best.updates(),
                    objective: best.point.objective,
                    share: training.share,
                };
                self.is_interrupted = (self.progress)(&progress).is_break();
            }
        }
    }

    /// Takes a run to its end. If its counter drifts upwards on the way, its stable twin runs too, and
    /// wins unless it ends more than `margin` lower.
    pub fn finish<E: Emission>(
        &mut self,
        whole: &TrainingProblem<E>,
        run: Run<E>,
        margin: f64,
    ) -> Result<Run<E>> {
        let most = self.settings.iterations;
        let mut runs = self.advance(whole, vec![run], most / 2)?;
        let may_fork = whole.problem.objective == Objective::Conditional
            && runs[0].updates() < most
            && !self.is_interrupted;
        // A twin that cannot be evaluated is no loss: the fit goes on without it.
        if may_fork
            && let Some(model) = stable_twin(&whole.problem, &runs[0].point)
            && let Ok(mut twin) = whole.start(model, Precision::Update)
        {
            let (fork, to_pass) = (runs[0].history.clone(), runs[0].point.objective);
            twin.is_twin = true;
            runs.push(twin);
            let is_behind = |run: &Run<E>| run.is_twin && run.point.objective < to_pass;
            let is_open = |run: &Run<E>| is_behind(run) && run.stop(most).is_none();
            runs = self.advance_while(whole, runs, &is_open)?;
            // Once it has caught up, the move to it is one update of the run. If it never does, it is a
            // start of its own.
            if let Some(twin) = runs.iter_mut().find(|run| run.is_twin && !is_behind(run)) {
                twin.history = [&fork[..], &[twin.point.objective]].concat();
            }
        }
        let mut runs = self.advance(whole, runs, most)?;
        let first = runs.remove(0);
        let twin = runs.pop().filter(|twin| twin.point.objective >= first.point.objective - margin);
        Ok(twin.unwrap_or(first))
    }

    /// Fits from the best of some given starts.
    pub fn refine<E: Emission>(
        mut self,
        whole: &TrainingProblem<E>,
        starts: Vec<Process<E>>,
    ) -> Result<Fitted<Process<E>>> {
        let run = |model| self.finish(whole, whole.start(model, Precision::FirstUpdate)?, 0.0);
        let mut runs = survivors(starts.into_iter().map(run).collect())?;
        let best = if runs.len() == 1 { runs.remove(0) } else { ranked(runs).remove(0).1 };
        Ok(self.report(whole, best))
    }

    pub fn report<E: Emission>(
        self,
        whole: &TrainingProblem<E>,
        run: Run<E>,
    ) -> Fitted<Process<E>> {
        let stop = run.stop(self.settings.iterations).filter(|_| !self.is_interrupted);
        let model = run.point.model;
        Fitted {
            floored: if whole.problem.freezes_emission {
                Vec::new()
            } else {
                model.emission.floored()
            },
            model: Process { emission: model.emission.release(), ..model },
            objective: whole.problem.objective,
            history: run.history,
            stop: stop.unwrap_or(Stop::Interrupted),
            passes: self.passes,
        }
    }
}
