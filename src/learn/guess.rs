//! Bringing the parameters of jumps to the scale of large counts.
//!
//! A model that is far from such counts needs wide windows, and its gradient says little. So each count is first guessed from
//! its own readings, and the laws are fitted to those guesses.

use super::scale::settle;
use crate::emission::{Formulas, inputs_at};
use crate::formula::{Named, Place, Points};
use crate::trellis::HIGHEST;
use crate::{Emission, Group, Law, Process, Result, Sequence};

/// Counts up to this are near enough to any model.
const SMALL: usize = 300;
/// About the steps that are looked at.
const SAMPLE: usize = 128;
/// Each level that is tried is this many times the one before.
const RATIO: f64 = 1.03;

/// A draw that is taken to have been made.
struct Guessed<'a> {
    law: &'a Formulas,
    row: Vec<f64>,
    from: usize,
    to: f64,
}

/// About the level at which an observation is likeliest, unless it says nothing of that.
fn likeliest<T>(law: &Law<T>, named: &Named, observation: &T, row: &[f64]) -> Option<usize> {
    let next = |level: &usize| {
        Some(((*level as f64 * RATIO) as usize).max(level + 1)).filter(|&own| own <= HIGHEST)
    };
    let places: &Vec<Place> =
        &std::iter::successors(Some(0), next).map(|level| (0, level)).collect();
    let mut densities = vec![0.0; places.len()];
    for (reading, value) in law.numbers(observation) {
        let laws = law.readings.0[reading].where_valid(&Points {
            named,
            rows: &[row.to_vec()],
            places,
            has_slopes: false,
        });
        densities.iter_mut().zip(laws).for_each(|(ln, law)| {
            *ln += law.map_or(f64::NEG_INFINITY, |law| law.log_density(value))
        });
    }
    let best = (0..places.len()).max_by(|&a, &b| densities[a].total_cmp(&densities[b]))?;
    (densities[best] > densities[places.len() - 1]).then_some(places[best].1)
}

/// A model's values, with those that are `unset` and that only its jumps have fitted to the guesses.
pub(super) fn of_jumps<'s, E: Emission, Q: Sequence<E::Observation>>(
    model: &Process<E>,
    sequences: &'s [Q],
    unset: &[bool],
) -> Result<Named> {
    let Some((jump, law)) = model.structure().jump.as_ref().zip(model.emission.law()) else {
        return Ok(model.named.clone());
    };
    let highest = |sequence: &'s Q| {
        let seen = sequence
            .items()
            .iter()
            .enumerate()
            .filter_map(|(at, item)| Some((item.clone().into()?, inputs_at(sequence, at))));
        seen.map(|(own, row)| {
            (law.numbers(&own).map(|own| own.1).fold(f64::MIN, f64::max), own, row)
        })
    };
    let highest = sequences.iter().flat_map(highest).max_by(|a, b| a.0.total_cmp(&b.0));
    if highest
        .and_then(|(_, own, row)| likeliest(law, &model.named, &own, row))
        .is_none_or(|level| level <= SMALL)
    {
        return Ok(model.named.clone());
    }
    let mut guesses = Vec::new();
    let sequences = Vec::from_iter(sequences.iter().step_by(sequences.len() / SAMPLE + 1));
    let steps: usize = sequences.iter().map(|sequence| sequence.items().len()).sum();
    for sequence in sequences {
        let guess = |at: usize| {
            likeliest(
                law,
                &model.named,
                &sequence.items()[at].clone().into()?,
                inputs_at(sequence, at),
            )
        };
        // A step with no guess, or none before it, takes the nearest that there is.
        let near = |at: usize| {
            (0..=at)
                .rev()
                .take(SAMPLE)
                .chain((at..sequence.items().len()).take(SAMPLE))
                .find_map(guess)
        };
        for at in (0..sequence.items().len())
            .step_by(steps / SAMPLE + 1)
            .chain([1])
            .filter(|&at| at < sequence.items().len())
        {
            let (row, Some(to)) = (inputs_at(sequence, at).to_vec(), near(at)) else { continue };
            guesses.push(match at.checked_sub(1) {
                Some(before) => Guessed {
                    law: &jump.step,
                    row,
                    from: near(before).unwrap_or(to),
                    to: to as f64,
                },
                None => {
                    let base = model.rules.highest_start(&row, model.point())?;
                    Guessed { law: &jump.start, row, from: 0, to: to.saturating_sub(base) as f64 }
                }
            });
        }
    }
    let mut is_own = unset.to_vec();
    model.named_in(Group::Emissions).for_each(|index| is_own[index] = false);
    settle(model.named.clone(), &is_own, &|named, slopes| {
        for Guessed { law, row, from, to } in &guesses {
            let places = &Vec::from_iter((0..model.structure().states).map(|state| (state, *from)));
            let laws = law.at(&Points {
                named,
                rows: std::slice::from_ref(row),
                places,
                has_slopes: true,
            })?;
            laws.add_slopes(slopes, &[Some(*to)], &mut |_, visits| visits.fill(1.0));
        }
        Ok(())
    })
}
