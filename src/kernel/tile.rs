//! A block of a matrix that is too large to keep, and its products with a column.
//!
//! Its entries may be far outside the range of `f64`. So each lane has a scale of its own, and the floats beside it stay
//! within 1e±150. A product takes together only the terms that are near each other in size, and so loses none.

use fearless_simd::{Simd, SimdBase, SimdInto, f64x8};

use super::instructions::{InstructionSet, vectorised};
use crate::scalar::Scaled;

/// The sources of a tile, and the most targets.
pub(crate) const LANES: usize = 32;
pub(super) const LENGTH: usize = 64;
/// The registers of a row.
pub(super) const VECTORS: usize = LANES / 8;

/// The entries into one target.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub(crate) struct Entries(pub [f64; LANES]);

/// The entry from `lane` to `first + row` is `scales[lane] × rows[row][lane]`.
#[derive(Clone, Copy)]
pub(crate) struct Tile<'a> {
    pub first: usize,
    /// There is one for each lane. Loops over a slice are vectorised, where those over an array are unrolled.
    pub scales: &'a [Scaled],
    pub rows: &'a [Entries],
}

#[inline(always)]
pub(super) fn load<V: Simd>(simd: V, cells: &[f64; LANES]) -> [f64x8<V>; VECTORS] {
    let cells = cells.as_chunks::<8>().0;
    [
        cells[0].simd_into(simd),
        cells[1].simd_into(simd),
        cells[2].simd_into(simd),
        cells[3].simd_into(simd),
    ]
}

#[inline(always)]
pub(super) fn store<V: Simd>(vectors: [f64x8<V>; VECTORS], cells: &mut [f64; LANES]) {
    for (cells, vector) in cells.as_chunks_mut::<8>().0.iter_mut().zip(vectors) {
        *cells = vector.into();
    }
}

/// A row times some weights, summed as far as one register.
#[inline(always)]
fn dot<V: Simd, const MAX: bool>(simd: V, row: &Entries, weights: [f64x8<V>; VECTORS]) -> f64x8<V> {
    let row = load(simd, &row.0);
    let mut sums = row[0] * weights[0];
    for k in 1..VECTORS {
        sums = if MAX {
            simd.max_f64x8(sums, row[k] * weights[k])
        } else {
            simd.mul_add_f64x8(row[k], weights[k], sums)
        };
    }
    sums
}

/// Some numbers as floats under a shared exponent, in as many layers as their range needs. That is nearly always one.
struct Layers<'a> {
    numbers: &'a [Scaled],
    /// Those with this exponent or more have been given.
    ceiling: f64,
}

impl Layers<'_> {
    /// Puts the next layer into `floats`, and gives its exponent.
    #[inline(always)]
    fn next(&mut self, floats: &mut [f64]) -> Option<f64> {
        let (ceiling, none) = (self.ceiling, f64::NEG_INFINITY);
        if ceiling == none {
            return None;
        }
        let top = Scaled::top(
            self.numbers
                .iter()
                .map(|own| if own.exponent() < ceiling { own.exponent() } else { none }),
        );
        if top == none {
            return None;
        }
        let (floor, mut is_left) = (top - Scaled::LAYER, false);
        for (float, number) in floats.iter_mut().zip(self.numbers) {
            let exponent = number.exponent();
            *float = if exponent < ceiling && exponent >= floor { number.under(top) } else { 0.0 };
            is_left |= (exponent < floor) & (exponent > f64::NEG_INFINITY);
        }
        self.ceiling = if is_left { floor } else { f64::NEG_INFINITY };
        Some(top)
    }
}

impl Tile<'_> {
    /// The part of it that leads to some targets.
    #[inline(always)]
    pub fn within(self, targets: &std::ops::Range<usize>) -> Option<Self> {
        let (first, end) =
            (self.first.max(targets.start), (self.first + self.rows.len()).min(targets.end));
        if first >= end {
            return None;
        }
        Some(Tile {
            first,
            scales: self.scales,
            rows: &self.rows[first - self.first..end - self.first],
        })
    }

    /// `targets[row] += Σ_lane sources[lane] entry[row][lane]`, with maxima for the sums if `MAX`.
    #[inline(never)]
    pub fn spread<const MAX: bool>(
        &self,
        set: InstructionSet,
        sources: &[Scaled; LANES],
        targets: &mut [Scaled],
    ) {
        vectorised!(set, simd => self.spread_on::<_, MAX>(simd, sources, targets))
    }

    /// `sums[k][lane] += Σ_row entry[row][lane] targets[row] factors[k][row]`. No factor is negative.
    #[inline(never)]
    pub fn gather<const K: usize>(
        self,
        set: InstructionSet,
        targets: &[Scaled],
        factors: [&[f64]; K],
        sums: [&mut [Scaled]; K],
    ) {
        vectorised!(set, simd => self.gather_on(simd, targets, factors, sums))
    }

    #[inline(always)]
    fn spread_on<V: Simd, const MAX: bool>(
        self,
        simd: V,
        sources: &[Scaled; LANES],
        targets: &mut [Scaled],
    ) {
        let mut numbers = *sources;
        for (number, scale) in numbers.iter_mut().zip(self.scales) {
            *number = number.product(*scale);
        }
        let (mut layers, mut weights) = (
            Layers { numbers: &numbers[..self.scales.len()], ceiling: f64::INFINITY },
            [0.0; LANES],
        );
        while let Some(exponent) = layers.next(&mut weights) {
            let (weights, mut totals) = (load(simd, &weights), [0.0; LENGTH]);
            let ((eights, rest), (wholes, _)) =
                (self.rows.as_chunks::<8>(), totals.as_chunks_mut::<8>());
            for (rows, totals) in eights.iter().zip(wholes) {
                let mut sums = [weights[0]; 8];
                for at in 0..8 {
                    sums[at] = dot::<V, MAX>(simd, &rows[at], weights);
                }
                // Three rounds of adding neighbours leave each row's total in its own place.
                for half in [4, 2, 1] {
                    for at in 0..half {
                        let (even, odd) = simd.deinterleave_f64x8(sums[2 * at], sums[2 * at + 1]);
                        sums[at] = if MAX { simd.max_f64x8(even, odd) } else { even + odd };
                    }
                }
                *totals = sums[0].into();
            }
            for (row, total) in rest.iter().zip(&mut totals[8 * eights.len()..]) {
                let sums = dot::<V, MAX>(simd, row, weights);
                *total =
                    if MAX { simd.reduce_max_f64x8(sums) } else { simd.reduce_sum_f64x8(sums) };
            }
            for (target, &total) in targets[..self.rows.len()].iter_mut().zip(&totals) {
                *target = target.including::<MAX>(total, exponent);
            }
        }
    }

    #[inline(always)]
    fn gather_on<V: Simd, const K: usize>(
        self,
        simd: V,
        targets: &[Scaled],
        factors: [&[f64]; K],
        sums: [&mut [Scaled]; K],
    ) {
        let count = self.rows.len();
        let (mut layers, mut weights) =
            (Layers { numbers: &targets[..count], ceiling: f64::INFINITY }, [0.0; LENGTH]);
        while let Some(exponent) = layers.next(&mut weights) {
            let mut weighed = [[0.0; LENGTH]; K];
            for k in 0..K {
                for ((own, weight), factor) in
                    weighed[k].iter_mut().zip(&weights).zip(&factors[k][..count])
                {
                    *own = weight * factor;
                }
            }
            let mut totals = [[f64x8::splat(simd, 0.0); VECTORS]; K];
            for (at, row) in self.rows.iter().enumerate().take(LENGTH) {
                let row = load(simd, &row.0);
                for k in 0..K {
                    let weight = f64x8::splat(simd, weighed[k][at]);
                    for v in 0..VECTORS {
                        totals[k][v] = simd.mul_add_f64x8(row[v], weight, totals[k][v]);
                    }
                }
            }
            for k in 0..K {
                let mut cells = [0.0; LANES];
                store(totals[k], &mut cells);
                for ((sum, total), scale) in sums[k].iter_mut().zip(&cells).zip(self.scales) {
                    *sum = sum
                        .including::<false>(total * scale.mantissa(), exponent + scale.exponent());
                }
            }
        }
    }
}
