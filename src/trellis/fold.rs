//! The proof for a counter that rises for good.
//!
//! Where all high levels are accepted alike, the column `a` of a [sweep](super::sweep) is folded into one level once it
//! is far from zero. From then on it takes the steps of the high levels whatever the counter is. That is wrong only
//! for runs that come down among the levels which are told apart.
//!
//! The bound `e` is folded too, and a third column bounds *all* true mass, with a tail that rises. Between two
//! trimmings the counter moves by at most `m` levels. A level is *low* if it is told apart or within `m` of that, and at
//! each trimming `e` gains the low rows of the third column. That covers the weight which `a` wrongly gives such a
//! run, from the trimming before it first comes down, and its true weight, from the trimming after it last does.

use std::ops::Range;

use super::bound::Bound;
use super::budget::period;
use super::engine::Engine;
use super::grid::Grid;
use super::job::Job;
use super::shadow::Shadow;
use crate::Scalar;

pub(super) struct Fold<G: Engine> {
    all: Shadow<G>,
    /// The number of low levels. The folded columns have the level above them.
    low: usize,
}

/// The number of a job's low levels.
pub(super) fn low_levels<C: Scalar>(job: &Job<C>) -> usize {
    let band = &job.bundle.band;
    job.alike_from(0..0) + period(band, job.weights.frame.states) * band.rise.max(band.fall)
}

impl<G: Engine> Fold<G> {
    /// Folds `error`, which goes with a `column` that starts at the level `first`. The `slope` is positive.
    pub fn new(
        job: &Job<G::Cell>,
        time: usize,
        (first, column): (usize, &Grid<G::Cell>),
        error: &mut Shadow<G>,
        slope: f64,
    ) -> Self {
        let low = low_levels(job);
        // In this many rows, what zero does to the bound fades before it gets to the tail.
        let top = low + (8.0 / slope) as usize;
        let mut all = Shadow::new(error.engine, Bound { slope, ..error.bound.clone() }, top);
        all.bound.end_at(top);
        all.bound.add::<G>(first, column, 0..column.rows());
        error.fold(job, time, low);
        error.gather(&all.bound.rows, low);
        Fold { all, low }
    }

    /// Takes both bounds through `steps`, and gives the rows that it computed.
    pub fn advance(
        &mut self,
        job: &Job<G::Cell>,
        factors: &mut Vec<G::Cell>,
        steps: Range<usize>,
        error: &mut Shadow<G>,
    ) -> usize {
        let levels = error.bound.levels();
        error.carry(job, factors, steps.clone(), |_| levels);
        let rows = self.all.advance(job, factors, steps, self.all.top);
        error.gather(&self.all.bound.rows, self.low);
        rows
    }

    /// The most that is accepted of the runs that end on a low level, whose ends the folded level does not have.
    pub fn accepted(&mut self, job: &Job<G::Cell>, time: usize, end: usize) -> G::Cell {
        self.all.accepted_under(job, time, end, self.low)
    }
}
