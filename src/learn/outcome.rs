//! What a fit reports, on its way and at its end.

use super::settings::Objective;
use crate::model::words::words;
use crate::{Emission, Model, Process, Result};

words! {
    /// Why a fit ended.
    #[non_exhaustive]
    Stop {
        /// Updates no longer gained more than the tolerance.
        Converged = "converged",
        /// It made the most updates allowed.
        IterationLimit = "iteration limit",
        /// The progress closure stopped it.
        Interrupted = "interrupted",
    }
}

/// How far a fit has got.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The starts that are still in the running.
    pub starts: usize,
    /// The updates that the best of them has made on the present data.
    pub iteration: usize,
    /// Its objective on that data. Until the last few updates, a search in continuous time may have rounded the inputs.
    pub objective: f64,
    /// The part of all data that this is. It is below 1 in early rounds on large data.
    pub share: f64,
}

/// A fitted model, and how it was found.
///
/// ```
/// use hpoca::prelude::*;
///
/// let data = [[1, 0, 2, 1, 14, 11, 17, 12, 2, 0]];
/// let fitted = Fit::new().fit(&Hmm::uniform(Poisson::standard(2)?)?, &data)?;
/// assert!(fitted.stop == hpoca::Stop::Converged && fitted.floored.is_empty());
/// println!("{:.2}", fitted.model);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fitted<M> {
    /// The best model found, whether or not the fit converged.
    pub model: M,
    /// Which objective was maximised.
    pub objective: Objective,
    /// That objective, with any prior, on all data: where the winning start began on it, and after
    /// each of its updates. No update lowers it beyond rounding.
    pub history: Vec<f64>,
    /// Why the fit ended.
    pub stop: Stop,
    /// The states whose spread is the least that their family allows, such as a Gaussian's
    /// [variance floor](crate::Gaussian). Each sits on a single value: a stuck sensor, say, or an outlier.
    pub floored: Vec<usize>,
    /// The work of all starts together, in E-steps over all data.
    pub passes: f64,
}

impl<E: Emission> Fitted<Process<E>> {
    pub(super) fn wrap<M: Model<Emission = E>>(self, template: &M) -> Result<Fitted<M>> {
        let Fitted { model, objective, history, stop, floored, passes } = self;
        Ok(Fitted {
            model: template.with_process(model)?,
            objective,
            history,
            stop,
            floored,
            passes,
        })
    }
}
