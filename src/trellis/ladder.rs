//! The one policy of every sum over runs: the vector pass where it is proved, and else the scalar's own
//! arithmetic.

use std::sync::atomic::{AtomicU16, Ordering};

use super::engine::Floored;
use super::job::Job;
use super::limits::Limits;
use super::proofs::Proof;
use super::tilt;
use crate::Result;

/// A way of summing over a sequence's runs. An [`Evaluator`](crate::Evaluator) takes the first that is
/// sure to be right, and [reports](crate::Evaluator::rungs) which it took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rung {
    /// The vector pass, on weights from which an upward drift of the counter was taken out.
    Tilted(Proof),
    /// The vector pass.
    Vector(Proof),
    /// The scalar's own arithmetic, in every cell.
    Exact,
    /// Beside the others: an outlier's densities were measured against the state that had to emit it.
    Centred,
}

const ALL: [Rung; 8] = [
    Rung::Tilted(Proof::Backward),
    Rung::Tilted(Proof::RaisedFloor),
    Rung::Vector(Proof::Magnitude),
    Rung::Vector(Proof::Mixing),
    Rung::Vector(Proof::Backward),
    Rung::Vector(Proof::RaisedFloor),
    Rung::Exact,
    Rung::Centred,
];

pub(crate) struct Ladder<'a> {
    /// The vector pass that may stand in for the scalar, if any may.
    pub vector: Option<Floored>,
    pub limits: &'a Limits,
    pub rungs: &'a Rungs,
}

impl Ladder<'_> {
    /// The first result from `vector` on the tilted `job` if it has one, from `vector` on the job itself, or
    /// from `exact`. `vector` gives `None` if it has no proof.
    pub fn climb<'j, R>(
        &self,
        job: impl FnOnce() -> Result<Job<'j, f64>>,
        mut vector: impl FnMut(&Floored, &Job<f64>) -> Result<Option<(R, Proof)>>,
        exact: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        if let Some(engine) = &self.vector {
            let plain = job()?;
            if let Some(weights) = &tilt::weights(engine, &plain, self.limits)?
                && let Some((result, proof)) = vector(engine, &Job { weights, ..plain })?
            {
                self.rungs.insert(Rung::Tilted(proof));
                return Ok(result);
            }
            if let Some((result, proof)) = vector(engine, &plain)? {
                self.rungs.insert(Rung::Vector(proof));
                return Ok(result);
            }
        }
        exact()
    }
}

/// A set of rungs that threads add to.
#[derive(Debug, Default)]
pub(crate) struct Rungs(AtomicU16);

impl Rungs {
    pub fn insert(&self, rung: Rung) {
        let bit = ALL.iter().position(|&other| other == rung).map_or(0, |index| 1 << index);
        // Threads that only read do not contend for the cache line.
        if self.0.load(Ordering::Relaxed) & bit == 0 {
            self.0.fetch_or(bit, Ordering::Relaxed);
        }
    }

    pub fn to_vec(&self) -> Vec<Rung> {
        let bits = self.0.load(Ordering::Relaxed);
        (0..ALL.len()).filter(|index| bits >> index & 1 == 1).map(|index| ALL[index]).collect()
    }
}

impl Clone for Rungs {
    fn clone(&self) -> Self {
        Rungs(AtomicU16::new(self.0.load(Ordering::Relaxed)))
    }
}
