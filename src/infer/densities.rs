//! The log-densities of a shard's observations, each row measured from one of its own.

use crate::emission::{Observed, given};
use crate::{Emission, Error, Result};

/// Log-densities of one observation that are further apart than this may need centring.
pub(super) const DEEP: f64 = 1e3;

#[derive(Default)]
pub(crate) struct Densities {
    emitters: usize,
    /// `[code - 1][emitter]`, less the code's offset.
    rows: Vec<f64>,
    /// For each code from 0 on.
    pub offsets: Vec<f64>,
    /// Whether any that is finite is [`DEEP`].
    pub is_deep: bool,
}

impl Densities {
    /// Each value's densities are divided by that of its centre if it has one, and else by their highest.
    pub fn new<E: Emission>(
        emission: &E,
        observed: &Observed<E::Observation>,
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (emitters, values) = (emission.states(), &observed.values);
        let (mut rows, mut is_deep) = (vec![0.0; values.len() * emitters], false);
        let mut offsets = Vec::with_capacity(values.len() + 1);
        offsets.push(0.0);
        for (at, row) in rows.chunks_exact_mut(emitters).enumerate() {
            let (family, centre) =
                (given(emission, observed.inputs(at))?, centres.get(at).copied().flatten());
            offsets.push(fill_row(&*family, &values[at], centre, row)?);
            is_deep |= row.iter().any(|ln| ln.is_finite() && ln.abs() > DEEP);
        }
        Ok(Densities { emitters, rows, offsets, is_deep })
    }

    /// Each emitter's log-density of a code from 1 on, less the code's offset.
    #[inline]
    pub fn of(&self, code: usize) -> &[f64] {
        &self.rows[(code - 1) * self.emitters..][..self.emitters]
    }
}

/// Fills `row` with an observation's log-densities less that of `centre`, or else of the likeliest
/// state, and returns what it subtracted.
fn fill_row<E: Emission>(
    emission: &E,
    value: &E::Observation,
    centre: Option<usize>,
    row: &mut [f64],
) -> Result<f64> {
    let likeliest =
        |row: &[f64]| (1..row.len()).fold(0, |a, b| if row[b] > row[a] { b } else { a });
    row.iter_mut().enumerate().for_each(|(state, ln)| *ln = emission.log_density(state, value));
    let mut from = centre.unwrap_or_else(|| likeliest(row));
    let mut offset = if row[from].is_finite() { row[from] } else { 0.0 };
    if offset.abs() <= 1e5 {
        row.iter_mut().for_each(|ln| *ln -= offset);
    } else {
        // Rounding may have hidden the differences between states, and which is the likeliest.
        for _ in 0..row.len() {
            (0..row.len()).for_each(|state| row[state] = emission.log_ratio(state, from, value));
            offset = emission.log_density(from, value);
            if centre.is_some() || row[likeliest(row)] <= 0.0 {
                break;
            }
            from = likeliest(row);
        }
    }
    match row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
        Some(state) => {
            let place = format!("the log-density of {value:?} in state {state}");
            Err(Error::invalid(place, format!("it is {}", row[state])))
        }
        None => Ok(offset),
    }
}
