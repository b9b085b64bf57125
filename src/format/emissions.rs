//! How emissions are recorded in a model file.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::rows::{Rows, to_matrix, to_rows};
use crate::model::words::words;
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

    /// The family as which a `poca`'s file is read, if it [is labels](Emission::is_labels). With the default,
    /// such a file is refused.
    fn from_labels(_labels: Labels) -> Option<Self> {
        None
    }
}

words! {
    /// The built-in families.
    Family {
        Categorical = "categorical",
        Poisson = "poisson",
        Gaussian = "gaussian",
    }
}

/// The record of any built-in family.
///
/// It is no tagged enum, because serde buffers the fields of one, and numbers do not survive that if any
/// crate in the program turns on serde_json's `arbitrary_precision`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an emission")]
pub struct Record {
    #[serde(rename = "type")]
    pub(super) family: Family,
    #[serde(skip_serializing_if = "Option::is_none")]
    alphabet: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    probabilities: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rates: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    means: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variances: Option<Vec<f64>>,
}

impl Record {
    fn empty(family: Family) -> Self {
        let (alphabet, probabilities, rates, means, variances) = Default::default();
        Record { family, alphabet, probabilities, rates, means, variances }
    }

    /// Checks that the record is of `family`, and has no field of another.
    fn check(&self, family: Family) -> Result<()> {
        if self.family != family {
            return Err(Error::invalid("emission.type", format!("expected {family}")));
        }
        let fields = [
            ("alphabet", Family::Categorical, self.alphabet.is_some()),
            ("probabilities", Family::Categorical, self.probabilities.is_some()),
            ("rates", Family::Poisson, self.rates.is_some()),
            ("means", Family::Gaussian, self.means.is_some()),
            ("variances", Family::Gaussian, self.variances.is_some()),
        ];
        match fields.into_iter().find(|&(_, owner, is_there)| is_there != (owner == family)) {
            Some((name, _, is_there)) => {
                let fault = if is_there { "unknown" } else { "missing" };
                Err(Error::invalid("emission", format!("{fault} field `{name}` for {family}")))
            }
            None => Ok(()),
        }
    }
}

impl Stored for Categorical {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let (alphabet, probabilities) =
            (Some(self.alphabet().names().to_vec()), Some(to_rows(&self.probabilities())));
        Some(Record { alphabet, probabilities, ..Record::empty(Family::Categorical) })
    }

    fn from_record(record: Record) -> Result<Self> {
        record.check(Family::Categorical)?;
        let (names, rows) = record.alphabet.zip(record.probabilities).unwrap_or_default();
        let probabilities = to_matrix("emission.probabilities", &rows, names.len())?;
        Categorical::new(Alphabet::new(names)?, &probabilities)
    }
}

impl Stored for Poisson {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        Some(Record { rates: Some(self.rates().to_vec()), ..Record::empty(Family::Poisson) })
    }

    fn from_record(record: Record) -> Result<Self> {
        record.check(Family::Poisson)?;
        Poisson::new(record.rates.unwrap_or_default())
    }
}

impl Stored for Gaussian {
    type Record = Record;

    fn to_record(&self) -> Option<Record> {
        let (means, variances) = (Some(self.means().to_vec()), Some(self.variances().to_vec()));
        Some(Record { means, variances, ..Record::empty(Family::Gaussian) })
    }

    fn from_record(record: Record) -> Result<Self> {
        record.check(Family::Gaussian)?;
        let (means, variances) = record.means.zip(record.variances).unwrap_or_default();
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
