//! The two matrix products that every step is made of, in register tiles.

use super::arithmetic::{Arithmetic, Single};
use super::registers::RegisterBlock;
use super::size::{Quad, SOLO, Size, WIDTH};

/// Register blocks down a tile.
const ROWS: usize = 4;

/// Covers a row of `$quads` with tiles that start at quad `$first` and are `$width` register blocks `$p` wide.
macro_rules! for_tiles {
    ($A:ty, $a:expr, $N:expr, $quads:expr, $p:ident, $first:ident, $width:ident => $body:expr) => {{
        let mut $first = 0;
        macro_rules! tile {
            ($block:expr, $blocks:literal, $span:literal) => {{
                const $width: usize = $blocks;
                let $p = $block;
                $body;
                $blocks * $span
            }};
        }
        while $first < $quads {
            let left = $quads - $first;
            $first += if const { !(<$A>::UNROLLS || <$A>::DOUBLES) || $N == 4 } || left == 1 {
                tile!(Single($a), 1, 1)
            } else if const { <$A>::DOUBLES } {
                if const { <$A>::UNROLLS && $N == 0 } && left >= 8 {
                    tile!($a.double::<1>(), 4, 2)
                } else if const { <$A>::UNROLLS && ($N == 0 || $N == 16) } && left >= 4 {
                    tile!($a.double::<1>(), 2, 2)
                } else {
                    tile!($a.double::<1>(), 1, 2)
                }
            } else if const { $N == 0 || $N == 12 } && left != 2 && left != 4 {
                tile!(Single($a), 3, 1)
            } else {
                tile!(Single($a), 2, 1)
            };
        }
    }};
}

/// What a product does with the cells that it writes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Accum {
    /// `target = floor + source * matrix`.
    Replace,
    /// `target += source * matrix`.
    Add,
}

/// `target[r][j] = Σ_i source[r][i] matrix[i][j]` for `rows` rows, or that added to it.
#[inline(always)]
pub(crate) fn product<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    size: Size<N, FORM>,
    rows: usize,
    source: &[Quad<A::Cell>],
    matrix: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    accum: Accum,
) {
    // Where an operation is slow, it is worth a branch not to multiply the padding.
    let row @ (_, quads) = (if A::UNROLLS { size.states() } else { size.0 }, size.quads());
    let (mut source, mut target) = (&source[..rows * quads], &mut target[..rows * quads]);
    let matrix = &matrix[..size.matrix()];
    macro_rules! by_rows {
        ($rows:expr, $from:ident, $to:ident => $body:expr) => {
            while let Some(($from, rest)) = source.split_at_checked($rows * quads) {
                let $to;
                ($to, target) = target.split_at_mut($rows * quads);
                source = rest;
                $body;
            }
        };
    }
    if const { A::DOUBLES && N == WIDTH } {
        if const { A::UNROLLS } {
            by_rows!(2 * ROWS, from, to => {
                product_tile::<A, _, ROWS, 1>(a.double::<2>(), row, 0, from, matrix, to, accum)
            });
        } else {
            by_rows!(4, from, to => {
                product_tile::<A, _, 2, 1>(a.double::<2>(), row, 0, from, matrix, to, accum)
            });
            by_rows!(2, from, to => {
                product_tile::<A, _, 1, 1>(a.double::<2>(), row, 0, from, matrix, to, accum)
            });
        }
    }
    if const { A::UNROLLS && FORM != SOLO } {
        by_rows!(ROWS, from, to => for_tiles!(A, a, N, quads, p, first, C => {
            product_tile::<A, _, ROWS, C>(p, row, first, from, matrix, to, accum)
        }));
    }
    if const { !A::UNROLLS && A::DOUBLES && N == 0 } {
        by_rows!(2, from, to => for_tiles!(A, a, N, quads, p, first, C => {
            product_tile::<A, _, 2, C>(p, row, first, from, matrix, to, accum)
        }));
    }
    by_rows!(1, from, to => for_tiles!(A, a, N, quads, p, first, C => {
        product_tile::<A, _, 1, C>(p, row, first, from, matrix, to, accum)
    }));
}

#[inline(always)]
fn product_tile<A: Arithmetic, P: RegisterBlock<A::Cell>, const R: usize, const C: usize>(
    p: P,
    (states, quads): (usize, usize),
    first: usize,
    source: &[Quad<A::Cell>],
    matrix: &[Quad<A::Cell>],
    target: &mut [Quad<A::Cell>],
    accum: Accum,
) {
    let (stride, width) = (P::ROWS * quads, C * P::ROWS * P::QUADS);
    let mut sums = p.floors::<R, C>();
    if accum == Accum::Add {
        for r in 0..R {
            let row = &target[r * stride + first..][..width];
            for c in 0..C {
                sums[r][c] = p.load(&row[c * P::QUADS..]);
            }
        }
    }
    // One row is bound by FMA latency, so use up to four accumulators.
    let ways = if const { A::UNROLLS && R == 1 } { WIDTH / C.next_power_of_two() } else { 1 };
    let mut parts = [sums, p.floors(), p.floors(), p.floors()];
    let mut rows = [source; R];
    for r in 0..R {
        rows[r] = &source[r * stride..][..stride];
    }
    macro_rules! include {
        ($quad:expr, $count:expr) => {
            let mut rest = &matrix[$quad * WIDTH * quads..][..WIDTH * quads];
            for k in 0..WIDTH {
                if k == $count {
                    break;
                }
                let weights;
                (weights, rest) = rest.split_at(quads);
                let weights = &weights[first..][..C * P::QUADS];
                let sums = &mut parts[k % ways];
                for r in 0..R {
                    let cell = p.splat(&rows[r][$quad..], k);
                    for c in 0..C {
                        let weights = p.repeat(&weights[c * P::QUADS..]);
                        sums[r][c] = p.mul_add(&cell, &weights, sums[r][c].clone());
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
        let row = &mut target[r * stride + first..][..width];
        for c in 0..C {
            let mut sum = parts[0][r][c].clone();
            if ways > 1 {
                sum = p.add(sum, &parts[1][r][c]);
            }
            if ways > 2 {
                sum = p.add(sum, &p.add(parts[2][r][c].clone(), &parts[3][r][c]));
            }
            p.store(sum, &mut row[c * P::QUADS..]);
        }
    }
}

/// Adds the outer products of `rows` rows of `left` and `right` to `matrix`.
#[inline(always)]
pub(crate) fn outer<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    size: Size<N, FORM>,
    mut rows: usize,
    left: &[Quad<A::Cell>],
    right: &[Quad<A::Cell>],
    matrix: &mut [Quad<A::Cell>],
) {
    let (states, quads) = (size.states(), size.quads());
    if const { A::DOUBLES && N == WIDTH } && rows >= 2 * ROWS {
        let (left, right) = (&left[rows % 2..rows], &right[rows % 2..rows]);
        outer_tile::<A, _, WIDTH, 1, FORM>(a.double::<2>(), quads, 0, 0, left, right, matrix);
        rows %= 2;
        if rows == 0 {
            return;
        }
    }
    let (left, right) = (&left[..rows * quads], &right[..rows * quads]);
    for quad in (0..quads).rev() {
        let sums = &mut matrix[quad * WIDTH * quads..][..WIDTH * quads];
        for_tiles!(A, a, N, quads, p, first, C => {
            if const { A::UNROLLS && N != 4 && N != 8 } && states <= quad * WIDTH + 2 {
                outer_tile::<A, _, 2, C, FORM>(p, quads, quad, first, left, right, sums)
            } else {
                outer_tile::<A, _, WIDTH, C, FORM>(p, quads, quad, first, left, right, sums)
            }
        });
    }
}

#[inline(always)]
fn outer_tile<
    A: Arithmetic,
    P: RegisterBlock<A::Cell>,
    const K: usize,
    const C: usize,
    const FORM: u8,
>(
    p: P,
    quads: usize,
    quad: usize,
    first: usize,
    mut left: &[Quad<A::Cell>],
    mut right: &[Quad<A::Cell>],
    matrix: &mut [Quad<A::Cell>],
) {
    let (stride, width) = (P::ROWS * quads, C * P::ROWS * P::QUADS);
    macro_rules! include_row {
        ($sums:ident) => {
            let (cells, row);
            // From the last row back, as the backward pass goes: the prefetcher follows that.
            (left, cells) = left.split_at(left.len() - stride);
            (right, row) = right.split_at(right.len() - stride);
            let (cells, row) = (&cells[quad..], &row[first..][..width]);
            for k in 0..K {
                let cell = p.splat(cells, k);
                for c in 0..C {
                    let row = p.load(&row[c * P::QUADS..]);
                    $sums[k][c] = p.mul_add(&cell, &row, $sums[k][c].clone());
                }
            }
        };
    }
    let mut sums = p.floors::<K, C>();
    if P::ROWS == 1 {
        for k in 0..K {
            for c in 0..C {
                sums[k][c] = p.load(&matrix[k * quads + first + c * P::QUADS..]);
            }
        }
    }
    // A multiply-add takes four cycles and two start in each, so a small tile needs a twin.
    if const { A::UNROLLS && FORM != SOLO && K * C < 8 } {
        let mut twin = p.floors::<K, C>();
        while left.len() >= 2 * stride {
            include_row!(sums);
            include_row!(twin);
        }
        for k in 0..K {
            for c in 0..C {
                sums[k][c] = p.add(sums[k][c].clone(), &twin[k][c]);
            }
        }
    }
    while left.len() >= stride {
        include_row!(sums);
    }
    for k in 0..K {
        for c in 0..C {
            let target = &mut matrix[k * quads + first + c * P::QUADS..];
            if P::ROWS == 1 {
                p.store(sums[k][c].clone(), target);
            } else {
                for row in 0..P::ROWS {
                    p.add_row(&sums[k][c], row, target);
                }
            }
        }
    }
}
