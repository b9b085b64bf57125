//! A population's file.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::emissions::Stored;
use super::file::{ModelFile, parse, to_json};
use super::laws::{FormulasRecord, own_parameters};
use super::schema::{VERSION, check_version};
use crate::formula::Named;
use crate::model::words::words;
use crate::{Error, Formula, Model, Population, Result};

words! {
    /// The one kind that such a file has.
    PopulationKind {
        Population = "population",
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a population")]
struct Document<R> {
    version: u64,
    kind: PopulationKind,
    start: FormulasRecord,
    survival: Formula,
    offspring: Formula,
    newcomers: Formula,
    tolerance: Option<f64>,
    state_names: Option<Vec<String>>,
    /// Those that the emission has not.
    parameters: Named,
    emission: Option<R>,
}

impl<R> Document<R> {
    fn new<E: Stored<Record = R>>(population: &Population<E>) -> Self {
        let life = population.life.clone();
        Document {
            version: VERSION,
            kind: PopulationKind::Population,
            start: FormulasRecord::new(life.start.first()),
            survival: life.survival,
            offspring: life.offspring,
            newcomers: life.newcomers,
            tolerance: life.tolerance,
            state_names: population.state_names().map(Into::into),
            parameters: own_parameters(population),
            emission: population.emission().to_record(),
        }
    }

    fn into_model<E: Stored<Record = R>>(self) -> Result<Population<E>> {
        check_version(self.version)?;
        let emission = E::from_record(
            self.emission.ok_or_else(|| Error::invalid("emission", "it is missing"))?,
        )?;
        let builder = Population::builder(&self.start.into_counts("start")?)
            .survival(self.survival)
            .offspring(self.offspring)
            .newcomers(self.newcomers)
            .values(self.parameters.iter());
        let population = self
            .tolerance
            .into_iter()
            .fold(builder, |builder, own| builder.tolerance(own))
            .build(emission)?;
        own_parameters(&population).check_same(&self.parameters)?;
        self.state_names.map_or(Ok(population.clone()), |names| population.with_state_names(names))
    }
}

impl<E: Stored> ModelFile for Population<E> {
    fn to_json(&self) -> Result<String> {
        to_json(&Document::new(self))
    }

    fn from_json(text: &str) -> Result<Self> {
        parse::<Document<E::Record>>(text)?.into_model()
    }
}

impl<E: Stored> Serialize for Population<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Document::new(self).serialize(serializer)
    }
}

impl<'de, E: Stored> Deserialize<'de> for Population<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer)?.into_model().map_err(serde::de::Error::custom)
    }
}
