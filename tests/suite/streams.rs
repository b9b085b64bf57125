//! The filter, checkpointing, and counts in shards.

use crate::common::{assert_close, assert_same_parameters, queue, seeded};
use hpoca::prelude::*;
use hpoca::testing::{automata, models, with_sequences};
use hpoca::{Emission, Error, Evaluator, Limits, Log, Objective, Scalar};
use proptest::prelude::*;

fn filter_follows_the_forward_table<M: Model<Emission: Emission<Observation = usize>>>(
    model: &M,
    sequence: &[Option<usize>],
) -> hpoca::Result<()> {
    if model.max_counter() == Some(MaxCounter::Half) {
        assert!(model.filter().is_err());
        return Ok(());
    }
    let (table, mut filter) = (model.using::<Log>().forward(sequence)?, model.filter()?);
    for (t, &observation) in (1..).zip(sequence) {
        let (total, before) = (table.total(t).ln(), filter.belief());
        if total == f64::NEG_INFINITY {
            assert!(matches!(filter.push(observation), Err(Error::Impossible { .. })));
            assert_eq!((filter.steps(), filter.belief()), (t - 1, before));
            break;
        }
        filter.push(observation)?;
        assert_close(filter.log_probability(), total, 1e-10);
        for (q, c) in (0..model.states()).flat_map(|q| (0..=t).map(move |c| (q, c))) {
            assert_close(filter.probability(q, c).ln(), table.get(t, q, c).ln() - total, 1e-9);
        }
    }
    Ok(())
}

/// An evaluator with too little memory for the whole trellis of any of these lengths.
fn cramped<'m, S: Scalar>(
    model: &'m hpoca::Machine,
    length: usize,
) -> Evaluator<'m, Categorical, S> {
    let cap = match model.max_counter() {
        _ if model.kind() == hpoca::Kind::Hmm => 0,
        Some(MaxCounter::At(cap)) => cap,
        _ => length / 2,
    };
    let memory = (2 * length.isqrt() + 6) * (cap + 1) * 4 * size_of::<S>();
    model.using().limits(Limits { memory, ..Limits::default() })
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn the_filter_agrees_with_the_forward_table(
        (model, data) in with_sequences(models(1..=6, 1..=3), 1, 0..=30),
        (automaton, texts) in with_sequences(automata(1..=3, 1..=3), 1, 0..=30),
    ) {
        filter_follows_the_forward_table(&model, &data[0])?;
        filter_follows_the_forward_table(&automaton, &texts[0])?;
    }

    #[test]
    fn checkpointed_is_stored((model, data) in with_sequences(models(1..=4, 2..=2), 1, 150..=260)) {
        let sequence = &data[0];
        prop_assume!(model.log_joint(sequence)?.is_finite());
        let (small, large) = (cramped::<hpoca::Scaled>(&model, sequence.len()), model.evaluator());
        prop_assert_eq!(small.viterbi(sequence)?, large.viterbi(sequence)?);
        prop_assert_eq!(small.expected_counts(&data)?, large.expected_counts(&data)?);
        // The results themselves count against the limit, and only a wide band leaves room for them.
        if model.kind() != hpoca::Kind::Hmm && model.max_counter().is_none() {
            prop_assert_eq!(small.state_posterior(sequence)?, large.state_posterior(sequence)?);
            prop_assert_eq!(small.sample(sequence.len(), 2, 1)?, large.sample(sequence.len(), 2, 1)?);
            prop_assert_eq!(small.best_paths(sequence, 3)?, large.best_paths(sequence, 3)?);
        }
    }

    #[test]
    fn merged_shards_are_one_batch((model, data) in with_sequences(models(1..=4, 2..=3), 20, 1..=12), cut in 0..20usize) {
        let data: Vec<_> = data.into_iter().filter(|s| model.log_joint(s).unwrap().is_finite()).collect();
        prop_assume!(data.iter().flatten().any(Option::is_some));
        let (evaluator, (left, right)) = (model.evaluator(), data.split_at(cut.min(data.len())));
        let (mut merged, whole) = (evaluator.accumulate(left)?, evaluator.expected_counts(&data)?);
        merged.merge(&evaluator.expected_counts(right)?)?;
        assert_close(merged.log_joint(), whole.log_joint(), 1e-12);
        for (parameter, _) in model.parameters() {
            assert_close(merged.get(parameter).unwrap().value(), whole.get(parameter).unwrap().value(), 1e-12);
        }
        let fit = Fit::new().objective(Objective::Joint).iterations(1);
        assert_same_parameters(&fit.maximise(&model, &merged)?, &fit.refine(&model, &data)?.model, 1e-9);
    }
}

#[cfg(feature = "serde")]
#[test]
fn serialised_shards_of_measurements_drive_the_same_update() {
    let truth = H1mm::uniform(Gaussian::new([1e6, 1e6 + 3.0], [1.0, 2.0]).unwrap())
        .unwrap()
        .randomised(0)
        .unwrap();
    let (data, start) = (truth.sample(12, 90, 0).unwrap(), truth.randomised(1).unwrap());
    let sent = data
        .chunks(25)
        .map(|shard| serde_json::to_string(&start.evaluator().accumulate(shard).unwrap()).unwrap());
    let mut received =
        sent.clone().map(|text| serde_json::from_str::<hpoca::Counts<Gaussian>>(&text).unwrap());
    let mut merged = received.next().unwrap();
    assert_eq!(merged, start.evaluator().expected_counts(&data[..25]).unwrap());
    received.for_each(|counts| merged.merge(&counts).unwrap());

    let whole = start.evaluator().expected_counts(&data).unwrap();
    let [found, expected] =
        [merged, whole].map(|counts| Fit::new().maximise(&start, &counts).unwrap());
    assert_same_parameters(&found, &expected, 1e-9);
    assert_close(found.emission().variances()[1], expected.emission().variances()[1], 1e-9);
    let tampered = sent.clone().next().unwrap().replace("\"states\":2", "\"states\":4000000000");
    assert!(serde_json::from_str::<hpoca::Counts<Gaussian>>(&tampered).is_err());
}

#[test]
fn an_iterator_names_an_impossible_sequence_by_its_place_in_the_whole() {
    let data = (0..400_000).map(|index| if index == 399_000 { [0, 2] } else { [2, 0] });
    assert_eq!(
        queue(0.4, 0.3, 0.3, 0.0).evaluator().accumulate(data).unwrap_err().sequence(),
        Some(399_000)
    );
}

#[test]
fn a_capped_filter_reports_what_it_dropped() {
    let mut filter =
        queue(0.4, 0.3, 0.5, 0.0).with_max_counter(MaxCounter::At(1)).unwrap().filter().unwrap();
    filter.push(2).unwrap();
    assert!(filter.push(2).is_err() && filter.push(3).is_err());
    filter.push(None).unwrap();
    assert_close(filter.dropped(), 0.3, 1e-15);
    assert_close(filter.belief().counters[0], 4.0 / 7.0, 1e-15);
    assert_eq!([0.5, 0.6].map(|p| filter.belief().counter_quantile(p)), [0, 1]);
}

#[test]
fn a_stable_queue_is_followed_in_bounded_memory() {
    let mut filter = queue(0.5, 0.2, 0.2, 0.1).filter().unwrap();
    (0..5000).for_each(|_| filter.push(None).unwrap());
    assert!(filter.belief().counters.len() < 110 && filter.left_out() < 1e-30);
    assert_close(filter.belief().mean_counter(), 0.4 / 0.6, 1e-12);
}

#[test]
fn a_forecast_is_what_gaps_would_give() {
    fn check(model: impl Model<Emission: Emission<Observation = usize>>) {
        let (mut filter, evaluator) = (model.filter().unwrap(), model.evaluator());
        filter.push(1).unwrap();
        let forecast = filter.forecast(3).unwrap();
        let total =
            |last| evaluator.forward(&[Some(1), None, None, last]).unwrap().total(4).value();
        for (symbol, found) in forecast.symbols().unwrap().into_iter().enumerate() {
            assert_close(found, total(Some(symbol)) / total(None), 1e-12);
        }
        (0..3).for_each(|_| filter.push(None).unwrap());
        assert_eq!(forecast.belief, filter.belief());
        assert!(filter.forecast(0).is_err() && filter.forecast(usize::MAX).is_err());
    }
    let symbols = crate::common::alphabet("abc");
    check(Hmm::random(3, &symbols, 0).unwrap());
    check(Poca::random(2, &symbols, 0).unwrap().with_max_counter(MaxCounter::At(2)).unwrap());
}
