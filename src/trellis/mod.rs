//! The band, its storage and the recurrences. Knows no model kind.
//!
//! A column holds a row of states for each counter level and each sequence of a bundle, laid out
//! as `[level][lane][state]`. A step is then a few matrix products over runs of rows, whether the
//! rows come from many short sequences or from the levels of one long one.

mod backward;
mod band;
mod cells;
mod engine;
mod forward;
mod inputs;
mod instructions;
mod kernel;
mod limits;
mod shape;
mod store;
mod trail;
mod ways;

pub(crate) use backward::{Sums, Visitor};
pub(crate) use band::{Band, Block, Narrowing};
pub(crate) use engine::{Best, Engine, Floored};
pub(crate) use forward::RESCALE;
pub(crate) use inputs::{Bundle, End, Evidence, Job, Mask, Weights};
pub use instructions::InstructionSet;
pub use limits::Limits;
pub(crate) use limits::{PLAIN_COST, work};
pub(crate) use store::{Keep, Pool, Store};
pub(crate) use trail::{Trail, tie};
pub(crate) use ways::Way;
