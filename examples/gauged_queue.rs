//! A queue with six servers and room for twenty, seen through a noisy gauge of its length. It is sampled,
//! learnt back from random starts, and followed live.

use hpoca::prelude::*;
use hpoca::rand::Rng;
use hpoca::{Configuration, Dynamics, Emission, Process, Result, Steps, Structure, Summary};

const SERVERS: usize = 6;
const ROOM: usize = 20;

/// At each tick a client arrives, or one of the servers finishes if it is busy.
#[derive(Debug)]
pub struct Servers;

impl Dynamics for Servers {
    fn structure(&self) -> Structure {
        Structure::new(1).moves(-1..=1).zones(1..=ROOM).capacity(ROOM)
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        let (arrival, service) = ((0, 0), (0, 1));
        let (busy, all) = (from.counter.min(SERVERS) as f64, SERVERS as f64);
        steps.to(0, 1).parameter(arrival);
        steps.to(0, -1).parameter(service).times(busy).over(all);
        steps.to(0, 0).parameter(service).times(all - busy).over(all);
    }

    fn emitter(&self, at: Configuration) -> usize {
        at.counter
    }
}

/// The length, plus normal noise whose variance all lengths share.
#[derive(Clone, Debug)]
pub struct Gauge(pub Gaussian);

impl Emission for Gauge {
    type Observation = f64;

    fn states(&self) -> usize {
        ROOM + 1
    }

    fn log_density(&self, length: usize, reading: &f64) -> f64 {
        self.0.log_density(0, &(reading - length as f64))
    }

    fn sample(&self, length: usize, rng: &mut dyn Rng) -> f64 {
        length as f64 + self.0.sample(0, rng)
    }

    fn free_parameters(&self) -> usize {
        1
    }

    /// The means of the readings and of their squares.
    fn summarise(&self, readings: &[f64], shares: &[f64]) -> Vec<f64> {
        [1, 2]
            .map(|power| readings.iter().zip(shares).map(|(x, share)| share * x.powi(power)).sum())
            .into()
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let (mut squares, mut count) = (0.0, 0.0);
        for (length, summary) in summaries.iter().enumerate() {
            let (Some(Summary { weight, statistics, .. }), n) = (summary, length as f64) else {
                continue;
            };
            squares += weight * (statistics[1] - 2.0 * n * statistics[0] + n * n);
            count += weight;
        }
        Gaussian::new([0.0], [squares / count]).map(Gauge)
    }
}

/// The queue in which a tick is an arrival with this probability.
pub fn queue(arrival: f64, variance: f64) -> Result<Process<Gauge>> {
    Process::new(Servers, &[&[arrival, 1.0 - arrival]], Gauge(Gaussian::new([0.0], [variance])?))
}

fn main() -> Result<()> {
    let days = queue(0.48, 9.0)?.sample(2000, 4, 0)?;
    let learnt = Fit::new().restarts(4).fit(&queue(0.5, 1.0)?, &days[1..])?.model;
    println!("arrival {:.3} for 0.48", learnt.row(0)[0]);
    println!("variance {:.2} for 9", learnt.emission().0.variances()[0]);

    let (mut filter, mut error) = (learnt.filter()?, 0.0);
    for (&reading, &length) in days[0].observations.iter().zip(&days[0].path.counters) {
        filter.push(reading)?;
        error += (filter.belief().mean_counter() - length as f64).abs() / 2000.0;
    }
    println!("on another day the filter is off by {error:.2} clients on average");
    println!("P(full) in 500 ticks: {:.4}", filter.forecast(500)?.belief.counters[ROOM]);
    Ok(())
}
