//! A distribution whose arguments are formulas.

use std::fmt;

use super::formulas::Formulas;
use super::readings::Readings;
use crate::formula::Named;
use crate::law::{Distribution, Family};
use crate::{Error, Formula, Result};

/// A distribution whose arguments are [`Formula`]s, so that what is seen can depend on the counter, the state and
/// the inputs, and share parameters with the steps. Its observations are measurements, `f64`, counts, `u64`, or several
/// [`readings`](Law::readings).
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
    pub(crate) readings: Readings,
    /// Those of the formulas, with the values that the model gave them.
    pub(crate) named: Named,
    /// How many inputs the formulas read.
    pub(super) needs: usize,
    /// What it was [`given`](crate::Emission::given), and what it is [`at`](Self::at).
    pub(super) inputs: Vec<f64>,
    pub(super) counter: Option<usize>,
    /// One of an observation's readings, unless it is missing.
    pub(crate) reading: fn(&T, usize) -> Option<f64>,
    pub(super) count: fn(&T) -> usize,
    /// The observation that has this many readings.
    pub(super) observe: fn(usize, Read) -> T,
}

/// Gives a reading, by its number.
type Read<'a> = &'a mut dyn FnMut(usize) -> f64;

impl Law<f64> {
    /// Measurements, which must be within ±1e150. Give the deviation a formula that is always positive.
    pub fn normal(mean: impl Into<Formula>, deviation: impl Into<Formula>) -> Self {
        let formulas = Formulas::new(Family::Normal, &[mean.into(), deviation.into()]);
        Law::new(vec![formulas], |&value, _| Some(value), |_| 1, |_, read| read(0))
    }
}

impl Law<u64> {
    pub(crate) fn of_counts(family: Family, arguments: &[Formula]) -> Self {
        let formulas = vec![Formulas::new(family, arguments)];
        Law::new(formulas, |&count, _| Some(count as f64), |_| 1, |_, read| read(0) as u64)
    }

    /// Counts with this mean and variance.
    pub fn poisson(rate: impl Into<Formula>) -> Self {
        Self::of_counts(Family::Poisson, &[rate.into()])
    }

    /// The successes in some trials, such as the members of [`Formula::counter`] that are detected. The trials must be
    /// whole, and have no parameter.
    pub fn binomial(trials: impl Into<Formula>, probability: impl Into<Formula>) -> Self {
        Self::of_counts(Family::Binomial, &[trials.into(), probability.into()])
    }

    /// Counts whose variance is `mean + mean² / size`.
    pub fn negative_binomial(mean: impl Into<Formula>, size: impl Into<Formula>) -> Self {
        Self::of_counts(Family::NegativeBinomial, &[mean.into(), size.into()])
    }

    /// The sum of a [`binomial`](Self::binomial) count and a [`poisson`](Self::poisson) one: survivors and recruits, or
    /// detections and false alarms.
    pub fn binomial_plus_poisson(
        trials: impl Into<Formula>,
        probability: impl Into<Formula>,
        rate: impl Into<Formula>,
    ) -> Self {
        Self::of_counts(
            Family::BinomialPlusPoisson,
            &[trials.into(), probability.into(), rate.into()],
        )
    }
}

impl Law<Vec<Option<u64>>> {
    /// Several counts in one step, such as the visits of one season. Each has its own law, and given the state and the counter
    /// they are independent. One that was not made is `None`, or is left off the end.
    ///
    /// ```
    /// use hpoca::{Emission, Formula, Law};
    ///
    /// // Three visits, each with the day's wind as its own input.
    /// let seen = |visit| Formula::linear("p0", [("p1", visit)]).logistic();
    /// let law = Law::readings((0..3).map(|visit| Law::binomial(Formula::counter(), seen(visit))));
    ///
    /// let among_two = law.given(&[0.4, 0.0, 1.2])?.at(2);
    /// assert!((among_two.log_density(0, &vec![Some(1), None, Some(2)]).exp() - 0.125).abs() < 1e-15);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    pub fn readings(laws: impl IntoIterator<Item = Law<u64>>) -> Self {
        let laws: Vec<Law<u64>> = laws.into_iter().collect();
        let mut all = Self::new(
            laws.iter().flat_map(|law| law.readings.0.clone()).collect(),
            |counts, at| Some((*counts.get(at)?)? as f64),
            Vec::len,
            |count, read| (0..count).map(|at| Some(read(at) as u64)).collect(),
        );
        laws.iter().rev().for_each(|law| all.named.adopt(&law.named));
        all
    }
}

impl<T> Law<T> {
    fn new(
        readings: Vec<Formulas>,
        reading: fn(&T, usize) -> Option<f64>,
        count: fn(&T) -> usize,
        observe: fn(usize, Read) -> T,
    ) -> Self {
        let readings = Readings(readings);
        let named = Named::of(readings.formulas());
        let needs = readings.formulas().map(Formula::inputs).max().unwrap_or(0);
        Law { readings, named, needs, inputs: Vec::new(), counter: None, reading, count, observe }
    }

    /// The law of the first reading, which is the only one of a number.
    pub(crate) fn first(&self) -> &Formulas {
        &self.readings.0[0]
    }

    /// Each reading of an observation that is not missing, with its number.
    #[inline]
    pub(crate) fn numbers(&self, observation: &T) -> impl Iterator<Item = (usize, f64)> {
        (0..self.readings.0.len()).filter_map(|at| Some((at, (self.reading)(observation, at)?)))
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

    pub(super) fn distribution(&self, state: usize, reading: usize) -> Option<Distribution> {
        let counter = self.counter.or((!self.readings.reads_counter()).then_some(0))?;
        self.readings.0[reading].one(&self.named, &self.inputs, (state, counter)).ok()
    }
}

impl<T> PartialEq for Law<T> {
    fn eq(&self, other: &Self) -> bool {
        (&self.readings, &self.named) == (&other.readings, &other.named)
    }
}

impl<T> fmt::Debug for Law<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.readings.0[..] {
            [one] => one.fmt(f),
            all => f.debug_list().entries(all).finish(),
        }
    }
}
