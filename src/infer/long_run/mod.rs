//! What a model does in the long run, when nothing is observed.
//!
//! The levels are grouped into blocks so that a move changes the block by one at most, and above the last zone all blocks
//! are alike. Every run is also *stopped* at a rate far too low to change any result. Where it is when that happens is
//! then its law in the long run, and the chance that it has happened is the time that has passed. So chains that are
//! periodic, or that have several closed classes, need no case of their own. Nothing is ever subtracted.

mod blocks;
mod matrix;
mod passage;
mod query;
mod stationary;

pub(crate) use blocks::drifts;
pub use query::LongRun;
pub use stationary::Stationary;
