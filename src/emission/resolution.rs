//! How finely measurements were recorded. That may differ along the scale, as it does for logarithms of
//! counts or for two significant digits.

/// The gaps around a reading that its step is judged by.
const GAPS: usize = 6;
/// Up to this many values that are each held for a while are set-points, not rounding.
const SET_POINTS: usize = 5;
/// Single values between two readings are strays if one of those is this many times as frequent.
const STRAY: usize = 20;

/// A distinct value, and how often it occurs.
#[derive(Clone, Copy)]
struct Reading {
    value: f64,
    count: usize,
}

/// The step that values were rounded to. Where nothing shows rounding, it is a thousandth of the closest
/// spacing.
#[derive(Debug)]
pub(super) struct Resolution {
    /// Each step, with the least value that has it, in ascending order.
    steps: Vec<(f64, f64)>,
}

impl Resolution {
    /// Of values in the order of time; `None` if they are all the same.
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut sorted = values.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let reading = |equal: &[f64]| Reading { value: equal[0], count: equal.len() };
        let distinct: Vec<Reading> = sorted.chunk_by(|a, b| a == b).map(reading).collect();
        let fine = 1e-3 * distinct.windows(2).map(gap).reduce(f64::min)?;

        let mut steps = vec![(f64::NEG_INFINITY, fine)];
        let repeated: Vec<f64> =
            distinct.iter().filter(|one| one.count > 1).map(|one| one.value).collect();
        let are_held = are_held(values, &repeated);
        if !(are_held && repeated.len() <= SET_POINTS) {
            let readings = without_strays(&without_spellings(&distinct));
            for at in 0..readings.len() {
                let step = step_at(&readings, at, are_held).unwrap_or(fine);
                if !is_same(step, steps[steps.len() - 1].1) {
                    let below = at.checked_sub(1).map_or(f64::MIN, |at| readings[at].value);
                    steps.push((below.midpoint(readings[at].value), step));
                }
            }
        }
        Some(Resolution { steps })
    }

    /// The step at the reading that is nearest to `value`.
    pub fn at(&self, value: f64) -> f64 {
        self.steps[self.steps[1..].partition_point(|&(least, _)| least <= value)].1
    }
}

fn gap(pair: &[Reading]) -> f64 {
    pair[1].value - pair[0].value
}

fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= 1e-6 * a
}

/// Whether the values that repeat come in runs. Noise that is rounded flickers instead.
fn are_held(values: &[f64], repeated: &[f64]) -> bool {
    let repeats =
        |value: f64| repeated.get(repeated.partition_point(|&other| other < value)) == Some(&value);
    let runs = values.chunk_by(|a, b| a == b).filter(|run| repeats(run[0]));
    3 * runs.clone().filter(|run| run.len() == 1).count() < runs.count()
}

/// Joins the few spellings that arithmetic leaves of one reading, such as 0.3 and 0.1 + 0.2.
fn without_spellings(distinct: &[Reading]) -> Vec<Reading> {
    let (mut readings, mut first) = (Vec::new(), 0);
    for close in distinct.chunk_by(|a, b| b.value - a.value <= 1e-10 * a.value.abs()) {
        let (value, end) = (close[0].value, first + close.len());
        let width = close[close.len() - 1].value - value;
        let mut others = distinct[..first].last().into_iter().chain(distinct.get(end));
        if close.len() <= 16 && others.all(|other| (other.value - value).abs() > 1e6 * width) {
            readings.push(Reading { value, count: close.iter().map(|one| one.count).sum() });
        } else {
            readings.extend_from_slice(close);
        }
        first = end;
    }
    readings
}

fn without_strays(readings: &[Reading]) -> Vec<Reading> {
    let mut kept: Vec<Reading> = Vec::new();
    for run in readings.split_inclusive(|reading| reading.count > 1) {
        let (last, singles) = (run[run.len() - 1], run.len() - 1);
        let is_stray = |before: &Reading| STRAY * singles <= before.count.max(last.count);
        let are_strays = last.count > 1 && kept.last().is_some_and(is_stray);
        kept.extend_from_slice(&run[if are_strays { singles } else { 0 }..]);
    }
    kept
}

/// The lower median of the gaps around a reading that show rounding, if two or more do. A gap shows it if
/// both its ends repeat, or another is equal to it.
fn step_at(readings: &[Reading], at: usize, are_held: bool) -> Option<f64> {
    let first = at.saturating_sub(GAPS / 2).min(readings.len().saturating_sub(GAPS + 1));
    let pairs = readings[first..].windows(2).take(GAPS);
    let shows = |pair: &&[Reading]| {
        pair[0].count.min(pair[1].count) > 1
            || pairs.clone().filter(|other| is_same(gap(pair), gap(other))).count() > 1
    };
    let mut gaps: Vec<f64> = pairs.clone().filter(shows).map(gap).collect();
    gaps.sort_unstable_by(f64::total_cmp);
    let median = (gaps.len() > 1).then(|| gaps[(gaps.len() - 1) / 2])?;
    // A value that occurs once, or that is held, has no coarser step than the distance to its neighbour.
    let neighbours = readings[at.saturating_sub(1)..readings.len().min(at + 2)].windows(2);
    Some(neighbours.filter(|_| are_held || readings[at].count == 1).map(gap).fold(median, f64::min))
}
