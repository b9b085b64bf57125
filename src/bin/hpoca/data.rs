//! The data file, and errors that name its lines.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use hpoca::{Error, Failure, Reader, Tokens};
use serde::Serialize;

use crate::arguments::is_standard;
use crate::note;
use crate::reading::Reading;
use crate::textual::{Sequence, Textual};

/// A data file that is being read.
pub struct Source {
    name: String,
    reader: Reader<Box<dyn Read>>,
}

impl Source {
    pub fn open(path: &Path, reading: &Reading, limits: hpoca::Limits) -> Result<Self> {
        let (name, input): (String, Box<dyn Read>) = if is_standard(path) {
            ("standard input".into(), Box::new(io::stdin()))
        } else {
            let name = path.display().to_string();
            (name.clone(), Box::new(File::open(path).context(name)?))
        };
        Ok(Source { name, reader: reading.reader(input, limits) })
    }

    pub fn live(self) -> Self {
        Source { reader: self.reader.live(), ..self }
    }

    pub fn whole(self) -> Result<Data> {
        Ok(Data { tokens: self.reader.all().context(self.name.clone())?, name: self.name })
    }

    pub fn batches(self) -> impl Iterator<Item = Result<Data>> {
        let Source { name, reader } = self;
        reader.map(move |tokens| {
            Ok(Data { tokens: tokens.context(name.clone())?, name: name.clone() })
        })
    }
}

/// A data file, or a batch of its lines.
pub struct Data {
    name: String,
    pub tokens: Tokens,
}

/// Which sequence an answer is for.
#[derive(Clone, Copy, Serialize)]
pub struct Head<'a> {
    pub line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<&'a str>,
}

impl std::fmt::Display for Head<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "line {}", self.line)?;
        self.id.map_or(Ok(()), |id| write!(f, " ({id})"))
    }
}

impl Data {
    /// Asks something of the tokens; an error names the file.
    pub fn with<T>(&self, ask: impl FnOnce(&Tokens) -> hpoca::Result<T>) -> Result<T> {
        ask(&self.tokens).context(self.name.clone())
    }

    /// Each sequence, or the token that spoils it.
    pub fn each<E: Textual>(
        &self,
        emission: &E,
    ) -> Result<impl Iterator<Item = Result<Sequence<E>>>> {
        emission.check_width(self.tokens.width())?;
        let each = self.with(|tokens| emission.read(tokens))?;
        Ok(each.into_iter().map(|own| own.with_context(|| self.name.clone())))
    }

    pub fn head(&self, sequence: usize) -> Head<'_> {
        Head {
            line: self.tokens.first_line(sequence).unwrap_or_default(),
            id: self.tokens.id(sequence),
        }
    }

    /// Rewords an error as one about a line. `place` gives the file's sequence and position from those that the error has.
    pub fn locate(
        &self,
        error: Error,
        place: impl Fn(usize, usize) -> (usize, usize),
    ) -> anyhow::Error {
        let (position, reason) = match &error {
            Error::Impossible { failure, .. } => {
                let position =
                    if let Failure::NoRunSurvives { position } = failure { *position } else { 0 };
                (position, format!("the sequence is impossible: {failure}"))
            }
            Error::Observation { position, value, .. } => {
                (*position, format!("the model has no observation {value}"))
            }
            Error::Underflow { .. } => (0, "underflow in f64; use --backend scaled or log".into()),
            Error::Precision { .. } => {
                (0, "its outliers are too far out to be weighed against each other".into())
            }
            _ => return error.into(),
        };
        let place = error.sequence().map(|sequence| place(sequence, position));
        match place.and_then(|(sequence, position)| self.tokens.line(sequence, position)) {
            Some(line) => anyhow!("{}: line {line}: {reason}", self.name),
            None => anyhow!("{}: {reason}", self.name),
        }
    }
}

/// Counts what had to be passed over, so that the rest is answered before the command fails.
#[derive(Default)]
pub struct Spoilt(Cell<usize>);

impl Spoilt {
    const MOST_SHOWN: usize = 100;

    pub fn add(&self, error: &anyhow::Error) {
        if self.0.replace(self.count() + 1) < Self::MOST_SHOWN {
            note(format_args!("error: {error:#}"));
        }
    }

    pub fn count(&self) -> usize {
        self.0.get()
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.count() == 0, "{} in all had to be passed over", self.count());
        Ok(())
    }
}
