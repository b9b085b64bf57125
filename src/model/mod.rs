//! The model trait, and the kinds of model.

mod builder;
mod counter;
mod hmm;
mod layout;
mod machine;
mod poca;
pub(crate) mod terms;

pub use builder::Builder;
pub use counter::{CounterModel, H1mm, Hpoca, Tables};
pub use hmm::Hmm;
pub(crate) use layout::Layout;
pub use machine::Machine;
pub use poca::{Poca, PocaBuilder};
pub use terms::{FinalCounter, Kind, MaxCounter, Move, Parameter, When};

use crate::emission::rows;
use crate::{Alphabet, Emission, Error, Result, random};

/// A model: how a run starts, the weights of one step, and which ends are accepted.
///
/// A [`Machine`] holds those three for any kind, so a model type only has to wrap one. It then has
/// every method of [`Infer`](crate::Infer) and can be trained by [`Fit`](crate::Fit).
pub trait Model: Clone + Send + Sync {
    /// What its states emit.
    type Emission: Emission;

    /// The model in the form that the algorithms read.
    fn machine(&self) -> &Machine<Self::Emission>;

    /// The model that a machine describes.
    ///
    /// # Errors
    /// If the machine is of another kind.
    fn from_machine(machine: Machine<Self::Emission>) -> Result<Self>;

    /// Which kind of model this is.
    fn kind(&self) -> Kind {
        self.machine().kind
    }

    /// The number of hidden states.
    fn states(&self) -> usize {
        self.machine().layout.states
    }

    /// The distribution of the start state; for an HMM, of the first state that emits.
    fn initial(&self) -> nalgebra::DVector<f64> {
        nalgebra::DVector::from_column_slice(&self.machine().chain[..self.states()])
    }

    /// The states that an accepted run may end in.
    fn finals(&self) -> Vec<usize> {
        (0..self.states()).filter(|&state| self.machine().finals[state]).collect()
    }

    /// The counters that an accepted run may end with.
    fn final_counter(&self) -> FinalCounter {
        self.machine().final_counter
    }

    /// The counter above which a run is rejected, if there is one.
    fn max_counter(&self) -> Option<MaxCounter> {
        self.machine().max_counter
    }

    /// The counter at which a move up is blocked, if there is one.
    fn capacity(&self) -> Option<usize> {
        self.machine().capacity
    }

    /// The states' names, if they were given any.
    fn state_names(&self) -> Option<&[String]> {
        self.machine().names.as_ref().map(Alphabet::names)
    }

    /// What the states emit.
    fn emission(&self) -> &Self::Emission {
        &self.machine().emission
    }

    /// The value of one parameter; `None` if the model has no such parameter.
    fn probability(&self, parameter: Parameter) -> Option<f64> {
        let machine = self.machine();
        machine.layout.index(parameter).map(|index| machine.value(index))
    }

    /// Every parameter with its value, zeros included.
    fn parameters(&self) -> impl Iterator<Item = (Parameter, f64)> {
        let machine = self.machine();
        machine.layout.parameters().map(|(index, parameter)| (parameter, machine.value(index)))
    }

    /// The model with only these states final.
    ///
    /// # Errors
    /// If there are none, or one does not exist.
    fn with_finals(&self, finals: &[usize]) -> Result<Self> {
        let mut machine = self.machine().clone();
        if finals.is_empty() {
            return Err(Error::invalid("final", "no state is final, so nothing can be accepted"));
        }
        machine.finals.fill(false);
        for &state in finals {
            machine.layout.check_state("final", state)?;
            machine.finals[state] = true;
        }
        Self::from_machine(machine)
    }

    /// The model with another limit on its counter, or none.
    ///
    /// # Errors
    /// If a limit is given to an HMM.
    fn with_max_counter(&self, max_counter: impl Into<Option<MaxCounter>>) -> Result<Self> {
        let max_counter = max_counter.into();
        if max_counter.is_some() && self.kind() == Kind::Hmm {
            return Err(Error::invalid("max_counter", "an HMM has no counter"));
        }
        Self::from_machine(Machine { max_counter, ..self.machine().clone() })
    }

    /// The model with another capacity, or none. At its capacity a counter cannot go up: such a step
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
    /// If a capacity is given to an HMM.
    fn with_capacity(&self, capacity: impl Into<Option<usize>>) -> Result<Self> {
        let capacity = capacity.into();
        if capacity.is_some() && self.kind() == Kind::Hmm {
            return Err(Error::invalid("capacity", "an HMM has no counter"));
        }
        Self::from_machine(Machine { capacity, ..self.machine().clone() })
    }

    /// The model with another emission of the same family.
    ///
    /// # Errors
    /// If that has another number of states or of symbols.
    fn with_emission(&self, emission: Self::Emission) -> Result<Self> {
        let machine = self.machine();
        if Layout::new(machine.kind, &emission)? != machine.layout {
            return Err(Error::invalid(
                "emission",
                "it has another number of states or of symbols",
            ));
        }
        Self::from_machine(Machine { emission, ..machine.clone() })
    }

    /// The model with names for its states.
    ///
    /// # Errors
    /// Unless there is one distinct name for each state.
    fn with_state_names(&self, names: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let names = Alphabet::of("state_names", names)?;
        Error::check_size("state_names", self.states(), names.names().len())?;
        Self::from_machine(Machine { names: Some(names), ..self.machine().clone() })
    }

    /// The model with each probability replaced by `weight(parameter, probability)`, and each row
    /// then scaled to sum to 1. A row whose weights are all zero keeps its values.
    ///
    /// # Errors
    /// If a weight is negative or not finite.
    fn reweighted(&self, mut weight: impl FnMut(Parameter, f64) -> f64) -> Result<Self> {
        let machine = self.machine();
        let (mut values, mut weights) = (machine.values(), machine.values());
        for (index, parameter) in machine.layout.parameters() {
            weights[index] = weight(parameter, values[index]);
            if !(weights[index].is_finite() && weights[index] >= 0.0) {
                return Err(Error::Probability {
                    place: parameter.to_string(),
                    value: weights[index],
                });
            }
        }
        for (_, row) in machine.layout.rows() {
            if weights[row.clone()].iter().any(|&weight| weight > 0.0) {
                values[row.clone()].copy_from_slice(&weights[row.clone()]);
                rows::normalise(&mut values[row]);
            }
        }
        Self::from_machine(machine.with_values(&values, &machine.emission)?)
    }

    /// The model with each of its rows drawn afresh, uniformly. A zero stays zero, and an emission
    /// that is not categorical stays as it is.
    ///
    /// # Errors
    /// Only those of [`from_machine`](Self::from_machine).
    fn randomised(&self, seed: u64) -> Result<Self> {
        let rng = &mut random::generator(seed, 0);
        self.reweighted(|_, p| if p > 0.0 { random::exponential(rng) } else { 0.0 })
    }
}

/// Implements the traits that every model type has through its machine.
macro_rules! like_its_machine {
    ([$($generics:tt)*] $model:ty) => {
        impl<$($generics)*> std::fmt::Display for $model {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.machine().describe(f)
            }
        }
    };
}
use like_its_machine;
