//! Building a model edge by edge.

use std::marker::PhantomData;

use nalgebra::{DMatrix, DVector};

use super::machine::{Machine, Tabular};
use super::words::{Kind, Parameter};
use crate::{Error, Result};

/// Collects a model's edges; [`build`](Self::build) checks them. What is not given is zero, except
/// that runs start in state 0 unless [`start`](Self::start) is called.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder<M> {
    kind: Kind,
    parameters: Vec<(Parameter, f64)>,
    model: PhantomData<M>,
}

impl<M: Tabular> Builder<M> {
    pub(super) fn new(kind: Kind) -> Self {
        Builder { kind, parameters: Vec::new(), model: PhantomData }
    }

    pub(super) fn set(mut self, parameter: Parameter, probability: f64) -> Self {
        self.parameters.push((parameter, probability));
        self
    }

    /// Sets all of `initial`, for a model of `states` states.
    pub(super) fn initial(self, states: usize, initial: &DVector<f64>) -> Result<Self> {
        Error::check_size("initial", states, initial.len())?;
        Ok(initial.iter().enumerate().fold(self, |builder, (state, &p)| builder.start(state, p)))
    }

    /// Sets a whole `[from][to]` matrix, for a model of `states` states.
    pub(super) fn matrix(
        mut self,
        place: &str,
        states: usize,
        matrix: &DMatrix<f64>,
        parameter: impl Fn(usize, usize) -> Parameter,
    ) -> Result<Self> {
        Error::check_size(place, states, matrix.nrows())?;
        Error::check_size(format!("a row of {place}"), states, matrix.ncols())?;
        for (from, to) in (0..states).flat_map(|from| (0..states).map(move |to| (from, to))) {
            self = self.set(parameter(from, to), matrix[(from, to)]);
        }
        Ok(self)
    }

    /// Sets the probability of starting in a state.
    pub fn start(self, state: usize, probability: f64) -> Self {
        self.set(Parameter::Initial { state }, probability)
    }

    /// The model, which has as many states as `emission`, all of them final.
    ///
    /// # Errors
    /// If an edge names no state or is given twice, or a row is not a distribution.
    pub fn build(mut self, emission: M::Emission) -> Result<M> {
        if !self.parameters.iter().any(|(p, _)| matches!(p, Parameter::Initial { .. })) {
            self = self.start(0, 1.0);
        }
        M::from_machine(Machine::new(self.kind, self.parameters, emission)?)
    }
}
