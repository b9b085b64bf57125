//! Counts that vary more than a Poisson's.

use rand::{Rng, RngExt};

use super::family::{Emission, Summary, check_each, per_state, pick, picked, rounded};
use super::poisson::Poisson;
use super::rows::{LEAST, blend_spread, check_entries, mean, weighted_sum};
use crate::law::{Distribution, LARGEST};
use crate::{Error, Formula, Law, Rank, Result, law};

/// The sizes that learning stays between. At the greatest, a state is as good as a Poisson.
const SIZES: [f64; 2] = [1e-9, 1e12];
/// A summary has what the likelihood's slope needs at these distances from the logarithm of the present size.
const LADDER: [f64; 9] = [-3.0, -1.0, -0.3, -0.1, 0.0, 0.1, 0.3, 1.0, 3.0];
const MIDDLE: usize = LADDER.len() / 2;

/// Each state emits a count from a negative binomial distribution, whose variance is `mean + mean² / size`.
///
/// Counts that vary no more than a Poisson's have no likeliest size, so learning stops at 10¹². It lowers no size under 10⁻⁹, and
/// no mean under 1e-40.
///
/// ```
/// use hpoca::NegativeBinomial;
/// use hpoca::prelude::*;
///
/// let data = Hmm::uniform(NegativeBinomial::new([20.0], [2.0])?)?.sample(2000, 1, 0)?;
/// let model = Fit::new().fit(&Hmm::uniform(NegativeBinomial::standard(1)?)?, &data)?.model;
/// assert!((model.emission().sizes()[0] - 2.0).abs() < 0.2);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct NegativeBinomial {
    means: Vec<f64>,
    sizes: Vec<f64>,
}

impl NegativeBinomial {
    /// From each state's mean and size.
    ///
    /// # Errors
    /// If the lists differ in length, a mean is not between 0 and 1e150, or a size is not between 1e-30 and 1e30.
    pub fn new(means: impl Into<Vec<f64>>, sizes: impl Into<Vec<f64>>) -> Result<Self> {
        let (means, sizes) = (means.into(), sizes.into());
        Error::check_size("sizes", means.len(), sizes.len())?;
        check_each("means", &means, "between 0 and 1e150", |own| (0.0..=LARGEST).contains(&own))?;
        check_each("sizes", &sizes, "between 1e-30 and 1e30", |own| (1e-30..=1e30).contains(&own))?;
        Ok(NegativeBinomial { means, sizes })
    }

    /// A mean and a size of 1 in each of `states` states: a template, as a fit draws its starts from the data.
    ///
    /// # Errors
    /// If there are too many states.
    pub fn standard(states: usize) -> Result<Self> {
        check_entries("emission", states as f64)?;
        Self::new(vec![1.0; states], vec![1.0; states])
    }

    /// Each state's mean.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// Each state's size.
    pub fn sizes(&self) -> &[f64] {
        &self.sizes
    }

    /// The summary, with the state's size and the mean rise on each rung.
    fn on_ladder(&self, state: usize, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        let mut statistics = self.summarise(counts, shares);
        let Some(size) = self.sizes.get(state).map(|size| size.min(SIZES[1])) else {
            return statistics;
        };
        // Small counts repeat, and each is worked out once.
        let (mut small, mut distinct) = (vec![0.0; counts.len()], Vec::new());
        for (&count, &share) in counts.iter().zip(shares) {
            match usize::try_from(count).ok().and_then(|count| small.get_mut(count)) {
                Some(total) => *total += share,
                None => distinct.push((count, share)),
            }
        }
        distinct.extend((0..).zip(small).filter(|&(_, share)| share > 0.0));
        statistics[2] = size;
        for (rise, step) in statistics[3..].iter_mut().zip(LADDER) {
            let size = size * step.exp();
            let term = |&(count, share): &(u64, f64)| {
                share * law::NegativeBinomial::rise(size, count as f64)
            };
            *rise = distinct.iter().map(term).sum();
        }
        statistics
    }

    fn law_of(&self, state: usize) -> Result<law::NegativeBinomial> {
        Ok(law::NegativeBinomial { mean: *pick(&self.means, state)?, size: self.sizes[state] })
    }
}

/// A size that is likelier than `size`, from the counts' mean and their mean [rise](law::NegativeBinomial::rise) on each rung.
///
/// With the mean at its best, the likelihood has one peak in the size. So the furthest rung that still has the
/// present slope's sign is a gain. If the next has not, the slope is near enough to a line to go to its root.
fn climbed(size: f64, mean: f64, rises: &[f64]) -> f64 {
    let slope = |rung: usize| {
        let size = size * LADDER[rung].exp();
        size * (rises[rung] - (mean / size).ln_1p())
    };
    let rung = |steps: usize| if slope(MIDDLE) > 0.0 { MIDDLE + steps } else { MIDDLE - steps };
    let furthest =
        (1..=MIDDLE).take_while(|&steps| slope(rung(steps)) * slope(MIDDLE) > 0.0).last();
    let step = match furthest {
        Some(steps) => LADDER[rung(steps)],
        None if slope(MIDDLE) == 0.0 => 0.0,
        None => LADDER[rung(1)] * slope(MIDDLE) / (slope(MIDDLE) - slope(rung(1))),
    };
    size * step.exp()
}

impl Emission for NegativeBinomial {
    type Observation = u64;

    fn states(&self) -> usize {
        self.means.len()
    }

    fn log_density(&self, state: usize, &count: &u64) -> f64 {
        self.law_of(state).map_or(f64::NEG_INFINITY, |law| law.log_probability(count as f64))
    }

    fn ranks(&self, state: usize, &count: &u64) -> Result<Vec<Rank>> {
        Ok(vec![Distribution::NegativeBinomial(self.law_of(state)?).rank(count as f64)?])
    }

    #[inline]
    fn key(&self, &count: &u64) -> Option<usize> {
        count.try_into().ok()
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> u64 {
        self.law_of(state).map_or(0, |law| law.sample(rng) as u64)
    }

    fn to_law(&self) -> Option<Law<u64>> {
        let each = |name: &str| per_state(name, self.states(), Formula::positive);
        let values = self.means.iter().chain(&self.sizes).copied();
        Law::negative_binomial(each("mean"), each("size")).with_values(values).ok()
    }

    fn free_parameters(&self) -> usize {
        2 * self.states()
    }

    fn describe(&self, state: usize) -> Option<String> {
        let law = self.law_of(state).ok()?;
        Some(format!("mean {}, size {}", rounded(law.mean), rounded(law.size)))
    }

    /// The mean and the variance, and a ladder that stands on no size.
    fn summarise(&self, counts: &[u64], shares: &[f64]) -> Vec<f64> {
        let mean = mean(counts, shares, |&count| count as f64);
        let variance = weighted_sum(counts, shares, |&count| (count as f64 - mean).powi(2));
        [&[mean, variance, 0.0][..], &[0.0; LADDER.len()]].concat()
    }

    fn summarise_states(&self, counts: &[u64], shares: &[(usize, Vec<f64>)]) -> Vec<Vec<f64>> {
        shares.iter().map(|(state, shares)| self.on_ladder(*state, counts, shares)).collect()
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        if let ([_, _, size, rises @ ..], [_, _, other_size, others @ ..]) =
            (blend_spread(statistics, other, share), other)
        {
            *size = if size == other_size { *size } else { 0.0 };
            rises.iter_mut().zip(others).for_each(|(rise, other)| *rise += share * (other - *rise));
        }
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut next = self.clone();
        for ((old_mean, old), summary) in next.means.iter_mut().zip(&mut next.sizes).zip(summaries)
        {
            if let Some(&[mean, variance, size, ref rises @ ..]) =
                summary.as_ref().map(|own| &own.statistics[..])
                && rises.len() == LADDER.len()
            {
                // With no ladder, the size matches the variance, short of a Poisson's.
                let size = match size > 0.0 {
                    true => climbed(size, mean, rises),
                    false => mean * mean / (variance - mean).max(0.1 * mean),
                };
                *old_mean = mean.max(LEAST.min(*old_mean));
                *old = if mean > 0.0 {
                    size.clamp(SIZES[0].min(*old), SIZES[1].max(*old))
                } else {
                    *old
                };
            }
        }
        Self::new(next.means, next.sizes)
    }

    fn restart(&self, counts: &[u64], rng: &mut dyn Rng) -> Self {
        let sizes = Vec::from_iter(self.sizes.iter().map(|_| rng.random_range(0.0..3.0_f64).exp()));
        Poisson::standard(self.states())
            .and_then(|poisson| Self::new(poisson.restart(counts, rng).rates(), sizes))
            .unwrap_or_else(|_| self.clone())
    }

    fn location(&self, state: usize) -> Option<f64> {
        self.means.get(state).copied()
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        Some(NegativeBinomial {
            means: picked(&self.means, order)?,
            sizes: picked(&self.sizes, order)?,
        })
    }
}
