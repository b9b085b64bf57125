//! Following a stream as it comes in, and looking ahead from it.

mod advance;
mod belief;
mod filter;
mod forecast;
mod history;
mod reach;
mod recent;
mod state;

pub use belief::Belief;
pub use filter::Filter;
pub use forecast::Forecast;
