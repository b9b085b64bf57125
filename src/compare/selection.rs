//! Choosing among models by BIC.

use std::fmt;
use std::ops::ControlFlow;

use super::assessment::Assessment;
use crate::{
    Error, Fit, Fitted, Infer, Model, Observation, Progress, Result, Scalar, Sequence, Stop,
};

/// Some models that were fitted to the same data. It prints as a table.
///
/// ```
/// use hpoca::nalgebra::{self, dmatrix, dvector};
/// use hpoca::prelude::*;
///
/// let truth = Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.2, 0.8], Poisson::new([2.0, 9.0])?)?;
/// let sizes = Fit::new().select(1..=3, |states| Hmm::uniform(Poisson::standard(states)?), &truth.sample(400, 1, 0)?)?;
/// println!("{sizes}");
/// assert_eq!(sizes.best().model.states(), 2);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Selection<M> {
    /// There is at least one.
    candidates: Vec<(Fitted<M>, Assessment)>,
}

impl<M> Selection<M> {
    /// Each fit, in the order given, with its assessment on the data.
    pub fn candidates(&self) -> &[(Fitted<M>, Assessment)] {
        &self.candidates
    }

    /// The index of the one with the lowest BIC; of equals, the first.
    pub fn chosen(&self) -> usize {
        let bic = |at: usize| self.candidates[at].1.bic();
        (1..self.candidates.len()).fold(0, |best, at| if bic(at) < bic(best) { at } else { best })
    }

    /// Its fit.
    pub fn best(&self) -> &Fitted<M> {
        &self.candidates[self.chosen()].0
    }
}

impl<M: Model> fmt::Display for Selection<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "states parameters {:>16} {:>14} {:>14}", "log_likelihood", "AIC", "BIC")?;
        let chosen = self.chosen();
        for (at, (Fitted { model, stop, .. }, own)) in self.candidates.iter().enumerate() {
            let (states, parameters, ln) =
                (model.states(), own.free_parameters, own.log_likelihood);
            write!(
                f,
                "\n{states:>6} {parameters:>10} {ln:>16.4} {:>14.2} {:>14.2}",
                own.aic(),
                own.bic()
            )?;
            f.write_str(if at == chosen { "  best" } else { "" })?;
            if *stop != Stop::Converged {
                write!(f, "  ({stop})")?;
            }
        }
        Ok(())
    }
}

impl<S: Scalar> Fit<S> {
    /// Fits the `template` of each of some sizes, or of any other choices, and compares them by BIC. What is frozen or fixed counts as no parameter.
    ///
    /// # Errors
    /// If there are no choices, or [`weights`](Self::weights) are set, as BIC counts observations; and as for [`fit`](Self::fit).
    pub fn select<C, M: Model>(
        &self,
        choices: impl IntoIterator<Item = C>,
        template: impl FnMut(C) -> Result<M>,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Result<Selection<M>> {
        self.select_with(choices, template, sequences, |_| ControlFlow::Continue(()))
    }

    /// [`select`](Self::select), calling `progress` as [`fit_with`](Self::fit_with) does. If that breaks, the later choices are left out.
    pub fn select_with<C, M: Model>(
        &self,
        choices: impl IntoIterator<Item = C>,
        mut template: impl FnMut(C) -> Result<M>,
        sequences: &[impl Sequence<Observation<M>>],
        mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Selection<M>> {
        if self.settings.weights.is_some() {
            return Err(Error::invalid("weights", "BIC counts observations, so it takes none"));
        }
        let mut candidates = Vec::new();
        for choice in choices {
            let fitted = self.fit_with(&template(choice)?, sequences, &mut progress)?;
            let assessment =
                fitted.model.using::<S>().limits(self.settings.limits).assess(sequences)?;
            let free_parameters = self.settings.free_parameters(fitted.model.process());
            let is_interrupted = fitted.stop == Stop::Interrupted;
            candidates.push((fitted, Assessment { free_parameters, ..assessment }));
            if is_interrupted {
                break;
            }
        }
        if candidates.is_empty() {
            return Err(Error::invalid("the choices", "there are none"));
        }
        Ok(Selection { candidates })
    }
}
