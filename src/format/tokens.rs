//! A data file's tokens, and their meaning as observations.

use std::collections::BTreeSet;
use std::ops::Range;

use super::text::{DataFormat, Split, composed, is_printable_ascii, too_large};
use crate::{Alphabet, Error, Limits, Result};

/// A data file split into tokens, which remember their lines. Its errors name the command line's
/// options, each of which is a field of [`DataFormat`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tokens {
    format: DataFormat,
    /// All tokens, end to end.
    text: String,
    /// Where each token starts in `text`, and where the last one ends.
    bounds: Vec<u32>,
    /// The number of each line that has tokens, and the index of its first.
    lines: Vec<(usize, usize)>,
    /// Whether an earlier batch of the file had a line of several tokens.
    follows_long_line: bool,
}

/// What a token takes here, as an observation, and in the corpus of a query; and the same for a sequence.
const TOKEN_BYTES: usize = 24;
const SEQUENCE_BYTES: usize = 128;

const OPTIONS: &str = "pass --chars if each character is a symbol, --delimiter to split at another \
                       character, or --column if the file is one sequence";

impl Tokens {
    pub(super) fn new(format: DataFormat) -> Self {
        let (text, bounds, lines) = (String::new(), vec![0], Vec::new());
        Tokens { format, text, bounds, lines, follows_long_line: false }
    }

    pub(super) fn format(&self) -> &DataFormat {
        &self.format
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    /// Notes what an earlier batch showed of the file.
    pub(super) fn continue_from(&mut self, earlier: &Tokens) {
        self.follows_long_line = !earlier.is_all_single();
    }

    /// Adds the tokens of a line, unless they would not fit in memory once they are observations.
    pub(super) fn push_line(&mut self, line: usize, text: &str, limits: &Limits) -> Result<()> {
        let Tokens { format, text: all, bounds, lines, .. } = self;
        let (first, line_bytes) =
            (bounds.len() - 1, if format.column { 16 } else { SEQUENCE_BYTES });
        let bytes =
            |text: usize, tokens: usize| text + TOKEN_BYTES * tokens + line_bytes * lines.len();
        let end = |all: &str| u32::try_from(all.len()).map_err(|_| too_large());
        if format.split == Split::Chars && is_printable_ascii(text) {
            let (text, start) = (text.trim(), end(all)?);
            limits.allow_bytes(bytes(all.len() + text.len(), bounds.len() + text.len()) as f64)?;
            all.push_str(text);
            bounds.extend((start..end(all)?).map(|before| before + 1));
        } else {
            format.split_line(line, text, |token| {
                // Most tokens are a byte or two, for which a call to copy them would cost more than the rest.
                match token.as_bytes() {
                    &[byte] => all.push(char::from(byte)),
                    _ => all.push_str(token),
                }
                bounds.push(end(all)?);
                let bytes = bytes(all.len(), bounds.len());
                if bytes > limits.memory { limits.allow_bytes(bytes as f64) } else { Ok(()) }
            })?;
        }
        lines.extend((bounds.len() - 1 > first).then_some((line, first)));
        Ok(())
    }

    fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    /// A token, unless it stands for a gap.
    fn token(&self, index: usize) -> Option<&str> {
        let token = &self.text[self.bounds[index] as usize..self.bounds[index + 1] as usize];
        (Some(token) != self.format.missing.as_deref()).then_some(token)
    }

    /// The tokens of each sequence.
    fn sequences(&self) -> impl Iterator<Item = Range<usize>> {
        let lines = &self.lines[..if self.format.column { 1 } else { self.lines.len() }];
        let first = |line: usize| lines.get(line).map_or(self.count(), |&(_, first)| first);
        (0..lines.len()).map(move |line| first(line)..first(line + 1))
    }

    fn line_of(&self, index: usize) -> usize {
        self.lines[self.lines.partition_point(|&(_, first)| first <= index) - 1].0
    }

    /// The line, counting from 1, that holds a position of a sequence.
    pub fn line(&self, sequence: usize, position: usize) -> Option<usize> {
        let &(line, first) = self.lines.get(sequence)?;
        Some(if position == 0 { line } else { self.line_of(first.saturating_add(position)) })
    }

    /// Whether each line is a sequence of one token, which is seldom what was meant.
    fn is_all_single(&self) -> bool {
        !self.format.column && !self.follows_long_line && self.count() == self.lines.len()
    }

    /// Refuses a file that would train on nonsense, as its every sequence is a single token.
    ///
    /// # Errors
    /// [`Error::Data`], with the options that would read it.
    pub fn check_for_training(&self) -> Result<()> {
        if self.is_all_single() {
            let reason = format!("every line is a single token; {OPTIONS}");
            return Err(Error::Data { line: self.lines[0].0, reason });
        }
        Ok(())
    }

    /// The distinct tokens, sorted.
    ///
    /// # Errors
    /// [`Error::Data`] if they seem to have been split at the wrong character, or [`Error::NoData`]
    /// if all are gaps.
    pub fn alphabet(&self) -> Result<Alphabet> {
        let mut names = BTreeSet::new();
        for (index, token) in (0..self.count()).filter_map(|i| Some((i, self.token(i)?))) {
            if names.insert(token) && self.format.split == Split::Whitespace && is_unsplit(token) {
                let reason = format!(
                    "{token:?} has a comma or a semicolon; pass that as --delimiter, \
                     or --delimiter ' ' if it is part of the symbol"
                );
                return Err(Error::Data { line: self.line_of(index), reason });
            }
        }
        if names.is_empty() { Err(Error::NoData) } else { Alphabet::new(names) }
    }

    /// The sequences, with each token that is not a gap put through `parse`.
    ///
    /// # Errors
    /// [`Error::Data`], with the line, the position and the reason that `parse` gave.
    pub fn parse<T>(
        &self,
        mut parse: impl FnMut(&str) -> Result<T, String>,
    ) -> Result<Vec<Vec<Option<T>>>> {
        self.observations(|_| None, &mut parse)
    }

    /// The same, where a token of one byte need not be parsed if `known` has it.
    fn observations<T>(
        &self,
        known: impl Fn(u8) -> Option<T>,
        parse: &mut impl FnMut(&str) -> Result<T, String>,
    ) -> Result<Vec<Vec<Option<T>>>> {
        let sequence = |tokens: Range<usize>| {
            let of_byte = |ends: &[u32]| {
                (ends[1] - ends[0] == 1).then(|| known(self.text.as_bytes()[ends[0] as usize]))?
            };
            let mut sequence: Vec<_> =
                self.bounds[tokens.start..=tokens.end].windows(2).map(of_byte).collect();
            for (position, (index, item)) in
                tokens.zip(&mut sequence).enumerate().filter(|(_, own)| own.1.is_none())
            {
                *item = self.token(index).map(&mut *parse).transpose().map_err(|reason| {
                    Error::Data {
                        line: self.line_of(index),
                        reason: format!("position {position}: {reason}"),
                    }
                })?;
            }
            Ok(sequence)
        };
        self.sequences().map(sequence).collect()
    }

    /// The sequences as symbols of an alphabet.
    ///
    /// # Errors
    /// [`Error::Data`] for a token that is not in it.
    pub fn symbols(&self, alphabet: &Alphabet) -> Result<Vec<Vec<Option<usize>>>> {
        let names = alphabet.names().iter().map(|name| composed(name));
        let alphabet = Alphabet::of("the alphabet, after Unicode normalisation", names)?;
        let of_bytes: [_; 256] = std::array::from_fn(|byte| {
            let name = char::from(byte as u8).to_string();
            alphabet.index(&name).filter(|_| self.format.missing != Some(name))
        });
        self.observations(|byte| of_bytes[usize::from(byte)], &mut |token| {
            alphabet.index(token).ok_or_else(|| {
                let hint = match () {
                    () if is_unsplit(token) => {
                        "if commas or semicolons separate symbols, pass --delimiter"
                    }
                    () if self.is_all_single() => OPTIONS,
                    () => "if it stands for a gap, pass it as --missing",
                };
                format!("{} is not in the model's alphabet; {hint}", quoted(token))
            })
        })
    }

    /// The sequences as measurements.
    ///
    /// # Errors
    /// [`Error::Data`] for a token that is not a number within ±1e150, or for a column of numbers that
    /// was not declared as one.
    pub fn numbers(&self) -> Result<Vec<Vec<Option<f64>>>> {
        self.numeric("a number within ±1e150", |number| (number.abs() <= 1e150).then_some(number))
    }

    /// The sequences as counts.
    ///
    /// # Errors
    /// As for [`numbers`](Self::numbers), and for one that is not whole or not between 0 and 2⁵³.
    pub fn counts(&self) -> Result<Vec<Vec<Option<u64>>>> {
        let is_count =
            |number: f64| (0.0..=2f64.powi(53)).contains(&number) && number.fract() == 0.0;
        self.numeric("a count", |number| is_count(number).then_some(number as u64))
    }

    fn numeric<T>(
        &self,
        what: &str,
        convert: impl Fn(f64) -> Option<T>,
    ) -> Result<Vec<Vec<Option<T>>>> {
        let mut is_first = true;
        let sequences = self.parse(|token| {
            let (number, was_first) = (token.parse::<f64>().ok(), std::mem::take(&mut is_first));
            number.and_then(&convert).ok_or_else(|| {
                let hint = match number {
                    Some(number) if !number.is_nan() => "",
                    _ if was_first && token.contains(char::is_alphabetic) => {
                        "; if it is a header, remove that line, and if it stands for a gap, pass it as --missing"
                    }
                    _ if is_unsplit(token) => {
                        "; write a decimal comma as a point, with no thousands separator, or pass \
                         --delimiter if that character separates values"
                    }
                    _ => "; if it stands for a gap, pass it as --missing",
                };
                format!("{} is not {what}{hint}", quoted(token))
            })
        })?;
        if sequences.len() > 1 {
            self.check_for_training()?;
        }
        Ok(sequences)
    }
}

fn is_unsplit(token: &str) -> bool {
    token.len() > 1 && token.contains([',', ';'])
}

/// A token for a message, cut short if it is long.
fn quoted(token: &str) -> String {
    match token.char_indices().nth(40) {
        Some((end, _)) => format!("{:?}...", &token[..end]),
        None => format!("{token:?}"),
    }
}
