//! The `hpoca` command, run as a user would.
#![cfg(feature = "cli")]

use std::process::{Command, Stdio};

use crate::common::assert_close;
use hpoca::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder with a noiseless queue in `queue.json`.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn new() -> Self {
        let folder = Folder(tempfile::tempdir().unwrap());
        crate::common::queue(0.4, 0.3, 0.3, 0.0).save(folder.0.path().join("queue.json")).unwrap();
        folder
    }

    pub fn write(&self, name: &str, text: &str) -> &Self {
        std::fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hpoca"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command
    }

    /// Standard output and standard error.
    #[track_caller]
    pub fn run(&self, arguments: &str, succeeds: bool) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.success(), succeeds, "{err}");
        (out, err)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Vec<Value> {
        let (out, _) = self.run(&format!("{arguments} --json"), true);
        out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[test]
fn score_decode_and_posterior_print_json() {
    let folder = Folder::new();
    folder.write("data", "+?\n\n-+\n");
    for backend in ["scaled", "log", "f64"] {
        let options =
            format!("queue.json data --chars --missing ? --backend {backend} --threads 1");
        let scores = folder.json(&format!("score {options}"));
        assert_close(scores[0]["log_joint"].as_f64().unwrap(), 0.12f64.ln(), 1e-12);
        assert_close(scores[0]["log_likelihood"].as_f64().unwrap(), (0.12f64 / 0.61).ln(), 1e-12);
        assert_eq!(scores[1], json!({"line": 3, "log_joint": null, "log_likelihood": null}));
        let paths = folder.json(&format!("decode {options}"));
        assert_eq!(
            [&paths[0]["states"], &paths[0]["counters"], &paths[0]["start"]],
            [&json!([2, 0]), &json!([1, 0]), &json!(0)]
        );
        assert_eq!(paths[1]["states"], Value::Null);
    }
    let posterior = &folder.write("data", "+ -\n").json("posterior queue.json data")[0];
    assert_close(posterior["state_posterior"][0][2].as_f64().unwrap(), 1.0, 1e-12);
    assert_close(posterior["counter_posterior"][0][1].as_f64().unwrap(), 1.0, 1e-12);
}

#[test]
fn tables_are_readable() {
    let folder = Folder::new();
    folder.write("data", "+ -\n+ +\n");
    assert!(folder.run("score queue.json data", true).0.contains("-2.120264"));
    assert!(folder.run("decode queue.json data", true).0.contains("line 2: no path: runs survive"));
    assert!(
        folder
            .write("data", "+ -\n")
            .run("posterior queue.json data", true)
            .0
            .contains("mean counter")
    );
}

#[test]
fn a_sample_can_be_fitted_and_the_fit_used() {
    let folder = Folder::new();
    let (sample, _) = folder.run("sample queue.json --length 16 --count 200 --seed 3", true);
    let (_, notes) = folder
        .write("data", &sample)
        .run("fit data --kind h1mm --states 3 --restarts 8 -o fit.json", true);
    assert!(notes.contains("200 sequences, 3200 observations, alphabet of 3: + - ."), "{notes}");
    let total = |model: &str| {
        let scores = folder.json(&format!("score {model} data"));
        scores.iter().map(|score| score["log_likelihood"].as_f64().unwrap()).sum::<f64>()
    };
    assert!(total("fit.json") > total("queue.json") - 1.0);

    folder.run("fit data --kind hmm --states 2 --final 1 --iterations 2 -o hmm.json", true);
    assert!(folder.json("decode hmm.json data")[0].get("counters").is_none());
    let report = &folder.json(
        "fit data --init hmm.json --objective joint --iterations 3 --tolerance 0 -o hmm.json",
    )[0];
    assert_eq!(report["history"].as_array().unwrap().len(), 4);
}

#[test]
fn an_automaton_is_fitted_and_its_best_paths_ranked() {
    let folder = Folder::new();
    folder
        .write("data", "(())()\n()\n((()))\n")
        .run("fit data --chars --kind poca --states 2 -o poca.json", true);
    let ranked = &folder.json("decode poca.json data --chars --best 3")[0];
    assert_eq!(
        ranked["paths"][0]["states"],
        folder.json("decode poca.json data --chars")[0]["states"]
    );
    let scores = ranked["paths"]
        .as_array()
        .unwrap()
        .iter()
        .map(|path| path["log_probability"].as_f64().unwrap());
    assert!(scores.len() == 3 && scores.rev().is_sorted());
}

#[test]
fn a_column_of_numbers_is_fitted_or_refused_with_the_cause() {
    let folder = Folder::new();
    for (emission, parameter) in [("poisson", "rates"), ("gaussian", "means")] {
        let fit = format!(
            "fit data --kind hmm --states 1 --emission {emission} -o fit.json --missing NA"
        );
        folder
            .write("data", "\u{feff}3\r\n5.0 \r\nNA\r\n\r\n10\r\n")
            .run(&format!("{fit} --column"), true);
        let saved: Value =
            serde_json::from_slice(&std::fs::read(folder.0.path().join("fit.json")).unwrap())
                .unwrap();
        assert_close(saved["emission"][parameter][0].as_f64().unwrap(), 6.0, 1e-12);
        assert!(folder.run(&fit, false).1.contains("--column"));
        assert!(folder.run("score fit.json data --missing NA", false).1.contains("--column"));
        let (sample, _) = folder.run("sample fit.json --length 5 --column", true);
        assert_eq!(folder.write("data", &sample).json("score fit.json data --column").len(), 1);
        for (text, cause) in
            [("count\n3\n", "header"), ("3\n2,5\n", "decimal comma"), ("3\nNaN\n", "--missing")]
        {
            assert!(
                folder
                    .write("data", text)
                    .run("score fit.json data --column", false)
                    .1
                    .contains(cause)
            );
        }
    }
}

#[test]
fn both_pictures_are_printed() {
    let folder = Folder::new();
    assert!(folder.run("graph queue.json", true).0.contains("2 -> 0 [label=\"−1 (0.400)\"]"));
    assert!(
        folder
            .write("data", "--\n\n+-\n")
            .run("plot queue.json data --chars --line 3", true)
            .0
            .starts_with("<svg")
    );
    assert!(
        folder
            .run("plot queue.json data --chars", false)
            .1
            .contains("line 1: the sequence is impossible")
    );
}

#[test]
fn errors_name_the_line_and_write_no_model() {
    let folder = Folder::new();
    let fails = |text: &str, arguments: &str| folder.write("data", text).run(arguments, false).1;
    assert!(
        fails("+ -\n\n+ x\n", "score queue.json data")
            .contains("data: line 3: position 1: \"x\" is not in")
    );
    let impossible = "data: line 3: the sequence is impossible: no run survives position 2";
    assert!(fails("+ -\n\n+ - -\n", "fit data --init queue.json -o fit.json").contains(impossible));
    assert!(fails("+ -\n\n+ - -\n", "posterior queue.json data").contains(impossible));
    assert!(fails("+-\n..\n", "fit data --kind hmm --states 2 -o fit.json").contains("--chars"));
    assert!(
        fails("+ -\n", "fit data --kind hmm --states 2 -o data").contains("it is the data file")
    );
    assert!(fails("+ -\n", "score absent.json data").contains("absent.json"));
    assert!(
        fails(&".".repeat(3000), "score queue.json data --chars --backend f64")
            .contains("line 1: underflow")
    );
    assert!(!folder.0.path().join("fit.json").exists());
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::new();
    let mut command = folder.command("sample queue.json --length 50 --count 5000");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn options_are_checked_on_either_side_of_the_command() {
    let folder = Folder::new();
    folder.write("data", "+,-\n");
    for arguments in [
        "--chars score queue.json data --delimiter ,",
        "--delimiter , score queue.json data --chars",
    ] {
        assert!(folder.run(arguments, false).1.contains("--chars cannot be used with --delimiter"));
    }
    assert!(folder.run("--json graph queue.json", true).1.contains("--json has no effect"));
}

#[test]
fn a_refusal_comes_before_any_answer() {
    let folder = Folder::new();
    folder.write("data", &format!("+-\n{}\n", ".".repeat(40_000)));
    let (out, error) = folder.run("posterior queue.json data --chars --cell-limit 1000000", false);
    assert!(out.is_empty() && error.contains("trellis cells"), "{error}");
}

#[test]
fn a_file_is_scored_in_batches_and_fitted_only_if_it_fits() {
    let folder = Folder::new();
    folder.write("data", &"+.-\n".repeat(30_000));
    let options = "data --chars --memory-limit 1";
    assert_eq!(
        folder.run(&format!("score queue.json {options}"), true),
        folder.run("score queue.json data --chars", true)
    );
    assert!(
        folder
            .run(&format!("fit {options} --init queue.json -o fit.json"), false)
            .1
            .contains("memory limit")
    );
}

#[test]
fn the_variance_floor_is_set_and_reported() {
    let folder = Folder::new();
    folder.write("data", "3 3 3 3 3 3 3 3 10 14 17 12 19 11\n");
    let fit = "fit data --kind hmm --states 2 -o fit.json --variance-floor 0.125 --emission";
    assert!(
        folder.run(&format!("{fit} gaussian"), true).1.contains("its variance is at the floor")
    );
    assert!(
        Hmm::<Gaussian>::load(folder.0.path().join("fit.json"))
            .unwrap()
            .emission()
            .variances()
            .contains(&0.125)
    );
    assert!(folder.run(&format!("{fit} poisson"), false).1.contains("--variance-floor"));
}

#[test]
fn data_on_standard_input_is_not_overwritten() {
    let folder = Folder::new();
    let data = folder.write("data", "+ -\n").0.path().join("data");
    let mut command = folder.command("fit - --init queue.json -o data");
    assert!(!command.stdin(std::fs::File::open(&data).unwrap()).output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(data).unwrap(), "+ -\n");
}

#[test]
fn a_dash_writes_the_model_to_standard_output() {
    let folder = Folder::new();
    let (out, _) = folder.write("data", "+ -\n").run("fit data --init queue.json -o -", true);
    assert!(H1mm::<Categorical>::from_json(&out).is_ok() && !folder.0.path().join("-").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_fit_is_not_lost_to_its_output() {
    let folder = Folder::new();
    folder.write("data", "+ -\n");
    for output in ["/proc/model.json", "absent/model.json", "absent/", "."] {
        let (_, error) = folder.run(&format!("fit data --init queue.json -o {output}"), false);
        assert!(error.starts_with(&format!("error: {output}")), "{error}");
    }
    let mut command = folder.command("fit data --init queue.json -o /dev/full");
    assert!(!command.env("TMPDIR", folder.0.path()).output().unwrap().status.success());
    assert!(H1mm::<Categorical>::load(folder.0.path().join("hpoca-model.json")).is_ok());
}

#[cfg(unix)]
#[test]
fn an_interrupted_fit_keeps_its_best_model_and_replaces_no_file() {
    use std::io::BufRead;

    let folder = Folder::new();
    folder.write("data", "+ . -\n").write("taken.json", "old");
    for (output, written) in [("taken.json", "taken.interrupted.json"), ("free.json", "free.json")]
    {
        let endless =
            format!("fit data --init queue.json --tolerance 0 --iterations 4000000000 -o {output}");
        let mut child = folder.command(&endless).stderr(Stdio::piped()).spawn().unwrap();
        // The fit is under way once it has described its data.
        std::io::BufReader::new(child.stderr.as_mut().unwrap())
            .read_line(&mut String::new())
            .unwrap();
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert!(H1mm::<Categorical>::load(folder.0.path().join(written)).is_ok());
    }
    assert_eq!(std::fs::read_to_string(folder.0.path().join("taken.json")).unwrap(), "old");
}

#[test]
fn a_capacity_is_fitted_saved_and_kept_to() {
    let folder = Folder::new();
    folder.write("data", "++++--\n+-+-\n");
    for kind in ["hpoca", "h1mm", "poca"] {
        folder.run(
            &format!(
                "fit data --chars --kind {kind} --states 2 --restarts 2 --capacity 2 -o model"
            ),
            true,
        );
        let file = std::fs::read_to_string(folder.0.path().join("model")).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&file).unwrap()["capacity"], 2);
        let counters = &folder.json("posterior model data --chars")[0]["counter_posterior"];
        assert!(counters.as_array().unwrap().iter().all(|row| row.as_array().unwrap().len() <= 3));
    }
    let (_, error) =
        folder.run("fit data --chars --kind hmm --states 2 --capacity 2 -o other", false);
    assert!(error.contains("an HMM has no counter"), "{error}");
    folder.run("fit data --chars --init model --capacity 3 -o other", false);
}
