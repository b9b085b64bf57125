//! A mixture of distributions in each state.

use std::ops::Range;

use nalgebra::DMatrix;
use rand::Rng;

use super::alphabet::Alphabet;
use super::family::{Emission, Summary, have_same_zeros, pick, picked};
use super::grouping;
use super::parts::{self, Part};
use super::rows::{self, LEAST};
use crate::kernel::{STRIP, Strip, sum_logs};
use crate::{Error, Rank, Result, Row, random};

/// Each state draws one of its components, and emits from that. The components are the states of another family: with `k` to a
/// state, state `s` has those from `s k` on. A fit leaves each state's in ascending order.
///
/// ```
/// use hpoca::Mixture;
/// use hpoca::nalgebra::{self, dmatrix};
/// use hpoca::prelude::*;
///
/// // Two states, each with two peaks.
/// let peaks = Gaussian::new([0.0, 10.0, 5.0, 15.0], [1.0; 4])?;
/// let emission = Mixture::new(&dmatrix![0.5, 0.5; 0.3, 0.7], peaks)?;
/// let data = Hmm::new(&nalgebra::dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.1, 0.9], emission)?.sample(1000, 1, 0)?;
///
/// let template = Hmm::uniform(Mixture::uniform(2, Gaussian::standard(4)?)?)?;
/// let model = Fit::new().fit(&template, &data)?.model;
/// assert!((model.emission().components().means()[1] - 10.0).abs() < 0.3);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture<E> {
    /// The components of a state.
    size: usize,
    /// One for each component, and their logarithms.
    weights: Vec<f64>,
    logs: Vec<f64>,
    components: E,
}

impl<E: Emission> Mixture<E> {
    /// From a row of weights for each state, and a family with a state for each weight.
    ///
    /// # Errors
    /// If the sizes do not match, or a row is not a distribution. A [`Law`](crate::Law) is refused, as its named parameters belong
    /// to the model: give that more states.
    pub fn new(weights: &DMatrix<f64>, components: E) -> Result<Self> {
        Self::checked(weights.ncols(), weights.transpose().as_slice().to_vec(), components)
    }

    /// Deals the family's states out to `states` states, with even weights: the usual template for a fit.
    ///
    /// # Errors
    /// As for [`new`](Self::new), and unless each state gets as many.
    pub fn uniform(states: usize, components: E) -> Result<Self> {
        let (all, size) = (components.states(), components.states() / states.max(1));
        if states * size != all {
            let reason = format!("{all} components cannot be dealt evenly to {states} states");
            return Err(Error::invalid("the mixture", reason));
        }
        Self::checked(size, vec![1.0 / size as f64; all], components)
    }

    fn checked(size: usize, mut weights: Vec<f64>, components: E) -> Result<Self> {
        if size == 0 || components.law().is_some() || components.is_labels() {
            let reason = "it needs components, which are neither a `Law` nor `Labels`";
            return Err(Error::invalid("the mixture", reason));
        }
        Error::check_size("the list of components", weights.len(), components.states())?;
        for (state, row) in weights.chunks_mut(size).enumerate() {
            rows::check(Row::Emission(state), row, |at| format!("weights[{state}][{at}]"))?;
        }
        let logs = weights.iter().map(|weight| weight.ln()).collect();
        Ok(Mixture { size, weights, logs, components })
    }

    /// A row for each state.
    pub fn weights(&self) -> DMatrix<f64> {
        DMatrix::from_row_slice(self.states(), self.size, &self.weights)
    }

    /// The family of all components.
    pub fn components(&self) -> &E {
        &self.components
    }

    /// The same weights on as many other components.
    pub(super) fn with<F>(&self, components: F) -> Mixture<F> {
        Mixture {
            size: self.size,
            weights: self.weights.clone(),
            logs: self.logs.clone(),
            components,
        }
    }

    /// The components of a state; none if there is no such state.
    fn of(&self, state: usize) -> Range<usize> {
        if state < self.states() { state * self.size..(state + 1) * self.size } else { 0..0 }
    }

    /// `ln Σ weight exp(term)` over a state's components.
    fn sum(&self, state: usize, term: impl Fn(usize) -> f64) -> f64 {
        let (mut highest, mut sum) = (f64::NEG_INFINITY, 0.0);
        for ln in
            self.of(state).map(|at| self.logs[at] + term(at)).filter(|&ln| ln != f64::NEG_INFINITY)
        {
            (highest, sum) = match ln > highest {
                true => (ln, 1.0 + sum * (highest - ln).exp()),
                false => (highest, sum + (ln - highest).exp()),
            };
        }
        highest + f64::ln(sum)
    }

    fn packed(parts: &[Part<Vec<f64>>]) -> Vec<f64> {
        let first = |part: &Part<Vec<f64>>| part.share * part.statistics.first().unwrap_or(&0.0);
        parts::pack(parts.iter().map(first).sum(), parts)
    }
}

impl<E: Emission> Emission for Mixture<E> {
    type Observation = E::Observation;

    fn states(&self) -> usize {
        self.weights.len() / self.size
    }

    fn log_density(&self, state: usize, observation: &E::Observation) -> f64 {
        self.sum(state, |at| self.components.log_density(at, observation))
    }

    fn log_densities(&self, first: usize, observations: &[E::Observation], logs: &mut [Strip]) {
        let weights = &self.logs[self.of(first).start..];
        let mut terms = vec![[0.0; STRIP]; weights.len().min(logs.len() * self.size)];
        self.components.log_densities(self.of(first).start, observations, &mut terms);
        for ((terms, weights), logs) in
            terms.chunks_mut(self.size).zip(weights.chunks(self.size)).zip(logs)
        {
            sum_logs(terms, weights, logs);
        }
    }

    /// Each state's sum is measured from its own likeliest component.
    fn log_ratio(&self, state: usize, other: usize, observation: &E::Observation) -> f64 {
        let ratio = |a: usize, b: usize| self.components.log_ratio(a, b, observation);
        let [mine, theirs] = [state, other].map(|state| {
            let is_possible = |&at: &usize| {
                self.weights[at] > 0.0 && self.components.log_density(at, observation).is_finite()
            };
            let best = self
                .of(state)
                .filter(is_possible)
                .reduce(|a, b| if ratio(b, a) > 0.0 { b } else { a })?;
            Some((
                best,
                self.sum(state, |at| if self.weights[at] > 0.0 { ratio(at, best) } else { 0.0 }),
            ))
        });
        match mine.zip(theirs) {
            Some(((best, sum), (from, other_sum))) => ratio(best, from) + (sum - other_sum),
            None => self.log_density(state, observation) - self.log_density(other, observation),
        }
    }

    fn ranks(&self, state: usize, observation: &E::Observation) -> Result<Vec<Rank>> {
        pick(&self.weights[..self.states()], state)?;
        Rank::mixed(
            self.of(state)
                .map(|at| Ok((self.weights[at], self.components.ranks(at, observation)?))),
        )
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> E::Observation {
        let drawn = random::draw(self.weights[self.of(state)].iter().copied(), rng);
        self.components.sample(self.of(state).start + drawn, rng)
    }

    fn free_parameters(&self) -> usize {
        let weights = self.weights.iter().filter(|&&weight| weight > 0.0).count();
        weights - self.states() + self.components.free_parameters()
    }

    #[inline]
    fn admits(&self, observation: &E::Observation) -> bool {
        self.components.admits(observation)
    }

    fn is_blank(&self, observation: &E::Observation) -> bool {
        self.components.is_blank(observation)
    }

    fn inputs(&self) -> usize {
        self.components.inputs()
    }

    fn given(&self, inputs: &[f64]) -> Result<Self> {
        Self::checked(self.size, self.weights.clone(), self.components.given(inputs)?)
    }

    /// With no state to go by, each component has an even share of all.
    fn summarise(&self, observations: &[E::Observation], shares: &[f64]) -> Vec<f64> {
        let (all, share) =
            (self.components.summarise(observations, shares), 1.0 / self.size as f64);
        Self::packed(&Vec::from_iter((0..self.size).map(|_| Part {
            tag: 0,
            share,
            statistics: all.clone(),
        })))
    }

    fn summarise_states(
        &self,
        observations: &[E::Observation],
        shares: &[(usize, Vec<f64>)],
    ) -> Vec<Vec<f64>> {
        let all = || shares.iter().flat_map(|(state, _)| self.of(*state));
        let (first, end) = (all().min().unwrap_or(0), all().max().map_or(0, |last| last + 1));
        let (mut logs, mut terms) =
            (vec![[0.0; STRIP]; end - first], vec![[0.0; STRIP]; self.size]);
        let mut split =
            Vec::from_iter(all().map(|at| (at, Vec::with_capacity(observations.len()))));
        let known = || shares.iter().filter(|(state, _)| *state < self.states());
        for (start, observations) in (0..).step_by(STRIP).zip(observations.chunks(STRIP)) {
            self.components.log_densities(first, observations, &mut logs);
            for ((state, shares), split) in known().zip(split.chunks_mut(self.size)) {
                terms.copy_from_slice(&logs[self.of(*state).start - first..][..self.size]);
                sum_logs(&mut terms, &self.logs[self.of(*state)], &mut [0.0; STRIP]);
                let shares = shares.get(start..).unwrap_or_default();
                for ((_, split), term) in split.iter_mut().zip(&terms) {
                    split.extend(shares.iter().zip(term).map(|(share, part)| share * part));
                }
            }
        }
        let totals = Vec::from_iter(split.iter_mut().map(|(_, own)| parts::share_out(own)));
        let statistics = self.components.summarise_states(observations, &split);
        let parts = totals.into_iter().zip(statistics).map(|(share, statistics)| Part {
            tag: 0,
            share,
            statistics,
        });
        Vec::from_iter(parts).chunks(self.size).map(Self::packed).collect()
    }

    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        parts::blend(statistics, other, share, |_| E::blend);
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let (mut weights, mut own) = (self.weights.clone(), Vec::new());
        for (state, row) in weights.chunks_mut(self.size).enumerate() {
            let summary = summaries.get(state).and_then(Option::as_ref);
            own.extend((0..self.size).map(|at| parts::summary(summary, at)));
            let parts = summary.into_iter().flat_map(|summary| parts::unpack(&summary.statistics));
            for (weight, part) in row.iter_mut().zip(parts).filter(|(weight, _)| **weight > 0.0) {
                *weight = part.share.max(LEAST);
            }
            summary.inspect(|_| rows::normalise(row));
        }
        Self::checked(self.size, weights, self.components.refit(&own)?)
    }

    fn adapt(&self, observations: &[E::Observation]) -> Self {
        self.with(self.components.adapt(observations))
    }

    fn release(&self) -> Self {
        self.with(self.components.release())
    }

    fn restart(&self, observations: &[E::Observation], rng: &mut dyn Rng) -> Self {
        self.with(grouping::start(&self.components, self.size, observations, rng))
    }

    fn floored(&self) -> Vec<usize> {
        let mut states = Vec::from_iter(self.components.floored().iter().map(|at| at / self.size));
        states.dedup();
        states
    }

    fn peaks(&self, state: usize) -> Vec<(f64, f64)> {
        let of = |at: usize| {
            self.components
                .peaks(at)
                .into_iter()
                .map(move |(share, height)| (self.weights[at] * share, height))
        };
        self.of(state).flat_map(of).collect()
    }

    fn location(&self, state: usize) -> Option<f64> {
        self.of(state).map(|at| Some(self.weights[at] * self.components.location(at)?)).sum()
    }

    /// Each state's components come out in the order of their locations.
    fn reordered(&self, order: &[usize]) -> Option<Self> {
        let picking = |all: &[usize]| {
            let weights =
                picked(&self.weights, all).filter(|own| have_same_zeros(own, &self.weights))?;
            Self::checked(self.size, weights, self.components.reordered(all)?).ok()
        };
        let all = Vec::from_iter(order.iter().flat_map(|&state| self.of(state)));
        let (mut sorted, location) =
            (all.clone(), |&at: &usize| self.components.location(at).unwrap_or(0.0));
        for own in
            sorted.chunks_mut(self.size).filter(|own| own.iter().all(|&at| self.weights[at] > 0.0))
        {
            own.sort_by(|a, b| location(a).total_cmp(&location(b)));
        }
        picking(&sorted).or_else(|| picking(&all)).filter(|own| own.states() == order.len())
    }

    fn describe(&self, state: usize) -> Option<String> {
        let each: Option<Vec<_>> = self.of(state).map(|at| self.components.describe(at)).collect();
        Some(each?.join(" or "))
    }

    fn alphabet(&self) -> Option<&Alphabet> {
        self.components.alphabet()
    }

    fn symbol(observation: &E::Observation) -> Option<usize> {
        E::symbol(observation)
    }

    #[inline]
    fn key(&self, observation: &E::Observation) -> Option<usize> {
        self.components.key(observation)
    }

    fn observation(symbol: usize) -> Option<E::Observation> {
        E::observation(symbol)
    }
}
