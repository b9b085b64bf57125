//! The core's multiply-add peak, and the work that is measured against it.

use std::hint::black_box;

use fearless_simd::{Level, Simd, dispatch};

use crate::jobs::milliseconds;

const CHAINS: usize = 12;
const ROUNDS: usize = 4_000_000;

#[inline(always)]
fn chains<V: Simd>(simd: V) {
    let (factor, term) = (simd.splat_f64x4(black_box(0.999)), simd.splat_f64x4(black_box(1e-3)));
    let mut sums = [factor; CHAINS];
    for sum in &mut sums {
        *sum = simd.splat_f64x4(black_box(1.0));
    }
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = simd.mul_add_f64x4(*sum, factor, term);
        }
    }
    for sum in sums {
        black_box(simd.reduce_sum_f64x4(sum));
    }
}

/// Floating-point operations a millisecond, on independent chains of four-wide multiply-adds.
pub fn peak() -> f64 {
    (ROUNDS * CHAINS * 8) as f64 / milliseconds(|| dispatch!(Level::new(), simd => chains(simd)))
}

/// The levels of each column of the band that a step leaves.
pub fn levels(length: usize) -> impl Iterator<Item = usize> {
    (0..length).map(move |time| time.min(length - time) + 1)
}

/// `6 n^2` for each move out of each band cell of one sequence: two at zero, three above.
pub fn operations(states: usize, length: usize) -> f64 {
    (levels(length).map(|levels| 3 * levels - 1).sum::<usize>() * 6 * states * states) as f64
}
