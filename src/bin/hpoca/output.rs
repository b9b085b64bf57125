//! Where a fitted model goes. It is not lost, and it takes the place of no data.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hpoca::ModelFile;

use crate::arguments::{Shared, is_standard};
use crate::data::Data;

/// Refuses, before a long fit, a path that its model could not go to.
pub fn check<M: ModelFile>(path: &Path, shared: &Shared, data: &Data) -> Result<()> {
    if is_standard(path) {
        ensure!(!shared.json, "with -o -, standard output holds the model; leave out --json");
        return Ok(());
    }
    // The contents also tell where the data came by a link, a redirection or a pipe.
    let read = || shared.reading.reader(File::open(path)?, shared.limits()).all();
    let is_data = path.is_file() && read().is_ok_and(|tokens| tokens == data.tokens);
    ensure!(!is_data, "{}: it is the data file", path.display());
    M::check_writable(path).context(path.display().to_string())
}

/// Writes a finished model. If that fails, it is kept in the folder for temporary files.
pub fn write(model: &impl ModelFile, path: &Path, out: &mut dyn Write) -> Result<()> {
    if is_standard(path) {
        return Ok(writeln!(out, "{}", model.to_json()?)?);
    }
    model.save(path).map_err(|error| {
        let kept = write_new(model, &std::env::temp_dir().join("hpoca-model.json"), "unsaved");
        let kept =
            kept.map_or(String::new(), |kept| format!("; the model is in {}", kept.display()));
        anyhow!("{}: {error}{kept}", path.display())
    })
}

/// Writes a model to `path` or, if that is taken, to the first free name like `model.label.json`.
pub fn write_new(model: &impl ModelFile, path: &Path, label: &str) -> Result<PathBuf> {
    let mut free = path.to_owned();
    for number in 1.. {
        match File::create_new(&free) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
                let number = if number > 1 { format!("-{number}") } else { String::new() };
                free = path.with_extension(format!("{label}{number}.json"));
            }
            claimed => {
                claimed
                    .map_err(Into::into)
                    .and_then(|_| model.save(&free))
                    .context(free.display().to_string())?;
                break;
            }
        }
    }
    Ok(free)
}
