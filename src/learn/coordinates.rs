//! All of a model's free numbers as one vector of real coordinates: the links of its named parameters, and then the
//! logarithm of each free probability over the highest of its row.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::metric::Metric;
use super::problem::{FreeRow, Point, Problem};
use crate::{Emission, Process, Result, Scalar};

pub(super) struct Coordinates {
    named: usize,
    /// Each with its coordinates, one for each entry. That of its highest entry is not free.
    pub rows: Vec<(FreeRow, Range<usize>)>,
    pub is_free: Vec<bool>,
}

impl Coordinates {
    pub fn new<E: Emission>(problem: &Problem, model: &Process<E>) -> Self {
        let (values, mut is_free, mut rows) =
            (model.values(), problem.priors.is_free.clone(), Vec::new());
        for row in problem.free_rows(&values).into_iter().filter(|row| row.indices.len() > 1) {
            let highest = row.indices.iter().max_by(|&&a, &&b| values[a].total_cmp(&values[b]));
            let first = is_free.len();
            is_free.extend(row.indices.iter().map(|index| Some(index) != highest));
            rows.push((row, first..is_free.len()));
        }
        Coordinates { named: model.named.len(), rows, is_free }
    }

    pub fn len(&self) -> usize {
        self.is_free.len()
    }

    pub fn moved<E: Emission>(
        &self,
        model: &Process<E>,
        step: &DVector<f64>,
    ) -> Result<Process<E>> {
        let mut values = model.values();
        for (row, coordinates) in &self.rows {
            let moved = row
                .indices
                .iter()
                .zip(coordinates.clone())
                .map(|(&index, at)| model.value(index) * step[at].exp());
            let factor = row.mass / moved.clone().sum::<f64>();
            row.indices
                .iter()
                .zip(moved)
                .for_each(|(&index, value)| values[index] = value * factor);
        }
        model.with_values(&values, &model.emission)?.moved(&step.as_slice()[..self.named])
    }

    pub fn gradient<E: Emission>(&self, problem: &Problem, point: &Point<E>) -> DVector<f64> {
        let mut gradient = point.counts.slopes.gradient.clone().resize_vertically(self.len(), 0.0);
        let blank =
            |index: usize| point.acceptance.as_ref().map_or(0.0, |own| own.counts[index].value());
        let net = |&index: &usize| problem.count(&point.counts, index).value() - blank(index);
        for (row, coordinates) in &self.rows {
            let all: f64 = row.indices.iter().map(net).sum();
            for (index, at) in row.indices.iter().zip(coordinates.clone()) {
                gradient[at] = net(index) - all * point.model.value(*index) / row.mass;
            }
        }
        gradient
    }

    /// A metric whose idle directions are those of named parameters that only act together, however small one of them is.
    pub fn redundancy<E: Emission>(&self, problem: &Problem, point: &Point<E>) -> Metric {
        let effect = point.counts.slopes.effect().resize(self.len(), self.len(), 0.0);
        let is_free: Vec<bool> = (0..self.len())
            .map(|at| at < self.named && self.is_free[at] && !problem.priors.has_prior(at))
            .collect();
        Metric::new(effect.clone(), &effect, &is_free)
    }

    /// The metric at a point, and how far each direction there is from being merely unvisited: its
    /// [exposure](crate::formula::Slopes::exposure), and more for a parameter that is fading out of a sum.
    pub fn metric<E: Emission>(
        &self,
        problem: &Problem,
        point: &Point<E>,
    ) -> (Metric, DMatrix<f64>) {
        let slopes = &point.counts.slopes;
        let [mut extent, mut information, mut exposure] =
            [slopes.extent(), slopes.information.clone(), slopes.exposure()]
                .map(|matrix| matrix.resize(self.len(), self.len(), 0.0));
        for (row, coordinates) in &self.rows {
            let visits: f64 =
                row.indices.iter().map(|&index| problem.count(&point.counts, index).value()).sum();
            let share =
                |at: usize| point.model.value(row.indices[at - coordinates.start]) / row.mass;
            for a in coordinates.clone() {
                (extent[(a, a)], exposure[(a, a)]) = (1.0, visits);
                for b in coordinates.clone() {
                    information[(a, b)] = visits * share(a) * (f64::from(a == b) - share(b));
                }
            }
        }
        let metric = problem.priors.metric(extent, &information, &self.is_free);
        // Its gradient shrinks as it does, and its information as its square.
        for (at, (slope, unit)) in slopes.gradient.iter().zip(&metric.units).enumerate() {
            exposure[(at, at)] +=
                f64::from(slope.abs() > 10.0 * information[(at, at)] * unit) / (unit * unit);
        }
        (metric, exposure)
    }
}
