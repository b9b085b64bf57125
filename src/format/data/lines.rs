//! Files in which each line is a sequence, or a part of the only one.

use std::ops::Range;

use super::hint::{AS_THEY_ARE, Hint, quoted};
use super::settings::Settings;
use super::split::Split;
use super::start::Start;
use super::tokens::Tokens;
use crate::Result;

#[derive(Debug, Default)]
pub(super) struct Lines {
    /// The lines that have had tokens, and the number of the first.
    count: usize,
    first: usize,
    /// What its first lines suggest.
    start: Start,
    /// The fields of the first, and whether any line has had another number.
    fields: usize,
    is_ragged: bool,
    /// The most tokens of a line.
    widest: usize,
    /// The blank lines since the last that had tokens.
    blanks: Range<usize>,
}

/// Hands each token of a line to `take`, and gives their number.
#[inline]
fn split<'t>(
    settings: &Settings,
    (line, text): (usize, &'t str),
    mut take: impl FnMut(usize, &'t str) -> Result<()>,
) -> Result<usize> {
    let (mut count, mut has_empty) = (0, false);
    let are_gaps = settings.format.missing.as_deref() == Some("");
    settings.format.split.fields(text, |field| match field {
        Ok("") if !are_gaps => {
            has_empty = true;
            Ok(())
        }
        Ok(_) if has_empty => {
            let hints =
                [("if that is a gap", Hint::Blank), ("if the file has a header", Hint::Table)];
            Err(settings.refusal(line, format!("position {count} is empty"), &hints))
        }
        Ok(field) => {
            count += 1;
            take(count - 1, field)
        }
        Err(field) => {
            let reason = format!("the quotes of {} do not close before a delimiter", quoted(field));
            Err(settings.refusal(line, reason, &[("if the file has a header", Hint::Table)]))
        }
    })?;
    Ok(count)
}

impl Lines {
    pub fn take(
        &mut self,
        settings: &Settings,
        (line, text): (usize, &str),
        tokens: &mut Tokens,
    ) -> Result<()> {
        let (format, text_only) = (&settings.format, text.trim());
        if settings.records.is_none() && !text_only.is_empty() {
            self.start.check(settings, line, text_only)?;
        }
        let may_have_cells = settings.field.is_some() || format.missing.as_deref() == Some("");
        if may_have_cells
            && format.split == Split::Whitespace
            && text.contains('\t')
            && !text_only.is_empty()
            && text.split('\t').any(|cell| cell.is_empty())
        {
            let hint = ("to keep its place", Hint::Delimiter(Some('\t')));
            return Err(settings.refusal(line, "it has an empty cell beside a tab", &[hint]));
        }
        let is_blank = match format.column {
            true => !self.note_in_column(settings, (line, text), tokens)?,
            false => format.split == Split::Chars && text_only.is_empty(),
        };
        if is_blank {
            return Ok(());
        }
        let mut is_open = false;
        let mut open = |tokens: &mut Tokens| {
            if !std::mem::replace(&mut is_open, true) {
                if format.column {
                    tokens.resume(line, None)
                } else {
                    tokens.begin(line, None)
                }
                tokens.open(line);
            }
        };
        if format.split == Split::Chars && settings.field.is_none() {
            open(tokens);
            tokens.push_chars(text_only)?;
        } else {
            split(settings, (line, text), |at, token| {
                open(tokens);
                if settings.field.is_none_or(|field| field == at) {
                    tokens.push(token)
                } else {
                    Ok(())
                }
            })?;
        }
        self.count += usize::from(is_open);
        if settings.is_live { self.finish(settings) } else { Ok(()) }
    }

    /// Gives whether a line of a column has tokens. They are counted before they are taken, as what the blank lines before them mean
    /// depends on their number.
    fn note_in_column(
        &mut self,
        settings: &Settings,
        (line, text): (usize, &str),
        tokens: &mut Tokens,
    ) -> Result<bool> {
        let count = split(settings, (line, text), |_, _| Ok(()))?;
        if count > 0 {
            self.note_fields(settings, (line, text), count)?;
        } else {
            self.blanks = if self.blanks.is_empty() { line } else { self.blanks.start }..line + 1;
        }
        let is_live_gap = settings.is_live && settings.format.missing.is_some() && self.count > 0;
        if count > 0 || is_live_gap {
            self.settle_blanks(settings, tokens)?;
        }
        Ok(count > 0)
    }

    fn note_fields(
        &mut self,
        settings: &Settings,
        (line, text): (usize, &str),
        tokens: usize,
    ) -> Result<()> {
        // A spreadsheet's row has all its delimiters, whatever cells are empty.
        let delimiter = settings.delimiter().filter(|&own| own != ' ').unwrap_or('\t');
        let fields = tokens.max(1 + text.matches(delimiter).count());
        if self.count == 0 {
            (self.first, self.fields) = (line, fields);
        }
        self.is_ragged |= fields != self.fields && tokens != self.fields;
        let Some(field) = settings.field else {
            self.widest = self.widest.max(tokens);
            return Ok(());
        };
        if self.is_ragged || field >= tokens || tokens < self.widest {
            let reason =
                format!("its number of fields is {tokens}, and not {}", self.fields.max(field + 1));
            let hint = match settings.delimiter() {
                Some(_) => ("if an empty one is a gap", Hint::Blank),
                None => ("if a character separates them", Hint::Delimiter(None)),
            };
            return Err(settings.refusal(line, reason, &[hint]));
        }
        self.widest = tokens;
        Ok(())
    }

    /// Among lines of one token, a blank one may be an empty cell, and to skip it would shift time.
    fn settle_blanks(&mut self, settings: &Settings, tokens: &mut Tokens) -> Result<()> {
        let (blanks, missing) =
            (std::mem::take(&mut self.blanks), settings.format.missing.as_deref());
        let are_cells = self.widest == 1 || settings.field.is_some();
        let are_gaps = match (missing, settings.records) {
            _ if blanks.is_empty() => false,
            (Some(""), _) if are_cells => true,
            (_, Some(_)) => false,
            (Some(_), None) if are_cells => true,
            (None, None) if !are_cells || self.count == 0 => false,
            _ => {
                let hints =
                    [("if it is a gap", Hint::Blank), ("if blank lines mean nothing", AS_THEY_ARE)];
                return Err(settings.refusal(blanks.start, "it is blank", &hints));
            }
        };
        blanks.filter(|_| are_gaps).try_for_each(|line| tokens.push_gap(line))
    }

    /// Refuses a table that would be read row after row as one sequence.
    pub fn finish(&self, settings: &Settings) -> Result<()> {
        let is_open = settings.records.is_none()
            && settings.field.is_none()
            && settings.format.split != Split::Chars;
        if is_open && self.count > 1 && self.widest > 1 && !self.is_ragged {
            let hints = [
                ("if it has a header", Hint::Table),
                ("to take one field of each line", Hint::Field),
                ("if all of them are one sequence", AS_THEY_ARE),
            ];
            let so_far = if settings.is_live { " so far" } else { "" };
            let reason = format!("every line{so_far} has {} fields, as a table does", self.fields);
            return Err(settings.refusal(self.first, reason, &hints));
        }
        Ok(())
    }
}
