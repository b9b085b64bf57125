//! Storage for forward columns: two, all, or checkpoints from which the rest are computed again.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::cells::Cells;
use super::{Bundle, End, Engine, Job, Limits, RESCALE, work};
use crate::Result;
use crate::scalar::arithmetic::{Quad, WIDTH};
use crate::scalar::{Scalar, Scaled};

/// A trellis of more bytes than this is checkpointed.
const WHOLE: usize = 64 << 20;

/// Which forward columns a pass will want again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keep {
    None,
    All,
}

/// The accepted mass at an end is `mass * scale`.
#[derive(Clone, Debug)]
pub(crate) struct Total<C> {
    pub mass: C,
    pub scale: Scaled,
}

impl Total<f64> {
    #[inline]
    pub fn value(&self) -> Scaled {
        self.mass.to_scaled() * self.scale
    }
}

/// Reusable from one bundle to the next.
#[derive(Debug)]
pub(crate) struct Store<C> {
    /// The columns of one segment, end to end, or two columns that take turns.
    pub(super) cells: Cells<C>,
    /// Where the column last computed starts in `cells`.
    pub(super) last: usize,
    pub(super) keep: Keep,
    /// Steps to a segment.
    span: usize,
    /// The first column of each segment.
    checkpoints: Vec<Vec<Quad<C>>>,
    /// The segment that `cells` holds.
    segment: usize,
    /// Each rescaling's factor, `[rescaling][lane]`.
    pub factors: Vec<C>,
    /// The inverse of the product of each lane's factors so far.
    pub(super) scales: Vec<Scaled>,
    /// One for each end of the bundle.
    pub totals: Vec<Total<C>>,
    /// The two backward columns.
    pub(super) backward: [Cells<C>; 2],
}

impl<C> Default for Store<C> {
    fn default() -> Self {
        Store {
            cells: Cells::default(),
            last: 0,
            keep: Keep::None,
            span: 0,
            checkpoints: Vec::new(),
            segment: 0,
            factors: Vec::new(),
            scales: Vec::new(),
            totals: Vec::new(),
            backward: Default::default(),
        }
    }
}

/// Stores that threads borrow in turn.
#[derive(Debug)]
pub(crate) struct Pool<C>(Mutex<Vec<Store<C>>>);

impl<C> Default for Pool<C> {
    fn default() -> Self {
        Pool(Mutex::default())
    }
}

impl<C> Pool<C> {
    pub fn lend<R>(&self, work: impl FnOnce(&mut Store<C>) -> R) -> R {
        let spare = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut store = spare().pop().unwrap_or_default();
        let result = work(&mut store);
        spare().push(store);
        result
    }
}

impl<C: Scalar> Store<C> {
    /// The steps to a segment and the levels that one holds, if a pass of `G` is within the limits.
    pub fn plan<G: Engine<Cell = C>>(
        bundle: &Bundle,
        states: usize,
        keep: Keep,
        limits: &Limits,
    ) -> Result<(usize, usize)> {
        let band = bundle.band;
        limits.allow_cells(G::COST * work(band.area(), states))?;
        let level_bytes = (bundle.lanes * states.div_ceil(WIDTH) * size_of::<Quad<C>>()) as f64;
        let widest = band.widest() as f64;
        let root = band.length.isqrt() + 1;
        let (whole, sparse) = (band.area() + 3.0 * widest, (2 * root + 3) as f64 * widest);
        let fits = whole * level_bytes <= WHOLE.min(limits.memory) as f64;
        let (span, held, needed) = match keep {
            Keep::None => (band.length, 2.0 * widest, 2.0 * widest),
            Keep::All if fits || whole <= sparse => (band.length, band.area(), whole),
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
        let first = &self.checkpoints[segment];
        self.cells[..first.len()].clone_from_slice(first);
        self.segment = segment;
        engine.advance(job, self, self.steps(job, segment));
    }

    /// Runs the forward pass and fills `totals`.
    pub fn forward<G: Engine<Cell = C>>(
        &mut self,
        engine: &G,
        job: &Job<C>,
        keep: Keep,
        limits: &Limits,
    ) -> Result<()> {
        let Job { weights, bundle, .. } = job;
        let (span, held) = Self::plan::<G>(bundle, weights.states, keep, limits)?;
        self.cells.grow(held * job.level());
        (self.span, self.keep) = (span, keep);
        self.totals.clear();
        self.factors.clear();
        self.scales.clear();
        self.scales.resize(bundle.lanes, num_traits::One::one());
        self.checkpoints.clear();
        self.checkpoints.push(weights.start.iter().cycle().take(job.level()).cloned().collect());
        self.compute(engine, job, 0);
        for segment in 1..bundle.band.length.div_ceil(self.span) {
            self.checkpoints.push(self.last_column(job, segment * self.span).to_vec());
            self.compute(engine, job, segment);
        }
        Ok(())
    }

    /// What a rescaling multiplied an end's column by before its mass was read off; 1 if none did.
    pub fn factor_at(&self, job: &Job<C>, end: &End) -> C {
        let rescaling =
            (end.time / RESCALE).checked_sub(1).filter(|_| end.time.is_multiple_of(RESCALE));
        let factor = rescaling.and_then(|at| self.factors.get(at * job.bundle.lanes + end.lane));
        factor.map_or_else(C::one, C::clone)
    }

    /// The column last computed, which is that of `time`.
    pub fn last_column(&self, job: &Job<C>, time: usize) -> &[Quad<C>] {
        &self.cells[self.last..][..job.bundle.band.levels(time) * job.level()]
    }

    /// After a forward pass that kept its columns, brings each segment into `cells`, from the last
    /// to the first, and hands its steps to `visit`.
    pub(super) fn rewind(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        mut visit: impl FnMut(&mut Self, Range<usize>),
    ) {
        for segment in (0..self.checkpoints.len()).rev() {
            if segment != self.segment {
                self.compute(engine, job, segment);
            }
            visit(self, self.steps(job, segment));
        }
    }
}
