//! Strategies for valid models and for sequences.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::{collection, option};

use crate::{
    Alphabet, Categorical, Emission, FinalCounter, Kind, Labels, Machine, MaxCounter, Model,
    Parameter, Poca, When,
};

/// A weight that is ordinary, or, if `wild`, often zero or as small as 1e-300.
fn weight(wild: bool) -> impl Strategy<Value = f64> {
    let tiny = (5..=300).prop_map(|digits| 0.1f64.powi(digits));
    prop_oneof![4 => 0.05..1.0, 2 * u32::from(wild) => Just(0.0), u32::from(wild) => tiny]
}

/// Models with the kind, the size, the capacity and the zeros of `template`, or more zeros. Half have ordinary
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
            let model =
                model.ok()?.with_max_counter(cap.filter(|_| template.kind() != Kind::Hmm)).ok()?;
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
