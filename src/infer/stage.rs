//! A model meets a shard's observations: the jobs that the engines run.

use std::cell::OnceCell;

use super::Evaluator;
use super::corpus::Corpus;
use super::proofs::rounded_up;
use super::weights::{Detail, table_of};
use crate::scalar::arithmetic::Quad;
use crate::trellis::{Bundle, Evidence, Job};
use crate::{Emission, Error, Log, Result, Scalar, Sequence};

/// Log-densities of one observation that are further apart than this may need centring.
pub(super) const DEEP: f64 = 1e3;

pub(crate) struct Stage<'a, E: Emission, S> {
    pub evaluator: &'a Evaluator<'a, E, S>,
    /// The observation of each code from 1 on.
    pub values: &'a [E::Observation],
    /// `[code - 1][state]`, less the code's offset; empty where the model has tables instead.
    log_densities: Vec<f64>,
    pub offsets: Vec<f64>,
    /// Whether any of those that is finite is [`DEEP`].
    pub is_deep: bool,
    exact: OnceCell<Evidence<S>>,
    fast: OnceCell<Evidence<f64>>,
    best: OnceCell<Evidence<Log>>,
    support: OnceCell<Evidence<Log>>,
}

/// Fills `row` with an observation's log-densities less that of `centre`, or else of the likeliest
/// state, and returns what it subtracted.
fn fill_row<E: Emission>(
    emission: &E,
    value: &E::Observation,
    centre: Option<usize>,
    row: &mut [f64],
) -> Result<f64> {
    let likeliest =
        |row: &[f64]| (1..row.len()).fold(0, |a, b| if row[b] > row[a] { b } else { a });
    row.iter_mut().enumerate().for_each(|(state, ln)| *ln = emission.log_density(state, value));
    let mut from = centre.unwrap_or_else(|| likeliest(row));
    let mut offset = if row[from].is_finite() { row[from] } else { 0.0 };
    if offset.abs() <= 1e5 {
        row.iter_mut().for_each(|ln| *ln -= offset);
    } else {
        // Rounding may have hidden the differences between states, and which is the likeliest.
        for _ in 0..row.len() {
            (0..row.len()).for_each(|state| row[state] = emission.log_ratio(state, from, value));
            offset = emission.log_density(from, value);
            if centre.is_some() || row[likeliest(row)] <= 0.0 {
                break;
            }
            from = likeliest(row);
        }
    }
    match row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
        Some(state) => {
            let place = format!("the log-density of {value:?} in state {state}");
            Err(Error::invalid(place, format!("it is {}", row[state])))
        }
        None => Ok(offset),
    }
}

impl<'a, E: Emission, S: Scalar> Stage<'a, E, S> {
    pub fn new(evaluator: &'a Evaluator<'a, E, S>, values: &'a [E::Observation]) -> Result<Self> {
        Self::centred_on(evaluator, values, &[])
    }

    /// A stage on which each value's densities are divided by that of its centre, if it has one.
    pub fn centred_on(
        evaluator: &'a Evaluator<'a, E, S>,
        values: &'a [E::Observation],
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (layout, emission) = (evaluator.machine.layout, &evaluator.machine.emission);
        let (mut log_densities, mut offsets, mut is_deep) = (Vec::new(), Vec::new(), false);
        if layout.has_densities() {
            evaluator.allow_densities(values.len())?;
            log_densities = vec![0.0; values.len() * layout.states];
            offsets.reserve(values.len() + 1);
            offsets.push(0.0);
            for (at, row) in log_densities.chunks_exact_mut(layout.states).enumerate() {
                let centre = centres.get(at).copied().flatten();
                offsets.push(fill_row(emission, &values[at], centre, row)?);
                is_deep |= row.iter().any(|ln| ln.is_finite() && ln.abs() > DEEP);
            }
        }
        let (exact, fast, best, support) = Default::default();
        Ok(Stage { evaluator, values, log_densities, offsets, is_deep, exact, fast, best, support })
    }

    /// Each state's log-density of a code from 1 on, less the code's offset.
    pub fn log_densities(&self, code: usize) -> &[f64] {
        let states = self.evaluator.machine.layout.states;
        &self.log_densities[(code - 1) * states..][..states]
    }

    /// The symbol of a code from 1 on, for a model that has symbols.
    pub fn symbol(&self, code: usize) -> usize {
        E::symbol(&self.values[code - 1]).unwrap_or_default()
    }

    pub fn evidence<C: Scalar>(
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
        // `exp` is slow where it underflows.
        let exp = |ln: f64| rounded_up(if ln < -700.0 { 0.0 } else { ln.exp() }, ln.is_finite());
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

    /// The job on logarithms with every positive density taken as 1. It tells what is possible, and
    /// cannot leave the range of `f64`.
    pub fn support<'j>(&'j self, bundle: &'j Bundle) -> Job<'j, Log> {
        let flag = |ln: f64| Log::from_ln(if ln.is_finite() { 0.0 } else { ln });
        let evidence = || self.evidence(|index| self.evaluator.log_parameter(index), flag);
        let evidence = self.support.get_or_init(evidence);
        Job { weights: self.evaluator.best_weights(), evidence, bundle }
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Refuses a shard with too many distinct observations. Each has a density, an evidence and a count
    /// in every state.
    pub(crate) fn allow_densities(&self, values: usize) -> Result<()> {
        let cell = 8 + 2 * if self.tuned().is_some() { 8 } else { size_of::<S>() };
        self.limits.allow_bytes(values as f64 * (self.machine.layout.states * cell) as f64)
    }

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
