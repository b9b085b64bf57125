//! Data files: lines, records and tables are split into [`Tokens`], which are then read as observations.

mod body;
mod csv;
mod hint;
mod lines;
mod numbers;
mod reader;
mod records;
mod settings;
mod split;
mod start;
mod symbols;
mod table;
mod tokens;
mod values;
mod vectors;

pub use self::csv::Csv;
pub use hint::Hint;
pub use reader::Reader;
pub use split::{DataFormat, Records, Split};
pub use tokens::Tokens;
