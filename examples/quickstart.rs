//! Samples a queue, learns it back, decodes its hidden length, and compares with an HMM.

use hpoca::nalgebra::{self, dmatrix};
use hpoca::prelude::*;
use hpoca::{Result, Sample};

const DEPARTURE: usize = 0;
const QUIET: usize = 1;
const ARRIVAL: usize = 2;

/// A queue that starts and ends empty. The state is the last event, which a log records with mistakes.
fn queue(events: &Alphabet) -> Result<H1mm> {
    let mut builder = H1mm::builder();
    for from in [DEPARTURE, QUIET, ARRIVAL] {
        builder = builder
            .edge(from, When::Zero, Move::Stay, QUIET, 0.6)
            .edge(from, When::Zero, Move::Up, ARRIVAL, 0.4)
            .edge(from, When::Positive, Move::Down, DEPARTURE, 0.4)
            .edge(from, When::Positive, Move::Stay, QUIET, 0.25)
            .edge(from, When::Positive, Move::Up, ARRIVAL, 0.35);
    }
    let recorded = dmatrix![0.96, 0.02, 0.02; 0.02, 0.96, 0.02; 0.02, 0.02, 0.96];
    builder.build(Categorical::new(events.clone(), &recorded)?)
}

fn bits(model: &impl Model<Emission = Categorical>, days: &[Sample<usize>]) -> Result<f64> {
    let nats: f64 = model.score_all(days)?.iter().map(|score| -score.log_likelihood).sum();
    let events: usize = days.iter().map(|day| day.observations.len()).sum();
    Ok(nats / events as f64 / std::f64::consts::LN_2)
}

fn digits(counters: &[usize]) -> String {
    counters.iter().map(|&counter| char::from_digit(counter as u32, 36).unwrap_or('#')).collect()
}

fn main() -> Result<()> {
    let events = Alphabet::chars("-.+")?;
    let truth = queue(&events)?;
    let (train, test) = (truth.sample(60, 500, 1)?, truth.sample(60, 500, 2)?);

    let learnt = Fit::new().fit(&H1mm::random(3, &events, 0)?, &train)?.model;
    let hmm = Fit::new().fit(&Hmm::random(7, &events, 0)?, &train)?.model;
    println!("Bits an event on new days (lower is better)");
    println!("  true queue          {:.3}", bits(&truth, &test)?);
    println!("  learnt, 3 states    {:.3}", bits(&learnt, &test)?);
    println!("  HMM, 7 states       {:.3}", bits(&hmm, &test)?);

    let day = &test[0];
    println!("\nOne new day");
    println!("  log             {}", events.decode(&day.observations)?.concat());
    println!("  true length     {}", digits(&day.path.counters));
    println!("  decoded length  {}", digits(&learnt.viterbi(day)?.counters));
    Ok(())
}
