//! Chooses the arithmetic and the instruction set that the recurrences run on.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;

use super::backtrace::{Backtrace, backtrace};
use super::backward::{BackwardPass, backward};
use super::forward::forward;
use super::job::Job;
use super::limits::PLAIN_COST;
use super::store::{Store, excess};
use crate::kernel::{
    Arithmetic, ExactSums, Exponential, FlooredSums, InstructionSet, Maxima, Plain, Vectors,
    dispatch,
};
use crate::scalar::{Log, Scalar, Scaled, is_built_in};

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
    );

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

/// A scalar's own arithmetic in every cell: sum-product, or max-product if `MAX`. That of [`Scaled`] and of [`Log`]
/// is on vectors, where the instruction set has any.
pub(crate) struct Own<S, const MAX: bool = false> {
    instructions: InstructionSet,
    scalar: PhantomData<S>,
}

impl<S, const MAX: bool> Own<S, MAX> {
    pub fn new(instructions: InstructionSet) -> Self {
        Own { instructions, scalar: PhantomData }
    }
}

impl<S, const MAX: bool> Clone for Own<S, MAX> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, const MAX: bool> Copy for Own<S, MAX> {}

/// A forward pass, or a backward one if it is given one.
type Pass<S> =
    fn(InstructionSet, &Job<S>, &mut Store<S>, Range<usize>, Option<&mut BackwardPass<S>>);

#[inline(always)]
fn either<A: Arithmetic>(
    a: A,
    job: &Job<A::Cell>,
    store: &mut Store<A::Cell>,
    steps: Range<usize>,
    pass: Option<&mut BackwardPass<A::Cell>>,
) {
    match pass {
        None => forward(a, job, store, steps),
        Some(pass) => backward(a, job, store, steps, pass),
    }
}

const fn cell_by_cell<S: Scalar>() -> Pass<S> {
    |_, job, store, steps, pass| either(Plain::<S>::NEW, job, store, steps, pass)
}

const fn on_vectors<S: Exponential>() -> Pass<S> {
    |instructions, job, store, steps, pass| {
        dispatch!(instructions, job.jumps.is_none(), simd, QUADS => {
            if const { QUADS != 0 } && job.jumps.is_none() {
                either(Vectors::<_, _, QUADS> { simd, ring: ExactSums(PhantomData) }, job, store, steps, pass)
            } else {
                cell_by_cell()(instructions, job, store, steps, pass)
            }
        })
    }
}

static BUILT_IN: [&(dyn Any + Sync); 3] =
    [&cell_by_cell::<f64>(), &on_vectors::<Scaled>(), &on_vectors::<Log>()];

impl<S: Scalar, const MAX: bool> Own<S, MAX> {
    fn sums() -> Pass<S> {
        if const { is_built_in::<S>() } {
            let own = BUILT_IN.iter().find_map(|&pass| (pass as &dyn Any).downcast_ref());
            *own.expect("no other crate can name a `Tuning`")
        } else {
            cell_by_cell()
        }
    }
}

impl<S: Scalar, const MAX: bool> Engine for Own<S, MAX> {
    type Cell = S;
    const COST: f64 = PLAIN_COST;
    const MAX: bool = MAX;

    fn forward(&self, job: &Job<S>, store: &mut Store<S>, steps: Range<usize>) {
        if MAX {
            forward(Plain::<S, true>::NEW, job, store, steps);
        } else {
            Self::sums()(self.instructions, job, store, steps, None);
        }
    }

    fn backward(
        &self,
        job: &Job<S>,
        store: &mut Store<S>,
        steps: Range<usize>,
        pass: &mut BackwardPass<S>,
    ) {
        Self::sums()(self.instructions, job, store, steps, Some(pass));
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
        let ring = FlooredSums { floor: self.floor, rescales: self.rescales };
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            forward(Vectors::<_, _, QUADS> { simd, ring }, job, store, steps)
        });
    }

    fn backward(
        &self,
        job: &Job<f64>,
        store: &mut Store<f64>,
        steps: Range<usize>,
        pass: &mut BackwardPass<f64>,
    ) {
        let ring = FlooredSums { floor: self.floor, rescales: self.rescales };
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            backward(Vectors::<_, _, QUADS> { simd, ring }, job, store, steps, pass)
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
            return forward(Plain::<Log, true>::NEW, job, store, steps);
        }
        dispatch!(self.instructions, !job.is_solo(), simd, QUADS => {
            forward(Vectors::<_, _, QUADS> { simd, ring: Maxima }, job, store, steps)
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
            backward(Vectors::<_, _, 0> { simd, ring: Maxima }, job, store, steps, pass)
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
            backtrace(Vectors::<_, _, QUADS> { simd, ring: Maxima }, job, store, steps, backtraces)
        });
    }
}
