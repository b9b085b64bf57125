//! Drawing a run step by step from its start, for a model that accepts every run.

use rand::Rng;

use super::continuous::check_rate;
use super::packing::Packing;
use crate::emission::inputs_at;
use crate::model::{Term, Terms, Walker};
use crate::trellis::{HIGHEST, MOST_LEVELS};
use crate::{Configuration, Emission, Error, Limits, Path, Process, Result, Sequence, random};

/// What one move in continuous time counts as against [`Limits::cells`].
const MOVE_COST: f64 = 400.0;

pub(super) struct Simulation<'p, E> {
    process: &'p Process<E>,
    limits: &'p Limits,
    /// The moves in continuous time so far.
    moves: f64,
}

impl<'p, E: Emission> Simulation<'p, E> {
    pub fn new(process: &'p Process<E>, limits: &'p Limits) -> Self {
        Simulation { process, limits, moves: 0.0 }
    }

    fn weights<'t>(&self, terms: &'t Terms) -> impl Iterator<Item = f64> + Clone + use<'t, 'p, E> {
        let chain = &self.process.chain;
        terms.list.iter().map(|term| terms.float(term, chain))
    }

    fn draw<'t>(&self, terms: &'t Terms, rng: &mut dyn Rng) -> &'t Term {
        &terms.list[random::draw(self.weights(terms), rng)]
    }

    /// Where a step leads. In continuous time it is a move after each of some exponential waits.
    fn step(
        &mut self,
        walker: &mut Walker,
        mut at: Configuration,
        inputs: &[f64],
        rng: &mut dyn Rng,
    ) -> Result<Configuration> {
        if !self.process.structure().is_continuous {
            return Ok(self.draw(walker.steps(at, inputs)?, rng).after(at));
        }
        let mut left = 1.0;
        loop {
            let terms = walker.steps(at, inputs)?;
            let rate = self.weights(terms).fold(0.0, |sum, rate| sum + rate);
            check_rate(rate)?;
            self.limits.allow_cells(MOVE_COST * (self.moves + left * rate))?;
            left -= random::exponential(rng) / rate;
            if left < 0.0 {
                // The run's probability will need its levels.
                return Packing::new(self.process, at.counter + 1).map(|_| at);
            }
            (at, self.moves) = (self.draw(terms, rng).after(at), self.moves + 1.0);
        }
    }

    /// A run with the length and the inputs of `blank`, which is checked and has a state. It has no
    /// `log_probability` yet.
    pub fn run(
        &mut self,
        walker: &mut Walker,
        blank: &impl Sequence<E::Observation>,
        rng: &mut dyn Rng,
    ) -> Result<Path> {
        let (&Term { state, counter, .. }, length) =
            (self.draw(walker.starts(inputs_at(blank, 0))?, rng), blank.items().len());
        let (mut at, emits) =
            (Configuration { state, counter }, self.process.structure().start_emits);
        let (start, start_counter) = if emits { (None, 0) } else { (Some(state), counter) };
        let (mut states, mut counters) = (Vec::with_capacity(length), Vec::with_capacity(length));
        for position in 0..length {
            if position > 0 || !emits {
                let (inputs, has_inputs) = (inputs_at(blank, position), !blank.inputs().is_empty());
                let placed = |error: Error| if has_inputs { error.at(0, position) } else { error };
                at = self.step(walker, at, inputs, rng).map_err(placed)?;
            }
            let from = (position > 0).then_some(at.counter);
            if let Some((base, law)) = walker.jump(from, at.state, inputs_at(blank, position))? {
                let counter =
                    Some(base as f64 + law.sample(rng)).filter(|&own| own <= HIGHEST as f64);
                at.counter =
                    counter.ok_or(Error::Spread { sequence: 0, position, most: MOST_LEVELS })?
                        as usize;
            }
            states.push(at.state);
            counters.push(at.counter);
        }
        Ok(Path { log_probability: 0.0, start, start_counter, states, counters })
    }
}
