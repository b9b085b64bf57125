//! A model's laws of jumps, as a pass on a moving window asks for them.

use std::ops::Range;

use super::inputs::Inputs;
use super::observations::Observations;
use super::sightings::{Sightings, at_zero, places, row_of};
use crate::emission::{Distributions, Drawn};
use crate::formula::{Named, Place, Points, Slopes, Span};
use crate::law::{Count, Envelope};
use crate::model::{Jump, Silent};
use crate::trellis::{Draw, Landings, Laws, Seen};
use crate::{Error, Result};

pub(crate) struct JumpLaws<'a> {
    named: &'a Named,
    jump: &'a Jump,
    /// Whether the jump's law differs by table, and by state.
    varies: [bool; 2],
    inputs: &'a Inputs,
    /// For each start and each state.
    starts: Distributions,
    sightings: Sightings<'a>,
}

fn starts(
    jump: &Jump,
    (named, inputs, states): (&Named, &Inputs, usize),
    has_slopes: bool,
) -> Result<Distributions> {
    let rows = inputs.start_inputs();
    // A filter's later steps have no start.
    let places = &at_zero(if rows.is_empty() && jump.start.inputs() > 0 { 0 } else { states });
    jump.start.at(&Points { named, rows, places, has_slopes })
}

impl<'a> JumpLaws<'a> {
    pub fn new(
        (process, jump): (&'a Silent, &'a Jump),
        observations: &'a dyn Observations,
        inputs: &'a Inputs,
    ) -> Result<Self> {
        let (named, varies) =
            (&process.named, [jump.step.inputs() > 0, jump.step.states().is_some()]);
        let starts = starts(jump, (named, inputs, process.structure().states), false)?;
        Ok(JumpLaws {
            named,
            jump,
            varies,
            inputs,
            starts,
            sightings: Sightings::new(process, observations)?,
        })
    }

    /// Those of a step's draw.
    fn points<'p>(&'p self, draw: Draw, places: &'p [Place]) -> Points<'p> {
        Points {
            named: self.named,
            rows: row_of(self.inputs.step_inputs(), draw.row),
            places,
            has_slopes: false,
        }
    }

    fn start_index(&self, draw: Draw) -> usize {
        self.starts.shape.index(self.inputs.start_number(draw.row), draw.state)
    }

    /// Adds the slopes that follow from backward passes.
    pub fn add_slopes(
        &self,
        slopes: &mut Slopes,
        Landings { drawn, seen }: &Landings,
    ) -> Result<()> {
        let starts = starts(self.jump, (self.named, self.inputs, self.starts.shape.places), true)?;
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
                let laws = self
                    .jump
                    .step
                    .at(&Points { has_slopes: true, ..self.points(draw, &places) })?;
                let sums = laws
                    .all
                    .iter()
                    .zip(moments)
                    .map(|(law, own)| (own.draws, law.summed_scores(own)));
                laws.add_drawn(slopes, &Vec::from_iter(sums));
            }
        }
        starts.add_drawn(slopes, &of_starts);
        self.sightings.add_slopes(slopes, seen)
    }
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
        self.jump
            .step
            .where_valid(&self.points(draw, &places(draw.state, levels)))
            .map(|law| law?.count())
            .collect()
    }

    fn envelope(&self, draw: Draw, levels: Span) -> Envelope {
        let law = &self.jump.step;
        law.family.envelope(law.spans(self.named, self.points(draw, &[]).rows, draw.state, levels))
    }

    fn seen(&self, code: usize, state: usize, levels: Range<usize>) -> Seen {
        self.sightings.seen(code, state, levels)
    }

    fn needs_levels(&self) -> bool {
        self.sightings.needs_levels()
    }

    fn highest(&self, code: usize, state: usize, levels: Span) -> f64 {
        self.sightings.highest(code, state, levels)
    }

    fn draw_fault(&self, draw: Draw, level: usize) -> Option<Error> {
        self.jump.step.at(&self.points(draw, &[(draw.state, level)])).err()
    }

    fn seen_fault(&self, code: usize, state: usize, level: usize) -> Option<Error> {
        self.sightings.fault(code, state, level)
    }
}
