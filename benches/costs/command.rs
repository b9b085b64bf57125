//! The command line on a large file.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hpoca::Result;
use hpoca::prelude::*;

use crate::jobs::samples;
use crate::{row, time};

const BYTES: usize = 100_000_000;

/// The milliseconds that a command takes, and its peak megabytes as Linux last gave them.
fn watch(command: &mut Command) -> Result<(f64, f64)> {
    let (start, mut child, mut peak) =
        (Instant::now(), command.stdout(Stdio::null()).spawn()?, 0.0);
    while child.try_wait()?.is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak = kilobytes.map_or(peak, |size: f64| size * 1024.0 / 1e6);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait()?.success());
    Ok((start.elapsed().as_secs_f64() * 1e3, peak))
}

pub fn command() -> Result<()> {
    let (folder, model) = (tempfile::tempdir()?, Hmm::random(4, &Alphabet::chars("abcdefgh")?, 0)?);
    let [model_file, data_file] = ["model.json", "data.txt"].map(|name| folder.path().join(name));
    model.save(&model_file)?;
    for (length, separator) in [(1000, ""), (1000, " "), (20, "")] {
        let (data, copies) =
            (samples(&model, length, BYTES / 100 / (length * (1 + separator.len()) + 1))?, 100);
        let mut file = BufWriter::new(File::create(&data_file)?);
        let line = |symbols: &Vec<usize>| {
            Ok(model.emission().alphabet().decode(symbols)?.join(separator) + "\n")
        };
        let text = data.iter().map(line).collect::<Result<String>>()?;
        (0..copies).try_for_each(|_| file.write_all(text.as_bytes()))?;
        file.flush()?;
        let mut command = Command::new(env!("CARGO_BIN_EXE_hpoca"));
        command.arg("score").args([&model_file, &data_file]).args(["--threads", "1"]);
        let (taken, peak) = watch(command.args(separator.is_empty().then_some("--chars")))?;
        let name = format!(
            "`hpoca score` on 100 MB, lines of {length} split at {separator:?}, in {peak:.0} MB"
        );
        row(
            &name,
            "ms",
            taken,
            ("the library's scores", f64::from(copies) * time(|| model.score_all(&data))?),
        );
    }
    Ok(())
}
