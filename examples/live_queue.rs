//! A bursty queue, seen through a log of events that has mistakes and gaps. A model is fitted to one
//! stream with default settings, and then tracks the queue's length live on another.
//!
//! ```text
//! cargo run --release --example live_queue -- [PLOT.svg]
//! ```

mod tracking;

use std::error::Error;

use hpoca::Belief;
use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::{RngExt, SeedableRng};
use tracking::{mean_error, plot};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MOVES: [Move; 3] = [Move::Down, Move::Stay, Move::Up];
const CAP: MaxCounter = MaxCounter::At(48);

/// A state is a mood, calm or bursting, and the last event. One event in ten is logged as another.
fn queue(events: &Alphabet) -> Result<Hpoca> {
    // Each mood's chances of a departure, nothing and an arrival, and of lasting another step.
    let moods = [([0.35, 0.55, 0.1], 0.985), ([0.15, 0.3, 0.55], 0.94)];
    let mut builder = Hpoca::builder().start(1, 1.0);
    for (from, to) in (0..6).flat_map(|from| (0..6).map(move |to| (from, to))) {
        let ((_, lasts), (chances, _), event) = (moods[from / 3], moods[to / 3], to % 3);
        let mood = if from / 3 == to / 3 { lasts } else { 1.0 - lasts };
        builder = builder.edge(from, When::Positive, MOVES[event], to, mood * chances[event]);
        if event > 0 {
            // No one leaves an empty queue, so nothing happens instead.
            let chance = chances[event] + if event == 1 { chances[0] } else { 0.0 };
            builder = builder.edge(from, When::Zero, MOVES[event], to, mood * chance);
        }
    }
    let logged =
        DMatrix::from_fn(6, 3, |state, symbol| if state % 3 == symbol { 0.9 } else { 0.05 });
    Ok(builder.build(Categorical::new(events.clone(), &logged)?)?.with_max_counter(CAP)?)
}

/// The log, a tenth of it missing, and the true lengths.
fn stream(queue: &Hpoca, steps: usize, seed: u64) -> Result<(Vec<Option<usize>>, Vec<usize>)> {
    let (run, mut rng) =
        (queue.sample(steps, 1, seed)?.remove(0), ChaCha8Rng::seed_from_u64(!seed));
    let log = run.observations.into_iter().map(|event| rng.random_bool(0.9).then_some(event));
    Ok((log.collect(), run.path.counters))
}

fn track(model: &Hpoca, log: &[Option<usize>]) -> Result<Vec<Belief>> {
    let mut filter = model.filter()?;
    log.iter().map(|&event| Ok(filter.push(event).map(|()| filter.belief())?)).collect()
}

fn main() -> Result<()> {
    let events = Alphabet::chars("-.+")?;
    let truth = queue(&events)?;
    // The fit is told the number of states and the cap, and nothing of what the symbols mean.
    let template = Hpoca::random(6, &events, 0)?.with_max_counter(CAP)?;
    println!("| Seed | Mean error, true model | Mean error, fitted | Ratio |\n|---|---|---|---|");
    for seed in 0..5 {
        let (past, _) = stream(&truth, 20_000, 2 * seed)?;
        let fitted = Fit::new().seed(seed).fit(&template, &[past])?.model;
        let (log, lengths) = stream(&truth, 5_000, 2 * seed + 1)?;
        let beliefs = track(&fitted, &log)?;
        let (best, ours) =
            (mean_error(&track(&truth, &log)?, &lengths), mean_error(&beliefs, &lengths));
        println!("| {seed} | {best:.2} | {ours:.2} | {:.2} |", ours / best);
        if let Some(path) = std::env::args().nth(1).filter(|_| seed == 0) {
            plot(&path, "step", &beliefs[..600], &lengths[..600])?;
        }
    }
    Ok(())
}
