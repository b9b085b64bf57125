//! Tilting, which keeps a long zero-final sequence in the vector pass's range.
//!
//! If the counter drifts up, the runs that return are an ever smaller part of each column. An accepted
//! run has as many moves up as down, so multiplying the first by some `tilt` and dividing the second by
//! it changes no accepted run's weight, and the right one takes the drift away. It is only a guess at
//! what will be in range: the proofs decide.

use super::proofs::rounded_up;
use crate::scalar::arithmetic::Quad;
use crate::trellis::{Band, Block, Bundle, Floored, Job, Keep, Store, Weights};
use crate::{Limits, Result, Scalar};

/// Narrower bands are not tilted.
const LEAST_LEVELS: usize = 256;
const LEAST_TILT: f64 = 1.0 / 16.0;
/// The nats of range that a tilt must save; the vector pass has about 650.
const LEAST_GAIN: f64 = 450.0;

impl Weights<f64> {
    /// Multiplies `matrices`, which are laid out like `forward`, by the tilt of their moves.
    pub fn apply_tilt(&self, tilt: f64, matrices: &mut [Quad<f64>]) {
        let blocks = matrices.chunks_exact_mut(self.matrix_quads()).zip(self.blocks.iter().cycle());
        for (matrix, block) in blocks {
            let factor = tilt.powi(block.change.into());
            for cell in matrix.iter_mut().flat_map(|quad| &mut quad.0) {
                *cell = rounded_up(*cell * factor, *cell > 0.0);
            }
        }
    }

    fn tilted(&self, tilt: f64) -> Self {
        let mut weights = Weights { tilt, ..self.clone() };
        self.apply_tilt(tilt, &mut weights.forward);
        self.apply_tilt(tilt, &mut weights.backward);
        weights
    }

    /// The tilted states of a counter that is far from zero, as a chain with no counter.
    fn far_from_zero(&self, tilt: f64) -> Self {
        let ones: Vec<_> = Quad::row(self.states, |_| 1.0).collect();
        let (start, accept, forward, backward) = (ones.clone(), ones, Vec::new(), Vec::new());
        let mut chain =
            Weights { blocks: vec![Block::FLAT], start, accept, forward, backward, ..*self };
        for table in 0..self.forward.len() / (self.blocks.len() * self.matrix_quads()) {
            chain.push_table(|_, from, to| {
                let weight = |block| Quad::cell(self.row(&self.forward, table, block, from), to);
                let far = self
                    .blocks
                    .iter()
                    .enumerate()
                    .filter(|(_, b)| b.zone.contains(&(LEAST_LEVELS / 2)));
                far.map(|(index, block)| weight(index) * tilt.powi(block.change.into())).sum()
            });
        }
        chain
    }
}

/// Tilted weights for a job, if it seems to need them.
pub(super) fn weights(
    engine: &Floored,
    job: &Job<f64>,
    limits: &Limits,
) -> Result<Option<Weights<f64>>> {
    let (bundle, levels) = (job.bundle, job.bundle.band.widest());
    if !job.weights.zero_final || !engine.rescales || levels < LEAST_LEVELS {
        return Ok(None);
    }
    // Work that will be refused is not searched for a tilt first.
    Store::plan::<Floored>(bundle, job.weights.states, Keep::None, limits)?;
    let flat = Bundle { band: Band { cap: 0, ..bundle.band }, masks: Vec::new(), ..bundle.clone() };
    let mut store = Store::default();
    // The logarithm of the mass of all runs, which is least where they have no drift.
    let mut mass = |tilt: f64| -> Result<f64> {
        let chain = Job { weights: &job.weights.far_from_zero(tilt), bundle: &flat, ..*job };
        store.forward(engine, &chain, Keep::None, limits)?;
        Ok(store.totals[flat.ends.len() - 1].value().ln())
    };
    let (level, step) = (mass(1.0)?, (-6.0 / (levels as f64).sqrt()).exp());
    let (mut tilt, mut least) = (1.0, level);
    while tilt * step >= LEAST_TILT
        && let lower = mass(tilt * step)?
        && lower < least
    {
        (tilt, least) = (tilt * step, lower);
    }
    Ok((level - least > LEAST_GAIN).then(|| job.weights.tilted(tilt)))
}
