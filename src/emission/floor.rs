//! The least variance that learning gives a measurement.

use std::sync::Arc;

use super::resolution::Resolution;
use crate::law::LARGEST;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(super) enum Floor {
    /// Outside a fit, nothing is known of the data.
    Unknown,
    /// While a fit lasts: the resolution of its data, unless that is a single value.
    Found(Option<Arc<Resolution>>),
    Given(f64),
}

impl Floor {
    pub fn given(floor: f64) -> Result<Self> {
        if !(floor > 0.0 && floor.is_finite()) {
            let reason = format!("it is {floor}, and must be finite and positive");
            return Err(Error::invalid("the variance floor", reason));
        }
        Ok(Floor::Given(floor))
    }

    /// For a fit to these values, in the order of time.
    pub fn adapt(&self, values: &[f64]) -> Self {
        match self {
            Floor::Given(_) => self.clone(),
            _ => Floor::Found(Resolution::of(values).map(Arc::new)),
        }
    }

    pub fn release(&self) -> Self {
        if let Floor::Given(_) = self { self.clone() } else { Floor::Unknown }
    }

    /// The floor of a state with this mean.
    pub fn at(&self, mean: f64) -> Option<f64> {
        match self {
            Floor::Unknown => None,
            Floor::Found(None) => Some(floor_of_constant(mean)),
            Floor::Found(Some(resolution)) => Some(floor_of_step(resolution.at(mean))),
            Floor::Given(floor) => Some(*floor),
        }
    }
}

pub(super) fn floor_of_step(step: f64) -> f64 {
    (step * step / 4.0).max(LARGEST.powi(-2))
}

pub(super) fn floor_of_constant(value: f64) -> f64 {
    1e-9 * if value == 0.0 { 1.0 } else { (value * value).max(1e9 * LARGEST.powi(-2)) }
}
