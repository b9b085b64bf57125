//! A validated model of any kind.

use std::fmt;
use std::ops::Range;

use nalgebra::DMatrix;

use super::{
    FinalCounter, Kind, Layout, MaxCounter, Model, Move, Parameter, When, like_its_machine,
};
use crate::emission::rows;
use crate::{Alphabet, Categorical, Emission, Error, Result, Row};

/// A valid model whose [`Kind`] is a value, not a type. Every model type wraps one, and it is a
/// [`Model`] itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine<E = Categorical> {
    pub(crate) kind: Kind,
    pub(crate) layout: Layout,
    /// `initial` and the transitions.
    pub(crate) chain: Vec<f64>,
    pub(crate) emission: E,
    pub(crate) finals: Vec<bool>,
    pub(crate) final_counter: FinalCounter,
    pub(crate) max_counter: Option<MaxCounter>,
    pub(crate) capacity: Option<usize>,
    pub(crate) names: Option<Alphabet>,
}

impl<E: Emission> Machine<E> {
    /// A model with the given parameters of its start and transitions; the rest are zero. It has as
    /// many states as `emission`, all of them final. A `poca` must end with the counter at zero.
    ///
    /// # Errors
    /// If a parameter does not belong to this kind of model or is given twice, or a row is not a
    /// distribution.
    pub fn new(
        kind: Kind,
        parameters: impl IntoIterator<Item = (Parameter, f64)>,
        emission: E,
    ) -> Result<Self> {
        let layout = Layout::new(kind, &emission)?;
        let (mut chain, mut given) = (vec![0.0; layout.chain()], vec![false; layout.chain()]);
        for (parameter, value) in parameters {
            let index = layout.locate(parameter)?;
            match given.get_mut(index) {
                None => return Err(Error::invalid(parameter, "it belongs to the emission")),
                Some(true) => return Err(Error::invalid(parameter, "it is given twice")),
                Some(given) => (*given, chain[index]) = (true, value),
            }
        }
        Self::with_defaults(kind, layout, chain, emission)
    }

    /// A model in which every step is equally likely: the usual template for a fit. A counter model
    /// starts in state 0, and an HMM anywhere.
    ///
    /// # Errors
    /// If there are no states, or too many.
    pub fn uniform(kind: Kind, emission: E) -> Result<Self> {
        let layout = Layout::new(kind, &emission)?;
        let mut chain = vec![0.0; layout.chain()];
        for (index, _) in layout.parameters().take_while(|&(index, _)| index < layout.chain()) {
            let is_other_start = layout.has_counter && (1..layout.states).contains(&index);
            chain[index] = if is_other_start { 0.0 } else { 1.0 };
        }
        for (_, row) in layout.rows().take_while(|(_, row)| row.end <= layout.chain()) {
            rows::normalise(&mut chain[row]);
        }
        Self::with_defaults(kind, layout, chain, emission)
    }

    fn with_defaults(kind: Kind, layout: Layout, chain: Vec<f64>, emission: E) -> Result<Self> {
        if (kind == Kind::Poca) != emission.is_labels() {
            return Err(Error::invalid("emission", "a poca, and no other kind, has `Labels`"));
        }
        let must_return = matches!(kind, Kind::H1mm | Kind::Poca);
        let final_counter = if must_return { FinalCounter::Zero } else { FinalCounter::Any };
        let (finals, max_counter, capacity, names) = (vec![true; layout.states], None, None, None);
        Machine {
            kind,
            layout,
            chain,
            emission,
            finals,
            final_counter,
            max_counter,
            capacity,
            names,
        }
        .checked()
    }

    fn checked(mut self) -> Result<Self> {
        let layout = self.layout;
        for (name, row) in layout.rows().take_while(|(_, row)| row.end <= layout.chain()) {
            let (first, values) = (row.start, &mut self.chain[row]);
            let may_be_dead_end = self.kind == Kind::Poca && name != Row::Initial;
            if !(may_be_dead_end && values.iter().all(|&value| value == 0.0)) {
                rows::check(name, values, |at| layout.parameter(first + at).to_string())?;
            }
        }
        Ok(self)
    }

    pub(crate) fn of_kind(self, kind: Kind) -> Result<Self> {
        if self.kind != kind {
            return Err(Error::invalid("kind", format!("expected {kind}, found {}", self.kind)));
        }
        Ok(self)
    }

    /// The probability at an index of the layout.
    #[inline]
    pub(crate) fn value(&self, index: usize) -> f64 {
        match self.chain.get(index) {
            Some(&value) => value,
            None => self.emission.table()[index - self.chain.len()],
        }
    }

    /// The `[from][to]` matrix of one move, summed over the symbols that it may read.
    pub(crate) fn matrix(&self, when: When, step: Move) -> DMatrix<f64> {
        let layout = self.layout;
        DMatrix::from_fn(layout.states, layout.states, |from, to| {
            let entry = |label| self.chain[layout.transition(from, when, label, step, to)];
            (0..layout.labels.max(1)).map(entry).sum()
        })
    }

    /// All probabilities, in the order of the layout.
    pub(crate) fn values(&self) -> Vec<f64> {
        [&self.chain, self.emission.table()].concat()
    }

    /// The model with other probabilities, and otherwise the given emission.
    pub(crate) fn with_values(&self, values: &[f64], emission: &E) -> Result<Self> {
        Error::check_size("the emission's list of states", self.layout.states, emission.states())?;
        let (chain, table) = values.split_at(self.chain.len());
        let (chain, emission) = (chain.to_vec(), emission.with_table(table)?);
        let (finals, names) = (self.finals.clone(), self.names.clone());
        Machine { chain, emission, finals, names, ..*self }.checked()
    }

    /// The highest counter that a step can lead to.
    fn top(&self) -> usize {
        if self.layout.has_counter { self.capacity.unwrap_or(usize::MAX) } else { 0 }
    }

    /// The highest counter that a run of this length may have.
    pub(crate) fn cap(&self, length: usize) -> usize {
        self.top().min(match self.max_counter {
            None => usize::MAX,
            Some(MaxCounter::At(cap)) => cap,
            Some(MaxCounter::Half) => length / 2,
        })
    }

    /// The ranges of levels that share their steps: zero, those between, and the top.
    pub(crate) fn zones(&self) -> Vec<Range<usize>> {
        let top = self.top();
        let zones = [0..1, 1..top, top.max(1)..top.saturating_add(1)];
        zones.into_iter().filter(|zone| !zone.is_empty()).collect()
    }

    /// The moves that change this counter by `change`. At the top, a move up leaves it as it is.
    #[inline]
    pub(crate) fn moves(
        &self,
        counter: usize,
        change: i8,
    ) -> impl Iterator<Item = Move> + Clone + use<E> {
        let moves: &[Move] = match change {
            -1 if counter > 0 => &[Move::Down],
            0 if Some(counter) == self.capacity => &[Move::Stay, Move::Up],
            0 => &[Move::Stay],
            1 if counter < self.top() => &[Move::Up],
            _ => &[],
        };
        moves.iter().copied()
    }

    /// Whether every run that keeps under `max_counter` is accepted.
    pub(crate) fn asks_nothing(&self) -> bool {
        let is_dead_end = |row: &[f64]| row.iter().all(|&value| value == 0.0);
        self.final_counter == FinalCounter::Any
            && !self.finals.contains(&false)
            && !self.layout.rows().any(|(_, row)| self.chain.get(row).is_some_and(is_dead_end))
    }

    /// Whether `Z` is 1 at this length.
    pub(crate) fn accepts_all(&self, length: usize) -> bool {
        self.asks_nothing() && self.cap(length) >= length.min(self.top())
    }

    /// Whether this is an HMM's run of no steps, which has no state at all and probability 1.
    pub(crate) fn is_stateless(&self, length: usize) -> bool {
        length == 0 && !self.layout.has_counter
    }

    pub(super) fn describe(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {} states, final {:?}", self.kind, self.states(), self.finals())?;
        if let Some(cap) = self.max_counter {
            write!(f, ", max_counter {cap}")?;
        }
        if let Some(capacity) = self.capacity {
            write!(f, ", capacity {capacity}")?;
        }
        for (parameter, value) in self.parameters().filter(|&(_, value)| value > 0.0) {
            write!(f, "\n  {parameter} = ")?;
            fmt::Display::fmt(&crate::Scalar::to_scaled(&value), f)?;
        }
        if self.layout.has_densities() { write!(f, "\n  {:?}", self.emission) } else { Ok(()) }
    }
}

impl<E: Emission> Model for Machine<E> {
    type Emission = E;

    fn machine(&self) -> &Self {
        self
    }

    fn from_machine(machine: Self) -> Result<Self> {
        Ok(machine)
    }
}

like_its_machine!([E: Emission] Machine<E>);
