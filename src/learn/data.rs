//! The training data, whole or in part, as problems to train on.

use std::ops::{Range, RangeInclusive};

use super::counts::Counts;
use super::emitted::Emitted;
use super::expect::Precision;
use super::part::{Excerpt, Stretches};
use super::problem::Problem;
use super::rounded::rounded;
use super::run::{Expect, TrainingProblem};
use super::settings::{Objective, Settings};
use super::supervised::Census;
use crate::emission::Observed;
use crate::infer::batch::Gaps;
use crate::infer::check::check_source;
use crate::infer::corpus::{Bound, Corpus};
use crate::infer::detail::{Detail, band};
use crate::infer::inference::Setup;
use crate::infer::source::{Outline, Outlines, Shared, shared};
use crate::law::Family;
use crate::{
    Emission, Error, Group, Limits, MaxCounter, Model, Path, Process, Result, Scalar, random,
};

/// No part is more of the work than this.
pub(super) const MOST_SHARE: f64 = 0.5;
/// About the levels that a step of a long sequence costs, on a window.
const WINDOW: f64 = 400.0;
/// The band cells that a part of the data may have for each step of its budget.
const CELLS_A_STEP: f64 = 50.0;

/// The E-step in some scalar, with a packed column of a number of levels in the range.
type Count<E> =
    fn(&Process<E>, &Corpus<E>, Limits, (Precision, RangeInclusive<usize>)) -> Result<Counts<E>>;

pub(super) struct Data<'a, E: Emission> {
    settings: &'a Settings,
    /// The given model, with its emission adapted to the data.
    pub template: Process<E>,
    pub sequences: Shared<'a, E>,
    /// The weight of each sequence.
    weights: Vec<f64>,
    /// All observations, where the emission has densities.
    pub observed: Observed<E::Observation>,
    /// The sequences that a search sees, if those are not the given ones.
    pub rounded: Option<Shared<'a, E>>,
    least_spread: f64,
    count: Count<E>,
    /// Refuses a corpus whose E-step is past the limits.
    allow: fn(&Process<E>, &Corpus<E>, Limits) -> Result<()>,
}

impl<'a, E: Emission + 'a> Data<'a, E> {
    /// The data of a fit that computes with `S`.
    pub fn new<S: Scalar>(
        settings: &'a Settings,
        model: &Process<E>,
        sequences: Shared<'a, E>,
    ) -> Result<Self> {
        settings.check()?;
        check_source(model, &*sequences, settings.weights.as_deref(), &mut |_| ())?;
        let data = Data {
            settings,
            template: model.clone(),
            weights: settings.weights.clone().unwrap_or_else(|| vec![1.0; sequences.count()]),
            sequences,
            observed: Observed::default(),
            rounded: None,
            least_spread: 0.0,
            count: |model, corpus, limits, (precision, levels)| {
                let mut setup = Setup::<S>::new(model, limits);
                setup.levels = levels;
                Ok(setup
                    .of(model)
                    .counts(&Bound { corpus, process: model }, precision)?
                    .of::<E>()
                    .to_scaled())
            },
            allow: |model, corpus, limits| {
                let setup = Setup::<S>::new(model, limits);
                setup.of(model).allow_counts(&Bound { corpus, process: model })?;
                setup.of(model).allow_evidence(corpus.most_observed(), None)
            },
        };
        data.adapted(model)
    }

    fn length(&self, id: usize) -> usize {
        self.sequences.outline(id).length
    }

    /// The sequences that have a weight.
    fn weighed(&self) -> impl Iterator<Item = usize> {
        (0..self.weights.len()).filter(|&id| self.weights[id] > 0.0)
    }

    fn adapted(mut self, model: &Process<E>) -> Result<Self> {
        if !self.weighed().any(|id| {
            self.sequences
                .items(id, 0..self.length(id))
                .flatten()
                .any(|own| !model.emission.is_blank(&own))
        }) {
            return Err(Error::NoData);
        }
        if model.layout().has_densities() {
            // They are held here and in the corpus, and a family may sort a copy.
            let steps: usize = (0..self.weights.len()).map(|id| self.length(id)).sum();
            self.settings
                .limits
                .allow_bytes(steps as f64 * (3 * size_of::<E::Observation>()) as f64)?;
            self.observed = self.gather(|length| 0..length, |_| ());
            self.least_spread = self.least_spread();
            self.template =
                model.with_values(&model.chain, &model.emission.adapt(&self.observed.values))?;
        }
        Ok(self)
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
            .reserve_exact(self.weighed().map(|id| positions(self.length(id)).len()).sum());
        for id in self.weighed() {
            let Outline { length, inputs, .. } = self.sequences.outline(id);
            for (position, item) in
                positions(length).zip(self.sequences.items(id, positions(length)))
            {
                if let Some(value) = item {
                    observed.push(
                        &self.template.emission,
                        value,
                        inputs.get(position).map_or(&[], Vec::as_slice),
                    );
                    note(self.weights[id]);
                }
            }
        }
        observed
    }

    /// Every row of inputs.
    pub fn rows(&self) -> Vec<&Vec<f64>> {
        (0..self.weights.len()).flat_map(|id| self.sequences.outline(id).inputs).collect()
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
        self.hidden(self.template.clone(), self.sequences.clone(), &self.weights, 1.0)
    }

    /// The data for a search, which may round its inputs.
    pub fn for_search(self) -> Self {
        Data { rounded: rounded(&self.template, &*self.sequences).map(shared), ..self }
    }

    /// The whole data with its inputs rounded, if they are. It is only climbed to near its top.
    pub fn rough(&self) -> Option<TrainingProblem<'a, E>> {
        let rough =
            self.hidden(self.template.clone(), self.rounded.clone()?, &self.weights, 1.0).ok()?;
        Some(TrainingProblem { least_gain: 100.0 * rough.least_gain, ..rough })
    }

    /// The whole data as a search sees it, for the template with a capacity.
    pub fn capped(&self, capacity: usize) -> Result<TrainingProblem<'a, E>> {
        self.hidden(
            self.template.with_capacity(capacity)?,
            self.searched().clone(),
            &self.weights,
            1.0,
        )
    }

    /// The sequences as a search sees them.
    fn searched(&self) -> &Shared<'a, E> {
        self.rounded.as_ref().unwrap_or(&self.sequences)
    }

    /// The whole data, where each sequence's path is known, with its starts.
    pub fn known(&self, paths: &[&Path]) -> Result<(TrainingProblem<'_, E>, Vec<Process<E>>)> {
        let census = Census::new(&self.template, &*self.sequences, paths, &self.weights)?;
        let Settings { restarts, seed, frozen_groups, .. } = self.settings;
        let count = if frozen_groups.contains(&Group::Emissions) { Some(1) } else { *restarts };
        let starts = census.starts(&self.template, count, *seed);
        let expect = Box::new(move |model: &Process<E>, _, _| census.counts(model));
        Ok((
            self.problem(expect, self.template.clone(), (&*self.sequences, &self.weights), 1.0)?,
            starts,
        ))
    }

    /// The summary of all observations, where the emission has densities.
    pub fn pooled(&self) -> Result<Emitted> {
        Emitted::new(&self.template, &self.observed, vec![1.0; self.observed.values.len()])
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
        let length = |id: usize| self.length(id);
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
        let join = |excerpt: &Excerpt| excerpt.join(&**self.searched());
        let (sequences, weights): (Vec<_>, Vec<f64>) =
            part.iter().map(|own| (join(own), own.weight)).unzip();
        Ok(Some((self.hidden(template, shared(sequences), &weights, share)?, cost)))
    }

    /// The problem of sequences whose paths are hidden.
    fn hidden(
        &self,
        template: Process<E>,
        sequences: Shared<'a, E>,
        weights: &[f64],
        share: f64,
    ) -> Result<TrainingProblem<'a, E>> {
        let (corpus, count, limits) = (
            Corpus::kept(&template, sequences.clone(), weights)?,
            self.count,
            self.settings.limits,
        );
        (self.allow)(&template, &corpus, limits)?;
        let expect = move |model: &Process<E>, precision, levels| {
            count(model, &corpus, limits, (precision, levels))
        };
        self.problem(Box::new(expect), template, (&*sequences, weights), share)
    }

    fn problem<'p>(
        &self,
        expect: Expect<'p, E>,
        template: Process<E>,
        (sequences, weights): (&dyn Outlines, &[f64]),
        share: f64,
    ) -> Result<TrainingProblem<'p, E>>
    where
        E: 'p,
    {
        let settings = self.settings;
        let lengths = (0..sequences.count()).map(|id| sequences.outline(id).length);
        let sizes: Vec<(usize, f64)> = lengths.zip(weights.iter().copied()).collect();
        let sizes = Counts::<E>::zero(&template, &sizes);
        let blanks = |share: f64| Gaps::like(&template, sequences, &|id| share * weights[id]);
        let problem = Problem::new(settings, &template, &sizes, &blanks)?;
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
