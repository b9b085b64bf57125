//! The product of a sparse matrix with rows of quads.

use super::arithmetic::{Arithmetic, Single};
use super::registers::RegisterBlock;
use super::size::Quad;
use crate::scalar::Scalar;

/// The sum that [`Beside::Outer`] has for each entry, in parts.
type Parts<C> = [Quad<C>; 2];

struct Entry<C> {
    /// In its first cell.
    weight: [Quad<C>; 1],
    /// The first quad of the row that it multiplies.
    source: usize,
}

/// A square matrix by its entries, for rows of some number of quads. Two entries in the same place add up.
pub(crate) struct Sparse<C> {
    quads: usize,
    /// How many entries each row has.
    counts: Vec<usize>,
    entries: Vec<Entry<C>>,
}

impl<C: Scalar> Sparse<C> {
    /// From each entry's row, column and weight, in order of row.
    pub fn new(
        rows: usize,
        quads: usize,
        entries: impl Iterator<Item = (usize, usize, f64)>,
    ) -> Self {
        let mut counts = vec![0; rows];
        let entry = |(row, column, weight): (usize, usize, f64)| {
            counts[row] += 1;
            let weight = [Quad(std::array::from_fn(|_| C::from_value(weight)))];
            Entry { weight, source: column * quads }
        };
        Sparse { quads, entries: entries.map(entry).collect(), counts }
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
        sums: &'a mut [Parts<C>],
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
    let (factor, p, mut first) = (&[a.unload(a.splat(factor))], a.double::<1>(), 0);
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
    (matrix, factor): (&Sparse<C>, &[Quad<C>]),
    first: usize,
    source: &[Quad<C>],
    target: &mut [Quad<C>],
    beside: &mut Beside<C>,
) -> usize {
    let (factor, width, source) = (p.splat(factor, 0), N * P::QUADS, &source[first..]);
    let (mut at, mut done) = (first, 0);
    for &count in &matrix.counts {
        let ([mut sums, mut lefts], entries) =
            (p.floors::<2, N>(), &matrix.entries[done..][..count]);
        let mut parts = &mut [][..];
        if let Beside::Outer { left, sums, .. } = beside {
            let left = &left[at..][..width];
            for (n, own) in lefts.iter_mut().enumerate() {
                *own = p.mul_add(&factor, &p.load(&left[n * P::QUADS..]), p.floor());
            }
            parts = &mut sums[done..][..count];
        }
        for (number, entry) in entries.iter().enumerate() {
            let (weight, cells) = (p.splat(&entry.weight, 0), &source[entry.source..][..width]);
            for (n, sum) in sums.iter_mut().enumerate() {
                *sum = p.mul_add(&weight, &p.load(&cells[n * P::QUADS..]), sum.clone());
            }
            if let Some(parts) = parts.get_mut(number) {
                let mut dot = p.load(parts);
                for (n, left) in lefts.iter().enumerate() {
                    dot = p.mul_add(left, &p.load(&cells[n * P::QUADS..]), dot);
                }
                p.store(dot, parts);
            }
        }
        let row = &mut target[at..][..width];
        for (n, sum) in (0..).step_by(P::QUADS).zip(&sums) {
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
        (at, done) = (at + matrix.quads, done + count);
    }
    width
}
