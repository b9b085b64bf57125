//! Several columns of a table as one observation.

use super::tokens::Tokens;
use super::values::Each;
use crate::{Column, Columns, Error, Result};

impl Tokens {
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
