//! Inputs on which range, rounding or a shortcut can give a wrong number, with their right values.

use crate::common::{alphabet, assert_close, categorical, queue, seeded};
use hpoca::nalgebra::{DMatrix, dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::{Emission, Error, Evaluator, Log, Objective, Parameter, Scalar};
use proptest::prelude::*;

/// Values from a full trellis in 60 digits.
#[cfg(feature = "serde")]
mod vectors {
    use super::*;
    use hpoca::{AnyModel, Filter, Machine, Scaled};
    use serde_json::Value;

    fn numbers(list: &Value) -> impl Iterator<Item = f64> {
        list.as_array().unwrap().iter().map(|number| number.as_f64().unwrap())
    }

    fn check<E: Emission, S: Scalar>(
        model: &Machine<E>,
        sequence: &[E::Observation],
        case: &Value,
    ) -> hpoca::Result<()> {
        let evaluator = model.using::<S>();
        if let Some(expected) = case.get("log_joint") {
            assert_close(
                evaluator.log_joint(sequence)?,
                expected.as_f64().unwrap_or(f64::NEG_INFINITY),
                1e-9,
            );
        }
        if let Some(rows) = case.get("state_posterior").and_then(Value::as_array) {
            let found = evaluator.state_posterior(sequence)?;
            let path = evaluator.viterbi(sequence)?;
            for (at, row) in rows.iter().enumerate() {
                numbers(row).enumerate().for_each(|(q, p)| assert_close(found[(at, q)], p, 1e-9));
                assert!(found[(at, path.states[at])] > 0.8);
            }
        }
        if let Some(expected) = case.get("filter") {
            let mut filter = Filter::<E, S>::new(model)?;
            sequence.iter().try_for_each(|observation| filter.push(observation.clone()))?;
            let belief = filter.belief();
            assert_close(
                filter.log_probability(),
                expected["log_probability"].as_f64().unwrap(),
                1e-9,
            );
            assert_close(belief.mean_counter(), expected["mean_counter"].as_f64().unwrap(), 1e-9);
            numbers(&expected["states"])
                .zip(belief.states)
                .for_each(|(p, found)| assert_close(found, p, 1e-9));
        }
        Ok(())
    }

    fn on_every_scalar<E: Emission>(
        model: &Machine<E>,
        case: &Value,
        read: impl Fn(&Value) -> Option<E::Observation>,
    ) {
        for case in case["sequences"].as_array().unwrap() {
            let sequence: Vec<_> =
                case["observations"].as_array().unwrap().iter().map(|o| read(o).unwrap()).collect();
            check::<E, Scaled>(model, &sequence, case).unwrap();
            check::<E, Log>(model, &sequence, case).unwrap();
            assert!(matches!(
                check::<E, f64>(model, &sequence, case),
                Ok(()) | Err(Error::Underflow { .. })
            ));
        }
    }

    #[test]
    fn every_case_has_its_reference_value() {
        for case in
            serde_json::from_str::<Vec<Value>>(include_str!("../vectors/faults.json")).unwrap()
        {
            println!("{}", case["name"]);
            match AnyModel::from_json(&case["model"].to_string()).unwrap() {
                AnyModel::Categorical(m) => {
                    on_every_scalar(&m, &case, |o| m.emission().alphabet().index(o.as_str()?))
                }
                AnyModel::Poisson(model) => on_every_scalar(&model, &case, Value::as_u64),
                AnyModel::Gaussian(model) => on_every_scalar(&model, &case, Value::as_f64),
                AnyModel::Poca(_) => unreachable!(),
            }
        }
    }
}

/// Each state keeps to itself.
fn mixture<E: Emission>(emission: E) -> Hmm<E> {
    Hmm::new(&dvector![0.5, 0.5], &DMatrix::identity(2, 2), emission).unwrap()
}

#[test]
fn a_fill_value_still_tells_states_of_one_variance_apart() {
    let model = mixture(Gaussian::new([0.0, 3.0], [2.0, 2.0]).unwrap());
    for (outlier, state) in [(9.97e36, 1), (-1e150, 0)] {
        let sequence = [1.5, outlier, 1.5];
        assert_eq!(model.viterbi(&sequence).unwrap().states, [state; 3]);
        assert_eq!(model.state_posterior(&sequence).unwrap()[(0, state)], 1.0);
    }
    let close = mixture(Poisson::new([1.0, 1.0 + 2f64.powi(-50)]).unwrap());
    let odds = close.state_posterior(&[1 << 50]).unwrap();
    assert_close((odds[1] / odds[0]).ln(), 1.0, 1e-9);
}

#[test]
fn what_rounding_would_decide_is_an_error() {
    let model = mixture(Gaussian::new([0.0, 1e9], [1.0, 1.0]).unwrap());
    let rivals = [0.1, 1e9 - 0.1];
    assert_close(model.log_joint(&rivals).unwrap(), -5e17, 1e-9);
    assert!(matches!(model.state_posterior(&rivals), Err(Error::Precision { sequence: Some(0) })));
    let mut filter = model.filter().unwrap();
    filter.push(rivals[0]).unwrap();
    assert!(matches!(filter.push(rivals[1]), Err(Error::Precision { .. })));

    let narrow = mixture(Gaussian::new([0.0, 1.0], [1e-20, 1e-20]).unwrap());
    assert!(matches!(narrow.log_joint(&[1e150]), Err(Error::Precision { .. })));
    assert!(matches!(narrow.viterbi(&[1e150]), Err(Error::Precision { .. })));
}

#[test]
fn a_filter_is_right_or_refuses_where_runs_that_paid_for_different_outliers_meet() {
    let spikes = Gaussian::new([0.0, 0.0], [0.04, 1e4]).unwrap();
    let spikes = Hmm::new(&dvector![1.0, 0.0], &dmatrix![0.9, 0.1; 1.0, 0.0], spikes).unwrap();
    let pair = mixture(Gaussian::new([0.0, 1.0], [1.0, 1.0]).unwrap());
    for digits in 2..16 {
        let far = 10f64.powi(digits);
        for (model, stream, expected) in [
            (&spikes, vec![0.0, far.sqrt(), far.sqrt()], 10.0 / 19.0),
            (&pair, vec![far, 1.0 - far], 0.5),
        ] {
            let mut filter = model.filter().unwrap();
            match stream.into_iter().try_for_each(|value| filter.push(value)) {
                Ok(()) => assert_close(filter.belief().states[0], expected, 2e-9),
                Err(error) => assert!(digits > 5 && matches!(error, Error::Precision { .. })),
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    /// `p(k + 1) / p(k) = rate / (k + 1)`, across each change of formula.
    #[test]
    fn neighbouring_poisson_densities_have_their_ratio(digits in 0.0..19.0, deviations in -40.0..40.0f64) {
        let rate = 10f64.powf(digits);
        let (family, count) = (Poisson::new([rate])?, (rate + deviations * rate.sqrt()) as u64);
        let found = family.log_density(0, &(count + 1)) - family.log_density(0, &count);
        prop_assert!((found - (rate / (count + 1) as f64).ln()).abs() < 1e-11);
    }
}

#[test]
fn a_fit_to_huge_counts_never_falls() {
    for rate in [1e9, 1e12, 1e15] {
        let family = |gap: f64| Poisson::new([rate, rate + gap * f64::sqrt(rate)]).unwrap();
        let data = Hmm::uniform(family(4.0)).unwrap().sample(300, 1, 0).unwrap();
        let fit = Fit::new().accelerate(false).tolerance(0.0).iterations(40);
        let history = fit.refine(&Hmm::uniform(family(1.0)).unwrap(), &data).unwrap().history;
        assert!(history.is_sorted_by(|a, b| a - 1e-8 <= *b), "{history:?}");
    }
}

#[test]
fn a_count_far_under_its_row_is_not_lost() {
    // The run through state 1 is as far behind after 16 steps as the vector pass can follow, and then wins.
    for digits in 250..=290 {
        let rare = 0.1f64.powf(f64::from(digits) / 14.0);
        let emission =
            categorical("abc", &[1.0 - rare, rare, 0.0, rare, 0.5 - rare, 0.5, 0.0, 1.0, 0.0]);
        let transition = dmatrix![1.0, 0.0, 0.0; 0.0, 1.0 - 1e-19, 1e-19; 0.0, 1.0, 0.0];
        let model = Hmm::new(&dvector![0.5, 0.5, 0.0], &transition, emission).unwrap();
        let (data, step) =
            ([[vec![0; 14], vec![1, 2]].concat()], Parameter::Transition { from: 1, to: 2 });
        let expected = model.using::<Log>().expected_counts(&data).unwrap().get(step).unwrap().ln();
        assert_close(
            model.evaluator().expected_counts(&data).unwrap().get(step).unwrap().ln(),
            expected,
            1e-9,
        );
        let fitted =
            Fit::new().objective(Objective::Joint).iterations(3).refine(&model, &data).unwrap();
        assert!(fitted.model.probability(step).unwrap() > 0.0);
    }
    let far = Hmm::uniform(Gaussian::new([0.0, 100.0], [1.0, 1.0]).unwrap()).unwrap();
    let counts =
        far.evaluator().expected_counts(&[[0.0, 100.0, 0.0, 100.0, 100.0, 0.0, 0.0]]).unwrap();
    assert_close(counts.get(Parameter::Initial { state: 1 }).unwrap().ln(), -5000.0, 1e-12);
}

#[test]
fn samples_follow_the_callers_emission_values() {
    let only_b = |parameter, value: f64| match parameter {
        Parameter::Emission { symbol, .. } => f64::from(symbol == 1),
        Parameter::Read { symbol: 0, .. } => 0.0,
        _ => value,
    };
    let (states, rules) =
        (Hmm::random(2, &alphabet("ab"), 0).unwrap(), Poca::random(2, &alphabet("ab"), 0).unwrap());
    assert_eq!(
        Evaluator::with_parameters(&states, only_b).sample(40, 1, 0).unwrap()[0].observations,
        [1; 40]
    );
    assert_eq!(
        Evaluator::with_parameters(&rules, only_b).sample(40, 1, 0).unwrap()[0].observations,
        [1; 40]
    );
}

#[test]
fn a_forecast_reports_the_chance_of_passing_the_cap() {
    let free = queue(0.2, 0.5, 0.5, 0.1);
    let capped = free.with_max_counter(MaxCounter::At(32)).unwrap();
    let forecast = capped.filter().unwrap().forecast(130).unwrap();
    let kept = capped.evaluator().forward(&[None; 130]).unwrap().total(130).value();
    assert!(kept < 0.2);
    assert_close(forecast.overflow, 1.0 - kept, 1e-12);
    assert_close(forecast.survival, kept, 1e-12);
    assert_eq!(free.filter().unwrap().forecast(130).unwrap().overflow, 0.0);
}

#[test]
fn a_forecast_keeps_an_observation_that_only_its_rarest_runs_can_make() {
    // Only state 1 emits "b", and only a run that climbs at every step stays in it.
    let model = Hpoca::builder()
        .start(1, 1.0)
        .edge(0, When::Zero, Move::Stay, 0, 1.0)
        .edge(0, When::Positive, Move::Down, 0, 1.0)
        .edge(1, When::Zero, Move::Up, 1, 1.0)
        .edge(1, When::Positive, Move::Up, 1, 0.01)
        .edge(1, When::Positive, Move::Down, 0, 0.99)
        .build(categorical("ab", &[1.0, 0.0, 0.0, 1.0]));
    let forecast = model.unwrap().filter().unwrap().forecast(41).unwrap();
    assert_close(forecast.log_density(1).unwrap(), 40.0 * 0.01f64.ln(), 1e-12);
}

#[test]
fn each_length_has_its_own_z_under_half() {
    let model = queue(0.05, 0.9, 0.9, 0.1);
    let model = Hpoca::new(&model.initial(), &model.tables(), model.emission().clone()).unwrap();
    let model = model.with_capacity(2).unwrap().with_max_counter(MaxCounter::Half).unwrap();
    let data = [vec![2; 2], vec![2; 4]];
    let scores = model.score_all(&data).unwrap();
    assert_close(scores[0].log_joint - scores[0].log_likelihood, (1.0 - 0.81f64).ln(), 1e-12);
    let history = Fit::new()
        .objective(Objective::Conditional)
        .iterations(0)
        .refine(&model, &data)
        .unwrap()
        .history;
    assert_close(
        history[0],
        scores.iter().map(|score| 0.5 * (score.log_joint + score.log_likelihood)).sum(),
        1e-12,
    );
}

/// State 0 stays at level 0 or climbs into state 1, which climbs on or, if it `dies`, is a dead end.
#[derive(Debug)]
struct Climb {
    dies: bool,
}

impl hpoca::Dynamics for Climb {
    fn structure(&self) -> hpoca::Structure {
        hpoca::Structure::new(2).moves(0..=1).zones([1, 2, 3]).dead_ends()
    }

    fn steps(&self, from: hpoca::Configuration, _: &[f64], steps: &mut hpoca::Steps) {
        if from.state == 0 {
            steps.to(0, 0).over(2.0);
            steps.to(1, 1).over(2.0);
        } else if !self.dies {
            steps.to(1, 1);
        }
    }

    fn emitter(&self, at: hpoca::Configuration) -> usize {
        at.counter.min(3)
    }
}

#[test]
fn a_forecast_is_right_after_an_outlier() {
    let gauge = Gaussian::new([0.0, 1.0, 2.0, 9.0], [4e-4; 4]).unwrap();
    let mut filter =
        hpoca::Process::new(Climb { dies: false }, &[], gauge).unwrap().filter().unwrap();
    filter.push(0.0).unwrap();
    let (found, before) =
        (filter.forecast(2).unwrap().log_density(9.0).unwrap(), filter.log_probability());
    [None, Some(9.0)].into_iter().for_each(|reading| filter.push(reading).unwrap());
    assert_close(found, filter.log_probability() - before, 1e-12);

    let wider = Gaussian::new([0.0; 4], [1.0, 4.0, 4.0, 4.0]).unwrap();
    let mut filter =
        hpoca::Process::new(Climb { dies: true }, &[], wider).unwrap().filter().unwrap();
    filter.push(1e8).unwrap();
    assert_close(
        filter.forecast(1).unwrap().log_density(0.0).unwrap(),
        (0.75 / std::f64::consts::TAU.sqrt()).ln(),
        1e-12,
    );
}

/// What is told rules out a state that explains all later observations far better.
#[test]
fn a_state_that_is_ruled_out_has_no_weight_however_well_it_fits() {
    let emission = crate::common::categorical("ab", &[0.999, 0.001, 0.001, 0.999]);
    let model = Hmm::new(&dvector![0.5, 0.5], &dmatrix![1.0, 0.0; 0.0, 1.0], emission).unwrap();
    for (position, length) in [0, 14, 15].into_iter().flat_map(|at| (90..130).map(move |n| (at, n)))
    {
        let data = hpoca::Annotated::new(vec![0; length]).at(position, hpoca::Known::state(1));
        let expected = 0.5f64.ln() + length as f64 * 0.001f64.ln();
        assert_close(
            model.evaluator().expected_counts(&[&data]).unwrap().log_joint(),
            expected,
            1e-12,
        );
        assert_eq!(model.state_posterior(&data).unwrap().column(0).max(), 0.0);
    }
}
