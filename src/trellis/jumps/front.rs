//! A column on its window, with the bound on all runs that have ever left it. [`returns`](super::returns) has the names.

use std::ops::Range;

use num_traits::{One, Zero};

use super::forward::strand;
use crate::Scaled;
use crate::kernel::{Quad, WIDTH};
use crate::law::Side;
use crate::scalar::sum;
use crate::trellis::grid::Grid;
use crate::trellis::window::Levels;

/// `a`, `e`, `u` and `m`.
#[derive(Clone, Debug)]
pub(crate) struct Front {
    pub levels: Levels,
    /// `[level][lane][state]`, with `a` in the first lane and `e` in the second.
    pub(super) cells: Vec<Quad<Scaled>>,
    pub(super) states: usize,
    pub(super) outside: [Scaled; 2],
    pub all: Scaled,
    /// The sum of `a`, or under max-product its highest cell.
    pub kept: Scaled,
    /// By how much the last window's [estimate](super::place::Placing::estimate) was off.
    pub(super) miss: f64,
}

#[inline(always)]
pub(super) fn lower(a: Scaled, b: Scaled) -> Scaled {
    if b < a { b } else { a }
}

#[inline(always)]
pub(super) fn higher(a: Scaled, b: Scaled) -> Scaled {
    if b > a { b } else { a }
}

impl Front {
    /// The column of time 0, which has a row for each level from 0 on.
    pub fn new(start: &Grid<Scaled>) -> Self {
        let blank = || std::iter::repeat_n(Quad::zero(), start.width());
        let cells = start
            .quads
            .chunks(start.width())
            .flat_map(|row| row.iter().cloned().chain(blank()))
            .collect();
        let (levels, outside) = (Levels::new(0..start.rows()), [Scaled::ZERO; 2]);
        Front {
            levels,
            cells,
            states: start.states(),
            outside,
            all: Scaled::ZERO,
            kept: Scaled::one(),
            miss: -3.0,
        }
    }

    pub(super) fn quads(&self) -> usize {
        self.states.div_ceil(WIDTH)
    }

    /// The quads of `a`, level by level.
    #[inline]
    pub(super) fn kept_quads(&self) -> impl Iterator<Item = &Quad<Scaled>> {
        let quads = self.quads();
        (0..self.cells.len() / 2)
            .map(move |at| &self.cells[at + if quads == 1 { at } else { at / quads * quads }])
    }

    /// A cell of `a`.
    pub fn get(&self, level: usize, state: usize) -> Scaled {
        self.strand(0, state, self.levels.rows_of(level..level + 1)).next().unwrap_or(Scaled::ZERO)
    }

    /// The same with a kept mass of 1.
    pub fn normalised(mut self) -> Self {
        let (kept, cells) = (self.kept, self.cells.iter_mut().flat_map(|quad| &mut quad.0));
        cells
            .chain(&mut self.outside)
            .chain([&mut self.all, &mut self.kept])
            .for_each(|cell| *cell = *cell / kept);
        self
    }

    /// Keeps only the runs under a level, [normalised](Self::normalised) if there are any. Gives their mass.
    pub fn keep_under(&mut self, level: usize) -> Scaled {
        let (quads, rows) = (2 * self.quads(), self.levels.rows_of(0..level).end);
        self.cells[rows * quads..].fill(Quad::zero());
        let kept = self.mass(0, false);
        if !kept.is_zero() {
            *self = Front { kept, ..self.clone() }.normalised();
        }
        kept
    }

    /// The cells of one lane in one state, in some rows.
    #[inline]
    fn strand(
        &self,
        lane: usize,
        state: usize,
        rows: Range<usize>,
    ) -> impl Iterator<Item = Scaled> + Clone {
        let level = 2 * self.quads();
        strand(
            &self.cells[rows.start * level..rows.end * level],
            (level, lane * self.quads() * WIDTH + state),
        )
    }

    fn total_in(&self, lane: usize, rows: Range<usize>) -> Scaled {
        sum((0..self.states).map(|state| Scaled::total(self.strand(lane, state, rows.clone()))))
    }

    /// The sum of a lane under either semiring.
    pub(super) fn mass(&self, lane: usize, is_max: bool) -> Scaled {
        let all = (0..self.states).flat_map(|state| self.strand(lane, state, 0..self.levels.count));
        if is_max {
            all.fold(Scaled::ZERO, higher)
        } else {
            self.total_in(lane, 0..self.levels.count)
        }
    }

    /// The mass that is accepted, where `end` gives the weight of a state in one of the `zones`; and the most that the runs
    /// which were left out add to it.
    pub(super) fn accepted(
        &self,
        zones: &[Range<usize>],
        end: &dyn Fn(usize, usize) -> Scaled,
        is_max: bool,
    ) -> [Scaled; 2] {
        let (mut sums, mut outside) = ([Scaled::ZERO; 2], [Scaled::ZERO; 2]);
        for (number, zone) in zones.iter().enumerate() {
            for (state, weight) in (0..self.states).map(|state| (state, end(number, state))) {
                for (lane, sum) in sums.iter_mut().enumerate() {
                    let terms = self
                        .strand(lane, state, self.levels.rows_of(zone.clone()))
                        .map(|cell| cell * weight);
                    *sum =
                        if is_max { terms.fold(*sum, higher) } else { *sum + Scaled::total(terms) };
                }
                let reaches = [zone.start < self.levels.first, zone.end > self.levels.end()];
                (0..2).filter(|&side| reaches[side]).for_each(|side| {
                    outside[side] = higher(outside[side], self.outside[side] * weight)
                });
            }
        }
        [sums[0], lower(self.all, sums[1] + outside[0] + outside[1])]
    }

    /// Moves the levels at some sides outside, while `a` there sums to `faint` at most.
    pub(super) fn trim(&mut self, sides: &[Side], faint: Scaled) {
        let (level, mut rows) = (2 * self.quads(), 0..self.levels.count);
        // A cell that is over this is not faint, and one under it cannot overflow.
        let (top, mut gone) = (faint.exponent() + 1.0, [0..0, 0..0]);
        for &side in sides {
            let (mut room, before) = (faint.under(top), rows.clone());
            while rows.len() > 1 {
                let row = &self.cells
                    [level * if side == Side::Below { rows.start } else { rows.end - 1 }..];
                for cell in (0..self.states).map(|state| Quad::cell(row, state)) {
                    room -= if cell.exponent() > top { f64::INFINITY } else { cell.under(top) };
                }
                if room < 0.0 {
                    break;
                }
                _ = if side == Side::Below { rows.next() } else { rows.next_back() };
            }
            gone[side as usize] =
                if side == Side::Below { before.start..rows.start } else { rows.end..before.end };
        }
        for (side, gone) in gone.into_iter().enumerate().filter(|own| !own.1.is_empty()) {
            let [kept, bound] = [0, 1].map(|lane| self.total_in(lane, gone.clone()));
            self.all = self.all + kept;
            self.outside[side] = lower(self.outside[side] + kept + bound, self.all);
        }
        self.cells.truncate(rows.end * level);
        self.cells.drain(..rows.start * level);
        self.levels = Levels { first: self.levels.first + rows.start, count: rows.len() };
    }
}
