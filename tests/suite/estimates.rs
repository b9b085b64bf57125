//! Standard errors.

use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::{Estimates, Formula, Group, Law, Parameter, Queue, Status};
use rayon::prelude::*;

use crate::common::{alphabet, assert_close};

#[allow(dead_code)]
#[path = "../../examples/call_centre.rs"]
mod call_centre;

fn error(estimates: &Estimates, name: impl std::fmt::Display) -> f64 {
    estimates.get(name).unwrap().standard_error.unwrap()
}

fn status(estimates: &Estimates, name: &str) -> Status {
    estimates.get(name).unwrap().status
}

#[test]
fn the_call_centre_is_fitted_and_followed() {
    let (days, lengths) = call_centre::simulate().unwrap();
    let (queue, estimates) = call_centre::fit(&days).unwrap();
    let (off, covered) =
        call_centre::judge(&call_centre::track(&queue, &days[..2]).unwrap(), &lengths[..1200]);
    assert!(off < 1.5 && covered > 0.88, "{off} {covered}");

    // The covariance is the inverse of the score's second differences.
    let (names, step) = (call_centre::NAMES, 1e-3);
    let score = |moves: [(usize, f64); 2]| {
        let moved =
            |at: usize| moves.iter().filter(|own| own.0 == at).map(|own| own.1 * step).sum::<f64>();
        let values = (0..4).map(|at| (names[at], queue.named(names[at]).unwrap() + moved(at)));
        queue.with_named(values).unwrap().assess(&days).unwrap().log_likelihood
    };
    let bend = |a, b| {
        [(1.0, -1.0), (-1.0, 1.0), (1.0, 1.0), (-1.0, -1.0)]
            .map(|(x, y)| -x * y * score([(a, x), (b, y)]))
    };
    let curvature = DMatrix::from_fn(4, 4, |a, b| {
        if a < b { 0.0 } else { bend(a, b).iter().sum::<f64>() / (4.0 * step * step) }
    });
    let (expected, found) =
        (curvature.cholesky().unwrap().inverse(), estimates.covariance(names).unwrap());
    assert!((&found - &expected).norm() < 1e-3 * expected.norm(), "{found} {expected}");
}

#[test]
fn intervals_cover_the_truth() {
    // The load is high enough for many callers to wait, so that three short days say much of the service rate.
    let truth = [("b0", 0.4), ("b1", 0.65), ("ln m", -1.2), ("ln s", 0.0)];
    let queue = call_centre::call_centre().unwrap().with_named(truth).unwrap();
    let rush: Vec<_> = (0..300).map(|minute| [f64::from(minute / 25 % 3) / 2.0]).collect();
    let covers = |seed: u64| {
        let days = queue.evaluator().sample_with(&rush, 3, seed).unwrap();
        let estimates =
            Fit::new().estimates(&Fit::new().refine(&queue, &days).unwrap().model, &days).unwrap();
        truth.map(|(name, value)| {
            estimates.get(name).unwrap().interval(0.95).unwrap().contains(&value)
        })
    };
    let all: Vec<_> = (0..200).into_par_iter().map(covers).collect();
    let covered = [0, 1, 2, 3].map(|at| all.iter().filter(|own| own[at]).count());
    println!("{covered:?} of 200");
    assert!(covered.iter().all(|count| (182..=198).contains(count)), "{covered:?}");
}

#[test]
fn a_plain_hmm_has_the_errors_of_the_textbook() {
    // The states are so far apart that each is known, so these are the errors of means and of proportions.
    let transition = DMatrix::from_row_slice(2, 2, &[0.9, 0.1, 0.3, 0.7]);
    let truth = Hmm::new(
        &vec![0.5, 0.5].into(),
        &transition,
        Gaussian::new([1e9, 1e9 + 100.0], [1.0, 4.0]).unwrap(),
    )
    .unwrap();
    let data = truth.sample(500, 1, 0).unwrap();
    let model = Fit::new().refine(&truth, &data).unwrap().model;
    let visits = |states: &[usize]| states.iter().filter(|&&state| state == 1).count() as f64;
    let (states, variance, leave) =
        (&data[0].path.states, model.emission().variances()[1], model.transition()[(1, 0)]);
    for weight in [1.0, 4.0] {
        let estimates = Fit::new().weights([weight]).estimates(&model, &data).unwrap();
        let (seen, left) = (weight * visits(states), weight * visits(&states[..499]));
        assert_close(error(&estimates, "mean[1]") / (variance / seen).sqrt(), 1.0, 5e-3);
        assert_close(
            error(&estimates, "variance[1]") / (variance * (2.0 / seen).sqrt()),
            1.0,
            5e-3,
        );
        assert_close(
            error(&estimates, Parameter::Transition { from: 1, to: 1 })
                / (leave * (1.0 - leave) / left).sqrt(),
            1.0,
            5e-3,
        );
        assert_eq!(
            ["initial[0]", "initial[1]"].map(|name| status(&estimates, name)),
            [Status::Boundary; 2]
        );
    }
    let estimates = Fit::new().estimates(&model, &data).unwrap();
    let stay = estimates.of(&(1.0 / Formula::probability("transition[1][0]")), &[]).unwrap();
    assert_close(
        stay.standard_error.unwrap(),
        error(&estimates, "transition[1][0]") / leave.powi(2),
        1e-9,
    );
    assert!(
        *estimates
            .of(&(Formula::real("variance[1]") * -99.0).exp(), &[])
            .unwrap()
            .interval(0.95)
            .unwrap()
            .start()
            > 0.0
    );
    let frozen = Fit::new().freeze_group(Group::Transitions).estimates(&model, &data).unwrap();
    assert_eq!(status(&frozen, "transition[0][1]"), Status::Fixed);
    let far =
        model.with_emission(Gaussian::new([1e9 + 1.0, 1e9 + 100.0], [1.0, 4.0]).unwrap()).unwrap();
    assert!(
        Fit::new().estimates(&far, &data).unwrap_err().to_string().contains("not at a maximum")
    );

    // Two states that emit alike leave the transitions open.
    let twins = Hmm::uniform(Categorical::uniform(alphabet("ab"), 2).unwrap()).unwrap();
    let estimates = Fit::new()
        .freeze_group(Group::Emissions)
        .estimates(&twins, &[[0, 1, 1, 0, 1, 0, 0, 1]])
        .unwrap();
    assert_eq!(status(&estimates, "transition[0][1]"), Status::Unidentified);
}

fn fitted(arrival: Formula, truth: f64, fit: Fit) -> Estimates {
    let queue = |arrival: Formula| {
        Queue::builder(arrival + 0.0 * Formula::input(0), Formula::positive("service"))
            .capacity(6)
            .start(0..=6)
            .build(Law::normal(Formula::counter(), 0.3))
            .unwrap()
    };
    let rush: Vec<_> = (0..40).map(|step| [f64::from(step / 10 % 2)]).collect();
    let truth =
        queue(truth * (1.0 - 0.5 * Formula::input(0))).with_named([("service", 0.4)]).unwrap();
    let data = truth.evaluator().sample_with(&rush, 12, 0).unwrap();
    fit.estimates(&fit.fit(&queue(arrival), &data).unwrap().model, &data).unwrap()
}

#[test]
fn two_parameters_that_only_appear_as_a_sum_are_not_identified() {
    let (real, positive) =
        (Formula::real("a") + Formula::real("b"), Formula::positive("a") + Formula::positive("b"));
    let alone = fitted(Formula::positive("a"), 0.3, Fit::new());
    for arrival in [real.exp(), positive, Formula::real("a").exp() + Formula::real("b").exp()] {
        let estimates = fitted(arrival.clone(), 0.3, Fit::new());
        assert_eq!(
            ["a", "b"].map(|name| status(&estimates, name)),
            [Status::Unidentified; 2],
            "{arrival}"
        );
        assert!(
            estimates.covariance(["a"]).is_none()
                && estimates.to_string().contains("not identified")
        );
        assert_close(error(&estimates, "service") / error(&alone, "service"), 1.0, 1e-3);
        assert_close(
            estimates.of(&arrival, &[]).unwrap().standard_error.unwrap() / error(&alone, "a"),
            1.0,
            1e-3,
        );
    }
    // It holds however small one of the two is left.
    let law = Law::normal(0.0, Formula::positive("a") + Formula::positive("b"));
    let lopsided = Hmm::uniform(law).unwrap().with_named([("a", 1e-5), ("b", 1.0 - 1e-5)]).unwrap();
    let estimates = Fit::new().estimates(&lopsided, &[[1.0, -1.0]; 50]).unwrap();
    assert_eq!(["a", "b"].map(|name| status(&estimates, name)), [Status::Unidentified; 2]);
    // A prior on one settles both.
    let estimates = fitted(real.exp(), 0.3, Fit::new().prior("a", 2.0, 0.5));
    assert_close(estimates.get("a").unwrap().value, 2.0, 1e-3);
    assert_close(error(&estimates, "a"), 0.5, 1e-3);
}

#[test]
fn a_rate_whose_best_value_is_zero_is_on_the_boundary() {
    let extra = |own: Formula| Formula::positive("base") + own * Formula::input(0);
    let cases = [
        (Formula::positive("a"), 0.0),
        (Formula::real("a").exp(), 0.0),
        (extra(Formula::positive("a")), 0.3),
        (extra(Formula::real("a").exp()), 0.3),
    ];
    for (arrival, truth) in cases {
        let estimates = fitted(arrival.clone(), truth, Fit::new());
        assert_eq!(status(&estimates, "a"), Status::Boundary, "{arrival}\n{estimates}");
        assert!(
            estimates.get("a").unwrap().interval(0.95).is_none()
                && !estimates.to_string().contains("NaN")
        );
        assert!(error(&estimates, "service") < 0.1);
    }
}
