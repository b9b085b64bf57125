//! The `fit` command.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::{Context, Result};
use hpoca::{
    AnyModel, Categorical, Emission, Fit, Gaussian, Kind, Labels, Machine, Model, ModelFile, Poca,
    Poisson, Progress, Scalar, Tokens,
};
use indicatif::{ProgressBar, ProgressStyle};

use crate::arguments::{Family, Fitting, Shared};
use crate::data::{Data, Sequences, Textual};
use crate::note;

/// The model whose shape the random starts take.
pub fn template(fitting: &Fitting, data: &Data) -> Result<AnyModel> {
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
    model.with_finals(fitting.finals.as_ref().unwrap_or(&model.finals()))
}

fn settings<S: Scalar>(fitting: &Fitting, shared: &Shared) -> Fit<S> {
    let fit = Fit::new().using::<S>().seed(fitting.seed).limits(shared.limits());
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

pub fn run<E: Textual, S: Scalar>(
    fitting: &Fitting,
    shared: &Shared,
    model: &Machine<E>,
    sequences: &Sequences<E>,
    out: &mut dyn Write,
) -> Result<()> {
    // A long fit should not end in finding that it has nowhere to go.
    let (output, whole_path) = (fitting.output.display(), std::path::absolute(&fitting.output)?);
    anyhow::ensure!(!whole_path.is_dir(), "{output}: it is a folder");
    anyhow::ensure!(
        whole_path.parent().is_some_and(|p| p.is_dir()),
        "{output}: there is no such folder"
    );
    let is_data =
        |path: std::path::PathBuf| fitting.data.canonicalize().is_ok_and(|data| data == path);
    anyhow::ensure!(!whole_path.canonicalize().is_ok_and(is_data), "{output}: it is the data file");
    let is_one_start = fitting.restarts.is_none_or(|restarts| restarts == 1);
    anyhow::ensure!(
        fitting.init.is_none() || is_one_start,
        "--init means one start; leave out --restarts"
    );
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
        ControlFlow::Continue(())
    };
    let fit = settings::<S>(fitting, shared);
    let fitted = match fitting.init {
        Some(_) => fit.refine_with(model, sequences, show),
        None => fit.fit_with(model, sequences, show),
    };
    bar.finish_and_clear();
    let fitted = fitted?;
    fitted.model.save(&fitting.output).context(output.to_string())?;

    let (objective, stop, history) = (fitted.objective, fitted.stop, &fitted.history);
    let (updates, value) = (history.len() - 1, history[history.len() - 1]);
    note(format_args!(
        "{stop} after {updates} updates, {objective} objective {value:.6}; wrote {output}"
    ));
    if shared.json {
        writeln!(
            out,
            "{}",
            serde_json::json!({"objective": objective, "stop": stop, "history": history})
        )?;
    }
    Ok(())
}
