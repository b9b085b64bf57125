//! The backward recurrence, which adds up expected counts on its way.
//!
//! ```text
//! b[T][c][i]   = seed accept[c][i]
//! b[t-1][c][i] = Σ_block Σ_j A[block][i][j] B[t][j] K[t][c + change][j] b[t][c + change][j]
//!
//! transitions[block][i][j] = Σ_t Σ_c a[t-1][c][i] B[t][j] K[t][c + change][j] b[t][c + change][j]
//! visits[code][j]          = Σ_(t with that code) Σ_d a[t][d][j] b[t][d][j]
//! ```
//!
//! The names are those of the [forward recurrence](super::forward).

use std::ops::Range;

use super::forward::{RESCALE, clear_above, multiply};
use super::kernel::{outer, product};
use super::shape::{Shape, for_patches, with_shape};
use super::{Engine, Job, Store};
use crate::scalar::Scalar;
use crate::scalar::arithmetic::{Arithmetic, Quad};
use crate::scalar::patch::Patch;

/// Sums over backward passes. Times its parameter, each of the first two is an expected count.
#[derive(Debug)]
pub(crate) struct Sums<C> {
    /// `[state]`.
    pub start: Vec<Quad<C>>,
    /// Laid out like the forward weights.
    pub transitions: Vec<Quad<C>>,
    /// Expected visits, laid out like the evidence.
    pub visits: Vec<Quad<C>>,
}

impl<C: Scalar> Sums<C> {
    /// Sums that start from `floor`, for bundles with the weights and evidence of `job`.
    pub fn new(job: &Job<C>, floor: C) -> Self {
        let floor = Quad(std::array::from_fn(|_| floor.clone()));
        Sums {
            start: vec![floor.clone(); job.weights.start.len()],
            transitions: vec![floor; job.weights.forward.len()],
            visits: vec![Quad::zero(); job.evidence.rows.len()],
        }
    }
}

/// Is shown each time, from the last to 0, with its forward and backward column.
pub(crate) type Visitor<'a, C> = &'a mut dyn FnMut(usize, &[Quad<C>], &[Quad<C>]);

/// A backward pass under way.
pub(crate) struct Retreat<'a, 'v, C> {
    /// What each end that is still to come adds to the backward column.
    seeds: &'a [C],
    sums: Option<&'a mut Sums<C>>,
    visitor: Option<Visitor<'v, C>>,
    sensitivity: C,
}

impl<C: Scalar> Store<C> {
    /// Runs the backward pass after a forward pass that kept its columns. The backward columns are
    /// scaled with the forward ones: the products of the two sum to the ends' `mass * seed`.
    ///
    /// Returns, under a floor, the sum of all backward cells: by how much that total would rise if
    /// every forward cell gained one.
    pub fn backward(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        seeds: &[C],
        sums: Option<&mut Sums<C>>,
        visitor: Option<Visitor<C>>,
    ) -> C {
        let band = job.bundle.band;
        self.backward.iter_mut().for_each(|column| column.grow(band.widest() * job.level()));
        self.backward[0][..band.levels(band.length) * job.level()].fill(Quad::zero());
        let mut pass = Retreat { seeds, sums, visitor, sensitivity: C::zero() };
        self.rewind(engine, job, |store, steps| engine.retreat(job, store, steps, &mut pass));
        pass.sensitivity
    }
}

/// Takes the backward column back over `steps`, whose forward columns are in the store.
pub(super) fn retreat<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
    pass: &mut Retreat<A::Cell>,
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
    pass: &mut Retreat<A::Cell>,
) {
    let (quads, level, lanes) = (shape.quads(), shape.level(), shape.lanes());
    let Store { cells, backward: [even, odd], factors, last, .. } = store;
    let (cells, mut after, mut before) = (&cells[..], &mut even[..], &mut odd[..]);
    let mut at = *last;
    let (mut links, mut masks) = (Vec::new(), job.bundle.masks_in(steps.clone()));
    let mut sensitivity = a.floor();
    let lowest = if steps.start == 1 { 0 } else { steps.start };
    for time in (lowest..steps.end).rev() {
        let forward = &cells[at..][..shape.column(time)];
        let backward = &mut after[..forward.len()];
        seed(a, shape, job, time, &mut pass.seeds, backward);
        if let Some(visitor) = &mut pass.visitor {
            visitor(time, forward, backward);
        }
        if time == 0 {
            if let Some(sums) = &mut pass.sums {
                for row in backward.chunks_exact(quads) {
                    for (sum, quad) in sums.start.iter_mut().zip(row) {
                        *sum = a.unload(a.add(a.load(sum), &a.load(quad)));
                    }
                }
            }
            break;
        }

        while let [rest @ .., mask] = masks
            && mask.time == time
        {
            mask.apply(job, &a.unload(a.floor()).0[0], backward);
            masks = rest;
        }
        let visits = pass.sums.as_mut().map(|sums| &mut sums.visits[..]);
        let mut mass = absorb(a, shape, job, time, forward, backward, visits);
        if a.rescales() && time.is_multiple_of(RESCALE) {
            let mut highest = &factors[(time / RESCALE - 1) * lanes];
            for (lane, factor) in
                factors[(time / RESCALE - 1) * lanes..][..lanes].iter().enumerate()
            {
                multiply(a, shape, time, lane, backward, factor);
                highest = if factor > highest { factor } else { highest };
            }
            // The factor also multiplies the floors that were just added.
            mass = a.mul_add(&mass, &a.splat(highest), a.add(a.splat(highest), &mass));
        }
        sensitivity = a.add(sensitivity, &mass);

        at -= shape.column(time - 1);
        let table = job.table(time);
        clear_above(a, shape.column(time), &mut before[..shape.column(time - 1)]);
        for link in shape.links(&job.weights.blocks, time, &mut links) {
            let matrix = job.weights.matrix(table, link.block) * shape.matrix();
            let (rows, source) = (link.levels * lanes, link.source * level);
            let (weights, target) =
                (&job.weights.backward[matrix..], &after[link.target * level..]);
            product(a, shape, rows, target, weights, &mut before[source..], link.accum);
            if let Some(sums) = &mut pass.sums {
                let sums = &mut sums.transitions[matrix..];
                outer(a, shape, rows, &cells[at + source..], target, sums);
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
    time: usize,
    forward: &[Quad<A::Cell>],
    backward: &mut [Quad<A::Cell>],
    mut visits: Option<&mut [Quad<A::Cell>]>,
) -> A::Register {
    let (quads, levels, mut mass) = (shape.quads(), shape.levels(time), a.floor());
    let codes = &job.bundle.codes[(time - 1) * shape.lanes()..][..shape.lanes()];
    for_patches!(A, a, N, shape, p, lane, quad => {
        let evidence = job.evidence.patch(p, quads, &codes[lane..], quad);
        let (mut visited, mut sum) = (p.floor(), p.floor());
        for level in 0..levels {
            let index = shape.row(level, lane).start + quad;
            let value = p.load(&backward[index..]);
            visited = p.mul_add(&p.load(&forward[index..]), &value, visited);
            p.store(p.mul_add(&value, &evidence, p.floor()), &mut backward[index..]);
            sum = p.add(sum, &value);
        }
        if let Some(visits) = &mut visits {
            for (row, &code) in codes[lane..][..p.rows()].iter().enumerate() {
                p.add_row(&visited, row, &mut visits[code as usize * quads..][..quads][quad..]);
            }
        }
        mass = a.add(mass, &a.load(&p.fold(sum)));
    });
    mass
}

/// Adds the seeds of the ends at `time` to their accepted cells.
#[inline(always)]
fn seed<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    time: usize,
    seeds: &mut &[A::Cell],
    column: &mut [Quad<A::Cell>],
) {
    while let Some((seed, rest)) = seeds.split_last()
        && let end = &job.bundle.ends[rest.len()]
        && end.time == time
    {
        for level in 0..job.accepted_levels(time) {
            let row = &mut column[shape.row(level, end.lane)];
            for (cells, accept) in row.iter_mut().zip(&job.weights.accept) {
                *cells = a.unload(a.mul_add(&a.splat(seed), &a.load(accept), a.load(cells)));
            }
        }
        *seeds = rest;
    }
}
