//! The layouts of a data file: how a line of text splits into tokens, and joins again.

use crate::format::text::is_printable_ascii;
use crate::model::words::words;
use crate::{Error, Result};

/// Where a line splits into tokens. White space at its ends is never part of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Split {
    /// At white space.
    #[default]
    Whitespace,
    /// Each character is a token.
    Chars,
    /// At this character. White space and double quotes around a token are dropped, and so are empty
    /// fields at the end of a line. With `;`, a comma in a number is decimal.
    Delimiter(char),
}

words! {
    /// What a file's lines make up.
    #[non_exhaustive]
    Records {
        /// The lines are just what they seem, even where that is also how another format looks. Blank ones mean nothing, unless
        /// the token of a gap is empty.
        Lines = "lines",
        /// Each record has a line `>name`, and then any number of lines whose every character is a symbol.
        Fasta = "fasta",
        /// Each record has a structure, which is its sequence. A name and bases before it, and an energy after it, are optional.
        DotBracket = "dot-bracket",
    }
}

/// The layout of a data file. By default each line that is not blank is a sequence, split at white
/// space. For tables see [`Csv`](super::Csv), and for FASTA [`Reader::records`](super::Reader::records).
///
/// ```
/// let format = hpoca::DataFormat { missing: Some("?".into()), ..Default::default() };
/// assert_eq!(format.parse("3 ? 5\n1 2\n")?.counts()?[0], [Some(3), None, Some(5)]);
///
/// // One sequence, with a number on each line. `read` takes a file.
/// let column = hpoca::DataFormat { column: true, ..format };
/// assert_eq!(column.read("13\n14\n8\n".as_bytes())?.counts()?, [[Some(13), Some(14), Some(8)]]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFormat {
    /// Where lines split.
    pub split: Split,
    /// Whether the whole file is one sequence.
    pub column: bool,
    /// The token of a missing observation.
    pub missing: Option<String>,
}

impl Split {
    /// Hands each field of a line to `take`, even one that is empty. A field whose quotes do not close is handed over as an error.
    #[inline]
    pub(super) fn fields<'t>(
        self,
        line: &'t str,
        mut take: impl FnMut(Result<&'t str, &'t str>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Split::Whitespace | Split::Delimiter(' ') if is_printable_ascii(line) => {
                line.split_ascii_whitespace().map(Ok).try_for_each(take)
            }
            Split::Whitespace | Split::Delimiter(' ') => {
                line.split_whitespace().map(Ok).try_for_each(take)
            }
            Split::Chars => line.trim().split_inclusive(|_| true).map(Ok).try_for_each(take),
            Split::Delimiter(_) if line.trim().is_empty() && !line.contains('\t') => Ok(()),
            Split::Delimiter(delimiter) => {
                line.split(delimiter).map(str::trim).try_for_each(|field| {
                    take(match field.strip_prefix('"').filter(|rest| !rest.is_empty()) {
                        Some(rest) => rest.strip_suffix('"').ok_or(field),
                        None => Ok(field),
                    })
                })
            }
        }
    }
}

impl DataFormat {
    /// The text of one sequence, without its last line end.
    ///
    /// # Errors
    /// If that text would not read back as these tokens.
    pub fn join(&self, tokens: &[impl AsRef<str>]) -> Result<String> {
        let tokens: Vec<&str> = tokens.iter().map(AsRef::as_ref).collect();
        let text = match self.split {
            _ if self.column => tokens.join("\n"),
            Split::Whitespace => tokens.join(" "),
            Split::Chars => tokens.concat(),
            Split::Delimiter(delimiter) => tokens.join(&delimiter.to_string()),
        };
        let mut read = Vec::new();
        for line in text.split(['\n', '\r']) {
            self.split.fields(line, |field| {
                read.push(field.ok().filter(|field| control(field).is_none()));
                Ok(())
            })?;
        }
        match tokens.iter().enumerate().find(|&(at, &token)| read.get(at) != Some(&Some(token))) {
            None => Ok(text),
            Some((_, token)) => Err(Error::invalid(
                format!("the symbol {token:?}"),
                "it would not read back from this format",
            )),
        }
    }
}

/// The first character of a text that no data file has.
pub(super) fn control(text: &str) -> Option<char> {
    if is_printable_ascii(text) {
        None
    } else {
        text.chars().find(|c| c.is_control() && !c.is_whitespace())
    }
}
