//! Data files: how lines of text split into tokens, and join again.

use std::borrow::Cow;
use std::io;

use unicode_normalization::UnicodeNormalization;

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
    /// fields at the end of a line.
    Delimiter(char),
}

/// The layout of a data file. By default each line that is not blank is a sequence, split at white
/// space.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DataFormat {
    /// Where lines split.
    pub split: Split,
    /// Whether the whole file is one sequence.
    pub column: bool,
    /// The token of a missing observation.
    pub missing: Option<String>,
}

/// The most bytes of a model file, or of as much of a data file as is held at once.
pub(super) const MOST_BYTES: u64 = 1 << 30;

pub(super) fn too_large() -> Error {
    Error::invalid("the file", "it is over the limit of 1 GiB")
}

pub(super) fn to_text(bytes: Vec<u8>) -> Result<String> {
    let reason = "the file is not UTF-8 text (it may be UTF-16 or Latin-1); save it as UTF-8";
    Ok(String::from_utf8(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidData, reason))?)
}

/// The one spelling of text that looks the same, such as `é` as one character or as two.
pub(super) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

pub(super) fn is_printable_ascii(text: &str) -> bool {
    // With no early exit, this loop is vectorised.
    text.bytes().fold(true, |all, byte| all & (b' '..=b'~').contains(&byte))
}

impl DataFormat {
    /// Hands each token of a line to `take`. The line's `number` is for errors.
    pub(super) fn split_line<'t>(
        &self,
        number: usize,
        line: &'t str,
        mut take: impl FnMut(&'t str) -> Result<()>,
    ) -> Result<()> {
        let refusal = |reason: String| Error::Data { line: number, reason };
        let is_plain = is_printable_ascii(line);
        if !is_plain
            && let Some(control) = line.chars().find(|c| c.is_control() && !c.is_whitespace())
        {
            return Err(refusal(format!(
                "it has the control character {control:?}; if the file is UTF-16, save it as UTF-8"
            )));
        }
        let delimiter = match self.split {
            Split::Whitespace | Split::Delimiter(' ') if is_plain => {
                return line.split_ascii_whitespace().try_for_each(take);
            }
            Split::Whitespace | Split::Delimiter(' ') => {
                return line.split_whitespace().try_for_each(take);
            }
            Split::Chars => return line.trim().split_inclusive(|_| true).try_for_each(take),
            Split::Delimiter(_) if line.trim().is_empty() && !line.contains('\t') => return Ok(()),
            Split::Delimiter(delimiter) => delimiter,
        };
        let mut first_empty = None;
        for (position, field) in line.split(delimiter).map(str::trim).enumerate() {
            let unclosed =
                || refusal(format!("the quotes of {field:?} do not close before a delimiter"));
            let field = match field.strip_prefix('"').filter(|rest| !rest.is_empty()) {
                Some(rest) => rest.strip_suffix('"').ok_or_else(unclosed)?,
                None => field,
            };
            if field.is_empty() && self.missing.as_deref() != Some("") {
                first_empty.get_or_insert(position);
            } else if let Some(at) = first_empty {
                return Err(refusal(format!(
                    "position {at} is empty; if that is a gap, pass --missing ''"
                )));
            } else {
                take(field)?;
            }
        }
        Ok(())
    }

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
            // A line that cannot be split shows as a token that is not read back.
            let _ = self.split_line(0, line, |token| {
                read.push(token);
                Ok(())
            });
        }
        match tokens.iter().enumerate().find(|&(at, token)| read.get(at) != Some(token)) {
            None => Ok(text),
            Some((_, token)) => Err(Error::invalid(
                format!("the symbol {token:?}"),
                "it would not read back from this format; try --delimiter or --json",
            )),
        }
    }
}
