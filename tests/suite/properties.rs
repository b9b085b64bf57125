//! Probability identities on generated models, sparse and extreme ones included.

use crate::common::{assert_close, assert_same_parameters, seeded};
use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::testing::Identities;
use hpoca::testing::{automata, models, with_sequences};
use hpoca::{InstructionSet, Kind, Log, Objective, Scalar, Scaled, Tables};
use proptest::prelude::*;

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn small_models_keep_every_identity((model, data) in with_sequences(models(1..=3, 1..=3), 3, 0..=4)) {
        Identities::<Scaled>::new(1e-9).all(&model, &data)?;
        Identities::<Log>::new(1e-9).all(&model, &data)?;
        Identities::<f64>::new(1e-9).may_underflow().all(&model, &data)?;
    }

    #[test]
    fn small_automata_keep_every_identity((model, data) in with_sequences(automata(1..=3, 1..=3), 3, 0..=4)) {
        Identities::<Scaled>::new(1e-9).all(&model, &data)?;
        Identities::<Log>::new(1e-9).all(&model, &data)?;
        Identities::<f64>::new(1e-9).may_underflow().all(&model, &data)?;
    }

    #[test]
    fn larger_automata_agree_with_log((model, data) in with_sequences(automata(1..=9, 2..=3), 2, 10..=40)) {
        Identities::<Scaled>::new(1e-9).agrees_with_log(&model, &data)?;
        Identities::<Scaled>::new(1e-9).em_never_falls(&model, &data)?;
    }

    #[test]
    fn long_sequences_agree_with_log((model, data) in with_sequences(models(1..=3, 2..=2), 3, 60..=150)) {
        let (scaled, float) = (Identities::<Scaled>::new(1e-9), Identities::<f64>::new(1e-9).may_underflow());
        scaled.agrees_with_log(&model, &data)?;
        float.agrees_with_log(&model, &data)?;
        scaled.viterbi_rescores(&model, &data)?;
    }

    #[test]
    fn every_tile_shape_agrees_with_log((model, data) in with_sequences(models(4..=45, 2..=4), 12, 5..=9)) {
        Identities::<Scaled>::new(1e-9).agrees_with_log(&model, &data)?;
        Identities::<Scaled>::new(1e-9).viterbi_rescores(&model, &data)?;
    }

    #[test]
    fn em_never_falls_on_mixed_lengths((model, data) in with_sequences(models(1..=5, 2..=3), 12, 0..=24)) {
        Identities::<Scaled>::new(1e-9).em_never_falls(&model, &data)?;
    }

    /// The shared exponent bounds totals only; a row visited 1e-600 times must still be updated right.
    #[test]
    fn an_update_is_right_in_rare_rows((model, data) in with_sequences(models(2..=4, 2..=3), 4, 1..=40)) {
        let is_usable = |s: &Vec<_>| model.log_joint(s).unwrap().is_finite() && s.iter().any(Option::is_some);
        let data: Vec<_> = data.into_iter().filter(is_usable).collect();
        prop_assume!(!data.is_empty());
        let fit = Fit::new().objective(Objective::Joint).iterations(1);
        let expected = fit.clone().using::<Log>().refine(&model, &data).unwrap().model;
        assert_same_parameters(&fit.refine(&model, &data).unwrap().model, &expected, 1e-9);
    }

    #[test]
    fn every_instruction_set_agrees_with_the_baseline((model, data) in with_sequences(models(1..=34, 2..=4), 9, 0..=24)) {
        let baseline = model.evaluator().simd(false);
        let scores = baseline.score_all(&data)?;
        let possible: Vec<_> = data.iter().zip(&scores).filter(|(_, score)| score.log_joint.is_finite()).map(|pair| pair.0).collect();
        let (paths, counts) = (baseline.viterbi_all(&data)?, baseline.expected_counts(&possible)?);
        for instructions in InstructionSet::available().skip(1) {
            let simd = model.evaluator().instruction_set(instructions)?;
            for (found, expected) in simd.score_all(&data)?.iter().zip(&scores) {
                assert_close(found.log_likelihood, expected.log_likelihood, 1e-12);
            }
            prop_assert_eq!(&simd.viterbi_all(&data)?, &paths);
            let found = simd.expected_counts(&possible)?;
            for (parameter, _) in model.parameters() {
                assert_close(found.get(parameter).unwrap().value(), counts.get(parameter).unwrap().value(), 1e-12);
            }
        }
    }

    /// The counter model's start emits nothing, so the HMM starts one step later.
    #[test]
    fn an_hpoca_that_never_moves_is_an_hmm((model, data) in with_sequences(models(1..=5, 2..=3), 3, 1..=20)) {
        prop_assume!(model.kind() == Kind::Hmm);
        let hmm = Hmm::from_machine(model).unwrap();
        let (stay, none) = (hmm.transition(), DMatrix::zeros(hmm.states(), hmm.states()));
        let tables = Tables { zero_stay: stay.clone(), zero_up: none.clone(), down: none.clone(), stay, up: none };
        let hpoca = Hpoca::new(&hmm.initial(), &tables, hmm.emission().clone()).unwrap();
        let hpoca = hpoca.with_finals(&hmm.finals()).unwrap();
        for sequence in &data {
            let later = [&[None], &sequence[..]].concat();
            assert_close(hpoca.log_joint(sequence).unwrap(), hmm.log_joint(&later).unwrap(), 1e-12);
            assert_close(hpoca.log_likelihood(sequence).unwrap(), hmm.log_likelihood(&later).unwrap(), 1e-9);
            if let Ok(path) = hpoca.viterbi(sequence) {
                assert_close(path.log_probability, hmm.viterbi(&later).unwrap().log_probability, 1e-12);
            }
        }
    }
}

#[test]
fn a_seed_gives_the_same_bits_on_any_number_of_threads() {
    let truth = H1mm::random(3, &crate::common::alphabet("abc"), 1).unwrap();
    let data: Vec<_> = (8..20).flat_map(|length| truth.sample(length, 300, 2).unwrap()).collect();
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let fit = Fit::new().restarts(4).iterations(8).seed(5);
        pool.install(|| (fit.fit(&truth, &data).unwrap(), truth.score_all(&data).unwrap()))
    };
    let single = on(1);
    assert_eq!(single, on(2));
    assert_eq!(single, on(7));
    assert_ne!(single.0, Fit::new().restarts(4).iterations(8).seed(6).fit(&truth, &data).unwrap());
}

#[test]
fn sample_frequencies_match_the_likelihood() {
    let (symbols, draws) = (crate::common::alphabet("ab"), 40_000);
    for (seed, model) in (0..).zip([
        Hpoca::random(3, &symbols, 1).unwrap().machine(),
        Hpoca::random(3, &symbols, 2)
            .unwrap()
            .with_max_counter(MaxCounter::At(1))
            .unwrap()
            .machine(),
        H1mm::random(3, &symbols, 3).unwrap().machine(),
        Hmm::random(3, &symbols, 4).unwrap().machine(),
    ]) {
        let model = model.with_finals(&[1]).unwrap();
        let samples = model.sample(5, draws, seed).unwrap();
        assert!(samples.iter().all(|sample| sample.path.log_probability.is_finite()));
        for sequence in crate::common::all_sequences(2, 5) {
            let expected = model.log_likelihood(&sequence).unwrap().exp() * draws as f64;
            let seen =
                samples.iter().filter(|sample| sample.observations == sequence).count() as f64;
            assert!((seen - expected).abs() < 4.5 * expected.sqrt(), "{seen} draws for {expected}");
        }
    }
}

#[test]
fn sampling_works_where_acceptance_underflows() {
    let model = crate::common::queue(0.02, 0.97, 0.99, 0.0);
    assert!(model.evaluator().log_acceptance(1600).unwrap() < -800.0 * std::f64::consts::LN_10);
    for sample in model.sample(1600, 3, 0).unwrap() {
        assert_eq!(sample.path.counters.last(), Some(&0));
        assert_close(sample.path.log_probability, model.log_joint(&sample).unwrap(), 1e-9);
    }
}
