//! The laws that a counter is drawn from, and what a model with them may be.

use crate::Law;
use crate::emission::Formulas;
use crate::formula::Named;

/// The share of a likelihood that may be left out by default. Rounding along a row of some thousand levels is as much.
pub(crate) const TOLERANCE: f64 = 1e-12;

#[derive(Clone, Debug)]
pub(crate) struct Jump {
    /// What is added to the counter that a run starts with.
    pub start: Formulas,
    /// The counter after a step.
    pub step: Formulas,
    /// Those of the two laws' values that are not the ones that they start at.
    pub(super) values: Vec<(String, f64)>,
}

/// Values are the model's to compare.
impl PartialEq for Jump {
    fn eq(&self, other: &Self) -> bool {
        (&self.start, &self.step) == (&other.start, &other.step)
    }
}

impl Jump {
    pub(super) fn new(start: &Law<u64>, step: &Law<u64>) -> Self {
        let given = |named: &Named| {
            Vec::from_iter(
                (0..named.len())
                    .filter(|&at| !named.is_unset(at))
                    .map(|at| (named.name(at).into(), named.value(at))),
            )
        };
        Jump {
            start: start.first().clone(),
            step: step.first().clone(),
            values: [given(&start.named), given(&step.named)].concat(),
        }
    }

    pub(super) fn fault(&self, named: &Named, states: usize) -> Option<String> {
        let fault = self.start.fault(named, states).or_else(|| self.step.fault(named, states));
        fault.or(self
            .start
            .reads_counter()
            .then(|| "the start's law reads the counter, and there is none yet".into()))
    }
}
