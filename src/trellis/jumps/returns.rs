//! The bound on all runs that a moving window has ever left out, through one step.
//!
//! **Assumptions.** The ways out of a configuration sum to 1. Of a column's mass, `x[s]` at most lands outside the next
//! window on side `s`, where no level gives the observation more than `B*[s]`. A run that is outside on side `r` lands at level
//! `y` with probability `R[r][y]` at most, and outside on side `s` with `R[r][s]`. The step leaves out entries that are each
//! under `d`, and sum to under `2 d` for any source. All of these come from an [`Envelope`] of the laws, or are 1.
//!
//! **Inequality.** Let `a` be the column of the runs that were always kept. Of the rest, let `e` bound those in each cell,
//! `u[s]` those on each side, and `m` all together. Then after a step with the matrix `A` and the evidence `B`, these bound
//! them again, where `|a|` is a column's sum:
//!
//! ```text
//! e'[y] = B[y] (d |a| + min(m, (e A)[y] + d m + Σ_r u[r] R[r][y]))
//! u'[s] = B*[s] (x[s](a) + min(m, x[s](e) + Σ_r u[r] R[r][s]))
//! m'    = min((m + 2 d |a|) max(B, B*) + Σ_s B*[s] x[s](a),  |e'| + Σ_s u'[s])
//! ```
//!
//! Levels that are then trimmed off the window add their `a` and `e` to `u'`, and their `a` to `m'`. The first two lines count
//! a run as landing in many places, which `m` keeps from compounding.
//!
//! Under max-product each letter is of the best single run, and sums still bound maxima. But a run lands at one level, so
//! `R[r][s]` need only bound single entries, and maxima do in place of the sums over `a`, `e` and `u`.
//!
//! **Conclusion.** The runs that were left out add to a total at most `e · end`, plus each `u[s]` times the highest end on its
//! side; and as no end weighs over 1, at most `m`.

use num_traits::Zero;

use super::exits::{Exits, Pair};
use super::front::{Front, higher, lower};
use super::kept::LOW;
use super::laws::Seen;
use crate::kernel::WIDTH;
use crate::law::{Envelope, Side};
use crate::{Scalar, Scaled};

/// `R` is worked out at about this many levels.
const STAIRS: usize = 64;

/// A step on one window, before its bound is complete.
pub(super) struct Landing {
    /// It has `a'`, and `B (e A)` in place of `e'`.
    pub front: Front,
    pub seen: Vec<Seen>,
    /// `x` and `B*`, by side.
    pub leaving: [Pair; 2],
    pub beyond: [Scaled; 2],
    /// `d`.
    pub faint: Scaled,
}

/// `u`, with the laws that give `R`. There are none if that is taken as 1.
struct Outside {
    masses: [Scaled; 2],
    /// `[side][state]`.
    laws: [Vec<Envelope>; 2],
    is_max: bool,
}

impl Outside {
    fn add(&self, a: Scaled, b: Scaled) -> Scaled {
        if self.is_max { higher(a, b) } else { a + b }
    }

    /// `Σ_r u[r] R[r]` for some levels: for each of them, or else for all together.
    fn landing(&self, levels: [f64; 2], is_each: bool) -> Scaled {
        let share = |laws: &Envelope| if is_each { laws.each(levels) } else { laws.all(levels) };
        let side = |at: usize| match self.laws[at].iter().map(share).reduce(f64::max) {
            Some(ln) => self.masses[at] * Scaled::from_ln(ln),
            None => self.masses[at],
        };
        self.add(side(0), side(1))
    }
}

impl Landing {
    /// `Σ_s B*[s] x[s](a)`.
    pub fn lost(&self) -> Scaled {
        self.leaving[0][0] * self.beyond[0] + self.leaving[1][0] * self.beyond[1]
    }

    /// The inequality, for a step from `before`. `mask` rules out cells of `e'`.
    pub fn bounded(
        self,
        (before, exits): (&Front, &Exits),
        mask: impl FnOnce(&mut Front),
    ) -> Front {
        let (lost, Landing { front: mut next, seen, leaving, beyond, faint }) = (self.lost(), self);
        let (to, quads, masses, is_max) = (next.levels, next.quads(), before.outside, exits.is_max);
        let highest = seen
            .iter()
            .flat_map(|seen| &seen.densities)
            .copied()
            .fold(higher(beyond[0], beyond[1]), higher);
        let dropped = if faint.is_zero() { faint } else { faint * exits.beyond(Side::Above, 0)[0] };

        // In a sum over low counts, taking `R` as 1 costs less than working it out.
        let is_refined =
            is_max || next.kept.is_zero() || to.count.max(before.levels.count) > LOW / 4;
        let spans = [
            [0.0, before.levels.first as f64 - 1.0],
            [before.levels.end() as f64, usize::MAX as f64],
        ];
        let laws = [0, 1].map(|side| {
            let draws = exits.states.iter().filter(|_| is_refined && !masses[side].is_zero());
            Vec::from_iter(draws.map(|(draw, _)| exits.jumps.laws.envelope(*draw, spans[side])))
        });
        let outside = Outside { masses, laws, is_max };

        let (stair, cap) = (
            if is_refined { to.count.div_ceil(STAIRS).max(4) } else { to.count },
            before.all + dropped,
        );
        for (number, cells) in next.cells.chunks_mut(stair * 2 * quads).enumerate() {
            let first = to.first + number * stair;
            let added = outside.landing([first as f64, (first + stair - 1) as f64], true)
                + dropped
                + faint * before.all;
            for (row, level) in (number * stair..).zip(cells.chunks_exact_mut(2 * quads)) {
                for (state, seen) in seen.iter().enumerate() {
                    let (cell, density) =
                        (&mut level[quads + state / WIDTH].0[state % WIDTH], seen.densities[row]);
                    let (value, exponent) = (
                        added.mantissa() * density.mantissa(),
                        added.exponent() + density.exponent(),
                    );
                    let sum = if is_max {
                        cell.including::<true>(value, exponent)
                    } else {
                        cell.including::<false>(value, exponent)
                    };
                    *cell = lower(sum, cap.product(density));
                }
            }
        }
        mask(&mut next);
        let across = [[0.0, to.first as f64 - 1.0], [to.end() as f64, f64::MAX]]
            .map(|levels| outside.landing(levels, is_max));
        next.outside = [0, 1].map(|at| {
            beyond[at]
                * (leaving[at][0] + lower(before.all, outside.add(leaving[at][1], across[at])))
        });
        let parts =
            outside.add(next.mass(1, is_max), outside.add(next.outside[0], next.outside[1]));
        next.all = lower((cap + dropped) * highest + lost, parts);
        next
    }
}
