//! Models as functions of named parameters: their gradients and their fits.

use std::ops::ControlFlow;

use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::{RngExt, SeedableRng};
use hpoca::{
    Annotated, Configuration, Dynamics, Ending, Formula, Group, Law, Log, Process, Queue, Sample,
    Starts, Steps, Stop, Structure, Switching,
};
use proptest::prelude::*;

use crate::common::{assert_close, seeded};

/// A herd in discrete time, with every sort of weight: rows, formulas, the raw inputs and the counter.
#[derive(Debug)]
struct Herd {
    reads_counter: bool,
    is_given_inputs: bool,
}

impl Herd {
    fn birth(&self) -> Formula {
        let crowd = if self.reads_counter { Formula::counter().sqrt() } else { 1.0.into() };
        let own = Formula::by_state([Formula::real("a"), Formula::real("b").sin()]);
        (own + Formula::real("slope") * Formula::input(0) - Formula::positive("shared") * crowd)
            .logistic()
    }
}

impl Dynamics for Herd {
    fn structure(&self) -> Structure {
        let structure =
            Structure::new(2).moves(-1..=2).zones([1]).inputs(self.is_given_inputs.into());
        structure
            .start_formulas([Formula::probability("first")])
            .formulas([self.birth(), Formula::probability("end")])
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        starts.at(0, 1).formula(Formula::probability("first"));
        starts.at(1, 2).formula(1.0 - Formula::probability("first"));
    }

    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps) {
        let litter = 1 + i32::from(inputs.first().is_some_and(|&input| input > 0.0));
        for to in 0..2 {
            steps.to(to, litter).formula(self.birth()).parameter((from.state, to));
            steps
                .to(to, -i32::from(from.counter > 0))
                .formula(1.0 - self.birth())
                .parameter((from.state, to));
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        ending.accept().formula(Formula::probability("end").powf(at.state as f64));
    }
}

fn counts_law(family: u64, size: Formula) -> Law<u64> {
    let (shared, own) = (Formula::positive("shared"), Formula::positive("own"));
    let mean =
        (&size * &shared + (Formula::real("tilt") * Formula::input(0)).exp()).ln_sum_exp(0.0);
    match family % 3 {
        0 => Law::poisson(mean.max(&own / 9.0)),
        1 => Law::negative_binomial(mean, own),
        _ => Law::binomial(
            size + 2.0,
            (&own / (&own + shared)).min(0.99) * Formula::real("tilt").cos().powf(2.0),
        ),
    }
}

/// The gradient from the counts is that of differences of the score, at random values of the parameters.
fn check_gradient<M: Model>(template: &M, seed: u64) {
    let rng = &mut ChaCha8Rng::seed_from_u64(seed);
    let values: Vec<_> =
        template.named_values().map(|(name, _)| (name, rng.random_range(0.2..0.8))).collect();
    let model = template.with_named(values.clone()).unwrap().randomised(seed).unwrap();
    let inputs: Vec<_> = (0..6)
        .map(|_| [rng.random_range(-1.0..1.0), [0.0, 0.5, 2.0, 30.0][rng.random_range(0..4)]])
        .collect();
    let width = if model.named("calm").is_some() { 2 } else { 1 };
    let data = model
        .evaluator()
        .sample_with(&Vec::from_iter(inputs.iter().map(|row| &row[..width])), 2, seed)
        .unwrap();
    let (counts, exact) = (
        model.evaluator().expected_counts(&data).unwrap(),
        model.using::<Log>().expected_counts(&data).unwrap(),
    );
    for (name, value) in values {
        let score = |step: f64| {
            let scores =
                model.with_named([(name, value + step)]).unwrap().score_all(&data).unwrap();
            scores.iter().map(|own| own.log_joint).sum::<f64>()
        };
        let link = match template.named(name) {
            Some(0.0) => 1.0,
            Some(1.0) => value,
            _ => value * (1.0 - value),
        };
        let expected = link * (score(1e-6) - score(-1e-6)) / 2e-6;
        assert_close(counts.gradient(name).unwrap(), expected, 1e-6);
        assert_close(exact.gradient(name).unwrap(), counts.gradient(name).unwrap(), 1e-9);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn gradients_match_differences_in_discrete_time(seed: u64, reads_counter: bool, is_given_inputs: bool, is_seen: bool) {
        let size = if is_seen { Formula::counter() } else { Formula::by_state([1.0, 4.0]) };
        let rows: [&[f64]; 2] = [&[0.5, 0.5]; 2];
        check_gradient(&Process::new(Herd { reads_counter, is_given_inputs }, &rows, counts_law(seed, size)).unwrap(), seed);
    }

    #[test]
    fn gradients_match_differences_in_continuous_time(seed: u64, capacity in 1..12usize, servers in 1..4usize) {
        let arrival = Formula::by_state([Formula::linear("b0", [("b1", 0)]).exp(), Formula::positive("quiet")]);
        let spread = Formula::positive("noise") + 0.1 * Formula::counter();
        let queue = Queue::builder(arrival, Formula::positive("shared") + 1.0)
            .servers(servers)
            .capacity(capacity)
            .interval(Formula::input(1) * Formula::positive("pace"))
            .regimes(2)
            .switch(0, 1, Formula::probability("calm"))
            .switch(1, 0, 0.3)
            .build(Law::normal(Formula::counter() / Formula::positive("shared"), spread));
        check_gradient(&queue.unwrap(), seed);
    }
}

#[test]
fn a_covariate_sways_the_switching() {
    let template = Switching::new(2)
        .log_odds(0, 1, Formula::linear("a0", [("a1", 0)]))
        .log_odds(1, 0, Formula::linear("b0", [("b1", 0)]))
        .build(Gaussian::new([0.0, 3.0], [1.0, 1.0]).unwrap())
        .unwrap();
    let truth = [("a0", -2.0), ("a1", 1.0), ("b0", -1.0), ("b1", -0.5)];
    let inputs: Vec<_> = (0..1500).map(|step| [2.0 * f64::sin(0.37 * f64::from(step))]).collect();
    let data = template.with_named(truth).unwrap().evaluator().sample_with(&inputs, 2, 0).unwrap();

    let model = Fit::new().fit(&template, &data).unwrap().model;
    let estimates = Fit::new().estimates(&model, &data).unwrap();
    // The fit may number the states the other way round.
    let swap = if model.emission().means()[0] < 1.5 { 0 } else { 2 };
    for (at, (_, value)) in truth.into_iter().enumerate() {
        let estimate = estimates.get(truth[at ^ swap].0).unwrap();
        assert!(estimate.interval(0.99).unwrap().contains(&value), "{estimates}");
        assert!(estimate.standard_error.unwrap() < 0.15, "{estimates}");
    }
}

#[test]
fn neither_the_units_of_the_data_nor_those_of_an_input_matter() {
    let each = |kind: fn(&'static str) -> Formula, names: [&'static str; 2]| {
        Formula::by_state(names.map(kind))
    };
    let law = Law::normal(each(Formula::real, ["m0", "m1"]), each(Formula::positive, ["s0", "s1"]));
    let template = Switching::new(2)
        .log_odds(0, 1, Formula::linear("a0", [("a1", 0)]))
        .log_odds(1, 0, -1.0)
        .build(law)
        .unwrap();
    let years: Vec<_> = (0..400).map(|step| [2000.0 + f64::from(step % 10)]).collect();
    let truth =
        [("a0", -603.0), ("a1", 0.3), ("m0", 1e6), ("m1", 1.003e6), ("s0", 1e3), ("s1", 500.0)];
    let truth = template.with_named(truth).unwrap();
    let data = truth.evaluator().sample_with(&years, 1, 0).unwrap();
    let [best, found] =
        [Fit::new().refine(&truth, &data), Fit::new().fit(&template, &data)].map(Result::unwrap);
    assert_close(found.history.last().unwrap() - best.history.last().unwrap(), 0.0, 1e-4);
}

fn gauged() -> (Queue, Vec<Sample<f64>>) {
    let law = Law::normal(Formula::counter(), Formula::positive("noise"));
    let template = Queue::builder(Formula::positive("arrival"), Formula::positive("service"))
        .servers(2)
        .capacity(8)
        .build(law)
        .unwrap();
    let data = template
        .with_named([("arrival", 0.3), ("service", 0.2), ("noise", 0.7)])
        .unwrap()
        .sample(150, 3, 0)
        .unwrap();
    (template, data)
}

#[test]
fn the_controls_of_a_fit_hold() {
    let (template, data) = gauged();
    let fit = |fit: Fit| fit.fit(&template, &data).unwrap();
    let free = fit(Fit::new());
    assert!(free.stop == Stop::Converged && free.history.is_sorted());
    assert_close(
        *free.history.last().unwrap(),
        free.model.assess(&data).unwrap().log_likelihood,
        1e-12,
    );
    assert_eq!(free.model.free_parameters(), 3);
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| fit(Fit::new().restarts(4).seed(3)))
    };
    assert_eq!(on(1), on(3));

    assert_eq!(fit(Fit::new().fix("service")).model.named("service"), Some(1.0));
    assert_eq!(fit(Fit::new().freeze_group(Group::Emissions)).model.named("noise"), Some(1.0));
    assert_close(
        fit(Fit::new().prior("arrival", 0.5, 1e-4)).model.named("arrival").unwrap(),
        0.5,
        1e-4,
    );
    assert_eq!(fit(Fit::new().iterations(2)).stop, Stop::IterationLimit);
    let plain = fit(Fit::new().accelerate(false).restarts(1));
    assert!(plain.history.len() > free.history.len() && plain.history.is_sorted());
    assert_close(*plain.history.last().unwrap(), *free.history.last().unwrap(), 1e-6);
    assert_eq!(
        Fit::new().fit_with(&template, &data, |_| ControlFlow::Break(())).unwrap().stop,
        Stop::Interrupted
    );

    let weighted = fit(Fit::new().weights([2.0, 0.0, 1.0])).model;
    let repeated = Fit::new().fit(&template, &[&data[0], &data[0], &data[2]]).unwrap().model;
    weighted
        .named_values()
        .for_each(|(name, value)| assert_close(value, repeated.named(name).unwrap(), 1e-4));

    let refusal = |fit: Fit| fit.fit(&template, &data).unwrap_err().to_string();
    assert!(refusal(Fit::new().fix("arival")).contains("\"arrival\""));
    assert!(refusal(Fit::new().fix("noise").prior("noise", 1.0, 1.0)).contains("fixed"));
    assert!(refusal(Fit::new().prior("noise", -1.0, 1.0)).contains("range"));
    assert!(refusal(Fit::new().pseudocount(Group::Transitions, 1.0)).contains("`prior`"));
    assert!(Fit::new().supervised(&template, &data, data.iter().map(|own| &own.path)).is_err());
    assert!(
        Fit::new()
            .maximise(&template, &template.evaluator().expected_counts(&data).unwrap())
            .is_err()
    );
}

#[test]
fn a_search_on_rounded_intervals_ends_at_the_true_optimum() {
    // The first interval is an input, and the second the difference of two times, which rounding would ruin.
    let times = (0..150)
        .map(|step| [step, step + 1].map(|own| f64::from(own) + 0.4 * f64::from(own).sin()));
    let rows: Vec<_> = times.map(|[before, now]| [before, now, now - before]).collect();
    for interval in
        [Formula::input(2), Formula::input(1) - Formula::input(0) + 0.0 * Formula::input(2)]
    {
        let queue = Queue::builder(Formula::positive("arrival"), Formula::positive("service"))
            .capacity(6)
            .interval(interval);
        let template = queue.build(Law::normal(Formula::counter(), 0.5)).unwrap();
        let truth = template.with_named([("arrival", 0.3), ("service", 0.4)]).unwrap();
        let data = truth.evaluator().sample_with(&rows, 2, 0).unwrap();
        let [best, found] = [Fit::new().refine(&truth, &data), Fit::new().fit(&template, &data)]
            .map(Result::unwrap);
        assert_close(
            found.model.assess(&data).unwrap().log_likelihood,
            *best.history.last().unwrap(),
            1e-8,
        );
    }
}

#[test]
fn the_conditional_objective_is_at_its_top() {
    let rows: [&[f64]; 2] = [&[0.5, 0.5]; 2];
    let law = Law::poisson(Formula::by_state([1.0, 6.0]));
    let truth = Process::new(Herd { reads_counter: false, is_given_inputs: false }, &rows, law)
        .unwrap()
        .with_finals(&[0])
        .unwrap();
    let data = truth.evaluator().sample_with(&[[0.5], [-1.0], [0.0]], 60, 0).unwrap();
    let fit = Fit::new().prior("slope", 0.0, 1.0).prior("a", 0.0, 1.0).prior("b", 0.0, 1.0);
    let fitted = fit.refine(&truth, &data).unwrap();
    let objective = |first: f64| {
        fit.clone()
            .iterations(0)
            .refine(&fitted.model.with_named([("first", first)]).unwrap(), &data)
            .unwrap()
            .history[0]
    };
    assert!(
        (1..10)
            .all(|tenths| objective(0.1 * f64::from(tenths))
                <= fitted.history.last().unwrap() + 1e-5)
    );
    assert!(fitted.history.is_sorted() && fitted.history.len() > 3);
}

#[test]
fn a_formula_that_makes_no_sense_is_named() {
    let hmm = |law: Law| {
        Hmm::uniform(law)
            .and_then(|own| own.log_joint(&Annotated::new([0.0])))
            .unwrap_err()
            .to_string()
    };
    assert!(
        hmm(Law::normal(Formula::real("x"), Formula::positive("x")))
            .contains("real in one formula and positive")
    );
    assert!(hmm(Law::normal(0.0, Formula::real("x"))).contains("its deviation is 0"));
    assert!(hmm(Law::normal(Formula::counter(), 1.0)).contains("an HMM has none"));
    assert!(hmm(Law::normal(f64::NAN, 1.0)).contains("NaN"));
    assert!(hmm(Law::normal(Formula::input(0), 1.0)).contains("no inputs"));
    assert!(
        hmm(Law::normal((0..40).fold(Formula::real("x"), |own, _| &own * &own), 1.0))
            .contains("over 10000 parts")
    );
    assert!(
        gauged().0.with_named([("noise", -1.0)]).unwrap_err().to_string().contains("not negative")
    );
}

/// The default fit is as good as one that starts at the truth.
#[track_caller]
fn assert_found<M: Model<Emission = Law>>(
    template: &M,
    truth: &[(&str, f64)],
    seen: fn(f64) -> f64,
) {
    let truth = template.with_named(truth.iter().copied()).unwrap();
    let data = [Vec::from_iter(
        truth.sample(400, 1, 0).unwrap().remove(0).observations.into_iter().map(seen),
    )];
    let [best, found] =
        [Fit::new().refine(&truth, &data), Fit::new().fit(template, &data)].map(Result::unwrap);
    assert_close(found.history.last().unwrap() - best.history.last().unwrap(), 0.0, 1e-4);
}

#[test]
fn default_starts_mind_no_unit_of_time_no_saddle_and_no_ties() {
    let (real, positive) = (Formula::real, Formula::positive);
    for interval in [1e-4, 3600.0] {
        let queue =
            Queue::builder(positive("arrival"), positive("service")).servers(3).interval(interval);
        let template = queue.build(Law::normal(Formula::counter(), positive("noise"))).unwrap();
        assert_found(
            &template,
            &[("arrival", 0.6 / interval), ("service", 0.3 / interval)],
            |own| own,
        );
    }
    let product = Hmm::uniform(Law::normal(real("a") * real("b"), positive("s"))).unwrap();
    assert_found(&product, &[("a", 2.0), ("b", 2.5)], |own| own);

    let each = |kind: fn(&'static str) -> Formula, names: [&'static str; 2]| {
        Formula::by_state(names.map(kind))
    };
    let two =
        Hmm::uniform(Law::normal(each(real, ["a", "b"]), each(positive, ["s", "t"]))).unwrap();
    assert_found(&two, &[("a", 20.0), ("b", 23.0), ("s", 0.5), ("t", 0.5)], f64::round);
    let one = Hmm::uniform(Law::normal(real("a"), positive("s"))).unwrap();
    assert!(Fit::new().fit(&one, &[[3.0; 9]]).unwrap_err().to_string().contains("shrinks to 0"));

    let stuck = Hmm::uniform(Law::poisson(real("rate"))).unwrap();
    assert_eq!(stuck.evaluator().expected_counts(&[[0, 0]]).unwrap().gradient("rate"), None);
    assert!(Fit::new().refine(&stuck, &[[0, 0]]).unwrap_err().to_string().contains("`positive`"));
}
