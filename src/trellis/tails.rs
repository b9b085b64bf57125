//! The bound on what a filter has dropped.
//!
//! It is the `e` of a [sweep](super::sweep), stepped once at a time. A stream's drift is not known beforehand, so it has
//! a [tail](super::bound) of each of several slopes. Each is a bound by itself, and so is the least of them.

use super::bundle::Bundle;
use super::engine::Engine;
use super::grid::Grid;
use super::job::Job;
use super::store::Store;
use crate::kernel::Quad;
use crate::scalar::Scalar;

/// From the steepest to the flat one. Each is divided by the longest move.
const SLOPES: [f64; 8] = [-2.0, -1.0, -0.5, -0.25, -0.1, -0.04, -0.01, 0.0];
/// A tail that is too steep for the drift grows without end. It is kept in range by this factor.
const NOTCH: f64 = 1e100;

#[derive(Clone, Debug)]
pub(crate) struct Tails<C> {
    /// The levels under the tails.
    pub below: Grid<C>,
    /// The first row of each tail.
    pub heads: Grid<C>,
    /// What each tail is multiplied by from one level to the next.
    ratios: [f64; SLOPES.len()],
    /// How often each has been divided by [`NOTCH`]. One that has takes its steps, but is not used.
    notches: [u64; SLOPES.len()],
    /// Room for some rows of each tail. The levels there are alike, so all take a step as one column.
    stack: Grid<C>,
}

#[inline(always)]
fn each<C: Scalar>(a: &Quad<C>, b: &Quad<C>, cell: impl Fn(&C, &C) -> C) -> Quad<C> {
    Quad(std::array::from_fn(|at| cell(&a.0[at], &b.0[at])))
}

#[inline(always)]
fn higher<C: Scalar>(a: &C, b: &C) -> C {
    if b > a { b.clone() } else { a.clone() }
}

#[inline(always)]
fn lower<C: Scalar>(a: &C, b: &C) -> C {
    if b < a { b.clone() } else { a.clone() }
}

impl<C: Scalar> Tails<C> {
    /// The bound on nothing, with this many levels under its tails.
    pub fn zero(levels: usize, states: usize, longest_move: usize) -> Self {
        let [below, heads, stack] = [levels, SLOPES.len(), 0].map(|rows| Grid::zero(rows, states));
        Tails {
            below,
            heads,
            notches: [0; SLOPES.len()],
            ratios: SLOPES.map(|slope| (slope / longest_move as f64).exp()),
            stack,
        }
    }

    pub fn map<D: Scalar>(&self, cell: impl Fn(&C) -> D) -> Tails<D> {
        let [below, heads, stack] =
            [&self.below, &self.heads, &self.stack].map(|grid| grid.map(&cell));
        Tails { below, heads, ratios: self.ratios, notches: self.notches, stack }
    }

    /// Becomes a copy of another, in the room that it has.
    pub fn assign(&mut self, other: &Self) {
        self.below.assign(&other.below);
        self.heads.assign(&other.heads);
        (self.ratios, self.notches) = (other.ratios, other.notches);
    }

    /// The least that any tail in use gives. The flat one always is.
    #[inline(always)]
    fn least(&self, of: impl Fn(usize) -> Quad<C>) -> Quad<C> {
        let sloped = (0..SLOPES.len() - 1).filter(|&tail| self.notches[tail] == 0);
        sloped.fold(of(SLOPES.len() - 1), |least, tail| each(&least, &of(tail), lower))
    }

    /// Takes the bound through a job's one step. The levels of the tails are alike, apart from what is known. No run is
    /// above `top`, and `below` gains a level for each that a step can rise.
    pub fn step(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        store: &mut Store<C>,
        top: usize,
    ) {
        let (band, first, width) = (job.bundle.band, self.below.rows(), self.below.width());
        let height = band.changes() * width;
        self.stack.reset(SLOPES.len() * band.changes(), self.below.states(), C::zero());
        let tails =
            self.stack.quads.chunks_exact_mut(height).zip(self.heads.quads.chunks_exact(width));
        for ((tail, head), ratio) in tails.zip(self.ratios.map(C::from_value)) {
            tail[..width].clone_from_slice(head);
            (width..height).for_each(|at| tail[at] = tail[at - width].times(&ratio));
        }
        for at in 0..height - width {
            let least = self.least(|tail| self.stack.quads[tail * height + at].clone());
            self.below.quads.push(least);
        }
        let (levels, rows, masks) =
            ((first + band.rise).min(top + 1), self.stack.rows(), &job.bundle.masks);
        store.step(engine, job, (0, &mut self.below), levels);

        let unmasked =
            (!masks.is_empty()).then(|| Bundle { masks: Vec::new(), ..job.bundle.clone() });
        let bundle = unmasked.as_ref().unwrap_or(job.bundle);
        store.step(engine, &Job { bundle, ..*job }, (first, &mut self.stack), rows);
        for (head, tail) in
            self.heads.quads.chunks_exact_mut(width).zip(self.stack.quads.chunks_exact(height))
        {
            head.clone_from_slice(&tail[band.rise * width..][..width]);
        }
        let above = first + band.rise..=top;
        if above.is_empty() || !masks.is_empty() {
            let is_allowed = |state| {
                !above.is_empty()
                    && masks.iter().all(|own| own.known.allows_any(state, above.clone()))
            };
            self.heads
                .update(|_, state, cell| if is_allowed(state) { cell.clone() } else { C::zero() });
        }
    }

    /// Adds the rows of a column from `level` up, all of which are under the tails.
    pub fn add<D: Scalar>(&mut self, column: &Grid<D>, level: usize, convert: impl Fn(&D) -> C) {
        let first = level * column.width();
        for (sums, terms) in self.below.quads[first..].iter_mut().zip(&column.quads[first..]) {
            sums.0
                .iter_mut()
                .zip(&terms.0)
                .for_each(|(sum, term)| *sum = sum.clone() + convert(term));
        }
    }

    /// Lets the tails cover all from this level up.
    pub fn settle(&mut self, level: usize) {
        let (width, heads) = (self.below.width(), &mut self.heads.quads[..]);
        for (number, ratio) in self.ratios.iter().enumerate() {
            let growth = C::from_value(ratio.recip());
            for (quad, at) in (number * width..(number + 1) * width).enumerate() {
                for row in self.below.quads[level * width..].chunks_exact(width).rev() {
                    heads[at] = each(&heads[at].times(&growth), &row[quad], higher);
                }
                // What a steeper tail bounds, a flatter one from the same row does.
                if number > 0 && self.notches[number - 1] == 0 {
                    heads[at] = each(&heads[at], &heads[at - width], lower);
                }
            }
        }
        self.below.truncate(level);
        let [highest, high, low] = [NOTCH * 1e50, 1e40, 1e-200].map(C::from_value);
        for (head, notches) in
            self.heads.quads.chunks_exact_mut(width).zip(&mut self.notches[..SLOPES.len() - 1])
        {
            let is_over = |least: &C| {
                head.iter().any(|quad| quad.0.iter().fold(false, |any, cell| any | (cell > least)))
            };
            let factor;
            (factor, *notches) = match () {
                () if is_over(&highest) => (NOTCH.recip(), *notches + 1),
                () if *notches > 0 && !is_over(&high) => (NOTCH, *notches - 1),
                () => continue,
            };
            // A cell that would underflow is left higher, which is still a bound.
            let notch = |moved: &C, cell: &C| higher(moved, &lower(cell, &low));
            head.iter_mut()
                .for_each(|quad| *quad = each(&quad.times(&C::from_value(factor)), quad, notch));
        }
    }

    pub fn multiply(&mut self, factor: &C) {
        self.below.multiply(factor);
        self.heads.multiply(factor);
    }

    /// The most mass that it has, if no level above `top` has any.
    pub fn total(&self, top: usize) -> C {
        let (levels, width) = (top.saturating_sub(self.below.rows()) as f64, self.below.width());
        let sums = self.ratios.map(|ratio| C::from_value(1.0 + levels.min(ratio / (1.0 - ratio))));
        let of_quad = |quad: usize| {
            self.least(|tail| self.heads.quads[tail * width + quad].times(&sums[tail]))
        };
        (0..width).flat_map(|quad| of_quad(quad).0).fold(self.below.total(), |sum, own| sum + own)
    }
}
