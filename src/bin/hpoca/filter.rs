//! The `filter` command.

use std::collections::HashMap;
use std::io::Write;

use anyhow::{Result, ensure};
use hpoca::{Belief, Error, Filter, Kind, Machine, Model, Scalar, Tabular};
use serde::Serialize;

use crate::arguments::{Following, Shared};
use crate::data::{Head, Source, Spoilt};
use crate::reading::Reading;
use crate::textual::Textual;

/// About the least that a filter takes.
const STREAM_BYTES: usize = 2048;

/// A belief as it is printed. An HMM's has no counter.
#[derive(Serialize)]
struct Shown {
    states: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counters: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_counter: Option<f64>,
    /// From 5% to 95%.
    #[serde(skip)]
    band: [usize; 2],
}

impl Shown {
    fn new(belief: Belief, has_counter: bool) -> Self {
        let (mean, band) =
            (belief.mean_counter(), [0.05, 0.95].map(|p| belief.counter_quantile(p)));
        let Belief { states, counters, .. } = belief;
        Shown {
            states,
            counters: has_counter.then_some(counters),
            mean_counter: has_counter.then_some(mean),
            band,
        }
    }

    fn write(&self, out: &mut dyn Write) -> std::io::Result<()> {
        write!(out, "states")?;
        self.states.iter().try_for_each(|probability| write!(out, " {probability:.4}"))?;
        let [low, high] = self.band;
        self.mean_counter
            .map_or(Ok(()), |mean| write!(out, ", counter {mean:.3} ({low} to {high})"))
    }
}

#[derive(Serialize)]
struct Ahead {
    steps: usize,
    #[serde(flatten)]
    belief: Shown,
    survival: f64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    symbols: Vec<f64>,
}

#[derive(Serialize)]
struct Step<'a> {
    #[serde(flatten)]
    head: Head<'a>,
    position: usize,
    log_probability: f64,
    #[serde(flatten)]
    belief: Shown,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forecasts: Vec<Ahead>,
}

impl Step<'_> {
    fn write(&self, token: &str, out: &mut dyn Write) -> std::io::Result<()> {
        self.head.id.map_or(Ok(()), |id| write!(out, "{id} "))?;
        write!(out, "{} {token}: ", self.position)?;
        self.belief.write(out)?;
        self.forecasts.iter().try_for_each(|ahead| {
            write!(out, "; in {}: ", ahead.steps).and_then(|()| ahead.belief.write(out))
        })
    }
}

/// Each id of a table is a stream, and so is each record. An observation that cannot be taken in is passed over as a gap.
pub fn run<E: Textual, S: Scalar>(
    (following, shared): (&Following, &Shared),
    model: &Machine<E>,
    spoilt: &Spoilt,
    out: &mut dyn Write,
) -> Result<()> {
    let (start, has_counter) =
        (Filter::<E, S>::new(model)?.limits(shared.limits()), model.kind() != Kind::Hmm);
    let mut reading: Reading = shared.reading.clone();
    reading.column = !reading.has_records() && reading.id.is_none();
    let (mut filters, mut record) = (HashMap::<String, Filter<E, S>>::new(), 0);
    for data in Source::open(&following.data, &reading, shared.limits())?.live().batches() {
        let data = data?;
        for (at, step) in data.each(model.emission())?.enumerate() {
            let Head { line: first, id } = data.head(at);
            if reading.has_records() && std::mem::replace(&mut record, first) != first {
                filters.clear();
            }
            let most = shared.limits().memory / STREAM_BYTES;
            ensure!(
                filters.len() <= most,
                "{most} ids are over the memory limit; raise --memory-limit"
            );
            let filter =
                filters.entry(id.unwrap_or_default().into()).or_insert_with(|| start.clone());
            let locate = |error: Error| data.locate(error, |_, _| (at, 0));
            let mut seen =
                step.inspect_err(|error| spoilt.add(error)).ok().and_then(|mut own| own.pop()?);
            match filter.push(seen.clone()) {
                Err(error @ (Error::Impossible { .. } | Error::Observation { .. }))
                    if seen.take().is_some() =>
                {
                    spoilt.add(&locate(error));
                    filter.push(None)
                }
                pushed => pushed,
            }
            .map_err(locate)?;
            let ahead = |steps: &std::num::NonZeroUsize| {
                let own = filter.forecast(steps.get())?;
                let symbols = if shared.json { own.symbols()? } else { Vec::new() };
                Ok(Ahead {
                    steps: steps.get(),
                    survival: own.survival,
                    symbols,
                    belief: Shown::new(own.belief, has_counter),
                })
            };
            let step = Step {
                head: Head { line: data.tokens.line(at, 0).unwrap_or(first), id },
                position: filter.steps() - 1,
                log_probability: filter.log_probability(),
                belief: Shown::new(filter.belief(), has_counter),
                forecasts: following
                    .forecast
                    .iter()
                    .map(ahead)
                    .collect::<hpoca::Result<_>>()
                    .map_err(locate)?,
            };
            match shared.json {
                true => serde_json::to_writer(&mut *out, &step).map_err(std::io::Error::from)?,
                false => step.write(&model.emission().shown(&seen), out)?,
            }
            writeln!(out)?;
        }
        out.flush()?;
    }
    Ok(())
}
