//! Sorting the states that a search has found, whose numbers are an accident of its start.

use super::problem::Problem;
use crate::infer::source::Outlines;
use crate::{Emission, Model, Parameter, Process};

/// The same parameter, where each state has another name.
fn renamed(parameter: Parameter, name: &mut dyn FnMut(usize) -> usize) -> Parameter {
    let mut parameter = parameter;
    match &mut parameter {
        Parameter::Initial { state } | Parameter::Emission { state, .. } => *state = name(*state),
        Parameter::Transition { from, to }
        | Parameter::Edge { from, to, .. }
        | Parameter::Read { from, to, .. } => (*from, *to) = (name(*from), name(*to)),
        Parameter::Entry { .. } => {}
    }
    parameter
}

/// The groups of states that the template does not tell apart, by its final states, its zeros or what is frozen. One that is `named`
/// stands alone.
fn alike<E: Emission>(problem: &Problem, template: &Process<E>, named: &[bool]) -> Vec<Vec<usize>> {
    let (layout, values) = (template.layout(), template.values());
    let mut fixed = Vec::from_iter(values.iter().copied().map(Some));
    problem.free_rows(&values).iter().flat_map(|row| &row.indices).for_each(|&at| fixed[at] = None);
    // The indices of each state's parameters that are not zero.
    let mut used = vec![Vec::new(); template.states()];
    for (index, parameter) in layout.parameters().filter(|&(index, _)| values[index] > 0.0) {
        renamed(parameter, &mut |state| (used[state].push(index), state).1);
    }
    let can_swap = |a: usize, b: usize| {
        let swap = &mut |state| {
            if state == a {
                b
            } else if state == b {
                a
            } else {
                state
            }
        };
        let is_kept = |&index: &usize| {
            layout
                .index(renamed(layout.parameter(index), swap))
                .is_some_and(|to| fixed[to] == fixed[index])
        };
        !(named[a] || named[b])
            && template.finals[a] == template.finals[b]
            && used[a].iter().chain(&used[b]).all(is_kept)
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for state in 0..template.states() {
        match groups.iter_mut().find(|group| can_swap(group[0], state)) {
            Some(group) => group.push(state),
            None => groups.push(vec![state]),
        }
    }
    groups
}

/// Each state's [location](Emission::location) or, where steps read symbols, the mean index of those that it reads.
fn locations<E: Emission>(model: &Process<E>) -> Option<Vec<f64>> {
    if !model.emission.is_labels() {
        return (0..model.states()).map(|state| model.emission.location(state)).collect();
    }
    let mut sums = vec![0.0; model.states()];
    for (parameter, probability) in model.parameters() {
        if let Parameter::Read { from, symbol, .. } = parameter {
            sums[from] += symbol as f64 * probability;
        }
    }
    Some(sums)
}

/// The same model with each group of [alike] states in ascending order; `None` if it must stay as it is.
pub(super) fn sorted<E: Emission>(
    problem: &Problem,
    template: &Process<E>,
    model: &Process<E>,
    sequences: &dyn Outlines,
) -> Option<Process<E>> {
    let has_own_emitters = model.layout().emitters == model.states();
    if !(model.structure().is_symmetric && has_own_emitters) || problem.freezes_emission {
        return None;
    }
    let (locations, layout) = (locations(model)?, model.layout());
    let mut order = Vec::from_iter(0..model.states());
    let mut named = vec![false; model.states()];
    for (_, known) in (0..sequences.count()).flat_map(|id| sequences.outline(id).known) {
        known.named_states().iter().for_each(|&state| named[state] = true);
    }
    for group in alike(problem, template, &named) {
        let mut sorted = group.clone();
        sorted.sort_by(|&a, &b| locations[a].total_cmp(&locations[b]));
        group.iter().zip(sorted).for_each(|(&place, state)| order[place] = state);
    }
    let mut values = model.values();
    for (index, parameter) in layout.parameters() {
        values[index] = model.value(layout.index(renamed(parameter, &mut |state| order[state]))?);
    }
    let emission = match layout.has_densities() {
        false => model.emission.clone(),
        true => model.emission.reordered(&order)?,
    };
    model.with_values(&values, &emission).ok()
}
