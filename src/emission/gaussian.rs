//! Measurements.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use super::{Emission, Summary};
use crate::{Error, Result};

/// The least variance that learning gives, as a share of the square of the data's scale.
const FLOOR: f64 = 1e-9;
/// Squares of observations beyond this would overflow.
const LARGEST: f64 = 1e150;

/// Each state emits a number from a normal distribution. Observations must be within ±1e150.
///
/// Learning lowers no variance under 1e-9 times the square of the data's scale, so no state collapses
/// onto one value. The scale is the interquartile range of the distinct observations, which outliers
/// and repeats do not move; [`Fit::maximise`](crate::Fit::maximise), which sees only counts, uses the
/// standard deviation. For constant data it is that value's size, or 1 for zeros.
#[derive(Clone, Debug)]
pub struct Gaussian {
    means: Vec<f64>,
    variances: Vec<f64>,
    /// The logarithm of each density at its mean.
    peaks: Vec<f64>,
    /// The scale of the data being fitted. It is no part of the distribution.
    scale: Option<f64>,
}

impl PartialEq for Gaussian {
    fn eq(&self, other: &Self) -> bool {
        self.means == other.means && self.variances == other.variances
    }
}

impl Gaussian {
    /// From each state's mean and variance.
    ///
    /// # Errors
    /// If the lists differ in length, a number is not finite, or a variance is not positive.
    pub fn new(means: impl Into<Vec<f64>>, variances: impl Into<Vec<f64>>) -> Result<Self> {
        let (means, variances) = (means.into(), variances.into());
        Error::check_size("variances", means.len(), variances.len())?;
        super::check_each("means", &means, "finite", |_| true)?;
        super::check_each("variances", &variances, "finite and positive", |variance| {
            variance > 0.0
        })?;
        let peaks = variances.iter().map(|variance| -0.5 * (TAU.ln() + variance.ln())).collect();
        Ok(Gaussian { means, variances, peaks, scale: None })
    }

    /// Mean 0 and variance 1 in each of `states` states: a template, as a fit draws its starts from
    /// the data.
    ///
    /// # Errors
    /// If there are too many states.
    pub fn standard(states: usize) -> Result<Self> {
        super::rows::check_entries("emission", states as f64)?;
        Self::new(vec![0.0; states], vec![1.0; states])
    }

    /// Each state's mean.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// Each state's variance.
    pub fn variances(&self) -> &[f64] {
        &self.variances
    }
}

/// A spread that can serve as a scale, for data around `centre`.
fn usable(spread: f64, centre: f64) -> f64 {
    [spread, centre.abs()].into_iter().find(|&scale| scale > 0.0).unwrap_or(1.0).max(1.0 / LARGEST)
}

/// The standard deviation of all states' observations together.
fn pooled_scale(summaries: &[Option<Summary>]) -> f64 {
    let (mut pooled, mut weight) = ([0.0; 2], 0.0);
    for summary in summaries.iter().flatten().filter(|summary| summary.weight > 0.0) {
        weight += summary.weight;
        Gaussian::blend(&mut pooled, &summary.statistics, summary.weight / weight);
    }
    usable(pooled[1].sqrt(), pooled[0])
}

impl Emission for Gaussian {
    type Observation = f64;

    fn states(&self) -> usize {
        self.means.len()
    }

    #[inline]
    fn log_density(&self, state: usize, value: &f64) -> f64 {
        let Some(mean) = self.means.get(state) else { return f64::NEG_INFINITY };
        self.peaks[state] - 0.5 * (value - mean).powi(2) / self.variances[state]
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> f64 {
        let noise: f64 = rng.sample(rand_distr::StandardNormal);
        self.means.get(state).map_or(0.0, |mean| mean + noise * self.variances[state].sqrt())
    }

    fn free_parameters(&self) -> usize {
        2 * self.means.len()
    }

    #[inline]
    fn admits(&self, value: &f64) -> bool {
        value.abs() <= LARGEST
    }

    fn describe(&self, state: usize) -> Option<String> {
        let [mean, deviation] =
            [*self.means.get(state)?, self.variances[state].sqrt()].map(super::rounded);
        Some(format!("{mean} ± {deviation}"))
    }

    /// The mean and the variance.
    fn summarise(&self, values: &[f64], shares: &[f64]) -> Vec<f64> {
        let weighted = || values.iter().zip(shares);
        // Measured from one of its own values, constant data has exactly no variance.
        let pivot = weighted().max_by(|a, b| a.1.total_cmp(b.1)).map_or(0.0, |(&value, _)| value);
        let mean = pivot + weighted().map(|(value, share)| share * (value - pivot)).sum::<f64>();
        vec![mean, weighted().map(|(value, share)| share * (value - mean).powi(2)).sum()]
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        if let ([mean, variance], [other_mean, other_variance]) = (statistics, other) {
            let gap = other_mean - *mean;
            *mean += share * gap;
            *variance = (1.0 - share) * (*variance + share * gap * gap) + share * other_variance;
        }
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let floor = FLOOR * self.scale.unwrap_or_else(|| pooled_scale(summaries)).powi(2);
        let (mut means, mut variances) = (self.means.clone(), self.variances.clone());
        for ((mean, variance), summary) in means.iter_mut().zip(&mut variances).zip(summaries) {
            if let Some(&[new_mean, new_variance]) = summary.as_ref().map(|s| &s.statistics[..]) {
                // To raise a variance that began under the floor could lower the likelihood.
                (*mean, *variance) = (new_mean, new_variance.max(floor.min(*variance)));
            }
        }
        Ok(Gaussian { scale: self.scale, ..Self::new(means, variances)? })
    }

    fn adapt(&self, values: &[f64]) -> Self {
        let mut distinct = values.to_vec();
        distinct.sort_unstable_by(f64::total_cmp);
        distinct.dedup();
        let quarter = distinct.len().saturating_sub(1) / 4;
        let quartiles = distinct.get(quarter).zip(distinct.iter().nth_back(quarter));
        Gaussian { scale: quartiles.map(|(low, high)| usable(high - low, *low)), ..self.clone() }
    }

    fn restart(&self, values: &[f64], rng: &mut dyn Rng) -> Self {
        let scale = self.scale.unwrap_or(1.0);
        let mut mean = |old: &f64| *rand::seq::IndexedRandom::choose(values, rng).unwrap_or(old);
        let means: Vec<f64> = self.means.iter().map(&mut mean).collect();
        let variance = |_| (scale * rng.random_range(0.2..1.0)).powi(2);
        let drawn = Self::new(means, (0..self.states()).map(variance).collect::<Vec<f64>>());
        drawn.map_or_else(|_| self.clone(), |drawn| Gaussian { scale: self.scale, ..drawn })
    }
}
