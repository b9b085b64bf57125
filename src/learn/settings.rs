//! What a fit can be told.

use crate::model::words::words;
use crate::{Error, Group, Limits, Parameter, Result};

words! {
    /// What a fit maximises.
    Objective {
        /// The summed `log_likelihood`, plus the mean `ln Z` of one sequence, which keeps a fit on
        /// little data from accepting almost nothing. Right for complete sequences that were selected
        /// by acceptance.
        Conditional = "conditional",
        /// The summed `log_joint`: the 2024 paper's Baum-Welch. It also rewards a model for accepting
        /// more often.
        Joint = "joint",
    }
}

/// How random starts are weeded out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Schedule {
    Halving,
    Tournament,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Settings {
    pub objective: Option<Objective>,
    pub iterations: usize,
    pub tolerance: f64,
    pub restarts: usize,
    pub schedule: Schedule,
    pub accelerates: bool,
    pub seed: u64,
    pub weights: Option<Vec<f64>>,
    /// By group.
    pub pseudocounts: [f64; 3],
    pub frozen_groups: Vec<Group>,
    pub frozen: Vec<Parameter>,
    pub limits: Limits,
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let amounts = self.pseudocounts.map(|count| ("a pseudocount", count));
        for (place, amount) in amounts.into_iter().chain([("tolerance", self.tolerance)]) {
            if !(0.0..=1e100).contains(&amount) {
                return Err(Error::invalid(place, format!("{amount} is not between 0 and 1e100")));
            }
        }
        if self.restarts == 0 {
            return Err(Error::invalid("restarts", "a fit needs at least one start"));
        }
        Ok(())
    }
}
