//! Scores, from two columns of the forward pass.

use std::cell::RefCell;
use std::sync::PoisonError;

use super::batch::{Batch, Gaps};
use super::cutting::Placed;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::packing::Sources;
use super::source::Outlines;
use super::stage::Stage;
use super::widen::Cover;
use crate::emission::blanked;
use crate::trellis::{Allowance, Bundle, End, Floored, Job, Keep, Proof, Rung, Store, proofs};
use crate::{Emission, Error, Result, Scalar, Sequence};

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
pub(crate) struct Joint<S> {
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

impl<S: Scalar> Stage<'_, S> {
    /// Adds the joint probability at each end.
    fn joints(
        &self,
        bundle: &Bundle,
        store: &mut Store<f64>,
        joints: &mut Vec<Joint<S>>,
    ) -> Result<()> {
        // An end keeps the first total that is proved, even if the others in its bundle have none.
        let masses: RefCell<Vec<Option<S>>> = RefCell::new(vec![None; bundle.ends.len()]);
        let vector = |engine: &Floored, job: &Job<f64>| {
            let dearest =
                proofs::forward(engine, job, store, Keep::None, &self.inference.ladder())?;
            let mut masses = masses.borrow_mut();
            for ((mass, total), proof) in masses.iter_mut().zip(&store.totals).zip(&store.proofs) {
                *mass = mass.take().or_else(|| proof.map(|_| S::from_scaled(total.value())));
            }
            let dearest = dearest.or_else(|| store.proofs.iter().flatten().max().copied());
            Ok(dearest.filter(|_| masses.iter().all(Option::is_some)).map(|proof| ((), proof)))
        };
        self.inference.ladder().climb(
            || self.fast(bundle),
            vector,
            || self.exact_masses(bundle, &mut masses.borrow_mut()),
        )?;
        for (end, mass) in bundle.ends.iter().zip(masses.into_inner()) {
            let mass = mass.unwrap_or_else(S::zero);
            let offset = if mass.is_zero() {
                0.0
            } else {
                bundle.offset(&self.densities.logs.offsets, end)?
            };
            joints.push(Joint { mass, offset });
        }
        Ok(())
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
        if self.inference.tuned().is_some() {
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

impl<S: Scalar> Inference<'_, S> {
    #[inline(never)]
    pub(crate) fn joints(&self, batch: &dyn Batch) -> Result<Vec<Joint<S>>> {
        self.allow(batch.plan().bundles(), Keep::None)?;
        let in_pieces = |end: &End| Ok(self.joint_in_pieces(batch, end)?.map(|joint| vec![joint]));
        let joints = batch.map(&in_pieces, &|shard| {
            self.on_shard(shard, Cover::Sum, |stage| {
                let mut joints = Vec::with_capacity(
                    shard.codes.bundles.iter().map(|bundle| bundle.ends.len()).sum(),
                );
                let add = |store: &mut _| {
                    shard
                        .codes
                        .bundles
                        .iter()
                        .try_for_each(|own| stage.joints(own, store, &mut joints))
                };
                batch.plan().stores.lend(add).map(|()| joints)
            })
        })?;
        Ok(batch.plan().in_order(joints, Joint { mass: self.process.stateless(), offset: 0.0 }))
    }

    fn joint_in_pieces(&self, batch: &dyn Batch, end: &End) -> Result<Option<Joint<S>>> {
        let Some(engine) = &self.for_pieces() else { return Ok(None) };
        let found =
            self.in_pieces::<(), _>((batch, end), false, Vec::new(), &|stage, all, _, joints| {
                let mut score = |placed: &Placed| {
                    let pieces = placed.pieces(stage, stage.fast(&placed.bundle)?);
                    Ok(batch.plan().stores.lend(|store| pieces.score(engine, store, joints)))
                };
                all.iter().map(&mut score).sum::<Result<Option<f64>>>()
            })?;
        let ln = found.map(|found| found.iter().sum::<f64>()).filter(|&ln| ln > f64::MIN);
        ln.inspect(|_| self.rungs.insert(Rung::Vector(Proof::Mixing)));
        Ok(ln.map(|offset| Joint { mass: S::one(), offset }))
    }

    /// `Z` at each of some ascending lengths.
    #[inline(never)]
    pub(crate) fn acceptances(&self, lengths: &[usize]) -> Result<Vec<Joint<S>>> {
        if self.process.structure().inputs > 0 {
            return Err(Error::invalid(
                "Z",
                "it depends on the inputs; ask for the joint of a sequence of gaps that has them",
            ));
        }
        let longest = lengths.last().copied().unwrap_or_default();
        self.limits.allow_bytes(longest as f64 * size_of::<u32>() as f64)?;
        self.joints(&Gaps::of_sizes(self.process, lengths.iter().map(|&t| (t, 1.0)).collect())?)
            .map_err(|error| match error {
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

    pub(super) fn accepts_all(&self, mut lengths: impl Iterator<Item = usize>) -> bool {
        self.is_stochastic()
            && lengths.all(|length| self.process.keeps_under_limit(length))
            && *self.lowered.asks_nothing.get_or_init(|| self.process.asks_nothing())
    }

    #[inline(never)]
    pub(crate) fn scores(&self, batch: &dyn Batch, outlines: &dyn Outlines) -> Result<Vec<Score>> {
        let log_joints: Vec<f64> = self.joints(batch)?.iter().map(Joint::ln).collect();
        let scored = || batch.plan().sizes.iter().map(|&(length, _)| length).zip(&log_joints);
        if self.accepts_all(scored().map(|(length, _)| length)) {
            return Ok(log_joints.iter().map(|&log_joint| Score::new(log_joint, 0.0)).collect());
        }
        if self.process.structure().inputs > 0 {
            return Ok(log_joints
                .iter()
                .zip(self.joints(&Gaps::like(self.process, outlines, &|_| 1.0)?)?)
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

    #[inline(never)]
    pub(crate) fn log_acceptance(&self, length: usize) -> Result<f64> {
        if self.accepts_all([length].into_iter()) {
            return Ok(0.0);
        }
        let known = self
            .lowered
            .log_acceptances
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&length)
            .copied();
        known.map_or_else(|| Ok(self.log_acceptances(&[length])?[0]), Ok)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn joint_of(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Joint<S>> {
        let (process, inference) = (self.process(), self.inference());
        let brief = inference.lowered.fast.get().and_then(|weights| {
            self.briefly(sequence, |scratch| {
                let sources = Sources::new(process, None);
                scratch.weigh((process, sources), process.emission.table(), inference.instructions);
                scratch.total(process, weights, &inference.ladder())
            })
        });
        match brief {
            Some((mass, offset)) => Ok(Joint { mass: S::from_scaled(mass), offset }),
            None => Ok(inference.joints(&self.batch(&[sequence], Detail::Narrow)?)?.remove(0)),
        }
    }

    /// P(observations, accepted), in the scalar.
    pub fn joint(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<S> {
        self.joint_of(sequence)?.value()
    }

    /// `Z`, the probability that a run of `length` steps is accepted, in the scalar.
    pub fn acceptance(&self, length: usize) -> Result<S> {
        self.inference().acceptances(&[length])?[0].value()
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
        self.inference().log_acceptance(length)
    }

    /// ln P(observations | accepted, length); minus infinity for an impossible sequence. The
    /// likelihoods of all sequences of one length sum to 1, so this score compares models.
    pub fn log_likelihood(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<f64> {
        let (log_joint, length) = (self.log_joint(sequence)?, sequence.items().len());
        let log_acceptance = match self.process.structure().inputs {
            _ if !log_joint.is_finite() || self.inference().accepts_all([length].into_iter()) => {
                0.0
            }
            0 => self.log_acceptance(length)?,
            _ => self.log_joint(&blanked(sequence))?,
        };
        Ok(Score::new(log_joint, log_acceptance).log_likelihood)
    }

    /// Both scores of each sequence.
    pub fn score_all(&self, sequences: &[impl Sequence<E::Observation>]) -> Result<Vec<Score>> {
        let batch = self.batch(sequences, Detail::Narrow)?;
        self.inference().scores(&batch, &*batch.corpus.source)
    }
}
