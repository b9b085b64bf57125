//! Where each probability of a model sits in one flat vector.

use std::ops::Range;

use super::{Kind, Move, Parameter, When};
use crate::emission::rows::check_entries;
use crate::{Emission, Error, Result, Row};

/// The vector holds `initial`, the transitions as `[when][from][label][move][to]`, and a
/// categorical emission as `[state][symbol]`. So each distribution is one run of entries. An HMM has
/// one `when` and one move. The slots of moves down from zero are always 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Layout {
    pub states: usize,
    pub has_counter: bool,
    /// The symbols that transitions read; 0 if they read none.
    pub labels: usize,
    /// The columns of the emission table; 0 if there is none.
    pub symbols: usize,
}

impl Layout {
    pub fn new(kind: Kind, emission: &impl Emission) -> Result<Self> {
        let states = emission.states();
        if states == 0 {
            return Err(Error::invalid("states", "a model needs at least one"));
        }
        let symbols = emission.alphabet().map_or(0, |alphabet| alphabet.names().len());
        let layout = Layout {
            states,
            has_counter: kind != Kind::Hmm,
            labels: if kind == Kind::Poca { symbols } else { 0 },
            symbols: emission.table().len() / states,
        };
        let matrices = layout.tables() * layout.moves() * layout.labels.max(1);
        // The kernels pad a matrix to four states at least.
        check_entries("transitions", matrices as f64 * (states.max(4) as f64).powi(2))?;
        Ok(layout)
    }

    /// Whether observations are weighed by the emission's densities, not by entries of the vector.
    pub fn has_densities(&self) -> bool {
        self.symbols + self.labels == 0
    }

    fn tables(&self) -> usize {
        if self.has_counter { 2 } else { 1 }
    }

    fn moves(&self) -> usize {
        if self.has_counter { 3 } else { 1 }
    }

    /// Entries to a row of transitions.
    fn width(&self) -> usize {
        self.labels.max(1) * self.moves() * self.states
    }

    /// The entries of `initial` and the transitions.
    pub fn chain(&self) -> usize {
        self.states + self.tables() * self.states * self.width()
    }

    pub fn len(&self) -> usize {
        self.chain() + self.states * self.symbols
    }

    #[inline]
    pub fn transition(
        &self,
        from: usize,
        when: When,
        label: usize,
        step: Move,
        to: usize,
    ) -> usize {
        let step = if self.has_counter { step as usize } else { 0 };
        let row = when as usize * self.states + from;
        self.states + row * self.width() + (label * self.moves() + step) * self.states + to
    }

    #[inline]
    pub fn emission(&self, state: usize, symbol: usize) -> usize {
        self.chain() + state * self.symbols + symbol
    }

    /// Each distribution with its entries, in order.
    pub fn rows(self) -> impl Iterator<Item = (Row, Range<usize>)> {
        let Layout { states, symbols, .. } = self;
        let transitions = (0..self.tables() * states).map(move |row| {
            let name = match (self.has_counter, row < states) {
                (false, _) => Row::Transition(row),
                (true, true) => Row::Zero(row),
                (true, false) => Row::Positive(row - states),
            };
            (name, states + row * self.width()..states + (row + 1) * self.width())
        });
        let emissions = (0..if symbols > 0 { states } else { 0 }).map(move |state| {
            (Row::Emission(state), self.emission(state, 0)..self.emission(state + 1, 0))
        });
        [(Row::Initial, 0..states)].into_iter().chain(transitions).chain(emissions)
    }

    pub fn parameter(&self, index: usize) -> Parameter {
        let states = self.states;
        if index < states {
            return Parameter::Initial { state: index };
        }
        if let Some(entry) = index.checked_sub(self.chain()) {
            return Parameter::Emission {
                state: entry / self.symbols,
                symbol: entry % self.symbols,
            };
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

    pub fn index(&self, parameter: Parameter) -> Option<usize> {
        let step_of = |from: usize, when: When, label: usize, step: Move, to: usize| {
            let exists = from.max(to) < self.states && (when, step) != (When::Zero, Move::Down);
            exists.then(|| self.transition(from, when, label, step, to))
        };
        match parameter {
            Parameter::Initial { state } if state < self.states => Some(state),
            Parameter::Transition { from, to } if !self.has_counter => {
                step_of(from, When::Zero, 0, Move::Stay, to)
            }
            Parameter::Edge { from, when, step, to } if self.has_counter && self.labels == 0 => {
                step_of(from, when, 0, step, to)
            }
            Parameter::Read { from, when, symbol, step, to } if symbol < self.labels => {
                step_of(from, when, symbol, step, to)
            }
            Parameter::Emission { state, symbol }
                if state < self.states && symbol < self.symbols =>
            {
                Some(self.emission(state, symbol))
            }
            _ => None,
        }
    }

    /// [`index`](Self::index), or an error.
    pub fn locate(&self, parameter: Parameter) -> Result<usize> {
        let missing = || Error::invalid(parameter, "the model has no such parameter");
        self.index(parameter).ok_or_else(missing)
    }

    /// Each parameter with its index.
    pub fn parameters(self) -> impl Iterator<Item = (usize, Parameter)> {
        let all = (0..self.len()).map(move |index| (index, self.parameter(index)));
        all.filter(move |&(_, parameter)| self.index(parameter).is_some())
    }

    pub fn check_state(&self, place: &str, state: usize) -> Result<()> {
        if state >= self.states {
            let reason = format!("there is no state {state}; they are 0 to {}", self.states - 1);
            return Err(Error::invalid(place, reason));
        }
        Ok(())
    }
}
