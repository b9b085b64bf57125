//! Which counter levels each column holds.

/// What becomes of the levels above `base + fall × steps left`, from which no run gets under `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Narrowing {
    /// They are kept apart.
    None,
    /// They are dropped, as no level above `base` is accepted.
    Drop { base: usize },
    /// They are folded into that one, as nothing tells the levels from `base` up apart.
    Fold { base: usize },
    /// The cap stands for all levels from there up, and a run may come down from it at any time. That adds
    /// runs, so it only shows what is impossible.
    Blur,
}

/// Its length is that of something in memory, and a base is in reach, so none of its sums overflows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Band {
    pub length: usize,
    /// The highest level at time 0.
    pub start: usize,
    /// The most that one step adds to the counter, and the most that it takes off.
    pub rise: usize,
    pub fall: usize,
    pub cap: usize,
    pub narrowing: Narrowing,
}

impl Band {
    /// That of a chain with no counter.
    pub fn flat(length: usize) -> Self {
        Band { length, start: 0, rise: 0, fall: 0, cap: 0, narrowing: Narrowing::None }
    }

    /// The highest level that the narrowing leaves after `time` steps.
    #[inline(always)]
    fn ceiling(&self, time: usize) -> usize {
        match self.narrowing {
            Narrowing::None | Narrowing::Blur => usize::MAX,
            Narrowing::Drop { base } | Narrowing::Fold { base } => {
                base + self.fall * (self.length - time)
            }
        }
    }

    /// The highest level that a run can reach in `time` steps.
    #[inline(always)]
    pub fn reach(&self, time: usize) -> usize {
        self.start + self.rise * time
    }

    /// The highest level that a run can have after `time` steps.
    #[inline(always)]
    pub fn top(&self, time: usize) -> usize {
        self.reach(time).min(self.cap)
    }

    /// The number of levels in the column after `time` steps.
    #[inline(always)]
    pub fn levels(&self, time: usize) -> usize {
        self.top(time).min(self.ceiling(time)) + 1
    }

    /// How many columns, from the first, the narrowing leaves whole.
    fn whole_columns(&self) -> usize {
        let Some(room) = self.ceiling(0).checked_sub(self.start) else { return 0 };
        let last = room.checked_div(self.rise + self.fall).unwrap_or(usize::MAX);
        last.min(self.length).saturating_add(1)
    }

    pub fn widest(&self) -> usize {
        let turn = self.whole_columns();
        self.levels(turn.saturating_sub(1)).max(self.levels(turn.min(self.length)))
    }

    /// The levels of all columns together. A float, as it is asked of lengths yet to be refused.
    pub fn area(&self) -> f64 {
        if self.cap == 0 {
            return self.length as f64 + 1.0;
        }
        // Σ 1 + min(first + slope × t, cap), for t from 0 to under `columns`.
        let ramp = |first: usize, slope: usize, columns: f64| {
            let under = self.cap.checked_sub(first).map_or(0.0, |room| {
                room.checked_div(slope).map_or(columns, |last| columns.min(last as f64 + 1.0))
            });
            let rising = under * (first as f64 + slope as f64 * (under - 1.0) / 2.0);
            columns + rising + (columns - under) * self.cap as f64
        };
        let whole = self.whole_columns() as f64;
        ramp(self.start, self.rise, whole)
            + ramp(self.ceiling(self.length), self.fall, self.length as f64 + 1.0 - whole)
    }

    /// The number of different changes that a step can make.
    pub fn changes(&self) -> usize {
        self.rise + self.fall + 1
    }
}
