//! Looking back through the forward columns, one configuration at a time.

use super::backtrace::{Predecessor, tie};
use super::grid::View;
use super::job::Job;
use super::links::Link;
use super::window::Levels;
use crate::scalar::Scalar;

/// A column of a bundle with one lane, and the one before it. Predecessors come in order of state, then
/// level, then move.
pub(crate) struct Cursor<'a, C> {
    pub(super) job: &'a Job<'a, C>,
    pub time: usize,
    pub(super) levels: Levels,
    pub column: View<'a, C>,
    pub(super) before: View<'a, C>,
    /// The levels of that one.
    pub(super) from: Levels,
    /// In order of source level, then move.
    pub(super) links: &'a [Link],
}

impl<C: Scalar> Cursor<'_, C> {
    /// The first of some cells that ties for the highest weight.
    pub fn best(cells: &[Predecessor<C>]) -> &Predecessor<C> {
        let highest = cells.iter().map(|cell| cell.weight.ln()).fold(f64::NEG_INFINITY, f64::max);
        cells.iter().find(|cell| cell.weight.ln() >= highest - tie(highest)).unwrap_or(&cells[0])
    }

    /// Puts the accepted cells of this column into `found`.
    pub fn endings(&self, found: &mut Vec<Predecessor<C>>) {
        let (frame, end) = (&self.job.weights.frame, &self.job.weights.edges.end);
        found.clear();
        for state in 0..frame.states {
            for row in 0..frame.accepted(self.levels).count {
                let end = end.get(frame.zone(self.levels.first + row), state);
                let weight = self.column.get(row, state).times(end);
                found.push(Predecessor { row, state, change: 0, weight });
            }
        }
    }

    /// Puts the cells of the column before that lead to a cell of this one into `found`.
    pub fn sources(&self, row: usize, state: usize, found: &mut Vec<Predecessor<C>>) {
        let (weights, table) = (self.job.weights, self.job.table(self.time));
        let level = self.levels.first + row;
        let jumps = self.job.jumps_into(self.time, state, self.from, level);
        found.clear();
        for from in 0..weights.frame.states {
            for (row, (source, jump)) in (self.from.first..).zip(&jumps).enumerate() {
                let weight = self
                    .before
                    .get(row, from)
                    .times(&weights.step(table, source, 0, from, state))
                    .times(jump);
                found.push(Predecessor {
                    row,
                    state: from,
                    change: level.wrapping_sub(source) as i32,
                    weight,
                });
            }
            for link in self.links.iter().filter(|_| jumps.is_empty()) {
                let Some(row) = link.source_of(row) else { continue };
                let step = weights.edges.get(weights.frame.step(table, link.block, from, state));
                let weight = self.before.get(row, from).times(step);
                found.push(Predecessor { row, state: from, change: link.change, weight });
            }
        }
    }
}
