//! The bound on what a filter has dropped.
//!
//! It is the `e` of a [sweep](super::sweep), stepped once at a time. A stream's drift is not known beforehand, so it has
//! a tail of each of several slopes. Each is a bound by itself, and so is the least of them.

use super::bound::Bound;
use super::bundle::Bundle;
use super::grid::Grid;
use super::job::Job;
use super::window::Levels;
use crate::kernel::Plain;
use crate::scalar::{Scaled, sum};

/// From the steepest to the flat one. Each is divided by the longest move.
const SLOPES: [f64; 8] = [-2.0, -1.0, -0.5, -0.25, -0.1, -0.04, -0.01, 0.0];

type Sum = Plain<Scaled>;

#[derive(Clone, Debug)]
pub(crate) struct Tails {
    /// The levels under the tails.
    below: Bound<Scaled>,
    /// Each has one row.
    tails: Vec<Bound<Scaled>>,
}

fn least(cells: impl Iterator<Item = Scaled>) -> Scaled {
    cells.reduce(|a, b| if b < a { b } else { a }).unwrap_or(Scaled::ZERO)
}

impl Tails {
    /// The bound on nothing, with this many levels under its tails.
    pub fn zero(levels: usize, states: usize, longest_move: usize) -> Self {
        let tail = |slope: f64| Bound {
            first: levels,
            ..Bound::zero(states, slope / longest_move as f64)
        };
        let below = Bound { rows: Grid::zero(levels, states), ..Bound::zero(states, 0.0) };
        Tails { below, tails: SLOPES.map(tail).into() }
    }

    /// The bound after a job's one step with this table. The levels of the tails are alike, apart from what is known.
    /// No run is above `top`, and `below` has one more for each that a step can rise.
    pub fn step(&self, job: &Job<Scaled>, table: usize, top: usize) -> Self {
        let (band, states, first) =
            (job.bundle.band, self.below.rows.states(), self.below.rows.rows());
        let mut tails = self.tails.clone();
        tails.iter_mut().for_each(|tail| tail.end_at(first + band.rise + band.fall));
        let cell = |level: usize, state: usize| match level.checked_sub(first) {
            None => *self.below.rows.get(level, state),
            Some(row) => least(tails.iter().map(|tail| *tail.rows.get(row, state))),
        };
        let before = Grid::from_fn(first + band.rise + band.fall, states, cell);
        let levels = (first + band.rise).min(top + 1);
        let below =
            Bound { rows: job.step(table, 0, &before, Levels::new(0..levels)), ..self.below };

        let unmasked = Bundle { masks: Vec::new(), ..job.bundle.clone() };
        let to = Levels { first: first + band.rise, count: 1 };
        let is_allowed = |state: usize| {
            to.first <= top
                && job.bundle.masks.iter().all(|mask| mask.known.allows_any(state, to.first..=top))
        };
        for tail in &mut tails {
            tail.rows = Job { bundle: &unmasked, ..*job }.step(table, first, &tail.rows, to);
            tail.rows.update(|_, state, &cell| if is_allowed(state) { cell } else { Scaled::ZERO });
            tail.first = levels;
        }
        Tails { below, tails }
    }

    /// Adds some rows from the level `first` up, all of which are under the tails.
    pub fn add(&mut self, first: usize, rows: &Grid<Scaled>) {
        self.below.add::<Sum>(first, rows, 0..rows.rows());
    }

    /// Lets the tails cover all from this level up, and divides the bound by `mass`.
    pub fn settle(&mut self, level: usize, mass: Scaled) {
        let (rows, mut steeper) = (&mut self.below.rows, None::<Grid<Scaled>>);
        for tail in &mut self.tails {
            let cell = |row: usize, state: usize| match level + row < rows.rows() {
                true => *rows.get(level + row, state),
                false => *tail.rows.get(0, state),
            };
            (tail.first, tail.rows) =
                (level, Grid::from_fn(rows.rows() + 1 - level, rows.states(), cell));
            tail.end_at(level);
            // What a steeper tail bounds, a flatter one from the same row does.
            tail.rows.update(|_, state, &cell| {
                least(steeper.iter().map(|row| *row.get(0, state)).chain([cell / mass]))
            });
            steeper = Some(tail.rows.clone());
        }
        rows.truncate(level);
        rows.update(|_, _, &cell| cell / mass);
    }

    /// The most mass that it has, if no level above `top` has any.
    pub fn total(&self, top: usize) -> Scaled {
        let of_state = |state: usize| {
            least(
                self.tails
                    .iter()
                    .map(|tail| *tail.rows.get(0, state) + tail.tail::<Sum>(state, top)),
            )
        };
        let below = self.below.rows.cells().map(|(.., &cell)| cell);
        sum(below.chain((0..self.below.rows.states()).map(of_state)))
    }
}
