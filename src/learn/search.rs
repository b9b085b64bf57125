//! Many starts, weeded out in rounds, and the last climb of the best.

use std::ops::ControlFlow;

use super::climb::{Climb, Slope};
use super::data::Data;
use super::drift::stable_twin;
use super::fit::{Schedule, Settings};
use super::starts::{self, Style};
use super::{Fitted, Objective, Progress, Stop};
use crate::{Emission, Machine, Result, Scalar, Sequence, parallel, random};

/// Updates to a round.
const ROUND: usize = 30;
/// The first round sees this many observations for each parameter, but no fewer than `LEAST_STEPS`.
const STEPS_A_PARAMETER: usize = 30;
const LEAST_STEPS: usize = 8000;

pub(super) struct Search<'a> {
    settings: &'a Settings,
    progress: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    is_interrupted: bool,
    passes: f64,
}

fn rank<E>(climbs: &mut [Climb<E>]) {
    climbs.sort_by(|a, b| b.point.objective.total_cmp(&a.point.objective));
}

impl<'a> Search<'a> {
    pub fn new(
        settings: &'a Settings,
        progress: &'a mut dyn FnMut(&Progress) -> ControlFlow<()>,
    ) -> Self {
        Search { settings, progress, is_interrupted: false, passes: 0.0 }
    }

    /// Updates all climbs side by side, until each has converged or made `most` updates.
    fn advance<E: Emission>(
        &mut self,
        slope: &Slope<E>,
        climbs: &mut [Climb<E>],
        most: usize,
    ) -> Result<()> {
        let most = most.min(self.settings.iterations);
        let is_open = |climb: &Climb<E>| slope.stop(climb, most).is_none();
        while !self.is_interrupted && climbs.iter().any(is_open) {
            let open = climbs.iter_mut().filter(|climb| is_open(climb));
            parallel::try_map(open, |climb| slope.update(climb))?;
            let higher =
                |a: &&Climb<E>, b: &&Climb<E>| a.point.objective.total_cmp(&b.point.objective);
            if let Some(best) = climbs.iter().max_by(higher) {
                let (iteration, objective) = (best.updates, best.point.objective);
                let progress =
                    Progress { starts: climbs.len(), iteration, objective, share: slope.share };
                self.is_interrupted = (self.progress)(&progress).is_break();
            }
        }
        let passes: usize = climbs.iter_mut().map(|climb| std::mem::take(&mut climb.passes)).sum();
        self.passes += passes as f64 * slope.share;
        Ok(())
    }

    /// Fits from random starts.
    pub fn explore<E: Emission, Q: Sequence<E::Observation>, S: Scalar>(
        mut self,
        data: &Data<E, Q, S>,
    ) -> Result<Fitted<Machine<E>>> {
        let (settings, template, whole) = (self.settings, &data.template, data.whole()?);
        // A climb holds its model, its counts and some forty vectors of history.
        settings
            .limits
            .allow_bytes(settings.restarts as f64 * (template.layout.len() * 400) as f64)?;
        let is_tournament = settings.schedule == Schedule::Tournament;
        let models = parallel::try_map(0..settings.restarts as u64, |start| {
            let is_tied = !is_tournament && template.layout.has_counter && start % 2 == 0;
            let style = if is_tied { Style::Tied } else { Style::Flat };
            let rng = &mut random::generator(settings.seed, start);
            starts::draw(&whole.problem, template, &data.observations, style, rng)
        })?;
        let climb = if is_tournament {
            self.tournament(&whole, models)
        } else {
            self.halve(data, &whole, models)
        }?;
        let parameters = whole
            .problem
            .free_rows(&template.values())
            .iter()
            .map(|row| row.indices.len() - 1)
            .sum::<usize>();
        self.finish(&whole, climb, 0.5 * parameters as f64)
    }

    /// Drops the worst quarter after each update.
    fn tournament<E: Emission>(
        &mut self,
        whole: &Slope<E>,
        models: Vec<Machine<E>>,
    ) -> Result<Climb<E>> {
        let mut climbs = parallel::try_map(models, |model| whole.start(model))?;
        for round in 1.. {
            self.advance(whole, &mut climbs, round)?;
            rank(&mut climbs);
            climbs.truncate((climbs.len() * 3 / 4).max(1));
            if climbs.len() == 1 {
                break;
            }
        }
        Ok(climbs.remove(0))
    }

    /// Drops the worse half after each round, and gives the rest four times the data.
    fn halve<E: Emission, Q: Sequence<E::Observation>, S: Scalar>(
        &mut self,
        data: &Data<E, Q, S>,
        whole: &Slope<E>,
        mut models: Vec<Machine<E>>,
    ) -> Result<Climb<E>> {
        let begin = |slope: &Slope<E>, models: &[Machine<E>]| {
            parallel::try_map(models, |model| slope.start(starts::reopen(slope, model)?))
        };
        let mut steps = (STEPS_A_PARAMETER * data.template.layout.len()).max(LEAST_STEPS) as f64;
        let mut finalists = models.len();
        while models.len() > 1
            && let Some(part) = data.part(steps)?
        {
            let mut climbs = begin(&part, &models)?;
            self.advance(&part, &mut climbs, ROUND)?;
            rank(&mut climbs);
            climbs.truncate(if self.is_interrupted { 1 } else { climbs.len().div_ceil(2) });
            models = climbs.into_iter().map(|climb| climb.point.model).collect();
            (steps, finalists) = (4.0 * steps, self.settings.restarts.div_ceil(8).max(2));
        }
        models.truncate(finalists);
        let (mut climbs, mut updates) = (begin(whole, &models)?, 0);
        while climbs.len() > 1 {
            updates += ROUND;
            self.advance(whole, &mut climbs, updates)?;
            rank(&mut climbs);
            climbs.truncate(climbs.len().div_ceil(2));
        }
        Ok(climbs.remove(0))
    }

    /// Fits from one given start.
    pub fn refine<E: Emission>(
        self,
        whole: &Slope<E>,
        model: Machine<E>,
    ) -> Result<Fitted<Machine<E>>> {
        self.finish(whole, whole.start(model)?, 0.0)
    }

    /// Climbs to the top. If the counter drifts upwards on the way, the model's stable twin climbs
    /// too, and wins unless it ends more than `margin` lower.
    fn finish<E: Emission>(
        mut self,
        whole: &Slope<E>,
        climb: Climb<E>,
        margin: f64,
    ) -> Result<Fitted<Machine<E>>> {
        let (most, objective) = (self.settings.iterations, whole.problem.objective);
        let mut climbs = vec![climb];
        self.advance(whole, &mut climbs, most / 2)?;
        let fork = climbs[0].history.clone();
        if objective == Objective::Conditional && climbs[0].updates < most && !self.is_interrupted {
            // A twin that cannot be evaluated is no loss: the fit goes on without it.
            let twin =
                stable_twin(&whole.problem, &climbs[0].point).and_then(|m| whole.start(m).ok());
            climbs.extend(twin.map(|twin| twin.after(fork.len())));
        }
        self.advance(whole, &mut climbs, most)?;
        let mut best = climbs.remove(0);
        if let Some(twin) =
            climbs.pop().filter(|t| t.point.objective >= best.point.objective - margin)
        {
            best = twin;
            // Until it passes the fork, the best model so far is still the one at the fork.
            let passed = fork[fork.len() - 1];
            if best.point.objective >= passed || margin == 0.0 {
                best.history =
                    fork.into_iter().chain(best.history.iter().map(|h| h.max(passed))).collect();
            }
        }
        let stop =
            whole.stop(&best, most).filter(|_| !self.is_interrupted).unwrap_or(Stop::Interrupted);
        Ok(Fitted {
            model: best.point.model,
            objective,
            history: best.history,
            stop,
            passes: self.passes,
        })
    }
}
