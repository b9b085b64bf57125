//! The one-counter automaton whose transitions read symbols.

use std::collections::HashMap;

use super::counter::CounterModel;
use super::general::Model;
use super::machine::{Machine, Tabular, wraps_machine};
use super::words::{FinalCounter, Kind, Move, Parameter, When};
use crate::{Alphabet, Categorical, Error, Labels, Result, Row};

/// A probabilistic one-counter automaton: a state and whether the counter is zero draw a symbol, a
/// move and a next state together. A state with no transitions for that counter is a dead end.
///
/// ```
/// use hpoca::prelude::*;
///
/// let brackets = Poca::builder()
///     .rule("s", When::Zero, "(", Move::Up, "s", 1.0)
///     .rule("s", When::Positive, "(", Move::Up, "s", 0.4)
///     .rule("s", When::Positive, ")", Move::Down, "s", 0.6)
///     .build()?;
/// let text = brackets.emission().alphabet().encode_chars("(())()")?;
/// assert_eq!(brackets.viterbi(&text)?.counters, [1, 2, 1, 0, 1, 0]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Poca(Machine<Labels>);

impl Poca {
    /// Starts an automaton that is given rule by rule, with names.
    pub fn builder() -> PocaBuilder {
        PocaBuilder::default()
    }

    /// Starts in state 0, with every step equally likely: the usual template for a fit. It accepts
    /// in any state with the counter at zero.
    ///
    /// # Errors
    /// If there are no states, or too many transitions.
    pub fn uniform(states: usize, alphabet: &Alphabet) -> Result<Self> {
        Machine::uniform(Kind::Poca, Labels::new(alphabet.clone(), states)).map(Poca)
    }

    /// [`uniform`](Self::uniform) with each row drawn at random.
    ///
    /// # Errors
    /// If there are no states, or too many transitions.
    pub fn random(states: usize, alphabet: &Alphabet, seed: u64) -> Result<Self> {
        Self::uniform(states, alphabet)?.randomised(seed)
    }

    /// The automaton with another rule for the counter that a run ends with.
    #[must_use]
    pub fn with_final_counter(&self, final_counter: FinalCounter) -> Self {
        // The new ends weigh 0 or 1, so they pass every check that the old ones did.
        self.0.ending_with(final_counter).map_or_else(|_| self.clone(), Poca)
    }
}

/// Each step reads what the state that it arrives in would have emitted, so every run keeps its
/// probability. It fails if such a product is too small for `f64`, or there are too many.
impl<const ZERO_FINAL: bool> TryFrom<&CounterModel<Categorical, ZERO_FINAL>> for Poca {
    type Error = Error;

    fn try_from(model: &CounterModel<Categorical, ZERO_FINAL>) -> Result<Self> {
        let (emitted, mut parameters) = (model.emission().probabilities(), Vec::new());
        let new = Self::uniform(model.states(), model.emission().alphabet())?;
        for (parameter, _) in new.parameters() {
            let value = |parameter| model.probability(parameter).unwrap_or_default();
            let probability = match parameter {
                Parameter::Read { from, when, symbol, step, to } => {
                    let edge = value(Parameter::Edge { from, when, step, to });
                    crate::Scalar::times(&edge, &emitted[(to, symbol)])
                }
                _ => value(parameter),
            };
            if probability.is_nan() {
                return Err(Error::invalid(parameter, "its probability is too small for f64"));
            }
            parameters.push((parameter, probability));
        }
        let new = Poca(Machine::new(Kind::Poca, parameters, new.emission().clone())?);
        let new = new.with_final_counter(model.final_counter()).with_finals(&model.finals())?;
        let new = new.with_max_counter(model.max_counter())?.with_capacity(model.capacity())?;
        model.state_names().into_iter().try_fold(new, |new, names| new.with_state_names(names))
    }
}

wraps_machine!([] Poca, Labels, Kind::Poca);

/// Names, numbered in the order in which they first come up.
#[derive(Clone, Debug, Default)]
struct Names {
    list: Vec<String>,
    indices: HashMap<String, usize>,
}

impl Names {
    fn index(&mut self, name: &str) -> usize {
        *self.indices.entry(name.to_owned()).or_insert_with(|| {
            self.list.push(name.to_owned());
            self.list.len() - 1
        })
    }
}

/// Collects an automaton's rules; [`build`](Self::build) checks them. States and symbols are numbered
/// in the order in which the rules first name them.
///
/// Unless told otherwise, runs start in the first state, and are accepted in any state with the
/// counter at zero.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PocaBuilder {
    states: Names,
    symbols: Names,
    rules: Vec<(Parameter, f64)>,
    starts: Vec<(String, f64)>,
    finals: Vec<String>,
    final_counter: Option<FinalCounter>,
}

impl PocaBuilder {
    /// Sets the probability that state `from`, `when` the counter is zero or positive, reads `symbol`,
    /// makes the move `step` and goes `to` a state.
    pub fn rule(
        mut self,
        from: &str,
        when: When,
        symbol: &str,
        step: Move,
        to: &str,
        probability: f64,
    ) -> Self {
        let (from, to) = (self.states.index(from), self.states.index(to));
        let symbol = self.symbols.index(symbol);
        self.rules.push((Parameter::Read { from, when, symbol, step, to }, probability));
        self
    }

    /// The same [`rule`](Self::rule) for a zero and for a positive counter.
    pub fn always(self, from: &str, symbol: &str, step: Move, to: &str, probability: f64) -> Self {
        let at_zero = self.rule(from, When::Zero, symbol, step, to, probability);
        at_zero.rule(from, When::Positive, symbol, step, to, probability)
    }

    /// Sets the probability of starting in a state.
    pub fn start(mut self, state: &str, probability: f64) -> Self {
        self.starts.push((state.to_owned(), probability));
        self
    }

    /// Makes a state final. Once this is called, the others are not.
    pub fn accept(mut self, state: &str) -> Self {
        self.finals.push(state.to_owned());
        self
    }

    /// Sets the counters that a run may end with.
    pub fn final_counter(self, final_counter: FinalCounter) -> Self {
        PocaBuilder { final_counter: Some(final_counter), ..self }
    }

    /// The automaton.
    ///
    /// # Errors
    /// If there is no rule, a rule is given twice or moves down from zero, a start or final state is in
    /// no rule, or a state's rules for one kind of counter do not sum to 1.
    pub fn build(self) -> Result<Poca> {
        let states = &self.states.list;
        let known = |name: &String| {
            let unknown = || Error::invalid(format!("state {name:?}"), "no rule names it");
            self.states.indices.get(name).copied().ok_or_else(unknown)
        };
        let mut parameters = self.rules.clone();
        for (name, probability) in &self.starts {
            parameters.push((Parameter::Initial { state: known(name)? }, *probability));
        }
        parameters.extend(self.starts.is_empty().then_some((Parameter::Initial { state: 0 }, 1.0)));
        let labels = Labels::new(Alphabet::new(&self.symbols.list)?, states.len());
        let by_name = |error: Error| match error {
            Error::RowSum { row: row @ (Row::Zero(state) | Row::Positive(state)), sum } => {
                let when = if row == Row::Zero(state) { When::Zero } else { When::Positive };
                let place = format!("state {:?} with a {when} counter", states[state]);
                Error::invalid(place, format!("its rules sum to {sum}, not 1"))
            }
            error => error,
        };
        let model = Machine::new(Kind::Poca, parameters, labels).map_err(by_name)?;
        let mut model = Poca(model).with_state_names(states)?;
        if !self.finals.is_empty() {
            model =
                model.with_finals(&self.finals.iter().map(known).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(model.with_final_counter(self.final_counter.unwrap_or(FinalCounter::Zero)))
    }
}
