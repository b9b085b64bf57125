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
        weights: Vec<C>,
    ) -> Result<Self> {
        if emission.inputs() == 0 {
            return Ok(Self::of_one_family(emission, &observed.values, weights));
        }
        let mut all = Self::NOTHING;
        for (at, weight) in weights.into_iter().enumerate().filter(|(_, weight)| !weight.is_zero())
        {
            let family = given(emission, observed.inputs(at))?;
            all.merge::<E>(&Self::of_one_family(&*family, &observed.values[at..=at], vec![weight]));
        }
        Ok(all)
    }

    fn of_one_family<E: Emission, C: Scalar>(
        emission: &E,
        observations: &[E::Observation],
        weights: Vec<C>,
    ) -> Self {
        match shares(weights) {
            Some((weight, shares)) => {
                Emitted { weight, statistics: emission.summarise(observations, &shares) }
            }
            None => Self::NOTHING,
        }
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
