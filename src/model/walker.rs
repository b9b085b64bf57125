//! One run through a model, and the terms that it takes.

use std::fmt::Display;

use super::process::Silent;
use super::rules::Question;
use super::terms::{Term, Terms};
use super::words::Configuration;
use crate::law::Distribution;
use crate::{Error, Known, Result};

/// The configurations of a run, one after each observation.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let path = model.viterbi(&[0, 1, 1])?;
/// assert!(path.states.len() == 3 && path.counters[0] <= 1);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// The joint log-probability of the observations and this run, its start and its end included.
    pub log_probability: f64,
    /// The state before the first observation. There is none where the start emits, as an HMM's does.
    pub start: Option<usize>,
    /// The counter that goes with `start`. It is 0 in the papers' models, and where there is no `start`.
    pub start_counter: usize,
    /// The state after each observation.
    pub states: Vec<usize>,
    /// The counter after each observation; all 0 for an HMM.
    pub counters: Vec<usize>,
}

impl Path {
    /// The configuration after an observation.
    #[inline]
    pub(crate) fn at(&self, position: usize) -> Configuration {
        Configuration { state: self.states[position], counter: self.counters[position] }
    }

    /// The configuration before an observation, or after the last. There is none before a start that emits.
    #[inline]
    pub(crate) fn before(&self, position: usize) -> Option<Configuration> {
        match position.checked_sub(1) {
            Some(earlier) => Some(self.at(earlier)),
            None => Some(Configuration { state: self.start?, counter: self.start_counter }),
        }
    }
}

/// A part of a run. It is shown as what is wrong if that part has no weight.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(crate) enum Part {
    #[error("it passes `max_counter`, or goes against what is known")]
    Whole,
    #[error("it cannot start there")]
    Start,
    #[error("it cannot make the step to position {0}")]
    Step(usize),
    #[error("it cannot end there")]
    End,
}

impl Part {
    /// The position whose inputs it sees.
    pub fn position(self) -> usize {
        if let Part::Step(position) = self { position } else { 0 }
    }
}

/// What a run does in one of its parts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Taken {
    Nothing,
    Start(Configuration),
    Step { from: Configuration, to: Configuration, symbol: Option<usize> },
    End(Configuration),
}

/// Shows `visit` the start, each step and the end of a run that is [checked](Walker::check) and has a state. A run that
/// `max_counter` or what is known rules out has one part, with nothing taken. In continuous time the steps are left out.
#[inline]
pub(crate) fn parts(
    process: &Silent,
    path: &Path,
    known: &[(usize, Known)],
    symbol: impl Fn(usize) -> Option<usize>,
    mut visit: impl FnMut(Part, Taken) -> Result<()>,
) -> Result<()> {
    let is_ruled_out =
        |(at, known): &(usize, Known)| !known.allows(path.states[*at], path.counters[*at]);
    let (length, highest) =
        (path.states.len(), path.counters.iter().fold(path.start_counter, |a, &b| a.max(b)));
    if highest > process.cap(length) || known.iter().any(is_ruled_out) {
        return visit(Part::Whole, Taken::Nothing);
    }
    let first = path.before(0).unwrap_or_else(|| path.at(0));
    visit(Part::Start, Taken::Start(first))?;
    for position in 0..if process.structure().is_continuous { 0 } else { length } {
        let Some(from) = path.before(position) else { continue };
        visit(
            Part::Step(position),
            Taken::Step { from, to: path.at(position), symbol: symbol(position) },
        )?;
    }
    visit(Part::End, Taken::End(path.before(length).unwrap_or(first)))
}

/// Finds the terms along runs. It remembers the dynamics' answers that do not depend on inputs.
pub(crate) struct Walker<'p> {
    process: &'p Silent<'p>,
    start: Option<Terms>,
    /// `[zone][state]`, each in order of next state, change and symbol.
    steps: Vec<Option<Terms>>,
    end: Terms,
}

impl<'p> Walker<'p> {
    pub fn new(process: &'p Silent<'p>) -> Self {
        let steps = vec![None; process.rules.zones.len() * process.structure().states];
        Walker { process, start: None, steps, end: Terms::default() }
    }

    /// Checks that a path has the form of this model's runs over `length` observations.
    pub fn check(&self, place: impl Display + Copy, path: &Path, length: usize) -> Result<()> {
        Error::check_size(format_args!("{place}'s list of states"), length, path.states.len())?;
        Error::check_size(format_args!("{place}'s list of counters"), length, path.counters.len())?;
        let emits = self.process.structure().start_emits;
        if path.start.is_some() == emits || (emits && path.start_counter > 0) {
            let reason = if emits {
                "this model's start emits, so it has no `start` before that"
            } else {
                "it needs a `start`"
            };
            return Err(Error::invalid(place, reason));
        }
        path.start.iter().chain(&path.states).try_for_each(|&q| self.process.check_state(place, q))
    }

    /// All ways to start, in order of state and counter.
    pub fn starts(&mut self, inputs: &[f64]) -> Result<&Terms> {
        let rules = &self.process.rules;
        let is_stale = self.start.is_none() || rules.structure.inputs > 0;
        let terms = self.start.get_or_insert_default();
        if is_stale {
            self.process.answer(Question::Start, inputs, terms).map_err(|error| error.at(0, 0))?;
            terms.list.sort_by_key(|term| (term.state, term.counter));
        }
        Ok(terms)
    }

    /// All steps out of a configuration.
    pub fn steps(&mut self, from: Configuration, inputs: &[f64]) -> Result<&Terms> {
        let rules = &self.process.rules;
        let known = &mut self.steps[rules.zone(from.counter) * rules.structure.states + from.state];
        let is_stale =
            known.is_none() || rules.structure.inputs > 0 || rules.structure.reads_counter();
        let terms = known.get_or_insert_default();
        if is_stale {
            self.process.answer(Question::Steps(from), inputs, terms)?;
            terms.list.sort_by_key(|term| (term.state, term.change, term.symbol));
        }
        Ok(terms)
    }

    /// The terms that make one step while `symbol` is observed.
    pub fn step(
        &mut self,
        from: Configuration,
        to: Configuration,
        symbol: Option<usize>,
        inputs: &[f64],
    ) -> Result<(&Terms, &[Term])> {
        let (rules, terms) = (&self.process.rules, self.steps(from, inputs)?);
        // A step that ends in a draw changes only the state.
        let to = if rules.structure.jump.is_some() {
            Configuration { counter: from.counter, ..to }
        } else {
            to
        };
        let (change, symbol) =
            (to.counter as i128 - from.counter as i128, symbol.filter(|_| rules.layout.labels > 0));
        let key = |term: &Term| (term.state, i128::from(term.change), symbol.and(term.symbol));
        let first = terms.list.partition_point(|term| key(term) < (to.state, change, symbol));
        let count = terms.list[first..]
            .iter()
            .take_while(|term| key(term) == (to.state, change, symbol))
            .count();
        Ok((terms, &terms.list[first..][..count]))
    }

    /// In a model with jumps, the law of the counter in `state` after a step from a counter, or else at the start. It comes
    /// with the level of a draw of 0.
    pub fn jump(
        &mut self,
        from: Option<usize>,
        state: usize,
        inputs: &[f64],
    ) -> Result<Option<(usize, Distribution)>> {
        let (process, Some(jump)) = (self.process, &self.process.structure().jump) else {
            return Ok(None);
        };
        let (base, law) = match from {
            Some(_) => (0, &jump.step),
            None => (self.starts(inputs)?.list[0].counter, &jump.start),
        };
        Ok(Some((base, law.one(&process.named, inputs, (state, from.unwrap_or(0)))?)))
    }

    /// The log-probability of a run's draws; 0 in a model with no jumps.
    pub fn score_jumps(&mut self, path: &Path, inputs: &[Vec<f64>]) -> Result<f64> {
        let mut total = 0.0;
        for position in 0..path.states.len() {
            let (from, to) = (path.before(position).map(|from| from.counter), path.at(position));
            let Some((base, law)) =
                self.jump(from, to.state, inputs.get(position).map_or(&[], Vec::as_slice))?
            else {
                break;
            };
            total += to
                .counter
                .checked_sub(base)
                .map_or(f64::NEG_INFINITY, |value| law.log_density(value as f64));
            // The law need not be valid where no run can be.
            if total == f64::NEG_INFINITY {
                break;
            }
        }
        Ok(total)
    }

    /// The terms that could have made a part of a run.
    pub fn terms(
        &mut self,
        (part, taken): (Part, Taken),
        inputs: &[f64],
    ) -> Result<(&Terms, &[Term])> {
        match taken {
            Taken::Nothing => Ok((&self.end, &[])),
            Taken::Start(at) => {
                let (has_jumps, terms) =
                    (self.process.structure().jump.is_some(), self.starts(inputs)?);
                let mut places =
                    terms.list.chunk_by(|a, b| (a.state, a.counter) == (b.state, b.counter));
                let is_it = |all: &&[Term]| {
                    all[0].state == at.state && (has_jumps || all[0].counter == at.counter)
                };
                Ok((terms, places.find(is_it).unwrap_or_default()))
            }
            Taken::Step { from, to, symbol } => {
                self.step(from, to, symbol, inputs).map_err(|error| error.at(0, part.position()))
            }
            Taken::End(at) => {
                self.process.answer(Question::End(at), &[], &mut self.end)?;
                Ok((&self.end, &self.end.list))
            }
        }
    }
}
