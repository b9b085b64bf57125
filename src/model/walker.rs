//! One run through a model, and the terms that it takes.

use super::process::Process;
use super::rules::Question;
use super::terms::{Term, Terms};
use super::words::Configuration;
use crate::emission::inputs_at;
use crate::law::Distribution;
use crate::{Emission, Error, Result, Sequence};

/// The configurations of a run, one after each observation.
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

/// Finds the terms along runs. It remembers the dynamics' answers that do not depend on inputs.
pub(crate) struct Walker<'p, E> {
    process: &'p Process<E>,
    start: Option<Terms>,
    /// `[zone][state]`, each in order of next state, change and symbol.
    steps: Vec<Option<Terms>>,
    end: Terms,
}

impl<'p, E: Emission> Walker<'p, E> {
    pub fn new(process: &'p Process<E>) -> Self {
        let steps = vec![None; process.rules.zones.len() * process.structure().states];
        Walker { process, start: None, steps, end: Terms::default() }
    }

    /// Checks that a path has the form of this model's runs over `length` observations.
    pub fn check(&self, place: &str, path: &Path, length: usize) -> Result<()> {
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
    pub fn score_jumps(
        &mut self,
        path: &Path,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<f64> {
        let mut total = 0.0;
        for position in 0..path.states.len() {
            let (from, to) = (path.before(position).map(|from| from.counter), path.at(position));
            let Some((base, law)) = self.jump(from, to.state, inputs_at(sequence, position))?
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

    /// Shows `visit` the terms that could have made the start, each step and the end of a run that is
    /// [checked](Self::check) and has a state. A run that `max_counter` or what is known rules out gets one
    /// empty list instead. In continuous time a step has no terms, and is left out.
    pub fn walk(
        &mut self,
        path: &Path,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        mut visit: impl FnMut(Part, &Terms, &[Term]),
    ) -> Result<()> {
        let (process, items) = (self.process, sequence.items());
        let is_ruled_out = |(at, known): &(usize, crate::Known)| {
            !known.allows(path.states[*at], path.counters[*at])
        };
        let highest = path.counters.iter().fold(path.start_counter, |a, &b| a.max(b));
        if highest > process.cap(items.len()) || sequence.known().iter().any(is_ruled_out) {
            visit(Part::Whole, &self.end, &[]);
            return Ok(());
        }
        let first = path.before(0).unwrap_or_else(|| path.at(0));
        let has_jumps = process.structure().jump.is_some();
        let terms = self.starts(inputs_at(sequence, 0))?;
        let mut places = terms.list.chunk_by(|a, b| (a.state, a.counter) == (b.state, b.counter));
        visit(
            Part::Start,
            terms,
            places
                .find(|all| {
                    all[0].state == first.state && (has_jumps || all[0].counter == first.counter)
                })
                .unwrap_or_default(),
        );
        let has_terms = !process.structure().is_continuous;
        for (position, item) in items.iter().enumerate() {
            let Some(from) = path.before(position).filter(|_| has_terms) else { continue };
            let symbol = item.clone().into().as_ref().and_then(E::symbol);
            let step = self.step(from, path.at(position), symbol, inputs_at(sequence, position));
            let (terms, taken) = step.map_err(|error| error.at(0, position))?;
            visit(Part::Step(position), terms, taken);
        }
        let last = path.before(items.len()).unwrap_or(first);
        process.answer(Question::End(last), &[], &mut self.end)?;
        visit(Part::End, &self.end, &self.end.list);
        Ok(())
    }
}
