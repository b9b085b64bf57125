//! A cubic CYK parser for the grammar that is equivalent to a zero-final automaton.
//!
//! `Zero[p, q]` derives what takes state `p` to `q` from counter zero back to zero. `Level[p, q]` does
//! the same from a positive counter, without going below it. For either symbol `X`, with its own table:
//!
//! ```text
//! X[p, p] -> (nothing)
//! X[p, q] -> a X[r, q]               for a rule of p that reads a, stays and goes to r
//! X[p, q] -> a Pop[r, s] X[s, q]     for one that moves up
//! Pop[p, q] -> Level[p, r] a         for a rule of r that reads a, moves down and goes to q
//! ```

use hpoca::Parameter;
use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;

/// The best log-probability for each pair of states.
type Pairs = DMatrix<f64>;

/// Raises `best` to the max-sum product of `left` and `right`.
fn include(best: &mut Pairs, left: &Pairs, right: &Pairs) {
    let states = left.nrows();
    for (best, right) in
        best.as_mut_slice().chunks_exact_mut(states).zip(right.as_slice().chunks_exact(states))
    {
        for (left, right) in left.as_slice().chunks_exact(states).zip(right) {
            best.iter_mut().zip(left).for_each(|(best, left)| *best = best.max(left + right));
        }
    }
}

/// The log-probability of the best derivation of a text.
pub fn best_derivation(model: &Poca, text: &[usize]) -> f64 {
    let (states, length) = (model.states(), text.len());
    let nothing = Pairs::from_element(states, states, f64::NEG_INFINITY);
    let rules = |when: When, step: Move| -> Vec<Pairs> {
        let rule =
            |symbol, from, to| model.probability(Parameter::Read { from, when, symbol, step, to });
        let matrix = |symbol| {
            Pairs::from_fn(states, states, |from, to| rule(symbol, from, to).unwrap_or(0.0).ln())
        };
        text.iter().map(|&symbol| matrix(symbol)).collect()
    };
    let tables =
        [When::Zero, When::Positive].map(|when| (rules(when, Move::Stay), rules(when, Move::Up)));
    let down = rules(When::Positive, Move::Down);

    // Each chart is indexed by where a span starts, then by its width.
    let empty = Pairs::from_fn(states, states, |p, q| if p == q { 0.0 } else { f64::NEG_INFINITY });
    let mut charts = [(); 2].map(|()| vec![vec![empty.clone()]; length + 1]);
    let mut pops = vec![vec![nothing.clone()]; length + 1];
    for width in 1..=length {
        for start in 0..=length - width {
            let mut pop = nothing.clone();
            include(&mut pop, &charts[1][start][width - 1], &down[start + width - 1]);
            pops[start].push(pop);
            // `Zero` is only ever needed up to the end of the text.
            let needed = usize::from(start + width < length);
            for (chart, (stay, up)) in charts.iter_mut().zip(&tables).skip(needed) {
                let (mut best, mut after_up) = (nothing.clone(), nothing.clone());
                for (split, pop) in pops[start + 1].iter().enumerate().take(width).skip(1) {
                    include(&mut after_up, pop, &chart[start + 1 + split][width - 1 - split]);
                }
                include(&mut best, &up[start], &after_up);
                include(&mut best, &stay[start], &chart[start + 1][width - 1]);
                chart[start].resize(width, nothing.clone());
                chart[start].push(best);
            }
        }
    }
    let (whole, initial) = (&charts[0][0][length], model.initial());
    let ends = model.finals().into_iter().flat_map(|q| (0..states).map(move |p| (p, q)));
    ends.map(|(p, q)| initial[p].ln() + whole[(p, q)]).fold(f64::NEG_INFINITY, f64::max)
}
