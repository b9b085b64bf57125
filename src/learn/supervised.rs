//! Counts where the paths are known.

use super::counts::Counts;
use super::emitted::Emitted;
use crate::emission::{Observed, inputs_at};
use crate::infer::check::check_stateless;
use crate::model::Walker;
use crate::scalar::sum;
use crate::{Emission, Error, Infer, Path, Process, Result, Scalar, Scaled, Sequence};

/// How often the paths use each of the model's parameters.
pub(super) fn path_counts<E: Emission>(
    model: &Process<E>,
    sequences: &[impl Sequence<E::Observation>],
    paths: &[&Path],
    weights: &[f64],
) -> Result<Counts<E>> {
    if !model.named.is_empty() || model.structure().is_continuous {
        let reason = "with named parameters or continuous time, say what is `Known` and call `fit`";
        return Err(Error::invalid("supervised", reason));
    }
    let (layout, evaluator, mut walker) = (model.layout(), model.evaluator(), Walker::new(model));
    let sizes: Vec<_> =
        sequences.iter().map(|s| s.items().len()).zip(weights.iter().copied()).collect();
    let (mut counts, mut uses) = (Counts::zero(model, &sizes), vec![0.0; layout.len()]);
    let mut emitted = vec![(Observed::default(), Vec::new()); layout.emitters];
    for (id, &(length, weight)) in sizes.iter().enumerate().filter(|(_, size)| size.1 > 0.0) {
        let (sequence, path, place) = (&sequences[id], paths[id], format!("path {id}"));
        walker.check(&place, path, length)?;
        check_stateless(model, id, length)?;
        if model.is_stateless(length) {
            continue;
        }
        let (mut probability, mut fault) = (Scaled::from_value(1.0), None);
        let walked = walker.walk(path, sequence, |part, terms, taken| {
            // Several terms share a step under a missing symbol, or at the capacity.
            let weight_of = |term| terms.weight(term, |index| model.chain[index].to_scaled());
            let total = sum(taken.iter().map(weight_of));
            probability = probability * total;
            fault = fault.or((total == Scaled::ZERO).then_some(part));
            for term in taken {
                let share = weight * (weight_of(term) / total).value();
                terms
                    .parameters(term)
                    .for_each(|(index, power)| uses[index] += share * f64::from(power));
            }
        });
        walked.map_err(|error| error.counted_from(id))?;
        let log_probability = probability.ln() + evaluator.score_emissions(sequence, path)?;
        if log_probability == f64::NEG_INFINITY {
            let cause =
                fault.map_or("it cannot emit the observations".into(), |part| part.to_string());
            return Err(Error::invalid(
                place,
                format!("it is not an accepted run that the model allows: {cause}"),
            ));
        }
        counts.log_joint += weight * log_probability;
        for (position, item) in sequence.items().iter().enumerate() {
            let Some(observation) = item.clone().into() else { continue };
            let emitter = model.rules.emitter(path.at(position));
            if layout.has_densities() {
                emitted[emitter].0.push(
                    &model.emission,
                    observation,
                    inputs_at(sequence, position),
                );
                emitted[emitter].1.push(weight);
            } else if let Some(symbol) = E::symbol(&observation).filter(|_| layout.symbols > 0) {
                uses[layout.emission(emitter, symbol)] += weight;
            }
        }
    }
    counts.values = uses.iter().map(Scalar::to_scaled).collect();
    for (summary, (observed, weights)) in counts.emitted.iter_mut().zip(emitted) {
        *summary = Emitted::new(&model.emission, &observed, weights.into_iter())?;
    }
    Ok(counts)
}
