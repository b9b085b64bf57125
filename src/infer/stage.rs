//! A model meets a shard's observations and inputs: the jobs that the engines run.

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::sync::{Arc, OnceLock, PoisonError};

use num_traits::Zero;

use super::densities::Densities;
use super::inference::{Inference, Lowered};
use super::inputs::Inputs;
use super::jumps::JumpLaws;
use super::lower::Use;
use super::observations::Observations;
use super::packing::{Packing, Sources};
use crate::model::{Silent, Term, Terms};
use crate::trellis::{Bundle, Entries, Evidence, Grid, Job, Jumping, Jumps, Weights, rounded_up};
use crate::{Log, Result, Scalar, Scaled};

pub(crate) struct Stage<'a, S> {
    pub inference: Inference<'a, S>,
    pub process: &'a Silent<'a>,
    /// The observation of each code from 1 on.
    pub observations: &'a dyn Observations,
    pub(super) inputs: &'a Inputs,
    pub sources: Sources<'a>,
    /// The evaluator's, unless it depends on the inputs.
    pub(super) lowered: Arc<Lowered<S>>,
    /// That of each code from 1 on, where the model has a table of them or its steps read them.
    pub symbols: Vec<usize>,
    /// Empty where it has.
    pub densities: Densities,
    /// What takes their place where the counter is drawn from a law.
    pub jumps: Option<Box<Jumps<JumpLaws<'a>>>>,
    exact: OnceCell<Evidence<S>>,
    fast: OnceCell<Evidence<f64>>,
    scaled: OnceCell<Evidence<Scaled>>,
    best: OnceCell<Evidence<Log>>,
    support: OnceCell<Evidence<Log>>,
}

/// What `cell` holds, once `make` has filled it.
pub(super) fn cached<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get().map_or_else(|| make().map(|made| cell.get_or_init(|| made)), Ok)
}

impl<'a, S: Scalar> Stage<'a, S> {
    pub fn new(
        inference: Inference<'a, S>,
        observations: &'a dyn Observations,
        inputs: &'a Inputs,
        packing: Option<Packing>,
    ) -> Result<Self> {
        let lowered = match packing {
            _ if !inference.shares => Arc::default(),
            Some(packing) => {
                let mut all =
                    inference.lowered.packed.lock().unwrap_or_else(PoisonError::into_inner);
                all.entry(packing.levels).or_default().clone()
            }
            None => inference.lowered.clone(),
        };
        Self::with(inference, (observations, inputs), packing, lowered, &[])
    }

    /// The start as a row for each level up to its `highest`.
    pub fn start(
        inference: Inference<'a, S>,
        inputs: &'a Inputs,
        highest: usize,
    ) -> Result<Grid<S>> {
        let process = inference.process;
        let packing =
            process.rules.is_packed.then(|| Packing::new(process, highest + 1)).transpose()?;
        let stage = Stage::new(inference, &(), inputs, packing)?;
        Ok(stage.exact_weights()?.edges.start.reshaped(highest + 1, process.structure().states))
    }

    pub fn packing(&self) -> Option<Packing> {
        self.sources.packing
    }

    /// The cells of a row of the trellis.
    pub fn cells(&self) -> usize {
        self.packing().map_or(self.process.structure().states, Packing::cells)
    }

    /// The stage of other observations, each measured from its centre if it has one.
    pub fn centred_on<'b>(
        &self,
        observations: &'b dyn Observations,
        centres: &[Option<usize>],
    ) -> Result<Stage<'b, S>>
    where
        'a: 'b,
    {
        Stage::with(
            self.inference,
            (observations, self.inputs),
            self.packing(),
            self.lowered.clone(),
            centres,
        )
    }

    fn with(
        inference: Inference<'a, S>,
        (observations, inputs): (&'a dyn Observations, &'a Inputs),
        packing: Option<Packing>,
        lowered: Arc<Lowered<S>>,
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (process, mut densities) = (inference.process, Densities::default());
        let sources = Sources::new(process, packing);
        inference.allow_evidence(observations.len(), packing)?;
        let (mut jumps, mut symbols) = (None, Vec::new());
        if let (Some(jump), Some(tolerance)) =
            (&process.structure().jump, process.structure().allowed())
        {
            let (laws, most) =
                (JumpLaws::new((process, jump), observations, inputs)?, *inference.levels.end());
            jumps = Some(Box::new(Jumps::new(laws, inference.instructions, tolerance, most)));
        } else if process.layout().has_densities() {
            densities =
                Densities::new((process, sources), observations, centres, inference.instructions)?;
        } else {
            symbols = observations.symbols();
        }
        let (exact, fast, scaled, best, support) = Default::default();
        Ok(Stage {
            inference,
            process,
            observations,
            inputs,
            sources,
            lowered,
            symbols,
            densities,
            jumps,
            exact,
            fast,
            scaled,
            best,
            support,
        })
    }

    pub fn exact_weights(&self) -> Result<&Weights<S>> {
        cached(&self.lowered.exact, || self.weights(|index| self.inference.parameter(index)))
    }

    /// The job in the scalar's own arithmetic.
    pub fn exact<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, S>> {
        let evidence = || self.evidence(|index| self.inference.parameter(index), S::from_ln);
        Ok(Job {
            weights: self.exact_weights()?,
            evidence: self.exact.get_or_init(evidence),
            bundle,
            jumps: self.jumping()?,
        })
    }

    /// The weights with an exponent in every cell.
    pub fn scaled_weights(&self) -> Result<&Weights<Scaled>> {
        if TypeId::of::<S>() == TypeId::of::<Scaled>()
            && let Some(own) = <dyn Any>::downcast_ref(self.exact_weights()?)
        {
            return Ok(own);
        }
        cached(&self.lowered.scaled, || {
            self.weights(|index| self.inference.scaled_parameter(index))
        })
    }

    /// The job with an exponent in every cell.
    pub fn scaled<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, Scaled>> {
        let (weights, evidence) = (self.scaled_weights()?, self.scaled_evidence());
        Ok(Job { weights, evidence, bundle, jumps: self.jumping()? })
    }

    fn scaled_evidence(&self) -> &Evidence<Scaled> {
        self.scaled.get_or_init(|| {
            self.evidence(|index| self.inference.scaled_parameter(index), Scaled::from_ln)
        })
    }

    fn jumping(&self) -> Result<Option<Jumping<'_>>> {
        let Some(jumps) = self.jumps.as_deref() else { return Ok(None) };
        let (weights, evidence) = (self.scaled_weights()?, self.scaled_evidence());
        Ok(Some(Jumping {
            jumps,
            weights,
            evidence,
            reach: f64::INFINITY,
            most_work: f64::INFINITY,
            seen: None,
        }))
    }

    /// The job for the vector pass on floats.
    pub fn fast<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, f64>> {
        let evidence = self.fast.get_or_init(|| {
            let mut evidence = Evidence::default();
            self.seen().fill_floats(
                &mut evidence,
                self.process.emission.entries(),
                self.inference.instructions,
            );
            evidence
        });
        Ok(Job { weights: self.fast_weights()?, evidence, bundle, jumps: None })
    }

    pub fn fast_weights(&self) -> Result<&Weights<f64>> {
        let add = |cell: &mut f64, terms: &Terms, term: &Term| {
            let weight = terms.float(term, &self.process.chain);
            let is_zero =
                || terms.weight(term, |index| self.process.chain[index].to_scaled()).is_zero();
            *cell = rounded_up(*cell + weight, *cell > 0.0 || weight > 0.0 || !is_zero());
        };
        cached(&self.lowered.fast, || self.summed(&add, Entries::Floored))
    }

    fn on_logarithms<'j>(
        &'j self,
        evidence: &'j OnceCell<Evidence<Log>>,
        from_ln: impl Fn(f64) -> Log,
        bundle: &'j Bundle,
    ) -> Result<Job<'j, Log>> {
        let parameter = |index: usize| self.inference.log_parameter(index);
        let weights = cached(&self.lowered.best, || self.weights(parameter))?;
        Ok(Job {
            weights,
            evidence: evidence.get_or_init(|| self.evidence(parameter, from_ln)),
            bundle,
            jumps: self.jumping()?,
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
        cached(cell, || self.lower::<C, _>(|lowering| lowering.uses(&parameter)))
    }

    pub fn exact_uses(&self) -> Result<&Vec<Use<S>>> {
        self.uses(&self.lowered.exact_uses, |index| self.inference.parameter(index))
    }

    pub fn scaled_uses(&self) -> Result<&Vec<Use<Scaled>>> {
        self.uses(&self.lowered.scaled_uses, |index| self.inference.scaled_parameter(index))
    }
}

impl<S: Scalar> Inference<'_, S> {
    /// Refuses a shard with too many distinct observations. Each has a density for every emitter, and an
    /// evidence and a count in every state of every emission zone.
    pub(crate) fn allow_evidence(&self, values: usize, packing: Option<Packing>) -> Result<()> {
        let zones = self.process.rules.emission_zones.len();
        let cells = packing
            .map_or(zones * self.process.structure().states.next_multiple_of(4), Packing::cells);
        let cell = 2 * if self.tuned().is_some() { 8 } else { size_of::<S>() };
        let sources = Sources::new(self.process, packing).count();
        self.limits.allow_bytes(values as f64 * (8 * sources + cell * cells) as f64)
    }
}
