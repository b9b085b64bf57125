//! Rotavirus, of which one case in 23 is reported. The true cases run to thousands a week, and are summed over exactly.
//! The model is in `model.rs`.
//!
//! ```text
//! cargo run --release --example epidemic -- [WEEKS.csv [PLOT.svg]]
//! ```
//!
//! The file has a row for each week, with the columns `year`, `week` and `cases`, which may be empty. Without a file, or with
//! `-` for it, three years are simulated. The picture has the reported cases, the true ones with their band, and a forecast.

#[path = "../counted/mod.rs"]
pub(crate) mod counted;
pub(crate) mod model;
mod picture;

use counted::Result;
use hpoca::prelude::*;
use hpoca::{Annotated, Belief, Law, Process, Sequence};
use model::{rotavirus, season};

/// The parameters, in the order of the last line.
pub const NAMES: [&str; 7] = ["n", "n sin", "n cos", "f", "f sin", "f cos", "ln d"];
/// The weeks of the forecast, and the share of it that may be left out.
const AHEAD: usize = 6;
const ROUGH: f64 = 1e-3;

/// Some weeks, from the first that has a report.
pub struct Weeks {
    /// The number of that week, from 1 on.
    pub number: usize,
    /// Its report.
    pub first: usize,
    /// The likelihood is conditional on that report, so here it is a gap.
    pub cases: Annotated<Vec<Option<u64>>>,
}

impl Weeks {
    /// From the reports of all weeks.
    pub fn new(cases: &[Option<u64>]) -> Result<Self> {
        let (skipped, first) = cases
            .iter()
            .enumerate()
            .find_map(|(at, own)| Some((at, (*own)?)))
            .ok_or("no week has a count")?;
        let later = Annotated::new([&[None], &cases[skipped + 1..]].concat());
        Ok(Weeks {
            number: skipped + 1,
            first: first as usize,
            cases: later.with_inputs((skipped + 1..=cases.len()).map(season)),
        })
    }
}

/// The reported cases of each week, where the true ones are about `scale` in a quiet week.
pub fn simulate(weeks: usize, scale: f64) -> hpoca::Result<Vec<Option<u64>>> {
    let truth = [(0.4 * scale).ln(), 1.2, 0.6, -0.3, -0.1, 0.15, -2.5];
    let model = rotavirus(2, 1e-12)?.with_named(NAMES.into_iter().zip(truth))?;
    let run =
        model.evaluator().sample_with(&Vec::from_iter((1..=weeks).map(season)), 1, 0)?.remove(0);
    Ok(run.items().iter().copied().map(Some).collect())
}

/// The same from a file.
pub fn read(path: &str) -> Result<Vec<Option<u64>>> {
    counted::table(path, |table| {
        let (mut cases, mut before) = (Vec::new(), None);
        for row in
            table.readings(&["year", "week", "cases"])?.remove(0).sequence.into_iter().flatten()
        {
            let [Some(year), Some(week), count] = row[..] else {
                return Err("a row has no year or no week".into());
            };
            if before
                .replace(week)
                .is_some_and(|before| before + 1 != week && !(before >= 52 && week == 1))
            {
                return Err(format!("week {week} of {year} does not follow the row before; give a gap a row with no `cases`").into());
            }
            cases.push(count);
        }
        Ok(cases)
    })
}

/// The true cases in each of the next weeks.
pub fn forecast(model: &Process<Law<u64>>, weeks: &Weeks) -> hpoca::Result<Vec<Belief>> {
    let mut filter = model.filter()?.tolerance(ROUGH)?;
    for (cases, season) in weeks.cases.steps() {
        filter.push_with(cases, season, &[])?;
    }
    let next = weeks.number + filter.steps();
    (next..next + AHEAD)
        .map(|week| filter.push_with(None, &season(week), &[]).map(|()| filter.belief()))
        .collect()
}

fn run() -> Result<()> {
    let (data, picture) = (std::env::args().nth(1), std::env::args().nth(2));
    let reported = match data.filter(|path| path != "-") {
        Some(path) => read(&path)?,
        None => simulate(156, 100.0)?,
    };
    let weeks = Weeks::new(&reported)?;
    let (model, estimates) = counted::fit(&rotavirus(weeks.first, 1e-12)?, &[&weeks.cases])?;
    println!("{estimates}\n");

    let (hidden, ahead) = (model.smooth(&weeks.cases)?, forecast(&model, &weeks)?);
    let (all, next) = (hidden.iter().map(Belief::mean_counter).sum::<f64>(), &ahead[0]);
    println!("{} cases were reported, of about {all:.0}", reported.iter().flatten().sum::<u64>());
    println!(
        "next week there will be {} to {}, with probability 0.95",
        next.counter_quantile(0.025),
        next.counter_quantile(0.975)
    );
    println!(
        "the counts that were not computed add {:.0e} to the log-likelihood at most",
        model.evaluator().left_out(&weeks.cases)?
    );
    if let Some(path) = picture {
        picture::draw(&path, weeks.number, &reported[weeks.number - 1..], &hidden, &ahead)?;
    }
    println!("{}", counted::summary(model.log_likelihood(&weeks.cases)?, &estimates, &NAMES));
    Ok(())
}

fn main() -> std::process::ExitCode {
    counted::exit(run())
}
