//! Multivariate normals and their mixtures, beside hmmlearn.

use std::time::Instant;

use anyhow::Result;
use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use hpoca::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use hpoca::{Mixture, MultivariateGaussian, Stored};
use serde_json::json;

use crate::jobs::{samples, sticky};
use crate::{compare_family, python};

const STATES: usize = 4;

/// Random distributions that overlap.
fn normals(count: usize, size: usize, is_full: bool) -> hpoca::Result<MultivariateGaussian> {
    let rng = &mut ChaCha8Rng::seed_from_u64((count + size) as u64);
    let mut draw = |rows: usize| DMatrix::from_fn(rows, size, |_, _| rng.random_range(-1.0..1.0));
    let means = draw(count) * 8.0 / (size as f64).sqrt();
    if !is_full {
        return MultivariateGaussian::diagonal(&means, &draw(count).map(f64::exp));
    }
    let covariance = |_| {
        let root = draw(size);
        &root * root.transpose() * 2.0 / size as f64 + 0.3 * DMatrix::identity(size, size)
    };
    MultivariateGaussian::new(&means, &Vec::from_iter((0..count).map(covariance)))
}

/// Adds the times to the tables, and prints how high the default fit and hmmlearn's ten starts get.
fn one<E: Stored<Observation = Vec<f64>>>(
    (program, what): (&str, &str),
    [truth, template]: [E; 2],
    tables: &mut [Vec<String>; 3],
) -> Result<()> {
    compare_family((program, what), truth.clone(), (100, 1000), tables)?;
    let truth = sticky(0.2, truth)?;
    let (data, start) = (samples(&truth, 500, 8)?, Instant::now());
    let mine = Fit::new().fit(&Hmm::uniform(template)?, &data)?.model.assess(&data)?.log_likelihood;
    let seconds = start.elapsed().as_secs_f64();
    let ten = python(program, "ten", json!({"model": truth, "data": data}))?;
    let [theirs, their_time] = [ten.log_likelihood, ten.em].map(Option::unwrap_or_default);
    println!("| {what} | {mine:.3} | {seconds:.1} | {theirs:.3} | {:.1} |", their_time / 1000.0);
    Ok(())
}

pub fn compare(program: &str, tables: &mut [Vec<String>; 3]) -> Result<()> {
    println!(
        "| A fit to 8 x 500 | hpoca: ln L | s | the best of ten of hmmlearn | s |\n|---|---|---|---|---|"
    );
    for (size, is_full) in [(2, true), (8, true), (2, false), (8, false)] {
        let what = format!("{size}-vectors, {}", if is_full { "full" } else { "diagonal" });
        let standard = if is_full {
            MultivariateGaussian::standard
        } else {
            MultivariateGaussian::standard_diagonal
        };
        one((program, &what), [normals(STATES, size, is_full)?, standard(STATES, size)?], tables)?;
        let [truth, template] = [normals(2 * STATES, size, is_full)?, standard(2 * STATES, size)?]
            .map(|components| Mixture::uniform(STATES, components));
        one((program, &format!("{what}, mixtures of 2")), [truth?, template?], tables)?;
    }
    Ok(())
}
