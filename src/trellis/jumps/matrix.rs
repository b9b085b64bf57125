//! The matrix of a draw, a strip at a time. The tiles of low counts are kept, and those of laws that recur if they
//! fit; the rest are made as they are used.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::bisect::first_past;
use super::kept::{Kept, LOW};
use super::laws::{Draw, Laws, Seen};
use super::smooth::Smooth;
use super::strip;
use crate::Scaled;
use crate::kernel::{InstructionSet, LANES, Quad, Room, Tile};
use crate::law::{Count, Envelope, Side};
use crate::trellis::job::Evidence;
use crate::trellis::weights::Weights;

/// The most rows of tiles that are kept, which is 32 MiB.
const MOST_KEPT: usize = 1 << 17;

/// What a row of a tile counts as against [`Limits::cells`](crate::Limits::cells).
const ROW: f64 = (LANES / 4) as f64;

/// A model's laws for one shard, with what has been worked out from them.
pub(crate) struct Jumps<L: ?Sized = dyn Laws> {
    pub(super) instructions: InstructionSet,
    /// The share that a sum may leave out.
    pub(super) tolerance: f64,
    /// The most levels that a window may have, and the most that one has had.
    pub(super) most_levels: usize,
    pub widest: Cell<usize>,
    /// That of this pass, as [`Limits::cells`](crate::Limits::cells) counts it.
    pub(super) work: Cell<f64>,
    /// The rows that are kept.
    held: Cell<usize>,
    kept: RefCell<BTreeMap<(Draw, usize), Rc<Kept>>>,
    room: RefCell<Room>,
    /// The cells of fronts that are no longer needed.
    pub(super) spare: RefCell<Vec<Vec<Quad<Scaled>>>>,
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
    /// A step stops short once the pass has done this much work. Whoever sets it must then fail.
    pub most_work: f64,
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
    pub fn new(laws: L, instructions: InstructionSet, tolerance: f64, most_levels: usize) -> Self {
        let (widest, work, held, kept, room, spare) = Default::default();
        Jumps { instructions, tolerance, most_levels, widest, work, held, kept, room, spare, laws }
    }
}

impl Jumps<dyn Laws + '_> {
    /// Whether some levels and values are all low counts.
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
            self.held.set(self.held.get() + LANES);
            Rc::new(Kept::new(&self.laws.counts(draw, first..first + LANES)))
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
        let recurs = self.laws.is_steady()
            && draw.start.is_none()
            && 3 * sources.len() * values.len() < MOST_KEPT * LANES;
        let (mut first, mut rest) = (sources.start / LANES * LANES, &fresh[..]);
        while first < sources.end {
            let smooth = (is_sum && !is_low).then(|| Smooth::of(rest.as_chunks().0)).flatten();
            let counts =
                rest.split_off(..smooth.as_ref().map_or(LANES, Smooth::levels)).unwrap_or_default();
            let part = if is_low || (recurs && smooth.is_none()) {
                Part::Kept(self.kept(draw, first))
            } else {
                Part::Fresh(counts, smooth)
            };
            visit(first, &part);
            first += part.counts().len();
        }
    }

    /// Those of some values that are not in a tail of under `exp(-reach)` at every level of a part.
    pub(super) fn in_reach(&self, part: &Part, values: &Range<usize>, reach: f64) -> Range<usize> {
        let mut values = values.clone();
        if reach < f64::INFINITY
            && let Some(laws) = Envelope::of(part.counts())
        {
            let is_past = |value: usize| laws.tail(Side::Below, value as f64) > -reach;
            if !is_past(values.start) {
                values.start = first_past(values.clone(), is_past);
            }
            let is_past = |value: usize| laws.tail(Side::Above, value as f64) <= -reach;
            if is_past(values.end) {
                values.end = first_past(values.clone(), is_past);
            }
        }
        // A fresh strip's first entries cost as much as a few hundred rows.
        let first = if matches!(part, Part::Fresh(..)) { 2 * LOW } else { 0 };
        self.work.set(self.work.get() + ROW * (first + values.len()) as f64);
        values
    }

    /// Shows `visit` tiles that add up to the entries from a strip into some values.
    pub(super) fn for_tiles(&self, part: &Part, values: Range<usize>, visit: &mut dyn FnMut(Tile)) {
        let room = (self.instructions, &mut *self.room.borrow_mut());
        match part {
            Part::Kept(kept) => {
                self.held.set(self.held.get() + kept.for_tiles(room, values, visit))
            }
            Part::Fresh(counts, _) => strip::tiles(room, counts, values, visit),
        }
    }
}
