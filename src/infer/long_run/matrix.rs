//! Small matrices of numbers that are not negative, and have no limit of range.

use nalgebra::DMatrix;
use num_traits::{One, Zero};

use crate::scalar::{Scalar, Scaled, sum};

pub(super) type Matrix = DMatrix<Scaled>;

pub(super) fn product(a: &Matrix, b: &Matrix) -> Matrix {
    let mut product = Matrix::zeros(a.nrows(), b.ncols());
    for (mut target, factors) in product.column_iter_mut().zip(b.column_iter()) {
        for (column, &factor) in a.column_iter().zip(&factors).filter(|(_, own)| !own.is_zero()) {
            target.zip_apply(&column, |sum, cell| *sum = *sum + cell * factor);
        }
    }
    product
}

pub(super) fn plus(a: &Matrix, b: &Matrix) -> Matrix {
    a.zip_map(b, |a, b| a + b)
}

pub(super) fn total(matrix: &Matrix) -> Scaled {
    sum(matrix.iter().copied())
}

/// `vector × matrix^power`, where `square` squares a matrix.
pub(super) fn times_power(
    mut vector: Matrix,
    mut matrix: Matrix,
    mut power: usize,
    square: fn(&Matrix) -> Matrix,
) -> Matrix {
    while power > 0 {
        if power % 2 == 1 {
            vector = product(&vector, &matrix);
        }
        (matrix, power) = (square(&matrix), power / 2);
    }
    vector
}

/// The square of a matrix whose rows sum to 1. Dividing by their sums keeps each squaring from doubling the rounding.
pub(super) fn stochastic_square(matrix: &Matrix) -> Matrix {
    let square = product(matrix, matrix);
    let sums = product(&square, &ones(square.ncols()));
    square.map_with_location(|row, _, cell| cell / sums[row])
}

/// The time that a chain with these `moves` spends in each cell before it takes one of the `exits`, by where it begins.
/// The moves may be rates or probabilities, and their diagonal is not read.
///
/// This is Gaussian elimination in which each pivot is the sum of what leaves its cell, as Grassmann, Taksar and Heyman
/// have it. Every row must have some exit.
pub(super) fn sojourns(mut moves: Matrix, exits: &[&Matrix]) -> Matrix {
    let size = moves.nrows();
    let leaving = |row: usize| sum(exits.iter().map(|exits| sum(exits.row(row).iter().copied())));
    let (mut exits, mut pivots): (Vec<Scaled>, _) = ((0..size).map(leaving).collect(), Vec::new());
    let mut times = Matrix::identity(size, size);
    for k in 0..size {
        pivots.push(exits[k] + sum((k + 1..size).map(|j| moves[(k, j)])));
        for i in k + 1..size {
            let share = moves[(i, k)] / pivots[k];
            exits[i] = exits[i] + share * exits[k];
            (k + 1..size).for_each(|j| moves[(i, j)] = moves[(i, j)] + share * moves[(k, j)]);
            (0..=k).for_each(|j| times[(i, j)] = times[(i, j)] + share * times[(k, j)]);
        }
    }
    for (k, column) in (0..size).rev().flat_map(|k| (0..size).map(move |column| (k, column))) {
        let later = sum((k + 1..size).map(|j| moves[(k, j)] * times[(j, column)]));
        times[(k, column)] = (times[(k, column)] + later) / pivots[k];
    }
    times
}

/// The rate at which every run is stopped.
pub(super) fn stopping() -> Scaled {
    Scaled::from_ln(-1e9)
}

pub(super) fn ones(rows: usize) -> Matrix {
    Matrix::from_element(rows, 1, Scaled::one())
}
