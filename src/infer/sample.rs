//! Drawing runs: a forward pass, and random walks back through it. No run is ever rejected.

use std::cell::RefCell;

use rand::Rng;

use super::stage::Stage;
use super::weights::Detail;
use super::{Evaluator, Path, proofs};
use crate::scalar::arithmetic::Plain;
use crate::trellis::{Bundle, Engine, Floored, Job, Keep, PLAIN_COST, Store, Trail, Way};
use crate::{Emission, Error, Result, Scalar, Sequence, random};

/// A run that a model drew. As a [`Sequence`] it is its observations, so samples can be scored or
/// fitted as they are.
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

fn draw<'a, C: Scalar>(ways: &'a [Way<C>], shares: &mut Vec<f64>, rng: &mut dyn Rng) -> &'a Way<C> {
    let highest = ways.iter().map(|way| &way.weight).filter(|weight| !weight.is_lost());
    let highest = highest.reduce(|a, b| if b > a { b } else { a }).unwrap_or(&ways[0].weight);
    shares.clear();
    shares.extend(ways.iter().map(|way| (way.weight.clone() / highest.clone()).value().max(0.0)));
    &ways[random::draw(shares.iter().copied(), rng)]
}

fn walk<C: Scalar>(
    engine: &impl Engine<Cell = C>,
    job: &Job<C>,
    store: &mut Store<C>,
    count: usize,
    rng: &mut dyn Rng,
) -> Vec<Trail> {
    let (mut trails, mut ways, mut shares) = (Vec::new(), Vec::new(), Vec::new());
    store.trace(engine, job, |cursor| {
        if cursor.time == job.bundle.band.length {
            cursor.endings(0, &mut ways);
            for _ in 0..count {
                let Way { level, state, .. } = *draw(&ways, &mut shares, rng);
                trails.push(Trail::new(cursor.time, level, state));
            }
        }
        for trail in trails.iter_mut().filter(|_| cursor.time > 0) {
            cursor.sources(0, trail.level, trail.state, &mut ways);
            trail.retreat(cursor.time, draw(&ways, &mut shares, rng));
        }
    });
    trails
}

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    fn draw_trails(&self, bundle: &Bundle, count: usize, rng: &mut dyn Rng) -> Result<Vec<Trail>> {
        let rng = RefCell::new(rng);
        let vector = |engine: &Floored, job: &Job<f64>| {
            let store = &mut Store::default();
            let proof = proofs::forward(engine, job, store, Keep::All, &self.evaluator.limits)?[0];
            Ok(proof.map(|proof| (walk(engine, job, store, count, *rng.borrow_mut()), proof)))
        };
        let exact = |stage: &Stage<E, S>, bundle: &Bundle| {
            let store = &mut Store::default();
            stage.exact_trellis(bundle, store)?;
            Ok(walk(&Plain::<S>::NEW, &stage.exact(bundle), store, count, *rng.borrow_mut()))
        };
        self.ladder(bundle, vector, || self.centred(bundle, exact))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn allow_paths(&self, length: usize, count: usize) -> Result<()> {
        let step = (2 * size_of::<usize>() + size_of::<E::Observation>()) as f64;
        self.limits.allow_bytes(count.max(1) as f64 * (length as f64 * step + 256.0))?;
        let cells = count as f64 * length as f64 * self.machine.layout.states as f64;
        self.limits.allow_cells(PLAIN_COST * cells)
    }

    /// Runs drawn from the posterior, with no `log_probability` yet.
    fn draw_paths(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        count: usize,
        rng: &mut dyn Rng,
    ) -> Result<Vec<Path>> {
        let trails = self.on_one(sequence, Detail::Narrow, |s, b| s.draw_trails(b, count, rng))?;
        let trails = trails.unwrap_or_else(|| vec![Trail::default(); count]);
        Ok(trails.into_iter().map(|t| Path::new(t, self.machine.layout.has_counter, 0.0)).collect())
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
        let mut paths = self.draw_paths(sequence, count, &mut random::generator(seed, 0))?;
        for path in &mut paths {
            path.log_probability = self.log_path_probability(sequence, path)?;
        }
        Ok(paths)
    }

    /// Draws `count` accepted runs of `length` steps, with their observations.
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
        let rng = &mut random::generator(seed, 0);
        let blank = vec![None::<E::Observation>; length];
        let paths = self.draw_paths(&blank, count, rng).map_err(|error| match error {
            Error::Impossible { .. } => Error::NothingAccepted { length },
            error => error,
        })?;
        let sample = |mut path: Path| {
            let observations: Vec<_> = (0..length).map(|at| self.emit(&path, at, rng)).collect();
            path.log_probability = self.log_path_probability(&observations, &path)?;
            Ok(Sample { observations, path })
        };
        paths.into_iter().map(sample).collect()
    }

    fn emit(&self, path: &Path, position: usize, rng: &mut dyn Rng) -> E::Observation {
        let (layout, state) = (self.machine.layout, path.states[position]);
        let value = |index: usize| self.parameter(index).value();
        let symbol = match path.step(position) {
            Some(taken) if layout.labels > 0 => {
                let mut transitions = taken.transitions(self.machine, None);
                let drawn = random::draw(transitions.clone().map(|(index, _)| value(index)), rng);
                transitions.nth(drawn).map(|(_, label)| label)
            }
            _ if layout.symbols > 0 => {
                let row = layout.emission(state, 0)..layout.emission(state + 1, 0);
                Some(random::draw(row.map(value), rng))
            }
            _ => None,
        };
        symbol.and_then(E::observation).unwrap_or_else(|| self.machine.emission.sample(state, rng))
    }
}
