//! A population that breeds, counted on some visits a year at many sites. Its start, its survival, its offspring and its detection
//! each have a covariate. After the fit, the hidden size of each site in each year has a posterior.
//!
//! ```text
//! cargo run --release --example population -- [SURVEY.csv]
//! ```
//!
//! The file has a row for each visit, with the columns `site`, `year`, `visit`, `count`, which may be empty, and `cov_p`; and
//! the site's own `cov_lam`, `cov_gamma` and `cov_phi`. A column `true_n` has the truth, and is only used to judge the
//! posterior. Without a file, 50 sites are simulated.

pub(crate) mod counted;
mod visits;

use std::collections::HashMap;

use counted::Result;
use hpoca::prelude::*;
use hpoca::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use hpoca::{Formula, Law, Population};
use visits::Site;

/// The parameters, in the order of the last line.
pub const NAMES: [&str; 8] = ["a0", "a1", "b0", "b1", "c0", "c1", "d0", "d1"];

/// What was counted.
pub struct Survey {
    /// Each one's years.
    pub sites: Vec<Site>,
    /// Those of a year.
    pub visits: usize,
    /// `[site][year]`, where it is known.
    pub truth: Vec<Vec<Option<usize>>>,
}

/// Inputs 0 to 2 are the site's, and then each visit has one.
pub fn population(visits: usize) -> hpoca::Result<Population<Law<Vec<Option<u64>>>>> {
    let seen = |visit: usize| Formula::linear("d0", [("d1", 3 + visit)]).logistic();
    Population::builder(&Law::poisson(Formula::linear("a0", [("a1", 0)]).exp()))
        .offspring(Formula::linear("b0", [("b1", 1)]).exp())
        .survival(Formula::linear("c0", [("c1", 2)]).logistic())
        .build(Law::readings(
            (0..visits).map(|visit| Law::binomial(Formula::counter(), seen(visit))),
        ))
}

/// Five years of three visits.
pub fn simulate() -> hpoca::Result<Survey> {
    let truth = population(3)?
        .with_named(NAMES.into_iter().zip([1.4, 0.5, -0.6, 0.9, 1.0, -0.8, 0.85, -1.0]))?;
    let (mut survey, rng) = (
        Survey { sites: Vec::new(), visits: 3, truth: Vec::new() },
        &mut ChaCha8Rng::seed_from_u64(0),
    );
    for seed in 0..50 {
        let mut draw = || [(); 3].map(|()| rng.random_range(-1.0..1.0));
        let own = draw();
        let run = truth
            .evaluator()
            .sample_with(&[(); 5].map(|()| [own, draw()].concat()), 1, seed)?
            .remove(0);
        survey.sites.push(visits::observed(&run));
        survey.truth.push(run.sequence.path.counters.into_iter().map(Some).collect());
    }
    Ok(survey)
}

/// Every site starts in the file's first year.
pub fn read(path: &str) -> Result<Survey> {
    let (mut all, sizes) = counted::table(path, |table| {
        let table = table.id("site");
        let all = visits::read(&table, &["cov_p", "cov_lam", "cov_gamma", "cov_phi"])?;
        Ok((all, table.counts("true_n").unwrap_or_default()))
    })?;
    all.iter_mut().for_each(|visit| visit.of_site = visit.own.split_off(1));
    let (sites, visits) = visits::sites(&all, all.iter().map(|visit| visit.year).min())?;
    let sizes = all.iter().zip(sizes.iter().flat_map(|site| &site.sequence));
    let known: HashMap<_, _> = sizes
        .filter_map(|(visit, &size)| Some(((&*visit.site, visit.year), size? as usize)))
        .collect();
    let truth = |(name, first, site): &visits::Placed| {
        Vec::from_iter(
            (0..site.sequence.len()).map(|year| known.get(&(*name, first + year as i32)).copied()),
        )
    };
    Ok(Survey {
        truth: sites.iter().map(truth).collect(),
        sites: sites.into_iter().map(|site| site.2).collect(),
        visits,
    })
}

/// The share of the true sizes that are in their 95% bands, if any is known.
pub fn coverage(
    model: &Population<Law<Vec<Option<u64>>>>,
    survey: &Survey,
) -> hpoca::Result<Option<f64>> {
    let (mut inside, mut all) = (0.0, 0.0);
    for (site, truth) in survey.sites.iter().zip(&survey.truth) {
        for (belief, size) in model
            .smooth(site)?
            .iter()
            .zip(truth)
            .filter_map(|(belief, size)| Some((belief, (*size)?)))
        {
            inside += f64::from(
                (belief.counter_quantile(0.025)..=belief.counter_quantile(0.975)).contains(&size),
            );
            all += 1.0;
        }
    }
    Ok((all > 0.0).then(|| inside / all))
}

fn run() -> Result<()> {
    let survey = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => simulate()?,
        [path] => read(path)?,
        _ => return Err("give one file, or none".into()),
    };
    let (model, estimates) = counted::fit(&population(survey.visits)?, &survey.sites)?;
    println!("{estimates}\n");

    if let Some(share) = coverage(&model, &survey)? {
        println!("the 95% bands of the hidden sizes cover {:.1}% of the true ones", 100.0 * share);
    }
    let left_out: f64 = survey
        .sites
        .iter()
        .map(|site| model.evaluator().left_out(site))
        .sum::<hpoca::Result<_>>()?;
    println!("the sizes that were not computed add {left_out:.0e} to the log-likelihood at most");
    println!(
        "{}",
        counted::summary(model.assess(&survey.sites)?.log_likelihood, &estimates, &NAMES)
    );
    Ok(())
}

fn main() -> std::process::ExitCode {
    counted::exit(run())
}
