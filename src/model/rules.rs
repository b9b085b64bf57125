//! A dynamics whose every answer is checked.

use std::ops::Range;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::layout::Layout;
use super::structure::Structure;
use super::terms::{Ending, Starts, Steps, Terms, Writer};
use super::words::Configuration;
use crate::emission::Readings;
use crate::formula::{Named, Place, Points};
use crate::{Error, Formula, Result, Row};

/// How far from 1 a row of weights may sum.
const SLACK: f64 = 1e-9;
/// The most cells that the start may span.
const MOST_START_CELLS: usize = 1 << 25;

/// What a dynamics can be asked.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Question {
    Start,
    Steps(Configuration),
    End(Configuration),
}

impl Question {
    pub(super) fn place(self) -> Place {
        match self {
            Question::Start => (0, 0),
            Question::Steps(at) | Question::End(at) => (at.state, at.counter),
        }
    }
}

/// The values of the layout's chain, and of the named parameters.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub chain: &'a [f64],
    pub named: &'a Named,
}

/// All that is known of a model before its parameters have values.
#[derive(Debug)]
pub(crate) struct Rules {
    pub dynamics: Arc<dyn Dynamics>,
    pub structure: Structure,
    pub layout: Layout,
    /// The law that stands for the emission's densities, if one does.
    pub law: Option<Readings>,
    /// The parameters of all formulas. Their values are not the model's.
    pub(super) names: Named,
    /// Whether the trellis holds each level in cells of its own, as if levels were states. That takes moves of any size,
    /// and steps or emissions that differ at every level.
    pub is_packed: bool,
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

fn total(terms: &Terms, Values { chain, .. }: Values) -> f64 {
    terms.list.iter().map(|term| terms.float(term, chain)).fold(0.0, |sum, weight| sum + weight)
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
        self.dynamics.start(&inputs[..self.structure.given], &mut Starts(self.writer(terms)));
    }

    /// The dynamics' own answer, with no check and no move blocked.
    pub fn ask_steps(&self, from: Configuration, inputs: &[f64], terms: &mut Terms) {
        self.dynamics.steps(from, &inputs[..self.structure.given], &mut Steps(self.writer(terms)));
    }

    /// The dynamics' own answer, with no check.
    pub fn ask_end(&self, at: Configuration, terms: &mut Terms) {
        self.dynamics.end(at, &mut Ending(self.writer(terms)));
    }

    fn row(&self, question: Question) -> Row {
        match question {
            Question::Start => Row::Initial,
            Question::Steps(at) => Row::Steps { state: at.state, zone: self.first_of(at.counter) },
            Question::End(at) => Row::End { state: at.state, zone: self.first_of(at.counter) },
        }
    }

    /// The dynamics' answer, with all checked that needs no values. A step that the capacity blocks has a change of 0.
    pub(super) fn ask(&self, question: Question, inputs: &[f64], terms: &mut Terms) -> Result<()> {
        let first = |at: Configuration| Configuration { counter: self.first_of(at.counter), ..at };
        match question {
            Question::Start => self.ask_start(inputs, terms),
            Question::Steps(from) => self.ask_steps(first(from), inputs, terms),
            Question::End(at) => self.ask_end(first(at), terms),
        }
        let states = self.structure.states;
        let lost = terms.list.iter().find(|term| term.state >= states);
        let reason = (terms.fault.take())
            .or_else(|| lost.map(|term| no_such_state(term.state, states)))
            .or_else(|| terms.formulas.iter().find_map(|own| self.formula_fault(question, own)))
            .or_else(|| match question {
                Question::Start => self.start_fault(terms),
                Question::Steps(from) => self.block(from, terms),
                Question::End(_) => None,
            });
        reason.map_or(Ok(()), |reason| Err(fault(self.row(question), reason)))
    }

    fn formula_fault(&self, question: Question, formula: &Formula) -> Option<String> {
        let (structure, is_start) = (&self.structure, matches!(question, Question::Start));
        let reason = match question {
            Question::End(_) if formula.inputs() > 0 => "an end has no inputs",
            _ if is_start && (formula.reads_counter() || formula.state_counts().count() > 0) => {
                "a start has no state or counter yet"
            }
            _ if formula.inputs() > structure.inputs => "the structure declares fewer inputs",
            _ if formula.reads_counter() && !structure.reads_counter() => {
                "none of the structure's formulas reads the counter"
            }
            _ => return formula.fault(structure.states).or_else(|| self.names.fault(formula)),
        };
        Some(format!("it has the formula {formula}, and {reason}"))
    }

    fn start_fault(&self, terms: &Terms) -> Option<String> {
        if self.structure.jump.is_some()
            && terms.list.iter().any(|term| term.counter != terms.list[0].counter)
        {
            return Some("with jumps, all ways to start must have the same counter".into());
        }
        let top = self.structure.top().min(MOST_START_CELLS / self.structure.states);
        let term = terms.list.iter().find(|term| term.counter > top)?;
        Some(format!("a run starts at counter {}, and the most is {top}", term.counter))
    }

    /// Blocks the steps that pass the capacity. Gives what is wrong with the steps, if anything.
    fn block(&self, from: Configuration, terms: &mut Terms) -> Option<String> {
        let (structure, labels) = (&self.structure, self.layout.labels);
        if structure.is_continuous && terms.has_entries() {
            return Some("a rate has an entry of a row of parameters; make it a formula".into());
        }
        let (changes, room) = (structure.changes(), structure.top() - from.counter);
        let zone = self.first_of(from.counter);
        for term in &mut terms.list {
            let change = term.change;
            if !changes.contains(&change) {
                let moves = format!("the structure's `moves`, {changes:?}");
                return Some(format!("a move of {change} is not among {moves}"));
            }
            if change < 0 && change.unsigned_abs() as usize > zone {
                return Some(format!("a move of {change} takes the counter below zero"));
            }
            match term.symbol {
                None if labels > 0 => return Some("a step reads no symbol".into()),
                Some(symbol) if symbol >= labels => {
                    return Some(format!(
                        "a step reads symbol {symbol}, and there are {labels} labels"
                    ));
                }
                _ if change > 0 && change as usize > room => term.change = 0,
                _ => {}
            }
        }
        None
    }

    #[inline]
    pub(super) fn check_factor(
        &self,
        question: Question,
        formula: &Formula,
        value: f64,
    ) -> Result<()> {
        if (0.0..=f64::MAX).contains(&value) {
            return Ok(());
        }
        Err(fault(
            self.row(question),
            format!("a weight is multiplied by {formula}, which is {value}"),
        ))
    }

    /// Checks what an answer's weights sum to, once its formulas have values.
    pub(super) fn check_sum(
        &self,
        question: Question,
        values: Values,
        terms: &Terms,
    ) -> Result<()> {
        let (structure, mut stopping) = (&self.structure, 0.0);
        match question {
            Question::Steps(_) if structure.is_continuous => return Ok(()),
            Question::Steps(from) if structure.stops => {
                let end = &mut Terms::default();
                self.answer(Question::End(from), &[], values, end)?;
                stopping = total(end, values);
            }
            _ => {}
        }
        match (question, total(terms, values) + stopping) {
            (Question::End(_), sum) if sum <= 1.0 + SLACK => Ok(()),
            (Question::End(_), sum) => {
                Err(fault(self.row(question), format!("it weighs {sum}, which is over 1")))
            }
            (Question::Steps(_), 0.0) if structure.dead_ends => Ok(()),
            (_, sum) if (sum - 1.0).abs() <= SLACK => Ok(()),
            (_, sum) => Err(Error::RowSum { row: self.row(question), sum }),
        }
    }

    /// The checked answer for one row of inputs.
    pub fn answer(
        &self,
        question: Question,
        inputs: &[f64],
        values: Values,
        terms: &mut Terms,
    ) -> Result<()> {
        self.ask(question, inputs, terms)?;
        for formula in &terms.formulas {
            let (rows, places) = (&[inputs.to_vec()], &[question.place()]);
            let points = Points { named: values.named, rows, places, has_slopes: false };
            let value = formula.at(&points).value.cells[0];
            self.check_factor(question, formula, value)?;
            terms.values.push(value);
        }
        self.check_sum(question, values, terms)
    }

    /// The first configuration of each state in each zone.
    pub fn configurations(&self) -> impl Iterator<Item = Configuration> {
        let states =
            |counter| (0..self.structure.states).map(move |state| Configuration { state, counter });
        self.zones.iter().flat_map(move |zone| states(zone.start))
    }

    /// The highest counter that a run can start with.
    pub fn highest_start(&self, inputs: &[f64], values: Values) -> Result<usize> {
        let terms = &mut Terms::default();
        self.answer(Question::Start, inputs, values, terms)?;
        Ok(terms.list.iter().map(|term| term.counter).max().unwrap_or(0))
    }

    /// Whether some configuration may have no steps.
    pub fn has_dead_end(&self, values: Values) -> bool {
        let terms = &mut Terms::default();
        let is_dead = |from| {
            self.answer(Question::Steps(from), &[], values, terms).is_err()
                || total(terms, values) == 0.0
        };
        self.structure.dead_ends
            && (self.structure.inputs > 0 || self.is_packed || self.configurations().any(is_dead))
    }
}

pub(crate) fn no_such_state(state: usize, states: usize) -> String {
    format!("there is no state {state}; they are 0 to {}", states - 1)
}
