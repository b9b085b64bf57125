//! The steps of a chain in continuous time, from its rates; and the flows of its moves, from a backward pass.

use super::aligned::Aligned;
use super::backward::Sums;
use super::floor::rounded_up;
use super::grid::Grid;
use super::limits::{Limits, PLAIN_COST};
use super::series::{Flow, Jump, MOST_MOVES, Series};
use super::weights::Weights;
use crate::kernel::{
    Arithmetic, FlooredSums, InstructionSet, Plain, Quad, Vectors, WIDTH, dispatch,
};
use crate::scalar::{Scalar, Scaled};
use crate::{Result, parallel};

/// An entry of `f64` under this may have lost digits, and sums that are this far apart may overflow.
const LEAST_ENTRY: f64 = 1e-280;
/// The groups of tables that are worked out side by side.
const GROUPS: usize = 16;

/// How often each move between some cells happens in one step. A last cell may stand for all levels outside a column.
#[derive(Clone, Debug)]
pub(crate) struct Rates {
    pub cells: usize,
    /// In order of the cell that they leave.
    pub moves: Vec<Jump>,
}

/// The rates of each table, and what may be used to work with them.
#[derive(Clone, Copy)]
pub(crate) struct Intervals<'a> {
    pub all: &'a [Rates],
    pub instructions: InstructionSet,
    pub limits: &'a Limits,
}

/// How exact the smallest entries of a step are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Entries {
    /// They are [rounded up](rounded_up), as the vector pass has them.
    Floored,
    Exact,
}

impl Rates {
    /// The highest sum of the rates out of a cell.
    pub fn highest(&self) -> f64 {
        self.highest_of(|_, _| true)
    }

    /// The same for some of the moves.
    pub fn highest_of(&self, counts: impl Fn(usize, usize) -> bool) -> f64 {
        let total =
            |row: &[Jump]| row.iter().filter(|own| counts(own.0, own.1)).map(|own| own.2).sum();
        self.moves.chunk_by(|a, b| a.0 == b.0).map(total).fold(0.0, f64::max)
    }

    /// About the work of the exponential, as [`Limits::cells`] counts it.
    pub fn work(&self) -> f64 {
        let (cells, squarings) = (self.cells as f64, (self.highest() / MOST_MOVES).log2().max(0.0));
        let series = (cells + self.moves.len() as f64) * (cells + 2.0 * MOST_MOVES);
        cells * (series + squarings * cells * cells) / WIDTH as f64
    }

    #[inline(always)]
    fn series<A: Arithmetic>(&self, a: A) -> Series<A> {
        Series::new(a, self.cells, &self.moves, self.highest())
    }

    /// The exponential in floats, of which the smallest entries may have underflowed.
    fn floats(&self, instructions: InstructionSet, room: &mut Aligned<f64>) -> Grid<f64> {
        dispatch!(instructions, true, simd, QUADS => {
            let a = Vectors::<_, _, QUADS> { simd, ring: FlooredSums { floor: 0.0, rescales: false } };
            a.enter(#[inline(always)] || self.series(a).powers(room).0)
        })
    }

    /// The exponential with an exponent in every cell, if some of these floats may have underflowed.
    fn mended(&self, floats: &Grid<f64>, limits: &Limits) -> Result<Option<Grid<Scaled>>> {
        // A cell with no moves has true zeros.
        let is_sound = |moves: &[Jump]| floats.row(moves[0].0).all(|&p| p > LEAST_ENTRY);
        if self.moves.chunk_by(|a, b| a.0 == b.0).all(is_sound) {
            return Ok(None);
        }
        limits.allow_cells(PLAIN_COST * self.work())?;
        Ok(Some(self.series(Plain::<Scaled>::NEW).powers(&mut Aligned::default()).0))
    }

    fn float_flows(
        &self,
        on: &Intervals,
        sums: (Grid<f64>, f64),
        room: &mut Aligned<f64>,
    ) -> Result<Vec<Flow>> {
        dispatch!(on.instructions, true, simd, QUADS => {
            let a = Vectors::<_, _, QUADS> { simd, ring: FlooredSums { floor: 0.0, rescales: false } };
            a.enter(#[inline(always)] || self.series(a).flows(sums, room, on.limits))
        })
    }

    fn scaled_flows(&self, limits: &Limits, sums: (Grid<Scaled>, f64)) -> Result<Vec<Flow>> {
        limits.allow_cells(PLAIN_COST * self.work())?;
        self.series(Plain::<Scaled>::NEW).flows(sums, &mut Aligned::default(), limits)
    }
}

/// Copies the corner of a matrix that has this many cells a side. Each matrix comes with its quads to a row.
#[inline]
fn copy<A, B: Scalar>(
    cells: usize,
    (source, quads): (&[Quad<A>], usize),
    (target, width): (&mut [Quad<B>], usize),
    convert: impl Fn(&A) -> B,
) {
    for (row, source) in target.chunks_exact_mut(width).zip(source.chunks_exact(quads)).take(cells)
    {
        for (quad, source) in row.iter_mut().zip(source) {
            *quad = Quad(source.0.each_ref().map(&convert));
        }
        row[(cells - 1) / WIDTH].0[(cells - 1) % WIDTH + 1..].fill(B::zero());
    }
}

impl Intervals<'_> {
    fn group(&self) -> usize {
        self.all.len().div_ceil(GROUPS).max(1)
    }

    /// Writes each table's matrix into `steps`, and the chance of leaving from each cell into `exits`, if that has rows.
    pub fn fill<C: Scalar>(
        &self,
        entries: Entries,
        steps: &mut Grid<C>,
        exits: &mut Grid<C>,
    ) -> Result<()> {
        let (cells, width) = (steps.states(), steps.width());
        let groups = self
            .all
            .chunks(self.group())
            .zip(steps.quads.chunks_mut(self.group() * width * width * WIDTH));
        let leaving = parallel::map(groups, |(all, matrices)| {
            let (room, mut leaving) = (&mut Aligned::default(), Vec::new());
            for (rates, matrix) in all.iter().zip(matrices.chunks_exact_mut(width * width * WIDTH))
            {
                let (floats, outside) =
                    (rates.floats(self.instructions, room), 0..cells * (rates.cells - cells));
                let mended =
                    (entries == Entries::Exact).then(|| rates.mended(&floats, self.limits));
                if let Some(scaled) = mended.transpose()?.flatten() {
                    copy(cells, (&scaled.quads, scaled.width()), (matrix, width), |&p| {
                        C::from_scaled(p)
                    });
                    leaving.extend(outside.map(|from| C::from_scaled(*scaled.get(from, cells))));
                } else {
                    let convert = |&p: &f64| {
                        C::from_value(if entries == Entries::Exact {
                            p
                        } else {
                            rounded_up(p, true)
                        })
                    };
                    copy(cells, (&floats.quads, floats.width()), (matrix, width), convert);
                    leaving.extend(outside.map(|from| convert(floats.get(from, cells))));
                }
            }
            Ok(leaving)
        })
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
        for (at, chance) in leaving.into_iter().flatten().enumerate() {
            *exits.get_mut(at / cells, at % cells) = chance;
        }
        Ok(())
    }

    /// The flow of each move of each table, from the sums of passes with these weights.
    pub fn flows<C: Scalar>(&self, weights: &Weights<C>, sums: &Sums<C>) -> Result<Vec<Vec<Flow>>> {
        let (cells, width) = (weights.frame.states, weights.frame.quads());
        let size = width * width * WIDTH;
        let one = |table: usize, rates: &Rates, room: &mut Aligned<f64>| {
            let [weights, sums] = [&weights.edges, &sums.edges]
                .map(|own| &own.steps.quads[table * size..][..cells * width]);
            let (a, zero) = (Plain::<C>::NEW, Plain::<C>::NEW.floor());
            let (mut steps, mut all) = (zero.clone(), zero);
            for (weights, sums) in weights.iter().zip(sums) {
                for k in 0..WIDTH {
                    steps[k] = steps[k].clone() + weights.0[k].clone() * sums.0[k].clone();
                    all[k] = all[k].clone() + sums.0[k].clone();
                }
            }
            let (steps, rows) = (a.total(steps).value(), rates.cells.next_multiple_of(WIDTH));
            if a.total(all).value() * LEAST_ENTRY < 1e-30 * steps.min(1.0) {
                let mut floats = Grid::zero(rows, rates.cells);
                copy(cells, (sums, width), (&mut floats.quads, rows / WIDTH), C::value);
                return rates.float_flows(self, (floats, steps), room);
            }
            let mut scaled = Grid::zero(rows, rates.cells);
            copy(cells, (sums, width), (&mut scaled.quads, rows / WIDTH), C::to_scaled);
            rates.scaled_flows(self.limits, (scaled, steps))
        };
        let groups = parallel::map(
            (0..).step_by(self.group()).zip(self.all.chunks(self.group())),
            |(first, all)| {
                let room = &mut Aligned::default();
                (first..)
                    .zip(all)
                    .map(|(table, rates)| one(table, rates, room))
                    .collect::<Result<Vec<_>>>()
            },
        )
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
        Ok(groups.into_iter().flatten().collect())
    }
}
