//! Every law of counts in one form, with its tails.

use rand::Rng;

use super::binomial::Binomial;
use super::negative_binomial::NegativeBinomial;
use super::poisson::Poisson;
use super::terms::Terms;

/// The successes in some trials, plus some *arrivals*. The arrivals are Poisson if their size is infinite, and
/// otherwise negative binomial, in which case there are no trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Count {
    pub trials: f64,
    pub chance: f64,
    /// Of the arrivals.
    pub mean: f64,
    pub size: f64,
}

/// One end of the levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Side {
    Below,
    Above,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::Below, Side::Above];
}

impl Count {
    /// Always 0.
    pub const NOTHING: Count = Count { trials: 0.0, chance: 0.0, mean: 0.0, size: f64::INFINITY };

    #[inline]
    pub fn has_successes(&self) -> bool {
        self.trials > 0.0 && self.chance > 0.0
    }

    /// Its value, if it has only one.
    #[inline]
    pub fn certain(&self) -> Option<f64> {
        match self.has_successes() {
            _ if self.mean > 0.0 => None,
            true => (self.chance == 1.0).then_some(self.trials),
            false => Some(0.0),
        }
    }

    pub fn expectation(&self) -> f64 {
        self.mean + if self.has_successes() { self.trials * self.chance } else { 0.0 }
    }

    pub fn log_probability(&self, value: f64) -> f64 {
        self.split(value).0
    }

    /// The log-probability of a value, and the arrivals that it is expected to have.
    pub fn split(&self, value: f64) -> (f64, f64) {
        Self::splits(&[Some(*self)], value)[0]
    }

    /// The same for several laws side by side, which is quicker where it is vectorised. One that is `None` gives NaN.
    #[inline(always)]
    pub fn splits<const N: usize>(counts: &[Option<Count>; N], value: f64) -> [(f64, f64); N] {
        let terms = Terms::new(
            counts.map(|count| {
                count.filter(Count::has_successes).map(|own| [own.trials, own.chance, own.mean])
            }),
            value,
        );
        let ([above, more], [below, fewer]) = (terms.outwards::<true>(), terms.outwards::<false>());
        std::array::from_fn(|at| {
            let Some(count @ Count { trials, chance, mean, size }) = counts[at] else {
                return (f64::NAN, f64::NAN);
            };
            let arrivals = |count: f64| Poisson(mean).log_probability(count as u64);
            match count.has_successes() {
                false if size.is_finite() => {
                    (NegativeBinomial { mean, size }.log_probability(value), value)
                }
                false => (arrivals(value), value),
                true => {
                    let (mode, total) = (terms.modes[at], 1.0 + above[at] + below[at]);
                    let highest =
                        Binomial { trials, chance }.log_probability(mode) + arrivals(value - mode);
                    (highest + total.ln(), value - mode + (fewer[at] - more[at]) / total)
                }
            }
        })
    }

    pub fn sample(&self, rng: &mut dyn Rng) -> f64 {
        let Count { trials, chance, mean, size } = *self;
        if size.is_finite() {
            return NegativeBinomial { mean, size }.sample(rng);
        }
        Binomial { trials, chance }.sample(rng) + Poisson(mean).sample(rng) as f64
    }

    /// The logarithm of a bound on the probability of a value and of all beyond it. It is Chernoff's: the least of
    /// `G(s) / s^value` over `s` on that side of 1, where `G` is the generating function.
    pub fn tail(&self, side: Side, value: f64) -> f64 {
        let Count { trials, chance, mean, size } = *self;
        let is_beyond = match side {
            Side::Below => value < self.expectation(),
            Side::Above => value > self.expectation(),
        };
        if !is_beyond {
            return 0.0;
        }
        // `count ln(expected / count)`, the part of a relative entropy that one outcome has.
        let part = |count: f64, expected: f64| {
            if count == 0.0 { 0.0 } else { count * (expected.ln() - count.ln()) }
        };
        let miss = 1.0 - chance;
        let bound = match self.has_successes() {
            _ if value < 0.0 => f64::NEG_INFINITY,
            false if size.is_finite() => {
                let growth = (value - mean) / (mean + size);
                let ln = if growth > -0.5 {
                    growth.ln_1p()
                } else {
                    ((value + size) / (mean + size)).ln()
                };
                part(value, mean) + (value + size) * ln
            }
            false => part(value, mean) + value - mean,
            true if mean == 0.0 && value > trials => f64::NEG_INFINITY,
            true if mean == 0.0 => {
                part(value, trials * chance) + part(trials - value, trials * miss)
            }
            true if miss == 0.0 => Count { mean, ..Count::NOTHING }.tail(side, value - trials),
            true if value == 0.0 => trials * (-chance).ln_1p() - mean,
            true => {
                // The root of `mean chance s² + middle s = value miss`.
                let middle = (trials - value) * chance + mean * miss;
                let root = middle.hypot(2.0 * mean.sqrt() * (chance * value * miss).sqrt());
                let s = if middle > 0.0 {
                    2.0 * value * miss / (middle + root)
                } else {
                    0.5 * (root - middle) / mean / chance
                };
                // Any other `s` on that side of 1 gives a bound too.
                let s = s.clamp(1e-300, 1e300);
                trials * (miss + chance * s).ln() + mean * (s - 1.0) - value * s.ln()
            }
        };
        // This is 0 if the bound is NaN.
        bound.min(0.0)
    }
}
