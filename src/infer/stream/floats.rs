//! A filter's column and its bound as plain floats, which take a step in place and on vectors.
//!
//! A step is only taken if the least cell times the least weight times the least density is in the range of `f64`. Then no
//! product underflows, and the result is that of an exponent in every cell.

use std::sync::Arc;

use super::trim::trim;
use crate::infer::inference::{Inference, Lowered};
use crate::infer::inputs::Inputs;
use crate::infer::packing::{Packing, Sources};
use crate::infer::scratch::Scratch;
use crate::infer::stage::Stage;
use crate::model::Silent;
use crate::trellis::{Band, Floored, Grid, Job, Narrowing, Tails, Weights};
use crate::{Emission, InstructionSet, Process, Scalar, Scaled};

/// The least product. It is above what a weight or a density is rounded up to, and leaves room for a tail's ratios.
const LEAST: f64 = 1e-290;

/// The band of one step from a column of this many levels. Runs that pass `max_counter` are counted before they are dropped.
pub(super) fn band_from(process: &Silent, levels: usize) -> Band {
    let structure = process.structure();
    if process.rules.is_packed {
        return Band::flat(1);
    }
    let (rise, fall, cap) = (structure.rise(), structure.fall(), structure.top());
    Band { length: 1, start: levels - 1, rise, fall, cap, narrowing: Narrowing::None }
}

#[derive(Clone, Debug)]
pub(crate) struct Floats<S> {
    /// It has the weights of the vector pass.
    lowered: Arc<Lowered<S>>,
    least_weight: f64,
    packing: Option<Packing>,
    instructions: InstructionSet,
    cells: Cells,
}

#[derive(Clone, Debug)]
struct Cells {
    /// As the trellis has it. It sums to `mass`, and the next step divides by that.
    column: Grid<f64>,
    bound: Option<Tails<f64>>,
    mass: f64,
    /// The least positive cell of either.
    least: f64,
}

/// What a step asks and allows.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// That of [`trim`].
    pub depth: f64,
    /// `None` if nothing may be dropped.
    pub tolerance: Option<f64>,
    /// The highest level that a run can have reached after it.
    pub reach: usize,
}

/// What it found, as in [`Masses`](super::state::Masses).
pub(super) struct Found {
    pub offset: f64,
    pub kept: f64,
    pub overflow: f64,
    pub left_out: f64,
}

/// The least positive cell, or 0 if the bound has left the range.
fn least_of(column: &Grid<f64>, bound: &Option<Tails<f64>>) -> f64 {
    let of_bound = |Tails { below, heads, .. }: &Tails<f64>| {
        if heads.total().is_finite() {
            below.least_positive().min(heads.least_positive())
        } else {
            0.0
        }
    };
    column.least_positive().min(bound.as_ref().map_or(1.0, of_bound))
}

impl<S: Scalar> Floats<S> {
    /// A column that sums to 1 and its bound, if floats can hold them. If it is packed, it has all levels.
    #[inline(never)]
    pub fn new(
        inference: Inference<S>,
        column: &Grid<S>,
        bound: Option<&Tails<Scaled>>,
    ) -> Option<Self> {
        let float = |cell: Scaled| {
            if cell == Scaled::ZERO { 0.0 } else { cell.value().max(f64::MIN_POSITIVE) }
        };
        let (mut column, bound) = (
            column.map(|cell| float(cell.to_scaled())),
            bound.map(|own| own.map(|&cell| float(cell))),
        );
        let (process, least) =
            (inference.process, Some(least_of(&column, &bound)).filter(|&least| least > LEAST)?);
        let packing = process
            .rules
            .is_packed
            .then(|| Packing::new(process, column.rows()))
            .transpose()
            .ok()?;
        if let Some(packing) = packing {
            column = Some(column.reshaped(1, packing.cells())).filter(|_| !packing.is_open)?;
        }
        let inputs = Inputs::default();
        let stage = Stage::new(inference, &(), &inputs, packing).ok()?;
        Some(Floats {
            least_weight: stage.fast_weights().ok()?.least_step(),
            lowered: stage.lowered,
            packing,
            instructions: inference.instructions,
            cells: Cells { column, bound, mass: 1.0, least },
        })
    }

    /// The column with a row for each level, and the bound, where that sums to 1.
    pub fn to_own(&self) -> (Grid<S>, Option<Tails<Scaled>>) {
        let Cells { column, bound, mass, .. } = &self.cells;
        let column = column.map(|cell| S::from_value(cell / mass));
        let column =
            self.packing.map(|own| column.reshaped(own.levels, own.states)).unwrap_or(column);
        (column, bound.as_ref().map(|own| own.map(|cell| cell.to_scaled() / mass.to_scaled())))
    }

    /// One cell of that column.
    pub fn get(&self, counter: usize, state: usize) -> S {
        let (row, cell) =
            self.packing.map_or((counter, state), |own| (0, counter * own.states + state));
        S::from_value(self.cells.column.get(row, cell) / self.cells.mass)
    }

    pub fn levels(&self) -> usize {
        self.packing.map_or(self.cells.column.rows(), |packing| packing.levels)
    }

    pub fn has_bound(&self) -> bool {
        self.cells.bound.is_some()
    }

    /// Takes a step that is not a run's first. With `None`, nothing has changed.
    pub(super) fn step<E: Emission>(
        &mut self,
        process: &Process<E>,
        observation: &Option<E::Observation>,
        terms: Terms,
    ) -> Option<Found> {
        Scratch::lend(|scratch| {
            let sources = Sources::new(process, self.packing);
            scratch.read(
                (process, sources),
                &self.lowered.laws,
                std::slice::from_ref(observation),
                self.instructions,
            )?;
            scratch.weigh((process, sources), process.emission.table(), self.instructions);
            let engine = Floored { instructions: self.instructions, floor: 0.0, rescales: false };
            self.cells.step(
                process,
                (&engine, scratch),
                (self.lowered.fast.get()?, self.least_weight),
                terms,
            )
        })
    }
}

impl Cells {
    fn step(
        &mut self,
        process: &Silent,
        (engine, Scratch { bundle, evidence, store, column, bound, .. }): (&Floored, &mut Scratch),
        (weights, least_weight): (&Weights<f64>, f64),
        Terms { depth, tolerance, reach }: Terms,
    ) -> Option<Found> {
        if self.least * least_weight * evidence.rows.least_positive() <= LEAST {
            return None;
        }
        evidence.rows.multiply(&self.mass.recip());
        (bundle.band, bundle.is_resumed) = (band_from(process, self.column.rows()), true);
        bundle.ends.clear();
        let job = &Job { weights, evidence, bundle, jumps: None };
        column.assign(&self.column);
        store.step(engine, job, (0, column), bundle.band.levels(1));
        let mut next = self.bound.as_ref().map(|before| {
            let mut next = bound.take().unwrap_or_else(|| before.clone());
            next.assign(before);
            next.step(engine, job, store, process.cap(0).min(reach));
            next
        });
        let overflow = trim(process, column, (&mut next, |&cell| cell), depth);
        let (kept, least) = (column.total(), least_of(column, &next));
        let left_out = next.as_ref().map_or(0.0, |next| next.total(reach) / kept);
        if !(kept > 0.0 && least > 0.0 && tolerance.map_or(next.is_none(), |most| left_out <= most))
        {
            return None;
        }
        std::mem::swap(&mut self.column, column);
        if next.is_some() {
            *bound = std::mem::replace(&mut self.bound, next);
        }
        (self.mass, self.least) = (kept, least);
        let offset = evidence.offsets.get(bundle.codes[0] as usize).copied().unwrap_or(0.0);
        Some(Found { offset, kept, overflow, left_out })
    }
}
