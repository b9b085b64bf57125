//! Chooses the arithmetic and the instruction set that the recurrences run on.

use std::ops::Range;

use super::backward::{Retreat, retreat};
use super::forward::advance;
use super::trail::follow;
use super::{InstructionSet, Job, PLAIN_COST, Store, Trail};
use crate::scalar::arithmetic::Plain;
use crate::scalar::lanes::{BestLanes, FlooredLanes};
use crate::scalar::{Log, Scalar};

/// The recurrences on one arithmetic. The vector engines' methods are not generic, so they are
/// compiled once, in this crate and with its optimisation level.
pub(crate) trait Engine {
    type Cell: Scalar;
    /// What a cell counts as against the limit on work.
    const COST: f64 = 1.0;

    fn advance(&self, job: &Job<Self::Cell>, store: &mut Store<Self::Cell>, steps: Range<usize>);

    fn retreat(
        &self,
        job: &Job<Self::Cell>,
        store: &mut Store<Self::Cell>,
        steps: Range<usize>,
        pass: &mut Retreat<Self::Cell>,
    ) {
        retreat(Plain::<Self::Cell>::NEW, job, store, steps, pass);
    }

    fn follow(
        &self,
        job: &Job<Self::Cell>,
        store: &Store<Self::Cell>,
        steps: Range<usize>,
        trails: &mut [Trail],
    ) {
        follow(Plain::<Self::Cell, true>::NEW, job, store, steps, trails);
    }
}

impl<S: Scalar, const MAX: bool> Engine for Plain<S, MAX> {
    type Cell = S;
    const COST: f64 = PLAIN_COST;

    fn advance(&self, job: &Job<S>, store: &mut Store<S>, steps: Range<usize>) {
        advance(*self, job, store, steps);
    }
}

/// Evaluates `$body` with the token `$simd` of the instruction set `$wanted`, which the processor has.
/// The constant `$quads` fit its registers. AVX-512 is only taken if `$doubles`.
macro_rules! dispatch {
    ($wanted:expr, $doubles:expr, $simd:ident, $quads:ident => $body:expr) => {{
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if $wanted == InstructionSet::Avx512 && $doubles
            && let Some($simd) = fearless_simd::Level::new().as_avx512()
        {
            const $quads: usize = 2;
            return $body;
        }
        dispatch!($wanted, $simd, $quads => $body)
    }};
    ($wanted:expr, $simd:ident, $quads:ident => $body:expr) => {{
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let best = fearless_simd::Level::new().as_avx2();
        #[cfg(target_arch = "aarch64")]
        let best = fearless_simd::Level::new().as_neon();
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        let best = Some(fearless_simd::Fallback::new());
        if let Some($simd) = best.filter(|_| $wanted != InstructionSet::Baseline) {
            const $quads: usize = 1;
            $body
        } else {
            const $quads: usize = 0;
            let $simd = fearless_simd::Fallback::new();
            $body
        }
    }};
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

    fn advance(&self, job: &Job<f64>, store: &mut Store<f64>, steps: Range<usize>) {
        let Floored { floor, rescales, .. } = *self;
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            advance(FlooredLanes::<_, QUADS> { simd, floor, rescales }, job, store, steps)
        });
    }

    fn retreat(
        &self,
        job: &Job<f64>,
        store: &mut Store<f64>,
        steps: Range<usize>,
        pass: &mut Retreat<f64>,
    ) {
        let Floored { floor, rescales, .. } = *self;
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            retreat(FlooredLanes::<_, QUADS> { simd, floor, rescales }, job, store, steps, pass)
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

    fn advance(&self, job: &Job<Log>, store: &mut Store<Log>, steps: Range<usize>) {
        dispatch!(self.instructions, simd, QUADS => {
            advance(BestLanes::<_, QUADS> { simd }, job, store, steps)
        });
    }

    /// Its sums are finite just where some accepted run uses the parameter. It is rarely run, so it is
    /// compiled for one shape and the baseline.
    fn retreat(
        &self,
        job: &Job<Log>,
        store: &mut Store<Log>,
        steps: Range<usize>,
        pass: &mut Retreat<Log>,
    ) {
        let simd = fearless_simd::Fallback::new();
        retreat(BestLanes::<_, 0> { simd }, job, store, steps, pass);
    }

    fn follow(
        &self,
        job: &Job<Log>,
        store: &Store<Log>,
        steps: Range<usize>,
        trails: &mut [Trail],
    ) {
        dispatch!(self.instructions, simd, QUADS => {
            follow(BestLanes::<_, QUADS> { simd }, job, store, steps, trails)
        });
    }
}
