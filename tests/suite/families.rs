//! The families of several numbers, of overdispersed counts, and those made of others.

use hpoca::nalgebra::{self, DMatrix, DVector, dmatrix};
use hpoca::prelude::*;
use hpoca::{
    Binomial, Columns, Emission, Machine, Mixture, MultivariateGaussian, NegativeBinomial, Stored,
};

use crate::common::{assert_close, categorical};
use crate::residuals::sticky;

fn tilted(means: DMatrix<f64>) -> MultivariateGaussian {
    let size = means.ncols();
    let one = |state: usize| {
        DMatrix::from_fn(size, size, |i, j| (0.7 - 0.4 * state as f64).powi(i.abs_diff(j) as i32))
    };
    MultivariateGaussian::new(&means, &Vec::from_iter((0..means.nrows()).map(one))).unwrap()
}

/// Rows with about a quarter of their cells missing.
fn holed(model: &Hmm<impl Emission<Observation = Vec<f64>>>, length: usize) -> Vec<Vec<f64>> {
    let mut rows = model.sample(length, 1, 0).unwrap().remove(0).observations;
    rows.iter_mut()
        .flatten()
        .enumerate()
        .filter(|(at, _)| at * at % 23 < 4)
        .for_each(|(_, cell)| *cell = f64::NAN);
    rows
}

#[test]
fn a_density_is_that_of_the_coordinates_that_are_there() {
    let family = tilted(dmatrix![0.0, 1.0, 2.0, 3.0; 2.0, 0.0, -1.0, 1.0]);
    let (rows, mut logs) = (holed(&sticky(family.clone()), 64), [[0.0; 64]; 2]);
    family.log_densities(0, &rows, &mut logs);
    for (state, logs) in logs.iter().enumerate() {
        for (row, &found) in rows.iter().zip(logs) {
            let some = Vec::from_iter((0..4).filter(|&at| !row[at].is_nan()));
            let own = family.covariances()[state].select_rows(&some).select_columns(&some);
            let gap = DVector::from_iterator(
                some.len(),
                some.iter().map(|&at| row[at] - family.means()[(state, at)]),
            );
            let square = gap.dot(&(own.clone().try_inverse().unwrap() * &gap));
            assert_close(
                found,
                -0.5 * (square + (own * std::f64::consts::TAU).determinant().ln()),
                1e-12,
            );
            assert_close(found, family.log_density(state, row), 1e-12);
        }
    }
}

/// The default fit passes the truth, plain EM never falls and finds no more, and the file keeps its bits.
fn trains_and_saves<E: Stored + PartialEq>(
    truth: &Hmm<E>,
    template: E,
    data: Vec<E::Observation>,
) -> Hmm<E> {
    let data = [data];
    let model = Fit::new().fit(&Hmm::uniform(template).unwrap(), &data).unwrap().model;
    let best = model.log_likelihood(&data[0]).unwrap();
    let history = Fit::new().accelerate(false).refine(truth, &data).unwrap().history;
    assert!(history.windows(2).all(|pair| pair[1] >= pair[0] - 1e-9), "{history:?}");
    assert!(
        history.len() > 2 && best >= history[history.len() - 1] - 0.01,
        "{best}, {:?}",
        history.last()
    );
    assert!(model.emission().location(0) < model.emission().location(1));
    let file = model.to_json().unwrap();
    assert_eq!(Hmm::from_json(&file).unwrap(), model);
    assert_eq!(Machine::<Columns>::from_json(&file).unwrap().to_json().unwrap(), file);
    model
}

fn drawn<E: Emission>(truth: &Hmm<E>) -> Vec<E::Observation> {
    truth.sample(600, 1, 0).unwrap().remove(0).observations
}

#[test]
fn counts_train_from_default_starts_to_a_peak() {
    let truth = sticky(NegativeBinomial::new([40.0, 3.0], [6.0, 0.8]).unwrap());
    let model = trains_and_saves(&truth, NegativeBinomial::standard(2).unwrap(), drawn(&truth));
    // This is refused anywhere but at a peak.
    let errors = Fit::new().estimates(&model, &[drawn(&truth)]).unwrap();
    assert!(errors.get("size[1]").unwrap().standard_error.unwrap() < 1.0);

    let truth = sticky(Binomial::new(9, [0.7, 0.3]).unwrap());
    trains_and_saves(&truth, Binomial::standard(2, 9).unwrap(), drawn(&truth));
    assert!(truth.log_likelihood(&[10]).is_err());

    let even = Fit::new()
        .fit(&Hmm::uniform(NegativeBinomial::standard(1).unwrap()).unwrap(), &[[4, 5, 6, 5]])
        .unwrap();
    let poisson = Hmm::uniform(Poisson::new([5.0]).unwrap()).unwrap();
    assert_close(
        *even.history.last().unwrap(),
        poisson.log_likelihood(&[4, 5, 6, 5]).unwrap(),
        1e-7,
    );
}

#[test]
fn vectors_train_with_cells_missing() {
    let truth = sticky(tilted(dmatrix![3.0, 1.0, 0.0; 0.0, 0.0, 1.0]));
    let rows = holed(&truth, 500);
    let model =
        trains_and_saves(&truth, MultivariateGaussian::standard(2, 3).unwrap(), rows.clone());
    // No small change of a covariance gains.
    let (own, best) = (model.emission(), model.log_likelihood(&rows).unwrap());
    for (i, j, step) in
        [(0, 1, 0.01), (0, 1, -0.01), (2, 2, 0.01), (2, 2, -0.01), (0, 2, 0.01), (0, 2, -0.01)]
    {
        let mut moved = own.covariances();
        (moved[0][(i, j)], moved[0][(j, i)]) = (moved[0][(i, j)] + step, moved[0][(i, j)] + step);
        let moved =
            model.with_emission(MultivariateGaussian::new(&own.means(), &moved).unwrap()).unwrap();
        assert!(moved.log_likelihood(&rows).unwrap() < best);
    }
    let truth = sticky(
        MultivariateGaussian::diagonal(
            &dmatrix![3.0, 1.0; 0.0, 0.0],
            &dmatrix![1.0, 4.0; 2.0, 0.5],
        )
        .unwrap(),
    );
    trains_and_saves(
        &truth,
        MultivariateGaussian::standard_diagonal(2, 2).unwrap(),
        holed(&truth, 500),
    );
}

#[test]
fn columns_that_repeat_or_never_change_end_on_the_floor() {
    let rows = drawn(&sticky(Gaussian::new([0.0, 5e6], [1e12; 2]).unwrap()));
    for row in [|x: f64| vec![x, 2.0 * x], |x: f64| vec![x, 7.0]] {
        let template = Hmm::uniform(MultivariateGaussian::standard(2, 2).unwrap()).unwrap();
        let fitted = Fit::new()
            .restarts(4)
            .fit(&template, &[Vec::from_iter(rows.iter().copied().map(row))])
            .unwrap();
        assert_eq!(fitted.floored, [0, 1]);
        assert_close(fitted.model.emission().means()[(1, 0)] / 5e6, 1.0, 0.05);
    }
}

#[test]
fn a_mixture_finds_which_peaks_share_a_state() {
    let weights = dmatrix![0.5, 0.3, 0.2; 0.2, 0.3, 0.5];
    let truth = sticky(
        Mixture::new(
            &weights,
            Gaussian::new([0.0, 12.0, 24.0, 6.0, 18.0, 30.0], [1.0; 6]).unwrap(),
        )
        .unwrap(),
    );
    let model = trains_and_saves(
        &truth,
        Mixture::uniform(2, Gaussian::standard(6).unwrap()).unwrap(),
        drawn(&truth),
    );
    assert!((model.emission().weights() - weights).amax() < 0.1);

    let truth =
        sticky(Mixture::uniform(2, Poisson::new([1.0, 30.0, 12.0, 60.0]).unwrap()).unwrap());
    trains_and_saves(
        &truth,
        Mixture::uniform(2, Poisson::standard(4).unwrap()).unwrap(),
        drawn(&truth),
    );
}

#[test]
fn columns_of_different_families_train_together() {
    let truth = Columns::new([
        Gaussian::new([2.0, 0.0], [1.0, 1.0]).unwrap().into(),
        categorical("abc", &[0.7, 0.3, 0.0, 0.1, 0.5, 0.4]).into(),
        Mixture::uniform(2, Poisson::new([1.0, 20.0, 6.0, 40.0]).unwrap()).unwrap().into(),
        tilted(dmatrix![1.0, 0.0; 0.0, 0.0]).into(),
    ]);
    let template = Columns::new([
        Gaussian::standard(2).unwrap().into(),
        categorical("abc", &[1.0 / 3.0; 6]).into(),
        Mixture::uniform(2, Poisson::standard(4).unwrap()).unwrap().into(),
        MultivariateGaussian::standard(2, 2).unwrap().into(),
    ]);
    let truth = sticky(truth.unwrap());
    trains_and_saves(&truth, template.unwrap(), holed(&truth, 400));
    for bad in [
        vec![0.0; 4],
        vec![0.0, 3.0, 0.0, 0.0, 0.0],
        vec![0.0, 0.0, 0.5, 0.0, 0.0],
        vec![0.0, 0.0, -1.0, 0.0, 0.0],
    ] {
        assert!(truth.log_likelihood(&[bad]).is_err());
    }
}

#[test]
fn an_outlier_leaves_the_other_coordinates_their_say() {
    let family =
        MultivariateGaussian::new(&dmatrix![0.0, 0.0; 0.0, 1.0], &vec![DMatrix::identity(2, 2); 2])
            .unwrap();
    let nested =
        Columns::from(Mixture::uniform(2, family.reordered(&[0, 0, 1, 1]).unwrap()).unwrap());
    for family in [family.into(), nested] {
        let posterior = Hmm::uniform(family).unwrap().state_posterior(&[vec![1e12, 1.0]]).unwrap();
        assert_close(posterior[(0, 1)], 1.0 / (1.0 + f64::exp(-0.5)), 1e-12);
    }
}

#[test]
fn columns_that_repeat_win_no_extra_states() {
    let rows = drawn(&sticky(Gaussian::new([0.0, 6.0], [1.0; 2]).unwrap()));
    let rows = [Vec::from_iter(rows.iter().map(|x| vec![*x, 1.8 * x + 32.0]))];
    let template = |states| Hmm::uniform(MultivariateGaussian::standard(states, 2)?);
    let sizes = Fit::new().restarts(16).select(1..=4, template, &rows).unwrap();
    assert_eq!(sizes.best().model.states(), 2);
    for (fitted, _) in sizes.candidates() {
        assert!(fitted.history.windows(2).all(|pair| pair[1] > pair[0] - 1e-3));
    }
}

#[test]
fn a_mixture_parts_its_components_on_any_scale_and_from_known_paths() {
    let truth = sticky(
        Mixture::uniform(2, Poisson::new([2.0, 30.0, 300.0, 1e3, 1e4, 1e6]).unwrap()).unwrap(),
    );
    let template =
        Hmm::uniform(Mixture::uniform(2, Poisson::standard(6).unwrap()).unwrap()).unwrap();
    let data = truth.sample(500, 1, 0).unwrap();
    let (found, told) = (
        Fit::new().fit(&template, &data),
        Fit::new().supervised(&template, &data, [&data[0].path]),
    );
    for fitted in [found, told] {
        assert!(
            fitted.unwrap().model.log_likelihood(&data[0]).unwrap()
                > truth.log_likelihood(&data[0]).unwrap()
        );
    }
    let template =
        Mixture::new(&dmatrix![0.5, 0.5; 1.0, 0.0], Poisson::standard(4).unwrap()).unwrap();
    for seed in 0..4 {
        let fitted = Fit::new()
            .restarts(2)
            .seed(seed)
            .fit(&Hmm::uniform(template.clone()).unwrap(), &data)
            .unwrap();
        assert_eq!(fitted.model.emission().weights()[(1, 1)], 0.0);
    }
}
