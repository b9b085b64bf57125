//! The Baum-Welch loop from one start, an update at a time.

use super::counts::Counts;
use super::expect::Precision;
use super::lbfgs::Lbfgs;
use super::outcome::Stop;
use super::problem::{Acceptance, Point, Problem};
use crate::{Emission, Process, Result};

/// The updates in a row that must gain next to nothing, as one may be short by chance.
const STALLS: usize = 3;
/// The first updates of a run are plain EM, whose long early steps show the curvature.
const PLAIN_UPDATES: usize = 2;

/// Gives a model's counts on some data.
pub(super) type Expect<'a, E> =
    Box<dyn Fn(&Process<E>, Precision) -> Result<Counts<E>> + Send + Sync + 'a>;

/// Some data, and what to maximise on it.
pub(super) struct TrainingProblem<'a, E: Emission> {
    pub expect: Expect<'a, E>,
    pub problem: Problem<E::Observation>,
    /// Its models are this one with other values.
    pub template: Process<E>,
    pub accelerates: bool,
    /// The gain of an update under which a run has converged.
    pub least_gain: f64,
    /// The part of all data that this is.
    pub share: f64,
}

pub(super) struct Run<E> {
    pub point: Point<E>,
    /// The objective at the start and after each update.
    pub history: Vec<f64>,
    /// E-steps run since this was last reset.
    pub passes: usize,
    /// Whether it began as another's [stable twin](super::drift).
    pub is_twin: bool,
    /// How many of the latest updates gained next to nothing.
    stalls: usize,
    lbfgs: Lbfgs,
}

impl<E> Run<E> {
    pub fn updates(&self) -> usize {
        self.history.len() - 1
    }

    /// Why a run that may make `most` updates is over, if it is.
    pub fn stop(&self, most: usize) -> Option<Stop> {
        if self.stalls >= STALLS {
            return Some(Stop::Converged);
        }
        (self.updates() >= most).then_some(Stop::IterationLimit)
    }
}

impl<E: Emission> TrainingProblem<'_, E> {
    fn point(
        &self,
        model: Process<E>,
        acceptance: Option<Acceptance>,
        precision: Precision,
    ) -> Result<Point<E>> {
        let counts = (self.expect)(&model, precision)?;
        let acceptance = match acceptance {
            None => self.problem.acceptance(&model)?,
            known => known,
        };
        let penalty = acceptance.as_ref().map_or(0.0, |acceptance| acceptance.value);
        let objective = counts.log_joint - penalty + self.problem.log_prior(&model.values());
        Ok(Point { model, counts, acceptance, objective })
    }

    /// `precision` is that of the first counts. The first update zeroes what they show to be unused, and
    /// later counts need only keep the rest positive.
    pub fn start(&self, model: Process<E>, precision: Precision) -> Result<Run<E>> {
        let (point, mut lbfgs) = (self.point(model, None, precision)?, Lbfgs::default());
        if self.accelerates {
            lbfgs.arrive(&self.problem, &point, None);
        }
        let history = vec![point.objective];
        Ok(Run { point, history, passes: 1, is_twin: false, stalls: 0, lbfgs })
    }

    /// Makes one update, which does not lower the objective.
    pub fn update(&self, mut run: Run<E>) -> Result<Run<E>> {
        let (next, aimed) = match self.leap(&mut run) {
            Some((next, aimed)) => (next, Some(aimed)),
            None => {
                let Point { model, counts, acceptance, .. } = &run.point;
                let (model, acceptance) =
                    self.problem.maximise(model, counts, acceptance.clone())?;
                run.passes += 1;
                (self.point(model, acceptance, Precision::Update)?, None)
            }
        };
        if self.accelerates {
            run.lbfgs.arrive(&self.problem, &next, aimed);
        }
        let has_stalled =
            self.least_gain > 0.0 && next.objective - run.point.objective < self.least_gain;
        run.stalls = if has_stalled { run.stalls + 1 } else { 0 };
        run.history.push(next.objective);
        run.point = next;
        Ok(run)
    }

    /// A quasi-Newton step that raises the objective, with the roots that it aimed for.
    fn leap(&self, run: &mut Run<E>) -> Option<(Point<E>, Vec<f64>)> {
        let (direction, slope) =
            run.lbfgs.direction().filter(|_| run.history.len() > PLAIN_UPDATES)?;
        let Point { model, counts, objective, .. } = &run.point;
        // A gain that rounding would hide cannot be checked, and trying would only waste passes.
        if slope < 1e-14 * objective.abs() {
            return None;
        }
        let rows = self.problem.free_rows(&model.values());
        let emission = self.problem.refit(&model.emission, counts).ok()?;
        let mut length = 1.0;
        for _ in 0..2 {
            let mut values = model.values();
            let aimed = run.lbfgs.step(&rows, &direction, length, &mut values);
            run.passes += 1;
            let trial = model.with_values(&values, &emission);
            let Ok(next) = trial.and_then(|m| self.point(m, None, Precision::Update)) else {
                break;
            };
            let gain = next.objective - objective;
            if gain >= 1e-3 * length * slope {
                return Some((next, aimed));
            }
            // The top of the parabola with this slope at the start and this gain.
            length *= (0.5 * length * slope / (length * slope - gain)).clamp(0.1, 0.5);
        }
        run.lbfgs.forget();
        None
    }
}
