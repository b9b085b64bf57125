//! A distribution over named symbols.

use nalgebra::DMatrix;
use rand::Rng;

use super::alphabet::Alphabet;
use super::family::{Emission, Summary, have_same_zeros, picked};
use super::rows;
use crate::{Error, Rank, Result, Row, random};

/// Each state emits a symbol of an [`Alphabet`]. An observation is the symbol's index.
///
/// ```
/// use hpoca::nalgebra::{self, dmatrix};
/// use hpoca::prelude::*;
///
/// let alphabet = Alphabet::new(["dry", "wet"])?;
/// let model = Hmm::uniform(Categorical::new(alphabet.clone(), &dmatrix![0.9, 0.1; 0.3, 0.7])?)?;
/// assert_eq!(model.viterbi(&alphabet.encode(["wet", "dry"])?)?.states, [1, 0]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Categorical {
    alphabet: Alphabet,
    /// `[state][symbol]`.
    table: Vec<f64>,
}

impl Categorical {
    /// From a matrix with a row for each state and a column for each symbol.
    ///
    /// # Errors
    /// If the columns do not match the alphabet, or a row is not a distribution.
    pub fn new(alphabet: Alphabet, probabilities: &DMatrix<f64>) -> Result<Self> {
        Error::check_size("an emission row", alphabet.names().len(), probabilities.ncols())?;
        Self::checked(alphabet, probabilities.transpose().as_slice().to_vec())
    }

    /// Every symbol equally likely in each of `states` states.
    ///
    /// # Errors
    /// If the table would be over the size limit.
    pub fn uniform(alphabet: Alphabet, states: usize) -> Result<Self> {
        let symbols = alphabet.names().len();
        rows::check_entries("emission", states as f64 * symbols as f64)?;
        Self::checked(alphabet, vec![1.0 / symbols as f64; states * symbols])
    }

    fn checked(alphabet: Alphabet, mut table: Vec<f64>) -> Result<Self> {
        for (state, row) in table.chunks_mut(alphabet.names().len()).enumerate() {
            rows::check(Row::Emission(state), row, |symbol| {
                format!("emission[{state}][{symbol}]")
            })?;
        }
        Ok(Categorical { alphabet, table })
    }

    /// The symbols.
    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }

    /// The probabilities, with a row for each state and a column for each symbol.
    pub fn probabilities(&self) -> DMatrix<f64> {
        DMatrix::from_row_slice(self.states(), self.alphabet.names().len(), &self.table)
    }

    fn row(&self, state: usize) -> &[f64] {
        self.table.chunks(self.alphabet.names().len()).nth(state).unwrap_or_default()
    }
}

impl Emission for Categorical {
    type Observation = usize;

    fn states(&self) -> usize {
        self.table.len() / self.alphabet.names().len()
    }

    fn log_density(&self, state: usize, symbol: &usize) -> f64 {
        self.row(state).get(*symbol).map_or(f64::NEG_INFINITY, |p| f64::ln(*p))
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> usize {
        random::draw(self.row(state).iter().copied(), rng)
    }

    fn free_parameters(&self) -> usize {
        self.table.iter().filter(|&&p| p > 0.0).count() - self.states()
    }

    /// The share of each symbol.
    fn summarise(&self, symbols: &[usize], shares: &[f64]) -> Vec<f64> {
        let mut row = vec![0.0; self.alphabet.names().len()];
        for (&symbol, share) in symbols.iter().zip(shares) {
            row.get_mut(symbol).into_iter().for_each(|total| *total += share);
        }
        row
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let mut table = self.table.clone();
        for (row, summary) in table.chunks_mut(self.alphabet.names().len()).zip(summaries) {
            let Some(Summary { statistics, .. }) = summary else { continue };
            Error::check_size("the list of statistics", row.len(), statistics.len())?;
            for (own, share) in row.iter_mut().zip(statistics).filter(|(own, _)| **own > 0.0) {
                *own = share.max(rows::LEAST);
            }
            rows::normalise(row);
        }
        self.with_table(&table)
    }

    /// Symbols are ranked in the order of the alphabet.
    fn ranks(&self, state: usize, &symbol: &usize) -> Result<Vec<Rank>> {
        let rank = Rank::among(self.row(state), symbol);
        Ok(vec![rank.ok_or_else(|| Error::invalid("emission", "it has no such state or symbol"))?])
    }

    /// The mean index of its symbols.
    fn location(&self, state: usize) -> Option<f64> {
        Some(self.row(state).iter().enumerate().map(|(symbol, p)| symbol as f64 * p).sum())
    }

    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let table = picked(&Vec::from_iter(self.table.chunks(self.alphabet.names().len())), order)?
            .concat();
        have_same_zeros(&table, &self.table)
            .then(|| Categorical { alphabet: self.alphabet.clone(), table })
    }

    #[inline]
    fn alphabet(&self) -> Option<&Alphabet> {
        Some(&self.alphabet)
    }

    #[inline]
    fn symbol(symbol: &usize) -> Option<usize> {
        Some(*symbol)
    }

    fn observation(symbol: usize) -> Option<usize> {
        Some(symbol)
    }

    fn table(&self) -> &[f64] {
        &self.table
    }

    fn with_table(&self, table: &[f64]) -> Result<Self> {
        Error::check_size("the emission table", self.table.len(), table.len())?;
        Self::checked(self.alphabet.clone(), table.to_vec())
    }
}
