//! A valid model of any dynamics.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::layout::{Chain, Layout};
use super::rules::{Rules, Values, no_such_state};
use super::structure::Structure;
use super::words::{Group, MaxCounter};
use crate::emission::{Blend, rows};
use crate::formula::Named;
use crate::{Alphabet, Categorical, Emission, Error, Result, Row, Scalar, random};

/// A [`Dynamics`], the values of its parameters, and an emission: a [`Model`](crate::Model) in the form that
/// the algorithms read. Every model has one, and [`Dynamics`] shows how to make your own.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Configuration, Dynamics, Process, Steps, Structure};
///
/// /// A counter that rises with a probability, which is the first entry of row 0.
/// #[derive(Debug)]
/// struct Tally;
///
/// impl Dynamics for Tally {
///     fn structure(&self) -> Structure {
///         Structure::new(1).moves(0..=1)
///     }
///
///     fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
///         steps.to(0, 1).parameter((0, 0));
///         steps.to(0, 0).parameter((0, 1));
///     }
/// }
///
/// let model = Process::new(Tally, &[&[0.75, 0.25]], Poisson::new([2.0])?)?;
/// assert_eq!(model.viterbi(&[1, 3, 2])?.counters, [1, 2, 3]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Process<E: ?Sized = Categorical> {
    pub(crate) rules: Arc<Rules>,
    /// The values of the layout's chain.
    pub(crate) chain: Vec<f64>,
    pub(crate) named: Named,
    /// The highest counter that a run can start with, unless that depends on inputs.
    pub(crate) highest_start: usize,
    pub(crate) finals: Vec<bool>,
    /// Whether every end weighs 1, whatever the dynamics says.
    pub(crate) ignores_ends: bool,
    pub(crate) max_counter: Option<MaxCounter>,
    pub(crate) names: Option<Alphabet>,
    pub(crate) emission: E,
}

/// A process whose observations are not looked at. Any other coerces to it, so what reads only the dynamics is compiled once.
pub(crate) type Silent<'e> = Process<dyn Emits + 'e>;

/// What is asked of an emission without its observations.
pub trait Emits: fmt::Debug + Sync {
    /// Its [`table`](Emission::table).
    fn entries(&self) -> &[f64];
    /// Its [`inputs`](Emission::inputs).
    fn wanted_inputs(&self) -> usize;
    /// Its [`blend`](Emission::blend).
    fn blender(&self) -> Blend;
}

impl<E: Emission> Emits for E {
    #[inline]
    fn entries(&self) -> &[f64] {
        self.table()
    }

    #[inline]
    fn wanted_inputs(&self) -> usize {
        self.inputs()
    }

    fn blender(&self) -> Blend {
        E::blend
    }
}

impl<E: Emits + ?Sized> Process<E> {
    /// How many inputs each step has.
    pub(crate) fn inputs(&self) -> usize {
        self.structure().inputs.max(self.emission.wanted_inputs())
    }

    /// The probability at an index of the layout.
    #[inline]
    pub(crate) fn value(&self, index: usize) -> f64 {
        match self.chain.get(index) {
            Some(&value) => value,
            None => self.emission.entries()[index - self.chain.len()],
        }
    }
}

impl<E: ?Sized> Process<E> {
    pub(crate) fn layout(&self) -> &Layout {
        &self.rules.layout
    }

    pub(crate) fn structure(&self) -> &Structure {
        &self.rules.structure
    }

    pub(crate) fn check_state(&self, place: impl fmt::Display, state: usize) -> Result<()> {
        let states = self.structure().states;
        if state < states {
            Ok(())
        } else {
            Err(Error::invalid(place, no_such_state(state, states)))
        }
    }

    pub(crate) fn point(&self) -> Values<'_> {
        Values { chain: &self.chain, named: &self.named }
    }
}

impl<E> Process<E> {
    /// The process, if it has the dynamics of `model`.
    pub(super) fn stemming_from(self, model: &Self) -> Result<Self> {
        if !Arc::ptr_eq(&self.rules.dynamics, &model.rules.dynamics) {
            return Err(Error::invalid("the process", "it does not stem from this model"));
        }
        Ok(self)
    }
}

impl<E: Emission> Process<E> {
    /// A model whose parameters are the entries of `rows`, each of which is a distribution, and those that its formulas
    /// name. The emission has one state for each [emitter](Dynamics::emitter), unless it is a [`Law`](crate::Law) that is the same
    /// for all.
    ///
    /// # Errors
    /// [`Error::RowSum`] or [`Error::Dynamics`], which name the state and the zone, if a row does not sum to 1,
    /// a weight is negative or NaN, or a step leads nowhere. Where the dynamics takes inputs, its start and
    /// its steps are checked when they are given some, and the error is [`Error::Inputs`].
    pub fn new(dynamics: impl Dynamics, rows: &[&[f64]], emission: E) -> Result<Self> {
        Self::with_start_values(dynamics, rows, &[], emission)
    }

    /// [`new`](Self::new), with values for some named parameters. Use it where the model is not valid with those that
    /// they start at, and [`with_named`](crate::Model::with_named) otherwise.
    ///
    /// # Errors
    /// Also if the model has no such parameter, or a value is outside its range.
    pub fn with_start_values(
        dynamics: impl Dynamics,
        rows: &[&[f64]],
        values: &[(&str, f64)],
        emission: E,
    ) -> Result<Self> {
        let mut borders = vec![0];
        rows.iter().for_each(|row| borders.push(borders[borders.len() - 1] + row.len()));
        Self::from_parts(
            Arc::new(dynamics),
            Chain::Rows { borders },
            (rows.concat(), values),
            emission,
        )?
        .checked_elsewhere()
    }

    /// A model with this one's parameters and emission, and other dynamics. That of a model from the papers
    /// lends its tables, whose entries the new dynamics names by their [`Parameter`](crate::Parameter).
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    pub fn with_dynamics(&self, dynamics: impl Dynamics) -> Result<Self> {
        let (chain, emission) = (self.layout().chain.clone(), self.emission.clone());
        let own = Named::of(dynamics.structure().all_formulas());
        let shared: Vec<_> =
            self.named.iter().filter(|(name, _)| own.find(name).is_some()).collect();
        let process =
            Self::from_parts(Arc::new(dynamics), chain, (self.chain.clone(), &shared), emission)?;
        process.checked_elsewhere()
    }

    /// The values of one row of parameters; empty if there is no such row.
    pub fn row(&self, row: usize) -> &[f64] {
        if row < self.layout().chain_rows() {
            &self.chain[self.layout().chain_row(row).1]
        } else {
            &[]
        }
    }

    /// A model whose only row is the chance of starting in each state, which begins even.
    pub(super) fn with_even_start(
        dynamics: impl Dynamics,
        values: &[(&str, f64)],
        emission: E,
    ) -> Result<Self> {
        let states = dynamics.structure().states;
        let chain = vec![1.0 / states as f64; states];
        Self::from_parts(Arc::new(dynamics), Chain::Initial { states }, (chain, values), emission)
    }

    pub(super) fn from_parts(
        dynamics: Arc<dyn Dynamics>,
        rows: Chain,
        (chain, values): (Vec<f64>, &[(&str, f64)]),
        emission: E,
    ) -> Result<Self> {
        let (structure, layout, law) =
            (dynamics.structure(), Layout::new(rows, &emission)?, emission.law());
        let readings = law.map(|law| law.readings.clone());
        let rules = Arc::new(Rules::new(dynamics, structure, layout, readings)?);
        let mut named = rules.names.clone();
        law.inspect(|law| named.adopt(&law.named));
        let of_jumps = rules
            .structure
            .jump
            .iter()
            .flat_map(|jump| &jump.values)
            .map(|(name, value)| (&**name, *value));
        of_jumps
            .chain(values.iter().copied())
            .try_for_each(|(name, value)| named.set(named.locate(name)?, value))?;
        let (finals, max_counter, names) = (vec![true; rules.structure.states], None, None);
        let process = Process {
            rules,
            chain,
            named,
            emission,
            highest_start: 0,
            finals,
            ignores_ends: false,
            max_counter,
            names,
        };
        let named = process.named.clone();
        process.adopting(&named).with_checked_rows()?.with_checked_dynamics()
    }

    /// The model with the values of those of its named parameters that `named` has. Its law gets them too.
    pub(crate) fn adopting(mut self, named: &Named) -> Self {
        self.named.adopt(named);
        if let Some(mut law) = self.emission.law().cloned() {
            law.named.adopt(&self.named);
            self.emission = self.emission.with_law(law).unwrap_or(self.emission);
        }
        self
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

    pub(super) fn with_checked_limit(self) -> Result<Self> {
        if self.max_counter.is_some() && (self.rules.is_packed || self.structure().jump.is_some()) {
            let reason = "it goes with none of continuous time, jumps and a formula of the counter; \
                          give a capacity, or say what is `Known`";
            return Err(Error::invalid("max_counter", reason));
        }
        Ok(self)
    }

    pub(crate) fn with_checked_dynamics(mut self) -> Result<Self> {
        self.rules.check_ends(self.point())?;
        if let Some(jump) = self.structure().jump.as_ref().filter(|jump| jump.start.inputs() == 0) {
            (0..self.structure().states)
                .try_for_each(|state| jump.start.one(&self.named, &[], (state, 0)).map(drop))?;
        }
        if self.structure().inputs == 0 {
            self.highest_start = self.rules.highest_start(&[], self.point())?;
            self.rules.check_steps(&[], self.point())?;
        } else if self.structure().given == 0 {
            self.rules.check_form()?;
        }
        self.with_checked_limit()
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
        let steps: Vec<f64> =
            (0..self.named.len()).map(|_| 0.1 * random::exponential(rng)).collect();
        other.named = self.named.moved(&steps)?;
        match other.with_checked_dynamics() {
            Err(Error::RowSum { row, sum }) => {
                let reason = format!(
                    "it must sum to 1 whatever the parameters are, and for some it sums to {sum}"
                );
                Err(Error::Dynamics { row, reason })
            }
            // Not every value of a named parameter need be valid.
            Err(Error::Dynamics { .. } | Error::Invalid { .. }) if !self.named.is_empty() => {
                Ok(self)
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
            || (emission.inputs() != self.emission.inputs() && self.rules.law.is_none())
        {
            return Err(Error::invalid(
                "emission",
                "it has another number of symbols or of inputs",
            ));
        }
        let (rules, finals, names) = (self.rules.clone(), self.finals.clone(), self.names.clone());
        Process {
            rules,
            chain: chain.to_vec(),
            named: self.named.clone(),
            emission,
            finals,
            names,
            ..*self
        }
        .with_checked_rows()
    }

    /// All probabilities, in the order of the layout.
    pub(crate) fn values(&self) -> Vec<f64> {
        [&self.chain, self.emission.table()].concat()
    }

    /// In the first `rows` rows of the layout: the probabilities that are neither zero nor held, less one for each row.
    pub(crate) fn free_probabilities(&self, rows: usize, is_held: impl Fn(usize) -> bool) -> usize {
        let is_free = |&index: &usize| self.value(index) > 0.0 && !is_held(index);
        self.layout()
            .rows()
            .take(rows)
            .map(|(_, row)| row.filter(is_free).count().saturating_sub(1))
            .sum()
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
        self.named.iter().try_for_each(|(name, value)| {
            write!(f, "\n  {name} = ").and_then(|()| fmt::Display::fmt(&value, f))
        })?;
        if self.layout().has_densities() { write!(f, "\n  {:?}", self.emission) } else { Ok(()) }
    }
}

impl<E: PartialEq> Process<E> {
    /// Whether all but the dynamics is the same.
    pub(super) fn has_values_of(&self, other: &Self) -> bool {
        (&self.rules.structure, &self.rules.layout) == (&other.rules.structure, &other.rules.layout)
            && (&self.chain, &self.emission, &self.finals)
                == (&other.chain, &other.emission, &other.finals)
            && (self.max_counter, &self.names, &self.named)
                == (other.max_counter, &other.names, &other.named)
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
