//! One step on a moving window, with a bound on all runs that it has ever left out.
//!
//! **Assumptions.** The ways out of a configuration sum to 1. Of a column's mass, `x[s]` at most lands outside the next
//! window on side `s`, where no level gives the observation more than `B*[s]`. A run that is outside on side `r` lands at level
//! `y` with probability `R[r][y]` at most, and outside on side `s` with `R[r][s]`. The step leaves out the entries of a source
//! that sum to under `2 d`, each of which is under `d`. All of these come from [tails](crate::law::Count::tail), or are 1.
//!
//! **Inequality.** Let `a` be the column of the runs that were always kept. Of the rest, let `e` bound those in each cell,
//! `u[s]` those on each side, and `m` all together. Then after a step with the matrix `A` and the evidence `B`, these bound
//! them again, where `|a|` is a column's sum:
//!
//! ```text
//! e'[y] = B[y] (d |a| + min(m, (e A)[y] + d m + Σ_r u[r] R[r][y]))
//! u'[s] = B*[s] (x[s](a) + min(m, x[s](e) + Σ_r u[r] R[r][s]))
//! m'    = min((m + 2 d |a|) max(B, B*) + Σ_s B*[s] x[s](a),  |e'| + Σ_s u'[s])
//! ```
//!
//! Levels that are then trimmed off the window add their `a` and `e` to `u'`, and their `a` to `m'`. The first two lines count
//! a run as landing in many places, which `m` keeps from compounding. Under max-product, `a` and `e` are of single runs, and
//! the sums here still bound their maxima.
//!
//! **Conclusion.** No end weighs over 1, so the runs that were left out add at most `m` to a total.

use std::ops::Range;

use num_traits::{One, Zero};

use super::exits::{Exits, Pair};
use super::forward::{sources, strand};
use super::kept::{LOW, NOTCH};
use super::laws::Seen;
use super::matrix::{Jumping, Jumps};
use super::place::{HIGHEST, MOST_LEVELS, MOST_SMOOTH, Placing, Sight};
use crate::kernel::{Plain, Quad, WIDTH};
use crate::law::{Count, Side};
use crate::scalar::sum;
use crate::trellis::bundle::Mask;
use crate::trellis::grid::Grid;
use crate::trellis::job::Job;
use crate::trellis::limits::Limits;
use crate::trellis::window::Levels;
use crate::{Error, Result, Scalar, Scaled};

/// A window may lose this many nats more than it was meant to.
const SLACK: f64 = 3.0;
/// The nats by which the evidence above low counts is first taken to be under that of the kept runs.
const HOPE: f64 = 6.0;
/// How often a window in which no run lands is widened.
const MOST_TRIES: usize = 8;
/// `R` is worked out at about this many levels, and only if taking it as 1 would add this much more than a window loses.
const STAIRS: usize = 128;
const NOTABLE: f64 = 1e3;

/// `a`, `e`, `u` and `m`.
#[derive(Clone, Debug)]
pub(crate) struct Front {
    pub levels: Levels,
    /// `[level][lane][state]`, with `a` in the first lane and `e` in the second.
    pub(super) cells: Vec<Quad<Scaled>>,
    states: usize,
    outside: [Scaled; 2],
    pub all: Scaled,
    /// The sum of `a`, or under max-product its highest cell.
    pub kept: Scaled,
    /// By how much the last window's [estimate](Placing::estimate) was off.
    miss: f64,
}

/// A step to take.
#[derive(Clone, Copy)]
pub(crate) struct Stride<'a> {
    pub job: &'a Job<'a, Scaled>,
    pub jumping: &'a Jumping<'a>,
    pub is_max: bool,
    pub time: usize,
    pub table: usize,
    /// The window may lose what is this many nats under the mass that it keeps.
    pub depth: f64,
    /// For errors.
    pub sequence: usize,
    pub position: usize,
    pub limits: &'a Limits,
}

/// A step on one window, before its bound is complete.
struct Landing {
    front: Front,
    seen: Vec<Seen>,
    /// `x` and `B*`, by side.
    leaving: [Pair; 2],
    beyond: [Scaled; 2],
    /// `d`.
    faint: Scaled,
}

impl Landing {
    fn lost(&self) -> Scaled {
        self.leaving[0][0] * self.beyond[0] + self.leaving[1][0] * self.beyond[1]
    }

    fn is_within(&self, depth: f64) -> bool {
        self.lost() <= self.front.kept * Scaled::from_ln(SLACK - depth)
    }
}

#[inline(always)]
fn lower(a: Scaled, b: Scaled) -> Scaled {
    if b < a { b } else { a }
}

#[inline(always)]
fn higher(a: Scaled, b: Scaled) -> Scaled {
    if b > a { b } else { a }
}

/// A bound from its logarithm, which may be infinite or NaN where it bounds nothing.
fn bound(ln: f64) -> Scaled {
    Scaled::from_ln(ln.min(1e15))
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
            miss: -SLACK,
        }
    }

    fn quads(&self) -> usize {
        self.states.div_ceil(WIDTH)
    }

    /// The quads of `a` at each level.
    pub(super) fn rows(&self) -> impl Iterator<Item = &[Quad<Scaled>]> {
        self.cells.chunks_exact(self.quads()).step_by(2)
    }

    /// A cell of `a`.
    pub fn get(&self, level: usize, state: usize) -> Scaled {
        let row = self.rows().nth(level.wrapping_sub(self.levels.first));
        row.map_or(Scaled::ZERO, |row| *Quad::cell(row, state))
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
        let kept = self.total(0);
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

    pub(super) fn total(&self, lane: usize) -> Scaled {
        self.total_in(lane, 0..self.levels.count)
    }

    pub(super) fn highest(&self) -> Scaled {
        (0..self.states)
            .flat_map(|state| self.strand(0, state, 0..self.levels.count))
            .fold(Scaled::ZERO, higher)
    }

    /// Moves the levels at either end outside, while `a` there sums to `faint` at most.
    pub(super) fn trim(&mut self, faint: Scaled) {
        let (level, mut rows) = (2 * self.quads(), 0..self.levels.count);
        // A cell that is over this is not faint, and one under it cannot overflow.
        let (top, mut gone) = (faint.exponent() + 1.0, [0..0, 0..0]);
        for side in Side::BOTH {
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

impl Stride<'_> {
    /// The front after the step.
    pub fn take(&self, front: &Front) -> Result<Front> {
        let (job, jumps) = (self.job, self.jumping.jumps);
        let moved = job.moved(self.is_max, self.table, front.levels, &front.cells);
        let strand = |state: usize| {
            let pair = |level: &[Quad<Scaled>]| {
                [0, front.quads()].map(|lane| *Quad::cell(&level[lane..], state))
            };
            (
                job.draw(self.jumping, self.table, state),
                moved.chunks_exact(2 * front.quads()).map(pair).collect(),
            )
        };
        let exits = &Exits::new(jumps, front.levels, (0..front.states).map(strand).collect());
        let (code, masks) = (
            job.bundle.codes[self.time - 1] as usize,
            job.bundle.masks_in(self.time..self.time + 1),
        );
        let sight = &Sight { laws: &jumps.laws, code, states: front.states, masks };
        let landing = match self.on_low_counts(front, exits, sight)? {
            Some(landing) => landing,
            None => self.anywhere(front, exits, sight)?,
        };
        let mut next = self.bounded(front, exits, sight, landing);
        next.trim(next.kept * Scaled::from_ln(-self.depth));
        jumps.widest.set(jumps.widest.get().max(next.levels.count));
        Ok(next)
    }

    /// The step on a window from the lowest level up, if one of low counts will do.
    fn on_low_counts(
        &self,
        front: &Front,
        exits: &Exits,
        sight: &Sight,
    ) -> Result<Option<Landing>> {
        let (sources, base) = (sources(exits.states[0].0, front.levels), exits.base());
        let mut end = (sources.end - base + NOTCH).next_multiple_of(NOTCH);
        let mut most = front.kept * Scaled::from_ln(HOPE * f64::from(sight.code > 0) - self.depth);
        while Jumps::is_low(exits.states[0].0, &sources, &(0..end))
            && sources.start - base < LOW / 4
        {
            let leaving = exits.above_notch(end)?;
            if leaving[0] <= most {
                let landing = self.land(
                    front,
                    sight,
                    base..base + end,
                    ([[Scaled::ZERO; 2], leaving], f64::INFINITY),
                )?;
                if landing.is_within(self.depth) {
                    return Ok(Some(landing));
                }
                most = landing.front.kept * Scaled::from_ln(-self.depth) / landing.beyond[1];
            }
            end += NOTCH * (1 + end / 32);
        }
        Ok(None)
    }

    fn anywhere(&self, front: &Front, exits: &Exits, sight: &Sight) -> Result<Landing> {
        exits.group()?;
        let (placing, mut tries) = (Placing::new(exits, sight), 0);
        let most = if !self.is_max && exits.is_smooth() { MOST_SMOOTH } else { MOST_LEVELS };
        let (mut kept, most) =
            (placing.estimate + front.miss, most.min(self.jumping.jumps.most_levels));
        loop {
            let window = placing.window(kept - self.depth);
            if window.len() > most || window.end > HIGHEST {
                return Err(Error::Spread {
                    sequence: self.sequence,
                    position: self.position,
                    most,
                });
            }
            let leaving =
                [exits.beyond(Side::Below, window.start), exits.beyond(Side::Above, window.end)];
            let surprise =
                exits.roughly_beyond(Side::Above, 0) + sight.beyond(Side::Above, 0) - kept;
            // This is infinite if the surprise is NaN.
            let reach = (self.depth + surprise + (window.len() as f64).ln()).min(f64::INFINITY);
            let mut landing = self.land(front, sight, window, (leaving, reach))?;
            let found = landing.front.kept.ln();
            tries += 1;
            if (landing.is_within(self.depth)
                && (found >= kept - 2.0 * SLACK || reach == f64::INFINITY))
                || tries == MOST_TRIES
            {
                landing.front.miss =
                    (found - placing.estimate).clamp(-self.depth, 0.0).max(-self.depth);
                return Ok(landing);
            }
            kept = if found.is_finite() {
                found.min(kept) - 1.0
            } else {
                kept - self.depth * 4f64.powi(tries as i32)
            };
        }
    }

    /// Takes `a` and `e` to a window.
    fn land(
        &self,
        front: &Front,
        sight: &Sight,
        window: Range<usize>,
        (leaving, reach): ([Pair; 2], f64),
    ) -> Result<Landing> {
        self.limits.allow_bytes(
            16.0 * (window.len() * front.quads() * size_of::<Quad<Scaled>>()) as f64,
        )?;
        let seen: Vec<Seen> = (0..front.states)
            .map(|state| sight.laws.seen(sight.code, state, window.clone()))
            .collect();
        let job =
            Job { jumps: Some(Jumping { reach, seen: Some(&seen), ..*self.jumping }), ..*self.job };
        let (to, when) = (Levels::new(window), (self.time, self.table));
        let mut cells = self.jumping.jumps.spare.borrow_mut().pop().unwrap_or_default();
        cells.resize(2 * to.count * front.quads(), Quad::zero());
        let (before, after) = ((front.levels, &front.cells[..]), (to, &mut cells[..]));
        if self.is_max {
            job.advance(Plain::<Scaled, true>::NEW, when, before, after);
        } else {
            job.advance(Plain::<Scaled>::NEW, when, before, after);
        }
        self.limits.allow_cells(self.jumping.work())?;
        let mut next = Front { levels: to, cells, kept: Scaled::ZERO, ..*front };
        for (state, seen) in seen.iter().enumerate() {
            if let Some(&level) =
                seen.invalid.iter().find(|&&level| !next.get(level, state).is_zero())
            {
                return Err(sight.laws.seen_fault(sight.code, state, level));
            }
        }
        next.kept = if self.is_max { next.highest() } else { next.total(0) };

        let below =
            if to.first == 0 { Scaled::ZERO } else { bound(sight.beyond(Side::Below, to.first)) };
        let above = if seen.iter().all(|seen| seen.is_falling) && sight.masks.is_empty() {
            seen.iter().map(|seen| seen.densities[to.count - 1]).fold(Scaled::ZERO, higher)
        } else {
            bound(sight.beyond(Side::Above, to.end()))
        };
        Ok(Landing {
            front: next,
            seen,
            leaving,
            beyond: [below, above],
            faint: Scaled::from_ln(-reach),
        })
    }

    /// The inequality.
    fn bounded(&self, front: &Front, exits: &Exits, sight: &Sight, landing: Landing) -> Front {
        let (lost, Landing { front: mut next, seen, leaving, beyond, faint }) =
            (landing.lost(), landing);
        let (to, quads, outside) = (next.levels, next.quads(), front.outside[0] + front.outside[1]);
        let highest =
            seen.iter().flat_map(|seen| &seen.densities).copied().fold(Scaled::ZERO, higher);
        let dropped =
            if faint.is_zero() { faint } else { faint * (exits.beyond(Side::Above, 0)[0]) };

        // `Σ_r u[r] R[r]`, for the levels from one to another.
        let is_notable =
            outside * highest > next.kept * (NOTABLE.to_scaled() * Scaled::from_ln(-self.depth));
        let is_refined =
            is_notable && (!faint.is_zero() || next.kept.is_zero() || to.count > LOW / 4);
        let spans = [
            [0.0, front.levels.first as f64 - 1.0],
            [front.levels.end() as f64, usize::MAX as f64],
        ];
        let laws = Side::BOTH.map(|side| {
            let draws = exits
                .states
                .iter()
                .filter(|_| is_refined && !front.outside[side as usize].is_zero());
            Vec::from_iter(draws.map(|(draw, _)| sight.laws.outermost(*draw, spans[side as usize])))
        });
        let returning = |first: f64, last: f64| {
            let share = |[least, most]: &[Count; 2]| {
                least.tail(Side::Below, last).min(most.tail(Side::Above, first))
            };
            let side = |at: usize| {
                front.outside[at]
                    * Scaled::from_ln(laws[at].iter().map(share).reduce(f64::max).unwrap_or(0.0))
            };
            if is_refined { side(0) + side(1) } else { outside }
        };

        let stair = if is_refined { to.count.div_ceil(STAIRS) } else { to.count };
        let cap = front.all + dropped;
        for (number, cells) in next.cells.chunks_mut(stair * 2 * quads).enumerate() {
            let first = to.first + number * stair;
            let added =
                returning(first as f64, (first + stair - 1) as f64) + dropped + faint * front.all;
            for (row, level) in (number * stair..).zip(cells.chunks_exact_mut(2 * quads)) {
                for (state, seen) in seen.iter().enumerate() {
                    let (cell, density) =
                        (&mut level[quads + state / WIDTH].0[state % WIDTH], seen.densities[row]);
                    *cell = lower(
                        cell.including::<false>(
                            added.mantissa() * density.mantissa(),
                            added.exponent() + density.exponent(),
                        ),
                        cap.product(density),
                    );
                }
            }
        }
        for mask in sight.masks {
            self.job.mask(&Mask { lane: 1, ..mask.clone() }, (to, 2), &mut next.cells);
        }
        let across = [returning(0.0, to.first as f64 - 1.0), returning(to.end() as f64, f64::MAX)];
        next.outside = [0, 1].map(|at| {
            beyond[at] * (leaving[at][0] + lower(front.all, leaving[at][1] + across[at]))
        });
        let parts = next.total(1) + next.outside[0] + next.outside[1];
        next.all = lower((cap + dropped) * beyond.into_iter().fold(highest, higher) + lost, parts);
        next
    }
}
