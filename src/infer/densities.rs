//! The log-densities of a shard's observations, each row measured from one of its own.

use super::packing::Sources;
use crate::emission::{Distributions, Observed, Readings, given};
use crate::formula::Points;
use crate::model::Silent;
use crate::trellis::Grid;
use crate::{Emission, Error, InstructionSet, Process, Result};

/// Log-densities of one observation that are further apart than this may need centring.
pub(super) const DEEP: f64 = 1e3;
/// Beside a larger log-density, rounding may hide the differences between states, and which is the likeliest.
const LARGE: f64 = 1e5;

#[derive(Default)]
pub(crate) struct Densities {
    /// `[code][source]`, less the code's offset.
    pub logs: Grid<f64>,
    /// For each code.
    pub offsets: Vec<f64>,
    /// For each code from 1 on, the most that any level outside an open column gives it, less its offset.
    pub beyond: Vec<f64>,
    /// Whether any that is finite is [`DEEP`].
    pub is_deep: bool,
}

/// One reading of each observation, and the model's law of it for each of them and each source.
type Read = (Vec<Option<f64>>, Distributions);

/// What rows that need care ask of the observation at an index.
struct Questions<'a> {
    /// In a source.
    log_density: &'a dyn Fn(usize, usize) -> f64,
    /// That in a source less that in another.
    log_ratio: &'a dyn Fn(usize, usize, usize) -> f64,
    text: &'a dyn Fn(usize) -> String,
}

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

pub(super) fn distributions(
    (process, sources): (&Silent, Sources),
    (readings, rows): (&Readings, &[Vec<f64>]),
    numbers: Vec<Vec<Option<f64>>>,
    has_slopes: bool,
) -> Result<Vec<Read>> {
    let points = &Points { named: &process.named, rows, places: &sources.places(), has_slopes };
    let all = numbers.into_iter().zip(&readings.0);
    all.map(|(numbers, formulas)| Ok((numbers, formulas.at(points)?))).collect()
}

impl Densities {
    /// Each value's densities are divided by that of its centre if it has one, and else by their highest.
    pub fn new<E: Emission>(
        (process, sources): (&Process<E>, Sources),
        observed: &Observed<E::Observation>,
        centres: &[Option<usize>],
        instructions: InstructionSet,
    ) -> Result<Self> {
        let (values, emission, mut all) = (&observed.values, &process.emission, Self::default());
        let (care, text) = ((centres, instructions), &|at: usize| format!("{:?}", values[at]));
        all.reset(values.len(), sources.count());
        if let Some(readings) = &process.rules.law {
            let numbers = numbers(process, observed)?;
            all.by_law((process, sources), (readings, &observed.inputs), numbers, care, text)?;
            return Ok(all);
        }
        if emission.inputs() == 0 {
            all.logs.fill_from(1, values, |value, state| emission.log_density(state, value));
        }
        for (at, inputs) in observed.inputs.iter().enumerate() {
            let family = given(emission, inputs)?;
            all.logs.fill_from(at + 1, &values[at..=at], |value, state| {
                family.log_density(state, value)
            });
        }
        let family = |at: usize| given(emission, observed.inputs(at));
        let questions = Questions {
            log_density: &|at, state| {
                family(at).map_or(f64::NAN, |own| own.log_density(state, &values[at]))
            },
            log_ratio: &|at, state, other| {
                family(at).map_or(f64::NAN, |own| own.log_ratio(state, other, &values[at]))
            },
            text,
        };
        all.measure(care, &questions)?;
        all.bound_by_emitters(sources);
        Ok(all)
    }

    /// Makes room for this many codes beside 0, whose observations are all impossible so far.
    pub fn reset(&mut self, codes: usize, sources: usize) {
        self.logs.reset(codes + 1, sources, f64::NEG_INFINITY);
        self.logs.fill_from(0, &[()], |_, _| 0.0);
        self.offsets.clear();
        self.offsets.resize(codes + 1, 0.0);
        self.beyond.clear();
    }

    /// Measures each row from its highest. Gives whether that will do for all.
    pub fn subtract_highest(&mut self, instructions: InstructionSet) -> bool {
        let extremes = self.logs.centre_rows(instructions, &mut self.offsets);
        self.is_deep = extremes.lowest < -DEEP;
        extremes.largest <= LARGE
    }

    fn bound_by_emitters(&mut self, sources: Sources) {
        let outside = Vec::from_iter(sources.outside());
        let highest = |code| {
            outside.iter().map(|&(emitter, _)| *self.logs.get(code, emitter)).reduce(f64::max)
        };
        self.beyond = (1..self.offsets.len()).map_while(highest).collect();
    }

    fn by_law(
        &mut self,
        (process, sources): (&Silent, Sources),
        (readings, rows): (&Readings, &[Vec<f64>]),
        numbers: Vec<Vec<Option<f64>>>,
        care: (&[Option<usize>], InstructionSet),
        text: &dyn Fn(usize) -> String,
    ) -> Result<()> {
        let (read, count) = (
            distributions((process, sources), (readings, rows), numbers, false)?,
            self.offsets.len() - 1,
        );
        let made = |at: usize| {
            read.iter()
                .enumerate()
                .filter_map(move |(k, (numbers, laws))| Some((k, numbers[at]?, laws.row(at))))
        };
        let log_density =
            |at, own: usize| made(at).map(|(_, number, laws)| laws[own].log_density(number)).sum();
        for at in 0..count {
            match (made(at).next(), read.len()) {
                (Some((_, number, laws)), 1) => {
                    self.logs.set_row(at + 1, laws, |law| law.log_density(number))
                }
                _ => self.logs.fill_from(at + 1, &[at], |&at, own| log_density(at, own)),
            }
        }
        let log_ratio = &|at, own: usize, other: usize| {
            made(at).map(|(_, number, laws)| laws[own].log_ratio(&laws[other], number)).sum()
        };
        self.measure(care, &Questions { log_density: &log_density, log_ratio, text })?;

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
            let offset = self.offsets[at + 1];
            self.beyond
                .extend(highest.reduce(f64::max).map(|ln| ln - offset + 2e-15 * offset.abs()));
        }
        Ok(())
    }

    /// Measures each row from its centre if it has one, and else from its highest.
    fn measure(
        &mut self,
        (centres, instructions): (&[Option<usize>], InstructionSet),
        ask: &Questions,
    ) -> Result<()> {
        if self.subtract_highest(instructions) && centres.is_empty() {
            return Ok(());
        }
        self.is_deep = false;
        for (at, code) in (1..self.offsets.len()).enumerate() {
            let centre = centres.get(at).copied().flatten();
            if centre.is_some()
                || self.offsets[code].abs() > LARGE
                || self.logs.row(code).any(|ln| ln.is_nan())
            {
                let (row, offset) = careful_row(at, self.logs.states(), centre, ask)?;
                self.logs.set_row(code, &row, |&ln| ln);
                self.offsets[code] = offset;
            }
            self.is_deep |= self.logs.row(code).any(|ln| ln.is_finite() && ln.abs() > DEEP);
        }
        Ok(())
    }
}

/// An observation's log-densities less that of `centre`, or else of the likeliest source; and what was subtracted.
fn careful_row(
    at: usize,
    sources: usize,
    centre: Option<usize>,
    ask: &Questions,
) -> Result<(Vec<f64>, f64)> {
    let mut row: Vec<f64> = (0..sources).map(|source| (ask.log_density)(at, source)).collect();
    let likeliest =
        |row: &[f64]| (1..row.len()).fold(0, |a, b| if row[b] > row[a] { b } else { a });
    let mut from = centre.unwrap_or_else(|| likeliest(&row));
    let mut offset = Some(row[from]).filter(|ln| ln.is_finite()).unwrap_or(0.0);
    if offset.abs() <= LARGE {
        row.iter_mut().for_each(|ln| *ln -= offset);
    } else {
        for _ in 0..sources {
            (0..sources).for_each(|source| row[source] = (ask.log_ratio)(at, source, from));
            offset = (ask.log_density)(at, from);
            if centre.is_some() || row[likeliest(&row)] <= 0.0 {
                break;
            }
            from = likeliest(&row);
        }
    }
    if let Some(state) = row.iter().position(|ln| ln.is_nan() || *ln == f64::INFINITY) {
        let place = format!("the log-density of {} in state {state}", (ask.text)(at));
        return Err(Error::invalid(place, format!("it is {}", row[state])));
    }
    Ok((row, offset))
}
