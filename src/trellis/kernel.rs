//! The two matrix products that every step is made of, in register tiles.

use super::shape::{SOLO, Shape};
use crate::scalar::arithmetic::{Arithmetic, Quad, WIDTH};

/// Rows to a tile.
const ROWS: usize = 4;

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

/// Adds `source * matrix` to `target`, or to the floor if `fresh`, for `rows` rows.
#[inline(always)]
pub(super) fn product<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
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
                    product_tile::<A, { $rows }, C>(a, (states, quads), first, from, matrix, to, fresh)
                });
            }
        };
    }
    if const { A::UNROLLS && FORM != SOLO } {
        by_rows!(ROWS);
    }
    by_rows!(1);
}

#[inline(always)]
fn product_tile<A: Arithmetic, const R: usize, const C: usize>(
    a: A,
    (states, quads): (usize, usize),
    first: usize,
    source: &[Quad<A::Cell>],
    matrix: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    fresh: bool,
) {
    let mut sums = a.floors::<R, C>();
    if !fresh {
        for r in 0..R {
            let row = &target[r * quads + first..][..C];
            for c in 0..C {
                sums[r][c] = a.load(&row[c]);
            }
        }
    }
    // A lone row waits on its own sums, so it takes every other state into a twin.
    let (has_twin, mut twin) = (const { A::UNROLLS && R == 1 }, a.floors::<R, C>());
    let mut rows = [source; R];
    for r in 0..R {
        rows[r] = &source[r * quads..][..quads];
    }
    macro_rules! include {
        ($quad:expr, $count:expr) => {
            let weights = &matrix[$quad * WIDTH * quads..][..WIDTH * quads];
            for k in 0..WIDTH {
                if k == $count {
                    break;
                }
                let weights = &weights[k * quads..][..quads][first..][..C];
                let sums = if has_twin && k % 2 == 1 { &mut twin } else { &mut sums };
                for r in 0..R {
                    let cell = a.splat(&rows[r][$quad].0[k]);
                    for c in 0..C {
                        sums[r][c] = a.mul_add(&cell, &a.load(&weights[c]), sums[r][c].clone());
                    }
                }
            }
        };
    }
    let whole = (states / WIDTH).min(quads);
    for quad in 0..whole {
        include!(quad, WIDTH);
    }
    if whole < quads {
        include!(whole, states % WIDTH);
    }
    for r in 0..R {
        let row = &mut target[r * quads + first..][..C];
        for c in 0..C {
            let sum = sums[r][c].clone();
            row[c] = a.unload(if has_twin { a.add(sum, &twin[r][c]) } else { sum });
        }
    }
}

/// Adds the outer products of `rows` rows of `left` and `right` to `matrix`.
#[inline(always)]
pub(super) fn outer<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    rows: usize,
    left: &[Quad<A::Cell>],
    right: &[Quad<A::Cell>],
    matrix: &mut [Quad<A::Cell>],
) {
    let (states, quads) = (shape.states(), shape.quads());
    let (left, right) = (&left[..rows * quads], &right[..rows * quads]);
    for quad in (0..quads).rev() {
        let sums = &mut matrix[quad * WIDTH * quads..][..WIDTH * quads];
        for_tiles!(A, quads, first, C => {
            if const { A::UNROLLS } && states <= quad * WIDTH + 2 {
                outer_tile::<A, 2, C, FORM>(a, quads, quad, first, left, right, sums)
            } else {
                outer_tile::<A, WIDTH, C, FORM>(a, quads, quad, first, left, right, sums)
            }
        });
    }
}

#[inline(always)]
fn outer_tile<A: Arithmetic, const K: usize, const C: usize, const FORM: u8>(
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
            let (cells, row);
            // From the last row back, as the backward pass goes: the prefetcher follows that.
            (left, cells) = left.split_at(left.len() - quads);
            (right, row) = right.split_at(right.len() - quads);
            let (cells, row) = (&cells[quad], &row[first..][..C]);
            for k in 0..K {
                let cell = a.splat(&cells.0[k]);
                for c in 0..C {
                    $sums[k][c] = a.mul_add(&cell, &a.load(&row[c]), $sums[k][c].clone());
                }
            }
        };
    }
    let mut sums = a.floors::<K, C>();
    for k in 0..K {
        for c in 0..C {
            sums[k][c] = a.load(&matrix[k * quads + first + c]);
        }
    }
    // A multiply-add takes four cycles and two start in each, so a small tile needs a twin.
    if const { A::UNROLLS && FORM != SOLO && K * C < 8 } {
        let mut twin = a.floors::<K, C>();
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
