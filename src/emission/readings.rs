//! The laws of the numbers that one observation has.

use super::formulas::Formulas;
use crate::formula::Named;
use crate::{Error, Formula, Result};

/// All of a [`Law`](crate::Law) but its values and the type of its observations. Given the configuration and the inputs,
/// the readings are independent.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Readings(pub Vec<Formulas>);

impl Readings {
    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        self.0.iter().flat_map(|reading| &reading.arguments)
    }

    /// The number of formulas that its first `by_state` has, if it has one.
    pub fn states(&self) -> Option<usize> {
        self.0.iter().find_map(Formulas::states)
    }

    pub fn reads_counter(&self) -> bool {
        self.0.iter().any(Formulas::reads_counter)
    }

    pub fn check(&self, named: &Named) -> Result<()> {
        let states = self.states().unwrap_or(1).max(1);
        let fault = self.0.iter().find_map(|reading| reading.fault(named, states));
        let fault = fault.or(self.0.is_empty().then(|| "it has no readings".into()));
        fault.map_or(Ok(()), |reason| Err(Error::invalid("the law", reason)))
    }
}
