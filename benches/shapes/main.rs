//! hpoca against the processor and against itself: other shapes of data, threads and scalars.
//!
//! `MIXED_DATA` may give the absolute path of a data file of mixed lengths with a symbol in each
//! character. Memory is read from Linux's `/proc`.

#[path = "../jobs/mod.rs"]
mod jobs;
mod peak;

use std::fs;
use std::hint::black_box;

use hpoca::prelude::*;
use hpoca::{DataFormat, Kind, Result, Scaled, Split};

use jobs::{Job, SIZES, milliseconds, on_threads, peak_memory, side_by_side};

fn alone(job: &Job, iterations: usize) -> Result<f64> {
    on_threads(1, || job.iteration::<Scaled>(iterations))
}

fn per_cell(job: &Job, iterations: usize) -> Result<f64> {
    let cells: usize = job.data.iter().flat_map(|sequence| peak::levels(sequence.len())).sum();
    Ok(alone(job, iterations)? / cells as f64)
}

/// The cost of a band cell, over that in job A with as many states.
fn cell_cost(job: &Job) -> Result<f64> {
    let like_a = Job::new(("A", Kind::Hpoca, job.model.states(), 30_000, 14))?;
    side_by_side(4, || per_cell(job, 3), || per_cell(&like_a, 3))
}

/// A 6-state zero-final model on a file with a symbol in each character.
fn from_file(path: &std::ffi::OsStr) -> Result<Job> {
    let tokens =
        DataFormat { split: Split::Chars, ..DataFormat::default() }.read(fs::File::open(path)?)?;
    let alphabet = tokens.alphabet()?;
    let data = tokens.symbols(&alphabet)?.into_iter().map(|s| s.into_iter().flatten().collect());
    let model = H1mm::random(6, &alphabet, 0)?.machine().clone();
    Ok(Job { name: "`MIXED_DATA`", model, data: data.collect() })
}

/// The whole band of a sequence that is too long to keep it.
fn checkpoints() -> Result<()> {
    let per_cell = |length: usize| {
        let Job { model, data, .. } = Job::new(("long", Kind::H1mm, 4, 1, length))?;
        let time = on_threads(1, || {
            milliseconds(|| _ = black_box(model.evaluator().windows(false).expected_counts(&data)))
        });
        Ok(time / peak::levels(length).sum::<usize>() as f64)
    };
    let peak = peak_memory(|| per_cell(20_000))?;
    println!("| the whole band of 20,000 symbols of `h1mm`, peak MB of an E-step | {peak:.0} |");
    let cost = side_by_side(2, || per_cell(20_000), || per_cell(2_500))?;
    println!("| its cell, over one of 2,500 symbols, whose trellis is stored | {cost:.2} |");
    Ok(())
}

fn main() -> Result<()> {
    println!("\n| Measure | Figure |\n|---|---|");
    // First, while the process is small.
    checkpoints()?;
    println!("| the multiply-add peak, GFLOP/s | {:.0} |", peak::peak() / 1e6);
    for size @ (name, _, states, count, length) in [SIZES[0], SIZES[1]] {
        let (job, work) = (Job::new(size)?, count as f64 * peak::operations(states, length));
        let share = side_by_side(12, || Ok(work / peak::peak()), || alone(&job, 5))?;
        println!("| {name}, share of the multiply-add peak | {:.0}% |", 100.0 * share);
    }
    let a = Job::new(SIZES[0])?;
    let threads =
        side_by_side(12, || alone(&a, 5), || on_threads(2, || a.iteration::<Scaled>(10)))?;
    println!("| A, one thread over two | {threads:.2} |");
    let guard = side_by_side(12, || alone(&a, 5), || on_threads(1, || a.iteration::<f64>(5)))?;
    println!("| A, `Scaled` over `f64` | {guard:.2} |");
    let long = Job::new(("long", Kind::H1mm, 4, 1, 5_000))?;
    println!("| a cell of one 5,000-symbol `h1mm` sequence, over A's | {:.2} |", cell_cost(&long)?);

    let mut aged = vec![a];
    if let Some(path) = std::env::var_os("MIXED_DATA") {
        let mixed = from_file(&path)?;
        println!(
            "| a cell of {}, with the conditional M-step, over A's | {:.2} |",
            mixed.name,
            cell_cost(&mixed)?
        );
        aged.push(mixed);
    }
    for job in aged {
        let fit = Fit::new().accelerate(false).tolerance(0.0).iterations(498);
        let late =
            Job { model: fit.refine(&job.model, &job.data)?.model, data: job.data.clone(), ..job };
        let slowdown = side_by_side(8, || alone(&late, 1), || alone(&job, 1))?;
        println!("| {}, iteration 500 over the first timed | {slowdown:.2} |", job.name);
    }
    Ok(())
}
