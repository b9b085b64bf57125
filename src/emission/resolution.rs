//! How finely measurements were recorded.

/// The share of neighbouring values that may be closer than the step, as strays among rounded ones are.
const STRAYS: f64 = 0.01;

/// The step that values were rounded to; `None` if they are all the same. Rounding shows in values that
/// repeat and gaps that are equal. Without those it is a thousandth of their closest spacing.
pub(super) fn resolution(mut values: Vec<f64>) -> Option<f64> {
    values.sort_unstable_by(f64::total_cmp);
    // Arithmetic on rounded values leaves several spellings of each, such as 0.3 and 0.1 + 0.2. They are
    // one value, unless most gaps are that small: then the data just lies far from zero.
    let is_apart = |pair: &[f64]| pair[1] - pair[0] > 1e-10 * pair[0].abs();
    let distinct = values.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let apart = values.windows(2).filter(|pair| is_apart(pair)).count();
    let merges = apart >= 4 && 10 * apart >= distinct;
    let groups = values.chunk_by(|&a, &b| if merges { !is_apart(&[a, b]) } else { a == b });

    // A gap counts as often as both of its ends occur.
    let pairs = groups.clone().zip(groups.skip(1));
    let mut gaps: Vec<(f64, usize)> =
        pairs.map(|(low, high)| (high[0] - low[0], low.len().min(high.len()))).collect();
    gaps.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = STRAYS * gaps.iter().map(|&(_, count)| count as f64).sum::<f64>();
    let first = gaps.iter().position(|&(_, count)| {
        left -= count as f64;
        left < 0.0
    })?;
    // One stray that is often repeated, such as a mean that fills gaps, adds two odd gaps.
    let recurring =
        gaps[first..].windows(2).take(3).find(|pair| pair[1].0 < pair[0].0 * (1.0 + 1e-6));
    let has_repeats = gaps.len() + 1 < values.len();
    Some(recurring.filter(|_| has_repeats).map_or(1e-3 * gaps[first].0, |pair| pair[0].0))
}
