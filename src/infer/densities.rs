//! The log-densities of a shard's observations, each row measured from one of its own.

use super::observations::Observations;
use super::packing::Sources;
use crate::emission::{Distributions, Readings};
use crate::formula::Points;
use crate::law::Distribution;
use crate::model::Silent;
use crate::trellis::{Logs, STRIP, Strip};
use crate::{Error, InstructionSet, Result};

/// Log-densities of one observation that are further apart than this may need centring.
pub(super) const DEEP: f64 = 1e3;
/// Beside a larger log-density, rounding may hide the differences between states, and which is the likeliest.
const LARGE: f64 = 1e5;

#[derive(Default)]
pub(crate) struct Densities {
    /// It has a state for each source.
    pub logs: Logs,
    /// For each code from 1 on, the most that any level outside an open column gives it, less its offset.
    pub beyond: Vec<f64>,
    /// Whether any that is finite is [`DEEP`].
    pub is_deep: bool,
}

/// One reading of each observation, and the model's law of it for each of them and each source.
type Read = (Vec<Option<f64>>, Distributions);

/// What rows that need care ask of the observation at an index.
struct Questions<'a> {
    /// In each source.
    log_densities: &'a dyn Fn(usize) -> Result<Vec<f64>>,
    /// That in a source less that in another.
    log_ratio: &'a dyn Fn(usize, usize, usize) -> f64,
    observations: &'a dyn Observations,
}

/// The law of each reading, for each of some rows of inputs and each source.
pub(super) fn distributions(
    (process, sources): (&Silent, Sources),
    readings: &Readings,
    rows: &[Vec<f64>],
    has_slopes: bool,
) -> Result<Vec<Distributions>> {
    let points = &Points { named: &process.named, rows, places: &sources.places(), has_slopes };
    readings.0.iter().map(|formulas| formulas.at(points)).collect()
}

pub(super) fn read_by_law(
    model: (&Silent, Sources),
    (readings, observations): (&Readings, &dyn Observations),
    has_slopes: bool,
) -> Result<Vec<Read>> {
    let mut numbers = observations.numbers()?;
    numbers.resize(readings.0.len(), Vec::new());
    let laws = distributions(model, readings, observations.inputs(), has_slopes)?;
    Ok(numbers.into_iter().zip(laws).collect())
}

/// Puts the log-density of one observation at a place in each source's strip, given each reading and its law in each source.
#[inline]
pub(super) fn put_readings<'a>(
    strips: &mut [Strip],
    place: usize,
    readings: impl Iterator<Item = (Option<f64>, &'a [Distribution])>,
) {
    strips.iter_mut().for_each(|strip| strip[place] = 0.0);
    for (number, laws) in readings.filter_map(|(number, laws)| Some((number?, laws))) {
        strips
            .iter_mut()
            .zip(laws)
            .for_each(|(strip, law)| strip[place] += law.log_density(number));
    }
}

impl Densities {
    /// Each value's densities are divided by that of its centre if it has one, and else by their highest.
    pub fn new(
        (process, sources): (&Silent, Sources),
        observations: &dyn Observations,
        centres: &[Option<usize>],
        instructions: InstructionSet,
    ) -> Result<Self> {
        let (count, mut all) = (observations.len(), Self::default());
        all.logs.reset(count, sources.count());
        if let Some(readings) = &process.rules.law {
            all.by_law((process, sources), (readings, observations), (centres, instructions))?;
            return Ok(all);
        }
        for first in (0..count).step_by(STRIP) {
            let (strips, some) = (&mut all.logs.strips, STRIP.min(count - first));
            if observations.inputs().is_empty() {
                observations.log_densities(first, strips);
            } else {
                for (place, at) in (first..first + some).enumerate() {
                    observations
                        .log_densities_of(at, &mut |state, ln| strips[state][place] = ln)?;
                }
            }
            all.logs.add(instructions, some);
        }
        let log_densities = &|at| {
            let mut row = Vec::new();
            observations.log_densities_of(at, &mut |_, ln| row.push(ln)).map(|()| row)
        };
        let log_ratio = &|at, state, other| observations.log_ratio(at, state, other);
        let questions = Questions { log_densities, log_ratio, observations };
        all.measure(centres, &questions)?;
        all.bound_by_emitters(sources);
        Ok(all)
    }

    /// Whether any is [`DEEP`] under the highest of its row.
    pub fn reach_deep(&self) -> bool {
        self.logs.extremes.lowest < -DEEP
    }

    /// Whether it will do that each row is measured from its highest.
    pub fn are_plain(&self) -> bool {
        self.logs.extremes.largest <= LARGE
    }

    fn bound_by_emitters(&mut self, sources: Sources) {
        let outside = Vec::from_iter(sources.outside());
        let highest = |code| {
            outside.iter().map(|&(emitter, _)| *self.logs.rows.get(code, emitter)).reduce(f64::max)
        };
        self.beyond = (1..self.logs.offsets.len()).map_while(highest).collect();
    }

    fn by_law(
        &mut self,
        (process, sources): (&Silent, Sources),
        (readings, observations): (&Readings, &dyn Observations),
        (centres, instructions): (&[Option<usize>], InstructionSet),
    ) -> Result<()> {
        let (count, rows) = (observations.len(), observations.inputs());
        let read = read_by_law((process, sources), (readings, observations), false)?;
        let made = |at: usize| {
            read.iter()
                .enumerate()
                .filter_map(move |(k, (numbers, laws))| Some((k, numbers[at]?, laws.row(at))))
        };
        let log_density =
            |at, own: usize| made(at).map(|(_, number, laws)| laws[own].log_density(number)).sum();
        for at in 0..count {
            let place = at % STRIP;
            put_readings(
                &mut self.logs.strips,
                place,
                read.iter().map(|(numbers, laws)| (numbers[at], laws.row(at))),
            );
            if place + 1 == STRIP || at + 1 == count {
                self.logs.add(instructions, place + 1);
            }
        }
        let log_ratio = &|at, own: usize, other: usize| {
            made(at).map(|(_, number, laws)| laws[own].log_ratio(&laws[other], number)).sum()
        };
        let log_densities =
            &|at| Ok((0..sources.count()).map(|own| log_density(at, own)).collect());
        self.measure(centres, &Questions { log_densities, log_ratio, observations })?;

        // `[outside][reading]`.
        let outside = Vec::from_iter(sources.outside());
        let spans = |row: &[Vec<f64>]| {
            let one = |&(emitter, levels): &(usize, [usize; 2])| {
                let over = levels.map(|own| own as f64);
                Vec::from_iter(
                    readings.0.iter().map(|own| own.spans(&process.named, row, emitter, over)),
                )
            };
            outside.iter().map(one).collect::<Vec<_>>()
        };
        let mut bounds = if rows.is_empty() && count > 0 { spans(&[]) } else { Vec::new() };
        for at in 0..if outside.is_empty() { 0 } else { count } {
            if let Some(row) = rows.get(at..=at) {
                bounds = spans(row);
            }
            let highest = bounds.iter().map(|spans| {
                made(at)
                    .map(|(k, number, _)| readings.0[k].family.highest(spans[k], number))
                    .sum::<f64>()
            });
            // A bound that is NaN bounds nothing.
            let highest = highest.map(|ln| if ln.is_nan() { f64::INFINITY } else { ln });
            // The two are rounded, which for an outlier can be by far more than their difference.
            let offset = self.logs.offsets[at + 1];
            self.beyond
                .extend(highest.reduce(f64::max).map(|ln| ln - offset + 2e-15 * offset.abs()));
        }
        Ok(())
    }

    /// Measures each row from its centre if it has one, and else from its highest.
    fn measure(&mut self, centres: &[Option<usize>], ask: &Questions) -> Result<()> {
        if self.are_plain() && centres.is_empty() {
            self.is_deep = self.reach_deep();
            return Ok(());
        }
        self.is_deep = false;
        for (at, code) in (1..self.logs.offsets.len()).enumerate() {
            let centre = centres.get(at).copied().flatten();
            if centre.is_some()
                || self.logs.offsets[code].abs() > LARGE
                || self.logs.rows.row(code).any(|ln| ln.is_nan())
            {
                let (row, offset) = careful_row(at, centre, ask)?;
                self.logs.rows.set_row(code, &row, |&ln| ln);
                self.logs.offsets[code] = offset;
            }
            self.is_deep |= self.logs.rows.row(code).any(|ln| ln.is_finite() && ln.abs() > DEEP);
        }
        Ok(())
    }
}

/// An observation's log-densities less that of `centre`, or else of the likeliest source; and what was subtracted.
fn careful_row(at: usize, centre: Option<usize>, ask: &Questions) -> Result<(Vec<f64>, f64)> {
    let logs = (ask.log_densities)(at)?;
    let (mut row, sources) = (logs.clone(), logs.len());
    let likeliest =
        |row: &[f64]| (1..row.len()).fold(0, |a, b| if row[b] > row[a] { b } else { a });
    let mut from = centre.unwrap_or_else(|| likeliest(&row));
    let mut offset = Some(row[from]).filter(|ln| ln.is_finite()).unwrap_or(0.0);
    if offset.abs() <= LARGE {
        row.iter_mut().for_each(|ln| *ln -= offset);
    } else {
        for _ in 0..sources {
            (0..sources).for_each(|source| row[source] = (ask.log_ratio)(at, source, from));
            offset = logs[from];
            if centre.is_some() || row[likeliest(&row)] <= 0.0 {
                break;
            }
            from = likeliest(&row);
        }
    }
    if let Some(state) = row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
        let place = format!("the log-density of {} in state {state}", ask.observations.text(at));
        return Err(Error::invalid(place, format!("it is {}", row[state])));
    }
    Ok((row, offset))
}
