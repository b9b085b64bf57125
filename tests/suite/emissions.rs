//! Counts and measurements.

use crate::common::{assert_close, seeded};
use hpoca::nalgebra::{DMatrix, dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::testing::Identities;
use hpoca::testing::{sequences, variations};
use hpoca::{Emission, Kind, Log, Machine, Scaled};
use proptest::prelude::*;

fn any_kind<E: Emission + 'static>(emission: E) -> impl Strategy<Value = Machine<E>> {
    let kinds = prop_oneof![Just(Kind::Hpoca), Just(Kind::H1mm), Just(Kind::Hmm)];
    kinds.prop_flat_map(move |kind| variations(Machine::uniform(kind, emission.clone()).unwrap()))
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn poisson_models_keep_every_identity(
        model in any_kind(Poisson::new([0.0, 2.0, 40.0]).unwrap()),
        data in prop::collection::vec(sequences(prop_oneof![0..4u64, 0..900u64], 0..=4), 1..=3),
    ) {
        Identities::<Scaled>::new(1e-9).all(&model, &data)?;
        Identities::<f64>::new(1e-9).may_underflow().all(&model, &data)?;
    }

    #[test]
    fn gaussian_models_keep_every_identity(
        model in any_kind(Gaussian::new([0.0, 0.1, 5.0], [1.0, 1e-3, 4.0]).unwrap()),
        data in prop::collection::vec(sequences(prop_oneof![3 => -1.0..6.0, 1 => -60.0..60.0], 0..=4), 1..=3),
    ) {
        Identities::<Scaled>::new(1e-9).all(&model, &data)?;
        Identities::<f64>::new(1e-9).may_underflow().all(&model, &data)?;
    }

    #[test]
    fn constant_data_does_not_collapse_a_gaussian(
        value in prop_oneof![Just(0.0), -1e6..1e6f64, -1e-6..1e-6f64],
        states in 1..4usize,
    ) {
        let (template, data) = (Hmm::uniform(Gaussian::standard(states)?)?, [[value; 30]]);
        let stepped = Fit::new().maximise(&template, &template.evaluator().expected_counts(&data)?)?;
        for model in [Fit::new().restarts(2).fit(&template, &data)?.model, stepped] {
            let floor = (0.99e-9 * if value == 0.0 { 1.0 } else { value * value }).min(1.0);
            prop_assert!(model.emission().variances().iter().all(|&variance| variance >= floor));
            prop_assert!(model.log_likelihood(&data[0])?.is_finite());
        }
    }
}

#[test]
fn densities_are_the_textbook_ones() {
    assert_close(
        Poisson::new([2.5]).unwrap().log_density(0, &3),
        (2.5f64.powi(3) / 6.0).ln() - 2.5,
        1e-14,
    );
    let normal = Gaussian::new([1.0], [4.0]).unwrap().log_density(0, &4.0);
    assert_close(normal, -9.0 / 8.0 - (8.0 * std::f64::consts::PI).sqrt().ln(), 1e-14);
    assert_eq!(
        Poisson::new([1.0, -1.0]).unwrap_err().to_string(),
        "rates[1]: it is -1, and must be finite and not negative"
    );
    assert!(Gaussian::new([0.0], [0.0]).is_err() && Gaussian::new([f64::NAN], [1.0]).is_err());
    assert!(Hmm::uniform(Gaussian::standard(1).unwrap()).unwrap().log_joint(&[f64::NAN]).is_err());
}

#[test]
fn densities_far_under_and_far_over_one_score_right() {
    let emission = Gaussian::new([0.0, 0.0], [1.0, 1e-6]).unwrap();
    let model = Hmm::new(&dvector![0.5, 0.5], &DMatrix::identity(2, 2), emission.clone()).unwrap();
    for data in [[vec![0.04], vec![0.0; 150]].concat(), vec![0.0, 1e6, 0.0]] {
        let in_state =
            |state| data.iter().map(|x| emission.log_density(state, x)).sum::<f64>() + 0.5f64.ln();
        let expected = hpoca::testing::log_sum([in_state(0), in_state(1)]);
        assert_close(model.log_likelihood(&data).unwrap(), expected, 1e-12);
        assert_close(model.using::<Log>().log_likelihood(&data).unwrap(), expected, 1e-12);
        let data = [data];
        Identities::<Scaled>::new(1e-9).agrees_with_log(&model, &data).unwrap();
    }
}

fn sticky<E: Emission>(emission: E) -> Hmm<E> {
    Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.1, 0.9], emission).unwrap()
}

#[test]
fn default_starts_find_the_parameters_at_any_scale() {
    let counts = sticky(Poisson::new([3.0, 12.0]).unwrap()).sample(1500, 1, 0).unwrap();
    let fitted = Fit::new().fit(&sticky(Poisson::standard(2).unwrap()), &counts).unwrap().model;
    let rates = fitted.emission().rates();
    assert_close(rates[0].min(rates[1]), 3.0, 0.06);
    assert_close(rates[0].max(rates[1]), 12.0, 0.06);

    for (centre, scale) in [(0.0, 1.0), (1e9, 1.0), (0.0, 1e-12), (-5e20, 1e18)] {
        let truth =
            sticky(Gaussian::new([centre, centre + 4.0 * scale], [scale * scale; 2]).unwrap());
        let data = truth.sample(600, 1, 0).unwrap();
        let fitted = Fit::new()
            .restarts(8)
            .fit(&sticky(Gaussian::standard(2).unwrap()), &data)
            .unwrap()
            .model;
        let gain =
            fitted.log_likelihood(&data[0]).unwrap() - truth.log_likelihood(&data[0]).unwrap();
        assert!((0.0..12.0).contains(&gain), "{gain} at {centre} and {scale}");
    }
}

#[test]
fn an_outlier_does_not_raise_the_variance_floor() {
    let mut data = Hmm::uniform(Gaussian::standard(1).unwrap())
        .unwrap()
        .sample(500, 1, 0)
        .unwrap()
        .remove(0)
        .observations;
    data[200] = 1e12;
    let start = sticky(Gaussian::new([0.0, 1e12], [100.0, 100.0]).unwrap());
    assert_close(
        Fit::new().refine(&start, &[data]).unwrap().model.emission().variances()[0],
        1.0,
        0.2,
    );
}

#[cfg(feature = "serde")]
#[test]
fn both_families_are_saved_whole() {
    use hpoca::AnyModel;
    let poisson = H1mm::uniform(Poisson::new([0.1, 1.0 / 3.0]).unwrap()).unwrap();
    assert_eq!(
        AnyModel::from_json(&poisson.to_json().unwrap()).unwrap(),
        AnyModel::Poisson(poisson.machine().clone())
    );
    let gaussian = sticky(Gaussian::new([-0.1, 1e-7 / 3.0], [0.7, 2.0 / 3.0]).unwrap());
    assert_eq!(Hmm::from_json(&gaussian.to_json().unwrap()).ok(), Some(gaussian));
}
