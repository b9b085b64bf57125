//! Scores, from two columns of the forward pass.

use std::cell::RefCell;
use std::sync::PoisonError;

use super::corpus::Corpus;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::stage::Stage;
use super::widen::Cover;
use crate::emission::blanked;
use crate::trellis::{Allowance, Bundle, Floored, Job, Keep, Store, proofs};
use crate::{Emission, Error, Result, Scalar, Sequence, parallel};

/// A sequence's two scores. Both are minus infinity if it is impossible.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// ln P(observations, accepted).
    pub log_joint: f64,
    /// ln P(observations | accepted, length): `log_joint` less `ln Z`.
    pub log_likelihood: f64,
}

impl Score {
    fn new(log_joint: f64, log_acceptance: f64) -> Self {
        let log_likelihood =
            if log_joint.is_finite() { log_joint - log_acceptance } else { log_joint };
        Score { log_joint, log_likelihood }
    }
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
    /// The joint probability at each end.
    fn joints(&self, bundle: &Bundle, store: &mut Store<f64>) -> Result<Vec<Joint<S>>> {
        // An end keeps the first total that is proved, even if the others in its bundle have none.
        let masses: RefCell<Vec<Option<S>>> = RefCell::new(vec![None; bundle.ends.len()]);
        let vector = |engine: &Floored, job: &Job<f64>| {
            let proofs = proofs::forward(engine, job, store, Keep::None, &self.evaluator.ladder())?;
            let mut masses = masses.borrow_mut();
            for ((mass, total), proof) in masses.iter_mut().zip(&store.totals).zip(&proofs) {
                *mass = mass.take().or_else(|| proof.map(|_| S::from_scaled(total.value())));
            }
            let dearest = proofs.into_iter().flatten().max();
            Ok(dearest.filter(|_| masses.iter().all(Option::is_some)).map(|proof| ((), proof)))
        };
        self.evaluator.ladder().climb(
            || self.fast(bundle),
            vector,
            || self.exact_masses(bundle, &mut masses.borrow_mut()),
        )?;
        let mut joints = Vec::with_capacity(bundle.ends.len());
        for (end, mass) in bundle.ends.iter().zip(masses.into_inner()) {
            let mass = mass.unwrap_or_else(S::zero);
            let offset =
                if mass.is_zero() { 0.0 } else { bundle.offset(&self.densities.offsets, end)? };
            joints.push(Joint { mass, offset });
        }
        Ok(joints)
    }

    /// Fills in the masses that are not known yet.
    fn exact_masses(&self, bundle: &Bundle, masses: &mut [Option<S>]) -> Result<()> {
        let rule_out = |masses: &mut [Option<S>]| -> Result<()> {
            for (mass, is_possible) in masses.iter_mut().zip(self.possible(bundle)?) {
                *mass = mass.take().or_else(|| (!is_possible).then(S::zero));
            }
            Ok(())
        };
        // An impossible sequence has no proof, and is far cheaper to recognise than to sum.
        if self.evaluator.tuned().is_some() {
            rule_out(masses)?;
        }
        if masses.iter().all(Option::is_some) {
            return Ok(());
        }
        let mut store = Store::default();
        self.exact_forward(bundle, &mut store, Keep::None, Allowance::ROUNDING)?;
        for (mass, total) in masses.iter_mut().zip(store.totals) {
            *mass = mass.take().or(Some(total.mass).filter(|m| !m.is_zero() && !m.is_lost()));
        }
        if masses.iter().any(Option::is_none) {
            rule_out(masses)?;
        }
        let lost = masses.iter().position(Option::is_none);
        lost.map_or(Ok(()), |at| Err(self.out_of_range(&bundle.ends[at])))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn joints(&self, corpus: &Corpus<E::Observation>) -> Result<Vec<Joint<S>>> {
        self.allow(corpus.bundles(), Keep::None)?;
        let by_shard = parallel::try_map(&corpus.shards, |shard| {
            self.on_shard(shard, Cover::Sum, |stage| {
                corpus.stores.lend(|store| {
                    shard.bundles.iter().map(|bundle| stage.joints(bundle, store)).collect()
                })
            })
        })?;
        Ok(corpus.in_order(by_shard, Joint { mass: self.process.stateless(), offset: 0.0 }))
    }

    fn joint_of(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Joint<S>> {
        let corpus = Corpus::new(&self.process, &[sequence], None, Detail::Narrow)?;
        Ok(self.joints(&corpus)?.remove(0))
    }

    /// `Z` at each of some ascending lengths.
    fn acceptances(&self, lengths: &[usize]) -> Result<Vec<Joint<S>>> {
        if self.process.structure().inputs > 0 {
            return Err(Error::invalid(
                "Z",
                "it depends on the inputs; ask for the joint of a sequence of gaps that has them",
            ));
        }
        let longest = lengths.last().copied().unwrap_or_default();
        self.limits.allow_bytes(longest as f64 * size_of::<u32>() as f64)?;
        let corpus = Corpus::blank(&self.process, lengths.iter().map(|&t| (t, 1.0)).collect());
        self.joints(&corpus).map_err(|error| match error {
            Error::Underflow { .. } => Error::Underflow { sequence: None },
            error => error,
        })
    }

    /// `ln Z` at each of some ascending lengths.
    fn log_acceptances(&self, lengths: &[usize]) -> Result<Vec<f64>> {
        if lengths.is_empty() || self.accepts_all(lengths.iter().copied()) {
            return Ok(vec![0.0; lengths.len()]);
        }
        let known = || self.lowered.log_acceptances.lock().unwrap_or_else(PoisonError::into_inner);
        let new: Vec<usize> =
            lengths.iter().copied().filter(|length| !known().contains_key(length)).collect();
        if !new.is_empty() {
            let found = self.acceptances(&new)?;
            known().extend(new.into_iter().zip(found.iter().map(Joint::ln)));
        }
        Ok(lengths.iter().map(|length| known()[length]).collect())
    }

    pub(super) fn accepts_all(&self, lengths: impl Iterator<Item = usize>) -> bool {
        self.is_stochastic() && self.process.accepts_all(lengths)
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
        Ok(if joint.is_zero() { joint } else { joint / self.joint(&blanked(sequence))? })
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
        let corpus = Corpus::new(&self.process, sequences, None, Detail::Narrow)?;
        let log_joints: Vec<f64> = self.joints(&corpus)?.iter().map(Joint::ln).collect();
        let scored = || corpus.sequences.iter().map(|&(length, _)| length).zip(&log_joints);
        if self.process.structure().inputs > 0
            && !self.accepts_all(scored().map(|(length, _)| length))
        {
            let blanks: Vec<_> = sequences.iter().map(blanked).collect();
            let blanks =
                self.joints(&Corpus::new(&self.process, &blanks, None, Detail::Narrow)?)?;
            return Ok(log_joints
                .iter()
                .zip(blanks)
                .map(|(&ln, blank)| Score::new(ln, blank.ln()))
                .collect());
        }
        let mut lengths: Vec<usize> =
            scored().filter(|(_, ln)| ln.is_finite()).map(|(length, _)| length).collect();
        lengths.sort_unstable();
        lengths.dedup();
        let log_acceptances = self.log_acceptances(&lengths)?;
        let score = |(length, &log_joint): (usize, &f64)| {
            let log_acceptance =
                lengths.binary_search(&length).map_or(0.0, |at| log_acceptances[at]);
            Score::new(log_joint, log_acceptance)
        };
        Ok(scored().map(score).collect())
    }
}
