//! The two counter models whose states emit.

use nalgebra::{DMatrix, DVector};

use super::builder::Builder;
use super::general::Model;
use super::machine::{Machine, wraps_machine};
use super::words::{Kind, Move, Parameter, When};
use crate::{Alphabet, Categorical, Emission, Result};

/// A hidden one-counter model that accepts a run in a final state with any counter.
///
/// ```
/// use hpoca::prelude::*;
///
/// let queue = Hpoca::builder()
///     .edge(0, When::Zero, Move::Up, 0, 1.0)
///     .edge(0, When::Positive, Move::Up, 0, 0.6)
///     .edge(0, When::Positive, Move::Down, 0, 0.4)
///     .build(Poisson::new([2.0])?)?;
/// assert_eq!(queue.viterbi(&[1, 3])?.counters, [1, 2]);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub type Hpoca<E = Categorical> = CounterModel<E, false>;

/// A hidden one-counter model that accepts a run in a final state with the counter at zero.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = H1mm::random(3, &Alphabet::chars("()")?, 0)?;
/// assert_eq!(model.sample(10, 1, 0)?[0].path.counters[9], 0);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub type H1mm<E = Categorical> = CounterModel<E, true>;

/// What [`Hpoca`] and [`H1mm`] share.
///
/// A run starts at counter 0 in a state drawn from `initial`, which emits nothing. Each step draws a
/// move of the counter and a next state, and that state emits.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterModel<E, const ZERO_FINAL: bool>(Machine<E>);

/// A counter model's `[from][to]` matrices. A state's two zero rows sum to 1 together, and so do its
/// three positive rows.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::Tables;
/// use hpoca::nalgebra::{self, dmatrix, dvector};
///
/// let (zero_stay, zero_up) = (dmatrix![0.6], dmatrix![0.4]);
/// let tables = Tables { zero_stay, zero_up, down: dmatrix![0.5], stay: dmatrix![0.1], up: dmatrix![0.4] };
/// let queue = Hpoca::new(&dvector![1.0], &tables, Poisson::new([2.0])?)?;
/// assert!(queue.long_run()?.is_stable());
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Tables {
    /// At zero, staying there.
    pub zero_stay: DMatrix<f64>,
    /// At zero, going up.
    pub zero_up: DMatrix<f64>,
    /// Above zero, going down.
    pub down: DMatrix<f64>,
    /// Above zero, staying.
    pub stay: DMatrix<f64>,
    /// Above zero, going up.
    pub up: DMatrix<f64>,
}

impl<E: Emission, const ZERO_FINAL: bool> CounterModel<E, ZERO_FINAL> {
    const KIND: Kind = if ZERO_FINAL { Kind::H1mm } else { Kind::Hpoca };

    /// From matrices. All states are final.
    ///
    /// # Errors
    /// If the sizes do not match the emission's states, or a row is not a distribution.
    pub fn new(initial: &DVector<f64>, tables: &Tables, emission: E) -> Result<Self> {
        let states = emission.states();
        let mut builder = Self::builder().initial(states, initial)?;
        for (when, step, matrix) in [
            (When::Zero, Move::Stay, &tables.zero_stay),
            (When::Zero, Move::Up, &tables.zero_up),
            (When::Positive, Move::Down, &tables.down),
            (When::Positive, Move::Stay, &tables.stay),
            (When::Positive, Move::Up, &tables.up),
        ] {
            let edge = |from, to| Parameter::Edge { from, when, step, to };
            builder = builder.matrix(&format!("{when}.{step}"), states, matrix, edge)?;
        }
        builder.build(emission)
    }

    /// Starts a model that is given edge by edge.
    pub fn builder() -> Builder<Self> {
        Builder::new(Self::KIND)
    }

    /// Starts in state 0, with every step equally likely: the usual template for a fit.
    ///
    /// # Errors
    /// If the emission has no states, or too many.
    pub fn uniform(emission: E) -> Result<Self> {
        Machine::uniform(Self::KIND, emission).map(CounterModel)
    }

    /// The transition matrices.
    pub fn tables(&self) -> Tables {
        let matrix = |when, step| self.0.matrix(when, step);
        Tables {
            zero_stay: matrix(When::Zero, Move::Stay),
            zero_up: matrix(When::Zero, Move::Up),
            down: matrix(When::Positive, Move::Down),
            stay: matrix(When::Positive, Move::Stay),
            up: matrix(When::Positive, Move::Up),
        }
    }
}

impl<const ZERO_FINAL: bool> CounterModel<Categorical, ZERO_FINAL> {
    /// A model that starts in state 0, and whose other rows are drawn uniformly.
    ///
    /// # Errors
    /// If there are no states, or too many.
    pub fn random(states: usize, alphabet: &Alphabet, seed: u64) -> Result<Self> {
        Self::uniform(Categorical::uniform(alphabet.clone(), states)?)?.randomised(seed)
    }
}

impl<E: Emission, const ZERO_FINAL: bool> Builder<CounterModel<E, ZERO_FINAL>> {
    /// Sets the probability that state `from`, `when` the counter is zero or positive, makes the
    /// move `step` and goes `to` a state.
    pub fn edge(self, from: usize, when: When, step: Move, to: usize, probability: f64) -> Self {
        self.set(Parameter::Edge { from, when, step, to }, probability)
    }
}

wraps_machine!([E: Emission, const ZERO_FINAL: bool] CounterModel<E, ZERO_FINAL>, E, Self::KIND);
