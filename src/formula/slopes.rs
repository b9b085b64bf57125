//! What an E-step finds out about the named parameters, on the scales of their links.

use std::collections::BTreeMap;

use nalgebra::{DMatrix, DVector};

use super::evaluate::Valued;
use super::field::Shape;

/// What the data says of one formula's value at one point. It is measured in that value's own *unit*: a factor of
/// `e` in a weight or a rate, or one standard deviation in a normal mean.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pull {
    /// The derivative of the log-probability.
    pub gradient: f64,
    /// About the curvature that it would have if the runs were known, and no less than the size of its gradient. A
    /// Newton step with it is under one unit.
    pub information: f64,
    /// The expected number of steps at which the value matters.
    pub visits: f64,
}

impl std::ops::AddAssign for Pull {
    #[inline]
    fn add_assign(&mut self, other: Pull) {
        self.gradient += other.gradient;
        self.information += other.information;
        self.visits += other.visits;
    }
}

/// The part of an extent that comes from all of a formula's points alike, visited or not.
const UNVISITED: f64 = 0.1;
/// What an exponent counts as in an extent.
const EXPONENT: f64 = 0.2;

/// Sums over formulas and their points. With `j` for the derivatives of a value in the parameters, in the value's
/// unit, the gradient sums `j` and each matrix sums `j jᵀ`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slopes {
    pub gradient: DVector<f64>,
    /// Weighed by [`Pull::information`].
    pub information: DMatrix<f64>,
    /// Summed over the observations of a law: the chance that two runs from the posterior see it from the same place.
    pub agreement: f64,
    /// The least deviation of a normal law that an observation is likely to have come from.
    pub least_spread: f64,
    /// For each list of parameters that some formula has.
    groups: BTreeMap<Vec<usize>, Group>,
}

/// Over one list of parameters: the sums by visits, those by points, and those of [exponents](Valued::exponents) by
/// formulas, each with its total weight.
type Group = [(DMatrix<f64>, f64); 3];

impl Slopes {
    pub fn zero(count: usize) -> Self {
        let (gradient, information) = (DVector::zeros(count), DMatrix::zeros(count, count));
        Slopes {
            gradient,
            information,
            agreement: 0.0,
            least_spread: f64::INFINITY,
            groups: BTreeMap::new(),
        }
    }

    pub fn merge(&mut self, other: &Slopes) {
        self.gradient += &other.gradient;
        self.information += &other.information;
        self.agreement += other.agreement;
        self.least_spread = self.least_spread.min(other.least_spread);
        other.groups.iter().for_each(|(indices, group)| self.add_group(indices, group));
    }

    /// Takes a parameter as a constant.
    pub fn forget(&mut self, index: usize) {
        self.gradient[index] = 0.0;
        self.information.row_mut(index).fill(0.0);
        self.information.column_mut(index).fill(0.0);
    }

    fn add_group(&mut self, indices: &[usize], group: &Group) {
        let Some(own) = self.groups.get_mut(indices) else {
            self.groups.insert(indices.into(), group.clone());
            return;
        };
        for ((sums, weight), (more, added)) in own.iter_mut().zip(group) {
            *sums += more;
            *weight += added;
        }
    }

    /// Adds a formula with a pull and a unit at each point of `shape`. A value with a unit of 0 is on an edge, where the
    /// pull says nothing; so the gradient is NaN in any parameter that would move it.
    pub fn add(&mut self, valued: &Valued, shape: Shape, pull: impl Fn(usize) -> (Pull, f64)) {
        let indices: Vec<usize> = valued.slopes.iter().map(|(index, _)| *index).collect();
        let (count, mut all_visits) = (indices.len(), 0.0);
        if count == 0 {
            return;
        }
        let (mut j, mut sums) = (vec![0.0; count], vec![[0.0; 3]; count * count]);
        for (at, (row, place)) in shape.points().enumerate() {
            let (Pull { gradient, information, visits }, unit) = pull(at);
            for (j, (index, slope)) in j.iter_mut().zip(&valued.slopes) {
                *j = if unit > 0.0 { slope.get(row, place) / unit } else { 0.0 };
                let is_lost = unit == 0.0 && visits > 0.0 && slope.get(row, place) != 0.0;
                self.gradient[*index] += if is_lost { f64::NAN } else { gradient * *j };
            }
            for (a, sums) in j.iter().zip(sums.chunks_exact_mut(count)) {
                for (b, sums) in j.iter().zip(sums) {
                    let weights = [information, visits, 1.0];
                    sums.iter_mut().zip(weights).for_each(|(sum, w)| *sum += w * a * b);
                }
            }
            all_visits += visits;
        }
        let matrix = |k: usize| DMatrix::from_fn(count, count, |a, b| sums[a * count + b][k]);
        spread(&mut self.information, &indices, &matrix(0));
        let (mut exponents, own) =
            (DMatrix::zeros(count, count), |index| indices.iter().position(|&at| at == index));
        for &(a, b, mean) in &valued.exponents {
            own(a).zip(own(b)).into_iter().for_each(|cell| exponents[cell] += mean);
        }
        self.add_group(
            &indices,
            &[(matrix(1), all_visits), (matrix(2), shape.len() as f64), (exponents, 1.0)],
        );
    }

    /// The mean of `j jᵀ`. A step `d` of the parameters moves the formulas by about `√(dᵀ extent d)` of their units, and
    /// their exponents by twice that at most.
    pub fn extent(&self) -> DMatrix<f64> {
        self.total(|[(visited, visits), (all, points), (exponents, formulas)]| {
            visited * ((1.0 - UNVISITED) / visits.max(1e-100))
                + all * (UNVISITED / points.max(1.0))
                + exponents * (EXPONENT / formulas)
        })
    }

    /// The mean of `j jᵀ` alone. A direction in which it is 0 changes no formula at all.
    pub fn effect(&self) -> DMatrix<f64> {
        self.total(|[_, (all, points), _]| all / points.max(1.0))
    }

    /// The sum of `j jᵀ` by [`Pull::visits`].
    pub fn exposure(&self) -> DMatrix<f64> {
        self.total(|[(visited, _), ..]| visited.clone())
    }

    fn total(&self, part: impl Fn(&Group) -> DMatrix<f64>) -> DMatrix<f64> {
        let mut total = DMatrix::zeros(self.gradient.len(), self.gradient.len());
        self.groups.iter().for_each(|(indices, group)| spread(&mut total, indices, &part(group)));
        total
    }
}

/// Adds a matrix over some of the parameters to one over all.
fn spread(all: &mut DMatrix<f64>, indices: &[usize], part: &DMatrix<f64>) {
    for (a, &row) in indices.iter().enumerate() {
        indices.iter().enumerate().for_each(|(b, &column)| all[(row, column)] += part[(a, b)]);
    }
}
