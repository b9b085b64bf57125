//! The proofs that let the vector pass stand in for an exponent in every cell.
//!
//! # What all of them rest on
//!
//! Let `a[t]` and `b[t]` be the true forward and backward columns, and `P = a[t] · b[t]` the true
//! total. The vector pass computes `â[t]` and `P̂`. Every 16 steps it divides its column by a power of
//! two, so that the column sums to between 1 and 2; `s[t]` is the product of those divisors so far.
//!
//! **Assumptions.** No end weight and no evidence is above 1. The start sums to at most 1, and so does each
//! row of steps; under a tilt, a row sums to at most `tilt^-fall`. So a column never sums to more than `2 g`,
//! with `g = tilt^(-18 fall)`. The pass departs from the recurrence in two ways, both upwards: each sum starts
//! from `f` = [`FLOOR`](super::floor::FLOOR), and a positive density or weight under `f` is rounded up to it.
//!
//! **Inequality.** If a step has `m` possible changes, each of `n` blocks has at most `m` links into a cell,
//! counting those that fold. A cell starts from a floor, and gains 3 more with each link, 1 with the evidence
//! and 1 with a rescaling. Its density, each block and the ends add at most `f` times the column's sum, and
//! the `k` cells of the start add at most `k f` to a cell of the next column. That is at most
//! `e = ((3 m + 2) n + k + 7) f g`, the [`excess`]. The recurrence is linear, so
//!
//! ```text
//! 0 ≤ P̂ − P ≤ e Σ_t s'[t] Σ_cell b[t][cell]                                     (1)
//! ```
//!
//! where `s'[t]` is the larger of the scales before and after any rescaling at `t`.
//!
//! **Conclusion.** `P̂` is right to rounding wherever the sum in (1) is shown to be under
//! [`NEGLIGIBLE`] times `P̂ / e`. Each [`Proof`] bounds that sum in its own way.

use num_traits::One;

use super::backward::{Sums, Visitor};
use super::engine::Floored;
use super::floor::NEGLIGIBLE;
use super::job::Job;
use super::ladder::Ladder;
use super::limits::Limits;
use super::narrow::Allowance;
use super::rung::Proof;
use super::store::{Keep, Store, excess};
use crate::Result;
use crate::scalar::{Scalar, Scaled};

/// Runs the vector forward pass, and leaves the store with the proof of each end's total, where there is one.
/// Gives the dearest, if all have one.
pub(crate) fn forward(
    engine: &Floored,
    job: &Job<f64>,
    store: &mut Store<f64>,
    keep: Keep,
    ladder: &Ladder,
) -> Result<Option<Proof>> {
    ladder.forward(engine, job, store, keep, Allowance::ROUNDING)?;
    let mut proofs = std::mem::take(&mut store.proofs);
    proofs.clear();
    proofs.resize(store.totals.len(), store.is_windowed().then_some(Proof::Bound));
    let mut try_proof = |proof: Proof, holds: &dyn Fn(usize) -> bool| {
        for (end, found) in proofs.iter_mut().enumerate() {
            *found = found.or_else(|| holds(end).then_some(proof));
        }
        !proofs.contains(&None)
    };
    if !(store.is_windowed()
        || try_proof(Proof::Magnitude, &by_magnitude(job, store))
        || !engine.rescales
        || try_proof(Proof::Mixing, &by_mixing(job, store)))
    {
        try_proof(Proof::RaisedFloor, &by_raised_floor(engine, job, store, ladder.limits)?);
    }
    store.proofs = proofs;
    Ok(store.proofs.iter().try_fold(Proof::Magnitude, |dearest, &own| Some(dearest.max(own?))))
}

/// **Assumption.** There is no tilt. Then every `b` is a probability, and no scale is above 1.
///
/// **Inequality.** By (1), `P̂ − P ≤ e · cells`.
///
/// **Conclusion.** `P̂` is proved if it is above `e · cells / NEGLIGIBLE`.
fn by_magnitude(job: &Job<f64>, store: &Store<f64>) -> impl Fn(usize) -> bool {
    let (is_level, needed) = (job.weights.tilt == 1.0, excess(job) * job.cells() / NEGLIGIBLE);
    move |end| is_level && store.totals[end].value().value() > needed
}

/// **Assumption.** There is no counter, and one matrix, whose least entry is `m`. Before the last
/// step, each `b[t][i]` is then at least `m` times the highest of its column. At the last step `b` is the
/// end weights, and that does not hold.
///
/// **Inequality.** Write `c[t]` for the sum of a column and `p` for the accepted part of the last, both
/// *before* any rescaling at that time and in the scale that they then have. Before the last step
/// `P̂ ≥ â[t] · b[t] ≥ s'[t] c[t] m max b[t]`, so by (1)
///
/// ```text
/// (P̂ − P) / P̂ ≤ e · cells / (m · min(p, min_t c[t]))
/// ```
///
/// Columns only shrink between rescalings. So each `c[t]` is at least 1 over the highest factor that a
/// rescaling applied, or else at least `p`.
///
/// **Conclusion.** `P̂` is proved if the right side is under `NEGLIGIBLE`.
pub(super) fn by_mixing(job: &Job<f64>, store: &Store<f64>) -> impl Fn(usize) -> bool {
    let (least, needed) = (least_transition(job), excess(job) * job.cells() / NEGLIGIBLE);
    let highest_factor = store.factors.iter().copied().fold(1.0, f64::max);
    move |end| {
        let accepted = store.totals[end].mass / store.factor_at(job, &job.bundle.ends[end]);
        accepted.min(1.0 / highest_factor) * least > needed
    }
}

/// `m` of [`by_mixing`]; 0 where there is a counter, or a symbol or an input picks the matrix.
pub(super) fn least_transition(job: &Job<f64>) -> f64 {
    if job.bundle.band.cap > 0 || !job.evidence.readings.is_empty() || !job.bundle.inputs.is_empty()
    {
        return 0.0;
    }
    job.weights.least_of_first
}

/// **Assumption.** A second pass has the floor `F = e · 0.001 / NEGLIGIBLE`, and the total `P̂₂`. Its
/// cells are no smaller than the first's, and so neither are its scales. It adds at least `F` to every
/// cell at every step, before a rescaling and again after it.
///
/// **Inequality.** `P̂₂ − P` is at least `F` times the sum in (1), so `P̂ − P ≤ (e / F) (P̂₂ − P)`.
///
/// **Conclusion.** `P̂` is proved if `P̂₂` is within a share of 0.001 of it.
fn by_raised_floor(
    engine: &Floored,
    job: &Job<f64>,
    store: &Store<f64>,
    limits: &Limits,
) -> Result<impl Fn(usize) -> bool> {
    const AGREEMENT: f64 = 1e-3;
    let (mut second, floor) = (Store::default(), excess(job) * AGREEMENT / NEGLIGIBLE);
    second.forward(&Floored { floor, ..*engine }, job, Keep::None, limits)?;
    Ok(move |end: usize| {
        let ratio = second.totals[end].value() / store.totals[end].value();
        (ratio.value() - 1.0).abs() < AGREEMENT
    })
}

/// What a forward and a backward pass found.
pub(crate) struct Smoothed {
    /// The sum of each end's weight times its `log_joint`.
    pub log_joint: f64,
    /// The most by which the weighted posterior of any event is too high.
    pub noise: f64,
    /// The most by which it is off, as runs outside the window are left out.
    pub left_out: f64,
}

/// Runs the vector forward and backward passes. Gives `None`, after it has spoilt `sums`, if
/// [`Proof::Backward`] fails.
///
/// **Assumption.** The backward pass departs from its recurrence as the forward one does, so its
/// columns `b̂` are upper bounds too. They share the forward scales, and start from each end's weight
/// over its `P̂`.
///
/// **Inequality.** The two passes are exact for the true runs together with spurious ones, each of
/// which begins or ends in a floor, or uses a weight that was rounded up. By (1), and as a forward
/// column sums to at most `2 g`, the spurious runs weigh at most `noise = e (Σ b̂ + cells)`.
///
/// **Conclusion.** The totals and every posterior are proved if `noise` is under `NEGLIGIBLE` times the
/// least weight of an end. A count over `T` steps is too high by at most `T · noise`.
pub(crate) fn smooth(
    engine: &Floored,
    job: &Job<f64>,
    store: &mut Store<f64>,
    sums: Option<&mut Sums<f64>>,
    visitor: Option<Visitor<f64>>,
    (ladder, allowance): (&Ladder, Allowance),
) -> Result<Option<Smoothed>> {
    ladder.forward(engine, job, store, Keep::All, allowance)?;
    let (ends, mut log_joint, mut least) = (&job.bundle.ends, 0.0, f64::INFINITY);
    let seeds = store.seeds(job);
    // Ends of one weight share a logarithm, which for a short sequence is a good part of the work.
    let mut totals = store.totals.iter();
    for alike in ends.chunk_by(|a, b| a.weight == b.weight) {
        let product =
            totals.by_ref().take(alike.len()).fold(Scaled::one(), |all, total| all * total.value());
        let offset = alike.iter().map(|end| job.offset(end)).sum::<Result<f64>>()?;
        log_joint += alike[0].weight * (product.ln() + offset);
        least = least.min(alike[0].weight);
    }
    let backward = store.backward(engine, job, &seeds, sums, visitor);
    let noise = excess(job) * (backward + seeds.iter().sum::<f64>() + job.cells());
    let left_out = (store.left_out + ends.iter().map(|end| end.weight).sum::<f64>().ln()).exp();
    Ok((noise < NEGLIGIBLE * least).then_some(Smoothed { log_joint, noise, left_out }))
}
