//! A shard's observations with their emission, behind one interface. Nothing that uses it is compiled again for each family.

use std::borrow::Cow;

use crate::emission::{Observed, given};
use crate::trellis::{STRIP, Strip};
use crate::{Emission, Error, Result};

/// Each is at an index, which is one less than its code.
pub(crate) trait Observations {
    fn len(&self) -> usize;
    /// Those of each; empty if the emission takes none.
    fn inputs(&self) -> &[Vec<f64>];
    fn symbols(&self) -> Vec<usize>;
    /// As a law reads them: `[reading][observation]`.
    fn numbers(&self) -> Result<Vec<Vec<Option<f64>>>>;
    fn text(&self, at: usize) -> String;

    /// Puts the log-densities of as many as fit, from `first` on, into a strip for each state.
    fn log_densities(&self, first: usize, logs: &mut [Strip]);
    /// Those of one in each state, given its inputs.
    fn log_densities_of(&self, at: usize, put: &mut dyn FnMut(usize, f64)) -> Result<()>;
    /// The [`log_ratio`](Emission::log_ratio) of one; NaN if its inputs give no family.
    fn log_ratio(&self, at: usize, state: usize, other: usize) -> f64;

    /// For each of some states, the statistics of all by its shares, or of the one at an index given its inputs.
    fn summarise(&self, at: Option<usize>, shares: &[(usize, Vec<f64>)]) -> Result<Vec<Vec<f64>>>;
    /// Those at some indices.
    fn picked(&self, indices: &[usize]) -> Box<dyn Observations + '_>;
}

pub(crate) struct Emitting<'a, E: Emission> {
    pub emission: &'a E,
    pub observed: Cow<'a, Observed<E::Observation>>,
}

impl<'a, E: Emission> Emitting<'a, E> {
    pub fn new(emission: &'a E, observed: &'a Observed<E::Observation>) -> Self {
        Emitting { emission, observed: Cow::Borrowed(observed) }
    }

    fn family(&self, at: usize) -> Result<Cow<'a, E>> {
        given(self.emission, self.observed.inputs(at))
    }
}

impl<E: Emission> Observations for Emitting<'_, E> {
    fn len(&self) -> usize {
        self.observed.values.len()
    }

    fn inputs(&self) -> &[Vec<f64>] {
        &self.observed.inputs
    }

    fn symbols(&self) -> Vec<usize> {
        self.observed.values.iter().map(|value| E::symbol(value).unwrap_or_default()).collect()
    }

    fn numbers(&self) -> Result<Vec<Vec<Option<f64>>>> {
        let law = self
            .emission
            .to_law()
            .ok_or_else(|| Error::invalid("emission", "it lost its `law`"))?;
        let reading =
            |at: usize| self.observed.values.iter().map(|value| (law.reading)(value, at)).collect();
        Ok((0..law.readings.0.len()).map(reading).collect())
    }

    fn text(&self, at: usize) -> String {
        format!("{:?}", self.observed.values[at])
    }

    fn log_densities(&self, first: usize, logs: &mut [Strip]) {
        let values = &self.observed.values[first..];
        self.emission.log_densities(0, &values[..values.len().min(STRIP)], logs);
    }

    fn log_densities_of(&self, at: usize, put: &mut dyn FnMut(usize, f64)) -> Result<()> {
        let (family, value) = (self.family(at)?, &self.observed.values[at]);
        (0..family.states()).for_each(|state| put(state, family.log_density(state, value)));
        Ok(())
    }

    fn log_ratio(&self, at: usize, state: usize, other: usize) -> f64 {
        self.family(at)
            .map_or(f64::NAN, |own| own.log_ratio(state, other, &self.observed.values[at]))
    }

    fn summarise(&self, at: Option<usize>, shares: &[(usize, Vec<f64>)]) -> Result<Vec<Vec<f64>>> {
        let (family, values) = self.observed.some(self.emission, at)?;
        Ok(family.summarise_states(values, shares))
    }

    fn picked(&self, indices: &[usize]) -> Box<dyn Observations + '_> {
        let (emission, mut observed) = (self.emission, Observed::default());
        for &at in indices {
            observed.push(emission, self.observed.values[at].clone(), self.observed.inputs(at));
        }
        Box::new(Emitting { emission, observed: Cow::Owned(observed) })
    }
}

/// There are none.
impl Observations for () {
    fn len(&self) -> usize {
        0
    }

    fn inputs(&self) -> &[Vec<f64>] {
        &[]
    }

    fn symbols(&self) -> Vec<usize> {
        Vec::new()
    }

    fn numbers(&self) -> Result<Vec<Vec<Option<f64>>>> {
        Ok(Vec::new())
    }

    fn text(&self, _: usize) -> String {
        String::new()
    }

    fn log_densities(&self, _: usize, _: &mut [Strip]) {}

    fn log_densities_of(&self, _: usize, _: &mut dyn FnMut(usize, f64)) -> Result<()> {
        Ok(())
    }

    fn log_ratio(&self, _: usize, _: usize, _: usize) -> f64 {
        f64::NAN
    }

    fn summarise(&self, _: Option<usize>, _: &[(usize, Vec<f64>)]) -> Result<Vec<Vec<f64>>> {
        Ok(Vec::new())
    }

    fn picked(&self, _: &[usize]) -> Box<dyn Observations + '_> {
        Box::new(())
    }
}
