//! Learning a model from sequences.

pub(crate) mod counts;
mod data;
mod drift;
mod driver;
pub(crate) mod emitted;
mod expect;
mod fit;
mod lbfgs;
mod maximise;
mod merit;
mod outcome;
mod part;
mod problem;
mod run;
mod search;
mod settings;
mod sketch;
mod starts;
mod supervised;
mod tally;

pub use counts::Counts;
pub use fit::Fit;
pub use outcome::{Fitted, Progress, Stop};
pub use settings::Objective;
