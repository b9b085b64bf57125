//! The search for a window that can be proved, within a budget.

use super::budget::Budget;
use super::drift::{FarChain, steepest};
use super::engine::Engine;
use super::job::Job;
use super::store::Store;
use super::sweep::{Outcome, Sweep};
use crate::{Result, Scalar};

/// The nats by which what a sum drops may gain on what it keeps, before a first sweep fails.
const MARGIN: f64 = 14.0;
const MOST_SWEEPS: usize = 5;

/// The logarithm of the most that the runs outside a window may weigh, over those inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Allowance(pub f64);

impl Allowance {
    /// For a sum: under 1e-18.
    pub const ROUNDING: Self = Allowance(-41.5);
    /// Under max-product: the best run is inside, and no run outside ties with it.
    pub const BEST: Self = Allowance(-3.0);
    /// Some accepted run is inside, unless there is none.
    pub const ANY: Self = Allowance(f64::MAX);
    /// The whole band.
    pub const NONE: Self = Allowance(f64::NEG_INFINITY);
}

/// Runs the forward pass on a window, and gives whether it found one that is proved.
///
/// The first sweep has a flat tail, which suits a model on data like its own. The next ones take the slope of the
/// counter's drift, and drop less and less.
pub(super) fn narrow<G: Engine>(
    engine: &G,
    job: &Job<G::Cell>,
    store: &mut Store<G::Cell>,
    allowance: Allowance,
    mut budget: Budget,
) -> Result<bool> {
    let (band, limits) = (&job.bundle.band, budget.limits);
    // A sum has a share from every step. A best run has none, but the best of its rivals gains more in more steps.
    let ln_length = (band.length as f64).ln();
    let margin = if G::MAX { 3.25 * ln_length } else { ln_length + MARGIN };
    let mut depth = allowance.0.min(0.0) - margin;
    let (mut slope, mut drift) = (0.0, None);
    for round in 1..=MOST_SWEEPS {
        if depth <= engine.floor().ln() {
            break;
        }
        let outcome = Sweep::new(engine, job, store, &mut budget, depth, slope).run(allowance.0)?;
        if outcome == Outcome::Proved {
            return Ok(true);
        }
        if round == 1 && budget.rows > 0.0 {
            let mut chain = FarChain::new(engine, job, 0, &limits);
            // A tail may only rise if none of it is accepted.
            if job.weights.frame.highest_end < band.top(band.length) {
                drift = Some(chain.slope(steepest(band), 0.0)?.0).filter(|&slope| slope > 0.0);
            }
            if drift.is_none() && outcome == Outcome::Unproved {
                drift = Some(chain.slope(-steepest(band), 0.1)?.0).filter(|&slope| slope < 0.0);
            }
            budget.pay_for_chain(chain.steps);
        }
        if outcome == Outcome::TooWide && (round > 1 || drift.is_none()) {
            break;
        }
        // A gentler fall has most of the gain, and swings less from one stretch of data to the next.
        slope =
            drift.map_or(0.0, |drift| if drift < 0.0 && round != 3 { drift / 2.0 } else { drift });
        depth *= if round == 1 && drift.is_some() { 1.5 } else { 2.0 };
    }
    Ok(false)
}
