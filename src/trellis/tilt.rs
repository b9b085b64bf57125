//! Tilting, which keeps a long sequence that must end at zero in the vector pass's range.
//!
//! If the counter drifts up, the runs that return are an ever smaller part of each column. An accepted
//! run falls as far as it climbs, its start included. So multiplying each weight by some `tilt` to the power
//! of its change leaves every accepted run's weight as it is, and the right one takes the drift away. It is
//! only a guess at what will be in range: the proofs decide.

use super::band::Band;
use super::bundle::Bundle;
use super::engine::Floored;
use super::grid::Grid;
use super::job::Job;
use super::limits::Limits;
use super::links::Block;
use super::proofs::rounded_up;
use super::store::{Keep, Store};
use super::weights::{Edges, Frame, Weights};
use crate::{Result, Scalar};

/// Narrower bands are not tilted.
const LEAST_LEVELS: usize = 256;
/// The most that a tilt multiplies the longest move down by.
const STEEPEST: f64 = 16.0;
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

    /// The tilted states of a counter that is far from zero, as a chain with no counter.
    fn far_from_zero(&self, tilt: f64) -> Weights<f64> {
        let (old, level) = (&self.weights.frame, self.bundle.band.widest() / 2);
        let blocks = vec![Block { zone: 0..1, change: 0 }];
        let (frame, ones) = (
            Frame { zones: vec![blocks[0].zone.clone()], blocks, start_levels: 1, ..*old },
            Grid::from_fn(1, old.states, |_, _| 1.0),
        );
        let far: Vec<_> =
            old.blocks.iter().enumerate().filter(|(_, b)| b.zone.contains(&level)).collect();
        let steps = Grid::from_fn(frame.step_rows(), old.states, |row, to| {
            let (table, from) = (row / old.matrix_rows(), row % old.matrix_rows());
            let weight = |block: usize| self.weights.edges.get(old.step(table, block, from, to));
            far.iter().map(|&(at, block)| weight(at) * tilt.powi(block.change)).sum()
        });
        Weights::new(frame, Edges { start: ones.clone(), steps, end: ones })
    }
}

/// Tilted weights for a job, if it seems to need them.
pub(super) fn weights(
    engine: &Floored,
    job: &Job<f64>,
    limits: &Limits,
) -> Result<Option<Weights<f64>>> {
    let (bundle, band, frame) = (job.bundle, job.bundle.band, &job.weights.frame);
    // Evidence that sees the counter holds it in place by itself.
    let may_drift = frame.highest_end == 0 && band.fall > 0 && job.evidence.zones.len() == 1;
    if !may_drift || !engine.rescales || band.widest() < LEAST_LEVELS {
        return Ok(None);
    }
    // Work that will be refused is not searched for a tilt first.
    Store::plan::<Floored>(bundle, frame.states, Keep::None, limits)?;
    let flat =
        Bundle { band: Band { cap: 0, ..band }, start: 0, masks: Vec::new(), ..bundle.clone() };
    let mut store = Store::default();
    // The logarithm of the mass of all runs, which is least where they have no drift.
    let mut mass = |tilt: f64| -> Result<f64> {
        let chain = Job { weights: &job.far_from_zero(tilt), bundle: &flat, ..*job };
        store.forward(engine, &chain, Keep::None, limits)?;
        Ok(store.totals[flat.ends.len() - 1].value().ln())
    };
    let step = (-6.0 / ((band.widest() * band.fall) as f64).sqrt()).exp();
    let (level, least_tilt) = (mass(1.0)?, STEEPEST.powf(-1.0 / band.fall as f64));
    let (mut tilt, mut least) = (1.0, level);
    while tilt * step >= least_tilt
        && let lower = mass(tilt * step)?
        && lower < least
    {
        (tilt, least) = (tilt * step, lower);
    }
    Ok((level - least > LEAST_GAIN).then(|| job.tilted(tilt)))
}
