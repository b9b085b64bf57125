//! The ranges of named parameters, and their links.

use crate::{Error, Result};

/// The values that a parameter may have. Its *link* maps their inside onto all numbers, and a fit moves on that scale.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(crate) enum Domain {
    Real,
    Positive,
    Probability,
}

impl Domain {
    pub fn link(self, value: f64) -> f64 {
        match self {
            Domain::Real => value,
            Domain::Positive => value.ln(),
            Domain::Probability => (value / (1.0 - value)).ln(),
        }
    }

    /// The value whose link is greater by `step`. One on the domain's edge stays there.
    pub fn moved(self, value: f64, step: f64) -> f64 {
        match self {
            _ if step == 0.0 => value,
            Domain::Real => value + step,
            Domain::Positive => value * step.exp(),
            Domain::Probability => value / (value + (1.0 - value) * (-step).exp()),
        }
    }

    /// The derivative of the value in its link.
    pub fn slope(self, value: f64) -> f64 {
        match self {
            Domain::Real => 1.0,
            Domain::Positive => value,
            Domain::Probability => value * (1.0 - value),
        }
    }

    /// The value whose link is 0.
    pub(super) fn middle(self) -> f64 {
        [0.0, 1.0, 0.5][self as usize]
    }

    pub fn check(self, name: &str, value: f64) -> Result<()> {
        let (range, words) = match self {
            Domain::Real => (f64::MIN..=f64::MAX, "finite"),
            Domain::Positive => (0.0..=f64::MAX, "finite and not negative"),
            Domain::Probability => (0.0..=1.0, "from 0 to 1"),
        };
        if range.contains(&value) {
            return Ok(());
        }
        Err(Error::invalid(format!("{name:?}"), format!("it is {value}, and must be {words}")))
    }
}
