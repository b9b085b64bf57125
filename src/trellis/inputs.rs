//! What a pass reads: weights, evidence and sequences, already in the working scalar.

use std::ops::Range;

use super::band::{Band, Block};
use crate::scalar::Scalar;
use crate::scalar::arithmetic::{Quad, WIDTH};
use crate::scalar::patch::Patch;
use crate::{Error, Known, Result};

/// A model's transitions as padded matrices.
///
/// A *table* is the set of blocks that one step uses. The evidence chooses it, except that the
/// first step uses `entry` where there is one.
#[derive(Clone, Debug)]
pub(crate) struct Weights<C> {
    pub states: usize,
    pub blocks: Vec<Block>,
    pub entry: Option<usize>,
    pub zero_final: bool,
    /// What the moves up were multiplied by, and the moves down divided by. It is at most 1.
    pub tilt: f64,
    pub start: Vec<Quad<C>>,
    pub accept: Vec<Quad<C>>,
    /// `[table][block][from][to]`.
    pub forward: Vec<Quad<C>>,
    /// `[table][block][to][from]`.
    pub backward: Vec<Quad<C>>,
}

impl<C: Scalar> Weights<C> {
    /// Appends a table, given the weight of each `(block, from, to)`.
    pub fn push_table(&mut self, weight: impl Fn(&Block, usize, usize) -> C) {
        let states = self.states;
        for block in &self.blocks {
            for row in 0..self.quads() * WIDTH {
                let cell =
                    |from, to| if row < states { weight(block, from, to) } else { C::zero() };
                self.forward.extend(Quad::row(states, |to| cell(row, to)));
                self.backward.extend(Quad::row(states, |from| cell(from, row)));
            }
        }
    }

    /// Quads to a row of states.
    #[inline(always)]
    pub fn quads(&self) -> usize {
        self.states.div_ceil(WIDTH)
    }

    /// Quads to a matrix.
    pub fn matrix_quads(&self) -> usize {
        self.quads() * self.quads() * WIDTH
    }

    /// The number of a matrix among all tables and blocks.
    #[inline(always)]
    pub fn matrix(&self, table: usize, block: usize) -> usize {
        table * self.blocks.len() + block
    }

    /// One row of a matrix, in anything that is laid out like `forward`.
    #[inline(always)]
    pub fn row<'a, Q>(&self, all: &'a [Q], table: usize, block: usize, row: usize) -> &'a [Q] {
        let quads = self.quads();
        &all[(self.matrix(table, block) * quads * WIDTH + row) * quads..][..quads]
    }
}

/// What each distinct observation, by its code, says. Code 0 is a missing observation.
#[derive(Debug)]
pub(crate) struct Evidence<C> {
    /// `[code][state]`, each at most one unless the evidence is centred.
    pub rows: Vec<Quad<C>>,
    /// The logarithm that each code's row was divided by; empty if none was.
    pub offsets: Vec<f64>,
    /// The table of each code; empty if all use table 0.
    pub tables: Vec<usize>,
}

impl<C> Evidence<C> {
    /// The patch from `quad` on in the rows, of `quads` each, of the first `codes`.
    #[inline(always)]
    pub fn patch<P: Patch<C>>(
        &self,
        p: P,
        quads: usize,
        codes: &[u32],
        quad: usize,
    ) -> P::Register {
        p.gather(
            #[inline(always)]
            |row| &self.rows[codes[row] as usize * quads..][..quads][quad..],
        )
    }
}

/// A place where accepted mass is read off.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    pub time: usize,
    pub lane: usize,
    /// The caller's number for it.
    pub id: usize,
    /// How much it counts in expected counts.
    pub weight: f64,
}

/// What is known of one lane's run at one time.
#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub time: usize,
    pub lane: usize,
    pub known: Known,
}

impl Mask {
    /// Sets the cells of a column that are ruled out to `nothing`.
    #[cold]
    pub fn apply<C: Scalar>(&self, job: &Job<C>, nothing: &C, column: &mut [Quad<C>]) {
        let rows = column.chunks_exact_mut(job.weights.quads()).skip(self.lane);
        for (level, row) in rows.step_by(job.bundle.lanes).enumerate() {
            let cells = row.iter_mut().flat_map(|quad| &mut quad.0).enumerate();
            for (_, cell) in cells.filter(|&(state, _)| !self.known.allows(state, level)) {
                cell.clone_from(nothing);
            }
        }
    }
}

/// Sequences of near lengths that run together on the band of the longest.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub band: Band,
    pub lanes: usize,
    /// `[time - 1][lane]`. A sequence that has ended goes on with missing observations.
    pub codes: Vec<u32>,
    /// In order of time.
    pub ends: Vec<End>,
    /// In order of time.
    pub masks: Vec<Mask>,
}

impl Bundle {
    /// The masks of some times.
    #[inline]
    pub fn masks_in(&self, times: Range<usize>) -> &[Mask] {
        let before = |time: usize| self.masks.partition_point(|mask| mask.time < time);
        &self.masks[before(times.start)..before(times.end)]
    }

    /// The codes of an end's sequence.
    pub fn codes_of(&self, end: &End) -> impl Iterator<Item = usize> {
        let codes = self.codes.iter().skip(end.lane).step_by(self.lanes);
        codes.take(end.time).map(|&code| code as usize)
    }

    /// The sum of the [`offsets`](Evidence::offsets) of an end's sequence.
    pub fn offset(&self, offsets: &[f64], end: &End) -> Result<f64> {
        if offsets.is_empty() {
            return Ok(0.0);
        }
        let offset: f64 = self.codes_of(end).map(|code| offsets[code]).sum();
        if offset > f64::MIN {
            Ok(offset)
        } else {
            Err(Error::Precision { sequence: Some(end.id) })
        }
    }
}

/// Everything that a pass over one bundle reads.
#[derive(Debug)]
pub(crate) struct Job<'a, C> {
    pub weights: &'a Weights<C>,
    pub evidence: &'a Evidence<C>,
    pub bundle: &'a Bundle,
}

impl<C: Scalar> Job<'_, C> {
    /// The table of the step into column `time`. Where the evidence chooses, a bundle has one lane.
    #[inline(always)]
    pub fn table(&self, time: usize) -> usize {
        match self.weights.entry {
            Some(entry) if time == 1 => entry,
            _ if self.evidence.tables.is_empty() => 0,
            _ => self.evidence.tables[self.bundle.codes[time - 1] as usize],
        }
    }

    /// Whether a column is one short row, so that a step is mostly a wait for the one before.
    #[inline(always)]
    pub fn is_solo(&self) -> bool {
        self.bundle.band.cap == 0 && self.bundle.lanes == 1 && self.weights.states <= 8
    }

    /// Quads to a level of a column.
    #[inline(always)]
    pub fn level(&self) -> usize {
        self.bundle.lanes * self.weights.quads()
    }

    /// How many levels of column `time`, from the bottom, can be accepted.
    #[inline(always)]
    pub fn accepted_levels(&self, time: usize) -> usize {
        if self.weights.zero_final { 1 } else { self.bundle.band.levels(time) }
    }

    /// The logarithm that the evidence of an end's sequence was divided by.
    pub fn offset(&self, end: &End) -> Result<f64> {
        self.bundle.offset(&self.evidence.offsets, end)
    }

    /// The cells of all columns, padding included.
    pub fn cells(&self) -> f64 {
        self.bundle.band.area() * (self.level() * WIDTH) as f64
    }
}
