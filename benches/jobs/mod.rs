//! The jobs that speed is measured on.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::fs;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use hpoca::nalgebra::{DMatrix, DVector};
use hpoca::prelude::*;
use hpoca::{Emission, Kind, Machine, Observation, Result, Scalar};

/// A random model over 8 symbols, and its own samples.
pub struct Job {
    pub name: &'static str,
    pub model: Machine,
    pub data: Vec<Vec<usize>>,
}

/// The name, the kind, the states, the sequences and their length.
pub type Size = (&'static str, Kind, usize, usize, usize);

pub const SIZES: [Size; 6] = [
    ("A", Kind::Hpoca, 4, 30_000, 14),
    ("B", Kind::Hpoca, 8, 30_000, 14),
    ("C", Kind::Hmm, 9, 30_000, 14),
    ("D", Kind::Hmm, 4, 1, 1_000_000),
    ("E", Kind::Hmm, 16, 100, 2_000),
    ("F", Kind::Hmm, 64, 100, 1_000),
];

impl Job {
    pub fn new((name, kind, states, count, length): Size) -> Result<Self> {
        let emission = Categorical::uniform(Alphabet::chars("abcdefgh")?, states)?;
        let model = Machine::uniform(kind, emission)?.randomised(0)?;
        Ok(Job { name, data: samples(&model, length, count)?, model })
    }

    /// The time of each of `count` plain EM iterations.
    pub fn iterations<S: Scalar>(&self, count: usize) -> Result<Vec<Duration>> {
        iterations(Fit::new().using::<S>(), &self.model, &self.data, count)
    }

    /// The milliseconds of the quickest of them.
    pub fn iteration<S: Scalar>(&self, count: usize) -> Result<f64> {
        self.iterations::<S>(count).map(quickest)
    }
}

/// An HMM that leaves each state with this chance.
pub fn sticky<E: Emission>(leaving: f64, emission: E) -> Result<Hmm<E>> {
    let states = emission.states();
    let step = |from, to| if from == to { 1.0 - leaving } else { leaving / (states - 1) as f64 };
    let initial = DVector::repeat(states, 1.0 / states as f64);
    Hmm::new(&initial, &DMatrix::from_fn(states, states, step), emission)
}

pub fn samples<M: Model>(
    model: &M,
    length: usize,
    count: usize,
) -> Result<Vec<Vec<Observation<M>>>> {
    Ok(model.sample(length, count, 1)?.into_iter().map(|own| own.observations).collect())
}

/// The time of each of `count` plain EM iterations, E-step and M-step, within one fit.
fn iterations<M: Model, S: Scalar>(
    fit: Fit<S>,
    model: &M,
    data: &[Vec<Observation<M>>],
    count: usize,
) -> Result<Vec<Duration>> {
    let (fit, mut ticks) = (fit.accelerate(false).tolerance(0.0), Vec::new());
    // The first tick also follows the fit's set-up, so the clock starts there.
    fit.iterations(usize::MAX).refine_with(model, data, |_| {
        ticks.push(Instant::now());
        if ticks.len() > count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(ticks.windows(2).map(|pair| pair[1] - pair[0]).collect())
}

fn quickest(times: Vec<Duration>) -> f64 {
    times.iter().min().map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

/// The milliseconds of the quickest of `count` plain EM iterations.
pub fn iteration<M: Model>(model: &M, data: &[Vec<Observation<M>>], count: usize) -> Result<f64> {
    iterations(Fit::new(), model, data, count).map(quickest)
}

/// The least of up to five runs; slow work gets fewer.
pub fn milliseconds(mut work: impl FnMut()) -> f64 {
    let mut times: Vec<f64> = Vec::new();
    while times.len() < 5 && times.iter().sum::<f64>() < 2000.0 {
        let start = Instant::now();
        work();
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.into_iter().fold(f64::INFINITY, f64::min)
}

/// Runs `work` on a pool of this many threads.
pub fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.expect("a thread can be started").install(work)
}

/// The ratio of the least of each of two measurements that take turns.
pub fn side_by_side(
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

/// The process's peak resident megabytes during `work`.
pub fn peak_memory(work: impl FnOnce() -> Result<f64>) -> Result<f64> {
    fs::write("/proc/self/clear_refs", "5")?;
    work()?;
    let status = fs::read_to_string("/proc/self/status")?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(kilobytes
        .and_then(|text| text.parse::<f64>().ok())
        .map_or(f64::NAN, |size| size * 1024.0 / 1e6))
}
