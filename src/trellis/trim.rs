//! Which rows of a column are worth keeping. It is a guess: the bound carries whatever is dropped.

use std::array;
use std::ops::Range;

use super::grid::Grid;
use crate::kernel::Quad;
use crate::scalar::Scalar;

/// The share of a trimming's depth that the bulk of a column has.
const BULK: f64 = 0.3;

/// Each of these is a share of a column's highest cell.
pub(super) struct Trim<C> {
    worth: C,
    bulk: C,
    /// What each level's cells are multiplied by first, over the last's; `None` for 1.
    lean: Option<C>,
}

/// What is kept of a column.
pub(super) struct Kept {
    /// There is at least one.
    pub rows: Range<usize>,
    /// The row above its bulk.
    pub bulk: usize,
}

impl<C: Scalar> Trim<C> {
    /// A row is worth keeping if it has a cell over `exp(depth)` times the highest. A positive `slope` is that of
    /// a drift that accepted runs do not have.
    pub fn new(depth: f64, slope: f64) -> Self {
        let lean = (slope > 0.0).then(|| C::from_ln(-slope));
        Trim { worth: C::from_ln(depth), bulk: C::from_ln(BULK * depth), lean }
    }

    pub fn kept(&self, column: &Grid<C>) -> Kept {
        let leaning = self.lean.as_ref().map(|lean| column.leaning(lean));
        let quads = &leaning.as_ref().unwrap_or(column).quads;
        let higher = |a: &C, b: &C| if *b > *a { b.clone() } else { a.clone() };
        let peaks = quads.iter().fold(Quad::zero(), |peaks, quad| {
            Quad(array::from_fn(|at| higher(&peaks.0[at], &quad.0[at])))
        });
        let highest = peaks.0.iter().fold(C::zero(), |a, b| higher(&a, b));
        let (worth, bulk) = (highest.clone() * self.worth.clone(), highest * self.bulk.clone());
        let has =
            |quad: &Quad<C>, least: &C| quad.0.iter().fold(false, |any, cell| any | (cell > least));
        let first = quads.iter().position(|quad| has(quad, &worth)).unwrap_or(0);
        let last = quads.iter().rposition(|quad| has(quad, &worth)).unwrap_or(0);
        let bulk = quads[..=last].iter().rposition(|quad| has(quad, &bulk)).unwrap_or(0);
        let [first, last, bulk] = [first, last, bulk].map(|quad| quad / column.width());
        Kept { rows: first..last + 1, bulk: bulk + 1 }
    }
}
