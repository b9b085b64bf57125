//! How neighbouring columns connect.

use std::ops::Range;

use super::band::Band;
use super::window::{Levels, Outside, Window};
use crate::kernel::{Accum, MOVES, Stencil};

/// Fewer levels than this are not worth a core.
const LEAST_CORE: usize = 8;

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
    /// A step between two columns of the same levels.
    pub fn staying(levels: Levels) -> Self {
        Span { from: levels, to: levels, outside: Outside::Dropped }
    }

    /// The step into column `time`.
    #[inline(always)]
    pub fn new(window: &Window, band: &Band, time: usize) -> Self {
        let (from, to) = (window.levels(band, time - 1), window.levels(band, time));
        Span { from, to, outside: window.outside(band, time, to) }
    }
}

/// The moves down, to the same level and up out of the last zone, which go through one kernel together.
#[derive(Clone, Debug)]
pub(super) struct Core {
    pub blocks: [usize; MOVES],
    /// From the rows of the earlier column to those of the later.
    pub stencil: Stencil,
}

/// All that one step carries.
pub(super) struct Carriers<'a> {
    pub core: Option<&'a Core>,
    pub links: &'a [Link],
    /// The rows of the earlier column and of the later one that the core, or else the first links, replace. The others
    /// are only added to.
    pub replaced: [Range<usize>; 2],
}

/// The links of one step after another. They stay as they are while the columns' levels do.
pub(super) struct Links<'a> {
    blocks: &'a [Block],
    /// The blocks of a core, if there may be one.
    trio: Option<[usize; MOVES]>,
    core: Option<Core>,
    list: &'a mut Vec<Link>,
    span: Span,
}

impl<'a> Links<'a> {
    #[inline(always)]
    pub fn new(blocks: &'a [Block], list: &'a mut Vec<Link>) -> Self {
        Links { blocks, trio: None, core: None, list, span: Span::default() }
    }

    /// Links that leave what they can to a core, in the highest zone that has its three moves.
    #[inline(always)]
    pub fn with_core(self) -> Self {
        let blocks = self.blocks;
        let find = |zone: &Range<usize>, change: i32| {
            blocks.iter().rposition(|block| block.change == change && block.zone == *zone)
        };
        let up = blocks.iter().rposition(|block| block.change == 1);
        let trio = |up: usize| Some([find(&blocks[up].zone, -1)?, find(&blocks[up].zone, 0)?, up]);
        Links { trio: up.and_then(trio), ..self }
    }

    #[inline(always)]
    pub fn of(&mut self, span @ Span { from, to, .. }: Span) -> Carriers<'_> {
        self.update(span);
        let replaced = match &self.core {
            Some(Core { stencil, .. }) => [stencil.first.clone(), stencil.second.clone()],
            None => [from.rows_of(to.first..to.end()), to.rows_of(from.first..from.end())],
        };
        Carriers { core: self.core.as_ref(), links: self.list, replaced }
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
        self.list
    }

    /// Gives whether the list has changed.
    #[inline(always)]
    fn update(&mut self, span @ Span { from, to, outside }: Span) -> bool {
        if std::mem::replace(&mut self.span, span) == span {
            return false;
        }
        self.list.clear();
        self.list.reserve(2 * self.blocks.len());
        self.core = self.find_core();
        for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
            if self.core.as_ref().is_some_and(|core| core.blocks.contains(&block)) {
                continue;
            }
            let inside = sources(to, change);
            let first = zone.start.max(inside.start).max(from.first);
            let end = zone.end.min(inside.end).min(from.end());
            if first < end {
                let (source, target) =
                    (first - from.first, first.wrapping_add(change as usize) - to.first);
                let replaces = change == 0 && self.core.is_none();
                let accum = if replaces { Accum::Replace } else { Accum::Add };
                self.list.push(Link { block, change, source, target, levels: end - first, accum });
            }
        }
        if outside != Outside::Dropped {
            self.fold(span);
        }
        true
    }

    /// Adds the links of the runs that would land outside the column.
    #[inline(always)]
    fn fold(&mut self, Span { from, to, outside }: Span) {
        let top = to.count - 1;
        for (block, &Block { ref zone, change }) in self.blocks.iter().enumerate() {
            let mut add = |level: usize, target: usize| {
                let source = level - from.first;
                self.list.push(Link { block, change, source, target, levels: 1, accum: Accum::Add })
            };
            let (first, end, inside) =
                (zone.start.max(from.first), zone.end.min(from.end()), sources(to, change));
            (first.max(inside.end)..end).for_each(|level| add(level, top));
            match outside {
                Outside::Gathered => (first..end.min(inside.start)).for_each(|level| add(level, 0)),
                Outside::Blurred if from == to && (first..end).contains(&top) => {
                    (0..-change).for_each(|short| add(top, top - short as usize));
                }
                _ => {}
            }
        }
    }

    #[inline(always)]
    fn find_core(&self) -> Option<Core> {
        let (Span { from, to, .. }, blocks) = (self.span, self.trio?);
        let zone = &self.blocks[blocks[0]].zone;
        let first = zone.start.max(from.first).max(to.first.saturating_sub(1));
        let end = zone.end.min(from.end()).min(to.end() + 1);
        if end < first + LEAST_CORE {
            return None;
        }
        let second = to.rows_of(first - 1..end + 1);
        let shift = first as isize - (to.first + second.start) as isize;
        Some(Core { blocks, stencil: Stencil { first: from.rows_of(first..end), second, shift } })
    }
}

/// The levels from which a change lands in a column.
#[inline(always)]
fn sources(to: Levels, change: i32) -> Range<usize> {
    let before = |level: usize| (level as isize - change as isize).max(0) as usize;
    before(to.first)..before(to.end())
}
