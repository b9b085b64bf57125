//! What the examples of hidden counts share: their tables, and their last line.

use std::process::ExitCode;

use hpoca::prelude::*;
use hpoca::{Estimates, Observation, Sequence};
use serde::de::DeserializeOwned;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The rows of a table that has at least these columns. An empty cell or `NA` is `None`.
pub fn rows<T: DeserializeOwned>(path: &str, columns: &[&str]) -> Result<Vec<T>> {
    let read = || -> Result<Vec<T>> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_path(path)?;
        let header = reader.headers()?.clone();
        if !columns.iter().all(|name| header.iter().any(|own| own == *name)) {
            return Err(format!(
                "line 1 must name {columns:?}, with commas; it has {:?}",
                Vec::from_iter(&header)
            )
            .into());
        }
        let row = |record: csv::Result<csv::StringRecord>| -> Result<T> {
            let record = record?;
            let mut cells = csv::StringRecord::from_iter(
                record.iter().map(|cell| if cell == "NA" { "" } else { cell }),
            );
            cells.set_position(record.position().cloned());
            Ok(cells.deserialize(Some(&header))?)
        };
        reader.records().map(row).collect()
    };
    read().map_err(|error| format!("{path}: {error}").into())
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
