//! One forward pass on a window of levels, with its proof.
//!
//! The pass keeps a column `a` on the window. Every few steps it drops the rows at either edge that seem not to
//! matter, and adds them to a [`Bound`] `e`, which takes the same steps on the same evidence.
//!
//! **Assumptions.** No weight is negative, and above some level nothing tells the levels apart. The rows of `e` reach
//! past that level.
//!
//! **Inequality.** A run either stays in the window or is dropped once. The recurrence is linear and monotone, so
//! at each time and in each cell `true ≤ a + e`, with the higher of the two under max-product. In the vector pass
//! `a` is too high by its floors, so `e` also gains their [`excess`](super::store::excess) in every cell at every
//! step, and then `a ≤ true + e` as well.
//!
//! **Conclusion.** The true total is within `e`'s accepted mass of `a`'s. So is the weight of any set of runs.

use std::ops::Range;

use num_traits::Zero;

use super::bound::Bound;
use super::budget::{Budget, period};
use super::engine::Engine;
use super::escape::Lookout;
use super::fold::Fold;
use super::grid::Grid;
use super::job::Job;
use super::shadow::Shadow;
use super::store::{Keep, RESCALE, Store};
use super::trim::{Kept, Trim};
use super::window::Levels;
use crate::{Result, Scalar};

/// The first height at which the bound stops following a window that climbs.
const LID: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Proved,
    /// What it dropped came to matter.
    Unproved,
    /// It is past the budget, or is going to be.
    TooWide,
}

pub(super) struct Sweep<'a, G: Engine> {
    engine: &'a G,
    job: &'a Job<'a, G::Cell>,
    store: &'a mut Store<G::Cell>,
    budget: &'a mut Budget,
    trim: Trim<G::Cell>,
    /// The steps between two trimmings.
    period: usize,
    time: usize,
    /// `a`, from the level `first`.
    column: Grid<G::Cell>,
    first: usize,
    /// `e`.
    error: Shadow<G>,
    fold: Option<Fold<G>>,
    lookout: Lookout,
    /// A flat tail covers a window that is all above this level. That costs some sharpness, so it doubles each time.
    lid: usize,
    is_above_lid: bool,
}

impl<'a, G: Engine> Sweep<'a, G> {
    /// A row is dropped if it is under `exp(depth)` of its column. `slope` is that of the bound's tail.
    /// It is only positive if no level of the tail is accepted.
    pub fn new(
        engine: &'a G,
        job: &'a Job<'a, G::Cell>,
        store: &'a mut Store<G::Cell>,
        budget: &'a mut Budget,
        depth: f64,
        slope: f64,
    ) -> Self {
        let (band, states) = (&job.bundle.band, job.weights.frame.states);
        store.reset(1);
        store.window.set(0..1, |_| Levels::new(0..band.levels(0)));
        store.span = band.length.isqrt().next_multiple_of(4 * RESCALE);
        Sweep {
            engine,
            job,
            store,
            budget,
            trim: Trim::new(depth, slope),
            period: period(band, states),
            time: 0,
            column: Grid::from_quads(states, job.first_column()),
            first: 0,
            error: Shadow::new(engine.bounding(job), Bound::zero(states, slope), band.levels(0)),
            fold: None,
            lookout: Lookout::new(band, depth),
            lid: if slope == 0.0 { LID } else { usize::MAX },
            is_above_lid: false,
        }
    }

    /// Runs to the end, unless it is plain before that the share left out will be over `exp(allowance)`. The store then
    /// has the totals, and the checkpoints if the budget keeps any.
    pub fn run(mut self, mut allowance: f64) -> Result<Outcome> {
        let (band, ends) = (&self.job.bundle.band, &self.job.bundle.ends);
        let (funds, mut read, mut held) = (self.budget.rows, 0, 0);
        loop {
            while ends.get(read).is_some_and(|end| end.time == self.time) {
                self.store.left_out = self.store.left_out.max(self.left_out(read));
                read += 1;
            }
            if self.store.left_out > allowance {
                return Ok(Outcome::Unproved);
            }
            if self.time == band.length {
                self.store.keep = self.budget.keep;
                return Ok(Outcome::Proved);
            }
            if self.time.is_multiple_of(self.store.span) {
                if self.time > 0 && self.is_lost(allowance) {
                    return Ok(Outcome::Unproved);
                }
                self.look_out()?;
                // A folded column also has runs that do not exist, so it shows one only where it outweighs the bound.
                allowance = if self.fold.is_some() { allowance.min(-1.0) } else { allowance };
                if self.budget.keep == Keep::All {
                    self.store.checkpoints.push(self.column.quads.to_vec());
                    held += self.column.bytes();
                }
            }
            // The first steps say little of the rest, and nor do those before a fold.
            let spent = funds - self.budget.rows;
            let patience = if self.lookout.expects_escape() { 0.1 } else { 0.01 };
            let is_telling = spent > patience * funds && self.fold.is_none();
            let share = if is_telling { self.time as f64 / band.length as f64 } else { 1.0 };
            if spent > share * funds || self.bytes(held) > self.budget.limits.memory {
                return Ok(Outcome::TooWide);
            }
            let next = (self.time + 1).next_multiple_of(self.period);
            self.advance(self.time + 1..next.min(ends[read].time) + 1);
        }
    }

    /// The bytes that the pass needs if it stays this wide, beside those `held` in checkpoints.
    fn bytes(&self, held: usize) -> usize {
        let (column, bound) = (self.column.bytes(), self.error.bound.rows.bytes());
        let table = self.job.bundle.band.length * size_of::<Levels>();
        let kept = if self.budget.keep == Keep::All { table + self.store.span * column } else { 0 };
        held + kept + 3 * (column + bound)
    }

    /// Takes all columns through `steps`, and trims the window.
    fn advance(&mut self, steps: Range<usize>) {
        let (job, band, count) = (self.job, &self.job.bundle.band, steps.len());
        let (before, start) = (Levels { first: self.first, count: self.column.rows() }, self.time);
        let folded = self.fold.as_ref().map(|_| self.error.bound.levels());
        let levels = |time: usize| {
            let end = (before.end() + band.rise * (time - start)).min(band.levels(time));
            let first = before.first.saturating_sub(band.fall * (time - start));
            folded.unwrap_or(Levels::new(first.min(end - 1)..end))
        };
        if self.budget.keep == Keep::None {
            self.store.window.restart(start);
            self.store.window.set(start..start + 1, |_| before);
        }
        self.store.window.set(steps.clone(), levels);
        let widest = before.count + count * (band.rise + band.fall);
        self.store.carry(self.engine, job, &mut self.column, steps.clone(), widest);
        (self.time, self.first) = (steps.end - 1, levels(steps.end - 1).first);

        let factors = &mut self.store.factors;
        let rows = if let Some(fold) = &mut self.fold {
            fold.advance(job, factors, steps, &mut self.error) + 4 * count
        } else {
            let was_above = std::mem::replace(&mut self.is_above_lid, before.first >= self.lid);
            self.lid *= if was_above && !self.is_above_lid { 2 } else { 1 };
            let top = if self.is_above_lid { self.lid } else { self.error.top };
            let rows = self.error.advance(job, factors, steps, top);
            self.drop_edges();
            rows + count * (before.count + widest) / 2
        };
        self.budget.rows -= rows as f64 + self.budget.setting_up * count as f64;
    }

    fn drop_edges(&mut self) {
        let (Kept { rows: kept, bulk }, bound) =
            (self.trim.kept(&self.column), &mut self.error.bound);
        // Only a flat tail covers the floors of the rows above it, and the best run is often outside the bulk.
        self.error.top = self.first + if bound.slope == 0.0 && !G::MAX { bulk } else { kept.end };
        bound.add::<G>(self.first, &self.column, 0..kept.start);
        bound.add::<G>(self.first, &self.column, kept.end..self.column.rows());
        let levels = Levels { first: self.first + kept.start, count: kept.len() };
        self.store.window.set(self.time..self.time + 1, |_| levels);
        self.column.crop(kept);
        self.first = levels.first;
    }

    /// Folds the window if the counter seems to have left zero for good.
    fn look_out(&mut self) -> Result<()> {
        let (job, time, column) = (self.job, self.time, (self.first, &self.column));
        if self.fold.is_none()
            && let Some(slope) = self.lookout.slope(self.engine, job, time, column, self.budget)?
        {
            self.fold = Some(Fold::new(job, time, column, &mut self.error, slope));
            self.store.window.folded_after = Some(time);
        }
        Ok(())
    }

    /// Reads the end that is due, and gives the logarithm of the share of it that may be left out.
    fn left_out(&mut self, end: usize) -> f64 {
        let (job, time) = (self.job, self.time);
        let inside = self.store.read(self.engine, job, &mut self.column, time, end).ln();
        let mut outside = self.error.accepted(job, time, end);
        if let Some(fold) = &mut self.fold {
            G::add(&mut outside, &fold.accepted(job, time, end));
        }
        // A huge logarithm is rounded by more than a nat.
        let share = outside.ln() - inside + 1e-10 * inside.abs();
        match share {
            _ if outside.is_zero() => f64::NEG_INFINITY,
            share if share.is_nan() => f64::INFINITY,
            share => share,
        }
    }

    /// Whether the bound is already far past its allowance where the column is highest.
    fn is_lost(&self, allowance: f64) -> bool {
        let bound = &self.error.bound;
        let (row, state) = self.column.peak(bound.slope.max(0.0));
        let own = (self.first + row).min(bound.levels().end() - 1).saturating_sub(bound.first);
        let (inside, outside) = (self.column.get(row, state), bound.rows.get(own, state));
        outside.is_lost() || outside.ln() - inside.ln() > allowance + 10.0
    }
}
