//! Random zones, moves, capacities, inputs and known positions, against the plain HMM and the listed runs.

use crate::common::{alphabet, assert_close, categorical, seeded};
use crate::exact::Exact;
use hpoca::prelude::*;
use hpoca::testing::{Identities, annotated, automata, models, processes, variations};
use hpoca::{Annotated, Emission, Known, Labels, Log, Process, Scaled, Sequence};
use proptest::prelude::*;

type Case<E> = (Process<E>, Annotated<Vec<Option<<E as Emission>::Observation>>>);

fn symbols() -> Categorical {
    categorical("ab", &[0.5, 0.5, 0.125, 0.875, 0.75, 0.25])
}

fn labels() -> Labels {
    Labels::new(alphabet("ab"), 1)
}

fn with_one<E: Emission + 'static>(
    models: impl Strategy<Value = Process<E>>,
    observations: impl Strategy<Value = E::Observation> + Clone,
    most: usize,
) -> impl Strategy<Value = Case<E>> {
    models
        .prop_flat_map(move |model| {
            (annotated(&model, observations.clone(), 0..=most), Just(model))
        })
        .prop_map(|(a, b)| (b, a))
}

/// The papers' models, with a capacity in reach.
fn with_capacity<M: Model + std::fmt::Debug>(
    models: impl Strategy<Value = M>,
) -> impl Strategy<Value = Process<M::Emission>> {
    (models, 0..4usize).prop_map(|(model, capacity)| {
        model.with_capacity(capacity).unwrap_or(model).process().clone()
    })
}

/// Some of a model's own runs, with gaps, and with a little of each known.
fn samples<E: Emission>(
    model: &Process<E>,
    length: usize,
    count: usize,
) -> Vec<Annotated<Vec<Option<E::Observation>>>> {
    let inputs: Vec<[f64; 1]> = (0..length).map(|at| [(at % 3) as f64 / 2.0]).collect();
    let drawn = match model.sample(length, count, 0) {
        Ok(samples) => samples.into_iter().map(Annotated::new).collect(),
        Err(_) => model.evaluator().sample_with(&inputs, count, 0).unwrap_or_default(),
    };
    let annotate = |(number, sample): (usize, Annotated<hpoca::Sample<_>>)| {
        let (path, seen) = (&sample.sequence.path, sample.sequence.observations.iter().cloned());
        let gappy =
            Annotated::new(seen.zip(0..).map(|(o, at)| (at % 7 != 3).then_some(o)).collect());
        let known = gappy
            .with_inputs(sample.inputs())
            .at(length / 2, Known::state(path.states[length / 2]));
        if number == 2 {
            known.at(length / 3, Known::counter(path.counters[length / 3]))
        } else {
            known
        }
    };
    drawn.into_iter().enumerate().map(annotate).collect()
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_model_equals_its_unrolled_hmm_in_exact_fractions(
        (model, sequence) in with_one(processes(symbols()), 0..2usize, 4),
        (automaton, text) in with_one(processes(labels()), 0..2usize, 4),
    ) {
        Identities::<Exact>::new(0.0).agrees_with_unrolled(&model, &sequence)?;
        Identities::<Exact>::new(0.0).agrees_with_unrolled(&automaton, &text)?;
        Identities::<Exact>::new(0.0).agrees_with_enumeration(&model, &sequence)?;
        Identities::<Exact>::new(0.0).tables_are_consistent(&automaton, &text)?;
    }

    #[test]
    fn small_dynamics_keep_every_identity(
        (model, sequence) in with_one(processes(symbols()).prop_flat_map(variations), 0..2usize, 4),
        (automaton, text) in with_one(processes(labels()).prop_flat_map(variations), 0..2usize, 4),
        (gauge, readings) in with_one(processes(Gaussian::new([0.0, 1.0, 30.0], [1.0, 0.01, 4.0]).unwrap()), -2.0..40.0, 4),
    ) {
        Identities::<Scaled>::new(1e-9).all(&model, &[&sequence])?;
        Identities::<f64>::new(1e-9).may_underflow().all(&model, &[&sequence])?;
        Identities::<Scaled>::new(1e-9).all(&automaton, &[&text])?;
        Identities::<Scaled>::new(1e-9).all(&gauge, &[&readings])?;
        Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&model, &sequence)?;
        Identities::<Log>::new(1e-9).agrees_with_unrolled(&gauge, &readings)?;
    }

    #[test]
    fn the_papers_models_take_a_capacity_and_known_positions(
        (model, sequence) in with_one(with_capacity(models(1..=3, 2..=2)), 0..2usize, 4),
        (automaton, text) in with_one(with_capacity(automata(1..=2, 2..=2)), 0..2usize, 4),
    ) {
        Identities::<Scaled>::new(1e-9).all(&model, &[&sequence])?;
        Identities::<Scaled>::new(1e-9).all(&automaton, &[&text])?;
        Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&model, &sequence)?;
        Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&automaton, &text)?;
    }

    /// These are past the first rescaling, and their bands fold and narrow for most of their length.
    #[test]
    fn longer_runs_equal_their_unrolled_hmm(model in processes(symbols()).prop_flat_map(variations), length in 12..20usize) {
        for sequence in samples(&model, length, 1) {
            Identities::<Scaled>::new(1e-9).agrees_with_unrolled(&model, &sequence)?;
        }
    }

    #[test]
    fn bundles_of_long_runs_agree_with_log(
        model in processes(Poisson::new([0.1, 4.0, 900.0]).unwrap()).prop_flat_map(variations),
        length in 30..70usize,
        count in 1..4usize,
    ) {
        let data = [samples(&model, length, count), samples(&model, length - 3, 1)].concat();
        Identities::<Scaled>::new(1e-9).agrees_with_log(&model, &data)?;
        Identities::<Scaled>::new(1e-9).viterbi_rescores(&model, &data)?;
        Identities::<Scaled>::new(1e-9).em_never_falls(&model, &data)?;
    }

    #[test]
    fn a_known_run_trains_as_supervised_does(model in processes(symbols()), length in 2..9usize) {
        let Ok(samples) = model.sample(length, 4, 1) else { return Ok(()) };
        // A start that emits nothing cannot be made known.
        if samples[0].path.start.is_some() {
            return Ok(());
        }
        let tell = |sample: &hpoca::Sample<usize>| {
            let cells = (0..).zip(sample.path.states.iter().zip(&sample.path.counters));
            cells.fold(Annotated::new(sample.observations.clone()), |all, (at, (&q, &c))| all.at(at, Known::state(q)).at(at, Known::counter(c)))
        };
        let fit = Fit::new().objective(hpoca::Objective::Joint).iterations(2);
        let told = fit.refine(&model, &samples.iter().map(tell).collect::<Vec<_>>())?;
        let counted = fit.supervised(&model, &samples, samples.iter().map(|sample| &sample.path))?;
        told.history.iter().zip(&counted.history).for_each(|(&a, &b)| assert_close(a, b, 1e-9));
    }
}
