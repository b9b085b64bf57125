//! All tests, as one program, so that the generic code is compiled once.

mod command_line;
mod common;
mod comparing;
mod controls;
mod conventions;
#[path = "../../benches/cyk/mod.rs"]
mod cyk;
mod decoding;
mod differential;
mod drifting;
mod dynamics;
mod dynamics_errors;
mod emissions;
mod errors;
mod exact;
mod faults;
mod files;
mod learning;
mod mutations;
mod own_models;
mod own_scalars;
mod pictures;
mod properties;
mod released;
mod rungs;
mod searching;
#[path = "../../benches/numbers/single.rs"]
mod single;
mod streams;
mod vectors;
