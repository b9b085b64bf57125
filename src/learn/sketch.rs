//! First guesses at what each emitter emits, for models whose emitters have an order. Random starts seldom find one.

use rand::{Rng, RngExt};

use super::data::Data;
use super::emitted::Emitted;
use crate::emission::{Observed, given};
use crate::{Emission, Model, Result, Scalar, Scaled};

/// The observations that a guess by size looks at.
const SAMPLE: usize = 2048;

/// How observations change as the counter grows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trend {
    Rising,
    Falling,
}

impl<'a, E: Emission + 'a> Data<'a, E> {
    /// Every sequence passes through the emitters in order, at an even pace, as in a left-to-right chain.
    pub fn by_time(&self) -> Result<Vec<Emitted>> {
        let emitters = self.template.layout().emitters;
        let segment = |emitter: usize| {
            let positions =
                |length: usize| length * emitter / emitters..length * (emitter + 1) / emitters;
            let mut weights = Vec::new();
            let observed = self.gather(positions, |weight| weights.push(weight));
            Emitted::new(&self.template, &observed, weights)
        };
        (0..emitters).map(segment).collect()
    }

    /// Observations follow the counter, as a gauge's do. The size of one is its symbol, or else the first
    /// statistic of its summary.
    pub fn by_size(&self, trend: Trend, rng: &mut dyn Rng) -> Result<Vec<Emitted>> {
        let symbols =
            self.observed.values.is_empty().then(|| self.gather(|length| 0..length, |_| ()));
        let (all, emission) = (symbols.as_ref().unwrap_or(&self.observed), &self.template.emission);
        let (mut sample, mut sizes) = (Observed::default(), Vec::new());
        for at in rand::seq::index::sample(rng, all.values.len(), SAMPLE.min(all.values.len())) {
            let (value, inputs) = (&all.values[at..=at], all.inputs(at));
            let size = match E::symbol(&value[0]) {
                Some(symbol) => symbol as f64,
                None => given(emission, inputs)?
                    .summarise(value, &[1.0])
                    .first()
                    .copied()
                    .unwrap_or(0.0),
            };
            sizes.push(if trend == Trend::Rising { size } else { -size });
            sample.push(emission, value[0].clone(), inputs);
        }
        let mut sorted = sizes.clone();
        sorted.sort_by(f64::total_cmp);

        // Noise takes the extremes past the ends of the scale, and the data may not reach the top zone.
        let rules = &self.template.rules;
        let (zones, cut) =
            (rules.emission_zones.len() as f64, rng.random_range(0..=sorted.len() / 25));
        let (lowest, highest) = (sorted[cut], sorted[sorted.len() - 1 - cut]);
        let reached = (zones - 1.0) * if rng.random() { 1.0 } else { rng.random_range(0.4..1.0) };
        let (step, blur) =
            ((highest - lowest) / reached, rng.random_range(0.5..1.0 + zones / 10.0));
        let mut emitted = vec![Emitted::NOTHING; rules.layout.emitters];
        for (at, &emitter) in rules.emitters.iter().enumerate().filter(|_| step.is_normal()) {
            let centre = lowest + step * (at / self.template.states()) as f64;
            let weights = sizes
                .iter()
                .map(|size| Scaled::from_ln(-0.5 * ((size - centre) / (step * blur)).powi(2)));
            emitted[emitter]
                .merge(&Emitted::new(&self.template, &sample, weights.collect())?, E::blend);
        }
        Ok(emitted)
    }
}
