//! Products with a block of a matrix whose entries are `f[i] g[j] exp(p[i] q[j])`, at the cost of its sides and not of its
//! area.
//!
//! With `p₀` and `q₀` for the middles of the two sides, and `z = (p - p₀) (q - q₀)`,
//!
//! ```text
//! exp(p q) = exp(p q₀) exp(p₀ (q - q₀)) Σ_n zⁿ / n!
//! ```
//!
//! Where `|z| ≤ 1`, the terms from the 18th on are under 1e-15 of the sum, whatever the weights are. So the sum over one side
//! is taken once for each power, and the other side evaluates a polynomial.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{Simd, SimdBase, SimdInto, f64x8};

use super::instructions::{InstructionSet, vectorised};
use crate::scalar::Scaled;

const TERMS: usize = 18;
/// The most that the ranges of a block's two sides may multiply to.
pub(crate) const AREA: f64 = 4.0;
/// The points that are taken together.
const BATCH: usize = 32;

/// `1 / n!`.
const SHARES: [f64; TERMS] = {
    let (mut shares, mut n) = ([1.0; TERMS], 1);
    while n < TERMS {
        shares[n] = shares[n - 1] / n as f64;
        n += 1;
    }
    shares
};

/// One side of a block.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub points: &'a [f64],
    pub factors: &'a [Scaled],
    /// The middle of the points' range.
    pub middle: f64,
}

/// `Σ_n coefficients[n] xⁿ` for each `x` of a batch.
#[inline(always)]
fn polynomial<V: Simd>(simd: V, coefficients: &[f64], xs: &[f64; BATCH]) -> [f64; BATCH] {
    let (xs, mut sums) = (super::tile::load(simd, xs), [f64x8::splat(simd, 0.0); BATCH / 8]);
    for &coefficient in coefficients.iter().rev() {
        for at in 0..BATCH / 8 {
            sums[at] = simd.mul_add_f64x8(sums[at], xs[at], f64x8::splat(simd, coefficient));
        }
    }
    let mut all = [0.0; BATCH];
    super::tile::store(sums, &mut all);
    all
}

impl Side<'_> {
    /// Each point less the middle and times `stretch`, padded to whole batches; and its factor times
    /// `exp((point - from) rate)`.
    #[inline(always)]
    fn prepare<V: Simd>(
        self,
        simd: V,
        stretch: f64,
        (from, rate): (f64, f64),
        room: &mut Prepared,
    ) {
        /// Adding this rounds a float to a whole number.
        const WHOLE: f64 = (3u64 << 51) as f64;
        room.offsets.clear();
        room.offsets.extend(self.points.iter().map(|point| (point - self.middle) * stretch));
        room.offsets.resize(self.points.len().next_multiple_of(BATCH), 0.0);
        room.factors.clear();
        room.factors.extend_from_slice(self.factors);
        for (points, factors) in self.points.chunks(BATCH).zip(room.factors.chunks_mut(BATCH)) {
            let (mut twos, mut rests) = ([0.0; BATCH], [0.0; BATCH]);
            for ((twos, rest), point) in twos.iter_mut().zip(&mut rests).zip(points) {
                let ln = (point - from) * rate;
                *twos = ln * LOG2_E + WHOLE - WHOLE;
                *rest = ln - *twos * LN_2;
            }
            let rests = polynomial(simd, &SHARES[..14], &rests);
            for ((factor, twos), rest) in factors.iter_mut().zip(&twos).zip(&rests) {
                *factor = Scaled::with_exponent(factor.mantissa() * rest, factor.exponent() + twos);
            }
        }
    }
}

#[derive(Default)]
struct Prepared {
    offsets: Vec<f64>,
    factors: Vec<Scaled>,
}

/// Room for the products of one block after another.
#[derive(Default)]
pub(crate) struct Series {
    sides: [Prepared; 2],
    weights: Vec<f64>,
}

impl Series {
    /// Takes up a block, in which `from` has points within `reach` of its middle, and `to` within 1 over that.
    #[inline(never)]
    pub fn prepare(&mut self, set: InstructionSet, [from, to]: [Side; 2], reach: f64) {
        vectorised!(set, simd => {
            from.prepare(simd, if reach > 0.0 { reach.recip() } else { 0.0 }, (0.0, to.middle), &mut self.sides[0]);
            to.prepare(simd, reach, (to.middle, from.middle), &mut self.sides[1]);
        })
    }

    /// `targets[j] += Σ_i sources[i] entry[i][j]`.
    #[inline(never)]
    pub fn spread(&mut self, set: InstructionSet, sources: &[Scaled], targets: &mut [Scaled]) {
        vectorised!(set, simd => self.spread_on(simd, sources, targets))
    }

    #[inline(always)]
    fn spread_on<V: Simd>(&mut self, simd: V, sources: &[Scaled], targets: &mut [Scaled]) {
        let Series { sides: [from, to], weights } = self;
        // What is left of an entry is within a factor of `e` of 1, so a source that is far under another adds nothing.
        let top = Scaled::top(
            sources
                .iter()
                .zip(&from.factors)
                .map(|(source, factor)| source.exponent() + factor.exponent()),
        );
        if top == f64::NEG_INFINITY {
            return;
        }
        weights.clear();
        weights.resize(from.offsets.len(), 0.0);
        for ((weight, source), factor) in weights.iter_mut().zip(sources).zip(&from.factors) {
            let own = source.under(top - factor.exponent()) * factor.mantissa();
            *weight = if own > 1e-40 { own } else { 0.0 };
        }
        let mut moments = [f64x8::splat(simd, 0.0); TERMS];
        for (weights, offsets) in
            weights.as_chunks::<16>().0.iter().zip(from.offsets.as_chunks::<16>().0)
        {
            let halves = |all: &[f64; 16]| -> [f64x8<V>; 2] {
                let halves = all.as_chunks::<8>().0;
                [halves[0].simd_into(simd), halves[1].simd_into(simd)]
            };
            let ([mut first, mut second], offsets) = (halves(weights), halves(offsets));
            for moment in &mut moments {
                *moment += first + second;
                (first, second) = (first * offsets[0], second * offsets[1]);
            }
        }
        let mut coefficients = SHARES;
        for (coefficient, moment) in coefficients.iter_mut().zip(moments) {
            *coefficient *= simd.reduce_sum_f64x8(moment);
        }
        let batches = targets.chunks_mut(BATCH).zip(to.factors.chunks(BATCH));
        for ((targets, factors), offsets) in batches.zip(to.offsets.as_chunks().0) {
            for ((target, factor), sum) in
                targets.iter_mut().zip(factors).zip(&polynomial(simd, &coefficients, offsets))
            {
                *target =
                    target.including::<false>(sum * factor.mantissa(), top + factor.exponent());
            }
        }
    }
}
