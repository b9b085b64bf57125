//! Windows against the whole band, on every query.
//!
//! `WINDOW_SEEDS=0..2000 cargo test --release windows` runs other cases, or more.

use std::collections::BTreeMap;

use hpoca::prelude::*;
use hpoca::{Annotated, Error, Evaluator, Limits, Rung, Scalar, Sequence};
use rayon::prelude::*;

use super::cases::Generator;
use super::traps::{TRAPS, Trap};
use super::{Checked, Halt, close, seeds, within};

type Sum<'m> = Evaluator<'m, Categorical>;
type Log = Annotated<Vec<Option<usize>>>;

fn scores(narrow: &Sum, whole: &Sum, log: &Log) -> Checked {
    let [found, expected] = [narrow.score_all(&[log])?[0], whole.score_all(&[log])?[0]];
    within("log_joint", found.log_joint, expected.log_joint, 1e-13)?;
    within("log_likelihood", found.log_likelihood, expected.log_likelihood, 1e-11)
}

fn paths(narrow: &Sum, whole: &Sum, log: &Log) -> Checked {
    let (found, expected) = (narrow.best_paths(log, 3)?, whole.best_paths(log, 3)?);
    close("the number of runs", found.len() as f64, expected.len() as f64)?;
    let best = narrow.viterbi(log)?;
    for (found, expected) in found.iter().zip(&expected).chain([(&best, &expected[0])]) {
        close("a run's score", found.log_probability, expected.log_probability)?;
        close(
            "a run's own score",
            whole.log_path_probability(log, found)?,
            expected.log_probability,
        )?;
    }
    Ok(())
}

fn posteriors(narrow: &Sum, whole: &Sum, log: &Log) -> Checked {
    let difference = (narrow.state_posterior(log)? - whole.state_posterior(log)?).amax();
    within("a state's posterior", difference, 0.0, 1e-11)?;
    let (found, expected) = (narrow.counter_posterior(log)?, whole.counter_posterior(log)?);
    let at = |row: &[f64], counter: usize| row.get(counter).copied().unwrap_or(0.0);
    for (found, expected) in found.iter().zip(&expected) {
        let differences =
            (0..found.len().max(expected.len())).map(|c| (at(found, c) - at(expected, c)).abs());
        within("a counter's posterior", differences.fold(0.0, f64::max), 0.0, 1e-11)?;
    }
    let drawn = narrow.sample_paths(log, 1, 0)?.remove(0);
    let rarest = expected.iter().zip(drawn.counters).map(|(row, c)| at(row, c)).fold(1.0, f64::min);
    close("a drawn counter is not rare", f64::from(rarest > 1e-14), 1.0)
}

fn counts(narrow: &Sum, whole: &Sum, log: &Log) -> Checked {
    let (found, expected) = (narrow.expected_counts(&[log])?, whole.expected_counts(&[log])?);
    for (parameter, _) in whole.process().parameters() {
        let [found, expected] =
            [&found, &expected].map(|counts| counts.get(parameter).unwrap().ln());
        close(&format!("ln of the count of {parameter}"), found, expected)?;
    }
    Ok(())
}

/// Against one that keeps every level, from the first gap on.
fn filter(Trap { model, sequence, .. }: &Trap) -> Checked {
    let (mut narrow, mut whole) = (model.filter()?, model.filter()?.tolerance(0.0)?);
    let steps = Sequence::<usize>::items(sequence).iter().enumerate();
    for (at, &event) in steps.skip_while(|(_, event)| event.is_some()).take(400) {
        let known = Sequence::<usize>::known(sequence)
            .iter()
            .filter(|known| known.0 == at)
            .map(|known| known.1.clone());
        let known: Vec<_> = known.collect();
        narrow.push_with(event, &[], &known)?;
        whole.push_with(event, &[], &known)?;
        within("the running score", narrow.log_probability(), whole.log_probability(), 1e-13)?;
    }
    close("the filter's mean", narrow.belief().mean_counter(), whole.belief().mean_counter())
}

/// The trap's name with each rung of a window that it took.
fn check(seed: u64) -> Result<Vec<String>, String> {
    let generator = &mut Generator::new(seed);
    let trap @ Trap { name, model, sequence } = &generator.trap(seed as usize % TRAPS);
    // A window gets all the work that it can use only where the whole band is past the limit.
    let (steps, states) = (Sequence::<usize>::items(sequence).len(), model.states());
    let cells = (steps * steps / 4 * states * states / 4) as u64;
    let (tight, roomy) =
        (model.evaluator().limits(Limits { cells, ..Limits::default() }), model.evaluator());
    let whole = model.evaluator().windows(false);
    let compare = |query: fn(&Sum, &Sum, &Log) -> Checked| match query(&tight, &whole, sequence) {
        Err(Halt::Refused(Error::CellLimit { .. })) => query(&roomy, &whole, sequence),
        checked => checked,
    };
    let checked = compare(scores)
        .and_then(|()| compare([paths, posteriors, counts][seed as usize / TRAPS % 3]))
        .and_then(|()| filter(trap));
    match checked {
        Err(Halt::Refused(Error::Impossible { .. }))
            if whole.log_joint(sequence).is_ok_and(f64::is_infinite) => {}
        Err(Halt::Refused(error)) => return Err(format!("seed {seed}, {name}: {error}")),
        Err(Halt::Wrong(message)) => return Err(format!("seed {seed}, {name}: {message}")),
        Ok(()) => assert!(!whole.rungs().contains(&Rung::Windowed)),
    }
    let rungs =
        tight.rungs().into_iter().filter(|rung| matches!(rung, Rung::Windowed | Rung::Folded));
    Ok(rungs.map(|rung| format!("{name}: {rung:?}")).collect())
}

#[test]
fn windows_agree_with_the_whole_band() {
    let (mut tally, mut faults) = (BTreeMap::<String, usize>::new(), Vec::new());
    for checked in seeds("WINDOW_SEEDS", 30).into_par_iter().map(check).collect::<Vec<_>>() {
        match checked {
            Ok(names) => names.into_iter().for_each(|name| *tally.entry(name).or_default() += 1),
            Err(fault) => faults.push(fault),
        }
    }
    println!("{tally:#?}");
    assert!(faults.is_empty(), "{} faults: {faults:#?}", faults.len());
    assert_eq!(tally.keys().filter(|name| name.ends_with("Windowed")).count(), TRAPS);
    assert!(tally.contains_key("an overload: Folded"));
}
