//! Times hidden counts beside R's unmarked, numpy and pypomp, on one thread.
//!
//! Usage: counts PYTHON RSCRIPT [FOLDER]
//!
//! The folder has `woodpecker-counts.csv`, `woodpecker-sites.csv`, `simulated-survey.csv` and `rotavirus.csv`. Without it,
//! the examples' simulations are used.

#![allow(dead_code, clippy::duplicate_mod)]

#[path = "../../../../examples/epidemic/main.rs"]
mod epidemic;
#[path = "../../../../examples/population.rs"]
mod population;
#[path = "../../../../examples/woodpeckers.rs"]
mod woodpeckers;

use std::process::Command;
use std::time::Instant;

use hpoca::prelude::*;
use hpoca::{Annotated, Sequence};
use serde_json::json;
use tempfile::NamedTempFile;

use population::counted::{Result, fit};

type Site = Annotated<Vec<Vec<Option<u64>>>>;

/// The least of some runs' seconds, and the last result.
fn timed<R>(runs: usize, mut work: impl FnMut() -> hpoca::Result<R>) -> Result<(f64, R)> {
    let mut once = || {
        let began = Instant::now();
        work().map(|result| (began.elapsed().as_secs_f64(), result))
    };
    let first = once()?;
    Ok((1..runs).try_fold(first, |(least, _), _| {
        once().map(|(seconds, result)| (least.min(seconds), result))
    })?)
}

/// Runs a script of this folder on a file with this text. It prints a number on each line.
fn peer(
    program: &str,
    script: &str,
    (job, text): (&[&str], String),
    rest: &[f64],
) -> Result<Vec<f64>> {
    let file = NamedTempFile::new()?;
    std::fs::write(&file, text)?;
    let mut command = Command::new(program);
    command
        .arg(format!("{}/{script}", env!("CARGO_MANIFEST_DIR")))
        .args(job)
        .arg(file.path())
        .args(rest.iter().map(f64::to_string));
    let output = command
        .envs(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"].map(|name| (name, "1")))
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?
        .lines()
        .map(str::parse)
        .collect::<std::result::Result<_, _>>()?)
}

/// A row for each site and year. A site that is short begins with years that have no counts, which unmarked skips.
fn table(sites: &[Site]) -> String {
    let (years, mut text) =
        (sites.iter().map(|site| site.sequence.len()).max().unwrap_or(0), String::new());
    for (number, site) in sites.iter().enumerate() {
        for year in 0..years {
            let own = (year + site.sequence.len()).checked_sub(years);
            let count = |visit: usize| {
                own.and_then(|own| site.sequence[own][visit])
                    .map_or("NA".into(), |count| count.to_string())
            };
            let inputs = Sequence::<Vec<Option<u64>>>::inputs(site)[own.unwrap_or(0)]
                .iter()
                .map(f64::to_string);
            text += &format!(
                "{number},{}\n",
                Vec::from_iter((0..site.sequence[0].len()).map(count).chain(inputs)).join(",")
            );
        }
    }
    text
}

fn check(what: &str, ours: f64, theirs: f64, allowed: f64) -> Result<()> {
    if (ours - theirs).abs() <= allowed {
        Ok(())
    } else {
        Err(format!("{what}: ours is {ours}, and theirs {theirs}").into())
    }
}

fn row(job: &str, ours: f64, peer: &str, theirs: f64) {
    println!("| {job} | {ours:.2} | {peer} | {theirs:.1} | {:.0}x |", theirs / ours);
}

fn main() -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(1).build_global()?;
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [python, r, folder @ ..] = &arguments[..] else {
        return Err("usage: counts PYTHON RSCRIPT [FOLDER]".into());
    };
    let file = |name: &str| folder.first().map(|folder| format!("{folder}/{name}.csv"));
    println!("\n| Hidden counts | hpoca, s | Peer | Its time, s | Ratio |\n|---|---|---|---|---|");

    let (sites, visits) = match file("woodpecker-counts").zip(file("woodpecker-sites")) {
        Some((counts, sites)) => woodpeckers::read(&counts, &sites)?,
        None => woodpeckers::simulate()?,
    };
    let (before, _) = timed(2, || fit(&woodpeckers::woodpeckers(visits)?, &sites))?;
    let theirs = peer(r, "counts.R", (&["woodpeckers"], table(&sites)), &[visits as f64, 40.0])?;
    let (after, (model, estimates)) = timed(2, || fit(&woodpeckers::woodpeckers(visits)?, &sites))?;
    check("the woodpeckers' likelihood", model.assess(&sites)?.log_likelihood, theirs[1], 1e-3)?;
    for (name, theirs) in woodpeckers::NAMES.iter().zip(&theirs[2..]) {
        check(
            name,
            estimates.get(name).and_then(|own| own.standard_error).ok_or(*name)?,
            *theirs,
            0.02 * theirs,
        )?;
    }
    row("woodpeckers: fit and errors", before.min(after), "unmarked at K = 40", theirs[0]);

    let survey = file("simulated-survey")
        .map_or_else(|| Ok(population::simulate()?), |path| population::read(&path))?;
    let (ours, (model, _)) =
        timed(3, || fit(&population::population(survey.visits)?, &survey.sites))?;
    let values = population::NAMES.iter().filter_map(|name| model.named(name));
    let rest = Vec::from_iter([survey.visits as f64, 229.0].into_iter().chain(values));
    let theirs = peer(r, "counts.R", (&["survey"], table(&survey.sites)), &rest)?;
    check(
        "the likelihood of four sites",
        model.assess(&survey.sites[..4])?.log_likelihood,
        theirs[1],
        1e-6,
    )?;
    row("survey: fit and errors", ours, "one likelihood of unmarked at K = 229", theirs[0]);

    let cases = file("rotavirus")
        .map_or_else(|| Ok(epidemic::simulate(416, 300.0)?), |path| epidemic::read(&path))?;
    let weeks = epidemic::Weeks::new(&cases)?;
    let (whole, (model, _)) =
        timed(1, || fit(&epidemic::model::rotavirus(weeks.first, 1e-12)?, &[&weeks.cases]))?;
    let (ours, score) = timed(5, || model.log_likelihood(&weeks.cases))?;
    let job = json!({"cases": cases, "values": epidemic::NAMES.map(|name| model.named(name)), "seconds": ours});
    let theirs = peer(python, "rotavirus.py", (&[], job.to_string()), &[])?;
    check("the epidemic's likelihood", score, theirs[1], 1e-6)?;
    row("rotavirus: one likelihood", ours, "numpy", theirs[0]);
    println!("\nThe whole rotavirus fit, with errors, takes {whole:.1} s.");
    let [seconds, particles, mean, deviation] = theirs[2..] else {
        return Err("the peer left out a number".into());
    };
    println!(
        "In {seconds:.2} s pypomp takes {particles} particles. Its score is off by {:.2} on average, with a deviation of {deviation:.2}.",
        mean - score
    );
    Ok(())
}
