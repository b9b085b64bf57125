//! The proofs that let the vector pass stand in for an exponent in every cell.
//!
//! That pass starts every sum from [`FLOOR`]. So a computed cell is the exact recurrence on the
//! computed cells before it, plus at most [`INJECTED`], and the computed total exceeds the true one
//! by at most `INJECTED` times the sum of all backward cells. Each proof bounds that sum.

use super::stage::Stage;
use crate::scalar::arithmetic::{Plain, Quad};
use crate::trellis::{Block, Bundle, Floored, Job, Keep, RESCALE, Store, Sums, Visitor};
use crate::{Emission, Error, Result, Scalar};

pub(crate) const FLOOR: f64 = 1e-301;
/// The most that the floors of one step add to a cell.
const INJECTED: f64 = 32.0 * FLOOR;
/// The relative error that a proof must stay under; rounding alone is a hundred times more.
const NEGLIGIBLE: f64 = 1e-18;

/// What a backward pass found.
pub(crate) struct Smoothed {
    /// The sum of each end's weight times its `log_joint`.
    pub log_joint: f64,
    /// The most that the floors added to the weighted posterior of any event.
    pub noise: f64,
}

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// Runs the vector forward pass, and tells for each end whether its total is proved.
    pub fn fast_forward(
        &self,
        engine: &Floored,
        job: &Job<f64>,
        store: &mut Store<f64>,
        keep: Keep,
    ) -> Result<Vec<bool>> {
        let limits = &self.evaluator.limits;
        store.forward(engine, job, keep, limits)?;
        let needed = INJECTED * job.cells() / NEGLIGIBLE;

        // With no tilt, no backward value is above 1.
        let is_level = job.weights.tilt == 1.0;
        let mut proved: Vec<bool> =
            store.totals.iter().map(|total| is_level && total.value().value() > needed).collect();
        if !proved.contains(&false) || !engine.rescales {
            return Ok(proved);
        }

        // Where each state leads to every other, no backward value is far above the others.
        let (mixing, factor) =
            (least_transition(job), store.factors.iter().copied().fold(1.0, f64::max));
        for (proved, total) in proved.iter_mut().zip(&store.totals) {
            *proved |= total.mass.min(1.0 / factor) * mixing > needed;
        }
        if !proved.contains(&false) {
            return Ok(proved);
        }

        // The excess is linear in the floor, so a far higher floor would show it.
        let mut raised = Store::default();
        let higher = Floored { floor: engine.floor / NEGLIGIBLE, ..*engine };
        raised.forward(&higher, job, Keep::None, limits)?;
        for ((proved, low), high) in proved.iter_mut().zip(&store.totals).zip(&raised.totals) {
            *proved |= ((high.value() / low.value()).value() - 1.0).abs() < 1e-3;
        }
        Ok(proved)
    }

    /// Runs the vector forward and backward passes. Gives `None`, after it has spoilt `sums`, if
    /// they are not proved.
    pub fn fast_smooth(
        &self,
        engine: &Floored,
        job: &Job<f64>,
        store: &mut Store<f64>,
        sums: Option<&mut Sums<f64>>,
        visitor: Option<Visitor<f64>>,
    ) -> Result<Option<Smoothed>> {
        store.forward(engine, job, Keep::All, &self.evaluator.limits)?;
        let (mut log_joint, mut least, mut seeds) = (0.0, f64::INFINITY, Vec::with_capacity(32));
        for (end, total) in job.bundle.ends.iter().zip(&store.totals) {
            log_joint += end.weight * (total.value().ln() + job.offset(end));
            least = least.min(end.weight);
            seeds.push(end.weight / total.mass);
        }
        let backward = store.backward(engine, job, &seeds, sums, visitor);
        // Under a tilt a column may grow between rescalings, and so may the sums as it is taken out.
        let growth = job.weights.tilt.powi(-2 - RESCALE as i32);
        let noise = growth * INJECTED * (backward + seeds.iter().sum::<f64>() + job.cells());
        Ok((noise < NEGLIGIBLE * least).then_some(Smoothed { log_joint, noise }))
    }

    /// Runs the forward and backward passes in the scalar's own arithmetic.
    pub fn exact_smooth(
        &self,
        bundle: &Bundle,
        store: &mut Store<S>,
        sums: Option<&mut Sums<S>>,
        visitor: Option<Visitor<S>>,
    ) -> Result<Smoothed> {
        let (job, engine) = (self.exact(bundle), Plain::<S>::NEW);
        store.forward(&engine, &job, Keep::All, &self.evaluator.limits)?;
        let (mut log_joint, mut seeds) = (0.0, Vec::new());
        for (end, total) in bundle.ends.iter().zip(&store.totals).rev() {
            if total.mass.is_zero() || total.mass.is_lost() {
                return Err(self.explain(bundle, end));
            }
            log_joint += end.weight * (total.mass.ln() + job.offset(end));
            seeds.push(S::from_value(end.weight) / total.mass.clone());
            if seeds.last().is_some_and(S::is_lost) {
                return Err(Error::Underflow { sequence: Some(end.id) });
            }
        }
        seeds.reverse();
        store.backward(&engine, &job, &seeds, sums, visitor);
        Ok(Smoothed { log_joint, noise: 0.0 })
    }
}

/// The least weight of any step between two cells; 0 where there is a counter or a symbol on it.
fn least_transition(job: &Job<f64>) -> f64 {
    let weights = job.weights;
    if job.bundle.band.cap > 0 || !job.evidence.tables.is_empty() {
        return 0.0;
    }
    let rows =
        (0..weights.states).map(|from| weights.row(&weights.forward, 0, Block::ZeroStay, from));
    rows.flat_map(|row| (0..weights.states).map(|to| *Quad::cell(row, to))).fold(1.0, f64::min)
}
