//! Bisection over counts.

use std::ops::Range;

/// The least number in a range at which `is_past` holds, if it holds from there on; else the range's end.
#[inline]
pub(super) fn first_past(range: Range<usize>, is_past: impl Fn(usize) -> bool) -> usize {
    let Range { mut start, mut end } = range;
    while start < end {
        let middle = start.midpoint(end);
        if is_past(middle) { end = middle } else { start = middle + 1 }
    }
    start
}
