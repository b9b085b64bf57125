//! The gradient in the named parameters, from the backward pass's sums.

use super::continuous::pull;
use super::densities::read_by_law;
use super::lower::Lowering;
use super::stage::Stage;
use crate::formula::Slopes;
use crate::model::Question;
use crate::trellis::{Edge, Sums, Weights};
use crate::{Result, Scalar};

impl<S: Scalar> Stage<'_, S> {
    /// Adds the slopes that follow from the sums of passes with these weights.
    pub fn add_slopes<C: Scalar>(
        &self,
        slopes: &mut Slopes,
        weights: &Weights<C>,
        sums: &Sums<C>,
    ) -> Result<()> {
        let structure = self.process.structure();
        let mut weighing = structure.start_formulas.iter().chain(&structure.formulas);
        if weighing.any(|formula| formula.parameters().next().is_some()) {
            self.lower::<C, _>(|lowering| {
                self.add_dynamics_slopes(lowering, slopes, weights, sums)
            })?;
        }
        if let Some(jumps) = &self.jumps {
            return jumps.laws.add_slopes(slopes, &sums.landings);
        }
        let Some(readings) = &self.process.rules.law else { return Ok(()) };
        let (cells, sources) = (self.cells(), self.sources.of_cells());
        for (values, laws) in
            read_by_law((self.process, self.sources), (readings, self.observations), true)?
        {
            laws.add_slopes(slopes, &values, &mut |row, all| {
                for (zone, sources) in sources.chunks_exact(cells).enumerate() {
                    let visits = sums.visits.row(zone * (values.len() + 1) + row + 1);
                    sources
                        .iter()
                        .zip(visits)
                        .for_each(|(&source, visits)| all[source] += visits.value());
                }
            });
        }
        Ok(())
    }

    fn add_dynamics_slopes<C: Scalar>(
        &self,
        lowering: &Lowering,
        slopes: &mut Slopes,
        weights: &Weights<C>,
        sums: &Sums<C>,
    ) -> Result<()> {
        let intervals = self.intervals(lowering)?;
        let (rates, flows) = (intervals.all, intervals.flows(weights, sums)?);
        let count = |weight: f64, edge: Edge| {
            (C::from_value(weight) * sums.edges.get(edge).clone()).value()
        };
        // Cells are asked about in order.
        let mut firsts = vec![0; rates.len()];
        lowering.add_slopes(slopes, &count, &mut |question, row, terms, pulls| {
            let Question::Steps(from) = question else { return };
            let cell = lowering.packing.map_or(0, |packing| packing.cell(from));
            firsts[row] +=
                rates[row].moves[firsts[row]..].iter().take_while(|own| own.0 < cell).count();
            pull(&flows[row][firsts[row]..], from, terms, pulls);
        })
    }
}
