//! Where the trellis has each configuration.

use crate::formula::Place;
use crate::model::{Rules, Silent};
use crate::{Configuration, Error, Result};

/// The most cells of a packed column.
const MOST_CELLS: usize = 2048;
/// The levels of the first column that is tried.
const LEAST_LEVELS: usize = 24;

/// A column with one row, which has a cell for each state at each of the lowest `levels`. So a step is one dense
/// matrix, as an HMM's is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Packing {
    pub states: usize,
    pub levels: usize,
    /// Whether the counter can go higher.
    pub is_open: bool,
}

impl Packing {
    /// With these levels, or all if there are no more.
    pub fn new(process: &Silent, levels: usize) -> Result<Self> {
        let (states, top) = (process.rules.structure.states, process.rules.structure.top());
        let levels = levels.min(top.saturating_add(1));
        if levels > MOST_CELLS / states {
            return Err(Error::Levels { most: MOST_CELLS / states });
        }
        Ok(Packing { states, levels, is_open: levels <= top })
    }

    /// Ever wider ones of at least these levels, the last of which has all levels or is an error. A capacity that is
    /// near is cheaper to reach than a bound is.
    pub fn widening(process: &Silent, least: usize) -> impl Iterator<Item = Result<Self>> {
        let structure = &process.rules.structure;
        let (most, top) = (MOST_CELLS / structure.states, structure.top());
        let next = move |&levels: &usize| {
            let wider = if levels.is_power_of_two() { levels / 2 * 3 } else { levels / 3 * 4 };
            (levels <= most).then_some(wider)
        };
        let all = std::iter::successors(Some(LEAST_LEVELS), next).chain([usize::MAX]);
        let fit = move |levels: usize| match levels {
            _ if top < most && top < levels.saturating_add(levels / 2) => top + 1,
            ..usize::MAX => levels.min(most),
            _ => levels,
        };
        let mut last = 0;
        let is_new =
            move |&levels: &usize| last <= top && std::mem::replace(&mut last, levels) < levels;
        let wide =
            all.map(fit).filter(move |&levels| levels >= least.min(top.saturating_add(1)).max(1));
        wide.filter(is_new).map(|levels| Packing::new(process, levels))
    }

    pub fn cells(self) -> usize {
        self.levels * self.states
    }

    /// All configurations that are outside have the cell after the last.
    #[inline]
    pub fn cell(self, at: Configuration) -> usize {
        if at.counter < self.levels { at.counter * self.states + at.state } else { self.cells() }
    }

    #[inline]
    pub fn configuration(self, cell: usize) -> Configuration {
        Configuration { state: cell % self.states, counter: cell / self.states }
    }

    /// In the order of their cells.
    pub fn configurations(self) -> impl Iterator<Item = Configuration> {
        (0..self.cells()).map(move |cell| self.configuration(cell))
    }
}

/// What tells apart the densities of one observation.
#[derive(Clone, Copy)]
pub(crate) struct Sources<'p> {
    rules: &'p Rules,
    pub packing: Option<Packing>,
}

impl<'p> Sources<'p> {
    pub fn new(process: &'p Silent, packing: Option<Packing>) -> Self {
        Sources { rules: &process.rules, packing }
    }

    /// The packing, if each of its cells has a density of its own. Otherwise each emitter has.
    fn by_cell(&self) -> Option<Packing> {
        self.packing.filter(|_| self.rules.law.as_ref().is_some_and(|law| law.reads_counter()))
    }

    pub fn count(&self) -> usize {
        self.by_cell().map_or(self.rules.layout.emitters, Packing::cells)
    }

    #[inline]
    pub fn of(&self, at: Configuration) -> usize {
        self.by_cell().map_or_else(|| self.rules.emitter(at), |packing| packing.cell(at))
    }

    /// The emitter and the counter of each.
    pub fn places(&self) -> Vec<Place> {
        let place = |at: Configuration| (self.rules.emitter(at), at.counter);
        match self.by_cell() {
            Some(packing) => packing.configurations().map(place).collect(),
            None => (0..self.count()).map(|emitter| (emitter, 0)).collect(),
        }
    }

    /// Whether there is one zone, each cell of which has the source of its own number.
    #[inline]
    pub fn are_cells(&self) -> bool {
        let (emitters, states) = (&self.rules.emitters, self.rules.structure.states);
        let is_plain = || {
            emitters.len() == states
                && self.count() == states
                && emitters.iter().copied().eq(0..states)
        };
        self.by_cell().is_some() || (self.packing.is_none() && is_plain())
    }

    /// That of each cell of the evidence, `[emission zone][cell]`.
    pub fn of_cells(&self) -> std::borrow::Cow<'p, [usize]> {
        match self.packing {
            Some(packing) => packing.configurations().map(|at| self.of(at)).collect(),
            None => self.rules.emitters[..].into(),
        }
    }

    /// Each emitter that is outside an open column, with the first and the last of some levels that have it.
    pub fn outside(&self) -> impl Iterator<Item = (usize, [usize; 2])> {
        let (rules, open) = (self.rules, self.packing.filter(|packing| packing.is_open));
        let first = open.map_or(usize::MAX, |packing| packing.levels);
        let zones = rules.emission_zones.iter().zip(rules.emitters.chunks(rules.structure.states));
        zones.filter(move |(zone, _)| zone.end > first).flat_map(move |(zone, emitters)| {
            emitters.iter().map(move |&emitter| (emitter, [zone.start.max(first), zone.end - 1]))
        })
    }
}
