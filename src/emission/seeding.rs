//! Where a random start puts its states among numeric observations.

use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

use crate::random;

/// The observations that a start looks at.
const SAMPLE: usize = 4096;

pub(super) struct Seeds {
    /// The position of an observation, for each state.
    pub centres: Vec<f64>,
    /// The usual distance from an observation to its state; 0 only if all are on one.
    pub spread: f64,
}

impl Seeds {
    /// Draws each centre among the observations, which lie at `position`; `None` if there are none.
    ///
    /// Three starts in four favour observations by their squared distance from the centres so far, as
    /// k-means++ does. That gives each cluster a state, however small it is. The fourth draws evenly, as
    /// regimes may overlap, and outliers would take the states.
    pub fn draw<T>(
        observations: &[T],
        position: impl Fn(&T) -> f64,
        states: usize,
        rng: &mut dyn Rng,
    ) -> Option<Self> {
        let size = SAMPLE.min(4 * observations.len()).max(1);
        let sample: Vec<f64> =
            (0..size).map(|_| observations.choose(rng).map(&position)).collect::<Option<_>>()?;
        let is_even = rng.random_ratio(1, 4);
        let (mut centres, mut distances) = (Vec::new(), vec![f64::INFINITY; size]);
        while centres.len() < states {
            let furthest = distances.iter().copied().fold(0.0, f64::max);
            let centre = sample[match is_even || !furthest.is_normal() {
                true => rng.random_range(0..size),
                false => random::draw(distances.iter().map(|d| (d / furthest).powi(2)), rng),
            }];
            for (distance, point) in distances.iter_mut().zip(&sample) {
                *distance = distance.min((point - centre).abs());
            }
            centres.push(centre);
        }
        // The upper quartile, which neither outliers nor a value that is often repeated can move far.
        distances.retain(|&distance| distance > 0.0);
        distances.sort_unstable_by(f64::total_cmp);
        Some(Seeds {
            centres,
            spread: distances.get(distances.len() * 3 / 4).copied().unwrap_or(0.0),
        })
    }
}
