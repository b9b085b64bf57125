//! Where the state and the counter were, given all observations.

use nalgebra::DMatrix;

use super::Evaluator;
use super::stage::Stage;
use super::weights::Detail;
use crate::scalar::arithmetic::{Quad, WIDTH};
use crate::trellis::{Bundle, Store};
use crate::{Emission, Error, Result, Scalar, Sequence};

/// What a posterior is over.
#[derive(Clone, Copy, PartialEq)]
enum Over {
    States,
    Counters,
}

/// One column's posterior, summed over states or over levels.
fn marginal<C: Scalar>(over: Over, states: usize, a: &[Quad<C>], b: &[Quad<C>]) -> Vec<f64> {
    let quads = states.div_ceil(WIDTH);
    let mut sums = vec![C::zero(); if over == Over::States { states } else { a.len() / quads }];
    for (level, (a, b)) in a.chunks_exact(quads).zip(b.chunks_exact(quads)).enumerate() {
        for state in 0..states {
            let (a, b) = (Quad::cell(a, state), Quad::cell(b, state));
            // A product of sound factors can only underflow to nothing that matters here.
            let term = a.times(b);
            if !term.is_lost() || (a.is_lost() || b.is_lost()) {
                let sum = &mut sums[if over == Over::States { state } else { level }];
                *sum = sum.clone() + term;
            }
        }
    }
    sums.iter().map(C::value).collect()
}

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    fn posterior(&self, bundle: &Bundle, over: Over) -> Result<Vec<Vec<f64>>> {
        let (band, states) = (bundle.band, self.evaluator.machine.layout.states);
        let cells =
            if over == Over::States { (band.length * 2 * states) as f64 } else { band.area() };
        self.evaluator.limits.allow_bytes(cells * 8.0 + band.length as f64 * 40.0)?;
        let mut rows = vec![Vec::new(); band.length + 1];
        let mut smoothed = None;
        if let Some(engine) = self.evaluator.tuned() {
            let mut visit = |t: usize, a: &[_], b: &[_]| rows[t] = marginal(over, states, a, b);
            let store = &mut Store::default();
            smoothed = self.first_proved(&engine, bundle, |job| {
                self.fast_smooth(&engine, job, store, None, Some(&mut visit))
            })?;
        }
        let noise = match smoothed {
            Some(smoothed) => smoothed.noise,
            None => {
                let mut visit = |t: usize, a: &[_], b: &[_]| rows[t] = marginal(over, states, a, b);
                self.exact_smooth(bundle, &mut Store::default(), None, Some(&mut visit))?.noise
            }
        };
        rows.remove(0);
        for probability in rows.iter_mut().flatten() {
            if !probability.is_finite() {
                return Err(Error::Underflow { sequence: Some(0) });
            }
            *probability = if *probability > noise { probability.min(1.0) } else { 0.0 };
        }
        Ok(rows)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The probability of each state after each observation, with a row for each position.
    ///
    /// # Errors
    /// [`Error::Impossible`] if the sequence has no accepted run.
    pub fn state_posterior(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let rows = self.on_one(sequence, Detail::Narrow, |s, b| s.posterior(b, Over::States))?;
        let rows = rows.unwrap_or_default();
        Ok(DMatrix::from_fn(rows.len(), self.machine.layout.states, |t, state| rows[t][state]))
    }

    /// The probability of each counter after each observation, `[position][counter]`. Trailing zeros
    /// are left off each row.
    ///
    /// # Errors
    /// [`Error::Impossible`] if the sequence has no accepted run.
    pub fn counter_posterior(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Vec<Vec<f64>>> {
        let rows =
            self.on_one(sequence, Detail::Accepted, |s, b| s.posterior(b, Over::Counters))?;
        let mut rows = rows.unwrap_or_default();
        for row in &mut rows {
            row.truncate(row.iter().rposition(|&p| p > 0.0).map_or(0, |last| last + 1));
            row.shrink_to_fit();
        }
        Ok(rows)
    }
}
