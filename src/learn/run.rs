//! The Baum-Welch loop from one start, an update at a time.

use std::ops::RangeInclusive;

use super::counts::Counts;
use super::expect::Precision;
use super::lbfgs::Lbfgs;
use super::metric::Metric;
use super::outcome::Stop;
use super::problem::{Acceptance, Point, Problem};
use crate::{Emission, Error, Process, Result};

/// The updates in a row that must gain next to nothing, as one may be short by chance.
const STALLS: usize = 3;
/// The first updates of a run are plain EM, whose long early steps show the curvature.
const PLAIN_UPDATES: usize = 2;

/// The most [units](crate::formula::Pull) that one update moves the named parameters by.
const FARTHEST: f64 = 3.0;
/// How often a step of them is shortened before it is given up.
const TRIES: usize = 8;

/// A run whose moving windows are wider than this is on a ridge if it has gained under so many nats since they were half as wide.
const WIDE: usize = 1000;
const RIDGE: f64 = 0.1;

/// Gives a model's counts on some data, with a packed column of a number of levels in the range.
pub(super) type Expect<'a, E> = Box<
    dyn Fn(&Process<E>, Precision, RangeInclusive<usize>) -> Result<Counts<E>> + Send + Sync + 'a,
>;

/// Some data, and what to maximise on it.
pub(super) struct TrainingProblem<'a, E: Emission> {
    pub expect: Expect<'a, E>,
    pub problem: Problem,
    /// Its models are this one with other values.
    pub template: Process<E>,
    pub accelerates: bool,
    /// The gain of an update under which a run has converged.
    pub least_gain: f64,
    /// The deviation of a normal law under which a run has failed.
    pub least_spread: f64,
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
    /// The levels that go with each entry of the history, where windows move.
    levels: Vec<usize>,
    plain_updates: usize,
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

    /// Whether ever more members, of which ever fewer are seen, have come to gain next to nothing. The likelihood of repeated
    /// counts often rises that way without end, and each update costs more than the last.
    fn is_on_a_ridge(&self) -> bool {
        let now = self.point.counts.levels;
        let half = self.levels.iter().zip(&self.history).rfind(|(levels, _)| 2 * **levels <= now);
        now > WIDE && half.is_some_and(|(_, objective)| self.point.objective - objective < RIDGE)
    }
}

impl<E: Emission> TrainingProblem<'_, E> {
    /// The point of a model. If that is a step from one that was `near` this many levels, it may need a few times as many
    /// at most, so that a step which makes the counter explode is soon refused.
    pub fn point(
        &self,
        model: Process<E>,
        acceptance: Option<Acceptance>,
        (precision, near): (Precision, Option<usize>),
    ) -> Result<Point<E>> {
        let levels = near.map_or(0..=usize::MAX, |near| near * 2 / 3..=3 * near);
        let (mut counts, priors) =
            ((self.expect)(&model, precision, levels)?, &self.problem.priors);
        let acceptance = match acceptance {
            None => self.problem.acceptance(&model)?,
            known => known,
        };
        let penalty = acceptance.as_ref().map_or(0.0, |acceptance| acceptance.value);
        let prior = self.problem.log_prior(&model.values()) + priors.log_density(&model.named);
        let (objective, slopes) = (counts.log_joint - penalty + prior, &mut counts.slopes);
        acceptance.iter().for_each(|acceptance| slopes.gradient -= &acceptance.gradient);
        priors.add_slopes(&model.named, slopes);
        for (index, &is_free) in priors.is_free.iter().enumerate() {
            if !is_free {
                slopes.forget(index);
            } else if !(slopes.gradient[index].is_finite()
                && slopes.information[(index, index)].is_finite())
            {
                let reason = "the model has no derivative in it here, as where it makes a rate exactly 0 or a probability 1; \
                              start it elsewhere, and declare a rate `positive` and a probability `probability`";
                return Err(Error::invalid(format!("{:?}", model.named.name(index)), reason));
            }
        }
        let metric = || {
            priors
                .metric(slopes.extent(), &slopes.information, &priors.is_free)
                .damped(&slopes.gradient, 0.01 * self.least_gain)
        };
        Ok(Point { metric: priors.any_free().then(metric), model, counts, acceptance, objective })
    }

    /// The point of a step from another.
    fn trial(&self, run: &mut Run<E>, model: Process<E>) -> Result<Point<E>> {
        run.passes += 1;
        self.point(model, None, (Precision::Update, Some(run.point.counts.levels)))
    }

    /// `precision` is that of the first counts. The first update zeroes what they show to be unused, and
    /// later counts need only keep the rest positive.
    pub fn start(&self, model: Process<E>, precision: Precision) -> Result<Run<E>> {
        self.start_near(model, (precision, None))
    }

    /// The same, with a limit on the levels as a [`point`](Self::point) has.
    pub fn start_near(
        &self,
        model: Process<E>,
        care: (Precision, Option<usize>),
    ) -> Result<Run<E>> {
        let (point, mut lbfgs) = (self.point(model, None, care)?, Lbfgs::default());
        if self.accelerates {
            lbfgs.arrive(&self.problem, &point, None);
        }
        let history = vec![point.objective];
        Ok(Run {
            point,
            history,
            passes: 1,
            is_twin: false,
            stalls: 0,
            levels: Vec::new(),
            plain_updates: PLAIN_UPDATES,
            lbfgs,
        })
    }

    /// Carries on with a run from much the same data, and keeps the curvature that it has learnt.
    pub fn resume(&self, old: Run<E>) -> Result<Run<E>> {
        let near = Some(old.point.counts.levels);
        let run = self.start_near(old.point.model.clone(), (Precision::Update, near));
        let mut run = run.or_else(|_| self.start(old.point.model, Precision::Update))?;
        run.lbfgs.inherit(old.lbfgs);
        Ok(Run { plain_updates: 0, ..run })
    }

    /// Makes one update, which does not lower the objective.
    pub fn update(&self, mut run: Run<E>) -> Result<Run<E>> {
        let direction = run.lbfgs.direction().filter(|_| run.updates() >= run.plain_updates);
        // With nothing but named parameters, the quasi-Newton step soon foretells its gain.
        let is_foretold = run.stalls > 0
            && run.point.metric.is_some()
            && !self.problem.has_m_step(&run.point.model);
        let is_over =
            is_foretold && direction.as_ref().is_some_and(|own| own.1 < 0.01 * self.least_gain);
        let (next, aimed) =
            match direction.filter(|_| !is_over).and_then(|own| self.leap(&mut run, own)) {
                Some((next, aimed)) => (Some(next), Some(aimed)),
                None if is_over => (None, None),
                None => (self.plain(&mut run)?, None),
            };
        let before = run.point.objective;
        run.levels
            .extend(run.point.model.structure().jump.as_ref().map(|_| run.point.counts.levels));
        if let Some(next) = next {
            let spread = next.counts.slopes.least_spread;
            if spread < self.least_spread.min(run.point.counts.slopes.least_spread) {
                let reason = "it shrinks to 0 on equal values, where the likelihood has no bound; `fix` it, or use a law of counts";
                return Err(Error::invalid("the law's deviation", reason));
            }
            if self.accelerates {
                run.lbfgs.arrive(&self.problem, &next, aimed);
            }
            run.point = next;
        }
        // Gains that are tiny and grow are those of a parameter that is coming back from an edge.
        let (gain, last) =
            (run.point.objective - before, before - run.history[run.updates().saturating_sub(1)]);
        let is_weak = run.point.metric.as_ref().is_some_and(Metric::has_weak_direction);
        let is_waking = is_weak && gain > (1.5 * last).max(100.0 * hidden(before));
        let has_stalled = self.least_gain > 0.0 && gain < self.least_gain && !is_waking;
        run.stalls = if has_stalled { run.stalls + 1 } else { 0 };
        run.history.push(run.point.objective);
        if self.least_gain > 0.0 && run.is_on_a_ridge() {
            run.stalls = STALLS;
        }
        Ok(run)
    }

    /// An update of EM, in which the named parameters take one Newton step as if the runs were known. `None` if there
    /// is nothing to gain.
    fn plain(&self, run: &mut Run<E>) -> Result<Option<Point<E>>> {
        let Point { model, counts, acceptance, objective, metric } = &run.point;
        let (next, acceptance) = self.problem.maximise(model, counts, acceptance.clone())?;
        if let Some(metric) = metric {
            let (step, objective) = (metric.step(counts.slopes.gradient.as_slice()), *objective);
            let slope = step.dot(&counts.slopes.gradient);
            let mut length = (FARTHEST / metric.length(step.as_slice())).min(1.0);
            for tried in (1..=TRIES).take_while(|_| slope > hidden(objective)) {
                match next.moved((&step * length).as_slice()).and_then(|own| self.trial(run, own)) {
                    Ok(point) if point.objective > objective => return Ok(Some(point)),
                    // A run that the limits hold back has not converged.
                    Err(error)
                        if tried == TRIES
                            && (error.is_limit()
                                || matches!(
                                    error,
                                    Error::Levels { .. } | Error::Spread { .. }
                                )) =>
                    {
                        return Err(error);
                    }
                    _ => length /= 4.0,
                }
            }
            if !self.problem.has_m_step(&next) {
                return Ok(None);
            }
        }
        run.passes += 1;
        self.point(next, acceptance, (Precision::Update, None)).map(Some)
    }

    /// A quasi-Newton step that raises the objective, with the roots that it aimed for.
    fn leap(
        &self,
        run: &mut Run<E>,
        (direction, slope): (Vec<f64>, f64),
    ) -> Option<(Point<E>, Vec<f64>)> {
        let Point { model, counts, objective, metric, .. } = &run.point;
        let (model, objective) = (model.clone(), *objective);
        if slope < hidden(objective) {
            return None;
        }
        let (rows, named) =
            (self.problem.free_rows(&model.values()), &direction[model.layout().len()..]);
        let emission = self.problem.refit(&model.emission, counts).ok()?;
        let mut length = metric.as_ref().map_or(1.0, |own| (FARTHEST / own.length(named)).min(1.0));
        for _ in 0..2 {
            let mut values = model.values();
            let aimed = run.lbfgs.step(&rows, &direction, length, &mut values);
            let steps: Vec<f64> = named.iter().map(|step| length * step).collect();
            let trial = model.with_values(&values, &emission).and_then(|own| own.moved(&steps));
            let Ok(next) = trial.and_then(|trial| self.trial(run, trial)) else { break };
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

/// A gain that rounding would hide. It cannot be checked, and trying would only waste passes.
fn hidden(objective: f64) -> f64 {
    1e-14 * objective.abs()
}
