//! Models with jumps against a far wider truncation. `JUMP_SEEDS=0..2000 cargo test --release jumps` runs more of them.

mod cases;
mod oracle;

use cases::Case;
use hpoca::prelude::*;
use hpoca::{Annotated, Error, InstructionSet, Limits, Log, Sequence};
use oracle::log_sum;
use rayon::prelude::*;

fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("JUMP_SEEDS") else { return 0..count };
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

/// Small counts and, where the oracle needs no convolution, counts that are past the low ones. Each has the oracle's top.
fn size(seed: u64) -> (f64, usize) {
    match (seed / 6 % 3, seed % 6) {
        (0, 1 | 2) => (4.0, 600),
        (0, _) => (4.0, 120),
        (1, 1 | 2) => (20.0, 900),
        (1, _) => (25.0, 260),
        (_, 0) => (70.0, 560),
        (_, 1 | 2) => (60.0, 1500),
        _ => (200.0, 1100),
    }
}

#[test]
fn the_bound_is_never_under_what_was_left_out() {
    let check = |seed: u64| {
        let (scale, top) = size(seed);
        let (case, rounding) = (Case::new(seed, scale), 2e-11);
        let (Case { model, sequence, tolerance, .. }, dense) = (&case, case.dense(scale, top));
        let forward = dense.forward(false);
        let total = |time: usize| log_sum(forward[time].iter().flatten().copied());
        let (truth, found) = (total(forward.len() - 1), model.log_joint(sequence).unwrap());
        if truth == f64::NEG_INFINITY {
            assert_eq!(found, truth, "seed {seed}");
            assert!(
                matches!(model.viterbi(sequence), Err(Error::Impossible { .. })),
                "seed {seed}"
            );
            return 0.0;
        }
        let bound = model.evaluator().left_out(sequence).unwrap();
        assert!(
            bound <= *tolerance && (-rounding..=bound + rounding).contains(&(truth - found)),
            "seed {seed}: {truth} {found} {bound}"
        );

        for (found, truth) in
            model.counter_posterior(sequence).unwrap().iter().zip(dense.posteriors(&forward))
        {
            let errors = truth
                .iter()
                .enumerate()
                .map(|(level, truth)| (found.get(level).unwrap_or(&0.0) - truth).abs());
            assert!(errors.fold(0.0, f64::max) <= 2.0 * bound + rounding, "seed {seed}");
        }
        let (path, best) = (
            model.viterbi(sequence).unwrap(),
            dense.forward(true).pop().unwrap().concat().into_iter().fold(f64::MIN, f64::max),
        );
        let scored = model.evaluator().log_path_probability(sequence, &path).unwrap();
        assert!(
            (path.log_probability - best).abs() < 1e-9 && (scored - best).abs() < 1e-9,
            "seed {seed}"
        );

        let mut filter = model.filter().unwrap();
        for (time, item) in sequence.sequence.iter().enumerate() {
            let known = Sequence::<cases::Counts>::known(sequence)
                .iter()
                .filter(|own| own.0 == time)
                .map(|own| own.1.clone());
            filter.push_with(item.clone(), &[], &Vec::from_iter(known)).unwrap();
            let missed = total(time) - filter.log_probability();
            assert!(
                filter.left_out() <= *tolerance
                    && (-1e-9..=filter.left_out() + rounding).contains(&missed),
                "seed {seed}, time {time}: {missed}"
            );
        }
        truth - found
    };
    let missed: Vec<f64> = seeds(54).into_par_iter().map(check).collect();
    // The loose tolerances do leave something out.
    assert!(missed.iter().filter(|&&own| own > 1e-9).count() > missed.len() / 12);
}

#[test]
fn gradients_match_differences() {
    seeds(36).into_par_iter().for_each(|seed| {
        let mut cases = (seed..)
            .step_by(1002)
            .map(|seed| Case::new(seed, [5.0, 60.0, 700.0][seed as usize / 6 % 3]));
        let Case { model, sequence, .. } = cases
            .find(|case| {
                case.tolerance < 1e-9 && case.model.log_joint(&case.sequence).unwrap().is_finite()
            })
            .unwrap();
        let counts = model.evaluator().expected_counts(&[&sequence]).unwrap();
        assert!((counts.log_joint() - model.log_joint(&sequence).unwrap()).abs() < 1e-9);
        for (name, value) in model.named_values() {
            let moved = |step: f64| {
                let value = if ["w", "p"].contains(&name) {
                    value / (value + (1.0 - value) * (-step).exp())
                } else {
                    value * step.exp()
                };
                model.with_named([(name, value)]).unwrap().log_joint(&sequence).unwrap()
            };
            let (found, expected) =
                (counts.gradient(name).unwrap(), (moved(1e-5) - moved(-1e-5)) / 2e-5);
            assert!(
                (found - expected).abs() < 1e-5 * (1.0 + expected.abs()),
                "seed {seed}, {name}: {found} {expected}"
            );
        }
        let steps: f64 = model
            .parameters()
            .filter_map(|(parameter, _)| counts.get(parameter))
            .map(|count| hpoca::Scalar::value(&count))
            .sum();
        assert!(
            (steps - if model.states() == 1 { 1.0 } else { sequence.sequence.len() as f64 }).abs()
                < 1e-9,
            "seed {seed}"
        );
    });
}

#[test]
fn scalars_instruction_sets_and_checkpoints_agree() {
    for seed in 12..18 {
        let Case { model, sequence, .. } = Case::new(seed, 300.0);
        let (score, posterior) =
            (model.log_joint(&sequence).unwrap(), model.counter_posterior(&sequence));
        let is_near = |own: f64| own == score || (own - score).abs() < 1e-10;
        assert!(is_near(model.using::<Log>().log_joint(&sequence).unwrap()));
        assert!(model.using::<f64>().log_joint(&sequence).map_or(score < -600.0, is_near));
        for set in InstructionSet::available() {
            assert!(is_near(
                model.evaluator().instruction_set(set).unwrap().log_joint(&sequence).unwrap()
            ));
        }
        let means =
            |rows: Vec<Vec<f64>>| {
                Vec::from_iter(rows.iter().map(|row| {
                    row.iter().zip(0..).map(|(p, level)| p * f64::from(level)).sum::<f64>()
                }))
            };
        if let (Ok(own), Ok(other)) = (posterior, model.using::<Log>().counter_posterior(&sequence))
        {
            assert!(means(own).iter().zip(means(other)).all(|(a, b)| (a - b).abs() < 1e-7));
        }
    }
    // Under this limit the columns of a long sequence are computed again on the way back.
    let model = (0..)
        .map(|seed| Case::new(6 * seed, 8.0))
        .find(|case| case.tolerance < 1e-9)
        .unwrap()
        .model;
    let long = Annotated::new(model.sample(1500, 1, 0).unwrap().remove(0).observations);
    let tight = model.evaluator().limits(Limits { memory: 1 << 20, ..Limits::default() });
    let gradient =
        |own: &hpoca::Evaluator<_>| own.expected_counts(&[&long]).unwrap().gradient("w").unwrap();
    assert!((gradient(&tight) - gradient(&model.evaluator())).abs() < 1e-9);
    assert_eq!(tight.viterbi(&long).unwrap(), model.viterbi(&long).unwrap());
}

#[test]
fn sampled_paths_follow_the_posterior_and_the_best_are_ranked() {
    for seed in [6, 7, 9] {
        let Case { model, sequence, .. } = Case::new(seed, 10.0);
        let (paths, beliefs) = (
            model.evaluator().sample_paths(&sequence, 400, 0).unwrap(),
            model.smooth(&sequence).unwrap(),
        );
        for (time, belief) in beliefs.iter().enumerate() {
            let mean = belief.mean_counter();
            let variance: f64 = belief
                .counters
                .iter()
                .zip(0..)
                .map(|(p, level)| p * (f64::from(level) - mean).powi(2))
                .sum();
            let drawn = paths.iter().map(|path| path.counters[time] as f64).sum::<f64>() / 400.0;
            assert!(
                (drawn - mean).abs() <= 4.0 * (variance / 400.0).sqrt() + 1e-9,
                "seed {seed}, time {time}"
            );
        }
        let best = model.best_paths(&sequence, 5).unwrap();
        assert_eq!(best[0].counters, model.viterbi(&sequence).unwrap().counters);
        for path in &best {
            assert!(
                (model.evaluator().log_path_probability(&sequence, path).unwrap()
                    - path.log_probability)
                    .abs()
                    < 1e-9
            );
        }
        let is_ranked = |path: &hpoca::Path| {
            best.iter().any(|own| (&own.counters, &own.states) == (&path.counters, &path.states))
        };
        assert!(
            paths
                .iter()
                .all(|path| is_ranked(path)
                    || path.log_probability <= best[4].log_probability + 1e-9)
        );
    }
}
