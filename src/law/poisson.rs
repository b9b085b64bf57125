//! The Poisson distribution.

use std::f64::consts::TAU;

use rand::{Rng, RngExt};

/// By its rate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Poisson(pub f64);

/// `count - rate`, with the digits that a count over 2⁵³ loses as an `f64`.
fn excess(count: u64, rate: f64) -> f64 {
    let rounded = count as f64;
    (rounded - rate) + (i128::from(count) - rounded as i128) as f64
}

/// `k ln(k / rate) - gap`, where `gap = k - rate`. Near the rate those terms cancel, so it is summed as
/// the series `gap v + 2 k (v³/3 + v⁵/5 + ...)` in `v = gap / (k + rate)`.
fn deviance(k: f64, rate: f64, gap: f64) -> f64 {
    let v = gap / (k + rate);
    if v.abs() > 0.1 {
        let ratio = k / rate;
        return k * if ratio.is_normal() { ratio.ln() } else { k.ln() - rate.ln() } - gap;
    }
    let odd_powers = [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0];
    gap * v + 2.0 * k * v * odd_powers.iter().fold(0.0, |sum, power| (sum + 1.0 / power) * v * v)
}

/// `ln(k^k exp(-k) / k!)`, for any positive `k`. Each term is far larger than the result when `k` is, so that is
/// then Stirling's series.
fn peak(k: f64) -> f64 {
    if k < 100.0 {
        return k * k.ln() - k - libm::lgamma(k + 1.0);
    }
    -0.5 * (TAU * k).ln() - (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * k * k)) / (k * k)) / k
}

/// `k ln rate - rate - ln k!`, where `k` need not be whole.
pub(super) fn log_mass(k: f64, rate: f64, gap: f64) -> f64 {
    match k {
        0.0 => -rate,
        ..100.0 => k * rate.ln() - rate - libm::lgamma(k + 1.0),
        _ => peak(k) - deviance(k, rate, gap),
    }
}

/// `ln(n! / (k! l!) p^k q^l)`, where `n = k + l` and `p + q = 1`. As a ratio of Poisson masses, no large terms of it
/// cancel.
pub(super) fn log_split([k, l]: [f64; 2], [p, q]: [f64; 2]) -> f64 {
    let (n, gap) = (k + l, k * q - l * p);
    if n == 0.0 { 0.0 } else { log_mass(k, n * p, gap) + log_mass(l, n * q, -gap) - peak(n) }
}

impl Poisson {
    #[inline]
    pub fn log_probability(self, count: u64) -> f64 {
        log_mass(count as f64, self.0, excess(count, self.0))
    }

    pub fn log_ratio(self, Poisson(from): Poisson, count: u64) -> f64 {
        if !(0.5..2.0).contains(&(self.0 / from)) {
            return self.log_probability(count) - Poisson(from).log_probability(count);
        }
        // k ln(rate / from) - (rate - from), as two terms that do not cancel.
        let step = (self.0 - from) / from;
        excess(count, from) * step.ln_1p() - deviance(from, self.0, from - self.0)
    }

    pub fn sample(self, rng: &mut dyn Rng) -> u64 {
        // A rate is refused only if it is 0, or so large that it is its own draw.
        rand_distr::Poisson::new(self.0).map_or(self.0, |poisson| rng.sample(poisson)) as u64
    }
}
