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
    /// The columns that are not read, and look like times so far, each with its last number. An empty row has no time, so with
    /// any of them it is no step.
    clocks: Vec<(usize, f64)>,
    /// The lines of the empty rows since the last that was not.
    empty: Vec<usize>,
    /// The line of the last row, if it says that it is a total.
    total: Option<usize>,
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
            self.row(settings, (line, &Vec::from_iter(cells.map(bare))), tokens)?;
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
            total: None,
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
            Some(Body { total: Some(line), .. }) => {
                (*line, "the last row is a total, and no step; remove it")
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
        let Some(first) = cells.iter().position(|cell| !cell.is_empty()) else {
            let is_step = cells.len().max(1) >= self.header.len() && self.id.is_none();
            self.empty.extend(is_step.then_some(line));
            return if settings.is_live { self.add_empty(tokens) } else { Ok(()) };
        };
        self.check(settings, line, cells)?;
        self.clocks.retain_mut(|(at, last)| match cells[*at].replace(',', ".").parse::<f64>() {
            Ok(number) => std::mem::replace(last, number) <= number,
            Err(_) => cells[*at].contains(|c: char| c.is_ascii_digit()),
        });
        self.add_empty(tokens)?;
        let is_total = ["total", "totals", "grand total", "sum", "mean", "average"]
            .iter()
            .any(|word| cells[first].trim_end_matches(':').eq_ignore_ascii_case(word));
        let is_new = tokens.is_empty() || tokens.id(tokens.len() - 1) != Some(cells[first]);
        self.total = (is_total && is_new && !self.columns.contains(&first)).then_some(line);
        tokens.resume(line, self.id.map(|at| cells[at]));
        tokens.open(line);
        self.columns
            .iter()
            .try_for_each(|&at| tokens.push(if cells[at] == "NA" { "" } else { cells[at] }))
    }

    fn add_empty(&mut self, tokens: &mut Tokens) -> Result<()> {
        self.empty.drain(..).filter(|_| self.clocks.is_empty()).try_for_each(|line| {
            tokens.resume(line, None);
            tokens.open(line);
            self.columns.iter().try_for_each(|_| tokens.push(""))
        })
    }

    fn check(&mut self, settings: &Settings, line: usize, cells: &[&str]) -> Result<()> {
        let (named, width) = (self.header.len(), *self.width.get_or_insert(cells.len()));
        if cells.len() != width.max(named) || cells[named..].iter().any(|cell| !cell.is_empty()) {
            let reason = format!("it has {} cells, and the header has {named}", cells.len());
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
