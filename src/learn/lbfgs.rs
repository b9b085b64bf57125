//! Quasi-Newton acceleration.
//!
//! The counts of an E-step are the objective's gradient, so L-BFGS costs no more an update than EM.
//! It works on the square roots of the probabilities, where an optimum at zero is an ordinary one,
//! and starts from the curvature that EM assumes, so with no history its step is EM's. Named
//! parameters follow the roots, on the scales of their links.

use std::collections::VecDeque;

use super::metric::Metric;
use super::problem::{FreeRow, Point, Problem};
use crate::{Emission, Scalar};

/// Past steps remembered.
const MEMORY: usize = 20;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(to: &mut [f64], factor: f64, other: &[f64]) {
    to.iter_mut().zip(other).for_each(|(to, other)| *to += factor * other);
}

#[derive(Default)]
pub(super) struct Lbfgs {
    /// Signed roots of the parameters, up to a factor for each row; zero where not free.
    roots: Vec<f64>,
    gradient: Vec<f64>,
    /// The inverse of EM's curvature: in each root, and in the named parameters.
    reach: Vec<f64>,
    metric: Option<Metric>,
    /// Each past step, with the fall of the gradient along it.
    steps: VecDeque<(Vec<f64>, Vec<f64>)>,
    /// How much further than EM's the steps should go in directions that are not remembered.
    boldness: f64,
}

impl Lbfgs {
    /// Notes that the run is now at `point`, having aimed for `roots` if it took a proposal.
    pub fn arrive<E: Emission>(
        &mut self,
        problem: &Problem,
        point: &Point<E>,
        aimed: Option<Vec<f64>>,
    ) {
        let values = point.model.values();
        let guide = aimed.as_ref().unwrap_or(&self.roots);
        let [mut roots, mut gradient, mut reach] = [(); 3].map(|()| vec![0.0; values.len()]);
        for row in problem.free_rows(&values) {
            let guide = |index: usize| guide.get(index).copied().unwrap_or(0.0);
            let seen = |index: usize| problem.count(&point.counts, index).value();
            let blank =
                |index: usize| point.acceptance.as_ref().map_or(0.0, |a| a.counts[index].value());
            let sum =
                |term: &dyn Fn(usize) -> f64| row.indices.iter().map(|&i| term(i)).sum::<f64>();
            let norm =
                Some(sum(&|i| guide(i).powi(2))).filter(|norm| norm.is_normal()).unwrap_or(1.0);
            let (all_seen, all_blank) = (sum(&seen), sum(&blank));
            for &index in &row.indices {
                let root = (values[index] / row.mass * norm).sqrt().copysign(guide(index));
                roots[index] = root;
                if all_seen > 0.0 {
                    let net = (seen(index) - blank(index)) / root;
                    gradient[index] = 2.0 * (net - root * (all_seen - all_blank) / norm);
                    reach[index] = 0.5 / (seen(index) / root / root + (all_seen + 1e-3) / norm);
                }
            }
        }
        let named = &point.model.named;
        for (index, &is_free) in problem.priors.is_free.iter().enumerate() {
            roots.push(if is_free { named.domain(index).link(named.value(index)) } else { 0.0 });
            gradient.push(if is_free { point.counts.slopes.gradient[index] } else { 0.0 });
        }
        (self.reach, self.metric) = (reach, point.metric.clone());
        if self.roots.is_empty() {
            self.boldness = 1.0;
        } else {
            let (mut step, mut fall) = (roots.clone(), self.gradient.clone());
            add_scaled(&mut step, -1.0, &self.roots);
            add_scaled(&mut fall, -1.0, &gradient);
            let curvature = dot(&step, &fall);
            let (of_roots, of_named) = fall.split_at(self.reach.len());
            let size = of_roots
                .iter()
                .zip(&self.reach)
                .map(|(fall, reach)| fall * fall * reach)
                .sum::<f64>()
                + self
                    .metric
                    .as_ref()
                    .map_or(0.0, |own| dot(of_named, own.step(of_named).as_slice()));
            if curvature > 0.0 && curvature.is_finite() && size.is_normal() {
                self.boldness = (curvature / size).clamp(1.0, 1e3);
                self.steps.truncate(MEMORY - 1);
                self.steps.push_front((step, fall));
            } else {
                self.boldness = (2.0 * self.boldness).min(1e3);
            }
        }
        (self.roots, self.gradient) = (roots, gradient);
    }

    /// Takes over another's history.
    pub fn inherit(&mut self, other: Lbfgs) {
        (self.steps, self.boldness) = (other.steps, other.boldness);
    }

    /// Drops the history, after a proposal that failed.
    pub fn forget(&mut self) {
        self.steps.clear();
        self.boldness = 1.0;
    }

    /// The proposed step and the objective's slope along it, once there is a history.
    pub fn direction(&self) -> Option<(Vec<f64>, f64)> {
        let (mut direction, mut parts) = (self.gradient.clone(), Vec::new());
        for (step, fall) in &self.steps {
            parts.push(dot(step, &direction) / dot(step, fall));
            add_scaled(&mut direction, -parts[parts.len() - 1], fall);
        }
        direction.iter_mut().zip(&self.reach).for_each(|(d, reach)| *d *= self.boldness * reach);
        if let Some(metric) = &self.metric {
            let named = &mut direction[self.reach.len()..];
            named.copy_from_slice((metric.step(named) * self.boldness).as_slice());
        }
        for ((step, fall), part) in self.steps.iter().zip(parts).rev() {
            let factor = part - dot(fall, &direction) / dot(step, fall);
            add_scaled(&mut direction, factor, step);
        }
        let slope = dot(&direction, &self.gradient);
        let has_history = !self.steps.is_empty() || self.boldness > 1.0;
        (has_history && slope > 0.0 && slope.is_finite()).then_some((direction, slope))
    }

    /// Moves `values` a `length` along a direction, and gives the roots aimed for.
    pub fn step(
        &self,
        rows: &[FreeRow],
        direction: &[f64],
        length: f64,
        values: &mut [f64],
    ) -> Vec<f64> {
        let mut roots = self.roots.clone();
        add_scaled(&mut roots, length, direction);
        // A row with no counts keeps its values.
        for row in rows.iter().filter(|row| row.indices.iter().any(|&i| self.reach[i] > 0.0)) {
            let square = |&index: &usize| roots[index].powi(2).clamp(1e-300, 1e300).to_scaled();
            row.assign(values, row.indices.iter().map(square));
        }
        roots
    }
}
