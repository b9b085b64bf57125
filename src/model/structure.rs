//! The shape of a dynamics.

use std::ops::{Range, RangeInclusive};

use crate::{Error, Result};

/// The most zones, and the most numbers in all the matrices of a step.
const MOST_ZONES: usize = 1 << 20;
const MOST_ENTRIES: f64 = (1 << 27) as f64;

/// What a [`Dynamics`](crate::Dynamics) must say before it is asked anything else.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Structure {
    pub(crate) states: usize,
    pub(super) moves: RangeInclusive<i32>,
    /// The first level of each zone, ascending from 0.
    pub(super) firsts: Vec<usize>,
    pub(crate) capacity: Option<usize>,
    pub(crate) inputs: usize,
    pub(crate) start_emits: bool,
    pub(crate) start_rows: usize,
    pub(crate) stops: bool,
    pub(crate) dead_ends: bool,
}

impl Structure {
    /// This many states and no counter, as yet.
    pub fn new(states: usize) -> Self {
        Structure {
            states,
            moves: 0..=0,
            firsts: vec![0],
            capacity: None,
            inputs: 0,
            start_emits: false,
            start_rows: 0,
            stops: false,
            dead_ends: false,
        }
    }

    /// The least and the most that a step adds to the counter. The cost of a step grows with their distance.
    pub fn moves(self, moves: RangeInclusive<i32>) -> Self {
        Structure { moves, ..self }
    }

    /// Begins a new zone at each of these levels. The levels of a zone share their steps, their end weights
    /// and their emitters. The papers' models have `zones([1])`, and `zones(1..=6)` gives each level under 6
    /// its own.
    pub fn zones(mut self, firsts: impl IntoIterator<Item = usize>) -> Self {
        self.firsts.extend(firsts.into_iter().take(MOST_ZONES + 1));
        self.firsts.sort_unstable();
        self.firsts.dedup();
        self
    }

    /// The highest counter. A step that would pass it changes the state, and leaves the counter as it is.
    pub fn capacity(self, capacity: usize) -> Self {
        Structure { capacity: Some(capacity), ..self }
    }

    /// How many numbers each step is [given](crate::Annotated::with_inputs).
    pub fn inputs(self, inputs: usize) -> Self {
        Structure { inputs, ..self }
    }

    /// The first observation comes from the start itself, as in an HMM, so `T` observations take `T - 1`
    /// steps. Otherwise the start emits nothing.
    pub fn start_emits(self) -> Self {
        Structure { start_emits: true, ..self }
    }

    /// The first `rows` rows of parameters are the [`Group::Initial`](crate::Group::Initial) of a fit.
    pub fn start_rows(self, rows: usize) -> Self {
        Structure { start_rows: rows, ..self }
    }

    /// An end's weight is the probability of stopping there, so it and the steps sum to 1 together. The model
    /// then has a law of lengths, which is [`acceptance`](crate::Evaluator::acceptance). `log_joint` is the score that
    /// sums to 1 over all sequences, and the one that `assess` and by default a fit use. `sample` and
    /// `log_likelihood` are still given a length.
    pub fn stops(self) -> Self {
        Structure { stops: true, ..self }
    }

    /// A configuration may have no steps at all.
    pub fn dead_ends(self) -> Self {
        Structure { dead_ends: true, ..self }
    }

    /// The same with this many states and no counter.
    #[cfg(feature = "proptest")]
    pub(crate) fn without_counter(&self, states: usize) -> Self {
        Structure { states, moves: 0..=0, firsts: vec![0], capacity: None, ..*self }
    }

    /// The most that a step adds to the counter.
    pub(crate) fn rise(&self) -> usize {
        (*self.moves.end()).max(0) as usize
    }

    /// The most that a step takes off it.
    pub(crate) fn fall(&self) -> usize {
        (*self.moves.start()).min(0).unsigned_abs() as usize
    }

    pub(crate) fn changes(&self) -> RangeInclusive<i32> {
        (*self.moves.start()).min(0)..=(*self.moves.end()).max(0)
    }

    pub(crate) fn has_counter(&self) -> bool {
        self.moves != (0..=0) || self.firsts.len() > 1
    }

    /// The highest counter that a step can lead to.
    pub(crate) fn top(&self) -> usize {
        if self.has_counter() { self.capacity.unwrap_or(usize::MAX) } else { 0 }
    }

    /// The zones up to the top. Each level from which a move can be blocked is one of its own.
    pub(super) fn zones_to_top(&self, readings: usize) -> Result<Vec<Range<usize>>> {
        if self.states == 0 {
            return Err(Error::invalid("states", "a model needs at least one"));
        }
        if self.moves.is_empty() {
            return Err(Error::invalid("moves", "the range is empty"));
        }
        if self.capacity.is_some() && !self.has_counter() {
            return Err(Error::invalid("capacity", "an HMM has no counter"));
        }
        let end = self.top().saturating_add(1);
        let blocked = self.capacity.map_or(0..0, |_| end.saturating_sub(self.rise())..end);
        let own = self
            .firsts
            .iter()
            .copied()
            .take_while(|&first| first < blocked.start || (blocked.is_empty() && first < end));
        let zones = own.clone().count() + blocked.len();
        // The kernels pad a matrix to four states at least.
        let matrices = zones as f64 * (self.rise() + self.fall() + 1) as f64 * readings as f64;
        let entries = matrices * (self.states.max(4) as f64).powi(2);
        if self.firsts.len() > MOST_ZONES || entries > MOST_ENTRIES {
            let reason = format!(
                "it has over {MOST_ZONES} zones, or zones × moves × states² is over {MOST_ENTRIES}"
            );
            return Err(Error::invalid("the structure", reason));
        }
        let borders: Vec<usize> = own.chain(blocked.clone()).chain([end]).collect();
        Ok(borders.windows(2).map(|pair| pair[0]..pair[1]).collect())
    }
}
