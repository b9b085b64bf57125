//! What the search for a window may spend.

use super::band::Band;
use super::bundle::Bundle;
use super::engine::Engine;
use super::limits::{Limits, work};
use super::store::{Keep, Store};
use crate::kernel::WIDTH;

/// The share of a pass over the whole band that windows may spend, if that pass is within the limits.
const SHARE: f64 = 0.45;
/// What a step of a sweep costs besides its rows, in cells.
const SETTING_UP: f64 = 200.0;

/// The steps between two trimmings of a window. It widens by up to 16 levels in them, and by fewer where a row
/// is dear.
pub(super) fn period(band: &Band, states: usize) -> usize {
    let levels = if states <= WIDTH { 16 } else { 8 };
    (levels / (band.rise + band.fall).next_power_of_two()).max(1)
}

/// What sweeps may still spend.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    /// In rows of states.
    pub rows: f64,
    /// The rows that setting up a step counts as.
    pub setting_up: f64,
    pub keep: Keep,
    pub limits: Limits,
}

impl Budget {
    /// `None` if not even the narrowest window is within it.
    pub fn new<G: Engine>(
        bundle: &Bundle,
        states: usize,
        keep: Keep,
        limits: &Limits,
    ) -> Option<Self> {
        let band = bundle.band;
        let row = |states: usize| G::COST * work(1.0, states, band.changes());
        let (rows, setting_up) = match Store::plan::<G>(bundle, states, keep, limits) {
            Ok(_) => (SHARE * band.area(), SETTING_UP / row(states.next_multiple_of(WIDTH))),
            Err(_) => (limits.cells as f64 / row(states), 0.0),
        };
        let narrowest = (period(&band, states) * band.changes()) as f64 + setting_up;
        let budget = Budget { rows, setting_up, keep, limits: *limits };
        (band.length > 0 && narrowest * band.length as f64 <= rows).then_some(budget)
    }

    /// Pays for steps of a chain with no counter.
    pub fn pay_for_chain(&mut self, steps: usize) {
        self.rows -= (1.0 + self.setting_up / 16.0) * steps as f64;
    }
}
