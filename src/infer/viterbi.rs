//! The most probable run: the forward pass under max-product, and a walk back.

use super::batch::Batch;
use super::cutting::Placed;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::stage::Stage;
use super::widen::Cover;
use crate::scalar::{has_range, is_built_in};
use crate::trellis::{Allowance, Backtrace, Bundle, End, Engine, Job, Joints, Keep, Pool, Store};
use crate::{Emission, Log, Path, Result, Scalar, Sequence};

/// A piece whose best run pays more than this for its outliers is not decoded, as it may need centring.
const DEAREST: f64 = -1e6;

impl<S: Scalar> Stage<'_, S> {
    /// Writes the best run's states over a stretch. Gives their part of its log-probability, and the state before them.
    fn decode_pieces(
        &self,
        all: &[Placed],
        store: &mut Store<Log>,
        lists: &mut [&mut [usize]],
        joints: &mut Joints,
    ) -> Result<Option<(f64, usize)>> {
        let (engine, mut total, mut before) = (&self.inference.max_product(), 0.0, None);
        let least = if self.densities.is_deep { DEAREST } else { f64::MIN };
        for placed @ Placed { bundle, body, first } in all {
            let pieces = placed.pieces(self, self.best(bundle)?);
            let Some((ln, backtraces)) = pieces.decode(engine, store, least, joints) else {
                return Ok(None);
            };
            (total, before) = (total + ln, before.or(Some(backtraces[0].state)));
            for list in &mut *lists {
                for (states, backtrace) in list[*first..].chunks_mut(body.len()).zip(&backtraces) {
                    states.copy_from_slice(&backtrace.states[body.clone()]);
                }
            }
        }
        Ok(before.map(|before| (total, before)))
    }

    /// Runs the max-product pass, and gives the best run's log-probability at each end.
    pub(super) fn best_scores<C: Scalar>(
        &self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        store: &mut Store<C>,
        allowance: Allowance,
    ) -> Result<Vec<f64>> {
        self.inference.ladder().forward(engine, job, store, Keep::All, allowance)?;
        // Logarithms leave their range only under the furthest outliers.
        let may_be_lost = !has_range::<C>() || self.densities.is_deep;
        let mut scores = Vec::with_capacity(store.totals.len());
        for (at, (end, total)) in job.bundle.ends.iter().zip(&store.totals).enumerate() {
            let is_suspect = !total.mass.ln().is_finite() || total.mass.is_lost();
            if is_suspect && may_be_lost && self.possible(job.bundle)?[at] {
                return Err(self.out_of_range(end));
            }
            scores.push(if is_suspect {
                f64::NEG_INFINITY
            } else {
                total.mass.ln() + job.offset(end)?
            });
        }
        Ok(scores)
    }

    pub(super) fn decode<C: Scalar>(
        &self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        store: &mut Store<C>,
        allowance: Allowance,
    ) -> Result<Vec<Option<Path>>> {
        let scores = self.best_scores(engine, job, store, allowance)?;
        let backtraces = store.best_backtraces(engine, job);
        let path = |(backtrace, score): (Backtrace, f64)| {
            score.is_finite().then(|| self.inference.path(backtrace, score))
        };
        Ok(backtraces.into_iter().zip(scores).map(path).collect())
    }

    fn viterbi(&self, bundle: &Bundle, store: &mut Store<Log>) -> Result<Vec<Option<Path>>> {
        let mut decode = |stage: &Stage<S>, bundle: &Bundle| {
            let (inference, allowance) = (self.inference, Allowance::BEST);
            if const { is_built_in::<S>() } {
                stage.decode(&inference.max_product(), &stage.best(bundle)?, store, allowance)
            } else {
                stage.decode(
                    &inference.own::<S, true>(),
                    &stage.exact(bundle)?,
                    &mut Store::default(),
                    allowance,
                )
            }
        };
        let runs = decode(self, bundle)?;
        if self.is_off_centre(bundle, &runs) { self.on_centre(bundle, decode) } else { Ok(runs) }
    }
}

impl<S: Scalar> Inference<'_, S> {
    #[inline(never)]
    pub(crate) fn best_run(&self, batch: &dyn Batch) -> Result<Path> {
        if let Some(end) = batch.plan().only_long()
            && let Some(path) = self.viterbi_in_pieces(batch, end)?
        {
            return Ok(path);
        }
        let Some(shard) = batch.only_shard(self.process)? else { return Ok(Path::default()) };
        self.on_shard(&shard, Cover::Best, |stage| {
            let bundle = &shard.codes.bundles[0];
            let path = stage.viterbi(bundle, &mut Store::default())?.pop().flatten();
            path.ok_or_else(|| stage.explain(bundle, &bundle.ends[0]))
        })
    }

    fn viterbi_in_pieces(&self, batch: &dyn Batch, end: &End) -> Result<Option<Path>> {
        if !is_built_in::<S>() {
            return Ok(None);
        }
        self.limits.allow_bytes(end.time as f64 * size_of::<usize>() as f64)?;
        let (mut states, stores) = (vec![0; end.time], Pool::default());
        let found = self.in_pieces(
            (batch, end),
            true,
            vec![&mut states[..]],
            &|stage, all, lists, joints| {
                stores.lend(|store| stage.decode_pieces(all, store, lists, joints))
            },
        )?;
        Ok(found.and_then(|found| {
            let log_probability =
                Some(found.iter().map(|own| own.0).sum()).filter(|&ln| ln > f64::MIN)?;
            let start = (!self.process.structure().start_emits).then_some(found[0].1);
            Some(Path {
                log_probability,
                start,
                start_counter: 0,
                states,
                counters: vec![0; end.time],
            })
        }))
    }

    #[inline(never)]
    pub(crate) fn best_runs(&self, batch: &dyn Batch) -> Result<Vec<Option<Path>>> {
        self.allow(batch.plan().bundles(), Keep::All)?;
        let stores = Pool::default();
        let in_pieces =
            |end: &End| Ok(self.viterbi_in_pieces(batch, end)?.map(|path| vec![Some(path)]));
        let paths = batch.map(&in_pieces, &|shard| {
            self.on_shard(shard, Cover::Best, |stage| {
                let mut paths = Vec::with_capacity(
                    shard.codes.bundles.iter().map(|bundle| bundle.ends.len()).sum(),
                );
                for bundle in &shard.codes.bundles {
                    paths.append(&mut stores.lend(|store| stage.viterbi(bundle, store))?);
                }
                Ok(paths)
            })
        })?;
        Ok(batch
            .plan()
            .in_order(paths, (self.process.stateless::<f64>() > 0.0).then(Path::default)))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The most probable accepted run.
    ///
    /// Ties break in the same way on every scalar. Runs whose log-probabilities agree to 13 digits
    /// are compared from the end backwards, and the first to have a lower state, or else a lower
    /// counter, or else a lower move out of it, wins. Counters that nothing later can tell apart count as
    /// equal: in an `Hpoca` with no `max_counter` in reach, those of at least the number of steps left,
    /// and on a long sequence all those of a counter that has [risen for good](crate::Rung::Folded). In continuous
    /// time, or with a formula of the counter and no jumps, the lower counter comes before the lower state. Where a sequence
    /// runs in [pieces](crate::Rung::Pieces), the digits are those of a piece.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if there is none.
    pub fn viterbi(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Path> {
        let (process, inference) = (self.process(), self.inference());
        let brief = inference.lowered.best.get().and_then(|weights| {
            self.briefly(sequence, |scratch| {
                scratch.best_run(
                    (process, process.emission.table()),
                    (&inference.max_product(), weights),
                    &inference.ladder(),
                )
            })
        });
        match brief {
            Some((backtrace, ln)) => Ok(inference.path(backtrace, ln)),
            None => inference.best_run(&self.batch(&[sequence], Detail::Narrow)?),
        }
    }

    /// The most probable accepted run of each sequence; `None` for an impossible one.
    pub fn viterbi_all(
        &self,
        sequences: &[impl Sequence<E::Observation>],
    ) -> Result<Vec<Option<Path>>> {
        self.inference().best_runs(&self.batch(sequences, Detail::Narrow)?)
    }
}
