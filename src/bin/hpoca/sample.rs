//! The `sample` command, which prints a data file.

use anyhow::{Context, Result, ensure};
use hpoca::{Model, Sample, Scalar};

use crate::arguments::Sampling;
use crate::report::{PathJson, Report};
use crate::textual::Textual;

pub fn run<E: Textual, S: Scalar>(
    report: &mut Report<E, S>,
    &Sampling { length, count, seed, .. }: &Sampling,
) -> Result<()> {
    let (reading, emission) = (&report.shared.reading, report.model.emission());
    let is_table = !report.shared.json && (emission.width() > 1 || !reading.values().is_empty());
    ensure!(!reading.column || count <= 1, "--column holds one sequence, so --count must be 1");
    let samples = report.evaluator.sample(length, count, seed)?;
    if is_table {
        return table(report, &samples);
    }
    for sample in samples {
        let tokens: Vec<String> =
            sample.observations.iter().map(|own| emission.token(own)).collect();
        if report.shared.json {
            report.json(&PathJson {
                observations: Some(tokens),
                ..report.path_json(Some(&sample.path))
            })?;
        } else {
            let line = reading.format().join(&tokens).context("--json can write any symbol")?;
            writeln!(report.out, "{line}")?;
        }
    }
    Ok(())
}

/// Columns that are given no names are `x1`, `x2` and so on, and several sequences are told apart by `id`.
fn table<E: Textual, S>(
    report: &mut Report<E, S>,
    samples: &[Sample<E::Observation>],
) -> Result<()> {
    let (reading, emission) = (&report.shared.reading, report.model.emission());
    let (mut names, width) = (reading.values(), emission.width());
    if names.is_empty() {
        names.extend((1..=width).map(|number| format!("x{number}")));
    }
    emission.check_width(names.len())?;
    let delimiter = u8::try_from(reading.delimiter.unwrap_or(','))
        .ok()
        .filter(|own| own.is_ascii() && !reading.chars);
    let delimiter = delimiter.context("a table is split at an ASCII character")?;
    let id = reading.id.clone().or((samples.len() > 1).then(|| "id".into()));
    let mut writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
    writer.write_record(id.iter().chain(&names))?;
    for (number, sample) in samples.iter().enumerate() {
        for cells in sample.observations.iter().map(|own| emission.cells(own)) {
            if let Some(cell) = cells.iter().find(|&cell| {
                cell == "NA" || cell.trim() != cell || cell.contains(['"', '\n', '\r'])
            }) {
                anyhow::bail!(
                    "the symbol {cell:?} would not read back from a table; --json can write any"
                );
            }
            writer.write_record(id.iter().map(|_| number.to_string()).chain(cells))?;
        }
    }
    Ok(report.out.write_all(&writer.into_inner()?)?)
}
