//! Tilting, which keeps a long sequence that must end at zero in the vector pass's range.
//!
//! If the counter drifts up, the runs that return are an ever smaller part of each column. An accepted
//! run falls as far as it climbs, its start included. So multiplying each weight by some `tilt` to the power
//! of its change leaves every accepted run's weight as it is, and the right one takes the drift away. It is
//! only a guess at what will be in range: the proofs decide.

use super::drift::{FarChain, steepest};
use super::engine::Floored;
use super::floor::rounded_up;
use super::job::Job;
use super::limits::Limits;
use super::weights::{Edges, Weights};
use crate::Result;

/// Narrower bands are not tilted.
const LEAST_LEVELS: usize = 256;
/// The nats of range that a tilt must save; the vector pass has about 650.
const LEAST_GAIN: f64 = 450.0;

impl Job<'_, f64> {
    /// Multiplies the starts and the steps of `edges` by `tilt` to the power of their change.
    pub fn apply_tilt(&self, tilt: f64, edges: &mut Edges<f64>) {
        let frame = &self.weights.frame;
        let tilted = |cell: f64, change: f64| rounded_up(cell * tilt.powf(change), cell > 0.0);
        let block = |row: usize| &frame.blocks[row / frame.matrix_rows() % frame.blocks.len()];
        edges.steps.update(|row, _, &cell| tilted(cell, block(row).change.into()));
        edges
            .start
            .update(|row, _, &cell| tilted(cell, row.saturating_sub(self.bundle.start) as f64));
    }

    fn tilted(&self, tilt: f64) -> Weights<f64> {
        let mut edges = self.weights.edges.clone();
        self.apply_tilt(tilt, &mut edges);
        Weights { tilt, ..Weights::new(self.weights.frame.clone(), edges) }
    }
}

/// Tilted weights for a job, if it seems to need them.
pub(super) fn weights(
    engine: &Floored,
    job: &Job<f64>,
    limits: &Limits,
) -> Result<Option<Weights<f64>>> {
    let (band, frame) = (job.bundle.band, &job.weights.frame);
    // Evidence that sees the counter holds it in place by itself.
    let may_drift = frame.highest_end == 0 && band.fall > 0 && job.evidence.zones.len() == 1;
    if !may_drift || !engine.rescales || band.widest() < LEAST_LEVELS || job.bundle.lanes > 1 {
        return Ok(None);
    }
    let (slope, gain) = FarChain::new(engine, job, 0, limits).slope(steepest(&band), 0.0)?;
    Ok((gain > LEAST_GAIN).then(|| job.tilted((-slope).exp())))
}
