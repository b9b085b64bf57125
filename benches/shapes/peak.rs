//! The core's multiply-add peak, and the work that is measured against it.

use std::hint::black_box;

use fearless_simd::{Level, Simd, SimdBase, SimdFloat, dispatch};

use crate::jobs::milliseconds;

const CHAINS: usize = 12;
const ROUNDS: usize = 4_000_000;

/// Runs the chains, and gives the floats to a register.
#[inline(always)]
fn chains<V: Simd>(simd: V) -> usize {
    let (factor, term) =
        (V::f64s::splat(simd, black_box(0.999)), V::f64s::splat(simd, black_box(1e-3)));
    let mut sums = [factor; CHAINS];
    for sum in &mut sums {
        *sum = V::f64s::splat(simd, black_box(1.0));
    }
    for _ in 0..ROUNDS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    for sum in sums {
        black_box(sum);
    }
    factor.as_slice().len()
}

/// Floating-point operations a millisecond, on independent chains of the widest multiply-adds.
pub fn peak() -> f64 {
    let mut width = 0;
    let time = milliseconds(|| width = dispatch!(Level::new(), simd => chains(simd)));
    (ROUNDS * CHAINS * 2 * width) as f64 / time
}

/// The levels of each column of the band that a step leaves.
pub fn levels(length: usize) -> impl Iterator<Item = usize> {
    (0..length).map(move |time| time.min(length - time) + 1)
}

/// `6 n^2` for each move out of each band cell of one sequence: two at zero, three above.
pub fn operations(states: usize, length: usize) -> f64 {
    (levels(length).map(|levels| 3 * levels - 1).sum::<usize>() * 6 * states * states) as f64
}
