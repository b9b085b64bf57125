//! What a pass reads: weights, evidence and sequences, already in the working scalar.

use std::borrow::Cow;
use std::ops::Range;

use super::band::{Band, Narrowing};
use super::bundle::{Bundle, End, Mask};
use super::grid::Grid;
use super::jumps::Jumping;
use super::weights::Weights;
use super::window::Levels;
use crate::Result;
use crate::kernel::{Quad, RegisterBlock, WIDTH};
use crate::scalar::Scalar;

/// What each distinct observation, by its code, says. Code 0 is a missing observation.
#[derive(Clone, Debug)]
pub(crate) struct Evidence<C> {
    /// The ranges of levels that emit alike.
    pub zones: Vec<Range<usize>>,
    /// `[zone][code][state]`, each at most one unless the evidence is centred.
    pub rows: Grid<C>,
    pub codes: usize,
    /// The logarithm that each code's rows were divided by; empty if none were.
    pub offsets: Vec<f64>,
    /// Which of its inputs' tables each code chooses; empty if all choose the first.
    pub readings: Vec<usize>,
    /// The most that any level outside an open column gives each code; empty for any other column.
    pub beyond: Vec<C>,
}

impl<C> Default for Evidence<C> {
    fn default() -> Self {
        let (zones, rows, offsets, readings, beyond) = Default::default();
        Evidence { zones, rows, codes: 0, offsets, readings, beyond }
    }
}

impl<C: Scalar> Evidence<C> {
    pub fn get(&self, code: usize, level: usize, state: usize) -> &C {
        let zone = self.zones.partition_point(|zone| zone.end <= level);
        self.rows.get(zone * self.codes + code, state)
    }

    /// The evidence of one level, for a column that has no other.
    pub(super) fn of_level(&self, level: usize) -> Cow<'_, Self> {
        if level < self.zones[0].end {
            return Cow::Borrowed(self);
        }
        let cell = |code, state| self.get(code, level, state).clone();
        let rows = Grid::from_fn(self.codes, self.rows.states(), cell);
        let (zones, readings) = (self.zones[..1].to_vec(), self.readings.clone());
        Cow::Owned(Evidence {
            zones,
            rows,
            codes: self.codes,
            offsets: Vec::new(),
            readings,
            beyond: Vec::new(),
        })
    }
}

/// The block from `quad` on in the rows, of `quads` each, of the first `codes`.
#[inline(always)]
pub(super) fn gather<C, P: RegisterBlock<C>>(
    p: P,
    rows: &[Quad<C>],
    quads: usize,
    codes: &[u32],
    quad: usize,
) -> P::Register {
    p.gather(
        #[inline(always)]
        |row| &rows[codes[row] as usize * quads..][..quads][quad..],
    )
}

/// Everything that a pass over one bundle reads.
#[derive(Debug)]
pub(crate) struct Job<'a, C> {
    pub weights: &'a Weights<C>,
    pub evidence: &'a Evidence<C>,
    pub bundle: &'a Bundle,
    /// Where the counter is drawn from a law. That has the evidence too.
    pub jumps: Option<Jumping<'a>>,
}

impl<C: Scalar> Job<'_, C> {
    /// The table of the step into column `time`, in the first lane.
    #[inline(always)]
    pub fn table(&self, time: usize) -> usize {
        if let Some(entry) =
            self.weights.frame.entry.filter(|_| time == 1 && !self.bundle.is_resumed)
        {
            return entry;
        }
        let inputs = self.bundle.inputs.get(time - 1).map_or(0, |&inputs| inputs as usize);
        match &self.evidence.readings[..] {
            [] => inputs,
            readings => {
                let code = self.bundle.codes[(time - 1) * self.bundle.lanes];
                self.weights.frame.table(inputs, readings[code as usize])
            }
        }
    }

    /// Whether there are several lanes, each of whose symbols chooses its table.
    #[inline(always)]
    pub(super) fn has_tables_by_lane(&self) -> bool {
        self.bundle.lanes > 1 && !self.evidence.readings.is_empty()
    }

    /// Whether a column is one short row, so that a step is mostly a wait for the one before.
    #[inline(always)]
    pub(super) fn is_solo(&self) -> bool {
        self.bundle.band.cap == 0 && self.bundle.lanes == 1 && self.weights.frame.states <= 8
    }

    /// Quads to a level of a column.
    #[inline(always)]
    pub(super) fn level(&self) -> usize {
        self.bundle.lanes * self.weights.frame.quads()
    }

    /// The column of time 0.
    pub(super) fn first_column(&self) -> Vec<Quad<C>> {
        let mut column = vec![Quad::zero(); self.bundle.band.levels(0) * self.level()];
        self.start_into(&mut column);
        column
    }

    /// Writes that to the front of some cells.
    pub(super) fn start_into(&self, cells: &mut [Quad<C>]) {
        let quads = self.weights.frame.quads();
        let (start, mut at) = (&self.weights.edges.start.quads[self.bundle.start * quads..], 0);
        for level in 0..self.bundle.band.levels(0) {
            for _ in 0..self.bundle.lanes {
                cells[at..][..quads].clone_from_slice(&start[level * quads..][..quads]);
                at += quads;
            }
        }
    }

    /// Sets the cells of a column that a mask rules out to zero.
    #[cold]
    pub(super) fn mask(
        &self,
        mask: &Mask,
        (levels, lanes): (Levels, usize),
        column: &mut [Quad<C>],
    ) {
        let rows = column.chunks_exact_mut(self.weights.frame.quads()).skip(mask.lane);
        for (level, row) in (levels.first..).zip(rows.step_by(lanes)) {
            let cells = row.iter_mut().flat_map(|quad| &mut quad.0).enumerate();
            let is_out = |(counter, state)| !mask.known.allows(state, counter);
            for (_, cell) in
                cells.filter(|(at, _)| is_out(self.weights.frame.configuration(level, *at)))
            {
                *cell = C::zero();
            }
        }
    }

    /// The level from which, in these steps, nothing tells the levels in reach apart: no step, no end, no
    /// evidence and nothing that is known.
    pub fn alike_from(&self, steps: Range<usize>) -> usize {
        let top = self.bundle.band.top(self.bundle.band.length);
        let last = |zones: &[Range<usize>]| {
            zones[zones[1..].partition_point(|zone| zone.start <= top)].start
        };
        let known = self.bundle.masks_in(steps).iter().map(|mask| mask.known.alike_from(top));
        known.fold(last(&self.weights.frame.zones).max(last(&self.evidence.zones)), usize::max)
    }

    /// The bundle with all its high levels [blurred](Narrowing::Blur) into one, if that saves most of the band.
    pub fn blurred(&self) -> Option<Bundle> {
        let old = Some(self.bundle.band).filter(|band| band.cap > 0)?;
        let cap = self.alike_from(0..usize::MAX).max(old.start) + 8 * old.changes();
        let band = Band { cap, narrowing: Narrowing::Blur, ..old };
        (4.0 * band.area() < old.area()).then(|| Bundle { band, ..self.bundle.clone() })
    }

    /// The logarithm that the evidence of an end's sequence was divided by.
    pub fn offset(&self, end: &End) -> Result<f64> {
        self.bundle.offset(&self.evidence.offsets, end)
    }

    /// The cells of all columns, padding included.
    pub(super) fn cells(&self) -> f64 {
        self.bundle.band.area() * (self.level() * WIDTH) as f64
    }
}
