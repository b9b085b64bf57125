//! Random dynamics, which between them use all that one can say.

use proptest::prelude::{Strategy, any};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use crate::{
    Configuration, Dynamics, Emission, Ending, Process, Starts, Steps, Structure, Weight, random,
};

/// The sizes of the rows of parameters.
const ROWS: [usize; 4] = [2, 3, 2, 3];

/// Every answer is drawn from the seed and the question.
#[derive(Debug)]
struct Drawn {
    seed: u64,
    structure: Structure,
    firsts: Vec<usize>,
    highest_start: usize,
    /// No level from here on is accepted.
    accepted: usize,
    emitters: usize,
    sees_counter: bool,
    labels: usize,
}

/// One of some weights that sum to 1.
#[derive(Clone, Default)]
struct Share {
    parameters: Vec<(usize, usize)>,
    thirds: Option<f64>,
    /// Whether it is multiplied by the input, or else by what that lacks of 1.
    follows_input: Option<bool>,
}

impl Share {
    fn apply(&self, weight: Weight, inputs: &[f64]) {
        let mut weight = match self.parameters[..] {
            [first, second] if first == second => weight.power(first, 2),
            _ => self.parameters.iter().fold(weight, |weight, &at| weight.parameter(at)),
        };
        if let Some(thirds) = self.thirds {
            weight = weight.times(thirds).over(3.0);
        }
        if let Some(follows) = self.follows_input {
            weight.times(if follows { inputs[0] } else { 1.0 - inputs[0] });
        }
    }
}

impl Drawn {
    /// The generator of one question about a configuration's zone, and that zone's first level.
    fn ask(&self, question: usize, at: Configuration) -> (ChaCha8Rng, usize) {
        let first =
            self.firsts.iter().copied().filter(|&first| first <= at.counter).max().unwrap_or(0);
        (random::generator(self.seed, (1 + question + 4 * (at.state + 64 * first)) as u64), first)
    }

    /// Splits 1 by a row of parameters, and most shares once more. The first takes no input.
    fn shares(&self, rng: &mut ChaCha8Rng) -> Vec<Share> {
        let entries = |row: usize| (0..ROWS[row]).map(move |entry| (row, entry));
        let (row, mut shares) = (rng.random_range(0..ROWS.len()), Vec::new());
        for entry in entries(row) {
            let share = Share { parameters: vec![entry], ..Share::default() };
            match rng.random_range(0..4) {
                0 => shares.extend(
                    entries(rng.random_range(0..ROWS.len()))
                        .map(|other| Share { parameters: vec![entry, other], ..Share::default() }),
                ),
                1 => shares.extend(
                    [1.0, 2.0].map(|thirds| Share { thirds: Some(thirds), ..share.clone() }),
                ),
                _ if self.structure.inputs > 0 && entry.1 > 0 => {
                    shares.extend(
                        [true, false]
                            .map(|follows| Share { follows_input: Some(follows), ..share.clone() }),
                    );
                }
                _ => shares.push(share),
            }
        }
        shares
    }
}

impl Dynamics for Drawn {
    fn structure(&self) -> Structure {
        self.structure.clone()
    }

    fn start(&self, inputs: &[f64], starts: &mut Starts) {
        let rng = &mut self.ask(0, Configuration { state: 0, counter: 0 }).0;
        for share in self.shares(rng) {
            share.apply(
                starts.at(
                    rng.random_range(0..self.structure.states),
                    rng.random_range(0..=self.highest_start),
                ),
                inputs,
            );
        }
    }

    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps) {
        let (structure, (rng, first)) = (&self.structure, &mut self.ask(1, from));
        let (lowest, highest) = (-(structure.fall().min(*first) as i32), structure.rise() as i32);
        let shares = self.shares(rng).into_iter().skip(structure.stops.into());
        if structure.dead_ends && !structure.stops && rng.random_ratio(1, 6) {
            return;
        }
        for share in shares {
            let (state, change) =
                (rng.random_range(0..structure.states), rng.random_range(lowest..=highest));
            match self.labels {
                0 => share.apply(steps.to(state, change), inputs),
                labels => {
                    share.apply(steps.reading(rng.random_range(0..labels), state, change), inputs)
                }
            }
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        let counter = if self.sees_counter { at.counter } else { 0 };
        if self.structure.stops {
            self.shares(&mut self.ask(1, at).0)[0].apply(ending.accept(), &[]);
        } else if self.ask(2, at).1 < self.accepted {
            let rng = &mut self.ask(2, Configuration { counter, ..at }).0;
            let is_plain = self.seed.is_multiple_of(2) || rng.random();
            if is_plain { Share::default() } else { self.shares(rng).remove(0) }
                .apply(ending.accept(), &[]);
        }
    }

    fn emitter(&self, at: Configuration) -> usize {
        let at = Configuration { counter: if self.sees_counter { at.counter } else { 0 }, ..at };
        let is_first = at.state == 0 && self.ask(3, at).1 == 0;
        if is_first { self.emitters - 1 } else { self.ask(3, at).0.random_range(0..self.emitters) }
    }
}

/// Models of up to three states with this emission, and with random zones, moves of up to 3, starts,
/// capacities, end weights, emitters and shared parameters. Some stop, and some take one input from 0 to 1.
/// Pass them to [`variations`](super::variations) for other values of their parameters.
pub fn processes<E: Emission>(emission: E) -> impl Strategy<Value = Process<E>> {
    any::<u64>().prop_filter_map("the emission does not suit", move |seed| {
        let rng = &mut random::generator(seed, 0);
        let labels =
            emission.alphabet().filter(|_| emission.is_labels()).map_or(0, |all| all.names().len());
        let firsts: Vec<usize> =
            (1..=6).filter(|&level| rng.random_ratio(2, 2 + level as u32)).collect();
        let moves = -rng.random_range(0..=3)..=rng.random_range(0..=3);
        let mut structure =
            Structure::new(rng.random_range(1..=3)).moves(moves).zones(firsts.clone());
        structure.capacity =
            (structure.has_counter() && rng.random_ratio(1, 3)).then(|| rng.random_range(0..8));
        structure = structure.inputs(rng.random_ratio(1, 3).into());
        structure.start_emits = labels == 0 && rng.random_ratio(1, 3);
        (structure.stops, structure.dead_ends) = (rng.random_ratio(1, 6), rng.random_ratio(1, 6));
        let highest_start = rng.random_range(0..=structure.top().min(5));
        let accepted = [1, 3, usize::MAX, usize::MAX][rng.random_range(0..4)];
        let (emitters, sees_counter) = (emission.states(), rng.random());
        let drawn = Drawn {
            seed,
            structure,
            firsts,
            highest_start,
            accepted,
            emitters,
            sees_counter,
            labels,
        };
        Process::new(
            drawn,
            &ROWS.map(|size| if size == 2 { &[0.25, 0.75][..] } else { &[0.5, 0.125, 0.375] }),
            emission.clone(),
        )
        .ok()
    })
}
