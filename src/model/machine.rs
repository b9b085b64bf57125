//! What the papers' models and the plain HMM share: a table with a parameter for every step.

use std::fmt;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

use super::dynamics::Dynamics;
use super::general::Model;
use super::layout::Chain;
use super::papers::{Markov, OneCounter};
use super::process::Process;
use super::tables::TableLayout;
use super::words::{FinalCounter, Kind, Move, Parameter, When};
use crate::emission::rows;
use crate::{Categorical, Emission, Error, Result};

/// A model of one of the four [`Kind`]s. Such a model also has a file and a graph.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// assert_eq!(model.kind(), hpoca::Kind::Hpoca);
/// assert_eq!(model.initial().as_slice(), [1.0, 0.0]);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Tabular: Model {
    /// The model with its kind as a value.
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

    /// The distribution of the start state; for an HMM, of the first state that emits.
    fn initial(&self) -> DVector<f64> {
        DVector::from_column_slice(self.process().row(0))
    }

    /// The counters that an accepted run may end with.
    fn final_counter(&self) -> FinalCounter {
        self.machine().final_counter
    }
}

/// A [`Tabular`] model whose [`Kind`] is a value, not a type.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Kind, Machine};
///
/// let model = Machine::uniform("h1mm".parse()?, Poisson::new([1.0, 5.0])?)?;
/// assert_eq!(model.kind(), Kind::H1mm);
/// assert_eq!(H1mm::from_machine(model)?.states(), 2);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Machine<E = Categorical> {
    kind: Kind,
    final_counter: FinalCounter,
    process: Process<E>,
}

fn layout(kind: Kind, emission: &impl Emission) -> Result<TableLayout> {
    if (kind == Kind::Poca) != emission.is_labels() {
        return Err(Error::invalid("emission", "a poca, and no other kind, has `Labels`"));
    }
    let alphabet = emission.alphabet().filter(|_| kind == Kind::Poca);
    let labels = alphabet.map_or(0, |alphabet| alphabet.names().len());
    let layout = TableLayout { states: emission.states(), has_counter: kind != Kind::Hmm, labels };
    if layout.states == 0 {
        return Err(Error::invalid("states", "a model needs at least one"));
    }
    rows::check_entries("transitions", layout.padded_entries())?;
    Ok(layout)
}

impl<E: Emission> Machine<E> {
    /// A model with the given parameters of its start and transitions; the rest are zero. It has as
    /// many states as `emission`, all of them final. A `poca` must end with the counter at zero.
    ///
    /// # Errors
    /// If a parameter does not belong to this kind of model or is given twice, or a row is not a
    /// distribution.
    pub fn new(
        kind: Kind,
        parameters: impl IntoIterator<Item = (Parameter, f64)>,
        emission: E,
    ) -> Result<Self> {
        let layout = layout(kind, &emission)?;
        let mut given = vec![None; layout.row(layout.rows() - 1).1.end];
        for (parameter, value) in parameters {
            let reason = match (layout.index(parameter), parameter) {
                (Some(index), _) if given[index].replace(value).is_none() => continue,
                (Some(_), _) => "it is given twice",
                (None, Parameter::Emission { .. }) => "it belongs to the emission",
                (None, _) => "the model has no such parameter",
            };
            return Err(Error::invalid(parameter, reason));
        }
        Self::from_values(
            kind,
            layout,
            given.into_iter().map(Option::unwrap_or_default).collect(),
            emission,
        )
    }

    /// A model in which every step is equally likely: the usual template for a fit. A counter model
    /// starts in state 0, and an HMM anywhere.
    ///
    /// # Errors
    /// If there are no states, or too many.
    pub fn uniform(kind: Kind, emission: E) -> Result<Self> {
        let (layout, mut values) = (layout(kind, &emission)?, Vec::new());
        let weight = |index: usize| match layout.parameter(index) {
            Parameter::Initial { state } => f64::from(state == 0 || kind == Kind::Hmm),
            parameter => f64::from(layout.index(parameter).is_some()),
        };
        for (_, row) in (0..layout.rows()).map(|row| layout.row(row)) {
            values.extend(row.clone().map(weight));
            rows::normalise(&mut values[row]);
        }
        Self::from_values(kind, layout, values, emission)
    }

    fn from_values(kind: Kind, layout: TableLayout, values: Vec<f64>, emission: E) -> Result<Self> {
        let must_return = matches!(kind, Kind::H1mm | Kind::Poca);
        let final_counter = if must_return { FinalCounter::Zero } else { FinalCounter::Any };
        let TableLayout { states, labels, .. } = layout;
        let dynamics: Arc<dyn Dynamics> = match kind {
            Kind::Hmm => Arc::new(Markov { states }),
            _ => Arc::new(OneCounter { states, labels, final_counter }),
        };
        let process =
            Process::from_parts(dynamics, Chain::Tables(layout), (values, &[]), emission)?;
        Ok(Machine { kind, final_counter, process })
    }

    /// A counter model with another rule for the counter that a run ends with.
    pub(crate) fn ending_with(&self, final_counter: FinalCounter) -> Result<Self> {
        let (states, labels) = (self.states(), self.process.layout().labels);
        let dynamics = Arc::new(OneCounter { states, labels, final_counter });
        let process = self.process.with_rules(dynamics, self.process.structure().clone())?;
        Ok(Machine { kind: self.kind, final_counter, process })
    }

    pub(super) fn of_kind(self, kind: Kind) -> Result<Self> {
        if self.kind != kind {
            return Err(Error::invalid("kind", format!("expected {kind}, found {}", self.kind)));
        }
        Ok(self)
    }

    /// The `[from][to]` matrix of one move of a model whose steps read no symbols.
    pub(crate) fn matrix(&self, when: When, step: Move) -> DMatrix<f64> {
        DMatrix::from_fn(self.states(), self.states(), |from, to| {
            let parameter = match self.kind {
                Kind::Hmm => Parameter::Transition { from, to },
                _ => Parameter::Edge { from, when, step, to },
            };
            self.probability(parameter).unwrap_or_default()
        })
    }
}

impl<E: Emission> Model for Machine<E> {
    type Emission = E;

    fn process(&self) -> &Process<E> {
        &self.process
    }

    fn with_process(&self, process: Process<E>) -> Result<Self> {
        Ok(Machine { process: process.stemming_from(&self.process)?, ..*self })
    }
}

impl<E: Emission> Tabular for Machine<E> {
    fn machine(&self) -> &Self {
        self
    }

    fn from_machine(machine: Self) -> Result<Self> {
        Ok(machine)
    }
}

impl<E: PartialEq> PartialEq for Machine<E> {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, self.final_counter) == (other.kind, other.final_counter)
            && self.process.has_values_of(&other.process)
    }
}

impl<E: Emission> fmt::Display for Machine<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.process.describe(self.kind, f)
    }
}

/// Implements a model's traits for a type that wraps a machine of one kind.
macro_rules! wraps_machine {
    ([$($generics:tt)*] $model:ty, $emission:ty, $kind:expr) => {
        impl<$($generics)*> crate::Model for $model {
            type Emission = $emission;

            fn process(&self) -> &crate::Process<$emission> {
                self.0.process()
            }

            fn with_process(&self, process: crate::Process<$emission>) -> crate::Result<Self> {
                self.0.with_process(process).map(Self)
            }
        }

        impl<$($generics)*> crate::Tabular for $model {
            fn machine(&self) -> &Machine<$emission> {
                &self.0
            }

            fn from_machine(machine: Machine<$emission>) -> crate::Result<Self> {
                machine.of_kind($kind).map(Self)
            }
        }

        impl<$($generics)*> std::fmt::Display for $model {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}
pub(super) use wraps_machine;
