//! The command line on tables, records and streams.
#![cfg(feature = "cli")]

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use hpoca::prelude::*;
use hpoca::{Mixture, MultivariateGaussian, NegativeBinomial};
use serde_json::{Value, json};

use crate::command_line::Folder;
use crate::common::assert_close;

#[test]
fn each_misread_is_refused_and_the_option_that_is_named_gives_the_clean_result() {
    let folder = Folder::new();
    let fit = |text: &str, options: &str, succeeds| {
        folder
            .write("data", text)
            .run(&format!("fit data --kind hmm --states 2 --restarts 2 -o - {options}"), succeeds)
    };
    let (counts, gaps) =
        ("--emission poisson --column", "--emission poisson --column --missing NA");
    for (text, options, named, added, clean, clean_options) in [
        (
            ">a x\nACG\nT\n>b\nGG\n",
            "--chars",
            "--format fasta",
            "--format fasta",
            "ACGT\nGG\n",
            "--chars",
        ),
        (
            ">a\nGGACC\n((.)) (-1.0)\n",
            "--chars",
            "--format dot-bracket",
            "--format dot-bracket",
            "((.))\n",
            "--chars",
        ),
        ("1900 13\n1901 4\n", counts, "--field", "--field 2", "13\n4\n", counts),
        ("13\n\n4\n", counts, "--missing ''", "--missing=", "13\nNA\n4\n", gaps),
        (
            "year,n\n1900,13\n1901,4\n",
            "--emission poisson --delimiter ,",
            "--value",
            "--value n",
            "13\n4\n",
            counts,
        ),
        (
            "year,n\n1900,13\n1901,4\n",
            "--delimiter ,",
            "--value",
            "--value n",
            "13\n4\n",
            "--column",
        ),
        ("year,n\n1900,13\n1901,4\n", counts, "--value", "--value n", "13\n4\n", counts),
        (
            "t;n\n1;13,0\n2;4\n",
            "--emission poisson --value n",
            "--delimiter ';'",
            "--delimiter ;",
            "13\n4\n",
            counts,
        ),
    ] {
        let (_, error) = fit(text, options, false);
        assert!(error.contains(named), "{error}");
        assert!(
            options.split(' ').all(|given| !(given.starts_with("--") && error.contains(given))),
            "{error}"
        );
        assert_eq!(
            fit(text, &format!("{options} {added}"), true).0,
            fit(clean, clean_options, true).0
        );
    }
    let measured: String = (0..20).map(|row| format!("{row}.5\n")).collect();
    assert!(fit(&format!("x\n{measured}"), "--value x", false).1.contains("--emission gaussian"));
}

#[test]
fn answers_carry_their_lines_and_names_and_a_bad_symbol_spoils_only_its_own() {
    let folder = Folder::new();
    folder.write("data", ">a\n+\n-\n>b\n+x\n>c\n..\n");
    for command in ["score", "decode", "decode --best 2", "posterior"] {
        let (out, error) =
            folder.run(&format!("{command} queue.json data --format fasta --json"), false);
        let heads = out
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .map(|own| json!([own["line"], own["id"]]));
        assert_eq!(Vec::from_iter(heads), [json!([1, "a"]), json!([6, "c"])]);
        assert!(error.contains("data: line 5: position 1: \"x\" is not in"), "{error}");
    }
}

#[test]
fn every_family_is_fitted_from_a_table_and_its_sample_reads_back() {
    let folder = Folder::new();
    let row = |t: u32| {
        format!(
            "{},{},{}.{},{}\n",
            t / 30,
            t * 7 % 5 + t / 10 % 2 * 9,
            t % 4,
            t * t % 97,
            ["u", "v"][t as usize % 2]
        )
    };
    folder.write("data", &format!("day,n,x,s\n{}", (0..60).map(row).collect::<String>()));
    let path = folder.0.path().join("model");
    for (values, options) in [
        ("n", "negative-binomial"),
        ("n", "binomial --trials 20"),
        ("x", "gaussian --components 2"),
        ("n,x", "gaussian --covariance diagonal"),
        ("n,x", "gaussian --variance-floor 0.5"),
        ("n,x,s", "poisson,gaussian,categorical"),
    ] {
        let table = format!("--value {values} --id day");
        folder.run(
            &format!(
                "fit data {table} --kind hmm --states 2 --restarts 4 -o model --emission {options}"
            ),
            true,
        );
        let opens = [
            Hmm::<NegativeBinomial>::load(&path).is_ok() == options.starts_with("negative"),
            Hmm::<Mixture<Gaussian>>::load(&path).is_ok() == options.contains("components"),
            Hmm::<MultivariateGaussian>::load(&path).is_ok() == (values == "n,x"),
        ];
        assert_eq!(opens, [true; 3], "{options}");
        let (sample, _) = folder.run(&format!("sample model --length 5 --count 3 {table}"), true);
        let scores = folder.write("drawn", &sample).json(&format!("score model drawn {table}"));
        assert!(
            scores.len() == 3 && scores[2]["id"] == "2" && scores[2]["log_likelihood"].is_f64()
        );
    }
    assert!(folder.run("score model data --value n", false).1.contains("observes 3"));
}

#[test]
fn a_range_of_sizes_writes_the_best() {
    let folder = Folder::new();
    folder.write("data", &"1 0 2 1 1 0 2 1 20 23 18 21 19 22 ".repeat(4));
    let fit = "fit data --kind hmm --states 1..3 --emission poisson -o model";
    let report = &folder.json(fit)[0];
    assert!(report["states"] == 2 && report["comparison"].as_array().unwrap().len() == 3);
    assert_eq!(Hmm::<Poisson>::load(folder.0.path().join("model")).unwrap().states(), 2);
    assert!(folder.run(fit, true).0.lines().nth(2).unwrap().ends_with("best"));
}

#[test]
fn an_alphabet_and_a_pseudocount_leave_room_for_a_symbol_not_seen() {
    let folder = Folder::new();
    for alphabet in ["cab", "c,a,b"] {
        let fit = format!(
            "fit data --chars --kind hmm --states 1 --alphabet {alphabet} --pseudocount 1 -o -"
        );
        let model: Hmm = Hmm::from_json(&folder.write("data", "aaab\n").run(&fit, true).0).unwrap();
        for (found, count) in model.emission().probabilities().iter().zip([1.0, 4.0, 2.0]) {
            assert_close(*found, count / 7.0, 1e-9);
        }
    }
}

#[test]
fn a_filter_answers_each_line_before_the_next_arrives() {
    let folder = Folder::new();
    let mut command = folder.command("filter queue.json --json --forecast 2 --missing ?");
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut answers) =
        (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
    let mut filter = crate::common::queue(0.4, 0.3, 0.3, 0.0).filter().unwrap();
    // The first is impossible and the fourth unknown, so they are gaps, as the blank line is.
    for (token, symbol) in [("-", None), ("+", Some(2)), ("", None), ("x", None), (".", Some(1))] {
        writeln!(input, "{token}").unwrap();
        filter.push(symbol).unwrap();
        let answer: Value = serde_json::from_str(&answers.next().unwrap().unwrap()).unwrap();
        assert_eq!(
            [&answer["line"], &answer["counters"]],
            [&json!(filter.steps()), &json!(filter.belief().counters)]
        );
        assert_eq!(
            answer["forecasts"][0]["symbols"],
            json!(filter.forecast(2).unwrap().symbols().unwrap())
        );
    }
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert!(
        !output.status.success() && String::from_utf8(output.stderr).unwrap().contains("line 4")
    );

    let steps = folder
        .write("data", "desk,event\na,+\nb,.\na,+\n")
        .json("filter queue.json data --value event --id desk");
    assert_eq!(
        Vec::from_iter(steps.iter().map(|own| own["mean_counter"].as_f64().unwrap())),
        [1.0, 0.0, 2.0]
    );
}
