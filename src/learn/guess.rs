//! Bringing the parameters of jumps to the scale of the counts.
//!
//! A model that is far from large counts needs wide windows, and one that grows explodes in a gap. So each count is first guessed from
//! its own readings, and the laws are fitted to those guesses.

use super::scale::settle;
use crate::emission::{Formulas, inputs_at};
use crate::formula::{Domain, Named, Place, Points};
use crate::infer::source::{Copied, Source};
use crate::trellis::HIGHEST;
use crate::{Emission, Group, Law, Process, Result, Sequence};

/// Counts up to this are near enough to any model, and none explodes in a sequence with so few gaps.
const SMALL: usize = 300;
const FEW: usize = 2;
/// About the starts that are looked at, and the steps.
const SAMPLE: usize = 96;
/// Each level that is tried is this many times the one before.
const RATIO: f64 = 1.03;

/// A draw that is taken to have been made.
struct Guessed<'a> {
    law: &'a Formulas,
    row: Vec<f64>,
    from: usize,
    to: f64,
}

/// About the level up to `top` at which an observation is likeliest, unless it says nothing of that.
fn likeliest<T>(
    law: &Law<T>,
    named: &Named,
    (observation, row): (&T, &[f64]),
    top: usize,
) -> Option<usize> {
    let next = |level: &usize| {
        Some(((*level as f64 * RATIO) as usize).max(level + 1)).filter(|&own| own <= top)
    };
    let places: &Vec<Place> =
        &std::iter::successors(Some(0), next).map(|level| (0, level)).collect();
    let (mut densities, points) = (
        vec![0.0; places.len()],
        &Points { named, rows: &[row.to_vec()], places, has_slopes: false },
    );
    for (reading, value) in law.numbers(observation) {
        for (ln, law) in densities.iter_mut().zip(law.readings.0[reading].where_valid(points)) {
            *ln += law.map_or(f64::NEG_INFINITY, |law| law.log_density(value));
        }
    }
    let best = (0..places.len()).max_by(|&a, &b| densities[a].total_cmp(&densities[b]))?;
    (densities[best] > densities[places.len() - 1]).then_some(places[best].1)
}

/// The positions of a sequence that have a reading, each with its highest.
fn readings<T>(law: &Law<T>, sequence: &impl Sequence<T>) -> Vec<(usize, f64)> {
    let highest = |item: Option<T>| law.numbers(&item?).map(|own| own.1).reduce(f64::max);
    sequence
        .items()
        .iter()
        .enumerate()
        .filter_map(|(at, item)| Some((at, highest(item.clone().into())?)))
        .collect()
}

/// Divides by the `size` of the counts each of some parameters that the guesses plainly want so. One that multiplies the count
/// inside an exponent may otherwise begin where it has no slope.
fn by_size(
    mut named: Named,
    parameters: &[usize],
    guesses: &[Guessed],
    size: f64,
) -> Result<Named> {
    // No guess counts for much more than another, as any may be impossible.
    let loss = |named: &Named| {
        let ln = |own: &Guessed| {
            own.law
                .one(named, &own.row, (0, own.from))
                .map_or(f64::MIN, |law| law.log_density(own.to))
        };
        guesses.iter().map(|own| (-ln(own)).min(1e6).ln_1p()).sum::<f64>() / guesses.len() as f64
    };
    for &at in parameters {
        let mut smaller = named.clone();
        smaller.set(at, named.value(at) / size)?;
        if loss(&smaller) < loss(&named) - 1.0 {
            named = smaller;
        }
    }
    Ok(named)
}

/// A model's values, with those that are `unset` and that only its jumps have fitted to the guesses.
pub(super) fn of_jumps<E: Emission>(
    model: &Process<E>,
    sequences: &dyn Source<E>,
    unset: &[bool],
) -> Result<Named> {
    let Some((jump, law)) = model.structure().jump.as_ref().zip(model.emission.law()) else {
        return Ok(model.named.clone());
    };
    let sequences = Vec::from_iter(
        (0..sequences.count()).map(|id| sequences.copied(id, sequences.outline(id).inputs)),
    );
    let guess = |sequence: &Copied<E::Observation>, at: usize, top: usize| {
        likeliest(
            law,
            &model.named,
            (sequence.sequence[at].as_ref()?, inputs_at::<E::Observation>(sequence, at)),
            top,
        )
    };
    let seen = Vec::from_iter(sequences.iter().map(|sequence| (sequence, readings(law, sequence))));
    let all = seen
        .iter()
        .flat_map(|(sequence, seen)| seen.iter().map(move |&(at, value)| (sequence, at, value)));
    let highest = all
        .clone()
        .max_by(|a, b| a.2.total_cmp(&b.2))
        .and_then(|own| guess(own.0, own.1, HIGHEST))
        .unwrap_or(0);
    let gaps: usize =
        seen.iter().map(|(sequence, seen)| sequence.sequence.len() - seen.len()).max().unwrap_or(0);
    let mut is_own = unset.to_vec();
    model.named_in(Group::Emissions).for_each(|index| is_own[index] = false);
    let factors = Vec::from_iter(
        (0..is_own.len()).filter(|&at| is_own[at] && model.named.domain(at) == Domain::Positive),
    );
    let is_near = highest <= SMALL && gaps <= FEW;
    if is_near && factors.is_empty() {
        return Ok(model.named.clone());
    }

    // A gap is taken as one step, and so is the wait for a first reading.
    let (mut guesses, top) = (Vec::new(), (8 * highest + 64).min(HIGHEST));
    let draws = seen
        .iter()
        .flat_map(|(sequence, seen)| (0..seen.len()).map(move |number| (sequence, seen, number)));
    let [starts, steps] = [true, false]
        .map(|is_start| Vec::from_iter(draws.clone().filter(|own| (own.2 == 0) == is_start)));
    for &(sequence, seen, number) in
        [&starts, &steps].into_iter().flat_map(|all| all.iter().step_by(all.len() / SAMPLE + 1))
    {
        let Some(to) = guess(sequence, seen[number].0, top) else { continue };
        if number == 0 {
            let row = inputs_at::<E::Observation>(*sequence, 0);
            let base = model.rules.highest_start(row, model.point())?;
            guesses.push(Guessed {
                law: &jump.start,
                row: row.to_vec(),
                from: 0,
                to: to.saturating_sub(base) as f64,
            });
        } else if let Some(from) = guess(sequence, seen[number - 1].0, top) {
            guesses.push(Guessed {
                law: &jump.step,
                row: inputs_at::<E::Observation>(*sequence, seen[number].0).to_vec(),
                from,
                to: to as f64,
            });
        }
    }
    let named = by_size(model.named.clone(), &factors, &guesses, highest.max(2) as f64)?;
    if is_near {
        return Ok(named);
    }
    settle(named, &is_own, &|named, slopes| {
        for Guessed { law, row, from, to } in &guesses {
            let places = &Vec::from_iter((0..model.structure().states).map(|state| (state, *from)));
            // The law need not be valid at a guess.
            if let Ok(laws) =
                law.at(&Points { named, rows: std::slice::from_ref(row), places, has_slopes: true })
            {
                laws.add_slopes(slopes, &[Some(*to)], &mut |_, visits| visits.fill(1.0));
            }
        }
        Ok(())
    })
}
