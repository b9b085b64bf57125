//! Tables with a header, in which a row is a step.

use super::hint::{Hint, quoted};
use super::settings::Settings;
use super::tokens::Tokens;
use crate::{Error, Result};

/// The rows that the header is looked for in.
const MOST_TITLES: usize = 100;
/// The most bytes of a row whose quotes have not closed.
const LONGEST_ROW: usize = 1 << 22;

#[derive(Debug, Default)]
pub(super) struct Table {
    /// The lines that wait to be parsed, and the number of the first.
    text: String,
    line: usize,
    /// The rows before the header, each with its line.
    titles: Vec<(usize, Vec<String>)>,
    body: Option<Body>,
}

/// What comes after the header.
#[derive(Debug)]
struct Body {
    /// Without any empty cells at its end.
    header: Vec<String>,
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
    footer: Option<usize>,
}

/// A cell without the white space around it, nor quotes that came after such space.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

fn wanted(settings: &Settings) -> impl Iterator<Item = &String> + Clone {
    settings.columns.iter().chain(&settings.id)
}

impl Table {
    pub fn take(&mut self, (line, text): (usize, &str)) {
        if self.text.is_empty() {
            self.line = line;
        }
        // The parser would skip a line that is empty.
        self.text.extend([if text.is_empty() { " " } else { text }, "\n"]);
    }

    /// Parses the lines that wait, up to any row whose quotes are still open.
    pub fn parse(&mut self, settings: &Settings, tokens: &mut Tokens) -> Result<()> {
        let (text, first, delimiter) =
            (std::mem::take(&mut self.text), self.line, settings.delimiter().unwrap_or(','));
        let mut parser = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter as u8)
            .from_reader(text.as_bytes());
        let (mut record, mut start) = (csv::StringRecord::new(), parser.position().clone());
        while parser.read_record(&mut record).map_err(std::io::Error::from)? {
            let (line, end) = (first + start.line() as usize - 1, parser.position().clone());
            // A row that has ended has taken one more line's end than its cells hold.
            let is_last = end.byte() as usize == text.len();
            if is_last
                && record.as_slice().matches('\n').count() as u64 == end.line() - start.line()
            {
                (self.text, self.line) = (text[start.byte() as usize..].into(), line);
                return if self.text.len() > LONGEST_ROW { self.finish(settings) } else { Ok(()) };
            }
            let cells = record.iter().filter(|cell| delimiter != ' ' || !cell.is_empty());
            // Writers quote a lone cell that is empty, so it is a gap even at the end.
            let is_lone_gap = record.len() == 1
                && record[0].is_empty()
                && self.body.as_ref().is_some_and(|own| own.header.len() == 1);
            self.row(
                settings,
                (line, &if is_lone_gap { vec!["NA"] } else { cells.map(bare).collect() }),
                tokens,
            )?;
            start = end;
        }
        Ok(())
    }

    fn row(
        &mut self,
        settings: &Settings,
        (line, cells): (usize, &[&str]),
        tokens: &mut Tokens,
    ) -> Result<()> {
        if let Some(body) = &mut self.body {
            return body.row(settings, (line, cells), tokens);
        }
        let place = |name: &String| cells.iter().position(|cell| cell == name);
        let Some(mut columns) = wanted(settings).map(place).collect::<Option<Vec<_>>>() else {
            self.titles.push((line, cells.iter().map(|&cell| cell.into()).collect()));
            return if self.titles.len() < MOST_TITLES {
                Ok(())
            } else {
                Err(self.no_header(settings))
            };
        };
        if let Some(name) =
            wanted(settings).find(|name| cells.iter().filter(|cell| cell == name).count() > 1)
        {
            return Err(Error::Data { line, reason: format!("two columns are named {name:?}") });
        }
        let named = cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
        self.body = Some(Body {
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
        });
        Ok(())
    }

    /// Says why no row is the header.
    fn no_header(&self, settings: &Settings) -> Error {
        for (line, cells) in &self.titles {
            let row = cells.join(&settings.delimiter().unwrap_or(',').to_string());
            let splits = |&own: &char| {
                wanted(settings)
                    .all(|name| row.split(own).any(|cell| cell.trim().trim_matches('"') == name))
            };
            if let Some(own) = [',', ';', '\t', '|', ' '].into_iter().find(splits) {
                let reason = format!("its columns seem to be separated by {own:?}");
                return settings.refusal(
                    *line,
                    reason,
                    &[("if they are", Hint::Delimiter(Some(own)))],
                );
            }
        }
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let found = |cells: &[String]| wanted(settings).filter(|name| cells.contains(name)).count();
        let likeliest =
            self.titles.iter().rev().max_by_key(|(_, cells)| (found(cells), filled(cells)));
        let Some((line, cells)) = likeliest.filter(|(_, cells)| filled(cells) > 0) else {
            return Error::NoData;
        };
        let absent = Vec::from_iter(
            wanted(settings).filter(|name| !cells.contains(name)).map(|name| quoted(name)),
        );
        let present = Vec::from_iter(cells.iter().take(30).map(|cell| quoted(cell)));
        let reason = format!(
            "the header has no column {}; it has {}",
            absent.join(" or "),
            present.join(", ")
        );
        Error::Data { line: *line, reason }
    }

    pub fn finish(&self, settings: &Settings) -> Result<()> {
        let (line, reason) = match &self.body {
            _ if !self.text.is_empty() => (self.line, "it has a quote that does not close"),
            None => return Err(self.no_header(settings)),
            Some(Body { footer: Some(line), .. }) => {
                (*line, "from here on, the rows look like totals or notes; remove them")
            }
            Some(_) => return Ok(()),
        };
        Err(Error::Data { line, reason: reason.into() })
    }
}

impl Body {
    fn row(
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
        self.clocks.retain_mut(|(at, last)| match cells[*at].replace(',', ".").parse::<f64>() {
            Ok(number) => std::mem::replace(last, number) <= number,
            Err(_) => cells[*at].contains(|c: char| c.is_ascii_digit()),
        });
        self.add_empty(tokens)?;
        self.note_labels(line, cells)?;
        tokens.resume(line, self.id.map(|at| cells[at]));
        tokens.open(line);
        self.columns
            .iter()
            .try_for_each(|&at| tokens.push(if cells[at] == "NA" { "" } else { cells[at] }))
    }

    /// Looks for rows that are no steps, by their first cells.
    fn note_labels(&mut self, line: usize, cells: &[&str]) -> Result<()> {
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
            None => is_total || (self.timed > 1 && self.timed == self.rows),
        };
        self.footer = is_note.then(|| self.footer.unwrap_or(line));
        self.units = (self.rows == 0 && is_bare && !is_timed).then_some(line);
        (self.rows, self.timed) = (self.rows + 1, self.timed + usize::from(is_timed));
        Ok(())
    }

    /// An empty row is a gap. But one that lacks the time which all others have may only part them.
    fn add_empty(&mut self, tokens: &mut Tokens) -> Result<()> {
        if let Some(&line) = self.empty.first().filter(|_| !self.clocks.is_empty()) {
            let reason = "the row is empty; if a step was missed there, write NA in it, and otherwise remove it";
            return Err(Error::Data { line, reason: reason.into() });
        }
        self.empty.drain(..).try_for_each(|line| {
            tokens.resume(line, None);
            tokens.open(line);
            self.columns.iter().try_for_each(|_| tokens.push(""))
        })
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
