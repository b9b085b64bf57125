//! Starts for a fit from known paths. Those leave nothing to search for, but the components of a mixture.

use super::emitted::Emitted;
use super::supervised::Census;
use crate::infer::observations::Emitting;
use crate::{Emission, Process, Result, random};

/// The default number of them.
const STARTS: usize = 8;

impl<E: Emission> Census<'_, E> {
    /// The template and, if it is a mixture, others in which each emitter has components from its own observations.
    pub fn starts(
        &self,
        template: &Process<E>,
        count: Option<usize>,
        seed: u64,
    ) -> Vec<Process<E>> {
        let emission = &template.emission;
        let is_mixed =
            emission.inputs() == 0 && !self.seen.is_empty() && emission.peaks(0).len() > 1;
        let start = |number: usize| -> Result<Process<E>> {
            let (rng, mut summaries) = (&mut random::generator(seed, number as u64), Vec::new());
            for (emitter, (observed, weights, _)) in self.seen.iter().enumerate() {
                let (family, state) = emission
                    .reordered(&[emitter])
                    .map_or((emission.clone(), emitter), |alone| (alone, 0));
                let drawn =
                    if weights.is_empty() { family } else { family.restart(&observed.values, rng) };
                let own = Emitted::of(
                    template,
                    &Emitting::new(&drawn, observed),
                    vec![(state, weights.clone())],
                )?;
                summaries.push(own[0].summary());
            }
            template.with_values(&template.values(), &emission.refit(&summaries)?)
        };
        let drawn = (1..if is_mixed { count.unwrap_or(STARTS) } else { 1 }).flat_map(start);
        std::iter::once(template.clone()).chain(drawn).collect()
    }
}
