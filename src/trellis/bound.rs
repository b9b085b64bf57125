//! An upper bound on a column of any height, in a few rows.
//!
//! Each level above the last row holds at most `exp(slope)` times what the one below it does. Where the levels
//! are alike, a step takes such a *tail* to another of the same slope. So to step a bound, write out enough of
//! its tail, step that as any column, and keep the rows up to the first that only the tail has fed.

use std::ops::Range;

use super::engine::Engine;
use super::grid::Grid;
use super::window::Levels;
use crate::kernel::Quad;
use crate::scalar::Scalar;

/// No factor is smaller than the exponential of this, so none underflows.
const LEAST: f64 = -700.0;

#[derive(Clone, Debug)]
pub(super) struct Bound<C> {
    /// The level of the first row. It says nothing of those below.
    pub first: usize,
    /// There is at least one.
    pub rows: Grid<C>,
    pub slope: f64,
}

/// Replaces each cell of `quad` by the higher of it and its match. One that overflowed counts as higher.
#[inline(always)]
fn raise<C: Scalar>(quad: &mut Quad<C>, other: &Quad<C>) {
    for (cell, other) in quad.0.iter_mut().zip(&other.0) {
        *cell = if (*other > *cell) | other.is_lost() { other.clone() } else { cell.clone() };
    }
}

impl<C: Scalar> Bound<C> {
    /// The bound on nothing.
    pub fn zero(states: usize, slope: f64) -> Self {
        Bound { first: 0, rows: Grid::zero(1, states), slope }
    }

    #[inline]
    pub fn levels(&self) -> Levels {
        Levels { first: self.first, count: self.rows.rows() }
    }

    /// What the tail is multiplied by over some levels.
    #[inline]
    fn factor(&self, levels: f64) -> C {
        if self.slope == 0.0 { C::one() } else { C::from_ln((self.slope * levels).max(LEAST)) }
    }

    /// Makes `level` the last row. It writes out the tail to get there, or raises the tail to cover the rows
    /// that go.
    pub fn end_at(&mut self, level: usize) {
        let (width, rows) = (self.rows.width(), level + 1 - self.first);
        let wanted = rows * width;
        let factor = self.factor(if self.rows.rows() < rows { 1.0 } else { -1.0 });
        let quads = &mut self.rows.quads;
        for at in quads.len()..wanted {
            quads.push(quads[at - width].times(&factor));
        }
        let all = &mut quads[..];
        for at in (wanted..all.len()).rev() {
            let above = all[at].times(&factor);
            raise(&mut all[at - width], &above);
        }
        quads.truncate(wanted);
    }

    /// Adds some rows of a column whose first level is `first`. Any above the last row go into the tail.
    pub fn add<G: Engine<Cell = C>>(&mut self, first: usize, column: &Grid<C>, rows: Range<usize>) {
        let (width, last) = (self.rows.width(), self.levels().end() - 1);
        let add = |sums: &mut [Quad<C>], terms: &[Quad<C>], factor: &C| {
            for (sum, term) in sums.iter_mut().zip(terms) {
                let mut term = term.times(factor);
                term.0.iter_mut().zip(&sum.0).for_each(|(term, sum)| G::add(term, sum));
                *sum = term;
            }
        };
        let above = (last + 1).saturating_sub(first).clamp(rows.start, rows.end);
        if rows.start < above {
            let sums = &mut self.rows.quads[(first + rows.start - self.first) * width..];
            add(sums, &column.quads[rows.start * width..above * width], &C::one());
        }
        for row in above..rows.end {
            let factor = self.factor(-((first + row - last) as f64));
            let sums = &mut self.rows.quads[(last - self.first) * width..];
            add(sums, &column.quads[row * width..], &factor);
        }
    }

    /// The most that one state holds in all levels above the last row up to `top`. The slope is not positive,
    /// unless there are none.
    pub fn tail<G: Engine<Cell = C>>(&self, state: usize, top: usize) -> C {
        let levels = (top + 1).saturating_sub(self.levels().end()) as f64;
        let sum = levels.min(if G::MAX { 1.0 } else { 1.0 / (-self.slope).exp_m1().abs() });
        self.rows.get(self.rows.rows() - 1, state).clone() * C::from_value(sum)
    }
}
