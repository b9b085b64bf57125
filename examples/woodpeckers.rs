//! Green woodpeckers, counted on up to three visits a year at many sites. Each visit misses some. The fit gives their
//! abundance, survival, recruitment and detection, with standard errors and with no truncation to choose.
//!
//! ```text
//! cargo run --release --example woodpeckers -- [COUNTS.csv SITES.csv]
//! ```
//!
//! The first file has a row for each visit, with the columns `site`, `year`, `visit`, `count`, `date` and `int`, which is the
//! effort. A count may be empty. The second has `site`, `elev`, `forest` and `ilength`. Without files, 100 sites are simulated.

pub(crate) mod counted;
mod visits;

use std::collections::HashMap;

use counted::Result;
use hpoca::prelude::*;
use hpoca::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use hpoca::{Formula, Law, Population};
use visits::{Site, Visit};

/// The parameters, in the order of the last line.
pub const NAMES: [&str; 12] = [
    "l",
    "l elev",
    "l elev2",
    "l forest",
    "l ilength",
    "ln g",
    "logit w",
    "p",
    "p date",
    "p date2",
    "p int",
    "p int2",
];

/// The model of Dail and Madsen. Inputs 0 to 2 are the site's, and then each visit has two.
pub fn woodpeckers(visits: usize) -> hpoca::Result<Population<Law<Vec<Option<u64>>>>> {
    let square = |name: &str, input: usize| {
        Formula::real(name) * Formula::input(input) * Formula::input(input)
    };
    let first = Formula::linear("l", [("l elev", 0)]) + square("l elev2", 0);
    let first = first
        + Formula::real("l forest") * Formula::input(1)
        + Formula::real("l ilength") * Formula::input(2);
    let visit = |number: usize| {
        let (date, effort) = (3 + 2 * number, 4 + 2 * number);
        let seen = Formula::linear("p", [("p date", date), ("p int", effort)])
            + square("p date2", date)
            + square("p int2", effort);
        Law::binomial(Formula::counter(), seen.logistic())
    };
    Population::builder(&Law::poisson(first.exp()))
        .survival(Formula::real("logit w").logistic())
        .newcomers(Formula::real("ln g").exp())
        .build(Law::readings((0..visits).map(visit)))
}

/// The sites, and the visits of a year.
pub fn simulate() -> hpoca::Result<(Vec<Site>, usize)> {
    let truth = [0.9, -0.4, -0.4, 0.2, -0.5, -1.0, 1.6, -0.5, -0.2, 0.05, 0.25, -0.1];
    let (truth, rng) = (
        woodpeckers(3)?.with_named(NAMES.into_iter().zip(truth))?,
        &mut ChaCha8Rng::seed_from_u64(0),
    );
    let site = |seed: u64| {
        let mut draw =
            |count: usize| Vec::from_iter((0..count).map(|_| rng.random_range(-1.5..1.5)));
        let own = draw(3);
        let years = Vec::from_iter((0..10).map(|_| [own.clone(), draw(6)].concat()));
        Ok(visits::observed(&truth.evaluator().sample_with(&years, 1, seed)?[0]))
    };
    Ok(((0..100).map(site).collect::<hpoca::Result<_>>()?, 3))
}

/// The same from files. A site's run starts in the year of its first count.
pub fn read(counts: &str, sites: &str) -> Result<(Vec<Site>, usize)> {
    let places = counted::table(sites, |table| {
        let table = table.id("site");
        let rows = table.ids()?.into_iter().zip(table.vectors(&["elev", "forest", "ilength"])?);
        rows.map(|(site, rows)| match &rows.sequence[..] {
            [row] => Ok((site, visits::known(row.clone(), 3))),
            _ => Err(format!("site {site} has two rows").into()),
        })
        .collect::<Result<HashMap<_, _>>>()
    })?;
    let mut all =
        counted::table(counts, |table| visits::read(&table.id("site"), &["date", "int"]))?;
    for Visit { site, of_site, .. } in &mut all {
        of_site.clone_from(
            places.get(site).ok_or_else(|| format!("{sites}: site {site} has no row"))?,
        );
    }
    let (sites, most) = visits::sites(&all, None)?;
    Ok((sites.into_iter().map(|site| site.2).collect(), most))
}

fn run() -> Result<()> {
    let (sites, visits) = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => simulate()?,
        [counts, sites] => read(counts, sites)?,
        _ => return Err("give the file of counts and the file of sites, or neither".into()),
    };
    let (model, estimates) = counted::fit(&woodpeckers(visits)?, &sites)?;
    println!("{estimates}\n");

    let mut latest = 0.0;
    for site in &sites {
        latest += model.smooth(site)?.last().map_or(0.0, |belief| belief.mean_counter());
    }
    println!("the {} sites hold about {latest:.0} in their last year", sites.len());
    println!("{}", counted::summary(model.assess(&sites)?.log_likelihood, &estimates, &NAMES));
    Ok(())
}

fn main() -> std::process::ExitCode {
    counted::exit(run())
}
