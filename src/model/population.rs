//! A population whose members survive, breed and are joined by newcomers.

use std::fmt;
use std::marker::PhantomData;

use super::dynamics::Dynamics;
use super::general::Model;
use super::process::Process;
use super::structure::Structure;
use super::terms::Steps;
use super::words::Configuration;
use crate::{Emission, Error, Formula, Law, Result};

/// The counter is the size of a population, or the number of people who are ill. From one observation to the next, each member
/// survives or not and has a Poisson number of offspring, and a Poisson number of newcomers arrive. It has no top, and no
/// truncation is chosen.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Formula, Law, Population};
///
/// // Each year, two visits each find some of the animals at a site.
/// let visit = Law::binomial(Formula::counter(), Formula::probability("detection"));
/// let template = Population::builder(&Law::poisson(Formula::positive("first")))
///     .survival(Formula::probability("survival"))
///     .newcomers(Formula::positive("newcomers"))
///     .build(Law::readings([visit.clone(), visit]))?;
/// let truth = [("first", 6.0), ("survival", 0.8), ("newcomers", 2.0), ("detection", 0.6)];
/// let sites = template.with_named(truth)?.sample(8, 60, 0)?;
///
/// let population = Fit::new().fit(&template, &sites)?.model;
/// assert!((population.named("survival").unwrap() - 0.8).abs() < 0.1);
/// println!("{:.1} in the last year", population.smooth(&sites[0])?[7].mean_counter());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Population<E = Law<u64>> {
    pub(crate) life: Life,
    process: Process<E>,
}

/// The description of a [`Population`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct PopulationBuilder<E = Law<u64>> {
    life: Life,
    values: Vec<(String, f64)>,
    emission: PhantomData<fn() -> E>,
}

/// A population's dynamics.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Life {
    pub start: Law<u64>,
    pub survival: Formula,
    pub offspring: Formula,
    pub newcomers: Formula,
    pub tolerance: Option<f64>,
}

impl<E: Emission> Population<E> {
    /// Begins a population with the law of its size at the first observation. As yet it is closed: all survive, and none is
    /// added. A size that is known is `Law::binomial(size, 1.0)`.
    pub fn builder(start: &Law<u64>) -> PopulationBuilder<E> {
        let life = Life {
            start: start.clone(),
            survival: 1.0.into(),
            offspring: 0.0.into(),
            newcomers: 0.0.into(),
            tolerance: None,
        };
        PopulationBuilder { life, values: Vec::new(), emission: PhantomData }
    }
}

impl<E: Emission> PopulationBuilder<E> {
    /// The probability that a member is still there one step later. Like the next two it is a number or a [`Formula`], which
    /// may read the later step's inputs and the earlier size.
    pub fn survival(mut self, probability: impl Into<Formula>) -> Self {
        self.life.survival = probability.into();
        self
    }

    /// The mean number that each member adds in a step, whether it survives or not.
    pub fn offspring(mut self, mean: impl Into<Formula>) -> Self {
        self.life.offspring = mean.into();
        self
    }

    /// The mean number that arrive from outside in a step.
    pub fn newcomers(mut self, mean: impl Into<Formula>) -> Self {
        self.life.newcomers = mean.into();
        self
    }

    /// The share that a result may leave out, as [`Structure::tolerance`] has it.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.life.tolerance = Some(tolerance);
        self
    }

    /// Gives some named parameters other values than those that they start at.
    pub fn values<'n>(mut self, values: impl IntoIterator<Item = (&'n str, f64)>) -> Self {
        self.values.extend(values.into_iter().map(|(name, value)| (name.into(), value)));
        self
    }

    /// The population, seen through a [`Law`] of its size.
    ///
    /// # Errors
    /// If the emission is no law, the start's law reads the counter, or a number is outside its range.
    pub fn build(self, emission: E) -> Result<Population<E>> {
        let Life { survival, offspring, newcomers, .. } = &self.life;
        for (name, formula, most) in [
            ("survival", survival, 1.0),
            ("offspring", offspring, f64::MAX),
            ("newcomers", newcomers, f64::MAX),
        ] {
            if formula.number().is_some_and(|number| !(0.0..=most).contains(&number)) {
                return Err(Error::invalid(
                    name,
                    format!("it is {formula}, which is out of its range"),
                ));
            }
        }
        let values = Vec::from_iter(self.values.iter().map(|(name, value)| (&**name, *value)));
        let process = Process::with_start_values(self.life.clone(), &[], &values, emission)?;
        Ok(Population { life: self.life, process })
    }
}

impl Dynamics for Life {
    fn structure(&self) -> Structure {
        let recruits = match self.offspring.number() {
            Some(0.0) => self.newcomers.clone(),
            _ => Formula::counter() * &self.offspring + &self.newcomers,
        };
        let next = Law::binomial_plus_poisson(Formula::counter(), &self.survival, recruits);
        self.tolerance
            .into_iter()
            .fold(Structure::new(1).jumps(&self.start, &next), Structure::tolerance)
    }

    fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 0);
    }
}

impl<E: Emission> Model for Population<E> {
    type Emission = E;

    fn process(&self) -> &Process<E> {
        &self.process
    }

    fn with_process(&self, process: Process<E>) -> Result<Self> {
        Ok(Population { life: self.life.clone(), process: process.stemming_from(&self.process)? })
    }
}

impl<E: PartialEq> PartialEq for Population<E> {
    fn eq(&self, other: &Self) -> bool {
        self.process.has_values_of(&other.process)
    }
}

impl<E: Emission> fmt::Display for Population<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Life { start, survival, offspring, newcomers, .. } = &self.life;
        let parts = format_args!(
            "start {start:?}, survival {survival}, offspring {offspring}, newcomers {newcomers}"
        );
        self.process.describe(format_args!("population ({parts})"), f)
    }
}
