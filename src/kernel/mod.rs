//! Registers, the arithmetics on them, and the matrix products. Only the trellis and the densities of several numbers use these.

mod arithmetic;
mod densities;
mod elementary;
mod instructions;
mod pattern;
mod points;
mod product;
mod recurrence;
mod registers;
mod semirings;
mod series;
mod size;
mod sparse;
mod stencil;
mod strided;
mod tile;
mod vectors;

pub(crate) use arithmetic::{Arithmetic, Plain, Single};
pub(crate) use densities::{Extremes, GROUP, STRIP, Strip, centre_rows, exponentials};
pub use instructions::InstructionSet;
pub(crate) use instructions::{dispatch, vectorised};
pub(crate) use pattern::Pattern;
pub(crate) use points::{add_moments, largest, squared_lengths, sum_logs};
pub(crate) use product::{Accum, outer, product};
pub(crate) use recurrence::{Lane, Recurrence, Room};
pub(crate) use registers::RegisterBlock;
pub(crate) use semirings::{ExactSums, Exponential, FlooredSums, Maxima};
pub(crate) use series::{AREA, Series, Side};
pub(crate) use size::{ANY, FLAT, Quad, SOLO, Size, WIDTH};
pub(crate) use sparse::{Beside, Sparse, sparse_product};
pub(crate) use stencil::{MOVES, Stencil, stencil_outer, stencil_product};
pub(crate) use strided::Strided;
pub(crate) use tile::{Entries, LANES, Tile};
pub(crate) use vectors::Vectors;
