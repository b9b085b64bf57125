//! A queue in continuous time.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

use super::dynamics::Dynamics;
use super::general::Model;
use super::process::Process;
use super::structure::Structure;
use super::terms::{Starts, Steps};
use super::words::{Configuration, Parameter};
use crate::{Emission, Error, Formula, Law, Result};

/// The most regimes, and the highest length that a queue may start with.
const MOST: usize = 2047;

/// Clients arrive at random, wait for one of some servers, and leave when served. The counter is the number in the
/// system, those in service included, and the state is a hidden *regime*. Each observation is made at the end of an
/// interval, in which any number may come and go.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Formula, Law, Queue};
///
/// // Three servers and room for twelve. Each minute a sensor counts the clients, and misses some.
/// let template = Queue::builder(Formula::positive("arrival"), Formula::positive("service"))
///     .servers(3)
///     .capacity(12)
///     .build(Law::binomial(Formula::counter(), 0.8))?;
/// let days = template.with_named([("arrival", 1.2), ("service", 0.5)])?.sample(500, 4, 0)?;
///
/// let queue = Fit::new().fit(&template, &days)?.model;
/// assert!((queue.named("arrival").unwrap() - 1.2).abs() < 0.2);
/// println!("{}", Fit::new().estimates(&queue, &days)?);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Queue<E = Law> {
    pub(crate) line: Line,
    process: Process<E>,
}

/// The description of a [`Queue`].
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct QueueBuilder<E = Law> {
    line: Line,
    capacity: Option<usize>,
    values: Vec<(String, f64)>,
    emission: PhantomData<fn() -> E>,
}

/// All of a queue's dynamics but its capacity.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line {
    pub arrival: Formula,
    pub service: Formula,
    pub servers: usize,
    pub interval: Option<Formula>,
    pub regimes: usize,
    /// From one regime to another, at a rate.
    pub switches: Vec<(usize, usize, Formula)>,
    pub start: RangeInclusive<usize>,
}

impl<E: Emission> Queue<E> {
    /// Begins a queue with the rate of arrivals, and that at which one busy server finishes. Each is a number or a
    /// [`Formula`]. As yet it has one server and no capacity, starts empty, and is seen once in each unit of time.
    pub fn builder(arrival: impl Into<Formula>, service: impl Into<Formula>) -> QueueBuilder<E> {
        let (arrival, service) = (arrival.into(), service.into());
        let line = Line {
            arrival,
            service,
            servers: 1,
            interval: None,
            regimes: 1,
            switches: Vec::new(),
            start: 0..=0,
        };
        QueueBuilder { line, capacity: None, values: Vec::new(), emission: PhantomData }
    }

    /// The number of servers.
    pub fn servers(&self) -> usize {
        self.line.servers
    }
}

impl<E: Emission> QueueBuilder<E> {
    /// The number of servers.
    pub fn servers(mut self, servers: usize) -> Self {
        self.line.servers = servers;
        self
    }

    /// The most clients in the system. One who finds it full is lost.
    pub fn capacity(self, capacity: impl Into<Option<usize>>) -> Self {
        QueueBuilder { capacity: capacity.into(), ..self }
    }

    /// The time that leads up to each observation, in the unit of the rates. For uneven intervals it is a
    /// [`Formula::input`]. It may be 0.
    pub fn interval(mut self, interval: impl Into<Formula>) -> Self {
        self.line.interval = Some(interval.into());
        self
    }

    /// The number of hidden regimes, in which rates can differ through [`Formula::by_state`]. The chance of starting in
    /// each is learnt, as a [`Parameter::Initial`].
    pub fn regimes(mut self, regimes: usize) -> Self {
        self.line.regimes = regimes;
        self
    }

    /// Adds a rate at which one regime turns into another.
    pub fn switch(mut self, from: usize, to: usize, rate: impl Into<Formula>) -> Self {
        self.line.switches.push((from, to, rate.into()));
        self
    }

    /// The lengths that it may have when the first interval begins, each as likely as any other.
    pub fn start(mut self, lengths: RangeInclusive<usize>) -> Self {
        self.line.start = lengths;
        self
    }

    /// Gives some named parameters other values than those that they start at.
    pub fn values<'n>(mut self, values: impl IntoIterator<Item = (&'n str, f64)>) -> Self {
        self.values.extend(values.into_iter().map(|(name, value)| (name.into(), value)));
        self
    }

    /// The queue, seen through a [`Law`] of its length and its regime. Any other family needs a distribution for each
    /// length from 0 on, and its last one serves for all greater lengths.
    ///
    /// # Errors
    /// If it has no server or regime, a switch or a formula names a regime that does not exist, the start is empty or
    /// past the capacity, or a rate is negative.
    pub fn build(self, emission: E) -> Result<Queue<E>> {
        let Line { servers, regimes, ref switches, ref start, .. } = self.line;
        if servers == 0 || !(1..=MOST).contains(&regimes) {
            return Err(Error::invalid(
                "the queue",
                format!("it needs a server, and from 1 to {MOST} regimes"),
            ));
        }
        if let Some((from, to, _)) =
            switches.iter().find(|own| own.0 == own.1 || own.0.max(own.1) >= regimes)
        {
            let reason = format!("it must join two of the queue's {regimes} `regimes`");
            return Err(Error::invalid(format!("the switch from {from} to {to}"), reason));
        }
        if start.is_empty() || *start.end() > MOST {
            return Err(Error::invalid(
                "start",
                format!("it needs some lengths, and none over {MOST}"),
            ));
        }
        let lengths = emission.law().is_none().then(|| emission.states());
        let dynamics = Waiting { line: self.line.clone(), capacity: self.capacity, lengths };
        let values: Vec<_> = self.values.iter().map(|(name, value)| (&**name, *value)).collect();
        let process = Process::with_even_start(dynamics, &values, emission)?;
        Ok(Queue { line: self.line, process })
    }
}

#[derive(Debug)]
struct Waiting {
    line: Line,
    capacity: Option<usize>,
    /// Those that the emission tells apart, unless it is a law.
    lengths: Option<usize>,
}

impl Dynamics for Waiting {
    fn structure(&self) -> Structure {
        let Line { arrival, service, servers, interval, regimes, switches, .. } = &self.line;
        let rates = [arrival, service].into_iter().chain(switches.iter().map(|own| &own.2));
        let structure = Structure::new(*regimes)
            .continuous()
            .moves(-1..=1)
            .zones(1..=*servers)
            .zones(1..self.lengths.unwrap_or(0))
            .start_rows(1)
            .formulas(rates.chain(interval));
        self.capacity.into_iter().fold(structure, Structure::capacity)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        let lengths = &self.line.start;
        for (regime, length) in
            (0..self.line.regimes).flat_map(|own| lengths.clone().map(move |n| (own, n)))
        {
            starts
                .at(regime, length)
                .parameter(Parameter::Initial { state: regime })
                .over((lengths.end() - lengths.start() + 1) as f64);
        }
    }

    fn steps(&self, Configuration { state, counter }: Configuration, _: &[f64], steps: &mut Steps) {
        let line = &self.line;
        let mut add = |to: usize, change: i32, rate: &Formula, copies: usize| {
            let weight = steps.to(to, change).formula(rate);
            let weight = if copies == 1 { weight } else { weight.times(copies as f64) };
            line.interval.iter().fold(weight, |weight, interval| weight.formula(interval));
        };
        add(state, 1, &line.arrival, 1);
        add(state, -1, &line.service, counter.min(line.servers));
        line.switches
            .iter()
            .filter(|own| own.0 == state)
            .for_each(|(_, to, rate)| add(*to, 0, rate, 1));
    }

    fn emitter(&self, at: Configuration) -> usize {
        self.lengths.map_or(at.state, |lengths| at.counter.min(lengths.saturating_sub(1)))
    }
}

impl<E: Emission> Model for Queue<E> {
    type Emission = E;

    fn process(&self) -> &Process<E> {
        &self.process
    }

    fn with_process(&self, process: Process<E>) -> Result<Self> {
        Ok(Queue { line: self.line.clone(), process: process.stemming_from(&self.process)? })
    }
}

impl<E: PartialEq> PartialEq for Queue<E> {
    fn eq(&self, other: &Self) -> bool {
        self.line == other.line && self.process.has_values_of(&other.process)
    }
}

impl<E: Emission> fmt::Display for Queue<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Line { arrival, service, servers, .. } = &self.line;
        self.process.describe(
            format_args!("queue (arrival {arrival}, service {service}, {servers} servers)"),
            f,
        )
    }
}
