//! The depth of each step's window, and how it grows when the bound is too high. Nothing here needs to be right for a result
//! to be.

use super::kept::LOW;

/// The nats by which what a window leaves out may gain on what it keeps, before any step is taken again.
const MARGIN: f64 = 9.0;
/// The share of the depth that is first saved at the end of a wide gap, and the most steps over which that builds up. A run
/// that strays there has little time to come back.
const SAVED: f64 = 0.7;
const SHORT: usize = 16;
/// A bound that gains less than this a step is taken as steady.
const STEADY: f64 = 0.02;
/// The first depth is no more than this, and no later one more than the second.
const DEEP: [f64; 2] = [1e3, 1e9];

/// The last time that the bound was too high.
#[derive(Clone, Copy)]
struct Setback {
    time: usize,
    /// By how many nats.
    excess: f64,
    /// How far the pass then went back, and how much deeper.
    back: usize,
    deeper: f64,
}

pub(super) struct Depths {
    first: f64,
    /// By time: what has been added to that, and the logarithm of the bound's share.
    added: Vec<f64>,
    shares: Vec<f64>,
    /// By time: the length of its gap and the steps of it that are left, if something is seen after that; and else 0.
    gaps: Vec<[usize; 2]>,
    last: Option<Setback>,
}

impl Depths {
    /// For a pass that may leave out a share of `exp(allowed)`.
    pub fn new(allowed: f64, is_gap: &[bool]) -> Self {
        let mut gaps = vec![[0; 2]];
        for run in is_gap.chunk_by(|a, b| a == b) {
            let is_bridged = run[0] && gaps.len() + run.len() <= is_gap.len();
            gaps.extend(
                (0..run.len())
                    .rev()
                    .map(|left| if is_bridged { [run.len(), left] } else { [0; 2] }),
            );
        }
        let first = (MARGIN + (is_gap.len() as f64).ln() - allowed).min(DEEP[0]);
        Depths {
            first,
            added: vec![0.0; gaps.len()],
            shares: vec![f64::NEG_INFINITY; gaps.len()],
            gaps,
            last: None,
        }
    }

    /// Whether a step is in a gap after which something is seen. Only that will tell what matters.
    pub fn is_bridged(&self, time: usize) -> bool {
        self.gaps[time][0] > 0
    }

    /// That of a step from a window of so many levels.
    pub fn at(&self, time: usize, levels: usize) -> f64 {
        let [length, left] = self.gaps[time];
        let saved = length.min(SHORT).saturating_sub(left) as f64 / (length.min(SHORT) + 1) as f64;
        self.first * (1.0 - SAVED * saved * f64::from(levels > LOW)) + self.added[time]
    }

    pub fn note(&mut self, time: usize, share: f64) {
        self.shares[time] = share;
    }

    /// Deepens some steps, as the bound is too high at `time`. Gives the time to go back to, unless they are too deep already.
    pub fn deepen(&mut self, time: usize, excess: f64) -> Option<usize> {
        // Where the bound began to rise. A surprise takes it up at once; evidence that says little does so slowly.
        let cost = |earlier: usize| self.shares[earlier] + STEADY * (time - earlier) as f64;
        let known = (1..time).rev().take_while(|&earlier| {
            STEADY * ((time - earlier) as f64) < self.first + self.added[earlier]
        });
        let origin = known
            .filter(|&own| cost(own).is_finite())
            .min_by(|&a, &b| cost(a).total_cmp(&cost(b)))
            .unwrap_or(time);
        let near = self.gaps[time - 1][0] + 2;
        let before = self.shares[(time + 1).saturating_sub(near)];
        let (rise, steps) = (before - self.shares[origin], time - origin);
        let is_slow = steps > 4 * near && rise > self.shares[time] - before;

        let (mut back, mut deeper) = (if is_slow { steps + 1 } else { near }, excess / 1.5 + 3.0);
        if let Some(last) = self.last.filter(|last| time <= last.time) {
            // If the last try gained little, it did not go back far enough.
            let gain = (last.excess - excess) / last.deeper;
            (back, deeper) = match gain > 0.25 {
                true => (back.max(last.back), excess / gain.min(2.0) + 3.0),
                false => (back.max(4 * last.back), deeper.max(1.5 * last.deeper)),
            };
        }
        let (back, most) = (back.min(time), 3.0 * (self.first + self.added[time]));
        // What builds up slowly will go on doing so.
        let horizon =
            if back > 4 * near { (time + 3 * back).min(self.added.len() - 1) } else { time };
        let (rate, deeper) = (if is_slow { rise / steps as f64 } else { 0.0 }, deeper.min(most));
        for (later, added) in
            self.added.iter_mut().enumerate().take(horizon + 1).skip(time + 1 - back)
        {
            *added += deeper + (rate * (horizon - later.max(time)) as f64).min(most);
        }
        self.last = Some(Setback { time, excess, back, deeper });
        (most < DEEP[1]).then_some(time - back)
    }
}
