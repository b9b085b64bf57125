//! Which counter levels each column holds, and how neighbouring columns connect.

use std::ops::Range;

use super::kernel::Accum;

/// What one transition matrix does: it takes the runs in a *zone* of levels, and changes their counter.
///
/// A model's zones share out its levels. Each has a block that leaves the counter as it is, and those
/// come first, from level 0 up. The band allows for changes of at most 1.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub zone: Range<usize>,
    pub change: i8,
}

impl Block {
    /// The one block of a model with no counter.
    pub const FLAT: Block = Block { zone: 0..1, change: 0 };
}

/// What becomes of levels above the number of steps left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Narrowing {
    /// They are kept apart.
    None,
    /// They are dropped: they cannot get back to zero.
    Drop,
    /// They are folded into one: none reaches the zero table again, so all have the same future.
    Fold,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub length: usize,
    pub cap: usize,
    pub narrowing: Narrowing,
}

/// A run of levels that one matrix carries from a column to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The index of the block.
    pub block: usize,
    pub change: i8,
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
    /// The number of levels in the column after `time` steps.
    #[inline(always)]
    pub fn levels(&self, time: usize) -> usize {
        let top = time.min(self.cap);
        1 + if self.narrowing == Narrowing::None { top } else { top.min(self.length - time) }
    }

    pub fn widest(&self) -> usize {
        self.levels(self.length / 2).max(self.levels(self.length))
    }

    /// The levels of all columns together. A float, as it is asked of lengths yet to be refused.
    pub fn area(&self) -> f64 {
        let rising = |columns: f64| {
            let ramp = columns.min(self.cap as f64 + 1.0);
            ramp * (ramp + 1.0) / 2.0 + (columns - ramp) * ramp
        };
        let columns = self.length as f64 + 1.0;
        match self.narrowing {
            Narrowing::None => rising(columns),
            _ => rising((columns / 2.0).ceil()) + rising((columns / 2.0).floor()),
        }
    }

    /// The links from column `time - 1` to column `time`. The first ones replace each level that both
    /// columns have; a level that only one has is only added to.
    #[inline(always)]
    pub fn links<'a>(&self, blocks: &[Block], time: usize, links: &'a mut Vec<Link>) -> &'a [Link] {
        let (from, to) = (self.levels(time - 1), self.levels(time));
        links.clear();
        for (block, &Block { ref zone, change }) in blocks.iter().enumerate() {
            // The sources from `inside` on would land above the column.
            let (source, end) = (zone.start, zone.end.min(from));
            let inside = end.min(to.wrapping_sub(change as usize)).max(source);
            if source < inside {
                let (target, levels) = (source.wrapping_add(change as usize), inside - source);
                let accum = if change == 0 { Accum::Replace } else { Accum::Add };
                links.push(Link { block, change, source, target, levels, accum });
            }
        }
        if self.narrowing == Narrowing::Fold && from >= to {
            for (block, &Block { ref zone, change }) in blocks.iter().enumerate() {
                for source in zone.start.max(to.wrapping_sub(change as usize))..zone.end.min(from) {
                    links.push(Link {
                        block,
                        change,
                        source,
                        target: to - 1,
                        levels: 1,
                        accum: Accum::Add,
                    });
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
