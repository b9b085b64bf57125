//! Learning a model from sequences.

mod centre;
mod coordinates;
pub(crate) mod counts;
mod data;
mod drift;
mod driver;
pub(crate) mod emitted;
mod estimate;
mod estimates;
mod expect;
mod fit;
mod information;
mod lbfgs;
mod maximise;
mod merit;
mod metric;
mod outcome;
mod part;
mod pilot;
mod priors;
mod problem;
mod rounded;
mod run;
mod scale;
mod search;
mod settings;
mod sketch;
mod starts;
mod supervised;
mod tally;

pub use counts::Counts;
pub use estimate::{Estimate, Status};
pub use estimates::Estimates;
pub use fit::Fit;
pub use outcome::{Fitted, Progress, Stop};
pub use settings::Objective;
