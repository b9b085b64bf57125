//! What the search ranks its starts by.
//!
//! A density has no upper bound, so a state that narrows onto a few observations gains a likelihood
//! that says nothing of the data: any two can be fitted by a mean and a spread. Such a state is charged
//! twice what those two gain. It then wins only where the other states fit its observations far worse
//! still, as with a true outlier.

use super::problem::Point;
use super::run::Run;
use crate::{Emission, Scalar};

/// A peak is thin if it has under this many observations beyond those that its parameters can fit.
const THIN: f64 = 6.0;
/// The same for one whose observations are all equal, which chance is far less likely to bring about.
const THIN_IF_EQUAL: f64 = 0.5;

/// The objective, less the charge for thin states, or thin components of a mixture.
pub(super) fn merit<E: Emission>(Point { model, counts, objective, .. }: &Point<E>) -> f64 {
    let (emission, floored) = (&model.emission, model.emission.floored());
    let mut peaks = Vec::new();
    for (state, emitted) in counts.emitted.iter().enumerate() {
        let (weight, least) =
            (emitted.weight.value(), if floored.contains(&state) { THIN_IF_EQUAL } else { THIN });
        peaks.extend(
            emission.peaks(state).iter().map(|&(share, height)| (weight * share, height, least)),
        );
    }
    // A mean and a covariance in `d` dimensions are about `d² / 2` parameters, and fit `d + 1` points.
    let parameters =
        if emission.law().is_some() { 0 } else { emission.free_parameters() / peaks.len().max(1) };
    // An observation weighs 1, unless the weights are shares.
    let unit = (counts.sequences() / counts.members as f64).min(1.0);
    let fitted = unit * (2 * parameters).isqrt().max(2) as f64;
    let (thin, others): (Vec<_>, Vec<_>) =
        peaks.into_iter().partition(|&(weight, _, least)| weight < fitted + unit * least);
    let usual = others.iter().map(|(weight, height, _)| weight * height).sum::<f64>()
        / others.iter().map(|(weight, ..)| weight).sum::<f64>();
    let gains = thin.iter().map(|(weight, height, _)| weight.min(fitted) * (height - usual));
    objective - 2.0 * gains.filter(|&gain| gain > 0.0 && gain.is_finite()).sum::<f64>()
}

/// Each run with its merit, from the best down.
pub(super) fn ranked<E: Emission>(runs: Vec<Run<E>>) -> Vec<(f64, Run<E>)> {
    let mut ranked: Vec<_> = runs.into_iter().map(|run| (merit(&run.point), run)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked
}
