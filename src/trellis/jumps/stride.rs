//! One step of a front: it finds a window, takes the column there, and bounds the rest.

use std::cell::OnceCell;
use std::ops::Range;

use num_traits::Zero;

use super::exits::{Exits, Pair};
use super::forward::sources;
use super::front::{Front, higher};
use super::kept::{LOW, NOTCH};
use super::laws::Seen;
use super::matrix::{Jumping, Jumps};
use super::place::{HIGHEST, MOST_LEVELS, MOST_SMOOTH, Placing, Sight};
use super::returns::Landing;
use crate::kernel::{Plain, Quad};
use crate::law::Side;
use crate::trellis::bundle::Mask;
use crate::trellis::job::Job;
use crate::trellis::limits::Limits;
use crate::trellis::window::Levels;
use crate::{Error, Result, Scalar, Scaled};

/// A window may lose this many nats more than it was meant to.
const SLACK: f64 = 3.0;
/// The nats by which the evidence above low counts is first taken to be under that of the kept runs.
const HOPE: f64 = 6.0;
/// How often a window in which no run lands is widened.
const MOST_TRIES: usize = 8;

/// A step to take.
#[derive(Clone, Copy)]
pub(crate) struct Stride<'a> {
    pub job: &'a Job<'a, Scaled>,
    pub jumping: &'a Jumping<'a>,
    pub is_max: bool,
    pub time: usize,
    pub table: usize,
    /// The window may lose what is this many nats under the mass that it keeps.
    pub depth: f64,
    /// For errors.
    pub sequence: usize,
    pub position: usize,
    pub limits: &'a Limits,
}

/// A bound from its logarithm, which may be infinite or NaN where it bounds nothing.
fn bound(ln: f64) -> Scaled {
    Scaled::from_ln(ln.min(1e15))
}

impl Stride<'_> {
    /// The front after the step.
    pub fn take(&self, front: &Front) -> Result<Front> {
        let (job, jumps) = (self.job, self.jumping.jumps);
        let moved = job.moved(self.is_max, self.table, front.levels, &front.cells);
        let strand = |state: usize| {
            let pair = |level: &[Quad<Scaled>]| {
                [0, front.quads()].map(|lane| *Quad::cell(&level[lane..], state))
            };
            (
                job.draw(self.jumping, self.table, state),
                moved.chunks_exact(2 * front.quads()).map(pair).collect(),
            )
        };
        let exits = &Exits {
            jumps,
            from: front.levels,
            is_max: self.is_max,
            states: (0..front.states).map(strand).collect(),
            groups: OnceCell::new(),
        };
        let (code, masks) = (
            job.bundle.codes[self.time - 1] as usize,
            job.bundle.masks_in(self.time..self.time + 1),
        );
        let sight = &Sight { laws: &jumps.laws, code, states: front.states, masks };
        let landing = match self.on_low_counts(front, exits, sight)? {
            Some(landing) => landing,
            None => self.anywhere(front, exits, sight)?,
        };
        let mut next = landing.bounded((front, exits), |next| {
            for mask in masks {
                job.mask(&Mask { lane: 1, ..mask.clone() }, (next.levels, 2), &mut next.cells);
            }
        });
        let sides =
            if sight.is_gap() && next.levels.first == 0 { &[Side::Above][..] } else { &Side::BOTH };
        next.trim(sides, next.kept * Scaled::from_ln(-self.depth));
        jumps.widest.set(jumps.widest.get().max(next.levels.count));
        Ok(next)
    }

    fn is_enough(&self, landing: &Landing) -> bool {
        landing.lost() <= landing.front.kept * Scaled::from_ln(SLACK - self.depth)
    }

    /// The step on a window from the lowest level up, if one of low counts will do.
    fn on_low_counts(
        &self,
        front: &Front,
        exits: &Exits,
        sight: &Sight,
    ) -> Result<Option<Landing>> {
        let (sources, base) = (sources(exits.states[0].0, front.levels), exits.base());
        let mut end = (sources.end - base + NOTCH).next_multiple_of(NOTCH);
        let mut most = front.kept * Scaled::from_ln(HOPE * f64::from(sight.code > 0) - self.depth);
        while Jumps::is_low(exits.states[0].0, &sources, &(0..end))
            && sources.start - base < LOW / 4
        {
            let leaving = exits.above_notch(end)?;
            if leaving[0] <= most {
                let landing = self.land(
                    front,
                    sight,
                    base..base + end,
                    ([[Scaled::ZERO; 2], leaving], f64::INFINITY),
                )?;
                if self.is_enough(&landing) {
                    return Ok(Some(landing));
                }
                most = landing.front.kept * Scaled::from_ln(-self.depth) / landing.beyond[1];
            }
            end += NOTCH * (1 + end / 32);
        }
        Ok(None)
    }

    fn anywhere(&self, front: &Front, exits: &Exits, sight: &Sight) -> Result<Landing> {
        exits.group()?;
        let (placing, mut tries) = (Placing::new(exits, sight), 0);
        let most = if !self.is_max && exits.is_smooth() { MOST_SMOOTH } else { MOST_LEVELS };
        let (mut kept, most) =
            (placing.estimate + front.miss, most.min(self.jumping.jumps.most_levels));
        loop {
            let window = placing.window(kept - self.depth);
            if window.len() > most || window.end > HIGHEST {
                return Err(Error::Spread {
                    sequence: self.sequence,
                    position: self.position,
                    most,
                });
            }
            let leaving =
                [exits.beyond(Side::Below, window.start), exits.beyond(Side::Above, window.end)];
            let surprise =
                exits.roughly_beyond(Side::Above, 0) + sight.beyond(Side::Above, 0) - kept;
            // This is infinite if the surprise is NaN.
            let reach = (self.depth + surprise + (window.len() as f64).ln()).min(f64::INFINITY);
            let mut landing = self.land(front, sight, window, (leaving, reach))?;
            let found = landing.front.kept.ln();
            tries += 1;
            if (self.is_enough(&landing) && (found >= kept - 2.0 * SLACK || reach == f64::INFINITY))
                || tries == MOST_TRIES
            {
                landing.front.miss = Some(found - placing.estimate)
                    .filter(|miss| miss.is_finite())
                    .map_or(0.0, |miss| miss.clamp(-self.depth, 0.0));
                return Ok(landing);
            }
            kept = if found.is_finite() {
                found.min(kept) - 1.0
            } else {
                kept - self.depth * 4f64.powi(tries as i32)
            };
        }
    }

    /// Takes `a` and `e` to a window.
    fn land(
        &self,
        front: &Front,
        sight: &Sight,
        window: Range<usize>,
        (leaving, reach): ([Pair; 2], f64),
    ) -> Result<Landing> {
        self.limits.allow_bytes(
            16.0 * (window.len() * front.quads() * size_of::<Quad<Scaled>>()) as f64,
        )?;
        let seen: Vec<Seen> = (0..front.states)
            .map(|state| sight.laws.seen(sight.code, state, window.clone()))
            .collect();
        let job = Job {
            jumps: Some(Jumping {
                reach,
                most_work: self.limits.cells as f64,
                seen: Some(&seen),
                ..*self.jumping
            }),
            ..*self.job
        };
        let (to, when) = (Levels::new(window), (self.time, self.table));
        let mut cells = self.jumping.jumps.spare.borrow_mut().pop().unwrap_or_default();
        cells.resize(2 * to.count * front.quads(), Quad::zero());
        let (before, after) = ((front.levels, &front.cells[..]), (to, &mut cells[..]));
        if self.is_max {
            job.advance(Plain::<Scaled, true>::NEW, when, before, after);
        } else {
            job.advance(Plain::<Scaled>::NEW, when, before, after);
        }
        self.limits.allow_cells(self.jumping.jumps.work.get())?;
        let mut next = Front { levels: to, cells, kept: Scaled::ZERO, ..*front };
        for (state, seen) in seen.iter().enumerate() {
            let reached = seen.invalid.iter().find(|&&level| !next.get(level, state).is_zero());
            reached
                .and_then(|&level| sight.laws.seen_fault(sight.code, state, level))
                .map_or(Ok(()), Err)?;
        }
        next.kept = next.mass(0, self.is_max);

        let below =
            if to.first == 0 { Scaled::ZERO } else { bound(sight.beyond(Side::Below, to.first)) };
        let highest = |so_far: Scaled, seen: &Seen| {
            Some(higher(so_far, seen.densities[to.count - 1] * seen.fall?.to_scaled()))
        };
        let above = seen.iter().try_fold(Scaled::ZERO, highest).filter(|_| sight.masks.is_empty());
        let above = above.unwrap_or_else(|| bound(sight.beyond(Side::Above, to.end())));
        Ok(Landing {
            front: next,
            seen,
            leaving,
            beyond: [below, above],
            faint: Scaled::from_ln(-reach),
        })
    }
}
