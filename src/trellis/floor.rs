//! The floor under every sum of the vector pass. [`proofs`](super::proofs) has the argument.

pub(crate) const FLOOR: f64 = 1e-301;
/// The relative error that a proof must stay under; rounding alone is a hundred times more.
pub(crate) const NEGLIGIBLE: f64 = 1e-18;

/// A weight as the vector pass has it. `is_positive` is of the true one, which may have underflowed.
#[inline]
pub(crate) fn rounded_up(weight: f64, is_positive: bool) -> f64 {
    if is_positive { weight.max(FLOOR) } else { 0.0 }
}
