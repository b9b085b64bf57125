//! Scores, tables, posteriors, best paths and samples.

mod advance;
mod belief;
mod centre;
pub(crate) mod check;
mod coder;
pub(crate) mod corpus;
mod densities;
mod evaluator;
mod everyday;
mod exact;
mod failure;
mod filter;
mod forecast;
pub(crate) mod lower;
mod path;
mod posterior;
mod ranked;
mod sample;
mod score;
mod smoothed;
pub(crate) mod stage;
mod tables;
mod viterbi;

pub use belief::Belief;
pub use evaluator::{Evaluator, Prepared};
pub use everyday::{Infer, Observation};
pub use filter::Filter;
pub use forecast::Forecast;
pub use sample::Sample;
pub use score::Score;
pub use smoothed::Xi;
