//! Every run of a model, listed one by one. It shares no code with the kernels.

use num_traits::Zero;

use crate::{
    Emission, FinalCounter, Kind, Log, MaxCounter, Model, Move, Observation, Parameter, Path,
    Scalar, When,
};

/// The logarithm of a sum of numbers that are given as logarithms.
pub fn log_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    terms.into_iter().fold(Log::zero(), |sum, term| sum + Log::from_ln(term)).ln()
}

/// Every accepted run of positive probability. There can be `(3 × states)^length`, so keep both small.
pub fn runs<M: Model>(model: &M, sequence: &[Option<Observation<M>>]) -> Vec<Path> {
    let is_hmm = model.kind() == Kind::Hmm;
    if is_hmm && sequence.is_empty() {
        return vec![Path::default()];
    }
    let cap = match model.max_counter() {
        Some(MaxCounter::At(cap)) => cap,
        Some(MaxCounter::Half) => sequence.len() / 2,
        None => usize::MAX,
    };
    let cap = cap.min(model.capacity().unwrap_or(usize::MAX));
    let start = |(state, p): (usize, &f64)| Path {
        log_probability: p.ln(),
        start: Some(state),
        ..Path::default()
    };
    let mut runs: Vec<Path> = model.initial().iter().enumerate().map(start).collect();
    let last = |run: &Path| {
        let state = run.states.last().copied().or(run.start).unwrap_or_default();
        (state, run.counters.last().copied().unwrap_or_default())
    };
    for (position, observation) in sequence.iter().enumerate() {
        let mut longer = Vec::new();
        for run in &runs {
            let (from, counter) = last(run);
            for step in [Move::Down, Move::Stay, Move::Up] {
                let Some(next) = step.apply(counter).filter(|&next| next <= cap) else { continue };
                for to in 0..model.states() {
                    let mut run = run.clone();
                    run.log_probability += match (is_hmm, position) {
                        (true, _) if step != Move::Stay => continue,
                        (true, 0) if from != to => continue,
                        (true, 0) => 0.0,
                        _ => {
                            let weight = |step| {
                                weight(
                                    model,
                                    from,
                                    When::at(counter),
                                    step,
                                    to,
                                    observation.as_ref(),
                                )
                            };
                            let is_full = step == Move::Stay && model.capacity() == Some(counter);
                            f64::ln(weight(step) + if is_full { weight(Move::Up) } else { 0.0 })
                        }
                    };
                    if let Some(observation) = observation {
                        run.log_probability += model.emission().log_density(to, observation);
                    }
                    run.states.push(to);
                    run.counters.push(next);
                    longer.extend((run.log_probability > f64::NEG_INFINITY).then_some(run));
                }
            }
        }
        runs = longer;
    }
    let (finals, is_free) = (model.finals(), model.final_counter() == FinalCounter::Any);
    runs.retain(|run| finals.contains(&last(run).0) && (is_free || last(run).1 == 0));
    runs.retain(|run| run.log_probability > f64::NEG_INFINITY);
    runs.into_iter().map(|run| Path { start: run.start.filter(|_| !is_hmm), ..run }).collect()
}

fn weight<M: Model>(
    model: &M,
    from: usize,
    when: When,
    step: Move,
    to: usize,
    observation: Option<&Observation<M>>,
) -> f64 {
    let symbols = match observation.and_then(M::Emission::symbol) {
        Some(symbol) => symbol..symbol + 1,
        None => 0..model.emission().alphabet().map_or(0, |alphabet| alphabet.names().len()),
    };
    // A model has parameters of just one of these three sorts.
    let reads = symbols.map(|symbol| Parameter::Read { from, when, symbol, step, to });
    let others = [Parameter::Transition { from, to }, Parameter::Edge { from, when, step, to }];
    reads.chain(others).filter_map(|parameter| model.probability(parameter)).sum()
}
