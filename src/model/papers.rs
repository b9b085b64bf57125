//! The dynamics of the papers' models and of the plain HMM. They use nothing that yours cannot.

use super::dynamics::Dynamics;
use super::structure::Structure;
use super::terms::{Ending, Starts, Steps};
use super::words::{Configuration, FinalCounter, Move, Parameter, When};

/// A state and whether the counter is zero draw a move and a next state, and with `labels` also a symbol.
#[derive(Debug)]
pub(super) struct OneCounter {
    pub states: usize,
    pub labels: usize,
    pub final_counter: FinalCounter,
}

impl Dynamics for OneCounter {
    fn structure(&self) -> Structure {
        let structure =
            Structure::new(self.states).moves(-1..=1).zones([1]).start_rows(1).symmetric();
        if self.labels > 0 { structure.dead_ends() } else { structure }
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        start_at_zero(self.states, starts);
    }

    fn steps(&self, at: Configuration, _: &[f64], steps: &mut Steps) {
        let (from, when) = (at.state, When::at(at.counter));
        for symbol in 0..self.labels.max(1) {
            for step in Move::ALL.into_iter().filter(|step| step.apply(at.counter).is_some()) {
                for to in 0..self.states {
                    if self.labels == 0 {
                        steps.to(to, step.into()).parameter(Parameter::Edge {
                            from,
                            when,
                            step,
                            to,
                        });
                    } else {
                        let parameter = Parameter::Read { from, when, symbol, step, to };
                        steps.reading(symbol, to, step.into()).parameter(parameter);
                    }
                }
            }
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        if at.counter == 0 || self.final_counter == FinalCounter::Any {
            ending.accept();
        }
    }
}

/// A state draws the next.
#[derive(Debug)]
pub(super) struct Markov {
    pub states: usize,
}

impl Dynamics for Markov {
    fn structure(&self) -> Structure {
        Structure::new(self.states).start_emits().start_rows(1).symmetric()
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        start_at_zero(self.states, starts);
    }

    fn steps(&self, at: Configuration, _: &[f64], steps: &mut Steps) {
        for to in 0..self.states {
            steps.to(to, 0).parameter(Parameter::Transition { from: at.state, to });
        }
    }
}

fn start_at_zero(states: usize, starts: &mut Starts) {
    for state in 0..states {
        starts.at(state, 0).parameter(Parameter::Initial { state });
    }
}
