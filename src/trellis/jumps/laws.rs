//! What a pass with jumps asks of its model, and what it gives back.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::formula::Span;
use crate::kernel::LANES;
use crate::law::{Count, Envelope, Moments};
use crate::{Error, Scaled};

/// The law that one step draws the counter from in one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Draw {
    /// For a start, the counter that the draw is added to.
    pub start: Option<usize>,
    /// A start's first row among the weights, or a step's table.
    pub row: usize,
    pub state: usize,
}

impl Draw {
    /// The level of a draw of 0.
    pub fn base(self) -> usize {
        self.start.unwrap_or(0)
    }
}

/// The densities of one observation in one state, on some levels.
pub(crate) struct Seen {
    pub densities: Vec<Scaled>,
    /// The most that any higher level has, over the last, if that is known.
    pub fall: Option<f64>,
    /// The levels at which the law is not valid. Their density is 1.
    pub invalid: Vec<usize>,
}

pub(crate) trait Laws {
    /// The first draw that has the same laws as this one.
    fn alike(&self, draw: Draw) -> Draw;
    /// Whether every step has the same laws.
    fn is_steady(&self) -> bool;
    /// Its law at each of some levels, or `None` where that is not valid.
    fn counts(&self, draw: Draw, levels: Range<usize>) -> Vec<Option<Count>>;
    fn envelope(&self, draw: Draw, levels: Span) -> Envelope;
    fn seen(&self, code: usize, state: usize, levels: Range<usize>) -> Seen;
    /// Whether the slopes of some observation's law need more of a posterior than its mean.
    fn needs_levels(&self) -> bool;
    /// The logarithm of a bound on an observation's density over some levels.
    fn highest(&self, code: usize, state: usize, levels: Span) -> f64;
    /// What is wrong with a draw's law at a level, or with an observation's, if anything.
    fn draw_fault(&self, draw: Draw, level: usize) -> Option<Error>;
    fn seen_fault(&self, code: usize, state: usize, level: usize) -> Option<Error>;
}

/// What backward passes found of the draws and of the observations.
#[derive(Debug, Default)]
pub(crate) struct Landings {
    /// By draw and the first of some levels that it was made from.
    pub drawn: BTreeMap<(Draw, usize), [Moments; LANES]>,
    pub seen: Vec<Visits>,
}

/// The posterior of one state's levels at one observation.
#[derive(Debug)]
pub(crate) struct Visits {
    pub code: usize,
    pub state: usize,
    /// That of each level from `first` on, if they are [needed](Laws::needs_levels); their sum; and the sum of each times its level.
    pub first: usize,
    pub levels: Vec<f64>,
    pub all: f64,
    pub members: f64,
}

impl Visits {
    pub(super) fn new(
        (code, state): (usize, usize),
        first: usize,
        levels: impl Iterator<Item = f64> + Clone,
        laws: &dyn Laws,
    ) -> Self {
        let add = |(all, above): (f64, f64), (row, own): (u32, f64)| {
            (all + own, above + own * f64::from(row))
        };
        let (all, above) = (0..).zip(levels.clone()).fold((0.0, 0.0), add);
        let levels = if laws.needs_levels() { levels.collect() } else { Vec::new() };
        Visits { code, state, first, levels, all, members: above + all * first as f64 }
    }
}
