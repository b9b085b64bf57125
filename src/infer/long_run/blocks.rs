//! A model's moves, by blocks of levels.

use std::ops::Range;

use num_traits::{One, Zero};

use super::matrix::{Matrix, product, sojourns, stopping};
use crate::model::Silent;
use crate::model::{Question, Terms};
use crate::{Configuration, Result, Scalar, Scaled};

/// The ways for a run to end, which are the columns of a matrix of ends.
pub(super) const STOPPED: usize = 0;
pub(super) const ESCAPED: usize = 1;
pub(super) const DEAD: usize = 2;
pub(super) const ENDS: usize = 3;

/// Block 0 is level 0 alone, and each other has `size` levels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blocks {
    pub states: usize,
    pub size: usize,
    pub top: usize,
}

/// The moves out of one block.
pub(super) struct Moves {
    pub down: Matrix,
    pub stay: Matrix,
    pub up: Matrix,
    pub ends: Matrix,
}

impl Blocks {
    pub fn of(self, level: usize) -> usize {
        level.div_ceil(self.size)
    }

    pub fn levels(self, block: usize) -> Range<usize> {
        let after = |block: usize| block.saturating_mul(self.size).min(self.top).saturating_add(1);
        block.checked_sub(1).map_or(0, after)..after(block)
    }

    pub fn cells(self, block: usize) -> usize {
        self.levels(block).len() * self.states
    }

    /// The cell of a configuration in its block.
    pub fn cell(self, at: Configuration) -> usize {
        at.counter.saturating_sub(1) % self.size * self.states + at.state
    }

    pub fn configuration(self, block: usize, cell: usize) -> Configuration {
        Configuration {
            state: cell % self.states,
            counter: self.levels(block).start + cell / self.states,
        }
    }

    pub fn moves(self, process: &Silent, inputs: &[f64], block: usize) -> Result<Moves> {
        let (cells, terms) = (self.cells(block), &mut Terms::default());
        let below = block.checked_sub(1).map_or(0, |below| self.cells(below));
        let [down, stay, up, ends] = [below, cells, self.cells(block + 1), ENDS];
        let mut all = [down, stay, up, ends].map(|columns| Matrix::zeros(cells, columns));
        for cell in 0..cells {
            let (from, mut total) = (self.configuration(block, cell), Scaled::zero());
            process.answer(Question::Steps(from), inputs, terms)?;
            for term in &terms.list {
                let (to, weight) =
                    (term.after(from), terms.weight(term, |at| process.chain[at].to_scaled()));
                let entry = &mut all[self.of(to.counter) + 1 - block][(cell, self.cell(to))];
                (*entry, total) = (*entry + weight, total + weight);
            }
            all[3][(cell, STOPPED)] = stopping();
            if total.is_zero() && !process.rules.structure.is_continuous {
                all[3][(cell, DEAD)] = Scaled::one();
            }
        }
        let [down, stay, up, ends] = all;
        Ok(Moves { down, stay, up, ends })
    }
}

/// The mean change of the counter a step in the long run, by the state that a run begins in, if it only ever has these
/// moves. Each is a state, the next state, a change and a probability or a rate.
pub(crate) fn drifts(
    states: usize,
    moves: impl IntoIterator<Item = (usize, usize, i32, Scaled)>,
) -> Vec<f64> {
    let (mut chain, mut changes) = (Matrix::zeros(states, states), Matrix::zeros(states, 2));
    for (from, to, change, weight) in moves {
        let (side, size) = (usize::from(change < 0), f64::from(change).abs().to_scaled());
        chain[(from, to)] = chain[(from, to)] + weight;
        changes[(from, side)] = changes[(from, side)] + weight * size * stopping();
    }
    let means =
        product(&sojourns(chain, &[&Matrix::from_element(states, 1, stopping())]), &changes);
    means.row_iter().map(|both| both[0].value() - both[1].value()).collect()
}
