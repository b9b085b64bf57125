//! The forward product of a draw.
//!
//! ```text
//! after[y][j] = B[y][j] Σ_x moved[x][j] p(y | x, j)
//! ```
//!
//! `moved` is the column once its states have moved, and `p` is the law of the draw in state `j` at level `x`.

use std::ops::Range;

use num_traits::Zero;

use super::laws::Draw;
use super::matrix::{Jumping, Part};
use super::smooth::Values;
use crate::kernel::{LANES, Quad, WIDTH};
use crate::trellis::job::Job;
use crate::trellis::window::Levels;
use crate::{Scalar, Scaled};

/// The cells of one state and one lane of a column, from its first level up.
#[inline]
pub(super) fn strand<C: Scalar>(
    column: &[Quad<C>],
    (level, at): (usize, usize),
) -> impl Iterator<Item = Scaled> + Clone {
    let cells = column.get(at / WIDTH..).unwrap_or_default().iter().step_by(level);
    cells.map(move |quad| quad.0[at % WIDTH].to_scaled())
}

/// A strand from the first level of a strip to the last of one.
pub(super) fn in_strips(levels: Levels, strand: impl Iterator<Item = Scaled>) -> Vec<Scaled> {
    let mut all = vec![Scaled::ZERO; (levels.first % LANES + levels.count).next_multiple_of(LANES)];
    all[levels.first % LANES..].iter_mut().zip(strand).for_each(|(own, cell)| *own = cell);
    all
}

/// The levels that a draw is made from.
pub(super) fn sources(draw: Draw, from: Levels) -> Range<usize> {
    draw.start.map_or(from.first..from.end(), |base| base..base + 1)
}

/// The values of a draw that land in a column.
pub(super) fn values(draw: Draw, to: Levels) -> Range<usize> {
    to.first.saturating_sub(draw.base())..to.end().saturating_sub(draw.base())
}

impl<C: Scalar> Job<'_, C> {
    /// The draw of a step with this table, in a state.
    pub(super) fn draw(&self, jumping: &Jumping, table: usize, state: usize) -> Draw {
        let start = (self.weights.frame.entry == Some(table)).then_some(self.bundle.band.start);
        jumping.jumps.laws.alike(Draw {
            start,
            row: if start.is_some() { self.bundle.start } else { table },
            state,
        })
    }

    /// The probability of a draw from each of some levels to `level`.
    pub(in crate::trellis) fn jumps_into(
        &self,
        time: usize,
        state: usize,
        from: Levels,
        level: usize,
    ) -> Vec<C> {
        let Some(jumping) = &self.jumps else { return Vec::new() };
        let draw = self.draw(jumping, self.table(time), state);
        let one = |count: Option<crate::law::Count>| {
            let ln = count
                .zip(level.checked_sub(draw.base()))
                .map(|(count, value)| count.log_probability(value as f64));
            ln.map_or_else(C::zero, C::from_ln)
        };
        jumping.jumps.laws.counts(draw, from.first..from.end()).into_iter().map(one).collect()
    }

    /// Fills the column `after`, whose lanes all have the bundle's first sequence.
    pub(in crate::trellis) fn jump(
        &self,
        (jumping, is_max): (&Jumping, bool),
        (time, table): (usize, usize),
        (from, moved): (Levels, &[Quad<C>]),
        (to, after): (Levels, &mut [Quad<C>]),
    ) {
        let (frame, level) = (&self.weights.frame, after.len() / to.count);
        let (moved, code) = (&moved[..from.count * level], self.bundle.codes[time - 1] as usize);
        for state in 0..frame.states {
            let places = (state..level * WIDTH).step_by(frame.quads() * WIDTH);
            let strands: Vec<_> =
                places.clone().map(|at| in_strips(from, strand(moved, (level, at)))).collect();
            let landed =
                jumping.land(self.draw(jumping, table, state), is_max, (from, &strands), to);
            let fresh = jumping
                .seen
                .is_none()
                .then(|| jumping.jumps.laws.seen(code, state, to.first..to.end()));
            let seen = fresh.iter().chain(jumping.seen.map(|all| &all[state]));
            for (densities, (at, landed)) in seen.cycle().zip(places.zip(landed.chunks(to.count))) {
                for ((cells, landed), density) in
                    after.chunks_exact_mut(level).zip(landed).zip(&densities.densities)
                {
                    cells[at / WIDTH].0[at % WIDTH] = C::from_scaled(landed.product(*density));
                }
            }
        }
    }
}

impl Jumping<'_> {
    /// Where some strands land, `[strand][level]`.
    fn land(
        &self,
        draw: Draw,
        is_max: bool,
        (from, strands): (Levels, &[Vec<Scaled>]),
        to: Levels,
    ) -> Vec<Scaled> {
        let (mut landed, values) =
            (vec![Scaled::ZERO; strands.len() * to.count], &values(draw, to));
        let (set, mut all) = (self.jumps.instructions, None);
        // Where a draw's first value is among the levels.
        let skipped = to.count - values.len();
        self.jumps.for_parts((draw, !is_max), (sources(draw, from), values), |first, part| {
            let at = first - from.first / LANES * LANES;
            let sources = || strands.iter().map(|strand| &strand[at..][..part.counts().len()]);
            if sources().flatten().all(Scaled::is_zero) || self.jumps.work.get() > self.most_work {
                return;
            }
            let wanted = self.jumps.in_reach(part, values, self.reach);
            if let Part::Fresh(_, Some(smooth)) = part {
                let all = all.get_or_insert_with(|| Values::new(values));
                return smooth.for_blocks((set, all, false), wanted, |series, block| {
                    for (sources, landed) in sources().zip(landed.chunks_exact_mut(to.count)) {
                        series.spread(set, sources, &mut landed[skipped..][block.clone()]);
                    }
                });
            }
            self.jumps.for_tiles(part, wanted, &mut |tile| {
                for (sources, landed) in sources().zip(landed.chunks_exact_mut(to.count)) {
                    let (sources, targets) = (
                        &sources.as_chunks().0[0],
                        &mut landed[skipped + tile.first - values.start..],
                    );
                    if is_max {
                        tile.spread::<true>(set, sources, targets)
                    } else {
                        tile.spread::<false>(set, sources, targets)
                    }
                }
            });
        });
        landed
    }
}
