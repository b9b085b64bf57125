//! Drawing runs under a condition: a forward pass, and random walks back through it. No run is ever rejected.

use std::cell::RefCell;

use rand::Rng;

use super::batch::Batch;
use super::check::check;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::simulate::Simulation;
use super::stage::Stage;
use super::widen::Cover;
use crate::emission::inputs_at;
use crate::model::Walker;
use crate::random::Urn;
use crate::trellis::{
    Allowance, Backtrace, Bundle, Engine, Floored, Job, Keep, PLAIN_COST, Predecessor, Store,
    proofs,
};
use crate::{Annotated, Emission, Error, Path, Result, Scalar, Sequence, random};

/// A run that a model drew. As a [`Sequence`] it is its observations, so samples can be scored or
/// fitted as they are.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let run = model.sample(20, 1, 0)?.remove(0);
/// assert_eq!(run.observations.len(), run.path.counters.len());
/// // It is a sequence too.
/// assert!(model.log_joint(&run)? >= run.path.log_probability);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Sample<T> {
    /// What it emitted.
    pub observations: Vec<T>,
    /// Its hidden states and counters.
    pub path: Path,
}

impl<T: Clone + Sync> Sequence<T> for Sample<T> {
    type Item = T;

    fn items(&self) -> &[T] {
        &self.observations
    }
}

fn draw<'a, C: Scalar>(
    cells: &'a [Predecessor<C>],
    shares: &mut Vec<f64>,
    rng: &mut dyn Rng,
) -> &'a Predecessor<C> {
    let highest = cells.iter().map(|cell| &cell.weight).filter(|weight| !weight.is_lost());
    let highest = highest.reduce(|a, b| if b > a { b } else { a }).unwrap_or(&cells[0].weight);
    shares.clear();
    shares
        .extend(cells.iter().map(|cell| (cell.weight.clone() / highest.clone()).value().max(0.0)));
    &cells[random::draw(shares.iter().copied(), rng)]
}

fn walk<C: Scalar>(
    engine: &impl Engine<Cell = C>,
    job: &Job<C>,
    store: &mut Store<C>,
    count: usize,
    rng: &mut dyn Rng,
) -> Vec<Backtrace> {
    let mut shares = Vec::new();
    store.walk_back(engine, job, count, |cells| draw(cells, &mut shares, rng))
}

impl<S: Scalar> Stage<'_, S> {
    fn draw_backtraces(
        &self,
        bundle: &Bundle,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<Backtrace>> {
        let rng = RefCell::new(rng);
        let vector = |engine: &Floored, job: &Job<f64>| {
            let store = &mut Store::default();
            let proof = proofs::forward(engine, job, store, Keep::All, &self.inference.ladder())?;
            Ok(proof.map(|proof| (walk(engine, job, store, count, *rng.borrow_mut()), proof)))
        };
        let exact = |stage: &Stage<S>, bundle: &Bundle| {
            let store = &mut Store::default();
            stage.exact_trellis(bundle, store, Allowance::ROUNDING)?;
            Ok(walk(
                &self.inference.own::<S, false>(),
                &stage.exact(bundle)?,
                store,
                count,
                *rng.borrow_mut(),
            ))
        };
        self.inference.ladder().climb(|| self.fast(bundle), vector, || self.centred(bundle, exact))
    }
}

impl<S: Scalar> Inference<'_, S> {
    /// Runs drawn from the posterior, with no `log_probability` yet.
    #[inline(never)]
    pub(crate) fn draw_paths(
        &self,
        batch: &dyn Batch,
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<Path>> {
        let backtraces =
            self.on_one((batch, Cover::Sum), |s, b| s.draw_backtraces(b, count, rng))?;
        let backtraces = backtraces.unwrap_or_else(|| vec![Backtrace::default(); count]);
        Ok(backtraces.into_iter().map(|t| self.path(t, 0.0)).collect())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn allow_paths(&self, length: usize, count: usize) -> Result<()> {
        let step = (2 * size_of::<usize>() + size_of::<E::Observation>()) as f64;
        self.setup.limits.allow_bytes(count.max(1) as f64 * (length as f64 * step + 256.0))?;
        let cells = count as f64 * length as f64 * self.process.structure().states as f64;
        self.setup.limits.allow_cells(PLAIN_COST * cells)
    }

    /// Draws `count` runs from the posterior over the accepted runs of a sequence.
    ///
    /// # Errors
    /// [`Error::Impossible`] if there are none.
    pub fn sample_paths(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        count: usize,
        seed: u64,
    ) -> Result<Vec<Path>> {
        self.allow_paths(sequence.items().len(), count)?;
        let mut paths = self.inference().draw_paths(
            &self.batch(&[sequence], Detail::Narrow)?,
            count,
            &mut random::generator(seed, 0),
        )?;
        let walker = &mut Walker::new(self.process());
        let scores = self.score_runs(walker, sequence, &Vec::from_iter(&paths))?;
        for (path, score) in paths.iter_mut().zip(scores) {
            path.log_probability = score + self.score_emissions(sequence, path)?;
        }
        Ok(paths)
    }

    /// Draws `count` accepted runs of `length` steps, with their observations. A model with inputs needs
    /// [`sample_with`](Self::sample_with).
    ///
    /// # Errors
    /// [`Error::NothingAccepted`] if no run of that length is accepted.
    pub fn sample(
        &self,
        length: usize,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Sample<E::Observation>>> {
        self.allow_paths(length, count)?;
        self.draw_samples(&vec![None; length], count, seed)
    }

    /// Draws `count` accepted runs with these inputs, a row for each step. Each sample keeps the inputs, so it
    /// can be scored or fitted as it is.
    ///
    /// # Errors
    /// [`Error::NothingAccepted`] if no run with those inputs is accepted.
    pub fn sample_with(
        &self,
        inputs: &[impl AsRef<[f64]>],
        count: usize,
        seed: u64,
    ) -> Result<Vec<Annotated<Sample<E::Observation>>>> {
        self.allow_paths(inputs.len().saturating_mul(3 + self.process.inputs()), count)?;
        let samples = self.draw_samples(
            &Annotated::new(vec![None; inputs.len()]).with_inputs(inputs),
            count,
            seed,
        )?;
        Ok(samples.into_iter().map(|sample| Annotated::new(sample).with_inputs(inputs)).collect())
    }

    fn draw_samples(
        &self,
        blank: &impl Sequence<E::Observation, Item = Option<E::Observation>>,
        count: usize,
        seed: u64,
    ) -> Result<Vec<Sample<E::Observation>>> {
        let (rng, length) = (&mut random::generator(seed, 0), blank.items().len());
        let walker = &mut Walker::new(self.process());
        let paths = if self.inference().accepts_all([length].into_iter())
            && !self.process.is_stateless(length)
        {
            // This checks the inputs, and the dynamics' zones with each row of them.
            self.batch(&[blank], Detail::Narrow)?.shard(0)?;
            let mut simulation = Simulation::new(self.process(), &self.setup.limits);
            (0..count).map(|_| simulation.run(walker, blank, rng)).collect::<Result<_>>()?
        } else {
            self.inference()
                .draw_paths(&self.batch(&[blank], Detail::Narrow)?, count, rng)
                .map_err(|error| match error {
                    Error::Impossible { .. } => Error::NothingAccepted { length },
                    error => error,
                })?
        };
        // Only steps that read symbols weigh differently once those are drawn.
        let has_labels = self.process.layout().labels > 0;
        let runs = if has_labels {
            Vec::new()
        } else {
            self.score_runs(walker, blank, &Vec::from_iter(&paths))?
        };
        let mut urns = Vec::from_iter((0..self.process.layout().emitters).map(|_| None));
        let sample = |(number, mut path): (usize, Path)| {
            let emit =
                |at: usize| self.emit((walker, &mut urns), &path, at, inputs_at(blank, at), rng);
            let observations = (0..length).map(emit).collect::<Result<Vec<_>>>()?;
            let annotated = Annotated::new(&observations).with_inputs(blank.inputs());
            check(&self.process, &[&annotated], None)?;
            let run = if has_labels {
                self.score_runs(walker, &annotated, &[&path])?[0]
            } else {
                runs[number]
            };
            path.log_probability = run + self.score_emissions(&annotated, &path)?;
            Ok(Sample { observations, path })
        };
        paths.into_iter().enumerate().map(sample).collect()
    }

    /// `urns` has one for each emitter that has drawn from the table.
    fn emit(
        &self,
        (walker, urns): (&mut Walker, &mut [Option<Urn>]),
        path: &Path,
        position: usize,
        inputs: &[f64],
        rng: &mut dyn Rng,
    ) -> Result<E::Observation> {
        let (process, layout) = (self.process(), self.process.layout());
        let emitter = process.rules.emitter(path.at(position));
        let symbol = match path.before(position) {
            Some(from) if layout.labels > 0 => {
                let (terms, taken) = walker.step(from, path.at(position), None, inputs)?;
                let weights = taken
                    .iter()
                    .map(|term| terms.weight(term, |at| self.inference().scaled_parameter(at)));
                let total = crate::scalar::sum(weights.clone());
                let drawn = random::draw(weights.map(|weight| (weight / total).value()), rng);
                taken.get(drawn).and_then(|term| term.symbol)
            }
            _ if layout.symbols > 0 => {
                let row = layout.emission(emitter, 0)..layout.emission(emitter + 1, 0);
                Some(
                    urns[emitter]
                        .get_or_insert_with(|| {
                            Urn::new(row.map(|index| self.inference().float_parameter(index)))
                        })
                        .draw(rng),
                )
            }
            _ => None,
        };
        match symbol.and_then(E::observation) {
            Some(observation) => Ok(observation),
            None => Ok(process.family_at(path.at(position), inputs)?.sample(emitter, rng)),
        }
    }
}
