//! What one emitter is expected to have emitted.

use num_traits::Zero;

use crate::emission::rows::normalise;
use crate::emission::{Blend, Observed};
use crate::infer::observations::Observations;
use crate::model::Silent;
use crate::scalar::{is_precise, sum};
use crate::{Emission, Process, Result, Scalar, Scaled, Summary};

/// An emitter, and each observation's share of what it emitted.
type Shares = (usize, Vec<f64>);
type Summarise<'a> = &'a dyn Fn(Option<usize>, &[Shares]) -> Result<Vec<Vec<f64>>>;

/// A [`Summary`] whose weight cannot underflow.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Emitted {
    pub weight: Scaled,
    pub statistics: Vec<f64>,
}

impl Emitted {
    pub const NOTHING: Self = Emitted { weight: Scaled::ZERO, statistics: Vec::new() };

    /// The summary of observations with these weights, whichever emitter they are of.
    pub fn new<E: Emission, C: Scalar>(
        model: &Process<E>,
        observed: &Observed<E::Observation>,
        weights: Vec<C>,
    ) -> Result<Self> {
        let summarise = |at, shares: &[Shares]| {
            let (family, values) = observed.some(&model.emission, at)?;
            Ok(shares.iter().map(|(_, own)| family.summarise(values, own)).collect())
        };
        Ok(Self::each((observed.inputs.len(), E::blend), &summarise, vec![(0, weights)])?.remove(0))
    }

    /// That of each of some emitters, with its weights.
    pub fn of<C: Scalar>(
        model: &Silent,
        observations: &dyn Observations,
        weights: Vec<(usize, Vec<C>)>,
    ) -> Result<Vec<Self>> {
        let summarise = |at, shares: &[Shares]| observations.summarise(at, shares);
        Self::each((observations.inputs().len(), model.emission.blender()), &summarise, weights)
    }

    /// Observations that have inputs are summarised one at a time.
    fn each<C: Scalar>(
        (with_inputs, blend): (usize, Blend),
        summarise: Summarise,
        weights: Vec<(usize, Vec<C>)>,
    ) -> Result<Vec<Self>> {
        let mut all = vec![Self::NOTHING; weights.len()];
        let mut add = |at: Option<usize>, weights: Vec<(usize, Vec<C>)>| -> Result<()> {
            let (mut totals, mut each) = (Vec::new(), Vec::new());
            for (place, (emitter, weights)) in weights.into_iter().enumerate() {
                if let Some((total, shares)) = shares(weights) {
                    totals.push((place, total));
                    each.push((emitter, shares));
                }
            }
            for ((place, weight), statistics) in totals.into_iter().zip(summarise(at, &each)?) {
                all[place].merge(&Emitted { weight, statistics }, blend);
            }
            Ok(())
        };
        for at in 0..with_inputs {
            add(
                Some(at),
                weights.iter().map(|(emitter, own)| (*emitter, vec![own[at].clone()])).collect(),
            )?;
        }
        if with_inputs == 0 {
            add(None, weights)?;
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
