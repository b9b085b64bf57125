//! The E-step.

use std::collections::HashSet;

use super::Counts;
use super::counts::Emitted;
use crate::infer::corpus::{Corpus, Shard};
use crate::infer::guard::{FLOOR, Smoothed};
use crate::infer::stage::Stage;
use crate::infer::weights::{Detail, meaning, table_of};
use crate::scalar::arithmetic::Quad;
use crate::scalar::sum;
use crate::trellis::{Block, Bundle, Floored, Job, Store, Sums};
use crate::{Emission, Error, Evaluator, Result, Row, Scalar, Scaled, Sequence, parallel};

/// How far above the floors' noise a row's count must be for its proportions to be trusted.
const CLEAR: f64 = 1e14;

/// Rows that an exact pass has found to be all but unvisited. While their counts stay in the noise,
/// a fit leaves them as they are instead of running that pass again.
pub(super) type Dormant = HashSet<Row>;

/// One shard's part of the counts.
struct Tally<S> {
    /// Of `initial` and the transitions.
    chain: Vec<S>,
    /// Of the emission table, by index in the layout.
    table: Vec<(usize, S)>,
    emitted: Vec<Emitted>,
    log_joint: f64,
    noise: f64,
}

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// Turns a pass's sums into counts. A sum that `noise` could account for is zero.
    fn collect<C: Scalar>(
        &self,
        job: &Job<C>,
        sums: &Sums<C>,
        noise: f64,
        convert: impl Fn(&C) -> S,
        tally: &mut Tally<S>,
    ) {
        let (machine, weights) = (self.evaluator.machine, job.weights);
        let (layout, states) = (machine.layout, machine.layout.states);
        let is_noise = |sum: &C, scale: f64| noise > 0.0 && sum.value() <= noise * scale;
        let mut count = |index: usize, sum: C| {
            let count = self.evaluator.parameter(index).times(&convert(&sum));
            // What underflows after a proved pass is far below what the proof ignores.
            if !(is_noise(&sum, 1.0) || noise > 0.0 && count.is_lost()) {
                tally.chain[index] = tally.chain[index].clone() + count;
            }
        };
        (0..states).for_each(|state| count(state, Quad::cell(&sums.start, state).clone()));
        for label in 0..layout.labels.max(1) {
            for &block in &Block::ALL[..weights.blocks] {
                let (when, step) = meaning(block);
                for from in 0..states {
                    let row = |table: usize| weights.row(&sums.transitions, table, block, from);
                    let tables = [Some(0), (layout.labels > 0).then(|| table_of(label))];
                    for to in 0..states {
                        let sums = tables.iter().flatten().map(|&t| Quad::cell(row(t), to).clone());
                        count(layout.transition(from, when, label, step, to), sum(sums));
                    }
                }
            }
        }

        let visits = sums.visits.chunks(weights.quads()).skip(1);
        for state in 0..states {
            let visits = visits.clone().map(|row| Quad::cell(row, state));
            if layout.symbols > 0 {
                for (code, visits) in (1..).zip(visits) {
                    let index = layout.emission(state, self.symbol(code));
                    let probability = machine.value(index);
                    if noise == 0.0 || (probability > 0.0 && !is_noise(visits, probability)) {
                        tally.table.push((index, convert(visits)));
                    }
                }
            } else if layout.has_densities() {
                let weights = visits.map(|v| if is_noise(v, 1.0) { C::zero() } else { v.clone() });
                let emitted = Emitted::new(&machine.emission, self.values, weights);
                tally.emitted[state].merge::<E>(&emitted);
            }
        }
    }

    fn collect_fast(&self, job: &Job<f64>, sums: &Sums<f64>, pass: Smoothed, tally: &mut Tally<S>) {
        tally.log_joint += pass.log_joint;
        tally.noise += pass.noise;
        self.collect(job, sums, pass.noise, |sum| S::from_value(*sum), tally);
    }

    /// Counts a bundle if it has a tilt and is proved under it, and tells whether it did.
    fn tally_tilted(
        &self,
        engine: &Floored,
        bundle: &Bundle,
        store: &mut Store<f64>,
        tally: &mut Tally<S>,
    ) -> Result<bool> {
        let Some(weights) = &self.tilted(engine, bundle)? else { return Ok(false) };
        let job = Job { weights, ..self.fast(bundle) };
        let mut sums = Sums::new(&job, FLOOR);
        let Some(pass) = self.fast_smooth(engine, &job, store, Some(&mut sums), None)? else {
            return Ok(false);
        };
        weights.apply_tilt(weights.tilt, &mut sums.transitions);
        self.collect_fast(&job, &sums, pass, tally);
        Ok(true)
    }

    fn tally(&self, bundles: &[Bundle], store: &mut Store<f64>, tuned: bool) -> Result<Tally<S>> {
        let layout = self.evaluator.machine.layout;
        let mut tally = Tally {
            chain: vec![S::zero(); layout.chain()],
            table: Vec::new(),
            emitted: vec![Emitted::NOTHING; layout.states],
            log_joint: 0.0,
            noise: 0.0,
        };
        let mut exact: Vec<&Bundle> = bundles.iter().collect();
        if let Some(engine) = self.evaluator.tuned().filter(|_| tuned) {
            let (job, mut fast) = (self.fast(&bundles[0]), Vec::new());
            for bundle in std::mem::take(&mut exact) {
                if !self.tally_tilted(&engine, bundle, store, &mut tally)? {
                    fast.push(bundle);
                }
            }
            // A bundle that is not proved spoils the sums, so the others run once more without it.
            while !fast.is_empty() {
                let (mut sums, unproved) = (Sums::new(&job, FLOOR), exact.len());
                let (mut log_joint, mut noise) = (0.0, 0.0);
                for bundle in std::mem::take(&mut fast) {
                    let job = self.fast(bundle);
                    match self.fast_smooth(&engine, &job, store, Some(&mut sums), None)? {
                        Some(smoothed) => {
                            (log_joint, noise) =
                                (log_joint + smoothed.log_joint, noise + smoothed.noise);
                            fast.push(bundle);
                        }
                        None => exact.push(bundle),
                    }
                }
                if exact.len() == unproved {
                    self.collect_fast(&job, &sums, Smoothed { log_joint, noise }, &mut tally);
                    break;
                }
            }
        }
        if let Some(first) = exact.first() {
            let (job, mut store) = (self.exact(first), Store::default());
            let mut sums = Sums::new(&job, S::zero());
            for bundle in exact {
                tally.log_joint +=
                    self.exact_smooth(bundle, &mut store, Some(&mut sums), None)?.log_joint;
            }
            if sums.visits.iter().flat_map(|quad| &quad.0).any(S::is_lost) {
                return Err(Error::Underflow { sequence: None });
            }
            self.collect(&job, &sums, 0.0, S::clone, &mut tally);
        }
        Ok(tally)
    }
}

impl<E: Emission, S: Scalar> Counts<E, S> {
    /// The rows of a model whose counts are not clear of `noise`.
    fn faint_rows(&self, model: &crate::Machine<E>, noise: f64) -> Vec<Row> {
        let is_faint = |total: Scaled| total.value() < noise * CLEAR;
        let rows = self.layout.rows().filter(|(_, row)| {
            is_faint(sum(self.values[row.clone()].iter().cloned()).to_scaled())
                && row.clone().any(|index| model.value(index) > 0.0)
        });
        let emitted =
            self.emitted.iter().enumerate().filter(|(_, emitted)| is_faint(emitted.weight));
        rows.map(|(name, _)| name).chain(emitted.map(|(state, _)| Row::Emission(state))).collect()
    }

    fn clear_rows(&mut self, rows: &[Row]) {
        for (_, row) in self.layout.rows().filter(|(name, _)| rows.contains(name)) {
            self.values[row].fill(S::zero());
        }
        for (state, emitted) in self.emitted.iter_mut().enumerate() {
            if rows.contains(&Row::Emission(state)) {
                *emitted = Emitted::NOTHING;
            }
        }
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The counts, and the most by which the floors changed any.
    pub(super) fn rough_counts(
        &self,
        corpus: &Corpus<E::Observation>,
        tuned: bool,
    ) -> Result<(Counts<E, S>, f64)> {
        let tallies = parallel::try_map(&corpus.shards, |Shard { values, bundles }| {
            let stage = Stage::new(self, values)?;
            corpus.stores.lend(|store| stage.tally(bundles, store, tuned))
        })?;
        let (mut counts, mut noise) =
            (Counts::<E, S>::zero(self.machine.layout, &corpus.sequences), 0.0);
        for tally in tallies {
            for (index, count) in tally.chain.into_iter().enumerate().chain(tally.table) {
                counts.values[index] = count + counts.values[index].clone();
            }
            for (mine, other) in counts.emitted.iter_mut().zip(&tally.emitted) {
                mine.merge::<E>(other);
            }
            counts.log_joint += tally.log_joint;
            noise += tally.noise;
        }
        if counts.values.iter().any(S::is_lost) {
            return Err(Error::Underflow { sequence: None });
        }
        Ok((counts, noise))
    }

    /// The counts, right in proportion even in a row that is hardly ever visited.
    pub(super) fn counts(
        &self,
        corpus: &Corpus<E::Observation>,
        dormant: &mut Dormant,
    ) -> Result<Counts<E, S>> {
        let (mut counts, noise) = self.rough_counts(corpus, true)?;
        let faint = counts.faint_rows(self.machine, noise);
        if faint.iter().all(|row| dormant.contains(row)) {
            counts.clear_rows(&faint);
            return Ok(counts);
        }
        dormant.extend(faint);
        Ok(self.rough_counts(corpus, false)?.0)
    }

    /// How often the model is expected to have used each parameter on these sequences.
    ///
    /// # Errors
    /// [`Error::Impossible`] if a sequence has no accepted run.
    pub fn expected_counts(
        &self,
        sequences: &[impl Sequence<E::Observation>],
    ) -> Result<Counts<E, S>> {
        let corpus = Corpus::new(self.machine, sequences, None, Detail::Narrow)?;
        self.counts(&corpus, &mut Dormant::new())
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
        let (mut counts, mut first) = (Counts::zero(self.machine.layout, &[]), 0);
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
        let corpus = Corpus::new(self.machine, sequences, Some(weights), Detail::Narrow)?;
        self.counts(&corpus, &mut Dormant::new())
    }
}
