//! The log-densities of some observations, each measured from its highest.

use super::floor::FLOOR;
use super::grid::Grid;
use crate::kernel::{Extremes, GROUP, InstructionSet, Quad, centre_rows, exponentials};
pub(crate) use crate::kernel::{STRIP, Strip};

#[derive(Default)]
pub(crate) struct Logs {
    /// `[code][state]`, less the code's offset. Code 0 is a missing observation.
    pub rows: Grid<f64>,
    pub offsets: Vec<f64>,
    pub extremes: Extremes,
    /// For each state, the log-densities of the next observations.
    pub strips: Vec<Strip>,
}

impl Logs {
    /// Forgets all but code 0, and makes room for this many more.
    pub fn reset(&mut self, codes: usize, states: usize) {
        self.rows.reset(1, states, f64::NEG_INFINITY);
        self.rows.fill_from(0, &[()], |_, _| 0.0);
        self.rows.quads.reserve((codes + GROUP) * self.rows.width());
        self.offsets.clear();
        self.offsets.reserve(1 + codes + GROUP);
        self.offsets.push(0.0);
        self.strips.resize(states, [0.0; STRIP]);
        self.extremes = Extremes::default();
    }

    /// Gives a code to each of the first `count` observations of the strips.
    pub fn add(&mut self, instructions: InstructionSet, count: usize) {
        let (first, width, padded) =
            (self.offsets.len(), self.rows.width(), count.next_multiple_of(GROUP));
        if count < padded {
            self.strips.iter_mut().for_each(|strip| strip[count..padded].fill(0.0));
        }
        self.offsets.resize(first + padded, 0.0);
        self.rows.quads.extend(std::iter::repeat_n(Quad::zero(), padded * width));
        let Extremes { lowest, largest } = centre_rows(
            instructions,
            &self.strips,
            &mut self.rows.quads[first * width..],
            &mut self.offsets[first..],
        );
        self.extremes = Extremes {
            lowest: lowest.min(self.extremes.lowest),
            largest: largest.max(self.extremes.largest),
        };
        self.offsets.truncate(first + count);
        self.rows.truncate(first + count);
    }

    /// Makes `rows` the densities as the vector pass has them.
    pub fn exponentiate(&self, instructions: InstructionSet, rows: &mut Grid<f64>) {
        rows.reset(self.offsets.len(), self.rows.states(), 0.0);
        exponentials(instructions, FLOOR, &self.rows.quads, &mut rows.quads);
    }
}
