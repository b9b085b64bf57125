//! Whole passes over a bundle, a segment of the store at a time.

use std::ops::Range;

use super::backtrace::{Backtrace, Predecessor};
use super::backward::{BackwardPass, Sums, Visitor};
use super::bundle::Bundle;
use super::cursor::Cursor;
use super::engine::Engine;
use super::grid::{Grid, View};
use super::job::Job;
use super::limits::{Limits, work};
use super::links::{Links, Span};
use super::store::{Keep, Store, Total};
use super::window::Levels;
use crate::Result;
use crate::kernel::{Quad, WIDTH};
use crate::scalar::Scalar;

/// A trellis of more bytes than this is checkpointed.
const WHOLE: usize = 64 << 20;

impl<C: Scalar> Store<C> {
    /// The steps to a segment and the levels that one holds, if a pass of `G` over the whole band is within the limits.
    pub fn plan<G: Engine<Cell = C>>(
        bundle: &Bundle,
        states: usize,
        keep: Keep,
        limits: &Limits,
    ) -> Result<(usize, usize)> {
        let (band, area) = (bundle.band, bundle.band.area());
        limits.allow_cells(G::COST * work(area, states, band.changes()))?;
        let level_bytes = (bundle.lanes * states.div_ceil(WIDTH) * size_of::<Quad<C>>()) as f64;
        let widest = band.widest() as f64;
        let root = if keep == Keep::All { band.length.isqrt() + 1 } else { 0 };
        let (whole, sparse) = (area + 3.0 * widest, (2 * root + 3) as f64 * widest);
        let fits = whole * level_bytes <= WHOLE.min(limits.memory) as f64;
        let (span, held, needed) = match keep {
            Keep::None => (band.length, 2.0 * widest, 2.0 * widest),
            Keep::All if fits || whole <= sparse => (band.length, area, whole),
            Keep::All => (root, (root + 1) as f64 * widest, sparse),
        };
        limits.allow_bytes(needed * level_bytes)?;
        Ok((span.max(1), held as usize))
    }

    /// The steps of a segment, which are those into its columns after the first.
    fn steps(&self, job: &Job<C>, segment: usize) -> Range<usize> {
        segment * self.span + 1..((segment + 1) * self.span).min(job.bundle.band.length) + 1
    }

    fn compute(&mut self, engine: &impl Engine<Cell = C>, job: &Job<C>, segment: usize) {
        let steps = self.steps(job, segment);
        if self.is_windowed() {
            let rows = (steps.start - 1..steps.end)
                .map(|time| self.window.levels(&job.bundle.band, time).count);
            self.cells.grow((rows.sum::<usize>() * job.level()).next_power_of_two());
        }
        match &self.checkpoints[segment][..] {
            [] => job.start_into(&mut self.cells),
            first => self.cells[..first.len()].clone_from_slice(first),
        }
        self.segment = Some(segment);
        engine.forward(job, self, steps);
    }

    /// Takes a column through `steps`, on the levels that the window has, of which there are at most
    /// `widest`.
    pub(super) fn carry(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        column: &mut Grid<C>,
        steps: Range<usize>,
        widest: usize,
    ) {
        (self.keep, self.turn) = (Keep::None, (widest * job.level()).next_multiple_of(2));
        self.cells.grow((2 * self.turn).next_power_of_two());
        self.cells[..column.quads.len()].clone_from_slice(&column.quads);
        engine.forward(job, self, steps.clone());
        column.quads.assign(self.last_column(job, steps.end - 1));
    }

    /// Takes a column that starts at the level `first` through the one step of a bundle, to as many rows from there.
    pub fn step(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        (first, column): (usize, &mut Grid<C>),
        rows: usize,
    ) {
        let counts = [column.rows(), rows];
        self.window.restart(0);
        self.window.set(0..2, |time| Levels { first, count: counts[time] });
        self.carry(engine, job, column, 1..2, counts[0].max(rows));
    }

    /// The accepted mass of a column at an end, which is at `time`. It forgets any later ends.
    pub(super) fn read(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        column: &mut Grid<C>,
        time: usize,
        end: usize,
    ) -> C {
        self.totals.resize(end, Total { mass: C::zero(), scale: self.scales[0] });
        self.carry(engine, job, column, time + 1..time + 1, column.rows());
        self.totals[end].mass.clone()
    }

    /// Runs the forward pass over the whole band, and fills `totals`.
    pub fn forward<G: Engine<Cell = C>>(
        &mut self,
        engine: &G,
        job: &Job<C>,
        keep: Keep,
        limits: &Limits,
    ) -> Result<()> {
        let Job { weights, bundle, .. } = job;
        let (span, held) = Self::plan::<G>(bundle, weights.frame.states, keep, limits)?;
        self.cells.grow(held * job.level());
        (self.span, self.keep, self.turn) = (span, keep, bundle.band.widest() * job.level());
        self.reset(bundle.lanes);
        self.checkpoints.push(Vec::new());
        self.compute(engine, job, 0);
        for segment in 1..bundle.band.length.div_ceil(self.span) {
            self.checkpoints.push(self.last_column(job, segment * self.span).to_vec());
            self.compute(engine, job, segment);
        }
        Ok(())
    }

    /// After a forward pass that kept its columns, brings each segment into `cells`, from the last
    /// to the first, and hands its steps to `visit`.
    fn rewind(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        mut visit: impl FnMut(&mut Self, Range<usize>),
    ) {
        for segment in (0..self.checkpoints.len()).rev() {
            if Some(segment) != self.segment {
                self.compute(engine, job, segment);
            }
            visit(self, self.steps(job, segment));
        }
    }

    /// Runs the backward pass after a forward pass that kept its columns. The backward columns are
    /// scaled with the forward ones: the products of the two sum to the ends' `mass * seed`.
    ///
    /// Returns, under a floor, the sum of all backward cells: by how much that total would rise if
    /// every forward cell gained one.
    pub fn backward(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        seeds: &[C],
        sums: Option<&mut Sums<C>>,
        visitor: Option<Visitor<C>>,
    ) -> C {
        let mut pass = BackwardPass { sums, visitor, ..self.start_backward(job, seeds) };
        self.rewind(engine, job, |store, steps| engine.backward(job, store, steps, &mut pass));
        pass.sensitivity
    }

    /// A backward pass that has taken no step, and shows none to anything.
    pub(super) fn start_backward<'a, 'v>(
        &mut self,
        job: &Job<C>,
        seeds: &'a [C],
    ) -> BackwardPass<'a, 'v, C> {
        let band = &job.bundle.band;
        let (widest, last) = (self.window.widest(band), self.window.levels(band, band.length));
        self.backward.iter_mut().for_each(|column| column.grow(widest * job.level()));
        self.backward[0][..last.count * job.level()].fill(Quad::zero());
        BackwardPass { seeds, sums: None, visitor: None, sensitivity: C::zero() }
    }

    /// After a max-product pass that kept its columns, the best path to each end. That of an end with
    /// no weight means nothing.
    pub fn best_backtraces(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
    ) -> Vec<Backtrace> {
        if job.jumps.is_some() {
            return self.walk_back(engine, job, 1, |cells| Cursor::best(cells));
        }
        let mut backtraces: Vec<Backtrace> =
            job.bundle.ends.iter().map(|end| Backtrace::new(end.time, 0, 0)).collect();
        self.rewind(engine, job, |store, steps| {
            engine.backtrace(job, store, steps, &mut backtraces)
        });
        backtraces
    }

    /// After a forward pass over one lane that kept its columns, `count` paths from its end. `choose` picks each cell.
    pub fn walk_back(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        count: usize,
        mut choose: impl FnMut(&[Predecessor<C>]) -> &Predecessor<C>,
    ) -> Vec<Backtrace> {
        let (mut backtraces, mut cells) = (Vec::new(), Vec::new());
        self.trace(engine, job, |cursor| {
            if cursor.time == job.bundle.band.length {
                cursor.endings(&mut cells);
                for _ in 0..count {
                    let Predecessor { row, state, .. } = *choose(&cells);
                    backtraces.push(Backtrace::new(cursor.time, row, state));
                }
            }
            for backtrace in backtraces.iter_mut().filter(|_| cursor.time > 0) {
                cursor.sources(backtrace.row, backtrace.state, &mut cells);
                backtrace.step_back(cursor.time, choose(&cells));
            }
        });
        backtraces
    }

    /// After a forward pass over one lane that kept its columns, shows `visit` each time from the last to 0.
    pub fn trace(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        mut visit: impl FnMut(&Cursor<C>),
    ) {
        let (band, frame) = (&job.bundle.band, &job.weights.frame);
        let room = &mut Vec::new();
        let mut all_links = Links::new(&frame.blocks, room);
        self.rewind(engine, job, |Store { cells, window, last, .. }, steps| {
            let (mut at, view) =
                (*last, |at: usize| View { states: frame.states, quads: &cells[at..] });
            for time in steps.clone().rev() {
                let span = Span::new(window, band, time);
                let (column, links) = (view(at), all_links.ordered(span));
                at -= span.from.count * job.level();
                visit(&Cursor {
                    job,
                    time,
                    levels: span.to,
                    column,
                    before: view(at),
                    from: span.from,
                    links,
                });
            }
            if steps.start == 1 {
                let (levels, column) = (window.levels(band, 0), view(0));
                visit(&Cursor {
                    job,
                    time: 0,
                    levels,
                    column,
                    before: view(0),
                    from: levels,
                    links: &[],
                });
            }
        });
    }
}
