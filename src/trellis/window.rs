//! The levels that a pass computes in each column: those of its band, or fewer.

use std::ops::Range;

use super::band::{Band, Narrowing};

/// The neighbouring levels of one column. Its *rows* count from the first of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Levels {
    pub first: usize,
    pub count: usize,
}

impl Levels {
    #[inline(always)]
    pub fn new(levels: Range<usize>) -> Self {
        Levels { first: levels.start, count: levels.end - levels.start }
    }

    /// The level above the last.
    #[inline(always)]
    pub fn end(self) -> usize {
        self.first + self.count
    }

    /// The rows of those of `levels` that it has.
    #[inline(always)]
    pub fn rows_of(self, levels: Range<usize>) -> Range<usize> {
        let row = |level: usize| level.saturating_sub(self.first).min(self.count);
        row(levels.start)..row(levels.end)
    }
}

/// What becomes of a run that steps out of the next column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Outside {
    #[default]
    Dropped,
    /// One that lands above the column joins its top level.
    Folded,
    /// The same, and as that level stands for all above it, a move down from there may fall short.
    Blurred,
    /// The column is one level, which every run joins.
    Gathered,
}

#[derive(Debug, Default)]
pub(super) struct Window {
    /// The time of the first of `columns`.
    origin: usize,
    /// Empty for the whole band.
    columns: Vec<Levels>,
    /// After this time a column is one level, which stands for all.
    pub folded_after: Option<usize>,
}

impl Window {
    #[inline(always)]
    pub fn levels(&self, band: &Band, time: usize) -> Levels {
        let column = self.columns.get(time.wrapping_sub(self.origin));
        column.map_or_else(|| Levels::new(0..band.levels(time)), |&levels| levels)
    }

    /// Of the step into column `time`, which has the levels `to`.
    #[inline(always)]
    pub fn outside(&self, band: &Band, time: usize, to: Levels) -> Outside {
        match band.narrowing {
            Narrowing::Blur => Outside::Blurred,
            Narrowing::Fold { .. } if self.folded_after.is_some_and(|t| t < time) => {
                Outside::Gathered
            }
            Narrowing::Fold { .. } if to.end() == band.levels(time) => Outside::Folded,
            _ => Outside::Dropped,
        }
    }

    /// Gives the columns of `times` their levels, and forgets any later ones.
    pub fn set(&mut self, times: Range<usize>, levels: impl Fn(usize) -> Levels) {
        self.columns.truncate(times.start - self.origin);
        self.columns.extend(times.map(levels));
    }

    /// Forgets all columns, so that the next may be that of `time`.
    pub fn restart(&mut self, time: usize) {
        self.origin = time;
        self.columns.clear();
    }

    pub fn is_whole(&self) -> bool {
        self.columns.is_empty()
    }

    /// The most levels of a column.
    pub fn widest(&self, band: &Band) -> usize {
        self.columns.iter().map(|levels| levels.count).max().unwrap_or_else(|| band.widest())
    }
}
