//! Where the parameters of the papers' models sit in one flat vector.

use std::ops::Range;

use super::words::{Move, Parameter, When};
use crate::Row;

/// The vector holds `initial`, and then the transitions as `[when][from][label][move][to]`. So each
/// distribution is one run of entries. An HMM has one `when` and one move. The slots of moves down from zero
/// are always 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct TableLayout {
    pub states: usize,
    pub has_counter: bool,
    /// The symbols that transitions read; 0 if they read none.
    pub labels: usize,
}

impl TableLayout {
    #[inline]
    fn tables(&self) -> usize {
        if self.has_counter { 2 } else { 1 }
    }

    #[inline]
    fn moves(&self) -> usize {
        if self.has_counter { 3 } else { 1 }
    }

    /// Entries to a row of transitions.
    #[inline]
    fn width(&self) -> usize {
        self.labels.max(1) * self.moves() * self.states
    }

    /// The entries of the transitions once the kernels have padded them. A float, as it may be refused.
    pub fn padded_entries(&self) -> f64 {
        let matrices = (self.tables() * self.moves()) as f64 * self.labels.max(1) as f64;
        matrices * (self.states.max(4) as f64).powi(2)
    }

    #[inline]
    pub fn rows(&self) -> usize {
        1 + self.tables() * self.states
    }

    /// A distribution, with its entries.
    #[inline]
    pub fn row(&self, row: usize) -> (Row, Range<usize>) {
        let Some(row) = row.checked_sub(1) else { return (Row::Initial, 0..self.states) };
        let name = match (self.has_counter, row < self.states) {
            (false, _) => Row::Transition(row),
            (true, true) => Row::Zero(row),
            (true, false) => Row::Positive(row - self.states),
        };
        (name, self.states + row * self.width()..self.states + (row + 1) * self.width())
    }

    pub fn parameter(&self, index: usize) -> Parameter {
        let states = self.states;
        if index < states {
            return Parameter::Initial { state: index };
        }
        let (row, entry) = ((index - states) / self.width(), (index - states) % self.width());
        let (from, when, to) = (row % states, When::at(row / states), entry % states);
        let (symbol, step) = (entry / states / 3, Move::ALL[entry / states % 3]);
        match (self.has_counter, self.labels) {
            (false, _) => Parameter::Transition { from, to },
            (true, 0) => Parameter::Edge { from, when, step, to },
            (true, _) => Parameter::Read { from, when, symbol, step, to },
        }
    }

    #[inline(always)]
    pub fn index(&self, parameter: Parameter) -> Option<usize> {
        let states = self.states;
        let (from, when, label, step, to) = match parameter {
            Parameter::Initial { state } => return (state < states).then_some(state),
            Parameter::Transition { from, to } if !self.has_counter => {
                return (from.max(to) < states).then(|| states + from * states + to);
            }
            Parameter::Edge { from, when, step, to } if self.has_counter && self.labels == 0 => {
                (from, when, 0, step, to)
            }
            Parameter::Read { from, when, symbol, step, to } if symbol < self.labels => {
                (from, when, symbol, step, to)
            }
            _ => return None,
        };
        (from.max(to) < states && (when, step) != (When::Zero, Move::Down)).then(|| {
            let row = when as usize * states + from;
            states + row * self.width() + (label * 3 + step as usize) * states + to
        })
    }
}
