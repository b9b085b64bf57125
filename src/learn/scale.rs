//! Bringing named parameters from the values that they start at to the scale of the data.

use super::metric::Metric;
use crate::emission::Observed;
use crate::formula::{Named, Points, Pull, Slopes};
use crate::infer::inputs::Inputs;
use crate::infer::lower::Lowering;
use crate::infer::packing::Packing;
use crate::law::Family;
use crate::model::{Question, Terms};
use crate::{Emission, Group, Process, Result};

/// The observations, and the rows of inputs, that are looked at.
const SAMPLE: usize = 1024;
const ROWS: usize = 64;
const MOST_STEPS: usize = 200;
/// The counter that goes with the highest observations.
const TOP: usize = 15;
/// The rate that a move of the counter is brought to at the lowest levels, and that of a move which changes only the state.
const RATES: [f64; 2] = [0.5, 0.1];

/// Damped Newton steps in the `free` parameters, until they gain under a nat.
pub(super) fn settle(
    mut named: Named,
    is_free: &[bool],
    add: &dyn Fn(&Named, &mut Slopes) -> Result<()>,
) -> Result<Named> {
    for _ in 0..MOST_STEPS {
        let mut slopes = Slopes::zero(named.len());
        add(&named, &mut slopes)?;
        let metric = Metric::new(slopes.extent(), &slopes.information, is_free);
        let step = metric.damped(&slopes.gradient, 1.0).step(slopes.gradient.as_slice());
        if step.dot(&slopes.gradient) < 1.0 {
            break;
        }
        named = named.moved(step.as_slice())?;
    }
    Ok(named)
}

/// A model's values, with those that are `unset` such that each of its moves in continuous time happens now and then.
/// Far faster moves would leave no trace of their rates in the data, and no slope to follow.
pub(super) fn of_rates<E: Emission>(
    model: &Process<E>,
    rows: &[&Vec<f64>],
    unset: &[bool],
) -> Result<Named> {
    let structure = model.structure();
    if !structure.is_continuous {
        return Ok(model.named.clone());
    }
    let mut inputs = if structure.inputs == 0 { Inputs::none(model) } else { Inputs::default() };
    for row in rows.iter().step_by(rows.len() / ROWS + 1).filter(|_| structure.inputs > 0) {
        inputs.add_step(model, &row[..structure.inputs], (0, 0))?;
    }
    let (packing, weight) = (Packing::new(model, 3)?, (SAMPLE / inputs.steps().max(1)) as f64);
    let pull = |_: Question, _: usize, terms: &Terms, pulls: &mut [Pull]| {
        for (term, pull) in terms.list.iter().zip(pulls) {
            let (rate, aim) = (terms.float(term, &[]), RATES[usize::from(term.change == 0)]);
            let visits = weight * f64::from(rate > 0.0);
            *pull = Pull {
                gradient: visits * (aim - rate),
                information: visits * aim.max(rate),
                visits,
            };
        }
    };
    settle(model.named.clone(), unset, &|named, slopes| {
        let model = &Process { named: named.clone(), ..model.clone() };
        let lowering = Lowering::new(model, &inputs, Some(packing));
        lowering.add_slopes(slopes, &|_, _| 0.0, &mut { pull })
    })
}

/// A model's values, with those that are `unset` and that only its law has fitted as if each state had seen every
/// observation, and the counter had risen evenly with their rank.
pub(super) fn of_law<E: Emission>(
    model: &Process<E>,
    observed: &Observed<E::Observation>,
    unset: &[bool],
) -> Result<Named> {
    let mut is_own = unset.to_vec();
    for group in [Group::Initial, Group::Transitions] {
        model.named_in(group).for_each(|index| is_own[index] = false);
    }
    // With jumps it is the counter that is brought to scale.
    let Some(law) = model.emission.law().filter(|_| model.structure().jump.is_none()) else {
        return Ok(model.named.clone());
    };
    let top = if law.readings.reads_counter() { model.structure().top().min(TOP) } else { 0 };
    let (states, levels) = (law.states(), top + 1);
    let places: &Vec<_> =
        &(0..states * levels).map(|cell| (cell % states, cell / states)).collect();
    let ranked = |reading: usize| {
        let all = (0..observed.values.len()).step_by(observed.values.len() / SAMPLE + 1);
        let mut sample: Vec<_> = all
            .filter_map(|at| Some((at, (law.reading)(&observed.values[at], reading)?)))
            .collect();
        sample.sort_by(|a, b| a.1.total_cmp(&b.1));
        let rows = sample.iter().filter_map(|(at, _)| observed.inputs.get(*at).cloned());
        (Vec::from_iter(sample.iter().map(|own| Some(own.1))), Vec::from_iter(rows))
    };
    // A probability has no scale.
    let scaled =
        law.readings.0.iter().enumerate().filter(|(_, own)| own.family != Family::Binomial);
    let samples: Vec<_> = scaled
        .map(|(at, formulas)| (formulas, ranked(at)))
        .filter(|(_, own)| !own.0.is_empty())
        .collect();
    settle(model.named.clone(), &is_own, &|named, slopes| {
        for (formulas, (values, rows)) in &samples {
            let laws = formulas.at(&Points { named, rows, places, has_slopes: true })?;
            laws.add_slopes(slopes, values, &mut |rank, visits| {
                visits[rank * levels / values.len() * states..][..states].fill(1.0)
            });
        }
        Ok(())
    })
}
