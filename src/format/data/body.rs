//! The rows of a table, each of which is a step.

use super::hint::Hint;
use super::settings::Settings;
use super::tokens::Tokens;
use crate::{Error, Result};

/// What comes after the header.
#[derive(Debug)]
pub(super) struct Body {
    /// Without any empty cells at its end.
    pub header: Vec<String>,
    columns: Vec<usize>,
    id: Option<usize>,
    /// The cells of the first row.
    width: Option<usize>,
    /// The columns that are not read, and look like times so far, each with its last number.
    clocks: Vec<(usize, f64)>,
    /// The lines of the empty rows since the last that was not.
    empty: Vec<usize>,
    /// The rows so far, and those whose first cell begins with a digit, as a time does.
    rows: usize,
    timed: usize,
    /// The line of the first row, if it has neither a time nor a value; and that from which the last rows look like notes.
    units: Option<usize>,
    pub footer: Option<usize>,
}

impl Body {
    /// From the header, and the places in it of the value columns and then of any id.
    pub fn new(settings: &Settings, cells: &[&str], mut columns: Vec<usize>) -> Self {
        let named = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        Body {
            header: cells[..named].iter().map(|&cell| cell.into()).collect(),
            clocks: (0..named)
                .filter(|at| !columns.contains(at) && settings.id.is_none())
                .map(|at| (at, f64::MIN))
                .collect(),
            id: settings.id.as_ref().and_then(|_| columns.pop()),
            columns,
            width: None,
            empty: Vec::new(),
            rows: 0,
            timed: 0,
            units: None,
            footer: None,
        }
    }

    pub fn row(
        &mut self,
        settings: &Settings,
        (line, cells): (usize, &[&str]),
        tokens: &mut Tokens,
    ) -> Result<()> {
        if cells.iter().all(|cell| cell.is_empty()) {
            let (is_row, is_asked) = (
                cells.len().max(1) >= self.header.len(),
                settings.format.missing.as_deref() == Some(""),
            );
            self.empty.extend((self.id.is_none() && (is_row || is_asked)).then_some(line));
            return if settings.is_live && self.clocks.is_empty() {
                self.add_empty(tokens)
            } else {
                Ok(())
            };
        }
        self.check(settings, line, cells)?;
        let follows_times = self.clocks.first().is_some_and(|&(at, _)| at == 0) && self.timed > 1;
        self.clocks.retain_mut(|(at, last)| match cells[*at].replace(',', ".").parse::<f64>() {
            Ok(number) => std::mem::replace(last, number) <= number,
            Err(_) => cells[*at].contains(|c: char| c.is_ascii_digit()),
        });
        self.add_empty(tokens)?;
        self.note_labels(line, cells, follows_times)?;
        tokens.resume(line, self.id.map(|at| cells[at]));
        tokens.open(line);
        self.columns
            .iter()
            .try_for_each(|&at| tokens.push(if cells[at] == "NA" { "" } else { cells[at] }))
    }

    /// Looks for rows that are no steps, by their first cells. Those of all earlier rows may be times.
    fn note_labels(&mut self, line: usize, cells: &[&str], follows_times: bool) -> Result<()> {
        if self.columns.contains(&0) {
            self.rows += 1;
            return Ok(());
        }
        let is_timed = self.id != Some(0)
            && cells[0].trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
        if let Some(line) = self.units.take().filter(|_| is_timed) {
            return Err(Error::Data {
                line,
                reason: "it looks like units, or a part of the header; remove it".into(),
            });
        }
        let is_bare = self.columns.iter().all(|&at| cells[at].is_empty());
        let label = cells[0].trim_end_matches(':');
        let is_total =
            ["total", "totals", "grand total"].iter().any(|word| label.eq_ignore_ascii_case(word));
        let is_note = match self.footer {
            _ if is_timed => false,
            Some(_) => is_bare || (self.timed > 1 && self.id != Some(0)),
            None => is_total || follows_times,
        };
        self.footer = is_note.then(|| self.footer.unwrap_or(line));
        self.units = (self.rows == 0 && is_bare && !is_timed && !["", "NA"].contains(&label))
            .then_some(line);
        (self.rows, self.timed) = (self.rows + 1, self.timed + usize::from(is_timed));
        Ok(())
    }

    /// An empty row is a gap. But one that lacks the time which all others have may only part them.
    fn add_empty(&mut self, tokens: &mut Tokens) -> Result<()> {
        if let Some(&line) = self.empty.first().filter(|_| !self.clocks.is_empty()) {
            let reason = "the row is empty; if a step was missed there, write NA in it, and otherwise remove it";
            return Err(Error::Data { line, reason: reason.into() });
        }
        self.empty.drain(..).try_for_each(|line| tokens.push_gap(line))
    }

    fn check(&mut self, settings: &Settings, line: usize, cells: &[&str]) -> Result<()> {
        let (named, width) = (self.header.len(), *self.width.get_or_insert(cells.len()));
        if cells.len() != width.max(named) || cells[named..].iter().any(|cell| !cell.is_empty()) {
            let is_short = self.rows == 0 && cells.len() == named + 1;
            let cause = if is_short { ", which may lack a name for the row names" } else { "" };
            let reason = format!(
                "its number of cells is {}, and that of the header {named}{cause}",
                cells.len()
            );
            let hint = [("if a comma in its number is decimal", Hint::Delimiter(Some(';')))];
            return Err(settings.refusal(line, reason, &hint[..usize::from(named == 1)]));
        }
        let reason = match () {
            () if cells[..named] == self.header[..] && named > 1 => "it repeats the header",
            () if self.id.is_some_and(|at| cells[at].is_empty()) => "its id is empty",
            () if self.columns.iter().chain(&self.id).any(|&at| cells[at].contains('\n')) => {
                "a cell that is read has several lines; a quote may not close"
            }
            () => return Ok(()),
        };
        Err(Error::Data { line, reason: reason.into() })
    }
}
