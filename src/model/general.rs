//! What every model can do.

use super::process::Process;
use super::structure::Structure;
use super::words::{MaxCounter, Parameter};
use crate::emission::rows;
use crate::{Alphabet, Emission, Error, Result, random};

/// Anything that has a [`Process`]: the papers' models, and a process itself. A model has every method of
/// [`Infer`](crate::Infer), and can be trained by [`Fit`](crate::Fit).
///
/// To make a new sort of model, implement [`Dynamics`](crate::Dynamics). Implement this trait only to give it a
/// type of its own.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let small = model.with_capacity(3)?.with_state_names(["idle", "busy"])?;
/// for (parameter, probability) in small.parameters() {
///     println!("{parameter} = {probability:.2}");
/// }
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Model: Clone + Send + Sync {
    /// What it emits.
    type Emission: Emission;

    /// The model in the form that the algorithms read.
    fn process(&self) -> &Process<Self::Emission>;

    /// The model with a process that was derived from its own, by a fit or by a method below.
    ///
    /// # Errors
    /// If the type cannot hold that process.
    fn with_process(&self, process: Process<Self::Emission>) -> Result<Self>;

    /// The number of hidden states.
    fn states(&self) -> usize {
        self.process().structure().states
    }

    /// The states that [`with_finals`](Self::with_finals) lets an accepted run end in.
    fn finals(&self) -> Vec<usize> {
        (0..self.states()).filter(|&state| self.process().finals[state]).collect()
    }

    /// The counter above which a run is rejected, if there is one.
    fn max_counter(&self) -> Option<MaxCounter> {
        self.process().max_counter
    }

    /// The counter that no move can pass, if there is one.
    fn capacity(&self) -> Option<usize> {
        self.process().structure().capacity
    }

    /// The states' names, if they were given any.
    fn state_names(&self) -> Option<&[String]> {
        self.process().names.as_ref().map(Alphabet::names)
    }

    /// What it emits.
    fn emission(&self) -> &Self::Emission {
        &self.process().emission
    }

    /// The value of one parameter; `None` if the model has no such parameter.
    fn probability(&self, parameter: Parameter) -> Option<f64> {
        let process = self.process();
        process.layout().index(parameter).map(|index| process.value(index))
    }

    /// Every parameter with its value, zeros included.
    fn parameters(&self) -> impl Iterator<Item = (Parameter, f64)> {
        let process = self.process();
        process.layout().parameters().map(|(index, parameter)| (parameter, process.value(index)))
    }

    /// The value of a parameter that a [`Formula`](crate::Formula) names; `None` if the model has no such parameter.
    fn named(&self, name: &str) -> Option<f64> {
        let named = &self.process().named;
        named.find(name).map(|index| named.value(index))
    }

    /// Every named parameter with its value, in the order of their first use: by the start, the steps, the emission.
    fn named_values(&self) -> impl Iterator<Item = (&str, f64)> {
        self.process().named.iter()
    }

    /// The model with other values for some of its named parameters.
    ///
    /// # Errors
    /// If it has no such parameter, a value is outside its range, or the model is not valid with them.
    fn with_named<'n>(&self, values: impl IntoIterator<Item = (&'n str, f64)>) -> Result<Self> {
        let mut named = self.process().named.clone();
        for (name, value) in values {
            named.set(named.locate(name)?, value)?;
        }
        self.with_process(self.process().clone().adopting(&named).with_checked_dynamics()?)
    }

    /// The model with only these states final.
    ///
    /// # Errors
    /// If there are none, or one does not exist.
    fn with_finals(&self, finals: &[usize]) -> Result<Self> {
        let mut process = self.process().clone();
        if finals.is_empty() {
            return Err(Error::invalid("final", "no state is final, so nothing can be accepted"));
        }
        process.finals.fill(false);
        for &state in finals {
            process.check_state("final", state)?;
            process.finals[state] = true;
        }
        self.with_process(process)
    }

    /// The model with another limit on its counter, or none.
    ///
    /// # Errors
    /// If a limit is given to an HMM, to a model in continuous time, or to one with jumps or a formula of the counter.
    fn with_max_counter(&self, max_counter: impl Into<Option<MaxCounter>>) -> Result<Self> {
        let max_counter = max_counter.into();
        if max_counter.is_some() && !self.process().structure().has_counter() {
            return Err(Error::invalid("max_counter", "an HMM has no counter"));
        }
        self.with_process(Process { max_counter, ..self.process().clone() }.with_checked_limit()?)
    }

    /// The model with another capacity, or none. A counter cannot pass its capacity: such a step
    /// still changes the state, and emits or reads as ever, but the counter stays. No run is rejected, as
    /// it is under a [`max_counter`](Self::with_max_counter).
    ///
    /// ```
    /// use hpoca::prelude::*;
    ///
    /// let shop = Hpoca::builder()
    ///     .edge(0, When::Zero, Move::Up, 0, 0.6)
    ///     .edge(0, When::Zero, Move::Stay, 0, 0.4)
    ///     .edge(0, When::Positive, Move::Up, 0, 0.6)
    ///     .edge(0, When::Positive, Move::Down, 0, 0.4)
    ///     .build(Poisson::new([1.0])?)?
    ///     .with_capacity(2)?;
    /// let full = shop.filter()?.forecast(100)?.belief.counters[2];
    /// assert!((full - 9.0 / 19.0).abs() < 1e-12);
    /// # Ok::<(), hpoca::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a capacity is given to an HMM or to a model with jumps, or a run can start above it. A start that takes inputs is checked
    /// when it is given some.
    fn with_capacity(&self, capacity: impl Into<Option<usize>>) -> Result<Self> {
        let process = self.process();
        let structure = Structure { capacity: capacity.into(), ..process.structure().clone() };
        self.with_process(process.with_rules(process.rules.dynamics.clone(), structure)?)
    }

    /// The model with another emission of the same family.
    ///
    /// # Errors
    /// If that has another number of states or of symbols.
    fn with_emission(&self, emission: Self::Emission) -> Result<Self> {
        self.with_process(self.process().emitting(&emission)?)
    }

    /// The model with names for its states.
    ///
    /// # Errors
    /// Unless there is one distinct name for each state.
    fn with_state_names(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names = Alphabet::of("state_names", names)?;
        Error::check_size("state_names", self.states(), names.names().len())?;
        self.with_process(Process { names: Some(names), ..self.process().clone() })
    }

    /// The model with each probability replaced by `weight(parameter, probability)`, and each row
    /// then scaled to sum to 1. A row whose weights are all zero keeps its values.
    ///
    /// # Errors
    /// If a weight is negative or not finite.
    fn reweighted(&self, mut weight: impl FnMut(Parameter, f64) -> f64) -> Result<Self> {
        let process = self.process();
        let (mut values, mut weights) = (process.values(), process.values());
        for (index, parameter) in process.layout().parameters() {
            weights[index] = weight(parameter, values[index]);
            if !(weights[index].is_finite() && weights[index] >= 0.0) {
                return Err(Error::Probability {
                    place: parameter.to_string(),
                    value: weights[index],
                });
            }
        }
        for (_, row) in process.layout().rows() {
            if weights[row.clone()].iter().any(|&weight| weight > 0.0) {
                values[row.clone()].copy_from_slice(&weights[row.clone()]);
                rows::normalise(&mut values[row]);
            }
        }
        self.with_process(process.with_values(&values, &process.emission)?.with_checked_dynamics()?)
    }

    /// The model with each of its rows drawn afresh, uniformly. A zero stays zero, and an emission
    /// that is not categorical stays as it is.
    ///
    /// # Errors
    /// If the dynamics' weights no longer sum to 1.
    fn randomised(&self, seed: u64) -> Result<Self> {
        let rng = &mut random::generator(seed, 0);
        self.reweighted(|_, p| if p > 0.0 { random::exponential(rng) } else { 0.0 })
    }
}

impl<E: Emission> Model for Process<E> {
    type Emission = E;

    fn process(&self) -> &Self {
        self
    }

    fn with_process(&self, process: Self) -> Result<Self> {
        Ok(process)
    }
}
