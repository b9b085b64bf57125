//! The `hpoca` command: argument parsing and printing around the library.

mod arguments;
mod data;
mod filter;
mod fit;
mod output;
mod reading;
mod report;
mod sample;
mod template;
mod textual;

use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use hpoca::{
    AnyModel, Columns, Draw, Error, Infer, Log, Machine, Model, ModelFile, Scalar, Scaled, Tabular,
    Tokens,
};

use arguments::{Arguments, Backend, Command, Fitting, Inputs, Shared};
use data::{Data, Source, Spoilt};
use report::{Batch, Report};
use textual::Textual;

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
    match (&arguments.command, arguments.command.model()) {
        (_, Some(path)) => on_file(arguments, path),
        (Command::Fit(fitting), None) => {
            template::search(fitting, &arguments.shared, &training(fitting, &arguments.shared)?)
        }
        _ => anyhow::bail!("no model was given"),
    }
}

fn training(fitting: &Fitting, shared: &Shared) -> Result<Data> {
    let data = Source::open(&fitting.data, &shared.reading, shared.limits())?.whole()?;
    data.with(Tokens::check_for_training).map(|()| data)
}

fn on_file(arguments: &Arguments, path: &Path) -> Result<()> {
    let name = || path.display().to_string();
    let floor =
        if let Command::Fit(fitting) = &arguments.command { fitting.variance_floor } else { None };
    let model = match AnyModel::load(path) {
        Err(Error::Invalid { place, .. }) if place == "emission.type" => {
            let model = Machine::<Columns>::load(path).with_context(name)?;
            let floored = floor
                .map(|floor| model.with_emission(model.emission().with_variance_floor(floor)?));
            return on_model(arguments, &floored.transpose()?.unwrap_or(model));
        }
        model => model.with_context(name)?,
    };
    match (&model, floor) {
        (AnyModel::Categorical(model), None) => on_model(arguments, model),
        (AnyModel::Poisson(model), None) => on_model(arguments, model),
        (AnyModel::Poca(model), None) => on_model(arguments, model.machine()),
        (AnyModel::Gaussian(model), None) => on_model(arguments, model),
        (AnyModel::Gaussian(model), Some(floor)) => {
            on_model(arguments, &model.with_emission(model.emission().with_variance_floor(floor)?)?)
        }
        _ => anyhow::bail!("--variance-floor is only for a gaussian emission"),
    }
}

fn on_model<E: Textual>(arguments: &Arguments, model: &Machine<E>) -> Result<()> {
    let (out, spoilt) = (&mut BufWriter::new(io::stdout()), &Spoilt::default());
    match arguments.shared.backend {
        Backend::Scaled => on_scalar::<E, Scaled>(arguments, model, spoilt, out),
        Backend::Log => on_scalar::<E, Log>(arguments, model, spoilt, out),
        Backend::F64 => on_scalar::<E, f64>(arguments, model, spoilt, out),
    }?;
    out.flush()?;
    spoilt.check()
}

fn on_scalar<E: Textual, S: Scalar>(
    Arguments { command, shared }: &Arguments,
    model: &Machine<E>,
    spoilt: &Spoilt,
    out: &mut dyn Write,
) -> Result<()> {
    let evaluator = model.using::<S>().limits(shared.limits());
    let mut report = Report { out, shared, model, evaluator, spoilt };
    let batches = |inputs: &Inputs| {
        let source = Source::open(&inputs.data, &shared.reading, shared.limits());
        source.map(|source| source.batches().map(|data| Batch::new(data?, model, spoilt)))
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
        Command::Filter(following) => {
            filter::run::<E, S>((following, shared), model, spoilt, report.out)
        }
        Command::Plot { inputs, line } => report.plot(batches(inputs)?, *line),
        Command::Sample(sampling) => sample::run(&mut report, sampling),
        Command::Graph { least, .. } => Ok(write!(report.out, "{}", model.to_dot(*least))?),
        Command::Fit(fitting) => {
            fit::run((fitting, shared, &training(fitting, shared)?), &|_| Ok(model.clone()))
        }
    }
}
