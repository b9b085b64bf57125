//! Tokens as symbols.

use std::collections::BTreeSet;

use super::hint::{AS_THEY_ARE, Hint, quoted};
use super::split::Split;
use super::tokens::Tokens;
use super::values::{DELIMITER, Each, Fault, GAP, HEADER, Sequences, UNSPLIT, separator};
use crate::format::text::composed;
use crate::{Alphabet, Error, Result};

impl Tokens {
    /// The distinct tokens, sorted.
    ///
    /// # Errors
    /// [`Error::Data`] if they seem to have been split at the wrong character or to be numbers under a header, or [`Error::NoData`]
    /// if all are gaps.
    pub fn alphabet(&self) -> Result<Alphabet> {
        let (settings, mut names, mut is_seen) = (&self.settings, BTreeSet::new(), [false; 128]);
        let is_open = settings.format.split == Split::Whitespace && !settings.is_table();
        for (index, token) in (0..self.count()).filter_map(|i| Some((i, self.token(i)?))) {
            let is_old = token.len() == 1
                && std::mem::replace(&mut is_seen[usize::from(token.as_bytes()[0])], true);
            if !is_old
                && names.insert(token)
                && is_open
                && let Some(own) = separator(token)
            {
                let hints = [
                    ("if the file has a header", Hint::Table),
                    ("if that separates symbols", Hint::Delimiter(Some(own))),
                    ("if it is part of the symbol", Hint::Delimiter(Some(' '))),
                ];
                let reason = format!("{} has a comma or a semicolon", quoted(token));
                return Err(settings.refusal(self.line_of(index), reason, &hints));
            }
        }
        if is_open
            && settings.records.is_none()
            && names.first().is_some()
            && names.iter().all(|own| own.len() > 2 && own.starts_with('"') && own.ends_with('"'))
        {
            let hints = [
                ("if the file has a header", Hint::Table),
                ("to drop them", Hint::Delimiter(Some(','))),
            ];
            return Err(settings.refusal(self.lines[0].0, "every token is in quotes", &hints));
        }
        self.check_header()?;
        if names.is_empty() { Err(Error::NoData) } else { Alphabet::new(names) }
    }

    /// Refuses a first line of words above lines of nothing but numbers.
    fn check_header(&self) -> Result<()> {
        let is_number = |index: usize| {
            self.token(index).is_none_or(|own| own.replace(',', ".").parse::<f64>().is_ok())
        };
        let is_word = |index: usize| {
            !is_number(index)
                && self.token(index).is_some_and(|own| own.contains(char::is_alphabetic))
        };
        let is_open = self.settings.records.is_none()
            && !self.settings.is_table()
            && self.settings.format.split != Split::Chars;
        match self.lines[..] {
            [(line, _), (_, next), _, ..]
                if is_open && (0..next).all(is_word) && (next..self.count()).all(is_number) =>
            {
                let hints = [HEADER, ("if it is a sequence like any other", AS_THEY_ARE)];
                Err(self.settings.refusal(
                    line,
                    "it has words, and all other lines have numbers",
                    &hints,
                ))
            }
            _ => Ok(()),
        }
    }

    /// The sequences as symbols of an alphabet.
    ///
    /// # Errors
    /// [`Error::Data`] for a token that is not in it.
    pub fn symbols(&self, alphabet: &Alphabet) -> Result<Sequences<usize>> {
        self.symbols_of_each(alphabet)?.into_iter().collect()
    }

    /// The same, where a token that is not in the alphabet spoils only its own sequence.
    ///
    /// # Errors
    /// If two of the alphabet's names are the same after Unicode normalisation, or a step has several tokens.
    pub fn symbols_of_each(&self, alphabet: &Alphabet) -> Result<Each<usize>> {
        let names = alphabet.names().iter().map(|name| composed(name));
        let alphabet = Alphabet::of("the alphabet, after Unicode normalisation", names)?;
        let of_bytes: [_; 128] = std::array::from_fn(|byte| {
            let name = char::from(byte as u8).to_string();
            alphabet.index(&name).filter(|_| self.settings.format.missing != Some(name))
        });
        let unknown = |token: &str| -> Fault {
            let hints: &[_] = match () {
                () if separator(token).is_some() && !self.settings.is_table() => {
                    &[HEADER, DELIMITER]
                }
                () if self.is_all_single() => UNSPLIT,
                () => &[GAP],
            };
            let spellings = [
                token.to_uppercase(),
                token.to_lowercase(),
                token.trim_matches('"').into(),
                token.trim_end_matches(".0").into(),
            ];
            let reason = format!("{} is not in the model's alphabet", quoted(token));
            match spellings.iter().find(|own| alphabet.index(own).is_some()) {
                Some(near) => (format!("{reason}, which has {}", quoted(near)), &[]),
                None => (reason, hints),
            }
        };
        let each = self.each(
            |byte| of_bytes[usize::from(byte & 127)],
            |token| alphabet.index(token).map(Some).ok_or_else(|| unknown(token)),
        )?;
        Ok(each.collect())
    }
}
