//! The training data, whole or sampled, as slopes to climb.

use std::marker::PhantomData;

use rand::seq::SliceRandom;

use super::climb::{Expect, Slope};
use super::fit::Settings;
use super::problem::Problem;
use super::{Counts, Objective};
use crate::infer::corpus::{Corpus, check};
use crate::infer::weights::Detail;
use crate::{Emission, Error, Infer, Machine, Result, Scalar, Sequence, random};

pub(super) struct Data<'a, E: Emission, Q, S> {
    settings: &'a Settings,
    /// The given model, with its emission adapted to the data.
    pub template: Machine<E>,
    sequences: &'a [Q],
    /// The weight of each sequence.
    pub weights: Vec<f64>,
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

    /// The steps of all sequences that have a weight.
    pub fn steps(&self) -> usize {
        let weighed = self.sequences.iter().zip(&self.weights).filter(|&(_, &weight)| weight > 0.0);
        weighed.map(|(sequence, _)| sequence.items().len()).sum()
    }

    pub fn whole(&self) -> Result<Slope<'a, E>> {
        self.hidden(&self.weights, 1.0)
    }

    /// A random part of the sequences with at least `steps` steps. A larger part contains a smaller.
    pub fn part(&self, steps: usize) -> Result<Slope<'a, E>> {
        let mut order: Vec<usize> =
            (0..self.weights.len()).filter(|&id| self.weights[id] > 0.0).collect();
        order.shuffle(&mut random::generator(self.settings.seed, u64::MAX));
        let (mut weights, mut taken) = (vec![0.0; self.weights.len()], 0);
        for id in order {
            if taken < steps {
                weights[id] = self.weights[id];
                taken += self.sequences[id].items().len();
            }
        }
        self.hidden(&weights, taken as f64 / self.steps() as f64)
    }

    /// The slope of the sequences under these weights, whose paths are hidden.
    fn hidden(&self, weights: &[f64], share: f64) -> Result<Slope<'a, E>> {
        let corpus = Corpus::new(&self.template, self.sequences, Some(weights), Detail::Narrow)?;
        let limits = self.settings.limits;
        let expect = move |model: &Machine<E>, dormant: &mut _| {
            Ok(model.using::<S>().limits(limits).counts(&corpus, dormant)?.to_scaled())
        };
        self.slope(Box::new(expect), weights, share)
    }

    pub fn slope(
        &self,
        expect: Expect<'a, E>,
        weights: &[f64],
        share: f64,
    ) -> Result<Slope<'a, E>> {
        let settings = self.settings;
        let lengths = self.sequences.iter().map(|sequence| sequence.items().len());
        let sizes: Vec<(usize, f64)> = lengths.zip(weights.iter().copied()).collect();
        let sizes = Counts::<E>::zero(self.template.layout, &sizes);
        Ok(Slope {
            expect,
            problem: Problem::new(settings, &self.template, &sizes.lengths)?,
            accelerates: settings.accelerates && settings.objective != Some(Objective::Joint),
            least_gain: settings.tolerance * sizes.steps(),
            share,
        })
    }
}
