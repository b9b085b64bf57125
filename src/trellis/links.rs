//! How neighbouring columns connect.

use std::ops::Range;

use super::band::Band;
use super::window::{Levels, Outside, Window};
use crate::kernel::Accum;

/// What one transition matrix does: it takes the runs in a *zone* of levels, and changes their counter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Block {
    pub zone: Range<usize>,
    pub change: i32,
}

/// A run of rows that one matrix carries from a column to the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The index of the block.
    pub block: usize,
    pub change: i32,
    pub source: usize,
    pub target: usize,
    pub levels: usize,
    /// In either direction, the first link to write a row replaces it, and the others add to it.
    pub accum: Accum,
}

impl Link {
    /// The link that every step has, and the only one without a counter.
    pub const BOTTOM: Link =
        Link { block: 0, change: 0, source: 0, target: 0, levels: 1, accum: Accum::Replace };

    /// The row that this link carries to `target`, if it does.
    #[inline(always)]
    pub fn source_of(&self, target: usize) -> Option<usize> {
        let offset = target.wrapping_sub(self.target);
        (offset < self.levels).then(|| self.source + offset)
    }
}

/// The two columns of a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    pub from: Levels,
    pub to: Levels,
    pub outside: Outside,
}

impl Span {
    /// The step into column `time`.
    #[inline(always)]
    pub fn new(window: &Window, band: &Band, time: usize) -> Self {
        let (from, to) = (window.levels(band, time - 1), window.levels(band, time));
        Span { from, to, outside: window.outside(band, time, to) }
    }
}

/// The links of one step after another. They stay as they are while the columns' levels do.
pub(super) struct Links<'a> {
    blocks: &'a [Block],
    list: Vec<Link>,
    span: Span,
}

impl<'a> Links<'a> {
    #[inline(always)]
    pub fn new(blocks: &'a [Block]) -> Self {
        Links { blocks, list: Vec::new(), span: Span::default() }
    }

    /// The links of a step. The first ones replace each level that both columns have; a level that only one
    /// has is only added to.
    #[inline(always)]
    pub fn of(&mut self, span: Span) -> &[Link] {
        self.update(span);
        &self.list
    }

    /// The same links, with those into any one level in order of source, then change. A list is asked for in
    /// one order only.
    #[inline]
    pub fn ordered(&mut self, span: Span) -> &[Link] {
        if self.update(span) {
            self.list.sort_unstable_by_key(|link| {
                (link.source as isize - link.target as isize, link.change)
            });
        }
        &self.list
    }

    /// Gives whether the list has changed.
    #[inline(always)]
    fn update(&mut self, span @ Span { from, to, outside }: Span) -> bool {
        if std::mem::replace(&mut self.span, span) == span {
            return false;
        }
        self.list.clear();
        self.list.reserve(2 * self.blocks.len());
        for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
            let inside = sources(to, change);
            let first = zone.start.max(inside.start).max(from.first);
            let end = zone.end.min(inside.end).min(from.end());
            if first < end {
                let (source, target) =
                    (first - from.first, first.wrapping_add(change as usize) - to.first);
                let accum = if change == 0 { Accum::Replace } else { Accum::Add };
                self.list.push(Link { block, change, source, target, levels: end - first, accum });
            }
        }
        if outside != Outside::Dropped {
            self.fold();
        }
        true
    }

    /// Adds the links of the runs that would land outside the column.
    fn fold(&mut self) {
        let (Span { from, to, outside }, top) = (self.span, self.span.to.count - 1);
        for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
            let mut add = |source: usize, target: usize| {
                self.list.push(Link { block, change, source, target, levels: 1, accum: Accum::Add })
            };
            let (rows, inside) = (from.rows_of(zone.clone()), from.rows_of(sources(to, change)));
            (rows.start.max(inside.end)..rows.end).for_each(|source| add(source, top));
            if outside == Outside::Gathered {
                (rows.start..rows.end.min(inside.start)).for_each(|source| add(source, 0));
            }
            if outside == Outside::Blurred && from == to && rows.contains(&top) {
                (0..-change).for_each(|short| add(top, top - short as usize));
            }
        }
    }
}

/// The levels from which a change lands in a column.
#[inline(always)]
fn sources(to: Levels, change: i32) -> Range<usize> {
    let before = |level: usize| level.saturating_add_signed(-(change as isize));
    before(to.first)..before(to.end())
}
