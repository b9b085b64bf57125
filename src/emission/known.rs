//! What is known of a hidden run.

use std::ops::{Bound, Range, RangeBounds, RangeInclusive};

/// What is known of the state or the counter after one observation.
///
/// ```
/// let busy = hpoca::Known::counters(1..);
/// assert!(busy.allows(0, 4) && !busy.allows(0, 0));
/// let audited = hpoca::Annotated::new([0.3, 2.1, 1.7]).at(1, busy);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Known {
    /// `None` for any.
    states: Option<Vec<usize>>,
    counters: Range<usize>,
}

impl Known {
    /// The run is in this state.
    pub fn state(state: usize) -> Self {
        Self::states([state])
    }

    /// The run is in one of these states.
    pub fn states(states: impl IntoIterator<Item = usize>) -> Self {
        Known { states: Some(states.into_iter().collect()), counters: 0..usize::MAX }
    }

    /// The counter is this.
    pub fn counter(counter: usize) -> Self {
        Self::counters(counter..=counter)
    }

    /// The counter is in this range, such as `1..` for a queue that is not empty.
    pub fn counters(counters: impl RangeBounds<usize>) -> Self {
        let first = match counters.start_bound() {
            Bound::Included(&first) => first,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match counters.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => usize::MAX,
        };
        Known { states: None, counters: first..end }
    }

    /// Whether a run may be in this state with this counter.
    pub fn allows(&self, state: usize, counter: usize) -> bool {
        self.counters.contains(&counter)
            && self.states.as_ref().is_none_or(|all| all.contains(&state))
    }

    /// Whether a run may be in this state with some of these counters.
    pub(crate) fn allows_any(&self, state: usize, counters: RangeInclusive<usize>) -> bool {
        let first = self.counters.start.max(*counters.start());
        counters.contains(&first) && self.allows(state, first)
    }

    /// Those of some counters that a run may have in this state.
    pub(crate) fn narrowed(&self, state: usize, counters: Range<usize>) -> Range<usize> {
        let first = self.counters.start.max(counters.start);
        first..if self.allows(state, first) { self.counters.end.min(counters.end) } else { first }
    }

    /// The counter from which all up to `top` are allowed, or none is.
    pub(crate) fn alike_from(&self, top: usize) -> usize {
        let bounds = [self.counters.start, self.counters.end];
        bounds.into_iter().filter(|&bound| bound <= top).max().unwrap_or(0)
    }

    pub(crate) fn least_counter(&self) -> usize {
        self.counters.start
    }

    pub(crate) fn tells_counters_apart(&self) -> bool {
        self.counters != (0..usize::MAX)
    }

    pub(crate) fn named_states(&self) -> &[usize] {
        self.states.as_deref().unwrap_or_default()
    }
}
