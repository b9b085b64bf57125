//! Files that version 0.1.0 wrote, with the scores and the paths that it gave.
#![cfg(feature = "serde")]

use crate::common::assert_close;
use hpoca::prelude::*;
use hpoca::{AnyModel, Observation};
use serde_json::Value;

fn check<M: ModelFile>(model: &M, case: &Value, read: impl Fn(&Value) -> Option<Observation<M>>) {
    assert_eq!(serde_json::from_str::<Value>(&model.to_json().unwrap()).unwrap(), case["model"]);
    for case in case["sequences"].as_array().unwrap() {
        let sequence: Vec<_> =
            case["observations"].as_array().unwrap().iter().map(|o| read(o).unwrap()).collect();
        assert_close(
            model.log_joint(&sequence).unwrap(),
            case["log_joint"].as_f64().unwrap(),
            1e-13,
        );
        assert_close(
            model.log_likelihood(&sequence).unwrap(),
            case["log_likelihood"].as_f64().unwrap(),
            1e-13,
        );
        assert_eq!(Value::from(model.viterbi(&sequence).unwrap().states), case["states"]);
    }
}

#[test]
fn they_open_whole_and_score_the_same() {
    for case in
        serde_json::from_str::<Vec<Value>>(include_str!("../vectors/released.json")).unwrap()
    {
        match AnyModel::from_json(&case["model"].to_string()).unwrap() {
            AnyModel::Categorical(model) => {
                check(&model, &case, |o| model.emission().alphabet().index(o.as_str()?))
            }
            AnyModel::Poca(model) => {
                check(&model, &case, |o| model.emission().alphabet().index(o.as_str()?))
            }
            AnyModel::Poisson(model) => check(&model, &case, Value::as_u64),
            AnyModel::Gaussian(model) => check(&model, &case, Value::as_f64),
        }
    }
}
