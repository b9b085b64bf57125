//! Paths that are found from their end, and the walk back along the best ones.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::band::Link;
use super::shape::{ANY, SOLO, Shape, with_shape};
use super::{Engine, Job, Store, Way};
use crate::scalar::Scalar;
use crate::scalar::arithmetic::{Arithmetic, Quad, WIDTH};

/// How far below the log-probability `best` another still ties with it. Equal products of
/// probabilities differ by rounding, and differently in each scalar.
#[inline(always)]
pub(crate) fn tie(best: f64) -> f64 {
    1e-13 * (1.0 + best.abs())
}

/// The band may fold levels, so a trail notes the counter's moves, and adds them up at the end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Trail {
    /// Where it has got back to.
    pub level: usize,
    pub state: usize,
    states: Vec<usize>,
    /// Each a move of the counter, in two's complement.
    changes: Vec<usize>,
}

impl Trail {
    /// A trail of `length` steps that is still at its last cell.
    pub fn new(length: usize, level: usize, state: usize) -> Self {
        Trail { level, state, states: vec![0; length], changes: vec![0; length] }
    }

    /// Goes back over the step into column `time`.
    #[inline(always)]
    pub fn retreat<C>(&mut self, time: usize, way: &Way<C>) {
        self.states[time - 1] = self.state;
        // Pages that are never written cost nothing, which matters to a long HMM path.
        if way.change != 0 {
            self.changes[time - 1] = way.change as usize;
        }
        (self.level, self.state) = (way.level, way.state);
    }

    /// The state and the counter after each step.
    pub fn finish(mut self, has_counter: bool) -> (Vec<usize>, Vec<usize>) {
        let mut counter = 0usize;
        for entry in self.changes.iter_mut().take_while(|_| has_counter) {
            counter = counter.wrapping_add(*entry);
            *entry = counter;
        }
        (self.states, self.changes)
    }
}

impl<C: Scalar> Store<C> {
    /// After a max-product pass that kept its columns, the best path to each end. That of an end with
    /// no weight means nothing.
    pub fn best_trails(&mut self, engine: &impl Engine<Cell = C>, job: &Job<C>) -> Vec<Trail> {
        let mut trails: Vec<Trail> =
            job.bundle.ends.iter().map(|end| Trail::new(end.time, 0, 0)).collect();
        self.rewind(engine, job, |store, steps| engine.follow(job, store, steps, &mut trails));
        trails
    }
}

/// Takes each trail back over `steps`, whose columns are in the store.
pub(super) fn follow<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &Store<A::Cell>,
    steps: Range<usize>,
    trails: &mut [Trail],
) {
    with_shape!(A, a, job, shape => run(a, shape, job, store, steps, trails));
}

#[inline(always)]
fn run<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    store: &Store<A::Cell>,
    steps: Range<usize>,
    trails: &mut [Trail],
) {
    let (weights, quads, mut at) = (job.weights, shape.quads(), store.last);
    let (ends, mut room) = (&job.bundle.ends[..shape.lanes()], Vec::new());
    let lowest = if steps.start == 1 { 0 } else { steps.start };
    for time in (lowest..steps.end).rev() {
        let column = &store.cells[at..];
        for (end, trail) in ends.iter().zip(&mut *trails) {
            if end.time == time {
                (trail.state, trail.level) = best(
                    a,
                    job.accepted_levels(time),
                    #[inline(always)]
                    |level| {
                        Some((level, &column[shape.row(level, end.lane)], &weights.accept[..quads]))
                    },
                );
            }
        }
        if time == 0 {
            break;
        }
        at -= shape.column(time - 1);
        let (before, table) = (&store.cells[at..], job.table(time));
        let links = if FORM == ANY {
            shape.band.ordered_links(&weights.blocks, time, &mut room)
        } else {
            &[Link::BOTTOM]
        };
        for (end, trail) in ends.iter().zip(&mut *trails) {
            if end.time < time {
                continue;
            }
            let level = if FORM == ANY { trail.level } else { 0 };
            macro_rules! source_of {
                ($state:expr) => {
                    best(
                        a,
                        links.len(),
                        #[inline(always)]
                        |link| {
                            let (source, block) =
                                (links[link].source_of(level)?, links[link].block);
                            let first = weights.matrix(table, block) * shape.matrix();
                            let row = &weights.backward[first..][..shape.matrix()]
                                [$state * quads..][..quads];
                            Some((
                                (source, links[link].change),
                                &before[shape.row(source, end.lane)],
                                row,
                            ))
                        },
                    )
                };
            }
            let (state, (level, change)) = if const { FORM == SOLO && N == WIDTH } {
                // Quicker than waiting to know which of the four is wanted.
                let all = [source_of!(0).0, source_of!(1).0, source_of!(2).0, source_of!(3).0];
                (all[trail.state % WIDTH], (0, 0))
            } else {
                source_of!(trail.state)
            };
            trail.retreat(time, &Way { level, state, change, weight: () });
        }
    }
}

/// Among the products of some pairs of rows that tie for the highest, the lowest state, and the label of
/// the first pair that has it.
#[inline(always)]
fn best<'q, A: Arithmetic, L: Copy + Default>(
    a: A,
    pairs: usize,
    pair: impl Fn(usize) -> Option<(L, &'q [Quad<A::Cell>], &'q [Quad<A::Cell>])>,
) -> (usize, L) {
    let mut highest = a.floor();
    for index in 0..pairs {
        let Some((_, cells, weights)) = pair(index) else { continue };
        for (cells, weights) in cells.iter().zip(weights) {
            highest = a.mul_add(&a.load(cells), &a.load(weights), highest);
        }
    }
    let highest = a.total(highest).ln();
    let enough = highest - tie(highest);

    // Which one wins cannot be predicted, so this selects and does not branch.
    let mut found = (usize::MAX, L::default());
    for index in 0..pairs {
        let Some((label, cells, weights)) = pair(index) else { continue };
        let mut state = usize::MAX;
        for quad in (0..cells.len()).rev() {
            let products = a.mul_add(&a.load(&cells[quad]), &a.load(&weights[quad]), a.floor());
            let reached = a.reaching(products, enough);
            state = select_unpredictable(
                reached != 0,
                quad * WIDTH + reached.trailing_zeros() as usize,
                state,
            );
        }
        found = select_unpredictable(state < found.0, (state, label), found);
    }
    (select_unpredictable(found.0 == usize::MAX, 0, found.0), found.1)
}
