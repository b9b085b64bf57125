//! A fitted model's parameters, with their standard errors.

use std::fmt;

use nalgebra::{DMatrix, DVector};

use super::coordinates::Coordinates;
use super::data::Data;
use super::estimate::{Estimate, Status};
use super::expect::Precision;
use super::fit::Fit;
use super::information::Information;
use super::settings::Settings;
use crate::formula::{Domain, Named, Points};
use crate::infer::source::{Shared, shared};
use crate::{
    Emission, Error, Formula, Group, Model, Observation, Process, Result, Scalar, Sequence,
};

/// The most free numbers of a model that gets standard errors.
const MOST_FREE: usize = 2000;

/// A model's parameters, each with its standard error or the reason that it has none. It prints as a table.
///
/// ```
/// use hpoca::Status;
/// use hpoca::prelude::*;
///
/// let counts = [[3, 5, 4, 2, 6, 4, 21, 18, 25, 19, 22, 4, 3, 5, 20, 23, 17, 5, 2, 4]];
/// let model = Fit::new().fit(&Hmm::uniform(Poisson::standard(2)?)?, &counts)?.model;
/// let estimates = Fit::new().estimates(&model, &counts)?;
/// println!("{estimates}");
/// assert!(estimates.get("rate[0]").unwrap().standard_error.unwrap() < 2.0);
/// // One sequence has one start.
/// assert_eq!(estimates.get("initial[0]").unwrap().status, Status::Boundary);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Estimates {
    list: Vec<Estimate>,
    information: Information,
}

impl<S: Scalar> Fit<S> {
    /// The standard errors of a model that these settings have fitted to these sequences. They come from the curvature of
    /// the objective, so they follow the weights, the priors and what is fixed or frozen. It takes an E-step for each
    /// free parameter, and several where some are barely identified.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the model is not near a maximum, has over 2,000 free parameters, or has an emission that is
    /// not frozen and has no [law](Emission::to_law); and as for [`fit`](Self::fit).
    pub fn estimates<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Result<Estimates> {
        self.estimates_of(model.process(), shared(sequences))
    }

    fn estimates_of<E: Emission>(
        &self,
        model: &Process<E>,
        sequences: Shared<E>,
    ) -> Result<Estimates> {
        let given = Data::new::<S>(&self.settings, model, sequences.clone())?.template;
        let (model, floored) = with_law(&self.settings, given)?;
        let settings = &Settings {
            fixed: [&self.settings.fixed[..], &floored].concat(),
            ..self.settings.clone()
        };
        let whole = &Data::new::<S>(settings, &model, sequences)?.whole()?;
        let coordinates = &Coordinates::new(&whole.problem, &model);
        if coordinates.is_free.iter().filter(|&&is_free| is_free).count() > MOST_FREE {
            return Err(Error::invalid(
                "the model",
                format!("it has over {MOST_FREE} free parameters; freeze some"),
            ));
        }
        let information = whole.information(
            coordinates,
            whole.point(model.clone(), None, (Precision::Update, None))?,
        )?;

        let gradient =
            |entry: &dyn Fn(usize) -> f64| DVector::from_fn(coordinates.len(), |at, _| entry(at));
        let named = model.named.iter().enumerate().map(|(index, (name, value))| {
            let (name, domain) = (name.to_owned(), model.named.domain(index));
            if coordinates.is_free[index] {
                return Estimate::new(
                    name,
                    (value, domain, 1.0),
                    &gradient(&|at| f64::from(at == index)),
                    &information,
                );
            }
            let is_held = self.settings.holds(&model, index);
            Estimate::without_error(
                name,
                value,
                if is_held { Status::Fixed } else { Status::Boundary },
            )
        });
        let entries = model.layout().parameters().filter_map(|(index, parameter)| {
            let (name, value) = (parameter.to_string(), model.value(index));
            let Some((row, own)) =
                coordinates.rows.iter().find(|(row, _)| row.indices.contains(&index))
            else {
                return (value > 0.0 && value < 1.0)
                    .then(|| Estimate::without_error(name, value, Status::Fixed));
            };
            let others: f64 = row
                .indices
                .iter()
                .filter(|&&other| other != index)
                .map(|&other| model.value(other))
                .sum();
            let logit = |at: usize| match own.contains(&at).then(|| row.indices[at - own.start]) {
                Some(other) if other != index => -model.value(other) / others,
                entry => f64::from(entry.is_some()),
            };
            Some(Estimate::new(
                name,
                (value, Domain::Probability, row.mass),
                &gradient(&logit),
                &information,
            ))
        });
        Ok(Estimates { list: named.chain(entries).collect(), information })
    }
}

/// The model in which a law stands for any family that is learnt, and the names of the spreads that are on their floor.
fn with_law<E: Emission>(
    settings: &Settings,
    model: Process<E>,
) -> Result<(Process<E>, Vec<String>)> {
    let is_learnt =
        !settings.frozen_groups.contains(&Group::Emissions) && model.emission.free_parameters() > 0;
    if !is_learnt || !model.layout().has_densities() || model.rules.law.is_some() {
        return Ok((model, Vec::new()));
    }
    let reason = "this family has no standard errors, as it has no `to_law`; for those of the rest, freeze `Group::Emissions`";
    let law = model.emission.to_law().ok_or_else(|| Error::invalid("emission", reason))?;
    if let Some((name, _)) = law.named.iter().find(|(name, _)| model.named.find(name).is_some()) {
        return Err(Error::invalid(
            format!("{name:?}"),
            "both the dynamics and the emission have that name",
        ));
    }
    let spread =
        |state: usize| Some(law.first().arguments[1].parameters().nth(state)?.0.to_owned());
    Ok((
        model.seen_through(&law)?,
        model.emission.floored().into_iter().filter_map(spread).collect(),
    ))
}

impl Estimates {
    /// The named parameters and those of the emission's law, and then the probabilities that are not 0 or 1 by the
    /// model's structure.
    pub fn all(&self) -> &[Estimate] {
        &self.list
    }

    /// The estimate with a name, or of a [`Parameter`](crate::Parameter). A `Gaussian` has `mean[0]`, `variance[0]` and
    /// so on, and a `Poisson` has `rate[0]`.
    pub fn get(&self, name: impl fmt::Display) -> Option<&Estimate> {
        let name = name.to_string();
        self.list.iter().find(|estimate| estimate.name == name)
    }

    /// The covariance of some estimates, in their order; `None` unless each has a standard error.
    pub fn covariance(
        &self,
        names: impl IntoIterator<Item = impl fmt::Display>,
    ) -> Option<DMatrix<f64>> {
        let all =
            names.into_iter().map(|name| self.get(name)?.errors()).collect::<Option<Vec<_>>>()?;
        Some(DMatrix::from_fn(all.len(), all.len(), |a, b| all[a].dot(&all[b])))
    }

    /// The estimate of a formula of other estimates at some inputs, by the delta method: a load, say, a mean stay
    /// `1.0 / Formula::probability("transition[0][1]")`, or the sum of two parameters that are not identified alone. If
    /// it ends in `exp` or `logistic`, its interval is symmetric before that; otherwise it is plainly symmetric.
    ///
    /// # Errors
    /// If it needs other names, more inputs, a state or the counter, or it has no finite value and derivative.
    pub fn of(&self, formula: &Formula, inputs: &[f64]) -> Result<Estimate> {
        let (name, mut named, mut parts) = (formula.to_string(), Named::of([formula]), Vec::new());
        for index in 0..named.len() {
            let missing =
                || Error::invalid(format!("{:?}", named.name(index)), "there is no such estimate");
            let own = self.get(named.name(index)).ok_or_else(missing)?;
            named.set(index, own.value)?;
            parts.push(
                own.gradient().map(|gradient| gradient / named.domain(index).slope(own.value)),
            );
        }
        let valued = formula.at(&Points {
            named: &named,
            rows: &[inputs.into()],
            places: &[(0, 0)],
            has_slopes: true,
        });
        let terms = valued
            .slopes
            .iter()
            .filter_map(|(index, slope)| Some(parts[*index].as_ref()? * slope.cells[0]));
        let value = valued.value.cells[0];
        let domain =
            Some(formula.domain()).filter(|own| own.slope(value) > 0.0).unwrap_or(Domain::Real);
        let gradient = terms.reduce(|sum, term| sum + term).map(|sum| sum / domain.slope(value));
        let reason = match (named.fault(formula), gradient) {
            (Some(reason), _) => reason,
            _ if formula.reads_counter() || formula.state_counts().next().is_some() => {
                "an estimate has no state or counter".into()
            }
            _ if formula.inputs() > inputs.len() => format!("it needs {} inputs", formula.inputs()),
            (_, None) if value.is_finite() => {
                return Ok(Estimate::without_error(name, value, Status::Fixed));
            }
            (_, Some(gradient)) if gradient.iter().chain([&value]).all(|own| own.is_finite()) => {
                return Ok(Estimate::new(name, (value, domain, 1.0), &gradient, &self.information));
            }
            _ => "it or its derivative is not finite".into(),
        };
        Err(Error::invalid(name, reason))
    }
}

/// Four decimals, or as many as the formatter asks for.
fn number(value: f64, precision: Option<usize>) -> String {
    match precision {
        Some(decimals) => format!("{value:.decimals$}"),
        None if value == 0.0 || (1e-3..1e6).contains(&value.abs()) => format!("{value:.4}"),
        None => format!("{value:.3e}"),
    }
}

impl fmt::Display for Estimates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> =
            self.list.iter().map(|own| own.name.escape_debug().to_string()).collect();
        let width =
            names.iter().map(|name| name.chars().count()).fold("parameter".len(), usize::max);
        let precision = f.precision();
        let number = |value: f64| number(value, precision);
        write!(
            f,
            "{:width$}  {:>11}  {:>11}  {:>24}",
            "parameter", "estimate", "std. error", "95% interval"
        )?;
        for (name, estimate) in names.iter().zip(&self.list) {
            write!(f, "\n{name:width$}  {:>11}  ", number(estimate.value))?;
            match estimate.standard_error.zip(estimate.interval(0.95)) {
                Some((error, within)) => {
                    let [error, low, high] = [error, *within.start(), *within.end()].map(number);
                    write!(f, "{error:>11}  {:>24}", format!("{low} to {high}"))?;
                }
                None => write!(f, "{}", estimate.status)?,
            }
        }
        Ok(())
    }
}
