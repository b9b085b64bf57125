//! Sequences whose whole band is far past the limits.

use crate::common::{assert_close, queue};
use hpoca::prelude::*;
use hpoca::{Configuration, Dynamics, Process, Steps, Structure};
use hpoca::{Error, Evaluator, Failure, Known, Limits, Log, Machine, Rung, Scalar};

const LENGTH: usize = 20_000;

/// The queue of [`queue`], accepted at any counter.
fn open_queue(down: f64, up: f64, noise: f64) -> Hpoca {
    let tables = queue(down, up, up, noise);
    let model = Hpoca::uniform(tables.emission().clone()).unwrap();
    model.reweighted(|parameter, _| tables.probability(parameter).unwrap()).unwrap()
}

fn log(model: &impl Model<Emission = Categorical>, length: usize) -> Vec<usize> {
    model.sample(length, 1, 0).unwrap().remove(0).observations
}

/// An evaluator that may do the work of this many levels a step, where the whole band has thousands.
fn linear<S: Scalar>(model: &Machine, levels: usize) -> Evaluator<'_, Categorical, S> {
    model.using().limits(Limits { cells: (3 * levels * LENGTH) as u64, ..Limits::default() })
}

#[test]
fn a_stable_queue_is_linear_work_and_equals_one_with_a_far_cap() {
    for model in [queue(0.5, 0.2, 0.2, 0.1).machine(), open_queue(0.5, 0.2, 0.1).machine()] {
        let (data, capped) =
            (log(model, LENGTH), model.with_max_counter(MaxCounter::At(90)).unwrap());
        let (found, expected) =
            (linear::<hpoca::Scaled>(model, 250), capped.evaluator().windows(false));
        assert_close(
            found.log_likelihood(&data).unwrap(),
            expected.log_likelihood(&data).unwrap(),
            1e-13,
        );
        assert_eq!(found.viterbi(&data).unwrap(), expected.viterbi(&data).unwrap());
        let posteriors =
            [&found, &expected].map(|evaluator| evaluator.state_posterior(&data).unwrap());
        assert!((&posteriors[0] - &posteriors[1]).amax() < 1e-12);
        let counts =
            [&found, &expected].map(|evaluator| evaluator.expected_counts(&[&data]).unwrap());
        for (parameter, _) in model.parameters() {
            let [found, expected] =
                counts.each_ref().map(|counts| counts.get(parameter).unwrap().ln());
            assert_close(found, expected, 1e-10);
        }
        assert!(found.best_paths(&data, 3).is_ok() && found.sample_paths(&data, 2, 0).is_ok());
        assert!(matches!(found.windows(false).log_joint(&data), Err(Error::CellLimit { .. })));

        let logs = linear::<Log>(model, 16 * 250);
        assert_close(logs.log_joint(&data).unwrap(), expected.log_joint(&data).unwrap(), 1e-11);
        assert_eq!(logs.rungs(), [Rung::Exact, Rung::Windowed]);
    }
}

#[test]
fn the_conditional_update_is_linear_work() {
    let model = queue(0.5, 0.2, 0.2, 0.1);
    let data = [log(&model, LENGTH), log(&model, LENGTH / 2)];
    let fit =
        Fit::new().iterations(1).limits(Limits { cells: 750 * LENGTH as u64, ..Limits::default() });
    let capped = model.with_max_counter(MaxCounter::At(90)).unwrap();
    let [found, expected] = [model, capped].map(|model| fit.refine(&model, &data).unwrap().model);
    crate::common::assert_same_parameters(&found, &expected, 1e-10);
}

#[test]
fn an_overloaded_queue_is_linear_work() {
    let model = open_queue(0.15, 0.45, 0.1);
    let (data, evaluator) = (log(&model, LENGTH), linear::<hpoca::Scaled>(model.machine(), 500));
    // After its first steps it never comes near zero, so the rest are those of a chain with no counter.
    let emitted = |symbol: &usize| {
        let chances = [0.15, 0.4, 0.45].into_iter().enumerate();
        chances.map(|(event, p)| p * if event == *symbol { 0.9 } else { 0.05 }).sum::<f64>().ln()
    };
    let first = model.evaluator().windows(false).log_joint(&data[..1000]).unwrap();
    let expected = first + data[1000..].iter().map(emitted).sum::<f64>();
    assert_close(evaluator.log_joint(&data).unwrap(), expected, 1e-12);
    assert_close(evaluator.expected_counts(&[&data]).unwrap().log_joint(), expected, 1e-12);
    let path = evaluator.viterbi(&data).unwrap();
    assert_close(
        evaluator.log_path_probability(&data, &path).unwrap(),
        path.log_probability,
        1e-11,
    );
    assert!(path.counters[LENGTH - 1] > LENGTH / 5 && evaluator.rungs().contains(&Rung::Folded));
}

#[test]
fn a_long_impossible_sequence_says_why() {
    let (model, pairs) = (queue(0.4, 0.3, 0.3, 0.0), [2, 0].repeat(LENGTH / 2));
    let evaluator = linear::<hpoca::Scaled>(model.machine(), 100);
    for (last, why) in
        [(0, Failure::NoRunSurvives { position: LENGTH }), (2, Failure::CounterNotZero)]
    {
        let data = [&pairs[..], &[last]].concat();
        assert_eq!(evaluator.log_joint(&data).unwrap(), f64::NEG_INFINITY);
        assert!(
            matches!(evaluator.viterbi(&data), Err(Error::Impossible { failure, .. }) if failure == why)
        );
    }
}

#[test]
fn a_model_that_accepts_every_run_is_sampled_with_no_trellis() {
    let model = open_queue(0.3, 0.3, 0.1);
    let evaluator = model.evaluator();
    let run = evaluator.sample(1_000_000, 1, 0).unwrap().remove(0);
    let arrivals = run.path.states.iter().filter(|&&state| state == 2).count();
    assert_close(arrivals as f64 / 1e6, 0.3, 0.002);
    assert!(run.path.log_probability.is_finite() && evaluator.rungs().is_empty());
}

/// A gap in which a stable queue climbs unseen, against odds of 1e-95, and the descent that shows it.
fn hidden_climb() -> Vec<Option<usize>> {
    [vec![None; 600], vec![Some(0); 100]].concat()
}

#[test]
fn a_filter_keeps_to_a_few_levels_and_recovers_what_it_dropped() {
    let model = open_queue(0.54, 0.06, 1e-6);
    let data: Vec<_> = log(&model, 1500).into_iter().map(Some).chain(hidden_climb()).collect();
    // The work of a step on 150 levels.
    let (mut filter, narrow) =
        (model.filter().unwrap(), Limits { cells: 48 * 150, ..Limits::default() });
    filter = filter.limits(narrow);
    data[..2100].iter().for_each(|&event| filter.push(event).unwrap());
    filter = filter.limits(Limits::default());
    data[2100..].iter().for_each(|&event| filter.push(event).unwrap());
    let whole = model.evaluator().windows(false);
    assert_close(filter.log_probability(), whole.log_joint(&data).unwrap(), 1e-12);
    let last = whole.counter_posterior(&data).unwrap().pop().unwrap();
    last.iter().zip(filter.belief().counters).for_each(|(&a, b)| assert_close(a, b, 1e-12));
    assert!(0.0 < filter.left_out() && filter.left_out() < 1e-18);
}

#[test]
fn a_filter_that_cannot_recover_says_so_and_stays_as_it_was() {
    let mut filter = open_queue(0.54, 0.06, 1e-6).filter().unwrap().history(0);
    let refusal = hidden_climb().into_iter().find_map(|event| {
        let before = filter.belief();
        filter.push(event).err().inspect(|_| assert_eq!(filter.belief(), before))
    });
    assert!(matches!(refusal, Some(Error::Forgotten { position: 601..700 })), "{refusal:?}");
}

#[test]
fn a_filter_can_be_told_a_counter_that_it_dropped() {
    let model = open_queue(0.54, 0.06, 0.1);
    let mut filter = model.filter().unwrap();
    (0..299).for_each(|_| filter.push(None).unwrap());
    assert_eq!(filter.probability(2, 150).value(), 0.0);
    filter.push_with(None, &[], &[Known::counter(150)]).unwrap();
    let table = model.evaluator().forward(&[None; 300]).unwrap();
    let expected = (0..3).map(|state| table.get(300, state, 150).value()).sum::<f64>();
    assert_close(filter.log_probability(), expected.ln(), 1e-12);
}

#[test]
fn a_filter_follows_a_stream_that_its_model_does_not_fit() {
    let model = open_queue(0.4, 0.2, 0.3);
    // A counter that is far from zero explains both better. The first needs a falling tail, and the second ever
    // more levels.
    for (pattern, history) in [(&[1, 0][..], 0), (&[0, 1, 0, 2, 0], 5000)] {
        let data: Vec<usize> = pattern.iter().copied().cycle().take(2000).collect();
        let mut filter = model.filter().unwrap().history(history);
        data.iter().for_each(|&event| filter.push(event).unwrap());
        let expected = model.evaluator().windows(false).log_joint(&data).unwrap();
        assert_close(filter.log_probability(), expected, 1e-12);
    }
}

#[test]
fn a_fold_does_not_make_an_impossible_sequence_possible() {
    // The last state is never reached, but on these symbols it would rise for good.
    let mut model = Hpoca::builder();
    for (from, when) in (0..3).flat_map(|from| [(from, When::Zero), (from, When::Positive)]) {
        model = model.edge(from, when, Move::Up, 0, 0.1).edge(from, when, Move::Up, 2, 0.8);
        let (step, to) = if when == When::Zero { (Move::Stay, 2) } else { (Move::Down, 1) };
        model = model.edge(from, when, step, to, 0.1);
    }
    let model =
        model.edge(3, When::Zero, Move::Up, 3, 1.0).edge(3, When::Positive, Move::Up, 3, 1.0);
    let emitted = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.5, 0.5, 0.0];
    let model = model.build(crate::common::categorical("abc", &emitted)).unwrap();
    let data = [vec![0; 1000], vec![1; 1001], vec![0; 1000]].concat();
    assert_eq!(model.log_joint(&data).unwrap(), f64::NEG_INFINITY);
    let why = Failure::NoRunSurvives { position: 2000 };
    assert!(
        matches!(model.viterbi(&data), Err(Error::Impossible { failure, .. }) if failure == why)
    );
}

/// A walk with a row of parameters for each of its lowest levels, and a lamp that shows whether it is at zero.
#[derive(Debug)]
struct Walk;

impl Dynamics for Walk {
    fn structure(&self) -> Structure {
        Structure::new(1).moves(-1..=1).zones(1..60)
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 1).parameter((from.counter.min(59), 0));
        steps.to(0, -i32::from(from.counter > 0)).parameter((from.counter.min(59), 1));
    }

    fn emitter(&self, at: Configuration) -> usize {
        at.counter.min(1)
    }
}

fn walk(up: f64) -> Process<Categorical> {
    let lamp = crate::common::categorical("abc", &[0.8, 0.1, 0.1, 0.3, 0.6, 0.1]);
    Process::new(Walk, &[&[up, 1.0 - up][..]; 60], lamp).unwrap()
}

#[test]
fn an_update_builds_no_wall_at_the_edge_of_a_window() {
    let (model, fit) = (walk(0.2), Fit::new().iterations(3).accelerate(false));
    let fitted = fit.refine(&model, &[log(&model, 4000)]).unwrap().model;
    assert!((0..60).all(|level| fitted.row(level)[0] > 1e-4), "{fitted}");
}

#[test]
fn a_fit_needs_no_digits_of_a_count_that_is_all_but_zero() {
    // The third symbol comes only when the queue has long left zero.
    let mut data: Vec<usize> =
        log(&walk(0.8), LENGTH).into_iter().map(|symbol| symbol.min(1)).collect();
    data[LENGTH / 2] = 2;
    let fit =
        Fit::new().iterations(1).limits(Limits { cells: 600 * LENGTH as u64, ..Limits::default() });
    let fitted = fit.refine(&walk(0.8), &[data]).unwrap().model;
    assert!(fitted.emission().probabilities()[(0, 2)] < 1e-30);
}

#[test]
fn a_filter_refuses_a_counter_out_of_reach_without_going_back() {
    let mut filter = open_queue(0.54, 0.06, 0.1).filter().unwrap();
    (0..300).for_each(|_| filter.push(None).unwrap());
    let mut filter = filter.limits(Limits { cells: 10_000, ..Limits::default() });
    assert!(matches!(
        filter.push_with(None, &[], &[Known::counter(302)]),
        Err(Error::Impossible { .. })
    ));
}
