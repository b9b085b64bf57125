//! The mean and the covariance of points, some of whose coordinates may be missing.

use nalgebra::{DMatrix, DVector};

use super::patterns::{Pattern, patterns};
use crate::kernel::{STRIP, add_moments};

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
            for (column, &to) in if self.is_diagonal() { &[0] } else { some }.iter().enumerate() {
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
