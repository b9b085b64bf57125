//! One estimated number, with its uncertainty.

use std::ops::RangeInclusive;

use nalgebra::DVector;

use super::information::{FLAT, Information};
use crate::formula::Domain;
use crate::law::normal_quantile;
use crate::model::words::words;

words! {
    /// What the data says of a number.
    #[non_exhaustive]
    Status {
        /// It has a standard error.
        Estimated = "estimated",
        /// The fit did not change it.
        Fixed = "fixed",
        /// Its best value is on the edge of its range, such as a rate of 0, or at infinity. The other standard errors take
        /// it as known.
        Boundary = "on the boundary",
        /// Other values fit about as well, perhaps with other parameters changed to match.
        Unidentified = "not identified",
    }
}

/// One of a model's [`Estimates`](crate::Estimates).
///
/// ```
/// use hpoca::prelude::*;
///
/// let data = [[1, 0, 2, 1, 14, 11, 17, 12, 2, 0]];
/// let fitted = Fit::new().fit(&Hmm::uniform(Poisson::standard(2)?)?, &data)?;
/// let estimates = Fit::new().estimates(&fitted.model, &data)?;
/// let interval = estimates.get("rate[1]").and_then(|rate| rate.interval(0.95));
/// assert!(interval.is_some_and(|own| own.contains(&13.0)));
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// That of a named parameter, or a [`Parameter`](crate::Parameter) as text.
    pub name: String,
    /// Its value in the model.
    pub value: f64,
    /// Whether it has a standard error, or why not.
    pub status: Status,
    /// It is there just if the status is [`Status::Estimated`].
    pub standard_error: Option<f64>,
    /// The value is `whole` times one of this domain.
    domain: Domain,
    whole: f64,
    /// The gradient of its link in the coordinates, and how far that link moves along each of the independent errors.
    gradient: DVector<f64>,
    moves: DVector<f64>,
}

impl Estimate {
    pub(super) fn without_error(name: String, value: f64, status: Status) -> Self {
        let (domain, moves) = (Domain::Real, DVector::zeros(0));
        Estimate {
            name,
            value,
            status,
            standard_error: None,
            domain,
            whole: 1.0,
            gradient: moves.clone(),
            moves,
        }
    }

    /// A number whose link has this gradient in the coordinates.
    pub(super) fn new(
        name: String,
        (value, domain, whole): (f64, Domain, f64),
        gradient: &DVector<f64>,
        Information { errors, edges, ridges, idle, units }: &Information,
    ) -> Self {
        let moves = errors.tr_mul(gradient);
        let [edge, ridge, idle] =
            [edges, ridges, idle].map(|directions| directions.tr_mul(gradient).norm());
        // A direction matters if ten units along it move the number by more than its standard error.
        let status = match edge.max(ridge).powi(2) > FLAT * moves.norm_squared() {
            _ if idle > 1e-5 * gradient.component_mul(units).norm() => Status::Unidentified,
            true if edge > ridge => Status::Boundary,
            true => Status::Unidentified,
            false => Status::Estimated,
        };
        let mut estimate = Estimate {
            name,
            value,
            status,
            standard_error: None,
            domain,
            whole,
            gradient: gradient.clone(),
            moves,
        };
        estimate.standard_error = estimate.errors().map(|errors| errors.norm());
        estimate
    }

    /// The derivative of the value in its link.
    fn slope(&self) -> f64 {
        self.whole * self.domain.slope(self.value / self.whole)
    }

    /// The gradient of the value in the coordinates, unless it has none.
    pub(super) fn gradient(&self) -> Option<DVector<f64>> {
        (!self.gradient.is_empty()).then(|| &self.gradient * self.slope())
    }

    /// How far the value moves along each of the independent errors.
    pub(super) fn errors(&self) -> Option<DVector<f64>> {
        (self.status == Status::Estimated).then(|| &self.moves * self.slope())
    }

    /// The interval that has the truth with about this probability, such as 0.95. It is symmetric in the logarithm of a
    /// positive parameter and in the logit of a probability, so it stays in their ranges. `None` if there is no
    /// standard error, or the probability is not between 0 and 1.
    pub fn interval(&self, probability: f64) -> Option<RangeInclusive<f64>> {
        self.standard_error.filter(|_| probability > 0.0 && probability < 1.0)?;
        let reach = normal_quantile(0.5 * (1.0 - probability)) * self.moves.norm();
        let end = |step: f64| self.whole * self.domain.moved(self.value / self.whole, step);
        Some(end(-reach)..=end(reach))
    }
}
