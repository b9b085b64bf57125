//! The least covariance that learning gives several measurements.

use nalgebra::{DMatrix, DVector};

use super::floor::{Floor, floor_of_constant};
use crate::Result;
use crate::law::{LARGEST, Multivariate, Spread};

/// No direction's variance falls under this share of the square of the least range that holds a twentieth of each coordinate's
/// values. That is the same for all states, so none gains by being narrow where columns repeat each other.
const FLATTEST: f64 = 1e-7;
/// Nor under this share of a state's own variances, where rounding would decide it.
const ROUNDING: f64 = 1e-12;

/// For each coordinate, its floor and its part of the flattest covariance.
#[derive(Clone, Debug)]
pub(super) struct Floors(Vec<(Floor, f64)>);

impl Floors {
    pub fn unknown(dimensions: usize) -> Self {
        Floors(vec![(Floor::Unknown, 0.0); dimensions])
    }

    pub fn given(dimensions: usize, floor: f64) -> Result<Self> {
        Ok(Floors(vec![(Floor::given(floor)?, 0.0); dimensions]))
    }

    /// For a fit, given each coordinate's values in the order of time.
    pub fn adapt(&self, values: impl Fn(usize) -> Vec<f64>) -> Self {
        let one = |(at, (floor, _)): (usize, &(Floor, f64))| {
            let mut values = values(at);
            let floor = floor.adapt(&values);
            values.sort_unstable_by(f64::total_cmp);
            values.dedup();
            let ranges =
                values.windows(2 + values.len() / 20).map(|some| some[some.len() - 1] - some[0]);
            let range = ranges.reduce(f64::min).filter(|_| !matches!(floor, Floor::Given(_)));
            (floor, FLATTEST * range.unwrap_or(0.0).powi(2))
        };
        Floors(self.0.iter().enumerate().map(one).collect())
    }

    pub fn release(&self) -> Self {
        Floors(self.0.iter().map(|(floor, _)| (floor.release(), 0.0)).collect())
    }

    /// For points of this spread: the floor of each variance, and those that hold in every direction. Rounding to a step adds
    /// a twelfth of its square in each, which is a third of a variance's floor.
    fn of(&self, spread: &Spread) -> [DVector<f64>; 2] {
        let variances = spread.variances();
        let one = |at: usize, share: f64| match (&self.0[at], spread.mean[at]) {
            ((Floor::Given(floor), _), _) => *floor,
            ((Floor::Unknown, _), _) if variances[at] > 0.0 => LARGEST.powi(-2),
            ((floor, flattest), mean) => {
                (share * floor.at(mean).unwrap_or(floor_of_constant(mean))).max(*flattest)
            }
        };
        [1.0, 1.0 / 3.0].map(|share| {
            DVector::from_fn(self.0.len(), |at, _| one(at, share).max(ROUNDING * variances[at]))
        })
    }

    /// The spread raised to the floors; `None` if it is above them.
    pub fn raise(&self, spread: &Spread) -> Option<Spread> {
        raised_to(spread, &self.of(spread))
    }

    /// A distribution that fits points of the spread `new` no worse than `old` does, and whether it is on the floors. If `old` is under
    /// them, they may have to be lowered to meet it.
    pub fn fitted(&self, old: &Multivariate, new: Spread) -> (Spread, bool) {
        let floors = self.of(&new);
        let Some(raised) = raised_to(&new, &floors) else { return (new, false) };
        let lowered = || {
            let [own, all] = &floors;
            let least = (!new.is_diagonal())
                .then(|| by_floors(&old.spread, all).try_symmetric_eigen(f64::EPSILON, 10_000));
            let share = least.flatten().map_or(1.0, |own| own.eigenvalues.min());
            let all = all * if share < 0.99 { share } else { 1.0 };
            raised_to(&new, &[own.inf(&old.spread.variances()), all]).unwrap_or(new.clone())
        };
        let gains = |own: &Spread| {
            Multivariate::new(own.clone())
                .is_some_and(|own| own.mean_log_density(&new) >= old.mean_log_density(&new))
        };
        let best = Some(raised).filter(gains).or_else(|| Some(lowered()).filter(gains));
        (
            best.unwrap_or_else(|| Spread {
                mean: new.mean.clone(),
                covariance: old.spread.covariance.clone(),
            }),
            true,
        )
    }
}

/// A full covariance in the units in which the floors are 1.
fn by_floors(spread: &Spread, floors: &DVector<f64>) -> DMatrix<f64> {
    let roots = floors.map(f64::sqrt);
    spread.covariance.component_div(&(&roots * roots.transpose()))
}

/// `None` if it is above the floors. In the units of those of `all` directions, the likeliest covariance above them has the spread's
/// eigenvectors, and no eigenvalue under 1. Then each variance is raised to its `own`.
fn raised_to(spread: &Spread, [own, all]: &[DVector<f64>; 2]) -> Option<Spread> {
    let Spread { mean, mut covariance } = spread.clone();
    if !spread.is_diagonal() && (&covariance - DMatrix::from_diagonal(all)).cholesky().is_none() {
        let eigen = by_floors(spread, all).try_symmetric_eigen(f64::EPSILON, 10_000)?;
        for (value, vector) in eigen.eigenvalues.iter().zip(eigen.eigenvectors.column_iter()) {
            let direction = vector.component_mul(&all.map(f64::sqrt));
            covariance += (1.0 - value).max(0.0) * (&direction * direction.transpose());
        }
    }
    for (at, floor) in own.iter().enumerate() {
        let variance = &mut covariance[(at, if spread.is_diagonal() { 0 } else { at })];
        *variance = variance.max(*floor);
    }
    (covariance != spread.covariance).then_some(Spread { mean, covariance })
}
