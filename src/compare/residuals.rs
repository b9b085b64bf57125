//! One-step pseudo-residuals.

use rand::RngExt;

use crate::emission::inputs_at;
use crate::infer::check::check;
use crate::law::normal_quantile;
use crate::{Emission, Error, Evaluator, Filter, Known, Rank, Result, Scalar, Sequence, random};

/// Where one number of the data lies in the model's forecast of it, given all earlier steps.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Residual {
    /// Its sequence.
    pub sequence: usize,
    /// Its step.
    pub position: usize,
    /// Which number of its observation it is, and the probabilities of a smaller, an equal and a greater one.
    pub rank: Rank,
    /// The probability of a smaller one, plus a random part of that of an equal one. If the model is right, these are uniform
    /// from 0 to 1, and those of different steps are independent.
    pub uniform: f64,
    /// The same as a standard normal score. It is infinite where a tail is under the range of `f64`, past about ±37.
    pub normal: f64,
}

/// The one-step pseudo-residuals of some sequences.
///
/// ```
/// use hpoca::nalgebra::{self, dmatrix, dvector};
/// use hpoca::prelude::*;
///
/// let truth = Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.2, 0.8], Poisson::new([2.0, 9.0])?)?;
/// let data = truth.sample(500, 1, 0)?;
/// assert!(truth.residuals(&data, 0)?.uniformity(0)? > 0.01);
///
/// let too_simple = Fit::new().fit(&Hmm::uniform(Poisson::standard(1)?)?, &data)?.model;
/// assert!(too_simple.residuals(&data, 0)?.uniformity(0)? < 1e-6);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Residuals {
    /// One for each number that is not missing, in order.
    pub all: Vec<Residual>,
}

impl Residuals {
    /// The p-value of Kolmogorov and Smirnov's test that one [reading's](Rank::reading) residuals are uniform; an observation of one
    /// number has only reading 0. It is approximate, and too kind where there are under about 100, or to a model that was fitted to the same data.
    ///
    /// # Errors
    /// If the reading has no residual.
    pub fn uniformity(&self, reading: usize) -> Result<f64> {
        let own = self.all.iter().filter(|own| own.rank.reading == reading);
        let mut values = Vec::from_iter(own.map(|own| own.uniform));
        values.sort_unstable_by(f64::total_cmp);
        let count = values.len() as f64;
        let gap =
            |(at, value): (usize, &f64)| (value - (at as f64 + 0.5) / count).abs() + 0.5 / count;
        let distance =
            values.iter().enumerate().map(gap).reduce(f64::max).ok_or_else(|| {
                Error::invalid(format!("reading {reading}"), "it has no residual")
            })?;
        let scaled = distance * (count.sqrt() + 0.12 + 0.11 / count.sqrt());
        let term = |k: i32| -2.0 * (-1f64).powi(k) * (-2.0 * (f64::from(k) * scaled).powi(2)).exp();
        // The series is slow where its sum is within 1e-12 of 1.
        Ok(if scaled < 0.2 { 1.0 } else { (1..=25).rev().map(term).sum() })
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// [`Compare::residuals`](crate::Compare::residuals), with this scalar and these limits.
    pub fn residuals(
        &self,
        sequences: &[impl Sequence<E::Observation>],
        seed: u64,
    ) -> Result<Residuals> {
        let (process, limits) = (self.process(), self.setup.limits);
        if !(process.structure().stops || process.asks_nothing()) {
            let reason = "a forecast knows nothing of how a run must end, so the model must accept any state and counter";
            return Err(Error::invalid("residuals", reason));
        }
        check(process, sequences, None)?;
        let (start, mut all) = (Filter::<E, S>::new(process)?.limits(limits), Vec::new());
        for (id, sequence) in sequences.iter().enumerate() {
            let (mut filter, rng) = (start.clone(), &mut random::generator(seed, id as u64));
            let mut known: Vec<Vec<Known>> = Vec::new();
            for (position, own) in sequence.known() {
                known.resize(known.len().max(position + 1), Vec::new());
                known[*position].push(own.clone());
            }
            for (position, item) in sequence.items().iter().enumerate() {
                let (value, inputs) = (item.clone().into(), inputs_at(sequence, position));
                let ranks = value.as_ref().map(|value| filter.ranks(value, inputs)).transpose();
                let known = known.get(position).map_or(&[][..], Vec::as_slice);
                let ranks =
                    ranks.and_then(|ranks| filter.push_with(value, inputs, known).map(|()| ranks));
                for rank in ranks.map_err(|error| error.counted_from(id))?.into_iter().flatten() {
                    let part: f64 = rng.sample(rand::distr::Open01);
                    let (low, high) =
                        (rank.below + part * rank.equal, rank.above + (1.0 - part) * rank.equal);
                    let (uniform, normal) = match low < high {
                        true => (low, -normal_quantile(low)),
                        false => (1.0 - high, normal_quantile(high)),
                    };
                    all.push(Residual { sequence: id, position, rank, uniform, normal });
                }
                limits.allow_bytes(size_of_val(&all[..]) as f64)?;
            }
        }
        Ok(Residuals { all })
    }
}
