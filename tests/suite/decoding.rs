//! Automata that read symbols, ranked paths, sampled paths, and where a sequence fails.

use crate::common::{alphabet, assert_close, categorical, seeded};
use hpoca::prelude::*;
use hpoca::testing::runs;
use hpoca::testing::{automata, models, with_sequences};
use hpoca::{Error, Failure, FinalCounter, Kind, Log, Path};
use proptest::prelude::*;

fn configurations(paths: &[Path]) -> Vec<Path> {
    paths.iter().map(|path| Path { log_probability: 0.0, ..path.clone() }).collect()
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn viterbi_agrees_with_cyk((model, data) in with_sequences(automata(1..=4, 1..=3), 3, 0..=25)) {
        let model = model.with_final_counter(FinalCounter::Zero).with_max_counter(None)?;
        let texts: Vec<Vec<usize>> = data.iter().map(|s| s.iter().flatten().copied().collect()).collect();
        for (text, path) in texts.iter().zip(model.viterbi_all(&texts)?) {
            let found = path.map_or(f64::NEG_INFINITY, |path| path.log_probability);
            assert_close(found, crate::cyk::best_derivation(&model, text), 1e-12);
        }
    }

    #[test]
    fn conversion_keeps_every_run((model, data) in with_sequences(models(1..=3, 1..=3), 1, 0..=4)) {
        let converted = match model.kind() {
            Kind::Hpoca => Poca::try_from(&Hpoca::from_machine(model.clone())?),
            Kind::H1mm => Poca::try_from(&H1mm::from_machine(model.clone())?),
            _ => return Ok(()),
        };
        prop_assume!(!converted.as_ref().is_err_and(|error| error.to_string().contains("too small")));
        let (found, expected) = (runs(&converted?, &data[0]), runs(&model, &data[0]));
        prop_assert_eq!(configurations(&found), configurations(&expected));
        found.iter().zip(expected).for_each(|(f, e)| assert_close(f.log_probability, e.log_probability, 1e-12));
    }

    /// Coarse parameters make many exact ties.
    #[test]
    fn ties_break_alike_on_every_scalar((model, data) in with_sequences(models(1..=3, 1..=2), 1, 0..=12)) {
        let (model, sequence) = (model.reweighted(|_, p| (p * 3.0).ceil())?, &data[0]);
        prop_assume!(model.log_joint(sequence)?.is_finite());
        let best = configurations(&model.best_paths(sequence, 12)?);
        prop_assert_eq!(&best, &configurations(&model.using::<Log>().best_paths(sequence, 12)?));
        prop_assert_eq!(&best, &configurations(&model.using::<f64>().best_paths(sequence, 12)?));
        prop_assert_eq!(&best[..1], configurations(&[model.viterbi(sequence)?]));
        prop_assert!(best.iter().enumerate().all(|(at, path)| !best[..at].contains(path)));
    }
}

#[test]
fn ties_go_to_the_lower_state_and_then_counter_from_the_end() {
    let even = Hmm::uniform(categorical("a", &[1.0, 1.0])).unwrap();
    let states: Vec<_> =
        even.best_paths(&[0, 0], 9).unwrap().into_iter().map(|path| path.states).collect();
    assert_eq!(states, [[0, 0], [1, 0], [0, 1], [1, 1]]);
    let walk = H1mm::uniform(categorical("a", &[1.0])).unwrap();
    let counters: Vec<_> =
        walk.best_paths(&[0; 3], 9).unwrap().into_iter().map(|path| path.counters).collect();
    assert_eq!(counters, [[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]]);
}

#[test]
fn sampled_paths_reproduce_the_posterior() {
    fn check(model: impl Model<Emission: hpoca::Emission<Observation = usize>>) {
        let (sequence, draws) =
            ([Some(0), Some(1), None, Some(1), Some(1), Some(0), Some(0)], 20_000);
        let model = model.with_finals(&[0, 2]).unwrap();
        let paths = model.evaluator().sample_paths(&sequence, draws, 7).unwrap();
        let near = |is_in: &dyn Fn(&Path) -> bool, p: f64| {
            let share = paths.iter().filter(|path| is_in(path)).count() as f64 / draws as f64;
            assert!((share - p).abs() <= 4.5 * (p / draws as f64).sqrt() + 1e-4, "{share} for {p}");
        };
        let states = model.state_posterior(&sequence).unwrap();
        for (t, counters) in model.counter_posterior(&sequence).unwrap().iter().enumerate() {
            (0..3).for_each(|q| near(&|path| path.states[t] == q, states[(t, q)]));
            counters.iter().enumerate().for_each(|(c, &p)| near(&|path| path.counters[t] == c, p));
        }
    }
    let symbols = alphabet("ab");
    check(Hpoca::random(3, &symbols, 0).unwrap());
    check(H1mm::random(3, &symbols, 1).unwrap());
    check(Hmm::random(3, &symbols, 2).unwrap());
    check(Poca::random(3, &symbols, 3).unwrap().with_final_counter(FinalCounter::Any));
}

#[test]
fn an_automatons_samples_follow_its_likelihood() {
    let (model, draws) = (Poca::random(2, &alphabet("ab"), 0).unwrap(), 30_000);
    let samples = model.sample(4, draws, 0).unwrap();
    for sequence in crate::common::all_sequences(2, 4) {
        let expected = model.log_likelihood(&sequence).unwrap().exp() * draws as f64;
        let seen = samples.iter().filter(|sample| sample.observations == sequence).count() as f64;
        assert!((seen - expected).abs() < 4.5 * expected.sqrt(), "{seen} draws for {expected}");
    }
}

fn lists() -> hpoca::PocaBuilder {
    Poca::builder()
        .always("item", "(", Move::Up, "item", 0.5)
        .always("item", "x", Move::Stay, "after", 0.5)
        .rule("after", When::Zero, ",", Move::Stay, "item", 1.0)
        .rule("after", When::Positive, ",", Move::Stay, "item", 0.5)
        .rule("after", When::Positive, ")", Move::Down, "after", 0.5)
        .accept("after")
}

#[test]
fn an_error_says_where_a_text_fails() {
    let model = lists().build().unwrap();
    for (text, expected) in [
        ("(x,x))x", Failure::NoRunSurvives { position: 5 }),
        (")", Failure::NoRunSurvives { position: 0 }),
        ("((((x,,x", Failure::NoRunSurvives { position: 6 }),
        ("(((x)", Failure::CounterNotZero),
        ("(x),", Failure::NotFinal),
        ("", Failure::NotFinal),
    ] {
        let found = model.viterbi(&model.emission().alphabet().encode_chars(text).unwrap());
        assert!(
            matches!(found, Err(Error::Impossible { failure, .. }) if failure == expected),
            "{text}: {found:?}"
        );
    }
}

#[test]
fn the_builder_keeps_names_and_refuses_mistakes() {
    assert_eq!(lists().build().unwrap().state_names().unwrap(), ["item", "after"]);
    let refusal = |builder: hpoca::PocaBuilder| builder.build().unwrap_err().to_string();
    assert_eq!(refusal(lists().accept("aftr")), "state \"aftr\": no rule names it");
    assert_eq!(
        refusal(lists().rule("item", When::Zero, ",", Move::Stay, "item", 0.5)),
        "state \"item\" with a zero counter: its rules sum to 1.5, not 1"
    );
}
