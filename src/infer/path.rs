//! A run through a model.

use super::Evaluator;
use crate::scalar::sum;
use crate::trellis::Trail;
use crate::{Emission, Error, FinalCounter, Machine, Move, Result, Scalar, Sequence, When};

/// The configurations of a run, one after each observation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    /// The joint log-probability of the observations and this run, its start state included.
    pub log_probability: f64,
    /// The state before the first observation. An HMM has none.
    pub start: Option<usize>,
    /// The state after each observation.
    pub states: Vec<usize>,
    /// The counter after each observation; all 0 for an HMM.
    pub counters: Vec<usize>,
}

/// One step of a path.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub from: usize,
    /// Before the step.
    pub counter: usize,
    pub change: i8,
    pub to: usize,
}

impl Step {
    /// Each transition that makes this step while `symbol` is observed: where the layout has it, and the
    /// symbol that it reads.
    pub fn transitions<E: Emission>(
        self,
        machine: &Machine<E>,
        symbol: Option<usize>,
    ) -> impl Iterator<Item = (usize, usize)> + Clone {
        let (layout, moves) = (machine.layout, machine.moves(self.counter, self.change));
        let read = symbol.filter(|_| layout.labels > 0);
        let labels = read.map_or(0..layout.labels.max(1), |label| label..label + 1);
        let index = move |label, step| {
            layout.transition(self.from, When::at(self.counter), label, step, self.to)
        };
        labels.flat_map(move |label| moves.clone().map(move |step| (index(label, step), label)))
    }
}

impl Path {
    /// The path of a trail that has got back to time 0.
    pub(super) fn new(trail: Trail, has_counter: bool, log_probability: f64) -> Self {
        let start = has_counter.then_some(trail.state);
        let (states, counters) = trail.finish(has_counter);
        Path { log_probability, start, states, counters }
    }

    /// The state that `initial` drew.
    pub(crate) fn first(&self) -> Option<usize> {
        self.start.or(self.states.first().copied())
    }

    /// The step that led to a position. There is none to an HMM's first, or if the counter jumps.
    pub(crate) fn step(&self, position: usize) -> Option<Step> {
        let (from, counter) = match position.checked_sub(1) {
            Some(before) => (self.states[before], self.counters[before]),
            None => (self.start?, 0),
        };
        let change = Move::between(counter, self.counters[position])?.change();
        Some(Step { from, counter, change, to: self.states[position] })
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Checks that a path has the form of this model's runs over `length` observations.
    pub(crate) fn check_path(&self, place: &str, path: &Path, length: usize) -> Result<()> {
        let layout = self.machine.layout;
        Error::check_size(format_args!("{place}'s list of states"), length, path.states.len())?;
        Error::check_size(format_args!("{place}'s list of counters"), length, path.counters.len())?;
        if path.start.is_some() != layout.has_counter {
            return Err(Error::invalid(
                place,
                "a counter model's run has a start, and an HMM's none",
            ));
        }
        path.start.iter().chain(&path.states).try_for_each(|&q| layout.check_state(place, q))
    }

    /// The joint log-probability of the observations and one run, whatever its own
    /// `log_probability` says. Minus infinity if the run is impossible, is not accepted, or goes against
    /// what is known.
    ///
    /// # Errors
    /// If the path and the sequence differ in length, or the path names no state.
    pub fn log_path_probability(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        path: &Path,
    ) -> Result<f64> {
        let (machine, items) = (self.machine, sequence.items());
        let layout = machine.layout;
        super::corpus::check(&machine.emission, &[sequence], None)?;
        self.check_path("the path", path, items.len())?;
        let Some(first) = path.first() else { return Ok(0.0) };
        let is_open = path.counters.last().is_some_and(|&counter| counter > 0);
        if !machine.finals[*path.states.last().unwrap_or(&first)]
            || (is_open && machine.final_counter == FinalCounter::Zero)
            || path.counters.iter().any(|&counter| counter > machine.cap(items.len()))
            || sequence
                .known()
                .iter()
                .any(|(at, known)| !known.allows(path.states[*at], path.counters[*at]))
        {
            return Ok(f64::NEG_INFINITY);
        }
        let mut total = self.log_parameter(first).ln();
        for (position, (item, &state)) in items.iter().zip(&path.states).enumerate() {
            let observation: Option<E::Observation> = item.clone().into();
            let symbol = observation.as_ref().and_then(E::symbol);
            total += match path.step(position) {
                None if layout.has_counter => f64::NEG_INFINITY,
                None => 0.0,
                Some(step) => {
                    sum(step.transitions(machine, symbol).map(|(i, _)| self.log_parameter(i))).ln()
                }
            };
            total += match (observation, symbol) {
                (_, Some(symbol)) if layout.symbols > 0 => {
                    self.log_parameter(layout.emission(state, symbol)).ln()
                }
                (Some(observation), _) => machine.emission.log_density(state, &observation),
                (None, _) => 0.0,
            };
        }
        Ok(total)
    }
}
