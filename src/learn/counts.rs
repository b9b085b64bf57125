//! Expected counts: all that an update needs to know of the data.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::emitted::Emitted;
use crate::formula::{Named, Slopes};
use crate::model::{Layout, Silent};
use crate::{Categorical, Emission, Error, Parameter, Result, Scalar, Scaled};

/// How often a model is expected to have used each parameter on some sequences.
///
/// Counts of one model on separate data can be [merged](Self::merge), and
/// [`Fit::maximise`](crate::Fit::maximise) turns them into the next model.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let mut counts = model.evaluator().expected_counts(&[[0, 1, 1]])?;
/// counts.merge(&model.evaluator().expected_counts(&[[1, 1, 0]])?)?;
/// let next = Fit::new().maximise(&model, &counts)?;
/// assert!(next.evaluator().expected_counts(&[[0, 1, 1], [1, 1, 0]])?.log_joint() > counts.log_joint());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Counts<E = Categorical, S = Scaled> {
    pub(crate) layout: Layout,
    /// In the order of the layout.
    pub(crate) values: Vec<S>,
    /// For each emitter, where the emission has no table.
    pub(crate) emitted: Vec<Emitted>,
    /// The model's named parameters, and what the sequences say of them.
    pub(crate) named: Named,
    pub(crate) slopes: Slopes,
    /// The most levels that a packed column or a moving window had.
    pub(crate) levels: usize,
    /// The summed weight of the sequences of each length.
    pub(crate) lengths: BTreeMap<usize, f64>,
    /// How many sequences have a weight.
    pub(crate) members: u64,
    pub(crate) log_joint: f64,
    pub(crate) emission: PhantomData<fn() -> E>,
}

impl<E, S: Scalar> Counts<E, S> {
    /// No counts yet, for sequences of these lengths and weights.
    pub(crate) fn zero(model: &Silent, sequences: &[(usize, f64)]) -> Self {
        let (layout, mut lengths) = (model.layout(), BTreeMap::new());
        for run in sequences.chunk_by(|a, b| a.0 == b.0) {
            let weight: f64 = run.iter().map(|&(_, weight)| weight).sum();
            if weight > 0.0 {
                *lengths.entry(run[0].0).or_default() += weight;
            }
        }
        let emitted =
            vec![Emitted::NOTHING; if layout.has_densities() { layout.emitters } else { 0 }];
        let values = vec![S::zero(); layout.len()];
        let members = sequences.iter().filter(|&&(_, weight)| weight > 0.0).count() as u64;
        Counts {
            layout: layout.clone(),
            values,
            emitted,
            named: model.named.clone(),
            slopes: Slopes::zero(model.named.len()),
            levels: 0,
            lengths,
            members,
            log_joint: 0.0,
            emission: PhantomData,
        }
    }

    /// The summed length of the sequences, each times its weight.
    pub fn steps(&self) -> f64 {
        self.lengths.iter().map(|(&length, weight)| length as f64 * weight).sum()
    }

    /// The same counts, as those of a model with this emission.
    pub(crate) fn of<F>(self) -> Counts<F, S> {
        let Counts {
            layout,
            values,
            emitted,
            named,
            slopes,
            levels,
            lengths,
            members,
            log_joint,
            ..
        } = self;
        Counts {
            layout,
            values,
            emitted,
            named,
            slopes,
            levels,
            lengths,
            members,
            log_joint,
            emission: PhantomData,
        }
    }
}

impl<E: Emission, S: Scalar> Counts<E, S> {
    /// The expected number of uses of a parameter; `None` if the model has no such parameter.
    pub fn get(&self, parameter: Parameter) -> Option<S> {
        self.layout.index(parameter).map(|index| self.values[index].clone())
    }

    /// The derivative of [`log_joint`](Self::log_joint) in a named parameter: for a positive one in its logarithm, and for
    /// a probability in its logit. `None` if the model has no such parameter, or it is a real one that makes a rate or
    /// a probability exactly 0, where there is a derivative on one side only.
    pub fn gradient(&self, name: &str) -> Option<f64> {
        self.named.find(name).map(|index| self.slopes.gradient[index]).filter(|own| own.is_finite())
    }

    /// The summed `log_joint` of the sequences, each times its weight.
    pub fn log_joint(&self) -> f64 {
        self.log_joint
    }

    /// The summed weight of the sequences: their number, unless weights were given.
    pub fn sequences(&self) -> f64 {
        self.lengths.values().sum()
    }

    /// Adds the counts of the same model on other sequences.
    ///
    /// # Errors
    /// If they are of a model of another shape.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        other.check_layout(&self.layout)?;
        if self.named != other.named {
            return Err(Error::invalid(
                "counts",
                "they are of a model with other named parameters",
            ));
        }
        self.slopes.merge(&other.slopes);
        for (mine, other) in self.values.iter_mut().zip(&other.values) {
            *mine = mine.clone() + other.clone();
        }
        self.emitted
            .iter_mut()
            .zip(&other.emitted)
            .for_each(|(mine, other)| mine.merge(other, E::blend));
        for (&length, weight) in &other.lengths {
            *self.lengths.entry(length).or_default() += weight;
        }
        self.members = self.members.saturating_add(other.members);
        self.log_joint += other.log_joint;
        Ok(())
    }

    pub(crate) fn check_layout(&self, layout: &Layout) -> Result<()> {
        if self.layout != *layout {
            return Err(Error::invalid("counts", "they are of a model of another shape"));
        }
        Ok(())
    }

    /// The same counts in the default scalar.
    pub fn to_scaled(&self) -> Counts<E> {
        let values = self.values.iter().map(S::to_scaled).collect();
        let (emitted, lengths) = (self.emitted.clone(), self.lengths.clone());
        let Counts { levels, members, log_joint, emission, .. } = *self;
        Counts {
            layout: self.layout.clone(),
            values,
            emitted,
            named: self.named.clone(),
            slopes: self.slopes.clone(),
            levels,
            lengths,
            members,
            log_joint,
            emission,
        }
    }
}
