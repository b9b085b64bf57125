//! Drawing a run step by step from its start, for a model that accepts every run.

use rand::Rng;

use crate::emission::inputs_at;
use crate::model::{Term, Terms, Walker};
use crate::{Configuration, Emission, Path, Process, Result, Scalar, Sequence, random};

/// A run with the length and the inputs of `blank`, which is checked and has a state. It has no
/// `log_probability` yet.
pub(super) fn simulate<E: Emission>(
    process: &Process<E>,
    walker: &mut Walker<E>,
    blank: &impl Sequence<E::Observation>,
    rng: &mut dyn Rng,
) -> Result<Path> {
    let mut draw = |terms: &Terms| -> Term {
        let weight = |term| terms.weight(term, |index| process.chain[index].to_scaled()).value();
        terms.list[random::draw(terms.list.iter().map(weight), rng)].clone()
    };
    let (Term { state, counter, .. }, length) =
        (draw(walker.starts(inputs_at(blank, 0))?), blank.items().len());
    let (mut at, emits) = (Configuration { state, counter }, process.structure().start_emits);
    let (start, start_counter) = if emits { (None, 0) } else { (Some(state), counter) };
    let (mut states, mut counters) = (Vec::with_capacity(length), Vec::with_capacity(length));
    for position in 0..length {
        if position > 0 || !emits {
            let Term { state, change, .. } = draw(walker.steps(at, inputs_at(blank, position))?);
            at = Configuration { state, counter: at.counter.wrapping_add(change as usize) };
        }
        states.push(at.state);
        counters.push(at.counter);
    }
    Ok(Path { log_probability: 0.0, start, start_counter, states, counters })
}
