//! The data file, and errors that name its lines.

use std::fs::File;
use std::io;

use anyhow::{Context, Result, anyhow};
use hpoca::{
    Categorical, Error, Failure, Gaussian, Labels, Machine, Model, Poisson, Stored, Tokens,
};

use crate::arguments::{Arguments, Command};

pub type Sequences<E> = Vec<Vec<Option<<E as hpoca::Emission>::Observation>>>;

/// An emission whose observations can be read from tokens and written as them.
pub trait Textual: Stored {
    fn read(&self, tokens: &Tokens) -> hpoca::Result<Sequences<Self>> {
        self.alphabet().map_or(Ok(Vec::new()), |alphabet| {
            let observations = |symbols: Vec<Option<usize>>| {
                symbols.into_iter().map(|symbol| symbol.and_then(Self::observation)).collect()
            };
            Ok(tokens.symbols(alphabet)?.into_iter().map(observations).collect())
        })
    }

    fn token(&self, observation: &Self::Observation) -> String {
        match (self.alphabet(), Self::symbol(observation)) {
            (Some(alphabet), Some(symbol)) => alphabet.names()[symbol].clone(),
            _ => format!("{observation:?}"),
        }
    }
}

impl Textual for Categorical {}

impl Textual for Labels {}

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

/// The command's data file, if it has one.
pub struct Data {
    name: String,
    tokens: Option<Tokens>,
}

impl Data {
    pub fn read(Arguments { command, shared }: &Arguments) -> Result<Self> {
        let Some(path) = command.paths().1 else {
            return Ok(Data { name: String::new(), tokens: None });
        };
        let is_piped = path.as_os_str() == "-";
        let name = if is_piped { "standard input".into() } else { path.display().to_string() };
        let read = || {
            let format = shared.format();
            let tokens =
                if is_piped { format.read(io::stdin()) } else { format.read(File::open(path)?) }?;
            if matches!(command, Command::Fit(_)) {
                tokens.check_for_training()?;
            }
            Ok::<Tokens, Error>(tokens)
        };
        Ok(Data { tokens: Some(read().context(name.clone())?), name })
    }

    /// Asks something of the tokens; an error names the file.
    pub fn with<T>(&self, ask: impl FnOnce(&Tokens) -> hpoca::Result<T>) -> Result<T> {
        let tokens = self.tokens.as_ref().context("no data was given")?;
        ask(tokens).context(self.name.clone())
    }

    pub fn sequences<E: Textual>(&self, model: &Machine<E>) -> Result<Sequences<E>> {
        if self.tokens.is_none() { Ok(Vec::new()) } else { self.with(|t| model.emission().read(t)) }
    }

    pub fn line(&self, sequence: usize, position: usize) -> usize {
        self.tokens.as_ref().and_then(|tokens| tokens.line(sequence, position)).unwrap_or_default()
    }

    /// Rewords an error about a sequence, counted from `first`, as one about its line.
    pub fn locate(&self, error: anyhow::Error, first: usize) -> anyhow::Error {
        let Some(inner) = error.downcast_ref::<Error>().filter(|_| self.tokens.is_some()) else {
            return error;
        };
        let (position, reason) = match inner {
            Error::Impossible { failure, .. } => {
                let position =
                    if let Failure::NoRunSurvives { position } = failure { *position } else { 0 };
                (position, format!("the sequence is impossible: {failure}"))
            }
            Error::Underflow { .. } => (0, "underflow in f64; use --backend scaled or log".into()),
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
