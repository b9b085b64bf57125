//! Times the queue's queries, its fit and its long run, and prints Markdown tables.

mod jobs;

use std::hint::black_box;

use hpoca::prelude::*;
use hpoca::{Formula, Law, Queue, Result, Sequence, Switching};

use jobs::{milliseconds, on_threads};

const STEPS: usize = 2000;

/// Microseconds a step.
fn each_step<R>(mut work: impl FnMut() -> Result<R>) -> Result<String> {
    work()?;
    Ok(format!("{:.2}", 1e3 * milliseconds(|| _ = black_box(work())) / STEPS as f64))
}

/// A row of the table, for a model whose one input has this many different values.
fn row<M: Model<Emission = Law>>(name: &str, template: &M, truth: &M, values: usize) -> Result<()> {
    let input = |step: usize| [0.5 + (step * 7919 % values) as f64 / values as f64];
    let data = truth.evaluator().sample_with(&Vec::from_iter((0..STEPS).map(input)), 1, 0)?;
    let follow = || {
        let (mut filter, mut steps) =
            (truth.filter()?, data[0].items().iter().zip(data[0].inputs()));
        steps.try_for_each(|(&seen, inputs)| filter.push_with(seen, inputs, &[]))
    };
    let cells = [
        each_step(|| truth.log_likelihood(&data[0]))?,
        each_step(|| truth.evaluator().expected_counts(&data))?,
        each_step(|| truth.viterbi(&data[0]))?,
        each_step(follow)?,
    ];
    let began = std::time::Instant::now();
    let fitted = Fit::new().fit(template, &data)?;
    Fit::new().estimates(&fitted.model, &data)?;
    println!(
        "| {name} | {values} | {} | {:.2} |",
        cells.join(" | "),
        began.elapsed().as_secs_f64()
    );
    Ok(())
}

fn queue(servers: usize, capacity: Option<usize>) -> Result<[Queue; 2]> {
    let template = Queue::builder(Formula::positive("arrival"), Formula::positive("service"))
        .servers(servers)
        .capacity(capacity)
        .interval(Formula::input(0))
        .build(Law::normal(Formula::counter(), Formula::positive("noise")))?;
    let truth = template.with_named([
        ("arrival", 0.16 * servers as f64),
        ("service", 0.2),
        ("noise", 2.0),
    ])?;
    Ok([template, truth])
}

fn run() -> Result<()> {
    println!(
        "| Model | Distinct inputs | Score | Gradient | Viterbi | Filter | Fit and errors, s |\n|{}",
        "---|".repeat(7)
    );
    for (name, servers, capacity, values) in [
        ("6 servers, room for 20", 6, Some(20), 1),
        ("", 6, Some(20), STEPS),
        ("6 servers, no capacity", 6, None, 1),
        ("", 6, None, STEPS),
        ("100 servers, no capacity", 100, None, 1),
    ] {
        let [template, truth] = queue(servers, capacity)?;
        row(name, &template, &truth, values)?;
    }
    let template = Switching::new(2)
        .log_odds(0, 1, Formula::linear("a0", [("a1", 0)]))
        .log_odds(1, 0, Formula::linear("b0", [("b1", 0)]))
        .build(Law::normal(
            Formula::by_state(["low", "high"].map(Formula::real)),
            Formula::positive("noise"),
        ))?;
    let truth = template.with_named([("a0", -3.0), ("a1", 1.0), ("b0", -1.0), ("high", 3.0)])?;
    row("2-state HMM with a covariate", &template, &truth, STEPS)?;

    println!("\n| Long run of | ms |\n|---|---|");
    for (servers, capacity) in [(6, None), (100, None), (6, Some(100_000))] {
        let [_, queue] = queue(servers, capacity)?;
        queue.long_run_with(&[1.0])?;
        let room = capacity.map_or("no capacity".into(), |room| format!("room for {room}"));
        println!(
            "| {servers} servers, {room} | {:.2} |",
            milliseconds(|| _ = black_box(queue.long_run_with(&[1.0])))
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    on_threads(1, run)
}
