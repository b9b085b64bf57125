//! The scale of steps in real parameters, which does not depend on the units of the inputs or on how they are combined.

use nalgebra::{DMatrix, DVector};

/// Parameters whose effects are as nearly dependent as this are taken as dependent.
const DEPENDENT: f64 = 1e-13;

/// The eigenvalues and the eigenvectors of a symmetric matrix, which may have no rows. There are none if it is not finite.
pub(super) fn eigen(matrix: DMatrix<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let (size, is_sound) = (matrix.nrows(), matrix.iter().all(|entry| entry.is_finite()));
    let found =
        (size > 0 && is_sound).then(|| matrix.try_symmetric_eigen(f64::EPSILON, 1000 * size));
    found.flatten().map_or_else(
        || (DVector::zeros(0), DMatrix::zeros(size, 0)),
        |eigen| (eigen.eigenvalues, eigen.eigenvectors),
    )
}

/// Some columns of a matrix.
pub(super) fn columns(matrix: &DMatrix<f64>, is_kept: impl Fn(usize) -> bool) -> DMatrix<f64> {
    matrix.select_columns(&(0..matrix.ncols()).filter(|&at| is_kept(at)).collect::<Vec<_>>())
}

/// Directions in the free parameters, each a column.
#[derive(Clone, Debug)]
pub(super) struct Metric {
    /// Each moves the model by one [unit](crate::formula::Pull). They are orthogonal in both the extent and the information.
    pub basis: DMatrix<f64>,
    /// The information along each.
    pub information: DVector<f64>,
    /// What a step takes it to be.
    damped: DVector<f64>,
    /// The directions that change nothing. Each moves its parameters by about what would be a unit of each alone.
    pub idle: DMatrix<f64>,
    /// The step of each parameter alone that moves the model by one unit.
    pub units: DVector<f64>,
    pub extent: DMatrix<f64>,
}

impl Metric {
    pub fn new(extent: DMatrix<f64>, information: &DMatrix<f64>, is_free: &[bool]) -> Self {
        let unit = |at: usize| {
            Some(extent[(at, at)].sqrt().recip()).filter(|u| u.is_normal()).unwrap_or(1.0)
        };
        let units = DVector::from_fn(is_free.len(), |at, _| unit(at));
        let free = columns(&DMatrix::from_diagonal(&units), |at| is_free[at]);
        let (sizes, directions) = eigen(free.tr_mul(&extent) * &free);
        let mut directions = free * directions;
        let idle = columns(&directions, |at| sizes[at] <= DEPENDENT);
        directions.column_iter_mut().zip(&sizes).for_each(|(mut own, size)| own /= size.sqrt());
        let basis = columns(&directions, |at| sizes[at] > DEPENDENT);
        let (information, turn) = eigen(basis.tr_mul(information) * &basis);
        let information = information.map(|own| own.max(0.0));
        Metric {
            basis: basis * turn,
            damped: information.clone(),
            information,
            idle,
            units,
            extent,
        }
    }

    /// The metric in which the step of this gradient is at most a unit in each direction, and far less in one that
    /// gains under `least`.
    pub fn damped(self, gradient: &DVector<f64>, least: f64) -> Self {
        let damp = |information: f64, slope: f64| information.max(slope.abs()) + least.max(1e-9);
        Metric { damped: self.information.zip_map(&self.basis.tr_mul(gradient), damp), ..self }
    }

    /// The free parameters that have no effect here, though they may have elsewhere, as a factor of 0 has none.
    pub fn dormant(&self) -> impl Iterator<Item = usize> {
        (0..self.units.len())
            .filter(|&at| self.extent[(at, at)] == 0.0 && self.idle.row(at).norm() > 0.5)
    }

    /// Whether some direction has less information than one event gives, as on the way to an edge.
    pub fn has_weak_direction(&self) -> bool {
        self.information.iter().any(|&information| information < 1.0)
    }

    /// The Newton step for this gradient, were the runs known.
    pub fn step(&self, gradient: &[f64]) -> DVector<f64> {
        let along = self.basis.tr_mul(&DVector::from_column_slice(gradient));
        &self.basis * along.component_div(&self.damped)
    }

    /// How many units a step moves the model by.
    pub fn length(&self, step: &[f64]) -> f64 {
        let step = DVector::from_column_slice(step);
        step.dot(&(&self.extent * &step)).max(0.0).sqrt()
    }
}
