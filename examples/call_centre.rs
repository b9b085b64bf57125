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
use hpoca::{Annotated, Belief, Estimates, Formula, Law, Queue, Sequence};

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
    #[derive(serde::Deserialize)]
    struct Minute {
        day: String,
        minute: i64,
        rush: f64,
        wait: Option<f64>,
        length: Option<usize>,
    }
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
    let header = reader.headers()?;
    if !["day", "minute", "rush", "wait"].iter().all(|name| header.iter().any(|own| own == *name)) {
        let found = Vec::from_iter(header);
        return Err(format!(
            "line 1 must name day, minute, rush and wait, with commas; it has {found:?}"
        )
        .into());
    }
    let mut days: Vec<Vec<Minute>> = Vec::new();
    for minute in reader.deserialize::<Minute>() {
        let minute = minute?;
        match days.iter_mut().rfind(|day| day[0].day == minute.day) {
            Some(day) if day[0].minute.checked_add(day.len() as i64) == Some(minute.minute) => {
                day.push(minute)
            }
            Some(_) => {
                return Err(format!(
                    "day {} skips or repeats a minute at {}",
                    minute.day, minute.minute
                )
                .into());
            }
            None => days.push(vec![minute]),
        }
    }
    let lengths: Option<_> = days.iter().flatten().map(|minute| minute.length).collect();
    let day = |minutes: &Vec<Minute>| {
        Annotated::new(minutes.iter().map(|minute| minute.wait).collect())
            .with_inputs(minutes.iter().map(|minute| [minute.rush]))
    };
    Ok((days.iter().map(day).collect(), lengths.unwrap_or_default()))
}

/// What the filter believes after each minute of each day.
pub fn track(queue: &Queue, days: &[Day]) -> hpoca::Result<Vec<Belief>> {
    let mut beliefs = Vec::new();
    for day in days {
        let mut filter = queue.filter()?;
        for (&wait, rush) in day.sequence.iter().zip(Sequence::<f64>::inputs(day)) {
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
        Some(path) => read(&path).map_err(|error| format!("{path}: {error}"))?,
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
