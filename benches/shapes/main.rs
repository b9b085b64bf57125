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

use jobs::{Job, SIZES, milliseconds, on_threads};

/// The ratio of the least of each of two measurements that take turns.
fn side_by_side(
    turns: usize,
    a: impl Fn() -> Result<f64>,
    b: impl Fn() -> Result<f64>,
) -> Result<f64> {
    let (mut first, mut second) = (f64::INFINITY, f64::INFINITY);
    for _ in 0..turns {
        (first, second) = (first.min(a()?), second.min(b()?));
    }
    Ok(first / second)
}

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

/// The process's peak resident megabytes during `work`.
fn peak_memory(work: impl FnOnce() -> Result<f64>) -> Result<f64> {
    fs::write("/proc/self/clear_refs", "5")?;
    work()?;
    let status = fs::read_to_string("/proc/self/status")?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(kilobytes
        .and_then(|text| text.parse::<f64>().ok())
        .map_or(f64::NAN, |size| size * 1024.0 / 1e6))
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

fn long_sequences() -> Result<()> {
    let of_length = |length| Job::new(("long", Kind::H1mm, 4, 1, length));
    let (long, fitting) = (of_length(20_000)?, of_length(2_500)?);
    println!(
        "| 20,000 symbols of `h1mm`, peak MB of an iteration | {:.0} |",
        peak_memory(|| alone(&long, 1))?
    );
    let cost = side_by_side(2, || per_cell(&long, 1), || per_cell(&fitting, 5))?;
    println!("| its cell, over one of 2,500 symbols, whose trellis is stored | {cost:.2} |");

    let model = long.model.with_max_counter(MaxCounter::At(32))?;
    let capped = |length| Ok::<_, hpoca::Error>(model.sample(length, 1, 0)?.remove(0).observations);
    let (short, long) = (capped(100_000)?, capped(1_000_000)?);
    let pass = |data: &Vec<usize>| {
        let work =
            || _ = black_box((model.evaluator().expected_counts(&[data]), model.viterbi(data)));
        Ok(milliseconds(work))
    };
    let (low, high) = (peak_memory(|| pass(&short))?, peak_memory(|| pass(&long))?);
    let growth = side_by_side(1, || pass(&long), || pass(&short))?;
    println!(
        "| `max_counter` 32, E-step and Viterbi: 1,000,000 symbols over 100,000 | {growth:.1} |"
    );
    println!("| their peak MB | {high:.0} and {low:.0} |");
    Ok(())
}

fn main() -> Result<()> {
    println!("\n| Measure | Figure |\n|---|---|");
    // First, while the process is small.
    long_sequences()?;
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
