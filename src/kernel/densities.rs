//! From rows of log-densities to the evidence of the vector pass.

use fearless_simd::{Select, Simd, SimdBase, SimdInto, SimdMask, f64x8};

use super::elementary::exp;
use super::instructions::{InstructionSet, vectorised};
use super::size::{Quad, WIDTH};

/// The observations that go through a register together.
pub(crate) const GROUP: usize = 8;

/// A number for each of a few observations, such as its log-density in one state.
pub(crate) type Strip = [f64; STRIP];
pub(crate) const STRIP: usize = 8 * GROUP;

/// What [`centre_rows`] found.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extremes {
    /// The lowest cell that is finite, afterwards.
    pub lowest: f64,
    /// The size of the largest offset. It is infinite if any cell is NaN or plus infinity.
    pub largest: f64,
}

/// Turns a strip for each state into a row for each of the `offsets`, which make whole groups. The highest cell of each row is
/// taken off all its cells, and is its offset. A row of nothing but minus infinity has the offset 0, and its padding is that too.
pub(crate) fn centre_rows(
    set: InstructionSet,
    strips: &[Strip],
    rows: &mut [Quad<f64>],
    offsets: &mut [f64],
) -> Extremes {
    vectorised!(set, simd => centre_on(simd, strips, rows, offsets))
}

#[inline(always)]
fn centre_on<V: Simd>(
    simd: V,
    strips: &[Strip],
    rows: &mut [Quad<f64>],
    offsets: &mut [f64],
) -> Extremes {
    let (zero, none, quads) = (
        f64x8::splat(simd, 0.0),
        f64x8::splat(simd, f64::NEG_INFINITY),
        strips.len().div_ceil(WIDTH),
    );
    let (mut lowest, mut largest, mut is_sound) = (zero, zero, zero.simd_eq(zero));
    for (group, offsets) in offsets.as_chunks_mut::<GROUP>().0.iter_mut().enumerate() {
        let (mut highest, rows) = (none, &mut rows[group * GROUP * quads..][..GROUP * quads]);
        for strip in strips {
            highest = highest.max(strip.as_chunks::<GROUP>().0[group]);
        }
        highest = highest.simd_gt(none).select(highest, zero);
        (largest, *offsets) = (largest.max(highest.abs()), highest.into());
        for (quad, strips) in strips.chunks(WIDTH).enumerate() {
            let mut cells = [none; WIDTH];
            for (state, cells) in cells.iter_mut().enumerate() {
                let Some(strip) = strips.get(state) else { break };
                *cells = f64x8::load_array(simd, strip.as_chunks::<GROUP>().0[group]) - highest;
                is_sound &= cells.simd_le(zero);
                lowest = lowest.min(cells.simd_gt(none).select(*cells, zero));
            }
            let (even, odd) = (cells[0].interleave(cells[2]), cells[1].interleave(cells[3]));
            let (first, second) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
            for (pair, cells) in [first.0, first.1, second.0, second.1].into_iter().enumerate() {
                let [a, b, c, d, e, f, g, h] = cells.into();
                rows[2 * pair * quads + quad] = Quad([a, b, c, d]);
                rows[(2 * pair + 1) * quads + quad] = Quad([e, f, g, h]);
            }
        }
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
