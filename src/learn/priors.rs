//! Which named parameters are free, and what is believed of them beforehand.

use nalgebra::DMatrix;

use super::metric::Metric;
use super::settings::Settings;
use crate::formula::{Named, Slopes};
use crate::{Emission, Error, Process, Result};

/// Each prior is a normal density of its parameter's link.
pub(super) struct Priors {
    pub is_free: Vec<bool>,
    /// A parameter's index, the mean and the deviation.
    normals: Vec<(usize, f64, f64)>,
}

impl Priors {
    pub fn new<E: Emission>(settings: &Settings, model: &Process<E>) -> Result<Self> {
        let (named, mut normals) = (&model.named, Vec::<(usize, f64, f64)>::new());
        let is_inside = |index: usize| named.domain(index).link(named.value(index)).is_finite();
        settings.fixed.iter().try_for_each(|name| named.locate(name).map(drop))?;
        let is_free: Vec<bool> =
            (0..named.len()).map(|at| is_inside(at) && !settings.holds(model, at)).collect();
        for &(ref name, centre, deviation) in &settings.priors {
            let index = named.locate(name)?;
            let mean = named.domain(index).link(centre);
            let reason = match () {
                _ if !mean.is_finite() => "its centre must be inside the parameter's range",
                _ if !(1e-100..=1e100).contains(&deviation) => {
                    "its deviation must be between 1e-100 and 1e100"
                }
                _ if !is_free[index] => "the parameter is fixed, or on the edge of its range",
                _ if normals.iter().any(|known| known.0 == index) => "it is given twice",
                _ => {
                    normals.push((index, mean, deviation));
                    continue;
                }
            };
            return Err(Error::invalid(format!("the prior of {name:?}"), reason));
        }
        Ok(Priors { is_free, normals })
    }

    pub fn any_free(&self) -> bool {
        self.is_free.contains(&true)
    }

    pub fn has_prior(&self, index: usize) -> bool {
        self.normals.iter().any(|own| own.0 == index)
    }

    /// Each prior's index and deviation, and the standard score of its parameter.
    fn scores(&self, named: &Named) -> impl Iterator<Item = (usize, f64, f64)> {
        self.normals.iter().map(|&(index, mean, deviation)| {
            (index, deviation, (named.domain(index).link(named.value(index)) - mean) / deviation)
        })
    }

    /// The logarithm of their density, over its highest.
    pub fn log_density(&self, named: &Named) -> f64 {
        self.scores(named).map(|(.., z)| -0.5 * z * z).sum()
    }

    /// The metric of coordinates that begin with the named parameters. A direction that changes nothing in the model is
    /// not idle if it changes a prior.
    pub fn metric(
        &self,
        extent: DMatrix<f64>,
        information: &DMatrix<f64>,
        is_free: &[bool],
    ) -> Metric {
        let metric = Metric::new(extent, information, is_free);
        let (Metric { idle, units, .. }, mut extent) = (&metric, metric.extent.clone());
        for &(at, ..) in
            self.normals.iter().filter(|own| idle.row(own.0).norm() > 1e-5 * units[own.0])
        {
            extent[(at, at)] += units[at].powi(-2);
        }
        if extent == metric.extent { metric } else { Metric::new(extent, information, is_free) }
    }

    pub fn add_slopes(&self, named: &Named, slopes: &mut Slopes) {
        for (index, deviation, z) in self.scores(named) {
            slopes.gradient[index] -= z / deviation;
            slopes.information[(index, index)] += deviation.powi(-2);
        }
    }
}
