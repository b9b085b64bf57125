//! Where a random start puts its states among numeric observations.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use super::family::{Emission, Summary};
use super::rows::normalise;
use crate::random;

/// The observations that a start looks at.
pub(super) const SAMPLE: usize = 4096;

pub(super) struct Seeds {
    /// The position of an observation, for each state.
    pub centres: Vec<f64>,
    /// The usual distance from an observation to its state; 0 only if all are on one.
    pub spread: f64,
}

impl Seeds {
    /// Draws each centre among the observations, which lie at `position`; `None` if there are none.
    pub fn draw<T>(
        observations: &[T],
        position: impl Fn(&T) -> f64,
        states: usize,
        rng: &mut dyn Rng,
    ) -> Option<Self> {
        let size = SAMPLE.min(4 * observations.len()).max(1);
        let sample: Vec<f64> =
            (0..size).map(|_| observations.choose(rng).map(&position)).collect::<Option<_>>()?;
        let (centres, nearest) =
            spread_out(size, states, |a, b| (sample[a] - sample[b]).abs(), rng);
        let centres = centres.iter().map(|&at| sample[at]).collect();
        let mut distances = Vec::from_iter(nearest.iter().map(|&(_, distance)| distance));
        // The upper quartile, which neither outliers nor a value that is often repeated can move far.
        distances.retain(|&distance| distance > 0.0);
        distances.sort_unstable_by(f64::total_cmp);
        Some(Seeds {
            centres,
            spread: distances.get(distances.len() * 3 / 4).copied().unwrap_or(0.0),
        })
    }
}

/// Draws `count` centres among `size` points, and gives each point's nearest with its distance.
///
/// Three starts in four favour points by their squared distance from the centres so far, as
/// k-means++ does. That gives each cluster a state, however small it is. The fourth draws evenly, as
/// regimes may overlap, and outliers would take the states.
fn spread_out(
    size: usize,
    count: usize,
    distance: impl Fn(usize, usize) -> f64,
    rng: &mut dyn Rng,
) -> (Vec<usize>, Vec<(usize, f64)>) {
    let is_even = rng.random_ratio(1, 4);
    let (mut centres, mut nearest) = (Vec::new(), vec![(0, f64::INFINITY); size]);
    for number in 0..count {
        let furthest = nearest.iter().map(|own| own.1).fold(0.0, f64::max);
        let centre = match is_even || !furthest.is_normal() {
            true => rng.random_range(0..size),
            false => random::draw(nearest.iter().map(|own| (own.1 / furthest).powi(2)), rng),
        };
        for (point, nearest) in nearest.iter_mut().enumerate() {
            let own = distance(point, centre);
            *nearest = if own < nearest.1 { (number, own) } else { *nearest };
        }
        centres.push(centre);
    }
    (centres, nearest)
}

/// The family fitted to random clusters of rows of numbers, in which NaN is missing. Each column is measured by its mean distance
/// from its median.
pub(super) fn clustered<E: Emission<Observation = Vec<f64>>>(
    family: &E,
    rows: &[Vec<f64>],
    rng: &mut dyn Rng,
) -> E {
    let sample = Vec::from_iter(rows.sample(rng, SAMPLE).cloned());
    let Some(first) = sample.first() else { return family.clone() };
    let unit = |at: usize| {
        let mut values =
            Vec::from_iter(sample.iter().filter_map(|row| row.get(at)).filter(|own| !own.is_nan()));
        let middle = values.len() / 2;
        let median = (!values.is_empty())
            .then(|| **values.select_nth_unstable_by(middle, |a, b| a.total_cmp(b)).1);
        values.iter().map(|&value| (value - median.unwrap_or(0.0)).abs()).sum::<f64>()
            / values.len() as f64
    };
    let units = Vec::from_iter((0..first.len()).map(unit));
    let distance = |a: usize, b: usize| {
        let gaps =
            sample[a].iter().zip(&sample[b]).zip(&units).map(|((a, b), unit)| (a - b) / unit);
        // What is missing is taken to be as far as usual.
        gaps.map(|gap| if gap.is_nan() { 1.0 } else { gap * gap }).sum::<f64>().sqrt()
    };
    let (_, nearest) = spread_out(sample.len(), family.states(), distance, rng);
    fitted_to(
        family,
        &sample,
        &Vec::from_iter(nearest.iter().map(|&(label, _)| label)),
        draw_leak(rng),
    )
}

/// How much of the other observations a start gives each state, in observations' worth. One's worth keeps a state with few from being
/// narrow, but swamps it where the data spans many scales.
pub(super) fn draw_leak(rng: &mut dyn Rng) -> f64 {
    if rng.random() { 1.0 } else { 10f64.powf(rng.random_range(-10.0..0.0)) }
}

/// The family in which each state is fitted to the observations that have its label, and to a leak of the others.
pub(super) fn fitted_to<E: Emission>(
    family: &E,
    sample: &[E::Observation],
    labels: &[usize],
    leak: f64,
) -> E {
    let summary = |state: Option<usize>| {
        let share = |&label: &usize| if Some(label) == state { labels.len() as f64 } else { leak };
        let mut shares = Vec::from_iter(labels.iter().map(share));
        normalise(&mut shares);
        Some(Summary { weight: sample.len() as f64, statistics: family.summarise(sample, &shares) })
    };
    // A refit raises no spread to its floor, so each state first gets that of all.
    let wide = family.refit(&vec![summary(None); family.states()]);
    // A family that cannot be refitted says so at the fit's first update.
    wide.and_then(|wide| wide.refit(&Vec::from_iter((0..family.states()).map(Some).map(summary))))
        .unwrap_or_else(|_| family.clone())
}
