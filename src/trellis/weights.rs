//! A model's starts, steps and ends as dense matrices in the working scalar.

use std::ops::{Range, RangeInclusive};

use super::grid::Grid;
use super::links::Block;
use super::window::Levels;
use crate::kernel::{Pattern, Quad, WIDTH};
use crate::scalar::Scalar;

/// The shape of a model's weights, which is the same in every scalar.
///
/// A *table* is the set of matrices that one step uses, one for each block. Each distinct row of inputs
/// has `readings` tables: one for a step that reads any symbol or none, and then one for each symbol.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    /// The cells of a row.
    pub states: usize,
    /// If a column is one row with cells for each level: how many each level has.
    pub packed: Option<usize>,
    /// The ranges of levels that share their steps and their ends.
    pub zones: Vec<Range<usize>>,
    /// Those that leave the counter as it is come first, from level 0 up. Then they go by change and zone.
    pub blocks: Vec<Block>,
    pub readings: usize,
    pub tables: usize,
    /// The table of the first step, if that is not the one that its inputs and its symbol choose.
    pub entry: Option<usize>,
    /// The levels of all starts together.
    pub start_levels: usize,
    /// No level above this is accepted.
    pub highest_end: usize,
    /// Whether the backward pass must add up the sums of the ends.
    pub counts_ends: bool,
}

impl Frame {
    /// A block for each of `changes` that leads from each of `zones` to some level.
    pub fn blocks(zones: &[Range<usize>], changes: RangeInclusive<i32>) -> Vec<Block> {
        let end = zones[zones.len() - 1].end;
        let changes = [0].into_iter().chain(changes.filter(|&change| change != 0));
        let all = changes
            .flat_map(|change| zones.iter().map(move |zone| Block { zone: zone.clone(), change }));
        let lands = |block: &Block| block.zone.start.checked_add_signed(block.change as isize);
        all.filter(|block| lands(block).is_some_and(|level| level < end)).collect()
    }

    /// The row and the cell of a counter and a state.
    #[inline]
    pub fn place(&self, counter: usize, state: usize) -> (usize, usize) {
        self.packed.map_or((counter, state), |states| (0, counter * states + state))
    }

    /// The counter and the state of a row and a cell.
    #[inline]
    pub fn configuration(&self, row: usize, cell: usize) -> (usize, usize) {
        self.packed.map_or((row, cell), |states| (cell / states, cell % states))
    }

    /// The block of a change from a level, if there is one.
    #[inline]
    pub fn block(&self, level: usize, change: i32) -> Option<usize> {
        let key = |change: i32, level: usize| (change != 0, change, level);
        let at = self.blocks.partition_point(|b| key(b.change, b.zone.end) <= key(change, level));
        self.blocks.get(at).filter(|b| b.change == change && b.zone.contains(&level)).map(|_| at)
    }

    #[inline(always)]
    pub fn zone(&self, level: usize) -> usize {
        self.zones[1..].partition_point(|zone| zone.start <= level)
    }

    /// Those of a column's levels that can be accepted.
    #[inline(always)]
    pub(super) fn accepted(&self, levels: Levels) -> Levels {
        Levels { count: levels.rows_of(0..self.highest_end.saturating_add(1)).end, ..levels }
    }

    #[inline(always)]
    pub fn table(&self, inputs: usize, reading: usize) -> usize {
        inputs * self.readings + reading
    }

    /// Quads to a row of states.
    #[inline(always)]
    pub(super) fn quads(&self) -> usize {
        self.states.div_ceil(WIDTH)
    }

    /// The number of a matrix among all tables and blocks.
    #[inline(always)]
    pub(super) fn matrix(&self, table: usize, block: usize) -> usize {
        table * self.blocks.len() + block
    }

    /// The rows of a matrix, which is padded to a square.
    #[inline(always)]
    pub(super) fn matrix_rows(&self) -> usize {
        self.quads() * WIDTH
    }

    /// The rows of all matrices together.
    pub fn step_rows(&self) -> usize {
        self.matrix(self.tables, 0) * self.matrix_rows()
    }

    /// The bytes of weights with this shape.
    pub fn bytes<C>(&self) -> f64 {
        (2.0 * self.step_rows() as f64 + self.start_levels as f64)
            * (self.quads() * size_of::<Quad<C>>()) as f64
    }

    #[inline(always)]
    pub fn step(&self, table: usize, block: usize, from: usize, to: usize) -> Edge {
        Edge::Step { row: self.matrix(table, block) * self.matrix_rows() + from, to }
    }
}

/// A cell of [`Edges`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Edge {
    Start { row: usize, state: usize },
    Step { row: usize, to: usize },
    End { zone: usize, state: usize },
}

/// A number for each way to start, to step and to end.
#[derive(Clone, Debug)]
pub(crate) struct Edges<C> {
    /// `[level][state]`, for one start after another. A bundle knows the first row of its own.
    pub start: Grid<C>,
    /// `[table][block][from][to]`.
    pub steps: Grid<C>,
    /// `[zone][state]`.
    pub end: Grid<C>,
}

impl<C: Scalar> Edges<C> {
    #[inline]
    pub fn get(&self, edge: Edge) -> &C {
        match edge {
            Edge::Start { row, state } => self.start.get(row, state),
            Edge::Step { row, to } => self.steps.get(row, to),
            Edge::End { zone, state } => self.end.get(zone, state),
        }
    }

    #[inline(always)]
    pub fn get_mut(&mut self, edge: Edge) -> &mut C {
        match edge {
            Edge::Start { row, state } => self.start.get_mut(row, state),
            Edge::Step { row, to } => self.steps.get_mut(row, to),
            Edge::End { zone, state } => self.end.get_mut(zone, state),
        }
    }

    pub fn map<D: Clone>(&self, cell: impl Fn(&C) -> D) -> Edges<D> {
        let [start, steps, end] = [&self.start, &self.steps, &self.end].map(|grid| grid.map(&cell));
        Edges { start, steps, end }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Weights<C> {
    pub frame: Frame,
    pub edges: Edges<C>,
    /// The steps again, as `[table][block][to][from]`.
    pub(super) transposed: Grid<C>,
    /// That of the steps and that of their transposes, where most of their cells are zero.
    pub(super) patterns: [Option<Pattern>; 2],
    /// The least cell of the first matrix.
    pub(super) least_of_first: C,
    /// What each weight was multiplied by, for each level that it climbs. It is at most 1.
    pub tilt: f64,
    /// That of a packed column, if the counter can go higher.
    pub border: Option<Border<C>>,
}

/// What connects a packed column with the levels [beyond](super::beyond) it.
#[derive(Clone, Debug)]
pub(crate) struct Border<C> {
    /// Both are `[table][cell]`.
    pub exits: Grid<C>,
    pub returns: Grid<C>,
    /// Whether a run may be accepted outside.
    pub accepts: bool,
}

impl<C: Scalar> Weights<C> {
    pub fn new(frame: Frame, edges: Edges<C>) -> Self {
        let (quads, mut transposed) = (frame.quads(), edges.steps.clone());
        let matrices = transposed.quads.chunks_exact_mut(quads * quads * WIDTH);
        for (target, source) in matrices.zip(edges.steps.quads.chunks_exact(quads * quads * WIDTH))
        {
            for (from, rows) in source.chunks_exact(quads * WIDTH).enumerate() {
                for (to, block) in target.chunks_exact_mut(quads * WIDTH).enumerate() {
                    let corner: [_; WIDTH] = std::array::from_fn(|k| &rows[k * quads + to].0);
                    (0..WIDTH).for_each(|k| {
                        block[k * quads + from] = Quad(corner.map(|row| row[k].clone()))
                    });
                }
            }
        }
        let patterns = [&edges.steps, &transposed].map(|steps| Pattern::of(&steps.quads, quads));
        let mut least_of_first = C::one();
        for row in 0..frame.states.min(edges.steps.rows()) {
            for cell in edges.steps.row(row) {
                if *cell < least_of_first {
                    least_of_first.clone_from(cell);
                }
            }
        }
        Weights { frame, edges, transposed, patterns, least_of_first, tilt: 1.0, border: None }
    }

    /// The weight of a step out of a level; zero if the model has no such step. In a packed column, both levels must
    /// be inside.
    pub fn step(&self, table: usize, level: usize, change: i32, from: usize, to: usize) -> C {
        if self.frame.packed.is_some() {
            let next = level.wrapping_add(change as usize);
            let [(_, from), (_, to)] = [self.frame.place(level, from), self.frame.place(next, to)];
            return self.edges.get(self.frame.step(table, 0, from, to)).clone();
        }
        let edge = self.frame.block(level, change).map(|b| self.frame.step(table, b, from, to));
        edge.map_or_else(C::zero, |edge| self.edges.get(edge).clone())
    }

    /// The weights of ending at a level.
    #[inline(always)]
    pub(super) fn end_row(&self, level: usize, quads: usize) -> &[Quad<C>] {
        &self.edges.end.quads[self.frame.zone(level) * quads..][..quads]
    }
}

impl Weights<f64> {
    /// The least weight of a step that is not zero.
    pub fn least_step(&self) -> f64 {
        self.edges.steps.least_positive()
    }
}
