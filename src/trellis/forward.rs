//! The forward recurrence. Under max-product arithmetic it is Viterbi's.

use std::ops::Range;

use super::band::Link;
use super::kernel::{Shape, product, with_shape};
use super::store::Total;
use super::{Job, Keep, Store};
use crate::scalar::Scalar;
use crate::scalar::arithmetic::{Arithmetic, Plain, Quad};

/// Steps between rescalings. The schedule is fixed, so two passes over one bundle scale alike.
pub(super) const RESCALE: usize = 16;

/// Computes the columns of `steps` from the one before them, which is at the front of the store.
pub(super) fn advance<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
) {
    with_shape!(A, a, job, shape => run(a, shape, job, store, steps));
}

#[inline(always)]
fn run<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
) {
    let Store { cells, factors, scales, totals, keep, .. } = store;
    let next_end = |read: usize| job.bundle.ends.get(read).map_or(usize::MAX, |end| end.time);
    let mut due = next_end(totals.len());
    let mut links = [Link::BOTTOM; 8];
    let turn = shape.band.widest() * shape.level();
    let mut at = 0;
    for time in steps.start - 1..steps.end {
        if time >= steps.start {
            let (before, after) = if *keep == Keep::None && at > 0 {
                let (after, before) = cells.split_at_mut(at);
                at = 0;
                (&*before, after)
            } else {
                let gap = if *keep == Keep::None { turn } else { shape.column(time - 1) };
                let (before, after) = cells[at..].split_at_mut(gap);
                at += gap;
                (&*before, after)
            };
            let after = &mut after[..shape.column(time)];
            step(a, shape, job, time, before, after, &mut links);
            if a.rescales() && time.is_multiple_of(RESCALE) {
                let is_new = factors.len() < time / RESCALE * shape.lanes();
                for (lane, scale) in scales.iter_mut().enumerate() {
                    let factor = rescale(a, shape, time, lane, after);
                    if is_new {
                        *scale = *scale / factor.to_scaled();
                        factors.push(factor);
                    }
                }
            }
        }
        while time == due {
            let lane = job.bundle.ends[totals.len()].lane;
            let mass = accepted(a, shape, job, time, lane, &cells[at..]);
            totals.push(Total { mass, scale: scales[lane] });
            due = next_end(totals.len());
        }
    }
    store.last = at;
}

impl<S: Scalar> Job<'_, S> {
    /// The column of `time` from the one before, in the scalar's own arithmetic and outside any store.
    pub fn step(&self, time: usize, before: &[Quad<S>]) -> Vec<Quad<S>> {
        let (states, lanes, band) = (self.weights.states, self.bundle.lanes, self.bundle.band);
        let shape = Shape::<0, false> { states, lanes, band };
        let mut after = vec![Quad::zero(); shape.column(time)];
        step(Plain::<S>::NEW, shape, self, time, before, &mut after, &mut [Link::BOTTOM; 8]);
        after
    }
}

/// One step: `after = (before * transitions) * evidence`.
#[inline(always)]
fn step<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    job: &Job<A::Cell>,
    time: usize,
    before: &[Quad<A::Cell>],
    after: &mut [Quad<A::Cell>],
    links: &mut [Link; 8],
) {
    let (quads, level, table) = (shape.quads(), shape.level(), job.table(time));
    for link in shape.links(time, true, links) {
        let matrix = &job.weights.forward[job.weights.matrix(table, link.block) * shape.matrix()..];
        let (source, target) = (&before[link.source * level..], &mut after[link.target * level..]);
        product(a, shape, link.levels * shape.lanes(), source, matrix, target, link.fresh);
    }
    let codes = &job.bundle.codes[(time - 1) * shape.lanes()..][..shape.lanes()];
    for (lane, &code) in codes.iter().enumerate() {
        let evidence = &job.evidence.rows[code as usize * quads..][..quads];
        for (quad, evidence) in evidence.iter().enumerate() {
            scale(a, &a.load(evidence), after, lane * quads + quad, level);
        }
    }
}

/// Multiplies every `stride`th quad from `index` on by `factor`.
#[inline(always)]
fn scale<A: Arithmetic>(
    a: A,
    factor: &A::Register,
    column: &mut [Quad<A::Cell>],
    mut index: usize,
    stride: usize,
) {
    while let Some(quad) = column.get_mut(index) {
        *quad = a.unload(a.mul_add(&a.load(quad), factor, a.floor()));
        index += stride;
    }
}

/// Brings one lane of a column back to a mass near one, and returns the factor.
#[inline(always)]
fn rescale<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    time: usize,
    lane: usize,
    column: &mut [Quad<A::Cell>],
) -> A::Cell {
    let quads = lane * shape.quads()..(lane + 1) * shape.quads();
    let mut mass = a.floor();
    for level in 0..shape.levels(time) {
        for quad in quads.clone() {
            mass = a.add(mass, &a.load(&column[level * shape.level() + quad]));
        }
    }
    let factor = a.normaliser(&a.total(mass));
    for quad in quads {
        scale(a, &a.splat(&factor), column, quad, shape.level());
    }
    factor
}

/// The mass of one lane of a column that is accepted.
#[inline(always)]
fn accepted<A: Arithmetic, const N: usize, const SOLO: bool>(
    a: A,
    shape: Shape<N, SOLO>,
    job: &Job<A::Cell>,
    time: usize,
    lane: usize,
    column: &[Quad<A::Cell>],
) -> A::Cell {
    let mut mass = a.floor();
    for level in 0..job.accepted_levels(time) {
        let row = &column[level * shape.level() + lane * shape.quads()..][..shape.quads()];
        for (cells, accept) in row.iter().zip(&job.weights.accept) {
            mass = a.mul_add(&a.load(cells), &a.load(accept), mass);
        }
    }
    a.total(mass)
}
