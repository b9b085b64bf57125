//! The product of a sparse matrix with rows of quads.

use super::arithmetic::{Arithmetic, Single};
use super::registers::RegisterBlock;
use super::size::Quad;
use crate::scalar::Scalar;

/// A row's entries go through the product in bunches of this many.
const BUNCH: usize = 3;
/// The quads in which [`Beside::Outer`] keeps the sum of one entry.
const PARTS: usize = 2;

/// Each entry's weight, and the first quad of the row that it multiplies.
type Bunch<C> = [(C, usize); BUNCH];

/// A square matrix by its entries, for rows of some number of quads. Two entries in the same place add up.
pub(crate) struct Sparse<C> {
    quads: usize,
    /// Each row has as many as the fullest needs, and any entries to spare are zero.
    bunches: Vec<Bunch<C>>,
    to_a_row: usize,
    /// Where each given entry is among those.
    places: Vec<usize>,
}

impl<C: Scalar> Sparse<C> {
    /// From each entry's row, column and weight.
    #[inline]
    pub fn new(
        rows: usize,
        quads: usize,
        entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
    ) -> Self {
        let mut counts = vec![0usize; rows];
        entries.clone().for_each(|(row, ..)| counts[row] += 1);
        let to_a_row = counts.iter().fold(1, |most, count| count.div_ceil(BUNCH).max(most));
        let mut bunches = vec![std::array::from_fn(|_| (C::zero(), 0)); rows * to_a_row];
        let place = |(row, column, weight): (usize, usize, f64)| {
            counts[row] -= 1;
            let place = row * to_a_row * BUNCH + counts[row];
            bunches.as_flattened_mut()[place] = (C::from_value(weight), column * quads);
            place
        };
        Sparse { quads, places: entries.map(place).collect(), bunches, to_a_row }
    }

    /// The quads that [`Beside::Outer`] needs for its sums.
    pub fn sum_quads(&self) -> usize {
        self.bunches.len() * BUNCH * PARTS
    }

    /// The quads that add up to each entry's sum, in the order that the entries were given.
    pub fn sums<'s>(&self, sums: &'s [Quad<C>]) -> impl Iterator<Item = &'s [Quad<C>]> {
        self.places.iter().map(move |place| &sums[place * PARTS..][..PARTS])
    }
}

/// What a sparse product does beside `target = factor × matrix × source`.
pub(crate) enum Beside<'a, C> {
    Nothing,
    /// It adds the target to this.
    Summing(&'a mut [Quad<C>]),
    /// It adds `base` to the target, and `factor × left[r] · source[i]` to the sum of each entry `(r, i)`.
    Outer {
        base: &'a [Quad<C>],
        left: &'a [Quad<C>],
        sums: &'a mut [Quad<C>],
    },
}

/// `target[r] = factor Σ_i matrix[r][i] source[i]`.
#[inline(always)]
pub(crate) fn sparse_product<A: Arithmetic>(
    a: A,
    (matrix, factor): (&Sparse<A::Cell>, &A::Cell),
    source: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    mut beside: Beside<A::Cell>,
) {
    let (p, mut first) = (a.double::<1>(), 0);
    while first < matrix.quads {
        macro_rules! tile {
            ($p:expr, $blocks:literal) => {
                tile::<_, _, $blocks>($p, (matrix, factor), first, source, target, &mut beside)
            };
        }
        first += match if A::UNROLLS { (matrix.quads - first) / p.quads() } else { 0 } {
            0 => tile!(Single(a), 1),
            1 => tile!(p, 1),
            2 => tile!(p, 2),
            3 | 5 | 6 => tile!(p, 3),
            _ => tile!(p, 4),
        };
    }
}

/// The product on `N` register blocks from quad `first` on. Gives how many quads those are.
#[inline(always)]
fn tile<C, P: RegisterBlock<C>, const N: usize>(
    p: P,
    (matrix, factor): (&Sparse<C>, &C),
    first: usize,
    source: &[Quad<C>],
    target: &mut [Quad<C>],
    beside: &mut Beside<C>,
) -> usize {
    let (factor, width, source) = (p.broadcast(factor), N * P::QUADS, &source[first..]);
    // No entry is past this, but saying so takes the bounds checks out of the loop.
    let Some(last) = source.len().checked_sub(width) else { return width };
    let (mut at, mut done, mut sums) = (first, 0, p.floors::<1, N>());
    for (number, bunch) in matrix.bunches.iter().enumerate() {
        for (k, (weight, from)) in bunch.iter().enumerate() {
            let (weight, cells) = (p.broadcast(weight), &source[(*from).min(last)..][..width]);
            for (n, sum) in sums[0].iter_mut().enumerate() {
                *sum = p.mul_add(&weight, &p.load(&cells[n * P::QUADS..]), sum.clone());
            }
            if let Beside::Outer { left, sums, .. } = beside {
                let (left, mut dot) = (&left[at..][..width], p.floor());
                for n in (0..width).step_by(P::QUADS) {
                    dot = p.mul_add(&p.load(&left[n..]), &p.load(&cells[n..]), dot);
                }
                let parts = &mut sums[number * BUNCH * PARTS..][..BUNCH * PARTS][k * PARTS..];
                p.store(p.mul_add(&factor, &dot, p.load(parts)), parts);
            }
        }
        done += 1;
        if done < matrix.to_a_row {
            continue;
        }
        let row = &mut target[at..][..width];
        for (n, sum) in (0..).step_by(P::QUADS).zip(&sums[0]) {
            let base = if let Beside::Outer { base, .. } = beside {
                p.load(&base[at..][..width][n..])
            } else {
                p.floor()
            };
            let cell = p.mul_add(&factor, sum, base);
            if let Beside::Summing(total) = beside {
                p.add_row(&cell, 0, &mut total[at..][..width][n..]);
            }
            p.store(cell, &mut row[n..]);
        }
        (at, done, sums) = (at + matrix.quads, 0, p.floors());
    }
    width
}
