//! Where the state and the counter were, given all observations.

use nalgebra::DMatrix;

use super::evaluator::Evaluator;
use super::lower::Detail;
use super::stage::Stage;
use crate::trellis::{Bundle, Floored, Job, Proof, Store, View, proofs};
use crate::{Emission, Model, Result, Scalar, Sequence};

/// What a posterior is over.
#[derive(Clone, Copy, PartialEq)]
enum Over {
    States,
    Counters,
}

/// One column's posterior, summed over states or over levels.
fn marginal<C: Scalar>(over: Over, states: usize, a: &View<C>, b: &View<C>) -> Vec<f64> {
    let mut sums = vec![C::zero(); if over == Over::States { states } else { a.rows() }];
    for level in 0..a.rows() {
        for (state, (a, b)) in a.row(level).zip(b.row(level)).enumerate() {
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
        let (band, states) = (bundle.band, self.process.states());
        let cells =
            if over == Over::States { (band.length * 2 * states) as f64 } else { band.area() };
        self.evaluator.limits.allow_bytes(cells * 8.0 + band.length as f64 * 40.0)?;
        let blank = || vec![Vec::new(); band.length + 1];
        let vector = |engine: &Floored, job: &Job<f64>| {
            let (mut rows, store) = (blank(), &mut Store::default());
            let mut visit =
                |t: usize, a: &View<_>, b: &View<_>| rows[t] = marginal(over, states, a, b);
            let limits = &self.evaluator.limits;
            let smoothed = proofs::smooth(engine, job, store, None, Some(&mut visit), limits)?;
            Ok(smoothed.map(|smoothed| ((rows, smoothed.noise), Proof::Backward)))
        };
        let exact = |stage: &Stage<E, S>, bundle: &Bundle| {
            let mut rows = blank();
            let mut visit =
                |t: usize, a: &View<_>, b: &View<_>| rows[t] = marginal(over, states, a, b);
            stage.exact_smooth(bundle, &mut Store::default(), None, Some(&mut visit))?;
            Ok((rows, 0.0))
        };
        let (mut rows, noise) = self.evaluator.ladder().climb(
            || self.fast(bundle),
            vector,
            || self.centred(bundle, exact),
        )?;
        rows.remove(0);
        for row in &mut rows {
            // Dividing by the row's own total takes out the rounding that all its cells share.
            let total: f64 = row.iter().sum();
            if !(0.99..1.01).contains(&total) {
                return Err(self.out_of_range(&bundle.ends[0]));
            }
            // What is within the noise may be nothing but floors.
            row.iter_mut().for_each(|p| *p = if *p > noise { *p / total } else { 0.0 });
        }
        Ok(rows)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The probability of each state after each observation, with a row for each position.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn state_posterior(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<DMatrix<f64>> {
        let rows = self.on_one(sequence, Detail::Narrow, |s, b| s.posterior(b, Over::States))?;
        let rows = rows.unwrap_or_default();
        Ok(DMatrix::from_fn(rows.len(), self.process.states(), |t, state| rows[t][state]))
    }

    /// The probability of each counter after each observation, `[position][counter]`. Trailing zeros
    /// are left off each row.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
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
