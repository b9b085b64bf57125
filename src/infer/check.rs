//! What sequences must be before any is computed with.

use super::source::{Listed, Outline, Source};
use crate::model::Silent;
use crate::{Emission, Error, Failure, Known, Process, Result, Sequence};

pub(crate) fn check<E: Emission>(
    process: &Process<E>,
    sequences: &[impl Sequence<E::Observation>],
    weights: Option<&[f64]>,
) -> Result<()> {
    check_source(process, &Listed::new(sequences), weights, &mut |_| ())
}

/// Shows `note` the outline of each sequence in turn.
pub(crate) fn check_source<E: Emission>(
    process: &Process<E>,
    source: &dyn Source<E>,
    weights: Option<&[f64]>,
    note: &mut dyn FnMut(Outline),
) -> Result<()> {
    check_weights(source.count(), weights)?;
    for sequence in 0..source.count() {
        let outline = source.outline(sequence);
        check_outline((process, process.inputs()), sequence, outline)?;
        note(outline);
        if let Some((position, value)) = source.refused(sequence, &process.emission) {
            return Err(Error::Observation { sequence, position, value });
        }
    }
    Ok(())
}

fn check_weights(sequences: usize, weights: Option<&[f64]>) -> Result<()> {
    if let Some(weights) = weights {
        Error::check_size("the list of weights", sequences, weights.len())?;
        if let Some(at) = weights.iter().position(|w| !(*w == 0.0 || (1e-100..=1e100).contains(w)))
        {
            let reason = format!("{} is neither 0 nor between 1e-100 and 1e100", weights[at]);
            return Err(Error::invalid(format!("the weight of sequence {at}"), reason));
        }
    }
    Ok(())
}

/// `wanted` is the number of inputs that each step has.
#[inline]
fn check_outline(
    (process, wanted): (&Silent, usize),
    id: usize,
    Outline { length, known, inputs }: Outline,
) -> Result<()> {
    let invalid = |reason: String| Err(Error::invalid(format!("sequence {id}"), reason));
    if u32::try_from(length).is_err() {
        return invalid("it has 2^32 steps or more".into());
    }
    if wanted > 0 || !inputs.is_empty() {
        (0..length).try_for_each(|at| {
            check_inputs(wanted, id, at, inputs.get(at).map_or(&[], Vec::as_slice))
        })?;
        Error::check_size("the list of inputs", length, inputs.len())
            .map_err(|error| error.at(id, length))?;
    }
    if length == 0 && process.structure().inputs > 0 && !process.is_stateless(0) {
        return invalid("it is empty, so it has no inputs for its start".into());
    }
    for &(position, ref known) in known {
        if position >= length {
            return invalid(format!(
                "something is known at position {position}, and it has {length} steps"
            ));
        }
        check_known(process, id, position, known)?;
    }
    Ok(())
}

pub(super) fn check_inputs(
    wanted: usize,
    sequence: usize,
    position: usize,
    row: &[f64],
) -> Result<()> {
    let checked = match row.iter().position(|input| input.is_nan()) {
        Some(at) => Err(Error::invalid(
            format_args!("input {at}"),
            "it is NaN; if it is not used, put any number there",
        )),
        None if wanted == 0 && !row.is_empty() => {
            Err(Error::invalid("inputs", "the model takes none"))
        }
        None if wanted > 0 && row.is_empty() => {
            let reason = "the model needs them; use `Csv::inputs`, `Annotated::with_inputs`, `sample_with`, `push_with` or `forecast_with`";
            Err(Error::invalid("no inputs", reason))
        }
        None => Error::check_size("the row of inputs", wanted, row.len()),
    };
    checked.map_err(|error| error.at(sequence, position))
}

pub(super) fn check_known(
    process: &Silent,
    sequence: usize,
    position: usize,
    known: &Known,
) -> Result<()> {
    let check = |&state| {
        process.check_state(format_args!("sequence {sequence}, position {position}"), state)
    };
    known.named_states().iter().try_for_each(check)
}

#[inline]
pub(super) fn check_observation<E: Emission>(
    emission: &E,
    sequence: usize,
    position: usize,
    observation: Option<&E::Observation>,
) -> Result<()> {
    match observation.filter(|value| !emission.admits(value)) {
        Some(value) => Err(Error::Observation { sequence, position, value: format!("{value:?}") }),
        None => Ok(()),
    }
}

/// Refuses a sequence of this length if it has no state at all, and the model gives it no probability.
pub(crate) fn check_stateless(process: &Silent, sequence: usize, length: usize) -> Result<()> {
    if process.is_stateless(length) && process.stateless::<f64>() == 0.0 {
        return Err(Error::Impossible { sequence, failure: Failure::NotFinal });
    }
    Ok(())
}
