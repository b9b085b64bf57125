//! Parsing a table, and finding its header.

use super::body::Body;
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
        let Some(columns) = wanted(settings).map(place).collect::<Option<Vec<_>>>() else {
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
        self.body = Some(Body::new(settings, cells, columns));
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
