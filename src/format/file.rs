//! Reading and writing model files.

use std::fs;
use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Stored;
use super::emissions::Record;
use super::schema::{Document, check_version};
use super::text::read_text;
use crate::{
    Categorical, CounterModel, Error, Gaussian, Hmm, Kind, Machine, Model, Poca, Poisson, Result,
};

/// Model files. Every [`Model`] with a [`Stored`] emission has these methods, and the crate's own
/// also implement `Serialize` and `Deserialize` with the same format and the same checks.
pub trait ModelFile: Model<Emission: Stored> {
    /// The text of the model's file. Reading it back gives the same bits.
    ///
    /// # Errors
    /// Only if the record of an emission of your own cannot be written as JSON.
    fn to_json(&self) -> Result<String> {
        let json = serde_json::to_string_pretty(&Document::new(self.machine()));
        json.map_err(|error| Error::invalid("emission", error))
    }

    /// The model that the text of a file describes.
    ///
    /// # Errors
    /// If it is not a valid model of this type. The error names the place.
    fn from_json(text: &str) -> Result<Self> {
        Self::from_machine(parse(text)?.into_model()?)
    }

    /// Writes the model's file, whole or not at all.
    ///
    /// # Errors
    /// [`Error::Io`].
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(replace(path.as_ref(), &(self.to_json()? + "\n"))?)
    }

    /// Reads a model's file.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`from_json`](Self::from_json).
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(fs::File::open(path)?)?)
    }
}

impl<M: Model<Emission: Stored>> ModelFile for M {}

/// A model from a file whose kind and emission are not known beforehand.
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
        let document = parse::<Record>(text)?;
        match (document.kind, &document.emission) {
            (Kind::Poca, _) => Poca::from_machine(document.into_model()?).map(AnyModel::Poca),
            (_, Some(Record::Poisson { .. })) => document.into_model().map(AnyModel::Poisson),
            (_, Some(Record::Gaussian { .. })) => document.into_model().map(AnyModel::Gaussian),
            _ => document.into_model().map(AnyModel::Categorical),
        }
    }

    /// Reads a model's file.
    ///
    /// # Errors
    /// [`Error::Io`], or as for [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_json(&read_text(fs::File::open(path)?)?)
    }
}

fn parse<R: DeserializeOwned>(text: &str) -> Result<Document<R>> {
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

/// Writes a new file beside the old and renames it, so that no reader sees half of one.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, text);
    }
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut new = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    if let Some(old) = old {
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(text.as_bytes())?;
    new.as_file().sync_all()?;
    new.persist(&path)?;
    Ok(())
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
