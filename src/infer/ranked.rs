//! The k best runs.
//!
//! A Viterbi cell is exactly the best that any run up to it can do. So walking back with the k best
//! endings so far, each judged with the cell that it has reached, loses none of the k best runs.

use super::batch::Batch;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::stage::Stage;
use super::widen::Cover;
use crate::scalar::is_built_in;
use crate::trellis::{
    Allowance, Backtrace, Bundle, Engine, Job, PLAIN_COST, Predecessor, Store, tie,
};
use crate::{Emission, Path, Result, Scalar, Sequence};

/// The end of a run, from some cell on.
#[derive(Clone)]
struct Ending {
    /// The cell. Its weight is how far the best run with this ending falls short of the best of all.
    cell: Predecessor<f64>,
    /// The index of the ending that this one extends, a step later.
    rest: usize,
}

/// Adds each possible way of extending ending number `rest`, which falls `short`.
fn extend<C: Scalar>(endings: &mut Vec<Ending>, cells: &[Predecessor<C>], rest: usize, short: f64) {
    let highest = cells.iter().map(|cell| cell.weight.ln()).fold(f64::NEG_INFINITY, f64::max);
    for &Predecessor { row, state, change, ref weight } in
        cells.iter().filter(|cell| cell.weight.ln().is_finite())
    {
        let loss = Some(highest - weight.ln()).filter(|&loss| loss > tie(highest)).unwrap_or(0.0);
        endings
            .push(Ending { cell: Predecessor { row, state, change, weight: short + loss }, rest });
    }
}

/// The indices of the endings from the best down. Those that tie stay in their order.
fn ranking(endings: &[Ending], tolerance: f64) -> Vec<usize> {
    let short = |index: &usize| endings[*index].cell.weight;
    let mut order: Vec<usize> = (0..endings.len()).collect();
    order.sort_by(|a, b| short(a).total_cmp(&short(b)));
    order.chunk_by_mut(|a, b| short(b) - short(a) <= tolerance).for_each(<[usize]>::sort_unstable);
    order
}

/// How far the last of `count` paths is under the best.
fn shortfall(paths: &[Path], count: usize) -> f64 {
    match (paths.first(), paths.get(count.saturating_sub(1))) {
        (Some(best), Some(last)) => best.log_probability - last.log_probability,
        (Some(_), None) => f64::INFINITY,
        (None, _) => 0.0,
    }
}

impl<S: Scalar> Stage<'_, S> {
    fn ranked<C: Scalar>(
        &self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        count: usize,
    ) -> Result<Vec<Path>> {
        let (store, mut allowance) = (&mut Store::default(), Allowance::BEST);
        loop {
            let paths = self.ranked_in(engine, job, store, count, allowance)?;
            // No run outside the window may come near the last of them. A wider window can only better that one.
            let needed = Allowance::BEST.0 - shortfall(&paths, count);
            if store.left_out <= needed {
                return Ok(paths);
            }
            // Too few runs ask for the whole band, and with jumps there is none.
            let is_endless = needed == f64::NEG_INFINITY && job.jumps.is_some();
            allowance = Allowance(if is_endless { 2.0 * store.left_out - 20.0 } else { needed });
        }
    }

    /// The best runs of a window that leaves out no more than the allowance.
    fn ranked_in<C: Scalar>(
        &self,
        engine: &impl Engine<Cell = C>,
        job: &Job<C>,
        store: &mut Store<C>,
        count: usize,
        allowance: Allowance,
    ) -> Result<Vec<Path>> {
        let (score, end) =
            (self.best_scores(engine, job, store, allowance)?[0], &job.bundle.ends[0]);
        if !score.is_finite() {
            return Err(self.explain(job.bundle, end));
        }
        let tolerance = tie(store.totals[0].mass.ln());
        let best = |endings: Vec<Ending>| {
            let mut kept = ranking(&endings, tolerance);
            kept.truncate(count);
            kept.sort_unstable();
            kept.into_iter().map(|index| endings[index].clone()).collect::<Vec<_>>()
        };
        // The endings from each time on, from the last time back to 0.
        let (mut layers, mut cells) = (Vec::<Vec<Ending>>::new(), Vec::new());
        store.trace(engine, job, |cursor| {
            if layers.is_empty() {
                let mut endings = Vec::new();
                cursor.endings(&mut cells);
                extend(&mut endings, &cells, 0, 0.0);
                layers.push(best(endings));
            }
            if cursor.time > 0 {
                let mut longer = Vec::new();
                for (rest, Ending { cell, .. }) in layers[layers.len() - 1].iter().enumerate() {
                    cursor.sources(cell.row, cell.state, &mut cells);
                    extend(&mut longer, &cells, rest, cell.weight);
                }
                layers.push(best(longer));
            }
        });
        let path = |mut index: usize| {
            let mut cells = Vec::new();
            for layer in layers.iter().rev() {
                cells.push(&layer[index].cell);
                index = layer[index].rest;
            }
            let mut backtrace =
                Backtrace::new(end.time, cells[end.time].row, cells[end.time].state);
            (1..=end.time).rev().for_each(|time| backtrace.step_back(time, cells[time - 1]));
            self.inference.path(backtrace, score - cells[0].weight)
        };
        Ok(ranking(&layers[end.time], tolerance).into_iter().map(path).collect())
    }
}

impl<S: Scalar> Inference<'_, S> {
    #[inline(never)]
    pub(crate) fn best_paths(&self, batch: &dyn Batch, count: usize) -> Result<Vec<Path>> {
        let ranked = |stage: &Stage<S>, bundle: &Bundle| {
            if const { is_built_in::<S>() } {
                stage.ranked(&self.max_product(), &stage.best(bundle)?, count)
            } else {
                stage.ranked(&self.own::<S, true>(), &stage.exact(bundle)?, count)
            }
        };
        let Some(shard) = batch.only_shard(self.process)? else {
            return Ok(vec![Path::default(); count.min(1)]);
        };
        self.widening(&shard, 0, |stage| {
            let (bundles, band) = (&shard.codes.bundles, shard.codes.bundles[0].band);
            let (length, branches) = (band.length as f64, (stage.cells() * band.changes()) as f64);
            let most = (count as f64).min((band.start + 1) as f64 * branches.powf(length + 1.0));
            self.limits.allow_bytes(
                most * (length + 2.0 * branches) * (size_of::<Ending>() + 16) as f64,
            )?;
            self.limits.allow_cells(PLAIN_COST * most * length * branches)?;
            if !stage.covers(bundles, Cover::Best, Allowance::ROUNDING)? {
                return Ok(None);
            }
            let paths = stage.centred(&bundles[0], ranked)?;
            let allowance = Allowance(Allowance::ROUNDING.0 - shortfall(&paths, count));
            Ok(stage.covers(bundles, Cover::Best, allowance)?.then_some(paths))
        })
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The `count` most probable accepted runs, from the best down, or all if there are fewer. Ties
    /// break as in [`viterbi`](Self::viterbi).
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if there is none.
    pub fn best_paths(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        count: usize,
    ) -> Result<Vec<Path>> {
        if count == 1 {
            return Ok(vec![self.viterbi(sequence)?]);
        }
        self.inference().best_paths(&self.batch(&[sequence], Detail::Narrow)?, count)
    }
}
