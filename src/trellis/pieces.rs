//! One long sequence of a chain with no counter, as *pieces* that run side by side.
//!
//! A piece is a stretch of the sequence, its *body*, with a *margin* of the observations on either side. It is run as a
//! sequence of its own. A chain forgets where it began, so by the end of a wide margin the piece's column is that of the
//! whole sequence, but for a factor. Nothing rests on that hope: it is checked at each *joint* between two bodies.
//!
//! **Assumption.** At each joint the two pieces have the same column but for a factor, in each cell to within
//! [`ROUNDING`] of it and [`FAINT`] of the column. The first body starts the sequence, and the last ends it.
//!
//! **Inequality.** The recurrences are linear, and no weight is negative. So a share by which each cell is off never
//! grows, and `ROUNDING` is no more than the steps of a body may add themselves. If the least transition is `m`, what
//! is off by `FAINT` in each of `n` cells changes any total or posterior by a share of `n FAINT / m` at most.
//!
//! **Conclusion.** From the first body on, each forward column is that of one pass over the whole sequence, and from the
//! last body back each backward column is. Under max-product the same holds with maxima, and so for the best path, if
//! the two pieces' paths meet at the joint.

use std::ops::Range;

use num_traits::One;

use super::backtrace::{Backtrace, tie};
use super::backward::{BackwardPass, Sums, Visitor};
use super::bundle::sum_of;
use super::engine::{Best, Engine, Floored};
use super::floor::NEGLIGIBLE;
use super::grid::{Grid, View};
use super::job::Job;
use super::limits::Limits;
use super::proofs::{Smoothed, by_mixing, least_transition};
use super::store::{Keep, RESCALE, Store, excess};
use crate::kernel::Quad;
use crate::scalar::{Log, Scalar, Scaled};

const ROUNDING: f64 = 1e-13;
const FAINT: f64 = 1e-200;

/// The numbers that two pieces must agree on at a joint, each with its share of the most that they may differ by.
#[derive(Debug, Default)]
pub(crate) struct Joints {
    /// Those at the start of each body in turn, and those at its end.
    sides: [Vec<[f64; 2]>; 2],
    pieces: usize,
}

impl Joints {
    fn width(&self) -> usize {
        self.sides[0].len() / self.pieces
    }

    /// Whether each piece joins the next.
    pub fn are_sound(&self) -> bool {
        agree(&self.sides[1], &self.sides[0][self.width()..])
    }

    /// Whether the last piece joins the first of some others.
    pub fn lead_to(&self, next: &Self) -> bool {
        agree(&self.sides[1][self.sides[1].len() - self.width()..], &next.sides[0])
    }

    /// Adds a lane of a column of sums. Gives its mass.
    fn add_shares(&mut self, side: usize, column: &View<f64>, lane: usize) -> f64 {
        let mass: f64 = column.row(lane).sum();
        let share = |cell: &f64| [cell / mass, 0.5 * (ROUNDING * (cell / mass) + FAINT)];
        self.sides[side].extend(column.row(lane).map(share));
        mass
    }

    /// Adds a lane of a column of maxima, with the state of its best path. Gives its highest cell.
    fn add_gaps(&mut self, side: usize, column: &View<Log>, lane: usize, state: usize) -> f64 {
        let highest = column.row(lane).map(Log::ln).fold(f64::NEG_INFINITY, f64::max);
        let gap = |cell: &Log| match cell.ln() {
            f64::NEG_INFINITY => [f64::MAX, 0.0],
            ln => [ln - highest, 0.5 * tie(ln)],
        };
        self.sides[side].extend(column.row(lane).map(gap).chain([[state as f64, 0.0]]));
        highest
    }
}

fn agree(these: &[[f64; 2]], those: &[[f64; 2]]) -> bool {
    these.iter().zip(those).fold(true, |all, (a, b)| all & ((a[0] - b[0]).abs() <= a[1] + b[1]))
}

/// A bundle of pieces of one shape.
pub(crate) struct Pieces<'a, C> {
    pub job: Job<'a, C>,
    /// The times at which each body starts and ends. One that has no margin on a side is the first or the last.
    pub body: Range<usize>,
    pub limits: &'a Limits,
}

impl<C: Scalar> Pieces<'_, C> {
    fn is_last(&self) -> bool {
        self.body.end == self.job.bundle.band.length
    }

    /// The quads of all columns, if a store may hold them at once.
    fn room<G: Engine<Cell = C>>(&self) -> Option<usize> {
        let Job { bundle, weights, .. } = self.job;
        let (span, rows) =
            Store::plan::<G>(bundle, weights.frame.states, Keep::All, self.limits).ok()?;
        (span >= bundle.band.length).then_some(rows * self.job.level())
    }

    /// A column among some, with a row for each lane.
    fn column<'c>(&self, cells: &'c [Quad<C>], number: usize) -> View<'c, C> {
        let level = self.job.level();
        View { states: self.job.weights.frame.states, quads: &cells[number * level..][..level] }
    }

    /// `ln` with what the evidence of all bodies was divided by, if that is in range.
    fn with_offsets(&self, ln: f64) -> Option<f64> {
        let (Job { bundle, evidence, .. }, Range { start, end }) = (&self.job, self.body.clone());
        let codes = &bundle.codes[start * bundle.lanes..end * bundle.lanes];
        let count = if evidence.offsets.is_empty() { 0 } else { codes.len() };
        Some(ln + sum_of(&evidence.offsets, count, |at| codes[at])).filter(|own| *own > f64::MIN)
    }
}

impl Pieces<'_, f64> {
    /// The share of a total that a joint may lose to [`FAINT`].
    fn faintness(&self) -> f64 {
        self.job.weights.frame.states as f64 * FAINT / least_transition(&self.job)
    }

    /// The column at the start of each body, if the chain mixes.
    fn warm_up(&self, engine: &Floored, store: &mut Store<f64>) -> Option<Grid<f64>> {
        (self.faintness() < NEGLIGIBLE).then(|| {
            let mut column =
                Grid::from_quads(self.job.weights.frame.states, self.job.first_column());
            store.reset(self.job.bundle.lanes);
            store.carry(engine, &self.job, &mut column, 1..self.body.start + 1, 1);
            column
        })
    }

    /// Adds the joints, and gives the logarithm that all bodies together multiply the total by. Each of `columns` is one at
    /// the start of the bodies and one at their end, and the first are the forward ones.
    fn join(
        &self,
        store: &Store<f64>,
        columns: &[[View<f64>; 2]],
        joints: &mut Joints,
    ) -> Option<f64> {
        let (lanes, mut ratio) = (self.job.bundle.lanes, Scaled::one());
        for lane in 0..lanes {
            let [first, last] = [0, 1].map(|side| {
                let masses = columns.iter().map(|own| joints.add_shares(side, &own[side], lane));
                masses.reduce(|forward, _| forward).unwrap_or_default()
            });
            let first = if self.body.start == 0 { 1.0 } else { first };
            let last = if self.is_last() { store.totals[0].mass } else { last };
            ratio = ratio * (last.to_scaled() / first.to_scaled());
        }
        joints.pieces += lanes;
        let factors =
            &store.factors[self.body.start / RESCALE * lanes..self.body.end / RESCALE * lanes];
        let doublings: f64 = factors.iter().map(|factor| factor.to_scaled().exponent()).sum();
        self.with_offsets((ratio * Scaled::with_exponent(1.0, -doublings)).ln())
    }

    /// The bodies' part of `log_joint`, if [`Proof::Mixing`](super::Proof::Mixing) holds.
    pub fn score(
        &self,
        engine: &Floored,
        store: &mut Store<f64>,
        joints: &mut Joints,
    ) -> Option<f64> {
        let (job, first) = (&self.job, self.warm_up(engine, store)?);
        let (mut last, after) = (first.clone(), self.body.end + 1);
        store.carry(engine, job, &mut last, self.body.start + 1..after, 1);
        store.carry(engine, job, &mut last.clone(), after..job.bundle.band.length + 1, 1);
        let is_proved = (0..job.bundle.lanes).all(by_mixing(job, store));
        self.join(store, &[[first.view(), last.view()]], joints).filter(|_| is_proved)
    }

    /// [`smooth`](super::proofs::smooth) for the bodies. The visitor's columns have a row for each lane.
    pub fn smooth(
        &self,
        engine: &Floored,
        store: &mut Store<f64>,
        (sums, visitor): (Option<&mut Sums<f64>>, Option<Visitor<f64>>),
        joints: &mut Joints,
    ) -> Option<Smoothed> {
        let (job, first) = (&self.job, self.warm_up(engine, store)?);
        let (Range { start, end }, ends, level) =
            (self.body.clone(), &job.bundle.ends, job.level());
        store.cells.grow(self.room::<Floored>()?);
        store.cells[..level].clone_from_slice(&first.quads);
        store.keep = Keep::All;
        engine.forward(job, store, start + 1..job.bundle.band.length + 1);

        let seeds = store.seeds(job);
        let mut pass = store.start_backward(job, &seeds);
        engine.backward(job, store, end + 1..job.bundle.band.length + 1, &mut pass);
        let after = store.backward[0][..level].to_vec();
        let mut pass = BackwardPass { sums, visitor, ..pass };
        store.last = (end - start) * level;
        engine.backward(job, store, start + 1..end + 1, &mut pass);

        let forward = [first.view(), self.column(&store.cells, end - start)];
        let backward = [self.column(&store.backward[0], 0), self.column(&after, 0)];
        let log_joint = ends[0].weight * self.join(store, &[forward, backward], joints)?;
        let floors = excess(job) * (pass.sensitivity + seeds.iter().sum::<f64>() + job.cells());
        // It reaches into all other pieces, and a sequence has under 2³² steps.
        let noise = f64::from(u32::MAX)
            * (floors + 2.0 * ends.len() as f64 * ends[0].weight * self.faintness());
        (noise < NEGLIGIBLE * ends[0].weight).then_some(Smoothed {
            log_joint,
            noise,
            left_out: 0.0,
        })
    }
}

impl Pieces<'_, Log> {
    /// The bodies' part of the best path's log-probability, and the best path of each piece in order of its end. There is
    /// none if any has a log-probability under `least`, its offsets aside.
    pub fn decode(
        &self,
        engine: &Best,
        store: &mut Store<Log>,
        least: f64,
        joints: &mut Joints,
    ) -> Option<(f64, Vec<Backtrace>)> {
        let (job, _) = (&self.job, self.room::<Best>()?);
        store.forward(engine, job, Keep::All, self.limits).ok()?;
        if store.totals.iter().any(|total| total.mass.ln() < least) {
            return None;
        }
        let (backtraces, mut ln) = (store.best_backtraces(engine, job), 0.0);
        for (lane, backtrace) in backtraces.iter().enumerate() {
            let [first, last] = [(0, self.body.start), (1, self.body.end)].map(|(side, time)| {
                joints.add_gaps(
                    side,
                    &self.column(&store.cells, time),
                    lane,
                    backtrace.state_at(time),
                )
            });
            ln += if self.is_last() { store.totals[0].mass.ln() } else { last };
            ln -= if self.body.start == 0 { 0.0 } else { first };
        }
        joints.pieces += backtraces.len();
        Some((self.with_offsets(ln)?, backtraces))
    }
}
