//! A dynamics whose every answer is checked.

use std::ops::Range;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::layout::Layout;
use super::structure::Structure;
use super::terms::{Ending, Starts, Steps, Terms, Writer};
use super::words::Configuration;
use crate::{Error, Result, Row, Scalar, Scaled};

/// How far from 1 a row of weights may sum.
const SLACK: f64 = 1e-9;
/// The most cells that the start may span.
const MOST_START_CELLS: usize = 1 << 25;

/// All that is known of a model before its parameters have values. Methods that check sums take `values`,
/// which are those of the layout's chain.
#[derive(Debug)]
pub(crate) struct Rules {
    pub dynamics: Arc<dyn Dynamics>,
    pub structure: Structure,
    pub layout: Layout,
    /// The structure's zones, split where the capacity blocks a move.
    pub(super) declared: Vec<Range<usize>>,
    /// The ranges of levels that share their steps and their ends.
    pub zones: Vec<Range<usize>>,
    /// Those that share their emitters.
    pub emission_zones: Vec<Range<usize>>,
    /// `[emission zone][state]`.
    pub emitters: Vec<usize>,
    /// No level above this is accepted.
    pub highest_end: usize,
    /// From this level up, only their steps tell levels apart.
    pub alike_from: usize,
    /// Whether every end weighs 1, whatever the parameters are.
    pub ends_are_one: bool,
    pub ends_have_parameters: bool,
}

fn fault(row: Row, reason: impl ToString) -> Error {
    Error::Dynamics { row, reason: reason.to_string() }
}

fn total(terms: &Terms, values: &[f64]) -> f64 {
    let weight = |term| terms.weight(term, |index| Scaled::from_value(values[index])).value();
    terms.list.iter().map(weight).fold(0.0, |sum, weight| sum + weight)
}

impl Rules {
    /// The level that stands for this one's zone, as the dynamics declared it.
    #[inline]
    pub fn first_of(&self, level: usize) -> usize {
        let firsts = &self.structure.firsts;
        firsts[firsts.partition_point(|&first| first <= level) - 1]
    }

    /// The index of a level's zone.
    #[inline]
    pub fn zone(&self, level: usize) -> usize {
        self.zones[1..].partition_point(|zone| zone.start <= level)
    }

    #[inline]
    pub fn emitter(&self, Configuration { state, counter }: Configuration) -> usize {
        let zone = self.emission_zones[1..].partition_point(|zone| zone.start <= counter);
        self.emitters[zone * self.structure.states + state]
    }

    fn writer<'a>(&'a self, terms: &'a mut Terms) -> Writer<'a> {
        terms.clear();
        Writer { terms, layout: &self.layout }
    }

    /// The dynamics' own answer, with no check.
    pub fn ask_start(&self, inputs: &[f64], terms: &mut Terms) {
        self.dynamics.start(&inputs[..self.structure.inputs], &mut Starts(self.writer(terms)));
    }

    /// The dynamics' own answer, with no check and no move blocked.
    pub fn ask_steps(&self, from: Configuration, inputs: &[f64], terms: &mut Terms) {
        self.dynamics.steps(from, &inputs[..self.structure.inputs], &mut Steps(self.writer(terms)));
    }

    /// The dynamics' own answer, with no check.
    pub fn ask_end(&self, at: Configuration, terms: &mut Terms) {
        self.dynamics.end(at, &mut Ending(self.writer(terms)));
    }

    /// Checks the factors of some terms, and the states that they lead to.
    fn check_terms(&self, row: Row, terms: &Terms) -> Result<()> {
        let states = self.structure.states;
        match (&terms.fault, terms.list.iter().find(|term| term.state >= states)) {
            (Some(reason), _) => Err(fault(row, reason)),
            (_, Some(term)) => Err(fault(row, no_such_state(term.state, states))),
            _ => Ok(()),
        }
    }

    pub fn start(&self, inputs: &[f64], values: &[f64], terms: &mut Terms) -> Result<()> {
        self.ask_start(inputs, terms);
        self.check_terms(Row::Initial, terms)?;
        let top = self.structure.top().min(MOST_START_CELLS / self.structure.states);
        if let Some(term) = terms.list.iter().find(|term| term.counter > top) {
            let reason = format!("a run starts at counter {}, and the most is {top}", term.counter);
            return Err(fault(Row::Initial, reason));
        }
        check_sum(Row::Initial, total(terms, values))
    }

    /// The steps out of a configuration. One that the capacity blocks has a change of 0.
    pub fn steps(
        &self,
        from: Configuration,
        inputs: &[f64],
        values: &[f64],
        terms: &mut Terms,
    ) -> Result<()> {
        let (structure, labels) = (&self.structure, self.layout.labels);
        let (state, zone) = (from.state, self.first_of(from.counter));
        let (row, first, mut stopping) =
            (Row::Steps { state, zone }, Configuration { state, counter: zone }, 0.0);
        if structure.stops {
            self.end(from, values, terms)?;
            stopping = total(terms, values);
        }
        self.ask_steps(first, inputs, terms);
        self.check_terms(row, terms)?;
        let (changes, room) = (structure.changes(), structure.top() - from.counter);
        for term in &mut terms.list {
            let change = term.change;
            if !changes.contains(&change) {
                return Err(fault(
                    row,
                    format!("a move of {change} is not among the structure's `moves`, {changes:?}"),
                ));
            }
            if change < 0 && change.unsigned_abs() as usize > zone {
                return Err(fault(row, format!("a move of {change} takes the counter below zero")));
            }
            match term.symbol {
                None if labels > 0 => return Err(fault(row, "a step reads no symbol")),
                Some(symbol) if symbol >= labels => {
                    return Err(fault(
                        row,
                        format!("a step reads symbol {symbol}, and there are {labels} labels"),
                    ));
                }
                _ if change > 0 && change as usize > room => term.change = 0,
                _ => {}
            }
        }
        let sum = total(terms, values) + stopping;
        if sum == 0.0 && structure.dead_ends { Ok(()) } else { check_sum(row, sum) }
    }

    pub fn end(&self, at: Configuration, values: &[f64], terms: &mut Terms) -> Result<()> {
        let (state, zone) = (at.state, self.first_of(at.counter));
        self.ask_end(Configuration { state, counter: zone }, terms);
        let (row, weight) = (Row::End { state, zone }, total(terms, values));
        self.check_terms(row, terms)?;
        if weight <= 1.0 + SLACK {
            Ok(())
        } else {
            Err(fault(row, format!("it weighs {weight}, which is over 1")))
        }
    }

    /// The first configuration of each state in each zone.
    pub fn configurations(&self) -> impl Iterator<Item = Configuration> {
        let states =
            |counter| (0..self.structure.states).map(move |state| Configuration { state, counter });
        self.zones.iter().flat_map(move |zone| states(zone.start))
    }

    /// The highest counter that a run can start with.
    pub fn highest_start(&self, inputs: &[f64], values: &[f64]) -> Result<usize> {
        let terms = &mut Terms::default();
        self.start(inputs, values, terms)?;
        Ok(terms.list.iter().map(|term| term.counter).max().unwrap_or(0))
    }

    /// Whether some configuration may have no steps.
    pub fn has_dead_end(&self, values: &[f64]) -> bool {
        let terms = &mut Terms::default();
        let is_dead =
            |from| self.steps(from, &[], values, terms).is_err() || total(terms, values) == 0.0;
        self.structure.dead_ends
            && (self.structure.inputs > 0 || self.configurations().any(is_dead))
    }
}

fn check_sum(row: Row, sum: f64) -> Result<()> {
    if (sum - 1.0).abs() <= SLACK { Ok(()) } else { Err(Error::RowSum { row, sum }) }
}

pub(super) fn no_such_state(state: usize, states: usize) -> String {
    format!("there is no state {state}; they are 0 to {}", states - 1)
}
