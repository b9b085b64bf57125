//! A stage's weights and evidence, in any scalar.

use super::evidence::Seen;
use super::inputs::Inputs;
use super::lower::Lowering;
use super::stage::{Stage, cached};
use crate::model::{Term, Terms};
use crate::trellis::{Entries, Evidence, Intervals, Weights};
use crate::{Result, Scalar};

impl<S: Scalar> Stage<'_, S> {
    /// `parameter` gives the value at an index of the layout, and `from_ln` the densities.
    pub fn evidence<C: Scalar>(
        &self,
        parameter: impl Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) -> Evidence<C> {
        let table = self.process.layout().chain_len();
        self.seen().evidence(&|entry| parameter(table + entry), from_ln)
    }

    pub(super) fn seen(&self) -> Seen<'_> {
        Seen {
            process: self.process,
            sources: self.sources,
            symbols: &self.symbols,
            densities: &self.densities,
        }
    }

    /// Runs `lower` on the inputs, if what it makes in the scalar `C` fits the limits.
    pub(super) fn lower<C, R>(&self, lower: impl FnOnce(&Lowering) -> Result<R>) -> Result<R> {
        let none = (self.process.structure().inputs == 0).then(|| Inputs::none(self.process));
        let inputs = none.as_ref().unwrap_or(self.inputs);
        let lowering = Lowering::new(self.process, inputs, self.packing());
        if none.is_none() || self.packing().is_some() {
            self.inference.limits.allow_bytes(lowering.frame.bytes::<C>())?;
        }
        lower(&lowering)
    }

    /// The rates of each row of inputs; none unless time is continuous.
    pub(super) fn intervals(&self, lowering: &Lowering) -> Result<Intervals<'_>> {
        let (instructions, limits) = (self.inference.instructions, &self.inference.limits);
        Ok(Intervals {
            all: cached(&self.lowered.rates, || lowering.rates(limits))?,
            instructions,
            limits,
        })
    }

    /// The weights in any scalar. They are not kept.
    pub(super) fn weights<C: Scalar>(&self, parameter: impl Fn(usize) -> C) -> Result<Weights<C>> {
        let add = |cell: &mut C, terms: &Terms, term: &Term| {
            let weight = terms.weight(term, &parameter);
            *cell = if cell.is_zero() { weight } else { cell.clone() + weight };
        };
        self.summed(&add, Entries::Exact)
    }

    pub(super) fn summed<C: Scalar>(
        &self,
        add: &dyn Fn(&mut C, &Terms, &Term),
        entries: Entries,
    ) -> Result<Weights<C>> {
        self.lower::<C, _>(|lowering| lowering.weights(add, (self.intervals(lowering)?, entries)))
    }
}
