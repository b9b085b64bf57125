//! What a fit can be told.

use crate::model::words::words;
use crate::{Emission, Error, Group, Limits, Parameter, Process, Result};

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
pub(crate) enum Schedule {
    Halving,
    Tournament,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Settings {
    pub objective: Option<Objective>,
    pub iterations: usize,
    pub tolerance: f64,
    /// `None` for the default.
    pub restarts: Option<usize>,
    pub schedule: Schedule,
    pub accelerates: bool,
    pub seed: u64,
    pub weights: Option<Vec<f64>>,
    /// By group.
    pub pseudocounts: [f64; 3],
    pub frozen_groups: Vec<Group>,
    pub frozen: Vec<Parameter>,
    pub fixed: Vec<String>,
    /// A name, a centre and a deviation.
    pub priors: Vec<(String, f64, f64)>,
    pub limits: Limits,
}

impl Settings {
    /// Whether they keep a model's named parameter as it is.
    pub fn holds<E: Emission>(&self, model: &Process<E>, index: usize) -> bool {
        self.fixed.iter().any(|name| name == model.named.name(index))
            || self.frozen_groups.iter().any(|&group| model.named_in(group).any(|own| own == index))
    }

    /// The numbers that a fit has chosen in a model.
    pub fn free_parameters<E: Emission>(&self, model: &Process<E>) -> usize {
        let layout = model.layout();
        let is_held = |index: usize| {
            self.frozen.contains(&layout.parameter(index))
                || self.frozen_groups.iter().any(|&group| model.group(group).contains(&index))
        };
        let probabilities = model.free_probabilities(usize::MAX, is_held);
        let refits = layout.has_densities()
            && model.rules.law.is_none()
            && !self.frozen_groups.contains(&Group::Emissions);
        let named = (0..model.named.len()).filter(|&index| !self.holds(model, index));
        probabilities + named.count() + if refits { model.emission.free_parameters() } else { 0 }
    }

    pub fn check(&self) -> Result<()> {
        let amounts = self.pseudocounts.map(|count| ("a pseudocount", count));
        for (place, amount) in amounts.into_iter().chain([("tolerance", self.tolerance)]) {
            if !(0.0..=1e100).contains(&amount) {
                return Err(Error::invalid(
                    place,
                    format!("{amount:?} is not between 0 and 1e100"),
                ));
            }
        }
        if self.restarts == Some(0) {
            return Err(Error::invalid("restarts", "a fit needs at least one start"));
        }
        Ok(())
    }
}
