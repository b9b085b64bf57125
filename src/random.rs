//! Seeded randomness.
//!
//! The generator gives the same bits everywhere. `rand_distr` turns them into draws with the platform's
//! `exp` and `ln`, whose last bit differs between platforms, so a seed repeats exactly only on one.

use rand::rngs::ChaCha8Rng;
use rand::{Rng, RngExt, SeedableRng};

/// The generator of one independent stream of a seed.
pub(crate) fn generator(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    rng.set_stream(stream);
    rng
}

/// An index drawn in proportion to `weights`, some of which are positive.
pub(crate) fn draw(weights: impl Iterator<Item = f64> + Clone, rng: &mut dyn Rng) -> usize {
    let mut left = rng.random::<f64>() * weights.clone().sum::<f64>();
    let mut drawn = 0;
    for (index, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        drawn = index;
        left -= weight;
        if left < 0.0 {
            break;
        }
    }
    drawn
}

/// A positive draw from the exponential distribution. Normalised, such draws are uniform over all
/// distributions.
pub(crate) fn exponential(rng: &mut dyn Rng) -> f64 {
    rng.sample::<f64, _>(rand_distr::Exp1).max(1e-9)
}

/// [`draw`] for many draws from the same weights.
pub(crate) struct Urn(Vec<f64>);

impl Urn {
    pub fn new(weights: impl Iterator<Item = f64>) -> Self {
        let add = |sum: &mut f64, weight: f64| {
            *sum += weight;
            Some(*sum)
        };
        Urn(weights.scan(0.0, add).collect())
    }

    pub fn draw(&self, rng: &mut dyn Rng) -> usize {
        let total = self.0.last().copied().unwrap_or_default();
        let point = rng.random::<f64>() * total;
        self.0.partition_point(|&sum| sum <= point && sum < total)
    }
}
