//! The search for a packed column that is wide enough.

use super::batch::{Batch, Shard};
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::packing::Packing;
use super::stage::Stage;
use crate::trellis::{Allowance, Bundle, Engine, Job, Keep, Rung, Store, left_out, proofs};
use crate::{Emission, Error, Known, Result, Scalar, Scaled, Sequence};

/// A column is not even tried if the levels outside may give an observation this many nats more than all inside.
const HOPELESS: f64 = 700.0;
/// The logarithm of a share that leaves a column, under which a wider one would lower the vector pass's bound by little.
const NEAR_FLOOR: f64 = -500.0;
/// A sequence that is impossible in continuous time on this many levels above the last zone is refused.
const AMPLE: usize = 96;

/// What a result needs of the levels that a packed column leaves out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cover {
    /// Their runs are negligible in the sum.
    Sum,
    /// Each of their runs is negligible beside the best.
    Best,
    /// There are none.
    All,
}

impl<S: Scalar> Inference<'_, S> {
    /// What `work` gives on the first of ever wider stages on which it gives anything. A model that is not packed has
    /// only one.
    pub(super) fn widening<R>(
        &self,
        shard: &Shard,
        least: usize,
        mut work: impl FnMut(Stage<S>) -> Result<Option<R>>,
    ) -> Result<R> {
        let mut found = None;
        self.widen_until(shard, least, &mut |stage| {
            found = work(stage)?;
            Ok(found.is_some())
        })?;
        found.ok_or(Error::Levels { most: *self.levels.end() })
    }

    fn widen_until(
        &self,
        shard: &Shard,
        least: usize,
        is_enough: &mut dyn FnMut(Stage<S>) -> Result<bool>,
    ) -> Result<()> {
        let (process, least) = (self.process, if self.may_narrow() { least } else { usize::MAX });
        let is_levelwise = process.rules.is_packed || process.structure().jump.is_some();
        if least == usize::MAX && is_levelwise && process.structure().top() == usize::MAX {
            let reason = "whole tables, `windows(false)`, a filter's tolerance of 0, parameters of your own and scalars of \
                          more digits than `f64` need every level, so this model needs a capacity, which one with jumps cannot have";
            return Err(Error::invalid("the counter has no top", reason));
        }
        let packed = process.rules.is_packed.then(|| {
            let least = least
                .max(*self.levels.start())
                .max(process.least_levels(shard.codes.inputs.highest_start));
            Packing::widening(process, least).map(|packing| packing.map(Some))
        });
        for packing in
            packed.into_iter().flatten().chain((!process.rules.is_packed).then_some(Ok(None)))
        {
            let packing = packing?;
            if packing.is_some_and(|packing| packing.levels > *self.levels.end()) {
                break;
            }
            let stage = Stage::new(*self, &*shard.observations, &shard.codes.inputs, packing)?;
            if !stage.is_hopeless(&shard.codes.bundles) && is_enough(stage)? {
                packing
                    .filter(|packing| packing.is_open)
                    .inspect(|_| self.rungs.insert(Rung::Windowed));
                break;
            }
        }
        Ok(())
    }

    /// Runs `work` on the stage of a shard.
    pub(crate) fn on_shard<R>(
        &self,
        shard: &Shard,
        cover: Cover,
        work: impl FnOnce(&Stage<S>) -> Result<R>,
    ) -> Result<R> {
        let mut work = Some(work);
        self.widening(shard, if cover == Cover::All { usize::MAX } else { 0 }, |stage| {
            if !stage.covers(&shard.codes.bundles, cover, Allowance::ROUNDING)? {
                return Ok(None);
            }
            work.take().map(|work| work(&stage)).transpose()
        })
    }

    /// Runs `work` on a batch of one sequence, if that has a shard.
    pub(super) fn on_one<R>(
        &self,
        (batch, cover): (&dyn Batch, Cover),
        work: impl FnOnce(&Stage<S>, &Bundle) -> Result<R>,
    ) -> Result<Option<R>> {
        let run = |shard: Shard| {
            self.on_shard(&shard, cover, |stage| work(stage, &shard.codes.bundles[0]))
        };
        batch.only_shard(self.process)?.map(run).transpose()
    }

    #[inline(never)]
    pub(crate) fn left_out(&self, batch: &dyn Batch) -> Result<f64> {
        let ln = self.on_one((batch, Cover::Sum), |stage, bundle| {
            let (engine, job, store) =
                (&self.own::<Scaled, false>(), &stage.scaled(bundle)?, &mut Store::default());
            self.ladder().forward(engine, job, store, Keep::None, Allowance::ROUNDING)?;
            Ok(store.left_out.max(left_out(engine, job, &bundle.ends[0])[0]))
        })?;
        Ok(ln.map_or(0.0, f64::exp))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The most that the runs which a sum over this sequence leaves out weigh, as a share of the rest. That bounds what
    /// `log_joint` is too low by, and what any posterior probability is off by, rounding aside. It is 0 if every level
    /// is computed, and is under 1e-18 or, with jumps, under the model's [tolerance](crate::Structure::tolerance).
    pub fn left_out(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<f64> {
        self.inference().left_out(&self.batch(&[sequence], Detail::Narrow)?)
    }
}

impl<S: Scalar> Stage<'_, S> {
    fn open(&self) -> Option<Packing> {
        self.packing().filter(|packing| packing.is_open)
    }

    /// Whether an observation or what is known plainly asks for more levels.
    pub(super) fn asks_for_more<'k>(&self, mut known: impl Iterator<Item = &'k Known>) -> bool {
        let Some(open) = self.open() else { return false };
        let is_far = |(code, &beyond): (usize, &f64)| {
            beyond
                > self.densities.logs.rows.row(code).fold(f64::NEG_INFINITY, |a, &b| a.max(b))
                    + HOPELESS
        };
        let top = self.process.structure().top();
        (1..).zip(&self.densities.beyond).any(is_far)
            || known.any(|known| (open.levels..=top).contains(&known.least_counter()))
    }

    fn is_hopeless(&self, bundles: &[Bundle]) -> bool {
        self.asks_for_more(bundles.iter().flat_map(|bundle| &bundle.masks).map(|mask| &mask.known))
    }

    /// Whether the runs that leave the column are proved to be within the allowance.
    pub(super) fn covers(
        &self,
        bundles: &[Bundle],
        cover: Cover,
        allowance: Allowance,
    ) -> Result<bool> {
        let Some(open) = self.open() else { return Ok(true) };
        for bundle in bundles {
            self.inference.allow_packed(bundle, open, Keep::None)?;
            let is_covered = match cover {
                Cover::Best => {
                    is_within(&self.inference.max_product(), &self.best(bundle)?, allowance)
                }
                _ => self.covers_sum(bundle, allowance)?,
            };
            if !is_covered {
                return self.check_possible(bundle).map(|()| false);
            }
        }
        Ok(true)
    }

    /// The vector pass bounds from above, and its floors are in the bound too. Where they may be all that keeps the
    /// bound up, it is found again with an exponent in every cell.
    fn covers_sum(&self, bundle: &Bundle, allowance: Allowance) -> Result<bool> {
        let (engine, job) = (&self.inference.vector(false), &self.fast(bundle)?);
        let unproved = bundle
            .ends
            .iter()
            .map(|end| left_out(engine, job, end))
            .find(|own| !is_under(own[0], allowance));
        let Some([_, most_leaving]) = unproved else { return Ok(true) };
        if most_leaving > NEAR_FLOOR && self.is_proved(bundle)? {
            return Ok(false);
        }
        Ok(is_within(&self.inference.own::<Scaled, false>(), &self.scaled(bundle)?, allowance))
    }

    /// In continuous time every level is in reach, so no bound shows that a sequence is impossible. One that has no run
    /// inside an ample column is refused, unless a column can have all levels.
    pub(super) fn refusal(&self, sequence: usize) -> Option<Error> {
        let (structure, levels) = (self.process.structure(), self.open()?.levels);
        let is_ample =
            structure.is_continuous && levels >= structure.last_zone().saturating_add(AMPLE);
        let reason = || {
            format!(
                "no run under counter {levels} explains it; to try higher ones, give a capacity"
            )
        };
        let is_endless = Packing::new(self.process, usize::MAX).is_err();
        (is_ample && is_endless).then(|| Error::invalid(format!("sequence {sequence}"), reason()))
    }

    fn check_possible(&self, bundle: &Bundle) -> Result<()> {
        if self.refusal(0).is_none() || self.is_proved(bundle)? {
            return Ok(());
        }
        let mut ends = bundle.ends.iter().zip(self.possible(bundle)?);
        ends.find(|(_, is_possible)| !is_possible)
            .and_then(|(end, _)| self.refusal(end.id))
            .map_or(Ok(()), Err)
    }

    /// Whether the vector pass finds the totals of the runs inside.
    fn is_proved(&self, bundle: &Bundle) -> Result<bool> {
        let (engine, ladder) = (&self.inference.vector(true), &self.inference.ladder());
        Ok(proofs::forward(engine, &self.fast(bundle)?, &mut Store::default(), Keep::None, ladder)?
            .is_some())
    }
}

fn is_within<G: Engine>(engine: &G, job: &Job<G::Cell>, allowance: Allowance) -> bool {
    job.bundle.ends.iter().all(|end| is_under(left_out(engine, job, end)[0], allowance))
}

/// A bound that is NaN is not.
fn is_under(bound: f64, allowance: Allowance) -> bool {
    bound <= allowance.0
}
