//! The normal distribution of several measurements. A point that has NaN in a coordinate was not measured there.

use std::borrow::Cow;
use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};
use rand::{Rng, RngExt};

use crate::kernel::{STRIP, Strip, add_moments, squared_lengths};

/// A mean and a covariance. One that is diagonal is a single column of variances.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spread {
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Multivariate {
    pub spread: Spread,
    /// The inverse `W` of the covariance's Cholesky factor, as [`squared_lengths`] takes it.
    whitening: Vec<f64>,
    /// The logarithm of the density at the mean.
    peak: f64,
}

/// Some points that were measured in the same coordinates.
struct Pattern {
    coordinates: Vec<usize>,
    points: Vec<usize>,
}

/// The points that have `dimensions` coordinates, by those that were measured.
fn patterns(points: &[Vec<f64>], dimensions: usize) -> Vec<Pattern> {
    let is_whole = |point: &Vec<f64>| {
        point.len() == dimensions && !point.iter().fold(false, |any, x| any | x.is_nan())
    };
    if points.iter().all(is_whole) {
        let (coordinates, points) = ((0..dimensions).collect(), (0..points.len()).collect());
        return vec![Pattern { coordinates, points }];
    }
    let mut all = std::collections::BTreeMap::<Vec<usize>, Vec<usize>>::new();
    let mut own = Vec::new();
    for (at, point) in points.iter().enumerate().filter(|(_, own)| own.len() == dimensions) {
        own.clear();
        own.extend(measured(point));
        match all.get_mut(&own) {
            Some(points) => points.push(at),
            None => _ = all.insert(own.clone(), vec![at]),
        }
    }
    all.into_iter().map(|(coordinates, points)| Pattern { coordinates, points }).collect()
}

fn measured(point: &[f64]) -> impl Iterator<Item = usize> {
    (0..point.len()).filter(|&at| !point[at].is_nan())
}

/// Minus infinity would call a point impossible. A score that needs this one is an error.
#[inline]
fn finite(ln: f64) -> f64 {
    if ln > f64::MIN { ln } else { f64::MIN }
}

impl Spread {
    pub fn is_diagonal(&self) -> bool {
        self.covariance.ncols() == 1
    }

    pub fn variances(&self) -> DVector<f64> {
        if self.is_diagonal() {
            self.covariance.column(0).into()
        } else {
            self.covariance.diagonal()
        }
    }

    /// That of a mixture in which `other` has this `share`.
    pub fn blend(&mut self, other: &Spread, share: f64) {
        let (gap, rest) = (&other.mean - &self.mean, 1.0 - share);
        for column in 0..self.covariance.ncols() {
            for row in 0..gap.len() {
                let square = gap[row] * gap[if self.is_diagonal() { row } else { column }];
                let own = &mut self.covariance[(row, column)];
                *own = rest * (*own + share * square) + share * other.covariance[(row, column)];
            }
        }
        self.mean += share * gap;
    }

    /// That of a pattern's points in its coordinates, with their summed share, unless that is 0. They are measured from the one
    /// with the largest share, so that few digits cancel.
    fn of(
        (points, shares): (&[Vec<f64>], &[f64]),
        Pattern { coordinates, points: members }: &Pattern,
        is_diagonal: bool,
    ) -> Option<(f64, Spread)> {
        let (mut total, mut largest, mut pivot) = (0.0, 0.0, None);
        for &at in members {
            total += shares[at];
            if shares[at] > largest {
                (largest, pivot) = (shares[at], Some(&points[at]));
            }
        }
        let (pivot, size) = (pivot?, coordinates.len());
        let (mut strips, mut weights) = (vec![[0.0; STRIP]; size], [0.0; STRIP]);
        let mut sums = vec![[0.0; 8]; if is_diagonal { 2 * size } else { size * (size + 3) / 2 }];
        for members in members.chunks(STRIP) {
            weights[members.len()..].fill(0.0);
            for (place, &at) in members.iter().enumerate() {
                weights[place] = shares[at];
                for (strip, &coordinate) in strips.iter_mut().zip(coordinates) {
                    strip[place] = points[at][coordinate] - pivot[coordinate];
                }
            }
            add_moments(&strips, &weights, is_diagonal, &mut sums);
        }
        let mut sums = sums.iter().map(|parts| parts.iter().sum::<f64>() / total);
        let mut mean = DVector::zeros(size);
        let mut covariance = DMatrix::zeros(size, if is_diagonal { 1 } else { size });
        for row in 0..size {
            mean[row] = sums.next()?;
            if is_diagonal {
                covariance[row] = sums.next()? - mean[row] * mean[row];
                continue;
            }
            for column in 0..=row {
                covariance[(row, column)] = sums.next()? - mean[row] * mean[column];
                covariance[(column, row)] = covariance[(row, column)];
            }
        }
        mean.iter_mut().zip(coordinates).for_each(|(mean, &at)| *mean += pivot[at]);
        Some((total, Spread { mean, covariance }))
    }

    /// What all coordinates are expected to have under this distribution, if `some` of them have the spread `seen`. With the
    /// regression `B` of all on those, the mean is `μ + B (m - μₛ)` and the covariance `Σ + B (S - Σₛₛ) Bᵀ`.
    fn completed(&self, some: &[usize], seen: Spread) -> Option<Spread> {
        if some.len() == self.mean.len() {
            return Some(seen);
        }
        let mut all = self.clone();
        if !(self.is_diagonal() || some.is_empty()) {
            let across = self.covariance.select_rows(some);
            let regression = across.select_columns(some).cholesky()?.solve(&across).transpose();
            all.mean += &regression * (&seen.mean - self.mean.select_rows(some));
            let mut moved = &seen.covariance * regression.transpose();
            all.covariance += &regression * (&moved - across);
            moved.row_iter_mut().zip(some).for_each(|(row, &at)| {
                all.covariance.set_row(at, &row.clone_owned());
                all.covariance.set_column(at, &row.transpose());
            });
        }
        // What was seen keeps its own digits.
        for (row, &at) in some.iter().enumerate() {
            all.mean[at] = seen.mean[row];
            for column in 0..seen.covariance.ncols() {
                let to = if self.is_diagonal() { 0 } else { some[column] };
                all.covariance[(at, to)] = seen.covariance[(row, column)];
            }
        }
        Some(all)
    }

    /// That of some points by their shares, where what was not measured is as this distribution expects.
    pub fn expected(&self, points: &[Vec<f64>], shares: &[f64]) -> Spread {
        let (mut all, mut so_far) = (None::<Spread>, 0.0);
        for pattern in patterns(&points[..points.len().min(shares.len())], self.mean.len()) {
            let seen = Spread::of((points, shares), &pattern, self.is_diagonal());
            let Some((share, seen)) = seen else { continue };
            let Some(own) = self.completed(&pattern.coordinates, seen) else { continue };
            so_far += share;
            match &mut all {
                Some(all) => all.blend(&own, share / so_far),
                None => all = Some(own),
            }
        }
        all.unwrap_or_else(|| self.clone())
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
        is_sound.then_some(Multivariate { spread, whitening, peak })
    }

    /// The distribution of some coordinates. Rounding could only refuse it if the whole were all but singular.
    fn marginal(&self, some: &[usize]) -> Option<Cow<'_, Self>> {
        let Spread { mean, covariance } = &self.spread;
        if some.len() == mean.len() {
            return Some(Cow::Borrowed(self));
        }
        let rows = covariance.select_rows(some);
        let covariance = if self.spread.is_diagonal() { rows } else { rows.select_columns(some) };
        Self::new(Spread { mean: mean.select_rows(some), covariance }).map(Cow::Owned)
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
        for Pattern { coordinates, points: members } in patterns(points, size) {
            let strips = &mut strips[..coordinates.len()];
            for (place, &at) in members.iter().enumerate() {
                for (strip, &coordinate) in strips.iter_mut().zip(&coordinates) {
                    strip[place] = points[at][coordinate];
                }
            }
            for (law, logs) in all.iter().zip(&mut *logs) {
                let Some(law) = law.marginal(&coordinates) else {
                    members.iter().for_each(|&at| logs[at] = f64::NAN);
                    continue;
                };
                let mean = law.spread.mean.as_slice();
                squared_lengths((strips, members.len()), mean, &law.whitening, &mut lengths);
                let log = |length: f64| finite(law.peak - 0.5 * length);
                if members.len() == STRIP {
                    *logs = lengths.map(log);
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
        let scores = mine.scores(&point).zip(other.scores(&point));
        let term = |(((first, row), (_, other_row)), (z, other_z)): (
            ((usize, &[f64]), (usize, &[f64])),
            (f64, f64),
        )| {
            let expanded = (first..).zip(row).zip(other_row).map(|((at, entry), other_entry)| {
                (entry - other_entry) * (point[at] - other_mean[at])
                    + entry * (other_mean[at] - mean[at])
            });
            // Far from a tie, subtracting loses nothing, and the expansion may.
            let is_tied = (0.5..2.0).contains(&(z / other_z));
            (z + other_z) * if is_tied { expanded.sum() } else { z - other_z }
        };
        let squares: f64 = mine.rows().zip(other.rows()).zip(scores).map(term).sum();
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
