//! Scores, tables, posteriors, best paths and samples.

mod centre;
pub(crate) mod check;
mod coder;
pub(crate) mod corpus;
mod densities;
mod evaluator;
mod everyday;
mod exact;
mod failure;
pub(crate) mod lower;
mod path;
mod posterior;
mod ranked;
mod sample;
mod score;
mod simulate;
mod smoothed;
pub(crate) mod stage;
mod stream;
mod tables;
mod viterbi;

pub use evaluator::{Evaluator, Prepared};
pub use everyday::{Infer, Observation};
pub use sample::Sample;
pub use score::Score;
pub use smoothed::Xi;
pub use stream::{Belief, Filter, Forecast};
