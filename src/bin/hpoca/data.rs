//! The data file, and errors that name its lines.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use hpoca::{
    Categorical, Error, Failure, Gaussian, Labels, Machine, Model, Poisson, Reader, Stored, Tokens,
};

use crate::arguments::{Shared, is_standard};

pub type Sequences<E> = Vec<Vec<Option<<E as hpoca::Emission>::Observation>>>;

/// An emission whose observations can be read from tokens and written as them.
pub trait Textual: Stored {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>>;

    fn token(&self, observation: &Self::Observation) -> String {
        match (self.alphabet(), Self::symbol(observation)) {
            (Some(alphabet), Some(symbol)) => alphabet.names()[symbol].clone(),
            _ => format!("{observation:?}"),
        }
    }
}

impl Textual for Categorical {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>> {
        tokens.symbols(self.alphabet())
    }
}

impl Textual for Labels {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>> {
        tokens.symbols(self.alphabet())
    }
}

impl Textual for Poisson {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>> {
        tokens.counts()
    }
}

impl Textual for Gaussian {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>> {
        tokens.numbers()
    }
}

/// A data file, or a batch of its lines.
pub struct Data {
    name: String,
    pub tokens: Tokens,
}

impl Data {
    fn open(path: &Path, shared: &Shared) -> Result<(String, Reader<Box<dyn Read>>)> {
        let (name, input): (String, Box<dyn Read>) = if is_standard(path) {
            ("standard input".into(), Box::new(io::stdin()))
        } else {
            let name = path.display().to_string();
            (name.clone(), Box::new(File::open(path).context(name)?))
        };
        Ok((name, shared.format().reader(input, shared.limits())))
    }

    pub fn whole(path: &Path, shared: &Shared) -> Result<Self> {
        let (name, reader) = Self::open(path, shared)?;
        Ok(Data { tokens: reader.all().context(name.clone())?, name })
    }

    pub fn batches(
        path: &Path,
        shared: &Shared,
    ) -> Result<impl Iterator<Item = Result<Self>> + use<>> {
        let (name, reader) = Self::open(path, shared)?;
        Ok(reader.map(move |tokens| {
            Ok(Data { tokens: tokens.context(name.clone())?, name: name.clone() })
        }))
    }

    /// Asks something of the tokens; an error names the file.
    pub fn with<T>(&self, ask: impl FnOnce(&Tokens) -> hpoca::Result<T>) -> Result<T> {
        ask(&self.tokens).context(self.name.clone())
    }

    pub fn sequences<E: Textual>(&self, model: &Machine<E>) -> Result<Sequences<E>> {
        self.with(|tokens| model.emission().read(tokens))
    }

    pub fn line(&self, sequence: usize, position: usize) -> usize {
        self.tokens.line(sequence, position).unwrap_or_default()
    }

    /// Rewords an error about a sequence, counted from `first`, as one about its line.
    pub fn locate(&self, error: anyhow::Error, first: usize) -> anyhow::Error {
        let Some(inner) = error.downcast_ref::<Error>() else {
            return error;
        };
        let (position, reason) = match inner {
            Error::Impossible { failure, .. } => {
                let position =
                    if let Failure::NoRunSurvives { position } = failure { *position } else { 0 };
                (position, format!("the sequence is impossible: {failure}"))
            }
            Error::Underflow { .. } => (0, "underflow in f64; use --backend scaled or log".into()),
            Error::Precision { .. } => {
                (0, "its outliers are too far out to be weighed against each other".into())
            }
            _ => return error,
        };
        match inner.sequence() {
            Some(sequence) => {
                anyhow!("{}: line {}: {reason}", self.name, self.line(first + sequence, position))
            }
            None => anyhow!("{}: {reason}", self.name),
        }
    }
}
