//! The normal distribution.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

use crate::formula::Span;

/// Squares of observations beyond this would overflow.
pub(crate) const LARGEST: f64 = 1e150;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Normal {
    pub mean: f64,
    pub variance: f64,
    /// The logarithm of the density at the mean.
    peak: f64,
    /// One over the deviation.
    sharpness: f64,
}

/// Minus infinity would call a value impossible. A score that needs the log-density which stands for it is an error.
#[inline]
pub(super) fn finite(ln: f64) -> f64 {
    if ln > f64::MIN { ln } else { f64::MIN }
}

impl Normal {
    pub fn new(mean: f64, variance: f64) -> Self {
        Normal {
            mean,
            variance,
            peak: -0.5 * (TAU.ln() + variance.ln()),
            sharpness: variance.sqrt().recip(),
        }
    }

    #[inline]
    pub fn log_density(&self, value: f64) -> f64 {
        let z = (value - self.mean) * self.sharpness;
        finite(self.peak - 0.5 * z * z)
    }

    /// With `z` for the value's standard score under each, it is `-(z - z') (z + z') / 2`. The first
    /// factor is expanded so that the value drops out of it where the variances are equal.
    pub fn log_ratio(&self, other: &Normal, value: f64) -> f64 {
        let [mine, theirs] = [self, other].map(|normal| normal.variance.sqrt());
        let [z, other_z] = [(value - self.mean) / mine, (value - other.mean) / theirs];
        let widening = (other.variance - self.variance) / (mine + theirs);
        let difference = (other_z * widening + (other.mean - self.mean)) / mine;
        let ratio = self.peak - other.peak - 0.5 * difference * (z + other_z);
        // Far from a tie, subtracting loses nothing, and the expansion may.
        if (0.5..2.0).contains(&(z / other_z).abs()) && ratio.is_finite() {
            ratio
        } else {
            self.log_density(value) - other.log_density(value)
        }
    }

    pub fn sample(&self, rng: &mut dyn Rng) -> f64 {
        self.mean + rng.sample::<f64, _>(rand_distr::StandardNormal) * self.variance.sqrt()
    }

    /// In the mean over the deviation, and in the logarithm of the deviation.
    #[inline]
    pub(super) fn scores(&self, value: f64) -> [f64; 2] {
        let z = (value - self.mean) * self.sharpness;
        [z, z * z - 1.0]
    }

    /// The likeliest mean is the nearest to the value, and the likeliest deviation is their distance.
    pub(super) fn highest([means, deviations]: [Span; 2], value: f64) -> f64 {
        let mean = value.max(means[0]).min(means[1]);
        let deviation = (value - mean).abs().max(deviations[0]).min(deviations[1]);
        if deviation > 0.0 {
            Normal::new(mean, deviation * deviation).log_density(value)
        } else {
            f64::INFINITY
        }
    }
}
