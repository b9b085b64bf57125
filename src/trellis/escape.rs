//! When a counter that drifts up has left zero for good. It is a guess: the bound decides.

use super::band::{Band, Narrowing};
use super::budget::Budget;
use super::drift::{FarChain, STRIDE, steepest};
use super::engine::Engine;
use super::fold::low_levels;
use super::grid::Grid;
use super::job::Job;
use crate::{Result, Scalar};

/// The most nats by which a tail may swing up, so that what its floors add stays negligible.
const MOST_SWING: f64 = 250.0;
const MOST_TRIES: usize = 8;

/// How a counter rises from some time on.
struct Escape {
    time: usize,
    /// That of a tail which bounds the counter, and falls behind it for good.
    slope: f64,
    /// For each stride, the most nats by which that tail gains on the whole mass in any later stretch.
    swings: Vec<f64>,
}

impl Escape {
    /// `None` if the chain, which starts at `time`, does not drift up.
    fn new<G: Engine>(chain: &mut FarChain<G>, time: usize) -> Result<Option<Self>> {
        let mut slope = chain.slope(steepest(chain.band()) / 4.0, 0.5)?.0;
        if slope == 0.0 {
            return Ok(None);
        }
        let level = chain.profile(0.0)?;
        // A gentler tail falls behind too, and swings less.
        for _ in 0..MOST_TRIES {
            let mut swings = chain.profile(slope)?;
            let (mut highest, mut swing) = (f64::NEG_INFINITY, 0.0_f64);
            for (sloped, level) in swings.iter_mut().zip(&level).rev() {
                highest = highest.max(*sloped - level);
                swing = swing.max(highest - (*sloped - level));
                *sloped = swing;
            }
            if swing < MOST_SWING {
                return Ok(Some(Escape { time, slope, swings }));
            }
            slope /= 2.0;
        }
        Ok(None)
    }
}

/// Watches a window that climbs.
pub(super) struct Lookout {
    /// The level at which it next asks how the counter drifts.
    level: usize,
    /// The logarithm of the share of runs that may seem to come back.
    depth: f64,
    escape: Option<Escape>,
}

impl Lookout {
    pub fn new(band: &Band, depth: f64) -> Self {
        let may_fold = matches!(band.narrowing, Narrowing::Fold { .. });
        Lookout { level: if may_fold { 64 } else { usize::MAX }, depth, escape: None }
    }

    pub fn expects_escape(&self) -> bool {
        self.escape.is_some()
    }

    /// If a `column` that starts at the level `first` is far enough up, the slope of a tail that should prove it.
    pub fn slope<G: Engine>(
        &mut self,
        engine: &G,
        job: &Job<G::Cell>,
        time: usize,
        (first, column): (usize, &Grid<G::Cell>),
        budget: &mut Budget,
    ) -> Result<Option<f64>> {
        if self.escape.is_none() && first >= self.level {
            let limits = budget.limits;
            let mut chain = FarChain::new(engine, job, time, &limits);
            (self.escape, self.level) = (Escape::new(&mut chain, time)?, 2 * first);
            budget.pay_for_chain(chain.steps);
        }
        let Some(Escape { time: start, slope, swings }) = &self.escape else { return Ok(None) };
        let (ln, low) = (|(row, state)| column.get(row, state).ln(), low_levels(job));
        let (nearest, swing) = (column.peak(*slope), swings[(time - start) / STRIDE]);
        let height = (first + nearest.0) as f64 - low as f64;
        let share = ln(nearest) - ln(column.peak(0.0)) - slope * height + swing;
        Ok((first > low && share < self.depth).then_some(*slope))
    }
}
