//! Reference values: exact rationals from path enumeration, and long cases that break scaling.
#![cfg(feature = "serde")]

use crate::common::{assert_close, assert_same_parameters};
use hpoca::prelude::*;
use hpoca::{Emission, Error, Labels, Log, Machine, Objective, Scalar, Scaled, Stored};
use serde_json::Value;

fn ln(value: &Value) -> f64 {
    value.as_f64().unwrap_or(f64::NEG_INFINITY)
}

fn encode(model: &impl Model, text: &Value) -> Vec<Option<usize>> {
    let alphabet = model.emission().alphabet().unwrap();
    text.as_str().unwrap().chars().map(|c| alphabet.index(&c.to_string())).collect()
}

fn check_rows(expected: &Value, found: impl Fn(usize, usize) -> f64) {
    for (t, row) in expected.as_array().unwrap().iter().enumerate() {
        for (at, value) in row.as_array().unwrap().iter().enumerate() {
            assert_close(found(t, at), value.as_f64().unwrap(), 1e-9);
        }
    }
}

fn check_sequence<E: Emission<Observation = usize>, S: Scalar>(
    model: &Machine<E>,
    case: &Value,
) -> hpoca::Result<()> {
    let (evaluator, sequence) = (model.using::<S>(), encode(model, &case["symbols"]));
    match case.get("viterbi") {
        None => assert!(matches!(evaluator.viterbi(&sequence), Err(Error::Impossible { .. }))),
        Some(expected) => {
            let path = evaluator.viterbi(&sequence)?;
            assert_close(path.log_probability, ln(&expected["log_probability"]), 1e-9);
            assert_close(
                evaluator.log_path_probability(&sequence, &path)?,
                path.log_probability,
                1e-9,
            );
            if expected.get("states").is_some() {
                assert_eq!(Value::from(path.states), expected["states"]);
                assert_eq!(Value::from(path.counters), expected["counters"]);
            }
        }
    }
    assert_close(evaluator.log_joint(&sequence)?, ln(&case["log_joint"]), 1e-9);
    assert_close(evaluator.log_likelihood(&sequence)?, ln(&case["log_likelihood"]), 1e-9);
    if let Some(expected) = case.get("best_log_probabilities").and_then(Value::as_array) {
        let paths = evaluator.best_paths(&sequence, expected.len())?;
        assert_eq!(paths.len(), expected.len());
        for (path, expected) in paths.iter().zip(expected) {
            assert_close(path.log_probability, ln(expected), 1e-9);
        }
    }
    if let Some(expected) = case.get("state_posterior") {
        let (states, counters) =
            (evaluator.state_posterior(&sequence)?, evaluator.counter_posterior(&sequence)?);
        check_rows(expected, |t, state| states[(t, state)]);
        check_rows(&case["counter_posterior"], |t, counter| {
            counters[t].get(counter).copied().unwrap_or(0.0)
        });
    }
    Ok(())
}

fn check_file<E: Stored<Observation = usize>, S: Scalar>(text: &str, may_underflow: bool) {
    for case in serde_json::from_str::<Vec<Value>>(text).unwrap() {
        println!("{}", case["name"]);
        let model = Machine::<E>::from_json(&case["model"].to_string()).unwrap();
        for sequence in case["sequences"].as_array().unwrap() {
            match check_sequence::<E, S>(&model, sequence) {
                Err(Error::Underflow { .. }) if may_underflow => {}
                outcome => outcome.unwrap(),
            }
        }
        if let Some(step) = case.get("joint_em_step") {
            let data: Vec<_> =
                step["on"].as_array().unwrap().iter().map(|s| encode(&model, s)).collect();
            let fit = Fit::new().using::<S>().objective(Objective::Joint).iterations(1);
            let expected = Machine::<E>::from_json(&step["model"].to_string()).unwrap();
            assert_same_parameters(&fit.refine(&model, &data).unwrap().model, &expected, 1e-9);
        }
    }
}

const RANGE: &str = include_str!("../vectors/range.json");

#[test]
fn exact_on_every_scalar() {
    let text = include_str!("../vectors/exact.json");
    check_file::<Categorical, Scaled>(text, false);
    check_file::<Categorical, Log>(text, false);
    check_file::<Categorical, f64>(text, false);
}

#[test]
fn poca_on_every_scalar() {
    let text = include_str!("../vectors/poca.json");
    check_file::<Labels, Scaled>(text, false);
    check_file::<Labels, Log>(text, false);
    check_file::<Labels, f64>(text, false);
}

#[test]
fn range_on_scaled() {
    check_file::<Categorical, Scaled>(RANGE, false);
}

#[test]
fn range_on_log() {
    check_file::<Categorical, Log>(RANGE, false);
}

#[test]
fn range_on_f64_is_right_or_an_underflow() {
    check_file::<Categorical, f64>(RANGE, true);
}

#[test]
fn range_posteriors_and_counts_agree_with_log() {
    for case in serde_json::from_str::<Vec<Value>>(RANGE).unwrap() {
        let model: Machine = Machine::from_json(&case["model"].to_string()).unwrap();
        let data =
            case["sequences"].as_array().unwrap().iter().map(|s| encode(&model, &s["symbols"]));
        let data: Vec<_> =
            data.filter(|s| s.len() <= 500 || model.kind() == hpoca::Kind::Hmm).collect();
        hpoca::testing::Identities::<Scaled>::new(1e-9).agrees_with_log(&model, &data).unwrap();
    }
}
