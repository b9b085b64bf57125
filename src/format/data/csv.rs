//! A table, as a program asks it for its columns.

use std::io::{self, Read};
use std::path::Path;

use super::split::{DataFormat, Split};
use super::tokens::Tokens;
use super::vectors::mapped;
use crate::format::text::read_text;
use crate::{Alphabet, Annotated, Columns, Error, Limits, Result};

type Sequences<T> = Vec<Annotated<Vec<Option<T>>>>;

/// A table with a header, in which a row is a step. Ask it for a column, or several, and it gives sequences that any model takes.
///
/// An empty cell or `NA` is a gap. Rows above the header, quotes, a byte-order mark and any line ending are understood. What
/// cannot be read in one way only is an [`Error::Data`], which names the line and the cause.
///
/// ```
/// let text = "day,rush,wait\nMon,0.1,2.5\nMon,0.8,\nTue,0.2,0.4\n";
/// let log = hpoca::Csv::read(text.as_bytes())?.id("day").inputs(["rush"]);
///
/// let days = log.numbers("wait")?;
/// assert_eq!(log.ids()?, ["Mon", "Tue"]);
/// assert_eq!(Vec::from_iter(days[0].steps()), [(Some(2.5), &[0.1][..]), (None, &[0.8][..])]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Csv {
    text: std::sync::Arc<str>,
    format: DataFormat,
    id: Option<String>,
    inputs: Vec<String>,
    limits: Limits,
}

impl Csv {
    /// Loads a file.
    ///
    /// # Errors
    /// [`Error::Io`], also if it is not UTF-8; or [`Error::Invalid`] past 1 GiB.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let named = |error: io::Error| {
            io::Error::new(error.kind(), format!("{}: {error}", path.as_ref().display()))
        };
        Self::read(std::fs::File::open(&path).map_err(named)?)
    }

    /// The same from anything that can be read.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn read(input: impl Read) -> Result<Self> {
        let (format, id, inputs, limits) = Default::default();
        Ok(Csv { text: read_text(input)?.into(), format, id, inputs, limits })
    }

    /// What separates cells; a comma by default. With `;`, a comma in a number is decimal.
    pub fn delimiter(mut self, delimiter: char) -> Self {
        self.format.split = Split::Delimiter(delimiter);
        self
    }

    /// One more cell that stands for a gap, such as `-999`.
    pub fn missing(mut self, cell: impl Into<String>) -> Self {
        self.format.missing = Some(cell.into());
        self
    }

    /// The column that parts the rows into sequences, in order of first appearance. Without it, the table is one sequence.
    pub fn id(self, column: impl Into<String>) -> Self {
        Csv { id: Some(column.into()), ..self }
    }

    /// The columns that are each step's [inputs](Annotated::with_inputs), in this order. They have no gaps.
    pub fn inputs(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Csv { inputs: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Sets the size past which a column is refused.
    pub fn limits(self, limits: Limits) -> Self {
        Csv { limits, ..self }
    }

    /// The cells of some columns, with their lines.
    ///
    /// # Errors
    /// [`Error::Data`] if the header has no such column or a row is malformed; [`Error::NoData`]; or [`Error::MemoryLimit`].
    /// Every other question has these errors too, and [`Error::Data`] for a cell that is not what was asked for.
    pub fn tokens(&self, columns: &[&str]) -> Result<Tokens> {
        if columns.is_empty() {
            return Err(Error::invalid("the list of columns", "it is empty"));
        }
        let reader = self.format.reader(self.text.as_bytes(), self.limits);
        reader.table(columns.iter().copied(), self.id.as_deref()).all()
    }

    /// The id of each sequence; none without an id column.
    pub fn ids(&self) -> Result<Vec<String>> {
        let tokens = self.id.as_deref().map(|id| self.tokens(&[id])).transpose()?;
        Ok(tokens.iter().flat_map(|own| (0..).map_while(|at| own.id(at).map(Into::into))).collect())
    }

    /// A column of measurements.
    pub fn numbers(&self, column: &str) -> Result<Sequences<f64>> {
        self.sequences(&[column], Tokens::numbers)
    }

    /// A column of counts.
    pub fn counts(&self, column: &str) -> Result<Sequences<u64>> {
        self.sequences(&[column], Tokens::counts)
    }

    /// A column as it is written.
    pub fn texts(&self, column: &str) -> Result<Sequences<String>> {
        self.sequences(&[column], |own| own.parse(|cell| Ok(cell.into())))
    }

    /// The distinct cells of a column, sorted.
    pub fn alphabet(&self, column: &str) -> Result<Alphabet> {
        self.tokens(&[column])?.alphabet()
    }

    /// A column of symbols.
    pub fn symbols(&self, column: &str, alphabet: &Alphabet) -> Result<Sequences<usize>> {
        self.sequences(&[column], |own| own.symbols(alphabet))
    }

    /// Several columns of measurements, with NaN for a gap, as a [`MultivariateGaussian`](crate::MultivariateGaussian) takes them.
    pub fn vectors(&self, columns: &[&str]) -> Result<Sequences<Vec<f64>>> {
        let read = |_, own: &Tokens| own.numbers_of_each();
        self.sequences(columns, |own| own.zipped(f64::NAN, read)?.into_iter().collect())
    }

    /// Several columns of counts, as [`Law::readings`](crate::Law::readings) takes them.
    pub fn readings(&self, columns: &[&str]) -> Result<Sequences<Vec<Option<u64>>>> {
        let read = |_, own: &Tokens| Ok(mapped(own.counts_of_each()?, Some));
        self.sequences(columns, |own| own.zipped(None, read)?.into_iter().collect())
    }

    /// Several columns of different kinds, as these `families` take them.
    pub fn rows(&self, columns: &[&str], families: &Columns) -> Result<Sequences<Vec<f64>>> {
        self.sequences(columns, |own| own.rows_of_each(families)?.into_iter().collect())
    }

    /// The values and the inputs are read together, so that they are sure to have the same rows.
    fn sequences<T>(
        &self,
        columns: &[&str],
        read: impl Fn(&Tokens) -> Result<Vec<Vec<Option<T>>>>,
    ) -> Result<Sequences<T>> {
        let names =
            Vec::from_iter(columns.iter().copied().chain(self.inputs.iter().map(String::as_str)));
        let all = self.tokens(if columns.is_empty() { columns } else { &names })?;
        let values = read(&all.columns(0..columns.len()))?;
        let mut inputs = Vec::from_iter(
            values.iter().map(|own| vec![Vec::new(); own.len() * self.inputs.len().min(1)]),
        );
        for (at, name) in (columns.len()..).zip(&self.inputs) {
            for (sequence, (rows, cells)) in
                inputs.iter_mut().zip(all.columns(at..at + 1).numbers()?).enumerate()
            {
                for (position, (row, cell)) in rows.iter_mut().zip(cells).enumerate() {
                    row.push(cell.ok_or_else(|| Error::Data {
                        line: all.line(sequence, position).unwrap_or_default(),
                        reason: format!("column {name:?} is an input, so it cannot have a gap"),
                    })?);
                }
            }
        }
        Ok(values
            .into_iter()
            .zip(inputs)
            .map(|(own, inputs)| Annotated::new(own).with_inputs(inputs))
            .collect())
    }
}
