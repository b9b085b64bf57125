//! How emissions are recorded in a model file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::schema::{to_matrix, to_rows};
use crate::{Alphabet, Categorical, Emission, Error, Labels, Result};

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
}

impl Stored for Categorical {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let alphabet = self.alphabet().names().to_vec();
        Some(Record::Categorical { alphabet, probabilities: to_rows(&self.probabilities()) })
    }

    fn from_record(record: Record) -> Result<Self> {
        let Record::Categorical { alphabet, probabilities } = record;
        let probabilities = to_matrix("emission.probabilities", &probabilities, alphabet.len())?;
        Categorical::new(Alphabet::new(alphabet)?, &probabilities)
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
