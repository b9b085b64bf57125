//! The plain hidden Markov model.

use nalgebra::{DMatrix, DVector};

use super::builder::Builder;
use super::general::Model;
use super::machine::{Machine, wraps_machine};
use super::words::{Kind, Move, Parameter, When};
use crate::{Alphabet, Categorical, Emission, Result};

/// A hidden Markov model. `initial` is the distribution of the first state that emits, as in
/// Rabiner's tutorial and in hmmlearn.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::nalgebra::{self, dmatrix, dvector};
///
/// let model = Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.2, 0.8], Poisson::new([2.0, 9.0])?)?;
/// assert_eq!(model.viterbi(&[1, 3, 11, 8])?.states, [0, 0, 1, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Hmm<E = Categorical>(Machine<E>);

impl<E: Emission> Hmm<E> {
    /// From a `[from][to]` transition matrix. All states are final.
    ///
    /// # Errors
    /// If the sizes do not match the emission's states, or a row is not a distribution.
    pub fn new(initial: &DVector<f64>, transition: &DMatrix<f64>, emission: E) -> Result<Self> {
        let (states, entry) = (emission.states(), |from, to| Parameter::Transition { from, to });
        let builder = Self::builder().initial(states, initial)?;
        builder.matrix("transition", states, transition, entry)?.build(emission)
    }

    /// Starts a model that is given edge by edge.
    pub fn builder() -> Builder<Self> {
        Builder::new(Kind::Hmm)
    }

    /// Every start and step equally likely: the usual template for a fit.
    ///
    /// # Errors
    /// If the emission has no states, or too many.
    pub fn uniform(emission: E) -> Result<Self> {
        Machine::uniform(Kind::Hmm, emission).map(Hmm)
    }

    /// The `[from][to]` transition matrix.
    pub fn transition(&self) -> DMatrix<f64> {
        self.0.matrix(When::Zero, Move::Stay)
    }
}

impl Hmm {
    /// A model whose every row is drawn uniformly.
    ///
    /// # Errors
    /// If there are no states, or too many.
    pub fn random(states: usize, alphabet: &Alphabet, seed: u64) -> Result<Self> {
        Self::uniform(Categorical::uniform(alphabet.clone(), states)?)?.randomised(seed)
    }
}

impl<E: Emission> Builder<Hmm<E>> {
    /// Sets the probability of a step.
    pub fn transition(self, from: usize, to: usize, probability: f64) -> Self {
        self.set(Parameter::Transition { from, to }, probability)
    }
}

wraps_machine!([E: Emission] Hmm<E>, E, Kind::Hmm);
