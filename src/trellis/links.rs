//! How neighbouring columns connect.

use std::ops::Range;

use super::band::{Band, Narrowing};
use crate::kernel::Accum;

/// What one transition matrix does: it takes the runs in a *zone* of levels, and changes their counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub zone: Range<usize>,
    pub change: i32,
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

/// The links of one step after another on one band. They stay as they are while its width does.
pub(super) struct Links<'a> {
    band: Band,
    blocks: &'a [Block],
    list: Vec<Link>,
    /// The levels of the two columns that the list joins.
    levels: (usize, usize),
}

impl<'a> Links<'a> {
    #[inline(always)]
    pub fn new(band: Band, blocks: &'a [Block]) -> Self {
        Links { band, blocks, list: Vec::new(), levels: (0, 0) }
    }

    /// The links from column `time - 1` to column `time`. The first ones replace each level that both
    /// columns have; a level that only one has is only added to.
    #[inline(always)]
    pub fn of(&mut self, time: usize) -> &[Link] {
        self.update(time);
        &self.list
    }

    /// The same links, with those into any one level in order of source, then change. A list is asked for in
    /// one order only.
    #[inline]
    pub fn ordered(&mut self, time: usize) -> &[Link] {
        if self.update(time) {
            self.list.sort_unstable_by_key(|link| {
                (link.source as isize - link.target as isize, link.change)
            });
        }
        &self.list
    }

    /// Gives whether the list has changed.
    #[inline(always)]
    fn update(&mut self, time: usize) -> bool {
        let (from, to) = (self.band.levels(time - 1), self.band.levels(time));
        if std::mem::replace(&mut self.levels, (from, to)) == (from, to) {
            return false;
        }
        // The sources from here on would land above the column.
        let inside = |change: i32| (to as isize - change as isize).max(0) as usize;
        self.list.clear();
        self.list.reserve(2 * self.blocks.len());
        for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
            let (source, end) = (zone.start, zone.end.min(from).min(inside(change)));
            if source < end {
                let (target, levels) = (source.wrapping_add(change as usize), end - source);
                let accum = if change == 0 { Accum::Replace } else { Accum::Add };
                self.list.push(Link { block, change, source, target, levels, accum });
            }
        }
        if matches!(self.band.narrowing, Narrowing::Fold { .. }) && from + self.band.rise > to {
            let (target, accum) = (to - 1, Accum::Add);
            for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
                for source in zone.start.max(inside(change))..zone.end.min(from) {
                    self.list.push(Link { block, change, source, target, levels: 1, accum });
                }
            }
        }
        true
    }
}
