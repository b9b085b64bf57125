//! The normal distribution of several measurements. A point that has NaN in a coordinate was not measured there.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::sync::{Arc, RwLock};

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use super::normal::finite;
use super::patterns::{Pattern, measured, patterns};
use super::spread::Spread;
use crate::kernel::{STRIP, Strip, squared_lengths};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Multivariate {
    pub spread: Spread,
    /// The inverse `W` of the covariance's Cholesky factor, as [`squared_lengths`] takes it.
    whitening: Vec<f64>,
    /// The logarithm of the density at the mean.
    peak: f64,
    marginals: Marginals,
}

/// The most numbers that the marginals of one distribution are kept up to.
const MOST_KEPT: usize = 1 << 17;

/// Those that have been asked for, by their coordinates. They are no part of a distribution.
#[derive(Clone, Debug, Default)]
struct Marginals(Arc<RwLock<BTreeMap<Vec<usize>, Arc<Multivariate>>>>);

impl PartialEq for Marginals {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Multivariate {
    /// `None` unless the covariance is positive definite.
    pub fn new(spread: Spread) -> Option<Self> {
        let (size, covariance) = (spread.mean.len(), &spread.covariance);
        let (whitening, ln_roots): (Vec<f64>, f64) = if spread.is_diagonal() {
            let whitening = covariance.iter().map(|variance| variance.sqrt().recip()).collect();
            (whitening, 0.5 * covariance.iter().map(|variance| variance.ln()).sum::<f64>())
        } else {
            let root = covariance.clone().cholesky()?.unpack();
            let inverse = &root.solve_lower_triangular(&DMatrix::identity(size, size))?;
            let rows = (0..size).flat_map(|row| (0..=row).map(move |at| inverse[(row, at)]));
            (rows.collect(), (0..size).map(|at| root[(at, at)].ln()).sum())
        };
        let peak = -0.5 * size as f64 * TAU.ln() - ln_roots;
        let is_sound = peak.is_finite() && whitening.iter().all(|entry| entry.is_finite());
        is_sound.then_some(Multivariate {
            spread,
            whitening,
            peak,
            marginals: Marginals::default(),
        })
    }

    /// The distribution of some coordinates. Rounding could only refuse it if the whole were all but singular.
    fn marginal(&self, some: &[usize]) -> Option<Arc<Self>> {
        if let Some(kept) = self.marginals.0.read().ok().and_then(|all| all.get(some).cloned()) {
            return Some(kept);
        }
        let Spread { mean, covariance } = &self.spread;
        let rows = covariance.select_rows(some);
        let own = if self.spread.is_diagonal() { rows } else { rows.select_columns(some) };
        let own = Arc::new(Self::new(Spread { mean: mean.select_rows(some), covariance: own })?);
        if let Ok(mut all) = self.marginals.0.write()
            && all.len() * (covariance.len() + 64) < MOST_KEPT
        {
            all.insert(some.to_vec(), own.clone());
        }
        Some(own)
    }

    /// The mean log-density of points that have this spread.
    pub fn mean_log_density(&self, points: &Spread) -> f64 {
        let square = |(first, row): (usize, &[f64])| match points.is_diagonal() {
            true => row[0] * points.covariance[first] * row[0],
            false => {
                let row = DVector::from_column_slice(row);
                row.dot(&(points.covariance.view((0, 0), (row.len(), row.len())) * &row))
            }
        };
        self.log_density(points.mean.as_slice()) - 0.5 * self.rows().map(square).sum::<f64>()
    }

    /// Each row of `W`, with the first coordinate that it weighs.
    fn rows(&self) -> impl Iterator<Item = (usize, &[f64])> {
        (0..self.spread.mean.len()).map(|row| match self.spread.is_diagonal() {
            true => (row, &self.whitening[row..=row]),
            false => (0, &self.whitening[row * (row + 1) / 2..][..=row]),
        })
    }

    /// `W (point - mean)`, for a point that is whole.
    fn scores(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        self.rows().map(move |(first, row)| {
            (first..).zip(row).map(|(at, entry)| entry * (point[at] - self.spread.mean[at])).sum()
        })
    }

    /// For a point with as many coordinates as the mean.
    pub fn log_density(&self, point: &[f64]) -> f64 {
        if point.iter().any(|x| x.is_nan()) {
            let some = Vec::from_iter(measured(point));
            let point = Vec::from_iter(some.iter().map(|&at| point[at]));
            return self.marginal(&some).map_or(f64::NAN, |own| own.log_density(&point));
        }
        finite(self.peak - 0.5 * self.scores(point).map(|z| z * z).sum::<f64>())
    }

    /// The same for a strip of points under each of some distributions. One of another size is impossible.
    pub fn log_densities(all: &[Self], points: &[Vec<f64>], logs: &mut [Strip]) {
        let Some(size) = all.first().map(|first| first.spread.mean.len()) else { return };
        let (mut strips, mut lengths) = (vec![[0.0; STRIP]; size], [0.0; STRIP]);
        logs.fill([f64::NEG_INFINITY; STRIP]);
        for pattern @ Pattern { coordinates, points: members } in &patterns(points, size) {
            let strips = &mut strips[..coordinates.len()];
            pattern.fill(points, 0, strips);
            for (law, logs) in all.iter().zip(&mut *logs) {
                let marginal = (coordinates.len() < size).then(|| law.marginal(coordinates));
                let Some(law) = marginal.as_ref().map_or(Some(law), Option::as_deref) else {
                    members.iter().for_each(|&at| logs[at] = f64::NAN);
                    continue;
                };
                let mean = law.spread.mean.as_slice();
                squared_lengths((strips, members.len()), mean, &law.whitening, &mut lengths);
                let log = |length: f64| finite(law.peak - 0.5 * length);
                if pattern.is_leading() {
                    logs.iter_mut()
                        .zip(&lengths[..members.len()])
                        .for_each(|(own, &length)| *own = log(length));
                } else {
                    members.iter().zip(lengths).for_each(|(&at, length)| logs[at] = log(length));
                }
            }
        }
    }

    /// With `z` for the point's scores under each, it is `-(z - z') · (z + z') / 2`. The first factor is expanded as
    /// `(W - W') (x - μ') + W (μ' - μ)`, so that the point drops out of it where the covariances are equal.
    pub fn log_ratio(&self, other: &Self, point: &[f64]) -> Option<f64> {
        let some = Vec::from_iter(measured(point));
        let (mine, other) = (self.marginal(&some)?, other.marginal(&some)?);
        let point = Vec::from_iter(some.iter().map(|&at| point[at]));
        let (mean, other_mean) = (&mine.spread.mean, &other.spread.mean);
        let (scores, mut squares) = (mine.scores(&point).zip(other.scores(&point)), 0.0);
        for (((first, row), (_, other_row)), (z, other_z)) in
            mine.rows().zip(other.rows()).zip(scores)
        {
            let expanded = (first..).zip(row).zip(other_row).map(|((at, entry), other_entry)| {
                (entry - other_entry) * (point[at] - other_mean[at])
                    + entry * (other_mean[at] - mean[at])
            });
            // Far from a tie, subtracting loses nothing, and the expansion may.
            let is_tied = (0.5..2.0).contains(&(z / other_z));
            squares += (z + other_z) * if is_tied { expanded.sum() } else { z - other_z };
        }
        Some(mine.peak - other.peak - 0.5 * squares).filter(|ratio| ratio.is_finite())
    }

    /// The point whose scores are standard normal draws.
    pub fn sample(&self, rng: &mut dyn Rng) -> Vec<f64> {
        let mut gaps: Vec<f64> = Vec::new();
        for (first, row) in self.rows() {
            let known: f64 = row.iter().zip(&gaps[first..]).map(|(entry, gap)| entry * gap).sum();
            gaps.push(
                (rng.sample::<f64, _>(rand_distr::StandardNormal) - known) / row[row.len() - 1],
            );
        }
        gaps.iter().zip(&self.spread.mean).map(|(gap, mean)| mean + gap).collect()
    }
}
