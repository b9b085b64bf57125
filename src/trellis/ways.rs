//! Walking back through the forward columns, one configuration at a time.

use super::band::Link;
use super::{Engine, Job, Store};
use crate::scalar::Scalar;
use crate::scalar::arithmetic::Quad;

/// A cell that a path may have come from, or may end in.
#[derive(Clone, Debug)]
pub(crate) struct Way<C> {
    pub level: usize,
    pub state: usize,
    /// The move of the counter that leaves it.
    pub change: i8,
    /// Its forward value times the weight of going on from it.
    pub weight: C,
}

/// A column and the one before it. Ways come in order of state, then level, then move.
pub(crate) struct Cursor<'a, C> {
    job: &'a Job<'a, C>,
    pub time: usize,
    column: &'a [Quad<C>],
    before: &'a [Quad<C>],
    table: usize,
    /// In order of source level, then move.
    links: &'a [Link],
}

impl<C: Scalar> Cursor<'_, C> {
    #[inline]
    fn row<'q>(&self, column: &'q [Quad<C>], level: usize, lane: usize) -> &'q [Quad<C>] {
        let quads = self.job.weights.quads();
        &column[level * self.job.level() + lane * quads..][..quads]
    }

    /// Puts the accepted cells of this column into `ways`.
    pub fn endings(&self, lane: usize, ways: &mut Vec<Way<C>>) {
        ways.clear();
        for state in 0..self.job.weights.states {
            let accept = Quad::cell(&self.job.weights.accept, state);
            for level in 0..self.job.accepted_levels(self.time) {
                let weight = Quad::cell(self.row(self.column, level, lane), state).times(accept);
                ways.push(Way { level, state, change: 0, weight });
            }
        }
    }

    /// Puts the cells of the column before that lead to a cell of this one into `ways`.
    pub fn sources(&self, lane: usize, level: usize, state: usize, ways: &mut Vec<Way<C>>) {
        let (weights, links) = (self.job.weights, self.links);
        ways.clear();
        for from in 0..weights.states {
            for (link, level) in
                links.iter().filter_map(|link| Some((link, link.source_of(level)?)))
            {
                let row = weights.row(&weights.backward, self.table, link.block, state);
                let weight = Quad::cell(self.row(self.before, level, lane), from)
                    .times(Quad::cell(row, from));
                ways.push(Way { level, state: from, change: link.change, weight });
            }
        }
    }
}

impl<C: Scalar> Store<C> {
    /// After a forward pass that kept its columns, shows `visit` each time from the last to 0.
    pub fn trace(
        &mut self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        mut visit: impl FnMut(&Cursor<C>),
    ) {
        let band = job.bundle.band;
        let mut room = Vec::new();
        self.rewind(engine, job, |store, steps| {
            let mut at = store.last;
            for time in steps.clone().rev() {
                let column = &store.cells[at..];
                at -= band.levels(time - 1) * job.level();
                let links = band.ordered_links(&job.weights.blocks, time, &mut room);
                let (before, table) = (&store.cells[at..], job.table(time));
                visit(&Cursor { job, time, column, before, table, links });
            }
            if steps.start == 1 {
                visit(&Cursor {
                    job,
                    time: 0,
                    column: &store.cells,
                    before: &[],
                    table: 0,
                    links: &[],
                });
            }
        });
    }
}
