//! From rows of log-densities to the evidence of the vector pass.

use fearless_simd::{Select, Simd, SimdBase, SimdInto, SimdMask, f64x4, f64x8};

use super::elementary::exp;
use super::instructions::{InstructionSet, vectorised};
use super::size::Quad;

/// What [`centre_rows`] found.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extremes {
    /// The lowest cell that is finite, afterwards.
    pub lowest: f64,
    /// The size of the largest offset. It is infinite if any cell is NaN or plus infinity.
    pub largest: f64,
}

/// Takes the highest cell of each row off all its cells, and puts that into `offsets`. A row of nothing but minus
/// infinity has the offset 0.
pub(crate) fn centre_rows(
    set: InstructionSet,
    rows: &mut [Quad<f64>],
    offsets: &mut [f64],
) -> Extremes {
    vectorised!(set, simd => match rows.len() / offsets.len().max(1) {
        ..=1 => centre_on(simd, 1, rows, offsets),
        2 => centre_on(simd, 2, rows, offsets),
        quads => centre_on(simd, quads, rows, offsets),
    })
}

#[inline(always)]
fn centre_on<V: Simd>(
    simd: V,
    quads: usize,
    rows: &mut [Quad<f64>],
    offsets: &mut [f64],
) -> Extremes {
    let (zero, none) = (f64x4::splat(simd, 0.0), f64x4::splat(simd, f64::NEG_INFINITY));
    let (mut lowest, mut largest, mut is_sound) = (zero, zero, zero.simd_eq(zero));
    for (row, offset) in rows.chunks_exact_mut(quads).zip(offsets) {
        let mut highest = f64x4::load_array(simd, row[0].0);
        for quad in &row[1..] {
            highest = highest.max(quad.0);
        }
        highest = highest.max(highest.rotate_elements_left::<2>());
        highest = highest.max(highest.reverse());
        highest = highest.simd_gt(none).select(highest, zero);
        for quad in row {
            let cells = f64x4::load_array(simd, quad.0) - highest;
            is_sound &= cells.simd_le(zero);
            (lowest, quad.0) = (lowest.min(cells.simd_gt(none).select(cells, zero)), cells.into());
        }
        (largest, *offset) = (largest.max(highest.abs()), highest[0]);
    }
    Extremes {
        lowest: lowest.reduce_min(),
        largest: if is_sound.all_true() { largest.reduce_max() } else { f64::INFINITY },
    }
}

/// The exponential of each cell. One that is finite gives at least `floor`, and at most `exp(700)`.
pub(crate) fn exponentials(
    set: InstructionSet,
    floor: f64,
    logs: &[Quad<f64>],
    into: &mut [Quad<f64>],
) {
    vectorised!(set, simd => {
        let ((pairs, last), (targets, rest)) = (logs.as_chunks::<2>(), into.as_chunks_mut::<2>());
        for ([low, high], target) in pairs.iter().zip(targets) {
            *target = of_pair(simd, floor, low, high);
        }
        if let ([last], [target]) = (last, rest) {
            [*target, _] = of_pair(simd, floor, last, last);
        }
    })
}

#[inline(always)]
fn of_pair<V: Simd>(simd: V, floor: f64, low: &Quad<f64>, high: &Quad<f64>) -> [Quad<f64>; 2] {
    let logs = simd.combine_f64x4(low.0.simd_into(simd), high.0.simd_into(simd));
    let values = exp(logs.max(-700.0).min(700.0)).max(floor);
    let [a, b, c, d, e, f, g, h] =
        logs.simd_gt(f64::NEG_INFINITY).select(values, f64x8::splat(simd, 0.0)).into();
    [Quad([a, b, c, d]), Quad([e, f, g, h])]
}
