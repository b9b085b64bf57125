//! What each feature costs, beside a simpler one or a loop written by hand. Arguments choose groups by name.

#[cfg(feature = "cli")]
mod command;
#[path = "../jobs/mod.rs"]
mod jobs;
mod plain;

use std::hint::black_box;

use hpoca::nalgebra::{DMatrix, DVector};
use hpoca::prelude::*;
use hpoca::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use hpoca::{Formula, Kind, Law, MultivariateGaussian, Observation, Path, Queue, Result};

use jobs::{Job, SIZES, iteration, milliseconds, on_threads, samples, sticky};
use plain::Plain;

/// Prints a time, and that over another.
fn row(what: &str, unit: &str, time: f64, (other, beside): (&str, f64)) {
    println!("| {what} | {time:.2} {unit} | {:.2}x {other} |", time / beside);
}

fn time<R>(mut work: impl FnMut() -> Result<R>) -> Result<f64> {
    work()?;
    Ok(milliseconds(|| _ = black_box(work())))
}

const QUERIES: [&str; 4] = ["score", "Viterbi", "posterior", "update"];

/// The nanoseconds a step of each of the [`QUERIES`].
fn queries<M: Model>(model: &M, data: &[Vec<Observation<M>>]) -> Result<[f64; 4]> {
    let posteriors = || data.iter().try_for_each(|own| model.state_posterior(own).map(drop));
    let times = [
        time(|| model.score_all(data))?,
        time(|| model.viterbi_all(data))?,
        time(posteriors)?,
        iteration(model, data, 5)?,
    ];
    Ok(times.map(|time| time * 1e6 / data.iter().map(Vec::len).sum::<usize>() as f64))
}

fn rows(what: &str, times: [f64; 4], (other, beside): (&str, [f64; 4])) {
    for ((query, time), beside) in QUERIES.iter().zip(times).zip(beside) {
        row(&format!("{what}: {query}"), "ns a step", time, (other, beside));
    }
}

fn symbols(count: usize) -> Result<Alphabet> {
    Alphabet::new((0..count).map(|symbol| symbol.to_string()))
}

fn emissions() -> Result<()> {
    for (states, count, length) in [(2, 1, 1_000_000), (4, 1, 1_000_000), (6, 300, 700)] {
        let each = |value: fn(f64) -> f64| Vec::from_iter((0..states).map(|q| value(q as f64)));
        let table = Hmm::random(states, &symbols(8)?, 0)?.emission().clone();
        let (plain, counts, measured) = (
            sticky(0.2, table)?,
            sticky(0.2, Poisson::new(each(|state| 3.0 + 6.0 * state))?)?,
            sticky(0.2, Gaussian::new(each(|state| 2.0 * state), each(|state| 1.0 + state))?)?,
        );
        let base = ("symbols", queries(&plain, &samples(&plain, length, count)?)?);
        let name = |kind: &str| format!("{states} states, {count} x {length} {kind}");
        rows(&name("counts"), queries(&counts, &samples(&counts, length, count)?)?, base);
        let times = queries(&measured, &samples(&measured, length, count)?)?;
        rows(&name("measurements"), times, base);
    }
    Ok(())
}

fn vectors() -> Result<()> {
    let means = DMatrix::from_fn(4, 8, |state, at| 3.0 * ((7 * state + 3 * at) as f64).sin());
    let covariance = DMatrix::from_fn(8, 8, |i, j| 0.5f64.powi(i.abs_diff(j) as i32));
    let model = sticky(0.2, MultivariateGaussian::new(&means, &vec![covariance; 4])?)?;
    let (mut data, rng) = (samples(&model, 1000, 100)?, &mut ChaCha8Rng::seed_from_u64(0));
    let (whole, residuals) = (queries(&model, &data)?, time(|| model.residuals(&data, 0))?);
    row("8-vectors: residuals", "ns a step", 10.0 * residuals, ("a score", whole[0]));
    data.iter_mut()
        .flatten()
        .flatten()
        .filter(|_| rng.random_bool(0.15))
        .for_each(|cell| *cell = f64::NAN);
    rows(
        "8-vectors with 15% of their cells missing",
        queries(&model, &data)?,
        ("whole ones", whole),
    );
    Ok(())
}

fn long() -> Result<()> {
    let Job { model, data, .. } = Job::new(SIZES[3])?;
    let (cut, alone) =
        (Vec::from_iter(data[0].chunks(1000).map(Vec::from)), queries(&model, &data)?);
    rows("4 states, one long sequence", alone, ("1,000 short ones", queries(&model, &cut)?));
    rows("the same on two threads", on_threads(2, || queries(&model, &data))?, ("one", alone));
    for leaving in [1e-2, 1e-4] {
        let model = sticky(leaving, model.emission().clone())?;
        let times = queries(&model, &samples(&model, data[0].len(), 1)?)?;
        rows(&format!("states that last {} steps", 1.0 / leaving), times, ("brisk ones", alone));
    }
    Ok(())
}

fn push<M: Model>(what: &str, model: &M) -> Result<()> {
    let data = samples(model, 50_000, 1)?.remove(0);
    let follow = || {
        let mut filter = model.filter()?;
        data.iter().try_for_each(|value| filter.push(value.clone()))
    };
    let step = |time: f64| time * 1e6 / data.len() as f64;
    let batch = step(time(|| model.log_joint(&data))?);
    row(&format!("a push, {what}"), "ns", step(time(follow)?), ("a step of a score", batch));
    Ok(())
}

fn filter() -> Result<()> {
    push("4-state HMM", &Hmm::random(4, &symbols(8)?, 0)?)?;
    push("30-state HMM", &Hmm::random(30, &symbols(8)?, 0)?)?;
    push("3-state Gaussian HMM", &sticky(0.1, Gaussian::new([0.0, 1.0, 3.0], [1.0; 3])?)?)?;
    let moves = [(Move::Up, 0.3), (Move::Down, 0.45), (Move::Stay, 0.25)];
    let mut builder = Hpoca::builder();
    for (from, (to, (step, chance))) in
        (0..3).flat_map(|from| (0..3).zip(moves).map(move |to| (from, to)))
    {
        let at_zero = if step == Move::Down { Move::Stay } else { step };
        builder = builder.edge(from, When::Positive, step, to, chance);
        builder = builder.edge(from, When::Zero, at_zero, to, chance);
    }
    let noisy = DMatrix::from_fn(3, 3, |state, symbol| if state == symbol { 0.9 } else { 0.05 });
    push("a stable counter", &builder.build(Categorical::new(symbols(3)?, &noisy)?)?)?;
    let (queue, gauge) =
        (|| Queue::builder(4.8, 1.0).servers(6), || Law::normal(Formula::counter(), 2.0));
    push("a queue with room for 20", &queue().capacity(20).build(gauge())?)?;
    push("a queue with no capacity", &queue().build(gauge())?)
}

fn call() -> Result<()> {
    for states in [4, 9] {
        let model = Hmm::random(states, &symbols(8)?, 0)?;
        let (data, prepared) = (samples(&model, 14, 10_000)?, model.prepare());
        let (mut plain, call) = (Plain::dense(&model), |time: f64| time * 1e6 / 10_000.0);
        let by_hand = call(time(|| Ok(data.iter().map(|own| plain.score(own)).sum::<f64>()))?);
        let scores =
            time(|| data.iter().map(|own| prepared.log_likelihood(own)).sum::<Result<f64>>())?;
        let name = format!("one call on 14 steps, {states} states");
        row(&format!("{name}: score"), "ns", call(scores), ("a plain loop", by_hand));
        let paths = time(|| data.iter().try_for_each(|own| prepared.viterbi(own).map(drop)))?;
        row(&format!("{name}: Viterbi"), "ns", call(paths), ("its score", call(scores)));
    }
    Ok(())
}

fn banded() -> Result<()> {
    for states in [200, 1000] {
        let step = |from: usize, to: usize| match to.wrapping_sub(from) {
            0 if to == states - 1 => 1.0,
            0 => 0.8,
            1 => 0.2,
            _ => 0.0,
        };
        let (first, steps) = (
            DVector::from_fn(states, |q, _| f64::from(q == 0)),
            DMatrix::from_fn(states, states, step),
        );
        let model = |seed: u64| {
            Hmm::new(&first, &steps, Hmm::random(states, &symbols(8)?, seed)?.emission().clone())
        };
        let (model, other) = (model(0)?, model(1)?);
        let data = samples(&model, 5 * states, 8)?;
        let (mut plain, prepared) = (Plain::banded(&model, 2), model.prepare());
        let step = |time: f64| time * 1e6 / (5 * states) as f64;
        let by_hand = ("a banded loop", step(time(|| Ok(plain.score(&data[0])))?));
        let name = |what: &str| format!("{states} states from left to right: {what}");
        row(&name("score"), "ns a step", step(time(|| prepared.log_joint(&data[0]))?), by_hand);
        row(&name("Viterbi"), "ns a step", step(time(|| prepared.viterbi(&data[0]))?), by_hand);
        let update = step(iteration(&model, &data, 2)?) / 8.0;
        row(&name("update"), "ns a step", update, by_hand);
        let fit = Fit::new().accelerate(false).iterations(3);
        let early = step(time(|| fit.refine(&other, &data))?) / 32.0;
        row(
            &name("each of the first four E-steps, from a wrong model"),
            "ns a step",
            early,
            ("a later update", update),
        );
        let exact =
            step(time(|| model.evaluator().vector_pass(false).expected_counts(&data))?) / 8.0;
        row(&name("an E-step on the exact rung"), "ns a step", exact, ("an update", update));
    }
    Ok(())
}

fn counter() -> Result<()> {
    let Job { model, data, .. } = Job::new(SIZES[0])?;
    let (score, viterbi) = (time(|| model.score_all(&data))?, time(|| model.viterbi_all(&data))?);
    row("a 4-state counter: Viterbi", "ms", viterbi, ("a score", score));
    let (prepared, some) = (model.prepare(), &data[..3000]);
    let one = time(|| some.iter().try_for_each(|own| prepared.viterbi(own).map(drop)))?;
    let best = time(|| some.iter().try_for_each(|own| prepared.best_paths(own, 1).map(drop)))?;
    row("the best one path", "ms", best, ("Viterbi", one));
    let paths: Vec<Path> = model.viterbi_all(&data)?.into_iter().flatten().collect();
    let known = time(|| Fit::new().supervised(&model, &data, &paths))?;
    row("a supervised fit", "ms", known, ("an E-step", time(|| prepared.expected_counts(&data))?));
    Ok(())
}

fn updates() -> Result<()> {
    let Job { model, data, .. } = Job::new(SIZES[0])?;
    let base = ("that of distinct sequences over 8 symbols", iteration(&model, &data, 5)?);
    let repeated = Vec::from_iter(data[..300].iter().cycle().take(data.len()).cloned());
    row("an update, where 99% are duplicates", "ms", iteration(&model, &repeated, 5)?, base);
    for count in [3, 4] {
        let model = Hpoca::random(4, &symbols(count)?, 0)?;
        let update = iteration(&model, &samples(&model, 14, data.len())?, 5)?;
        row(&format!("an update over {count} symbols"), "ms", update, base);
    }
    let poca = Poca::random(4, &symbols(8)?, 0)?.with_final_counter(hpoca::FinalCounter::Any);
    row("an update of a `Poca`", "ms", iteration(&poca, &data, 5)?, base);
    let few = Job::new(("", Kind::Hmm, 9, 30_000, 14))?;
    let words = Hmm::random(9, &symbols(20_000)?, 0)?;
    let update = iteration(&words, &samples(&words, 14, 30_000)?, 5)?;
    row(
        "an update over 20,000 words",
        "ms",
        update,
        ("8 symbols", iteration(&few.model, &few.data, 5)?),
    );
    Ok(())
}

type Group = (&'static str, fn() -> Result<()>);

const GROUPS: &[Group] = &[
    ("emissions", emissions),
    ("vectors", vectors),
    ("long", long),
    ("filter", filter),
    ("call", call),
    ("banded", banded),
    ("counter", counter),
    ("updates", updates),
    #[cfg(feature = "cli")]
    ("command", command::command),
];

fn main() -> Result<()> {
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|own| !own.starts_with('-')).collect();
    println!("| Work | Time | Ratio |\n|---|---|---|");
    let mut groups =
        GROUPS.iter().filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()));
    on_threads(1, || groups.try_for_each(|(_, run)| run()))
}
