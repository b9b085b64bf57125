//! Drift, stationary laws and the way back to zero.

use hpoca::prelude::*;
use hpoca::{
    Configuration, Dynamics, Error, Formula, Known, Law, Process, Queue, Steps, Structure,
};

use crate::common::{alphabet, assert_close};

#[track_caller]
fn assert_relative(found: f64, expected: f64, tolerance: f64) {
    assert_close(found / expected, 1.0, tolerance);
}

fn queue(arrival: f64, servers: usize, capacity: Option<usize>) -> Queue {
    Queue::builder(arrival, 1.0)
        .servers(servers)
        .capacity(capacity)
        .build(Law::normal(Formula::counter(), 1.0))
        .unwrap()
}

fn walk(up: f64, down: f64) -> Hpoca<Poisson> {
    Hpoca::builder()
        .edge(0, When::Zero, Move::Up, 0, up)
        .edge(0, When::Zero, Move::Stay, 0, 1.0 - up)
        .edge(0, When::Positive, Move::Up, 0, up)
        .edge(0, When::Positive, Move::Down, 0, down)
        .edge(0, When::Positive, Move::Stay, 0, 1.0 - up - down)
        .build(Poisson::new([1.0]).unwrap())
        .unwrap()
}

#[test]
fn the_textbook_values_hold() {
    let stationary = |queue: Queue| queue.long_run().unwrap().stationary().unwrap().clone();
    assert_relative(stationary(queue(1.2, 1, Some(10))).counter(10), 0.192586495126806, 1e-13);
    assert_relative(stationary(queue(4.8, 6, None)).at_least(6), 0.517771999196287, 1e-13);
    assert_relative(
        walk(0.6, 0.4).long_run().unwrap().chance_of_zero(0, 3).unwrap(),
        8.0 / 27.0,
        1e-13,
    );
    let heavy = stationary(queue(0.999, 1, None));
    assert_relative(heavy.mean_counter(), 999.0, 1e-11);
    assert_relative(heavy.at_least(100_000), 0.999f64.powi(100_000), 1e-9);
    assert_eq!(heavy.counter_quantile(0.5), 692);
    assert_relative(
        queue(0.3, 1, None).long_run().unwrap().chance_of_zero(0, 1 << 53).unwrap(),
        1.0,
        1e-13,
    );
    assert_relative(
        queue(0.75, 1, None).long_run().unwrap().time_to_zero(0, 1_000_000).unwrap(),
        4e6,
        1e-9,
    );
}

#[test]
fn an_unstable_model_says_so() {
    for (up, down, chance) in
        [(0.6, 0.4, 2.0 / 3.0), (0.3, 0.3, 1.0), (0.3, 0.1 + 0.2, 1.0), (0.5, 0.0, 0.0)]
    {
        let long_run = walk(up, down).long_run().unwrap();
        assert!(
            !long_run.is_stable() && matches!(long_run.stationary(), Err(Error::Unstable { .. }))
        );
        assert_close(long_run.drift(), up - down, 1e-15);
        assert_close(long_run.chance_of_zero(0, 1).unwrap(), chance, 1e-12);
        assert_eq!(long_run.time_to_zero(0, 1).unwrap(), f64::INFINITY);
        assert_eq!(long_run.time_to_zero(0, 0).unwrap(), 0.0);
    }
    // A capacity makes it stable, however long the way back is.
    let full = queue(2.0, 1, Some(3000)).long_run().unwrap();
    assert_close(full.stationary().unwrap().counter(3000), 0.5, 1e-12);
    assert_close(full.chance_of_zero(0, 3000).unwrap(), 1.0, 1e-11);
    assert_close(full.drift(), 1.0, 1e-15);
    assert!(walk(0.3, 0.4).with_max_counter(MaxCounter::At(5)).unwrap().long_run().is_err());
    assert!(full.chance_of_zero(1, 0).is_err() && full.time_to_zero(0, 3001).is_err());
}

/// Clients come in pairs or threes while a door is open, and up to two leave.
#[derive(Debug)]
struct Batches;

impl Dynamics for Batches {
    fn structure(&self) -> Structure {
        Structure::new(2).moves(-2..=3).zones(1..=2)
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 2 + from.state as i32).parameter((from.state, 0)).times(0.3);
        steps.to(0, -(from.counter.min(2) as i32)).parameter((from.state, 0)).times(0.7);
        steps.to(1, -(from.counter.min(1) as i32)).parameter((from.state, 1));
    }
}

/// Whether the model is stable enough to be compared with a forecast, which it then is.
fn settles_as_forecast<M: Model>(model: &M) -> bool {
    let long_run = model.long_run().unwrap();
    if long_run.drift() > -0.15 && long_run.drift() != 0.0 && model.capacity().is_none() {
        return false;
    }
    let (law, limit) =
        (long_run.stationary().unwrap(), model.filter().unwrap().forecast(2000).unwrap().belief);
    for (counter, &p) in limit.counters.iter().enumerate().take(40) {
        assert_close(law.counter(counter), p, 1e-10);
        assert_close(law.at_least(counter), limit.counters[counter..].iter().sum(), 1e-10);
    }
    law.states()
        .iter()
        .zip(&limit.states)
        .for_each(|(&found, &expected)| assert_close(found, expected, 1e-10));
    assert_close(law.mean_counter(), limit.mean_counter(), 1e-9);
    true
}

#[test]
fn the_stationary_law_is_the_limit_of_the_forecast() {
    let mut stable = 0;
    for seed in 0..12 {
        let model = Hpoca::random(1 + seed as usize % 3, &alphabet("ab"), seed).unwrap();
        let model = model
            .reweighted(|own, p| if own.to_string().contains("down") { 2.0 * p } else { p })
            .unwrap();
        let batches =
            Process::new(Batches, &[&[0.5, 0.5], &[0.5, 0.5]], Poisson::standard(2).unwrap())
                .unwrap();
        stable += usize::from(settles_as_forecast(&model));
        stable += usize::from(settles_as_forecast(&batches.randomised(seed).unwrap()));
        assert!(settles_as_forecast(&model.with_capacity(seed as usize).unwrap()));
    }
    assert!(stable >= 15, "{stable}");
    assert!(settles_as_forecast(&Hmm::random(4, &alphabet("ab"), 0).unwrap()));
    assert!(settles_as_forecast(&queue(1.0, 2, Some(12))));
}

#[test]
fn a_chain_may_be_periodic_or_have_several_ends() {
    // State 0 climbs until it freezes in state 1 where it is, or falls into a swing between two levels.
    let mut builder = Hpoca::builder();
    for when in [When::Zero, When::Positive] {
        builder = builder
            .edge(0, when, Move::Up, 0, 0.5)
            .edge(0, when, Move::Stay, 1, 0.25)
            .edge(0, when, Move::Stay, 2, 0.25)
            .edge(1, when, Move::Stay, 1, 1.0)
            .edge(2, when, Move::Up, 3, 1.0)
            .edge(3, when, if when == When::Zero { Move::Stay } else { Move::Down }, 2, 1.0)
            .edge(4, when, Move::Up, 4, 1.0);
    }
    let long_run = builder.build(Poisson::standard(5).unwrap()).unwrap().long_run().unwrap();
    let law = long_run.stationary().unwrap();
    law.states()
        .iter()
        .zip([0.0, 0.5, 0.25, 0.25, 0.0])
        .for_each(|(&found, expected)| assert_close(found, expected, 1e-14));
    assert_relative(law.probability(1, 30), 0.25 * 0.5f64.powi(30), 1e-13);
    assert_close(law.mean_counter(), 1.25, 1e-13);
    assert_eq!((long_run.drift(), long_run.chance_of_zero(1, 4).unwrap()), (0.0, 0.0));
}

#[test]
fn the_chance_of_reaching_a_level_is_that_of_the_runs() {
    let mut filter = walk(0.3, 0.5).filter().unwrap();
    filter.push_with(None, &[], &[Known::counter(1)]).unwrap();
    // Up twice, or with one pause before either.
    assert_close(filter.chance_of_reaching(3, 3).unwrap(), 0.09 + 2.0 * 0.2 * 0.09, 1e-15);
    assert_relative(filter.chance_of_reaching(201, 200).unwrap(), 0.3f64.powi(200), 1e-12);
    assert_eq!([1, 2].map(|level| filter.chance_of_reaching(level, 0).unwrap()), [1.0, 0.0]);
    assert_eq!(queue(1.0, 1, Some(4)).filter().unwrap().chance_of_reaching(5, 100).unwrap(), 0.0);
    assert!(matches!(filter.chance_of_reaching(9, usize::MAX), Err(Error::CellLimit { .. })));
}
