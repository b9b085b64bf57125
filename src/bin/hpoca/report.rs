//! The commands that ask a model something, and how their answers are printed.

use std::io::Write;

use anyhow::Result;
use hpoca::{Evaluator, Kind, Machine, Model, Path, Scalar, Tabular};
use serde::Serialize;

use crate::arguments::{Sampling, Shared};
use crate::data::{Data, Sequences, Textual};

/// Some lines of the data file, as observations.
pub struct Batch<E: Textual> {
    data: Data,
    sequences: Sequences<E>,
}

impl<E: Textual> Batch<E> {
    pub fn new(data: Data, model: &Machine<E>) -> Result<Self> {
        Ok(Batch { sequences: data.sequences(model)?, data })
    }

    /// A result about the sequences from number `first` on, with its error as one about a line.
    fn locate<T>(&self, first: usize, result: hpoca::Result<T>) -> Result<T> {
        result.map_err(|error| self.data.locate(error.into(), first))
    }

    /// Hands `ask`'s answer for each sequence to `print`, in order. The longest is asked first, so that
    /// work past the limits is refused before any is done.
    fn for_each<T>(
        &self,
        ask: impl Fn(&[Option<E::Observation>]) -> hpoca::Result<T>,
        mut print: impl FnMut(usize, T) -> Result<()>,
    ) -> Result<()> {
        let indices = 0..self.sequences.len();
        let answer = |index: usize| self.locate(index, ask(&self.sequences[index]));
        let longest = indices.clone().rev().max_by_key(|&index| self.sequences[index].len());
        let mut known =
            longest.map(|index| answer(index).map(|found| (index, found))).transpose()?;
        for index in indices {
            let known = known.take_if(|(longest, _)| *longest == index);
            print(index, known.map_or_else(|| answer(index), |(_, found)| Ok(found))?)?;
        }
        Ok(())
    }
}

/// A path, or the lack of one, in JSON. An HMM's has no `counters` or `start`.
#[derive(Serialize)]
struct PathJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<Option<&'a [usize]>>,
    log_probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observations: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    paths: Option<Vec<PathJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start: Option<Option<usize>>,
    states: Option<&'a [usize]>,
}

#[derive(Serialize)]
struct ScoreJson {
    log_joint: f64,
    log_likelihood: f64,
}

#[derive(Serialize)]
struct Posterior {
    counter_posterior: Vec<Vec<f64>>,
    state_posterior: Vec<Vec<f64>>,
}

pub struct Report<'a, E: Textual, S> {
    pub out: &'a mut dyn Write,
    pub shared: &'a Shared,
    pub model: &'a Machine<E>,
    pub evaluator: Evaluator<'a, E, S>,
}

impl<E: Textual, S: Scalar> Report<'_, E, S> {
    fn has_counter(&self) -> bool {
        self.model.kind() != Kind::Hmm
    }

    fn state(&self, state: usize) -> String {
        self.model.state_names().map_or_else(|| state.to_string(), |names| names[state].clone())
    }

    fn token(&self, observation: &Option<E::Observation>) -> String {
        observation.as_ref().map_or_else(|| "?".into(), |value| self.model.emission().token(value))
    }

    fn json(&mut self, object: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.out, object).map_err(std::io::Error::from)?;
        Ok(writeln!(self.out)?)
    }

    pub fn score(&mut self, batches: impl Iterator<Item = Result<Batch<E>>>) -> Result<()> {
        let (mut total, mut symbols) = (0.0, 0);
        for (number, batch) in batches.enumerate() {
            let batch = batch?;
            let scores = batch.locate(0, self.evaluator.score_all(&batch.sequences))?;
            if number == 0 && !self.shared.json {
                let [a, b, c, d] = ["line", "length", "log_joint", "log_likelihood"];
                writeln!(self.out, "{a:>8} {b:>8} {c:>18} {d:>18}")?;
            }
            for (index, (score, sequence)) in scores.iter().zip(&batch.sequences).enumerate() {
                let (line, length) = (batch.data.line(index, 0), sequence.len());
                let (joint, likelihood) = (score.log_joint, score.log_likelihood);
                if self.shared.json {
                    self.json(&ScoreJson { log_joint: joint, log_likelihood: likelihood })?;
                } else {
                    writeln!(self.out, "{line:>8} {length:>8} {joint:>18.6} {likelihood:>18.6}")?;
                }
                (total, symbols) =
                    (total + likelihood, symbols + sequence.iter().flatten().count());
            }
            self.out.flush()?;
        }
        if !self.shared.json {
            let bits = (0.0 - total) / symbols.max(1) as f64 / std::f64::consts::LN_2;
            writeln!(self.out, "log_likelihood {total:.6} in all, {bits:.4} bits a symbol")?;
        }
        Ok(())
    }

    fn path_json<'p>(&self, path: Option<&'p Path>) -> PathJson<'p> {
        PathJson {
            counters: self.has_counter().then(|| path.map(|path| &path.counters[..])),
            log_probability: path.map(|path| path.log_probability),
            observations: None,
            paths: None,
            start: self.has_counter().then(|| path.and_then(|path| path.start)),
            states: path.map(|path| &path.states[..]),
        }
    }

    fn path_table(&mut self, batch: &Batch<E>, sequence: usize, path: &Path) -> Result<()> {
        let start =
            path.start.map_or(String::new(), |start| format!(", start {}", self.state(start)));
        let line = batch.data.line(sequence, 0);
        writeln!(self.out, "line {line}: log_probability {:.6}{start}", path.log_probability)?;
        let counter =
            |cell: String| if path.start.is_some() { format!(" {cell:>8}") } else { String::new() };
        let [a, b, c] = ["position", "observation", "state"];
        writeln!(self.out, "{a:>8} {b:>12} {c:>8}{}", counter("counter".into()))?;
        for (position, (&state, level)) in path.states.iter().zip(&path.counters).enumerate() {
            let (token, state) =
                (self.token(&batch.sequences[sequence][position]), self.state(state));
            let counter = counter(level.to_string());
            writeln!(self.out, "{position:>8} {token:>12} {state:>8}{counter}")?;
        }
        Ok(())
    }

    /// Says where a sequence with no path fails.
    fn no_path(&mut self, batch: &Batch<E>, sequence: usize) -> Result<()> {
        match self.evaluator.viterbi(&batch.sequences[sequence]) {
            Err(hpoca::Error::Impossible { failure, .. }) => {
                Ok(writeln!(self.out, "line {}: no path: {failure}", batch.data.line(sequence, 0))?)
            }
            other => batch.locate(sequence, other).map(drop),
        }
    }

    pub fn decode(&mut self, batch: &Batch<E>) -> Result<()> {
        let paths = batch.locate(0, self.evaluator.viterbi_all(&batch.sequences))?;
        paths.iter().enumerate().try_for_each(|(sequence, path)| match path {
            _ if self.shared.json => self.json(&self.path_json(path.as_ref())),
            Some(path) => self.path_table(batch, sequence, path),
            None => self.no_path(batch, sequence),
        })
    }

    pub fn rank(&mut self, batch: &Batch<E>, count: usize) -> Result<()> {
        let evaluator = self.evaluator.clone();
        let ask = |sequence: &[_]| match evaluator.best_paths(sequence, count) {
            Err(hpoca::Error::Impossible { .. }) => Ok(Vec::new()),
            paths => paths,
        };
        batch.for_each(ask, |index, paths| {
            if self.shared.json {
                let all = Some(paths.iter().map(|path| self.path_json(Some(path))).collect());
                self.json(&PathJson { paths: all, ..self.path_json(paths.first()) })
            } else if paths.is_empty() {
                self.no_path(batch, index)
            } else {
                paths.iter().try_for_each(|path| self.path_table(batch, index, path))
            }
        })
    }

    pub fn posterior(&mut self, batch: &Batch<E>) -> Result<()> {
        let (evaluator, has_counter) = (self.evaluator.clone(), self.has_counter());
        let ask = |sequence: &[_]| {
            // The counters are the larger job, so a refusal comes first.
            let counters =
                has_counter.then(|| evaluator.counter_posterior(sequence)).transpose()?;
            let states = evaluator.state_posterior(sequence)?;
            Ok(Posterior {
                counter_posterior: counters.unwrap_or_else(|| vec![vec![1.0]; sequence.len()]),
                state_posterior: states
                    .row_iter()
                    .map(|row| row.iter().copied().collect())
                    .collect(),
            })
        };
        batch.for_each(ask, |index, posterior| match self.shared.json {
            true => self.json(&posterior),
            false => self.posterior_table(batch, index, &posterior),
        })
    }

    fn posterior_table(
        &mut self,
        batch: &Batch<E>,
        index: usize,
        posterior: &Posterior,
    ) -> Result<()> {
        let line = batch.data.line(index, 0);
        write!(self.out, "line {line}\n{:>8} {:>12}", "position", "observation")?;
        for state in 0..self.model.states() {
            write!(self.out, " {:>9}", format!("state {}", self.state(state)))?;
        }
        writeln!(self.out, "{}", if self.has_counter() { "  mean counter" } else { "" })?;
        let rows = posterior.state_posterior.iter().zip(&posterior.counter_posterior);
        for (position, (states, counters)) in rows.enumerate() {
            write!(
                self.out,
                "{position:>8} {:>12}",
                self.token(&batch.sequences[index][position])
            )?;
            states.iter().try_for_each(|probability| write!(self.out, " {probability:>9.4}"))?;
            if self.has_counter() {
                let mean: f64 = counters.iter().enumerate().map(|(c, p)| c as f64 * p).sum();
                write!(self.out, " {mean:>13.3}")?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    pub fn plot(
        &mut self,
        batches: impl Iterator<Item = Result<Batch<E>>>,
        line: Option<usize>,
    ) -> Result<()> {
        for batch in batches {
            let batch = batch?;
            let is_wanted =
                |&index: &usize| line.is_none_or(|line| batch.data.line(index, 0) == line);
            if let Some(index) = (0..batch.sequences.len()).find(is_wanted) {
                let svg =
                    batch.locate(index, self.evaluator.counter_svg(&batch.sequences[index]))?;
                return Ok(write!(self.out, "{svg}")?);
            }
        }
        anyhow::bail!("no sequence starts on that --line")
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
                let observations = Some(tokens);
                self.json(&PathJson { observations, ..self.path_json(Some(&sample.path)) })?;
            } else {
                writeln!(self.out, "{}", format.join(&tokens)?)?;
            }
        }
        Ok(())
    }
}
