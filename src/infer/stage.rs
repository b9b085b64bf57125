//! A model meets a shard's observations: the jobs that the engines run.

use std::cell::OnceCell;

use super::Evaluator;
use super::corpus::Corpus;
use super::guard::FLOOR;
use super::weights::{Detail, table_of};
use crate::scalar::arithmetic::Quad;
use crate::trellis::{Bundle, Evidence, Job};
use crate::{Emission, Error, Log, Result, Scalar, Sequence};

pub(crate) struct Stage<'a, E: Emission, S> {
    pub evaluator: &'a Evaluator<'a, E, S>,
    /// The observation of each code from 1 on.
    pub values: &'a [E::Observation],
    /// `[code - 1][state]`, less the code's offset; empty where the model has tables instead.
    log_densities: Vec<f64>,
    offsets: Vec<f64>,
    exact: OnceCell<Evidence<S>>,
    fast: OnceCell<Evidence<f64>>,
    best: OnceCell<Evidence<Log>>,
}

impl<'a, E: Emission, S: Scalar> Stage<'a, E, S> {
    pub fn new(evaluator: &'a Evaluator<'a, E, S>, values: &'a [E::Observation]) -> Result<Self> {
        let (layout, emission) = (evaluator.machine.layout, &evaluator.machine.emission);
        let (mut log_densities, mut offsets) = (Vec::new(), Vec::new());
        if layout.has_densities() {
            // Each observation has a density, an evidence and a count in every state.
            let cell = 8 + 2 * if evaluator.tuned().is_some() { 8 } else { size_of::<S>() };
            evaluator.limits.allow_bytes(values.len() as f64 * (layout.states * cell) as f64)?;
            offsets.push(0.0);
            for value in values {
                let first = log_densities.len();
                log_densities.extend((0..layout.states).map(|q| emission.log_density(q, value)));
                let row = &mut log_densities[first..];
                if let Some(state) = row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
                    let place = format!("the log-density of {value:?} in state {state}");
                    return Err(Error::invalid(place, format!("it is {}", row[state])));
                }
                let highest = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
                let offset = if highest.is_finite() { highest } else { 0.0 };
                row.iter_mut().for_each(|ln| *ln -= offset);
                offsets.push(offset);
            }
        }
        let (exact, fast, best) = Default::default();
        Ok(Stage { evaluator, values, log_densities, offsets, exact, fast, best })
    }

    /// The symbol of a code from 1 on, for a model that has symbols.
    pub fn symbol(&self, code: usize) -> usize {
        E::symbol(&self.values[code - 1]).unwrap_or_default()
    }

    fn evidence<C: Scalar>(
        &self,
        parameter: impl Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) -> Evidence<C> {
        let layout = self.evaluator.machine.layout;
        let codes = 0..=self.values.len();
        let weight = |code: usize, state: usize| match code {
            _ if code == 0 || layout.labels > 0 => C::one(),
            _ if layout.symbols > 0 => parameter(layout.emission(state, self.symbol(code))),
            _ => from_ln(self.log_densities[(code - 1) * layout.states + state]),
        };
        let row = |code: usize| Quad::row(layout.states, move |state| weight(code, state));
        let table = |code: usize| if code == 0 { 0 } else { table_of(self.symbol(code)) };
        let tables =
            if layout.labels > 0 { codes.clone().map(table).collect() } else { Vec::new() };
        Evidence { rows: codes.flat_map(row).collect(), offsets: self.offsets.clone(), tables }
    }

    pub fn exact_evidence(&self) -> &Evidence<S> {
        self.exact
            .get_or_init(|| self.evidence(|index| self.evaluator.parameter(index), S::from_ln))
    }

    /// The job in the scalar's own arithmetic.
    pub fn exact<'j>(&'j self, bundle: &'j Bundle) -> Job<'j, S> {
        Job { weights: self.evaluator.exact_weights(), evidence: self.exact_evidence(), bundle }
    }

    /// The job for the vector pass on floats.
    pub fn fast<'j>(&'j self, bundle: &'j Bundle) -> Job<'j, f64> {
        // The floor that each cell is given makes up for a density dropped here.
        let lowest = f64::ln(FLOOR);
        let exp = |ln: f64| if ln < lowest { 0.0 } else { ln.exp() };
        let evidence = || self.evidence(|index| self.evaluator.machine.value(index), exp);
        let evidence = self.fast.get_or_init(evidence);
        Job { weights: self.evaluator.fast_weights(), evidence, bundle }
    }

    /// The job for the vector pass on logarithms.
    pub fn best<'j>(&'j self, bundle: &'j Bundle) -> Job<'j, Log> {
        let evidence = || self.evidence(|index| self.evaluator.log_parameter(index), Log::from_ln);
        let evidence = self.best.get_or_init(evidence);
        Job { weights: self.evaluator.best_weights(), evidence, bundle }
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Runs `work` on one sequence. Gives `None` for an HMM's empty one, which has no trellis.
    pub(crate) fn on_one<R>(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        detail: Detail,
        work: impl FnOnce(&Stage<E, S>, &Bundle) -> Result<R>,
    ) -> Result<Option<R>> {
        let corpus = Corpus::new(self.machine, &[sequence], None, detail)?;
        let Some(shard) = corpus.shards.first() else { return Ok(None) };
        work(&Stage::new(self, &shard.values)?, &shard.bundles[0]).map(Some)
    }
}
