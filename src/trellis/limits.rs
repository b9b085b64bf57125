//! How large a job may be.

use crate::{Error, Result};

/// The sizes past which work is refused at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes for one sequence's trellis on one thread, or for one result. The default is 2 GiB.
    pub memory: usize,
    /// Cells (steps × counter levels × states) in one sequence's band. The default is 10¹¹, a few
    /// minutes of work.
    pub cells: u64,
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
