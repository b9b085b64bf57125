//! FASTA and dot-bracket files, in which a sequence is a record of several lines.

use super::hint::quoted;
use super::settings::Settings;
use super::split::Records;
use super::tokens::Tokens;
use crate::{Error, Result};

const MARKS: &str = ".()[]{}<>";

pub(super) fn is_comment(text: &str) -> bool {
    text.starts_with([';', '#'])
}

/// Letters, with any gaps of an alignment.
pub(super) fn is_bases(text: &str) -> bool {
    text.contains(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphabetic() || " \t.-_~*&".contains(c))
}

pub(super) fn is_structure(word: &str) -> bool {
    word.chars().all(|c| MARKS.contains(c))
}

/// A line without an energy such as `( -1.20)` at its end.
pub(super) fn without_energy(text: &str) -> &str {
    let is_number =
        |own: &str| own.contains(|c: char| c.is_ascii_digit()) && own.trim().parse::<f64>().is_ok();
    let enclosed = text.strip_suffix([')', ']']).and_then(|rest| rest.rsplit_once(['(', '[']));
    match [enclosed, text.rsplit_once(char::is_whitespace)]
        .into_iter()
        .flatten()
        .find(|(_, own)| is_number(own))
    {
        Some((structure, _)) => structure.trim_end(),
        None => text,
    }
}

/// The record that is being read.
#[derive(Debug, Default)]
pub(super) struct Record {
    /// Its first line; 0 before the first record.
    line: usize,
    name: Option<String>,
    bases: usize,
    has_energy: bool,
    /// Its sequence, the number of symbols in that, and each of its lines with where it ends.
    text: String,
    length: usize,
    lines: Vec<(usize, usize)>,
}

impl Record {
    pub fn take(
        &mut self,
        settings: &Settings,
        (line, text): (usize, &str),
        tokens: &mut Tokens,
    ) -> Result<()> {
        let (text, is_fasta) = (text.trim(), settings.records == Some(Records::Fasta));
        let refusal =
            |reason: &str| Err(Error::Data { line, reason: format!("{} {reason}", quoted(text)) });
        if text.is_empty() || is_comment(text) {
            return Ok(());
        }
        // A wrapped structure may have a line that starts with a closing bracket.
        let goes_on = (1..self.bases).contains(&self.length) && is_structure(without_energy(text));
        if let Some(title) = text.strip_prefix('>').filter(|_| !goes_on) {
            self.finish(tokens)?;
            (self.line, self.name) = (line, title.split_whitespace().next().map(Into::into));
            return Ok(());
        }
        if is_fasta {
            // Only a line that is not all letters can be at fault.
            let is_plain = text.bytes().fold(true, |all, byte| all & byte.is_ascii_alphabetic());
            let has_number = || {
                text.contains(char::is_whitespace) && text.contains(|c: char| c.is_ascii_digit())
            };
            return match () {
                () if self.line == 0 => {
                    refusal("comes before any name; a FASTA record starts with `>`")
                }
                () if is_plain => self.add(line, text),
                () if text.contains('>') => {
                    refusal("has a name inside it; a line's end may be lost")
                }
                () if text.contains('(')
                    && self.lines.first().is_some_and(|first| is_bases(&self.text[..first.1])) =>
                {
                    refusal("is a structure after bases, so the file is dot-bracket and not FASTA")
                }
                () if has_number() || text.contains([',', '"', '/']) => {
                    refusal("has numbers or separators among its symbols")
                }
                () => self.add(line, text),
            };
        }
        let is_under_way = (1..self.bases).contains(&self.length);
        let (structure, are_bases) =
            (without_energy(text), is_bases(text) && !(is_under_way && text.contains('.')));
        // With no names, a record ends where its structure does. With them, bases and structure may be wrapped in turns.
        let is_whole = self.has_energy || (self.length > 0 && !is_under_way && self.name.is_none());
        if self.line == 0 || (is_whole && (are_bases || (self.bases == 0 && self.name.is_none()))) {
            self.finish(tokens)?;
            self.line = line;
        }
        let is_mark =
            |c: char| MARKS.contains(c) || c.is_ascii_alphabetic() || ",:_-~&|+".contains(c);
        match () {
            () if are_bases => self.bases += text.split_whitespace().flat_map(str::chars).count(),
            () if self.has_energy || (self.bases > 0 && self.length == self.bases) => {
                return refusal("comes after the record's structure, and a record has only one");
            }
            () if structure.is_empty() || !structure.chars().all(is_mark) => {
                return refusal("is neither bases nor a structure with its energy");
            }
            () => self.add(line, structure)?,
        }
        self.has_energy = !are_bases && structure.len() < text.len();
        Ok(())
    }

    fn add(&mut self, line: usize, text: &str) -> Result<()> {
        let before = self.text.len();
        match text.is_ascii() && !text.bytes().fold(false, |any, byte| any | (byte <= b' ')) {
            true => self.text.push_str(text),
            false => self.text.extend(text.split_whitespace()),
        }
        self.length += self.text[before..].chars().count();
        self.lines.push((line, self.text.len()));
        Ok(())
    }

    /// Hands over the record, if there is one.
    pub fn finish(&mut self, tokens: &mut Tokens) -> Result<()> {
        let Record { line, name, bases, text, length, lines, .. } = std::mem::take(self);
        let reason = match () {
            () if line == 0 => return Ok(()),
            () if length == 0 && bases == 0 => "the record has no sequence".into(),
            () if length == 0 => {
                "the record has bases and no structure, as one of FASTA does".into()
            }
            () if bases > 0 && bases != length => {
                format!("the record has {bases} bases, and a structure of {length}")
            }
            () if tokens.settings.records == Some(Records::DotBracket)
                && text.matches(char::is_uppercase).count()
                    != text.matches(char::is_lowercase).count() =>
            {
                "the letters in the record's structure do not pair, as those of a pseudoknot do"
                    .into()
            }
            () => {
                tokens.begin(line, name.as_deref());
                let mut start = 0;
                return lines.into_iter().try_for_each(|(line, end)| {
                    tokens.open(line);
                    tokens.push_chars(&text[std::mem::replace(&mut start, end)..end])
                });
            }
        };
        Err(Error::Data { line, reason })
    }
}
