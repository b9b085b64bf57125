//! The `hpoca` command: argument parsing and printing around the library.

mod arguments;
mod data;
mod fit;
mod output;
mod report;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use hpoca::{AnyModel, Draw, Infer, Log, Machine, Scalar, Scaled, Tabular};

use arguments::{Arguments, Backend, Command};
use data::{Data, Textual};
use report::{Batch, Report};

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else { return ExitCode::SUCCESS };
    if let Some(interrupted) = error.downcast_ref::<fit::Interrupted>() {
        note(interrupted);
        return ExitCode::from(fit::INTERRUPTED);
    }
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
    for option in arguments.unused()? {
        note(format_args!("warning: {option} has no effect here"));
    }
    if let Some(threads) = arguments.shared.threads {
        anyhow::ensure!(threads.get() <= 1024, "--threads is over the limit of 1024");
        rayon::ThreadPoolBuilder::new().num_threads(threads.get()).build_global()?;
    }
    let load = |path: &std::path::PathBuf| AnyModel::load(path).context(path.display().to_string());
    let model = arguments.command.model().map(load).transpose()?;
    let (model, training) = match (model, &arguments.command) {
        (model, Command::Fit(fitting)) => {
            let data = Data::whole(&fitting.data, &arguments.shared)?;
            (fit::template(fitting, model, &data)?, Some(data))
        }
        (model, _) => (model.context("no model was given")?, None),
    };
    match &model {
        AnyModel::Categorical(model) => on_model(arguments, model, training),
        AnyModel::Poisson(model) => on_model(arguments, model, training),
        AnyModel::Gaussian(model) => on_model(arguments, model, training),
        AnyModel::Poca(model) => on_model(arguments, model.machine(), training),
    }
}

fn on_model<E: Textual>(
    arguments: &Arguments,
    model: &Machine<E>,
    training: Option<Data>,
) -> Result<()> {
    let out = &mut BufWriter::new(io::stdout().lock());
    match arguments.shared.backend {
        Backend::Scaled => on_scalar::<E, Scaled>(arguments, model, training, out),
        Backend::Log => on_scalar::<E, Log>(arguments, model, training, out),
        Backend::F64 => on_scalar::<E, f64>(arguments, model, training, out),
    }?;
    Ok(out.flush()?)
}

fn on_scalar<E: Textual, S: Scalar>(
    Arguments { command, shared }: &Arguments,
    model: &Machine<E>,
    training: Option<Data>,
    out: &mut dyn Write,
) -> Result<()> {
    let evaluator = model.using::<S>().limits(shared.limits());
    let mut report = Report { out, shared, model, evaluator };
    let batches = |inputs: &arguments::Inputs| {
        Ok::<_, anyhow::Error>(
            Data::batches(&inputs.data, shared)?.map(|data| Batch::new(data?, model)),
        )
    };
    match command {
        Command::Score(inputs) => report.score(batches(inputs)?),
        Command::Decode { inputs, best } => batches(inputs)?.try_for_each(|batch| match best {
            None => report.decode(&batch?),
            Some(count) => report.rank(&batch?, count.get()),
        }),
        Command::Posterior(inputs) => {
            batches(inputs)?.try_for_each(|batch| report.posterior(&batch?))
        }
        Command::Plot { inputs, line } => report.plot(batches(inputs)?, *line),
        Command::Sample(sampling) => report.sample(sampling),
        Command::Graph { least, .. } => Ok(write!(report.out, "{}", model.to_dot(*least))?),
        Command::Fit(fitting) => {
            let data = training.context("no data was given")?;
            fit::run::<E, S>(fitting, shared, model, &data, report.out)
        }
    }
}
