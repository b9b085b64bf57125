//! What some observations say of each cell, in any scalar.

use super::densities::Densities;
use super::lower::reading;
use super::packing::Sources;
use crate::model::Silent;
use crate::trellis::{Evidence, Grid, rounded_up};
use crate::{InstructionSet, Scalar};

/// Observations as a model has read them.
#[derive(Clone, Copy)]
pub(super) struct Seen<'a> {
    pub process: &'a Silent<'a>,
    pub sources: Sources<'a>,
    /// That of each code from 1 on, where the model has a table of them or its steps read them.
    pub symbols: &'a [usize],
    /// Otherwise these, unless its jumps have the evidence.
    pub densities: &'a Densities,
}

impl Seen<'_> {
    /// `entry` gives those of the emission's table, and `from_ln` the densities.
    pub fn evidence<C: Scalar>(
        self,
        entry: &dyn Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) -> Evidence<C> {
        let mut evidence = Evidence::default();
        self.fill_cells(&mut evidence, entry, from_ln);
        evidence
    }

    /// The same, in room that is there already.
    #[inline]
    pub fn fill_cells<C: Scalar>(
        self,
        evidence: &mut Evidence<C>,
        entry: impl Fn(usize) -> C,
        from_ln: impl Fn(f64) -> C,
    ) {
        self.fill(evidence, entry, &from_ln, &|rows| {
            *rows = self.densities.logs.rows.map(|&ln| from_ln(ln))
        });
    }

    /// Fills in that of the vector pass, from the emission's `table`.
    pub fn fill_floats(
        self,
        evidence: &mut Evidence<f64>,
        table: &[f64],
        instructions: InstructionSet,
    ) {
        let from_ln = &|ln: f64| rounded_up(ln.exp(), ln > f64::NEG_INFINITY && ln.is_finite());
        self.fill(evidence, |index| table[index], from_ln, &|rows| {
            self.densities.logs.exponentiate(instructions, rows)
        });
    }

    #[inline]
    fn fill<C: Scalar>(
        self,
        evidence: &mut Evidence<C>,
        entry: impl Fn(usize) -> C,
        from_ln: &dyn Fn(f64) -> C,
        set_to_densities: &dyn Fn(&mut Grid<C>),
    ) {
        let Seen { process, sources, symbols, densities } = self;
        let (layout, Evidence { zones, rows, codes, offsets, readings, beyond }) =
            (process.layout(), evidence);
        // At first a row has a cell for each source.
        if densities.logs.offsets.is_empty() {
            rows.reset(1 + symbols.len(), sources.count(), C::zero());
            rows.fill_from(0, &[()], |_, _| C::one());
            let cell = |&symbol: &usize, emitter: usize| entry(emitter * layout.symbols + symbol);
            if layout.labels > 0 {
                rows.fill_from(1, symbols, |_, _| C::one())
            } else {
                rows.fill_from(1, symbols, cell)
            }
        } else {
            set_to_densities(rows);
        }
        *codes = rows.rows();
        offsets.clone_from(&densities.logs.offsets);
        readings.clear();
        if layout.labels > 0 {
            readings.push(0);
            readings.extend(symbols.iter().map(|&symbol| reading(symbol)));
        }
        beyond.clear();
        if sources.packing.is_some_and(|packing| packing.is_open) {
            let highest = |code: usize| match densities.beyond.get(code.wrapping_sub(1)) {
                Some(&ln) => Some(from_ln(ln)),
                None if code == 0 => Some(C::one()),
                None => sources
                    .outside()
                    .map(|(own, _)| rows.get(code, own).clone())
                    .reduce(|a, b| if b > a { b } else { a }),
            };
            beyond.extend((0..*codes).map_while(highest));
        }
        zones.clear();
        match sources.packing {
            Some(_) => zones.push(0..1),
            None => zones.extend_from_slice(&process.rules.emission_zones),
        }
        if !sources.are_cells() {
            *rows = spread(rows, &sources.of_cells(), zones.len());
        }
    }
}

/// Rows with a cell for each source, as `[zone][row][cell]`, given the source of each cell in each zone.
fn spread<C: Scalar>(rows: &Grid<C>, sources: &[usize], zones: usize) -> Grid<C> {
    let mut spread = Grid::zero(rows.rows() * zones, sources.len() / zones);
    for (zone, sources) in sources.chunks_exact(sources.len() / zones).enumerate() {
        for row in 0..rows.rows() {
            spread.set_row(zone * rows.rows() + row, sources, |&source| {
                rows.get(row, source).clone()
            });
        }
    }
    spread
}
