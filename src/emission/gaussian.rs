//! Measurements.

use rand::{Rng, RngExt};

use super::family::{Emission, Summary, check_each, per_state, pick, picked, rounded};
use super::floor::{Floor, floor_of_constant, floor_of_step};
use super::resolution::Resolution;
use super::rows::{blend_spread, mean, weighted_sum};
use super::seeding::Seeds;
use crate::law::{Distribution, LARGEST, Normal};
use crate::{Error, Formula, Law, Rank, Result};

/// The most values that a summary looks at to find their resolution.
const GLANCE: usize = 2048;

/// Each state emits a number from a normal distribution. Observations must be within ±1e150.
///
/// A state that narrows onto one value has a likelihood without bound, so learning lowers no variance
/// under a floor. [`Fitted::floored`](crate::Fitted::floored) lists the states that end on it. Unless it is
/// [set](Self::with_variance_floor), the floor comes from the data:
///
/// | Data | Floor |
/// |---|---|
/// | rounded to a `step`, around the state's mean | `step² / 4`, as of a steady value that flickers between two readings |
/// | not rounded | the same for a thousandth of the closest spacing |
/// | a single value `x` | `1e-9 x²`, or `1e-9` for zero |
///
/// A narrower state would put more than all its probability on the readings that can occur, and so make
/// extra states look worth their cost. Rounding shows in three or more neighbouring values that repeat or are
/// evenly spaced; a few strays between them do not hide it. Up to five values that come in runs are taken as
/// set-points, which are not rounded.
///
/// ```
/// use hpoca::prelude::*;
///
/// let readings = [[0.1, -0.4, 0.3, 5.2, 4.6, 5.5, 0.2, -0.1]];
/// let model = Fit::new().fit(&Hmm::uniform(Gaussian::standard(2)?)?, &readings)?.model;
/// assert!((model.emission().means()[1] - 5.1).abs() < 1e-6);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gaussian {
    means: Vec<f64>,
    variances: Vec<f64>,
    normals: Vec<Normal>,
    /// It is no part of the distribution.
    floor: Floor,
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
        check_each("means", &means, "finite", |_| true)?;
        check_each("variances", &variances, "finite and positive", |variance| variance > 0.0)?;
        let normals = means.iter().zip(&variances).map(|(&m, &v)| Normal::new(m, v)).collect();
        Ok(Gaussian { means, variances, normals, floor: Floor::Unknown })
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

    /// The family with this floor for its variances, in place of the data's. Any under it is raised.
    ///
    /// # Errors
    /// Unless the floor is finite and positive.
    pub fn with_variance_floor(&self, floor: f64) -> Result<Self> {
        let variances: Vec<f64> = self.variances.iter().map(|v| v.max(floor)).collect();
        Ok(Gaussian { floor: Floor::given(floor)?, ..Self::new(&self.means[..], variances)? })
    }

    /// The floor that was set. A model file does not keep it.
    pub fn variance_floor(&self) -> Option<f64> {
        if let Floor::Given(floor) = self.floor { Some(floor) } else { None }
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

impl Emission for Gaussian {
    type Observation = f64;

    fn states(&self) -> usize {
        self.means.len()
    }

    #[inline]
    fn log_density(&self, state: usize, value: &f64) -> f64 {
        self.normals.get(state).map_or(f64::NEG_INFINITY, |normal| normal.log_density(*value))
    }

    fn log_ratio(&self, state: usize, other: usize, value: &f64) -> f64 {
        match (self.normals.get(state), self.normals.get(other)) {
            (Some(normal), Some(other)) => normal.log_ratio(other, *value),
            _ => self.log_density(state, value) - self.log_density(other, value),
        }
    }

    fn ranks(&self, state: usize, &value: &f64) -> Result<Vec<Rank>> {
        Ok(vec![Distribution::Normal(*pick(&self.normals, state)?).rank(value)?])
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> f64 {
        self.normals.get(state).map_or(0.0, |normal| normal.sample(rng))
    }

    fn to_law(&self) -> Option<Law> {
        let each = |name: &str, kind| per_state(name, self.states(), kind);
        Law::normal(each("mean", Formula::real), each("variance", Formula::positive).sqrt())
            .with_values(self.means.iter().chain(&self.variances).copied())
            .ok()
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
            [*self.means.get(state)?, self.variances[state].sqrt()].map(rounded);
        Some(format!("{mean} ± {deviation}"))
    }

    /// The mean and the variance. Outside a fit, also the floor of the values, or 0 if they have none.
    fn summarise(&self, values: &[f64], shares: &[f64]) -> Vec<f64> {
        let mean = mean(values, shares, |&value| value);
        let variance = weighted_sum(values, shares, |value| (value - mean).powi(2));
        let floor = matches!(self.floor, Floor::Unknown).then(|| {
            let glance: Vec<f64> =
                values.iter().copied().step_by(values.len() / GLANCE + 1).collect();
            Resolution::of(&glance).map_or(0.0, |resolution| floor_of_step(resolution.at(mean)))
        });
        [mean, variance].into_iter().chain(floor).collect()
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        if let ([_, _, floor @ ..], [_, _, other_floor @ ..]) =
            (blend_spread(statistics, other, share), other)
        {
            for (floor, &other) in
                floor.iter_mut().zip(other_floor).filter(|&(_, &other)| other > 0.0)
            {
                *floor = if *floor > 0.0 { floor.min(other) } else { other };
            }
        }
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let (mut means, mut variances) = (self.means.clone(), self.variances.clone());
        for ((mean, variance), summary) in means.iter_mut().zip(&mut variances).zip(summaries) {
            if let Some(&[new_mean, new_variance, ref own @ ..]) =
                summary.as_ref().map(|s| &s.statistics[..])
            {
                let floor =
                    self.floor.at(new_mean).or(own.first().copied().filter(|&own| own > 0.0));
                let floor = floor.unwrap_or_else(|| floor_of_constant(new_mean));
                // To raise a variance that began under the floor could lower the likelihood.
                (*mean, *variance) = (new_mean, new_variance.max(floor.min(*variance)));
            }
        }
        Ok(Gaussian { floor: self.floor.clone(), ..Self::new(means, variances)? })
    }

    fn adapt(&self, values: &[f64]) -> Self {
        Gaussian { floor: self.floor.adapt(values), ..self.clone() }
    }

    fn release(&self) -> Self {
        Gaussian { floor: self.floor.release(), ..self.clone() }
    }

    fn location(&self, state: usize) -> Option<f64> {
        self.means.get(state).copied()
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let own = Self::new(picked(&self.means, order)?, picked(&self.variances, order)?).ok()?;
        Some(Gaussian { floor: self.floor.clone(), ..own })
    }

    fn restart(&self, values: &[f64], rng: &mut dyn Rng) -> Self {
        let Some(seeds) = Seeds::draw(values, |&value| value, self.states(), rng) else {
            return self.clone();
        };
        let floor = |mean: f64| self.floor.at(mean).unwrap_or(LARGEST.powi(-2));
        let variance =
            |&mean: &f64| (seeds.spread * rng.random_range(0.5..2.0)).powi(2).max(floor(mean));
        let variances: Vec<f64> = seeds.centres.iter().map(variance).collect();
        let drawn = Self::new(seeds.centres, variances);
        drawn.map_or_else(|_| self.clone(), |drawn| Gaussian { floor: self.floor.clone(), ..drawn })
    }

    fn floored(&self) -> Vec<usize> {
        let is_on_floor =
            |&state: &usize| self.floor.at(self.means[state]) >= Some(self.variances[state]);
        (0..self.states()).filter(is_on_floor).collect()
    }
}
