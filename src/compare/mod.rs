//! Comparing models, with each other and with their data.

mod assessment;
mod divergence;
mod residuals;
mod selection;

pub use assessment::Assessment;
pub use divergence::Divergence;
pub use residuals::{Residual, Residuals};
pub use selection::Selection;

use crate::{Emission, Group, Infer, Model, Observation, Result, Sequence};
#[cfg(doc)]
use crate::{Error, Evaluator, Limits};

/// Model comparison. Every [`Model`] has these methods. To set [`Limits`] or the scalar, call the methods
/// of the same name on an [`Evaluator`].
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let other = Hmm::random(model.equal_hmm_states(), model.emission().alphabet(), 0)?;
/// let data = model.sample(8, 200, 0)?;
/// println!("BIC {:.1} against {:.1}", model.assess(&data)?.bic(), other.assess(&data)?.bic());
/// assert!(model.divergence(&other, 8, 1000, 0)?.value > 0.0);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Compare: Model {
    /// The probabilities that are not zero, less one for each row, the named parameters, and the emission's own
    /// parameters. Zeros are taken as structure.
    fn free_parameters(&self) -> usize {
        let process = self.process();
        let chain = process.free_probabilities(process.layout().chain_rows(), |_| false);
        let own = if process.rules.law.is_some() { 0 } else { process.emission.free_parameters() };
        chain + process.named.len() + own
    }

    /// The size of an HMM with as many parameters, by the 2024 paper's rule: a counter model has five
    /// transition matrices to an HMM's one, so the HMM gets √5 ≈ 2.24 times the states.
    fn equal_hmm_states(&self) -> usize {
        let group = self.process().group(Group::Transitions);
        let steps = self.process().layout().parameters().filter(|(index, _)| group.contains(index));
        (steps.count() as f64).sqrt().round() as usize
    }

    /// The likelihood of some sequences, with the criteria that follow from it.
    ///
    /// # Errors
    /// [`Error::NoData`] if they have no observation, and those of [`Infer::score_all`].
    fn assess(&self, sequences: &[impl Sequence<Observation<Self>>]) -> Result<Assessment> {
        self.evaluator().assess(sequences)
    }

    /// Where each number of some sequences lies in the model's forecast of it. The `seed` is for counts and symbols, which are
    /// spread evenly over their own probability.
    ///
    /// # Errors
    /// [`Error::Invalid`] if acceptance asks something, as that of an [`H1mm`](crate::H1mm) does, or the emission has no
    /// [`ranks`](Emission::ranks); and those of a [`Filter`](crate::Filter).
    fn residuals(
        &self,
        sequences: &[impl Sequence<Observation<Self>>],
        seed: u64,
    ) -> Result<Residuals> {
        self.evaluator().residuals(sequences, seed)
    }

    /// KL(self ‖ other) over the sequences of one length, scoring at most `budget` of them. It is exact
    /// if the alphabet has no more sequences than that, and otherwise the mean over `budget` samples.
    /// Symbols are matched by name.
    ///
    /// # Errors
    /// [`Error::NothingAccepted`] if this model accepts no run of that length, or [`Error::Invalid`]
    /// for a budget under 2.
    fn divergence<M: Model<Emission: Emission<Observation = Observation<Self>>>>(
        &self,
        other: &M,
        length: usize,
        budget: usize,
        seed: u64,
    ) -> Result<Divergence> {
        self.evaluator().divergence(other, length, budget, seed)
    }
}

impl<M: Model> Compare for M {}
