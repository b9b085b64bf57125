//! The floor under every sum of the vector pass, and the most that it adds. [`proofs`](super::proofs) has the
//! argument.

use super::job::Job;
use super::store::RESCALE;

pub(crate) const FLOOR: f64 = 1e-301;
/// The relative error that a proof must stay under; rounding alone is a hundred times more.
pub(crate) const NEGLIGIBLE: f64 = 1e-18;

/// A weight as the vector pass has it. `is_positive` is of the true one, which may have underflowed.
#[inline]
pub(crate) fn rounded_up(weight: f64, is_positive: bool) -> f64 {
    if is_positive { weight.max(FLOOR) } else { 0.0 }
}

/// The most that one step adds to a cell, in the scale of its column.
pub(super) fn excess(job: &Job<f64>) -> f64 {
    let (band, frame) = (job.bundle.band, &job.weights.frame);
    let floors = (3 * band.changes() + 2) * frame.blocks.len() + band.levels(0) * frame.states + 7;
    floors as f64 * FLOOR / job.weights.tilt.powi(((RESCALE + 2) * band.fall) as i32)
}
