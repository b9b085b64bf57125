//! Paths that are found from their end, and the walk back along the best ones.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::job::Job;
use super::links::{Link, Links};
use super::matrices::Matrices;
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
    /// The state after each step that it has gone back over.
    pub states: Vec<usize>,
    /// Each a move of the counter, in two's complement. Empty until there is one.
    changes: Vec<usize>,
}

/// The allocator's quickest path is only for memory that it need not clear.
fn zeros(count: usize) -> Vec<usize> {
    if count > 1 << 12 {
        return vec![0; count];
    }
    let mut zeros = std::hint::black_box(Vec::with_capacity(count));
    zeros.resize(count, 0);
    zeros
}

impl Backtrace {
    /// A backtrace of `length` steps that is still at its last cell.
    pub fn new(length: usize, row: usize, state: usize) -> Self {
        Backtrace { row, state, states: zeros(length), changes: Vec::new() }
    }

    /// Goes back over the step into column `time`.
    #[inline(always)]
    pub fn step_back<C>(&mut self, time: usize, to: &Predecessor<C>) {
        self.states[time - 1] = self.state;
        if self.changes.is_empty() & (to.change != 0) {
            self.changes = zeros(self.states.len());
        }
        if let Some(change) = self.changes.get_mut(time - 1) {
            *change = to.change as usize;
        }
        (self.row, self.state) = (to.row, to.state);
    }

    /// The state at a time, once it has got back to time 0.
    pub(super) fn state_at(&self, time: usize) -> usize {
        time.checked_sub(1).map_or(self.state, |step| self.states[step])
    }

    /// The state and the counter after each step, once it has got back to time 0.
    pub fn finish(mut self) -> (Vec<usize>, Vec<usize>) {
        let mut counter = self.row;
        let has_moved = !self.changes.is_empty();
        if !has_moved {
            // Pages that are never written cost nothing, which matters to a long HMM path.
            self.changes = zeros(self.states.len());
        }
        for entry in self.changes.iter_mut().take_while(|_| has_moved || self.row > 0) {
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
    let (ends, room) = (&job.bundle.ends[..shape.lanes()], &mut Vec::new());
    let (mut links, mut incoming) = (Links::new(&weights.frame.blocks, room), Incoming::default());
    let (transposed, mut due) =
        (&weights.transposed.quads[..], ends.partition_point(|end| end.time < steps.end));
    let lowest = if steps.start == 1 { 0 } else { steps.start };
    for time in (lowest..steps.end).rev() {
        let column = &store.cells[at..];
        // The ends from `due` on are those that have been reached.
        while due > 0 && ends[due - 1].time == time {
            due -= 1;
            let levels = weights.frame.accepted(shape.levels(&store.window, time));
            (backtraces[due].state, backtraces[due].row) = best(
                a,
                levels.count,
                #[inline(always)]
                |row| {
                    (
                        &column[shape.row(row, ends[due].lane)],
                        weights.end_row(levels.first + row, quads),
                    )
                },
            );
        }
        if time == 0 {
            break;
        }
        let span = shape.span(&store.window, time);
        at -= shape.column(span.from);
        let before = &store.cells[at..];
        let matrices = Matrices::new(shape, job, (time, job.table(time)));
        let links = if FORM == ANY { links.ordered(span) } else { &[] };
        let shared = &transposed[matrices.of(shape, 0, 0)..];
        let lists_all = FORM == ANY && span.to.count <= shape.lanes();
        if lists_all {
            incoming.list(links, 0..span.to.count);
        }
        for (end, backtrace) in ends[due..].iter().zip(&mut backtraces[due..]) {
            if FORM == ANY && !lists_all {
                incoming.list(links, backtrace.row..backtrace.row + 1);
            }
            let sources = if FORM == ANY { incoming.of(backtrace.row) } else { &[Source::STAYING] };
            let table = if matrices.differ() {
                &transposed[matrices.of(shape, 0, end.lane)..]
            } else {
                shared
            };
            macro_rules! source_of {
                ($state:expr) => {
                    source_of!($state, sources.len())
                };
                ($state:expr, $count:expr) => {
                    best(
                        a,
                        $count,
                        #[inline(always)]
                        |at| {
                            let Source { row, block, .. } = sources[at];
                            let first = block * shape.size.matrix() + $state * quads;
                            (&before[shape.row(row, end.lane)], &table[first..first + quads])
                        },
                    )
                };
            }
            let (state, at) = if const { FORM == SOLO && N == WIDTH } {
                // Quicker than waiting to know which of the four is wanted.
                let all = [source_of!(0).0, source_of!(1).0, source_of!(2).0, source_of!(3).0];
                (all[backtrace.state % WIDTH], 0)
            } else if FORM == ANY && sources.len() == 3 {
                source_of!(backtrace.state, 3)
            } else {
                source_of!(backtrace.state)
            };
            let Source { row, change, .. } = sources[if FORM == ANY { at } else { 0 }];
            backtrace.step_back(time, &Predecessor { row, state, change, weight: () });
        }
    }
}

/// A row of the column before, and the block that leads from it.
#[derive(Clone, Copy)]
struct Source {
    row: usize,
    block: usize,
    change: i32,
}

impl Source {
    const STAYING: Source = Source { row: 0, block: 0, change: 0 };
}

/// The sources of some rows. One that has under three repeats its last, so that a loop over them is seldom mispredicted.
#[derive(Default)]
struct Incoming {
    sources: Vec<Source>,
    first: usize,
    /// Where those of each row start, and where the last end.
    borders: Vec<usize>,
}

impl Incoming {
    fn list(&mut self, links: &[Link], rows: Range<usize>) {
        let Incoming { sources, first, borders } = self;
        sources.clear();
        borders.clear();
        borders.push(0);
        *first = rows.start;
        for target in rows {
            let start = sources.len();
            let source = |link: &Link| {
                Some(Source {
                    row: link.source_of(target)?,
                    block: link.block,
                    change: link.change,
                })
            };
            sources.extend(links.iter().filter_map(source));
            let last = sources[start..].last().copied().unwrap_or(Source::STAYING);
            sources.resize(sources.len().max(start + 3), last);
            borders.push(sources.len());
        }
    }

    #[inline(always)]
    fn of(&self, row: usize) -> &[Source] {
        &self.sources[self.borders[row - self.first]..self.borders[row - self.first + 1]]
    }
}

/// Among the products of some pairs of rows that tie for the highest, the lowest state, and the first pair that has it.
#[inline(always)]
fn best<'q, A: Arithmetic>(
    a: A,
    pairs: usize,
    pair: impl Fn(usize) -> (&'q [Quad<A::Cell>], &'q [Quad<A::Cell>]),
) -> (usize, usize) {
    let mut highest = a.floor();
    for index in 0..pairs {
        let (cells, weights) = pair(index);
        for (cells, weights) in cells.iter().zip(weights) {
            highest = a.mul_add(&a.load(cells), &a.load(weights), highest);
        }
    }
    let highest = a.total(highest).ln();
    let enough = highest - tie(highest);

    // Which one wins cannot be predicted, so this selects and does not branch.
    let mut found = (usize::MAX, 0);
    for index in 0..pairs {
        let ((cells, weights), mut state) = (pair(index), usize::MAX);
        for quad in (0..cells.len()).rev() {
            let reached =
                a.reaching(a.times(&a.load(&cells[quad]), &a.load(&weights[quad])), enough);
            state = select_unpredictable(
                reached != 0,
                quad * WIDTH + reached.trailing_zeros() as usize,
                state,
            );
        }
        found = select_unpredictable(state < found.0, (state, index), found);
    }
    (select_unpredictable(found.0 == usize::MAX, 0, found.0), found.1)
}
