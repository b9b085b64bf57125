//! Cells that a caller can read, and storage that a caller can keep.

use std::ops::Deref;

use super::band::Band;
use super::grid::View;
use super::store::Store;
use crate::scalar::sum;
use crate::{Scalar, Scaled};

/// A number for each time from 0 to the sequence's length, each state and each counter that can be
/// reached by then.
///
/// Time `t` is after `t` observations. An HMM has the one counter 0. Where the start emits, as an HMM's
/// does, time 0 holds the start, and the first step only emits.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let forward = model.using::<f64>().forward(&[0, 1])?;
/// // Two steps cannot take the counter to 3.
/// assert!(forward.get(2, 0, 2) > 0.0 && forward.get(2, 0, 3) == 0.0);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Table<S> {
    states: usize,
    /// Where each column ends.
    ends: Vec<usize>,
    /// `[time][counter][state]`.
    cells: Vec<S>,
}

impl<S> Default for Table<S> {
    fn default() -> Self {
        Table { states: 0, ends: Vec::new(), cells: Vec::new() }
    }
}

impl<S: Scalar> Table<S> {
    /// The last time: the number of observations.
    pub fn steps(&self) -> usize {
        self.ends.len().saturating_sub(1)
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.states
    }

    /// The number of counters, from 0 on, that can be reached at a time.
    pub fn levels(&self, time: usize) -> usize {
        self.column(time).len() / self.states.max(1)
    }

    /// The cells of a time, as `[counter][state]`; empty outside the table.
    pub fn column(&self, time: usize) -> &[S] {
        self.ends.get(time).map_or(&[], |&end| &self.cells[self.first(time)..end])
    }

    /// One cell; zero outside the table.
    pub fn get(&self, time: usize, state: usize, counter: usize) -> S {
        if state < self.states && counter < self.levels(time) {
            self.column(time)[counter * self.states + state].clone()
        } else {
            S::zero()
        }
    }

    /// The sum of all cells of a time.
    pub fn total(&self, time: usize) -> S {
        sum(self.column(time).iter().cloned())
    }

    fn first(&self, time: usize) -> usize {
        time.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    pub(crate) fn clear(&mut self) {
        self.ends.clear();
        self.cells.clear();
    }

    /// Takes the shape of a band, with every cell zero.
    pub(crate) fn reset(&mut self, band: &Band, states: usize) {
        self.clear();
        self.states = states;
        for time in 0..=band.length {
            self.ends.push(self.first(time) + band.levels(time) * states);
        }
        self.cells.resize(self.ends[band.length], S::zero());
    }

    pub(crate) fn column_mut(&mut self, time: usize) -> &mut [S] {
        let first = self.first(time);
        &mut self.cells[first..self.ends[time]]
    }

    pub(crate) fn set(&mut self, time: usize, column: &View<S>) {
        let states = column.states;
        for (at, cell) in self.column_mut(time).iter_mut().enumerate() {
            cell.clone_from(column.get(at / states, at % states));
        }
    }

    /// Replaces each cell by a function of it and its match in a table of the same shape.
    pub(crate) fn combine(mut self, other: &Self, cell: impl Fn(&S, &S) -> S) -> Self {
        self.cells.iter_mut().zip(&other.cells).for_each(|(mine, other)| *mine = cell(mine, other));
        self
    }

    pub(crate) fn has_lost_cell(&self) -> bool {
        self.cells.iter().any(S::is_lost)
    }
}

/// Storage for a pass, which the caller keeps from one sequence to the next. It reads as the [`Table`] of
/// the last pass that ran into it, or as an empty one if that failed.
///
/// The passes are [`forward_into`](crate::Evaluator::forward_into),
/// [`backward_into`](crate::Evaluator::backward_into) and [`viterbi_into`](crate::Evaluator::viterbi_into).
/// They compute every cell in `S` itself.
///
/// ```
/// use hpoca::Trellis;
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let (evaluator, mut trellis) = (model.using::<f64>(), Trellis::new());
/// for sequence in [[0, 1, 1], [1, 0, 0]] {
///     evaluator.forward_into(&sequence, &mut trellis)?;
///     println!("state 1, counter 2, after 3 steps: {}", trellis.get(3, 1, 2));
///     assert!((trellis.total(3) - evaluator.joint(&sequence)?).abs() < 1e-15);
/// }
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Debug)]
pub struct Trellis<S = Scaled> {
    pub(crate) table: Table<S>,
    pub(crate) store: Store<S>,
}

impl<S> Trellis<S> {
    /// An empty trellis. It grows to the largest pass that runs into it.
    pub fn new() -> Self {
        Trellis { table: Table::default(), store: Store::default() }
    }
}

impl<S> Default for Trellis<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S> Deref for Trellis<S> {
    type Target = Table<S>;

    fn deref(&self) -> &Table<S> {
        &self.table
    }
}
