//! What a fit maximises, and over which parameters.

use std::ops::Range;

use nalgebra::DVector;

use super::counts::Counts;
use super::metric::Metric;
use super::priors::Priors;
use super::settings::{Objective, Settings};
use super::tally::Passes;
use crate::emission::rows::LEAST;
use crate::infer::batch::Gaps;
use crate::infer::inference::Setup;
use crate::model::{Layout, Silent};
use crate::scalar::{is_precise, sum};
use crate::trellis::Allowance;
use crate::{Emission, Error, Group, Limits, Process, Result, Scalar, Scaled};

/// The objective as a function of a model and its counts.
pub(super) struct Problem {
    pub objective: Objective,
    layout: Layout,
    /// The indices of the group between the other two.
    transitions: Range<usize>,
    /// In the order of the layout.
    frozen: Vec<bool>,
    pub freezes_emission: bool,
    pseudocounts: [f64; 3],
    pub priors: Priors,
    /// Blank sequences whose summed `log_joint` the objective subtracts; `None` if that is zero.
    blanks: Option<Gaps>,
    limits: Limits,
}

/// The part of a row that may change.
pub(super) struct FreeRow {
    pub indices: Vec<usize>,
    /// What those entries sum to.
    pub mass: f64,
}

/// What acceptance takes off the objective: `k D_T ln Z_T` summed over lengths.
#[derive(Clone)]
pub(super) struct Acceptance {
    pub value: f64,
    /// The expected counts of those blank sequences.
    pub counts: Vec<Scaled>,
    /// Its gradient in the named parameters.
    pub gradient: DVector<f64>,
}

/// A model with all that is known of it.
pub(super) struct Point<E> {
    pub model: Process<E>,
    /// Their slopes are those of the objective.
    pub counts: Counts<E>,
    pub acceptance: Option<Acceptance>,
    pub objective: f64,
    /// `None` if no named parameter is free.
    pub metric: Option<Metric>,
}

impl Problem {
    /// The problem for models shaped like `model`, on sequences with the lengths and weights of `sizes`.
    /// Where the dynamics takes inputs, `blanks` gives those sequences as gaps, with a share of their weights.
    pub fn new<E: Emission>(
        settings: &Settings,
        model: &Process<E>,
        sizes: &Counts<E>,
        blanks: &dyn Fn(f64) -> Result<Gaps>,
    ) -> Result<Self> {
        let (layout, lengths) = (model.layout(), &sizes.lengths);
        if settings.pseudocounts[Group::Emissions as usize] > 0.0 && layout.symbols == 0 {
            let reason = "only a categorical emission has probabilities to add it to";
            return Err(Error::invalid("the emission pseudocount", reason));
        }
        for group in [Group::Initial, Group::Transitions]
            .into_iter()
            .filter(|&own| model.group(own).is_empty())
        {
            let is_idle = group == Group::Initial && model.named_in(group).next().is_none();
            if settings.pseudocounts[group as usize] > 0.0
                || (is_idle && settings.frozen_groups.contains(&group))
            {
                let reason = match group {
                    Group::Initial => "it is empty, as the structure has no `start_rows`",
                    _ => "it has no rows to add a pseudocount to; named parameters take a `prior`",
                };
                return Err(Error::invalid(format!("Group::{group:?}"), reason));
            }
        }
        let mut frozen = vec![false; layout.len()];
        settings.frozen_groups.iter().for_each(|&group| frozen[model.group(group)].fill(true));
        for &parameter in &settings.frozen {
            frozen[layout.locate(parameter)?] = true;
        }
        let default = if model.structure().stops || model.asks_nothing() {
            Objective::Joint
        } else {
            Objective::Conditional
        };
        let objective = settings.objective.unwrap_or(default);
        // The prior is worth a sequence of weight 1, or of the mean weight if that is less.
        let share = 1.0 - 1.0 / sizes.sequences().max(sizes.members as f64);
        let is_needed = objective == Objective::Conditional
            && share > 0.0
            && !model.accepts_all(lengths.keys().copied());
        let blanks = || match model.structure().inputs {
            0 => Gaps::of_sizes(
                model,
                lengths.iter().map(|(&length, weight)| (length, share * weight)).collect(),
            ),
            _ => blanks(share),
        };
        Ok(Problem {
            objective,
            layout: layout.clone(),
            transitions: model.group(Group::Transitions),
            frozen,
            freezes_emission: settings.frozen_groups.contains(&Group::Emissions),
            pseudocounts: settings.pseudocounts,
            priors: Priors::new(settings, model)?,
            blanks: is_needed.then(blanks).transpose()?,
            limits: settings.limits,
        })
    }

    /// The entries of a row that are neither frozen nor zero.
    pub fn free(&self, row: Range<usize>, values: &[f64]) -> FreeRow {
        let is_free = |&index: &usize| !self.frozen[index] && values[index] > 0.0;
        let indices: Vec<usize> = row.clone().filter(is_free).collect();
        let is_whole = row.clone().all(|index| !self.frozen[index] || values[index] == 0.0);
        let mass = if is_whole { 1.0 } else { indices.iter().map(|&index| values[index]).sum() };
        FreeRow { indices, mass }
    }

    /// The free parts of all rows that have one.
    pub fn free_rows(&self, values: &[f64]) -> Vec<FreeRow> {
        let rows = self.layout.rows().map(|(_, row)| self.free(row, values));
        rows.filter(|row| !row.indices.is_empty()).collect()
    }

    fn pseudocount(&self, index: usize) -> f64 {
        self.pseudocounts[usize::from(index >= self.transitions.start)
            + usize::from(index >= self.transitions.end)]
    }

    /// The count of a free entry, with its pseudocount.
    pub fn count<E>(&self, counts: &Counts<E>, index: usize) -> Scaled {
        counts.values[index] + self.pseudocount(index).to_scaled()
    }

    /// The logarithm of the prior that the pseudocounts stand for.
    pub fn log_prior(&self, values: &[f64]) -> f64 {
        let free = (0..values.len()).filter(|&index| !self.frozen[index] && values[index] > 0.0);
        let counted = free.filter(|&index| self.pseudocount(index) > 0.0);
        counted.map(|index| self.pseudocount(index) * f64::ln(values[index])).sum()
    }

    /// `None` where the objective has no such term, and the update a closed form.
    pub fn acceptance(&self, model: &Silent) -> Result<Option<Acceptance>> {
        let Some(blanks) = &self.blanks else { return Ok(None) };
        let setup = Setup::<Scaled>::new(model, self.limits);
        let (counts, _) = setup.of(model).tally(blanks, Passes::Ladder(Allowance::ROUNDING))?;
        Ok(Some(Acceptance {
            value: counts.log_joint,
            counts: counts.values,
            gradient: counts.slopes.gradient,
        }))
    }
}

impl FreeRow {
    /// Shares out the row's mass in proportion to `weights`. No positive one gets under [`LEAST`].
    /// Weights that are all zero, or too small to have proportions, change nothing.
    pub fn assign(&self, values: &mut [f64], weights: impl Iterator<Item = Scaled> + Clone) {
        let total = sum(weights.clone());
        if total > Scaled::ZERO && is_precise(&total) {
            for (&index, weight) in self.indices.iter().zip(weights) {
                let least = if weight > Scaled::ZERO { LEAST } else { 0.0 };
                values[index] = ((weight / total).value() * self.mass).max(least);
            }
        }
    }
}
