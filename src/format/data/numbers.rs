//! Tokens as measurements and counts.

use super::hint::{Hint, quoted};
use super::tokens::Tokens;
use super::values::{DELIMITER, Each, Fault, GAP, HEADER, Sequences, separator};
use crate::{Error, Result};

const COMMAS: &str =
    "; a number has no thousands separator, and a decimal comma only between semicolons";

/// Whether a mark in a number might group its thousands.
fn is_grouped(token: &str, marks: &[char]) -> bool {
    let (first, rest) = token.trim_start_matches('-').split_once(marks).unwrap_or_default();
    let are_digits = |own: &str| own.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&first.len()) && !first.starts_with('0') && rest.len() == 3 && are_digits(rest)
}

impl Tokens {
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
        let parse = |token: &str| match number(token) {
            Some(own) if gap.is_some_and(|gap| gap == own || (gap.is_nan() && own.is_nan())) => {
                Ok(None)
            }
            own => own.and_then(&convert).map(Some).ok_or_else(|| -> Fault {
                let reason = format!("{} is not {what}", quoted(token));
                match (own, separator(token)) {
                    (Some(own), _) if !own.is_nan() => (reason, &[]),
                    (_, Some(',')) => (
                        reason + COMMAS,
                        &[("if its comma is decimal", Hint::Delimiter(Some(';'))), DELIMITER],
                    ),
                    (_, Some(own)) => (format!("{reason}, as it has {own:?} in it"), &[DELIMITER]),
                    _ => (reason, &[GAP]),
                }
            }),
        };
        let each = Vec::from_iter(self.each(|_| None, parse)?);
        if each.len() > 1 && self.is_all_single() && each.iter().any(Result::is_ok) {
            self.check_for_training()?;
        }
        Ok(each)
    }
}
