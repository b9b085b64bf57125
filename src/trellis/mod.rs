//! The band, its storage, the recurrences, and the proofs of the vector pass. It knows no model.
//!
//! A column holds a row of states for each counter level and each sequence of a bundle, laid out
//! as `[level][lane][state]`. A step is then a few matrix products over runs of rows, whether the
//! rows come from many short sequences or from the levels of one long one.

mod aligned;
mod backtrace;
mod backward;
mod band;
mod beyond;
mod bound;
mod budget;
mod bundle;
mod cursor;
mod drift;
mod engine;
mod escape;
mod floor;
mod fold;
mod forward;
mod grid;
mod job;
mod jumps;
mod ladder;
mod limits;
mod links;
mod logs;
mod matrices;
mod narrow;
mod passes;
mod pieces;
pub(crate) mod proofs;
mod rates;
mod rung;
mod series;
mod shadow;
mod shape;
mod store;
mod sweep;
mod table;
mod tails;
mod tilt;
mod trim;
mod weights;
mod window;

pub(crate) use backtrace::{Backtrace, Predecessor, tie};
pub(crate) use backward::{Sums, Visitor};
pub(crate) use band::{Band, Narrowing};
pub(crate) use beyond::{Beyond, left_out};
pub(crate) use bundle::{Bundle, End, Mask};
pub(crate) use engine::{Best, Engine, Floored, Own};
pub(crate) use floor::{FLOOR, NEGLIGIBLE, rounded_up};
pub(crate) use grid::{Grid, View};
pub(crate) use job::{Evidence, Job};
pub(crate) use jumps::{
    Draw, Front, HIGHEST, Jumping, Jumps, Landings, Laws, MOST_LEVELS, Seen, Stride, Visits,
};
pub(crate) use ladder::Ladder;
pub use limits::Limits;
pub(crate) use limits::{PLAIN_COST, vectors, work};
pub(crate) use logs::{Logs, STRIP, Strip};
pub(crate) use narrow::Allowance;
pub(crate) use pieces::{Joints, Pieces};
pub(crate) use rates::{Entries, Intervals, Rates};
pub(crate) use rung::Rungs;
pub use rung::{Proof, Rung};
pub(crate) use series::Flow;
pub(crate) use store::{Keep, Pool, Store};
pub use table::{Table, Trellis};
pub(crate) use tails::Tails;
pub(crate) use weights::{Border, Edge, Edges, Frame, Weights};
pub(crate) use window::Levels;
