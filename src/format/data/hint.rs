//! What would settle a file that is ambiguous.

use super::split::Records;

/// A setting that an error suggests. A program with options of its own puts it into [its own words](super::Reader::wording).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hint {
    /// [`Split::Chars`](super::Split::Chars).
    Chars,
    /// A delimiter, which may be known.
    Delimiter(Option<char>),
    /// [`DataFormat::column`](super::DataFormat::column).
    Column,
    /// The token of a gap.
    Missing,
    /// The same, where that is nothing at all.
    Blank,
    /// [`Reader::table`](super::Reader::table).
    Table,
    /// [`Reader::field`](super::Reader::field).
    Field,
    /// [`Reader::records`](super::Reader::records).
    Records(Records),
}

pub(super) const AS_THEY_ARE: Hint = Hint::Records(Records::Lines);

impl Hint {
    /// What a caller of the library would do.
    pub(super) fn words(self) -> String {
        match self {
            Hint::Chars => "use `Split::Chars`".into(),
            Hint::Delimiter(None) => "set the delimiter".into(),
            Hint::Delimiter(Some(delimiter)) => format!("set the delimiter to {delimiter:?}"),
            Hint::Column => "set `column`".into(),
            Hint::Missing => "set `missing` to it".into(),
            Hint::Blank => "set `missing` to \"\"".into(),
            Hint::Table => "read it with `Csv`".into(),
            Hint::Field => "set the reader's `field`".into(),
            Hint::Records(records) => format!("set the reader's `records` to `{records:?}`"),
        }
    }
}

/// A token for a message, cut short if it is long.
pub(super) fn quoted(token: &str) -> String {
    match token.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &token[..end]),
        None => format!("{token:?}"),
    }
}
