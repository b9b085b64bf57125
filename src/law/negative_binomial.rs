//! The negative binomial distribution: a Poisson count whose rate has a gamma distribution.

use rand::{Rng, RngExt};
use special::Gamma;

use super::moments::Moments;
use super::poisson::{Poisson, log_split};
use crate::formula::Span;

/// Its variance is `mean + mean² / size`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NegativeBinomial {
    pub mean: f64,
    pub size: f64,
}

impl NegativeBinomial {
    pub fn log_probability(self, count: f64) -> f64 {
        let NegativeBinomial { mean, size } = self;
        let chances = [mean, size].map(|part| part / (mean + size));
        log_split([count, size], chances) - (count / size).ln_1p()
    }

    /// An upper bound over a span of sizes. What is lost by moving the mean away from the count only grows with the size,
    /// and with its mean at the count, a mixture of Poisson laws gives no more than the best of them.
    pub fn highest(mean: f64, [size, most]: Span, count: f64) -> f64 {
        let at =
            |mean: f64| NegativeBinomial { mean, size: size.max(1e-30) }.log_probability(count);
        if size == most {
            at(mean)
        } else {
            at(mean) - at(count) + Poisson(count).log_probability(count as u64)
        }
    }

    pub fn sample(self, rng: &mut dyn Rng) -> f64 {
        // A scale is refused only if it is 0.
        let gamma = rand_distr::Gamma::new(self.size, self.mean / self.size);
        Poisson(gamma.map_or(0.0, |gamma| rng.sample(gamma))).sample(rng) as f64
    }

    /// `ψ(size + count) - ψ(size)`, where `ψ` is the digamma function. For a large size the two cancel, so it is the
    /// difference of their series.
    pub fn rise(size: f64, count: f64) -> f64 {
        if size < 1e3 {
            return (size + count).digamma() - size.digamma();
        }
        let [near, far] = [size, size + count].map(f64::recip);
        (count * near).ln_1p() + count * near * far * (0.5 + (near + far) / 12.0)
    }

    /// In the logarithms of the mean and of the size.
    pub(super) fn scores(self, Moments { draws, values, rises, .. }: Moments) -> [f64; 2] {
        let NegativeBinomial { mean, size } = self;
        let gap = (values - draws * mean) / (mean + size);
        [size * gap, size * (rises - draws * (mean / size).ln_1p() - gap)]
    }
}
