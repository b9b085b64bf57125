//! Where a step's window lies: between the two edges past which the draw and the evidence together leave next to nothing.
//! Nothing here needs to be right for a result to be, as [`front`](super::front) bounds whatever is left out.

use std::ops::Range;

use super::bisect::first_past;
use super::exits::Exits;
use super::laws::Laws;
use crate::law::Side;
use crate::trellis::bundle::Mask;

/// The most levels of a window, the most where its products are smooth, and the highest counter.
pub(crate) const MOST_LEVELS: usize = 1 << 17;
pub(super) const MOST_SMOOTH: usize = 1 << 21;
pub(crate) const HIGHEST: usize = 1_000_000_000;

/// What one step sees.
pub(super) struct Sight<'a> {
    pub laws: &'a dyn Laws,
    pub code: usize,
    pub states: usize,
    pub masks: &'a [Mask],
}

impl Sight<'_> {
    pub fn is_gap(&self) -> bool {
        self.code == 0 && self.masks.is_empty()
    }

    /// The logarithm of a bound on the evidence under `edge`, or else at it and above.
    pub fn beyond(&self, side: Side, edge: usize) -> f64 {
        let levels = if side == Side::Below { 0..edge } else { edge..usize::MAX };
        let highest = |state: usize| {
            let allowed =
                self.masks.iter().fold(levels.clone(), |own, mask| mask.known.narrowed(state, own));
            let span = [allowed.start as f64, allowed.end as f64 - 1.0];
            if allowed.is_empty() {
                f64::NEG_INFINITY
            } else {
                self.laws.highest(self.code, state, span)
            }
        };
        (0..self.states).map(highest).fold(f64::NEG_INFINITY, f64::max)
    }
}

/// The least level at which `is_past` holds, looked for from `near` outwards.
fn first_near(near: usize, mut step: usize, is_past: impl Fn(usize) -> bool) -> usize {
    let (goes_down, mut last) = (is_past(near), near);
    loop {
        let next =
            if goes_down { last.saturating_sub(step) } else { (last + step).min(HIGHEST + 1) };
        if next == last || is_past(next) != goes_down {
            return first_past(last.min(next)..last.max(next), is_past);
        }
        (last, step) = (next, 4 * step);
    }
}

pub(super) struct Placing<'a> {
    exits: &'a Exits<'a>,
    sight: &'a Sight<'a>,
    /// A level at which as much is lost below as above.
    middle: usize,
    /// About the logarithm of the mass that the step keeps.
    pub estimate: f64,
}

impl<'a> Placing<'a> {
    pub fn new(exits: &'a Exits<'a>, sight: &'a Sight<'a>) -> Self {
        let from = exits.from;
        let mut placing =
            Placing { exits, sight, middle: from.first + from.count / 2, estimate: 0.0 };
        let around =
            |level: usize| [placing.lost(Side::Below, level + 1), placing.lost(Side::Above, level)];
        let middle = first_near(placing.middle, placing.step(), |level| {
            around(level)[0] >= around(level)[1]
        });
        // One of the two has the draw's tail at that level, and the other its evidence; and each has the other's peak.
        let peaks = placing.lost(Side::Above, 0);
        let estimate = |level: usize| around(level).iter().sum::<f64>() - peaks;
        // This is minus infinity if both are NaN.
        let estimate =
            estimate(middle).max(estimate(middle.saturating_sub(1))).max(f64::NEG_INFINITY);
        (placing.middle, placing.estimate) = (middle, estimate);
        placing
    }

    fn step(&self) -> usize {
        self.exits.from.count / 2 + 1
    }

    /// About the logarithm of what is lost past an edge.
    fn lost(&self, side: Side, edge: usize) -> f64 {
        match self.exits.roughly_beyond(side, edge) {
            f64::NEG_INFINITY => f64::NEG_INFINITY,
            ln => ln + self.sight.beyond(side, edge),
        }
    }

    /// The window past whose edges `exp(ln)` is lost at most. It has a level at least.
    pub fn window(&self, ln: f64) -> Range<usize> {
        let first =
            first_near(self.middle, self.step(), |level| self.lost(Side::Below, level + 1) > ln)
                .min(self.middle);
        let end = first_near(self.middle, self.step(), |level| self.lost(Side::Above, level) <= ln);
        // In a gap, the lowest levels cost little beside a wide window, and runs come back from there with ease.
        (if self.sight.is_gap() && first < end / 16 { 0 } else { first })..end.max(first + 1)
    }
}
