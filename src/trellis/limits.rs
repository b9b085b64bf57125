//! How large a job may be.

use crate::kernel::WIDTH;
use crate::{Error, Result};

/// The sizes past which work is refused at once.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::Limits;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let strict = model.evaluator().limits(Limits { cells: 100, ..Limits::default() });
/// assert!(strict.log_likelihood(&[0; 500]).is_err());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes for one sequence's trellis on one thread, or for one result. The default is 2 GiB.
    pub memory: usize,
    /// The work of one pass over one sequence, or of one forecast, in cells (steps × counter levels ×
    /// states). A cell counts once for every four states that lead to it, more in proportion where a step has
    /// over three moves, and 16 times as much outside the vector pass. The default is 10¹¹, a few minutes.
    pub cells: u64,
}

/// What a cell costs in a scalar's own arithmetic, if it costs 1 in the vector pass.
pub(crate) const PLAIN_COST: f64 = 16.0;

/// The vectors that a row of states takes.
pub(crate) fn vectors(states: usize) -> usize {
    states.div_ceil(WIDTH)
}

/// The work of a vector pass over this many rows of states, as [`Limits::cells`] counts it.
pub(crate) fn work(rows: f64, states: usize, changes: usize) -> f64 {
    rows * states as f64 * vectors(states) as f64 * (changes as f64 / 3.0).max(1.0)
}

impl Default for Limits {
    fn default() -> Self {
        Limits { memory: 2 << 30, cells: 100_000_000_000 }
    }
}

impl Limits {
    pub(crate) fn allow_bytes(&self, bytes: f64) -> Result<()> {
        if bytes > self.memory as f64 {
            return Err(Error::MemoryLimit { needed: bytes as u64, limit: self.memory as u64 });
        }
        Ok(())
    }

    pub(crate) fn allow_cells(&self, cells: f64) -> Result<()> {
        if cells > self.cells as f64 {
            return Err(Error::CellLimit { needed: cells as u64, limit: self.cells });
        }
        Ok(())
    }
}
