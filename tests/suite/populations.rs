//! The ready-made population and the examples of hidden counts, against known values.

use hpoca::prelude::*;
use hpoca::{
    Annotated, Configuration, Dynamics, Ending, Error, Failure, Formula, Known, Law, Limits,
    Population, Process, Steps, Structure,
};

use crate::common::assert_close;

#[path = "../../examples/epidemic/main.rs"]
#[allow(dead_code, clippy::duplicate_mod)]
mod epidemic;
#[path = "../../examples/population.rs"]
#[allow(dead_code, clippy::duplicate_mod)]
mod survey;

fn thinned(chance: f64) -> Law<u64> {
    Law::binomial(Formula::counter(), chance)
}

fn log_poisson(rate: f64, count: u64) -> f64 {
    hpoca::Emission::log_density(&Law::poisson(rate), 0, &count)
}

/// From the tests of the Genfer tool (Zaiser, Murawski and Ong, 2023).
#[test]
fn a_published_population_has_its_probability_and_its_last_mean() {
    let model = Population::builder(&Law::poisson(51.4))
        .survival(0.2636)
        .newcomers(Formula::input(0))
        .build(thinned(0.2))
        .unwrap();
    let counts = Annotated::new([None, Some(45), Some(98), Some(73), Some(38)]).with_inputs([
        [0.0],
        [232.6],
        [420.8],
        [300.8],
        [85.6],
    ]);
    assert_close(model.log_joint(&counts).unwrap().exp() / 2.153132815406e-6, 1.0, 1e-11);
    assert_close(model.smooth(&counts).unwrap()[4].mean_counter(), 194.27522836979, 1e-11);
}

#[test]
fn tens_of_thousands_stay_poisson_over_a_gap_and_in_a_forecast() {
    let model = Population::builder(&Law::poisson(40_000.0))
        .survival(0.75)
        .newcomers(5_000.0)
        .build(thinned(0.3))
        .unwrap();
    let mean = 20_000.0 * (1.0 + 0.75f64.powi(3));
    // The second count is 30 deviations out.
    for count in [8_500, 11_300] {
        assert_close(
            model.log_joint(&[None, None, None, Some(count)]).unwrap(),
            log_poisson(0.3 * mean, count),
            1e-11,
        );
    }
    let forecast = model.filter().unwrap().forecast(4).unwrap();
    assert_close(forecast.belief.mean_counter(), mean, 1e-10);
    assert_close(forecast.log_density(8_500).unwrap(), log_poisson(0.3 * mean, 8_500), 1e-10);
}

#[test]
fn counts_that_are_exact_give_the_relative_frequencies() {
    let template = Population::builder(&Law::binomial(900.0, 1.0))
        .survival(Formula::probability("w"))
        .build(thinned(1.0))
        .unwrap();
    let counts = [[900, 700, 520, 410, 300]];
    let (model, estimates) = survey::counted::fit(&template, &counts).unwrap();
    let (share, at_risk): (f64, f64) = (1930.0 / 2530.0, 2530.0);
    assert_close(model.named("w").unwrap(), share, 1e-6);
    assert_close(
        estimates.get("w").unwrap().standard_error.unwrap()
            / (share * (1.0 - share) / at_risk).sqrt(),
        1.0,
        1e-4,
    );
}

#[test]
fn the_survey_is_fitted_and_its_bands_cover_the_truth() {
    let data = survey::simulate().unwrap();
    let (model, estimates) =
        survey::counted::fit(&survey::population(3).unwrap(), &data.sites).unwrap();
    for (name, truth) in survey::NAMES.into_iter().zip([1.4, 0.5, -0.6, 0.9, 1.0, -0.8, 0.85, -1.0])
    {
        let estimate = estimates.get(name).unwrap();
        assert!(
            (estimate.value - truth).abs() < 3.0 * estimate.standard_error.unwrap(),
            "{estimates}"
        );
    }
    assert!(survey::coverage(&model, &data).unwrap().unwrap() >= 0.92);
    assert_eq!(Population::from_json(&model.to_json().unwrap()).unwrap(), model);
}

#[test]
fn the_epidemic_is_fitted_over_a_gap_and_forecast() {
    let mut cases = epidemic::simulate(60, 40.0).unwrap();
    cases[30..33].fill(None);
    let weeks = epidemic::Weeks::new(&cases).unwrap();
    let template = epidemic::model::rotavirus(weeks.first, 1e-8).unwrap();
    let truth = epidemic::NAMES.into_iter().zip([16f64.ln(), 1.2, 0.6, -0.3, -0.1, 0.15, -2.5]);
    let fit = epidemic::NAMES[1..6].iter().fold(Fit::new(), |fit, name| fit.fix(*name));
    let truth = template.with_named(truth).unwrap();
    let model = fit
        .fit(&truth.with_named([("n", 0.0), ("ln d", 0.0)]).unwrap(), &[&weeks.cases])
        .unwrap()
        .model;
    let gain = model.log_joint(&weeks.cases).unwrap() - truth.log_joint(&weeks.cases).unwrap();
    assert!((0.0..6.0).contains(&gain), "{gain}");

    // The mean of a forecast follows from the one before.
    let (now, ahead) = (
        truth.smooth(&weeks.cases).unwrap()[59].mean_counter(),
        epidemic::forecast(&truth, &weeks).unwrap(),
    );
    let [sin, cos] = epidemic::model::season(61);
    let mean = 16.0 * (1.2 * sin + 0.6 * cos).exp() + now * (-0.3 - 0.1 * sin + 0.15 * cos).exp();
    assert_close(ahead[0].mean_counter(), mean, 1e-4);
}

#[test]
fn a_fit_survives_trial_steps_that_explode() {
    let template = Population::builder(&Law::poisson(20.0))
        .survival(0.5)
        .offspring(Formula::positive("b"))
        .newcomers(3.0)
        .build(thinned(0.5))
        .unwrap();
    let mut counts = Vec::from_iter(
        template.with_named([("b", 0.45)]).unwrap().sample(70, 1, 1).unwrap()[0]
            .observations
            .iter()
            .copied()
            .map(Some),
    );
    counts[10..50].fill(None);
    assert!(matches!(template.log_joint(&counts), Err(Error::Spread { sequence: 0, .. })));
    // From far below, and from the value that it starts at, where it explodes.
    for start in [template.with_named([("b", 0.05)]).unwrap(), template.clone()] {
        let found = Fit::new().fit(&start, &[&counts]).unwrap().model.named("b").unwrap();
        assert!((found - 0.45).abs() < 0.05, "{found}");
    }
}

#[test]
fn the_chance_of_reaching_a_level_is_that_of_a_count_that_only_grows() {
    let mut filter = Population::builder(&Law::poisson(2.0))
        .newcomers(1.5)
        .build(thinned(1.0))
        .unwrap()
        .filter()
        .unwrap();
    filter.push(3).unwrap();
    let under: f64 = (0..7).map(|count| log_poisson(6.0, count).exp()).sum();
    assert_close(filter.chance_of_reaching(10, 4).unwrap(), 1.0 - under, 1e-12);
    assert_eq!(filter.chance_of_reaching(3, 0).unwrap(), 1.0);
    assert_eq!(
        (hpoca::Scalar::value(&filter.probability(0, 3)), filter.belief().counters),
        (1.0, vec![0.0, 0.0, 0.0, 1.0])
    );
}

#[test]
fn exact_counts_of_any_size_have_their_closed_form() {
    for size in [5, 70, 300, 20_000] {
        let model = Population::builder(&Law::poisson(size as f64))
            .survival(0.0)
            .newcomers(0.9 * size as f64)
            .build(thinned(1.0))
            .unwrap();
        assert_close(
            model.log_joint(&[size, size]).unwrap(),
            log_poisson(size as f64, size) + log_poisson(0.9 * size as f64, size),
            1e-11,
        );
    }
    let given =
        Population::builder(&Law::poisson(Formula::positive("l")).with_values([5.0]).unwrap());
    assert_eq!(given.build(thinned(0.5)).unwrap().named("l"), Some(5.0));
    let faint = Population::builder(&Law::poisson(5.0))
        .survival(1e-200)
        .newcomers(1e-200)
        .build(thinned(0.5))
        .unwrap();
    assert_close(faint.log_joint(&[Some(2), None]).unwrap(), log_poisson(2.5, 2), 1e-12);
}

#[test]
fn more_paths_than_a_window_has_are_found() {
    let model = Population::builder(&Law::poisson(3.0)).build(thinned(0.99)).unwrap();
    let counts =
        Vec::from_iter(model.best_paths(&[2], 30).unwrap().iter().map(|path| path.counters[0]));
    assert_eq!(counts, Vec::from_iter(2..32));
    let few = Population::builder(&Law::binomial(4.0, 0.5)).build(thinned(0.99)).unwrap();
    assert_eq!(few.best_paths(&[2], 30).unwrap().len(), 3);
}

#[test]
fn a_limit_on_work_gives_the_whole_result_or_an_error() {
    let model = Population::builder(&Law::poisson(Formula::positive("l")))
        .survival(0.7)
        .newcomers(300.0)
        .values([("l", 1000.0)])
        .build(thinned(0.1))
        .unwrap();
    let gradient = |cells: u64| {
        let counts = model
            .evaluator()
            .limits(Limits { cells, ..Limits::default() })
            .expected_counts(&[[110, 95]]);
        counts.map(|counts| counts.gradient("l").unwrap())
    };
    let all = Vec::from_iter((1..60).map(|step| gradient(10_000 * step)));
    assert!(matches!(all[0], Err(Error::CellLimit { .. })) && all[58].is_ok());
    assert!(all.into_iter().flatten().all(|own| own == gradient(u64::MAX).unwrap()));
}

#[test]
fn several_readings_serve_a_plain_hmm() {
    let rate = Formula::by_state([2.0, 9.0]);
    let both =
        Hmm::uniform(Law::readings([Law::poisson(&rate), Law::poisson(2.0 * &rate)])).unwrap();
    let each = |rate: f64| (log_poisson(rate, 4) + log_poisson(2.0 * rate, 7)).exp() / 2.0;
    let only = |rate: f64| log_poisson(2.0 * rate, 5).exp() / 2.0;
    let found = both.log_joint(&[vec![Some(4), Some(7)], vec![None, Some(5)], vec![]]).unwrap();
    assert_close(found, ((each(2.0) + each(9.0)) * (only(2.0) + only(9.0))).ln(), 1e-13);
    assert!(matches!(
        both.log_joint(&[vec![Some(1); 3]]),
        Err(Error::Observation { position: 0, .. })
    ));
}

#[test]
fn what_cannot_be_explained_or_computed_is_refused() {
    let closed = Population::builder(&Law::poisson(20_000.0)).build(thinned(1.0)).unwrap();
    let failure = Failure::NoRunSurvives { position: 2 };
    assert!(
        matches!(closed.viterbi(&[20_000, 20_000, 20_001]), Err(Error::Impossible { failure: own, .. }) if own == failure)
    );
    assert_eq!(closed.log_likelihood(&[20_000, 19_999]).unwrap(), f64::NEG_INFINITY);
    let dying = Population::builder(&Law::binomial(400.0, 1.0))
        .survival(Formula::probability("w"))
        .build(thinned(0.5))
        .unwrap();
    assert!(
        matches!(Fit::new().fit(&dying, &[[200, 100, 401]]), Err(Error::Impossible { failure: own, .. }) if own == failure)
    );
    assert!(matches!(
        dying.smooth(&Annotated::new([200, 100]).at(1, Known::counters(..50))),
        Err(Error::Impossible { .. })
    ));

    let seasonal = Population::builder(&Law::poisson(5.0))
        .survival(Formula::input(0))
        .build(thinned(0.5))
        .unwrap();
    let with =
        |input: f64| seasonal.log_joint(&Annotated::new([2, 1]).with_inputs([[0.5], [input]]));
    assert!(matches!(with(f64::NAN), Err(Error::Inputs { position: 1, .. })));
    assert!(with(1.5).unwrap_err().to_string().contains("its probability is 1.5"));
    assert!(matches!(seasonal.log_joint(&[2, 1]), Err(Error::Inputs { .. })));

    let growing =
        Population::builder(&Law::poisson(10.0)).offspring(1.0).build(thinned(0.5)).unwrap();
    assert!(matches!(
        growing.log_joint(&[5, 1_000_000_000_000]),
        Err(Error::Spread { position: 1, .. })
    ));
    assert!(matches!(growing.sample(100, 1, 0), Err(Error::Spread { .. })));
    assert!(
        growing.evaluator().forward(&[5]).is_err()
            && growing.evaluator().windows(false).log_joint(&[5]).is_err()
    );
    assert!(
        growing.with_capacity(50).is_err()
            && growing.with_max_counter(MaxCounter::At(50)).is_err()
            && growing.long_run().is_err()
    );
}

#[test]
fn a_run_that_must_die_out_is_scored_among_those_that_do() {
    #[derive(Debug)]
    struct Outbreak(f64);
    impl Dynamics for Outbreak {
        fn structure(&self) -> Structure {
            Structure::new(1)
                .zones([1])
                .jumps(&Law::poisson(30.0), &Law::binomial(Formula::counter(), self.0))
        }
        fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
            steps.to(0, 0);
        }
        fn end(&self, at: Configuration, ending: &mut Ending) {
            ending.accept().times(f64::from(at.counter == 0));
        }
    }
    let model = Process::new(Outbreak(0.5), &[], thinned(0.2)).unwrap();
    assert_close(model.evaluator().log_acceptance(3).unwrap(), -7.5, 1e-12);
    // Among those that are gone two steps later, there are 22.5 at first.
    assert_close(model.log_likelihood(&[Some(4), None, None]).unwrap(), log_poisson(4.5, 4), 1e-12);
    assert_eq!(model.log_likelihood(&[4, 2, 1]).unwrap(), f64::NEG_INFINITY);
}

#[test]
fn jumps_refuse_what_does_not_go_with_them() {
    let (law, count) = (Law::poisson(1.0), Formula::counter());
    let jumps = Structure::new(1).jumps(&law, &law);
    let faults = [
        (jumps.clone().moves(0..=1), "neither `moves`"),
        (jumps.clone().continuous(), "none of `continuous`"),
        (jumps.clone().tolerance(0.5), "from 1e-100 to 0.01"),
        (jumps.clone().formulas([&count]), "only their laws"),
        (Structure::new(1).tolerance(1e-6), "only a model that has them"),
        (Structure::new(1).jumps(&Law::poisson(&count), &law), "there is none yet"),
        (
            Structure::new(1).jumps(&law, &Law::binomial(Formula::positive("n"), 0.5)),
            "trials have a parameter",
        ),
    ];
    for (structure, words) in faults {
        let error = Process::new(Jumping(structure), &[], law.clone()).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(Process::new(Jumping(jumps), &[], Poisson::standard(1).unwrap()).is_err());
    assert!(Population::builder(&law).survival(1.2).build(law.clone()).is_err());
    assert!(Population::builder(&law).build(Law::readings([])).is_err());

    // A law need only be valid where a run can be.
    let within = |first: f64| {
        let structure =
            Structure::new(1).jumps(&Law::binomial(first, 0.5), &Law::binomial(10.0 - &count, 0.3));
        Process::new(Jumping(structure), &[], Law::binomial(10.0 - &count, 0.5))
            .unwrap()
            .log_joint(&[None, Some(3)])
    };
    assert!(within(10.0).unwrap().is_finite());
    assert!(within(11.0).unwrap_err().to_string().contains("at counter 11"));
}

/// A counter that only jumps.
#[derive(Debug)]
struct Jumping(Structure);

impl Dynamics for Jumping {
    fn structure(&self) -> Structure {
        self.0.clone()
    }
    fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 0);
    }
}

#[test]
fn a_factor_of_the_count_inside_an_exponent_is_fitted_from_default_starts() {
    let (x, c) = (Formula::counter(), Formula::positive("c"));
    let infection = Law::binomial(500.0 - &x, 1.0 - (-(&c * &x)).exp());
    let ricker = Law::poisson(&x * (1.5 - &c * &x).exp());
    for (step, truth) in [(infection, 0.004), (ricker, 0.01)] {
        let structure = Structure::new(1).jumps(&Law::binomial(60.0, 0.5), &step);
        let template = Process::new(Jumping(structure), &[], thinned(0.4)).unwrap();
        let data = template.clone().with_named([("c", truth)]).unwrap().sample(40, 1, 0).unwrap();
        let model = Fit::new().fit(&template, &data).unwrap().model;
        assert_close(model.named("c").unwrap() / truth, 1.0, 0.1);
    }
}

/// Visits that disagree fit best with endless members, and in that limit they are independent Poisson counts.
#[test]
fn a_fit_along_a_ridge_ends_near_its_limit_and_says_that_detection_is_not_identified() {
    let visit = Law::binomial(Formula::counter(), Formula::probability("p"));
    let template = Population::builder(&Law::poisson(Formula::positive("size")))
        .build(Law::readings([visit.clone(), visit]))
        .unwrap();
    let pairs = [[0, 3], [4, 1], [2, 2], [1, 3], [3, 0], [2, 3]];
    let sites = pairs.map(|pair| [pair.map(Some).to_vec()]);
    let model = Fit::new().fit(&template, &sites).unwrap().model;
    let limit: f64 = pairs.iter().flatten().map(|&count| log_poisson(2.0, count)).sum();
    let score: f64 = sites.iter().map(|site| model.log_joint(site).unwrap()).sum();
    assert!((0.0..0.01).contains(&(limit - score)), "{score} for {limit}");
    let estimates = Fit::new().estimates(&model, &sites).unwrap();
    assert_eq!(estimates.get("p").unwrap().standard_error, None, "{estimates}");
}
