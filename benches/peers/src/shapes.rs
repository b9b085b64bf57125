//! hpoca against the processor and against itself: other shapes of data, threads and scalars.

use anyhow::Result;
use hpoca::prelude::*;
use hpoca::{DataFormat, Kind, Machine, Scaled, Split};

use crate::jobs::{Job, SIZES, on_threads};
use crate::{iteration, least, peak};

/// The least of each of two measurements that take turns.
fn side_by_side(a: impl Fn() -> Result<f64>, b: impl Fn() -> Result<f64>) -> Result<f64> {
    let (mut first, mut second) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..5 {
        (first, second) = (first.min(a()?), second.min(b()?));
    }
    Ok(first / second)
}

fn alone(job: &Job) -> Result<f64> {
    on_threads(1, || iteration::<Scaled>(job))
}

/// The cost of a band cell, over that in job A with as many states.
fn cell_cost(job: &Job) -> Result<f64> {
    let per_cell = |job: &Job| {
        let cells: usize = job.data.iter().flat_map(|sequence| peak::levels(sequence.len())).sum();
        Ok(alone(job)? / cells as f64)
    };
    let like_a = Job::new(("A", Kind::Hpoca, job.model.states(), 30_000, 14))?;
    side_by_side(|| per_cell(job), || per_cell(&like_a))
}

/// A 6-state zero-final model on a file with a symbol in each character.
fn from_file(path: &std::ffi::OsStr) -> Result<Job> {
    let tokens = DataFormat { split: Split::Chars, ..DataFormat::default() }
        .read(std::fs::File::open(path)?)?;
    let alphabet = tokens.alphabet()?;
    let data =
        tokens.symbols(&alphabet)?.into_iter().map(|s| s.into_iter().flatten().collect()).collect();
    let model: Machine = H1mm::random(6, &alphabet, 0)?.machine().clone();
    Ok(Job { name: "file", model, data })
}

pub fn run() -> Result<()> {
    println!("\n| Measure | Figure |\n|---|---|");
    for size @ (name, _, states, count, length) in [SIZES[0], SIZES[1]] {
        let (job, work) = (Job::new(size)?, count as f64 * peak::operations(states, length));
        let share = side_by_side(|| Ok(work / peak::peak()), || alone(&job))?;
        println!("| {name}, share of the multiply-add peak | {:.0}% |", 100.0 * share);
    }
    let a = Job::new(SIZES[0])?;
    let threads = side_by_side(|| alone(&a), || on_threads(2, || iteration::<Scaled>(&a)))?;
    println!("| A, one thread over two | {threads:.2} |");
    let guard = side_by_side(|| alone(&a), || on_threads(1, || iteration::<f64>(&a)))?;
    println!("| A, `Scaled` over `f64` | {guard:.2} |");
    let long = Job::new(("long", Kind::H1mm, 4, 1, 5_000))?;
    println!("| a cell of one 5,000-symbol `h1mm` sequence, over A's | {:.2} |", cell_cost(&long)?);

    let mut aged = vec![a];
    if let Some(path) = std::env::var_os("MIXED_DATA") {
        let mixed = from_file(&path)?;
        println!(
            "| a cell of `MIXED_DATA`, conditional M-step included, over A's | {:.2} |",
            cell_cost(&mixed)?
        );
        aged.push(mixed);
    }
    for job in aged {
        let fit = Fit::new().accelerate(false).tolerance(0.0).iterations(499);
        let late =
            Job { model: fit.refine(&job.model, &job.data)?.model, data: job.data.clone(), ..job };
        let first = |job: &Job| Ok(least(&on_threads(1, || job.iterations::<Scaled>(1))?));
        println!(
            "| {}, iteration 500 over the first | {:.2} |",
            job.name,
            side_by_side(|| first(&late), || first(&job))?
        );
    }
    Ok(())
}
