//! Comparing models: information criteria and divergence.

use std::f64::consts::LN_2;

use crate::{
    Emission, Error, Evaluator, Group, Infer, Limits, Model, Observation, Result, Scalar, Score,
    Sequence,
};

/// How well a model fits some sequences, and at what cost in parameters.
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

/// A Kullback-Leibler divergence, in nats a sequence.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Divergence {
    /// Infinite if the second model rules out a sequence of the first. Between models that are all but
    /// equal, rounding or sampling can make it slightly negative.
    pub value: f64,
    /// `None` if the value is exact.
    pub standard_error: Option<f64>,
}

/// Model comparison. Every [`Model`] has these methods. To set [`Limits`] or the scalar, call the methods
/// of the same name on an [`Evaluator`].
pub trait Compare: Model {
    /// The probabilities that are not zero, less one for each row, the named parameters, and the emission's own
    /// parameters. Zeros are taken as structure.
    fn free_parameters(&self) -> usize {
        let process = self.process();
        let rows = (0..process.layout().chain_rows()).map(|row| process.row(row));
        let free = |row: &[f64]| row.iter().filter(|&&p| p > 0.0).count().saturating_sub(1);
        let own = if process.rules.law.is_some() { 0 } else { process.emission.free_parameters() };
        rows.map(free).sum::<usize>() + process.named.len() + own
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

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// [`Compare::assess`], with this scalar and these limits.
    pub fn assess(&self, sequences: &[impl Sequence<E::Observation>]) -> Result<Assessment> {
        let items = sequences.iter().flat_map(Sequence::items);
        let observations = items.filter_map(|item| item.clone().into()).count();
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

    /// [`Compare::divergence`], with this scalar and these limits for both models.
    pub fn divergence<M: Model<Emission: Emission<Observation = E::Observation>>>(
        &self,
        other: &M,
        length: usize,
        budget: usize,
        seed: u64,
    ) -> Result<Divergence> {
        if budget < 2 {
            return Err(Error::invalid("budget", "it must be at least 2"));
        }
        if self.log_acceptance(length)? == f64::NEG_INFINITY {
            return Err(Error::NothingAccepted { length });
        }
        let listed = enumerate(&self.process.emission, length, budget, &self.setup.limits)?;
        let is_exact = listed.is_some();
        let sequences = match listed {
            Some(all) => all,
            None => {
                self.sample(length, budget, seed)?.into_iter().map(|s| s.observations).collect()
            }
        };
        let scored = self.score_all(&sequences)?.into_iter().zip(&sequences);
        let (mine, sequences): (Vec<f64>, Vec<_>) = scored
            .filter(|(score, _)| score.log_likelihood.is_finite())
            .map(|(score, s)| {
                (score.log_likelihood, translate(&self.process.emission, other.emission(), s))
            })
            .unzip();
        let infinite = Divergence { value: f64::INFINITY, standard_error: None };
        let Some(sequences) = sequences.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(infinite);
        };
        let theirs = other.using::<S>().limits(self.setup.limits).score_all(&sequences)?;
        let ratios: Vec<f64> = mine.iter().zip(theirs).map(|(p, q)| p - q.log_likelihood).collect();
        if ratios.contains(&f64::INFINITY) {
            return Ok(infinite);
        }
        if is_exact {
            let value: f64 = mine.iter().zip(&ratios).map(|(p, ratio)| p.exp() * ratio).sum();
            return Ok(Divergence { value, standard_error: None });
        }
        let count = ratios.len() as f64;
        let value = ratios.iter().sum::<f64>() / count;
        let variance =
            ratios.iter().map(|ratio| (ratio - value).powi(2)).sum::<f64>() / (count - 1.0);
        Ok(Divergence { value, standard_error: Some((variance / count).sqrt()) })
    }
}

type Sequences<E> = Vec<Vec<<E as Emission>::Observation>>;

/// Every sequence of a length, if there are at most `budget`.
fn enumerate<E: Emission>(
    emission: &E,
    length: usize,
    budget: usize,
    limits: &Limits,
) -> Result<Option<Sequences<E>>> {
    let Some(symbols) = emission.alphabet().map(|alphabet| alphabet.names().len()) else {
        return Ok(None);
    };
    let count = u32::try_from(length).ok().and_then(|length| symbols.checked_pow(length));
    let Some(count) = count.filter(|&count| count <= budget) else { return Ok(None) };
    limits.allow_bytes(count as f64 * (length as f64 * 24.0 + 128.0))?;
    let sequence = |number: usize| {
        let digits = std::iter::successors(Some(number), |rest| Some(rest / symbols));
        digits.take(length).map(|rest| E::observation(rest % symbols)).collect()
    };
    Ok((0..count).map(sequence).collect())
}

/// A sequence of one family as one of another; `None` if that has no such observations.
fn translate<E: Emission, F: Emission<Observation = E::Observation>>(
    from: &E,
    to: &F,
    sequence: &[E::Observation],
) -> Option<Vec<E::Observation>> {
    let observation = |value: &E::Observation| match from.alphabet().zip(to.alphabet()) {
        Some((from, to)) => F::observation(to.index(from.names().get(E::symbol(value)?)?)?),
        None => to.admits(value).then(|| value.clone()),
    };
    sequence.iter().map(observation).collect()
}
