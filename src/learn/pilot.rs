//! The first run of a search with named parameters.
//!
//! Nothing is known beforehand of their scale. So a *pilot* climbs from the template, and the other starts are drawn around
//! where it ends, or around the template with its law brought to the scale of the data.

use std::ops::ControlFlow;

use nalgebra::DVector;

use super::centre::{Centre, scaled_to_data};
use super::data::Data;
use super::driver::Driver;
use super::emitted::Emitted;
use super::expect::Precision;
use super::metric::Metric;
use super::outcome::Progress;
use super::problem::Point;
use super::run::{Run, TrainingProblem};
use super::starts::Start;
use crate::emission::Formulas;
use crate::{Emission, Error, Model, Process, Result, Scalar, Sequence};

/// The most updates of a pilot before other starts are drawn, and of a run under a low capacity.
const UPDATES: usize = 100;
const CAPPED_UPDATES: usize = 30;
/// A packed column that is near this many levels is cheap.
const MODEST: usize = 36;
/// Levels are told apart if two runs from the posterior agree more often than this: a deviation of about 0.9.
const SHARP: f64 = 0.3;

pub(super) struct Scout<'a, 'd, E: Emission, Q, S> {
    pub driver: &'a mut Driver<'d>,
    pub data: &'a Data<'d, E, Q, S>,
    pub whole: &'a TrainingProblem<'d, E>,
    /// The first start, which has the template's named parameters.
    pub first: Start<E>,
}

impl<'d, E: Emission + 'd, Q: Sequence<E::Observation>, S: Scalar> Scout<'_, 'd, E, Q, S> {
    /// The pilot's run, and the centres of the other starts. There are none if the search is over.
    pub fn explore(mut self, restarts: usize) -> Result<(Run<E>, Vec<Centre>)> {
        self.driver.waiting = restarts - 1;
        let first = vec![self.first_run()?];
        let pilot = self.driver.advance(self.whole, first, UPDATES)?.remove(0);
        let is_open = |driver: &Driver| restarts > 1 && !driver.is_interrupted;
        let centre = Centre::of(&pilot.point)
            .filter(|own| is_open(self.driver) && !self.confirms(&pilot, own, restarts));
        let Some(centre) = centre.filter(|_| is_open(self.driver)) else {
            self.driver.waiting = 0;
            return Ok((pilot, Vec::new()));
        };
        // If there is no second centre, the first serves all starts.
        let near = (Precision::Update, Some(pilot.point.counts.levels.max(MODEST)));
        let fresh = self.scaled_start().and_then(|start| self.whole.point(start, None, near));
        self.driver.passes += 1.0;
        Ok((pilot, [centre].into_iter().chain(fresh.ok().as_ref().and_then(Centre::of)).collect()))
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

    /// The first start, with its law brought to the scale of the data.
    fn scaled_start(&self) -> Result<Process<E>> {
        let (Data { template, observed, .. }, is_free) =
            (self.data, &self.whole.problem.priors.is_free);
        Ok(self.first.model.clone().adopting(&scaled_to_data(template, observed, is_free)?))
    }

    /// A run from the template. If that needs a great many levels, its values may be of the wrong scale. So the scaled
    /// start is tried first, and then where that climbs to under a low capacity.
    fn first_run(&mut self) -> Result<Run<E>> {
        let (whole, model) = (self.whole, self.first.model.clone());
        let modest = |model: Process<E>| whole.start_near(model, (Precision::Update, Some(MODEST)));
        match modest(model.clone()) {
            Err(Error::Levels { .. }) => (self.scaled_start().and_then(modest))
                .or_else(|_| modest(model.clone().adopting(&self.capped_run()?.point.model.named)))
                .or_else(|_| whole.start(model, Precision::Update)),
            run => run,
        }
    }

    fn capped_run(&mut self) -> Result<Run<E>> {
        let (capped, start) =
            (&self.data.capped(MODEST)?, self.scaled_start()?.with_capacity(MODEST)?);
        let mut quiet = |_: &Progress| ControlFlow::Continue(());
        let mut driver = Driver::new(self.driver.settings, &mut quiet);
        let runs =
            driver.advance(capped, vec![capped.start(start, Precision::Update)?], CAPPED_UPDATES);
        self.driver.passes += driver.passes;
        Ok(runs?.remove(0))
    }
}

/// Whether an optimum is of a sort that has rivals which two starts may both miss: one on an edge, or one that fits the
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
    metric.as_ref().is_some_and(Metric::has_weak_direction)
        || (model.rules.law.as_ref().is_some_and(has_spacing)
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
