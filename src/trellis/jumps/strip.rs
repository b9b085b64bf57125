//! The entries out of 32 neighbouring levels.
//!
//! The generating function `G` of a [`Count`] with `N` trials of chance `w = 1 - q` and Poisson arrivals of mean `λ` has
//! `(q + w s) G' = (N w + λ (q + w s)) G`. So its probabilities have
//!
//! ```text
//! q (k + 1) p[k+1] = (w (N - k) + λ q) p[k] + λ w p[k-1]
//! ```
//!
//! Up to `k = N + λ q / w` this is followed upwards, and beyond that downwards, so that it only ever adds. A negative
//! binomial of size `r` has `(k + 1) p[k+1] = (r + k) p[k] mean / (mean + r)`.

use std::ops::Range;

use num_traits::One;

use crate::kernel::{Entries, InstructionSet, LANES, Lane, Recurrence, Room, Tile, vectorised};
use crate::law::Count;
use crate::{Scalar, Scaled};

/// The last value that a law is followed upwards to.
fn turn(count @ &Count { trials, chance, mean, .. }: &Count) -> f64 {
    match count.has_successes() {
        false => f64::INFINITY,
        true if chance == 1.0 => -1.0,
        true => (trials + mean * (1.0 - chance) / chance).floor(),
    }
}

/// The last value that a law is followed to in one direction, if it is followed that way at all.
fn last(count: &Count, is_upwards: bool) -> Option<f64> {
    if is_upwards {
        count.certain().is_none().then(|| turn(count))
    } else {
        (count.mean > 0.0).then(|| (turn(count) + 1.0).max(count.trials))
    }
}

/// The lane of a law, given its [split](Count::split) of the first value.
fn upwards(
    count @ &Count { trials, chance, mean, size }: &Count,
    last: f64,
    (ln, arrivals): (f64, f64),
) -> Lane {
    let plain = Lane {
        slope: 0.0,
        pivot: 0.0,
        offset: mean,
        back: 0.0,
        last,
        entry: Scaled::from_ln(ln),
        before: 0.0,
    };
    if size.is_finite() {
        Lane { slope: mean / (mean + size), pivot: -size, offset: 0.0, ..plain }
    } else if count.has_successes() {
        // The arrivals that a value is expected to have are `mean p[value - 1] / p[value]`.
        let (odds, before) =
            (chance / (1.0 - chance), if mean > 0.0 { arrivals / mean } else { 0.0 });
        Lane { slope: -odds, pivot: trials, back: mean * odds, before, ..plain }
    } else {
        plain
    }
}

/// The same, given that of the value above the first.
fn downwards(
    &Count { trials, chance, mean, .. }: &Count,
    last: f64,
    (ln, arrivals): (f64, f64),
) -> Lane {
    let (entry, against) =
        (Scaled::from_ln(ln + arrivals.ln() - mean.ln()), (1.0 - chance) / chance);
    Lane {
        slope: mean.recip(),
        pivot: trials,
        offset: -against,
        back: against / mean,
        last,
        entry,
        before: mean / arrivals,
    }
}

/// The lanes that go one way from a value.
#[inline(never)]
fn recurrence(
    set: InstructionSet,
    strip: &[Option<Count>],
    is_upwards: bool,
    value: f64,
) -> Recurrence {
    let is_ahead = |&last: &f64| if is_upwards { value <= last } else { value >= last };
    let lasts: [_; LANES] =
        std::array::from_fn(|lane| last(strip[lane].as_ref()?, is_upwards).filter(is_ahead));
    let counts = &std::array::from_fn::<_, LANES, _>(|lane| lasts[lane].and(strip[lane]));
    let splits =
        || vectorised!(set, _simd => Count::splits(counts, value + f64::from(!is_upwards)));
    let lane = if is_upwards { upwards } else { downwards };
    Recurrence::new(
        is_upwards,
        counts
            .iter()
            .zip(lasts)
            .zip(splits())
            .map(|((count, last), split)| Some(lane(count.as_ref()?, last?, split))),
    )
}

/// Shows `visit` tiles that add up to the entries into some values.
pub(super) fn tiles(
    (set, room): (InstructionSet, &mut Room),
    strip: &[Option<Count>],
    values: Range<usize>,
    visit: &mut dyn FnMut(Tile),
) {
    for is_upwards in [true, false] {
        let mut done = 0;
        while done < values.len() {
            let first = if is_upwards { values.start + done } else { values.end - 1 - done };
            done += recurrence(set, strip, is_upwards, first as f64).run(
                (set, room),
                first,
                values.len() - done,
                visit,
            );
        }
    }
    for (lane, count) in strip.iter().enumerate() {
        let certain = count.and_then(|count| count.certain()).map(|value| value as usize);
        if let Some(first) = certain.filter(|value| values.contains(value)) {
            let mut scales = [Scaled::ZERO; LANES];
            scales[lane] = Scaled::one();
            visit(Tile { first, scales: &scales, rows: &[Entries([1.0; LANES])] });
        }
    }
}
