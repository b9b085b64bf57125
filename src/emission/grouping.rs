//! A random start of a mixture. No update moves a component to another state, so a start must guess which belong together.

use nalgebra::DMatrix;
use rand::{Rng, RngExt};

use super::family::Emission;
use super::seeding::{SAMPLE, draw_leak, fitted_to};
use crate::kernel::STRIP;

/// How often observations are dealt to their likeliest components, which are then fitted to them.
const ROUNDS: usize = 3;

/// A start for the components, which are `size` to a state.
pub(super) fn start<E: Emission>(
    components: &E,
    size: usize,
    observations: &[E::Observation],
    rng: &mut dyn Rng,
) -> E {
    let (all, drawn) = (components.states(), components.restart(observations, rng));
    if components.inputs() > 0 || observations.len() < 2 || size == 1 || size == all {
        return drawn;
    }
    // Each observation at an even place is followed by the next in time.
    let pair = |_| &observations[rng.random_range(0..observations.len() - 1)..][..2];
    let sample = Vec::from_iter((0..observations.len().min(SAMPLE / 2)).flat_map(pair).cloned());
    let leak = draw_leak(rng);
    let labels = if rng.random() {
        by_time(&settled(drawn, all, &sample, leak), (all, size))
    } else {
        let mut labels = settled(drawn, all / size, &sample, leak);
        for state in (0..all / size).rev() {
            let places = Vec::from_iter((0..sample.len()).filter(|&at| labels[at] == state));
            let own = Vec::from_iter(places.iter().map(|&at| sample[at].clone()));
            if !own.is_empty() {
                let within = likeliest(&components.restart(&own, rng), size, &own);
                places
                    .iter()
                    .zip(within)
                    .for_each(|(&at, label)| labels[at] = state * size + label);
            }
        }
        labels
    };
    fitted_to(components, &sample, &labels, leak)
}

/// For each observation, the likeliest of a family's first `count` states.
fn likeliest<E: Emission>(family: &E, count: usize, sample: &[E::Observation]) -> Vec<usize> {
    let (mut logs, mut labels) = (vec![[0.0; STRIP]; count], Vec::new());
    for some in sample.chunks(STRIP) {
        family.log_densities(0, some, &mut logs);
        let best = |at| (1..count).fold(0, |a, b| if logs[b][at] > logs[a][at] { b } else { a });
        labels.extend((0..some.len()).map(best));
    }
    labels
}

/// The same, after a few rounds.
fn settled<E: Emission>(
    family: E,
    count: usize,
    sample: &[E::Observation],
    leak: f64,
) -> Vec<usize> {
    (0..ROUNDS).fold(likeliest(&family, count, sample), |labels, _| {
        likeliest(&fitted_to(&family, sample, &labels, leak), count, sample)
    })
}

/// Renames the components, so that those which have the same neighbours in time share a state.
fn by_time(labels: &[usize], (all, size): (usize, usize)) -> Vec<usize> {
    let mut neighbours = DMatrix::<f64>::zeros(2 * all, all);
    for &[first, second] in labels.as_chunks().0 {
        neighbours[(second, first)] += 1.0;
        neighbours[(all + first, second)] += 1.0;
    }
    for mut column in neighbours.column_iter_mut() {
        let total = column.sum().max(1.0);
        column.apply(|count| *count = (*count / total).sqrt());
    }
    let mut order = Vec::from_iter(0..all);
    for first in (0..all).step_by(size) {
        let leader = neighbours.column(order[first]);
        let affinity = |&other: &usize| leader.dot(&neighbours.column(other));
        order[first + 1..].sort_by(|a, b| affinity(b).total_cmp(&affinity(a)));
    }
    let mut names = vec![0; all];
    order.iter().enumerate().for_each(|(name, &old)| names[old] = name);
    labels.iter().map(|&label| names[label]).collect()
}
