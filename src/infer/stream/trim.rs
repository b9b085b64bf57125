//! Which levels a filter keeps.

use crate::model::Silent;
use crate::trellis::{Grid, Tails};
use crate::{Scalar, Scaled};

/// A column is not trimmed to fewer levels than this above the first of the last zone.
const LEAST_LEVELS: usize = 32;

/// Takes the levels above `max_counter` off a column, and gives their mass. Then moves the top levels that are each under
/// `exp(depth)` of the rest to the bound, whose tails cover them from then on.
pub(super) fn trim<C: Scalar, B: Scalar>(
    process: &Silent,
    column: &mut Grid<C>,
    (bound, convert): (&mut Option<Tails<B>>, impl Fn(&C) -> B),
    depth: f64,
) -> C {
    let (structure, overflow) =
        (process.structure(), column.split_off(process.cap(0).saturating_add(1)));
    if process.rules.is_packed || structure.top() == 0 {
        return overflow;
    }
    let zones = [&process.rules.zones, &process.rules.emission_zones];
    let least = zones.map(|zones| zones[zones.len() - 1].start).into_iter().max().unwrap_or(0);
    let (least, rows) = (least.saturating_add(LEAST_LEVELS), column.rows());
    let under = |least: Scaled| {
        (0..rows)
            .rev()
            .find(|&row| column.row_total(row).to_scaled() > least)
            .map_or(0, |last| last + 1)
    };
    // A bound needs its tails where the levels are alike, so only a column that has none sheds empty levels under that.
    let (filled, mut levels) = (under(Scaled::ZERO).max(1), least.min(rows));
    if filled > least {
        levels = under(column.total().to_scaled() * Scaled::from_ln(depth)).max(least);
    } else if bound.is_none() {
        levels = filled;
    }
    if levels < filled {
        let longest = structure.rise().max(structure.fall()).max(1);
        bound
            .get_or_insert_with(|| Tails::zero(rows, structure.states, longest))
            .add(column, levels, convert);
    }
    bound.iter_mut().for_each(|bound| bound.settle(levels));
    column.truncate(levels);
    overflow
}
