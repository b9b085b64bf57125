//! Each shortcut is taken where it should be, and changes no result.

use allocation_counter::measure;
use approx::assert_relative_eq;
use hpoca::nalgebra::{DMatrix, DVector};
use hpoca::prelude::*;
use hpoca::{Emission, Error, Formula, Law, Log, Observation, Parameter, Queue, Rung, Scalar};

use crate::common::{alphabet, queue};

fn sticky<E: Emission>(leaving: f64, emission: E) -> Hmm<E> {
    let states = emission.states();
    let step = |from, to| if from == to { 1.0 - leaving } else { leaving / (states - 1) as f64 };
    Hmm::new(
        &DVector::repeat(states, 1.0 / states as f64),
        &DMatrix::from_fn(states, states, step),
        emission,
    )
    .unwrap()
}

fn sample<M: Model>(model: &M, length: usize) -> Vec<Observation<M>> {
    model.sample(length, 1, 7).unwrap().remove(0).observations
}

fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// Compares each query with the same on one whole pass, and gives whether the score ran in pieces.
fn compare_with_whole(model: &Hmm<Gaussian>, data: &[Option<f64>]) -> bool {
    let (cut, whole) = (model.evaluator(), model.evaluator().vector_pass(false));
    assert_relative_eq!(
        cut.log_joint(data).unwrap(),
        whole.log_joint(data).unwrap(),
        max_relative = 1e-12
    );
    let is_cut = cut.rungs().contains(&Rung::Pieces);
    assert!(
        (cut.state_posterior(data).unwrap() - whole.state_posterior(data).unwrap()).amax() < 1e-11
    );
    let [mine, theirs] = [&cut, &whole].map(|own| own.expected_counts(&[data]).unwrap());
    for (parameter, _) in model.parameters() {
        assert_relative_eq!(
            mine.get(parameter).unwrap(),
            theirs.get(parameter).unwrap(),
            epsilon = 1e-10
        );
    }
    let (path, ranked) = (cut.viterbi(data).unwrap(), whole.best_paths(data, 2).unwrap());
    assert_relative_eq!(path.log_probability, ranked[0].log_probability, max_relative = 1e-12);
    assert_relative_eq!(
        path.log_probability,
        cut.log_path_probability(data, &path).unwrap(),
        max_relative = 1e-11
    );
    assert!(!whole.rungs().contains(&Rung::Pieces));
    is_cut
}

#[test]
fn pieces_outlast_a_stretch_that_says_nothing() {
    let model = sticky(1e-6, Gaussian::new([0.0, 3.0, 7.0], [1.0; 3]).unwrap());
    let brisk = sticky(0.01, model.emission().clone());
    let data: Vec<Option<f64>> = sample(&brisk, 70_001).into_iter().map(Some).collect();
    assert!(compare_with_whole(&model, &data));
    // Far wider than the first margin, in the middle and at either end.
    for first in [0, 33_000, data.len() - 700] {
        let mut data = data.clone();
        data[first..first + 700].fill(None);
        assert!(compare_with_whole(&model, &data), "a gap at {first}");
    }
}

#[test]
fn a_chain_that_never_forgets_runs_whole() {
    let model = sticky(1e-9, Gaussian::new([0.0, 1e-3], [1.0; 2]).unwrap());
    let mut data: Vec<Option<f64>> = sample(&model, 30_000).into_iter().map(Some).collect();
    assert!(!compare_with_whole(&model, &data));
    // Its start is soon forgotten.
    let telling = sticky(1e-9, Gaussian::new([0.0, 9.0], [1.0; 2]).unwrap());
    data[2000..29_000].fill(None);
    data[29_000..].fill(Some(4.5));
    assert!(!compare_with_whole(&telling, &data));
}

#[test]
fn a_tiny_count_in_a_long_sequence_needs_no_exact_pass() {
    let steps = DMatrix::from_row_slice(3, 3, &[0.5, 0.5, 1e-120, 0.3, 0.3, 0.4, 0.2, 0.3, 0.5]);
    let emission = Gaussian::new([0.0, 1.0, 2.0], [1.0; 3]).unwrap();
    let model = Hmm::new(&DVector::repeat(3, 1.0 / 3.0), &steps, emission).unwrap();
    let data = [sample(&model, 40_000)];
    let (cut, exact) = (model.evaluator(), model.evaluator().vector_pass(false));
    let [found, expected] = [&cut, &exact].map(|own| own.expected_counts(&data).unwrap());
    assert!(cut.rungs().contains(&Rung::Pieces) && !cut.rungs().contains(&Rung::Exact));
    for (parameter, _) in model.parameters() {
        let [found, expected] = [&found, &expected].map(|own| own.get(parameter).unwrap().ln());
        assert_relative_eq!(found, expected, epsilon = 1e-10);
    }
}

#[test]
fn pieces_give_the_same_bits_on_any_number_of_threads() {
    let model = sticky(0.05, Poisson::new([2.0, 5.0, 9.0]).unwrap());
    let data = [sample(&model, 90_000), sample(&model, 300)];
    let all = || {
        let evaluator = model.evaluator();
        let found = (
            evaluator.score_all(&data),
            evaluator.viterbi_all(&data),
            evaluator.expected_counts(&data),
        );
        assert!(evaluator.rungs().contains(&Rung::Pieces));
        (
            found.0.unwrap(),
            found.1.unwrap(),
            found.2.unwrap(),
            evaluator.state_posterior(&data[0]).unwrap(),
        )
    };
    assert!(on_threads(1, all) == on_threads(5, all));
}

#[test]
fn a_long_sequence_that_is_impossible_is_named_with_its_position() {
    let model = sticky(0.1, Poisson::new([0.0, 0.0]).unwrap());
    let mut data = vec![0u64; 40_000];
    data[31_234] = 1;
    assert_eq!(model.log_joint(&data).unwrap(), f64::NEG_INFINITY);
    for error in [model.viterbi(&data).unwrap_err(), model.state_posterior(&data).unwrap_err()] {
        assert!(
            matches!(error, Error::Impossible { .. }) && error.to_string().contains("31234"),
            "{error}"
        );
    }
}

/// A later score allocates nothing, and a later path little but itself. Both have the bits of the first.
fn assert_brief<M: Model>(model: &M, sequence: &[Option<Observation<M>>]) {
    let evaluator = model.evaluator();
    let [first, second] = [(); 2].map(|()| evaluator.log_likelihood(sequence).unwrap());
    let mut third = 0.0;
    assert_eq!(measure(|| third = evaluator.log_likelihood(sequence).unwrap()).count_total, 0);
    assert!(first.is_finite() && first == second && first == third);
    let [first, second] = [(); 2].map(|()| evaluator.viterbi(sequence).unwrap());
    assert_eq!(first, second);
    assert!(measure(|| drop(evaluator.viterbi(sequence))).count_total <= 8);
}

#[test]
fn a_short_sequence_needs_no_setting_up() {
    let symbols = [0, 1, 1, 9, 0, 1, 0, 0, 1, 9, 1, 1, 0, 1]
        .map(|symbol| Some(symbol).filter(|&own| own < 2));
    assert_brief(&Hmm::random(5, &alphabet("ab"), 0).unwrap(), &symbols);
    assert_brief(&H1mm::random(4, &alphabet("ab"), 0).unwrap(), &symbols);
    assert_brief(&Poca::random(3, &alphabet("ab"), 0).unwrap(), &symbols);
    let measured = sticky(0.1, Gaussian::new([0.0, 2.0], [1.0, 3.0]).unwrap());
    // A second call on an outlier or an impossible sequence is as careful as the first.
    let (start, apart) = (DVector::from_vec(vec![1.0, 0.0]), DMatrix::identity(2, 2));
    let stuck = Hmm::new(&start, &apart, Poisson::new([0.0, 2.0]).unwrap()).unwrap().prepare();
    assert!(stuck.viterbi(&[0, 0]).is_ok());
    assert!(matches!(stuck.viterbi(&[0, 1]), Err(Error::Impossible { .. })));
    let prepared = measured.prepare();
    for far in [0.5, 90.0, 1e9] {
        assert_eq!(
            prepared.viterbi(&[0.0, far, 1.0]).unwrap(),
            measured.viterbi(&[0.0, far, 1.0]).unwrap()
        );
    }
    let by_law = sticky(0.1, Law::poisson(Formula::by_state([2.0, 7.0])));
    for length in [1, 64, 65, 150] {
        assert_brief(&by_law, &Vec::from_iter(sample(&by_law, length).into_iter().map(Some)));
        assert_brief(&measured, &Vec::from_iter(sample(&measured, length).into_iter().map(Some)));
    }
}

/// The allocations of 2,000 pushes after many, with the filter checked against one on logarithms.
fn late_allocations<M: Model>(model: &M) -> u64 {
    let (data, mut filter) = (sample(model, 6000), model.filter().unwrap());
    let mut plain = hpoca::Filter::<_, Log>::new(model).unwrap();
    data.iter().for_each(|value| plain.push(value.clone()).unwrap());
    let mut push = |values: &[Observation<M>]| {
        values.iter().for_each(|value| filter.push(value.clone()).unwrap())
    };
    push(&data[..4000]);
    let count = measure(|| push(&data[4000..])).count_total;
    assert_relative_eq!(filter.log_probability(), plain.log_probability(), max_relative = 1e-12);
    assert_relative_eq!(filter.left_out(), plain.left_out(), epsilon = 0.0, max_relative = 1e-6);
    assert_relative_eq!(filter.belief().counters[..], plain.belief().counters[..], epsilon = 1e-12);
    assert_relative_eq!(filter.belief().states[..], plain.belief().states[..], epsilon = 1e-12);
    count
}

#[test]
fn a_push_allocates_only_to_open_a_chapter_of_its_history() {
    assert_eq!(late_allocations(&Hmm::random(6, &alphabet("abc"), 0).unwrap()), 0);
    assert_eq!(late_allocations(&sticky(0.1, Gaussian::new([0.0, 2.0], [1.0, 3.0]).unwrap())), 0);
    let gauge = Law::normal(Formula::counter(), 4.0);
    let queue_with_gauge = Queue::builder(1.5, 1.0).servers(2).capacity(12).build(gauge).unwrap();
    assert_eq!(late_allocations(&queue_with_gauge), 0);
    assert!(late_allocations(&queue(0.25, 0.45, 0.3, 0.1)) < 400);
}

#[test]
fn duplicates_count_as_often_as_they_occur() {
    let model = Hpoca::random(3, &alphabet("abc"), 0).unwrap();
    let distinct =
        [vec![Some(0), Some(1), None], vec![Some(0), Some(1), Some(0)], vec![Some(0), Some(1)]];
    let data = Vec::from_iter([0, 1, 0, 2, 0, 1].map(|at| distinct[at].clone()));
    let weights = [1.0, 0.5, 0.0, 2.0, 3.0, 1.0];
    let fit = Fit::new().weights(weights).iterations(1).accelerate(false);
    let stepped =
        fit.maximise(&model, &model.evaluator().weighted_counts(&data, &weights).unwrap()).unwrap();
    let fitted = fit.refine(&model, &data).unwrap().model;
    for ((_, found), (_, expected)) in fitted.parameters().zip(stepped.parameters()) {
        assert_relative_eq!(found, expected, max_relative = 1e-12);
    }
}

#[test]
fn a_left_to_right_model_keeps_its_digits_where_floats_cannot() {
    let (states, length) = (120, 3000);
    let step = |from: usize, to: usize| match to.wrapping_sub(from) {
        0 if to == states - 1 => 1.0,
        0 | 1 => 0.5,
        _ => 0.0,
    };
    let means = Vec::from_iter((0..states).map(|state| state as f64));
    let (first, steps) = (
        DVector::from_fn(states, |q, _| f64::from(q == 0)),
        DMatrix::from_fn(states, states, step),
    );
    let model =
        Hmm::new(&first, &steps, Gaussian::new(means, vec![100.0; states]).unwrap()).unwrap();
    // The start draws the column to the last state, and the rest shows that it never left the first.
    let data = Vec::from_iter((0..length).map(|at| if at < 300 { 119.0 } else { 0.0 }));
    let (quick, plain) = (model.evaluator(), model.using::<Log>().simd(false));
    let [mine, theirs] = [
        quick.expected_counts(&[&data]).unwrap(),
        plain.expected_counts(&[&data]).unwrap().to_scaled(),
    ];
    assert!(quick.rungs().contains(&Rung::Exact));
    assert_relative_eq!(mine.log_joint(), theirs.log_joint(), max_relative = 1e-12);
    for (from, to) in [(0, 0), (0, 1), (7, 8), (60, 60), (119, 119)] {
        let [mine, theirs] =
            [&mine, &theirs].map(|counts| counts.get(Parameter::Transition { from, to }).unwrap());
        assert_relative_eq!(mine, theirs, epsilon = 1e-7, max_relative = 1e-10);
    }
}
