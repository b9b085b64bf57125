//! What the examples of hidden counts share: their tables, and their last line.

use std::process::ExitCode;

use hpoca::prelude::*;
use hpoca::{Csv, Estimates, Observation, Sequence};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What `read` makes of a table. An error names the file.
pub fn table<T>(path: &str, read: impl FnOnce(Csv) -> Result<T>) -> Result<T> {
    read(Csv::open(path)?).map_err(|error| format!("{path}: {error}").into())
}

/// The fit from default starts, with its standard errors.
pub fn fit<M: Model>(
    template: &M,
    sequences: &[impl Sequence<Observation<M>>],
) -> hpoca::Result<(M, Estimates)> {
    let model = Fit::new().fit(template, sequences)?.model;
    let estimates = Fit::new().estimates(&model, sequences)?;
    Ok((model, estimates))
}

/// The log-likelihood, and the estimates with these names, as JSON.
pub fn summary(log_likelihood: f64, estimates: &Estimates, names: &[&str]) -> serde_json::Value {
    let all = || names.iter().map(|name| estimates.get(name));
    serde_json::json!({
        "log_likelihood": log_likelihood,
        "estimates": Vec::from_iter(all().map(|own| own.map(|own| own.value))),
        "standard_errors": Vec::from_iter(all().map(|own| own.and_then(|own| own.standard_error))),
    })
}

pub fn exit(result: Result<()>) -> ExitCode {
    result
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
