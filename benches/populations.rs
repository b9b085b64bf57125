//! Times the queries and the fits of hidden counts, and prints a Markdown table.

#[path = "../examples/epidemic/model.rs"]
mod epidemic;
mod jobs;

use std::hint::black_box;
use std::time::Instant;

use hpoca::prelude::*;
use hpoca::{Annotated, Formula, Law, Population, Result, Sequence};

use jobs::{milliseconds, on_threads};

/// A row of the table, on one sequence with these inputs.
fn row<M: Model<Emission = Law<u64>>>(
    name: &str,
    [template, truth]: [&M; 2],
    inputs: &[[f64; 2]],
) -> Result<()> {
    let run = truth.evaluator().sample_with(inputs, 1, 0)?.remove(0);
    let data = &[Annotated::new(run.items()).with_inputs(inputs)];
    let each_step = |work: &dyn Fn() -> Result<()>| -> Result<String> {
        work()?;
        Ok(format!("{:.0}", 1e3 * milliseconds(|| _ = black_box(work())) / inputs.len() as f64))
    };
    let follow = || {
        let mut filter = truth.filter()?;
        run.items()
            .iter()
            .zip(inputs)
            .try_for_each(|(&seen, inputs)| filter.push_with(seen, inputs, &[]))
    };
    let cells = [
        each_step(&|| truth.log_likelihood(&data[0]).map(drop))?,
        each_step(&|| truth.evaluator().expected_counts(data).map(drop))?,
        each_step(&|| truth.viterbi(&data[0]).map(drop))?,
        each_step(&follow)?,
    ];
    let began = Instant::now();
    Fit::new().estimates(&Fit::new().fit(template, data)?.model, data)?;
    println!(
        "| {name} | {} | {} | {:.2} |",
        inputs.len(),
        cells.join(" | "),
        began.elapsed().as_secs_f64()
    );
    Ok(())
}

fn run() -> Result<()> {
    println!(
        "| Model | Steps | Score | Gradient | Viterbi | Filter | Fit and errors, s |\n|---|---|---|---|---|---|---|"
    );
    let weeks = Vec::from_iter((1..=1000).map(epidemic::season));
    for (size, seen, steps) in
        [(10.0, 0.5, 1000), (1e3, 0.5, 200), (1e3, 0.02, 200), (3e4, 0.5, 50)]
    {
        let template = Population::builder(&Law::poisson(size))
            .survival(Formula::probability("w"))
            .newcomers(Formula::linear("g", [("g sin", 0), ("g cos", 1)]).exp())
            .build(Law::binomial(Formula::counter(), seen))?;
        let truth = template.with_named([("w", 0.7), ("g", (0.3 * size).ln()), ("g sin", 0.3)])?;
        row(
            &format!("{size} members, {}% seen", 100.0 * seen),
            [&template, &truth],
            &weeks[..steps],
        )?;
    }
    let template = epidemic::rotavirus(20, 1e-12)?;
    let truth = template.with_named([("n", 5.0), ("n sin", 1.5), ("f", -0.2), ("ln d", -2.5)])?;
    row("an epidemic of about 1,500 a week, 4% seen", [&template, &truth], &weeks[..156])
}

fn main() -> Result<()> {
    on_threads(1, run)
}
