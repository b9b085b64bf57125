//! Where the named parameters of random starts are drawn.

use nalgebra::DVector;
use rand::{Rng, RngExt};

use super::metric::Metric;
use super::problem::Point;
use crate::Result;
use crate::formula::Named;

/// Values that starts are drawn around, about one [unit](crate::formula::Pull) away in each direction.
pub(super) struct Centre {
    named: Named,
    metric: Metric,
    /// Those of its packed column.
    pub levels: usize,
}

impl Centre {
    /// `None` if no named parameter is free.
    pub fn of<E>(point: &Point<E>) -> Option<Self> {
        Some(Centre {
            named: point.model.named.clone(),
            metric: point.metric.clone()?,
            levels: point.counts.levels,
        })
    }

    pub fn draw(&self, rng: &mut dyn Rng) -> Result<Named> {
        let (basis, mut normal) =
            (&self.metric.basis, || rng.sample::<f64, _>(rand_distr::StandardNormal));
        let mut steps = basis * DVector::from_fn(basis.ncols(), |_, _| normal());
        self.metric.dormant().for_each(|index| steps[index] += normal());
        self.named.moved(steps.as_slice())
    }
}
