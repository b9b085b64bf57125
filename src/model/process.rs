//! A valid model of any dynamics.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::layout::{Chain, Layout};
use super::rules::{Rules, no_such_state};
use super::structure::Structure;
use super::terms::Terms;
use super::words::{Configuration, Group, MaxCounter};
use crate::emission::rows;
use crate::{Alphabet, Categorical, Emission, Error, Result, Row, Scalar, random};

/// A [`Dynamics`], the values of its parameters, and an emission: a [`Model`](crate::Model) in the form that
/// the algorithms read. Every model has one, and [`Dynamics`] shows how to make your own.
#[derive(Clone, Debug)]
pub struct Process<E = Categorical> {
    pub(crate) rules: Arc<Rules>,
    /// The values of the layout's chain.
    pub(crate) chain: Vec<f64>,
    pub(crate) emission: E,
    /// The highest counter that a run can start with, unless that depends on inputs.
    pub(crate) highest_start: usize,
    pub(crate) finals: Vec<bool>,
    /// Whether every end weighs 1, whatever the dynamics says.
    pub(crate) ignores_ends: bool,
    pub(crate) max_counter: Option<MaxCounter>,
    pub(crate) names: Option<Alphabet>,
}

impl<E: Emission> Process<E> {
    /// A model whose parameters are the entries of `rows`, each of which is a distribution. The emission has
    /// one state for each [emitter](Dynamics::emitter).
    ///
    /// # Errors
    /// [`Error::RowSum`] or [`Error::Dynamics`], which name the state and the zone, if a row does not sum to 1,
    /// a weight is negative or NaN, or a step leads nowhere. Where the dynamics takes inputs, its start and
    /// its steps are checked when they are given some, and the error is [`Error::Inputs`].
    pub fn new(dynamics: impl Dynamics, rows: &[&[f64]], emission: E) -> Result<Self> {
        let mut borders = vec![0];
        rows.iter().for_each(|row| borders.push(borders[borders.len() - 1] + row.len()));
        Self::from_parts(Arc::new(dynamics), Chain::Rows { borders }, rows.concat(), emission)?
            .checked_elsewhere()
    }

    /// A model with this one's parameters and emission, and other dynamics. That of a model from the papers
    /// lends its tables, whose entries the new dynamics names by their [`Parameter`](crate::Parameter).
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_dynamics(&self, dynamics: impl Dynamics) -> Result<Self> {
        let (chain, emission) = (self.layout().chain.clone(), self.emission.clone());
        Self::from_parts(Arc::new(dynamics), chain, self.chain.clone(), emission)?
            .checked_elsewhere()
    }

    /// The values of one row of parameters; empty if there is no such row.
    pub fn row(&self, row: usize) -> &[f64] {
        if row < self.layout().chain_rows() {
            &self.chain[self.layout().chain_row(row).1]
        } else {
            &[]
        }
    }

    pub(super) fn from_parts(
        dynamics: Arc<dyn Dynamics>,
        rows: Chain,
        chain: Vec<f64>,
        emission: E,
    ) -> Result<Self> {
        let structure = dynamics.structure();
        let rules = Arc::new(Rules::new(dynamics, structure, Layout::new(rows, &emission)?)?);
        let (finals, max_counter, names) = (vec![true; rules.structure.states], None, None);
        let process = Process {
            rules,
            chain,
            emission,
            highest_start: 0,
            finals,
            ignores_ends: false,
            max_counter,
            names,
        };
        process.with_checked_rows()?.with_checked_dynamics()
    }

    /// The model with another dynamics or structure, over the same states.
    pub(super) fn with_rules(
        &self,
        dynamics: Arc<dyn Dynamics>,
        structure: Structure,
    ) -> Result<Self> {
        let rules = Arc::new(Rules::new(dynamics, structure, self.layout().clone())?);
        Process { rules, ..self.clone() }.with_checked_dynamics()
    }

    fn with_checked_rows(mut self) -> Result<Self> {
        let layout = &self.rules.layout;
        for (name, row) in layout.rows().take(layout.chain_rows()) {
            let (first, values) = (row.start, &mut self.chain[row]);
            let may_be_empty = self.rules.structure.dead_ends && name != Row::Initial;
            if !(may_be_empty && values.iter().all(|&value| value == 0.0)) {
                rows::check(name, values, |at| layout.parameter(first + at).to_string())?;
            }
        }
        Ok(self)
    }

    pub(super) fn with_checked_dynamics(mut self) -> Result<Self> {
        self.rules.check_ends(&self.chain)?;
        if self.structure().inputs == 0 {
            self.highest_start = self.rules.highest_start(&[], &self.chain)?;
            self.rules.check_steps(&[], &self.chain)?;
        }
        Ok(self)
    }

    /// Checks the dynamics again with other values of the parameters, as a fit will give them.
    fn checked_elsewhere(self) -> Result<Self> {
        let (mut other, rng) = (self.clone(), &mut random::generator(0, 0));
        other
            .chain
            .iter_mut()
            .filter(|value| **value > 0.0)
            .for_each(|value| *value = random::exponential(rng));
        (0..self.layout().chain_rows())
            .for_each(|row| rows::normalise(&mut other.chain[self.layout().chain_row(row).1]));
        match other.with_checked_dynamics() {
            Err(Error::RowSum { row, sum }) => {
                let reason = format!(
                    "it must sum to 1 whatever the parameters are, and for some it sums to {sum}"
                );
                Err(Error::Dynamics { row, reason })
            }
            checked => checked.map(|_| self),
        }
    }

    /// The model with other probabilities, and otherwise the given emission.
    pub(crate) fn with_values(&self, values: &[f64], emission: &E) -> Result<Self> {
        Error::check_size(
            "the emission's list of states",
            self.layout().emitters,
            emission.states(),
        )?;
        let (chain, table) = values.split_at(self.chain.len());
        let emission =
            if table.is_empty() { emission.clone() } else { emission.with_table(table)? };
        if Layout::new(self.layout().chain.clone(), &emission)? != *self.layout()
            || emission.inputs() != self.emission.inputs()
        {
            return Err(Error::invalid(
                "emission",
                "it has another number of symbols or of inputs",
            ));
        }
        let (rules, finals, names) = (self.rules.clone(), self.finals.clone(), self.names.clone());
        Process { rules, chain: chain.to_vec(), emission, finals, names, ..*self }
            .with_checked_rows()
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.rules.layout
    }

    pub(crate) fn structure(&self) -> &Structure {
        &self.rules.structure
    }

    /// How many inputs each step has.
    pub(crate) fn inputs(&self) -> usize {
        self.structure().inputs.max(self.emission.inputs())
    }

    /// The probability at an index of the layout.
    #[inline]
    pub(crate) fn value(&self, index: usize) -> f64 {
        match self.chain.get(index) {
            Some(&value) => value,
            None => self.emission.table()[index - self.chain.len()],
        }
    }

    /// All probabilities, in the order of the layout.
    pub(crate) fn values(&self) -> Vec<f64> {
        [&self.chain, self.emission.table()].concat()
    }

    /// The indices of a group's parameters.
    pub(crate) fn group(&self, group: Group) -> Range<usize> {
        let (layout, start) =
            (self.layout(), self.layout().entries_of(self.structure().start_rows));
        match group {
            Group::Initial => 0..start,
            Group::Transitions => start..layout.chain_len(),
            Group::Emissions => layout.chain_len()..layout.len(),
        }
    }

    /// The ways in which a run that ends here is accepted.
    pub(crate) fn end(&self, at: Configuration, terms: &mut Terms) -> Result<()> {
        match (self.ignores_ends, self.finals[at.state]) {
            (true, _) => terms.set_to_one(),
            (false, false) => terms.clear(),
            (false, true) => self.rules.end(at, &self.chain, terms)?,
        }
        Ok(())
    }

    /// No level above this is accepted.
    pub(crate) fn highest_end(&self) -> usize {
        if self.ignores_ends { self.structure().top() } else { self.rules.highest_end }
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
            && !self.rules.has_dead_end(&self.chain)
    }

    /// Whether `Z` is 1 at each of these lengths. Under `MaxCounter::Half` the longest does not speak for the rest.
    pub(crate) fn accepts_all(&self, mut lengths: impl Iterator<Item = usize>) -> bool {
        let structure = self.structure();
        let start = if structure.inputs > 0 { usize::MAX } else { self.highest_start };
        let reach = |length: usize| start.saturating_add(structure.rise().saturating_mul(length));
        lengths.all(|length| self.cap(length) >= reach(length).min(structure.top()))
            && self.asks_nothing()
    }

    /// Whether this is a run of no observations whose start would emit. It has no state at all.
    pub(crate) fn is_stateless(&self, length: usize) -> bool {
        length == 0 && self.structure().start_emits
    }

    /// The probability of a [stateless](Self::is_stateless) run: 1, unless the model draws its own lengths.
    pub(crate) fn stateless<S: Scalar>(&self) -> S {
        if self.structure().stops { S::zero() } else { S::one() }
    }

    pub(crate) fn check_state(&self, place: impl fmt::Display, state: usize) -> Result<()> {
        let states = self.structure().states;
        if state < states {
            Ok(())
        } else {
            Err(Error::invalid(place, no_such_state(state, states)))
        }
    }

    /// Writes the model, which is a `what`.
    pub(super) fn describe(
        &self,
        what: impl fmt::Display,
        f: &mut fmt::Formatter<'_>,
    ) -> fmt::Result {
        let states = self.structure().states;
        let finals: Vec<usize> = (0..states).filter(|&state| self.finals[state]).collect();
        write!(f, "{what} with {states} states, final {finals:?}")?;
        if let Some(cap) = self.max_counter {
            write!(f, ", max_counter {cap}")?;
        }
        if let Some(capacity) = self.structure().capacity {
            write!(f, ", capacity {capacity}")?;
        }
        for (index, parameter) in self.layout().parameters().filter(|&(at, _)| self.value(at) > 0.0)
        {
            write!(f, "\n  {parameter} = ")?;
            fmt::Display::fmt(&self.value(index).to_scaled(), f)?;
        }
        if self.layout().has_densities() { write!(f, "\n  {:?}", self.emission) } else { Ok(()) }
    }
}

impl<E: PartialEq> Process<E> {
    /// Whether all but the dynamics is the same.
    pub(super) fn has_values_of(&self, other: &Self) -> bool {
        (&self.rules.structure, &self.rules.layout) == (&other.rules.structure, &other.rules.layout)
            && (&self.chain, &self.emission, &self.finals)
                == (&other.chain, &other.emission, &other.finals)
            && (self.max_counter, &self.names) == (other.max_counter, &other.names)
    }
}

/// Two processes are equal if they have the same values, and both stem from one call that took a dynamics.
impl<E: PartialEq> PartialEq for Process<E> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.rules.dynamics, &other.rules.dynamics) && self.has_values_of(other)
    }
}

impl<E: Emission> fmt::Display for Process<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.describe(format_args!("{:?}", self.rules.dynamics), f)
    }
}
