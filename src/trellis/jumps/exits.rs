//! Bounds on the mass that a draw takes past a level.

use std::cell::OnceCell;
use std::ops::Range;

use num_traits::{One, Zero};

use super::forward::sources;
use super::front::higher;
use super::laws::{Draw, Laws};
use super::matrix::Jumps;
use super::smooth::LARGEST;
use crate::kernel::LANES;
use crate::law::{Count, Envelope, Side};
use crate::trellis::window::Levels;
use crate::{Result, Scalar, Scaled};

/// The sources of a draw are bounded in about this many groups.
const GROUPS: usize = 48;

/// A mass of the runs that are kept, and one of the bound on those that were left out.
pub(super) type Pair = [Scaled; 2];

/// Neighbouring sources, taken as one.
pub(super) struct Group {
    masses: Pair,
    ln_kept: f64,
    laws: Envelope,
}

/// A column that is about to be drawn from. Under max-product, its bounds are of single runs.
pub(super) struct Exits<'a> {
    pub jumps: &'a Jumps<dyn Laws + 'a>,
    pub from: Levels,
    pub is_max: bool,
    /// Each state's draw, and its masses at each level.
    pub states: Vec<(Draw, Vec<Pair>)>,
    /// Empty until they are [needed](Self::group).
    pub groups: OnceCell<Vec<Group>>,
}

impl Exits<'_> {
    /// The level of a draw of 0.
    pub fn base(&self) -> usize {
        self.states[0].0.base()
    }

    /// The sum of some masses, each times a share.
    #[inline]
    fn weigh<'m>(&self, terms: impl Iterator<Item = (&'m Pair, Scaled)> + Clone) -> Pair {
        [0, 1].map(|at| {
            let terms = terms.clone().map(|(masses, share)| (masses[at], share));
            if self.is_max {
                terms.map(|(mass, share)| mass * share).fold(Scaled::ZERO, higher)
            } else {
                Scaled::dot(terms)
            }
        })
    }

    /// Refuses a level that a run is at, and that has no law.
    fn check(
        &self,
        draw: Draw,
        first: usize,
        counts: &[Option<Count>],
        masses: &[Pair],
    ) -> Result<()> {
        let lawless = counts
            .iter()
            .zip(masses)
            .position(|(count, masses)| count.is_none() && !masses[0].is_zero());
        lawless.and_then(|at| self.jumps.laws.draw_fault(draw, first + at)).map_or(Ok(()), Err)
    }

    /// The masses whose draw is `end` or more, which is a notch among the low counts. Each source has its own bound.
    pub fn above_notch(&self, end: usize) -> Result<Pair> {
        let mut sums = [Scaled::ZERO; 2];
        for (draw, masses) in &self.states {
            let sources = sources(*draw, self.from);
            for first in (sources.start / LANES * LANES..sources.end).step_by(LANES) {
                let (kept, Range { start, end: last }) = (
                    self.jumps.kept(*draw, first),
                    first.max(sources.start)..(first + LANES).min(sources.end),
                );
                let masses = &masses[start - self.from.first..last - self.from.first];
                self.check(*draw, start, &kept.strip[start - first..], masses)?;
                let own =
                    self.weigh(masses.iter().zip(kept.tails(end)[start - first..].iter().copied()));
                sums = [0, 1].map(|at| {
                    if self.is_max { higher(sums[at], own[at]) } else { sums[at] + own[at] }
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
            let (counts, masses) = (
                self.jumps.laws.counts(*draw, sources.clone()),
                &masses[sources.start - self.from.first..],
            );
            self.check(*draw, sources.start, &counts, masses)?;
            let size = sources.len().div_ceil(GROUPS);
            for (counts, masses) in counts.chunks(size).zip(masses.chunks(size)) {
                let Some(laws) = Envelope::of(counts) else { continue };
                let masses =
                    self.weigh(masses[..counts.len()].iter().map(|own| (own, Scaled::one())));
                groups.push(Group { masses, ln_kept: masses[0].ln(), laws });
            }
        }
        self.groups.get_or_init(|| groups);
        Ok(())
    }

    /// Whether the products are [smooth](super::smooth).
    pub fn is_smooth(&self) -> bool {
        self.groups
            .get()
            .into_iter()
            .flatten()
            .all(|group| group.laws.size().is_some_and(|size| size <= LARGEST))
    }

    /// Each group, with the logarithm of its share that lands under `edge`, or else at it or above.
    fn tails(&self, side: Side, edge: usize) -> impl Iterator<Item = (&Group, f64)> {
        let value = edge as f64 - self.base() as f64 - f64::from(side == Side::Below);
        self.groups
            .get()
            .into_iter()
            .flatten()
            .map(move |group| (group, group.laws.tail(side, value)))
    }

    pub fn beyond(&self, side: Side, edge: usize) -> Pair {
        let shares = Vec::from_iter(
            self.tails(side, edge).map(|(group, ln)| (&group.masses, Scaled::from_ln(ln))),
        );
        self.weigh(shares.iter().copied())
    }

    /// About the logarithm of the kept mass [`beyond`](Self::beyond) an edge.
    pub fn roughly_beyond(&self, side: Side, edge: usize) -> f64 {
        self.tails(side, edge)
            .map(|(group, ln)| group.ln_kept + ln)
            .fold(f64::NEG_INFINITY, f64::max)
    }
}
