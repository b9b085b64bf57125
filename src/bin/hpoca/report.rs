//! The commands that ask a model something, and how their answers are printed.

use std::io::Write;

use anyhow::{Context, Result};
use hpoca::{Evaluator, Kind, Machine, Model, Path, Scalar};
use serde_json::{Value, json};

use crate::arguments::{Sampling, Shared};
use crate::data::{Data, Sequences, Textual};

pub struct Report<'a, E: Textual, S> {
    pub out: &'a mut dyn Write,
    pub shared: &'a Shared,
    pub model: &'a Machine<E>,
    pub evaluator: Evaluator<'a, E, S>,
    pub data: &'a Data,
    pub sequences: &'a Sequences<E>,
}

impl<E: Textual, S: Scalar> Report<'_, E, S> {
    fn has_counter(&self) -> bool {
        self.model.kind() != Kind::Hmm
    }

    fn state(&self, state: usize) -> String {
        self.model.state_names().map_or_else(|| state.to_string(), |names| names[state].clone())
    }

    fn token(&self, sequence: usize, position: usize) -> String {
        let observation = self.sequences[sequence][position].as_ref();
        observation.map_or_else(|| "?".into(), |value| self.model.emission().token(value))
    }

    pub fn score(&mut self) -> Result<()> {
        let scores = self.evaluator.score_all(self.sequences)?;
        if self.shared.json {
            for score in scores {
                let object =
                    json!({"log_joint": score.log_joint, "log_likelihood": score.log_likelihood});
                writeln!(self.out, "{object}")?;
            }
            return Ok(());
        }
        writeln!(
            self.out,
            "{:>8} {:>8} {:>18} {:>18}",
            "line", "length", "log_joint", "log_likelihood"
        )?;
        for (index, (score, sequence)) in scores.iter().zip(self.sequences).enumerate() {
            let (line, length) = (self.data.line(index, 0), sequence.len());
            writeln!(
                self.out,
                "{line:>8} {length:>8} {:>18.6} {:>18.6}",
                score.log_joint, score.log_likelihood
            )?;
        }
        let total: f64 = scores.iter().map(|score| score.log_likelihood).sum();
        let symbols = self.sequences.iter().flatten().flatten().count().max(1);
        let bits = (0.0 - total) / symbols as f64 / std::f64::consts::LN_2;
        Ok(writeln!(self.out, "log_likelihood {total:.6} in all, {bits:.4} bits a symbol")?)
    }

    fn path_json(&self, path: Option<&Path>) -> Value {
        let mut object = json!({
            "log_probability": path.map(|path| path.log_probability),
            "states": path.map(|path| &path.states),
        });
        if self.has_counter() {
            object["counters"] = json!(path.map(|path| &path.counters));
            object["start"] = json!(path.map(|path| path.start));
        }
        object
    }

    fn path_table(&mut self, sequence: usize, path: &Path) -> Result<()> {
        let start =
            path.start.map_or(String::new(), |start| format!(", start {}", self.state(start)));
        let line = self.data.line(sequence, 0);
        writeln!(self.out, "line {line}: log_probability {:.6}{start}", path.log_probability)?;
        let counter =
            |cell: String| if path.start.is_some() { format!(" {cell:>8}") } else { String::new() };
        writeln!(
            self.out,
            "{:>8} {:>12} {:>8}{}",
            "position",
            "observation",
            "state",
            counter("counter".into())
        )?;
        for (position, (&state, level)) in path.states.iter().zip(&path.counters).enumerate() {
            let (token, state) = (self.token(sequence, position), self.state(state));
            writeln!(
                self.out,
                "{position:>8} {token:>12} {state:>8}{}",
                counter(level.to_string())
            )?;
        }
        Ok(())
    }

    /// Says where a sequence with no path fails.
    fn no_path(&mut self, sequence: usize) -> Result<()> {
        if let Err(hpoca::Error::Impossible { failure, .. }) =
            self.evaluator.viterbi(&self.sequences[sequence])
        {
            writeln!(self.out, "line {}: no path: {failure}", self.data.line(sequence, 0))?;
        }
        Ok(())
    }

    pub fn decode(&mut self) -> Result<()> {
        for (sequence, path) in self.evaluator.viterbi_all(self.sequences)?.iter().enumerate() {
            match path {
                _ if self.shared.json => writeln!(self.out, "{}", self.path_json(path.as_ref()))?,
                Some(path) => self.path_table(sequence, path)?,
                None => self.no_path(sequence)?,
            }
        }
        Ok(())
    }

    pub fn rank(&mut self, count: usize) -> Result<()> {
        for (index, sequence) in self.sequences.iter().enumerate() {
            let paths = match self.evaluator.best_paths(sequence, count) {
                Err(hpoca::Error::Impossible { .. }) => Vec::new(),
                paths => paths.map_err(|error| self.data.locate(error.into(), index))?,
            };
            if self.shared.json {
                let mut object = self.path_json(paths.first());
                object["paths"] = paths.iter().map(|path| self.path_json(Some(path))).collect();
                writeln!(self.out, "{object}")?;
            } else if paths.is_empty() {
                self.no_path(index)?;
            } else {
                paths.iter().try_for_each(|path| self.path_table(index, path))?;
            }
        }
        Ok(())
    }

    pub fn posterior(&mut self) -> Result<()> {
        for (index, sequence) in self.sequences.iter().enumerate() {
            let locate = |error: hpoca::Error| self.data.locate(error.into(), index);
            let states = self.evaluator.state_posterior(sequence).map_err(locate)?;
            let states: Vec<Vec<f64>> =
                states.row_iter().map(|row| row.iter().copied().collect()).collect();
            let counters = self.evaluator.counter_posterior(sequence).map_err(locate)?;
            if self.shared.json {
                writeln!(
                    self.out,
                    "{}",
                    json!({"state_posterior": states, "counter_posterior": counters})
                )?;
                continue;
            }
            write!(
                self.out,
                "line {}\n{:>8} {:>12}",
                self.data.line(index, 0),
                "position",
                "observation"
            )?;
            for state in 0..self.model.states() {
                write!(self.out, " {:>9}", format!("state {}", self.state(state)))?;
            }
            writeln!(self.out, "{}", if self.has_counter() { "  mean counter" } else { "" })?;
            for (position, (states, counters)) in states.iter().zip(&counters).enumerate() {
                write!(self.out, "{position:>8} {:>12}", self.token(index, position))?;
                states
                    .iter()
                    .try_for_each(|probability| write!(self.out, " {probability:>9.4}"))?;
                if self.has_counter() {
                    let mean: f64 = counters.iter().enumerate().map(|(c, p)| c as f64 * p).sum();
                    write!(self.out, " {mean:>13.3}")?;
                }
                writeln!(self.out)?;
            }
        }
        Ok(())
    }

    pub fn plot(&mut self, line: Option<usize>) -> Result<()> {
        let is_wanted = |&index: &usize| line.is_none_or(|line| self.data.line(index, 0) == line);
        let index = (0..self.sequences.len())
            .find(is_wanted)
            .context("no sequence starts on that --line")?;
        let svg = self.evaluator.counter_svg(&self.sequences[index]);
        Ok(write!(self.out, "{}", svg.map_err(|error| self.data.locate(error.into(), index))?)?)
    }

    pub fn sample(&mut self, &Sampling { length, count, seed, .. }: &Sampling) -> Result<()> {
        let (format, emission) = (self.shared.format(), self.model.emission());
        anyhow::ensure!(
            !format.column || count <= 1,
            "--column holds one sequence; pass --count 1"
        );
        for sample in self.evaluator.sample(length, count, seed)? {
            let tokens: Vec<String> =
                sample.observations.iter().map(|o| emission.token(o)).collect();
            if self.shared.json {
                let mut object = self.path_json(Some(&sample.path));
                object["observations"] = json!(tokens);
                writeln!(self.out, "{object}")?;
            } else {
                writeln!(self.out, "{}", format.join(&tokens)?)?;
            }
        }
        Ok(())
    }
}
