//! How a [`Law`] is recorded in a model file.

use serde::{Deserialize, Serialize};

use super::emissions::Stored;
use crate::formula::Named;
use crate::law::Family;
use crate::{Error, Formula, Law, Result};

/// The record of a law.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a law")]
pub struct LawRecord {
    #[serde(rename = "law")]
    family: Family,
    /// In the order that its constructor has.
    arguments: Vec<Formula>,
    parameters: Named,
}

impl LawRecord {
    fn new<T>(law: &Law<T>) -> Option<Self> {
        let (family, parameters) = (law.first().family, law.named.clone());
        Some(LawRecord {
            family,
            arguments: law.first().arguments[..family.words().1.len()].into(),
            parameters,
        })
    }

    /// The law, if it is one of measurements just where it should be.
    fn into_law<T>(
        self,
        is_normal: bool,
        new: impl FnOnce(&[Formula]) -> Law<T>,
    ) -> Result<Law<T>> {
        if is_normal != (self.family == Family::Normal) {
            let reason = "a normal law is read as `Law<f64>`, and any other as `Law<u64>`";
            return Err(Error::invalid("emission.law", reason));
        }
        Error::check_size("emission.arguments", self.family.words().1.len(), self.arguments.len())?;
        let mut law = new(&self.arguments);
        law.named.adopt(&self.parameters);
        law.named.check_same(&self.parameters).map(|()| law)
    }
}

impl Stored for Law<f64> {
    type Record = LawRecord;

    fn to_record(&self) -> Option<LawRecord> {
        LawRecord::new(self)
    }

    fn from_record(record: LawRecord) -> Result<Self> {
        record.into_law(true, |arguments| Law::normal(&arguments[0], &arguments[1]))
    }
}

impl Stored for Law<u64> {
    type Record = LawRecord;

    fn to_record(&self) -> Option<LawRecord> {
        LawRecord::new(self)
    }

    fn from_record(record: LawRecord) -> Result<Self> {
        let family = record.family;
        record.into_law(false, |arguments| Law::of_counts(family, arguments))
    }
}
