//! Observations as text.

use hpoca::{
    Categorical, Column, Columns, Emission, Gaussian, Labels, Poisson, Result, Stored, Tokens,
};

pub type Sequence<E> = Vec<Option<<E as Emission>::Observation>>;

/// An emission whose observations can be read from tokens and written as them.
pub trait Textual: Stored {
    /// Each sequence, or the token that spoils it.
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>>;

    /// The tokens of an observation.
    fn width(&self) -> usize {
        1
    }

    fn check_width(&self, given: usize) -> anyhow::Result<()> {
        let needed = self.width();
        anyhow::ensure!(
            needed == given,
            "the model observes {needed} of a table's columns, so --value must name that many"
        );
        Ok(())
    }

    fn cells(&self, observation: &Self::Observation) -> Vec<String> {
        vec![self.token(observation)]
    }

    /// All of them as one.
    fn token(&self, observation: &Self::Observation) -> String {
        match (self.alphabet(), Self::symbol(observation)) {
            (Some(alphabet), Some(symbol)) => alphabet.names()[symbol].clone(),
            _ => format!("{observation:?}"),
        }
    }

    /// The same for one that may be missing.
    fn shown(&self, observation: &Option<Self::Observation>) -> String {
        observation.as_ref().map_or_else(|| "?".into(), |value| self.token(value))
    }
}

impl Textual for Categorical {
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>> {
        tokens.symbols_of_each(self.alphabet())
    }
}

impl Textual for Labels {
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>> {
        tokens.symbols_of_each(self.alphabet())
    }
}

impl Textual for Poisson {
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>> {
        tokens.counts_of_each()
    }
}

impl Textual for Gaussian {
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>> {
        tokens.numbers_of_each()
    }
}

impl Textual for Columns {
    fn read(&self, tokens: &Tokens) -> Result<Vec<Result<Sequence<Self>>>> {
        tokens.rows_of_each(self)
    }

    fn width(&self) -> usize {
        self.width()
    }

    fn cells(&self, row: &Vec<f64>) -> Vec<String> {
        let cell = |(column, &cell): (&Column, &f64)| match column {
            _ if cell.is_nan() => "?".into(),
            Column::Categorical(family) => family.token(&(cell as usize)),
            Column::Gaussian(_) | Column::MultivariateGaussian(_) => format!("{cell:?}"),
            _ => cell.to_string(),
        };
        self.cells().into_iter().zip(row).map(cell).collect()
    }

    fn token(&self, row: &Vec<f64>) -> String {
        Textual::cells(self, row).join(",")
    }
}
