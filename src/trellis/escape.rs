//! When a counter that drifts up has left zero for good. It is a guess: the bound decides.

use super::drift::{FarChain, STRIDE, steepest};
use super::engine::Engine;
use crate::Result;

/// The most nats by which a tail may swing up, so that what its floors add stays negligible.
const MOST_SWING: f64 = 250.0;
const MOST_TRIES: usize = 8;

/// How a counter rises from some time on.
pub(super) struct Escape {
    time: usize,
    /// That of a tail which bounds the counter, and falls behind it for good.
    pub slope: f64,
    /// For each stride, the most nats by which that tail gains on the whole mass in any later stretch.
    swings: Vec<f64>,
}

impl Escape {
    /// `None` if the chain, which starts at `time`, does not drift up.
    pub fn new<G: Engine>(chain: &mut FarChain<G>, time: usize) -> Result<Option<Self>> {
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

    /// The most nats by which the tail gains on the whole mass after `time`.
    pub fn swing(&self, time: usize) -> f64 {
        self.swings[(time - self.time) / STRIDE]
    }
}
