//! What the search ranks its starts by.
//!
//! A density has no upper bound, so a state that narrows onto a few observations gains a likelihood
//! that says nothing of the data: any two can be fitted by a mean and a spread. Such a state is charged
//! twice what those two gain. It then wins only where the other states fit its observations far worse
//! still, as with a true outlier.

use super::problem::Point;
use crate::{Emission, Scalar, random};

/// A state is thin if it has fewer observations than this.
const THIN: f64 = 8.0;
/// The same for one whose observations are all equal, which chance is far less likely to bring about.
const THIN_IF_EQUAL: f64 = 2.5;
const DRAWS: usize = 8;

/// A state's mean log-density on its own draws. Each state gets the same random numbers, so the noise
/// largely cancels in a difference.
fn sharpness<E: Emission>(emission: &E, state: usize) -> f64 {
    let rng = &mut random::generator(0, 0);
    let draws = (0..DRAWS).map(|_| emission.sample(state, rng));
    let admitted = draws.filter(|draw| emission.admits(draw));
    admitted.map(|draw| emission.log_density(state, &draw)).sum::<f64>() / DRAWS as f64
}

/// The objective, less the charge for thin states.
pub(super) fn merit<E: Emission>(Point { model, counts, objective, .. }: &Point<E>) -> f64 {
    let weights = counts.emitted.iter().map(|emitted| emitted.weight.value()).enumerate();
    // An observation weighs 1, unless the weights are shares.
    let (unit, floored) =
        ((counts.sequences() / counts.members as f64).min(1.0), model.emission.floored());
    let least = |state: usize| unit * if floored.contains(&state) { THIN_IF_EQUAL } else { THIN };
    let (thin, others): (Vec<_>, Vec<_>) =
        weights.partition(|&(state, weight)| weight < least(state));
    if thin.is_empty() || others.is_empty() {
        return *objective;
    }
    let sharpness = |state: usize| sharpness(&model.emission, state);
    let usual = others.iter().map(|&(state, weight)| weight * sharpness(state)).sum::<f64>()
        / others.iter().map(|&(_, weight)| weight).sum::<f64>();
    let gains =
        thin.iter().map(|&(state, weight)| weight.min(2.0 * unit) * (sharpness(state) - usual));
    objective - 2.0 * gains.filter(|&gain| gain > 0.0 && gain.is_finite()).sum::<f64>()
}
