//! Model files, data files and pictures.

#[cfg(feature = "serde")]
mod counts;
mod data;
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
#[cfg(feature = "serde")]
mod replace;
#[cfg(feature = "serde")]
mod rows;
#[cfg(feature = "serde")]
mod schema;
#[cfg(feature = "pictures")]
mod svg;
mod text;

pub use data::{Csv, DataFormat, Hint, Reader, Records, Split, Tokens};
#[cfg(feature = "pictures")]
pub use pictures::Draw;
#[cfg(feature = "serde")]
pub use {
    emissions::Stored,
    file::{AnyModel, ModelFile},
};
