//! Scores, from two columns of the forward pass.

use std::collections::BTreeSet;

use super::Evaluator;
use super::corpus::Corpus;
use super::stage::Stage;
use super::weights::Detail;
use crate::scalar::arithmetic::Plain;
use crate::trellis::{Bundle, Keep, Store};
use crate::{Emission, Error, Result, Scalar, Sequence, parallel};

/// A sequence's two scores. Both are minus infinity if it is impossible.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// ln P(observations, accepted).
    pub log_joint: f64,
    /// ln P(observations | accepted, length): `log_joint` less `ln Z`.
    pub log_likelihood: f64,
}

/// The probability `mass * exp(offset)`.
#[derive(Clone)]
struct Joint<S> {
    mass: S,
    offset: f64,
}

impl<S: Scalar> Joint<S> {
    fn ln(&self) -> f64 {
        self.mass.ln() + self.offset
    }

    fn value(&self) -> Result<S> {
        let value = self.mass.times(&S::from_ln(self.offset));
        if value.is_lost() { Err(Error::Underflow { sequence: Some(0) }) } else { Ok(value) }
    }
}

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// The joint probability at each end, in the cheapest way that is sure to be right.
    fn joints(&self, bundle: &Bundle, store: &mut Store<f64>) -> Result<Vec<Joint<S>>> {
        let mut known: Vec<Option<Joint<S>>> = vec![None; bundle.ends.len()];
        if let Some(engine) = self.evaluator.tuned() {
            let all = self.first_proved(&engine, bundle, |job| {
                let proved = self.fast_forward(&engine, job, store, Keep::None)?;
                for (at, end) in bundle.ends.iter().enumerate().filter(|&(at, _)| proved[at]) {
                    let mass = S::from_scaled(store.totals[at].value());
                    known[at] = Some(Joint { mass, offset: job.offset(end) });
                }
                Ok(known.iter().all(Option::is_some).then_some(()))
            })?;
            if all.is_none() {
                for (known, _) in known.iter_mut().zip(self.possible(bundle)?).filter(|(_, is)| !is)
                {
                    *known = Some(Joint { mass: S::zero(), offset: 0.0 });
                }
            }
        }
        if known.iter().any(Option::is_none) {
            let (job, mut store) = (self.exact(bundle), Store::default());
            store.forward(&Plain::<S>::NEW, &job, Keep::None, &self.evaluator.limits)?;
            let is_suspect = |mass: &S| mass.is_zero() || mass.is_lost();
            let has_suspect = store.totals.iter().any(|total| is_suspect(&total.mass));
            let possible = if has_suspect { self.possible(bundle)? } else { Vec::new() };
            for (at, (end, total)) in bundle.ends.iter().zip(store.totals).enumerate() {
                let mass = match is_suspect(&total.mass) {
                    _ if known[at].is_some() => continue,
                    true if possible[at] => {
                        return Err(Error::Underflow { sequence: Some(end.id) });
                    }
                    true => S::zero(),
                    false => total.mass,
                };
                known[at] = Some(Joint { mass, offset: job.offset(end) });
            }
        }
        Ok(known.into_iter().flatten().collect())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn joints(&self, corpus: &Corpus<E::Observation>) -> Result<Vec<Joint<S>>> {
        let by_shard = parallel::try_map(&corpus.shards, |shard| {
            let stage = Stage::new(self, &shard.values)?;
            corpus.stores.lend(|store| {
                shard.bundles.iter().map(|bundle| stage.joints(bundle, store)).collect()
            })
        })?;
        Ok(corpus.in_order(by_shard, Joint { mass: S::one(), offset: 0.0 }))
    }

    fn joint_of(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Joint<S>> {
        let corpus = Corpus::new(self.machine, &[sequence], None, Detail::Narrow)?;
        Ok(self.joints(&corpus)?.remove(0))
    }

    /// `Z` at each of some ascending lengths.
    fn acceptances(&self, lengths: &[usize]) -> Result<Vec<Joint<S>>> {
        let longest = lengths.last().copied().unwrap_or_default();
        self.limits.allow_bytes(longest as f64 * size_of::<u32>() as f64)?;
        let corpus = Corpus::blank(self.machine, lengths.iter().map(|&t| (t, 1.0)).collect());
        self.joints(&corpus).map_err(|error| match error {
            Error::Underflow { .. } => Error::Underflow { sequence: None },
            error => error,
        })
    }

    /// `ln Z` at each of some ascending lengths.
    pub(crate) fn log_acceptances(&self, lengths: &[usize]) -> Result<Vec<f64>> {
        if self.is_stochastic() && lengths.last().is_none_or(|&t| self.machine.accepts_all(t)) {
            return Ok(vec![0.0; lengths.len()]);
        }
        Ok(self.acceptances(lengths)?.iter().map(Joint::ln).collect())
    }

    /// P(observations, accepted), in the scalar.
    pub fn joint(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<S> {
        self.joint_of(sequence)?.value()
    }

    /// `Z`, the probability that a run of `length` steps is accepted, in the scalar.
    pub fn acceptance(&self, length: usize) -> Result<S> {
        self.acceptances(&[length])?[0].value()
    }

    /// P(observations | accepted, length), in the scalar.
    pub fn likelihood(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<S> {
        let joint = self.joint(sequence)?;
        Ok(if joint.is_zero() { joint } else { joint / self.acceptance(sequence.items().len())? })
    }

    /// ln P(observations, accepted); minus infinity for an impossible sequence.
    pub fn log_joint(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<f64> {
        Ok(self.joint_of(sequence)?.ln())
    }

    /// `ln Z`, where `Z` is the probability that a run of `length` steps is accepted.
    pub fn log_acceptance(&self, length: usize) -> Result<f64> {
        Ok(self.log_acceptances(&[length])?[0])
    }

    /// ln P(observations | accepted, length); minus infinity for an impossible sequence. The
    /// likelihoods of all sequences of one length sum to 1, so this score compares models.
    pub fn log_likelihood(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<f64> {
        Ok(self.score_all(&[sequence])?[0].log_likelihood)
    }

    /// Both scores of each sequence.
    pub fn score_all(&self, sequences: &[impl Sequence<E::Observation>]) -> Result<Vec<Score>> {
        let corpus = Corpus::new(self.machine, sequences, None, Detail::Narrow)?;
        let log_joints: Vec<f64> = self.joints(&corpus)?.iter().map(Joint::ln).collect();
        let scored = || corpus.sequences.iter().map(|&(length, _)| length).zip(&log_joints);
        let mut lengths = BTreeSet::new();
        lengths.extend(scored().filter(|(_, ln)| ln.is_finite()).map(|(length, _)| length));
        let lengths = Vec::from_iter(lengths);
        let log_acceptances = self.log_acceptances(&lengths)?;
        let score = |(length, &log_joint): (usize, &f64)| {
            let log_acceptance =
                lengths.binary_search(&length).map_or(0.0, |at| log_acceptances[at]);
            Score { log_joint, log_likelihood: log_joint - log_acceptance }
        };
        Ok(scored().map(score).collect())
    }
}
