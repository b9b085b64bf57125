//! The Rust peers, on plain HMMs.

use std::hint::black_box;

use anyhow::{Result, ensure};
use bio::stats::hmm::{baum_welch, discrete_emission, forward, viterbi};
use hpoca::Path;
use hpoca::prelude::*;

use crate::Times;
use crate::jobs::{Job, milliseconds};

/// `bio`. Its `em` is the E-step alone.
pub fn bio(job: &Job) -> Result<Times> {
    use ndarray::{Array1, Array2};
    let ours = Hmm::from_machine(job.model.clone())?;
    let array = |m: hpoca::nalgebra::DMatrix<f64>| Array2::from_shape_fn(m.shape(), |at| m[at]);
    let initial = Array1::from_iter(ours.initial().iter().copied());
    let (transition, emission) = (array(ours.transition()), array(ours.emission().probabilities()));
    let hmm = discrete_emission::Model::with_float(&transition, &emission, &initial)?;
    let mut log_likelihood = 0.0;
    let score =
        milliseconds(|| log_likelihood = job.data.iter().map(|s| *forward(&hmm, s).1).sum());
    Ok(Times {
        log_likelihood: Some(log_likelihood),
        em: Some(milliseconds(|| job.data.iter().for_each(|s| _ = black_box(baum_welch(&hmm, s))))),
        score: Some(score),
        viterbi: Some(milliseconds(|| {
            job.data.iter().for_each(|s| _ = black_box(viterbi(&hmm, s)))
        })),
    })
}

/// `hmmm`. It has no single EM iteration and no score, so its best paths are checked instead.
pub fn hmmm(job: &Job) -> Result<Times> {
    use ndarray_for_hmmm::{Array1, Array2};
    let ours = Hmm::from_machine(job.model.clone())?;
    let array = |m: hpoca::nalgebra::DMatrix<f64>| Array2::from_shape_fn(m.shape(), |at| m[at]);
    let initial = Array1::from(ours.initial().as_slice().to_vec());
    let hmm =
        hmmm::HMM::new(array(ours.transition()), array(ours.emission().probabilities()), initial);
    let data: Vec<Array1<usize>> = job.data.iter().cloned().map(Array1::from).collect();
    let viterbi =
        milliseconds(|| data.iter().for_each(|s| _ = black_box(hmm.most_likely_sequence(s))));
    let (first, best) = (&job.data[0], ours.viterbi(&job.data[0])?);
    let theirs = Path { states: hmm.most_likely_sequence(&data[0]).to_vec(), ..best.clone() };
    let error = ours.evaluator().log_path_probability(first, &theirs)? / best.log_probability - 1.0;
    ensure!(error.abs() < 1e-9, "hmmm's best path differs by {error}");
    Ok(Times { log_likelihood: None, em: None, score: None, viterbi: Some(viterbi) })
}
