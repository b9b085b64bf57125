//! The `fit` command.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result};
use hpoca::{
    AnyModel, Categorical, Emission, Fit, Gaussian, Kind, Labels, Machine, Model, Poca, Poisson,
    Progress, Scalar, Stop, Tabular, Tokens,
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{Family, Fitting, Shared, is_standard};
use crate::data::{Data, Sequences, Textual};
use crate::{note, output};

/// The exit status after Ctrl-C, as shells have it.
pub const INTERRUPTED: u8 = 130;

/// The end of a fit that Ctrl-C stopped.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Interrupted(String);

/// The model that a fit starts from: the `given` one, or one of the shape that the options ask for.
pub fn template(fitting: &Fitting, given: Option<AnyModel>, data: &Data) -> Result<AnyModel> {
    data.with(Tokens::check_for_training)?;
    match (given.map_or_else(|| uniform(fitting, data), Ok)?, fitting.variance_floor) {
        (model, None) => Ok(model),
        (AnyModel::Gaussian(model), Some(floor)) => Ok(AnyModel::Gaussian(
            model.with_emission(model.emission().with_variance_floor(floor)?)?,
        )),
        _ => anyhow::bail!("only a gaussian emission has a --variance-floor"),
    }
}

fn uniform(fitting: &Fitting, data: &Data) -> Result<AnyModel> {
    let (kind, states) =
        fitting.kind.zip(fitting.states).context("--kind and --states are needed")?;
    let alphabet = || data.with(Tokens::alphabet);
    if kind == Kind::Poca {
        anyhow::ensure!(
            fitting.emission.is_none(),
            "a poca has no --emission: its transitions read symbols"
        );
        let model = Poca::from_machine(shaped(fitting, kind, Labels::new(alphabet()?, states))?)?;
        let final_counter = fitting.final_counter.unwrap_or(model.final_counter());
        return Ok(AnyModel::Poca(model.with_final_counter(final_counter)));
    }
    anyhow::ensure!(fitting.final_counter.is_none(), "only a poca has a choice of --final-counter");
    Ok(match fitting.emission.unwrap_or(Family::Categorical) {
        Family::Poisson => AnyModel::Poisson(shaped(fitting, kind, Poisson::standard(states)?)?),
        Family::Gaussian => AnyModel::Gaussian(shaped(fitting, kind, Gaussian::standard(states)?)?),
        Family::Categorical => AnyModel::Categorical(shaped(
            fitting,
            kind,
            Categorical::uniform(alphabet()?, states)?,
        )?),
    })
}

fn shaped<E: Emission>(fitting: &Fitting, kind: Kind, emission: E) -> hpoca::Result<Machine<E>> {
    let model = Machine::uniform(kind, emission)?.with_max_counter(fitting.max_counter)?;
    let model = model.with_capacity(fitting.capacity)?;
    model.with_finals(fitting.finals.as_ref().unwrap_or(&model.finals()))
}

fn settings<S: Scalar>(fitting: &Fitting, shared: &Shared) -> Fit<S> {
    let fit = Fit::new().using::<S>().seed(fitting.seed.unwrap_or(0)).limits(shared.limits());
    let fit = fitting.objective.into_iter().fold(fit, Fit::objective);
    let fit = fitting.iterations.into_iter().fold(fit, Fit::iterations);
    let fit = fitting.tolerance.into_iter().fold(fit, Fit::tolerance);
    fitting.restarts.into_iter().fold(fit, Fit::restarts)
}

fn describe<E: Textual>(model: &Machine<E>, sequences: &Sequences<E>) -> String {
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

pub fn run<E: Textual, S: Scalar>(
    fitting: &Fitting,
    shared: &Shared,
    model: &Machine<E>,
    data: &Data,
    out: &mut dyn Write,
) -> Result<()> {
    let (path, sequences) = (&fitting.output, &data.sequences(model)?);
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
    let fit = settings::<S>(fitting, shared);
    let fitted = match fitting.init {
        Some(_) => fit.refine_with(model, sequences, show),
        None => fit.fit_with(model, sequences, show),
    };
    bar.finish_and_clear();
    let fitted = fitted.map_err(|error| data.locate(error.into(), 0))?;

    // An unfinished model takes the place of no file.
    let (objective, stop, history) = (fitted.objective, fitted.stop, &fitted.history);
    let is_device = is_standard(path) || (path.exists() && !path.is_file());
    let written = if stop == Stop::Interrupted && !is_device {
        output::write_new(&fitted.model, path, "interrupted")?
    } else {
        output::write(&fitted.model, path, out).map(|()| path.clone())?
    };
    for state in &fitted.floored {
        note(format_args!("state {state} sits on one value: its variance is at the floor"));
    }
    if shared.json {
        let floored = &fitted.floored;
        let report = serde_json::json!({"objective": objective, "stop": stop, "history": history, "floored": floored});
        writeln!(out, "{report}")?;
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
