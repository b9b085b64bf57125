//! How a run first gets from a block to the one under it.

use num_traits::Zero;

use super::blocks::{ENDS, ESCAPED, Moves};
use super::matrix::{Matrix, ones, plus, product, sojourns, stopping, total};

/// A run that climbs `2^DOUBLINGS` blocks is taken not to come back.
pub(super) const DOUBLINGS: usize = 75;

/// By the cell that a run begins in: the cell in which it first enters the block below, or how it ends before that.
#[derive(Clone, Debug)]
pub(super) struct Passage {
    pub entries: Matrix,
    pub ends: Matrix,
}

impl Passage {
    /// That of a block with no cells.
    pub fn none(below: usize) -> Self {
        Passage { entries: Matrix::zeros(0, below), ends: Matrix::zeros(0, ENDS) }
    }

    /// That of a block, from that of the one above it; and the time that it spends in each of its own cells.
    pub fn under(above: &Passage, Moves { down, stay, up, ends }: &Moves) -> (Self, Matrix) {
        let ends = plus(ends, &product(up, &above.ends));
        let times = sojourns(plus(stay, &product(up, &above.entries)), &[down, &ends]);
        (Passage { entries: product(&times, down), ends: product(&times, &ends) }, times)
    }

    /// That of a block above which all have the same moves, by Latouche and Ramaswami's logarithmic reduction. Each
    /// round watches the chain only on every other block of the round before.
    pub fn far(Moves { down, stay, up, ends }: &Moves) -> Self {
        let leaving = |stay: Matrix, all: [&Matrix; 3]| {
            let times = sojourns(stay, &all);
            all.map(|moves| product(&times, moves))
        };
        let [mut down, mut up, mut ends] = leaving(stay.clone(), [down, up, ends]);
        let (mut passage, mut climbed) =
            (Passage { entries: down.clone(), ends: ends.clone() }, up.clone());
        for _ in 0..DOUBLINGS {
            if total(&climbed) < stopping() * stopping() {
                climbed.fill(Zero::zero());
                break;
            }
            let back = plus(&product(&down, &up), &product(&up, &down));
            let ended = plus(&ends, &product(&plus(&down, &up), &ends));
            [down, up, ends] = leaving(back, [&product(&down, &down), &product(&up, &up), &ended]);
            passage.entries = plus(&passage.entries, &product(&climbed, &down));
            passage.ends = plus(&passage.ends, &product(&climbed, &ends));
            climbed = product(&climbed, &up);
        }
        passage.ends.set_column(ESCAPED, &product(&climbed, &ones(climbed.ncols())).column(0));
        passage
    }

    /// As one matrix over the cells and then the ends, each of which stays as it is.
    pub fn joined(&self) -> Matrix {
        let (rows, columns) = self.entries.shape();
        let mut joined = Matrix::zeros(rows + ENDS, columns + ENDS);
        joined.view_mut((0, 0), (rows, columns)).copy_from(&self.entries);
        joined.view_mut((0, columns), (rows, ENDS)).copy_from(&self.ends);
        joined.view_mut((rows, columns), (ENDS, ENDS)).fill_with_identity();
        joined
    }
}
