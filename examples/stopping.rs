//! Balanced brackets that decide for themselves when to stop, so that strings of all lengths sum to 1.

use hpoca::prelude::*;
use hpoca::{Configuration, Dynamics, Ending, Labels, Process, Result, Steps, Structure};

const OPEN: usize = 0;
const CLOSE: usize = 1;

/// Row 0 is for the top level, where a string opens a bracket or stops. Row 1 is for inside a bracket, where it
/// opens another or closes that one.
#[derive(Debug)]
struct Brackets;

impl Dynamics for Brackets {
    fn structure(&self) -> Structure {
        Structure::new(1).moves(-1..=1).zones([1]).stops()
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        if from.counter == 0 {
            steps.reading(OPEN, 0, 1).parameter((0, 0));
        } else {
            steps.reading(OPEN, 0, 1).parameter((1, 0));
            steps.reading(CLOSE, 0, -1).parameter((1, 1));
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        if at.counter == 0 {
            ending.accept().parameter((0, 1));
        }
    }
}

/// The model that stops at the top level, and closes a bracket inside one, with these probabilities.
pub fn brackets(stop: f64, close: f64) -> Result<Process<Labels>> {
    Process::new(
        Brackets,
        &[&[1.0 - stop, stop], &[1.0 - close, close]],
        Labels::new(Alphabet::chars("()")?, 1),
    )
}

fn main() -> Result<()> {
    let template = brackets(0.5, 0.5)?;
    let encode = |text: &&str| template.emission().alphabet().encode_chars(text);
    let data =
        ["", "()", "(())()", "()()", "(()())"].iter().map(encode).collect::<Result<Vec<_>>>()?;
    let learnt = Fit::new().fit(&template, &data)?.model;
    println!("stops with {:.3}, closes with {:.3}", learnt.row(0)[1], learnt.row(1)[1]);
    println!("P(\"(())\") = {:.4}", learnt.log_joint(&encode(&"(())")?)?.exp());

    // Z is the probability of a length.
    let (evaluator, mut total) = (learnt.using::<f64>(), 0.0);
    for length in 0..=400 {
        total += evaluator.acceptance(length)?;
    }
    println!("all strings of up to 400 symbols sum to {total:.12}");
    Ok(())
}
