//! Each kind of input takes the quickest pass that is right for it, on every instruction set.

use crate::common::{alphabet, queue};
use hpoca::nalgebra::{dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::{Emission, Evaluator, InstructionSet, Log, Machine, Proof, Rung};

/// The rungs of a score, of a drawn path, of a posterior and of the counts.
#[track_caller]
fn assert_rungs<E: Emission>(
    model: &Machine<E>,
    sequence: &[E::Observation],
    forward: &[Rung],
    both: &[Rung],
) {
    for instructions in InstructionSet::available() {
        let rungs = |query: &dyn Fn(&Evaluator<E>) -> bool| {
            let evaluator = model.evaluator().instruction_set(instructions).unwrap();
            assert!(query(&evaluator));
            evaluator.rungs()
        };
        assert_eq!(rungs(&|evaluator| evaluator.log_joint(sequence).is_ok()), forward[..1]);
        assert_eq!(rungs(&|evaluator| evaluator.sample_paths(sequence, 1, 0).is_ok()), forward);
        assert_eq!(rungs(&|evaluator| evaluator.state_posterior(sequence).is_ok()), both);
        assert_eq!(rungs(&|evaluator| evaluator.expected_counts(&[sequence]).is_ok()), both);
    }
}

const SMOOTHED: &[Rung] = &[Rung::Vector(Proof::Backward)];

fn own_sample<M: Model>(model: &M, length: usize) -> Vec<hpoca::Observation<M>> {
    model.sample(length, 1, 0).unwrap().remove(0).observations
}

#[test]
fn ordinary_data_takes_the_vector_pass() {
    let (hmm, counter) = (Hmm::random(5, &alphabet("abcd"), 0).unwrap(), queue(0.4, 0.3, 0.3, 0.1));
    assert_rungs(
        counter.machine(),
        &own_sample(&counter, 14),
        &[Rung::Vector(Proof::Magnitude)],
        SMOOTHED,
    );
    assert_rungs(
        counter.machine(),
        &own_sample(&counter, 900),
        &[Rung::Vector(Proof::RaisedFloor)],
        SMOOTHED,
    );
    for length in [1999, 2000] {
        let model = hmm.with_finals(&[3]).unwrap();
        assert_rungs(
            model.machine(),
            &own_sample(&model, length),
            &[Rung::Vector(Proof::Mixing)],
            SMOOTHED,
        );
    }
}

#[test]
fn counts_that_are_exactly_zero_need_no_exact_pass() {
    let (noiseless, automaton) =
        (queue(0.4, 0.3, 0.3, 0.0), Poca::random(2, &alphabet("abc"), 0).unwrap());
    assert_rungs(noiseless.machine(), &[1, 1, 1], &[Rung::Vector(Proof::Magnitude)], SMOOTHED);
    assert_rungs(automaton.machine(), &[0, 1, 0], &[Rung::Vector(Proof::Magnitude)], SMOOTHED);
}

#[test]
fn a_counter_that_drifts_up_is_tilted() {
    let model = queue(0.02, 0.9, 0.9, 0.6);
    let sequence: Vec<usize> = (0..700).map(|at| at % 3).collect();
    assert_rungs(
        model.machine(),
        &sequence,
        &[Rung::Tilted(Proof::RaisedFloor)],
        &[Rung::Tilted(Proof::Backward)],
    );
}

#[test]
fn an_outlier_out_of_reach_is_exact_and_centred() {
    let emission = Gaussian::new([0.0, 3.0], [1.0, 2.0]).unwrap();
    let model = Hmm::new(&dvector![1.0, 0.0], &dmatrix![0.5, 0.5; 0.0, 1.0], emission).unwrap();
    let rungs = [Rung::Exact, Rung::Centred];
    assert_rungs(model.machine(), &[1e6, 0.0, 3.0], &rungs, &rungs);
}

#[test]
fn another_scalar_is_never_stood_in_for() {
    let model = Hmm::random(2, &alphabet("ab"), 0).unwrap();
    let evaluator = model.using::<Log>();
    evaluator.log_joint(&[0, 1]).unwrap();
    assert_eq!(evaluator.rungs(), [Rung::Exact]);
}

#[test]
fn an_instruction_set_that_the_processor_lacks_is_refused() {
    let model = Hmm::random(2, &alphabet("ab"), 0).unwrap();
    let sets = [InstructionSet::Neon, InstructionSet::Avx2];
    assert!(sets.into_iter().any(|set| model.evaluator().instruction_set(set).is_err()));
}
