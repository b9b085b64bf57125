//! The first run of a search with named parameters.
//!
//! Nothing is known beforehand of their scale. So a *pilot* climbs from the template, brought to the scale of the data, and the
//! other starts are drawn around where it began and where it ends.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::centre::Centre;
use super::data::Data;
use super::driver::{Driver, MODEST, is_dear};
use super::emitted::Emitted;
use super::expect::Precision;
use super::outcome::Progress;
use super::problem::Point;
use super::run::{Run, TrainingProblem};
use super::starts::Start;
use super::{guess, scale};
use crate::emission::Formulas;
use crate::formula::Named;
use crate::{Emission, Error, Group, Model, Process, Result, Scalar};

/// The most updates of a pilot before other starts are drawn, and of a run under a low capacity.
const UPDATES: usize = 100;
const CAPPED_UPDATES: usize = 30;
/// Levels are told apart if two runs from the posterior agree more often than this: a deviation of about 0.9.
const SHARP: f64 = 0.3;

pub(super) struct Scout<'a, 'd, E: Emission> {
    pub driver: &'a mut Driver<'d>,
    pub data: &'a Data<'d, E>,
    pub whole: &'a TrainingProblem<'d, E>,
    /// The first start, which has the template's named parameters.
    pub first: Start<E>,
}

impl<'d, E: Emission + 'd> Scout<'_, 'd, E> {
    /// The pilot's run, and the centres of the other starts. There are none if the search is over.
    pub fn explore(mut self, restarts: usize) -> Result<(Result<Run<E>>, Vec<Centre>)> {
        self.driver.waiting = restarts - 1;
        let first = self.first_run()?;
        let began = Centre::of(&first.point);
        let (levels, most) =
            (first.point.counts.levels, UPDATES.min(self.driver.settings.iterations));
        let is_open = |run: &Run<E>| run.stop(most).is_none() && !is_dear(run, levels);
        let runs = self.driver.advance_while(self.whole, vec![first], &is_open);
        let pilot = runs.map(|mut runs| runs.remove(0));
        let in_reach = pilot.as_ref().ok().filter(|run| !is_dear(run, levels));
        let ended = in_reach.and_then(|run| Centre::of(&run.point));
        let is_over = restarts == 1
            || self.driver.is_interrupted
            || pilot
                .as_ref()
                .ok()
                .zip(ended.as_ref())
                .is_some_and(|(run, centre)| self.confirms(run, centre, restarts));
        if is_over || self.driver.is_interrupted {
            self.driver.waiting = 0;
            return Ok((pilot, Vec::new()));
        }
        Ok((pilot, ended.into_iter().chain(began).collect()))
    }

    /// Whether the default search may end at the pilot's optimum, as it is a plain one and a second start comes to it.
    fn confirms(&mut self, pilot: &Run<E>, centre: &Centre, restarts: usize) -> bool {
        let (whole, settings) = (self.whole, self.driver.settings);
        let is_simple = whole.template.states() == 1 && !whole.problem.has_m_step(&whole.template);
        let is_plain = pilot.stop(usize::MAX).is_some()
            && !has_rivals(&pilot.point, &whole.problem.priors.is_free);
        if settings.restarts.is_some() || !is_simple || !is_plain {
            return false;
        }
        let begin = |number: usize| {
            self.first
                .clone()
                .around(centre, settings.seed, number)?
                .begin(whole, &Emitted::NOTHING)
        };
        let Some(second) = (1..restarts).find_map(|number| begin(number).ok()) else {
            return false;
        };
        let most = UPDATES.min(settings.iterations);
        let is_open = |run: &Run<E>| run.stop(most).is_none() && !is_near(&run.point, &pilot.point);
        let runs = self.driver.advance_while(whole, vec![second], &is_open);
        runs.is_ok_and(|runs| is_near(&runs[0].point, &pilot.point))
    }

    /// A run from the template, in which the parameters that were given no value are brought to scale. That of the law is
    /// only a guess, so it is tried without too. If both need a great many levels, it first climbs under a low capacity.
    fn first_run(&mut self) -> Result<Run<E>> {
        let (whole, template) = (self.whole, self.first.model.clone());
        let is_free = &whole.problem.priors.is_free;
        let unset: Vec<bool> =
            (0..is_free.len()).map(|at| is_free[at] && template.named.is_unset(at)).collect();
        let adopt = |model: &Process<E>, named: Result<Named>| {
            model.clone().adopting(named.as_ref().unwrap_or(&model.named))
        };
        let paced = adopt(&template, scale::of_rates(&template, &self.data.rows(), &unset));
        let paced = adopt(&paced, guess::of_jumps(&paced, &*self.data.sequences, &unset));
        let scaled = adopt(&paced, scale::of_law(&paced, &self.data.observed, &unset));

        let is_blind =
            template.rules.is_packed && template.named_in(Group::Transitions).any(|at| unset[at]);
        let near = is_blind.then_some(MODEST);
        let begin = |model: Process<E>| whole.start_near(model, (Precision::Update, near));
        let other = (paced.named != scaled.named).then(|| begin(paced));
        self.driver.passes += f64::from(other.is_some());
        match (begin(scaled.clone()), other) {
            (Ok(run), Some(Ok(other))) if run.point.objective >= other.point.objective => Ok(run),
            (_, Some(Ok(run))) | (Ok(run), _) => Ok(run),
            (Err(Error::Levels { .. }), _) if near.is_some() => (self.capped_run(&scaled))
                .and_then(|run| begin(scaled.clone().adopting(&run.point.model.named)))
                .or_else(|_| whole.start(scaled, Precision::Update)),
            (Err(_), _) => whole.start(template, Precision::Update),
        }
    }

    fn capped_run(&mut self, start: &Process<E>) -> Result<Run<E>> {
        let (capped, start) = (&self.data.capped(MODEST)?, start.with_capacity(MODEST)?);
        let mut quiet = |_: &Progress| ControlFlow::Continue(());
        let mut driver = Driver::new(self.driver.settings, &mut quiet);
        let runs =
            driver.advance(capped, vec![capped.start(start, Precision::Update)?], CAPPED_UPDATES);
        self.driver.passes += driver.passes;
        Ok(runs?.remove(0))
    }
}

/// Whether an optimum is of a sort that has rivals which two starts may both miss: one on an edge or a saddle, or one that fits the
/// spacing of levels which the data tells apart, so that twice as many at half the spacing fit nearly as well.
fn has_rivals<E: Emission>(
    Point { model, counts, metric, .. }: &Point<E>,
    is_free: &[bool],
) -> bool {
    let is_free = |(name, _): (&str, _)| model.named.find(name).is_some_and(|index| is_free[index]);
    let has_spacing = |own: &Formulas| {
        own.arguments[0].reads_counter() && own.arguments[0].parameters().any(is_free)
    };
    let seen: f64 = counts.emitted.iter().map(|own| own.weight.value()).sum();
    metric.as_ref().is_some_and(|own| own.has_weak_direction() || own.dormant().next().is_some())
        || (model.rules.law.iter().flat_map(|law| &law.0).any(has_spacing)
            && counts.slopes.agreement > SHARP * seen)
}

/// Whether a point is so near an optimum that a run from it would end there: its objective is a little lower, and it is
/// within what would be a few standard errors if the runs were known.
fn is_near<E>(point: &Point<E>, optimum: &Point<E>) -> bool {
    let (own, best) = (&point.model.named, &optimum.model.named);
    let gap = |at: usize| own.domain(at).link(own.value(at)) - best.domain(at).link(best.value(at));
    let gaps =
        DVector::from_fn(
            own.len(),
            |at, _| if own.value(at) == best.value(at) { 0.0 } else { gap(at) },
        );
    (-1e-3..2.0 * own.len() as f64).contains(&(optimum.objective - point.objective))
        && gaps.dot(&(&optimum.counts.slopes.information * &gaps)) < 25.0 * own.len() as f64
}
