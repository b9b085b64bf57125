//! The backward recurrence, which adds up expected counts on its way.
//!
//! ```text
//! b[T][c][i]   = seed end[c][i]
//! g[t][d][j]   = B[t][d][j] K[t][d][j] b[t][d][j]
//! b[t-1][c][i] = Σ_block Σ_j A[t][block][i][j] g[t][c + change][j]
//!
//! start[c][i]               = b[0][c][i]
//! steps[table][block][i][j] = Σ_(t with that table) Σ_c a[t-1][c][i] g[t][c + change][j]
//! end[zone][i]              = seed Σ_c a[T][c][i]
//! visits[zone][code][j]     = Σ_(t with that code) Σ_d a[t][d][j] b[t][d][j]
//! ```
//!
//! The names are those of the [forward recurrence](super::forward). The first three sums are the derivatives
//! of `seed P` in the weights, so each times its weight is an expected count.

use std::ops::Range;

use super::forward::{clear_outside, multiply};
use super::grid::{Grid, View};
use super::job::{Job, gather};
use super::jumps::Landings;
use super::links::{Carriers, Core, Span};
use super::matrices::Matrices;
use super::shape::{Shape, for_register_blocks, with_shape};
use super::store::{RESCALE, Store};
use super::weights::Edges;
use super::window::Levels;
use crate::kernel::{ANY, Arithmetic, Quad, RegisterBlock, stencil_outer, stencil_product};
use crate::scalar::Scalar;

/// Sums over backward passes.
#[derive(Debug)]
pub(crate) struct Sums<C> {
    pub edges: Edges<C>,
    /// Expected visits, laid out like the evidence.
    pub visits: Grid<C>,
    /// What takes their place where the counter is drawn from a law.
    pub landings: Landings,
}

impl<C: Scalar> Sums<C> {
    /// Sums that start from `floor`, for bundles with the weights and evidence of `job`.
    pub fn new(job: &Job<C>, floor: C) -> Self {
        let visits = Grid::zero(job.evidence.rows.rows(), job.weights.frame.states);
        Sums {
            edges: job.weights.edges.map(|_| floor.clone()),
            visits,
            landings: Landings::default(),
        }
    }
}

/// Is shown each time of a bundle, from the last to 0, with its levels and its forward and backward column.
pub(crate) type Visitor<'a, C> = &'a mut dyn FnMut(usize, Levels, &View<C>, &View<C>);

/// A backward pass under way.
pub(crate) struct BackwardPass<'a, 'v, C> {
    /// What each end that is still to come adds to the backward column.
    pub seeds: &'a [C],
    pub sums: Option<&'a mut Sums<C>>,
    pub visitor: Option<Visitor<'v, C>>,
    /// The sum of all backward cells so far.
    pub sensitivity: C,
}

/// Takes the backward column back over `steps`, whose forward columns are in the store.
pub(super) fn backward<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
    pass: &mut BackwardPass<A::Cell>,
) {
    with_shape!(A, a, job, shape => run(a, shape, job, store, steps, pass));
}

#[inline(always)]
fn run<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
    pass: &mut BackwardPass<A::Cell>,
) {
    let (frame, quads, level, lanes) =
        (&job.weights.frame, shape.quads(), shape.level(), shape.lanes());
    let Store { cells, backward: [even, odd], factors, last, window, links, .. } = store;
    let (cells, mut after, mut before) = (&cells[..], &mut even[..], &mut odd[..]);
    let mut at = *last;
    let (mut links, mut masks) = (shape.links::<A>(job, links), job.bundle.masks_in(steps.clone()));
    let mut sensitivity = a.floor();
    let lowest = if steps.start == 1 { 0 } else { steps.start };
    for time in (lowest..steps.end).rev() {
        let levels = shape.levels(window, time);
        let forward = &cells[at..][..shape.column(levels)];
        let backward = &mut after[..forward.len()];
        seed(a, shape, job, (time, levels), forward, backward, pass);
        if let Some(visitor) = &mut pass.visitor {
            let states = frame.states;
            visitor(
                time,
                levels,
                &View { states, quads: forward },
                &View { states, quads: backward },
            );
        }
        if time == 0 {
            if let Some(sums) = &mut pass.sums {
                let start =
                    sums.edges.start.quads[job.bundle.start * quads..].chunks_exact_mut(quads);
                for (sums, rows) in start.zip(backward.chunks_exact(level)) {
                    for row in rows.chunks_exact(quads) {
                        for (sum, quad) in sums.iter_mut().zip(row) {
                            *sum = a.unload(a.add(a.load(sum), &a.load(quad)));
                        }
                    }
                }
            }
            break;
        }

        while let [rest @ .., mask] = masks
            && mask.time == time
        {
            job.mask(mask, (levels, lanes), backward);
            masks = rest;
        }
        let (mut span, table) = (shape.span(window, time), job.table(time));
        at -= shape.column(span.from);
        if const { A::JUMPS }
            && let Some(jumping) = &job.jumps
        {
            let moved = job.moved(false, table, span.from, &cells[at..][..shape.column(span.from)]);
            let landings = pass.sums.as_mut().map(|sums| &mut sums.landings);
            let into = (&mut before[..moved.len()], landings);
            job.jump_back((jumping, time), (span.from, &moved), (levels, forward, backward), into);
            // One state moves nowhere.
            if frame.states == 1 {
                std::mem::swap(&mut after, &mut before);
                continue;
            }
            after[..moved.len()].clone_from_slice(&before[..moved.len()]);
            span = Span::staying(span.from);
        } else {
            let visits = pass.sums.as_mut().map(|sums| &mut sums.visits.quads[..]);
            let mut mass = absorb(a, shape, job, (time, levels), forward, backward, visits);
            if a.rescales() && time.is_multiple_of(RESCALE) {
                let mut highest = &factors[(time / RESCALE - 1) * lanes];
                for (lane, factor) in
                    factors[(time / RESCALE - 1) * lanes..][..lanes].iter().enumerate()
                {
                    multiply(a, shape, levels, lane, backward, factor);
                    highest = if factor > highest { factor } else { highest };
                }
                // The factor also multiplies the floors that were just added.
                mass = a.mul_add(&mass, &a.splat(highest), a.add(a.splat(highest), &mass));
            }
            sensitivity = a.add(sensitivity, &mass);
        }

        let Carriers { core, links, replaced: [replaced, _] } = shape.carriers(&mut links, span);
        let (matrices, [pattern, transposed]) =
            (Matrices::new(shape, job, (time, table)), &job.weights.patterns);
        let matrix = |block: usize| matrices.of(shape, block, 0);
        clear_outside(a, shape, replaced, &mut before[..shape.column(span.from)]);
        if const { Shape::<N, FORM>::has_core::<A>() }
            && let Some(&Core { blocks: [down, stay, up], ref stencil }) = core
        {
            let ([down, stay, up], all) =
                ([matrix(down), matrix(stay), matrix(up)], &job.weights.transposed.quads);
            let weights = [&all[up..], &all[stay..], &all[down..]];
            stencil_product::<A, N>(a, (&stencil.reversed(), lanes), after, weights, before);
            if let Some(sums) = &mut pass.sums {
                let sums = (&mut sums.edges.steps.quads[..], [down, stay, up]);
                stencil_outer::<A, N>(a, (stencil, lanes), &cells[at..], after, sums);
            }
        }
        for link in links {
            let (source, target) = (link.source * level, &after[link.target * level..]);
            let (run, weights) =
                ((link.block, link.levels, link.accum), &job.weights.transposed.quads[..]);
            matrices.product((a, shape), run, target, (weights, transposed), &mut before[source..]);
            if let Some(sums) = &mut pass.sums {
                let (run, sums) = ((link.block, link.levels), &mut sums.edges.steps.quads[..]);
                matrices.outer((a, shape), run, [&cells[at + source..], target], (sums, pattern));
            }
        }
        std::mem::swap(&mut after, &mut before);
    }
    if steps.len() % 2 == 1 {
        std::mem::swap(even, odd);
    }
    pass.sensitivity = pass.sensitivity.clone() + a.total(sensitivity);
}

/// Counts a column's visits and multiplies the backward cells by the step's evidence. Gives their sum
/// before that.
#[inline(always)]
fn absorb<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    (time, levels): (usize, Levels),
    forward: &[Quad<A::Cell>],
    backward: &mut [Quad<A::Cell>],
    mut visits: Option<&mut [Quad<A::Cell>]>,
) -> A::Register {
    let (quads, level, mut mass) = (shape.quads(), shape.level(), a.floor());
    let codes = &job.bundle.codes[(time - 1) * shape.lanes()..][..shape.lanes()];
    for (zone, levels) in shape.zones(&job.evidence.zones, levels) {
        let first = zone * job.evidence.codes * quads;
        let (rows, mut visits) =
            (&job.evidence.rows.quads[first..], visits.as_mut().map(|all| &mut all[first..]));
        let cells = levels.start * level..levels.end * level;
        let (forward, backward) = (&forward[cells.clone()], &mut backward[cells]);
        for_register_blocks!(A, a, N, shape, p, lane, quad => {
            let evidence = gather(p, rows, quads, &codes[lane..], quad);
            let (mut visited, mut sum) = (p.floor(), p.floor());
            let (mut above, at) = ((forward, &mut *backward), lane * quads + quad);
            while let (Some((forward, more)), Some((backward, rest))) =
                (above.0.split_at_checked(level), above.1.split_at_mut_checked(level))
            {
                let value = p.load(&backward[at..]);
                visited = p.add(visited, &p.times(&p.load(&forward[at..]), &value));
                p.store(p.times(&value, &evidence), &mut backward[at..]);
                sum = p.add(sum, &value);
                if FORM != ANY {
                    break;
                }
                above = (more, rest);
            }
            if let Some(visits) = &mut visits {
                for (row, &code) in codes[lane..][..p.rows()].iter().enumerate() {
                    p.add_row(&visited, row, &mut visits[code as usize * quads..][..quads][quad..]);
                }
            }
            mass = a.add(mass, &a.load(&p.fold(sum)));
        });
    }
    mass
}

/// Adds the seeds of the ends at `time` to their accepted cells, and counts those ends.
#[inline(always)]
fn seed<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    (time, levels): (usize, Levels),
    forward: &[Quad<A::Cell>],
    backward: &mut [Quad<A::Cell>],
    pass: &mut BackwardPass<A::Cell>,
) {
    let (frame, quads) = (&job.weights.frame, shape.quads());
    let zones = shape.zones(&frame.zones, frame.accepted(levels));
    while let Some((seed, rest)) = pass.seeds.split_last()
        && let end = &job.bundle.ends[rest.len()]
        && end.time == time
    {
        for (zone, rows) in zones.clone() {
            let weights = &job.weights.edges.end.quads[zone * quads..][..quads];
            for row in rows.map(|row| shape.row(row, end.lane)) {
                add_scaled(a, seed, &mut backward[row.clone()], weights);
                if frame.counts_ends
                    && let Some(sums) = &mut pass.sums
                {
                    add_scaled(a, seed, &mut sums.edges.end.quads[zone * quads..], &forward[row]);
                }
            }
        }
        pass.seeds = rest;
    }
}

/// `sums += factor × terms`.
#[inline(always)]
fn add_scaled<A: Arithmetic>(
    a: A,
    factor: &A::Cell,
    sums: &mut [Quad<A::Cell>],
    terms: &[Quad<A::Cell>],
) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum = a.unload(a.mul_add(&a.splat(factor), &a.load(term), a.load(sum)));
    }
}
