//! Reading and writing model files.

use std::fs::File;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::emissions::{Family, Record, Stored};
use super::replace;
use super::schema::{Document, check_version};
use super::text::read_text;
use crate::{
    Categorical, CounterModel, Error, Gaussian, Hmm, Kind, Machine, Model, Poca, Poisson, Result,
    Tabular,
};

/// Model files. Every [`Tabular`] model, [`Queue`](crate::Queue) or [`Population`](crate::Population) with a [`Stored`] emission has these methods, and the crate's own
/// also implement `Serialize` and `Deserialize` with the same format and the same checks.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// assert_eq!(Hpoca::from_json(&model.to_json()?)?, model);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait ModelFile: Model<Emission: Stored> {
    /// The text of the model's file. Reading it back gives the same bits.
    ///
    /// # Errors
    /// Only if the record of an emission of your own cannot be written as JSON.
    fn to_json(&self) -> Result<String>;

    /// The model that the text of a file describes.
    ///
    /// # Errors
    /// If it is not a valid model of this type. The error names the place.
    fn from_json(text: &str) -> Result<Self>;

    /// Writes the model's file, whole or not at all. A symbolic link is followed.
    ///
    /// # Errors
    /// [`Error::Io`].
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(replace::replace(path.as_ref(), &(self.to_json()? + "\n"))?)
    }

    /// Finds out before a long fit whether [`save`](Self::save) could write there. It leaves no file.
    ///
    /// # Errors
    /// [`Error::Io`].
    fn check_writable(path: impl AsRef<Path>) -> Result<()> {
        Ok(replace::check(path.as_ref())?)
    }

    /// Reads a model's file.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`from_json`](Self::from_json).
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(File::open(path)?)?)
    }
}

impl<M: Tabular<Emission: Stored>> ModelFile for M {
    fn to_json(&self) -> Result<String> {
        to_json(&Document::new(self.machine()))
    }

    fn from_json(text: &str) -> Result<Self> {
        Self::from_machine(parse::<Document<_>>(text)?.into_model()?)
    }
}

pub(super) fn to_json(document: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(document).map_err(|error| Error::invalid("emission", error))
}

/// A model from a file whose kind and emission are not known beforehand, and whose observations are single symbols, Poisson counts or
/// measurements. A `Machine<Columns>` reads a file with any of the crate's families, and takes its observations as
/// [rows](crate::Columns).
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::AnyModel;
///
/// let text = Hmm::uniform(Poisson::new([2.0, 9.0])?)?.to_json()?;
/// assert!(matches!(AnyModel::from_json(&text)?, AnyModel::Poisson(_)));
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum AnyModel {
    /// Any kind whose states emit symbols.
    Categorical(Machine<Categorical>),
    /// Any kind whose states emit counts.
    Poisson(Machine<Poisson>),
    /// Any kind whose states emit measurements.
    Gaussian(Machine<Gaussian>),
    /// An automaton whose transitions read symbols.
    Poca(Poca),
}

impl AnyModel {
    /// The model that the text of a file describes.
    ///
    /// # Errors
    /// If it is not a valid model. The error names the place.
    pub fn from_json(text: &str) -> Result<Self> {
        let document = parse::<Document<Record>>(text)?;
        match (document.kind, document.emission.as_ref().map(|record| record.family)) {
            (Kind::Poca, _) => Poca::from_machine(document.into_model()?).map(AnyModel::Poca),
            (_, Some(Family::Poisson)) => document.into_model().map(AnyModel::Poisson),
            (_, Some(Family::Gaussian)) => document.into_model().map(AnyModel::Gaussian),
            (_, Some(Family::Categorical) | None) => {
                document.into_model().map(AnyModel::Categorical)
            }
            (_, Some(other)) => Err(Error::invalid(
                "emission.type",
                format!("{other} is read as a `Machine<Columns>`"),
            )),
        }
    }

    /// Reads a model's file.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(File::open(path)?)?)
    }
}

pub(super) fn parse<D: DeserializeOwned>(text: &str) -> Result<D> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = text.trim_start_matches('\u{feff}');
    // A later version's new fields must not hide the real cause.
    if let Ok(Versioned { version }) = serde_json::from_str(text) {
        check_version(version)?;
    }
    let mut json = serde_json::Deserializer::from_str(text);
    let document = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let is_top = matches!(&*error.path().to_string(), "." | "?");
        Error::invalid(
            if is_top { "model file".into() } else { error.path().to_string() },
            error.inner(),
        )
    })?;
    json.end().map_err(|error| Error::invalid("model file", error))?;
    Ok(document)
}

macro_rules! serde_as_file {
    ([$($generics:tt)*] $model:ty) => {
        impl<$($generics)*> Serialize for $model {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                Document::new(self.machine()).serialize(serializer)
            }
        }

        impl<'de, $($generics)*> Deserialize<'de> for $model {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let model = Document::deserialize(deserializer)?.into_model();
                model.and_then(Self::from_machine).map_err(serde::de::Error::custom)
            }
        }
    };
}

serde_as_file!([E: Stored] Machine<E>);
serde_as_file!([E: Stored] Hmm<E>);
serde_as_file!([E: Stored, const ZERO_FINAL: bool] CounterModel<E, ZERO_FINAL>);
serde_as_file!([] Poca);
