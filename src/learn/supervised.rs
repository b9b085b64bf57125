//! Counts where the paths are known.

use super::counts::{Counts, Emitted};
use crate::{Emission, Error, Infer, Machine, Path, Result, Scalar, Sequence};

/// How often the paths use each of the model's parameters.
pub(super) fn path_counts<E: Emission>(
    model: &Machine<E>,
    sequences: &[impl Sequence<E::Observation>],
    paths: &[&Path],
    weights: &[f64],
) -> Result<Counts<E>> {
    let (layout, evaluator) = (model.layout, model.evaluator());
    let sizes: Vec<_> =
        sequences.iter().map(|s| s.items().len()).zip(weights.iter().copied()).collect();
    let mut counts = Counts::zero(layout, &sizes);
    let mut uses = vec![0.0; layout.len()];
    let mut emitted = vec![(Vec::new(), Vec::new()); layout.states];
    for (id, &(length, weight)) in sizes.iter().enumerate().filter(|(_, size)| size.1 > 0.0) {
        let (sequence, path, place) = (&sequences[id], paths[id], format!("path {id}"));
        evaluator.check_path(&place, path, length)?;
        let log_probability = evaluator.log_path_probability(sequence, path)?;
        if log_probability == f64::NEG_INFINITY {
            return Err(Error::invalid(place, "it is not an accepted run that the model allows"));
        }
        counts.log_joint += weight * log_probability;
        path.first().into_iter().for_each(|state| uses[state] += weight);
        for (position, (item, &state)) in sequence.items().iter().zip(&path.states).enumerate() {
            let observation: Option<E::Observation> = item.clone().into();
            let symbol = observation.as_ref().and_then(E::symbol);
            if let Some(taken) = path.step(position) {
                // Under a missing symbol, or at the capacity, several transitions share the step.
                let indices = taken.transitions(model, symbol).map(|(index, _)| index);
                let total: f64 = indices.clone().map(|index| model.chain[index]).sum();
                for index in indices {
                    uses[index] += weight * (model.chain[index] / total);
                }
            }
            match (observation, symbol) {
                (_, Some(symbol)) if layout.symbols > 0 => {
                    uses[layout.emission(state, symbol)] += weight
                }
                (Some(observation), _) if layout.has_densities() => {
                    emitted[state].0.push(observation);
                    emitted[state].1.push(weight);
                }
                _ => {}
            }
        }
    }
    counts.values = uses.iter().map(Scalar::to_scaled).collect();
    for (summary, (observations, weights)) in counts.emitted.iter_mut().zip(emitted) {
        *summary = Emitted::new(&model.emission, &observations, weights.into_iter());
    }
    Ok(counts)
}
