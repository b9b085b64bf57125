//! Information criteria.

use std::f64::consts::LN_2;

use crate::{Compare, Emission, Error, Evaluator, Result, Scalar, Score, Sequence};

/// How well a model fits some sequences, and at what cost in parameters.
///
/// ```
/// use hpoca::prelude::*;
///
/// let data = [[1, 0, 2, 1, 14, 11, 17, 12, 2, 0]];
/// let fitted = Fit::new().fit(&Hmm::uniform(Poisson::standard(2)?)?, &data)?;
/// let assessment = fitted.model.assess(&data)?;
/// assert!(assessment.observations == 10 && assessment.bic() > assessment.aic());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assessment {
    /// The summed `log_likelihood`; or `log_joint`, if the model [stops](crate::Structure::stops) and so explains
    /// the lengths too.
    pub log_likelihood: f64,
    /// The observations that are not missing.
    pub observations: usize,
    /// See [`Compare::free_parameters`].
    pub free_parameters: usize,
}

impl Assessment {
    /// Minus the log-likelihood for each observation, in bits.
    pub fn bits_per_symbol(&self) -> f64 {
        (0.0 - self.log_likelihood) / self.observations as f64 / LN_2
    }

    /// Akaike's criterion. Lower is better.
    pub fn aic(&self) -> f64 {
        2.0 * (self.free_parameters as f64 - self.log_likelihood)
    }

    /// The Bayesian criterion, with the observations as the sample size. Lower is better.
    pub fn bic(&self) -> f64 {
        self.free_parameters as f64 * (self.observations as f64).ln() - 2.0 * self.log_likelihood
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// [`Compare::assess`], with this scalar and these limits.
    pub fn assess(&self, sequences: &[impl Sequence<E::Observation>]) -> Result<Assessment> {
        let items = sequences.iter().flat_map(Sequence::items);
        let observations = items
            .filter_map(|item| item.clone().into())
            .filter(|own| !self.process.emission.is_blank(own))
            .count();
        if observations == 0 {
            return Err(Error::NoData);
        }
        let score =
            |s: &Score| if self.process.structure().stops { s.log_joint } else { s.log_likelihood };
        let log_likelihood = self.score_all(sequences)?.iter().map(score).sum();
        Ok(Assessment {
            log_likelihood,
            observations,
            free_parameters: self.process.free_parameters(),
        })
    }
}
