//! The most probable run: the forward pass under max-product, and a walk back.

use super::corpus::Corpus;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::stage::Stage;
use super::widen::Cover;
use crate::scalar::{Tuning, has_range};
use crate::trellis::{Allowance, Backtrace, Bundle, Engine, Job, Keep, Plain, Pool, Store};
use crate::{Emission, Log, Path, Result, Scalar, Sequence, parallel};

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// Runs the max-product pass, and gives the best run's log-probability at each end.
    pub(super) fn best_scores<C: Scalar>(
        &self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        store: &mut Store<C>,
        allowance: Allowance,
    ) -> Result<Vec<f64>> {
        self.evaluator.ladder().forward(engine, job, store, Keep::All, allowance)?;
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
            score.is_finite().then(|| self.evaluator.path(backtrace, score))
        };
        Ok(backtraces.into_iter().zip(scores).map(path).collect())
    }

    fn viterbi(&self, bundle: &Bundle, store: &mut Store<Log>) -> Result<Vec<Option<Path>>> {
        let mut decode = |stage: &Stage<E, S>, bundle: &Bundle| match S::TUNING {
            Tuning::None => stage.decode(
                &Plain::<S, true>::NEW,
                &stage.exact(bundle)?,
                &mut Store::default(),
                Allowance::BEST,
            ),
            _ => stage.decode(
                &self.evaluator.max_product(),
                &stage.best(bundle)?,
                store,
                Allowance::BEST,
            ),
        };
        let runs = decode(self, bundle)?;
        if self.is_off_centre(bundle, &runs) { self.on_centre(bundle, decode) } else { Ok(runs) }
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
    /// time, or with a formula of the counter and no jumps, the lower counter comes before the lower state.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if there is none.
    pub fn viterbi(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Path> {
        let path = self.on_one(sequence, (Detail::Narrow, Cover::Best), |stage, bundle| {
            let path = stage.viterbi(bundle, &mut Store::default())?.pop().flatten();
            path.ok_or_else(|| stage.explain(bundle, &bundle.ends[0]))
        })?;
        Ok(path.unwrap_or_default())
    }

    /// The most probable accepted run of each sequence; `None` for an impossible one.
    pub fn viterbi_all(
        &self,
        sequences: &[impl Sequence<E::Observation>],
    ) -> Result<Vec<Option<Path>>> {
        let corpus = Corpus::new(&self.process, sequences, None, Detail::Narrow)?;
        self.allow(corpus.bundles(), Keep::All)?;
        let stores = Pool::default();
        let by_shard = parallel::try_map(&corpus.shards, |shard| {
            self.on_shard(shard, Cover::Best, |stage| {
                stores.lend(|store| shard.bundles.iter().map(|b| stage.viterbi(b, store)).collect())
            })
        })?;
        Ok(corpus.in_order(by_shard, (self.process.stateless::<f64>() > 0.0).then(Path::default)))
    }
}
