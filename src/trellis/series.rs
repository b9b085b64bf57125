//! The exponential of a matrix of rates, and that exponential's derivative.
//!
//! With `Q` for the rates and `x` for the highest rate out of a cell, `M = Q + x I` has no negative entry, and
//!
//! ```text
//! exp(Q) = exp(-x) Σ_k T[k]        T[0] = I        T[k+1] = M T[k] / (k + 1)
//! ```
//!
//! Nothing is subtracted, so each entry is right in its leading digits however small it is. If `x` is large, the
//! series is that of `Q / 2ⁿ`, and is squared `n` times. For sums `W` that are derivatives in the entries of `exp(Q)`,
//! the derivatives in those of `Q` are
//!
//! ```text
//! Σ_k U[k+1] T[k]ᵀ / (k + 1)        U[k] = exp(-x) W + Mᵀ U[k+1] / (k + 1)
//! ```

use num_traits::One;

use super::aligned::Aligned;
use super::grid::Grid;
use super::limits::Limits;
use crate::Result;
use crate::kernel::{
    ANY, Accum, Arithmetic, Beside, Quad, Size, Sparse, WIDTH, product, sparse_product,
};
use crate::scalar::Scalar;

/// The highest `x` of a series.
pub(super) const MOST_MOVES: f64 = 32.0;
/// The logarithm of the share of an entry under which its next term is left out.
const FAINT: f64 = -38.0;
/// The same for a bound on the rest of a derivative.
const FAINT_SLOPE: f64 = -30.0;

/// The cell that a move leaves, the one that it enters, and its rate.
pub(crate) type Jump = (usize, usize, f64);

/// Of one move, given the observations: how often it is expected to have happened, and how many steps' time was spent
/// in the cell that it leaves.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flow {
    pub count: f64,
    pub time: f64,
}

/// `M` and `x` of some rates after their halvings.
pub(super) struct Series<A: Arithmetic> {
    a: A,
    cells: usize,
    quads: usize,
    /// Each row's diagonal entry, and then its moves.
    entries: Vec<Jump>,
    matrix: Sparse<A::Cell>,
    x: f64,
    halvings: i32,
}

impl<A: Arithmetic> Series<A> {
    /// The moves are in order of the cell that they leave, and `highest` is their highest sum for one cell.
    #[inline(always)]
    pub fn new(a: A, cells: usize, mut moves: &[Jump], highest: f64) -> Self {
        let halvings = (highest / MOST_MOVES).log2().ceil().max(0.0) as i32;
        let (share, quads) = (0.5f64.powi(halvings), cells.div_ceil(WIDTH));
        let (x, mut entries) = (share * highest, Vec::with_capacity(cells + moves.len()));
        for cell in 0..cells {
            let own;
            (own, moves) = moves.split_at(moves.iter().take_while(|own| own.0 == cell).count());
            entries.push((cell, cell, x - share * own.iter().map(|own| own.2).sum::<f64>()));
            entries.extend(own.iter().map(|&(from, to, rate)| (from, to, share * rate)));
        }
        let matrix = Sparse::new(cells, quads, entries.iter().copied());
        Series { a, cells, quads, entries, matrix, x, halvings }
    }

    /// A matrix of zeros, padded to a square.
    fn zero(&self) -> Grid<A::Cell> {
        Grid::zero(self.quads * WIDTH, self.cells)
    }

    /// Makes the identity of a matrix.
    #[inline(always)]
    fn set_to_one(&self, matrix: &mut [Quad<A::Cell>]) {
        matrix.fill(Quad::zero());
        for cell in 0..self.cells {
            matrix[cell * self.quads + cell / WIDTH].0[cell % WIDTH] = One::one();
        }
    }

    /// `T[k]`, from the term before it.
    #[inline(always)]
    fn next(
        &self,
        k: usize,
        before: &[Quad<A::Cell>],
        term: &mut [Quad<A::Cell>],
        beside: Beside<A::Cell>,
    ) {
        let factor = &A::Cell::from_value((k as f64).recip());
        sparse_product(self.a, (&self.matrix, factor), before, term, beside);
    }

    /// Adds `left × right` to `sum`.
    #[inline(always)]
    fn add_product(&self, left: &Grid<A::Cell>, right: &Grid<A::Cell>, sum: &mut Grid<A::Cell>) {
        let size = Size::<0, ANY>(self.cells);
        product(self.a, size, self.cells, &left.quads, &right.quads, &mut sum.quads, Accum::Add);
    }

    #[inline(always)]
    fn total(&self, quads: &[Quad<A::Cell>]) -> A::Cell {
        let mut total = self.a.floor();
        for quad in quads {
            total = self.a.add(total, &self.a.load(quad));
        }
        self.a.total(total)
    }

    #[inline(always)]
    fn multiply(&self, quads: &mut [Quad<A::Cell>], factor: &A::Cell) {
        let (a, factor) = (self.a, self.a.splat(factor));
        for quad in quads {
            *quad = a.unload(a.mul_add(&a.load(quad), &factor, a.floor()));
        }
    }

    /// Divides each row by its sum, which stands in for `exp(-x)`, and keeps a squaring from doubling the rounding.
    #[inline(always)]
    fn normalise(&self, matrix: &mut Grid<A::Cell>) {
        for row in matrix.quads.chunks_exact_mut(self.quads).take(self.cells) {
            self.multiply(row, &(A::Cell::one() / self.total(row)));
        }
    }

    /// The exponential, and each matrix that was squared on the way to it. `room` is for its terms.
    #[inline(always)]
    pub fn powers(&self, room: &mut Aligned<A::Cell>) -> (Grid<A::Cell>, Vec<Grid<A::Cell>>) {
        let (cells, quads, mut total) = (self.cells, self.quads, self.zero());
        let size = (cells * quads).next_multiple_of(2);
        room.grow(2 * size);
        let (mut before, mut term) = room[..2 * size].split_at_mut(size);
        self.set_to_one(before);
        self.set_to_one(&mut total.quads);
        let (faint, mut open) = (A::Cell::from_ln(FAINT), quads - 1);
        for k in 1.. {
            self.next(k, before, term, Beside::Summing(&mut total.quads));
            let grows = |at: usize| {
                let cells = term[at].0.iter().zip(&total.quads[at].0);
                cells
                    .fold(false, |any, (term, total)| any | (*term > total.clone() * faint.clone()))
            };
            // A quad that was still growing at the last term is the likeliest to be growing now.
            if k as f64 > self.x && !grows(open) {
                let Some(next) = (0..cells * quads).find(|&at| grows(at)) else { break };
                open = next;
            }
            std::mem::swap(&mut before, &mut term);
        }
        self.normalise(&mut total);
        let mut roots = Vec::new();
        for _ in 0..self.halvings {
            let mut squared = self.zero();
            self.add_product(&total, &total, &mut squared);
            self.normalise(&mut squared);
            roots.push(std::mem::replace(&mut total, squared));
        }
        (total, roots)
    }

    /// The flow of each move, from `W` and the sum of its entries times those of the exponential.
    #[inline(always)]
    pub fn flows(
        &self,
        (mut sums, steps): (Grid<A::Cell>, f64),
        room: &mut Aligned<A::Cell>,
        limits: &Limits,
    ) -> Result<Vec<Flow>> {
        let cells = self.cells;
        // The derivative of a square has two halves. Taking their mean makes up for the halving of the rates.
        for root in if self.halvings > 0 { self.powers(room).1 } else { Vec::new() }.iter().rev() {
            let (mut half, mut before) = (self.zero(), self.zero());
            half.update(|i, j, zero| {
                if i < cells {
                    root.get(j, i).clone() * A::Cell::from_value(0.5)
                } else {
                    zero.clone()
                }
            });
            self.add_product(&sums, &half, &mut before);
            self.add_product(&half, &sums, &mut before);
            sums = before;
        }
        let size = (cells * self.quads).next_multiple_of(2);
        let terms = self.terms_for(self.total(&sums.quads).ln() - steps.ln());
        let transposed = Sparse::new(
            cells,
            self.quads,
            self.entries.iter().map(|&(i, j, weight)| (j, i, weight)),
        );
        let needed = (terms + 2) * size + transposed.sum_quads();
        limits.allow_bytes(needed as f64 * size_of::<Quad<A::Cell>>() as f64)?;
        room.grow(needed);
        let (both, rest) = room[..needed].split_at_mut(2 * size);
        let (all_terms, parts) = rest.split_at_mut(terms * size);
        self.set_to_one(&mut all_terms[..size]);
        for k in 1..terms {
            let (before, term) = all_terms[(k - 1) * size..].split_at_mut(size);
            self.next(k, before, term, Beside::Nothing);
        }

        let (mut later, mut earlier) = both.split_at_mut(size);
        parts.fill(Quad::zero());
        self.multiply(&mut sums.quads, &A::Cell::from_ln(-self.x));
        later.clone_from_slice(&sums.quads[..size]);
        for (k, left) in all_terms.chunks_exact(size).enumerate().rev() {
            let factor = &A::Cell::from_value((k as f64 + 1.0).recip());
            let beside = Beside::Outer { base: &sums.quads, left, sums: parts };
            sparse_product(self.a, (&transposed, factor), later, earlier, beside);
            std::mem::swap(&mut later, &mut earlier);
        }

        let (mut flows, mut time, scale) =
            (Vec::with_capacity(self.entries.len()), 0.0, 2f64.powi(self.halvings));
        let mut cell = usize::MAX;
        for (&(from, _, rate), parts) in self.entries.iter().zip(transposed.sums(parts)) {
            if std::mem::replace(&mut cell, from) == from {
                flows.push(Flow {
                    count: (A::Cell::from_value(rate * scale) * self.total(parts)).value(),
                    time,
                });
            } else {
                time = self.total(parts).value();
            }
        }
        Ok(flows)
    }

    /// The terms that a derivative needs, if its sums together are `exp(gain)` times the steps that they stand for.
    fn terms_for(&self, gain: f64) -> usize {
        let (mut terms, mut last) = (1, (gain.max(0.0) - self.x - FAINT_SLOPE).min(700.0).exp());
        // Whatever the sums are, no entry needs more than its own series did.
        let most = self.cells + 200;
        while (terms as f64 <= 2.0 * self.x || last > 1.0 || gain > 600.0) && terms < most {
            last *= self.x / terms as f64;
            terms += 1;
        }
        terms
    }
}
