//! The M-step.

use num_traits::Zero;

use super::counts::Counts;
use super::emitted::Emitted;
use super::problem::{Acceptance, FreeRow, Problem};
use crate::scalar::sum;
use crate::{Emission, Process, Result, Scalar, Scaled};

/// Multiplicative steps to a conditional M-step.
const STEPS: usize = 4;
/// The powers that such a step is tried at, in order.
const POWERS: [f64; 7] = [2.0, 1.0, 0.5, 0.25, 0.125, 0.03, 0.005];

impl Problem {
    /// The emission that fits the counts best, if it is not learnt as a table.
    pub fn refit<E: Emission>(&self, emission: &E, counts: &Counts<E>) -> Result<E> {
        if counts.emitted.is_empty() || self.freezes_emission {
            return Ok(emission.clone());
        }
        emission.refit(&counts.emitted.iter().map(Emitted::summary).collect::<Vec<_>>())
    }

    /// Whether a model has anything to learn but named parameters.
    pub fn has_m_step<E: Emission>(&self, model: &Process<E>) -> bool {
        let refits =
            model.layout().has_densities() && model.rules.law.is_none() && !self.freezes_emission;
        refits || self.free_rows(&model.values()).iter().any(|row| row.indices.len() > 1)
    }

    /// A model that is no worse than `model`, whose counts and acceptance these are, with its own
    /// acceptance.
    pub fn maximise<E: Emission>(
        &self,
        model: &Process<E>,
        counts: &Counts<E>,
        mut acceptance: Option<Acceptance>,
    ) -> Result<(Process<E>, Option<Acceptance>)> {
        let mut values = model.values();
        // Emissions have no bearing on acceptance.
        let is_coupled =
            |row: &FreeRow| acceptance.is_some() && row.indices[0] < model.layout().chain_len();
        let (coupled, closed): (Vec<_>, Vec<_>) =
            self.free_rows(&values).into_iter().partition(is_coupled);
        for row in closed {
            row.assign(&mut values, row.indices.iter().map(|&index| self.count(counts, index)));
        }
        if let Some(acceptance) = &mut acceptance {
            self.raise(model, counts, &coupled, &mut values, acceptance)?;
        }
        Ok((model.with_values(&values, &self.refit(&model.emission, counts)?)?, acceptance))
    }

    /// Raises `sum N ln A - acceptance(A)` over the entries `A` of `rows`.
    fn raise<E: Emission>(
        &self,
        model: &Process<E>,
        counts: &Counts<E>,
        rows: &[FreeRow],
        values: &mut Vec<f64>,
        acceptance: &mut Acceptance,
    ) -> Result<()> {
        let mut powers = POWERS.iter().peekable();
        let mut steps = 0;
        while let Some(&&power) = powers.peek().filter(|_| steps < STEPS) {
            let (mut trial, mut gain) = (values.clone(), 0.0);
            for row in rows {
                let seen = |index: usize| self.count(counts, index);
                let all_seen = sum(row.indices.iter().map(|&index| seen(index)));
                if all_seen.is_zero() {
                    continue;
                }
                let all_blank = sum(row.indices.iter().map(|&index| acceptance.counts[index]));
                let weights = row.indices.iter().map(|&index| {
                    let share = (values[index] / row.mass).to_scaled();
                    let pull = seen(index) + share * all_blank;
                    let push = acceptance.counts[index] + share * all_seen;
                    share * Scaled::from_ln(power * (pull / push).ln())
                });
                row.assign(&mut trial, weights);
                for &index in row.indices.iter().filter(|&&index| !seen(index).is_zero()) {
                    gain += seen(index).value()
                        * (trial[index].to_scaled() / values[index].to_scaled()).ln();
                }
            }
            match self.acceptance(&model.with_values(&trial, &model.emission)?)? {
                Some(next) if gain >= next.value - acceptance.value => {
                    (*values, *acceptance, steps) = (trial, next, steps + 1);
                }
                _ => _ = powers.next(),
            }
        }
        Ok(())
    }
}
