//! A call centre with six servers and room for twenty, logged each minute. Its load follows the clock, and all that is
//! seen is a noisy waiting time. Its four numbers are fitted with their standard errors, and then its length is followed
//! live.
//!
//! ```text
//! cargo run --release --example call_centre -- [DAYS.csv [PLOT.svg]]
//! ```
//!
//! The file has a row for each minute, with the columns `day`, `minute`, `rush` and `wait`, which may be empty. A column `length`
//! has the truth, and is only used to judge the filter. Without a file, or with `-` for it, eight days are simulated.

mod tracking;

use std::error::Error;

use hpoca::prelude::*;
use hpoca::{Annotated, Belief, Csv, Estimates, Formula, Law, Queue, Sequence};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A day's waits, with the rush of each minute as its input.
pub type Day = Annotated<Vec<Option<f64>>>;

/// The parameters, in the order of the last line.
pub const NAMES: [&str; 4] = ["b0", "b1", "ln m", "ln s"];

/// Calls arrive at the rate `exp(b0 + b1 rush)`, and each busy server finishes at the rate `m`.
pub fn call_centre() -> hpoca::Result<Queue> {
    let arrival = Formula::linear("b0", [("b1", 0)]).exp();
    let service = Formula::real("ln m").exp();
    // A caller who finds every server busy waits for those ahead, and for one more to finish.
    let wait = (Formula::counter() - 5.0).max(0.0) / (6.0 * &service);
    Queue::builder(arrival, service)
        .servers(6)
        .capacity(20)
        .build(Law::normal(wait, Formula::real("ln s").exp()))
}

/// The fit from default starts, with its standard errors.
pub fn fit(days: &[Day]) -> hpoca::Result<(Queue, Estimates)> {
    let queue = Fit::new().fit(&call_centre()?, days)?.model;
    let estimates = Fit::new().estimates(&queue, days)?;
    Ok((queue, estimates))
}

/// The days, and the true length at each of their minutes.
pub fn simulate() -> hpoca::Result<(Vec<Day>, Vec<usize>)> {
    let rush = |minute: i32| [(f64::from(minute.min(599 - minute)) / 190.0).sin().powi(2)];
    let truth = call_centre()?.with_named([("b1", 0.65), ("ln m", -1.2)])?;
    let runs = truth.evaluator().sample_with(&Vec::from_iter((0..600).map(rush)), 8, 0)?;
    let lengths = runs.iter().flat_map(|run| run.sequence.path.counters.clone()).collect();
    let day = |run: &Annotated<_>| {
        Annotated::new(run.items().iter().copied().map(Some).collect()).with_inputs(run.inputs())
    };
    Ok((runs.iter().map(day).collect(), lengths))
}

/// The same from a file. There are no lengths unless it has them all.
pub fn read(path: &str) -> Result<(Vec<Day>, Vec<usize>)> {
    let log = Csv::open(path)?.id("day").inputs(["rush"]);
    for (day, minutes) in log.ids()?.iter().zip(log.numbers("minute")?) {
        let is_next =
            |pair: &&[Option<f64>]| pair[0].zip(pair[1]).is_some_and(|(a, b)| a + 1.0 == b);
        if let Some(at) = minutes.sequence.windows(2).position(|pair| !is_next(&pair)) {
            return Err(format!("day {day} skips or repeats a minute in its row {}", at + 2).into());
        }
    }
    let lengths = log.counts("length").unwrap_or_default().into_iter().flat_map(|day| day.sequence);
    let lengths: Option<_> = lengths.map(|length| Some(length? as usize)).collect();
    Ok((log.numbers("wait")?, lengths.unwrap_or_default()))
}

/// What the filter believes after each minute of each day.
pub fn track(queue: &Queue, days: &[Day]) -> hpoca::Result<Vec<Belief>> {
    let mut beliefs = Vec::new();
    for day in days {
        let mut filter = queue.filter()?;
        for (wait, rush) in day.steps() {
            filter.push_with(wait, rush, &[])?;
            beliefs.push(filter.belief());
        }
    }
    Ok(beliefs)
}

/// The filter's mean error, and the share of the lengths that are in its 90% band.
pub fn judge(beliefs: &[Belief], lengths: &[usize]) -> (f64, f64) {
    let is_inside = |(belief, length): &(&Belief, &usize)| {
        (belief.counter_quantile(0.05)..=belief.counter_quantile(0.95)).contains(length)
    };
    let inside = beliefs.iter().zip(lengths).filter(is_inside).count();
    (tracking::mean_error(beliefs, lengths), inside as f64 / lengths.len() as f64)
}

fn run() -> Result<()> {
    let (data, picture) = (std::env::args().nth(1), std::env::args().nth(2));
    let (days, lengths) = match data.filter(|path| path != "-") {
        Some(path) => read(&path)?,
        None => simulate()?,
    };
    let (queue, estimates) = fit(&days)?;
    println!("{estimates}\n");

    let peak = queue.long_run_with(&[1.0])?;
    println!(
        "if the peak lasted, {:.1}% of calls would be lost",
        100.0 * peak.stationary()?.counter(20)
    );
    let full = queue.filter()?.chance_of_reaching_with(20, &[[1.0]; 30])?;
    println!("half an hour of it fills an empty centre with probability {full:.3}");

    if !lengths.is_empty() {
        let beliefs = track(&queue, &days)?;
        let (error, covered) = judge(&beliefs, &lengths);
        println!(
            "the filter is off by {error:.3} on average, and its 90% band covers {:.1}%",
            100.0 * covered
        );
        if let Some(path) = picture {
            let first = ..days[0].sequence.len();
            tracking::plot(&path, "minute", &beliefs[first], &lengths[first])?;
        }
    } else if picture.is_some() {
        return Err("the picture needs a `length` in every row".into());
    }

    let all = NAMES.map(|name| estimates.get(name));
    let summary = serde_json::json!({
        "log_likelihood": queue.assess(&days)?.log_likelihood,
        "estimates": all.map(|own| own.map(|own| own.value)),
        "standard_errors": all.map(|own| own.and_then(|own| own.standard_error)),
    });
    println!("{summary}");
    Ok(())
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
