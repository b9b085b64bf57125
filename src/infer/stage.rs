//! A model meets a shard's observations and inputs: the jobs that the engines run.

use std::cell::OnceCell;
use std::sync::{Arc, OnceLock};

use num_traits::Zero;

use super::check::check_stateless;
use super::corpus::Corpus;
use super::densities::Densities;
use super::evaluator::{Evaluator, Lowered};
use super::lower::{Detail, Inputs, Use, reading};
use crate::emission::Observed;
use crate::model::{Term, Terms};
use crate::trellis::{Bundle, Evidence, Frame, Grid, Job, Weights, rounded_up};
use crate::{Emission, Log, Model, Process, Result, Scalar, Scaled, Sequence};

pub(crate) struct Stage<'a, E: Emission, S> {
    pub evaluator: &'a Evaluator<'a, E, S>,
    pub process: &'a Process<E>,
    /// The observation of each code from 1 on.
    pub observed: &'a Observed<E::Observation>,
    inputs: &'a Inputs,
    /// The evaluator's, unless it depends on the inputs.
    lowered: Arc<Lowered<S>>,
    /// Empty where the model has tables instead.
    pub densities: Densities,
    exact: OnceCell<Evidence<S>>,
    fast: OnceCell<Evidence<f64>>,
    best: OnceCell<Evidence<Log>>,
    support: OnceCell<Evidence<Log>>,
}

/// What `cell` holds, once `make` has filled it.
fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl<'a, E: Emission, S: Scalar> Stage<'a, E, S> {
    pub fn new(
        evaluator: &'a Evaluator<'a, E, S>,
        observed: &'a Observed<E::Observation>,
        inputs: &'a Inputs,
    ) -> Result<Self> {
        let has_inputs = evaluator.process.structure().inputs > 0;
        let lowered = if has_inputs { Arc::default() } else { evaluator.lowered.clone() };
        Self::with(evaluator, observed, inputs, lowered, &[])
    }

    /// The stage of other observations, each measured from its centre if it has one.
    pub fn centred_on<'b>(
        &self,
        observed: &'b Observed<E::Observation>,
        centres: &[Option<usize>],
    ) -> Result<Stage<'b, E, S>>
    where
        'a: 'b,
    {
        Stage::with(self.evaluator, observed, self.inputs, self.lowered.clone(), centres)
    }

    fn with(
        evaluator: &'a Evaluator<'a, E, S>,
        observed: &'a Observed<E::Observation>,
        inputs: &'a Inputs,
        lowered: Arc<Lowered<S>>,
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (process, mut densities) = (evaluator.process(), Densities::default());
        evaluator.allow_evidence(observed.values.len())?;
        if process.layout().has_densities() {
            densities = Densities::new(&process.emission, observed, centres)?;
        }
        let (exact, fast, best, support) = Default::default();
        Ok(Stage {
            evaluator,
            process,
            observed,
            inputs,
            lowered,
            densities,
            exact,
            fast,
            best,
            support,
        })
    }

    /// The symbol of a code from 1 on, for a model that has symbols.
    pub fn symbol(&self, code: usize) -> usize {
        E::symbol(&self.observed.values[code - 1]).unwrap_or_default()
    }

    /// `parameter` gives the entries of the emission's table, and `from_ln` the densities.
    pub fn evidence<C: Scalar>(
        &self,
        parameter: impl Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) -> Evidence<C> {
        let (rules, layout, states) =
            (&self.process.rules, self.process.layout(), self.process.states());
        let (zones, codes, table) =
            (rules.emission_zones.clone(), 0..=self.observed.values.len(), layout.chain_len());
        let weight = |code: usize, emitter: usize| match code {
            _ if code == 0 || layout.labels > 0 => C::one(),
            _ if layout.symbols > 0 => {
                parameter(table + emitter * layout.symbols + self.symbol(code))
            }
            _ => from_ln(self.densities.of(code)[emitter]),
        };
        let rows = rules.emitters.chunks_exact(states).flat_map(|zone| {
            codes.clone().map(move |code| move |state: usize| weight(code, zone[state]))
        });
        let rows = Grid::from_rows((codes.end() + 1) * zones.len(), states, rows);
        let read = |code: usize| if code == 0 { 0 } else { reading(self.symbol(code)) };
        let readings = if layout.labels > 0 { codes.map(read).collect() } else { Vec::new() };
        Evidence {
            zones,
            rows,
            codes: self.observed.values.len() + 1,
            offsets: self.densities.offsets.clone(),
            readings,
        }
    }

    /// Runs `lower` on the inputs, if what it makes in the scalar `C` fits the limits.
    fn lower<C, R>(&self, lower: impl FnOnce(&Inputs, Frame) -> Result<R>) -> Result<R> {
        if self.process.structure().inputs == 0 {
            let inputs = Inputs::none(self.process);
            return lower(&inputs, inputs.frame(self.process));
        }
        let frame = self.inputs.frame(self.process);
        self.evaluator.limits.allow_bytes(frame.bytes::<C>())?;
        lower(self.inputs, frame)
    }

    /// The weights in any scalar. They are not kept.
    fn weights<C: Scalar>(&self, parameter: impl Fn(usize) -> C) -> Result<Weights<C>> {
        self.summed(|cell: &mut C, terms, term| {
            let weight = terms.weight(term, &parameter);
            *cell = if cell.is_zero() { weight } else { cell.clone() + weight };
        })
    }

    fn summed<C: Scalar>(&self, add: impl Fn(&mut C, &Terms, &Term)) -> Result<Weights<C>> {
        self.lower::<C, _>(|inputs, frame| inputs.weights(self.process, frame, add))
    }

    pub fn exact_weights(&self) -> Result<&Weights<S>> {
        cached(&self.lowered.exact, || self.weights(|index| self.evaluator.parameter(index)))
    }

    /// The job in the scalar's own arithmetic.
    pub fn exact<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, S>> {
        let evidence = || self.evidence(|index| self.evaluator.parameter(index), S::from_ln);
        Ok(Job {
            weights: self.exact_weights()?,
            evidence: self.exact.get_or_init(evidence),
            bundle,
        })
    }

    /// The weights with an exponent in every cell.
    pub fn scaled_weights(&self) -> Result<&Weights<Scaled>> {
        cached(&self.lowered.scaled, || {
            self.weights(|index| self.evaluator.scaled_parameter(index))
        })
    }

    /// The job for the vector pass on floats.
    pub fn fast<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, f64>> {
        // `exp` is slow where it underflows.
        let exp = |ln: f64| rounded_up(if ln < -700.0 { 0.0 } else { ln.exp() }, ln.is_finite());
        let evidence =
            self.fast.get_or_init(|| self.evidence(|index| self.process.value(index), exp));
        let add = |cell: &mut f64, terms: &Terms, term: &Term| {
            let weight = terms.weight(term, |index| self.process.chain[index].to_scaled());
            *cell = rounded_up(*cell + weight.value(), *cell > 0.0 || !weight.is_zero());
        };
        Ok(Job { weights: cached(&self.lowered.fast, || self.summed(add))?, evidence, bundle })
    }

    fn on_logarithms<'j>(
        &'j self,
        evidence: &'j OnceCell<Evidence<Log>>,
        from_ln: impl Fn(f64) -> Log,
        bundle: &'j Bundle,
    ) -> Result<Job<'j, Log>> {
        let parameter = |index: usize| self.evaluator.log_parameter(index);
        let weights = cached(&self.lowered.best, || self.weights(parameter))?;
        Ok(Job {
            weights,
            evidence: evidence.get_or_init(|| self.evidence(parameter, from_ln)),
            bundle,
        })
    }

    /// The job for the vector pass on logarithms.
    pub fn best<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, Log>> {
        self.on_logarithms(&self.best, Log::from_ln, bundle)
    }

    /// The job on logarithms with every positive density taken as 1. It tells what is possible, and
    /// cannot leave the range of `f64`.
    pub fn support<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, Log>> {
        self.on_logarithms(
            &self.support,
            |ln| Log::from_ln(if ln.is_finite() { 0.0 } else { ln }),
            bundle,
        )
    }

    fn uses<'u, C: Scalar>(
        &self,
        cell: &'u OnceLock<Vec<Use<C>>>,
        parameter: impl Fn(usize) -> C,
    ) -> Result<&'u Vec<Use<C>>> {
        cached(cell, || {
            self.lower::<C, _>(|inputs, frame| inputs.uses(self.process, &frame, parameter))
        })
    }

    pub fn exact_uses(&self) -> Result<&Vec<Use<S>>> {
        self.uses(&self.lowered.exact_uses, |index| self.evaluator.parameter(index))
    }

    pub fn scaled_uses(&self) -> Result<&Vec<Use<Scaled>>> {
        self.uses(&self.lowered.scaled_uses, |index| self.evaluator.scaled_parameter(index))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Refuses a shard with too many distinct observations. Each has a density for every emitter, and an
    /// evidence and a count in every state of every emission zone.
    pub(crate) fn allow_evidence(&self, values: usize) -> Result<()> {
        let (layout, zones) = (self.process.layout(), self.process.rules.emission_zones.len());
        let cells = zones * self.process.states().next_multiple_of(4);
        let cell = 2 * if self.tuned().is_some() { 8 } else { size_of::<S>() };
        self.limits.allow_bytes(values as f64 * (8 * layout.emitters + cell * cells) as f64)
    }

    /// Runs `work` on one sequence. Gives `None` for one that has no state, and so no trellis.
    pub(crate) fn on_one<R>(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        detail: Detail,
        work: impl FnOnce(&Stage<E, S>, &Bundle) -> Result<R>,
    ) -> Result<Option<R>> {
        let corpus = Corpus::new(&self.process, &[sequence], None, detail)?;
        check_stateless(&self.process, 0, sequence.items().len())?;
        let Some(shard) = corpus.shards.first() else { return Ok(None) };
        work(&Stage::new(self, &shard.observed, &shard.inputs)?, &shard.bundles[0]).map(Some)
    }
}
