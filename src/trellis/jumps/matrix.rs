//! The matrix of a draw, a strip at a time. Low counts recur, so their tiles are kept; the rest are made as they are used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use fearless_simd::Simd;

use super::laws::{Draw, Laws, Seen};
use super::strip::{self, Strip};
use crate::kernel::{Entries, InstructionSet, LANES, Tile};
use crate::law::{Count, Side};
use crate::trellis::job::Evidence;
use crate::trellis::weights::Weights;
use crate::{Scalar, Scaled};

/// The counts under this are low.
pub(super) const LOW: usize = 256;
/// A window of low counts ends at a multiple of this.
pub(super) const NOTCH: usize = 8;
/// The most rows of tiles that are kept, which is 32 MiB.
const MOST_KEPT: usize = 1 << 17;

/// A strip of low counts.
pub(super) struct Kept {
    pub strip: Strip,
    /// Each lane's bound on the values from each notch up.
    tails: [OnceCell<Box<[Scaled; LANES]>>; LOW / NOTCH + 1],
    /// The tiles of all values under some end, and that end.
    tiles: RefCell<(Vec<KeptTile>, usize)>,
}

struct KeptTile {
    first: usize,
    scales: [Scaled; LANES],
    rows: Vec<Entries>,
}

impl Kept {
    pub fn tails(&self, end: usize) -> &[Scaled; LANES] {
        let tail = |count: Count| Scaled::from_ln(count.tail(Side::Above, end as f64));
        self.tails[end / NOTCH]
            .get_or_init(|| Box::new(self.strip.map(|count| count.map_or(Scaled::ZERO, tail))))
    }
}

/// A model's laws for one shard, with what has been worked out from them.
pub(crate) struct Jumps<L: ?Sized = dyn Laws> {
    pub(super) instructions: InstructionSet,
    /// The share that a sum may leave out.
    pub(super) tolerance: f64,
    /// The most levels that a window may have, and the most that one has had.
    pub(super) most_levels: usize,
    pub widest: Cell<usize>,
    /// The rows of tiles that have been used, and those that are kept.
    pub(super) used: Cell<f64>,
    held: Cell<usize>,
    kept: RefCell<BTreeMap<(Draw, usize), Rc<Kept>>>,
    pub laws: L,
}

/// What a job needs for its jumps.
#[derive(Clone, Copy)]
pub(crate) struct Jumping<'a> {
    pub jumps: &'a Jumps<dyn Laws + 'a>,
    /// The job's own, in the arithmetic that windows are found in.
    pub weights: &'a Weights<Scaled>,
    pub evidence: &'a Evidence<Scaled>,
    /// A step may leave out the entries that are this many nats under 1.
    pub reach: f64,
    /// The step's densities in each state, if they are known already.
    pub seen: Option<&'a [Seen]>,
}

impl std::fmt::Debug for Jumping<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Jumping")
    }
}

/// The least number in a range at which `is_past` holds, if it holds from there on; else the range's end.
pub(super) fn first_past(range: Range<usize>, is_past: impl Fn(usize) -> bool) -> usize {
    let Range { mut start, mut end } = range;
    while start < end {
        let middle = start.midpoint(end);
        if is_past(middle) { end = middle } else { start = middle + 1 }
    }
    start
}

/// The laws of one strip of a step, and the values that it is wanted for.
pub(super) enum Part<'a> {
    Kept(Rc<Kept>),
    Fresh(&'a Strip),
}

impl Part<'_> {
    pub fn strip(&self) -> &Strip {
        match self {
            Part::Kept(kept) => &kept.strip,
            Part::Fresh(strip) => strip,
        }
    }
}

impl<L> Jumps<L> {
    pub fn new(laws: L, instructions: InstructionSet, tolerance: f64, most_levels: usize) -> Self {
        let (widest, used, held, kept) = Default::default();
        Jumps { instructions, tolerance, most_levels, widest, used, held, kept, laws }
    }
}

impl Jumps<dyn Laws + '_> {
    /// Whether the strips from some levels to some values are kept.
    pub(super) fn is_low(draw: Draw, sources: &Range<usize>, values: &Range<usize>) -> bool {
        sources.end.saturating_sub(draw.base()) <= LOW && values.end <= LOW
    }

    /// The strips that have some levels, with no law for any other.
    pub(super) fn strips(&self, draw: Draw, levels: Range<usize>) -> Vec<Option<Count>> {
        let mut all = vec![None; levels.start % LANES];
        all.extend(self.laws.counts(draw, levels));
        all.resize(all.len().next_multiple_of(LANES), None);
        all
    }

    /// The strip whose first level is `first`.
    pub(super) fn kept(&self, draw: Draw, first: usize) -> Rc<Kept> {
        let mut all = self.kept.borrow_mut();
        if self.held.get() > MOST_KEPT {
            all.clear();
            self.held.set(0);
        }
        let new = || {
            let counts = self.laws.counts(draw, first..first + LANES);
            self.held.set(self.held.get() + LANES);
            let tails = std::array::from_fn(|_| OnceCell::new());
            Rc::new(Kept {
                strip: std::array::from_fn(|lane| counts[lane]),
                tails,
                tiles: RefCell::default(),
            })
        };
        all.entry((draw, first)).or_insert_with(new).clone()
    }

    /// Shows `visit` the first level of each strip that has some of the `sources`, with its laws.
    #[inline(always)]
    pub(super) fn for_strips(
        &self,
        draw: Draw,
        (sources, values): (Range<usize>, &Range<usize>),
        mut visit: impl FnMut(usize, &Part),
    ) {
        let is_low = Self::is_low(draw, &sources, values);
        let fresh = if is_low { Vec::new() } else { self.strips(draw, sources.clone()) };
        for (number, first) in
            (sources.start / LANES * LANES..sources.end).step_by(LANES).enumerate()
        {
            let part = if is_low {
                Part::Kept(self.kept(draw, first))
            } else {
                Part::Fresh(&fresh.as_chunks().0[number])
            };
            visit(first, &part);
        }
    }

    /// Shows `visit` tiles that add up to a strip's entries into some values. It may leave out the two ends at which each
    /// lane's entries sum to under `exp(-reach)`.
    #[inline(always)]
    pub(super) fn for_tiles<V: Simd>(
        &self,
        simd: V,
        (part, values, reach): (&Part, &Range<usize>, f64),
        mut visit: impl FnMut(Tile),
    ) {
        match part {
            Part::Kept(kept) => {
                self.fill(simd, kept, values.end);
                self.used.set(self.used.get() + values.len() as f64);
                for KeptTile { first, scales, rows } in &kept.tiles.borrow().0 {
                    if let Some(tile) = (Tile { first: *first, scales, rows }).within(values) {
                        visit(tile);
                    }
                }
            }
            Part::Fresh(strip) => {
                let values = in_reach(strip, values, reach);
                self.used.set(self.used.get() + (values.len() + LOW) as f64);
                strip::tiles(simd, strip, values, &mut visit);
            }
        }
    }

    /// Makes sure that a strip has its tiles up to `end`.
    #[inline(always)]
    fn fill<V: Simd>(&self, simd: V, kept: &Kept, end: usize) {
        let (tiles, filled) = &mut *kept.tiles.borrow_mut();
        if *filled < end {
            *filled = (end + NOTCH).next_multiple_of(LANES);
            tiles.clear();
            let mut keep = |Tile { first, scales, rows }: Tile| {
                self.held.set(self.held.get() + rows.len() + 2);
                tiles.push(KeptTile { first, scales: *scales, rows: rows.to_vec() });
            };
            simd.vectorize(
                #[inline(always)]
                || strip::tiles(simd, &kept.strip, 0..*filled, &mut keep),
            );
        }
    }
}

/// Those of some values that are not in a tail of under `exp(-reach)` in every lane.
fn in_reach(strip: &Strip, values: &Range<usize>, reach: f64) -> Range<usize> {
    let outer = |side| strip.iter().flatten().copied().reduce(|a, b| a.outer(b, side));
    let (Some(least), Some(most)) = (outer(Side::Below), outer(Side::Above)) else { return 0..0 };
    let is_past = |value: usize| least.tail(Side::Below, value as f64) > -reach;
    let first =
        if is_past(values.start) { values.start } else { first_past(values.clone(), is_past) };
    let is_past = |value: usize| most.tail(Side::Above, value as f64) <= -reach;
    first..if is_past(values.end) { first_past(first..values.end, is_past) } else { values.end }
}
