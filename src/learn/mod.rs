//! Learning a model from sequences.

mod climb;
mod compare;
pub(crate) mod counts;
mod data;
mod drift;
mod expect;
mod fit;
mod maximise;
mod newton;
mod problem;
mod search;
mod starts;
mod supervised;

pub use compare::{Assessment, Compare, Divergence};
pub use counts::Counts;
pub use fit::{Fit, Fitted, Group, Objective, Progress, Stop};
