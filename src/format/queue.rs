//! A queue's file.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::emissions::Stored;
use super::file::{ModelFile, parse, to_json};
use super::laws::own_parameters;
use super::schema::{VERSION, check_version};
use crate::formula::Named;
use crate::model::words::words;
use crate::{Error, Formula, Model, Queue, Result};

words! {
    /// The one kind that such a file has.
    QueueKind {
        Queue = "queue",
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a queue")]
struct Document<R> {
    version: u64,
    kind: QueueKind,
    servers: usize,
    capacity: Option<usize>,
    arrival: Formula,
    service: Formula,
    interval: Option<Formula>,
    /// The least and the greatest length.
    start: [usize; 2],
    /// The chance of starting in each regime.
    initial: Vec<f64>,
    switches: Vec<Switch>,
    #[serde(rename = "final")]
    finals: Vec<usize>,
    state_names: Option<Vec<String>>,
    /// Those that the emission has not.
    parameters: Named,
    emission: Option<R>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Switch {
    from: usize,
    to: usize,
    rate: Formula,
}

impl<R> Document<R> {
    fn new<E: Stored<Record = R>>(queue: &Queue<E>) -> Self {
        let line = queue.line.clone();
        Document {
            version: VERSION,
            kind: QueueKind::Queue,
            servers: line.servers,
            capacity: queue.capacity(),
            arrival: line.arrival,
            service: line.service,
            interval: line.interval,
            start: [*line.start.start(), *line.start.end()],
            initial: queue.process().row(0).into(),
            switches: line
                .switches
                .into_iter()
                .map(|(from, to, rate)| Switch { from, to, rate })
                .collect(),
            finals: queue.finals(),
            state_names: queue.state_names().map(Into::into),
            parameters: own_parameters(queue),
            emission: queue.emission().to_record(),
        }
    }

    fn into_model<E: Stored<Record = R>>(self) -> Result<Queue<E>> {
        check_version(self.version)?;
        let emission = E::from_record(
            self.emission.ok_or_else(|| Error::invalid("emission", "it is missing"))?,
        )?;
        let builder = Queue::builder(self.arrival, self.service)
            .servers(self.servers)
            .capacity(self.capacity)
            .regimes(self.initial.len())
            .start(self.start[0]..=self.start[1])
            .values(self.parameters.iter());
        let builder = self.interval.into_iter().fold(builder, |builder, own| builder.interval(own));
        let builder = self
            .switches
            .into_iter()
            .fold(builder, |all, own| all.switch(own.from, own.to, own.rate));
        let queue = builder.build(emission)?.with_finals(&self.finals)?;
        own_parameters(&queue).check_same(&self.parameters)?;
        let values = [&self.initial, queue.emission().table()].concat();
        let queue = queue.with_process(queue.process().with_values(&values, queue.emission())?)?;
        self.state_names.map_or(Ok(queue.clone()), |names| queue.with_state_names(names))
    }
}

impl<E: Stored> ModelFile for Queue<E> {
    fn to_json(&self) -> Result<String> {
        to_json(&Document::new(self))
    }

    fn from_json(text: &str) -> Result<Self> {
        parse::<Document<E::Record>>(text)?.into_model()
    }
}

impl<E: Stored> Serialize for Queue<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Document::new(self).serialize(serializer)
    }
}

impl<'de, E: Stored> Deserialize<'de> for Queue<E> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Document::deserialize(deserializer)?.into_model().map_err(serde::de::Error::custom)
    }
}
