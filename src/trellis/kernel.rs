//! The two matrix products that every step is made of, in register tiles.

use super::band::{Band, Link};
use crate::scalar::arithmetic::{Arithmetic, Quad, WIDTH};

/// Rows to a tile.
const ROWS: usize = 4;

/// A column's dimensions. `N` fixes the (padded) number of states at compile time unless it is 0,
/// and `SOLO` promises one row a column: one sequence and no counter.
#[derive(Clone, Copy)]
pub(super) struct Shape<const N: usize, const SOLO: bool> {
    pub states: usize,
    pub lanes: usize,
    pub band: Band,
}

impl<const N: usize, const SOLO: bool> Shape<N, SOLO> {
    #[inline(always)]
    pub fn states(self) -> usize {
        if N == 0 { self.states } else { N }
    }

    #[inline(always)]
    pub fn quads(self) -> usize {
        self.states().div_ceil(WIDTH)
    }

    #[inline(always)]
    pub fn lanes(self) -> usize {
        if SOLO { 1 } else { self.lanes }
    }

    /// Quads to a level.
    #[inline(always)]
    pub fn level(self) -> usize {
        self.lanes() * self.quads()
    }

    /// Quads to a matrix.
    #[inline(always)]
    pub fn matrix(self) -> usize {
        self.quads() * self.quads() * WIDTH
    }

    #[inline(always)]
    pub fn levels(self, time: usize) -> usize {
        if SOLO { 1 } else { self.band.levels(time) }
    }

    /// Quads to a column.
    #[inline(always)]
    pub fn column(self, time: usize) -> usize {
        self.levels(time) * self.level()
    }

    #[inline(always)]
    pub fn links(self, time: usize, forward: bool, room: &mut [Link; 8]) -> &[Link] {
        if SOLO { &[Link::BOTTOM] } else { self.band.links(time, forward, room) }
    }
}

/// Evaluates `$body`, inside `$arithmetic`'s instruction set, with the best `$shape` for `$job`.
macro_rules! with_shape {
    ($A:ty, $arithmetic:expr, $job:expr, $shape:ident => $body:expr) => {{
        let (states, lanes, band) = ($job.weights.states, $job.bundle.lanes, $job.bundle.band);
        macro_rules! run {
            ($n:literal, $solo:literal) => {
                $arithmetic.enter(
                    #[inline(always)]
                    || {
                        let $shape = Shape::<$n, $solo> { states, lanes, band };
                        $body
                    },
                )
            };
        }
        if const { <$A>::UNROLLS } {
            let solo = lanes == 1 && band.cap == 0;
            match states {
                ..=4 if solo => run!(4, true),
                ..=4 => run!(4, false),
                5..=8 if solo => run!(8, true),
                5..=6 => run!(6, false),
                7..=8 => run!(8, false),
                _ => run!(0, false),
            }
        } else {
            run!(0, false)
        }
    }};
}
pub(super) use with_shape;

/// Splits `$quads` into tiles of `$width` quads, a constant of at most 3, that start at `$first`.
macro_rules! for_tiles {
    ($A:ty, $quads:expr, $first:ident, $width:ident => $body:expr) => {{
        let mut $first = 0;
        while $first < $quads {
            let left = $quads - $first;
            $first += if const { !<$A>::UNROLLS } || left == 1 {
                const $width: usize = 1;
                $body;
                1
            } else if left == 2 || left == 4 {
                const $width: usize = 2;
                $body;
                2
            } else {
                const $width: usize = 3;
                $body;
                3
            };
        }
    }};
}

#[inline(always)]
fn floors<A: Arithmetic, const R: usize, const C: usize>(a: A) -> [[A::Register; C]; R] {
    let floor = a.floor();
    std::array::from_fn(
        #[inline(always)]
        |_| {
            std::array::from_fn(
                #[inline(always)]
                |_| floor.clone(),
            )
        },
    )
}

/// Adds `source * matrix` to `target`, or to the floor if `fresh`, for `rows` rows.
#[inline(always)]
pub(super) fn product<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    rows: usize,
    source: &[Quad<A::Cell>],
    matrix: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    fresh: bool,
) {
    let (states, quads) = (shape.states(), shape.quads());
    let (mut source, mut target) = (&source[..rows * quads], &mut target[..rows * quads]);
    let matrix = &matrix[..shape.matrix()];
    macro_rules! by_rows {
        ($rows:expr) => {
            while let Some((from, rest)) = source.split_at_checked($rows * quads) {
                let to;
                (to, target) = target.split_at_mut($rows * quads);
                source = rest;
                for_tiles!(A, quads, first, C => {
                    product_tile::<A, { $rows }, C>(a, states, first, from, matrix, to, fresh)
                });
            }
        };
    }
    if const { A::UNROLLS && !SOLO } {
        by_rows!(ROWS);
    }
    by_rows!(1);
}

#[inline(always)]
fn product_tile<A: Arithmetic, const R: usize, const C: usize>(
    a: A,
    states: usize,
    first: usize,
    source: &[Quad<A::Cell>],
    matrix: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    fresh: bool,
) {
    let quads = states.div_ceil(WIDTH);
    let mut sums = floors::<A, R, C>(a);
    if !fresh {
        for r in 0..R {
            let row = &target[r * quads + first..][..C];
            for c in 0..C {
                sums[r][c] = a.load(&row[c]);
            }
        }
    }
    for quad in 0..quads {
        for k in 0..WIDTH {
            let state = quad * WIDTH + k;
            if state == states {
                break;
            }
            let weights = &matrix[state * quads + first..][..C];
            for r in 0..R {
                let cell = a.splat(&source[r * quads + quad].0[k]);
                for c in 0..C {
                    sums[r][c] = a.mul_add(&cell, &a.load(&weights[c]), sums[r][c].clone());
                }
            }
        }
    }
    for r in 0..R {
        let row = &mut target[r * quads + first..][..C];
        for c in 0..C {
            row[c] = a.unload(sums[r][c].clone());
        }
    }
}

/// Adds the outer products of `rows` rows of `left` and `right` to `matrix`.
#[inline(always)]
pub(super) fn outer<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    rows: usize,
    left: &[Quad<A::Cell>],
    right: &[Quad<A::Cell>],
    matrix: &mut [Quad<A::Cell>],
) {
    let (states, quads) = (shape.states(), shape.quads());
    let (left, right) = (&left[..rows * quads], &right[..rows * quads]);
    for quad in 0..quads {
        let sums = &mut matrix[quad * WIDTH * quads..][..WIDTH * quads];
        for_tiles!(A, quads, first, C => {
            if const { A::UNROLLS } && states - quad * WIDTH <= 2 {
                outer_tile::<A, 2, C, SOLO>(a, quads, quad, first, left, right, sums)
            } else {
                outer_tile::<A, WIDTH, C, SOLO>(a, quads, quad, first, left, right, sums)
            }
        });
    }
}

#[inline(always)]
fn outer_tile<A: Arithmetic, const K: usize, const C: usize, const SOLO: bool>(
    a: A,
    quads: usize,
    quad: usize,
    first: usize,
    mut left: &[Quad<A::Cell>],
    mut right: &[Quad<A::Cell>],
    matrix: &mut [Quad<A::Cell>],
) {
    macro_rules! include_row {
        ($sums:ident) => {
            let (cells, row) = (&left[..quads][quad], &right[..quads][first..][..C]);
            for k in 0..K {
                let cell = a.splat(&cells.0[k]);
                for c in 0..C {
                    $sums[k][c] = a.mul_add(&cell, &a.load(&row[c]), $sums[k][c].clone());
                }
            }
            (left, right) = (&left[quads..], &right[quads..]);
        };
    }
    let mut sums = floors::<A, K, C>(a);
    for k in 0..K {
        for c in 0..C {
            sums[k][c] = a.load(&matrix[k * quads + first + c]);
        }
    }
    // A multiply-add takes four cycles and two start in each, so a small tile needs a twin.
    if const { A::UNROLLS && !SOLO && K * C < 8 } {
        let mut twin = floors::<A, K, C>(a);
        while left.len() >= 2 * quads {
            include_row!(sums);
            include_row!(twin);
        }
        for k in 0..K {
            for c in 0..C {
                sums[k][c] = a.add(sums[k][c].clone(), &twin[k][c]);
            }
        }
    }
    while left.len() >= quads {
        include_row!(sums);
    }
    for k in 0..K {
        for c in 0..C {
            matrix[k * quads + first + c] = a.unload(sums[k][c].clone());
        }
    }
}
