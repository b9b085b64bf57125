//! Table 1 of Kurucan and Özbaltan (2021): decoding with the counter, and without it.
//!
//! Each of the nine settings draws a random zero-final automaton with S states and O symbols, and D
//! accepted runs of length L. Three decoders guess the hidden configurations:
//!
//! - Viterbi on the automaton;
//! - the paper's baseline, ordinary Viterbi: the counter is pinned at zero;
//! - an HMM with S states, fitted to the observations, under the best renaming of its states.
//!
//! The paper does not define its KL figure. Ours is KL(true ‖ decoded) between the two frequency
//! distributions of configurations (state, counter), with half a count added to each that is seen.

use std::collections::BTreeMap;

use hpoca::prelude::*;
use hpoca::{Path, Result, Sample};

/// The paper's figures for its two decoders, by S = O and then by D = L.
const PAPER: [[(f64, f64); 3]; 3] = [
    [(0.2509, 46.5618), (0.5956, 81.0225), (1.4965, 187.4625)],
    [(0.1827, 26.7187), (0.4732, 35.4326), (0.2488, 42.2428)],
    [(0.2501, 15.6061), (0.3276, 25.0568), (0.1083, 6.3593)],
];

/// Each position's state and counter.
type Guesses = Vec<(usize, usize)>;

fn flatten<'a>(paths: impl IntoIterator<Item = &'a Path>) -> Guesses {
    paths
        .into_iter()
        .flat_map(|path| path.states.iter().copied().zip(path.counters.iter().copied()))
        .collect()
}

fn decode(
    model: &impl Model<Emission: hpoca::Emission<Observation = usize>>,
    runs: &[Sample<usize>],
) -> Result<Guesses> {
    Ok(flatten(&runs.iter().map(|run| model.viterbi(run)).collect::<Result<Vec<_>>>()?))
}

/// The guesses with states renamed by whichever permutation gets the most right.
fn best_renaming(guesses: &Guesses, truth: &Guesses, states: usize) -> Guesses {
    let mut renamings = vec![Vec::new()];
    for _ in 0..states {
        let longer = |r: Vec<usize>| {
            (0..states)
                .filter(|q| !r.contains(q))
                .map(|q| [&r[..], &[q]].concat())
                .collect::<Vec<_>>()
        };
        renamings = renamings.into_iter().flat_map(longer).collect();
    }
    let renamed = renamings.iter().map(|to| {
        guesses.iter().map(|&(state, counter)| (to[state], counter)).collect::<Guesses>()
    });
    renamed
        .max_by_key(|guesses| guesses.iter().zip(truth).filter(|(g, t)| g.0 == t.0).count())
        .unwrap_or_default()
}

/// KL, state accuracy and counter accuracy.
fn judge(guesses: &Guesses, truth: &Guesses) -> String {
    let mut counts: BTreeMap<(usize, usize), [f64; 2]> = BTreeMap::new();
    for (side, configurations) in [truth, guesses].into_iter().enumerate() {
        configurations.iter().for_each(|&at| counts.entry(at).or_insert([0.5; 2])[side] += 1.0);
    }
    let total: f64 = counts.values().map(|[truly, _]| truly).sum();
    let divergence: f64 =
        counts.values().map(|[truly, guessed]| truly / total * (truly / guessed).ln()).sum();
    let percent = |right: usize| 100.0 * right as f64 / truth.len() as f64;
    let states = percent(guesses.iter().zip(truth).filter(|(g, t)| g.0 == t.0).count());
    let counters = percent(guesses.iter().zip(truth).filter(|(g, t)| g.1 == t.1).count());
    format!("{divergence:.2}, {states:.0}%, {counters:.0}%")
}

fn main() -> Result<()> {
    println!("Each decoder: KL, states right, counters right.\n");
    println!(
        "| D = L | S = O | With the counter | Counter pinned | Fitted HMM | Paper's KL: with, pinned |"
    );
    println!("|---|---|---|---|---|---|");
    for (states, figures) in (2..).zip(PAPER) {
        let symbols = Alphabet::chars(&"abcd"[..states])?;
        // Cubing the weights makes rows uneven enough for symbols to say something of the moves.
        let automaton = Poca::random(states, &symbols, 0)?.reweighted(|_, p| p.powi(3))?;
        let pinned = automaton.with_max_counter(MaxCounter::At(0))?;
        for (size, (with, without)) in [20, 50, 100].into_iter().zip(figures) {
            let runs = automaton.sample(size, size, 1)?;
            let truth = flatten(runs.iter().map(|run| &run.path));
            let hmm = Fit::new().fit(&Hmm::random(states, &symbols, 0)?, &runs)?.model;
            let by_hmm = best_renaming(&decode(&hmm, &runs)?, &truth, states);
            let cells = [decode(&automaton, &runs)?, decode(&pinned, &runs)?, by_hmm]
                .map(|g| judge(&g, &truth));
            println!("| {size} | {states} | {} | {with:.2}, {without:.1} |", cells.join(" | "));
        }
    }
    Ok(())
}
