//! How a [`Law`] is recorded in a model file.

use serde::{Deserialize, Serialize};

use super::emissions::Stored;
use crate::emission::Formulas;
use crate::formula::Named;
use crate::law::Family;
use crate::{Emission, Error, Formula, Law, Model, Result};

/// The record of a law whose values are elsewhere.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a law")]
pub(super) struct FormulasRecord {
    #[serde(rename = "law")]
    family: Family,
    /// In the order that its constructor has.
    arguments: Vec<Formula>,
}

/// The record of a law of one number.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a law")]
pub struct LawRecord {
    #[serde(rename = "law")]
    family: Family,
    arguments: Vec<Formula>,
    parameters: Named,
}

/// The record of a law of several readings.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a law of several readings")]
pub struct ReadingsRecord {
    readings: Vec<FormulasRecord>,
    parameters: Named,
}

impl FormulasRecord {
    pub fn new(Formulas { family, arguments }: &Formulas) -> Self {
        FormulasRecord { family: *family, arguments: arguments[..family.words().1.len()].into() }
    }

    /// Checks that it is a law of measurements just where it should be.
    fn check(&self, place: &str, is_normal: bool) -> Result<()> {
        if is_normal != (self.family == Family::Normal) {
            let reason = "a normal law is read as `Law<f64>`, and any other as `Law<u64>`";
            return Err(Error::invalid(format!("{place}.law"), reason));
        }
        Error::check_size(
            format_args!("{place}.arguments"),
            self.family.words().1.len(),
            self.arguments.len(),
        )
    }

    pub fn into_counts(self, place: &str) -> Result<Law<u64>> {
        self.check(place, false).map(|()| Law::of_counts(self.family, &self.arguments))
    }
}

impl LawRecord {
    fn new<T>(law: &Law<T>) -> Option<Self> {
        let FormulasRecord { family, arguments } = FormulasRecord::new(law.first());
        Some(LawRecord { family, arguments, parameters: law.named.clone() })
    }
}

fn with_values<T>(mut law: Law<T>, parameters: &Named) -> Result<Law<T>> {
    law.named.adopt(parameters);
    law.named.check_same(parameters).map(|()| law)
}

/// A model's named parameters that its emission's record does not hold.
pub(super) fn own_parameters(model: &impl Model) -> Named {
    let is_own =
        |name: &str| model.emission().law().is_none_or(|law| law.named.find(name).is_none());
    model.process().named.only(is_own)
}

impl Stored for Law<f64> {
    type Record = LawRecord;

    fn to_record(&self) -> Option<LawRecord> {
        LawRecord::new(self)
    }

    fn from_record(LawRecord { family, arguments, parameters }: LawRecord) -> Result<Self> {
        let record = FormulasRecord { family, arguments };
        record.check("emission", true)?;
        with_values(Law::normal(&record.arguments[0], &record.arguments[1]), &parameters)
    }
}

impl Stored for Law<u64> {
    type Record = LawRecord;

    fn to_record(&self) -> Option<LawRecord> {
        LawRecord::new(self)
    }

    fn from_record(LawRecord { family, arguments, parameters }: LawRecord) -> Result<Self> {
        with_values(FormulasRecord { family, arguments }.into_counts("emission")?, &parameters)
    }
}

impl Stored for Law<Vec<Option<u64>>> {
    type Record = ReadingsRecord;

    fn to_record(&self) -> Option<ReadingsRecord> {
        let readings = self.readings.0.iter().map(FormulasRecord::new).collect();
        Some(ReadingsRecord { readings, parameters: self.named.clone() })
    }

    fn from_record(ReadingsRecord { readings, parameters }: ReadingsRecord) -> Result<Self> {
        let one = |(at, record): (usize, FormulasRecord)| {
            record.into_counts(&format!("emission.readings[{at}]"))
        };
        with_values(
            Law::readings(readings.into_iter().enumerate().map(one).collect::<Result<Vec<_>>>()?),
            &parameters,
        )
    }
}
