//! The training data, whole or sampled, as slopes to climb.

use std::marker::PhantomData;

use rand::seq::SliceRandom;

use super::climb::{Expect, Slope};
use super::fit::Settings;
use super::problem::Problem;
use super::supervised::path_counts;
use super::{Counts, Objective};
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
            observations.extend(present);
            template = model.with_values(&model.chain, &model.emission.adapt(&observations))?;
        }
        Ok(Data { settings, template, sequences, weights, observations, scalar: PhantomData })
    }

    pub fn whole(&self) -> Result<Slope<'a, E>> {
        self.hidden(self.template.clone(), self.sequences, &self.weights, 1.0)
    }

    /// The whole data, where each sequence's path is known.
    pub fn known(&'a self, paths: &'a [&Path]) -> Result<Slope<'a, E>> {
        let (sequences, weights) = (self.sequences, &self.weights);
        let expect =
            move |model: &Machine<E>, _: &mut _| path_counts(model, sequences, paths, weights);
        self.slope(Box::new(expect), self.template.clone(), sequences, weights, 1.0)
    }

    /// A random part of the data with about `steps` steps, or fewer if its band is wide; `None` if that
    /// is over half the work of the whole. A larger part contains a smaller.
    pub fn part(&self, steps: f64) -> Result<Option<Slope<'a, E>>> {
        let length = |id: usize| self.sequences[id].items().len();
        let cells = |length: usize| band(&self.template, length, Detail::Narrow).area();
        let cost = |length: usize| (length as f64).max(cells(length) / CELLS_A_STEP);
        let mut order: Vec<usize> =
            (0..self.weights.len()).filter(|&id| self.weights[id] > 0.0).collect();
        order.shuffle(&mut random::generator(self.settings.seed, u64::MAX));

        let (mut sequences, mut weights) =
            (vec![&[][..]; self.weights.len()], vec![0.0; self.weights.len()]);
        let (mut left, mut taken, mut template) = (steps, 0.0, self.template.clone());
        for &id in &order {
            if left <= 0.0 {
                break;
            }
            let mut kept = length(id);
            left -= cost(kept);
            if cost(kept) > 2.0 * steps {
                while cost(kept) > steps {
                    kept -= kept.div_ceil(16);
                }
                // The start of a sequence says nothing of how a run ends.
                template.final_counter = FinalCounter::Any;
                template.finals.fill(true);
                template.max_counter = template.max_counter.filter(|&cap| cap != MaxCounter::Half);
            }
            (sequences[id], weights[id]) = (&self.sequences[id].items()[..kept], self.weights[id]);
            taken += cells(kept);
        }
        let share = taken / order.iter().map(|&id| cells(length(id))).sum::<f64>();
        (share <= 0.5).then(|| self.hidden(template, &sequences, &weights, share)).transpose()
    }

    /// The slope of sequences whose paths are hidden.
    fn hidden(
        &self,
        template: Machine<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<Slope<'a, E>> {
        let corpus = Corpus::new(&template, sequences, Some(weights), Detail::Narrow)?;
        let limits = self.settings.limits;
        let expect = move |model: &Machine<E>, dormant: &mut _| {
            Ok(model.using::<S>().limits(limits).counts(&corpus, dormant)?.to_scaled())
        };
        self.slope(Box::new(expect), template, sequences, weights, share)
    }

    fn slope(
        &self,
        expect: Expect<'a, E>,
        template: Machine<E>,
        sequences: &[impl Sequence<E::Observation>],
        weights: &[f64],
        share: f64,
    ) -> Result<Slope<'a, E>> {
        let settings = self.settings;
        let lengths = sequences.iter().map(|sequence| sequence.items().len());
        let sizes: Vec<(usize, f64)> = lengths.zip(weights.iter().copied()).collect();
        let sizes = Counts::<E>::zero(template.layout, &sizes);
        Ok(Slope {
            expect,
            problem: Problem::new(settings, &template, &sizes.lengths)?,
            template,
            accelerates: settings.accelerates && settings.objective != Some(Objective::Joint),
            least_gain: settings.tolerance * sizes.steps(),
            share,
        })
    }
}
