//! Baum-Welch: what it finds, and how it reports.

use std::ops::ControlFlow;

use crate::common::{alphabet, assert_close};
use hpoca::prelude::*;
use hpoca::{Objective, Stop};

#[cfg(feature = "serde")]
#[test]
fn the_default_objective_stays_at_the_truth_and_joint_walks_away() {
    let truth: Hpoca = Hpoca::from_json(include_str!("../../examples/models/h3.json")).unwrap();
    let train = truth.sample(14, 30_000, 1).unwrap();
    let divergence = |fit: Fit| {
        truth.divergence(&fit.refine(&truth, &train).unwrap().model, 14, 100_000, 2).unwrap().value
    };
    let default = divergence(Fit::new());
    assert!(default < 0.003, "{default}");
    assert!(divergence(Fit::new().objective(Objective::Joint).iterations(60)) > 0.003);
}

#[test]
fn the_stop_reason_and_the_history_tell_what_happened() {
    let model = H1mm::random(2, &alphabet("ab"), 0).unwrap();
    let data = model.sample(12, 40, 0).unwrap();
    let limited = Fit::new().iterations(3).refine(&model, &data).unwrap();
    assert_eq!((limited.stop, limited.history.len()), (Stop::IterationLimit, 4));
    assert_eq!(limited.objective, Objective::Conditional);
    assert_eq!(Fit::new().iterations(0).refine(&model, &data).unwrap().model, model);

    let converged = Fit::new().refine(&model, &data).unwrap();
    assert_eq!(converged.stop, Stop::Converged);
    let all = Fit::new().iterations(20).tolerance(0.0).refine(&converged.model, &data).unwrap();
    assert_eq!((all.stop, all.history.len()), (Stop::IterationLimit, 21));
}

#[test]
fn the_progress_closure_stops_the_fit_and_keeps_the_model_so_far() {
    let model = Hmm::random(3, &alphabet("abc"), 0).unwrap();
    let data = model.sample(20, 2000, 0).unwrap();
    let stop = |p: &hpoca::Progress| {
        if p.iteration == 4 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let stopped = Fit::new().refine_with(&model, &data, stop).unwrap();
    assert_eq!(stopped.stop, Stop::Interrupted);
    assert_eq!(stopped.model, Fit::new().iterations(4).refine(&model, &data).unwrap().model);

    let searched = Fit::new().fit_with(&model, &data, stop).unwrap();
    assert_eq!(searched.stop, Stop::Interrupted);
    let total = searched.model.score_all(&data).unwrap().iter().map(|score| score.log_joint).sum();
    assert_close(*searched.history.last().unwrap(), total, 1e-12);
}

#[test]
fn joint_is_the_default_where_acceptance_asks_nothing() {
    let free =
        Hpoca::random(2, &alphabet("ab"), 0).unwrap().with_max_counter(MaxCounter::At(2)).unwrap();
    let objective =
        |model: &Hpoca| Fit::new().iterations(1).refine(model, &[[0, 1, 1]; 2]).unwrap().objective;
    assert_eq!(objective(&free), Objective::Joint);
    assert_eq!(objective(&free.with_finals(&[1]).unwrap()), Objective::Conditional);
}

#[test]
fn a_zero_stays_zero() {
    let model = crate::common::queue(0.4, 0.3, 0.3, 0.1);
    let fitted =
        Fit::new().restarts(4).fit(&model, &model.sample(20, 50, 0).unwrap()).unwrap().model;
    for ((parameter, before), (_, after)) in model.parameters().zip(fitted.parameters()) {
        assert!(before > 0.0 || after == 0.0, "{parameter}");
    }
}

/// The mean move of the counter while it is positive, on sequences that the model accepts.
fn drift(model: &H1mm) -> f64 {
    let tables = model.tables();
    let mut visits = model.initial().transpose();
    for _ in 0..500 {
        visits = (&visits + &visits * (&tables.down + &tables.stay + &tables.up)) / 2.0;
    }
    (visits * (tables.up - tables.down)).sum()
}

#[test]
fn of_two_equivalent_models_a_fit_ends_at_the_stable_one() {
    let stable = crate::common::queue(0.4, 0.3, 0.1, 0.0);
    let runaway = crate::common::queue(2.0 / 11.0, 6.0 / 11.0, 2.0 / 11.0, 0.0);
    let data = stable.sample(40, 3000, 0).unwrap();
    assert_close(
        stable.log_likelihood(&data[0]).unwrap(),
        runaway.log_likelihood(&data[0]).unwrap(),
        1e-12,
    );
    let fitted = Fit::new().refine(&runaway, &data).unwrap();
    assert!((drift(&fitted.model) + 0.1).abs() < 0.02, "{}", fitted.model);
    assert!(fitted.history.is_sorted_by(|a, b| a - 1e-9 <= *b));
}

#[test]
fn fits_of_a_stable_queue_are_stable_from_every_seed() {
    let truth = crate::common::queue(0.4, 0.3, 0.1, 0.05);
    let data = truth.sample(24, 600, 0).unwrap();
    for (seed, restarts) in (0..12).zip([1, 1, 8].into_iter().cycle()) {
        let template = H1mm::random(3, truth.emission().alphabet(), 0).unwrap();
        let fitted = Fit::new().restarts(restarts).seed(seed).fit(&template, &data).unwrap();
        assert!(drift(&fitted.model) < 0.0, "seed {seed}: {}", fitted.model);
        assert!(fitted.history.is_sorted_by(|a, b| a - 1e-9 <= *b));
    }
}

#[test]
fn the_true_distribution_is_recovered_by_a_fit_and_not_by_its_start() {
    let truth = Hpoca::random(2, &alphabet("abc"), 3).unwrap().reweighted(|_, p| p * p).unwrap();
    let truth = truth.with_finals(&[1]).unwrap();
    let (data, template) = (truth.sample(8, 5000, 0).unwrap(), truth.randomised(1).unwrap());
    let divergence = |fit: Fit| {
        truth.divergence(&fit.fit(&template, &data).unwrap().model, 8, 10_000, 0).unwrap().value
    };
    let close = 3.0 * truth.free_parameters() as f64 / (2 * data.len()) as f64;
    assert!(divergence(Fit::new().restarts(1).iterations(0)) > 10.0 * close);
    assert!(divergence(Fit::new()) < close);
    assert!(divergence(Fit::tournament()) < close);
}

#[test]
fn what_early_rounds_never_saw_is_still_learnt() {
    let mut data = vec![vec![0, 1, 0, 1, 0, 1, 0, 1]; 6000];
    data.push(vec![2, 2]);
    let fitted =
        Fit::new().restarts(4).fit(&Hmm::random(2, &alphabet("abc"), 0).unwrap(), &data).unwrap();
    assert!(fitted.model.log_likelihood(&[2, 2]).unwrap().is_finite());
}

#[test]
fn early_rounds_on_the_start_of_one_long_sequence_keep_the_models_rules() {
    let truth = crate::common::queue(0.4, 0.3, 0.3, 0.05).with_finals(&[0]).unwrap();
    let truth = truth.with_max_counter(MaxCounter::At(6)).unwrap();
    let (data, mut least_share) = (truth.sample(20_000, 1, 0).unwrap(), 1.0f64);
    let fitted = Fit::new().restarts(4).iterations(20).fit_with(&truth, &data, |progress| {
        least_share = least_share.min(progress.share);
        ControlFlow::Continue(())
    });
    let model = fitted.unwrap().model;
    assert!(least_share < 0.5);
    assert_eq!((model.finals(), model.final_counter()), (vec![0], truth.final_counter()));
    assert!(model.log_joint(&data[0]).unwrap() > truth.log_joint(&data[0]).unwrap() - 20.0);
}

#[test]
fn the_history_has_one_true_entry_for_each_update_when_a_twin_wins() {
    let truth = crate::common::queue(0.4, 0.3, 0.1, 0.05);
    let data = truth.sample(24, 200, 0).unwrap();
    for seed in 0..12 {
        let (start, fit) = (
            H1mm::random(3, truth.emission().alphabet(), seed).unwrap(),
            Fit::new().iterations(20),
        );
        let searched = fit.clone().restarts(2).seed(seed).fit(&start, &data).unwrap();
        let climbs = |parameter, p: f64| match parameter {
            hpoca::Parameter::Edge { step: Move::Up, .. } => 30.0 * p,
            _ => p,
        };
        for fitted in [searched, fit.refine(&start.reweighted(climbs).unwrap(), &data).unwrap()] {
            assert_eq!((fitted.stop, fitted.history.len()), (Stop::IterationLimit, 21));
            assert!(fitted.history.is_sorted_by(|a, b| a < b), "{:?}", fitted.history);
        }
    }
}
