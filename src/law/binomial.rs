//! The binomial distribution.

use rand::{Rng, RngExt};

use super::poisson::log_split;
use crate::formula::Span;
use crate::{Scalar, Scaled};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Binomial {
    pub trials: f64,
    pub chance: f64,
}

impl Binomial {
    pub fn log_probability(self, count: f64) -> f64 {
        if count > self.trials {
            return f64::NEG_INFINITY;
        }
        log_split([count, self.trials - count], [self.chance, 1.0 - self.chance])
    }

    /// The same as a number. Few trials need no logarithms.
    #[inline]
    pub fn probability(self, count: f64) -> Scaled {
        let Binomial { trials, chance } = self;
        if count <= trials && trials <= 24.0 {
            let ways =
                (0..count as u32).map(f64::from).fold(1.0, |all, k| all * (trials - k) / (k + 1.0));
            let each = chance.powi(count as i32) * (1.0 - chance).powi((trials - count) as i32);
            if each.is_normal() {
                return (ways * each).to_scaled();
            }
        }
        Scaled::from_ln(self.log_probability(count))
    }

    pub fn sample(self, rng: &mut dyn Rng) -> f64 {
        let binomial = rand_distr::Binomial::new(self.trials as u64, self.chance);
        binomial.map_or(f64::NAN, |binomial| rng.sample(binomial) as f64)
    }

    /// For one chance, the probability rises with the trials up to `count / chance`, and then falls.
    pub fn highest([trials, [chance, most]]: [Span; 2], count: f64) -> f64 {
        if chance < most || chance == 0.0 {
            return f64::from(count <= trials[1] && (most > 0.0 || count == 0.0)).ln();
        }
        let at = |mode: f64| {
            let trials = mode.max(trials[0].ceil()).min(trials[1].floor());
            Binomial { trials, chance }.log_probability(count)
        };
        at((count / chance).floor()).max(at((count / chance).ceil()))
    }
}
