//! Model files and data files.

#[cfg(feature = "serde")]
mod counts;
#[cfg(feature = "serde")]
mod emissions;
#[cfg(feature = "serde")]
mod file;
#[cfg(feature = "serde")]
mod schema;
mod text;
mod tokens;

pub use text::{DataFormat, Split};
pub use tokens::Tokens;
#[cfg(feature = "serde")]
pub use {
    emissions::Stored,
    file::{AnyModel, ModelFile},
};
