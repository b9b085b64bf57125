//! The observed information: the curvature of the objective, from differences of its exact gradient.
//!
//! Each direction is measured in [units](crate::formula::Pull). One is *open* if the data does not pin it down to
//! within ten units, or if the objective still rises a good part of a unit away but by next to nothing, as it does on the
//! way to a rate of 0. If less than one expected event bears on an open direction, though runs come by far more often
//! where such events could happen, the estimate has gone to an edge. Otherwise it is not identified.

use nalgebra::{DMatrix, DVector};

use super::coordinates::Coordinates;
use super::expect::Precision;
use super::metric::{Metric, columns, eigen};
use super::problem::Point;
use super::run::TrainingProblem;
use crate::{Emission, Error, Process, Result, parallel};

/// The steps of a forward difference and of a central one, in units.
const FORWARD: [f64; 2] = [0.0, 1e-6];
const CENTRAL: [f64; 2] = [-1e-5, 1e-5];
/// Forward differences will do if each curvature is at least this share of the complete information.
const CLEAR: f64 = 1e-3;
/// The information under which a direction is open.
pub(super) const FLAT: f64 = 0.01;
/// The share of the complete information that is within the error of the differences.
const NOISE: f64 = 1e-8;
/// On an edge there are this many visits for each event, at least.
const RARE: f64 = 100.0;
/// The most Newton steps towards the optimum. What gradient is left bends a ridge, and can hide it.
const POLISHES: usize = 3;

/// Directions in the [`Coordinates`], each a column.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Information {
    /// The covariance is this times its transpose.
    pub errors: DMatrix<f64>,
    /// The open directions that lead to an edge, and the others, each one unit long.
    pub edges: DMatrix<f64>,
    pub ridges: DMatrix<f64>,
    /// Those of the [redundancy](Coordinates::redundancy).
    pub idle: DMatrix<f64>,
    pub units: DVector<f64>,
}

/// The principal directions of the curvature at a point, with the curvature and the slope along each.
struct Axes {
    directions: DMatrix<f64>,
    curvatures: DVector<f64>,
    slopes: DVector<f64>,
    /// The information along each if the runs were known.
    complete: DVector<f64>,
}

impl Axes {
    fn is_open(&self, at: usize) -> bool {
        let curvature = self.curvatures[at];
        curvature < FLAT.max(NOISE * self.complete[at])
            || (curvature < 1.0 && self.slopes[at].abs() > 0.2 * curvature)
    }

    /// Whether the errors of forward differences can change no verdict.
    fn is_clear(&self) -> bool {
        let noise = 1e-8 * self.complete.sum();
        self.curvatures
            .iter()
            .zip(&self.complete)
            .all(|(own, all)| *own >= CLEAR * all || all + noise < 0.1 * FLAT)
    }

    /// The Newton step in the directions that are not open, and what it would gain.
    fn step(&self) -> (DVector<f64>, f64) {
        let length =
            |at: usize| if self.is_open(at) { 0.0 } else { self.slopes[at] / self.curvatures[at] };
        let lengths = DVector::from_fn(self.slopes.len(), |at, _| length(at));
        (&self.directions * &lengths, 0.5 * lengths.dot(&self.slopes))
    }

    /// Whether the gradient is large enough to account for some of the curvature.
    fn is_blurred(&self) -> bool {
        let firm = (0..self.slopes.len()).filter(|&at| !self.is_open(at));
        let slope = firm.map(|at| self.slopes[at].powi(2)).sum::<f64>().sqrt();
        slope > 0.1 * FLAT
            && self.curvatures.iter().any(|own| (0.5 * FLAT..10.0 * slope).contains(&own.abs()))
    }
}

impl<E: Emission> TrainingProblem<'_, E> {
    fn near(&self, point: &Point<E>, model: Result<Process<E>>) -> Result<Point<E>> {
        self.point(model?, None, (Precision::Update, Some(point.counts.levels)))
    }

    fn axes(
        &self,
        coordinates: &Coordinates,
        point: &Point<E>,
        metric: &Metric,
        steps: [f64; 2],
    ) -> Result<Axes> {
        let basis = &metric.basis;
        let gradient = |at: &Point<E>| basis.tr_mul(&coordinates.gradient(&self.problem, at));
        // A parameter that is a great many units from 0 needs a longer step, or rounding takes it.
        let named = &point.model.named;
        let far = (0..named.len())
            .map(|at| named.domain(at).link(named.value(at)).abs() / metric.units[at]);
        let far = far.filter(|far| far.is_finite()).fold(0.0, f64::max);
        let steps = steps.map(|step| step * (1e-5 * far).clamp(1.0, 1e4));
        let aside = |number: usize| match steps[number % 2] {
            0.0 => Ok(gradient(point)),
            step => {
                let model = coordinates.moved(&point.model, &(basis.column(number / 2) * step));
                self.near(point, model).map(|own| gradient(&own))
            }
        };
        let all = parallel::try_map(2 * basis.ncols(), &aside)?;
        let fall = |a: usize, b: usize| (all[2 * a][b] - all[2 * a + 1][b]) / (steps[1] - steps[0]);
        // Of the two estimates of an entry, the less noisy is that of the gradient with less information.
        let entry = |a: usize, b: usize| {
            if (metric.information[b], b) < (metric.information[a], a) {
                fall(a, b)
            } else {
                fall(b, a)
            }
        };
        let (curvatures, turn) = eigen(DMatrix::from_fn(basis.ncols(), basis.ncols(), entry));
        Error::check_size("the curvature of the objective", basis.ncols(), curvatures.len())?;
        let complete = turn.map(|own| own * own).tr_mul(&metric.information);
        Ok(Axes {
            directions: basis * &turn,
            curvatures,
            slopes: turn.tr_mul(&gradient(point)),
            complete,
        })
    }

    /// The information at a point, which must be a maximum.
    pub(super) fn information(
        &self,
        coordinates: &Coordinates,
        mut point: Point<E>,
    ) -> Result<Information> {
        let refusal = || {
            let reason = "it is not at a maximum of this objective on this data; `refine` it with the same settings first";
            Error::invalid("the model", reason)
        };
        let mut polishes = 0;
        loop {
            let (metric, exposure) = coordinates.metric(&self.problem, &point);
            let rough = (polishes == 0)
                .then(|| self.axes(coordinates, &point, &metric, FORWARD))
                .transpose()?;
            let axes = rough
                .filter(Axes::is_clear)
                .map_or_else(|| self.axes(coordinates, &point, &metric, CENTRAL), Ok)?;
            let (step, gain) = axes.step();
            if polishes == 0 && gain > 0.5 + 100.0 * self.least_gain {
                return Err(refusal());
            }
            let may_polish = polishes < POLISHES && axes.is_blurred();
            let next =
                may_polish.then(|| self.near(&point, coordinates.moved(&point.model, &step)));
            if let Some(Ok(next)) = next
                && next.objective >= point.objective - 1e-13 * point.objective.abs()
            {
                (point, polishes) = (next, polishes + 1);
                continue;
            }
            let rises = |at: usize| {
                axes.is_open(at)
                    && (axes.curvatures[at] < -1.0
                        || axes.slopes[at].abs() > 1.0 + 100.0 * self.least_gain)
            };
            return if (0..axes.slopes.len()).any(rises) {
                Err(refusal())
            } else {
                Ok(Information::new(
                    &axes,
                    &metric,
                    &exposure,
                    coordinates.redundancy(&self.problem, &point),
                ))
            };
        }
    }
}

impl Information {
    fn new(axes: &Axes, metric: &Metric, exposure: &DMatrix<f64>, redundancy: Metric) -> Self {
        let mut errors = axes.directions.clone();
        errors
            .column_iter_mut()
            .zip(&axes.curvatures)
            .for_each(|(mut own, curvature)| own /= curvature.sqrt());
        // Open directions have about the same curvature, so they come mixed. Two more measures sort them out.
        let open = columns(&axes.directions, |at| axes.is_open(at));
        let along = metric.basis.tr_mul(&metric.extent) * &open;
        let (events, turn) =
            eigen(along.tr_mul(&DMatrix::from_diagonal(&metric.information)) * &along);
        let open = open * turn;
        let (quiet, busy) =
            (columns(&open, |at| events[at] < 1.0), columns(&open, |at| events[at] >= 1.0));
        let rare = DVector::from_vec(events.iter().copied().filter(|&own| own < 1.0).collect());
        let (visits, turn) =
            eigen(quiet.tr_mul(exposure) * &quiet - DMatrix::from_diagonal(&rare) * RARE);
        let quiet = quiet * turn;
        let unvisited = columns(&quiet, |at| visits[at] < 0.5);
        let mut ridges =
            busy.resize_horizontally(open.ncols() - quiet.ncols() + unvisited.ncols(), 0.0);
        ridges.columns_mut(open.ncols() - quiet.ncols(), unvisited.ncols()).copy_from(&unvisited);
        Information {
            errors: columns(&errors, |at| !axes.is_open(at)),
            edges: columns(&quiet, |at| visits[at] >= 0.5),
            ridges,
            idle: redundancy.idle,
            units: redundancy.units,
        }
    }
}
