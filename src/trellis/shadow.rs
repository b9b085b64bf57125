//! A bound that follows a forward pass through the same steps.

use std::ops::Range;

use super::bound::Bound;
use super::engine::Engine;
use super::grid::Grid;
use super::job::Job;
use super::store::Store;
use super::window::Levels;

pub(super) struct Shadow<G: Engine> {
    pub engine: G,
    pub bound: Bound<G::Cell>,
    /// The level from which its tail may take over.
    pub top: usize,
    store: Store<G::Cell>,
}

impl<G: Engine> Shadow<G> {
    pub fn new(engine: G, bound: Bound<G::Cell>, top: usize) -> Self {
        let mut store = Store::default();
        store.reset(1);
        Shadow { engine, bound, top, store }
    }

    /// Runs `steps` on the `levels` of each time. It is rescaled by the `factors` of the pass that it follows.
    pub fn carry(
        &mut self,
        job: &Job<G::Cell>,
        factors: &mut Vec<G::Cell>,
        steps: Range<usize>,
        levels: impl Fn(usize) -> Levels,
    ) {
        let widest = levels(steps.start - 1).count.max(levels(steps.end - 1).count);
        self.store.window.restart(steps.start - 1);
        self.store.window.set(steps.start - 1..steps.end, levels);
        std::mem::swap(&mut self.store.factors, factors);
        self.store.carry(&self.engine, job, &mut self.bound.rows, steps, widest);
        std::mem::swap(&mut self.store.factors, factors);
    }

    /// Takes the bound through `steps`, with its tail from the level `top` up, or from where the levels are alike.
    /// Gives the rows that it computed.
    pub fn advance(
        &mut self,
        job: &Job<G::Cell>,
        factors: &mut Vec<G::Cell>,
        steps: Range<usize>,
        top: usize,
    ) -> usize {
        let (band, count) = (&job.bundle.band, steps.len());
        let (top, reach) = (top.max(job.alike_from(steps.clone())), band.top(steps.start - 1));
        let written = top + count * (band.rise + band.fall);
        self.bound.end_at(top.min(reach));
        self.bound.end_at(written.min(reach));
        if written < reach {
            // Higher rows would miss what comes down from the rest of the tail.
            let start = steps.start - 1;
            let levels = |time: usize| Levels::new(0..written + 1 - band.fall * (time - start));
            self.carry(job, factors, steps, levels);
        } else {
            self.carry(job, factors, steps, |time| Levels::new(0..band.top(time) + 1));
        }
        count * written.min(reach)
    }

    /// Sums all levels at `time` into one, which stands for them from then on. The slope is not positive.
    pub fn fold(&mut self, job: &Job<G::Cell>, time: usize, level: usize) {
        let (old, top) = (&self.bound, job.bundle.band.top(time));
        let rows = Grid::from_fn(1, old.rows.states(), |_, state| old.tail::<G>(state, top));
        let old = std::mem::replace(&mut self.bound, Bound { first: level, rows, slope: 0.0 });
        self.gather(&old.rows, usize::MAX);
        self.store.window.folded_after = Some(time);
    }

    /// Adds the first `count` rows of a column to a bound that is folded.
    pub fn gather(&mut self, column: &Grid<G::Cell>, count: usize) {
        self.bound.add::<G>(self.bound.first, column, 0..count.min(column.rows()));
    }

    /// The most that is accepted of its first `count` rows at an end, which is at `time`.
    pub fn accepted_under(
        &mut self,
        job: &Job<G::Cell>,
        time: usize,
        end: usize,
        count: usize,
    ) -> G::Cell {
        let mut rows = self.bound.rows.clone();
        rows.truncate(count);
        self.store.window.restart(time);
        let levels = Levels { first: self.bound.first, count: rows.rows() };
        self.store.window.set(time..time + 1, |_| levels);
        self.store.read(&self.engine, job, &mut rows, time, end)
    }

    /// The same of all its levels.
    pub fn accepted(&mut self, job: &Job<G::Cell>, time: usize, end: usize) -> G::Cell {
        let mut mass = self.accepted_under(job, time, end, usize::MAX);
        let (frame, edges) = (&job.weights.frame, &job.weights.edges);
        let top = job.bundle.band.top(time).min(frame.highest_end);
        for state in (0..frame.states).filter(|_| self.store.window.folded_after.is_none()) {
            let (tail, weight) =
                (self.bound.tail::<G>(state, top), edges.end.get(frame.zone(top), state));
            G::add(&mut mass, &(tail * weight.clone()));
        }
        mass
    }
}
