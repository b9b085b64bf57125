//! Which counter levels each column holds, and how neighbouring columns connect.

/// One of the five transition matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Block {
    ZeroStay,
    ZeroUp,
    Down,
    Stay,
    Up,
}

impl Block {
    pub const ALL: [Block; 5] =
        [Block::ZeroStay, Block::ZeroUp, Block::Down, Block::Stay, Block::Up];

    /// The change of the counter.
    #[inline]
    pub fn change(self) -> i8 {
        match self {
            Block::Down => -1,
            Block::ZeroStay | Block::Stay => 0,
            Block::ZeroUp | Block::Up => 1,
        }
    }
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
    pub block: Block,
    pub source: usize,
    pub target: usize,
    pub levels: usize,
    /// Whether this is the first link to write its levels, in the direction asked for.
    pub fresh: bool,
}

impl Link {
    /// The link that every step has, and the only one without a counter.
    pub const BOTTOM: Link =
        Link { block: Block::ZeroStay, source: 0, target: 0, levels: 1, fresh: true };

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

    /// The links from column `time - 1` to column `time`, fresh ones before those that add to them.
    #[inline(always)]
    pub fn links<'a>(&self, time: usize, forward: bool, links: &'a mut [Link; 8]) -> &'a [Link] {
        let (from, to) = (self.levels(time - 1) - 1, self.levels(time) - 1);
        links[0] = Link::BOTTOM;
        let mut count = 1;
        let mut link = |block: Block, source: usize, target: usize, levels: usize, fresh: bool| {
            if levels > 0 {
                links[count] = Link { block, source, target, levels, fresh };
                count += 1;
            }
        };
        if !forward {
            link(Block::Down, 1, 0, from, true);
        }
        link(Block::ZeroUp, 0, 1, to.min(1), forward);
        link(Block::Up, 1, 2, to.saturating_sub(1), forward);
        if forward {
            link(Block::Down, 1, 0, from, false);
        }
        link(Block::Stay, 1, 1, from.min(to), false);
        if self.narrowing == Narrowing::Fold && from >= to {
            link(if to == 0 { Block::ZeroUp } else { Block::Up }, to, to, 1, false);
            link(Block::Stay, from, to, from - to, false);
            link(Block::Up, from, to, from - to, false);
        }
        &links[..count]
    }

    /// The links into column `time`. Those into any one level are in order of source, then move.
    pub fn ordered_links<'a>(&self, time: usize, links: &'a mut [Link; 8]) -> &'a [Link] {
        let count = self.links(time, true, links).len();
        let key = |link: &Link| (link.source as isize - link.target as isize, link.block.change());
        links[..count].sort_unstable_by_key(key);
        &links[..count]
    }
}
