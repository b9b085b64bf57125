//! Data files: how lines of text split into tokens, and join again.

use std::io::{self, Read};

use unicode_normalization::UnicodeNormalization;

use super::Tokens;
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

/// The most bytes that a model file or a data file may have.
const MOST_BYTES: u64 = 1 << 30;

pub(super) fn read_text(reader: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    if reader.take(MOST_BYTES + 1).read_to_end(&mut bytes)? as u64 > MOST_BYTES {
        return Err(Error::invalid("the file", "it is over the limit of 1 GiB"));
    }
    let reason = "the file is not UTF-8 text (it may be UTF-16 or Latin-1); save it as UTF-8";
    Ok(String::from_utf8(bytes).map_err(|_| io::Error::new(io::ErrorKind::InvalidData, reason))?)
}

/// The one spelling of text that looks the same, such as `é` as one character or as two.
pub(super) fn composed(text: &str) -> String {
    text.nfc().collect()
}

impl DataFormat {
    /// Reads UTF-8 text and splits it.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`parse`](Self::parse).
    pub fn read(&self, reader: impl Read) -> Result<Tokens> {
        self.parse(&read_text(reader)?)
    }

    /// Splits a text, after Unicode normalisation (NFC).
    ///
    /// # Errors
    /// [`Error::Data`] for a line that cannot be split, or [`Error::NoData`] if there is no token.
    pub fn parse(&self, text: &str) -> Result<Tokens> {
        let (text, missing) = (composed(text), self.missing.as_deref().map(composed));
        let mut tokens = Tokens::new(DataFormat { missing, ..self.clone() });
        let mut fields = Vec::new();
        for (line, text) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            // Files that were joined end to end have a byte-order mark inside as well.
            let text = text.trim_start_matches('\u{feff}');
            // A spreadsheet may announce its delimiter.
            let announced = text.strip_prefix("sep=").and_then(|rest| rest.parse().ok());
            if line == 1 && announced.map(Split::Delimiter) == Some(self.split) {
                continue;
            }
            self.split_line(text, &mut fields).map_err(|reason| Error::Data { line, reason })?;
            tokens.push_line(line, &fields);
        }
        if tokens.lines() == 0 { Err(Error::NoData) } else { Ok(tokens) }
    }

    fn split_line<'t>(&self, line: &'t str, fields: &mut Vec<&'t str>) -> Result<(), String> {
        fields.clear();
        if let Some(control) = line.chars().find(|c| c.is_control() && !c.is_whitespace()) {
            return Err(format!(
                "it has the control character {control:?}; if the file is UTF-16, save it as UTF-8"
            ));
        }
        match self.split {
            Split::Whitespace | Split::Delimiter(' ') => fields.extend(line.split_whitespace()),
            Split::Chars => fields.extend(line.trim().split_inclusive(|_| true)),
            Split::Delimiter(_) if line.trim().is_empty() && !line.contains('\t') => {}
            Split::Delimiter(delimiter) => {
                for field in line.split(delimiter).map(str::trim) {
                    let quoted = field.strip_prefix('"').filter(|rest| !rest.is_empty());
                    let unclosed =
                        || format!("the quotes of {field:?} do not close before a delimiter");
                    fields.push(match quoted {
                        Some(rest) => rest.strip_suffix('"').ok_or_else(unclosed)?,
                        None => field,
                    });
                }
                if self.missing.as_deref() != Some("") {
                    fields.truncate(
                        fields.iter().rposition(|f| !f.is_empty()).map_or(0, |at| at + 1),
                    );
                    if let Some(at) = fields.iter().position(|field| field.is_empty()) {
                        return Err(format!(
                            "position {at} is empty; if that is a gap, pass --missing ''"
                        ));
                    }
                }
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
        let (mut read, mut fields) = (Vec::new(), Vec::new());
        for line in text.split(['\n', '\r']) {
            let _ = self.split_line(line, &mut fields);
            read.append(&mut fields);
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
