//! A distribution whose arguments are formulas.

use std::fmt;

use super::formulas::Formulas;
use crate::formula::Named;
use crate::law::{Distribution, Family};
use crate::{Error, Formula, Result};

/// A distribution whose arguments are [`Formula`]s, so that what is seen can depend on the counter, the state and
/// the inputs, and share parameters with the steps. Its observations are measurements, `f64`, or counts, `u64`.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Annotated, Formula, Law};
///
/// // Counts in two hidden states, which both follow the temperature.
/// let level = Formula::by_state([Formula::positive("low"), Formula::positive("high")]);
/// let law = Law::poisson(level * (Formula::real("slope") * Formula::input(0)).exp());
/// let model = Hmm::uniform(law)?.with_named([("high", 9.0), ("slope", 0.1)])?;
///
/// let days = Annotated::new([1, 12, 30]).with_inputs([[0.0], [3.0], [11.0]]);
/// assert_eq!(model.viterbi(&days)?.states, [0, 1, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone)]
pub struct Law<T = f64> {
    pub(crate) formulas: Formulas,
    /// Those of the formulas, with the values that the model gave them.
    pub(crate) named: Named,
    /// What it was [`given`](crate::Emission::given), and what it is [`at`](Self::at).
    pub(super) inputs: Vec<f64>,
    pub(super) counter: Option<usize>,
    pub(crate) to_number: fn(&T) -> f64,
    pub(crate) from_number: fn(f64) -> T,
}

impl Law<f64> {
    /// Measurements, which must be within ±1e150. Give the deviation a formula that is always positive.
    pub fn normal(mean: impl Into<Formula>, deviation: impl Into<Formula>) -> Self {
        Law::new(Family::Normal, [mean.into(), deviation.into()], |&value| value, |value| value)
    }
}

impl Law<u64> {
    pub(crate) fn of_counts(family: Family, arguments: [Formula; 2]) -> Self {
        Law::new(family, arguments, |&count| count as f64, |count| count as u64)
    }

    /// Counts with this mean and variance.
    pub fn poisson(rate: impl Into<Formula>) -> Self {
        Self::of_counts(Family::Poisson, [rate.into(), 0.0.into()])
    }

    /// The successes in some trials, such as the members of [`Formula::counter`] that are detected. The trials must be
    /// whole, and have no parameter.
    pub fn binomial(trials: impl Into<Formula>, probability: impl Into<Formula>) -> Self {
        Self::of_counts(Family::Binomial, [trials.into(), probability.into()])
    }

    /// Counts whose variance is `mean + mean² / size`.
    pub fn negative_binomial(mean: impl Into<Formula>, size: impl Into<Formula>) -> Self {
        Self::of_counts(Family::NegativeBinomial, [mean.into(), size.into()])
    }
}

impl<T> Law<T> {
    fn new(family: Family, arguments: [Formula; 2], to: fn(&T) -> f64, from: fn(f64) -> T) -> Self {
        let (named, formulas) = (Named::of(&arguments), Formulas { family, arguments });
        Law { formulas, named, inputs: Vec::new(), counter: None, to_number: to, from_number: from }
    }

    /// The law at one counter, to ask it for densities and draws yourself. Without it, those of a law that reads the
    /// counter are NaN, as are those of one that has not been [`given`](crate::Emission::given) its inputs.
    #[must_use]
    pub fn at(self, counter: usize) -> Self {
        Law { counter: Some(counter), ..self }
    }

    /// The law with a value for each of its parameters, in the order of their first use.
    ///
    /// # Errors
    /// If it has another number of parameters, or a value is outside its range.
    pub fn with_values(mut self, values: impl IntoIterator<Item = f64>) -> Result<Self> {
        let values: Vec<f64> = values.into_iter().take(self.named.len() + 1).collect();
        Error::check_size("the list of values", self.named.len(), values.len())?;
        values
            .into_iter()
            .enumerate()
            .try_for_each(|(index, value)| self.named.set(index, value))?;
        Ok(self)
    }

    pub(super) fn distribution(&self, state: usize) -> Option<Distribution> {
        let counter = self.counter.or((!self.formulas.reads_counter()).then_some(0))?;
        self.formulas.one(&self.named, &self.inputs, (state, counter)).ok()
    }
}

impl<T> PartialEq for Law<T> {
    fn eq(&self, other: &Self) -> bool {
        (&self.formulas, &self.named) == (&other.formulas, &other.named)
    }
}

impl<T> fmt::Debug for Law<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, words) = self.formulas.family.words();
        let mut law = f.debug_struct(name);
        for (word, formula) in words.iter().zip(&self.formulas.arguments) {
            law.field(word, formula);
        }
        law.finish()
    }
}
