//! Property testing, behind the feature `proptest`: strategies for valid models and sequences, and the
//! identities that the crate's own tests check. Run them on a scalar, emission or model of your own.
//!
//! ```
//! use hpoca::Log;
//! use hpoca::testing::proptest::prelude::*;
//! use hpoca::testing::{Identities, models, with_sequences};
//!
//! proptest!(ProptestConfig::with_cases(20), |((model, data) in with_sequences(models(1..=3, 2..=3), 2, 0..=4))| {
//!     Identities::<Log>::new(1e-9).all(&model, &data)?; // your scalar in place of `Log`
//! });
//! ```
//!
//! For an emission or a dynamics, draw [`variations`] of one model, and [`sequences`] of its observations or
//! [`annotated`] ones. [`processes`] gives an emission many dynamics.

mod agreement;
mod dynamics;
mod identities;
mod judge;
mod oracle;
mod strategies;
mod unrolled;

pub use dynamics::processes;
pub use judge::{Identities, Outcome};
pub use oracle::{log_sum, runs};
pub use proptest;
pub use strategies::{annotated, automata, models, sequences, variations, with_sequences};
