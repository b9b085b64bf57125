//! Parses bracketed arithmetic, prints each token's depth, and points at mistakes.
//!
//! ```text
//! cargo run --example arithmetic -- "(1+2)*(3-(4/5))" "2*(3+)"
//! ```

use hpoca::prelude::*;
use hpoca::{Error, Failure, Result};

fn expressions() -> Result<Poca> {
    let mut rules = Poca::builder().accept("number").accept("closed");
    rules = rules.always("operand", "(", Move::Up, "operand", 0.3);
    for digit in "0123456789".split_inclusive(|_| true) {
        rules = rules.always("operand", digit, Move::Stay, "number", 0.07);
        rules = rules.always("number", digit, Move::Stay, "number", 0.02);
    }
    // After a number, a fifth of the probability has gone to further digits.
    for (state, rest) in [("number", 0.8), ("closed", 1.0)] {
        rules = rules.rule(state, When::Positive, ")", Move::Down, "closed", rest / 2.0);
        for operator in ["+", "-", "*", "/"] {
            rules = rules.rule(state, When::Zero, operator, Move::Stay, "operand", rest / 4.0);
            rules = rules.rule(state, When::Positive, operator, Move::Stay, "operand", rest / 8.0);
        }
    }
    rules.build()
}

fn main() -> Result<()> {
    let model = expressions()?;
    let mut texts: Vec<String> = std::env::args().skip(1).collect();
    if texts.is_empty() {
        texts =
            ["(12+3)*(4-(5/6))", "2*(3+)", "(1+2))*3", "((7-1)*2", "8*"].map(String::from).into();
    }
    for text in texts {
        let text: String = text.split_whitespace().collect();
        println!("\n       {text}");
        let point =
            |position: usize, what: &str| println!("       {}^ {what}", " ".repeat(position));
        match model
            .emission()
            .alphabet()
            .encode_chars(&text)
            .and_then(|tokens| model.viterbi(&tokens))
        {
            Ok(path) => println!(
                "depth  {}",
                path.counters.iter().map(|depth| (depth % 10).to_string()).collect::<String>()
            ),
            Err(Error::UnknownSymbol { position, .. }) => point(position, "this is no token"),
            Err(Error::Impossible { failure, .. }) => match failure {
                Failure::NoRunSurvives { position } => point(position, "this cannot come here"),
                Failure::CounterNotZero => point(text.len(), "a bracket is left open"),
                _ => point(text.len(), "it ends too early"),
            },
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
