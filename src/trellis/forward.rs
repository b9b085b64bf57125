//! The forward recurrence. Under max-product arithmetic it is Viterbi's.
//!
//! ```text
//! a[0][d][j] = start[d][j]
//! a[t][d][j] = B[t][d][j] K[t][d][j] Σ_block Σ_i a[t-1][d - change][i] A[t][block][i][j]
//! P          = Σ_d Σ_j a[T][d][j] end[d][j]
//! ```
//!
//! `d` is a level, and `i` and `j` are states. The sum is over the blocks whose zone has the level
//! `d - change`, in the table that the step's inputs and symbol choose. `B` is the evidence of the
//! observation, and `K` is 0 where what is known of the run rules a cell out, and otherwise 1.
//!
//! Where the counter is drawn from a law, the blocks change only the state. The sum is then taken through
//! [that law](super::jumps) before it meets the evidence.

use std::borrow::Cow;
use std::ops::Range;

use super::bundle::Mask;
use super::job::{Job, gather};
use super::links::{Carriers, Core, Links, Span};
use super::matrices::Matrices;
use super::shape::{Shape, Zones, for_register_blocks, with_shape};
use super::store::{Keep, RESCALE, Store, Total};
use super::window::{Levels, Outside};
use crate::kernel::{ANY, Arithmetic, Plain, Quad, RegisterBlock, SOLO, Size, stencil_product};
use crate::scalar::Scalar;

/// A [`SOLO`] column, carried from step to step in registers to save the wait for a store and a load.
/// It is loaded again after anything that may call a function, or the compiler keeps it on the stack.
struct ColumnInRegisters<A: Arithmetic>([A::Register; 2]);

impl<A: Arithmetic> ColumnInRegisters<A> {
    #[inline(always)]
    fn new<const N: usize, const FORM: u8>(
        a: A,
        shape: Shape<N, FORM>,
        column: &[Quad<A::Cell>],
    ) -> Self {
        ColumnInRegisters(if FORM == SOLO {
            [a.load(&column[0]), a.load(&column[shape.quads() - 1])]
        } else {
            [a.floor(), a.floor()]
        })
    }

    #[inline(always)]
    fn column(self, a: A) -> [Quad<A::Cell>; 2] {
        let [first, second] = self.0;
        [a.unload(first), a.unload(second)]
    }
}

/// Computes the columns of `steps` from the one before them, which is at the front of the store.
pub(super) fn forward<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
) {
    with_shape!(A, a, job, shape => run(a, shape, job, store, steps));
}

#[inline(always)]
fn run<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
) {
    let Store { cells, factors, scales, totals, keep, window, turn, links, .. } = store;
    let (cells, turn) = (&mut cells[..], *turn);
    let next_end = |read: usize| job.bundle.ends.get(read).map_or(usize::MAX, |end| end.time);
    let mut due = next_end(totals.len());
    let (mut links, mut masks) = (shape.links::<A>(job, links), job.bundle.masks_in(steps.clone()));
    let mut at = 0;
    let mut held = ColumnInRegisters::new(a, shape, cells);
    for time in steps.start - 1..steps.end {
        if time >= steps.start {
            let span = shape.span(window, time);
            let (before, after) = if *keep == Keep::None && at > 0 {
                let (after, before) = cells.split_at_mut(at);
                at = 0;
                (&*before, after)
            } else {
                let gap = if *keep == Keep::None { turn } else { shape.column(span.from) };
                let (before, after) = cells[at..].split_at_mut(gap);
                at += gap;
                (&*before, after)
            };
            let after = &mut after[..shape.column(span.to)];
            let copy = held.column(a);
            let before = if FORM == SOLO { &copy } else { before };
            step(a, shape, job, (time, job.table(time), span), before, after, &mut links);
            held = ColumnInRegisters::new(a, shape, after);
            if a.rescales() && time.is_multiple_of(RESCALE) {
                for (lane, scale) in scales.iter_mut().enumerate() {
                    let index = (time / RESCALE - 1) * shape.lanes() + lane;
                    let factor = match factors.get(index) {
                        Some(known) => known.clone(),
                        None => normaliser(a, shape, span.to, lane, after),
                    };
                    multiply(a, shape, span.to, lane, after, &factor);
                    if index == factors.len() {
                        *scale = scale.over_power_of_two(factor.value());
                        factors.push(factor);
                    }
                }
                held = ColumnInRegisters::new(a, shape, after);
            }
            // This comes last: the backward pass does not see a cell that is ruled out, so none may keep a floor.
            while let [mask, rest @ ..] = masks
                && mask.time == time
            {
                job.mask(mask, (span.to, shape.lanes()), after);
                (masks, held) = (rest, ColumnInRegisters::new(a, shape, after));
            }
        }
        if time == due {
            let frame = &job.weights.frame;
            let zones = shape.zones(&frame.zones, frame.accepted(shape.levels(window, time)));
            while time == due {
                let lane = job.bundle.ends[totals.len()].lane;
                let mass = accepted(a, shape, job, zones.clone(), lane, &cells[at..]);
                totals.push(Total { mass, scale: scales[lane] });
                due = next_end(totals.len());
            }
            held = ColumnInRegisters::new(a, shape, &cells[at..]);
        }
    }
    store.last = at;
}

impl<S: Scalar> Job<'_, S> {
    /// The shape of a column on some levels, whose lanes all have the bundle's one sequence.
    fn shape_of(&self, levels: Levels, column: &[Quad<S>]) -> Shape<0, ANY> {
        let lanes = column.len() / (levels.count * self.weights.frame.quads());
        Shape { size: Size(self.weights.frame.states), lanes, band: self.bundle.band }
    }

    /// Takes such a column through a step with jumps. The padding of `after` stays as it is.
    pub(super) fn advance(
        &self,
        a: impl Arithmetic<Cell = S>,
        (time, table): (usize, usize),
        (from, before): (Levels, &[Quad<S>]),
        (to, after): (Levels, &mut [Quad<S>]),
    ) {
        let (shape, span) =
            (self.shape_of(from, before), Span { from, to, outside: Outside::Dropped });
        step(
            a,
            shape,
            self,
            (time, table, span),
            before,
            after,
            &mut Links::new(&self.weights.frame.blocks, &mut Vec::new()),
        );
        for mask in self.bundle.masks_in(time..time + 1) {
            (0..shape.lanes).for_each(|lane| {
                self.mask(&Mask { lane, ..mask.clone() }, (to, shape.lanes), after)
            });
        }
    }

    /// Such a column once its states have moved, and before its counter is drawn.
    pub(super) fn moved<'c>(
        &self,
        is_max: bool,
        table: usize,
        levels: Levels,
        column: &'c [Quad<S>],
    ) -> Cow<'c, [Quad<S>]> {
        if self.weights.frame.states == 1 {
            return column.into();
        }
        let (shape, when) = (self.shape_of(levels, column), (1, table, Span::staying(levels)));
        let (mut moved, room) = (column.to_vec(), &mut Vec::new());
        let links = &mut Links::new(&self.weights.frame.blocks, room);
        if is_max {
            carry(Plain::<S, true>::NEW, shape, self, when, column, &mut moved, links);
        } else {
            carry(Plain::<S>::NEW, shape, self, when, column, &mut moved, links);
        }
        moved.into()
    }
}

/// The sum over the blocks.
#[inline(always)]
fn carry<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    (time, table, span): (usize, usize, Span),
    before: &[Quad<A::Cell>],
    after: &mut [Quad<A::Cell>],
    links: &mut Links,
) {
    let (matrices, level) = (Matrices::new(shape, job, (time, table)), shape.level());
    let Carriers { core, links, replaced: [_, replaced] } = shape.carriers(links, span);
    let all = &job.weights.edges.steps.quads[..];
    let matrix = |block: usize| &all[matrices.of(shape, block, 0)..];
    clear_outside(a, shape, replaced, after);
    if const { Shape::<N, FORM>::has_core::<A>() }
        && let Some(&Core { blocks: [down, stay, up], ref stencil }) = core
    {
        let matrices = [matrix(down), matrix(stay), matrix(up)];
        stencil_product::<A, N>(a, (stencil, shape.lanes()), before, matrices, after);
    }
    for link in links {
        let (source, target) = (&before[link.source * level..], &mut after[link.target * level..]);
        let run = (link.block, link.levels, link.accum);
        matrices.product((a, shape), run, source, (all, &job.weights.patterns[0]), target);
    }
}

/// One step of the recurrence, without `K`.
#[inline(always)]
fn step<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    (time, table, span): (usize, usize, Span),
    before: &[Quad<A::Cell>],
    after: &mut [Quad<A::Cell>],
    links: &mut Links,
) {
    if const { A::JUMPS }
        && let Some(jumping) = &job.jumps
    {
        let moved = job.moved(A::MAX, table, span.from, &before[..shape.column(span.from)]);
        return job.jump((jumping, A::MAX), (time, table), (span.from, &moved), (span.to, after));
    }
    carry(a, shape, job, (time, table, span), before, after, links);
    let (quads, level) = (shape.quads(), shape.level());
    let codes = &job.bundle.codes[(time - 1) * shape.lanes()..][..shape.lanes()];
    for (zone, levels) in shape.zones(&job.evidence.zones, span.to) {
        let rows = &job.evidence.rows.quads[zone * job.evidence.codes * quads..];
        let after = &mut after[levels.start * level..levels.end * level];
        for_register_blocks!(A, a, N, shape, p, lane, quad => {
            let evidence = gather(p, rows, quads, &codes[lane..], quad);
            let (mut rest, at) = (&mut *after, lane * quads + quad);
            while let Some((row, above)) = rest.split_at_mut_checked(level) {
                let cells = &mut row[at..];
                p.store(p.times(&p.load(cells), &evidence), cells);
                if FORM != ANY {
                    break;
                }
                rest = above;
            }
        });
    }
}

/// Starts the sums of a column's rows other than those that are `replaced`.
#[inline(always)]
pub(super) fn clear_outside<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    replaced: Range<usize>,
    column: &mut [Quad<A::Cell>],
) {
    for quads in [0..replaced.start * shape.level(), replaced.end * shape.level()..column.len()] {
        for cells in &mut column[quads] {
            *cells = a.unload(a.floor());
        }
    }
}

/// The factor that brings one lane of a column back to a mass near one.
#[inline(always)]
fn normaliser<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    levels: Levels,
    lane: usize,
    column: &[Quad<A::Cell>],
) -> A::Cell {
    let mut mass = a.floor();
    for row in 0..levels.count {
        for cells in &column[shape.row(row, lane)] {
            mass = a.add(mass, &a.load(cells));
        }
    }
    a.normaliser(&a.total(mass))
}

/// Multiplies one lane of a column by `factor`.
#[inline(always)]
pub(super) fn multiply<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    levels: Levels,
    lane: usize,
    column: &mut [Quad<A::Cell>],
    factor: &A::Cell,
) {
    let factor = a.splat(factor);
    for row in 0..levels.count {
        for cells in &mut column[shape.row(row, lane)] {
            *cells = a.unload(a.mul_add(&a.load(cells), &factor, a.floor()));
        }
    }
}

/// The accepted mass of one lane of a column, in the `zones` that have any.
#[inline(always)]
fn accepted<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    zones: Zones<FORM>,
    lane: usize,
    column: &[Quad<A::Cell>],
) -> A::Cell {
    let (mut mass, quads) = (a.floor(), shape.quads());
    for (zone, rows) in zones {
        let end = &job.weights.edges.end.quads[zone * quads..][..quads];
        for row in rows {
            for (cells, end) in column[shape.row(row, lane)].iter().zip(end) {
                mass = a.mul_add(&a.load(cells), &a.load(end), mass);
            }
        }
    }
    a.total(mass)
}
