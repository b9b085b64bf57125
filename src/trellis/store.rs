//! Storage for forward columns: two, all, or checkpoints from which the rest are computed again.

use std::sync::{Mutex, PoisonError};

use super::aligned::Aligned;
use super::bundle::End;
use super::floor::FLOOR;
use super::job::Job;
use super::links::Link;
use super::rung::Proof;
use super::window::Window;
use crate::kernel::Quad;
use crate::scalar::{Scalar, Scaled};

/// Steps between rescalings. The schedule is fixed, so two passes over one bundle scale alike.
pub(super) const RESCALE: usize = 16;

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
    pub(super) cells: Aligned<C>,
    /// Where the column last computed starts in `cells`.
    pub(super) last: usize,
    pub(super) keep: Keep,
    /// Where the second of two columns that take turns starts.
    pub(super) turn: usize,
    pub(super) window: Window,
    /// The logarithm of the most that the runs outside the window weigh, over those inside it, at any end.
    pub left_out: f64,
    /// Steps to a segment.
    pub(super) span: usize,
    /// The first column of each segment. That of the first is empty if it is the job's start.
    pub(super) checkpoints: Vec<Vec<Quad<C>>>,
    /// The segment that `cells` holds.
    pub(super) segment: Option<usize>,
    /// Each rescaling's factor, `[rescaling][lane]`. A pass uses those that it finds here.
    pub factors: Vec<C>,
    /// The inverse of the product of each lane's factors so far.
    pub(super) scales: Vec<Scaled>,
    /// One for each end of the bundle.
    pub totals: Vec<Total<C>>,
    /// The two backward columns.
    pub(super) backward: [Aligned<C>; 2],
    /// Room for the links of a step.
    pub(super) links: Vec<Link>,
    /// How the vector pass proved each total, if it did.
    pub proofs: Vec<Option<Proof>>,
}

impl<C> Default for Store<C> {
    fn default() -> Self {
        Store {
            cells: Aligned::default(),
            last: 0,
            keep: Keep::None,
            turn: 0,
            window: Window::default(),
            left_out: f64::NEG_INFINITY,
            span: 0,
            checkpoints: Vec::new(),
            segment: None,
            factors: Vec::new(),
            scales: Vec::new(),
            totals: Vec::new(),
            backward: Default::default(),
            links: Vec::new(),
            proofs: Vec::new(),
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

/// The most that one step of the vector pass adds to a cell, in the scale of its column.
pub(super) fn excess(job: &Job<f64>) -> f64 {
    let (band, frame, tilt) = (job.bundle.band, &job.weights.frame, job.weights.tilt);
    let floors = (3 * band.changes() + 2) * frame.blocks.len() + band.levels(0) * frame.states + 7;
    floors as f64
        * if tilt == 1.0 { FLOOR } else { FLOOR / tilt.powi(((RESCALE + 2) * band.fall) as i32) }
}

impl Store<f64> {
    /// Each end's weight over its total, with which the backward pass gives posteriors.
    pub(super) fn seeds(&self, job: &Job<f64>) -> Vec<f64> {
        job.bundle
            .ends
            .iter()
            .zip(&self.totals)
            .map(|(end, total)| end.weight / total.mass)
            .collect()
    }
}

impl<C: Scalar> Store<C> {
    /// What a rescaling multiplied an end's column by before its mass was read off; 1 if none did.
    pub fn factor_at(&self, job: &Job<C>, end: &End) -> C {
        let rescaling =
            (end.time / RESCALE).checked_sub(1).filter(|_| end.time.is_multiple_of(RESCALE));
        let factor = rescaling.and_then(|at| self.factors.get(at * job.bundle.lanes + end.lane));
        factor.map_or_else(C::one, C::clone)
    }

    /// Forgets the last pass.
    pub(super) fn reset(&mut self, lanes: usize) {
        (self.window.folded_after, self.segment, self.left_out) = (None, None, f64::NEG_INFINITY);
        self.window.restart(0);
        self.checkpoints.clear();
        self.totals.clear();
        self.factors.clear();
        self.scales.clear();
        self.scales.resize(lanes, num_traits::One::one());
    }

    /// The column last computed, which is that of `time`.
    pub(super) fn last_column(&self, job: &Job<C>, time: usize) -> &[Quad<C>] {
        &self.cells[self.last..][..self.window.levels(&job.bundle.band, time).count * job.level()]
    }

    /// Whether the last pass computed fewer levels than its band has.
    pub fn is_windowed(&self) -> bool {
        !self.window.is_whole()
    }
}
