//! Strategies for valid models and for sequences.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::{collection, option};

use crate::{
    Alphabet, Annotated, Categorical, Emission, FinalCounter, Kind, Known, Labels, Machine,
    MaxCounter, Model, Parameter, Poca, Tabular, When,
};

/// A weight that is ordinary, or, if `wild`, often zero or as small as 1e-300.
fn weight(wild: bool) -> impl Strategy<Value = f64> {
    let tiny = (5..=300).prop_map(|digits| 0.1f64.powi(digits));
    prop_oneof![4 => 0.05..1.0, 2 * u32::from(wild) => Just(0.0), u32::from(wild) => tiny]
}

/// Models with the dynamics, the capacity and the zeros of `template`, or more zeros. Half have ordinary
/// parameters, and half sparse and extreme ones. Their final states and `max_counter` vary too.
pub fn variations<M: Model + std::fmt::Debug>(template: M) -> impl Strategy<Value = M> {
    let (states, parameters) = (template.states(), template.parameters().count());
    let weights =
        any::<bool>().prop_flat_map(move |wild| collection::vec(weight(wild), parameters));
    let cap = prop_oneof![(0..6usize).prop_map(MaxCounter::At), Just(MaxCounter::Half)];
    let finals = option::of(collection::vec(0..states, 1..=states));
    (weights, finals, option::weighted(0.3, cap)).prop_filter_map(
        "the model's type refuses it",
        move |(weights, finals, cap)| {
            let mut weights = weights.into_iter();
            let model =
                template.reweighted(|_, p| if p > 0.0 { weights.next().unwrap_or(p) } else { p });
            let model = model
                .ok()?
                .with_max_counter(cap.filter(|_| template.process().structure().has_counter()))
                .ok()?;
            model.with_finals(&finals.unwrap_or_else(|| template.finals())).ok()
        },
    )
}

/// Every parameter of this kind and emission is positive, the start included.
fn dense<E: Emission>(kind: Kind, emission: E) -> Option<Machine<E>> {
    Machine::uniform(kind, emission).ok()?.reweighted(|_, _| 1.0).ok()
}

fn alphabet(symbols: usize) -> Option<Alphabet> {
    Alphabet::new((0..symbols).map(|symbol| format!("s{symbol}"))).ok()
}

/// [`variations`] of `hpoca`, `h1mm` and `hmm` models that emit symbols.
pub fn models(
    states: RangeInclusive<usize>,
    symbols: RangeInclusive<usize>,
) -> impl Strategy<Value = Machine> {
    let kinds = prop_oneof![Just(Kind::Hpoca), Just(Kind::H1mm), Just(Kind::Hmm)];
    let template = |(kind, states, symbols)| {
        dense(kind, Categorical::uniform(alphabet(symbols)?, states).ok()?)
    };
    (kinds, states, symbols).prop_filter_map("no such size", template).prop_flat_map(variations)
}

/// [`variations`] of automata whose transitions read symbols. Half have a dead end.
pub fn automata(
    states: RangeInclusive<usize>,
    symbols: RangeInclusive<usize>,
) -> impl Strategy<Value = Poca> {
    let template = |(states, symbols, has_dead_end, must_return): (usize, usize, bool, bool)| {
        let labels = Labels::new(alphabet(symbols)?, states);
        let full = dense(Kind::Poca, labels.clone())?;
        let is_dead =
            |p: &Parameter| matches!(p, Parameter::Read { from: 0, when: When::Positive, .. });
        let kept = full.parameters().filter(|(parameter, _)| !(has_dead_end && is_dead(parameter)));
        let model = Poca::from_machine(Machine::new(Kind::Poca, kept, labels).ok()?).ok()?;
        Some(model.with_final_counter(if must_return {
            FinalCounter::Zero
        } else {
            FinalCounter::Any
        }))
    };
    (states, symbols, any::<bool>(), any::<bool>())
        .prop_filter_map("no such size", template)
        .prop_flat_map(variations)
}

/// Sequences of these observations, a tenth of them missing.
pub fn sequences<T: Strategy>(
    observations: T,
    lengths: RangeInclusive<usize>,
) -> impl Strategy<Value = Vec<Option<T::Value>>> {
    collection::vec(option::weighted(0.9, observations), lengths)
}

/// [`sequences`] that a model can take, with something known at about one position in six. Each input is 0, ¼,
/// ½ or 1.
pub fn annotated<M: Model, T: Strategy>(
    model: &M,
    observations: T,
    lengths: RangeInclusive<usize>,
) -> impl Strategy<Value = Annotated<Vec<Option<T::Value>>>> + use<M, T> {
    let (states, width) = (model.states(), model.process().inputs());
    let known = prop_oneof![
        collection::vec(0..states, 1..=2).prop_map(Known::states),
        (0..4usize, 0..4usize).prop_map(|(first, more)| Known::counters(first..=first + more)),
        (0..3usize).prop_map(|first| Known::counters(first..)),
    ];
    let inputs = collection::vec(proptest::sample::select(&[0.0, 0.25, 0.5, 1.0][..]), width);
    let step = (option::weighted(0.9, observations), inputs, option::weighted(0.15, known));
    // The start of a dynamics with inputs needs a first row of them.
    let least = (*lengths.start()).max(width.min(1));
    collection::vec(step, least..=least.max(*lengths.end())).prop_map(move |steps| {
        let (observations, (inputs, known)): (Vec<_>, (Vec<_>, Vec<_>)) =
            steps.into_iter().map(|(a, b, c)| (a, (b, c))).unzip();
        let sequence =
            Annotated::new(observations).with_inputs(inputs.iter().filter(|_| width > 0));
        (0..)
            .zip(known)
            .filter_map(|(at, known)| Some((at, known?)))
            .fold(sequence, |all, (at, known)| all.at(at, known))
    })
}

/// Each model, which must have an alphabet, with up to `most` sequences over it.
pub fn with_sequences<M: Model<Emission: Emission<Observation = usize>> + std::fmt::Debug>(
    models: impl Strategy<Value = M>,
    most: usize,
    lengths: RangeInclusive<usize>,
) -> impl Strategy<Value = (M, Vec<Vec<Option<usize>>>)> {
    models.prop_flat_map(move |model| {
        let symbols = model.emission().alphabet().map_or(1, |alphabet| alphabet.names().len());
        (Just(model), collection::vec(sequences(0..symbols, lengths.clone()), 1..=most.max(1)))
    })
}
