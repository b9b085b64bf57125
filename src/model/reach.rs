//! Which runs a model has, and which of them it accepts.

use super::process::Process;
use super::words::MaxCounter;
use crate::Scalar;

impl<E: ?Sized> Process<E> {
    /// No level above this is accepted.
    pub(crate) fn highest_end(&self) -> usize {
        if self.ignores_ends { self.rules.structure.top() } else { self.rules.highest_end }
    }

    /// The fewest levels of a packed column, given the highest start that any inputs have. In discrete time it has every
    /// zone that it can, so that no parameter goes unused for want of levels.
    pub(crate) fn least_levels(&self, start: usize) -> usize {
        let structure = &self.rules.structure;
        let zones = if structure.is_continuous { 0 } else { structure.last_zone().min(256) };
        start.max(self.highest_start).max(zones) + 1
    }

    /// The highest counter that a run of this length may have.
    pub(crate) fn cap(&self, length: usize) -> usize {
        self.structure().top().min(match self.max_counter {
            None => usize::MAX,
            Some(MaxCounter::At(cap)) => cap,
            Some(MaxCounter::Half) => length / 2,
        })
    }

    /// Whether every run that keeps under `max_counter` is accepted.
    pub(crate) fn asks_nothing(&self) -> bool {
        (self.ignores_ends || (self.rules.ends_are_one && !self.finals.contains(&false)))
            && !self.structure().stops
            && !self.rules.has_dead_end(self.point())
    }

    /// Whether `Z` is 1 at each of these lengths. Under `MaxCounter::Half` the longest does not speak for the rest.
    pub(crate) fn accepts_all(&self, mut lengths: impl Iterator<Item = usize>) -> bool {
        lengths.all(|length| self.keeps_under_limit(length)) && self.asks_nothing()
    }

    /// Whether no run of this length can pass `max_counter`.
    pub(crate) fn keeps_under_limit(&self, length: usize) -> bool {
        let structure = self.structure();
        let start = if structure.inputs > 0 { usize::MAX } else { self.highest_start };
        self.cap(length)
            >= start.saturating_add(structure.rise().saturating_mul(length)).min(structure.top())
    }

    /// Whether this is a run of no observations whose start would emit. It has no state at all.
    pub(crate) fn is_stateless(&self, length: usize) -> bool {
        length == 0 && self.structure().start_emits
    }

    /// The probability of a [stateless](Self::is_stateless) run: 1, unless the model draws its own lengths.
    pub(crate) fn stateless<S: Scalar>(&self) -> S {
        if self.structure().stops { S::zero() } else { S::one() }
    }
}
