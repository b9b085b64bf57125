//! Symbols that transitions read.

use rand::{Rng, RngExt};

use super::alphabet::Alphabet;
use super::family::Emission;

/// What stands for the emission of a [`Poca`](crate::Poca): its states emit nothing, and its
/// transitions read the symbols of this alphabet. An observation is a symbol's index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Labels {
    alphabet: Alphabet,
    states: usize,
}

impl Labels {
    /// For an automaton of `states` states.
    pub fn new(alphabet: Alphabet, states: usize) -> Self {
        Labels { alphabet, states }
    }

    /// The symbols.
    pub fn alphabet(&self) -> &Alphabet {
        &self.alphabet
    }
}

impl Emission for Labels {
    type Observation = usize;

    fn states(&self) -> usize {
        self.states
    }

    /// Always 0: a symbol's weight is on the transition.
    fn log_density(&self, _state: usize, _symbol: &usize) -> f64 {
        0.0
    }

    /// Any symbol alike, as a state has no say in it.
    fn sample(&self, _state: usize, rng: &mut dyn Rng) -> usize {
        rng.random_range(0..self.alphabet.names().len())
    }

    fn free_parameters(&self) -> usize {
        0
    }

    #[inline]
    fn alphabet(&self) -> Option<&Alphabet> {
        Some(&self.alphabet)
    }

    fn symbol(symbol: &usize) -> Option<usize> {
        Some(*symbol)
    }

    fn observation(symbol: usize) -> Option<usize> {
        Some(symbol)
    }

    fn is_labels(&self) -> bool {
        true
    }
}
