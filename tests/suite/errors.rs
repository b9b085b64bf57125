//! Bad input gets a typed error that names the place.

use crate::common::{alphabet, categorical, queue};
use hpoca::nalgebra::{DMatrix, dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::{Error, Failure, Group, Limits, Parameter, Row};

#[track_caller]
fn message<T: std::fmt::Debug>(result: hpoca::Result<T>) -> String {
    result.unwrap_err().to_string()
}

fn hmm(transition: DMatrix<f64>) -> hpoca::Result<Hmm> {
    Hmm::new(&dvector![0.5, 0.5], &transition, categorical("ab", &[0.9, 0.1, 0.2, 0.8]))
}

#[test]
fn an_invalid_model_cannot_be_built() {
    let unsummed = hmm(dmatrix![0.5, 0.5; 0.5, 0.25]);
    assert!(matches!(unsummed, Err(Error::RowSum { row: Row::Transition(1), sum: 0.75 })));
    assert_eq!(message(unsummed), "transition row 1 sums to 0.75, not 1");
    assert_eq!(
        message(hmm(dmatrix![0.5, f64::NAN; 0.5, 0.5])),
        "transition[0][1] is NaN, which is not a probability"
    );
    assert_eq!(
        message(hmm(dmatrix![1.5, -0.5; 0.5, 0.5])),
        "transition[0][1] is -0.5, which is not a probability"
    );
    assert_eq!(message(hmm(dmatrix![0.5, 0.5])), "transition has 1 entries where 2 are needed");
    assert_eq!(
        message(Categorical::new(alphabet("ab"), &dmatrix![0.5, 0.4])),
        "emission row 0 sums to 0.9, not 1"
    );
    assert_eq!(message(Alphabet::chars("aba")), "alphabet: \"a\" is there twice");
    assert_eq!(message(Hmm::random(0, &alphabet("a"), 0)), "states: a model needs at least one");
    assert!(message(Hpoca::random(1 << 20, &alphabet("a"), 0)).contains("over the limit"));
    assert!(message(Hmm::random(usize::MAX, &alphabet("ab"), 0)).contains("over the limit"));

    let model = queue(0.4, 0.3, 0.3, 0.1);
    assert_eq!(message(model.with_finals(&[3])), "final: there is no state 3; they are 0 to 2");
    assert!(message(model.with_finals(&[])).contains("no state is final"));
    assert!(
        message(hmm(DMatrix::identity(2, 2)).unwrap().with_max_counter(MaxCounter::Half))
            .contains("no counter")
    );
}

#[test]
fn a_builder_names_the_bad_edge() {
    let start = || Hpoca::builder().edge(0, When::Zero, Move::Stay, 0, 1.0);
    let build = |builder: hpoca::Builder<Hpoca>| message(builder.build(categorical("a", &[1.0])));
    assert_eq!(build(start()), "positive row 0 sums to 0, not 1");
    assert_eq!(
        build(start().edge(0, When::Zero, Move::Stay, 0, 1.0)),
        "zero.stay[0][0]: it is given twice"
    );
    assert_eq!(
        build(start().edge(0, When::Zero, Move::Down, 0, 1.0)),
        "zero.down[0][0]: the model has no such parameter"
    );
    assert_eq!(
        build(start().edge(0, When::Positive, Move::Up, 4, 1.0)),
        "positive.up[0][4]: the model has no such parameter"
    );
}

#[test]
fn a_row_is_kept_renormalised_or_refused_by_how_far_off_it_is() {
    let first =
        |excess: f64| hmm(dmatrix![0.5 + excess, 0.5; 0.5, 0.5]).map(|model| model.transition());
    assert_eq!(first(5e-13).unwrap()[(0, 0)], 0.5 + 5e-13);
    crate::common::assert_close(first(9e-7).unwrap().row(0).sum(), 1.0, 1e-15);
    assert!(first(2e-6).is_err());
}

#[test]
fn bad_sequences_are_named() {
    let model = queue(0.4, 0.3, 0.3, 0.0);
    assert_eq!(
        message(model.emission().alphabet().encode_chars("+é-")),
        "position 1: \"é\" is not in the alphabet"
    );
    assert_eq!(
        message(model.score_all(&[[1, 1], [1, 3]])),
        "sequence 1, position 1: the model has no observation 3"
    );
    assert!(matches!(Fit::new().fit(&model, &[[0usize; 0]; 0]), Err(Error::NoData)));
    assert!(matches!(Fit::new().fit(&model, &[[None::<usize>; 3]]), Err(Error::NoData)));

    let impossible = Fit::new().refine(&model, &[[2, 0, 1], [2, 0, 0]]);
    let failure = Failure::NoRunSurvives { position: 2 };
    assert!(
        matches!(impossible, Err(Error::Impossible { sequence: 1, failure: f }) if f == failure)
    );
    assert_eq!(message(impossible), "sequence 1 is impossible: no run survives position 2");
    assert_eq!(model.log_likelihood(&[2, 0, 0]).unwrap(), f64::NEG_INFINITY);
    assert_eq!(model.viterbi_all(&[[2, 0, 0]]).unwrap(), [None]);
}

#[test]
fn a_length_that_nothing_is_accepted_at() {
    let only_pairs = queue(0.5, 0.5, 1.0, 0.1);
    assert!(matches!(only_pairs.sample(5, 1, 0), Err(Error::NothingAccepted { length: 5 })));
    assert_eq!(only_pairs.log_likelihood(&[2, 0, 2]).unwrap(), f64::NEG_INFINITY);
    assert!(matches!(only_pairs.counter_posterior(&[2, 0, 2]), Err(Error::Impossible { .. })));
}

#[test]
fn bad_settings_are_named() {
    let (model, data) = (queue(0.4, 0.3, 0.3, 0.1), [[2, 0], [1, 1]]);
    let fails = |fit: Fit| message(fit.fit(&model, &data));
    assert!(fails(Fit::new().restarts(0)).starts_with("restarts"));
    assert!(fails(Fit::new().restarts(usize::MAX)).contains("memory limit"));
    assert!(fails(Fit::new().tolerance(f64::NAN)).starts_with("tolerance"));
    assert!(fails(Fit::new().pseudocount(Group::Initial, -1.0)).starts_with("a pseudocount"));
    assert!(fails(Fit::new().weights([1.0])).starts_with("the list of weights"));
    assert!(fails(Fit::new().weights([1.0, f64::NAN])).starts_with("the weight of sequence 1"));
    assert!(fails(Fit::new().weights([0.0, 0.0])).starts_with("there is no data"));
    assert!(fails(Fit::new().freeze(Parameter::Initial { state: 9 })).starts_with("initial[9]"));
}

#[test]
fn work_past_the_limits_is_refused_at_once() {
    let (model, long) = (queue(0.3, 0.3, 0.3, 0.1), vec![None; 200_000]);
    assert!(matches!(
        model.evaluator().windows(false).log_joint(&vec![1; 2_000_000]),
        Err(Error::CellLimit { .. })
    ));
    // The window of a level walk grows, and that shows on the way.
    let short = model.evaluator().limits(Limits { cells: 100_000_000, ..Limits::default() });
    assert!(message(short.log_joint(&long)).contains("over the limit of 100000000;"));
    assert!(matches!(model.sample(usize::MAX, 1, 0), Err(Error::MemoryLimit { .. })));
    assert!(matches!(model.sample(0, usize::MAX, 0), Err(Error::MemoryLimit { .. })));
    assert!(matches!(
        model.evaluator().acceptance_table(usize::MAX),
        Err(Error::MemoryLimit { .. })
    ));
    assert!(matches!(model.evaluator().log_acceptance(usize::MAX), Err(Error::MemoryLimit { .. })));

    // Two columns fit where the trellis does not.
    let small = model.evaluator().limits(Limits { memory: 100_000, ..Limits::default() });
    assert!(small.log_likelihood(&long[..2000]).unwrap().is_finite());
    assert!(message(small.state_posterior(&long[..2000])).contains("memory limit"));
}

#[test]
fn a_fit_is_refused_before_its_first_update() {
    let (model, long) = (queue(0.4, 0.3, 0.3, 0.1), vec![1; 1_000_000]);
    let fit = Fit::new().limits(Limits { cells: 50_000_000, ..Limits::default() });
    let fitted = fit.fit_with(&model, &[long], |_| panic!("it began to work"));
    assert!(matches!(fitted, Err(Error::CellLimit { .. })));
}

#[test]
fn a_batch_is_refused_before_any_of_it_is_summed() {
    let model = queue(0.4, 0.3, 0.3, 0.1);
    let evaluator = model.evaluator().limits(Limits { cells: 100_000, ..Limits::default() });
    let data = [vec![vec![1; 2000]], vec![vec![1; 300]; 100]].concat();
    assert!(evaluator.score_all(&data).is_err() && evaluator.expected_counts(&data).is_err());
    assert!(matches!(evaluator.assess(&data), Err(Error::CellLimit { .. })));
    assert!(matches!(evaluator.divergence(&model, 2000, 2, 0), Err(Error::CellLimit { .. })));
    assert_eq!(evaluator.rungs(), []);
}

#[test]
fn the_work_limit_counts_what_a_step_costs() {
    let limits = Limits { cells: 1_000_000, ..Limits::default() };
    let [few, many] = [4, 400].map(|states| Hmm::random(states, &alphabet("ab"), 0).unwrap());
    assert!(few.evaluator().limits(limits).log_joint(&[0; 100_000]).is_ok());
    assert!(matches!(
        many.evaluator().limits(limits).log_joint(&[0; 1000]),
        Err(Error::CellLimit { .. })
    ));
    assert!(matches!(few.filter().unwrap().forecast(10_000_000_000), Err(Error::CellLimit { .. })));

    // A stable counter keeps to a few levels, however far it could have gone.
    let limits = Limits { cells: 200_000_000, ..limits };
    let forecast =
        |down: f64| queue(down, 0.2, 0.2, 0.1).filter().unwrap().limits(limits).forecast(20_000);
    crate::common::assert_close(forecast(0.5).unwrap().belief.mean_counter(), 0.4 / 0.6, 1e-12);
    assert!(matches!(forecast(0.1), Err(Error::CellLimit { .. })));
}
