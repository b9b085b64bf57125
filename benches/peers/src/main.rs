//! Times hpoca and its peers on the same jobs, on one thread, and prints Markdown tables.
//!
//! Usage: peers PYTHON [JOB...]

mod crates;
#[path = "../../jobs/mod.rs"]
mod jobs;
mod vectors;

use std::hint::black_box;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hpoca::prelude::*;
use hpoca::{Kind, Observation, Stored};
use serde_json::{Value, json};

use jobs::{Job, SIZES, iteration, milliseconds, on_threads, samples, sticky};

/// Milliseconds for each task that a library can do, and its likelihood of the data.
#[derive(Clone, Copy)]
pub struct Times {
    log_likelihood: Option<f64>,
    em: Option<f64>,
    score: Option<f64>,
    viterbi: Option<f64>,
}

fn ours<M: Model>(model: &M, data: &[Vec<Observation<M>>]) -> Result<Times> {
    Ok(Times {
        log_likelihood: Some(model.assess(data)?.log_likelihood),
        em: Some(iteration(model, data, 5)?),
        score: Some(milliseconds(|| _ = black_box(model.score_all(data)))),
        viterbi: Some(milliseconds(|| _ = black_box(model.viterbi_all(data)))),
    })
}

/// `job` has the model and the data.
fn python(program: &str, peer: &str, job: Value) -> Result<Times> {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, job.to_string())?;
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
        _ => python(program, name, json!({"model": job.model, "data": job.data})).map(Some),
    }
}

type Task = (&'static str, fn(&Times) -> Option<f64>);

const TASKS: [Task; 3] =
    [("EM iteration", |t| t.em), ("Scoring", |t| t.score), ("Viterbi", |t| t.viterbi)];

/// Adds a row for each task to its table.
fn compare<M: Model>(
    (model, data): (&M, &[Vec<Observation<M>>]),
    (kind, what): (&str, &str),
    peer: impl Fn(&str) -> Result<Option<Times>>,
    tables: &mut [Vec<String>; 3],
) -> Result<()> {
    let title =
        format!("{kind}, {} states; {} x {} {what}", model.states(), data.len(), data[0].len());
    eprintln!("{title}");
    // Our runs go between the peers', as the machine's speed may drift.
    let (mut mine, mut theirs) = (Vec::new(), Vec::new());
    for name in PEERS {
        mine.push(ours(model, data)?);
        let times = peer(name)?;
        // `bio` adds logarithms with a fast approximation.
        let both = times.and_then(|times| times.log_likelihood).zip(mine[0].log_likelihood);
        let error = both.map_or(0.0, |(theirs, mine)| (theirs / mine - 1.0).abs());
        both.inspect(|(theirs, mine)| {
            eprintln!("  {name}'s ln L differs by {:.1e}", theirs - mine)
        });
        ensure!(error < if name == "bio" { 1e-4 } else { 1e-9 }, "{name} differs by {error}");
        theirs.push(times);
    }
    for ((_, task), rows) in TASKS.iter().zip(tables) {
        let mine = mine.iter().filter_map(task).fold(f64::INFINITY, f64::min);
        let theirs: Vec<Option<f64>> = theirs.iter().map(|t| t.as_ref().and_then(task)).collect();
        let Some(hmmlearn) = theirs[0] else { continue };
        let fastest = theirs.iter().flatten().fold(f64::INFINITY, |a, &b| a.min(b));
        let cells: Vec<String> =
            theirs.iter().map(|t| t.map_or(String::new(), |t| format!("{t:.0}"))).collect();
        let (first, second) = (hmmlearn / mine, fastest / mine);
        rows.push(format!(
            "| {title} | {mine:.1} | {} | {first:.1}x | {second:.1}x |",
            cells.join(" | ")
        ));
    }
    Ok(())
}

/// The same for an HMM that leaves each state one time in five, beside hmmlearn.
fn compare_family<E: Stored<Observation: Into<Value>>>(
    (program, what): (&str, &str),
    emission: E,
    (count, length): (usize, usize),
    tables: &mut [Vec<String>; 3],
) -> Result<()> {
    let model = sticky(0.2, emission)?;
    let data = samples(&model, length, count)?;
    let job = || json!({"model": model, "data": Value::from(data.clone())});
    let peer = |name: &str| (name == "hmmlearn").then(|| python(program, name, job())).transpose();
    compare((&model, &data), ("`Hmm`", what), peer, tables)
}

fn run(program: &str, wanted: &[String]) -> Result<()> {
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|own| own == name);
    let mut rows: [Vec<String>; 3] = Default::default();
    for size in SIZES.into_iter().filter(|size| is_wanted(size.0)) {
        let (job, kind) = (Job::new(size)?, format!("`{:?}`", size.1));
        compare(
            (&job.model, &job.data),
            (&kind, "symbols"),
            |name| peer(program, name, &job),
            &mut rows,
        )?;
    }
    let each = |states: usize, first: f64, step: f64| {
        Vec::from_iter((0..states).map(|state| first + step * state as f64))
    };
    for (states, size) in [(2, (1, 1_000_000)), (4, (1, 1_000_000)), (6, (300, 700))] {
        if is_wanted("poisson") && states > 2 {
            compare_family(
                (program, "counts"),
                Poisson::new(each(states, 3.0, 6.0))?,
                size,
                &mut rows,
            )?;
        }
        if is_wanted("gaussian") {
            let emission = Gaussian::new(each(states, 0.0, 2.0), each(states, 1.0, 1.0))?;
            compare_family((program, "measurements"), emission, size, &mut rows)?;
        }
    }
    if is_wanted("vectors") {
        vectors::compare(program, &mut rows)?;
    }
    for ((task, _), rows) in TASKS.iter().zip(rows) {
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
