//! Model files, data files and pictures.

#[cfg(feature = "serde")]
mod counts;
#[cfg(feature = "pictures")]
mod dot;
#[cfg(feature = "serde")]
mod emissions;
#[cfg(feature = "serde")]
mod file;
#[cfg(feature = "serde")]
mod laws;
#[cfg(feature = "pictures")]
mod names;
#[cfg(feature = "pictures")]
mod pictures;
#[cfg(feature = "serde")]
mod population;
#[cfg(feature = "serde")]
mod queue;
mod reader;
#[cfg(feature = "serde")]
mod replace;
#[cfg(feature = "serde")]
mod rows;
#[cfg(feature = "serde")]
mod schema;
#[cfg(feature = "pictures")]
mod svg;
mod text;
mod tokens;

#[cfg(feature = "pictures")]
pub use pictures::Draw;
pub use reader::Reader;
pub use text::{DataFormat, Split};
pub use tokens::Tokens;
#[cfg(feature = "serde")]
pub use {
    emissions::Stored,
    file::{AnyModel, ModelFile},
};
