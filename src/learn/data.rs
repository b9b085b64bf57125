//! The training data, whole or in part, as problems to train on.

use std::marker::PhantomData;

use super::counts::{Counts, Emitted};
use super::part::Stretches;
use super::problem::Problem;
use super::run::{Expect, TrainingProblem};
use super::settings::{Objective, Settings};
use super::supervised::path_counts;
use crate::infer::corpus::{Corpus, check};
use crate::infer::weights::{Detail, band};
use crate::{
    Emission, Error, FinalCounter, Infer, Machine, MaxCounter, Path, Result, Scalar, Sequence,
    random,
};

/// The band cells that a part of the data may have for each step of its budget.
const CELLS_A_STEP: f64 = 50.0;

pub(super) struct Data<'a, E: Emission, Q, S> {
    settings: &'a Settings,
    /// The given model, with its emission adapted to the data.
    pub template: Machine<E>,
    sequences: &'a [Q],
    /// The weight of each sequence.
    weights: Vec<f64>,
    /// All observations, where the emission has densities.
    pub observations: Vec<E::Observation>,
    scalar: PhantomData<S>,
}

impl<'a, E: Emission + 'a, Q: Sequence<E::Observation>, S: Scalar> Data<'a, E, Q, S> {
    pub fn new(settings: &'a Settings, model: &Machine<E>, sequences: &'a [Q]) -> Result<Self> {
        settings.check()?;
        check(&model.emission, sequences, settings.weights.as_deref())?;
        let weights = settings.weights.clone().unwrap_or_else(|| vec![1.0; sequences.len()]);
        let weighed = sequences.iter().zip(&weights).filter(|&(_, &weight)| weight > 0.0);
        let items = weighed.flat_map(|(sequence, _)| sequence.items());
        let mut present = items.filter_map(|item| item.clone().into()).peekable();
        if present.peek().is_none() {
            return Err(Error::NoData);
        }
        let (mut template, mut observations) = (model.clone(), Vec::new());
        if model.layout.has_densities() {
            // They are held here and in the corpus, and a family may sort a copy.
            let steps: usize = sequences.iter().map(|sequence| sequence.items().len()).sum();
            settings.limits.allow_bytes(steps as f64 * (3 * size_of::<E::Observation>()) as f64)?;
            observations.reserve_exact(steps);
            observations.extend(present);
            template = model.with_values(&model.chain, &model.emission.adapt(&observations))?;
        }
        Ok(Data { settings, template, sequences, weights, observations, scalar: PhantomData })
    }

    pub fn whole(&self) -> Result<TrainingProblem<'a, E>> {
        self.hidden(self.template.clone(), self.sequences, &self.weights, 1.0)
    }

    /// The whole data, where each sequence's path is known.
    pub fn known(&'a self, paths: &'a [&Path]) -> Result<TrainingProblem<'a, E>> {
        let (sequences, weights) = (self.sequences, &self.weights);
        let expect = move |model: &Machine<E>, _| path_counts(model, sequences, paths, weights);
        self.problem(Box::new(expect), self.template.clone(), sequences, weights, 1.0)
    }

    /// The summary of all observations, where the emission has densities.
    pub fn pooled(&self) -> Emitted {
        let weights = self.observations.iter().map(|_| 1.0);
        Emitted::new(&self.template.emission, &self.observations, weights)
    }

    /// What each state emits if every sequence passes through the states in order, at an even pace.
    pub fn segments(&self) -> Vec<Emitted> {
        let states = self.template.layout.states;
        let segment = |state: usize| {
            let (mut observations, mut weights) = (Vec::new(), Vec::new());
            for (sequence, &weight) in self.sequences.iter().zip(&self.weights) {
                let (items, border) =
                    (sequence.items(), |q: usize| sequence.items().len() * q / states);
                let items = &items[border(state)..border(state + 1)];
                observations.extend(items.iter().filter_map(|item| item.clone().into()));
                weights.resize(observations.len(), weight);
            }
            Emitted::new(&self.template.emission, &observations, weights.into_iter())
        };
        (0..states).map(segment).collect()
    }

    /// A part of the data that costs at least as much as `steps` steps of a narrow band, with that cost;
    /// `None` if it is over half the work of the whole.
    pub fn part(&self, steps: f64) -> Result<Option<(TrainingProblem<'a, E>, f64)>> {
        let cells = |length: usize| band(&self.template, length, Detail::Narrow).area();
        let cost = |length: usize| (length as f64).max(cells(length) / CELLS_A_STEP);
        let length = |id: usize| self.sequences[id].items().len();
        let sizes = || (0..self.weights.len()).map(|id| (length(id), self.weights[id]));
        let rng = &mut random::generator(self.settings.seed, u64::MAX);
        let (part, cost) =
            Stretches::new(sizes(), self.template.layout.has_counter).part(steps, cost, rng);
        let whole: f64 = sizes().filter(|size| size.1 > 0.0).map(|size| cells(size.0)).sum();
        let share = part.iter().map(|excerpt| cells(excerpt.len())).sum::<f64>() / whole;
        if share > 0.5 || cost < steps {
            return Ok(None);
        }
        let mut template = self.template.clone();
        // Stretches of a sequence say nothing of how a run ends.
        if part.iter().any(|excerpt| excerpt.len() < length(excerpt.sequence)) {
            template.final_counter = FinalCounter::Any;
            template.finals.fill(true);
            template.max_counter = template.max_counter.filter(|&cap| cap != MaxCounter::Half);
        }
        let (sequences, weights): (Vec<_>, Vec<f64>) =
            part.iter().map(|e| (e.join(&self.sequences[e.sequence]), e.weight)).unzip();
        Ok(Some((self.hidden(template, &sequences, &weights, share)?, cost)))
    }

    /// The problem of sequences whose paths are hidden.
    fn hidden(
        &self,
        template: Machine<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<TrainingProblem<'a, E>> {
        let corpus = Corpus::new(&template, sequences, Some(weights), Detail::Narrow)?;
        let limits = self.settings.limits;
        template.using::<S>().limits(limits).allow_counts(&corpus)?;
        let expect = move |model: &Machine<E>, precision| {
            Ok(model.using::<S>().limits(limits).counts(&corpus, precision)?.to_scaled())
        };
        self.problem(Box::new(expect), template, sequences, weights, share)
    }

    fn problem(
        &self,
        expect: Expect<'a, E>,
        template: Machine<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<TrainingProblem<'a, E>> {
        let settings = self.settings;
        let lengths = sequences.iter().map(|sequence| sequence.items().len());
        let sizes: Vec<(usize, f64)> = lengths.zip(weights.iter().copied()).collect();
        let sizes = Counts::<E>::zero(template.layout, &sizes);
        Ok(TrainingProblem {
            expect,
            problem: Problem::new(settings, &template, &sizes)?,
            template,
            accelerates: settings.accelerates && settings.objective != Some(Objective::Joint),
            least_gain: settings.tolerance * sizes.steps(),
            share,
        })
    }
}
