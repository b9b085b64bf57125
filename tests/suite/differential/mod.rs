//! The default scalar against a plain oracle, on every query.
//!
//! `DIFFERENTIAL_SEEDS=0..100000 cargo test --release differential` runs other cases, or more.

mod cases;
mod oracle;
mod traps;
mod wide;
mod windows;

use std::collections::BTreeMap;

use hpoca::prelude::*;
use hpoca::{
    Error, Evaluator, InstructionSet, Kind, Limits, Log, Machine, Objective, Path, Rung, Scalar,
};
use rayon::prelude::*;

use cases::{Case, Generator};
use oracle::{Family, Oracle};
use wide::Wide;

/// Why a check ended early.
enum Halt {
    Refused(Error),
    Wrong(String),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Refused(error)
    }
}

type Sequence<E> = Vec<Option<<E as hpoca::Emission>::Observation>>;
type Checked = Result<(), Halt>;

fn within(what: &str, found: f64, expected: f64, tolerance: f64) -> Checked {
    let is_close = found == expected
        || (found - expected).abs() <= tolerance * expected.abs().clamp(1.0, f64::MAX);
    is_close.then_some(()).ok_or_else(|| Halt::Wrong(format!("{what}: {found} is not {expected}")))
}

fn close(what: &str, found: f64, expected: f64) -> Checked {
    within(what, found, expected, 1e-9)
}

/// A run is the `rank`th best, judged without the terms that all good runs share.
fn check_run<E: Family>(oracle: &Oracle<E>, path: &Path, best: &[Wide], rank: usize) -> Checked {
    close("a run's score", path.log_probability, best[rank].ln())?;
    // Runs tie when they agree to 13 digits, and each step may take such a tie.
    let shortfall = |weight: Wide| (weight / best[0]).ln();
    within("a run's shortfall", shortfall(oracle.weight(path)), shortfall(best[rank]), 1e-6)
}

fn check_sequence<E: Family>(
    evaluator: &Evaluator<E>,
    oracle: &Oracle<E>,
    sequence: &[Option<E::Observation>],
) -> Checked {
    if oracle.joint.is_zero() {
        let errors = [evaluator.viterbi(sequence).err(), evaluator.state_posterior(sequence).err()];
        return match errors {
            [Some(Error::Impossible { .. }), Some(Error::Impossible { .. })] => Ok(()),
            [Some(error @ (Error::MemoryLimit { .. } | Error::CellLimit { .. })), _]
            | [_, Some(error @ (Error::MemoryLimit { .. } | Error::CellLimit { .. }))] => {
                Err(error.into())
            }
            errors => Err(Halt::Wrong(format!("an impossible sequence gave {errors:?}"))),
        };
    }
    let best = oracle.best::<3>();
    check_run(oracle, &evaluator.viterbi(sequence)?, &best, 0)?;
    let states = evaluator.state_posterior(sequence)?;
    for (at, row) in states.row_iter().enumerate() {
        for (q, &found) in row.iter().enumerate() {
            close("a state's posterior", found, oracle.state_posterior(at + 1, q).value())?;
        }
    }
    for path in evaluator.sample_paths(sequence, 2, 0)? {
        close("a drawn run's score", path.log_probability, oracle.weight(&path).ln())?;
        for (at, (&q, &c)) in path.states.iter().zip(&path.counters).enumerate() {
            close(
                "a drawn cell is not rare",
                f64::from(oracle.gamma(at + 1, q, c).value() > 1e-14),
                1.0,
            )?;
        }
    }
    let ranked = evaluator.best_paths(sequence, best.len())?;
    close(
        "the number of runs",
        ranked.len() as f64,
        best.iter().filter(|run| !run.is_zero()).count() as f64,
    )?;
    ranked.iter().enumerate().try_for_each(|(rank, path)| check_run(oracle, path, &best, rank))?;
    for (t, row) in (1..).zip(evaluator.counter_posterior(sequence)?) {
        for c in 0..oracle.forward[t].len() {
            let expected = Wide::sum((0..states.ncols()).map(|q| oracle.gamma(t, q, c)));
            close("a counter's posterior", row.get(c).copied().unwrap_or(0.0), expected.value())?;
        }
    }
    if sequence.len() > 100 {
        return Ok(());
    }
    let (a, b, gamma) =
        (evaluator.forward(sequence)?, evaluator.backward(sequence)?, evaluator.gamma(sequence)?);
    let xi = evaluator.xi(sequence)?;
    for (t, column) in oracle.forward.iter().enumerate() {
        for (c, q) in (0..column.len()).flat_map(|c| (0..states.ncols()).map(move |q| (c, q))) {
            close("a", a.get(t, q, c).ln(), column[c][q].ln())?;
            close("b", b.get(t, q, c).ln(), oracle.backward[t][c][q].ln())?;
            close("gamma", gamma.get(t, q, c).value(), oracle.gamma(t, q, c).value())?;
            let steps = (0..states.ncols())
                .flat_map(|to| [Move::Down, Move::Stay, Move::Up].map(|m| (m, to)));
            let out = steps.map(|(step, to)| xi.get(t + 1, q, c, step, to).value()).sum();
            close("xi", out, if t < sequence.len() { oracle.gamma(t, q, c).value() } else { 0.0 })?;
        }
    }
    Ok(())
}

fn check_filter<E: Family>(
    model: &Machine<E>,
    oracle: &Oracle<E>,
    sequence: &[Option<E::Observation>],
) -> Checked {
    let (mut filter, mut is_far, mut is_rough) = (model.filter()?, false, false);
    for (observation, column) in sequence.iter().zip(&oracle.forward[1..]).take(100) {
        let total = Wide::sum(column.iter().flatten().copied());
        let shares = || {
            column.iter().flatten().filter(|cell| !cell.is_zero()).map(|&cell| (cell / total).ln())
        };
        let is_spread = shares().filter(|&ln| ln > -40.0).count() > 1;
        match filter.push(*observation) {
            Err(Error::Impossible { .. }) if total.is_zero() => break,
            // An exponent past 2^53 is rounded, so what an outlier put that far back cannot be revived.
            Err(Error::Precision { .. }) if is_far => break,
            Err(Error::Precision { .. }) if is_rough && is_spread => break,
            pushed => pushed.map_err(|error| Halt::Wrong(format!("the filter: {error}")))?,
        }
        close("the running score", filter.log_probability(), total.ln())?;
        for (c, row) in column.iter().enumerate() {
            for (q, &cell) in row.iter().enumerate() {
                close("the filter", filter.probability(q, c).value(), (cell / total).value())?;
            }
        }
        is_far = shares().any(|ln| ln < -6e15);
        is_rough |= shares().any(|ln| ln < -1e6);
    }
    Ok(())
}

fn check_counts<E: Family>(
    model: &Machine<E>,
    evaluator: &Evaluator<E>,
    possible: &[(&Oracle<E>, &Sequence<E>)],
) -> Checked {
    let (sequences, mut expected) =
        (possible.iter().map(|pair| pair.1).collect::<Vec<_>>(), BTreeMap::new());
    possible.iter().for_each(|(oracle, _)| oracle.add_counts(&mut expected));
    let counts = evaluator.expected_counts(&sequences)?;
    close(
        "the counts' score",
        counts.log_joint(),
        possible.iter().map(|pair| pair.0.joint.ln()).sum(),
    )?;
    for (parameter, _) in model.parameters() {
        let expected = expected.get(&parameter).map_or(f64::NEG_INFINITY, |count| count.ln());
        close(
            &format!("ln of the count of {parameter}"),
            counts.get(parameter).unwrap().ln(),
            expected,
        )?;
    }
    for (state, &old) in model.emission().centres().iter().enumerate() {
        let emitted = possible.iter().flat_map(|(oracle, sequence)| {
            let values = (1..).zip(*sequence).filter_map(|(t, o)| Some((t, E::as_number((*o)?)?)));
            values.map(move |(t, value)| (oracle.state_posterior(t, state), value))
        });
        let total = Wide::sum(emitted.clone().map(|(weight, _)| weight));
        let terms = emitted
            .filter(|_| !total.is_zero())
            .map(|(weight, value)| (weight / total).value() * value);
        let (mean, size) =
            terms.fold((0.0, 1.0), |(sum, size), term| (sum + term, size + term.abs()));
        let updated =
            Fit::new().objective(Objective::Joint).maximise(model, &counts)?.emission().centres()
                [state];
        // The shares of a state that is all but unvisited are ratios of numbers with huge logarithms.
        let (expected, doubt) =
            if total.is_zero() { (old, 0.0) } else { (mean, 1e-15 * total.ln().abs()) };
        if doubt < 1e-9 {
            within("an updated mean", updated / size, expected / size, 1e-8)?;
        }
    }
    let paths = evaluator.viterbi_all(&sequences)?;
    let mut pairs = possible.iter().zip(paths);
    pairs.try_for_each(|((oracle, _), path)| {
        check_run(oracle, &path.unwrap(), &oracle.best::<1>(), 0)
    })
}

/// Whether two states whose densities are millions of nats apart both matter at some position.
fn has_rivals<E: Family>(oracle: &Oracle<E>) -> bool {
    oracle.densities.iter().enumerate().any(|(at, row)| {
        let matters = |&q: &usize| {
            oracle.state_posterior(at + 1, q).ln() > -60.0 - 1e-11 * oracle.joint.ln().abs()
        };
        let kept: Vec<Wide> = (0..row.len()).filter(matters).map(|q| row[q]).collect();
        kept.iter().any(|&a| kept.iter().any(|&b| (a / b).ln() > 1e7))
    })
}

/// The rungs that a case took, and whether it was refused for its precision.
fn check<E: Family>(
    generator: &mut Generator,
    Case { model, data }: Case<E>,
) -> Result<(Vec<Rung>, bool), String> {
    let instructions = generator.pick(&Vec::from_iter(InstructionSet::available()));
    let roomy = model.evaluator().instruction_set(instructions).unwrap();
    // About the least memory that a checkpointed pass needs.
    let (length, quads) = (data[0].len(), model.states().div_ceil(4));
    let levels = if model.kind() == Kind::Hmm { 1 } else { length / 2 + 1 };
    let memory = (2 * length.isqrt() + 6) * levels * quads * generator.pick(&[32, 64, 256]);
    // Or too little work for the whole band, so that even a short sequence must find a window.
    let work = ((length / 2 + 1) * (length / 2 + 1) * model.states() * quads) as u64 - 1;
    let limits = match length > 100 && model.kind() != Kind::Hmm {
        true => Limits { cells: work, ..Limits::default() },
        false => Limits { memory, ..Limits::default() },
    };
    let cramped = roomy.clone().limits(limits);
    let oracles: Vec<_> = data.iter().map(|sequence| Oracle::new(&model, sequence)).collect();
    let possible: Vec<_> =
        oracles.iter().zip(&data).filter(|(oracle, _)| !oracle.joint.is_zero()).collect();

    let (is_cramped, mut is_refused) = (generator.one_in(3) || limits.cells == work, false);
    let mut run = |query: &dyn Fn(&Evaluator<E>) -> Checked| {
        let checked = match query(if is_cramped { &cramped } else { &roomy }) {
            Err(Halt::Refused(Error::MemoryLimit { .. } | Error::CellLimit { .. }))
                if is_cramped =>
            {
                query(&roomy)
            }
            checked => checked,
        };
        match checked {
            Err(Halt::Refused(Error::Precision { .. }))
                if possible.iter().any(|pair| has_rivals(pair.0)) =>
            {
                is_refused = true;
                Ok(())
            }
            Err(Halt::Refused(error)) => Err(error.to_string()),
            Err(Halt::Wrong(message)) => Err(message),
            Ok(()) => Ok(()),
        }
    };
    run(&|evaluator| {
        for ((score, oracle), sequence) in
            evaluator.score_all(&data)?.iter().zip(&oracles).zip(&data)
        {
            close("log_joint in a bundle", score.log_joint, oracle.joint.ln())?;
            close("log_joint", evaluator.log_joint(sequence)?, oracle.joint.ln())?;
            if !oracle.joint.is_zero() {
                let acceptance = Oracle::new(&model, &vec![None; sequence.len()]).joint;
                close("log_likelihood", score.log_likelihood, (oracle.joint / acceptance).ln())?;
            }
        }
        Ok(())
    })?;
    run(&|_| {
        let (on_logs, exact) =
            (model.using::<Log>().instruction_set(instructions)?, roomy.clone().vector_pass(false));
        close("log_joint on logarithms", on_logs.log_joint(&data[0])?, oracles[0].joint.ln())?;
        close("log_joint with no vector pass", exact.log_joint(&data[0])?, oracles[0].joint.ln())
    })?;
    for (oracle, sequence) in oracles.iter().zip(&data).take(2) {
        run(&|evaluator| check_sequence(evaluator, oracle, sequence))?;
        if model.max_counter() != Some(MaxCounter::Half) {
            run(&|_| check_filter(&model, oracle, sequence))?;
        }
    }
    if !possible.is_empty() {
        run(&|evaluator| check_counts(&model, evaluator, &possible))?;
    }
    Ok(([roomy.rungs(), cramped.rungs()].concat(), is_refused))
}

fn check_seed(seed: u64) -> Result<(Vec<Rung>, bool), String> {
    let generator = &mut Generator::new(seed);
    let size = match (seed % 8, seed % 25) {
        (0, _) => generator.size(&[Kind::Poca]),
        (_, 3) => generator.long(),
        (_, 4) => generator.banded(),
        _ => generator.size(&[Kind::Hmm, Kind::Hmm, Kind::Hpoca, Kind::H1mm]),
    };
    macro_rules! check {
        ($family:ident $($size:ident)?) => {{
            let case = generator.$family($($size)?);
            check(generator, case)
        }};
    }
    let checked = match seed % 8 {
        _ if seed % 50 == 1 => check!(dip_under_a_tilt),
        _ if seed % 50 == 2 => check!(rejected_at_a_rescaling),
        0 => check!(automaton size),
        1 | 2 => check!(symbols size),
        3 | 4 => check!(counts size),
        _ => check!(measurements size),
    };
    checked.map_err(|message| format!("seed {seed}: {message}"))
}

/// The seeds in an environment variable, or else the first `count`.
fn seeds(variable: &str, count: u64) -> std::ops::Range<u64> {
    std::env::var(variable).map_or(0..count, |range| {
        let (first, last) = range.split_once("..").unwrap();
        first.parse().unwrap()..last.parse().unwrap()
    })
}

#[test]
fn the_default_scalar_agrees_with_the_oracle() {
    let seeds = seeds("DIFFERENTIAL_SEEDS", 1200);
    let is_given = seeds != (0..1200);
    let (mut tally, mut faults) = (BTreeMap::<String, usize>::new(), Vec::new());
    for checked in seeds.into_par_iter().map(check_seed).collect::<Vec<_>>() {
        match checked {
            Ok((rungs, is_refused)) => {
                let names = rungs
                    .iter()
                    .map(|rung| format!("{rung:?}"))
                    .chain(is_refused.then(|| "refused".into()));
                names.for_each(|name| *tally.entry(name).or_default() += 1);
            }
            Err(fault) => faults.push(fault),
        }
    }
    println!("{tally:#?}");
    assert!(faults.is_empty(), "{} faults: {:#?}", faults.len(), &faults[..faults.len().min(30)]);
    tally.retain(|name, _| name != "refused" && name != "Folded");
    assert!(is_given || tally.len() >= 11 && tally["Pieces"] >= 10, "some rung was never taken");
}
