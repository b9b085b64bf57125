//! Matrices as a model file has them: a list of rows.

use nalgebra::DMatrix;

use crate::{Error, Result};

pub(super) type Rows = Vec<Vec<f64>>;

pub(super) fn to_rows(matrix: &DMatrix<f64>) -> Rows {
    matrix.row_iter().map(|row| row.iter().copied().collect()).collect()
}

/// The matrix of `rows`, which must each have `columns` entries.
pub(super) fn to_matrix(place: &str, rows: &Rows, columns: usize) -> Result<DMatrix<f64>> {
    for (index, row) in rows.iter().enumerate() {
        Error::check_size(format_args!("{place}[{index}]"), columns, row.len())?;
    }
    Ok(DMatrix::from_fn(rows.len(), columns, |row, column| rows[row][column]))
}
