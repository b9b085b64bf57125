//! The matrix of a draw, a strip at a time. Low counts recur, so their tiles are kept; the rest are made as they are used.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::laws::{Draw, Laws, Seen};
use super::smooth::Smooth;
use super::strip;
use crate::kernel::{Entries, InstructionSet, LANES, Room, Tile};
use crate::law::{Count, Side, first_past};
use crate::trellis::job::Evidence;
use crate::trellis::limits::Limits;
use crate::trellis::weights::Weights;
use crate::{Scalar, Scaled};

/// The counts under this are low.
pub(super) const LOW: usize = 256;
/// A window of low counts ends at a multiple of this.
pub(super) const NOTCH: usize = 8;
/// The most rows of tiles that are kept, which is 32 MiB.
const MOST_KEPT: usize = 1 << 17;

/// What a row of a tile counts as against [`Limits::cells`].
pub(super) const ROW: f64 = (LANES / 4) as f64;

/// A strip of low counts.
pub(super) struct Kept {
    pub strip: [Option<Count>; LANES],
    /// Each lane's bound on the values from each notch up.
    tails: [OnceCell<Box<[Scaled; LANES]>>; LOW / NOTCH + 1],
    /// The tiles of all values under some end, and that end.
    tiles: RefCell<(Vec<KeptTile>, usize)>,
}

struct KeptTile {
    first: usize,
    scales: Vec<Scaled>,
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
    /// The rows of tiles that this pass has used. Past the most, a product stops short, and the pass fails.
    pub(super) used: Cell<f64>,
    most_used: f64,
    /// The rows that are kept.
    held: Cell<usize>,
    kept: RefCell<BTreeMap<(Draw, usize), Rc<Kept>>>,
    room: RefCell<Room>,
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

/// Some of a step's sources.
pub(super) enum Part<'a> {
    Kept(Rc<Kept>),
    Fresh(&'a [Option<Count>], Option<Smooth>),
}

impl Part<'_> {
    /// The law of each of its levels.
    pub fn counts(&self) -> &[Option<Count>] {
        match self {
            Part::Kept(kept) => &kept.strip,
            Part::Fresh(counts, _) => counts,
        }
    }
}

impl<L> Jumps<L> {
    pub fn new(
        laws: L,
        instructions: InstructionSet,
        tolerance: f64,
        (most_levels, limits): (usize, &Limits),
    ) -> Self {
        let (widest, used, held, kept, room) = Default::default();
        let most_used = limits.cells as f64 / ROW;
        Jumps {
            instructions,
            tolerance,
            most_levels,
            widest,
            used,
            most_used,
            held,
            kept,
            room,
            laws,
        }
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

    /// Shows `visit` the parts that have some `sources`, each with its first level. A part is one strip, unless it is smooth,
    /// as those of a sum may be.
    pub(super) fn for_parts(
        &self,
        (draw, is_sum): (Draw, bool),
        (sources, values): (Range<usize>, &Range<usize>),
        mut visit: impl FnMut(usize, &Part),
    ) {
        let is_low = Self::is_low(draw, &sources, values);
        let fresh = if is_low { Vec::new() } else { self.strips(draw, sources.clone()) };
        let (mut first, mut rest) = (sources.start / LANES * LANES, &fresh[..]);
        while first < sources.end && self.used.get() <= self.most_used {
            let part = if is_low {
                Part::Kept(self.kept(draw, first))
            } else {
                let (smooth, counts) =
                    (is_sum.then(|| Smooth::of(rest.as_chunks().0)).flatten(), rest);
                rest = &rest[smooth.as_ref().map_or(LANES, Smooth::levels)..];
                Part::Fresh(&counts[..counts.len() - rest.len()], smooth)
            };
            visit(first, &part);
            first += part.counts().len();
        }
    }

    /// Those of some values that are not in a tail of under `exp(-reach)` at every level of a part.
    pub(super) fn in_reach(&self, part: &Part, values: &Range<usize>, reach: f64) -> Range<usize> {
        let mut values = values.clone();
        if let Part::Fresh(counts, _) = part {
            let outer = |side| {
                counts
                    .iter()
                    .flatten()
                    .copied()
                    .reduce(|a, b| a.outer(b, side))
                    .unwrap_or(Count::NOTHING)
            };
            let [least, most] = Side::BOTH.map(outer);
            let is_past = |value: usize| least.tail(Side::Below, value as f64) > -reach;
            if !is_past(values.start) {
                values.start = first_past(values.clone(), is_past);
            }
            let is_past = |value: usize| most.tail(Side::Above, value as f64) <= -reach;
            if is_past(values.end) {
                values.end = first_past(values.clone(), is_past);
            }
            // A strip's first entries cost as much as a few hundred rows.
            self.used.set(self.used.get() + 2.0 * LOW as f64);
        }
        self.used.set(self.used.get() + values.len() as f64);
        values
    }

    /// Shows `visit` tiles that add up to the entries from a strip into some values.
    pub(super) fn for_tiles(&self, part: &Part, values: Range<usize>, visit: &mut dyn FnMut(Tile)) {
        let Part::Kept(kept) = part else {
            return strip::tiles(
                (self.instructions, &mut self.room.borrow_mut()),
                part.counts(),
                values,
                visit,
            );
        };
        self.fill(kept, values.end);
        for KeptTile { first, scales, rows } in &kept.tiles.borrow().0 {
            if let Some(tile) = (Tile { first: *first, scales, rows }).within(&values) {
                visit(tile);
            }
        }
    }

    /// Makes sure that a strip has its tiles up to `end`.
    fn fill(&self, kept: &Kept, end: usize) {
        let (tiles, filled) = &mut *kept.tiles.borrow_mut();
        if *filled < end {
            *filled = (end + NOTCH).next_multiple_of(LANES);
            tiles.clear();
            let mut keep = |Tile { first, scales, rows }: Tile| {
                self.held.set(self.held.get() + rows.len() + 2);
                tiles.push(KeptTile { first, scales: scales.to_vec(), rows: rows.to_vec() });
            };
            strip::tiles(
                (self.instructions, &mut self.room.borrow_mut()),
                &kept.strip,
                0..*filled,
                &mut keep,
            );
        }
    }
}
