//! A model with other rules, another law, or other values of its named parameters.

use std::borrow::Cow;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::process::Process;
use super::rules::Rules;
use super::structure::Structure;
use super::words::{Configuration, Group};
use crate::emission::{Readings, given};
use crate::{Emission, Formula, Law, Result};

impl<E: Emission> Process<E> {
    /// The model with another dynamics or structure, over the same states.
    pub(super) fn with_rules(
        &self,
        dynamics: Arc<dyn Dynamics>,
        structure: Structure,
    ) -> Result<Self> {
        self.rebuilt(dynamics, structure, self.rules.law.clone())
            .and_then(Self::with_checked_dynamics)
    }

    fn rebuilt(
        &self,
        dynamics: Arc<dyn Dynamics>,
        structure: Structure,
        law: Option<Readings>,
    ) -> Result<Self> {
        let rules = Arc::new(Rules::new(dynamics, structure, self.layout().clone(), law)?);
        Ok(Process { named: rules.names.clone(), rules, ..self.clone() }.adopting(&self.named))
    }

    /// The model in which this law stands for the emission's densities, with the law's values.
    pub(crate) fn seen_through(&self, law: &Law<E::Observation>) -> Result<Self> {
        let Rules { dynamics, structure, .. } = &*self.rules;
        let process =
            self.rebuilt(dynamics.clone(), structure.clone(), Some(law.readings.clone()))?;
        process.adopting(&law.named).with_checked_dynamics()
    }

    /// The model with another emission of the same shape.
    pub(super) fn emitting(&self, emission: &E) -> Result<Self> {
        let process = self.with_values(&[&self.chain, emission.table()].concat(), emission)?;
        match emission.law() {
            Some(law) => process.seen_through(law),
            None => Ok(process),
        }
    }

    /// The emission in one configuration, at a step with these inputs.
    #[inline(always)]
    pub(crate) fn family_at(&self, at: Configuration, inputs: &[f64]) -> Result<Cow<'_, E>> {
        let family = given(&self.emission, inputs);
        if self.rules.law.is_some() { self.law_at(family?, at, inputs) } else { family }
    }

    fn law_at<'e>(
        &self,
        family: Cow<'e, E>,
        at: Configuration,
        inputs: &[f64],
    ) -> Result<Cow<'e, E>> {
        let Some((readings, law)) =
            self.rules.law.as_ref().and_then(|own| Some((own, family.law()?.clone())))
        else {
            return Ok(family);
        };
        for formulas in &readings.0 {
            formulas.one(&self.named, inputs, (self.rules.emitter(at), at.counter))?;
        }
        Ok(family.with_law(law.at(at.counter)).map_or(family, Cow::Owned))
    }

    /// The model with the link of each named parameter greater by its step.
    pub(crate) fn moved(&self, steps: &[f64]) -> Result<Self> {
        Ok(self.clone().adopting(&self.named.moved(steps)?))
    }

    /// The indices of the named parameters that a group's formulas have.
    pub(crate) fn named_in(&self, group: Group) -> impl Iterator<Item = usize> {
        let formulas: Vec<&Formula> = match group {
            Group::Initial => self.structure().formulas_of_start().collect(),
            Group::Transitions => self.structure().formulas_of_steps().collect(),
            Group::Emissions => self.rules.law.iter().flat_map(Readings::formulas).collect(),
        };
        formulas
            .into_iter()
            .flat_map(Formula::parameters)
            .filter_map(|(name, _)| self.named.find(name))
    }
}
