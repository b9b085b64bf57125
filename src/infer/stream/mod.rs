//! Following a stream as it comes in, and looking ahead from it.

mod advance;
mod belief;
mod filter;
mod floats;
mod forecast;
mod history;
mod ranks;
mod reach;
mod recent;
mod state;
mod trim;

pub use belief::Belief;
pub use filter::Filter;
pub(crate) use floats::Floats;
pub use forecast::Forecast;
pub(crate) use state::State;
