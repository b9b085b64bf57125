//! What a shard's observations say of any levels, for a model with jumps.

use std::ops::Range;

use num_traits::One;

use super::observations::Observations;
use crate::emission::Formulas;
use crate::formula::{Named, Place, Points, Pull, Slopes, Span, Valued};
use crate::law::{Binomial, Family};
use crate::model::Silent;
use crate::trellis::{Seen, Visits};
use crate::{Error, Formula, Result, Scalar, Scaled};

/// Ratios of neighbouring densities are multiplied as floats for this many readings at a time.
const TOGETHER: usize = 8;

/// One reading of each observation.
struct Reading<'a> {
    formulas: &'a Formulas,
    /// By code, from 1 on.
    values: Vec<Option<f64>>,
    /// If it counts each member with some chance: that chance, for each row and each emitter.
    chances: Option<Valued>,
}

pub(super) struct Sightings<'a> {
    named: &'a Named,
    readings: Vec<Reading<'a>>,
    /// The inputs of each code from 1 on, or none.
    rows: &'a [Vec<f64>],
    /// Each state's.
    emitters: &'a [usize],
}

/// Some states at counter 0.
pub(super) fn at_zero(states: usize) -> Vec<Place> {
    (0..states).map(|state| (state, 0)).collect()
}

pub(super) fn places(state: usize, levels: Range<usize>) -> Vec<Place> {
    levels.map(|level| (state, level)).collect()
}

/// The row at an index, or none.
pub(super) fn row_of(rows: &[Vec<f64>], at: usize) -> &[Vec<f64>] {
    rows.get(at..=at).unwrap_or_default()
}

/// Multiplies the densities of some levels by the probability of some counts of their members, each with its chance. Gives
/// the next level's over the last one's, if it is falling there, and so at all levels above.
fn thin(counts: &[(f64, f64)], first: usize, densities: &mut [Scaled]) -> Option<f64> {
    let least = counts.iter().fold(first as f64, |least, own| least.max(own.0));
    let (under, rest) = densities.split_at_mut((least as usize - first).min(densities.len()));
    under.fill(Scaled::ZERO);
    let seed =
        |&(count, chance): &(f64, f64)| Binomial { trials: least, chance }.probability(count);
    let (seed, missed) = (
        counts.iter().map(seed).fold(Scaled::one(), Scaled::product),
        counts.iter().map(|own| 1.0 - own.1).product::<f64>(),
    );
    let mut ratios = vec![missed; rest.len()];
    for &(count, _) in counts.iter().filter(|own| own.0 > 0.0) {
        for (at, ratio) in (1..).zip(&mut ratios) {
            let trials = least + f64::from(at);
            *ratio *= trials / (trials - count);
        }
    }
    rest.iter_mut()
        .zip(seed.running(ratios.iter().copied()))
        .for_each(|(density, own)| *density = density.product(own));
    ratios.pop().filter(|&last| last <= 1.0)
}

impl<'a> Sightings<'a> {
    pub fn new(process: &'a Silent, observations: &'a dyn Observations) -> Result<Self> {
        let (named, rows, rules) = (&process.named, observations.inputs(), &process.rules);
        let points =
            &Points { named, rows, places: &at_zero(rules.layout.emitters), has_slopes: false };
        let reading = |(formulas, values): (&'a Formulas, _)| {
            let [trials, chance, _] = &formulas.arguments;
            let is_thinning = formulas.family == Family::Binomial
                && *trials == Formula::counter()
                && !chance.reads_counter();
            // One that is not valid everywhere is looked at level by level, which finds where.
            let is_valid =
                |own: &Valued| own.value.cells.iter().all(|chance| (0.0..=1.0).contains(chance));
            Reading {
                formulas,
                values,
                chances: is_thinning.then(|| chance.at(points)).filter(is_valid),
            }
        };
        let readings = rules
            .law
            .iter()
            .flat_map(|law| &law.0)
            .zip(observations.numbers()?.into_iter().chain(std::iter::repeat(Vec::new())))
            .map(reading)
            .collect();
        Ok(Sightings { named, readings, rows, emitters: &rules.emitters })
    }

    fn points<'p>(&'p self, code: usize, places: &'p [Place]) -> Points<'p> {
        Points { named: self.named, rows: row_of(self.rows, code - 1), places, has_slopes: false }
    }

    /// Each reading that an observation has, with its value and, if it counts members, their chance.
    fn made(
        &self,
        code: usize,
        state: usize,
    ) -> impl Iterator<Item = (&Formulas, f64, Option<f64>)> {
        self.readings.iter().filter_map(move |Reading { formulas, values, chances }| {
            let value = values[code.checked_sub(1)?]?;
            Some((
                *formulas,
                value,
                chances.as_ref().map(|own| own.value.get(code - 1, self.emitters[state])),
            ))
        })
    }

    pub fn seen(&self, code: usize, state: usize, levels: Range<usize>) -> Seen {
        let mut seen = Seen {
            densities: vec![Scaled::one(); levels.len()],
            fall: Some(1.0),
            invalid: Vec::new(),
        };
        let (mut counts, mut held, mut made) =
            ([(0.0, 0.0); TOGETHER], 0, self.made(code, state).peekable());
        while let Some((formulas, value, chance)) = made.next() {
            if let Some(chance) = chance {
                (counts[held], held) = ((value, chance), held + 1);
            } else {
                let laws = formulas
                    .where_valid(&self.points(code, &places(self.emitters[state], levels.clone())));
                for ((law, density), level) in laws.zip(&mut seen.densities).zip(levels.clone()) {
                    match law {
                        Some(law) => *density = *density * Scaled::from_ln(law.log_density(value)),
                        None => seen.invalid.push(level),
                    }
                }
                seen.fall = None;
            }
            if held == TOGETHER || (held > 0 && made.peek().is_none()) {
                let fall =
                    thin(&counts[..std::mem::take(&mut held)], levels.start, &mut seen.densities);
                // No fall is over 1, so their product is under either.
                seen.fall = seen.fall.zip(fall).map(|(a, b)| a.min(b));
            }
        }
        seen
    }

    pub fn needs_levels(&self) -> bool {
        self.readings.iter().any(|reading| reading.chances.is_none())
    }

    /// The logarithm of a bound on an observation's density over some levels.
    pub fn highest(&self, code: usize, state: usize, levels: Span) -> f64 {
        let one = |(formulas, value, chance): (&Formulas, f64, Option<f64>)| match chance {
            Some(chance) => Binomial::highest([levels, [chance; 2]], value),
            None => {
                let spans = formulas.spans(
                    self.named,
                    row_of(self.rows, code - 1),
                    self.emitters[state],
                    levels,
                );
                formulas.family.highest(spans, value)
            }
        };
        // A bound that is NaN bounds nothing.
        self.made(code, state).map(one).sum::<f64>().min(f64::INFINITY)
    }

    /// What is wrong with an observation's law at a level, if anything.
    pub fn fault(&self, code: usize, state: usize, level: usize) -> Option<Error> {
        self.made(code, state)
            .find_map(|own| own.0.at(&self.points(code, &[(self.emitters[state], level)])).err())
    }

    pub fn add_slopes(&self, slopes: &mut Slopes, seen: &[Visits]) -> Result<()> {
        let has_parameters = |own: &&Reading| {
            own.formulas.arguments.iter().any(|own| own.parameters().next().is_some())
        };
        for Reading { formulas, values, chances } in self.readings.iter().filter(has_parameters) {
            let seen = seen
                .iter()
                .filter_map(|own| Some((own, values[own.code - 1]?, self.emitters[own.state])));
            if let Some(chances) = chances {
                let shape = chances.value.shape;
                let points = Points {
                    named: self.named,
                    rows: self.rows,
                    places: &at_zero(shape.places),
                    has_slopes: true,
                };
                add_thinning(slopes, &formulas.arguments[1].at(&points), seen);
                continue;
            }
            for (Visits { code, first, levels, .. }, value, emitter) in seen {
                let visited = (*first..).zip(levels).filter(|(_, own)| **own > 0.0);
                let (places, visits): (Vec<Place>, Vec<f64>) =
                    visited.map(|(level, own)| ((emitter, level), own)).unzip();
                if !places.is_empty() {
                    let laws =
                        formulas.at(&Points { has_slopes: true, ..self.points(*code, &places) })?;
                    laws.add_slopes(slopes, &[Some(value)], &mut |_, all| {
                        all.copy_from_slice(&visits)
                    });
                }
            }
        }
        Ok(())
    }
}

/// Adds the slopes of the chances with which members were counted. They need only each posterior's mean.
fn add_thinning<'v>(
    slopes: &mut Slopes,
    chances: &Valued,
    seen: impl Iterator<Item = (&'v Visits, f64, usize)>,
) {
    let (shape, cells) = (chances.value.shape, &chances.value.cells);
    let mut pulls = vec![Pull::default(); shape.len()];
    for (&Visits { code, all: visits, members, .. }, value, emitter) in seen {
        let at = shape.index(code - 1, emitter);
        let (gradient, information) =
            (visits * value - members * cells[at], members * cells[at] * (1.0 - cells[at]));
        pulls[at] += Pull { gradient, information, visits };
    }
    slopes.add(chances, shape, |at| {
        (
            Pull { information: pulls[at].information.max(pulls[at].gradient.abs()), ..pulls[at] },
            cells[at] * (1.0 - cells[at]),
        )
    });
}
