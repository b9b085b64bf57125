//! The one check that every distribution of a model passes.

use crate::kernel::largest;
use crate::{Error, Result, Row};

/// Checks a distribution, and renormalises it if it is slightly off. `place` names an entry.
pub(crate) fn check(row: Row, values: &mut [f64], place: impl Fn(usize) -> String) -> Result<()> {
    if let Some(at) = values.iter().position(|value| !(value.is_finite() && *value >= 0.0)) {
        return Err(Error::Probability { place: place(at), value: values[at] });
    }
    let sum: f64 = values.iter().sum();
    // The slack lets through a row whose decimal digits are off by exactly 1e-6.
    if (sum - 1.0).abs() > 1e-6 + 1e-15 {
        return Err(Error::RowSum { row, sum });
    }
    if (sum - 1.0).abs() > 1e-12 {
        normalise(values);
    }
    Ok(())
}

/// Scales values to sum to 1, unless all are zero.
pub(crate) fn normalise(values: &mut [f64]) {
    let sum: f64 = values.iter().sum();
    if sum > 0.0 {
        values.iter_mut().for_each(|value| *value /= sum);
    }
}

/// The most entries that a model's transitions, or its emission table, may have.
const MOST_ENTRIES: f64 = (1 << 25) as f64;

/// Refuses a model too large to be meant.
pub(crate) fn check_entries(place: &str, entries: f64) -> Result<()> {
    if entries > MOST_ENTRIES {
        let reason = format!("{entries} entries are over the limit of {MOST_ENTRIES}");
        return Err(Error::invalid(place, reason));
    }
    Ok(())
}

/// The least value that learning gives a probability or a rate that is used at all. Without it they sink
/// into the subnormal range, which is slow, and then to zero, from which they can never recover.
pub(crate) const LEAST: f64 = 1e-40;

/// The sum of each share times a function of its value, in eight parts that do not wait for each other.
#[inline]
pub(crate) fn weighted_sum<T>(values: &[T], shares: &[f64], term: impl Fn(&T) -> f64) -> f64 {
    let count = values.len().min(shares.len());
    let ((values, last_values), (shares, last_shares)) =
        (values[..count].as_chunks::<8>(), shares[..count].as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (values, shares) in values.iter().zip(shares) {
        (0..8).for_each(|at| sums[at] += shares[at] * term(&values[at]));
    }
    last_values
        .iter()
        .zip(last_shares)
        .fold(sums.iter().sum(), |sum, (value, share)| sum + share * term(value))
}

/// The mean of some numbers by their shares. It is measured from one with about the largest, so that constant data has exactly
/// its own value, and a mean of 1e15 keeps the digits that its spread needs.
#[inline]
pub(crate) fn mean<T>(values: &[T], shares: &[f64], number: impl Fn(&T) -> f64) -> f64 {
    let pivot = values.get(largest(shares)).map_or(0.0, &number);
    pivot + weighted_sum(values, shares, |value| number(value) - pivot)
}

/// Blends the mean and the variance that two lists of statistics begin with, and gives the first list.
pub(crate) fn blend_spread<'a>(
    statistics: &'a mut [f64],
    other: &[f64],
    share: f64,
) -> &'a mut [f64] {
    if let ([mean, variance, ..], [other_mean, other_variance, ..]) = (&mut *statistics, other) {
        let gap = other_mean - *mean;
        *mean += share * gap;
        *variance = (1.0 - share) * (*variance + share * gap * gap) + share * other_variance;
    }
    statistics
}

/// The sum of some numbers, in eight parts.
pub(crate) fn total(values: &[f64]) -> f64 {
    let ((eights, rest), mut sums) = (values.as_chunks::<8>(), [0.0; 8]);
    eights.iter().for_each(|eight| (0..8).for_each(|at| sums[at] += eight[at]));
    sums.iter().chain(rest).sum()
}
