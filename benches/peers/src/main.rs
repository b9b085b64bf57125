//! Times hpoca and its peers on the same jobs, on one thread, and prints Markdown tables.
//!
//! Usage: peers PYTHON [JOB...]

mod crates;
#[path = "../../jobs/mod.rs"]
mod jobs;

use std::hint::black_box;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hpoca::prelude::*;
use hpoca::{Kind, Scaled};
use serde_json::{Value, json};

use jobs::{Job, SIZES, milliseconds, on_threads};

/// Milliseconds for each task that a library can do, and its likelihood of the data.
#[derive(Clone, Copy)]
pub struct Times {
    log_likelihood: Option<f64>,
    em: Option<f64>,
    score: Option<f64>,
    viterbi: Option<f64>,
}

fn ours(job: &Job) -> Result<Times> {
    let (model, data) = (&job.model, &job.data);
    Ok(Times {
        log_likelihood: Some(model.assess(data)?.log_likelihood),
        em: Some(job.iteration::<Scaled>(5)?),
        score: Some(milliseconds(|| _ = black_box(model.score_all(data)))),
        viterbi: Some(milliseconds(|| _ = black_box(model.viterbi_all(data)))),
    })
}

fn python(program: &str, peer: &str, job: &Job) -> Result<Times> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, json!({"model": job.model, "data": job.data}).to_string())?;
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/peers.py");
    let output = Command::new(program).args([script, peer]).arg(file.path()).output()?;
    ensure!(output.status.success(), "{peer}: {}", String::from_utf8_lossy(&output.stderr));
    let result: Value = serde_json::from_slice(&output.stdout)?;
    let [em, score, viterbi] = ["em", "score", "viterbi"].map(|task| result[task].as_f64());
    let log_likelihood = Some(result["log_likelihood"].as_f64().context("no likelihood")?);
    Ok(Times { log_likelihood, em, score, viterbi })
}

const PEERS: [&str; 5] = ["hmmlearn", "dynamax", "jax", "bio", "hmmm"];

fn peer(program: &str, name: &str, job: &Job) -> Result<Option<Times>> {
    match (name, job.model.kind()) {
        // Unrolled to 120 states, dynamax needs tens of gigabytes.
        ("dynamax", _) if job.name == "B" => Ok(None),
        ("jax", Kind::Hmm) | ("bio" | "hmmm", Kind::Hpoca) => Ok(None),
        ("bio", _) => crates::bio(job).map(Some),
        ("hmmm", _) => crates::hmmm(job).map(Some),
        _ => python(program, name, job).map(Some),
    }
}

fn run(program: &str, wanted: &[String]) -> Result<()> {
    type Task = (&'static str, fn(&Times) -> Option<f64>);
    let tasks: [Task; 3] =
        [("EM iteration", |t| t.em), ("Scoring", |t| t.score), ("Viterbi", |t| t.viterbi)];
    let mut rows: [Vec<String>; 3] = Default::default();
    for size in
        SIZES.into_iter().filter(|size| wanted.is_empty() || wanted.contains(&size.0.into()))
    {
        let job = Job::new(size)?;
        eprintln!("job {}", job.name);
        // Our runs go between the peers', as the machine's speed may drift.
        let (mut mine, mut theirs) = (Vec::new(), Vec::new());
        for name in PEERS {
            mine.push(ours(&job)?);
            let times = peer(program, name, &job)?;
            // `bio` adds logarithms with a fast approximation.
            let both = times.and_then(|times| times.log_likelihood).zip(mine[0].log_likelihood);
            let error = both.map_or(0.0, |(theirs, mine)| (theirs / mine - 1.0).abs());
            ensure!(error < if name == "bio" { 1e-4 } else { 1e-9 }, "{name} differs by {error}");
            theirs.push(times);
        }
        for ((_, task), rows) in tasks.iter().zip(&mut rows) {
            let mine = mine.iter().filter_map(task).fold(f64::INFINITY, f64::min);
            let theirs: Vec<Option<f64>> =
                theirs.iter().map(|t| t.as_ref().and_then(task)).collect();
            let Some(hmmlearn) = theirs[0] else { continue };
            let fastest = theirs.iter().flatten().fold(f64::INFINITY, |a, &b| a.min(b));
            let cells: Vec<String> =
                theirs.iter().map(|t| t.map_or(String::new(), |t| format!("{t:.0}"))).collect();
            let (first, second) = (hmmlearn / mine, fastest / mine);
            rows.push(format!(
                "| {} | {mine:.1} | {} | {first:.1}x | {second:.1}x |",
                job.name,
                cells.join(" | ")
            ));
        }
    }
    for ((task, _), rows) in tasks.iter().zip(rows) {
        println!(
            "\n| {task}, ms | hpoca | {} | over hmmlearn | over the fastest |",
            PEERS.join(" | ")
        );
        println!("|{}\n{}", "---|".repeat(PEERS.len() + 4), rows.join("\n"));
    }
    Ok(())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (program, wanted) = arguments.split_first().context("usage: peers PYTHON [JOB...]")?;
    on_threads(1, || run(program, wanted))
}
