//! The one policy of every sum over runs: the vector pass where it is proved, and else the scalar's own
//! arithmetic; and in either, a window of levels where that is proved, and else the whole band.

use super::budget::Budget;
use super::bundle::Bundle;
use super::engine::{Engine, Floored};
use super::job::Job;
use super::jumps::sweep;
use super::limits::Limits;
use super::narrow::{Allowance, narrow};
use super::rung::{Proof, Rung, Rungs};
use super::store::{Keep, Store};
use super::tilt;
use crate::{Error, Result};

pub(crate) struct Ladder<'a> {
    /// The vector pass that may stand in for the scalar, if any may.
    pub vector: Option<Floored>,
    /// Whether a pass may leave out levels.
    pub windows: bool,
    pub limits: &'a Limits,
    pub rungs: &'a Rungs,
}

impl Ladder<'_> {
    /// The first result from `vector` on the tilted `job` if it has one, from `vector` on the job itself, or
    /// from `exact`. `vector` gives `None` if it has no proof.
    ///
    /// A rung that is past the limits does not end the climb, as the next may prove a window.
    pub fn climb<'j, R>(
        &self,
        job: impl FnOnce() -> Result<Job<'j, f64>>,
        mut vector: impl FnMut(&Floored, &Job<f64>) -> Result<Option<(R, Proof)>>,
        exact: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let mut refusal = None;
        if let Some(engine) = &self.vector {
            let plain = job()?;
            let tilted = tilt::weights(engine, &plain, self.limits)?;
            for weights in tilted.iter().chain([plain.weights]) {
                match vector(engine, &Job { weights, ..plain }) {
                    Ok(Some((result, proof))) => {
                        let rung = if weights.tilt < 1.0 { Rung::Tilted } else { Rung::Vector };
                        self.rungs.insert(rung(proof));
                        return Ok(result);
                    }
                    Err(error) if !error.is_limit() => return Err(error),
                    unproved => refusal = refusal.or(unproved.err()),
                }
            }
        }
        exact().map_err(|error: Error| refusal.filter(|_| error.is_limit()).unwrap_or(error))
    }

    /// Runs the forward pass and fills the store's totals.
    #[inline(never)]
    pub fn forward<G: Engine>(
        &self,
        engine: &G,
        job: &Job<G::Cell>,
        store: &mut Store<G::Cell>,
        keep: Keep,
        allowance: Allowance,
    ) -> Result<()> {
        if let Some(jumping) = &job.jumps {
            self.rungs.insert(Rung::Windowed);
            return sweep::<G>((job, jumping), store, (keep, allowance), self.limits);
        }
        if let Some(budget) = self.budget::<G>(job.bundle, job.weights.frame.states, keep)
            && narrow(engine, job, store, allowance, budget)?
        {
            self.rungs.insert(Rung::Windowed);
            store.window.folded_after.inspect(|_| self.rungs.insert(Rung::Folded));
            return Ok(());
        }
        store.forward(engine, job, keep, self.limits)
    }

    /// Refuses a bundle if even the narrowest pass of `G` over it is past the limits.
    pub fn allow<G: Engine>(&self, bundle: &Bundle, states: usize, keep: Keep) -> Result<()> {
        match self.budget::<G>(bundle, states, keep) {
            Some(_) => Ok(()),
            None => Store::plan::<G>(bundle, states, keep, self.limits).map(drop),
        }
    }

    fn budget<G: Engine>(&self, bundle: &Bundle, states: usize, keep: Keep) -> Option<Budget> {
        let may_narrow = self.windows && bundle.lanes == 1 && bundle.band.widest() > 1;
        may_narrow.then(|| Budget::new::<G>(bundle, states, keep, self.limits)).flatten()
    }
}
