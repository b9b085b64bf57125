//! Bounds on the mass that a draw takes past a level.

use std::cell::OnceCell;

use num_traits::Zero;

use super::forward::sources;
use super::laws::{Draw, Laws};
use super::matrix::Jumps;
use super::smooth::smooth_size;
use crate::kernel::LANES;
use crate::law::{Count, Side};
use crate::trellis::window::Levels;
use crate::{Result, Scalar, Scaled};

/// The sources of a draw are bounded in about this many groups.
const GROUPS: usize = 48;

/// A mass of the runs that are kept, and one of the bound on those that were left out.
pub(super) type Pair = [Scaled; 2];

/// Neighbouring sources, taken as one.
struct Group {
    masses: Pair,
    ln_kept: f64,
    /// By side.
    outermost: [Count; 2],
}

/// A column that is about to be drawn from.
pub(super) struct Exits<'a> {
    pub jumps: &'a Jumps<dyn Laws + 'a>,
    pub from: Levels,
    /// Each state's draw, and its masses at each level.
    pub states: Vec<(Draw, Vec<Pair>)>,
    groups: OnceCell<Vec<Group>>,
}

#[inline]
fn add(sums: &mut Pair, masses: &Pair, share: Scaled) {
    *sums = [sums[0] + masses[0] * share, sums[1] + masses[1] * share];
}

impl<'a> Exits<'a> {
    pub fn new(
        jumps: &'a Jumps<dyn Laws + 'a>,
        from: Levels,
        states: Vec<(Draw, Vec<Pair>)>,
    ) -> Self {
        Exits { jumps, from, states, groups: OnceCell::new() }
    }

    /// The level of a draw of 0.
    pub fn base(&self) -> usize {
        self.states[0].0.base()
    }

    /// The masses whose draw is `end` or more, which is a notch among the low counts. Each source has its own bound.
    pub fn above_notch(&self, end: usize) -> Result<Pair> {
        let mut sums = [Scaled::ZERO; 2];
        for (draw, masses) in &self.states {
            let sources = sources(*draw, self.from);
            for first in (sources.start / LANES * LANES..sources.end).step_by(LANES) {
                let kept = self.jumps.kept(*draw, first);
                let levels = first.max(sources.start)..(first + LANES).min(sources.end);
                let masses = &masses[levels.start - self.from.first..levels.end - self.from.first];
                let is_lawless = |&(level, masses): &(usize, &Pair)| {
                    kept.strip[level - first].is_none() && !masses[0].is_zero()
                };
                if let Some((level, _)) = levels.clone().zip(masses).find(is_lawless) {
                    return Err(self.jumps.laws.draw_fault(*draw, level));
                }
                let tails = masses.iter().zip(&kept.tails(end)[levels.start - first..]);
                sums = [0, 1].map(|at| {
                    sums[at] + Scaled::dot(tails.clone().map(|(masses, tail)| (masses[at], *tail)))
                });
            }
        }
        Ok(sums)
    }

    /// Prepares for the methods below.
    pub fn group(&self) -> Result<()> {
        let mut groups = Vec::new();
        for (draw, masses) in &self.states {
            let sources = sources(*draw, self.from);
            let counts = self.jumps.laws.counts(*draw, sources.clone());
            let (masses, size) =
                (&masses[sources.start - self.from.first..], sources.len().div_ceil(GROUPS));
            for (first, (counts, masses)) in
                sources.step_by(size).zip(counts.chunks(size).zip(masses.chunks(size)))
            {
                let mut group: Option<Group> = None;
                for (level, (count, masses)) in (first..).zip(counts.iter().zip(masses)) {
                    match (*count, &mut group) {
                        (None, _) if masses[0].is_zero() => {}
                        (None, _) => return Err(self.jumps.laws.draw_fault(*draw, level)),
                        (Some(count), None) => {
                            group =
                                Some(Group { masses: *masses, ln_kept: 0.0, outermost: [count; 2] })
                        }
                        (Some(count), Some(group)) => {
                            group.masses =
                                [group.masses[0] + masses[0], group.masses[1] + masses[1]];
                            group.outermost = Side::BOTH
                                .map(|side| group.outermost[side as usize].outer(count, side));
                        }
                    }
                }
                groups.extend(group.map(|group| Group { ln_kept: group.masses[0].ln(), ..group }));
            }
        }
        self.groups.get_or_init(|| groups);
        Ok(())
    }

    /// Whether each state's laws are of one size, which [may be smooth](smooth_size).
    pub fn is_smooth(&self) -> bool {
        let sizes = self
            .groups
            .get()
            .into_iter()
            .flatten()
            .map(|group| smooth_size(&group.outermost[Side::Above as usize]));
        let mut sizes = Vec::from_iter(sizes);
        sizes.dedup();
        sizes.len() <= self.states.len() && !sizes.contains(&None)
    }

    /// Each group, with the logarithm of its share that lands under `edge`, or else at it or above.
    fn tails(&self, side: Side, edge: usize) -> impl Iterator<Item = (&Group, f64)> {
        let value = edge as f64 - self.base() as f64 - f64::from(side == Side::Below);
        self.groups
            .get()
            .into_iter()
            .flatten()
            .map(move |group| (group, group.outermost[side as usize].tail(side, value)))
    }

    pub fn beyond(&self, side: Side, edge: usize) -> Pair {
        let mut sums = [Scaled::ZERO; 2];
        self.tails(side, edge)
            .for_each(|(group, ln)| add(&mut sums, &group.masses, Scaled::from_ln(ln)));
        sums
    }

    /// About the logarithm of the kept mass [`beyond`](Self::beyond) an edge.
    pub fn roughly_beyond(&self, side: Side, edge: usize) -> f64 {
        self.tails(side, edge)
            .map(|(group, ln)| group.ln_kept + ln)
            .fold(f64::NEG_INFINITY, f64::max)
    }
}
