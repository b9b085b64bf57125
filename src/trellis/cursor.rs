//! Looking back through the forward columns, one configuration at a time.

use super::backtrace::Predecessor;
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
    /// In order of source level, then move.
    pub(super) links: &'a [Link],
}

impl<C: Scalar> Cursor<'_, C> {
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
        found.clear();
        for from in 0..weights.frame.states {
            for link in self.links {
                let Some(row) = link.source_of(row) else { continue };
                let step = weights.edges.get(weights.frame.step(table, link.block, from, state));
                let weight = self.before.get(row, from).times(step);
                found.push(Predecessor { row, state: from, change: link.change, weight });
            }
        }
    }
}
