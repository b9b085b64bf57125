//! The E-step.

use num_traits::Zero;

use super::counts::Counts;
use super::emitted::Emitted;
use super::tally::{Doubt, Passes, Tally};
use crate::infer::batch::Batch;
use crate::infer::check::check_stateless;
use crate::infer::corpus::{Bound, Corpus};
use crate::infer::detail::Detail;
use crate::infer::inference::Inference;
use crate::infer::source::shared;
use crate::infer::widen::Cover;
use crate::scalar::sum;
use crate::trellis::{Allowance, End, Keep, NEGLIGIBLE, Proof, Rung};
use crate::{Emission, Error, Evaluator, Result, Scalar, Sequence};

/// How far above its doubt a count must be for its digits to be trusted.
const CLEAR: f64 = 1e12;

/// The logarithm of the least share that a window of the vector pass can be proved to leave out.
const DEEPEST: f64 = -550.0;

/// What is asked of counts too small for the vector pass to resolve.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Precision {
    /// Each is right in its leading digits, and zero just where no accepted run uses the parameter.
    EveryCount,
    /// None is a false zero. A row of nothing but such counts has none, so that an update leaves it as it is.
    Update,
    /// Those of `EveryCount`. But where a window left out runs, the smallest digits can cost the whole band: then
    /// those of `Update`, with the zeros that are cheap to prove.
    FirstUpdate,
}

impl<S: Scalar> Counts<(), S> {
    /// The least of the counts that are positive, here or in `support`. An emitter with none may have any.
    fn least(&self, support: Option<&Self>) -> f64 {
        let emits = |&(q, _): &(usize, _)| support.is_none_or(|s| !s.emitted[q].weight.is_zero());
        let emitted = self.emitted.iter().enumerate().filter(emits).map(|(_, e)| e.weight.value());
        let values = self.values.iter().filter(|count| !count.is_zero()).map(S::value);
        values.chain(emitted).fold(f64::INFINITY, f64::min)
    }

    /// Zeroes the counts that are zero in `support`, and gives the least of the rest.
    fn restrict(&mut self, support: &Self) -> f64 {
        for (count, _) in self.values.iter_mut().zip(&support.values).filter(|(_, s)| s.is_zero()) {
            *count = S::zero();
        }
        self.least(Some(support))
    }

    fn clear_rows_under(&mut self, least: f64) {
        for (_, row) in self.layout.rows() {
            if sum(self.values[row.clone()].iter().cloned()).value() < least {
                self.values[row].fill(S::zero());
            }
        }
        for emitted in self.emitted.iter_mut().filter(|emitted| emitted.weight.value() < least) {
            *emitted = Emitted::NOTHING;
        }
    }
}

impl<S: Scalar> Inference<'_, S> {
    /// Refuses a batch whose E-step is past the limits.
    #[inline(never)]
    pub(crate) fn allow_counts(&self, batch: &dyn Batch) -> Result<()> {
        self.allow(batch.plan().bundles(), Keep::All)?;
        for (id, &(length, _)) in
            batch.plan().sizes.iter().enumerate().filter(|(_, size)| size.1 > 0.0)
        {
            check_stateless(self.process, id, length)?;
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn tally(
        &self,
        batch: &dyn Batch,
        passes: Passes,
    ) -> Result<(Counts<(), S>, Doubt)> {
        let in_pieces = |end: &End| {
            let Some(engine) =
                &self.for_pieces().filter(|_| passes == Passes::Ladder(Allowance::ROUNDING))
            else {
                return Ok(None);
            };
            let tallies = self.in_pieces::<(), _>(
                (batch, end),
                true,
                Vec::new(),
                &|stage, all, _, joints| {
                    batch
                        .plan()
                        .stores
                        .lend(|store| Tally::of_pieces((stage, engine), all, store, joints))
                },
            )?;
            Ok(tallies.inspect(|_| self.ladder().rungs.insert(Rung::Vector(Proof::Backward))))
        };
        let tallies = batch.map(&in_pieces, &|shard| {
            self.on_shard(shard, Cover::Sum, |stage| {
                batch
                    .plan()
                    .stores
                    .lend(|store| Ok(vec![Tally::new(stage, &shard.codes.bundles, store, passes)?]))
            })
        })?;
        let (mut counts, mut doubt) =
            (Counts::<(), S>::zero(self.process, &batch.plan().sizes), Doubt::default());
        for tally in tallies {
            for (index, count) in tally.chain.into_iter().enumerate().chain(tally.table) {
                counts.values[index] = count + counts.values[index].clone();
            }
            for (mine, other) in counts.emitted.iter_mut().zip(&tally.emitted) {
                mine.merge(other, self.process.emission.blender());
            }
            counts.slopes.merge(&tally.slopes);
            counts.levels = counts.levels.max(tally.levels);
            counts.log_joint += tally.log_joint;
            doubt.noise += tally.doubt.noise;
            doubt.left_out += tally.doubt.left_out;
        }
        if counts.values.iter().any(S::is_lost) {
            return Err(Error::Underflow { sequence: None });
        }
        Ok((counts, doubt))
    }

    #[inline(never)]
    pub(crate) fn counts(&self, batch: &dyn Batch, precision: Precision) -> Result<Counts<(), S>> {
        self.allow_counts(batch)?;
        let (mut counts, mut doubt) = self.tally(batch, Passes::Ladder(Allowance::ROUNDING))?;
        let is_clear = |least: f64, doubt: Doubt| least >= CLEAR * (doubt.noise + doubt.left_out);
        // With jumps there is no whole band to fall back on.
        if is_clear(counts.least(None), doubt) || self.process.structure().jump.is_some() {
            return Ok(counts);
        }
        let is_rough = match precision {
            Precision::EveryCount => false,
            Precision::Update => true,
            Precision::FirstUpdate => doubt.left_out > 0.0,
        };
        // Most counts that are all floors are exactly zero, which is far cheaper to show than digits are to find.
        let (mut least, mut rough) = (counts.least(None), None);
        if least < CLEAR * doubt.noise && precision != Precision::Update {
            least = counts.restrict(rough.insert(self.tally(batch, Passes::RoughSupport)?.0));
        }
        if is_rough && CLEAR * doubt.noise < NEGLIGIBLE * counts.steps() {
            counts.clear_rows_under(CLEAR * doubt.noise + CLEAR.sqrt() * doubt.left_out);
            return Ok(counts);
        }
        // Wider windows resolve the rest. With a tighter allowance no sequence is in pieces either, whose joints add to the noise.
        let mut allowance = Allowance::ROUNDING;
        let mut may_be_cut = batch.plan().parts.iter().any(|part| part.is_long);
        while !is_clear(least, doubt)
            && (doubt.left_out > doubt.noise || std::mem::take(&mut may_be_cut))
        {
            let enough = (least / CLEAR / counts.steps()).ln().min(allowance.0) - 5.0;
            allowance = if allowance.0 > DEEPEST {
                Allowance(enough.max(DEEPEST))
            } else {
                Allowance::NONE
            };
            (counts, doubt) = self.tally(batch, Passes::Ladder(allowance))?;
            least = match &rough {
                Some(rough) => counts.restrict(rough),
                None => counts.least(None),
            };
        }
        if is_clear(least, doubt)
            || is_clear(counts.restrict(&self.tally(batch, Passes::Support)?.0), doubt)
        {
            return Ok(counts);
        }
        Ok(self.tally(batch, Passes::Exact)?.0)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// How often the model is expected to have used each parameter on these sequences. A count is right
    /// in its leading digits however small it is, and zero only if no accepted run uses the parameter.
    ///
    /// # Errors
    /// [`Error::Impossible`] if a sequence has no accepted run.
    pub fn expected_counts(
        &self,
        sequences: &[impl Sequence<E::Observation>],
    ) -> Result<Counts<E, S>> {
        Ok(self
            .inference()
            .counts(&self.batch(sequences, Detail::Narrow)?, Precision::EveryCount)?
            .of())
    }

    /// [`expected_counts`](Self::expected_counts) of sequences that need not fit in memory together. It
    /// holds about a million observations at a time.
    ///
    /// # Errors
    /// [`Error::Impossible`] if a sequence has no accepted run.
    pub fn accumulate(
        &self,
        sequences: impl IntoIterator<Item: Sequence<E::Observation>>,
    ) -> Result<Counts<E, S>> {
        let (mut counts, mut first) = (Counts::zero(self.process(), &[]), 0);
        let mut sequences = sequences.into_iter().peekable();
        while sequences.peek().is_some() {
            let (mut batch, mut held) = (Vec::new(), 0);
            while let Some(sequence) = sequences.next_if(|_| held < 1 << 20) {
                held += 1 + sequence.items().len();
                batch.push(sequence);
            }
            counts
                .merge(&self.expected_counts(&batch).map_err(|error| error.counted_from(first))?)?;
            first += batch.len();
        }
        Ok(counts)
    }

    /// [`expected_counts`](Self::expected_counts) where a sequence of weight `k` counts as `k` copies.
    ///
    /// # Errors
    /// Also unless each sequence has a weight that is 0 or between 1e-100 and 1e100.
    pub fn weighted_counts(
        &self,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
    ) -> Result<Counts<E, S>> {
        let (process, inference) = (self.process(), self.inference());
        let corpus = Corpus::new(process, shared(sequences), Some(weights), Detail::Narrow)?;
        Ok(inference.counts(&Bound { corpus, process }, Precision::EveryCount)?.of())
    }
}
