//! The commands that ask a model something, and how their answers are printed.

use std::io::Write;

use anyhow::Result;
use hpoca::{Evaluator, Kind, Machine, Model, Path, Scalar, Tabular};
use serde::Serialize;

use crate::arguments::Shared;
use crate::data::{Data, Head, Spoilt};
use crate::textual::{Sequence, Textual};

/// Some sequences of the data file, as observations.
pub struct Batch<E: Textual> {
    data: Data,
    /// Those that are not spoilt, and the place of each in the data.
    sequences: Vec<Sequence<E>>,
    places: Vec<usize>,
}

impl<E: Textual> Batch<E> {
    pub fn new(data: Data, model: &Machine<E>, spoilt: &Spoilt) -> Result<Self> {
        let kept = |(place, own): (usize, Result<_>)| {
            Some((place, own.inspect_err(|error| spoilt.add(error)).ok()?))
        };
        let mut all =
            (Vec::with_capacity(data.tokens.len()), Vec::with_capacity(data.tokens.len()));
        all.extend(data.each(model.emission())?.enumerate().filter_map(kept));
        let (places, sequences) = all;
        Ok(Batch { data, sequences, places })
    }

    fn head(&self, sequence: usize) -> Head<'_> {
        self.data.head(self.places[sequence])
    }

    /// A result about the sequences from number `first` on, with its error as one about a line.
    fn locate<T>(&self, first: usize, result: hpoca::Result<T>) -> Result<T> {
        result.map_err(|error| {
            self.data.locate(error, |own, position| (self.places[first + own], position))
        })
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
pub struct PathJson<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counters: Option<Option<&'a [usize]>>,
    pub log_probability: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observations: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<PathJson<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Option<usize>>,
    pub states: Option<&'a [usize]>,
}

#[derive(Serialize)]
struct Answer<'a, T> {
    #[serde(flatten)]
    head: Head<'a>,
    #[serde(flatten)]
    answer: T,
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
    pub spoilt: &'a Spoilt,
}

impl<E: Textual, S: Scalar> Report<'_, E, S> {
    fn has_counter(&self) -> bool {
        self.model.kind() != Kind::Hmm
    }

    fn state(&self, state: usize) -> String {
        self.model.state_names().map_or_else(|| state.to_string(), |names| names[state].clone())
    }

    fn answer(&mut self, head: Head, answer: impl Serialize) -> Result<()> {
        self.json(&Answer { head, answer })
    }

    pub fn json(&mut self, object: &impl Serialize) -> Result<()> {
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
                let id = batch.data.head(0).id.map_or("", |_| "  id");
                writeln!(self.out, "{a:>8} {b:>8} {c:>18} {d:>18}{id}")?;
            }
            for (index, (score, sequence)) in scores.iter().zip(&batch.sequences).enumerate() {
                let (head @ Head { line, id }, length) = (batch.head(index), sequence.len());
                let (joint, likelihood) = (score.log_joint, score.log_likelihood);
                if self.shared.json {
                    self.answer(head, ScoreJson { log_joint: joint, log_likelihood: likelihood })?;
                } else {
                    write!(self.out, "{line:>8} {length:>8} {joint:>18.6} {likelihood:>18.6}")?;
                    id.map_or(Ok(()), |id| write!(self.out, "  {id}"))?;
                    writeln!(self.out)?;
                }
                (total, symbols) =
                    (total + likelihood, symbols + sequence.iter().flatten().count());
            }
            self.out.flush()?;
        }
        // A total that lacked some sequences would mislead.
        if !self.shared.json && self.spoilt.count() == 0 {
            let bits = (0.0 - total) / symbols.max(1) as f64 / std::f64::consts::LN_2;
            writeln!(self.out, "log_likelihood {total:.6} in all, {bits:.4} bits a symbol")?;
        }
        Ok(())
    }

    pub fn path_json<'p>(&self, path: Option<&'p Path>) -> PathJson<'p> {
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
        let line = batch.head(sequence);
        writeln!(self.out, "{line}: log_probability {:.6}{start}", path.log_probability)?;
        let counter =
            |cell: String| if path.start.is_some() { format!(" {cell:>8}") } else { String::new() };
        let [a, b, c] = ["position", "observation", "state"];
        writeln!(self.out, "{a:>8} {b:>12} {c:>8}{}", counter("counter".into()))?;
        for (position, (&state, level)) in path.states.iter().zip(&path.counters).enumerate() {
            let (token, state) = (
                self.model.emission().shown(&batch.sequences[sequence][position]),
                self.state(state),
            );
            let counter = counter(level.to_string());
            writeln!(self.out, "{position:>8} {token:>12} {state:>8}{counter}")?;
        }
        Ok(())
    }

    /// Says where a sequence with no path fails.
    fn no_path(&mut self, batch: &Batch<E>, sequence: usize) -> Result<()> {
        match self.evaluator.viterbi(&batch.sequences[sequence]) {
            Err(hpoca::Error::Impossible { failure, .. }) => {
                Ok(writeln!(self.out, "{}: no path: {failure}", batch.head(sequence))?)
            }
            other => batch.locate(sequence, other).map(drop),
        }
    }

    pub fn decode(&mut self, batch: &Batch<E>) -> Result<()> {
        let paths = batch.locate(0, self.evaluator.viterbi_all(&batch.sequences))?;
        paths.iter().enumerate().try_for_each(|(sequence, path)| match path {
            _ if self.shared.json => {
                self.answer(batch.head(sequence), self.path_json(path.as_ref()))
            }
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
                self.answer(
                    batch.head(index),
                    PathJson { paths: all, ..self.path_json(paths.first()) },
                )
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
            true => self.answer(batch.head(index), posterior),
            false => self.posterior_table(batch, index, &posterior),
        })
    }

    fn posterior_table(
        &mut self,
        batch: &Batch<E>,
        index: usize,
        posterior: &Posterior,
    ) -> Result<()> {
        write!(self.out, "{}\n{:>8} {:>12}", batch.head(index), "position", "observation")?;
        for state in 0..self.model.states() {
            write!(self.out, " {:>9}", format!("state {}", self.state(state)))?;
        }
        writeln!(self.out, "{}", if self.has_counter() { "  mean counter" } else { "" })?;
        let rows = posterior.state_posterior.iter().zip(&posterior.counter_posterior);
        for (position, (states, counters)) in rows.enumerate() {
            write!(
                self.out,
                "{position:>8} {:>12}",
                self.model.emission().shown(&batch.sequences[index][position])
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
            let is_wanted = |&index: &usize| line.is_none_or(|line| batch.head(index).line == line);
            if let Some(index) = (0..batch.sequences.len()).find(is_wanted) {
                let svg =
                    batch.locate(index, self.evaluator.counter_svg(&batch.sequences[index]))?;
                return Ok(write!(self.out, "{svg}")?);
            }
        }
        anyhow::bail!("no sequence starts on that --line")
    }
}
