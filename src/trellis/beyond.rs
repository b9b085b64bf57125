//! The bound on the runs that leave the levels of a packed column.
//!
//! A packed column holds the levels under some `K`, each in cells of its own, and a run that goes higher is dropped.
//!
//! **Assumptions.** A run in cell `i` leaves during a step with probability `exit[i]`. One that is outside at any
//! moment of a step ends that step in cell `j` with probability `return[j]` at most. No level outside gives an
//! observation a higher density than `B*`. The steps out of every level sum to 1 at most, and so does every end.
//!
//! **Inequality.** Let `a` be the column. Of the runs that have ever left, let `e` bound those in each cell, `u` those
//! outside, and `m` all together. Then after a step with the matrix `A` and the evidence `B`, these bound them again:
//!
//! ```text
//! v  = min(u + (a + e) · exit, m + a · exit)
//! e' = B (e A + v return)        u' = B* v        m' = min(max(B, B*) (m + a · exit), u' + Σ e')
//! ```
//!
//! and neither `u'` nor any cell of `e'` need be over `m'`. The first three count a run both as staying outside and as
//! coming back, which `m` keeps from compounding over a gap. All of it holds with maxima in place of the sums.
//!
//! **Conclusion.** The runs that were dropped add at most `e · end + u` to the total.

use num_traits::{One, Zero};

use super::bundle::{Bundle, End};
use super::engine::Engine;
use super::grid::Grid;
use super::job::Job;
use super::store::Store;
use super::window::Levels;
use crate::Scalar;

/// `e`, `u` and `m`.
#[derive(Clone, Debug)]
pub(crate) struct Beyond<C> {
    pub inside: Grid<C>,
    pub outside: C,
    pub all: C,
}

/// The sum of some cells under an engine.
#[inline]
fn total<G: Engine>(cells: impl Iterator<Item = G::Cell>) -> G::Cell {
    cells.fold(G::Cell::zero(), |mut sum, cell| {
        G::add(&mut sum, &cell);
        sum
    })
}

#[inline]
fn dot<G: Engine>(column: &Grid<G::Cell>, rows: &Grid<G::Cell>, row: usize) -> G::Cell {
    total::<G>(column.row(0).zip(rows.row(row)).map(|(a, b)| a.clone() * b.clone()))
}

/// The lower of two bounds. One that is NaN says nothing.
#[inline]
fn lower<C: Scalar>(bound: C, other: &C) -> C {
    if *other < bound || bound.is_lost() { other.clone() } else { bound }
}

impl<C: Scalar> Beyond<C> {
    pub fn zero(cells: usize) -> Self {
        Beyond { inside: Grid::zero(1, cells), outside: C::zero(), all: C::zero() }
    }

    /// Takes the bound through the step into column `time`, which has this table. `column` is the one before that
    /// step, and `carry` takes any column through it. Gives the mass that leaves the column.
    pub fn step<G: Engine<Cell = C>>(
        &mut self,
        (engine, job): (&G, &Job<C>),
        (time, table): (usize, usize),
        column: &Grid<C>,
        carry: impl FnOnce(&mut Grid<C>),
    ) -> C {
        let (frame, Some(border)) = (&job.weights.frame, &job.weights.border) else {
            // The column has grown to the top, so nothing is outside.
            carry(&mut self.inside);
            (self.outside, self.all) = (C::zero(), total::<G>(self.inside.row(0).cloned()));
            return C::zero();
        };
        let (leaving, again) =
            (dot::<G>(column, &border.exits, table), dot::<G>(&self.inside, &border.exits, table));
        let all = total::<G>([self.all.clone(), leaving.clone()].into_iter());
        let out =
            lower(total::<G>([self.outside.clone(), leaving.clone(), again].into_iter()), &all);

        let (code, masks) =
            (job.bundle.codes[time - 1] as usize, job.bundle.masks_in(time..time + 1));
        carry(&mut self.inside);
        self.inside.update(|_, cell, own| {
            let back = out.clone() * border.returns.get(table, cell).clone();
            total::<G>([own.clone(), back * job.evidence.rows.get(code, cell).clone()].into_iter())
        });
        masks
            .iter()
            .for_each(|mask| job.mask(mask, (Levels::new(0..1), 1), &mut self.inside.quads));
        let states = frame.packed.unwrap_or(1);
        let above = || frame.states / states..=usize::MAX - 1;
        let may_stay = |state| masks.iter().all(|mask| mask.known.allows_any(state, above()));
        let density =
            if (0..states).any(may_stay) { job.evidence.beyond[code].clone() } else { C::zero() };
        let highest = job.evidence.rows.row(code).fold(&density, |a, b| if b > a { b } else { a });

        let outside = out * density.clone();
        let parts = total::<G>(self.inside.row(0).cloned().chain([outside.clone()]));
        self.all = lower(total::<G>([all * highest.clone(), engine.floor()].into_iter()), &parts);
        self.outside = lower(outside, &self.all);
        self.inside.update(|_, _, own| lower(own.clone(), &self.all));
        leaving
    }

    /// The bound for a column of at least as many cells. Any of the new ones may hold what was outside.
    pub fn widened(&self, cells: usize) -> Self {
        let cell = |_, at| {
            if at < self.inside.states() { self.inside.get(0, at) } else { &self.outside }.clone()
        };
        Beyond {
            inside: Grid::from_fn(1, cells, cell),
            outside: self.outside.clone(),
            all: self.all.clone(),
        }
    }

    pub fn multiply(&mut self, factor: &C) {
        self.inside.update(|_, _, cell| cell.clone() * factor.clone());
        for bound in [&mut self.outside, &mut self.all] {
            *bound = bound.clone() * factor.clone();
        }
    }
}

/// The logarithm of the most that the runs which leave an end's column weigh, over those which do not; and that of the
/// highest share that leaves in any one step. The engine must not rescale.
#[inline(never)]
pub(crate) fn left_out<G: Engine>(engine: &G, job: &Job<G::Cell>, end: &End) -> [f64; 2] {
    let (Some(border), cells) = (&job.weights.border, job.weights.frame.states) else {
        return [f64::NEG_INFINITY; 2];
    };
    let (bundle, mut store) =
        (&Bundle { ends: Vec::new(), ..job.bundle.alone(end) }, Store::default());
    let job = &Job { bundle, ..*job };
    let (mut column, mut bound) =
        (Grid::from_quads(cells, job.first_column()), Beyond::zero(cells));
    let mut most = f64::NEG_INFINITY;
    for time in 1..=end.time {
        let mut carry = |column: &mut _| store.carry(engine, job, column, time..time + 1, 1);
        most =
            most.max(bound.step((engine, job), (time, job.table(time)), &column, &mut carry).ln());
        carry(&mut column);
        let mass = total::<G>(column.row(0).cloned());
        if !mass.is_zero() {
            let factor = G::Cell::one() / mass;
            column.update(|_, _, cell| cell.clone() * factor.clone());
            bound.multiply(&factor);
        }
    }
    let ends = &job.weights.edges.end;
    let outside = border.accepts.then_some(bound.outside);
    let dropped = total::<G>([dot::<G>(&bound.inside, ends, 0)].into_iter().chain(outside));
    let kept = dot::<G>(&column, ends, 0);
    [if dropped.is_zero() { f64::NEG_INFINITY } else { dropped.ln() - kept.ln() }, most]
}
