//! The distinct rows of inputs of some sequences, and a model's answers for them.

use super::packing::Packing;
use crate::model::{Fault, Question, Reader, Silent, Wanted};
use crate::{Configuration, Error, Result};

/// A sequence, and a position in it.
pub(crate) type Origin = (usize, usize);

/// Rows, each with the place where it was first met, if it is from a sequence.
#[derive(Clone, Debug, Default)]
struct Rows {
    rows: Vec<Vec<f64>>,
    origins: Vec<Origin>,
}

impl Rows {
    fn empty() -> Self {
        Rows { rows: vec![Vec::new()], origins: Vec::new() }
    }

    fn push(&mut self, row: &[f64], origin: Origin) {
        self.rows.push(row.to_vec());
        self.origins.push(origin);
    }

    fn ask(
        &self,
        process: &Silent,
        questions: &[Question],
        wanted: &mut Wanted,
        read: Reader,
    ) -> Result<()> {
        process.answers(questions, &self.rows, wanted, read).map_err(|(row, error): Fault| {
            match self.origins.get(row) {
                Some(&(sequence, position)) => error.at(sequence, position),
                None => error,
            }
        })
    }
}

/// The rows of inputs that some weights are for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// Each has its own tables.
    steps: Rows,
    /// Each has its own start.
    starts: Rows,
    /// Where the rows of each start end among the weights.
    start_ends: Vec<usize>,
    /// The highest counter of any start.
    pub highest_start: usize,
}

/// The rows of weights that a start takes.
fn start_rows(process: &Silent, highest: usize) -> usize {
    if process.rules.is_packed { 1 } else { highest + 1 }
}

impl Inputs {
    /// Those of a model whose dynamics takes none.
    pub fn none(process: &Silent) -> Self {
        let highest_start = process.highest_start;
        let start_ends = vec![start_rows(process, highest_start)];
        Inputs { steps: Rows::empty(), starts: Rows::empty(), start_ends, highest_start }
    }

    /// Gives a row's number. If the dynamics is given the row, its zones are checked with it.
    pub fn add_step(&mut self, process: &Silent, row: &[f64], origin: Origin) -> Result<u32> {
        if process.rules.structure.given > 0 {
            let checked = process.rules.check_steps(row, process.point());
            checked.map_err(|error: Error| error.at(origin.0, origin.1))?;
        }
        self.steps.push(row, origin);
        Ok(self.steps() as u32 - 1)
    }

    /// Checks the start of a sequence, and gives its first row among the weights and its highest level.
    pub fn add_start(
        &mut self,
        process: &Silent,
        row: &[f64],
        sequence: usize,
    ) -> Result<(usize, usize)> {
        let (first, highest) =
            (self.start_rows(), process.rules.highest_start(row, process.point()));
        let highest = highest.map_err(|error| error.at(sequence, 0))?;
        self.starts.push(row, (sequence, 0));
        self.start_ends.push(first + start_rows(process, highest));
        self.highest_start = self.highest_start.max(highest);
        Ok((first, highest))
    }

    pub fn steps(&self) -> usize {
        self.steps.rows.len()
    }

    pub fn step_inputs(&self) -> &[Vec<f64>] {
        &self.steps.rows
    }

    pub fn start_inputs(&self) -> &[Vec<f64>] {
        &self.starts.rows
    }

    /// The number of the start whose first row among the weights is this.
    pub fn start_number(&self, row: usize) -> usize {
        self.start_ends.partition_point(|&end| end <= row)
    }

    pub fn start_rows(&self) -> usize {
        self.start_ends.last().copied().unwrap_or(0)
    }

    /// The rows of weights that one start has.
    #[inline]
    pub fn rows_of_start(&self, number: usize) -> std::ops::Range<usize> {
        number.checked_sub(1).map_or(0, |last| self.start_ends[last])..self.start_ends[number]
    }

    /// Shows `read` how runs start, step and end, for each row. It asks about each cell of a packing, and else about
    /// each zone.
    pub fn ask(
        &self,
        process: &Silent,
        packing: Option<Packing>,
        mut wanted: Wanted,
        read: Reader,
    ) -> Result<()> {
        let each = |question: fn(Configuration) -> Question| -> Vec<Question> {
            match packing {
                Some(packing) => packing.configurations().map(question).collect(),
                None => process.rules.configurations().map(question).collect(),
            }
        };
        self.starts.ask(process, &[Question::Start], &mut wanted, read)?;
        self.steps.ask(process, &each(Question::Steps), &mut wanted, read)?;
        Rows::empty().ask(process, &each(Question::End), &mut wanted, read)
    }
}
