//! What one emitter is expected to have emitted.

use num_traits::Zero;

use crate::emission::Observed;
use crate::emission::rows::normalise;
use crate::infer::observations::{Emitting, Observations};
use crate::model::{Blend, Silent};
use crate::scalar::{is_precise, sum};
use crate::{Emission, Process, Result, Scalar, Scaled, Summary};

/// A [`Summary`] whose weight cannot underflow.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Emitted {
    pub weight: Scaled,
    pub statistics: Vec<f64>,
}

impl Emitted {
    pub const NOTHING: Self = Emitted { weight: Scaled::ZERO, statistics: Vec::new() };

    /// The summary of observations with these weights, as those of an emitter if one is given.
    pub fn new<E: Emission, C: Scalar>(
        (model, emitter): (&Process<E>, Option<usize>),
        observed: &Observed<E::Observation>,
        weights: Vec<C>,
    ) -> Result<Self> {
        Self::of((model, emitter), &Emitting::new(&model.emission, observed), weights)
    }

    /// The same, whatever the emission is.
    pub fn of<C: Scalar>(
        (model, emitter): (&Silent, Option<usize>),
        observations: &dyn Observations,
        weights: Vec<C>,
    ) -> Result<Self> {
        let summary = |at: Option<usize>, weights: Vec<C>| match shares(weights) {
            Some((weight, shares)) => observations
                .summarise(emitter, at, &shares)
                .map(|statistics| Emitted { weight, statistics }),
            None => Ok(Self::NOTHING),
        };
        if observations.inputs().is_empty() {
            return summary(None, weights);
        }
        let (mut all, blend) = (Self::NOTHING, model.emission.blender());
        for (at, weight) in weights.into_iter().enumerate() {
            all.merge(&summary(Some(at), vec![weight])?, blend);
        }
        Ok(all)
    }

    pub fn merge(&mut self, other: &Self, blend: Blend) {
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
            blend(&mut self.statistics, &lighter.statistics, share);
        }
    }

    pub fn summary(&self) -> Option<Summary> {
        let summary =
            || Summary { weight: self.weight.value(), statistics: self.statistics.clone() };
        (!self.weight.is_zero()).then(summary)
    }
}

/// The sum of some weights, unless it is zero, and each one's share of it.
fn shares<C: Scalar>(weights: Vec<C>) -> Option<(Scaled, Vec<f64>)> {
    // Eight sums do not wait for each other.
    let ((eights, rest), mut sums) =
        (weights.as_chunks::<8>(), std::array::from_fn::<_, 8, _>(|_| C::zero()));
    for eight in eights {
        (0..8).for_each(|at| sums[at] = sums[at].clone() + eight[at].clone());
    }
    let total = Some(sum(sums.iter().chain(rest).cloned())).filter(|total| !total.is_zero())?;
    let mut shares: Vec<f64> =
        weights.into_iter().map(|weight| (weight / total.clone()).value()).collect();
    if !is_precise(&total) {
        normalise(&mut shares);
    }
    Some((total.to_scaled(), shares))
}
