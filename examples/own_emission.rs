//! A family from outside the crate: points in the plane, from a normal distribution with a full
//! covariance in each state. It is sampled, and learnt back from random starts.

use hpoca::nalgebra::{self, Matrix2, Vector2, dmatrix, dvector};
use hpoca::prelude::*;
use hpoca::rand::Rng;
use hpoca::rand::seq::IndexedRandom;
use hpoca::{Emission, Result, Summary};

type Point = Vector2<f64>;

/// Each state's mean, and the lower Cholesky factor of its covariance.
#[derive(Clone, Debug)]
struct Clouds(Vec<(Point, Matrix2<f64>)>);

impl Emission for Clouds {
    type Observation = Point;

    fn states(&self) -> usize {
        self.0.len()
    }

    fn log_density(&self, state: usize, point: &Point) -> f64 {
        let (mean, factor) = &self.0[state];
        let whitened = factor.solve_lower_triangular_unchecked(&(point - mean));
        -0.5 * whitened.norm_squared() - (std::f64::consts::TAU * factor.determinant()).ln()
    }

    fn sample(&self, state: usize, rng: &mut dyn Rng) -> Point {
        let (mean, factor) = &self.0[state];
        let standard = Gaussian::standard(1).expect("one state is not too many");
        mean + factor * Point::from_fn(|_, _| standard.sample(0, rng))
    }

    fn free_parameters(&self) -> usize {
        5 * self.states()
    }

    /// The means of x and of x xᵀ. As means, they need no `blend` of their own.
    fn summarise(&self, points: &[Point], shares: &[f64]) -> Vec<f64> {
        let weighted = || points.iter().zip(shares);
        let first: Point = weighted().map(|(point, &share)| share * point).sum();
        let second: Matrix2<f64> =
            weighted().map(|(point, &share)| share * point * point.transpose()).sum();
        [first.as_slice(), second.as_slice()].concat()
    }

    fn refit(&self, summaries: &[Option<Summary>]) -> Result<Self> {
        let refit = |summary: &Summary| {
            let mean = Point::from_column_slice(&summary.statistics[..2]);
            let covariance =
                Matrix2::from_column_slice(&summary.statistics[2..]) - mean * mean.transpose();
            // The ridge keeps a state from collapsing onto one point.
            Some((mean, (covariance + Matrix2::identity() * 1e-6).cholesky()?.l()))
        };
        let states = self.0.iter().zip(summaries);
        Ok(Clouds(
            states.map(|(old, summary)| summary.as_ref().and_then(refit).unwrap_or(*old)).collect(),
        ))
    }

    fn restart(&self, points: &[Point], rng: &mut dyn Rng) -> Self {
        Clouds(
            self.0
                .iter()
                .map(|(old, _)| (*points.choose(rng).unwrap_or(old), Matrix2::identity()))
                .collect(),
        )
    }
}

fn main() -> Result<()> {
    let clouds = Clouds(vec![
        (Point::new(0.0, 0.0), Matrix2::new(1.0, 0.0, 0.8, 0.5)),
        (Point::new(2.0, -1.0), Matrix2::new(0.5, 0.0, -0.3, 1.0)),
    ]);
    let truth = Hmm::new(&dvector![0.5, 0.5], &dmatrix![0.9, 0.1; 0.2, 0.8], clouds)?;
    let data = truth.sample(200, 20, 0)?;

    let template = Hmm::uniform(Clouds(vec![(Point::zeros(), Matrix2::identity()); 2]))?;
    let learnt = Fit::new().fit(&template, &data)?.model;
    for (name, model) in [("true", &truth), ("learnt", &learnt)] {
        println!("{name}: log-likelihood {:.1}", model.assess(&data)?.log_likelihood);
        for (mean, factor) in &model.emission().0 {
            println!(
                "  mean {:.2?}, covariance {:.2?}",
                mean.as_slice(),
                (factor * factor.transpose()).as_slice()
            );
        }
    }
    Ok(())
}
