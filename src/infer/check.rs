//! What sequences must be before any is computed with.

use crate::emission::inputs_at;
use crate::{Emission, Error, Failure, Known, Process, Result, Sequence};

pub(crate) fn check<E: Emission>(
    process: &Process<E>,
    sequences: &[impl Sequence<E::Observation>],
    weights: Option<&[f64]>,
) -> Result<()> {
    if let Some(weights) = weights {
        Error::check_size("the list of weights", sequences.len(), weights.len())?;
        if let Some(at) = weights.iter().position(|w| !(*w == 0.0 || (1e-100..=1e100).contains(w)))
        {
            let reason = format!("{} is neither 0 nor between 1e-100 and 1e100", weights[at]);
            return Err(Error::invalid(format!("the weight of sequence {at}"), reason));
        }
    }
    for (id, sequence) in sequences.iter().enumerate() {
        let (items, inputs) = (sequence.items(), sequence.inputs());
        let invalid = |reason: String| Err(Error::invalid(format!("sequence {id}"), reason));
        if u32::try_from(items.len()).is_err() {
            return invalid("it has 2^32 steps or more".into());
        }
        if process.inputs() > 0 || !inputs.is_empty() {
            (0..items.len())
                .try_for_each(|at| check_inputs(process, id, at, inputs_at(sequence, at)))?;
            Error::check_size("the list of inputs", items.len(), inputs.len())
                .map_err(|error| error.at(id, items.len()))?;
        }
        if items.is_empty() && process.structure().inputs > 0 && !process.is_stateless(0) {
            return invalid("it is empty, so it has no inputs for its start".into());
        }
        for &(position, ref known) in sequence.known() {
            if position >= items.len() {
                return invalid(format!(
                    "something is known at position {position}, and it has {} steps",
                    items.len()
                ));
            }
            check_known(process, id, position, known)?;
        }
        // With no early exit, this loop is vectorised.
        let is_admitted =
            |item: &Option<_>| item.as_ref().is_none_or(|value| process.emission.admits(value));
        if !items.iter().fold(true, |all, item| all & is_admitted(&item.clone().into())) {
            for (position, item) in items.iter().enumerate() {
                check_observation(&process.emission, id, position, item.clone().into().as_ref())?;
            }
        }
    }
    Ok(())
}

pub(super) fn check_inputs<E: Emission>(
    process: &Process<E>,
    sequence: usize,
    position: usize,
    row: &[f64],
) -> Result<()> {
    let checked = match row.iter().position(|input| input.is_nan()) {
        Some(at) => Err(Error::invalid(
            format_args!("input {at}"),
            "it is NaN; if it is not used, put any number there",
        )),
        None if process.inputs() == 0 && !row.is_empty() => {
            Err(Error::invalid("inputs", "the model takes none"))
        }
        None if process.inputs() > 0 && row.is_empty() => {
            let reason = "the model needs them; use `Annotated::with_inputs`, `sample_with`, `push_with` or `forecast_with`";
            Err(Error::invalid("no inputs", reason))
        }
        None => Error::check_size("the row of inputs", process.inputs(), row.len()),
    };
    checked.map_err(|error| error.at(sequence, position))
}

pub(super) fn check_known<E: Emission>(
    process: &Process<E>,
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
pub(crate) fn check_stateless<E: Emission>(
    process: &Process<E>,
    sequence: usize,
    length: usize,
) -> Result<()> {
    if process.is_stateless(length) && process.stateless::<f64>() == 0.0 {
        return Err(Error::Impossible { sequence, failure: Failure::NotFinal });
    }
    Ok(())
}
