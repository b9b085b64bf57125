//! Models and families from outside the crate get every query, the filter and training.

use std::sync::Arc;

use crate::common::{alphabet, assert_close, assert_same_parameters, categorical};
use crate::exact::Exact;
use hpoca::nalgebra::{dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::rand::Rng;
use hpoca::testing::Identities;
use hpoca::{
    Annotated, Configuration, Dynamics, Emission, Ending, Error, Group, Known, Log, Objective,
    Process, Proof, Rung, Scalar, Scaled, Starts, Steps, Structure, Summary, Trellis,
};

#[path = "../../examples/batches.rs"]
#[expect(dead_code, reason = "it has a `main`")]
mod batches;
#[path = "../../examples/gauged_queue.rs"]
#[expect(dead_code, reason = "it has a `main`")]
mod gauged_queue;
#[path = "../../examples/stopping.rs"]
#[expect(dead_code, reason = "it has a `main`")]
mod stopping;

#[test]
fn a_gauged_queue_is_learnt_and_its_counter_is_its_length() {
    let truth = gauged_queue::queue(0.48, 9.0).unwrap();
    let short = &truth.sample(30, 1, 0).unwrap()[0];
    Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&truth, short).unwrap();
    Identities::<Scaled>::new(1e-9).all(&truth, &[&short.observations[..4]]).unwrap();

    let days = truth.sample(3000, 8, 0).unwrap();
    let learnt = Fit::new()
        .restarts(4)
        .fit(&gauged_queue::queue(0.1, 1.0).unwrap(), &days[1..])
        .unwrap()
        .model;
    assert_close(learnt.row(0)[0], 0.48, 0.01);
    assert_close(learnt.emission().0.variances()[0], 9.0, 0.04);
    let (mut filter, mut error) = (learnt.filter().unwrap(), 0.0);
    for (&reading, &length) in days[0].observations.iter().zip(&days[0].path.counters) {
        filter.push(reading).unwrap();
        error += (filter.belief().mean_counter() - length as f64).abs() / 3000.0;
    }
    // The gauge alone is off by 2.4.
    assert!(error < 1.4, "{error}");
}

#[test]
fn a_gauge_with_a_free_mean_at_each_level_keeps_its_levels_in_order() {
    let gauge = Gaussian::new(Vec::from_iter((0..=20).map(f64::from)), [1.0; 21]).unwrap();
    let with = |arrival: f64, gauge| {
        Process::new(gauged_queue::Servers, &[&[arrival, 1.0 - arrival]], gauge).unwrap()
    };
    let (truth, template) = (with(0.51, gauge), with(0.5, Gaussian::standard(21).unwrap()));
    let data = truth.sample(1000, 1, 3).unwrap();
    let fitted = Fit::new().restarts(16).fit(&template, &data).unwrap().model;
    assert!(fitted.log_likelihood(&data[0]).unwrap() > truth.log_likelihood(&data[0]).unwrap());
}

#[test]
fn batches_that_follow_an_input_are_learnt() {
    let truth = batches::shelf(0.3, [0.6, 0.3, 0.1, 0.0], [0.1, 0.2, 0.3, 0.4]).unwrap();
    let days: Vec<[f64; 1]> = (0..3000).map(|day| [f64::from(day % 3) / 2.0]).collect();
    let short = truth.evaluator().sample_with(&days[..12], 1, 0).unwrap().remove(0);
    let counted = short.clone().at(5, Known::counter(short.sequence.path.counters[5]));
    Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&truth, &counted).unwrap();
    assert!((5..=7).contains(&truth.viterbi(&short).unwrap().start_counter));

    let (shops, template) = (
        truth.evaluator().sample_with(&days, 8, 0).unwrap(),
        batches::shelf(0.5, [0.25; 4], [0.25; 4]).unwrap(),
    );
    let learnt =
        Fit::new().restarts(4).freeze_group(Group::Emissions).fit(&template, &shops).unwrap().model;
    assert_same_parameters(&learnt, &truth, 0.025);
}

#[test]
fn strings_of_all_lengths_sum_to_one_and_are_learnt_by_their_counts() {
    let (model, mut total) = (stopping::brackets(0.25, 0.75).unwrap(), 0.0);
    (0..=500).for_each(|length| total += model.using::<f64>().acceptance(length).unwrap());
    assert_close(total, 1.0, 1e-13);
    let data = ["", "()", "(())()", "()()", "(()())"]
        .map(|text| alphabet("()").encode_chars(text).unwrap());
    for sequence in &data {
        Identities::<Exact>::new(0.0).agrees_with_unrolled(&model, sequence).unwrap();
    }
    let fitted = Fit::new().fit(&model, &data).unwrap();
    assert_eq!(fitted.objective, Objective::Joint);
    assert_close(
        fitted.model.assess(&data).unwrap().log_likelihood,
        *fitted.history.last().unwrap(),
        1e-12,
    );
    assert_close(fitted.model.row(0)[1], 5.0 / 11.0, 1e-9);
    assert_close(fitted.model.row(1)[1], 9.0 / 12.0, 1e-9);
}

#[test]
fn a_capacity_blocks_arrivals_where_a_max_counter_rejects_them() {
    let arrival = 1.2 / 2.2;
    let shop = Hpoca::builder()
        .edge(0, When::Zero, Move::Up, 0, arrival)
        .edge(0, When::Zero, Move::Stay, 0, 1.0 - arrival)
        .edge(0, When::Positive, Move::Up, 0, arrival)
        .edge(0, When::Positive, Move::Down, 0, 1.0 - arrival)
        .build(Poisson::standard(1).unwrap())
        .unwrap();
    let forecast = shop.with_capacity(10).unwrap().filter().unwrap().forecast(2000).unwrap();
    assert_close(forecast.belief.counters[10], 0.192586495126806, 1e-12);
    assert_close(forecast.survival, 1.0, 1e-12);
    assert!(
        shop.with_max_counter(MaxCounter::At(10))
            .unwrap()
            .filter()
            .unwrap()
            .forecast(2000)
            .unwrap()
            .overflow
            > 0.99
    );
}

/// Starts high, climbs by one or falls by two, and must end at zero.
#[derive(Debug)]
struct Steep;

impl Dynamics for Steep {
    fn structure(&self) -> Structure {
        Structure::new(1).moves(-2..=1).zones([1, 2]).start_rows(1)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        starts.at(0, 0).parameter((0, 0));
        starts.at(0, 6).parameter((0, 1));
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 1).parameter((1, 0));
        steps.to(0, -(from.counter.min(2) as i32)).parameter((1, 1));
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        ending.accept().times(f64::from(at.counter == 0));
    }
}

#[test]
fn long_moves_and_a_high_start_are_tilted() {
    let model =
        Process::new(Steep, &[&[0.5, 0.5], &[0.999, 0.001]], categorical("a", &[1.0])).unwrap();
    let (evaluator, data) = (model.evaluator(), [[0; 600]]);
    let (found, expected) = (
        evaluator.expected_counts(&data).unwrap(),
        model.using::<Log>().expected_counts(&data).unwrap(),
    );
    assert_close(evaluator.log_joint(&data[0]).unwrap(), expected.log_joint(), 1e-12);
    for (parameter, _) in model.parameters() {
        assert_close(
            found.get(parameter).unwrap().ln(),
            expected.get(parameter).unwrap().ln(),
            1e-9,
        );
    }
    assert_eq!(
        evaluator.rungs(),
        [Rung::Tilted(Proof::Backward), Rung::Tilted(Proof::RaisedFloor)]
    );

    let fit = Fit::new().freeze_group(Group::Initial).objective(Objective::Joint).iterations(1);
    let refined = fit.refine(&model, &[[0; 9]]).unwrap().model;
    assert!(refined.row(0) == model.row(0) && refined.row(1) != model.row(1));
}

/// Forwards to a categorical no more than scoring and training need.
#[derive(Clone, Debug)]
struct Wrapper(Categorical);

impl Emission for Wrapper {
    type Observation = usize;

    fn states(&self) -> usize {
        self.0.states()
    }

    fn log_density(&self, state: usize, symbol: &usize) -> f64 {
        self.0.log_density(state, symbol)
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> usize {
        self.0.sample(state, rng)
    }

    fn free_parameters(&self) -> usize {
        self.0.free_parameters()
    }

    fn summarise(&self, symbols: &[usize], shares: &[f64]) -> Vec<f64> {
        self.0.summarise(symbols, shares)
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> hpoca::Result<Self> {
        self.0.refit(summaries).map(Wrapper)
    }
}

/// Has only the methods that it must.
#[derive(Clone, Debug)]
struct Fixed;

impl Emission for Fixed {
    type Observation = usize;

    fn states(&self) -> usize {
        2
    }

    fn log_density(&self, state: usize, symbol: &usize) -> f64 {
        f64::ln(if state == *symbol { 0.9 } else { 0.1 })
    }

    fn sample(&self, state: usize, _: &mut dyn Rng) -> usize {
        state
    }

    fn free_parameters(&self) -> usize {
        0
    }
}

#[test]
fn a_wrapper_trains_as_what_it_wraps() {
    let emission = crate::common::categorical("abc", &[0.7, 0.2, 0.1, 0.1, 0.3, 0.6]);
    let truth = Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.2, 0.8], emission).unwrap();
    let (data, plain) =
        (truth.sample(40, 30, 0).unwrap(), Hmm::random(2, &alphabet("abc"), 0).unwrap());
    let wrapped =
        Hmm::new(&plain.initial(), &plain.transition(), Wrapper(plain.emission().clone())).unwrap();
    let fit = Fit::new().accelerate(false).iterations(10);
    let (found, expected) =
        (fit.refine(&wrapped, &data).unwrap(), fit.refine(&plain, &data).unwrap());
    found.history.iter().zip(&expected.history).for_each(|(&a, &b)| assert_close(a, b, 1e-12));

    // From a template in which the states are alike, only the default `restart` can tell them apart.
    let alike = Hmm::uniform(Wrapper(Categorical::uniform(alphabet("abc"), 2).unwrap())).unwrap();
    let (found, expected) =
        (Fit::new().fit(&alike, &data).unwrap(), Fit::new().fit(&plain, &data).unwrap());
    assert_close(*found.history.last().unwrap(), *expected.history.last().unwrap(), 1e-4);
}

#[test]
fn a_family_that_cannot_be_trained_says_so() {
    let (model, data) = (Hmm::uniform(Fixed).unwrap(), [[0, 0, 0, 1, 1, 1]]);
    for fitted in [Fit::new().fit(&model, &data), Fit::new().refine(&model, &data)] {
        assert!(matches!(fitted, Err(Error::Invalid { reason, .. }) if reason.contains("`refit`")));
    }
    assert!(Fit::new().freeze_group(Group::Emissions).fit(&model, &data).is_ok());
}

/// Each state's slope times the input, plus standard normal noise.
#[derive(Clone, Debug)]
struct Regression {
    slopes: Vec<f64>,
    input: f64,
}

impl Emission for Regression {
    type Observation = f64;

    fn states(&self) -> usize {
        self.slopes.len()
    }

    fn inputs(&self) -> usize {
        1
    }

    fn given(&self, inputs: &[f64]) -> hpoca::Result<Self> {
        Ok(Regression { input: inputs[0], ..self.clone() })
    }

    fn log_density(&self, state: usize, value: &f64) -> f64 {
        Gaussian::standard(1).unwrap().log_density(0, &(value - self.slopes[state] * self.input))
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> f64 {
        self.slopes[state] * self.input + Gaussian::standard(1).unwrap().sample(0, rng)
    }

    fn free_parameters(&self) -> usize {
        self.slopes.len()
    }

    fn summarise(&self, values: &[f64], shares: &[f64]) -> Vec<f64> {
        vec![
            values.iter().zip(shares).map(|(value, share)| share * value * self.input).sum(),
            self.input.powi(2),
        ]
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> hpoca::Result<Self> {
        let slope = |(&old, new): (&f64, &Option<Summary>)| {
            new.as_ref().map_or(old, |s| s.statistics[0] / s.statistics[1])
        };
        Ok(Regression {
            slopes: self.slopes.iter().zip(summaries).map(slope).collect(),
            input: 0.0,
        })
    }
}

#[test]
fn an_emission_sees_the_inputs() {
    let with =
        |slopes: [f64; 2]| Hmm::uniform(Regression { slopes: slopes.into(), input: 0.0 }).unwrap();
    let (truth, inputs) =
        (with([-2.0, 3.0]), Vec::from_iter((0..300).map(|at| [f64::from(at).sin() * 2.0 + 0.1])));
    let short = truth.evaluator().sample_with(&inputs[..4], 3, 0).unwrap();
    Identities::<Scaled>::new(1e-9).all(&truth, &short).unwrap();
    Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&truth, &short[0]).unwrap();

    let data = truth.evaluator().sample_with(&inputs, 6, 0).unwrap();
    let mut slopes = Fit::new()
        .restarts(4)
        .fit(&with([0.0, 0.1]), &data)
        .unwrap()
        .model
        .emission()
        .slopes
        .clone();
    slopes.sort_by(f64::total_cmp);
    slopes
        .into_iter()
        .zip([-2.0, 3.0])
        .for_each(|(found, expected)| assert_close(found, expected, 0.05));
}

#[test]
fn a_trellis_is_reused_and_is_empty_after_an_error() {
    let model = H1mm::random(3, &alphabet("ab"), 0).unwrap();
    let (evaluator, mut trellis) = (model.evaluator(), Trellis::new());
    for sequence in [&[0, 1, 1, 0, 1, 0][..], &[1], &[], &[0, 0, 1]] {
        evaluator.forward_into(sequence, &mut trellis).unwrap();
        assert_eq!(*trellis, evaluator.forward(sequence).unwrap());
        evaluator.backward_into(sequence, &mut trellis).unwrap();
        assert_eq!(*trellis, evaluator.backward(sequence).unwrap());
        let path = evaluator.viterbi_into(sequence, &mut trellis).unwrap();
        let last = path.states.last().copied().or(path.start).unwrap();
        assert_close(trellis.get(sequence.len(), last, 0).ln(), path.log_probability, 1e-12);
        assert_eq!(path.states, model.viterbi(sequence).unwrap().states);
    }
    let impossible = Annotated::new([0, 1]).at(1, Known::counter(2));
    assert!(matches!(
        evaluator.viterbi_into(&impossible, &mut trellis),
        Err(Error::Impossible { .. })
    ));
    assert_eq!((trellis.steps(), trellis.levels(0)), (0, 0));
}

#[test]
fn a_prepared_model_outlives_its_source_and_remembers_ln_z() {
    let prepared = Arc::new(H1mm::random(3, &alphabet("ab"), 0).unwrap().prepare());
    let shared = prepared.clone();
    let score =
        std::thread::spawn(move || shared.score_all(&[[0; 50]])).join().unwrap().unwrap()[0];
    // With no work allowed, only a remembered value can be given.
    let idle = (*prepared).clone().limits(hpoca::Limits { cells: 0, ..Default::default() });
    assert_close(idle.log_acceptance(50).unwrap(), score.log_joint - score.log_likelihood, 1e-12);
    assert!(matches!(idle.log_acceptance(51), Err(Error::CellLimit { .. })));
}
