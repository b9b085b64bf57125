//! The laws that a counter is drawn from, and what a model with them may be.

use crate::emission::Formulas;
use crate::formula::Named;

/// The share of a likelihood that may be left out by default. Rounding along a row of some thousand levels is as much.
pub(crate) const TOLERANCE: f64 = 1e-12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Jump {
    /// What is added to the counter that a run starts with.
    pub start: Formulas,
    /// The counter after a step.
    pub step: Formulas,
}

impl Jump {
    pub(super) fn fault(&self, named: &Named, states: usize) -> Option<String> {
        let fault = self.start.fault(named, states).or_else(|| self.step.fault(named, states));
        fault.or(self
            .start
            .reads_counter()
            .then(|| "the start's law reads the counter, and there is none yet".into()))
    }
}
