//! Turning tokens into observations of any kind.

use super::hint::Hint;
use super::tokens::Tokens;
use crate::{Error, Result};

pub(super) type Sequences<T> = Vec<Vec<Option<T>>>;
/// Each sequence, or what spoils it.
pub(super) type Each<T> = Vec<Result<Vec<Option<T>>>>;
/// Why a token was refused, and what might help.
pub(super) type Fault = (String, &'static [(&'static str, Hint)]);

pub(super) const GAP: (&str, Hint) = ("if it stands for a gap", Hint::Missing);
pub(super) const HEADER: (&str, Hint) = ("if it is a header", Hint::Table);
pub(super) const DELIMITER: (&str, Hint) =
    ("if another character separates them", Hint::Delimiter(None));
pub(super) const UNSPLIT: &[(&str, Hint)] = &[
    ("if each character is a symbol", Hint::Chars),
    DELIMITER,
    ("if the file is one sequence", Hint::Column),
];

/// A character in a token that would more likely separate two.
pub(super) fn separator(token: &str) -> Option<char> {
    token.chars().find(|c| token.len() > 1 && [',', ';', '\t'].contains(c))
}

impl Tokens {
    /// Whether each line is a sequence of one token, which is seldom what was meant.
    pub(super) fn is_all_single(&self) -> bool {
        self.settings.is_by_line() && !self.follows_long_line && self.count() == self.lines.len()
    }

    /// Refuses a file that would train on nonsense, as its every sequence is a single token.
    ///
    /// # Errors
    /// [`Error::Data`], with the settings that would read it.
    pub fn check_for_training(&self) -> Result<()> {
        let own = self
            .token(0)
            .and_then(separator)
            .map_or(String::new(), |own| format!(", which has {own:?} in it"));
        let reason = match () {
            () if self.is_all_single() => format!("every line is a single token{own}"),
            () if self.id(0).is_some()
                && self.settings.is_table()
                && self.len() == self.lines.len()
                && self.len() > 1 =>
            {
                "every row has an id of its own, so no sequence has two steps".into()
            }
            () => return Ok(()),
        };
        Err(self.settings.refusal(
            self.lines[0].0,
            reason,
            if self.is_all_single() { UNSPLIT } else { &[] },
        ))
    }

    /// The sequences, with each token that is not a gap put through `parse`.
    ///
    /// # Errors
    /// [`Error::Data`], with the line, the place and the reason that `parse` gave. [`Error::Shape`] if a step has several tokens:
    /// ask each [`column`](Self::column).
    pub fn parse<T>(
        &self,
        mut parse: impl FnMut(&str) -> Result<T, String>,
    ) -> Result<Sequences<T>> {
        self.each(|_| None, |token| parse(token).map(Some).map_err(|reason| (reason, &[][..])))?
            .collect()
    }

    /// The same for each sequence, where a token of one byte need not be parsed if `known` has it.
    pub(super) fn each<T>(
        &self,
        known: impl Fn(u8) -> Option<T>,
        mut parse: impl FnMut(&str) -> Result<Option<T>, Fault>,
    ) -> Result<impl Iterator<Item = Result<Vec<Option<T>>>>> {
        Error::check_size("the list of value columns", 1, self.width())?;
        Ok((0..self.len()).map(move |sequence| {
            let (tokens, bytes) = (self.span(sequence), self.text.as_bytes());
            let of_byte =
                |ends: &[u32]| (ends[1] - ends[0] == 1).then(|| known(bytes[ends[0] as usize]))?;
            let mut items: Vec<_> =
                self.bounds[tokens.start..=tokens.end].windows(2).map(of_byte).collect();
            for (position, (index, item)) in
                tokens.zip(&mut items).enumerate().filter(|(_, own)| own.1.is_none())
            {
                *item = self
                    .token(index)
                    .map_or(Ok(None), &mut parse)
                    .map_err(|fault| self.refusal(index, position, fault))?;
            }
            Ok(items)
        }))
    }

    pub(super) fn refusal(&self, index: usize, position: usize, (reason, hints): Fault) -> Error {
        let place = match self.settings.columns.first() {
            Some(name) => format!("column {name:?}"),
            None => format!("position {position}"),
        };
        self.settings.refusal(self.line_of(index), format!("{place}: {reason}"), hints)
    }
}
