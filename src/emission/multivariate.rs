//! Several measurements a step.

use nalgebra::{DMatrix, DVector};
use rand::Rng;

use super::family::{Emission, Summary, check_each, pick, picked, rounded, telling};
use super::floors::Floors;
use super::rows::check_entries;
use super::seeding::clustered;
use crate::kernel::{STRIP, Strip};
use crate::law::{Distribution, LARGEST, Multivariate, Normal, Spread, measured};
use crate::{Error, Rank, Result};

/// Each state emits several numbers from a normal distribution, whose covariance is full or diagonal. An observation is a
/// `Vec<f64>` of numbers within ±1e150, with NaN for any that is missing; the rest then count in full.
///
/// Each coordinate's variance has the floor of a [`Gaussian`](crate::Gaussian). In every other direction, learning keeps a third of
/// those floors, and about 1e-9 of the data's variance, so columns that repeat each other can be fitted.
///
/// ```
/// use hpoca::MultivariateGaussian;
/// use hpoca::nalgebra::{self, dmatrix};
/// use hpoca::prelude::*;
///
/// let tilted = dmatrix![1.0, 0.8; 0.8, 1.0];
/// let truth = MultivariateGaussian::new(&dmatrix![0.0, 0.0; 5.0, 1.0], &[tilted.clone(), tilted])?;
/// let data = Hmm::uniform(truth)?.sample(50, 20, 0)?;
///
/// let model = Fit::new().fit(&Hmm::uniform(MultivariateGaussian::standard(2, 2)?)?, &data)?.model;
/// assert!((model.emission().covariances()[0][(0, 1)] - 0.8).abs() < 0.2);
/// assert_eq!(model.viterbi(&[vec![0.2, 0.1], vec![5.3, f64::NAN]])?.states, [0, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone)]
pub struct MultivariateGaussian {
    laws: Vec<Multivariate>,
    /// They are no part of the distribution, and nor is whether the last refit held each state on them.
    floors: Floors,
    is_floored: Vec<bool>,
}

impl PartialEq for MultivariateGaussian {
    fn eq(&self, other: &Self) -> bool {
        self.laws == other.laws
    }
}

impl std::fmt::Debug for MultivariateGaussian {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let each = |part: fn(&Spread) -> &[f64]| Vec::from_iter(self.spreads().map(part));
        f.debug_struct("MultivariateGaussian")
            .field("means", &each(|own| own.mean.as_slice()))
            .field("covariances", &each(|own| own.covariance.as_slice()))
            .finish()
    }
}

impl MultivariateGaussian {
    /// From a row of means for each state, and its covariance.
    ///
    /// # Errors
    /// If the sizes do not match, a number is not finite, or a covariance is not symmetric and positive definite.
    pub fn new(means: &DMatrix<f64>, covariances: &[DMatrix<f64>]) -> Result<Self> {
        let symmetric = |(state, own): (usize, &DMatrix<f64>)| {
            let place = format!("covariances[{state}]");
            Error::check_size(&place, means.ncols(), own.nrows())?;
            Error::check_size(format_args!("a row of {place}"), means.ncols(), own.ncols())?;
            let (gaps, roots) = (own.transpose() - own, own.diagonal().map(f64::sqrt));
            if gaps.iter().zip(&(&roots * roots.transpose())).any(|(gap, size)| *gap > 1e-9 * size)
            {
                return Err(Error::invalid(place, "it is not symmetric"));
            }
            let mut own = own.clone();
            own.fill_upper_triangle_with_lower_triangle();
            Ok(own)
        };
        Self::of(means, covariances.iter().enumerate().map(symmetric).collect::<Result<_>>()?)
    }

    /// From a row of means and a row of variances for each state. Its covariances stay diagonal.
    ///
    /// # Errors
    /// If the sizes do not match, a number is not finite, or a variance is not positive.
    pub fn diagonal(means: &DMatrix<f64>, variances: &DMatrix<f64>) -> Result<Self> {
        Error::check_size("a row of variances", means.ncols(), variances.ncols())?;
        let column = |state| DMatrix::from_fn(means.ncols(), 1, |at, _| variances[(state, at)]);
        Self::of(means, (0..variances.nrows()).map(column).collect())
    }

    /// A template with full covariances, as a fit draws its starts from the data.
    ///
    /// # Errors
    /// If it has no states or dimensions, or too many.
    pub fn standard(states: usize, dimensions: usize) -> Result<Self> {
        check_entries("emission", (states as f64).max(1.0) * (dimensions as f64).max(1.0).powi(2))?;
        let identity = DMatrix::identity(dimensions, dimensions);
        Self::new(&DMatrix::zeros(states, dimensions), &vec![identity; states])
    }

    /// A template with diagonal covariances.
    ///
    /// # Errors
    /// As for [`standard`](Self::standard).
    pub fn standard_diagonal(states: usize, dimensions: usize) -> Result<Self> {
        check_entries("emission", (states as f64).max(1.0) * (dimensions as f64).max(1.0))?;
        Self::diagonal(
            &DMatrix::zeros(states, dimensions),
            &DMatrix::repeat(states, dimensions, 1.0),
        )
    }

    fn of(means: &DMatrix<f64>, covariances: Vec<DMatrix<f64>>) -> Result<Self> {
        Error::check_size("the list of covariances", means.nrows(), covariances.len())?;
        if means.is_empty() {
            return Err(Error::invalid("means", "there must be a state and a dimension"));
        }
        let law = |(state, covariance)| {
            checked(state, Spread { mean: means.row(state).transpose(), covariance })
        };
        let laws = covariances.into_iter().enumerate().map(law).collect::<Result<_>>()?;
        let (floors, is_floored) = (Floors::unknown(means.ncols()), vec![false; means.nrows()]);
        Ok(MultivariateGaussian { laws, floors, is_floored })
    }

    /// The family with this floor for its variance in every direction, in place of the data's. Any under it is raised.
    ///
    /// # Errors
    /// Unless the floor is finite and positive.
    pub fn with_variance_floor(&self, floor: f64) -> Result<Self> {
        let floors = Floors::given(self.dimensions(), floor)?;
        let raise = |(state, own): (usize, &Spread)| {
            checked(state, floors.raise(own).unwrap_or(own.clone()))
        };
        let laws = self.spreads().enumerate().map(raise).collect::<Result<_>>()?;
        Ok(MultivariateGaussian { laws, floors, ..self.clone() })
    }

    fn spreads(&self) -> impl Iterator<Item = &Spread> {
        self.laws.iter().map(|law| &law.spread)
    }

    /// The numbers in an observation.
    pub fn dimensions(&self) -> usize {
        self.laws[0].spread.mean.len()
    }

    /// Whether its covariances are held diagonal.
    pub fn is_diagonal(&self) -> bool {
        self.spreads().all(Spread::is_diagonal)
    }

    /// A row for each state.
    pub fn means(&self) -> DMatrix<f64> {
        DMatrix::from_rows(&Vec::from_iter(self.spreads().map(|own| own.mean.transpose())))
    }

    /// A row for each state: the diagonal of its covariance.
    pub fn variances(&self) -> DMatrix<f64> {
        DMatrix::from_rows(&Vec::from_iter(self.spreads().map(|own| own.variances().transpose())))
    }

    /// One for each state.
    pub fn covariances(&self) -> Vec<DMatrix<f64>> {
        let whole = |own: &Spread| match own.is_diagonal() {
            true => DMatrix::from_diagonal(&own.variances()),
            false => own.covariance.clone(),
        };
        self.spreads().map(whole).collect()
    }
}

fn checked(state: usize, spread: Spread) -> Result<Multivariate> {
    check_each(&format!("means[{state}]"), spread.mean.as_slice(), "finite", |_| true)?;
    let reason = "it must be finite and positive definite";
    Multivariate::new(spread).ok_or_else(|| Error::invalid(format!("covariances[{state}]"), reason))
}

/// The means, the covariance, and last the number of means.
fn to_statistics(Spread { mean, covariance }: Spread) -> Vec<f64> {
    [mean.as_slice(), covariance.as_slice(), &[mean.len() as f64]].concat()
}

fn from_statistics(statistics: &[f64]) -> Option<Spread> {
    let (&size, rest) = statistics.split_last()?;
    let (mean, entries) = rest.split_at_checked(size as usize)?;
    let columns = [1, mean.len()].into_iter().find(|own| own * mean.len() == entries.len())?;
    let covariance = DMatrix::from_column_slice(mean.len(), columns, entries);
    Some(Spread { mean: DVector::from_column_slice(mean), covariance })
}

/// One coordinate of the points that have it, with their shares.
fn coordinate(points: &[Vec<f64>], at: usize) -> impl Iterator<Item = (usize, f64)> {
    let values = points.iter().map(move |point| point.get(at).copied().unwrap_or(f64::NAN));
    values.enumerate().filter(|(_, value)| !value.is_nan())
}

impl Emission for MultivariateGaussian {
    type Observation = Vec<f64>;

    fn states(&self) -> usize {
        self.laws.len()
    }

    fn log_density(&self, state: usize, point: &Vec<f64>) -> f64 {
        let law = self.laws.get(state).filter(|_| point.len() == self.dimensions());
        law.map_or(f64::NEG_INFINITY, |law| law.log_density(point))
    }

    fn log_densities(&self, first: usize, points: &[Vec<f64>], logs: &mut [Strip]) {
        let laws = self.laws.get(first..).unwrap_or_default();
        Multivariate::log_densities(laws, &points[..points.len().min(STRIP)], logs);
    }

    fn log_ratio(&self, state: usize, other: usize, point: &Vec<f64>) -> f64 {
        let laws = self.laws.get(state).zip(self.laws.get(other)).filter(|_| self.admits(point));
        laws.and_then(|(law, other)| law.log_ratio(other, point))
            .unwrap_or_else(|| self.log_density(state, point) - self.log_density(other, point))
    }

    fn ranks(&self, state: usize, point: &Vec<f64>) -> Result<Vec<Rank>> {
        let spread = &pick(&self.laws, state)?.spread;
        let variances = spread.variances();
        let rank = |reading: usize| {
            let normal =
                Distribution::Normal(Normal::new(spread.mean[reading], variances[reading]));
            Ok(Rank { reading, ..normal.rank(point[reading])? })
        };
        measured(point).take_while(|&at| at < self.dimensions()).map(rank).collect()
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> Vec<f64> {
        self.laws.get(state).map_or(Vec::new(), |law| law.sample(rng))
    }

    fn is_blank(&self, row: &Vec<f64>) -> bool {
        row.iter().all(|cell| cell.is_nan())
    }

    fn free_parameters(&self) -> usize {
        let size = self.dimensions();
        self.states() * if self.is_diagonal() { 2 * size } else { size * (size + 3) / 2 }
    }

    #[inline]
    fn admits(&self, point: &Vec<f64>) -> bool {
        point.len() == self.dimensions()
            && !point.iter().fold(false, |any, value| any | (value.abs() > LARGEST))
    }

    fn describe(&self, state: usize) -> Option<String> {
        let means = Vec::from_iter(self.laws.get(state)?.spread.mean.iter().copied().map(rounded));
        Some(format!("({})", means.join(", ")))
    }

    /// With no state to go by, a missing number is taken to be like those of its coordinate that are there.
    fn summarise(&self, points: &[Vec<f64>], shares: &[f64]) -> Vec<f64> {
        let (points, mut alone) =
            (&points[..points.len().min(shares.len())], self.laws[0].spread.clone());
        let variances = alone.variances();
        alone.covariance.fill(0.0);
        for at in 0..self.dimensions() {
            let sum = |term: &dyn Fn(f64) -> f64| -> f64 {
                coordinate(points, at).map(|(own, value)| shares[own] * term(value)).sum()
            };
            let total = sum(&|_| 1.0);
            let mean = if total > 0.0 { sum(&|value| value) / total } else { alone.mean[at] };
            let variance = sum(&|value| (value - mean).powi(2)) / total;
            let column = at % alone.covariance.ncols();
            alone.mean[at] = mean;
            alone.covariance[(at, column)] = if variance > 0.0 { variance } else { variances[at] };
        }
        to_statistics(Spread::expected(&[(&alone, shares)], points).remove(0))
    }

    fn summarise_states(&self, points: &[Vec<f64>], shares: &[(usize, Vec<f64>)]) -> Vec<Vec<f64>> {
        let each = shares
            .iter()
            .map_while(|(state, shares)| Some((&self.laws.get(*state)?.spread, &shares[..])));
        Spread::expected(&Vec::from_iter(each), points).into_iter().map(to_statistics).collect()
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        if let Some((mut spread, other)) = from_statistics(statistics).zip(from_statistics(other))
            && spread.covariance.shape() == other.covariance.shape()
        {
            spread.blend(&other, share);
            statistics.copy_from_slice(&to_statistics(spread));
        }
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut next = self.clone();
        for (state, (old, summary)) in self.laws.iter().zip(summaries).enumerate() {
            let new = summary.as_ref().and_then(|summary| from_statistics(&summary.statistics));
            if let Some(new) =
                new.filter(|new| new.covariance.shape() == old.spread.covariance.shape())
            {
                let (mut spread, is_floored) = self.floors.fitted(old, new);
                if !spread.is_diagonal() {
                    spread.covariance.fill_upper_triangle_with_lower_triangle();
                }
                (next.laws[state], next.is_floored[state]) = (checked(state, spread)?, is_floored);
            }
        }
        Ok(next)
    }

    fn adapt(&self, points: &[Vec<f64>]) -> Self {
        let floors =
            self.floors.adapt(|at| coordinate(points, at).map(|(_, value)| value).collect());
        MultivariateGaussian { floors, is_floored: vec![false; self.states()], ..self.clone() }
    }

    fn release(&self) -> Self {
        MultivariateGaussian { floors: self.floors.release(), ..self.clone() }
    }

    fn restart(&self, points: &[Vec<f64>], rng: &mut dyn Rng) -> Self {
        clustered(self, points, rng)
    }

    fn floored(&self) -> Vec<usize> {
        (0..self.states()).filter(|&state| self.is_floored[state]).collect()
    }

    fn location(&self, state: usize) -> Option<f64> {
        telling(
            (0..self.dimensions())
                .map(|at| move |state| Some(self.laws.get::<usize>(state)?.spread.mean[at])),
            self.states(),
            state,
        )
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let (laws, is_floored) = (picked(&self.laws, order)?, picked(&self.is_floored, order)?);
        Some(MultivariateGaussian { laws, floors: self.floors.clone(), is_floored })
    }
}
