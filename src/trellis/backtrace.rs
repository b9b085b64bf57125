//! Paths that are found from their end, and the walk back along the best ones.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::job::Job;
use super::links::{Link, Links};
use super::shape::{Shape, with_shape};
use super::store::Store;
use crate::kernel::{ANY, Arithmetic, Quad, SOLO, WIDTH};
use crate::scalar::Scalar;

/// How far below the log-probability `best` another still ties with it. Equal products of
/// probabilities differ by rounding, and differently in each scalar.
#[inline(always)]
pub(crate) fn tie(best: f64) -> f64 {
    1e-13 * (1.0 + best.abs())
}

/// A cell that a path may have come from, or may end in.
#[derive(Clone, Debug)]
pub(crate) struct Predecessor<C> {
    /// Its row in its column. At time 0 that is its level.
    pub row: usize,
    pub state: usize,
    /// The move of the counter that leaves it.
    pub change: i32,
    /// Its forward value times the weight of going on from it.
    pub weight: C,
}

/// The band may fold levels, so a backtrace notes the counter's moves, and adds them up at the end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Backtrace {
    /// Where it has got back to.
    pub row: usize,
    pub state: usize,
    states: Vec<usize>,
    /// Each a move of the counter, in two's complement.
    changes: Vec<usize>,
    has_moved: bool,
}

impl Backtrace {
    /// A backtrace of `length` steps that is still at its last cell.
    pub fn new(length: usize, row: usize, state: usize) -> Self {
        Backtrace {
            row,
            state,
            states: vec![0; length],
            changes: vec![0; length],
            has_moved: false,
        }
    }

    /// Goes back over the step into column `time`.
    #[inline(always)]
    pub fn step_back<C>(&mut self, time: usize, to: &Predecessor<C>) {
        self.states[time - 1] = self.state;
        // Pages that are never written cost nothing, which matters to a long HMM path.
        if to.change != 0 {
            (self.changes[time - 1], self.has_moved) = (to.change as usize, true);
        }
        (self.row, self.state) = (to.row, to.state);
    }

    /// The state and the counter after each step, once it has got back to time 0.
    pub fn finish(mut self) -> (Vec<usize>, Vec<usize>) {
        let mut counter = self.row;
        for entry in self.changes.iter_mut().take_while(|_| self.has_moved || self.row > 0) {
            counter = counter.wrapping_add(*entry);
            *entry = counter;
        }
        (self.states, self.changes)
    }
}

/// Takes each backtrace back over `steps`, whose columns are in the store.
pub(super) fn backtrace<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &Store<A::Cell>,
    steps: Range<usize>,
    backtraces: &mut [Backtrace],
) {
    with_shape!(A, a, job, shape => run(a, shape, job, store, steps, backtraces));
}

#[inline(always)]
fn run<A: Arithmetic, const N: usize, const FORM: u8>(
    a: A,
    shape: Shape<N, FORM>,
    job: &Job<A::Cell>,
    store: &Store<A::Cell>,
    steps: Range<usize>,
    backtraces: &mut [Backtrace],
) {
    let (weights, quads, mut at) = (job.weights, shape.quads(), store.last);
    let (ends, mut all_links) =
        (&job.bundle.ends[..shape.lanes()], Links::new(&weights.frame.blocks));
    let lowest = if steps.start == 1 { 0 } else { steps.start };
    for time in (lowest..steps.end).rev() {
        let column = &store.cells[at..];
        for (end, backtrace) in ends.iter().zip(&mut *backtraces) {
            if end.time == time {
                let levels = weights.frame.accepted(shape.levels(&store.window, time));
                (backtrace.state, backtrace.row) = best(
                    a,
                    levels.count,
                    #[inline(always)]
                    |row| {
                        let ends = weights.end_row(levels.first + row, quads);
                        Some((row, &column[shape.row(row, end.lane)], ends))
                    },
                );
            }
        }
        if time == 0 {
            break;
        }
        let span = shape.span(&store.window, time);
        at -= shape.column(span.from);
        let (before, table) = (&store.cells[at..], job.table(time));
        let links = if FORM == ANY { all_links.ordered(span) } else { &[Link::BOTTOM] };
        for (end, backtrace) in ends.iter().zip(&mut *backtraces) {
            if end.time < time {
                continue;
            }
            let target = if FORM == ANY { backtrace.row } else { 0 };
            macro_rules! source_of {
                ($state:expr) => {
                    best(
                        a,
                        links.len(),
                        #[inline(always)]
                        |link| {
                            let (source, block) =
                                (links[link].source_of(target)?, links[link].block);
                            let first = weights.frame.matrix(table, block) * shape.size.matrix();
                            let row = &weights.transposed.quads[first..][..shape.size.matrix()]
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
            let (state, (row, change)) = if const { FORM == SOLO && N == WIDTH } {
                // Quicker than waiting to know which of the four is wanted.
                let all = [source_of!(0).0, source_of!(1).0, source_of!(2).0, source_of!(3).0];
                (all[backtrace.state % WIDTH], (0, 0))
            } else {
                source_of!(backtrace.state)
            };
            backtrace.step_back(time, &Predecessor { row, state, change, weight: () });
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
