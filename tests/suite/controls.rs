//! Weights, pseudocounts, frozen parameters and known paths.

use crate::common::{alphabet, assert_close, assert_same_parameters};
use hpoca::prelude::*;
use hpoca::{Group, Objective, Parameter, Path, Sample};

fn model_and_data() -> (H1mm, Vec<Sample<usize>>) {
    let truth = H1mm::random(3, &alphabet("abc"), 0).unwrap();
    let data = (4..12).flat_map(|length| truth.sample(length, 3, 0).unwrap()).collect();
    (truth.randomised(1).unwrap(), data)
}

#[test]
fn a_weight_of_k_is_k_copies() {
    let (model, data) = model_and_data();
    let weights: Vec<usize> = (0..data.len()).map(|index| index % 4).collect();
    let copies: Vec<_> =
        data.iter().zip(&weights).flat_map(|(s, &k)| std::iter::repeat_n(s, k)).collect();
    for objective in [Objective::Joint, Objective::Conditional] {
        let fit = Fit::new().objective(objective).iterations(8);
        let copied = fit.refine(&model, &copies).unwrap();
        let fit = fit.weights(weights.iter().map(|&k| k as f64).collect::<Vec<_>>());
        let weighted = fit.refine(&model, &data).unwrap();
        assert_same_parameters(&weighted.model, &copied.model, 1e-9);
        assert_close(weighted.history[8], copied.history[8], 1e-12);
    }
}

#[test]
fn frozen_entries_keep_their_bits_and_the_rest_move() {
    let (model, data) = model_and_data();
    let edge = Parameter::Edge { from: 1, when: When::Positive, step: Move::Up, to: 2 };
    let single = [edge, Parameter::Emission { state: 0, symbol: 1 }];
    for (group, is_in_group) in [
        (Group::Initial, (|p| matches!(p, Parameter::Initial { .. })) as fn(Parameter) -> bool),
        (Group::Transitions, |p| matches!(p, Parameter::Edge { .. })),
        (Group::Emissions, |p| matches!(p, Parameter::Emission { .. })),
    ] {
        let fit = Fit::new().restarts(4).freeze_group(group).freeze(single[0]).freeze(single[1]);
        for fitted in [fit.fit(&model, &data).unwrap(), fit.refine(&model, &data).unwrap()] {
            assert!(fitted.history.is_sorted_by(|a, b| a - 1e-9 <= *b));
            for ((parameter, before), (_, after)) in
                model.parameters().zip(fitted.model.parameters())
            {
                let is_fixed =
                    is_in_group(parameter) || single.contains(&parameter) || before % 1.0 == 0.0;
                assert_eq!(before.to_bits() == after.to_bits(), is_fixed, "{parameter}");
            }
        }
    }
}

#[test]
fn the_objective_with_a_prior_never_falls() {
    let (model, data) = model_and_data();
    for (objective, accelerates) in
        [(Objective::Joint, false), (Objective::Conditional, false), (Objective::Conditional, true)]
    {
        let fit = Fit::new().objective(objective).accelerate(accelerates).iterations(60);
        let fit = fit.pseudocount(Group::Transitions, 2.0).pseudocount(Group::Emissions, 0.5);
        let fitted = fit.refine(&model, &data).unwrap();
        assert!(fitted.history.is_sorted_by(|a, b| a - 1e-9 <= *b));

        let prior = fitted.model.parameters().map(|(parameter, p)| match parameter {
            Parameter::Edge { .. } => 2.0 * p.ln(),
            Parameter::Emission { .. } => 0.5 * p.ln(),
            _ => 0.0,
        });
        let share =
            f64::from(objective == Objective::Conditional) * (1.0 - 1.0 / data.len() as f64);
        let scores = fitted.model.score_all(&data).unwrap();
        let scores = scores.iter().map(|s| share * s.log_likelihood + (1.0 - share) * s.log_joint);
        assert_close(*fitted.history.last().unwrap(), prior.chain(scores).sum(), 1e-12);
    }
}

#[test]
fn known_paths_give_relative_frequencies() {
    let template = Hmm::random(2, &alphabet("ab"), 0).unwrap();
    let path = |states: &[usize]| Path {
        states: states.to_vec(),
        counters: vec![0; states.len()],
        ..Path::default()
    };
    let (paths, data) = (
        [path(&[0, 0, 0, 1]), path(&[1, 1])],
        [vec![Some(0), Some(0), Some(1), None], vec![Some(1); 2]],
    );
    let expected = |fit: Fit, values: [f64; 10]| {
        let model = fit.supervised(&template, &data, &paths).unwrap().model;
        model
            .parameters()
            .zip(values)
            .for_each(|((_, found), value)| assert_close(found, value, 1e-12));
    };
    let third = 1.0 / 3.0;
    expected(Fit::new(), [0.5, 0.5, 2.0 * third, third, 0.0, 1.0, 2.0 * third, third, 0.0, 1.0]);
    let smoothed = Fit::new().pseudocount(Group::Emissions, 1.0);
    expected(smoothed, [0.5, 0.5, 2.0 * third, third, 0.0, 1.0, 0.6, 0.4, 0.25, 0.75]);
    assert!(Fit::new().supervised(&template, &data, &paths[..1]).is_err());
    assert!(Fit::new().supervised(&template, &data, paths.iter().rev()).is_err());
}

#[test]
fn known_paths_of_accepted_runs_recover_a_counter_model() {
    let truth = crate::common::queue(0.4, 0.3, 0.3, 0.1);
    let (data, template) = (truth.sample(10, 8000, 0).unwrap(), truth.randomised(0).unwrap());
    let fitted =
        Fit::new().supervised(&template, &data, data.iter().map(|sample| &sample.path)).unwrap();
    assert!(truth.divergence(&fitted.model, 8, 10_000, 0).unwrap().value < 0.003);

    let jump = Path { counters: vec![2; 10], ..data[0].path.clone() };
    let refused = Fit::new().supervised(&template, &data[..1], [&jump]).unwrap_err();
    assert_eq!(
        refused.to_string(),
        "path 0: it is not an accepted run that the model allows: it cannot make the step to position 0"
    );
}

#[test]
fn weights_that_are_shares_keep_the_conditional_objective() {
    let (model, data) = model_and_data();
    let fit = Fit::new().objective(Objective::Conditional).accelerate(false).iterations(8);
    let expected = fit.refine(&model, &data).unwrap().model;
    for total in [1e-6, 1.0, 1.5] {
        let fit = fit.clone().weights(vec![total / data.len() as f64; data.len()]);
        assert_same_parameters(&fit.refine(&model, &data).unwrap().model, &expected, 1e-9);
    }
}

#[test]
fn a_setting_that_could_do_nothing_is_refused() {
    let smoothed = Fit::new().pseudocount(Group::Emissions, 1.0);
    let counts = Hmm::uniform(Poisson::standard(2).unwrap()).unwrap();
    let values = Hmm::uniform(Gaussian::standard(2).unwrap()).unwrap();
    for error in [
        smoothed.fit(&counts, &[[1, 2]]).unwrap_err(),
        smoothed.refine(&values, &[[1.0, 2.0]]).unwrap_err(),
        smoothed.fit(&Poca::uniform(1, &alphabet("ab")).unwrap(), &[[0, 1]]).unwrap_err(),
    ] {
        assert!(error.to_string().starts_with("the emission pseudocount"));
    }
    let unweighted = counts.evaluator().expected_counts(&[[1, 2]]).unwrap();
    assert!(Fit::new().weights([3.0]).maximise(&counts, &unweighted).is_err());
}
