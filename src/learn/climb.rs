//! One start's way up: the Baum-Welch loop, an update at a time.

use super::expect::Dormant;
use super::newton::Newton;
use super::problem::{Acceptance, Problem};
use super::{Counts, Stop};
use crate::{Emission, Machine, Result};

/// The updates in a row that must gain next to nothing, as one may be short by chance.
const STALLS: usize = 3;
/// The first updates of a climb are plain EM, whose long early steps show the curvature.
const PLAIN_UPDATES: usize = 2;

/// Gives a model's counts on some data.
pub(super) type Expect<'a, E> =
    Box<dyn Fn(&Machine<E>, &mut Dormant) -> Result<Counts<E>> + Send + Sync + 'a>;

/// Some data, and what to maximise on it.
pub(super) struct Slope<'a, E: Emission> {
    pub expect: Expect<'a, E>,
    pub problem: Problem<E::Observation>,
    /// Its models are this one with other values.
    pub template: Machine<E>,
    pub accelerates: bool,
    /// The gain of an update under which the climb has converged.
    pub least_gain: f64,
    /// The part of all data that this is.
    pub share: f64,
}

/// A model with all that is known of it.
#[derive(Clone)]
pub(super) struct Point<E> {
    pub model: Machine<E>,
    pub counts: Counts<E>,
    pub acceptance: Option<Acceptance>,
    pub objective: f64,
}

#[derive(Clone)]
pub(super) struct Climb<E> {
    pub point: Point<E>,
    /// The objective at the start and after each update.
    pub history: Vec<f64>,
    /// Updates made, those that led to the start included.
    pub updates: usize,
    /// E-steps run since this was last reset.
    pub passes: usize,
    /// How many of the latest updates gained next to nothing.
    stalls: usize,
    dormant: Dormant,
    newton: Newton,
}

impl<E> Climb<E> {
    /// The climb, as one whose start took this many updates to reach.
    pub fn after(self, updates: usize) -> Self {
        Climb { updates, ..self }
    }
}

impl<E: Emission> Slope<'_, E> {
    fn point(
        &self,
        model: Machine<E>,
        acceptance: Option<Acceptance>,
        dormant: &mut Dormant,
    ) -> Result<Point<E>> {
        let counts = (self.expect)(&model, dormant)?;
        let acceptance = match acceptance {
            None => self.problem.acceptance(&model)?,
            known => known,
        };
        let penalty = acceptance.as_ref().map_or(0.0, |acceptance| acceptance.value);
        let objective = counts.log_joint - penalty + self.problem.log_prior(&model.values());
        Ok(Point { model, counts, acceptance, objective })
    }

    pub fn start(&self, model: Machine<E>) -> Result<Climb<E>> {
        let (mut dormant, mut newton) = (Dormant::new(), Newton::default());
        let point = self.point(model, None, &mut dormant)?;
        if self.accelerates {
            newton.arrive(&self.problem, &point, None);
        }
        let history = vec![point.objective];
        Ok(Climb { point, history, updates: 0, passes: 1, stalls: 0, dormant, newton })
    }

    /// Why a climb that may make `most` updates is over, if it is.
    pub fn stop(&self, climb: &Climb<E>, most: usize) -> Option<Stop> {
        if climb.stalls >= STALLS {
            return Some(Stop::Converged);
        }
        (climb.updates >= most).then_some(Stop::IterationLimit)
    }

    /// Makes one update, which does not lower the objective.
    pub fn update(&self, climb: &mut Climb<E>) -> Result<()> {
        let (next, aimed) = match self.leap(climb) {
            Some((next, aimed)) => (next, Some(aimed)),
            None => {
                let Point { model, counts, acceptance, .. } = &climb.point;
                let (model, acceptance) =
                    self.problem.maximise(model, counts, acceptance.clone())?;
                climb.passes += 1;
                (self.point(model, acceptance, &mut climb.dormant)?, None)
            }
        };
        if self.accelerates {
            climb.newton.arrive(&self.problem, &next, aimed);
        }
        let has_stalled =
            self.least_gain > 0.0 && next.objective - climb.point.objective < self.least_gain;
        climb.stalls = if has_stalled { climb.stalls + 1 } else { 0 };
        climb.history.push(next.objective);
        climb.updates += 1;
        climb.point = next;
        Ok(())
    }

    /// A quasi-Newton step that raises the objective, with the roots that it aimed for.
    fn leap(&self, climb: &mut Climb<E>) -> Option<(Point<E>, Vec<f64>)> {
        let (direction, slope) =
            climb.newton.direction().filter(|_| climb.history.len() > PLAIN_UPDATES)?;
        let Point { model, counts, objective, .. } = &climb.point;
        // A gain that rounding would hide cannot be checked, and trying would only waste passes.
        if slope < 1e-14 * objective.abs() {
            return None;
        }
        let rows = self.problem.free_rows(&model.values());
        let emission = self.problem.refit(&model.emission, counts).ok()?;
        let mut length = 1.0;
        for _ in 0..2 {
            let mut values = model.values();
            let aimed = climb.newton.step(&rows, &direction, length, &mut values);
            climb.passes += 1;
            let trial = model.with_values(&values, &emission);
            let Ok(next) = trial.and_then(|m| self.point(m, None, &mut climb.dormant)) else {
                break;
            };
            let gain = next.objective - objective;
            if gain >= 1e-3 * length * slope {
                return Some((next, aimed));
            }
            // The top of the parabola with this slope at the start and this gain.
            length *= (0.5 * length * slope / (length * slope - gain)).clamp(0.1, 0.5);
        }
        climb.newton.forget();
        None
    }
}
