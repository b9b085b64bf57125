//! How emissions are recorded in a model file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::schema::{to_matrix, to_rows};
use crate::{Alphabet, Categorical, Emission, Error, Gaussian, Labels, Poisson, Result};

/// An emission that a model file can hold. Implement it to save models with a family of your own.
pub trait Stored: Emission {
    /// The value of the file's `emission` field.
    type Record: Serialize + DeserializeOwned;

    /// The record; `None` only for the [`Kind::Poca`](crate::Kind::Poca), which has no such field.
    fn to_record(&self) -> Option<Self::Record>;

    /// The emission of a record.
    ///
    /// # Errors
    /// If the record is not valid.
    fn from_record(record: Self::Record) -> Result<Self>;

    #[doc(hidden)]
    fn from_labels(_labels: Labels) -> Option<Self> {
        None
    }
}

/// The record of any built-in family.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
pub enum Record {
    Categorical { alphabet: Vec<String>, probabilities: Vec<Vec<f64>> },
    Poisson { rates: Vec<f64> },
    Gaussian { means: Vec<f64>, variances: Vec<f64> },
}

fn unexpected(family: &str) -> Error {
    Error::invalid("emission.type", format!("expected {family}"))
}

impl Stored for Categorical {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let alphabet = self.alphabet().names().to_vec();
        Some(Record::Categorical { alphabet, probabilities: to_rows(&self.probabilities()) })
    }

    fn from_record(record: Record) -> Result<Self> {
        let Record::Categorical { alphabet, probabilities } = record else {
            return Err(unexpected("categorical"));
        };
        let probabilities = to_matrix("emission.probabilities", &probabilities, alphabet.len())?;
        Categorical::new(Alphabet::new(alphabet)?, &probabilities)
    }
}

impl Stored for Poisson {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        Some(Record::Poisson { rates: self.rates().to_vec() })
    }

    fn from_record(record: Record) -> Result<Self> {
        let Record::Poisson { rates } = record else { return Err(unexpected("poisson")) };
        Poisson::new(rates)
    }
}

impl Stored for Gaussian {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        Some(Record::Gaussian {
            means: self.means().to_vec(),
            variances: self.variances().to_vec(),
        })
    }

    fn from_record(record: Record) -> Result<Self> {
        let Record::Gaussian { means, variances } = record else {
            return Err(unexpected("gaussian"));
        };
        Gaussian::new(means, variances)
    }
}

impl Stored for Labels {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        None
    }

    fn from_record(_: Record) -> Result<Self> {
        Err(Error::invalid("kind", "expected poca"))
    }

    fn from_labels(labels: Labels) -> Option<Self> {
        Some(labels)
    }
}
