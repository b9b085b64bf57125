//! What tokens mean as observations.

use std::collections::BTreeSet;

use super::hint::{Hint, quoted};
use super::split::Split;
use super::tokens::Tokens;
use crate::format::text::composed;
use crate::{Alphabet, Column, Columns, Error, Result};

type Sequences<T> = Vec<Vec<Option<T>>>;
/// Each sequence, or what spoils it.
type Each<T> = Vec<Result<Vec<Option<T>>>>;
/// Why a token was refused, and what might help.
type Fault = (String, &'static [(&'static str, Hint)]);

const GAP: (&str, Hint) = ("if it stands for a gap", Hint::Missing);
const HEADER: (&str, Hint) = ("if it is a header", Hint::Table);
const DELIMITER: (&str, Hint) = ("if another character separates them", Hint::Delimiter(None));
const UNSPLIT: &[(&str, Hint)] = &[
    ("if each character is a symbol", Hint::Chars),
    DELIMITER,
    ("if the file is one sequence", Hint::Column),
];

/// A character in a token that would more likely separate two.
fn separator(token: &str) -> Option<char> {
    token.chars().find(|c| token.len() > 1 && [',', ';', '\t'].contains(c))
}

/// Whether a mark in a number might group its thousands.
fn is_grouped(token: &str, marks: &[char]) -> bool {
    let (first, rest) = token.trim_start_matches('-').split_once(marks).unwrap_or_default();
    let are_digits = |own: &str| own.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.len() == 3 && are_digits(rest)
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

    /// The distinct tokens, sorted.
    ///
    /// # Errors
    /// [`Error::Data`] if they seem to have been split at the wrong character, or [`Error::NoData`]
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
            && names.first().is_some()
            && names.iter().all(|own| own.len() > 2 && own.starts_with('"') && own.ends_with('"'))
        {
            let hints = [
                ("if the file has a header", Hint::Table),
                ("to drop them", Hint::Delimiter(Some(','))),
            ];
            return Err(settings.refusal(self.lines[0].0, "every token is in quotes", &hints));
        }
        if names.is_empty() { Err(Error::NoData) } else { Alphabet::new(names) }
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
    fn each<T>(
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

    fn refusal(&self, index: usize, position: usize, (reason, hints): Fault) -> Error {
        let place = match self.settings.columns.first() {
            Some(name) => format!("column {name:?}"),
            None => format!("position {position}"),
        };
        self.settings.refusal(self.line_of(index), format!("{place}: {reason}"), hints)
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

    /// The sequences as measurements.
    ///
    /// # Errors
    /// [`Error::Data`] for a token that is not a number within ±1e150, or for a column of numbers that
    /// was not declared as one.
    pub fn numbers(&self) -> Result<Sequences<f64>> {
        self.numbers_of_each()?.into_iter().collect()
    }

    /// The same, where a token that is no such number spoils only its own sequence, unless it may be a header.
    pub fn numbers_of_each(&self) -> Result<Each<f64>> {
        self.check_points(false)?;
        self.numeric("a number within ±1e150", |number| (number.abs() <= 1e150).then_some(number))
    }

    /// The sequences as counts.
    ///
    /// # Errors
    /// As for [`numbers`](Self::numbers), and for one that is not whole or not between 0 and 2⁵³.
    pub fn counts(&self) -> Result<Sequences<u64>> {
        self.counts_of_each()?.into_iter().collect()
    }

    /// The same, where a token that is no count spoils only its own sequence, unless it may be a header.
    pub fn counts_of_each(&self) -> Result<Each<u64>> {
        self.check_points(true)?;
        let is_count =
            |number: f64| (0.0..=2f64.powi(53)).contains(&number) && number.fract() == 0.0;
        self.numeric("a count", |number| is_count(number).then_some(number as u64))
    }

    /// Where a comma may be decimal, a point may group thousands. One that could is refused if the numbers are whole or have commas;
    /// or if some have no point and none shows that a point is decimal.
    fn check_points(&self, are_whole: bool) -> Result<()> {
        if self.settings.delimiter() != Some(';') {
            return Ok(());
        }
        let tokens = (0..self.count()).filter_map(|index| Some((index, self.token(index)?)));
        let marks: &[char] = if are_whole { &['.', ','] } else { &['.'] };
        let any = |has: fn(&str) -> bool| tokens.clone().any(|(_, token)| has(token));
        let Some((index, token)) = tokens.clone().find(|(_, token)| is_grouped(token, marks))
        else {
            return Ok(());
        };
        let is_decimal = any(|own| own.contains('.') && !is_grouped(own, &['.']))
            || !any(|own| own.parse::<i64>().is_ok());
        if are_whole || any(|own| own.contains(',')) || !is_decimal {
            let reason = format!(
                "{token:?} may have a fraction, or its thousands grouped; save numbers with no thousands separator"
            );
            return Err(Error::Data { line: self.line_of(index), reason });
        }
        Ok(())
    }

    fn numeric<T>(&self, what: &str, convert: impl Fn(f64) -> Option<T>) -> Result<Each<T>> {
        let number = |token: &str| {
            let with_point = || {
                (self.settings.delimiter() == Some(';'))
                    .then(|| token.replace(',', ".").parse().ok())?
            };
            token.parse::<f64>().ok().or_else(with_point)
        };
        let is_name = |token: &&str| number(token).is_none() && token.contains(char::is_alphabetic);
        if let Some(name) =
            self.token(0).filter(is_name).filter(|_| self.is_first && !self.settings.is_table())
        {
            return Err(self.refusal(
                0,
                0,
                (format!("{} is not {what}", quoted(name)), &[HEADER, GAP]),
            ));
        }
        // A gap that is a number is one however it is written.
        let gap = self.settings.format.missing.as_deref().and_then(number);
        let parse = |token: &str| {
            match number(token) {
            Some(own) if gap.is_some_and(|gap| gap == own || (gap.is_nan() && own.is_nan())) => Ok(None),
            own => own.and_then(&convert).map(Some).ok_or_else(|| -> Fault {
                let reason = format!("{} is not {what}", quoted(token));
                match (own, separator(token)) {
                    (Some(own), _) if !own.is_nan() => (reason, &[]),
                    (_, Some(',')) => (
                        reason + "; a number has no thousands separator, and a decimal comma only between semicolons",
                        &[("if its comma is decimal", Hint::Delimiter(Some(';'))), DELIMITER],
                    ),
                    (_, Some(own)) => (format!("{reason}, as it has {own:?} in it"), &[DELIMITER]),
                    _ => (reason, &[GAP]),
                }
            }),
        }
        };
        let each = Vec::from_iter(self.each(|_| None, parse)?);
        if each.len() > 1 && self.is_all_single() && each.iter().any(Result::is_ok) {
            self.check_for_training()?;
        }
        Ok(each)
    }

    /// The sequences as rows of some [`Columns`], whose families say what each cell is. A row of nothing but gaps is a gap, and a
    /// cell that cannot be read spoils only its own sequence.
    ///
    /// # Errors
    /// If a step has another number of tokens, and as for [`numbers`](Self::numbers) and [`counts`](Self::counts).
    pub fn rows_of_each(&self, columns: &Columns) -> Result<Each<Vec<f64>>> {
        Error::check_size("the list of value columns", columns.width(), self.width())?;
        let cells = columns.cells();
        self.zipped(f64::NAN, |at, own| match cells[at] {
            Column::Categorical(family) => {
                Ok(mapped(own.symbols_of_each(family.alphabet())?, |symbol| symbol as f64))
            }
            Column::Gaussian(_) | Column::MultivariateGaussian(_) => own.numbers_of_each(),
            _ => Ok(mapped(own.counts_of_each()?, |count| count as f64)),
        })
    }

    /// The rows of what `read` makes of each column, with `gap` for a cell that is missing.
    pub(super) fn zipped<T: Clone>(
        &self,
        gap: T,
        read: impl Fn(usize, &Tokens) -> Result<Each<T>>,
    ) -> Result<Each<Vec<T>>> {
        let mut all = Vec::from_iter(
            (0..self.len()).map(|at| Ok(vec![None; self.span(at).len() / self.width()])),
        );
        for (at, own) in (0..).map_while(|at| Some((at, self.column(at)?))) {
            for (rows, cells) in all.iter_mut().zip(read(at, &own)?) {
                match (&mut *rows, cells) {
                    (Ok(rows), Ok(cells)) => {
                        for (row, cell) in
                            rows.iter_mut().zip(cells).filter_map(|(row, cell)| Some((row, cell?)))
                        {
                            row.get_or_insert_with(|| vec![gap.clone(); self.width()])[at] = cell;
                        }
                    }
                    (Ok(_), Err(error)) => *rows = Err(error),
                    (Err(_), _) => {}
                }
            }
        }
        Ok(all)
    }
}

pub(super) fn mapped<T, U>(
    each: impl IntoIterator<Item = Result<Vec<Option<T>>>>,
    convert: fn(T) -> U,
) -> Each<U> {
    each.into_iter()
        .map(|own| Ok(own?.into_iter().map(|item| item.map(convert)).collect()))
        .collect()
}
