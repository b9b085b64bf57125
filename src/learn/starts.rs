//! Random starting points.

use rand::{Rng, RngExt};

use super::climb::Slope;
use super::problem::Problem;
use crate::{Emission, Machine, Move, Parameter, Result, Scalar, random};

/// How many times likelier a tied start makes what it favours.
const FAVOUR: f64 = 10.0;
/// The share of a row that [`reopen`] spreads evenly.
const REOPENED: f64 = 1e-3;

/// How a start's rows are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Uniformly from all distributions.
    Flat,
    /// Each state favours one symbol and one move that enters it, so the counter follows the symbols.
    Tied,
}

/// A start with the zeros and the frozen values of `template`.
pub(super) fn draw<E: Emission>(
    problem: &Problem<E::Observation>,
    template: &Machine<E>,
    observations: &[E::Observation],
    style: Style,
    rng: &mut dyn Rng,
) -> Result<Machine<E>> {
    let layout = template.layout;
    let symbols = layout.symbols.max(layout.labels);
    // Symbols and states alike get a move. Dealing them out in turn leaves no move unused.
    let mut deal = |count: usize| {
        let mut moves: Vec<Move> =
            Move::ALL.into_iter().cycle().skip(rng.random_range(0..3)).take(count).collect();
        rand::seq::SliceRandom::shuffle(&mut moves[..], rng);
        moves
    };
    let (of_state, of_symbol) = (deal(layout.states), deal(symbols));
    let bias = |index: usize| match layout.parameter(index) {
        _ if style == Style::Flat => 1.0,
        Parameter::Edge { step, to, .. } if step == of_state[to] => FAVOUR,
        Parameter::Read { symbol, step, .. } if step == of_symbol[symbol] => FAVOUR,
        Parameter::Emission { state, symbol } if of_state[state] == of_symbol[symbol] => FAVOUR,
        _ => 1.0,
    };
    let mut values = template.values();
    for row in problem.free_rows(&values) {
        let weight = |&index: &usize| (bias(index) * random::exponential(rng)).to_scaled();
        let weights: Vec<_> = row.indices.iter().map(weight).collect();
        row.assign(&mut values, weights.into_iter());
    }
    if observations.is_empty() || problem.freezes_emission {
        return template.with_values(&values, &template.emission);
    }
    template.with_values(&values, &template.emission.restart(observations, rng))
}

/// A start for `slope` from a model that was fitted to less data. Whatever the template allows gets a
/// little probability back, as that data may have had no use for it.
pub(super) fn reopen<E: Emission>(slope: &Slope<E>, model: &Machine<E>) -> Result<Machine<E>> {
    let mut values = model.values();
    for row in slope.problem.free_rows(&slope.template.values()) {
        let added = REOPENED * row.mass / row.indices.len() as f64;
        row.assign(&mut values, row.indices.iter().map(|&i| (model.value(i) + added).to_scaled()));
    }
    slope.template.with_values(&values, &model.emission)
}
