//! A zero-final model's stable twin.
//!
//! An accepted run goes up as often as down. So multiplying every move up by `x` and dividing every
//! move down by it changes no accepted run's weight, and nor does a factor a step, or one on entering
//! a state that leaving it takes back. Where those factors make all rows sum to 1 again, they give a
//! second model with the same likelihoods. Of the two, one lets the counter run away.

use nalgebra::{DMatrix, DVector};

use super::problem::{Point, Problem};
use crate::infer::long_run::drifts;
use crate::{Emission, Model, Move, Parameter, Process, Scalar, When};

/// Calls `visit` with each step's index, state, table, move and next state.
fn for_steps<E: Emission>(
    model: &Process<E>,
    mut visit: impl FnMut(usize, usize, When, Move, usize),
) {
    for (index, parameter) in model.layout().parameters() {
        if let Parameter::Edge { from, when, step, to }
        | Parameter::Read { from, when, step, to, .. } = parameter
        {
            visit(index, from, when, step, to);
        }
    }
}

fn tilt(step: Move, ln_x: f64) -> f64 {
    (ln_x * f64::from(i32::from(step))).exp()
}

/// One table's moves, each tilted, summed into a `[from][to]` matrix.
fn tilted<E: Emission>(model: &Process<E>, when: When, ln_x: f64) -> DMatrix<f64> {
    let mut matrix = DMatrix::zeros(model.states(), model.states());
    let tilts = Move::ALL.map(|step| tilt(step, ln_x));
    for_steps(model, |index, from, own, step, to| {
        matrix[(from, to)] +=
            if own == when { model.chain[index] * tilts[step as usize] } else { 0.0 };
    });
    matrix
}

/// The largest eigenvalue of the tilted positive table, and its eigenvector.
fn growth<E: Emission>(model: &Process<E>, ln_x: f64) -> (f64, DVector<f64>) {
    let matrix = tilted(model, When::Positive, ln_x);
    // The identity added breaks any period.
    let mut power = &matrix + DMatrix::identity(matrix.nrows(), matrix.nrows()) * matrix.max();
    for _ in 0..24 {
        power = &power * &power;
        power /= power.max();
    }
    let vector = power.column_sum().map(|entry| entry.max(1e-100));
    ((matrix * &vector).sum() / vector.sum(), vector)
}

/// Whether the counter drifts up under the tilted positive table, once the eigenvector has made its rows alike in sum.
fn drifts_up<E: Emission>(model: &Process<E>, ln_x: f64) -> bool {
    let ((rate, vector), mut moves) = (growth(model, ln_x), Vec::new());
    for_steps(model, |index, from, when, step, to| {
        let weight = model.chain[index] * tilt(step, ln_x) * vector[to] / (vector[from] * rate);
        moves.extend((when == When::Positive).then(|| (from, to, step.into(), weight.to_scaled())));
    });
    drifts(model.states(), moves).into_iter().any(|drift| drift > 5e-9)
}

/// The point between `low`, where `is_high` is false, and `high` at which it turns true.
fn bisect(mut low: f64, mut high: f64, is_high: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..44 {
        let middle = 0.5 * (low + high);
        *(if is_high(middle) { &mut high } else { &mut low }) = middle;
    }
    low
}

/// If the model's counter drifts upwards, the nearest to an equivalent whose counter does not. With
/// one state it is exact; with more, it is a start to climb from.
pub(super) fn stable_twin<E: Emission>(
    problem: &Problem,
    Point { model, counts, .. }: &Point<E>,
) -> Option<Process<E>> {
    const FARTHEST: f64 = -20.0;
    // The twin is worked out from the papers' tables.
    let has_tables = model.layout().has_counter_tables(model.states());
    if model.highest_end() > 0 || model.rules.is_packed || !has_tables || !drifts_up(model, 0.0) {
        return None;
    }
    let mut visits = DVector::<f64>::zeros(model.states());
    for_steps(model, |index, from, when, _, _| {
        visits[from] += if when == When::Zero { counts.values[index].value() } else { 0.0 };
    });
    // Whether the zero rows, weighed by their use, sum to more than 1 under the same factors.
    let overflows = |ln_x: f64| {
        let (rate, vector) = growth(model, ln_x);
        let sums = (tilted(model, When::Zero, ln_x) * &vector).component_div(&vector) / rate;
        visits.dot(&sums.map(|sum| f64::ln(sum.max(1e-300)))) > 0.0
    };
    let level = bisect(FARTHEST, 0.0, |ln_x| drifts_up(model, ln_x));
    let ln_x = if overflows(level) { bisect(FARTHEST, level, overflows) } else { level };

    let (vector, mut values) = (growth(model, ln_x).1, model.values());
    let mut weights = values.clone();
    for_steps(model, |index, _, _, step, to| weights[index] *= tilt(step, ln_x) * vector[to]);
    weights.iter_mut().zip(&vector).for_each(|(initial, entry)| *initial *= entry);
    for row in
        problem.free_rows(&values).iter().filter(|row| row.indices[0] < model.layout().chain_len())
    {
        row.assign(
            &mut values,
            row.indices.iter().map(|&index| weights[index].max(1e-300).to_scaled()),
        );
    }
    model.with_values(&values, &model.emission).ok()
}
