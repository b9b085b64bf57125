//! The log-densities of a shard's observations, each row measured from one of its own.

use super::packing::Sources;
use crate::emission::{Distributions, Observed, Readings, given};
use crate::formula::Points;
use crate::{Emission, Error, Process, Result};

/// Log-densities of one observation that are further apart than this may need centring.
pub(super) const DEEP: f64 = 1e3;

#[derive(Default)]
pub(crate) struct Densities {
    sources: usize,
    /// `[code - 1][source]`, less the code's offset.
    rows: Vec<f64>,
    /// For each code from 0 on.
    pub offsets: Vec<f64>,
    /// For each code from 1 on, the most that any level outside an open column gives it, less its offset.
    pub beyond: Vec<f64>,
    /// Whether any that is finite is [`DEEP`].
    pub is_deep: bool,
}

/// One reading of each observation, and the model's law of it for each of them and each source.
type Read = (Vec<Option<f64>>, Distributions);

/// The observations as numbers, `[reading][observation]`.
pub(super) fn numbers<E: Emission>(
    process: &Process<E>,
    observed: &Observed<E::Observation>,
) -> Result<Vec<Vec<Option<f64>>>> {
    let law =
        process.emission.to_law().ok_or_else(|| Error::invalid("emission", "it lost its `law`"))?;
    let reading =
        |at: usize| observed.values.iter().map(|value| (law.reading)(value, at)).collect();
    Ok((0..law.readings.0.len()).map(reading).collect())
}

pub(super) fn distributions<E: Emission>(
    (process, sources): (&Process<E>, Sources),
    (readings, observed): (&Readings, &Observed<E::Observation>),
    has_slopes: bool,
) -> Result<Vec<Read>> {
    let (named, places) = (&process.named, &sources.places());
    let points = &Points { named, rows: &observed.inputs, places, has_slopes };
    let all = numbers(process, observed)?.into_iter().zip(&readings.0);
    all.map(|(numbers, formulas)| Ok((numbers, formulas.at(points)?))).collect()
}

impl Densities {
    /// Each value's densities are divided by that of its centre if it has one, and else by their highest.
    pub fn new<E: Emission>(
        (process, sources): (&Process<E>, Sources),
        observed: &Observed<E::Observation>,
        centres: &[Option<usize>],
    ) -> Result<Self> {
        let (count, values) = (sources.count(), &observed.values);
        let mut offsets = Vec::with_capacity(values.len() + 1);
        offsets.push(0.0);
        let rows = vec![0.0; values.len() * count];
        let mut all = Densities { sources: count, rows, offsets, ..Self::default() };
        let (centre, outside) =
            (|at: usize| centres.get(at).copied().flatten(), Vec::from_iter(sources.outside()));
        let Some(readings) = &process.rules.law else {
            for (at, value) in values.iter().enumerate() {
                let family = given(&process.emission, observed.inputs(at))?;
                let ratio = |state, other| family.log_ratio(state, other, value);
                all.fill(at, value, centre(at), |state| family.log_density(state, value), ratio)?;
                let highest =
                    outside.iter().map(|&(emitter, _)| all.of(at + 1)[emitter]).reduce(f64::max);
                all.beyond.extend(highest);
            }
            return Ok(all);
        };
        let read = distributions((process, sources), (readings, observed), false)?;
        // `[outside][reading]`.
        let spans = |row: &[Vec<f64>]| {
            let one = |&(emitter, levels): &(usize, [usize; 2])| {
                let over = levels.map(|own| own as f64);
                Vec::from_iter(
                    readings.0.iter().map(|own| own.spans(&process.named, row, emitter, over)),
                )
            };
            outside.iter().map(one).collect::<Vec<_>>()
        };
        let mut bounds =
            if observed.inputs.is_empty() && !values.is_empty() { spans(&[]) } else { Vec::new() };
        let mut made = Vec::new();
        for (at, value) in values.iter().enumerate() {
            made.clear();
            made.extend(
                read.iter()
                    .enumerate()
                    .filter_map(|(k, (numbers, laws))| Some((k, numbers[at]?, laws.row(at)))),
            );
            let density = |own: usize| match made[..] {
                [(_, number, laws)] => laws[own].log_density(number),
                _ => made.iter().map(|(_, number, laws)| laws[own].log_density(*number)).sum(),
            };
            let ratio = |own: usize, other: usize| {
                made.iter()
                    .map(|(_, number, laws)| laws[own].log_ratio(&laws[other], *number))
                    .sum()
            };
            all.fill(at, value, centre(at), density, ratio)?;
            if let Some(row) = observed.inputs.get(at..=at) {
                bounds = spans(row);
            }
            let highest = bounds.iter().map(|spans| {
                made.iter()
                    .map(|&(k, number, _)| readings.0[k].family.highest(spans[k], number))
                    .sum::<f64>()
            });
            // A bound that is NaN bounds nothing.
            let highest = highest.map(|ln| if ln.is_nan() { f64::INFINITY } else { ln });
            // The two are rounded, which for an outlier can be by far more than their difference.
            let offset = all.offsets[at + 1];
            all.beyond
                .extend(highest.reduce(f64::max).map(|ln| ln - offset + 2e-15 * offset.abs()));
        }
        Ok(all)
    }

    /// Each source's log-density of a code from 1 on, less the code's offset.
    #[inline]
    pub fn of(&self, code: usize) -> &[f64] {
        &self.rows[(code - 1) * self.sources..][..self.sources]
    }

    /// Fills the next row with a value's log-densities less that of `centre`, or else of the likeliest source, and notes
    /// what it subtracted.
    #[inline]
    fn fill(
        &mut self,
        at: usize,
        value: &dyn std::fmt::Debug,
        centre: Option<usize>,
        log_density: impl Fn(usize) -> f64,
        log_ratio: impl Fn(usize, usize) -> f64,
    ) -> Result<()> {
        let row = &mut self.rows[at * self.sources..][..self.sources];
        let likeliest =
            |row: &[f64]| (1..row.len()).fold(0, |a, b| if row[b] > row[a] { b } else { a });
        row.iter_mut().enumerate().for_each(|(state, ln)| *ln = log_density(state));
        let highest = || row.iter().fold(f64::NEG_INFINITY, |a, &b| if b > a { b } else { a });
        let mut offset = Some(centre.map_or_else(highest, |own| row[own]))
            .filter(|ln| ln.is_finite())
            .unwrap_or(0.0);
        if offset.abs() <= 1e5 {
            row.iter_mut().for_each(|ln| *ln -= offset);
        } else {
            // Rounding may have hidden the differences between states, and which is the likeliest.
            let mut from = centre.unwrap_or_else(|| likeliest(row));
            for _ in 0..row.len() {
                (0..row.len()).for_each(|state| row[state] = log_ratio(state, from));
                offset = log_density(from);
                if centre.is_some() || row[likeliest(row)] <= 0.0 {
                    break;
                }
                from = likeliest(row);
            }
        }
        self.offsets.push(offset);
        // With no early exit, this loop is vectorised.
        if row.iter().fold(true, |all, ln| all & (ln.abs() <= DEEP)) {
            return Ok(());
        }
        if let Some(state) = row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
            let place = format!("the log-density of {value:?} in state {state}");
            return Err(Error::invalid(place, format!("it is {}", row[state])));
        }
        self.is_deep |= row.iter().any(|ln| ln.is_finite() && ln.abs() > DEEP);
        Ok(())
    }
}
