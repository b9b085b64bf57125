//! A hidden Markov model whose transitions follow covariates.

use super::dynamics::Dynamics;
use super::process::Process;
use super::structure::Structure;
use super::terms::{Starts, Steps};
use super::words::{Configuration, Parameter};
use crate::{Emission, Error, Formula, Result};

/// The most states.
const MOST_STATES: usize = 1024;

/// The description of an HMM whose transitions have a multinomial logit link. The chance of starting in each state is
/// learnt, as a [`Parameter::Initial`].
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Formula, Switching};
///
/// // An animal rests or travels, and the temperature sways it.
/// let template = Switching::new(2)
///     .log_odds(0, 1, Formula::linear("wake", [("wake:heat", 0)]))
///     .log_odds(1, 0, Formula::linear("rest", [("rest:heat", 0)]))
///     .build(Gaussian::new([0.0, 3.0], [1.0, 1.0])?)?;
/// let heat: Vec<[f64; 1]> = (0..1000).map(|hour| [f64::from(hour % 24) / 12.0 - 1.0]).collect();
/// let truth = template.with_named([("wake", -2.0), ("wake:heat", 1.5), ("rest", -1.0)])?;
/// let tracks = truth.evaluator().sample_with(&heat, 2, 0)?;
///
/// let model = Fit::new().refine(&template, &tracks)?.model;
/// let interval = Fit::new().estimates(&model, &tracks)?.get("wake:heat").unwrap().interval(0.99);
/// assert!(interval.unwrap().contains(&1.5));
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Switching {
    states: usize,
    odds: Vec<(usize, usize, Formula)>,
}

impl Switching {
    /// This many states, none of which can be left as yet.
    pub fn new(states: usize) -> Self {
        Switching { states, odds: Vec::new() }
    }

    /// Allows a step from one state to another. The formula is the logarithm of its probability over that of staying. It
    /// sees the inputs of the observation that the step leads to.
    pub fn log_odds(mut self, from: usize, to: usize, formula: impl Into<Formula>) -> Self {
        self.odds.push((from, to, formula.into()));
        self
    }

    /// The model, which starts in every state alike.
    ///
    /// # Errors
    /// If a step is given twice or does not join two states, or the emission has another number of states.
    pub fn build<E: Emission>(self, emission: E) -> Result<Process<E>> {
        let Switching { states, odds } = self;
        if !(1..=MOST_STATES).contains(&states) {
            return Err(Error::invalid("states", format!("there must be from 1 to {MOST_STATES}")));
        }
        let mut rows: Vec<_> = (0..states).map(|state| vec![(state, Formula::from(0.0))]).collect();
        for (from, to, formula) in &odds {
            match rows
                .get_mut(*from)
                .filter(|row| *to < states && row.iter().all(|own| own.0 != *to))
            {
                Some(row) => row.push((*to, formula.clone())),
                None => {
                    let reason =
                        format!("they must join two of the {states} states, and be given once");
                    return Err(Error::invalid(format!("the odds from {from} to {to}"), reason));
                }
            }
        }
        let (rows, declared) = (
            rows.iter().map(|row| shares(row)).collect(),
            odds.into_iter().map(|own| own.2).collect(),
        );
        Process::with_even_start(Logits { rows, declared }, &[], emission)
    }
}

/// Each state's probability, from the logarithms of their odds.
fn shares(row: &[(usize, Formula)]) -> Vec<(usize, Formula)> {
    let share = |(to, own): &(usize, Formula)| {
        let others = row.iter().filter(|other| other.0 != *to).map(|other| other.1.clone());
        let others = others.reduce(|all, other| all.ln_sum_exp(other));
        (*to, others.map_or_else(|| 1.0.into(), |others| (own - others).logistic()))
    };
    row.iter().map(share).collect()
}

struct Logits {
    rows: Vec<Vec<(usize, Formula)>>,
    declared: Vec<Formula>,
}

impl std::fmt::Debug for Logits {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a switching HMM")
    }
}

impl Dynamics for Logits {
    fn structure(&self) -> Structure {
        Structure::new(self.rows.len()).start_emits().start_rows(1).formulas(&self.declared)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        (0..self.rows.len())
            .for_each(|state| _ = starts.at(state, 0).parameter(Parameter::Initial { state }));
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        self.rows[from.state].iter().for_each(|(to, share)| _ = steps.to(*to, 0).formula(share));
    }
}
