//! What one emitter is expected to have emitted.

use num_traits::Zero;

use crate::emission::rows::normalise;
use crate::emission::{Observed, given};
use crate::scalar::{is_precise, sum};
use crate::{Emission, Result, Scalar, Scaled, Summary};

/// A [`Summary`] whose weight cannot underflow.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Emitted {
    pub weight: Scaled,
    pub statistics: Vec<f64>,
}

impl Emitted {
    pub const NOTHING: Self = Emitted { weight: Scaled::ZERO, statistics: Vec::new() };

    /// The summary of observations with these weights.
    pub fn new<E: Emission, C: Scalar>(
        emission: &E,
        observed: &Observed<E::Observation>,
        weights: impl Iterator<Item = C> + Clone,
    ) -> Result<Self> {
        if emission.inputs() == 0 {
            return Ok(Self::of_one_family(emission, &observed.values, weights));
        }
        let mut all = Self::NOTHING;
        for (at, weight) in weights.enumerate().filter(|(_, weight)| !weight.is_zero()) {
            let family = given(emission, observed.inputs(at))?;
            all.merge::<E>(&Self::of_one_family(
                &*family,
                &observed.values[at..=at],
                [weight].into_iter(),
            ));
        }
        Ok(all)
    }

    fn of_one_family<E: Emission, C: Scalar>(
        emission: &E,
        observations: &[E::Observation],
        weights: impl Iterator<Item = C> + Clone,
    ) -> Self {
        let total = sum(weights.clone());
        if total.is_zero() {
            return Self::NOTHING;
        }
        let mut shares: Vec<f64> = weights.map(|weight| (weight / total.clone()).value()).collect();
        if !is_precise(&total) {
            normalise(&mut shares);
        }
        Emitted { weight: total.to_scaled(), statistics: emission.summarise(observations, &shares) }
    }

    pub fn merge<E: Emission>(&mut self, other: &Self) {
        if self.weight.is_zero() {
            self.clone_from(other);
        } else if !other.weight.is_zero() {
            // Blending the lighter into the heavier loses the fewest digits.
            let mut lighter = other.clone();
            if lighter.weight > self.weight {
                std::mem::swap(self, &mut lighter);
            }
            self.weight = self.weight + lighter.weight;
            let share = (lighter.weight / self.weight).value();
            E::blend(&mut self.statistics, &lighter.statistics, share);
        }
    }

    pub fn summary(&self) -> Option<Summary> {
        let summary =
            || Summary { weight: self.weight.value(), statistics: self.statistics.clone() };
        (!self.weight.is_zero()).then(summary)
    }
}
