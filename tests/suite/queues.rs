//! The ready-made queue, against dense matrices on far more levels than matter.

use hpoca::nalgebra::{DMatrix, DVector};
use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::{RngExt, SeedableRng};
use hpoca::{Annotated, Error, Formula, Known, Law, Log, Queue, Scalar, Sequence};

use crate::common::{assert_close, categorical};

/// Two regimes, uneven intervals, and a gauge.
#[derive(Clone, Debug)]
struct Case {
    arrivals: [f64; 2],
    service: f64,
    switches: [f64; 2],
    servers: usize,
    capacity: Option<usize>,
    noise: f64,
    intervals: Vec<[f64; 1]>,
    readings: Vec<Option<f64>>,
    known: Vec<(usize, Known)>,
}

const LEVELS: usize = 90;

impl Case {
    fn random(seed: u64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut case = Case {
            arrivals: [rng.random_range(0.1..1.0), rng.random_range(0.5..2.5)],
            service: rng.random_range(0.3..1.5),
            switches: [rng.random_range(0.0..0.5), rng.random_range(0.0..0.5)],
            servers: rng.random_range(1..5),
            capacity: [Some(3), Some(14), Some(70), None][seed as usize % 4],
            noise: rng.random_range(0.3..3.0),
            intervals: (0..7).map(|_| [[0.0, 0.3, 1.0, 2.5][rng.random_range(0..4)]]).collect(),
            readings: Vec::new(),
            known: Vec::new(),
        };
        let run = case
            .queue()
            .evaluator()
            .sample_with(&case.intervals, 1, seed)
            .unwrap()
            .remove(0)
            .sequence;
        case.readings =
            run.observations.iter().map(|&own| rng.random_bool(0.7).then_some(own)).collect();
        if seed.is_multiple_of(3) {
            case.known = vec![
                (2, Known::counter(run.path.counters[2])),
                (4, Known::state(run.path.states[4])),
            ];
        }
        case
    }

    fn queue(&self) -> Queue {
        Queue::builder(Formula::by_state(self.arrivals), self.service)
            .servers(self.servers)
            .capacity(self.capacity)
            .interval(Formula::input(0))
            .regimes(2)
            .switch(0, 1, self.switches[0])
            .switch(1, 0, self.switches[1])
            .start(1..=2)
            .build(Law::normal(Formula::counter(), self.noise))
            .unwrap()
    }

    fn sequence(&self) -> Annotated<Vec<Option<f64>>> {
        let plain = Annotated::new(self.readings.clone()).with_inputs(&self.intervals);
        self.known.iter().fold(plain, |all, (at, known)| all.at(*at, known.clone()))
    }

    fn cells(&self) -> usize {
        2 * (self.capacity.unwrap_or(LEVELS) + 1)
    }

    /// The step over an interval, in which no run leaves the levels from `absorbing` up.
    fn step(&self, interval: f64, absorbing: usize) -> DMatrix<f64> {
        let mut rates = DMatrix::zeros(self.cells(), self.cells());
        for (cell, regime, length) in
            (0..self.cells().min(2 * absorbing)).map(|cell| (cell, cell % 2, cell / 2))
        {
            let leave = self.service * length.min(self.servers) as f64;
            let moves = [
                (cell + 2, self.arrivals[regime]),
                (cell.wrapping_sub(2), leave),
                (cell ^ 1, self.switches[regime]),
            ];
            for (to, rate) in moves.into_iter().filter(|own| own.0 < self.cells()) {
                rates[(cell, to)] += rate * interval;
                rates[(cell, cell)] -= rate * interval;
            }
        }
        rates.exp()
    }

    fn start(&self) -> DVector<f64> {
        DVector::from_fn(self.cells(), |cell, _| if (2..6).contains(&cell) { 0.25 } else { 0.0 })
    }

    /// Each step's matrix times its evidence.
    fn steps(&self) -> Vec<DMatrix<f64>> {
        let evidence = |at: usize, cell: usize| {
            let is_allowed =
                self.known.iter().all(|own| own.0 != at || own.1.allows(cell % 2, cell / 2));
            let z = |reading: f64| (reading - (cell / 2) as f64) / self.noise;
            let density = |reading| {
                (-0.5 * z(reading).powi(2)).exp() / (self.noise * std::f64::consts::TAU.sqrt())
            };
            f64::from(is_allowed) * self.readings[at].map_or(1.0, density)
        };
        let step = |(at, [interval]): (usize, &[f64; 1])| {
            self.step(*interval, usize::MAX / 2).map_with_location(|_, to, p| p * evidence(at, to))
        };
        self.intervals.iter().enumerate().map(step).collect()
    }
}

fn by_level(cells: &DVector<f64>) -> Vec<f64> {
    cells.as_slice().chunks(2).map(|both| (both[0] + both[1]) / cells.sum()).collect()
}

#[track_caller]
fn assert_same_law(found: &[f64], expected: &[f64]) {
    for (level, &p) in expected.iter().enumerate() {
        assert_close(found.get(level).copied().unwrap_or(0.0), p, 1e-10);
    }
}

#[test]
fn every_query_is_that_of_the_dense_matrices() {
    for case in (0..12).map(Case::random) {
        let (queue, sequence, steps) = (case.queue(), case.sequence(), case.steps());
        let (mut forward, mut filter) = (vec![case.start()], queue.filter().unwrap());
        for (at, step) in steps.iter().enumerate() {
            forward.push(step.tr_mul(&forward[at]));
            let known: Vec<_> =
                case.known.iter().filter(|own| own.0 == at).map(|own| own.1.clone()).collect();
            filter.push_with(case.readings[at], &case.intervals[at], &known).unwrap();
            assert_same_law(&filter.belief().counters, &by_level(&forward[at + 1]));
        }
        let (last, score) = (&forward[steps.len()], forward[steps.len()].sum().ln());
        assert_close(queue.log_likelihood(&sequence).unwrap(), score, 1e-11);
        assert_close(queue.using::<Log>().log_joint(&sequence).unwrap(), score, 1e-11);
        assert_close(filter.log_probability(), score, 1e-11);

        let (counters, states) = (
            queue.counter_posterior(&sequence).unwrap(),
            queue.state_posterior(&sequence).unwrap(),
        );
        let mut backward = DVector::repeat(case.cells(), 1.0);
        for (at, step) in steps.iter().enumerate().rev() {
            let both = forward[at + 1].component_mul(&backward);
            assert_same_law(&counters[at], &by_level(&both));
            assert_close(states[(at, 0)], both.iter().step_by(2).sum::<f64>() / both.sum(), 1e-10);
            backward = step * backward;
        }

        let further = |best: DVector<f64>, step: &DMatrix<f64>| {
            DVector::from_fn(best.len(), |to, _| best.component_mul(&step.column(to)).max())
        };
        let (best, paths) = (
            steps.iter().fold(case.start(), further).max().ln(),
            queue.best_paths(&sequence, 3).unwrap(),
        );
        assert_close(queue.viterbi(&sequence).unwrap().log_probability, best, 1e-10);
        assert_close(paths[0].log_probability, best, 1e-10);
        for path in paths.iter().chain(&queue.evaluator().sample_paths(&sequence, 3, 0).unwrap()) {
            let cells =
                path.states.iter().zip(&path.counters).map(|(state, counter)| 2 * counter + state);
            let cells: Vec<_> =
                [2 * path.start_counter + path.start.unwrap()].into_iter().chain(cells).collect();
            let weight: f64 = steps
                .iter()
                .zip(cells.windows(2))
                .map(|(step, pair)| step[(pair[0], pair[1])])
                .product();
            assert_close(path.log_probability, (0.25 * weight).ln(), 1e-9);
            assert_close(
                queue.evaluator().log_path_probability(&sequence, path).unwrap(),
                path.log_probability,
                1e-9,
            );
        }

        let ahead = case.step(3.0, usize::MAX / 2).tr_mul(last);
        assert_same_law(
            &filter.forecast_with(&[[1.0], [2.0]]).unwrap().belief.counters,
            &by_level(&ahead),
        );
        for level in [0, 3, 9] {
            let reached: f64 =
                by_level(&case.step(3.0, level).tr_mul(last)).iter().skip(level).sum();
            assert_close(
                filter.chance_of_reaching_with(level, &[[1.0], [2.0]]).unwrap(),
                reached,
                1e-10,
            );
        }
        if case.capacity.is_some_and(|capacity| capacity < 20) {
            let (gamma, xi) = (
                queue.evaluator().gamma(&sequence).unwrap(),
                queue.evaluator().xi(&sequence).unwrap(),
            );
            assert_close(
                (gamma.get(3, 0, 2) + gamma.get(3, 1, 2)).value(),
                counters[2].get(2).copied().unwrap_or(0.0),
                1e-10,
            );
            let joint = forward[6][4] * steps[6][(4, 3)] / last.sum();
            assert_close(xi.get(7, 0, 2, -1, 1).value(), joint, 1e-10);
        }
    }
}

fn gauged(arrival: f64, service: f64) -> Queue {
    Queue::builder(arrival, service).build(Law::normal(Formula::counter(), 0.5)).unwrap()
}

#[test]
fn the_least_likely_jump_keeps_its_digits() {
    // With no service, the length is a Poisson count. The last is far under the range of floats.
    for (rate, count) in [(0.01, 20), (3.0, 100), (200.0, 260), (0.01, 150)] {
        let sequence = Annotated::new([None]).at(0, Known::counter(count));
        let expected =
            count as f64 * f64::ln(rate) - rate - (1..=count).map(|k| (k as f64).ln()).sum::<f64>();
        assert_close(gauged(rate, 0.0).log_joint(&sequence).unwrap(), expected, 1e-12);
    }
}

#[test]
fn an_interval_of_a_million_moves_ends_in_the_stationary_law() {
    let queue = gauged(6e5, 5e5).with_capacity(10).unwrap();
    let full = Annotated::new([None]).at(0, Known::counter(10));
    assert_close(queue.log_joint(&full).unwrap().exp(), 0.192586495126806, 1e-12);
}

#[test]
fn no_capacity_is_as_good_as_a_far_one_over_a_long_gap_and_a_sudden_rise() {
    let mut readings = vec![Some(1.0); 3];
    readings.extend([None; 60].into_iter().chain([70.0, 72.0, 20.0].map(Some)));
    let (open, capped) = (gauged(0.8, 1.0), gauged(0.8, 1.0).with_capacity(200).unwrap());
    let whole = capped.evaluator().windows(false);
    let score = whole.log_joint(&readings).unwrap();
    assert_close(open.log_joint(&readings).unwrap(), score, 1e-13);
    assert_eq!(
        open.viterbi(&readings).unwrap().counters,
        whole.viterbi(&readings).unwrap().counters
    );
    let mut filter = open.filter().unwrap();
    readings.iter().for_each(|&reading| filter.push(reading).unwrap());
    assert_close(filter.log_probability(), score, 1e-13);
    assert!(filter.left_out() <= 1e-18);
}

#[test]
fn any_family_can_show_the_length() {
    // A lamp for "idle", "one" and "more".
    let lamp = categorical("012", &[0.8, 0.1, 0.1, 0.1, 0.8, 0.1, 0.1, 0.1, 0.8]);
    let template = Queue::builder(Formula::positive("arrival"), 0.2).build(lamp).unwrap();
    let data = template.with_named([("arrival", 0.1)]).unwrap().sample(300, 4, 0).unwrap();
    let whole = template.with_capacity(150).unwrap().with_named([("arrival", 0.1)]).unwrap();
    let expected = whole.evaluator().windows(false).log_joint(&data[0]).unwrap();
    assert_close(whole.with_capacity(None).unwrap().log_joint(&data[0]).unwrap(), expected, 1e-13);
    let fitted = Fit::new().refine(&template.with_capacity(15).unwrap(), &data).unwrap().model;
    assert_close(fitted.named("arrival").unwrap(), 0.1, 0.03);
    assert_close(fitted.emission().probabilities()[(0, 0)], 0.8, 0.06);
}

#[test]
fn samples_have_the_stationary_law() {
    let queue =
        Queue::builder(2.0, 0.9).servers(3).build(Law::poisson(Formula::counter())).unwrap();
    let (run, long_run) =
        (queue.sample(30_000, 1, 0).unwrap().remove(0), queue.long_run().unwrap());
    let mean = long_run.stationary().unwrap().mean_counter();
    assert_close(run.path.counters.iter().sum::<usize>() as f64 / 30_000.0, mean, 0.05);
    assert_close(run.items().iter().sum::<u64>() as f64 / 30_000.0, mean, 0.05);
}

#[test]
fn what_makes_no_sense_is_refused_by_name() {
    let law = || Law::normal(Formula::counter(), 1.0);
    let message = |error: Option<Error>| error.unwrap().to_string();
    assert!(
        message(Queue::builder(1.0, 1.0).servers(0).build(law()).err()).contains("needs a server")
    );
    assert!(message(Queue::builder(-1.0, 1.0).build(law()).err()).contains("which is -1"));
    assert!(
        message(Queue::builder(1.0, 1.0).switch(0, 1, 1.0).build(law()).err())
            .contains("`regimes`")
    );
    assert!(
        message(Queue::builder(Formula::by_state([1.0, 2.0]), 1.0).build(law()).err())
            .contains("2 formulas for 1")
    );
    assert!(
        message(Queue::builder(1.0, 1.0).capacity(2).start(0..=3).build(law()).err())
            .contains("counter 3")
    );
    assert!(
        message(gauged(1.0, 1.0).with_max_counter(MaxCounter::At(3)).err())
            .contains("give a capacity")
    );
    assert!(message(gauged(1e12, 1.0).log_joint(&[0.0]).err()).contains("the rates"));
    assert!(
        message(gauged(1.0, 1.0).evaluator().forward(&[0.0]).err()).contains("needs a capacity")
    );
    assert!(matches!(gauged(1.0, 1.0).log_joint(&[1e7]), Err(Error::Levels { .. })));
    assert!(matches!(gauged(1.0, 1.0).filter().unwrap().push(1e7), Err(Error::Levels { .. })));

    let uneven = Queue::builder(1.0, 1.0).interval(Formula::input(0)).build(law()).unwrap();
    let backwards = Annotated::new([0.0; 3]).with_inputs([[1.0], [2.0], [-1.0]]);
    assert!(matches!(
        uneven.log_joint(&backwards),
        Err(Error::Inputs { sequence: 0, position: 2, .. })
    ));
    let sudden = Annotated::new([None]).with_inputs([[0.0]]).at(0, Known::counter(1));
    assert_eq!(uneven.log_joint(&sudden).unwrap(), f64::NEG_INFINITY);
}

#[cfg(feature = "serde")]
#[test]
fn a_queue_comes_back_from_its_file() {
    let service = Formula::positive("service");
    let law =
        Law::negative_binomial(Formula::counter() / &service + 0.1, Formula::positive("size"));
    let queue = Queue::builder(
        Formula::by_state([Formula::linear("b0", [("b1", 1)]).exp(), 0.3.into()]),
        service,
    )
    .servers(3)
    .capacity(9)
    .interval(Formula::input(0))
    .regimes(2)
    .switch(0, 1, Formula::probability("calm"))
    .start(0..=4)
    .build(law)
    .and_then(|queue| queue.with_named([("b1", 0.1 + 0.2), ("service", 1.0 / 3.0), ("size", 7.0)]))
    .and_then(|queue| queue.randomised(1)?.with_state_names(["busy", "calm"]))
    .unwrap();
    let (json, day) =
        (queue.to_json().unwrap(), Annotated::new([3u64, 9]).with_inputs([[1.0, 0.5], [0.2, 2.0]]));
    for read in [
        Queue::from_json(&json).unwrap(),
        serde_json::from_value(serde_json::to_value(&queue).unwrap()).unwrap(),
    ] {
        assert_eq!(read, queue);
        assert_eq!(read.log_joint(&day).unwrap(), queue.log_joint(&day).unwrap());
    }
    assert!(Queue::<Law<f64>>::from_json(&json).unwrap_err().to_string().contains("Law<u64>"));
    for (good, bad) in [
        ("\"calm\",\n      \"range", "\"other\",\n      \"range"),
        ("7.0", "-7.0"),
        ("\"unary\": \"exp\"", "\"binary\": \"add\""),
    ] {
        assert!(json.contains(good), "{json}");
        assert!(Queue::<Law<u64>>::from_json(&json.replace(good, bad)).is_err(), "{bad}");
    }
    let hmm = Hmm::uniform(Law::normal(Formula::by_state([Formula::real("a"), 1.0.into()]), 2.0))
        .unwrap();
    let hmm = hmm.with_named([("a", 0.7)]).unwrap();
    assert_eq!(Hmm::from_json(&hmm.to_json().unwrap()).unwrap(), hmm);
}

#[test]
fn a_law_that_says_little_of_high_levels_needs_no_capacity() {
    let counter = Formula::counter();
    let saturating = Queue::builder(0.5, 1.0)
        .build(Law::normal(10.0 * &counter / (3.0 + &counter), 1.0))
        .unwrap();
    let capped = saturating.with_capacity(60).unwrap();
    let data = capped.sample(2000, 1, 1).unwrap().remove(0);
    assert_close(
        saturating.log_joint(&data).unwrap(),
        capped.evaluator().windows(false).log_joint(&data).unwrap(),
        1e-13,
    );
    // The second fades, so the bound grows with every step, and only an exponent in each cell keeps it down.
    let fading = Law::binomial(&counter, 0.9 * (-0.01 * &counter).exp());
    for law in [Law::negative_binomial(&counter + 0.1, &counter + 1.0), fading] {
        let open = Queue::builder(0.5, 1.0).build(law).unwrap();
        let capped = open.with_capacity(60).unwrap();
        let data = capped.sample(1000, 1, 1).unwrap().remove(0);
        assert_close(
            open.log_joint(&data).unwrap(),
            capped.evaluator().windows(false).log_joint(&data).unwrap(),
            1e-13,
        );
    }
}

#[test]
fn an_outlier_does_not_hide_the_levels_that_explain_it() {
    let law = Law::normal((Formula::counter() - 60.0).max(0.0).min(1.0), 1.0);
    let queue = Queue::builder(0.5, 1.0).capacity(70).build(law).unwrap();
    assert_eq!(queue.viterbi(&[1e16]).unwrap().counters, [61]);
    assert_eq!(gauged(0.5, 1.0).filter().unwrap().chance_of_reaching(3000, 2).unwrap(), 0.0);
}

/// The first start, and most others, head for an ever longer queue of which each client shows ever less.
#[test]
fn starts_that_need_ever_more_levels_do_not_hold_up_a_fit() {
    let named = Formula::positive;
    let law = Law::poisson(named("background") + named("each") * Formula::counter());
    let template =
        Queue::builder(named("arrival"), named("service")).servers(2).build(law).unwrap();
    let values = [("arrival", 0.06), ("service", 0.066), ("background", 2.0), ("each", 5.9)];
    let truth = template.with_named(values).unwrap();
    let data = truth.sample(500, 4, 315).unwrap();
    let found = Fit::new().fit(&template, &data).unwrap();
    let best = Fit::new().refine(&truth, &data).unwrap();
    assert_close(*found.history.last().unwrap(), *best.history.last().unwrap(), 1e-8);
}
