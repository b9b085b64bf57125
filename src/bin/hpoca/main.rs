//! The `hpoca` command: argument parsing and printing around the library.

mod arguments;
mod data;
mod fit;
mod report;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use hpoca::{AnyModel, Draw, Infer, Log, Machine, Model, Scalar, Scaled};

use arguments::{Arguments, Backend, Command};
use data::{Data, Textual};
use report::Report;

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else { return ExitCode::SUCCESS };
    // Whoever reads the output has seen enough.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    note(format_args!("error: {error:#}"));
    ExitCode::FAILURE
}

/// Writes a line to standard error. Unlike `eprintln!`, it does not panic if that is closed.
fn note(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn run(arguments: &Arguments) -> Result<()> {
    if let Some(threads) = arguments.shared.threads {
        anyhow::ensure!(threads.get() <= 1024, "--threads is over the limit of 1024");
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    let load = |path: &std::path::PathBuf| AnyModel::load(path).context(path.display().to_string());
    let model = arguments.command.paths().0.map(load).transpose()?;
    let data = Data::read(arguments)?;
    let model = match (model, &arguments.command) {
        (Some(model), _) => model,
        (None, Command::Fit(fitting)) => fit::template(fitting, &data)?,
        (None, _) => anyhow::bail!("no model was given"),
    };
    match &model {
        AnyModel::Categorical(model) => on_model(arguments, model, &data),
        AnyModel::Poisson(model) => on_model(arguments, model, &data),
        AnyModel::Gaussian(model) => on_model(arguments, model, &data),
        AnyModel::Poca(model) => on_model(arguments, model.machine(), &data),
    }
}

fn on_model<E: Textual>(arguments: &Arguments, model: &Machine<E>, data: &Data) -> Result<()> {
    let result = match arguments.shared.backend {
        Backend::Scaled => on_scalar::<E, Scaled>(arguments, model, data),
        Backend::Log => on_scalar::<E, Log>(arguments, model, data),
        Backend::F64 => on_scalar::<E, f64>(arguments, model, data),
    };
    result.map_err(|error| data.locate(error, 0))
}

fn on_scalar<E: Textual, S: Scalar>(
    Arguments { command, shared }: &Arguments,
    model: &Machine<E>,
    data: &Data,
) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let sequences = data.sequences(model)?;
    let evaluator = model.using::<S>().limits(shared.limits());
    let mut report =
        Report { out: &mut out, shared, model, evaluator, data, sequences: &sequences };
    match command {
        Command::Score(_) => report.score(),
        Command::Decode { best: None, .. } => report.decode(),
        Command::Decode { best: Some(count), .. } => report.rank(count.get()),
        Command::Posterior(_) => report.posterior(),
        Command::Sample(sampling) => report.sample(sampling),
        Command::Graph { least, .. } => Ok(write!(report.out, "{}", model.to_dot(*least))?),
        Command::Plot { line, .. } => report.plot(*line),
        Command::Fit(fitting) => fit::run::<E, S>(fitting, shared, model, &sequences, report.out),
    }?;
    Ok(out.flush()?)
}
