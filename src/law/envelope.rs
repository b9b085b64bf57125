//! Bounds on all laws of counts of one family whose arguments are within some spans.

use std::f64::consts::TAU;

use super::count::{Count, Side};
use crate::formula::Span;

/// The least and the most of each argument. Both have the least size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Envelope {
    pub(super) ends: [Count; 2],
    /// Whether the laws are Poisson, or negative binomial of one size, so that only their means differ.
    pub(super) has_one_shape: bool,
}

impl Envelope {
    /// That of some laws, if there are any.
    pub fn of(counts: &[Option<Count>]) -> Option<Self> {
        let mut all =
            counts.iter().flatten().map(|own| [own.trials, own.chance, own.mean, own.size]);
        let [mut least, mut most] = [all.next()?; 2];
        for own in all {
            for at in 0..4 {
                least[at] = if own[at] < least[at] { own[at] } else { least[at] };
                most[at] = if own[at] > most[at] { own[at] } else { most[at] };
            }
        }
        let ends = [least, most].map(|[trials, chance, mean, _]| Count {
            trials,
            chance,
            mean,
            size: least[3],
        });
        Some(Envelope { ends, has_one_shape: least[3] == most[3] && !ends[1].has_successes() })
    }

    /// The size of laws that are all negative binomial of one size.
    pub fn size(&self) -> Option<f64> {
        Some(self.ends[0].size).filter(|size| self.has_one_shape && size.is_finite())
    }

    /// The logarithm of a bound on the probability of a value and of all beyond it. Each argument moves the generating
    /// function one way, and a smaller size raises it everywhere; so the [tail](Count::tail) of one end bounds all.
    #[inline]
    pub fn tail(&self, side: Side, value: f64) -> f64 {
        self.ends[side as usize].tail(side, value)
    }

    /// The same for some values together.
    pub fn all(&self, [first, last]: Span) -> f64 {
        self.tail(Side::Below, last).min(self.tail(Side::Above, first))
    }

    /// The same for each of them.
    ///
    /// Of laws with one shape, that with its mean nearest to a value gives it most, and that most rises up to the mode of
    /// the least law and then falls. Trials and Poisson counts of variance `v` have `|φ(t)| ≤ exp(-v (1 - cos t))`, so they give
    /// no value over `exp(-v) I₀(v)`, which is under `(1 + 1 / 4v) / √(2πv)`.
    pub fn each(&self, values @ [first, last]: Span) -> f64 {
        let [least, most] = self.ends;
        let peak = match self.has_one_shape {
            _ if first > last => f64::NEG_INFINITY,
            true => {
                let value = (least.mean * (1.0 - least.size.recip())).floor().max(first).min(last);
                Count { mean: value.max(least.mean).min(most.mean), ..least }.log_probability(value)
            }
            false if least.size.is_finite() => 0.0,
            false => {
                let each = [least.chance, most.chance].map(|chance| chance * (1.0 - chance));
                let variance = least.mean + least.trials * each[0].min(each[1]);
                (0.25 / variance).ln_1p() - 0.5 * (TAU * variance).ln()
            }
        };
        // A peak that is NaN is passed over.
        self.all(values).min(peak)
    }
}
