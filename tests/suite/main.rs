//! All tests, as one program, so that the generic code is compiled once. The slowest to build run only with
//! threads; no feature changes what they test.

mod command_line;
mod common;
mod comparing;
mod controls;
mod conventions;
#[path = "../../benches/cyk/mod.rs"]
mod cyk;
mod data_options;
mod decoding;
#[cfg(feature = "rayon")]
mod differential;
mod drifting;
#[cfg(feature = "rayon")]
mod dynamics;
mod dynamics_errors;
#[cfg(feature = "rayon")]
mod emissions;
mod errors;
#[cfg(feature = "rayon")]
mod estimates;
#[cfg(feature = "rayon")]
mod exact;
#[cfg(all(feature = "rayon", feature = "serde"))]
mod families;
mod faults;
mod files;
#[cfg(feature = "rayon")]
mod jumps;
mod learning;
#[cfg(feature = "rayon")]
mod long;
mod long_run;
mod mutations;
#[cfg(feature = "rayon")]
mod named;
#[cfg(feature = "rayon")]
mod own_models;
#[cfg(feature = "rayon")]
mod own_scalars;
mod pictures;
#[cfg(all(feature = "rayon", feature = "serde"))]
mod populations;
#[cfg(feature = "rayon")]
mod properties;
#[cfg(feature = "rayon")]
mod queues;
mod released;
#[cfg(feature = "rayon")]
mod residuals;
mod rungs;
#[cfg(feature = "rayon")]
mod searching;
#[cfg(feature = "rayon")]
mod shortcuts;
#[path = "../../benches/numbers/single.rs"]
#[cfg(feature = "rayon")]
mod single;
mod streams;
mod tables;
mod vectors;
