//! The mean and the covariance of points, some of whose coordinates may be missing.

use nalgebra::{DMatrix, DVector};

use super::patterns::{Pattern, patterns};
use crate::kernel::{STRIP, add_moments, largest};

/// A mean and a covariance. One that is diagonal is a single column of variances.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spread {
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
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

    /// For each list of shares, the spread of a pattern's points in its coordinates, with their summed share, unless that is 0.
    /// They are measured from the one with the largest share, so that few digits cancel.
    fn of(
        points: &[Vec<f64>],
        pattern: &Pattern,
        shares: &[&[f64]],
        is_diagonal: bool,
    ) -> Vec<Option<(f64, Spread)>> {
        let size = pattern.coordinates.len();
        let sums = vec![[0.0; 8]; 1 + if is_diagonal { 2 * size } else { size * (size + 3) / 2 }];
        let mut each = Vec::from_iter(shares.iter().map(|shares| {
            let shares = pattern.pick(shares);
            let point = &points[pattern.points[largest(&shares)]];
            (
                shares,
                pattern.coordinates.iter().map(|&at| point[at]).collect::<Vec<_>>(),
                sums.clone(),
            )
        }));
        let (mut strips, mut room) = (vec![[0.0; STRIP]; size], vec![[0.0; STRIP]; size]);
        for first in (0..pattern.points.len()).step_by(STRIP) {
            let count = pattern.fill(points, first, &mut strips);
            for (shares, pivot, sums) in &mut each {
                let shares = &shares[first..][..count];
                add_moments((&strips, shares), pivot, is_diagonal, (&mut room, sums));
            }
        }
        each.iter().map(|(_, pivot, sums)| Self::from_sums(sums, pivot, is_diagonal)).collect()
    }

    /// From what [`add_moments`] leaves.
    fn from_sums(sums: &[[f64; 8]], pivot: &[f64], is_diagonal: bool) -> Option<(f64, Spread)> {
        let (total, size) =
            (Some(sums[0].iter().sum::<f64>()).filter(|&total| total > 0.0)?, pivot.len());
        let mut sums = sums[1..].iter().map(|parts| parts.iter().sum::<f64>() / total);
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
        mean.iter_mut().zip(pivot).for_each(|(mean, pivot)| *mean += pivot);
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
            for (column, &to) in if self.is_diagonal() { &[0] } else { some }.iter().enumerate() {
                all.covariance[(at, to)] = seen.covariance[(row, column)];
            }
        }
        Some(all)
    }

    /// For each of some distributions of one shape, the spread of the points by its shares, where what was not measured is as it expects.
    pub fn expected(each: &[(&Spread, &[f64])], points: &[Vec<f64>]) -> Vec<Spread> {
        let Some((first, _)) = each.first() else { return Vec::new() };
        let shares = Vec::from_iter(each.iter().map(|(_, shares)| *shares));
        let count = shares.iter().fold(points.len(), |count, own| count.min(own.len()));
        let mut all = Vec::from_iter(each.iter().map(|&(own, _)| (0.0, own.clone())));
        for pattern in patterns(&points[..count], first.mean.len()) {
            let seen = Spread::of(points, &pattern, &shares, first.is_diagonal());
            for (((so_far, all), (law, _)), seen) in all.iter_mut().zip(each).zip(seen) {
                let Some((share, seen)) = seen else { continue };
                let Some(mut own) = law.completed(&pattern.coordinates, seen) else { continue };
                // Blending the lighter into the heavier loses the fewest digits.
                let lighter = share.min(*so_far);
                if share > *so_far {
                    std::mem::swap(all, &mut own);
                }
                *so_far += share;
                if lighter > 0.0 {
                    all.blend(&own, lighter / *so_far);
                }
            }
        }
        all.into_iter().map(|(_, own)| own).collect()
    }
}
