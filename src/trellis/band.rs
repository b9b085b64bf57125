//! Which counter levels each column holds, and how neighbouring columns connect.

use std::ops::Range;

use crate::kernel::Accum;

/// What one transition matrix does: it takes the runs in a *zone* of levels, and changes their counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub zone: Range<usize>,
    pub change: i32,
}

/// What becomes of the levels above `base + fall × steps left`, from which no run gets under `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Narrowing {
    /// They are kept apart.
    None,
    /// They are dropped, as no level above `base` is accepted.
    Drop { base: usize },
    /// They are folded into that one, as nothing tells the levels from `base` up apart.
    Fold { base: usize },
}

/// Its length is that of something in memory, and a base is in reach, so none of its sums overflows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub length: usize,
    /// The highest level at time 0.
    pub start: usize,
    /// The most that one step adds to the counter, and the most that it takes off.
    pub rise: usize,
    pub fall: usize,
    pub cap: usize,
    pub narrowing: Narrowing,
}

/// A run of levels that one matrix carries from a column to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The index of the block.
    pub block: usize,
    pub change: i32,
    pub source: usize,
    pub target: usize,
    pub levels: usize,
    /// In either direction, the first link to write a level replaces it, and the others add to it.
    pub accum: Accum,
}

impl Link {
    /// The link that every step has, and the only one without a counter.
    pub const BOTTOM: Link =
        Link { block: 0, change: 0, source: 0, target: 0, levels: 1, accum: Accum::Replace };

    /// The level that this link carries to `target`, if it does.
    #[inline(always)]
    pub fn source_of(&self, target: usize) -> Option<usize> {
        let offset = target.wrapping_sub(self.target);
        (offset < self.levels).then(|| self.source + offset)
    }
}

impl Band {
    /// The highest level that the narrowing leaves after `time` steps.
    #[inline(always)]
    fn ceiling(&self, time: usize) -> usize {
        match self.narrowing {
            Narrowing::None => usize::MAX,
            Narrowing::Drop { base } | Narrowing::Fold { base } => {
                base + self.fall * (self.length - time)
            }
        }
    }

    /// The highest level that a run can reach in `time` steps.
    #[inline(always)]
    pub fn reach(&self, time: usize) -> usize {
        self.start + self.rise * time
    }

    /// The number of levels in the column after `time` steps.
    #[inline(always)]
    pub fn levels(&self, time: usize) -> usize {
        self.reach(time).min(self.cap).min(self.ceiling(time)) + 1
    }

    /// How many columns, from the first, the narrowing leaves whole.
    fn whole_columns(&self) -> usize {
        let Some(room) = self.ceiling(0).checked_sub(self.start) else { return 0 };
        let last = room.checked_div(self.rise + self.fall).unwrap_or(usize::MAX);
        last.min(self.length).saturating_add(1)
    }

    pub fn widest(&self) -> usize {
        let turn = self.whole_columns();
        self.levels(turn.saturating_sub(1)).max(self.levels(turn.min(self.length)))
    }

    /// The levels of all columns together. A float, as it is asked of lengths yet to be refused.
    pub fn area(&self) -> f64 {
        if self.cap == 0 {
            return self.length as f64 + 1.0;
        }
        // Σ 1 + min(first + slope × t, cap), for t from 0 to under `columns`.
        let ramp = |first: usize, slope: usize, columns: f64| {
            let under = self.cap.checked_sub(first).map_or(0.0, |room| {
                room.checked_div(slope).map_or(columns, |last| columns.min(last as f64 + 1.0))
            });
            let rising = under * (first as f64 + slope as f64 * (under - 1.0) / 2.0);
            columns + rising + (columns - under) * self.cap as f64
        };
        let whole = self.whole_columns() as f64;
        ramp(self.start, self.rise, whole)
            + ramp(self.ceiling(self.length), self.fall, self.length as f64 + 1.0 - whole)
    }

    /// The number of different changes that a step can make.
    pub fn changes(&self) -> usize {
        self.rise + self.fall + 1
    }

    /// The links from column `time - 1` to column `time`. The first ones replace each level that both
    /// columns have; a level that only one has is only added to.
    #[inline(always)]
    pub fn links<'a>(&self, blocks: &[Block], time: usize, links: &'a mut Vec<Link>) -> &'a [Link] {
        let (from, to) = (self.levels(time - 1), self.levels(time));
        // The sources from here on would land above the column.
        let inside = |change: i32| (to as isize - change as isize).max(0) as usize;
        links.clear();
        for (block, &Block { ref zone, change }) in blocks.iter().enumerate() {
            let (source, end) = (zone.start, zone.end.min(from).min(inside(change)));
            if source < end {
                let (target, levels) = (source.wrapping_add(change as usize), end - source);
                let accum = if change == 0 { Accum::Replace } else { Accum::Add };
                links.push(Link { block, change, source, target, levels, accum });
            }
        }
        if matches!(self.narrowing, Narrowing::Fold { .. }) && from + self.rise > to {
            let (target, accum) = (to - 1, Accum::Add);
            for (block, &Block { ref zone, change }) in blocks.iter().enumerate() {
                for source in zone.start.max(inside(change))..zone.end.min(from) {
                    links.push(Link { block, change, source, target, levels: 1, accum });
                }
            }
        }
        links
    }

    /// The links into column `time`. Those into any one level are in order of source, then change.
    pub fn ordered_links<'a>(
        &self,
        blocks: &[Block],
        time: usize,
        links: &'a mut Vec<Link>,
    ) -> &'a [Link] {
        self.links(blocks, time, links);
        links.sort_unstable_by_key(|link| {
            (link.source as isize - link.target as isize, link.change)
        });
        links
    }
}
