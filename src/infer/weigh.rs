//! A stage's weights and evidence, in any scalar.

use super::inputs::Inputs;
use super::lower::{Lowering, reading};
use super::stage::{Stage, cached};
use crate::model::{Term, Terms};
use crate::trellis::{Entries, Evidence, Grid, Intervals, Weights};
use crate::{Emission, Result, Scalar};

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// `parameter` gives the entries of the emission's table, and `from_ln` the densities.
    pub fn evidence<C: Scalar>(
        &self,
        parameter: impl Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) -> Evidence<C> {
        let (layout, states) = (self.process.layout(), self.cells());
        let zones = match self.packing() {
            Some(_) => std::iter::once(0..1).collect(),
            None => self.process.rules.emission_zones.clone(),
        };
        // Jumps have their own evidence.
        let last = if self.jumps.is_some() { 0 } else { self.observed.values.len() };
        let (codes, table, sources) = (0..=last, layout.chain_len(), self.sources.of_cells());
        let weight = |code: usize, emitter: usize| match code {
            _ if code == 0 || layout.labels > 0 => C::one(),
            _ if layout.symbols > 0 => {
                parameter(table + emitter * layout.symbols + self.symbol(code))
            }
            _ => from_ln(self.densities.of(code)[emitter]),
        };
        let mut rows = Grid::zero((codes.end() + 1) * zones.len(), states);
        for (first, zone) in (0..).step_by(codes.end() + 1).zip(sources.chunks_exact(states)) {
            for code in codes.clone() {
                if code > 0 && layout.has_densities() {
                    let densities = self.densities.of(code);
                    rows.set_row(first + code, zone, |&source| from_ln(densities[source]));
                } else {
                    rows.set_row(first + code, zone, |&source| weight(code, source));
                }
            }
        }
        let beyond = |code: usize| match self.densities.beyond.get(code.wrapping_sub(1)) {
            Some(&ln) => Some(from_ln(ln)),
            None => self
                .sources
                .outside()
                .map(|(own, _)| weight(code, own))
                .reduce(|a, b| if b > a { b } else { a }),
        };
        let beyond = codes.clone().map_while(beyond).collect();
        let read = |code: usize| if code == 0 { 0 } else { reading(self.symbol(code)) };
        let readings = if layout.labels > 0 { codes.map(read).collect() } else { Vec::new() };
        Evidence {
            zones,
            rows,
            codes: last + 1,
            offsets: self.densities.offsets.clone(),
            readings,
            beyond,
        }
    }

    /// Runs `lower` on the inputs, if what it makes in the scalar `C` fits the limits.
    pub(super) fn lower<C, R>(&self, lower: impl FnOnce(&Lowering) -> Result<R>) -> Result<R> {
        let none = (self.process.structure().inputs == 0).then(|| Inputs::none(self.process));
        let inputs = none.as_ref().unwrap_or(self.inputs);
        let lowering = Lowering::new(self.process.silent(), inputs, self.packing());
        if none.is_none() || self.packing().is_some() {
            self.evaluator.limits.allow_bytes(lowering.frame.bytes::<C>())?;
        }
        lower(&lowering)
    }

    /// The rates of each row of inputs; none unless time is continuous.
    pub(super) fn intervals(&self, lowering: &Lowering) -> Result<Intervals<'_>> {
        let (instructions, limits) = (self.evaluator.instructions, &self.evaluator.limits);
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
        self.summed(add, Entries::Exact)
    }

    pub(super) fn summed<C: Scalar>(
        &self,
        add: impl Fn(&mut C, &Terms, &Term),
        entries: Entries,
    ) -> Result<Weights<C>> {
        self.lower::<C, _>(|lowering| lowering.weights(add, (self.intervals(lowering)?, entries)))
    }
}
