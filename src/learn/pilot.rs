//! Where the named parameters of random starts are drawn.
//!
//! Nothing is known beforehand of their scale. So a *pilot* run climbs from the template first, and starts are drawn
//! about one [unit](crate::formula::Pull) away from where it ends, or from where it began.

use nalgebra::DVector;
use rand::{Rng, RngExt};

use super::metric::Metric;
use super::problem::Point;
use crate::formula::Named;
use crate::{Emission, Group, Process, Result};

pub(super) struct Pilot {
    /// The template's values, but for those that only the emission has.
    began: Named,
    ended: Named,
    metric: Metric,
}

impl Pilot {
    /// `None` if no named parameter is free.
    pub fn new<E: Emission>(template: &Process<E>, point: &Point<E>) -> Option<Self> {
        let (ended, mut began) = (point.model.named.clone(), point.model.named.clone());
        for index in
            [Group::Initial, Group::Transitions].into_iter().flat_map(|own| template.named_in(own))
        {
            began.set(index, template.named.value(index)).ok()?;
        }
        Some(Pilot { began, ended, metric: point.metric.clone()? })
    }

    /// The values of a start with this number.
    pub fn draw(&self, start: usize, rng: &mut dyn Rng) -> Result<Named> {
        let basis = &self.metric.basis;
        let steps = DVector::from_fn(basis.ncols(), |_, _| rng.sample(rand_distr::StandardNormal));
        if start.is_multiple_of(2) { &self.began } else { &self.ended }
            .moved((basis * steps).as_slice())
    }
}

/// Whether a point is so near an optimum that a run from it would end there: its objective is a little lower, and it is
/// within what would be a few standard errors if the runs were known.
pub(super) fn is_near<E>(point: &Point<E>, optimum: &Point<E>) -> bool {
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
