//! Long sequences whose counter drifts up and must return, which the default scalar tilts.

use crate::common::{alphabet, assert_close, categorical, seeded};
use hpoca::prelude::*;
use hpoca::testing::{Identities, models, with_sequences};
use hpoca::{Kind, Log, Machine, Parameter, Scaled};
use proptest::prelude::*;

fn climbing<M: Model>(model: &M) -> M {
    let weight = |parameter, p: f64| match parameter {
        Parameter::Edge { step: Move::Up, .. } | Parameter::Read { step: Move::Up, .. } => 60.0 * p,
        _ => p,
    };
    model.reweighted(weight).unwrap()
}

fn text(length: usize) -> Vec<Option<usize>> {
    (0..length).map(|at| (at % 7 != 0).then_some(at * at % 3 % 2)).collect()
}

#[test]
fn every_zero_final_kind_agrees_with_log() {
    let model = climbing(&H1mm::random(2, &alphabet("ab"), 0).unwrap());
    assert!(model.evaluator().log_acceptance(700).unwrap() < -700.0);
    let (identities, data) = (Identities::<Scaled>::new(1e-9), [text(700), text(20), text(601)]);
    identities.agrees_with_log(&model, &data).unwrap();
    let capped = model.with_max_counter(MaxCounter::At(300)).unwrap();
    identities.agrees_with_log(&capped, &data[..1]).unwrap();
    let automaton = climbing(&Poca::random(2, &alphabet("ab"), 0).unwrap());
    identities.agrees_with_log(&automaton, &data[..1]).unwrap();
}

#[test]
fn sampled_paths_have_the_posteriors_mean_counter() {
    let model = H1mm::uniform(categorical("ab", &[0.8, 0.2, 0.3, 0.7])).unwrap();
    let (model, sequence) = (climbing(&model), text(700));
    let posterior = model.using::<Log>().counter_posterior(&sequence).unwrap();
    let paths = model.evaluator().sample_paths(&sequence, 2000, 0).unwrap();
    for at in [10, 350, 690, 699] {
        let mean: f64 = posterior[at].iter().enumerate().map(|(c, p)| c as f64 * p).sum();
        let drawn = paths.iter().map(|path| path.counters[at]).sum::<usize>() as f64 / 2000.0;
        assert_close(drawn, mean, 0.05);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn sparse_and_extreme_models_agree_with_log(
        (model, data) in with_sequences(models(1..=3, 2..=2).prop_filter("zero-final", |m: &Machine| m.kind() == Kind::H1mm), 1, 520..=640)
    ) {
        Identities::<Scaled>::new(1e-9).agrees_with_log(&climbing(&model), &data)?;
    }
}
