//! Observations, each with the family that its step's inputs give.

use std::borrow::Cow;

use super::family::Emission;
use crate::{Error, Result};

/// The family at a step with these inputs, of which there are as many as it takes or more.
#[inline]
pub(crate) fn given<'e, E: Emission>(emission: &'e E, inputs: &[f64]) -> Result<Cow<'e, E>> {
    if emission.inputs() == 0 {
        return Ok(Cow::Borrowed(emission));
    }
    let family = emission.given(&inputs[..emission.inputs()])?;
    Error::check_size(
        "the states of an emission given its inputs",
        emission.states(),
        family.states(),
    )?;
    Ok(Cow::Owned(family))
}

#[derive(Clone, Debug)]
pub(crate) struct Observed<T> {
    pub values: Vec<T>,
    /// Those of each value; empty if the emission takes none.
    pub inputs: Vec<Vec<f64>>,
}

impl<T> Default for Observed<T> {
    fn default() -> Self {
        Observed { values: Vec::new(), inputs: Vec::new() }
    }
}

impl<T> Observed<T> {
    #[inline]
    pub fn push(&mut self, emission: &impl Emission, value: T, inputs: &[f64]) {
        self.values.push(value);
        if emission.inputs() > 0 {
            self.inputs.push(inputs.to_vec());
        }
    }

    /// All values, or the one at an index with the family that its inputs give.
    pub fn some<'e, E: Emission>(
        &self,
        emission: &'e E,
        at: Option<usize>,
    ) -> Result<(Cow<'e, E>, &[T])> {
        Ok(match at {
            Some(at) => (given(emission, self.inputs(at))?, &self.values[at..=at]),
            None => (Cow::Borrowed(emission), &self.values),
        })
    }

    #[inline]
    pub fn inputs(&self, at: usize) -> &[f64] {
        self.inputs.get(at).map_or(&[], Vec::as_slice)
    }
}
