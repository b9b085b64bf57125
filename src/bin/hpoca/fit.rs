//! The `fit` command.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::Result;
use hpoca::{Fit, Fitted, Group, Log, Machine, Model, Progress, Scalar, Scaled, Selection, Stop};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use crate::arguments::{Backend, Fitting, Shared, Sizes, is_standard};
use crate::data::Data;
use crate::textual::{Sequence, Textual};
use crate::{note, output};

pub type Job<'a> = (&'a Fitting, &'a Shared, &'a Data);
/// Gives the template of a number of states, or else the one start.
type Template<'a, E> = &'a dyn Fn(usize) -> hpoca::Result<Machine<E>>;

/// The exit status after Ctrl-C, as shells have it.
pub const INTERRUPTED: u8 = 130;

/// The end of a fit that Ctrl-C stopped.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(String);

fn settings<E: Textual, S: Scalar>((fitting, shared, _): Job, model: &Machine<E>) -> Fit<S> {
    let fit = Fit::new().using::<S>().seed(fitting.seed.unwrap_or(0)).limits(shared.limits());
    let has_table = !model.emission().table().is_empty();
    let groups = [Group::Initial, Group::Transitions]
        .into_iter()
        .chain(has_table.then_some(Group::Emissions));
    let fit =
        groups.fold(fit, |fit, group| fit.pseudocount(group, fitting.pseudocount.unwrap_or(0.0)));
    let fit = fitting.objective.into_iter().fold(fit, Fit::objective);
    let fit = fitting.iterations.into_iter().fold(fit, Fit::iterations);
    let fit = fitting.tolerance.into_iter().fold(fit, Fit::tolerance);
    fitting.restarts.into_iter().fold(fit, Fit::restarts)
}

fn describe<E: Textual>(model: &Machine<E>, sequences: &[Sequence<E>]) -> String {
    let steps: usize = sequences.iter().map(Vec::len).sum();
    let plural = if sequences.len() == 1 { "" } else { "s" };
    let mut text = format!("{} sequence{plural}, {steps} observations", sequences.len());
    if let Some(names) = model.emission().alphabet().map(|alphabet| alphabet.names()) {
        let (shown, rest) =
            (&names[..names.len().min(40)], if names.len() > 40 { " ..." } else { "" });
        text += &format!(", alphabet of {}: {}{rest}", names.len(), shown.join(" "));
    }
    text
}

/// When Ctrl-C was first pressed.
static CTRL_C: OnceLock<Instant> = OnceLock::new();

/// The fit stops after its present update. Pressed again later, Ctrl-C does not wait for that; a signal
/// that is merely delivered twice comes sooner.
fn on_ctrl_c() {
    if CTRL_C.get_or_init(Instant::now).elapsed().as_secs() >= 1 {
        std::process::exit(INTERRUPTED.into());
    }
}

pub fn run<E: Textual>(job: Job, template: Template<E>) -> Result<()> {
    match job.1.backend {
        Backend::Scaled => on_scalar::<E, Scaled>(job, template),
        Backend::Log => on_scalar::<E, Log>(job, template),
        Backend::F64 => on_scalar::<E, f64>(job, template),
    }
}

fn on_scalar<E: Textual, S: Scalar>(
    job @ (fitting, shared, data): Job,
    template: Template<E>,
) -> Result<()> {
    let (Sizes::One(least) | Sizes::Range(least, _)) = fitting.states.unwrap_or(Sizes::One(0));
    if let Some(Sizes::Range(_, most)) = fitting.states {
        template(most)?;
    }
    let (path, model) = (&fitting.output, &template(least)?);
    let sequences = &data.each(model.emission())?.collect::<Result<Vec<_>>>()?;
    output::check::<Machine<E>>(path, shared, data)?;
    let is_one_start = fitting.restarts.is_none_or(|restarts| restarts == 1);
    anyhow::ensure!(
        fitting.init.is_none() || is_one_start,
        "--init means one start; leave out --restarts"
    );
    ctrlc::set_handler(on_ctrl_c)?;
    note(describe(model, sequences));

    // The bar draws itself only on a terminal.
    let bar = ProgressBar::new(1000)
        .with_style(ProgressStyle::with_template("{bar:24} {elapsed} {msg}")?);
    let (mut most_starts, iterations) = (1, fitting.iterations.unwrap_or(1000).max(1) as f64);
    let show = |&Progress { starts, iteration, objective, .. }: &Progress| {
        // Each halving of the starts takes about as long, and so does the last climb.
        most_starts = starts.max(most_starts);
        let (rounds, left) = ((most_starts as f64).log2() + 1.0, (starts as f64).log2() + 1.0);
        let done = (rounds - left + iteration as f64 / iterations) / rounds;
        bar.set_position(bar.position().max((1000.0 * done) as u64));
        bar.set_message(format!(
            "{starts} in the running, update {iteration}, objective {objective:.3}"
        ));
        if CTRL_C.get().is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let fit = settings::<E, S>(job, model);
    let found = match fitting.states {
        None => fit.refine_with(model, sequences, show).map(|own| (own, None)),
        Some(Sizes::One(_)) => fit.fit_with(model, sequences, show).map(|own| (own, None)),
        Some(Sizes::Range(least, most)) => fit
            .select_with(least..=most, template, sequences, show)
            .map(|all| (all.best().clone(), Some(all))),
    };
    bar.finish_and_clear();
    let (fitted, selection) =
        found.map_err(|error| data.locate(error, |own, position| (own, position)))?;
    finish(job, &fitted, selection.as_ref())
}

/// Writes the model and the report. An unfinished model takes the place of no file.
fn finish<E: Textual>(
    (fitting, shared, _): Job,
    fitted: &Fitted<Machine<E>>,
    selection: Option<&Selection<Machine<E>>>,
) -> Result<()> {
    let (path, out) = (&fitting.output, &mut std::io::stdout());
    let candidates = selection.map_or(&[][..], Selection::candidates);
    let last = candidates.last().map(|(own, _)| own.stop).filter(|&stop| stop == Stop::Interrupted);
    let (objective, stop, history) =
        (fitted.objective, last.unwrap_or(fitted.stop), &fitted.history);
    let is_device = is_standard(path) || (path.exists() && !path.is_file());
    let written = if stop == Stop::Interrupted && !is_device {
        output::write_new(&fitted.model, path, "interrupted")?
    } else {
        output::write(&fitted.model, path, out).map(|()| path.clone())?
    };
    for state in &fitted.floored {
        note(format_args!("state {state} sits on one value: its variance is at the floor"));
    }
    match selection {
        _ if shared.json => {
            let floored = &fitted.floored;
            let mut report = json!({"objective": objective, "stop": stop, "history": history, "floored": floored});
            if selection.is_some() {
                let row = |(Fitted { model, .. }, own): &(
                    Fitted<Machine<E>>,
                    hpoca::Assessment,
                )| {
                    let (parameters, ln) = (own.free_parameters, own.log_likelihood);
                    json!({"states": model.states(), "parameters": parameters, "log_likelihood": ln, "aic": own.aic(), "bic": own.bic()})
                };
                (report["states"], report["comparison"]) =
                    (json!(fitted.model.states()), candidates.iter().map(row).collect());
            }
            writeln!(out, "{report}")?;
        }
        Some(selection) if is_standard(path) => note(selection),
        Some(selection) => writeln!(out, "{selection}")?,
        None => {}
    }
    let (updates, value) = (history.len() - 1, history[history.len() - 1]);
    let summary = format!(
        "{stop} after {updates} updates, {objective} objective {value:.6}; wrote {}",
        written.display()
    );
    if stop == Stop::Interrupted {
        return Err(Interrupted(summary).into());
    }
    note(summary);
    Ok(())
}
