//! Times the call centre's fit with standard errors beside numpy and scipy, on one thread.
//!
//! Usage: call_centre PYTHON [DAYS.csv]

#[allow(dead_code)]
#[path = "../../../../examples/call_centre.rs"]
mod example;

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use hpoca::Sequence;
use hpoca::prelude::*;
use serde_json::{Value, json};

const RUNS: usize = 5;

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let program = std::env::args().nth(1).context("usage: call_centre PYTHON [DAYS.csv]")?;
    let (days, _) = match std::env::args().nth(2) {
        Some(path) => example::read(&path).map_err(|error| anyhow!("{path}: {error}"))?,
        None => example::simulate()?,
    };
    let waits: Vec<_> = days.iter().map(|day| &day.sequence).collect();
    let rush: Vec<_> = days.iter().map(|day| Sequence::<f64>::inputs(day).concat()).collect();
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, json!({"waits": waits, "rush": rush}).to_string())?;

    // The runs take turns, as the machine's speed may drift.
    let (mut ours, mut theirs) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..RUNS {
        let began = Instant::now();
        let (queue, estimates) = example::fit(&days)?;
        ours = ours.min(1e3 * began.elapsed().as_secs_f64());

        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/call_centre.py");
        let output = Command::new(&program).arg(script).arg(file.path()).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let peer: Value = serde_json::from_slice(&output.stdout)?;
        let number = |value: &Value| value.as_f64().context("the peer left out a number");
        theirs = theirs.min(number(&peer["milliseconds"])?);

        let gap = queue.assess(&days)?.log_likelihood - number(&peer["log_likelihood"])?;
        ensure!((-1e-5..1e-3).contains(&gap), "the likelihoods differ by {gap}");
        for (at, name) in example::NAMES.into_iter().enumerate() {
            let error = estimates.get(name).and_then(|own| own.standard_error).context(name)?;
            let ratio = error / number(&peer["standard_errors"][at])?;
            ensure!(
                (ratio - 1.0).abs() < 0.02,
                "the errors of {name} differ by a factor of {ratio}"
            );
        }
    }
    println!("\n| Call centre, ms | hpoca | numpy and scipy | Ratio |\n|---|---|---|---|");
    println!("| fit and standard errors | {ours:.0} | {theirs:.0} | {:.1}x |", theirs / ours);
    Ok(())
}
