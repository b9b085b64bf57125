//! Scores, tables, posteriors, best paths and samples.

mod centre;
pub(crate) mod check;
mod coder;
mod continuous;
pub(crate) mod corpus;
mod densities;
pub(crate) mod detail;
mod evaluator;
mod everyday;
mod exact;
mod failure;
pub(crate) mod inputs;
pub(crate) mod long_run;
pub(crate) mod lower;
pub(crate) mod packing;
mod path;
mod posterior;
mod ranked;
mod sample;
mod score;
mod simulate;
mod slopes;
mod smoothed;
pub(crate) mod stage;
mod stream;
mod tables;
mod viterbi;
mod weigh;
pub(crate) mod widen;

pub use evaluator::{Evaluator, Prepared};
pub use everyday::{Infer, Observation};
pub use long_run::{LongRun, Stationary};
pub use sample::Sample;
pub use score::Score;
pub use smoothed::Xi;
pub use stream::{Belief, Filter, Forecast};
