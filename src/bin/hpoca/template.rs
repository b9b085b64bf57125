//! The model that a fit from random starts is shaped like.

use anyhow::{Context, Result, bail, ensure};
use hpoca::{
    Alphabet, Binomial, Categorical, Column, Columns, Emission, Gaussian, Kind, Labels, Machine,
    Mixture, Model, MultivariateGaussian, NegativeBinomial, Poca, Poisson, Tabular,
};

use crate::arguments::{Covariance, Family, Fitting, Shared};
use crate::data::Data;
use crate::fit;
use crate::textual::Textual;

/// Numbers that have more distinct values than this are not taken as symbols unless that is asked for.
const FEW: usize = 12;

/// Fits the shape that the options ask for.
pub fn search(fitting: &Fitting, shared: &Shared, data: &Data) -> Result<()> {
    let (kind, width) = (fitting.kind.context("--kind is needed")?, data.tokens.width());
    let families = match &fitting.emission[..] {
        [] => vec![Family::Categorical; width],
        &[family] => vec![family; width],
        each if each.len() == width => each.to_vec(),
        each => bail!("--emission has {} families, for {width} of --value", each.len()),
    };
    let is_joint = width > 1 && families.iter().all(|&own| own == Family::Gaussian);
    let is_poca = kind == Kind::Poca;
    for (option, is_given, has_use, case) in [
        ("--emission", !fitting.emission.is_empty(), !is_poca, "a model that is no poca"),
        ("--components", fitting.components.is_some(), !is_poca, "a model that is no poca"),
        ("--final-counter", fitting.final_counter.is_some(), is_poca, "a poca"),
        (
            "--alphabet",
            fitting.alphabet.is_some(),
            families.contains(&Family::Categorical),
            "symbols",
        ),
        (
            "--trials",
            fitting.trials.is_some(),
            families.contains(&Family::Binomial),
            "a binomial emission",
        ),
        (
            "--variance-floor",
            fitting.variance_floor.is_some(),
            families.contains(&Family::Gaussian),
            "a gaussian emission",
        ),
        (
            "--covariance",
            fitting.covariance.is_some(),
            is_joint,
            "several columns that are all gaussian",
        ),
    ] {
        ensure!(has_use || !is_given, "{option} is only for {case}");
    }
    ensure!(
        fitting.trials.is_some() || !families.contains(&Family::Binomial),
        "a binomial emission needs --trials"
    );
    let alphabet = |(at, &family): (usize, &Family)| {
        (family == Family::Categorical).then(|| alphabet(fitting, shared, data, at)).transpose()
    };
    let alphabets: Vec<Option<Alphabet>> =
        families.iter().enumerate().map(alphabet).collect::<Result<_>>()?;
    let columns = |states: usize| {
        let all = states.saturating_mul(fitting.components.map_or(1, Into::into));
        let each = families
            .iter()
            .zip(&alphabets)
            .map(|(&family, own)| column(fitting, (family, own), all));
        let columns = match fitting.covariance {
            _ if !is_joint => Columns::new(each.collect::<hpoca::Result<Vec<_>>>()?)?,
            Some(Covariance::Diagonal) => {
                MultivariateGaussian::standard_diagonal(all, width)?.into()
            }
            _ => MultivariateGaussian::standard(all, width)?.into(),
        };
        let columns = fitting
            .variance_floor
            .map_or(Ok(columns.clone()), |floor| columns.with_variance_floor(floor))?;
        Ok(if all > states { Mixture::uniform(states, columns)?.into() } else { columns })
    };
    let job = (fitting, shared, data);
    match (&families[..], &alphabets[..]) {
        (_, [Some(own)]) if is_poca => fit::run(job, &|states| {
            let model =
                Poca::from_machine(shaped(fitting, kind, Labels::new(own.clone(), states))?)?;
            let final_counter = fitting.final_counter.unwrap_or(model.final_counter());
            Ok(model.with_final_counter(final_counter).machine().clone())
        }),
        _ if is_poca => bail!("a poca reads one column of symbols"),
        _ if fitting.components.is_some() => emitting(job, kind, columns),
        (_, [Some(own)]) => emitting(job, kind, |states| Categorical::uniform(own.clone(), states)),
        ([Family::Poisson], _) => emitting(job, kind, Poisson::standard),
        ([Family::Gaussian], _) => emitting(job, kind, |states| {
            let standard = Gaussian::standard(states)?;
            fitting
                .variance_floor
                .map_or(Ok(standard.clone()), |floor| standard.with_variance_floor(floor))
        }),
        _ => emitting(job, kind, columns),
    }
}

fn emitting<E: Textual>(
    job: fit::Job,
    kind: Kind,
    emission: impl Fn(usize) -> hpoca::Result<E>,
) -> Result<()> {
    fit::run(job, &|states| shaped(job.0, kind, emission(states)?))
}

fn column(
    fitting: &Fitting,
    family: (Family, &Option<Alphabet>),
    states: usize,
) -> hpoca::Result<Column> {
    Ok(match family {
        (_, Some(alphabet)) => Categorical::uniform(alphabet.clone(), states)?.into(),
        (Family::Poisson, _) => Poisson::standard(states)?.into(),
        (Family::NegativeBinomial, _) => NegativeBinomial::standard(states)?.into(),
        (Family::Binomial, _) => {
            Binomial::standard(states, fitting.trials.unwrap_or_default())?.into()
        }
        _ => Gaussian::standard(states)?.into(),
    })
}

fn shaped<E: Emission>(fitting: &Fitting, kind: Kind, emission: E) -> hpoca::Result<Machine<E>> {
    let model = Machine::uniform(kind, emission)?.with_max_counter(fitting.max_counter)?;
    let model = model.with_capacity(fitting.capacity)?;
    model.with_finals(fitting.finals.as_ref().unwrap_or(&model.finals()))
}

/// That of one column: the given one, or else the symbols that it has.
fn alphabet(fitting: &Fitting, shared: &Shared, data: &Data, at: usize) -> Result<Alphabet> {
    let (reading, is_table) = (&shared.reading, !shared.reading.values().is_empty());
    if let Some(list) = &fitting.alphabet {
        let is_chars = reading.chars || reading.has_records();
        let splits = |&own: &char| {
            list.contains(own) && list.split(own).all(|name| !is_chars || name.chars().count() == 1)
        };
        let names: Vec<&str> = match reading.delimiter.into_iter().chain([',', ' ']).find(splits) {
            Some(own) => list.split(own).map(str::trim).collect(),
            None => list.split_inclusive(|_| true).collect(),
        };
        return Alphabet::new(names).context("--alphabet");
    }
    let column = data.tokens.width().gt(&1).then(|| data.tokens.column(at)).flatten();
    let found = data.with(|tokens| column.as_ref().unwrap_or(tokens).alphabet())?;
    let numbers: Result<Vec<f64>, _> =
        found.names().iter().map(|name| name.replace(',', ".").parse()).collect();
    let are_numbers = numbers
        .is_ok_and(|all| all.len() > FEW && (is_table || all.iter().any(|own| own.fract() != 0.0)));
    ensure!(
        !are_numbers || !fitting.emission.is_empty() || fitting.kind == Some(Kind::Poca),
        "the data has {} different numbers; pass --emission gaussian for measurements, poisson for counts, or categorical \
         if they are symbols",
        found.names().len()
    );
    Ok(found)
}
