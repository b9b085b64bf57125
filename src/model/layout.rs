//! Where each parameter of a model sits in one flat vector.

use std::ops::Range;

use super::tables::TableLayout;
use super::words::Parameter;
use crate::{Emission, Error, Result, Row};

/// The distributions that a dynamics takes its parameters from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Chain {
    /// Those of the papers' models.
    Tables(TableLayout),
    /// One row, with the chance of starting in each state.
    Initial { states: usize },
    /// Any. `borders` has the first index of each, and then the end of the last.
    Rows { borders: Vec<usize> },
}

/// The vector holds the chain's rows, and then any table of the emission as `[emitter][symbol]`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Layout {
    pub chain: Chain,
    /// The emission's distributions.
    pub emitters: usize,
    /// The symbols that steps read; 0 if they read none.
    pub labels: usize,
    /// The columns of the emission's table; 0 if it has none.
    pub symbols: usize,
}

impl Layout {
    pub fn new(chain: Chain, emission: &impl Emission) -> Result<Self> {
        let (emitters, entries) = (emission.states(), emission.table().len());
        let names = emission.alphabet().map_or(0, |alphabet| alphabet.names().len());
        if entries > 0 {
            Error::check_size("the emission's table", emitters.saturating_mul(names), entries)?;
        }
        let is_labels = emission.is_labels();
        if is_labels && (names == 0 || entries > 0) {
            return Err(Error::invalid("emission", "labels have an alphabet and no table"));
        }
        if emission.inputs() > 0 && (is_labels || entries > 0) {
            return Err(Error::invalid("emission", "one that takes inputs has no table or labels"));
        }
        let (labels, symbols) = (names * usize::from(is_labels), names * usize::from(entries > 0));
        Ok(Layout { chain, emitters, labels, symbols })
    }

    /// Whether observations are weighed by the emission's densities, not by entries of the vector.
    pub fn has_densities(&self) -> bool {
        self.symbols == 0 && self.labels == 0
    }

    /// Whether the chain is the papers' zero and positive tables, over this many states.
    pub fn has_counter_tables(&self, states: usize) -> bool {
        matches!(self.chain, Chain::Tables(tables) if tables.has_counter && tables.states == states)
    }

    #[inline]
    pub fn chain_rows(&self) -> usize {
        match &self.chain {
            Chain::Tables(tables) => tables.rows(),
            Chain::Initial { .. } => 1,
            Chain::Rows { borders } => borders.len() - 1,
        }
    }

    /// One of the chain's distributions, with its entries.
    #[inline]
    pub fn chain_row(&self, row: usize) -> (Row, Range<usize>) {
        match &self.chain {
            Chain::Tables(tables) => tables.row(row),
            Chain::Initial { states } => (Row::Initial, 0..*states),
            Chain::Rows { borders } => (Row::Parameters(row), borders[row]..borders[row + 1]),
        }
    }

    /// The entries of the chain's first `rows` rows.
    #[inline]
    pub fn entries_of(&self, rows: usize) -> usize {
        rows.checked_sub(1).map_or(0, |last| self.chain_row(last).1.end)
    }

    /// The entries of the chain.
    #[inline]
    pub fn chain_len(&self) -> usize {
        self.entries_of(self.chain_rows())
    }

    pub fn len(&self) -> usize {
        self.chain_len() + self.emitters * self.symbols
    }

    /// Whether a layout that was read from anywhere is sound, and has this many entries.
    #[cfg(feature = "serde")]
    pub fn has_len(&self, len: usize) -> bool {
        // These come first, as they keep the arithmetic from overflowing.
        let fits = match &self.chain {
            Chain::Tables(tables) => {
                tables.states > 0 && tables.padded_entries() <= 16.0 * len as f64
            }
            Chain::Initial { states } => *states <= len,
            Chain::Rows { borders } => {
                borders.first() == Some(&0) && borders.is_sorted() && borders.last() <= Some(&len)
            }
        };
        fits && self.emitters.saturating_mul(self.symbols).max(self.symbols) <= len
            && self.len() == len
    }

    #[inline]
    pub fn emission(&self, emitter: usize, symbol: usize) -> usize {
        self.chain_len() + emitter * self.symbols + symbol
    }

    /// Each distribution with its entries, in order.
    pub fn rows(&self) -> impl Iterator<Item = (Row, Range<usize>)> {
        let emissions = (0..if self.symbols > 0 { self.emitters } else { 0 }).map(|emitter| {
            (Row::Emission(emitter), self.emission(emitter, 0)..self.emission(emitter + 1, 0))
        });
        (0..self.chain_rows()).map(|row| self.chain_row(row)).chain(emissions)
    }

    pub fn parameter(&self, index: usize) -> Parameter {
        match (index.checked_sub(self.chain_len()), &self.chain) {
            (Some(entry), _) => {
                Parameter::Emission { state: entry / self.symbols, symbol: entry % self.symbols }
            }
            (None, Chain::Tables(tables)) => tables.parameter(index),
            (None, Chain::Initial { .. }) => Parameter::Initial { state: index },
            (None, Chain::Rows { borders }) => {
                let row = borders.partition_point(|&first| first <= index) - 1;
                Parameter::Entry { row, entry: index - borders[row] }
            }
        }
    }

    /// The index of one of the chain's parameters.
    #[inline(always)]
    pub fn chain_index(&self, parameter: Parameter) -> Option<usize> {
        match (&self.chain, parameter) {
            (Chain::Tables(tables), _) => tables.index(parameter),
            (Chain::Initial { states }, Parameter::Initial { state }) => {
                (state < *states).then_some(state)
            }
            (Chain::Rows { borders }, Parameter::Entry { row, entry }) => {
                let [first, end] = *borders.get(row..)?.first_chunk()?;
                (entry < end - first).then(|| first + entry)
            }
            _ => None,
        }
    }

    pub fn index(&self, parameter: Parameter) -> Option<usize> {
        match parameter {
            Parameter::Emission { state, symbol } => (state < self.emitters
                && symbol < self.symbols)
                .then(|| self.emission(state, symbol)),
            _ => self.chain_index(parameter),
        }
    }

    /// [`index`](Self::index), or an error.
    pub fn locate(&self, parameter: Parameter) -> Result<usize> {
        let missing = || Error::invalid(parameter, "the model has no such parameter");
        self.index(parameter).ok_or_else(missing)
    }

    /// Each parameter with its index.
    pub fn parameters(&self) -> impl Iterator<Item = (usize, Parameter)> {
        let all = (0..self.len()).map(|index| (index, self.parameter(index)));
        all.filter(|&(_, parameter)| self.index(parameter).is_some())
    }
}
