//! Points of several coordinates, a strip of them at a time.

use fearless_simd::{Select, Simd, SimdBase, SimdFloat, f64x8};

use super::densities::{GROUP, STRIP, Strip};
use super::elementary::{exp, ln};
use super::instructions::{InstructionSet, vectorised};

/// The registers of a strip.
const REGISTERS: usize = STRIP / GROUP;

#[inline(always)]
fn load<V: Simd>(simd: V, strip: &Strip, register: usize) -> f64x8<V> {
    f64x8::load_array(simd, strip.as_chunks::<GROUP>().0[register])
}

#[inline(always)]
fn store<V: Simd>(strip: &mut Strip, register: usize, values: f64x8<V>) {
    strip.as_chunks_mut::<GROUP>().0[register] = values.into();
}

/// `|W (x - centre)|²` for the first `count` points `x`, which have a strip for each coordinate. `W` is lower triangular, and
/// `rows` has its rows end to end, each up to the diagonal; or else it is diagonal, and `rows` has only that.
pub(crate) fn squared_lengths(
    (points, count): (&[Strip], usize),
    centre: &[f64],
    rows: &[f64],
    lengths: &mut Strip,
) {
    const SIDE: usize = 4;
    let is_diagonal = rows.len() == points.len();
    vectorised!(InstructionSet::widest(), simd => {
        let zero = [f64x8::splat(simd, 0.0); SIDE];
        for first in (0..REGISTERS).step_by(SIDE).take(count.div_ceil(SIDE * GROUP)) {
            let (mut sums, mut entries) = (zero, rows.iter());
            for row in 0..points.len() {
                let (mut z, columns) = (zero, if is_diagonal { row } else { 0 }..row + 1);
                let terms = points[columns.clone()].iter().zip(&centre[columns]).zip(&mut entries);
                for ((strip, &centre), &entry) in terms {
                    for (at, z) in z.iter_mut().enumerate() {
                        *z = (load(simd, strip, first + at) - centre).mul_add(entry, *z);
                    }
                }
                (0..SIDE).for_each(|at| sums[at] = z[at].mul_add(z[at], sums[at]));
            }
            (0..SIDE).for_each(|at| store(lengths, first + at, sums[at]));
        }
    })
}

/// Adds up a strip's registers in pairs, so that few sums wait for each other.
#[inline(always)]
fn add_to<V: Simd>(
    sum: Option<&mut [f64; GROUP]>,
    &[a, b, c, d, e, f, g, h]: &[f64x8<V>; REGISTERS],
) {
    if let Some(sum) = sum {
        let total = ((a + b) + (c + d)) + ((e + f) + (g + h));
        *sum = (total + f64x8::load_array(a.simd, *sum)).into();
    }
}

/// The index of the largest of some numbers that are not negative, or of one that is within a factor of 8 of it.
pub(crate) fn largest(numbers: &[f64]) -> usize {
    let (mut best, mut most) = (0, 0.0);
    for (first, some) in (0..).step_by(STRIP).zip(numbers.chunks(STRIP)) {
        // This is seldom so, and is found with no branch.
        if some.iter().fold(false, |any, &own| any | (own > 8.0 * most)) {
            for (at, &own) in (first..).zip(some) {
                (best, most) = if own > most { (at, own) } else { (best, most) };
            }
        }
    }
    best
}

/// With `x` for a point less the pivot, adds to `sums` first `Σ share`; and then for each coordinate `i` in turn, `Σ share xᵢ` and
/// `Σ share xᵢ xⱼ` for each `j ≤ i`, or only for `j = i` if `is_diagonal`. Each sum is left in parts. `room` is as large as `points`.
pub(crate) fn add_moments(
    (points, shares): (&[Strip], &[f64]),
    pivot: &[f64],
    is_diagonal: bool,
    (room, sums): (&mut [Strip], &mut [[f64; GROUP]]),
) {
    let mut padded;
    let shares: &Strip = match shares.first_chunk() {
        Some(whole) => whole,
        None => {
            padded = [0.0; STRIP];
            padded[..shares.len()].copy_from_slice(shares);
            &padded
        }
    };
    vectorised!(InstructionSet::widest(), simd => {
        let (mut sums, mut weighed) = (sums.iter_mut(), [f64x8::splat(simd, 0.0); REGISTERS]);
        let mut term = weighed;
        for (at, term) in term.iter_mut().enumerate() {
            *term = load(simd, shares, at);
        }
        add_to(sums.next(), &term);
        for (row, (strip, &pivot)) in points.iter().zip(pivot).enumerate() {
            for (at, weighed) in weighed.iter_mut().enumerate() {
                let own = load(simd, strip, at) - pivot;
                store(&mut room[row], at, own);
                *weighed = own * load(simd, shares, at);
            }
            add_to(sums.next(), &weighed);
            for other in &room[if is_diagonal { row } else { 0 }..=row] {
                for (at, term) in term.iter_mut().enumerate() {
                    *term = weighed[at] * load(simd, other, at);
                }
                add_to(sums.next(), &term);
            }
        }
    })
}

/// From the logarithms `l` of some terms and those `w` of their weights, gives `ln Σ exp(l + w)`, and leaves each term's share of
/// that sum in its place. A share under `exp(-300)` is 0.
pub(crate) fn sum_logs(terms: &mut [Strip], ln_weights: &[f64], totals: &mut Strip) {
    const LEAST: f64 = -300.0;
    vectorised!(InstructionSet::widest(), simd => {
        let (zero, none) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::NEG_INFINITY));
        for at in 0..REGISTERS {
            let (mut highest, mut sum, mut faults) = (none, zero, zero);
            for (term, &weight) in terms.iter().zip(ln_weights) {
                let own = load(simd, term, at) + weight;
                highest = highest.max(own);
                faults = own.simd_eq(own).select(faults, own);
            }
            let offset = highest.simd_gt(none).select(highest, zero);
            for (term, &weight) in terms.iter_mut().zip(ln_weights) {
                let own = (load(simd, term, at) + weight) - offset;
                let value = own.simd_gt(LEAST).select(exp(own.max(LEAST)), zero);
                store(term, at, value);
                sum += value;
            }
            // The highest term is 1, unless all are 0.
            let sum = sum.max(1.0);
            let inverse = f64x8::splat(simd, 1.0) / sum;
            for term in terms.iter_mut() {
                store(term, at, load(simd, term, at) * inverse);
            }
            store(totals, at, highest + ln(sum) + faults);
        }
    })
}
