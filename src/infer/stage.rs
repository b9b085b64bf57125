//! A model meets a shard's observations and inputs: the jobs that the engines run.

use std::any::{Any, TypeId};
use std::cell::OnceCell;
use std::sync::{Arc, OnceLock, PoisonError};

use num_traits::Zero;

use super::densities::Densities;
use super::evaluator::{Evaluator, Lowered};
use super::inputs::Inputs;
use super::jumps::JumpLaws;
use super::lower::Use;
use super::packing::{Packing, Sources};
use crate::emission::Observed;
use crate::model::{Term, Terms};
use crate::trellis::{Bundle, Entries, Evidence, Grid, Job, Jumping, Jumps, Weights, rounded_up};
use crate::{Emission, Log, Model, Process, Result, Scalar, Scaled};

pub(crate) struct Stage<'a, E: Emission, S> {
    pub evaluator: &'a Evaluator<'a, E, S>,
    pub process: &'a Process<E>,
    /// The observation of each code from 1 on.
    pub observed: &'a Observed<E::Observation>,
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

impl<'a, E: Emission, S: Scalar> Stage<'a, E, S> {
    pub fn new(
        evaluator: &'a Evaluator<'a, E, S>,
        observed: &'a Observed<E::Observation>,
        inputs: &'a Inputs,
        packing: Option<Packing>,
    ) -> Result<Self> {
        let lowered = match packing {
            _ if !evaluator.shares => Arc::default(),
            Some(packing) => {
                let mut all =
                    evaluator.lowered.packed.lock().unwrap_or_else(PoisonError::into_inner);
                all.entry(packing.levels).or_default().clone()
            }
            None => evaluator.lowered.clone(),
        };
        Self::with(evaluator, (observed, inputs), packing, lowered, &[])
    }

    /// The start as a row for each level up to its `highest`.
    pub fn start(
        evaluator: &'a Evaluator<'a, E, S>,
        observed: &'a Observed<E::Observation>,
        inputs: &'a Inputs,
        highest: usize,
    ) -> Result<Grid<S>> {
        let process = evaluator.process();
        let packing =
            process.rules.is_packed.then(|| Packing::new(process, highest + 1)).transpose()?;
        let stage = Stage::new(evaluator, observed, inputs, packing)?;
        Ok(stage.exact_weights()?.edges.start.reshaped(highest + 1, process.states()))
    }

    pub fn packing(&self) -> Option<Packing> {
        self.sources.packing
    }

    /// The cells of a row of the trellis.
    pub fn cells(&self) -> usize {
        self.packing().map_or(self.process.states(), Packing::cells)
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
        Stage::with(
            self.evaluator,
            (observed, self.inputs),
            self.packing(),
            self.lowered.clone(),
            centres,
        )
    }

    fn with(
        evaluator: &'a Evaluator<'a, E, S>,
        (observed, inputs): (&'a Observed<E::Observation>, &'a Inputs),
        packing: Option<Packing>,
        lowered: Arc<Lowered<S>>,
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (process, mut densities) = (evaluator.process(), Densities::default());
        let sources = Sources::new(process, packing);
        evaluator.allow_evidence(observed.values.len(), packing)?;
        let (mut jumps, mut symbols) = (None, Vec::new());
        if let (Some(jump), Some(tolerance)) =
            (&process.structure().jump, process.structure().allowed())
        {
            let (laws, most) =
                (JumpLaws::new((process, jump), observed, inputs)?, *evaluator.levels.end());
            jumps = Some(Box::new(Jumps::new(laws, evaluator.instructions, tolerance, most)));
        } else if process.layout().has_densities() {
            densities =
                Densities::new((process, sources), observed, centres, evaluator.instructions)?;
        } else {
            symbols
                .extend(observed.values.iter().map(|value| E::symbol(value).unwrap_or_default()));
        }
        let (exact, fast, scaled, best, support) = Default::default();
        Ok(Stage {
            evaluator,
            process,
            observed,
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
        cached(&self.lowered.exact, || self.weights(|index| self.evaluator.parameter(index)))
    }

    /// The job in the scalar's own arithmetic.
    pub fn exact<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, S>> {
        let evidence = || self.evidence(|index| self.evaluator.parameter(index), S::from_ln);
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
            self.weights(|index| self.evaluator.scaled_parameter(index))
        })
    }

    /// The job with an exponent in every cell.
    pub fn scaled<'j>(&'j self, bundle: &'j Bundle) -> Result<Job<'j, Scaled>> {
        let (weights, evidence) = (self.scaled_weights()?, self.scaled_evidence());
        Ok(Job { weights, evidence, bundle, jumps: self.jumping()? })
    }

    fn scaled_evidence(&self) -> &Evidence<Scaled> {
        self.scaled.get_or_init(|| {
            self.evidence(|index| self.evaluator.scaled_parameter(index), Scaled::from_ln)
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
                self.process.emission.table(),
                self.evaluator.instructions,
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
        let parameter = |index: usize| self.evaluator.log_parameter(index);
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
        self.uses(&self.lowered.exact_uses, |index| self.evaluator.parameter(index))
    }

    pub fn scaled_uses(&self) -> Result<&Vec<Use<Scaled>>> {
        self.uses(&self.lowered.scaled_uses, |index| self.evaluator.scaled_parameter(index))
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Refuses a shard with too many distinct observations. Each has a density for every emitter, and an
    /// evidence and a count in every state of every emission zone.
    pub(crate) fn allow_evidence(&self, values: usize, packing: Option<Packing>) -> Result<()> {
        let zones = self.process.rules.emission_zones.len();
        let cells =
            packing.map_or(zones * self.process.states().next_multiple_of(4), Packing::cells);
        let cell = 2 * if self.tuned().is_some() { 8 } else { size_of::<S>() };
        let sources = Sources::new(self.process(), packing).count();
        self.limits.allow_bytes(values as f64 * (8 * sources + cell * cells) as f64)
    }
}
