//! The divergence of one model from another.

use crate::{Emission, Error, Evaluator, Infer, Limits, Model, Result, Scalar};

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

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// [`Compare::divergence`](crate::Compare::divergence), with this scalar and these limits for both models.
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
