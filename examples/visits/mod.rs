//! From a table with a row for each visit to a sequence for each site.

use std::collections::{BTreeMap, HashMap};

use hpoca::{Annotated, Csv, Sample, Sequence};

/// The most visits of a year, and the most years of a site.
const MOST_VISITS: usize = 100;
const MOST_YEARS: i64 = 10_000;

/// Each year's counts. Its inputs are the site's covariates, and then those of each visit.
pub type Site = Annotated<Vec<Vec<Option<u64>>>>;

/// A site with its name and its first year.
pub type Placed<'a> = (&'a str, i32, Site);

pub struct Visit {
    pub site: String,
    pub year: i32,
    /// From 1 on.
    pub number: usize,
    pub count: Option<u64>,
    pub of_site: Vec<Option<f64>>,
    /// They may be missing if the count is.
    pub own: Vec<Option<f64>>,
}

/// The visits of a table whose id is the site, with these covariates as their own.
pub fn read(table: &Csv, covariates: &[&str]) -> Result<Vec<Visit>, Box<dyn std::error::Error>> {
    let (counts, mut all) = (table.readings(&["year", "visit", "count"])?, Vec::new());
    for ((site, counts), own) in table.ids()?.iter().zip(counts).zip(table.vectors(covariates)?) {
        for (counts, own) in counts.sequence.into_iter().zip(own.sequence) {
            let Some(&[Some(year), Some(number), count]) = counts.as_deref() else {
                return Err(format!("site {site} has a row with no year or no visit").into());
            };
            let (year, number) = (year.try_into()?, number.try_into()?);
            let own = known(own, covariates.len());
            all.push(Visit { site: site.clone(), year, number, count, of_site: Vec::new(), own });
        }
    }
    Ok(all)
}

/// Each number of a row, unless it is missing.
pub fn known(row: Option<Vec<f64>>, width: usize) -> Vec<Option<f64>> {
    row.map_or(vec![None; width], |row| {
        row.iter().map(|&own| (!own.is_nan()).then_some(own)).collect()
    })
}

/// The sites in order of first appearance, and the most visits of a year. A year or a visit that has no row is a gap.
/// A site begins in the year `first`, or else in that of its first count.
pub fn sites(visits: &[Visit], first: Option<i32>) -> Result<(Vec<Placed<'_>>, usize), String> {
    let (mut numbers, mut all) = (HashMap::new(), Vec::<BTreeMap<(i32, usize), &Visit>>::new());
    for visit @ Visit { site, year, number, .. } in visits {
        let at = *numbers.entry(site).or_insert(all.len());
        all.resize(numbers.len(), BTreeMap::new());
        let is_known = |own: &Option<f64>| own.is_some_and(f64::is_finite);
        let fault = match all[at].insert((*year, *number), visit) {
            Some(_) => "it has two rows",
            None if !(1..=MOST_VISITS).contains(number) => "visits are numbered from 1 to 100",
            None if visit.count.is_none() => continue,
            None if !visit.of_site.iter().chain(&visit.own).all(is_known) => {
                "it has a count, and a covariate is missing"
            }
            None => continue,
        };
        return Err(format!("site {site}, year {year}, visit {number}: {fault}"));
    }
    let (most, mut sites) =
        (visits.iter().map(|visit| visit.number).max().unwrap_or(1), Vec::new());
    for site in &all {
        let counted = Vec::from_iter(site.values().filter(|visit| visit.count.is_some()));
        let Some(&&Visit { site: ref name, year, ref of_site, ref own, .. }) =
            counted.first().copied()
        else {
            continue;
        };
        let (first, last) = (first.unwrap_or(year), site.keys().last().map_or(year, |own| own.0));
        if i64::from(last) - i64::from(first) >= MOST_YEARS
            || counted.iter().any(|visit| visit.of_site != *of_site)
        {
            return Err(format!(
                "site {name}: its own covariates change, or it has over {MOST_YEARS} years"
            ));
        }
        let made = |year: i32| {
            (1..=most)
                .map(move |number| site.get(&(year, number)).filter(|visit| visit.count.is_some()))
        };
        let inputs = |year: i32| {
            let visits = made(year)
                .flat_map(|visit| visit.map_or(vec![None; own.len()], |visit| visit.own.clone()));
            Vec::from_iter(of_site.iter().copied().chain(visits).map(|input| input.unwrap_or(0.0)))
        };
        let counts =
            (first..=last).map(|year| made(year).map(|visit| visit?.count).collect()).collect();
        sites.push((
            &**name,
            first,
            Annotated::new(counts).with_inputs((first..=last).map(inputs)),
        ));
    }
    Ok((sites, most))
}

/// A simulated site without its hidden counts.
pub fn observed(run: &Annotated<Sample<Vec<Option<u64>>>>) -> Site {
    Annotated::new(run.items().to_vec()).with_inputs(run.inputs())
}
