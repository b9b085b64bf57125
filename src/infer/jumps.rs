//! A model's laws of jumps, and of what is seen, as a pass on a moving window asks for them.

use std::ops::Range;

use num_traits::One;

use super::densities::numbers;
use super::inputs::Inputs;
use crate::emission::{Distributions, Drawn, Formulas, Observed};
use crate::formula::{Named, Place, Points, Pull, Shape, Slopes, Span, Valued};
use crate::law::{Binomial, Count, Envelope, Family};
use crate::model::Jump;
use crate::trellis::{Draw, Landings, Laws, Seen};
use crate::{Emission, Error, Formula, Process, Result, Scalar, Scaled};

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

pub(crate) struct JumpLaws<'a> {
    named: &'a Named,
    jump: &'a Jump,
    /// Whether the jump's law differs by table, and by state.
    varies: [bool; 2],
    inputs: &'a Inputs,
    /// For each start and each state.
    starts: Distributions,
    readings: Vec<Reading<'a>>,
    /// The inputs of each code from 1 on, or none.
    rows: &'a [Vec<f64>],
    /// Each state's.
    emitters: &'a [usize],
}

/// The first counter of each of some states.
fn at_zero(states: usize) -> Vec<Place> {
    (0..states).map(|state| (state, 0)).collect()
}

fn places(state: usize, levels: Range<usize>) -> Vec<Place> {
    levels.map(|level| (state, level)).collect()
}

/// The row at an index, or none.
fn row_of(rows: &[Vec<f64>], at: usize) -> &[Vec<f64>] {
    rows.get(at..=at).unwrap_or_default()
}

impl<'a> JumpLaws<'a> {
    pub fn new<E: Emission>(
        (process, jump): (&'a Process<E>, &'a Jump),
        observed: &'a Observed<E::Observation>,
        inputs: &'a Inputs,
    ) -> Result<Self> {
        let (named, rows, rules) = (&process.named, &observed.inputs[..], &process.rules);
        let mut readings = Vec::new();
        for (formulas, values) in
            rules.law.iter().flat_map(|law| &law.0).zip(numbers(process, observed)?)
        {
            let [trials, chance, _] = &formulas.arguments;
            let is_thinning = formulas.family == Family::Binomial
                && *trials == Formula::counter()
                && !chance.reads_counter();
            let points =
                Points { named, rows, places: &at_zero(rules.layout.emitters), has_slopes: false };
            let chances = is_thinning.then(|| chance.at(&points));
            // One that is not valid everywhere is looked at level by level, which finds where.
            let chances = chances
                .filter(|own| own.value.cells.iter().all(|chance| (0.0..=1.0).contains(chance)));
            readings.push(Reading { formulas, values, chances });
        }
        let varies = [jump.step.inputs() > 0, jump.step.states().is_some()];
        let starts = Self::starts(jump, (named, inputs, rules.emitters.len()), false)?;
        Ok(JumpLaws {
            named,
            jump,
            varies,
            inputs,
            starts,
            readings,
            rows,
            emitters: &rules.emitters,
        })
    }

    fn starts(
        jump: &Jump,
        (named, inputs, states): (&Named, &Inputs, usize),
        has_slopes: bool,
    ) -> Result<Distributions> {
        let (rows, places) = (inputs.start_inputs(), &at_zero(states));
        // A filter's later steps have no start.
        let places = if rows.is_empty() && jump.start.inputs() > 0 { &[] } else { &places[..] };
        jump.start.at(&Points { named, rows, places, has_slopes })
    }

    fn points<'p>(&'p self, rows: &'p [Vec<f64>], places: &'p [Place]) -> Points<'p> {
        Points { named: self.named, rows, places, has_slopes: false }
    }

    fn start_index(&self, draw: Draw) -> usize {
        self.starts.shape.index(self.inputs.start_number(draw.row), draw.state)
    }

    /// Each reading that an observation has, with its value and, if it counts members, their chance.
    fn made(
        &self,
        code: usize,
        state: usize,
    ) -> impl Iterator<Item = (&Formulas, f64, Option<f64>)> + Clone {
        self.readings.iter().filter_map(move |Reading { formulas, values, chances }| {
            let value = values[code.checked_sub(1)?]?;
            Some((
                *formulas,
                value,
                chances.as_ref().map(|own| own.value.get(code - 1, self.emitters[state])),
            ))
        })
    }

    /// Adds the slopes that follow from backward passes.
    pub fn add_slopes(
        &self,
        slopes: &mut Slopes,
        Landings { drawn, seen }: &Landings,
    ) -> Result<()> {
        let starts = Self::starts(self.jump, (self.named, self.inputs, self.emitters.len()), true)?;
        let mut of_starts = vec![Drawn::default(); starts.all.len()];
        let drawn = Vec::from_iter(drawn);
        for strips in drawn.chunk_by(|a, b| a.0.0 == b.0.0) {
            let draw = strips[0].0.0;
            let levels = strips.iter().flat_map(|((_, first), all)| (*first..).zip(*all));
            let (places, moments): (Vec<Place>, Vec<_>) = levels
                .filter(|(_, own)| own.draws > 0.0)
                .map(|(level, own)| ((draw.state, level), *own))
                .unzip();
            if draw.start.is_some() {
                let at = self.start_index(draw);
                for own in moments {
                    let (draws, scores) = &mut of_starts[at];
                    *draws += own.draws;
                    scores
                        .iter_mut()
                        .zip(starts.all[at].summed_scores(own))
                        .for_each(|(sum, score)| *sum += score);
                }
            } else if !places.is_empty() {
                let points = self.points(row_of(self.inputs.step_inputs(), draw.row), &places);
                let laws = self.jump.step.at(&Points { has_slopes: true, ..points })?;
                let sums = laws
                    .all
                    .iter()
                    .zip(moments)
                    .map(|(law, own)| (own.draws, law.summed_scores(own)));
                laws.add_drawn(slopes, &Vec::from_iter(sums));
            }
        }
        starts.add_drawn(slopes, &of_starts);
        self.readings.iter().try_for_each(|reading| self.add_reading(slopes, reading, seen))
    }

    fn add_reading(
        &self,
        slopes: &mut Slopes,
        reading: &Reading,
        seen: &[(usize, usize, usize, Vec<f64>)],
    ) -> Result<()> {
        let Reading { formulas, values, chances } = reading;
        if formulas.arguments.iter().all(|own| own.parameters().next().is_none()) {
            return Ok(());
        }
        let seen = seen.iter().filter_map(|(code, state, first, visits)| {
            Some((code - 1, values[code - 1]?, self.emitters[*state], (*first..).zip(visits)))
        });
        if let Some(chances) = chances {
            let shape: Shape = chances.value.shape;
            let mut pulls = vec![Pull::default(); shape.len()];
            for (row, value, emitter, levels) in seen {
                let (visits, members) = levels.fold((0.0, 0.0), |(all, members), (level, own)| {
                    (all + own, members + own * level as i64 as f64)
                });
                let chance = chances.value.get(row, emitter);
                let (gradient, information) =
                    (visits * value - members * chance, members * chance * (1.0 - chance));
                pulls[shape.index(row, emitter)] += Pull { gradient, information, visits };
            }
            let places = at_zero(shape.places);
            let chances = formulas.arguments[1]
                .at(&Points { has_slopes: true, ..self.points(self.rows, &places) });
            slopes.add(&chances, shape, |at| {
                let (pull, chance) = (pulls[at], chances.value.cells[at]);
                (
                    Pull { information: pull.information.max(pull.gradient.abs()), ..pull },
                    chance * (1.0 - chance),
                )
            });
            return Ok(());
        }
        for (row, value, emitter, levels) in seen {
            let (places, visits): (Vec<Place>, Vec<f64>) = levels
                .filter(|(_, own)| **own > 0.0)
                .map(|(level, own)| ((emitter, level), own))
                .unzip();
            if !places.is_empty() {
                let laws = formulas.at(&Points {
                    has_slopes: true,
                    ..self.points(row_of(self.rows, row), &places)
                })?;
                laws.add_slopes(slopes, &[Some(value)], &mut |_, all| all.copy_from_slice(&visits));
            }
        }
        Ok(())
    }

    fn fault(&self, formulas: &Formulas, rows: &[Vec<f64>], place: Place) -> Option<Error> {
        formulas.at(&self.points(rows, &[place])).err()
    }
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

impl Laws for JumpLaws<'_> {
    fn alike(&self, draw @ Draw { start, row, state }: Draw) -> Draw {
        let [row, state] = [row * usize::from(self.varies[0]), state * usize::from(self.varies[1])];
        if start.is_some() { draw } else { Draw { start, row, state } }
    }

    fn is_steady(&self) -> bool {
        !self.varies[0]
    }

    fn counts(&self, draw: Draw, levels: Range<usize>) -> Vec<Option<Count>> {
        if let Some(base) = draw.start {
            let count = self.starts.all[self.start_index(draw)].count();
            return levels.map(|level| count.filter(|_| level == base)).collect();
        }
        let (rows, places) =
            (row_of(self.inputs.step_inputs(), draw.row), &places(draw.state, levels));
        self.jump.step.where_valid(&self.points(rows, places)).map(|law| law?.count()).collect()
    }

    fn envelope(&self, draw: Draw, levels: Span) -> Envelope {
        let spans = self.jump.step.spans(
            self.named,
            row_of(self.inputs.step_inputs(), draw.row),
            draw.state,
            levels,
        );
        self.jump.step.family.envelope(spans)
    }

    fn seen(&self, code: usize, state: usize, levels: Range<usize>) -> Seen {
        let mut seen = Seen {
            densities: vec![Scaled::one(); levels.len()],
            fall: Some(1.0),
            invalid: Vec::new(),
        };
        let (mut counts, mut held) = ([(0.0, 0.0); TOGETHER], 0);
        let mut made = self.made(code, state).peekable();
        while let Some((formulas, value, chance)) = made.next() {
            if let Some(chance) = chance {
                (counts[held], held) = ((value, chance), held + 1);
            } else {
                let places = &places(self.emitters[state], levels.clone());
                let laws = formulas.where_valid(&self.points(row_of(self.rows, code - 1), places));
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
                seen.fall = seen
                    .fall
                    .zip(fall)
                    .map(|(a, b)| (a * b).max(f64::MIN_POSITIVE * f64::from(a.min(b) > 0.0)));
            }
        }
        seen
    }

    fn highest(&self, code: usize, state: usize, levels: Span) -> f64 {
        let one = |(formulas, value, chance): (&Formulas, f64, Option<f64>)| match chance {
            Some(chance) => Binomial::highest([levels, [chance; 2]], value),
            None => formulas.family.highest(
                formulas.spans(
                    self.named,
                    row_of(self.rows, code - 1),
                    self.emitters[state],
                    levels,
                ),
                value,
            ),
        };
        // A bound that is NaN bounds nothing.
        self.made(code, state).map(one).sum::<f64>().min(f64::INFINITY)
    }

    fn draw_fault(&self, draw: Draw, level: usize) -> Error {
        let fault = self.fault(
            &self.jump.step,
            row_of(self.inputs.step_inputs(), draw.row),
            (draw.state, level),
        );
        fault.unwrap_or_else(|| {
            Error::invalid("the jump", format!("it has no law at counter {level}"))
        })
    }

    fn seen_fault(&self, code: usize, state: usize, level: usize) -> Error {
        let fault = |(formulas, ..): (&Formulas, f64, _)| {
            self.fault(formulas, row_of(self.rows, code - 1), (self.emitters[state], level))
        };
        self.made(code, state).find_map(fault).unwrap_or_else(|| {
            Error::invalid("the law", format!("it is not valid at counter {level}"))
        })
    }
}
