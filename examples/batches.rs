//! A shelf that starts half full, and gains and loses up to three items a day. Demand follows an input. The
//! shelf is weighed each evening, and counted exactly once a month.

use hpoca::prelude::*;
use hpoca::{Configuration, Dynamics, Group, Known, Process, Result, Starts, Steps, Structure};

const ROOM: usize = 12;
/// The rows of parameters: whether a box of three comes, and the demand on a calm day and on a busy one.
const DELIVERY: usize = 0;
const CALM: usize = 1;
const BUSY: usize = 2;

#[derive(Debug)]
struct Shelf;

impl Dynamics for Shelf {
    fn structure(&self) -> Structure {
        Structure::new(1).moves(-3..=3).zones(1..=ROOM).capacity(ROOM).inputs(1)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        for counter in 5..=7 {
            starts.at(0, counter).over(3.0);
        }
    }

    /// The input is how busy the day is, from 0 to 1.
    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps) {
        steps.to(0, 3).parameter((DELIVERY, 0));
        for (day, share) in [(CALM, 1.0 - inputs[0]), (BUSY, inputs[0])] {
            for demand in 0..=3 {
                let sold = demand.min(from.counter) as i32;
                steps.to(0, -sold).parameter((DELIVERY, 1)).parameter((day, demand)).times(share);
            }
        }
    }

    fn emitter(&self, at: Configuration) -> usize {
        at.counter
    }
}

/// The shelf with these rows of parameters.
pub fn shelf(delivery: f64, calm: [f64; 4], busy: [f64; 4]) -> Result<Process<Gaussian>> {
    let scales =
        Gaussian::new(Vec::from_iter((0..=ROOM).map(|items| items as f64)), [0.1; ROOM + 1])?;
    Process::new(Shelf, &[&[delivery, 1.0 - delivery], &calm, &busy], scales)
}

fn main() -> Result<()> {
    let truth = shelf(0.3, [0.6, 0.3, 0.1, 0.0], [0.1, 0.2, 0.3, 0.4])?;
    let weekends: Vec<[f64; 1]> = (0..730).map(|day| [f64::from(day % 7 >= 5)]).collect();
    let mut shops = truth.evaluator().sample_with(&weekends, 5, 0)?;
    for shop in &mut shops {
        for day in (0..730).step_by(30) {
            *shop = shop.clone().at(day, Known::counter(shop.sequence.path.counters[day]));
        }
    }

    let fit = Fit::new().restarts(4).freeze_group(Group::Emissions);
    let learnt = fit.fit(&shelf(0.5, [0.25; 4], [0.25; 4])?, &shops)?.model;
    for (name, row) in [("delivery", DELIVERY), ("calm", CALM), ("busy", BUSY)] {
        println!("{name}: {:.2?} for {:?}", learnt.row(row), truth.row(row));
    }
    let mut filter = learnt.filter()?;
    filter.push_with(5.8, &[0.0], &[])?;
    println!(
        "P(empty after three busy days) = {:.3}",
        filter.forecast_with(&[[1.0]; 3])?.belief.counters[0]
    );
    Ok(())
}
