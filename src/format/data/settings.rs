//! All that a reader is told of its file.

use super::hint::Hint;
use super::split::{DataFormat, Records, Split};
use crate::{Error, Limits, Result};

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub format: DataFormat,
    pub records: Option<Records>,
    /// From 0 on.
    pub field: Option<usize>,
    /// The columns to read, if the file is a table, and the one that parts its sequences.
    pub columns: Vec<String>,
    pub id: Option<String>,
    pub is_live: bool,
    pub limits: Limits,
    pub wording: fn(Hint) -> String,
}

impl Settings {
    pub fn is_table(&self) -> bool {
        !self.columns.is_empty()
    }

    pub fn has_names(&self) -> bool {
        self.records.is_some_and(|records| records != Records::Lines)
    }

    /// Whether each line is a sequence.
    pub fn is_by_line(&self) -> bool {
        !(self.format.column || self.is_table() || self.has_names())
    }

    pub fn delimiter(&self) -> Option<char> {
        if let Split::Delimiter(delimiter) = self.format.split { Some(delimiter) } else { None }
    }

    pub fn check(&self) -> Result<()> {
        let (is_chars, column) = (self.format.split == Split::Chars, self.format.column);
        let reason = match () {
            () if self.is_table()
                && (self.records.is_some() || self.field.is_some() || is_chars) =>
            {
                "a table is read by its columns, and not by records, fields or characters"
            }
            () if self.is_table()
                && self
                    .delimiter()
                    .is_some_and(|own| !own.is_ascii() || "\"\r\n".contains(own)) =>
            {
                "a table's delimiter is an ASCII character, and neither a quote nor a line's end"
            }
            () if self.id.is_some() && (column || !self.is_table()) => {
                "an id parts a table into sequences, so it needs value columns, and a file that is not one sequence"
            }
            () if self.has_names() && (column || self.delimiter().is_some()) => {
                "each record is a sequence of characters, so it has no delimiter, field or column"
            }
            () => return Ok(()),
        };
        Err(Error::invalid("the data's format", reason))
    }

    /// Whether a hint is of a setting that has been given, or that would clash with one.
    fn rules_out(&self, hint: Hint) -> bool {
        let is_split = self.format.split != Split::Whitespace || self.has_names();
        match hint {
            Hint::Chars => is_split || self.is_table(),
            Hint::Delimiter(_) => is_split,
            Hint::Column => !self.is_by_line(),
            Hint::Missing | Hint::Blank => self.format.missing.is_some(),
            Hint::Table | Hint::Field => {
                self.is_table() || self.has_names() || (hint == Hint::Field && self.field.is_some())
            }
            Hint::Records(_) => self.records.is_some() || self.is_table(),
        }
    }

    /// An error about a line. Each hint has the case in which it would help.
    pub fn refusal(&self, line: usize, reason: impl ToString, hints: &[(&str, Hint)]) -> Error {
        let mut reason = reason.to_string();
        for &(case, hint) in hints.iter().filter(|(_, hint)| !self.rules_out(*hint)) {
            let replaces = match hint {
                Hint::Table => {
                    self.field.is_some()
                        || self.records.is_some()
                        || self.format.split == Split::Chars
                }
                Hint::Records(own) => {
                    own != Records::Lines && (self.format.column || self.delimiter().is_some())
                }
                _ => false,
            };
            reason += &format!(
                "; {case}, {}{}",
                (self.wording)(hint),
                if replaces { " instead" } else { "" }
            );
        }
        Error::Data { line, reason }
    }
}
