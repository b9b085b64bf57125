//! Chooses the arithmetic and the instruction set that the recurrences run on.

use std::ops::Range;

use super::backtrace::{Backtrace, backtrace};
use super::backward::{BackwardPass, backward};
use super::floor::excess;
use super::forward::forward;
use super::job::Job;
use super::limits::PLAIN_COST;
use super::store::Store;
use crate::kernel::{BestVectors, FlooredVectors, InstructionSet, Plain, dispatch};
use crate::scalar::{Log, Scalar};

/// The recurrences on one arithmetic. The vector engines' methods are not generic, so they are
/// compiled once, in this crate and with its optimisation level.
pub(crate) trait Engine: Copy {
    type Cell: Scalar;
    /// What a cell counts as against the limit on work.
    const COST: f64 = 1.0;
    /// Whether the sum of two cells is the higher.
    const MAX: bool = false;

    /// Adds `term` to `sum`.
    #[inline(always)]
    fn add(sum: &mut Self::Cell, term: &Self::Cell) {
        if !Self::MAX {
            *sum = sum.clone() + term.clone();
        } else if *term > *sum {
            sum.clone_from(term);
        }
    }

    /// What every sum starts from.
    fn floor(&self) -> Self::Cell {
        num_traits::Zero::zero()
    }

    /// The engine for an upper bound on this one's error: each step adds to every cell what this one may add.
    fn bounding(&self, _: &Job<Self::Cell>) -> Self {
        *self
    }

    fn forward(&self, job: &Job<Self::Cell>, store: &mut Store<Self::Cell>, steps: Range<usize>);

    fn backward(
        &self,
        job: &Job<Self::Cell>,
        store: &mut Store<Self::Cell>,
        steps: Range<usize>,
        pass: &mut BackwardPass<Self::Cell>,
    ) {
        backward(Plain::<Self::Cell>::NEW, job, store, steps, pass);
    }

    fn backtrace(
        &self,
        job: &Job<Self::Cell>,
        store: &Store<Self::Cell>,
        steps: Range<usize>,
        backtraces: &mut [Backtrace],
    ) {
        backtrace(Plain::<Self::Cell, true>::NEW, job, store, steps, backtraces);
    }
}

impl<S: Scalar, const MAX: bool> Engine for Plain<S, MAX> {
    type Cell = S;
    const COST: f64 = PLAIN_COST;
    const MAX: bool = MAX;

    fn forward(&self, job: &Job<S>, store: &mut Store<S>, steps: Range<usize>) {
        forward(*self, job, store, steps);
    }
}

/// The vector sum-product pass on floats, whose cells are upper bounds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Floored {
    pub instructions: InstructionSet,
    pub floor: f64,
    pub rescales: bool,
}

impl Engine for Floored {
    type Cell = f64;

    fn floor(&self) -> f64 {
        self.floor
    }

    /// The step at which a window folds has the links of a whole column into one cell.
    fn bounding(&self, job: &Job<f64>) -> Self {
        Floored { floor: excess(job) * job.bundle.band.widest() as f64, ..*self }
    }

    fn forward(&self, job: &Job<f64>, store: &mut Store<f64>, steps: Range<usize>) {
        let Floored { floor, rescales, .. } = *self;
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            forward(FlooredVectors::<_, QUADS> { simd, floor, rescales }, job, store, steps)
        });
    }

    fn backward(
        &self,
        job: &Job<f64>,
        store: &mut Store<f64>,
        steps: Range<usize>,
        pass: &mut BackwardPass<f64>,
    ) {
        let Floored { floor, rescales, .. } = *self;
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            backward(FlooredVectors::<_, QUADS> { simd, floor, rescales }, job, store, steps, pass)
        });
    }
}

/// The vector max-product pass on logarithms, which needs no guard.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Best {
    pub instructions: InstructionSet,
}

impl Engine for Best {
    type Cell = Log;
    const MAX: bool = true;

    fn forward(&self, job: &Job<Log>, store: &mut Store<Log>, steps: Range<usize>) {
        if job.jumps.is_some() {
            return Plain::<Log, true>::NEW.forward(job, store, steps);
        }
        dispatch!(self.instructions, simd, QUADS => {
            forward(BestVectors::<_, QUADS> { simd }, job, store, steps)
        });
    }

    /// Its sums are finite just where some accepted run uses the parameter. It is rarely run, so it is
    /// compiled for one shape.
    fn backward(
        &self,
        job: &Job<Log>,
        store: &mut Store<Log>,
        steps: Range<usize>,
        pass: &mut BackwardPass<Log>,
    ) {
        dispatch!(self.instructions, simd, _QUADS => {
            backward(BestVectors::<_, 0> { simd }, job, store, steps, pass)
        });
    }

    fn backtrace(
        &self,
        job: &Job<Log>,
        store: &Store<Log>,
        steps: Range<usize>,
        backtraces: &mut [Backtrace],
    ) {
        dispatch!(self.instructions, simd, QUADS => {
            backtrace(BestVectors::<_, QUADS> { simd }, job, store, steps, backtraces)
        });
    }
}
