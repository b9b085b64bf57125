//! The training data, whole or in part, as problems to train on.

use std::marker::PhantomData;
use std::ops::Range;

use super::counts::Counts;
use super::emitted::Emitted;
use super::part::{Excerpt, Stretches};
use super::problem::Problem;
use super::rounded::{Copied, rounded};
use super::run::{Expect, TrainingProblem};
use super::settings::{Objective, Settings};
use super::supervised::path_counts;
use crate::emission::{Observed, blanked, inputs_at};
use crate::infer::check::check;
use crate::infer::corpus::Corpus;
use crate::infer::detail::{Detail, band};
use crate::law::Family;
use crate::{
    Emission, Error, Infer, MaxCounter, Model, Path, Process, Result, Scalar, Sequence, random,
};

/// No part is more of the work than this.
pub(super) const MOST_SHARE: f64 = 0.5;
/// About the levels that a step of a long sequence costs, on a window.
const WINDOW: f64 = 400.0;
/// The band cells that a part of the data may have for each step of its budget.
const CELLS_A_STEP: f64 = 50.0;

pub(super) struct Data<'a, E: Emission, Q, S> {
    settings: &'a Settings,
    /// The given model, with its emission adapted to the data.
    pub template: Process<E>,
    pub sequences: &'a [Q],
    /// The weight of each sequence.
    weights: Vec<f64>,
    /// All observations, where the emission has densities.
    pub observed: Observed<E::Observation>,
    /// The sequences that a search sees, if those are not the given ones.
    pub rounded: Option<Vec<Copied<E::Observation>>>,
    least_spread: f64,
    scalar: PhantomData<S>,
}

impl<'a, E: Emission + 'a, Q: Sequence<E::Observation>, S: Scalar> Data<'a, E, Q, S> {
    pub fn new(settings: &'a Settings, model: &Process<E>, sequences: &'a [Q]) -> Result<Self> {
        settings.check()?;
        check(model, sequences, settings.weights.as_deref())?;
        let weights = settings.weights.clone().unwrap_or_else(|| vec![1.0; sequences.len()]);
        let weighed = sequences.iter().zip(&weights).filter(|&(_, &weight)| weight > 0.0);
        if weighed
            .flat_map(|(sequence, _)| sequence.items())
            .all(|item| item.clone().into().is_none())
        {
            return Err(Error::NoData);
        }
        let (template, observed) = (model.clone(), Observed::default());
        let mut data = Data {
            settings,
            template,
            sequences,
            weights,
            observed,
            rounded: None,
            least_spread: 0.0,
            scalar: PhantomData,
        };
        if model.layout().has_densities() {
            // They are held here and in the corpus, and a family may sort a copy.
            let steps: usize = sequences.iter().map(|sequence| sequence.items().len()).sum();
            settings.limits.allow_bytes(steps as f64 * (3 * size_of::<E::Observation>()) as f64)?;
            data.observed = data.gather(|length| 0..length, |_| ());
            data.least_spread = data.least_spread();
            data.template =
                model.with_values(&model.chain, &model.emission.adapt(&data.observed.values))?;
        }
        Ok(data)
    }

    /// The observations at some positions of each sequence that has a weight. `note` is told the weight of each.
    pub fn gather(
        &self,
        positions: impl Fn(usize) -> Range<usize>,
        mut note: impl FnMut(f64),
    ) -> Observed<E::Observation> {
        let mut observed = Observed::default();
        observed
            .values
            .reserve_exact(self.sequences.iter().map(|s| positions(s.items().len()).len()).sum());
        for (sequence, &weight) in
            self.sequences.iter().zip(&self.weights).filter(|pair| *pair.1 > 0.0)
        {
            for position in positions(sequence.items().len()) {
                if let Some(value) = sequence.items()[position].clone().into() {
                    observed.push(&self.template.emission, value, inputs_at(sequence, position));
                    note(weight);
                }
            }
        }
        observed
    }

    /// Every row of inputs.
    pub fn rows(&self) -> Vec<&'a Vec<f64>> {
        self.sequences.iter().flat_map(Sequence::inputs).collect()
    }

    /// The deviation under which a normal law has collapsed onto equal values: far under their closest spacing, or near
    /// their rounding.
    fn least_spread(&self) -> f64 {
        let law = self.template.emission.law().filter(|law| law.first().family == Family::Normal);
        let mut values: Vec<f64> = law
            .iter()
            .flat_map(|law| self.observed.values.iter().filter_map(|value| (law.reading)(value, 0)))
            .collect();
        values.sort_unstable_by(f64::total_cmp);
        let gaps = values.windows(2).map(|pair| pair[1] - pair[0]).filter(|&gap| gap > 0.0);
        let middle = values.get(values.len() / 2).map_or(0.0, |value| value.abs());
        (1e-7 * gaps.reduce(f64::min).unwrap_or(1e-20)).max(1e-15 * middle)
    }

    pub fn whole(&self) -> Result<TrainingProblem<'a, E>> {
        self.hidden(self.template.clone(), self.sequences, &self.weights, 1.0)
    }

    /// The data for a search, which may round its inputs.
    pub fn for_search(self) -> Self {
        Data { rounded: rounded(&self.template, self.sequences), ..self }
    }

    /// The whole data with its inputs rounded, if they are. It is only climbed to near its top.
    pub fn rough(&self) -> Option<TrainingProblem<'a, E>> {
        let rough =
            self.hidden(self.template.clone(), self.rounded.as_ref()?, &self.weights, 1.0).ok()?;
        Some(TrainingProblem { least_gain: 100.0 * rough.least_gain, ..rough })
    }

    /// The whole data as a search sees it, for the template with a capacity.
    pub fn capped(&self, capacity: usize) -> Result<TrainingProblem<'a, E>> {
        let template = self.template.with_capacity(capacity)?;
        match &self.rounded {
            Some(rounded) => self.hidden(template, rounded, &self.weights, 1.0),
            None => self.hidden(template, self.sequences, &self.weights, 1.0),
        }
    }

    /// The whole data, where each sequence's path is known.
    pub fn known(&'a self, paths: &'a [&Path]) -> Result<TrainingProblem<'a, E>> {
        let (sequences, weights) = (self.sequences, &self.weights);
        let expect = move |model: &Process<E>, _, _| path_counts(model, sequences, paths, weights);
        self.problem(Box::new(expect), self.template.clone(), sequences, weights, 1.0)
    }

    /// The summary of all observations, where the emission has densities.
    pub fn pooled(&self) -> Result<Emitted> {
        Emitted::new(
            &self.template.emission,
            &self.observed,
            self.observed.values.iter().map(|_| 1.0),
        )
    }

    /// A part of the data that costs at least as much as `steps` steps of a narrow band, with that cost;
    /// `None` if it is over half the work of the whole.
    pub fn part(&self, steps: f64) -> Result<Option<(TrainingProblem<'a, E>, f64)>> {
        let cells = |length: usize| {
            band(&self.template, self.template.highest_start, length, Detail::Narrow)
                .area()
                .min(WINDOW * (length + 1) as f64)
        };
        let cost = |length: usize| (length as f64).max(cells(length) / CELLS_A_STEP);
        let length = |id: usize| self.sequences[id].items().len();
        let sizes = || (0..self.weights.len()).map(|id| (length(id), self.weights[id]));
        let rng = &mut random::generator(self.settings.seed, u64::MAX);
        let (part, cost) =
            Stretches::new(sizes(), self.template.structure()).part(steps, cost, rng);
        let whole: f64 = sizes().filter(|size| size.1 > 0.0).map(|size| cells(size.0)).sum();
        let share = part.iter().map(|excerpt| cells(excerpt.len())).sum::<f64>() / whole;
        if share > MOST_SHARE || cost < steps {
            return Ok(None);
        }
        let mut template = self.template.clone();
        // Stretches of a sequence say nothing of how a run ends.
        if part.iter().any(|excerpt| excerpt.len() < length(excerpt.sequence)) {
            template.ignores_ends = true;
            template.max_counter = template.max_counter.filter(|&cap| cap != MaxCounter::Half);
        }
        let join = |excerpt: &Excerpt| match &self.rounded {
            Some(rounded) => excerpt.join(&rounded[excerpt.sequence]),
            None => excerpt.join(&self.sequences[excerpt.sequence]),
        };
        let (sequences, weights): (Vec<_>, Vec<f64>) =
            part.iter().map(|own| (join(own), own.weight)).unzip();
        Ok(Some((self.hidden(template, &sequences, &weights, share)?, cost)))
    }

    /// The problem of sequences whose paths are hidden.
    fn hidden(
        &self,
        template: Process<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<TrainingProblem<'a, E>> {
        let corpus = Corpus::new(&template, sequences, Some(weights), Detail::Narrow)?;
        let limits = self.settings.limits;
        template.using::<S>().limits(limits).allow_counts(&corpus)?;
        let expect = move |model: &Process<E>, precision, levels| {
            let mut evaluator = model.using::<S>().limits(limits);
            evaluator.levels = levels;
            Ok(evaluator.counts(&corpus, precision)?.to_scaled())
        };
        self.problem(Box::new(expect), template, sequences, weights, share)
    }

    fn problem(
        &self,
        expect: Expect<'a, E>,
        template: Process<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<TrainingProblem<'a, E>> {
        let settings = self.settings;
        let lengths = sequences.iter().map(|sequence| sequence.items().len());
        let sizes: Vec<(usize, f64)> = lengths.zip(weights.iter().copied()).collect();
        let sizes = Counts::<E>::zero(&template, &sizes);
        let blanks = |share: f64| {
            let blanks: Vec<_> = sequences.iter().map(blanked).collect();
            let weights: Vec<f64> = weights.iter().map(|weight| share * weight).collect();
            Corpus::new(&template, &blanks, Some(&weights), Detail::Narrow)
        };
        let problem = Problem::new(settings, &template, &sizes, blanks)?;
        let is_papers = settings.objective == Some(Objective::Joint) && !problem.priors.any_free();
        Ok(TrainingProblem {
            expect,
            problem,
            template,
            accelerates: settings.accelerates && !is_papers,
            least_gain: settings.tolerance * sizes.steps(),
            least_spread: self.least_spread,
            share,
        })
    }
}
