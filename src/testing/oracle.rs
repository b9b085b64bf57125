//! Every run of a model, listed one by one. It asks the dynamics about each configuration itself, and shares
//! no code with the zones, the band or the kernels.

use std::collections::BTreeMap;

use num_traits::Zero;

use crate::emission::{given, inputs_at};
use crate::model::{Term, Terms};
use crate::scalar::sum;
use crate::{Configuration, Emission, Log, Model, Observation, Path, Process, Scalar, Sequence};

/// The logarithm of a sum of numbers that are given as logarithms.
pub fn log_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    terms.into_iter().fold(Log::zero(), |sum, term| sum + Log::from_ln(term)).ln()
}

/// Every accepted run of positive probability. There can be `(moves × states)^length`, so keep all three small.
/// The sequence must be one that the model can take.
pub fn runs<M: Model>(model: &M, sequence: &(impl Sequence<Observation<M>> + ?Sized)) -> Vec<Path> {
    let weighed = weighed_runs::<_, Log>(model.process(), sequence).into_iter();
    weighed.map(|(run, weight)| Path { log_probability: weight.ln(), ..run }).collect()
}

/// Where a step leads, once the capacity has had its say; `None` below zero.
pub(super) fn target<E: Emission>(
    process: &Process<E>,
    from: Configuration,
    term: &Term,
) -> Option<Configuration> {
    let counter = from.counter.checked_add_signed(term.change as isize)?;
    let is_blocked = process.capacity().is_some_and(|capacity| counter > capacity);
    Some(Configuration {
        state: term.state,
        counter: if is_blocked { from.counter } else { counter },
    })
}

/// The same runs, each with its probability in any scalar.
pub(super) fn weighed_runs<E: Emission, S: Scalar>(
    process: &Process<E>,
    sequence: &(impl Sequence<E::Observation> + ?Sized),
) -> Vec<(Path, S)> {
    let (rules, items, terms) = (&process.rules, sequence.items(), &mut Terms::default());
    if process.is_stateless(items.len()) {
        return Vec::from_iter((!process.structure().stops).then(|| (Path::default(), S::one())));
    }
    let weight =
        |terms: &Terms, term: &Term| terms.weight(term, |at| S::from_value(process.value(at)));
    let by_place = |terms: &Terms, place: &dyn Fn(&Term) -> Option<Configuration>| {
        let mut places = BTreeMap::new();
        for (at, term) in terms.list.iter().filter_map(|term| Some((place(term)?, term))) {
            let total = places.remove(&at).unwrap_or_else(S::zero) + weight(terms, term);
            places.extend((at.counter <= process.cap(items.len())).then_some((at, total)));
        }
        places
    };
    rules.ask_start(inputs_at(sequence, 0), terms);
    let starts =
        by_place(terms, &|term| Some(Configuration { state: term.state, counter: term.counter }));
    let mut runs: Vec<_> = starts.into_iter().map(|(at, weight)| (vec![at], weight)).collect();
    for (position, item) in items.iter().enumerate() {
        let (observation, inputs): (Option<E::Observation>, _) =
            (item.clone().into(), inputs_at(sequence, position));
        let (symbol, mut longer) = (observation.as_ref().and_then(E::symbol), Vec::new());
        for (run, so_far) in runs {
            let from = run[position];
            rules.ask_steps(from, inputs, terms);
            let is_read =
                |term: &Term| term.symbol.is_none() || symbol.is_none() || term.symbol == symbol;
            let steps = match position == 0 && process.structure().start_emits {
                true => BTreeMap::from([(from, S::one())]),
                false => {
                    by_place(terms, &|term| target(process, from, term).filter(|_| is_read(term)))
                }
            };
            for (to, step) in steps {
                let emitter = rules.dynamics.emitter(to);
                let density = match (&observation, symbol.filter(|_| rules.layout.symbols > 0)) {
                    (None, _) => S::one(),
                    (_, Some(symbol)) => {
                        S::from_value(process.value(rules.layout.emission(emitter, symbol)))
                    }
                    (Some(value), _) => {
                        let family = given(&process.emission, inputs);
                        S::from_ln(
                            family.map_or(f64::NAN, |family| family.log_density(emitter, value)),
                        )
                    }
                };
                let mut known = sequence.known().iter().filter(|(at, _)| *at == position);
                let weight = so_far.times(&step).times(&density);
                if !weight.is_zero() && known.all(|(_, known)| known.allows(to.state, to.counter)) {
                    longer.push(([&run[..], &[to]].concat(), weight));
                }
            }
        }
        runs = longer;
    }
    let finish = |(run, so_far): (Vec<Configuration>, S)| {
        rules.ask_end(run[items.len()], terms);
        let weight = so_far.times(&sum(terms.list.iter().map(|term| weight(terms, term))));
        let start = Some(run[0]).filter(|_| !process.structure().start_emits);
        let (states, counters) = run[1..].iter().map(|at| (at.state, at.counter)).unzip();
        let (start, start_counter) = (start.map(|at| at.state), start.map_or(0, |at| at.counter));
        let path = Path { log_probability: 0.0, start, start_counter, states, counters };
        (process.finals[run[items.len()].state] && !weight.is_zero()).then_some((path, weight))
    };
    runs.into_iter().filter_map(finish).collect()
}
