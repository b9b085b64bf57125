//! Pseudo-residuals, the choice of a size, and the order of learnt states.

use hpoca::nalgebra::{self, dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::{
    Annotated, Binomial, Columns, Emission, Formula, Group, Known, Law, Mixture,
    MultivariateGaussian, NegativeBinomial, Population, Queue,
};

use crate::common::{assert_close, categorical};

pub fn sticky<E: Emission>(emission: E) -> Hmm<E> {
    Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.95, 0.05; 0.1, 0.9], emission).unwrap()
}

fn only_the_truth_passes<E: Emission>(truth: E, one_state: E) {
    let truth = sticky(truth);
    let data = truth.sample(1500, 2, 1).unwrap();
    let simple =
        Fit::new().restarts(2).fit(&Hmm::uniform(one_state).unwrap(), &data).unwrap().model;
    let (right, wrong) = (truth.residuals(&data, 0).unwrap(), simple.residuals(&data, 0).unwrap());
    assert!(right.uniformity(0).unwrap() > 0.01, "{truth}: {:?}", right.uniformity(0));
    assert!(wrong.uniformity(0).unwrap() < 1e-6, "{truth}: {:?}", wrong.uniformity(0));
}

#[test]
fn residuals_of_the_true_model_are_uniform_and_those_of_one_state_are_not() {
    only_the_truth_passes(
        Gaussian::new([0.0, 4.0], [1.0, 2.0]).unwrap(),
        Gaussian::standard(1).unwrap(),
    );
    only_the_truth_passes(Poisson::new([2.0, 9.0]).unwrap(), Poisson::standard(1).unwrap());
    let pairs: [(Columns, Columns); 4] = [
        (
            NegativeBinomial::new([3.0, 60.0], [4.0, 20.0]).unwrap().into(),
            NegativeBinomial::standard(1).unwrap().into(),
        ),
        (Binomial::new(12, [0.2, 0.7]).unwrap().into(), Binomial::standard(1, 12).unwrap().into()),
        (
            Mixture::uniform(2, Gaussian::new([0.0, 4.0, 9.0, 30.0], [1.0; 4]).unwrap())
                .unwrap()
                .into(),
            Gaussian::standard(1).unwrap().into(),
        ),
        (
            MultivariateGaussian::new(
                &dmatrix![0.0, 0.0; 5.0, 1.0],
                &vec![dmatrix![1.0, 0.5; 0.5, 2.0]; 2],
            )
            .unwrap()
            .into(),
            MultivariateGaussian::standard(1, 2).unwrap().into(),
        ),
    ];
    pairs.into_iter().for_each(|(truth, one_state)| only_the_truth_passes(truth, one_state));
}

/// Each rank is the sum of the forecast's own probabilities.
fn ranks_sum_the_forecast(
    model: &impl Model<Emission: Emission<Observation = u64>>,
    inputs: &[f64],
) {
    let mut filter = model.filter().unwrap();
    for seen in [2, 0, 3, 1] {
        let (rank, next) =
            (filter.ranks(&seen, inputs).unwrap()[0], filter.forecast_with(&[inputs]).unwrap());
        let mass = |counts: std::ops::Range<u64>| {
            counts.map(|count| next.log_density(count).unwrap().exp()).sum::<f64>()
        };
        for (found, expected) in [
            (rank.below, mass(0..seen)),
            (rank.equal, mass(seen..seen + 1)),
            (rank.above, mass(seen + 1..45)),
        ] {
            assert_close(found, expected, 1e-9);
        }
        let smaller = next.sample(4000, 0).unwrap().iter().filter(|&&drawn| drawn < seen).count();
        assert_close(smaller as f64 / 4000.0, next.ranks(&seen).unwrap()[0].below, 0.03);
        filter.push_with(seen, inputs, &[]).unwrap();
    }
}

#[test]
fn ranks_follow_the_counter_and_the_inputs() {
    ranks_sum_the_forecast(&Hpoca::uniform(Poisson::new([1.0, 6.0]).unwrap()).unwrap(), &[]);
    let seen = Law::binomial_plus_poisson(Formula::counter(), 0.6, 0.3);
    ranks_sum_the_forecast(
        &Queue::builder(Formula::input(0), 1.0).capacity(9).build(seen.clone()).unwrap(),
        &[0.8],
    );
    ranks_sum_the_forecast(
        &Population::builder(&Law::poisson(4.0)).survival(0.5).newcomers(2.0).build(seen).unwrap(),
        &[],
    );
}

#[test]
fn a_far_residual_keeps_its_digits_and_a_gap_has_none() {
    let model = Hmm::uniform(Gaussian::new([1.0], [4.0]).unwrap()).unwrap();
    let all = model.residuals(&[[Some(61.0), None, Some(1.0), Some(-2.0)]], 0).unwrap().all;
    for (own, (position, score)) in all.iter().zip([(0, 30.0), (2, 0.0), (3, -1.5)]) {
        assert_eq!(own.position, position);
        assert_close(own.normal, score, 1e-12);
    }
    assert!(crate::common::queue(0.4, 0.3, 0.3, 0.1).residuals(&[[2, 0]], 0).is_err());
}

#[test]
fn states_come_out_in_order_unless_something_fixes_them() {
    let data = sticky(Poisson::new([9.0, 2.0]).unwrap()).sample(300, 1, 0).unwrap();
    let template = Hmm::uniform(Poisson::standard(2).unwrap()).unwrap();
    let known = [Annotated::new(&data[0]).at(0, Known::state(data[0].path.states[0]))];
    let frozen = sticky(Poisson::standard(2).unwrap());
    for seed in 0..6 {
        let fit = Fit::new().restarts(8).seed(seed);
        let fitted = fit.fit(&template, &data).unwrap();
        assert!(fitted.model.emission().rates().is_sorted());
        assert_close(
            fitted.model.log_joint(&data[0]).unwrap(),
            *fitted.history.last().unwrap(),
            1e-12,
        );
        assert!(!fit.fit(&template, &known).unwrap().model.emission().rates().is_sorted());
        let kept = fit.freeze_group(Group::Transitions).fit(&frozen, &data).unwrap();
        assert_eq!(kept.model.transition(), frozen.transition());
        assert_close(kept.model.log_joint(&data[0]).unwrap(), *kept.history.last().unwrap(), 1e-12);
    }
    // The start and the final state stay where they are.
    let truth = Hpoca::uniform(categorical("ab", &[0.9, 0.1, 0.2, 0.8]))
        .unwrap()
        .sample(10, 40, 0)
        .unwrap();
    let template =
        Hpoca::random(5, &crate::common::alphabet("ab"), 0).unwrap().with_finals(&[1]).unwrap();
    let fitted = Fit::new()
        .objective(hpoca::Objective::Joint)
        .restarts(2)
        .iterations(9)
        .fit(&template, &truth)
        .unwrap();
    assert!(fitted.model.emission().probabilities().column(1).as_slice()[2..].is_sorted());
    let total = truth.iter().map(|run| fitted.model.log_joint(run).unwrap()).sum();
    assert_close(total, *fitted.history.last().unwrap(), 1e-12);
}

#[test]
fn tails_of_counts_are_right_however_far_or_wide() {
    for (mean, size) in [(10.0, 2.0), (3.0, 50.0), (40.0, 0.3), (900.0, 200.0), (1.0, 0.01)] {
        let family = NegativeBinomial::new([mean], [size]).unwrap();
        let masses = Vec::from_iter((0..30_000).map(|count| family.log_density(0, &count).exp()));
        for count in [0, 1, 2, 9, 40, 41, 700, 900, 1200] {
            let rank = family.ranks(0, &(count as u64)).unwrap()[0];
            for (found, side) in
                [(rank.below, &masses[..count]), (rank.above, &masses[count + 1..])]
            {
                let expected: f64 = side.iter().sum();
                assert!(
                    (found - expected).abs() <= 1e-9 * expected,
                    "{mean} {size} {count}: {found} is not {expected}"
                );
            }
        }
    }
    let rank = |family: Columns, count: f64| family.ranks(0, &vec![count]).unwrap()[0];
    // This is as good as an exponential, and the next is at the end of the range of floats.
    assert_close(
        rank(NegativeBinomial::new([1e7], [1.0]).unwrap().into(), 3e7).above,
        f64::exp(-3.0),
        1e-7,
    );
    assert_eq!(rank(Binomial::new(1_000_000_000, [0.5]).unwrap().into(), 500_595_000.0).below, 1.0);
    assert_close(rank(Poisson::new([1e-20]).unwrap().into(), 0.0).above * 1e20, 1.0, 1e-12);
}

#[test]
fn what_is_frozen_or_missing_is_not_counted() {
    let template = |states| Hmm::uniform(MultivariateGaussian::standard_diagonal(states, 2)?);
    let rows = [[vec![0.0, 1.0], vec![f64::NAN; 2], vec![2.0, f64::NAN], vec![1.0, 5.0]]];
    let sizes = Fit::new()
        .restarts(2)
        .freeze_group(Group::Transitions)
        .select([1, 2], template, &rows)
        .unwrap();
    assert_eq!(
        Vec::from_iter(
            sizes.candidates().iter().map(|(_, own)| (own.free_parameters, own.observations))
        ),
        [(4, 3), (9, 3)]
    );
}
