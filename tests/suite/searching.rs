//! The default search, on data that a part of it does not stand for, and with starts that fail.
//!
//! `SEARCH_SEEDS=20 cargo test --release searching` tries more seeds.

use std::ops::ControlFlow;

use crate::common::{alphabet, assert_close, categorical};
use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::{Rng, RngExt, SeedableRng};
use hpoca::{Emission, Limits, Parameter, Summary};

/// So many observations of each state in turn, and their log-likelihood with those changes of state.
fn regimes<E: Emission>(truth: &E, lengths: &[usize]) -> (Vec<E::Observation>, f64) {
    let (rng, mut sequence, mut total) = (&mut ChaCha8Rng::seed_from_u64(0), Vec::new(), 0.0);
    for (state, &length) in lengths.iter().enumerate() {
        let values: Vec<_> = (0..length).map(|_| truth.sample(state, rng)).collect();
        total += values.iter().map(|value| truth.log_density(state, value)).sum::<f64>();
        total -= 1.0 + f64::ln(length as f64);
        sequence.extend(values);
    }
    (sequence, total)
}

#[track_caller]
fn assert_finds<M: Model>(template: &M, data: &[Vec<hpoca::Observation<M>>], truth: f64) {
    for seed in 0..std::env::var("SEARCH_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        let mut least_share = 1.0f64;
        let fitted = Fit::new().seed(seed).fit_with(template, data, |progress| {
            least_share = least_share.min(progress.share);
            ControlFlow::Continue(())
        });
        let found = fitted.unwrap().model.assess(data).unwrap().log_likelihood;
        assert!(least_share < 0.5 && found >= truth, "seed {seed}: {found} for {truth}");
    }
}

fn levels(means: &[f64]) -> Gaussian {
    Gaussian::new(means, vec![1.0; means.len()]).unwrap()
}

fn gaussian_template(states: usize) -> Hmm<Gaussian> {
    Hmm::uniform(Gaussian::standard(states).unwrap()).unwrap()
}

#[test]
fn late_regimes_are_found() {
    for states in 3..=5 {
        let (data, truth) =
            regimes(&levels(&[0.0, 5.0, 10.0, 15.0, 20.0][..states]), &vec![25_000; states]);
        assert_finds(&gaussian_template(states), &[data], truth);
    }
}

#[test]
fn a_regime_too_short_for_any_part_is_found() {
    let (data, truth) = regimes(&levels(&[0.0, 5.0, 15.0]), &[15_000, 15_000, 40]);
    assert_finds(&gaussian_template(3), &[data], truth);
}

#[test]
fn late_regimes_of_symbols_are_found_in_a_few_long_sequences() {
    let emission =
        categorical("abcd", &[0.6, 0.0, 0.0, 0.4, 0.0, 0.6, 0.0, 0.4, 0.0, 0.0, 0.6, 0.4]);
    let (data, truth) = regimes(&emission, &[20_000; 3]);
    let data: Vec<_> = data.chunks(10_000).map(<[usize]>::to_vec).collect();
    assert_finds(&Hmm::random(3, &alphabet("abcd"), 0).unwrap(), &data, truth);
}

#[test]
fn a_quiet_start_does_not_rule_out_the_rest() {
    let (data, truth) = regimes(&Poisson::new([0.0, 3.0]).unwrap(), &[10_000, 10_000]);
    assert_finds(&Hmm::uniform(Poisson::standard(2).unwrap()).unwrap(), &[data], truth);
}

/// Events that happen with some chance. It knows nothing of floors, and half its starts rule them out.
#[derive(Clone, Debug)]
struct Chance(f64);

impl Emission for Chance {
    type Observation = bool;

    fn states(&self) -> usize {
        1
    }

    fn log_density(&self, _: usize, &event: &bool) -> f64 {
        if event { self.0.ln() } else { (-self.0).ln_1p() }
    }

    fn sample(&self, _: usize, rng: &mut dyn Rng) -> bool {
        rng.random_bool(self.0)
    }

    fn free_parameters(&self) -> usize {
        1
    }

    fn summarise(&self, events: &[bool], shares: &[f64]) -> Vec<f64> {
        vec![events.iter().zip(shares).map(|(&event, share)| f64::from(event) * share).sum()]
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> hpoca::Result<Self> {
        Ok(Chance(summaries[0].as_ref().map_or(self.0, |summary| summary.statistics[0])))
    }

    fn restart(&self, _: &[bool], rng: &mut dyn Rng) -> Self {
        Chance(if rng.random() { 0.0 } else { 0.5 })
    }
}

#[test]
fn rare_events_are_learnt_in_any_family_and_a_start_that_fails_drops_out() {
    let (mut events, mut counts) = (vec![[false; 10]; 20_000], vec![[0; 10]; 20_000]);
    (events[12_345][3], counts[12_345][3]) = (true, 1);
    let (fit, own) = (Fit::new().restarts(8), Hmm::uniform(Chance(0.5)).unwrap());
    assert_close(fit.fit(&own, &events).unwrap().model.emission().0 * 2e5, 1.0, 1e-9);
    assert_close(fit.fit(&own, &[[true, false]]).unwrap().model.emission().0, 0.5, 1e-9);
    let poisson = fit.fit(&Hmm::uniform(Poisson::standard(1).unwrap()).unwrap(), &counts).unwrap();
    assert_close(poisson.model.emission().rates()[0] * 2e5, 1.0, 1e-9);
}

#[test]
fn large_models_run_their_starts_in_heats() {
    let words = Alphabet::new((0..50_000).map(|word| format!("w{word}"))).unwrap();
    for template in
        [Hmm::random(2, &words, 0).unwrap(), Hmm::random(290, &alphabet("ab"), 0).unwrap()]
    {
        let history = Fit::new().iterations(1).fit(&template, &[[0, 1, 1, 0]]).unwrap().history;
        assert!(history.len() == 2 && history[1] > history[0]);
    }

    let truth = Hmm::random(3, &alphabet("abc"), 1).unwrap().reweighted(|_, p| p.powi(4)).unwrap();
    let (data, fit) = (truth.sample(12, 60, 0).unwrap(), Fit::new().restarts(32));
    let last = |fit: Fit| *fit.fit(&truth, &data).unwrap().history.last().unwrap();
    assert_close(
        last(fit.clone().limits(Limits { memory: 60_000, ..Limits::default() })),
        last(fit),
        1e-3,
    );
}

#[test]
fn whole_number_readings_do_not_call_for_more_states() {
    for (deviation, apart) in [(1.0, 5.3), (0.5, 3.3)] {
        let emission = Gaussian::new([20.0, 20.0 + apart], [deviation * deviation; 2]).unwrap();
        let transition = hpoca::nalgebra::dmatrix![0.95, 0.05; 0.05, 0.95];
        let truth = Hmm::new(&hpoca::nalgebra::dvector![0.5, 0.5], &transition, emission).unwrap();
        let readings = truth.sample(1000, 1, 1).unwrap().remove(0).observations;
        let data = [readings.into_iter().map(f64::round).collect::<Vec<_>>()];
        let bic = |states| {
            Fit::new()
                .restarts(16)
                .fit(&gaussian_template(states), &data)
                .unwrap()
                .model
                .assess(&data)
                .unwrap()
                .bic()
        };
        let bics = [1, 2, 3, 4].map(bic);
        assert!(bics.iter().all(|&bic| bic >= bics[1]), "{bics:?}");
    }
}

/// The variance that a fit to `values` leaves a state that has seen nothing but `at`.
fn floor(values: impl IntoIterator<Item = f64>, at: f64) -> f64 {
    let start =
        Hmm::uniform(Gaussian::new([at], [1e30]).unwrap().adapt(&Vec::from_iter(values))).unwrap();
    Fit::new()
        .maximise(&start, &start.evaluator().expected_counts(&[[at]]).unwrap())
        .unwrap()
        .emission()
        .variances()[0]
}

#[test]
fn the_floor_is_that_of_the_step_around_a_state() {
    let noise = |mean: f64, variance: f64| {
        regimes(&Gaussian::new([mean], [variance]).unwrap(), &[2000]).0.into_iter()
    };
    let tenths = || (0..2000).map(|at| f64::from(at % 13) / 10.0);
    let differences =
        tenths().zip(0..).map(|(value, at)| (value + f64::from(at % 7)) - f64::from(at % 7));
    let two_digits = || {
        noise(5.0, 0.25)
            .map(|v| (v * 10.0).round() / 10.0)
            .chain(noise(150.0, 64.0).map(|v| (v / 10.0).round() * 10.0))
    };
    let halves = (0..5)
        .flat_map(|k| noise(1e10 + 10.0 * f64::from(k), 0.09))
        .map(|v| (v * 2.0).round() / 2.0);
    for (found, step) in [
        (floor(tenths(), 0.6), 0.1),
        (floor(differences, 0.6), 0.1),
        (floor(tenths().chain([0.6027; 200]), 0.6), 0.1),
        (floor(noise(20.0, 1.0).map(f64::round).chain(noise(20.0, 1.0).take(20)), 20.0), 1.0),
        (floor(noise(20.0, 1.0).map(f64::round).chain([-9999.0; 50]), -9999.0), 1.0),
        (floor(two_digits(), 5.0), 0.1),
        (floor(two_digits(), 150.0), 10.0),
        (floor(halves, 1e10 + 20.0), 0.5),
        (floor((0..9).map(f64::from), 4.0), 1.0),
        (floor(noise(20.0, 9.0).map(|v| v.round().ln()), 20f64.ln()), (21.0 / 20f64).ln()),
    ] {
        assert_close(2.0 * found.sqrt() / step, 1.0, 1e-6);
    }
    let many = [0.0, 10.0, 20.0, 22.0, 40.0, 60.0].into_iter().flat_map(|value| [value; 30]);
    assert_eq!(floor(many, 20.0), 1.0);
    let set_points = [0.0, 50.0, 100.0].into_iter().flat_map(|value| [value; 300]);
    assert!(floor(set_points, 50.0) < 1e-3 && floor(noise(0.0, 1.0), 0.0) < 1e-12);
}

#[test]
fn a_fitted_model_keeps_no_floor_from_its_data() {
    let fine = regimes(&Gaussian::new([20.0], [1e-4]).unwrap(), &[500]).0;
    let coarse = Fit::new()
        .restarts(1)
        .fit(&gaussian_template(1), &[[19.0, 20.0, 21.0, 20.0]])
        .unwrap()
        .model;
    let next = Fit::new()
        .maximise(&coarse, &coarse.evaluator().expected_counts(&[fine]).unwrap())
        .unwrap();
    assert_close(next.emission().variances()[0] / 1e-4, 1.0, 0.2);
}

#[test]
fn a_left_to_right_chain_gets_its_regimes_in_order() {
    fn finds<E: Emission>(truth: E, template: E) {
        let (data, least) = regimes(&truth, &vec![500; truth.states()]);
        let chain = |parameter, p| match parameter {
            Parameter::Initial { state } => f64::from(state == 0),
            Parameter::Transition { from, to } => f64::from(to == from || to == from + 1),
            _ => p,
        };
        let template = Hmm::uniform(template).unwrap().reweighted(chain).unwrap();
        for seed in 0..3 {
            let fitted = Fit::new().seed(seed).restarts(8).fit(&template, &[&data]).unwrap();
            assert!(fitted.model.log_likelihood(&data).unwrap() >= least);
        }
    }
    finds(levels(&[0.0, 9.0, 3.0, 6.0]), Gaussian::standard(4).unwrap());
    let favours: Vec<f64> = (0..25).map(|at| if at % 6 == 0 { 0.6 } else { 0.1 }).collect();
    finds(categorical("abcde", &favours), Categorical::uniform(alphabet("abcde"), 5).unwrap());
}

#[test]
fn clusters_far_apart_keep_their_variances() {
    let data = [regimes(&levels(&[0.0, 1e6]), &[500, 500]).0];
    let start = Hmm::uniform(Gaussian::new([0.0, 1e6], [1e4, 1e4]).unwrap()).unwrap();
    let stepped =
        Fit::new().maximise(&start, &start.evaluator().expected_counts(&data).unwrap()).unwrap();
    for model in [Fit::new().restarts(8).fit(&start, &data).unwrap().model, stepped] {
        model.emission().variances().iter().for_each(|&variance| assert_close(variance, 1.0, 0.15));
    }
}

#[test]
fn a_state_on_one_or_two_points_does_not_win() {
    let (data, _) = regimes(&levels(&[0.0, 4.0]), &[600, 600]);
    for (seed, first) in (0..8).zip((540..).step_by(4)) {
        let data = &data[first..][..70];
        let fitted = Fit::new().seed(seed).fit(&gaussian_template(3), &[data]).unwrap();
        let posterior = fitted.model.state_posterior(data).unwrap();
        assert!(posterior.column_iter().all(|visits| visits.sum() > 2.5), "{}", fitted.model);
    }
}

#[test]
fn a_stuck_sensor_is_found_and_reported() {
    for round in [|value| value, f64::round] {
        let mut data: Vec<f64> = regimes(&Gaussian::new([10.0], [9.0]).unwrap(), &[600])
            .0
            .into_iter()
            .map(round)
            .collect();
        data[300..360].fill(11.0);
        let fitted = Fit::new().restarts(16).fit(&gaussian_template(2), &[&data]).unwrap();
        assert_eq!(fitted.floored.len(), 1);
        assert_eq!(fitted.model.viterbi(&data).unwrap().states[300..360], [fitted.floored[0]; 60]);

        let template =
            Hmm::uniform(Gaussian::standard(2).unwrap().with_variance_floor(0.5).unwrap()).unwrap();
        let fitted = Fit::new().restarts(16).fit(&template, &[&data]).unwrap();
        assert_eq!(fitted.model.emission().variances()[fitted.floored[0]], 0.5);
    }
}
