//! Helpers that several test files share.

use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(2024), failure_persistence: None, ..Config::default() }
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let allowed = tolerance * found.abs().min(expected.abs()).max(1.0);
    assert!(found == expected || (found - expected).abs() <= allowed, "{found} is not {expected}");
}

#[track_caller]
pub fn assert_same_parameters(found: &impl Model, expected: &impl Model, tolerance: f64) {
    assert_eq!(found.parameters().count(), expected.parameters().count());
    for ((parameter, found), (_, expected)) in found.parameters().zip(expected.parameters()) {
        assert!((found - expected).abs() <= tolerance, "{parameter}: {found} is not {expected}");
    }
}

pub fn alphabet(characters: &str) -> Alphabet {
    Alphabet::chars(characters).unwrap()
}

pub fn categorical(characters: &str, probabilities: &[f64]) -> Categorical {
    let matrix = DMatrix::from_row_slice(
        probabilities.len() / characters.len(),
        characters.len(),
        probabilities,
    );
    Categorical::new(alphabet(characters), &matrix).unwrap()
}

/// States 0, 1 and 2 are a departure, nothing and an arrival; each is misreported with `noise`.
pub fn queue(down: f64, up: f64, up_at_zero: f64, noise: f64) -> H1mm {
    let mut builder = H1mm::builder();
    for from in 0..3 {
        builder = builder
            .edge(from, When::Zero, Move::Stay, 1, 1.0 - up_at_zero)
            .edge(from, When::Zero, Move::Up, 2, up_at_zero)
            .edge(from, When::Positive, Move::Down, 0, down)
            .edge(from, When::Positive, Move::Stay, 1, 1.0 - down - up)
            .edge(from, When::Positive, Move::Up, 2, up);
    }
    let (right, wrong) = (1.0 - noise, noise / 2.0);
    builder
        .build(categorical("-.+", &[right, wrong, wrong, wrong, right, wrong, wrong, wrong, right]))
        .unwrap()
}

/// Every sequence of a length.
pub fn all_sequences(symbols: usize, length: u32) -> Vec<Vec<usize>> {
    let digits = |number: usize| (0..length).map(|at| number / symbols.pow(at) % symbols).collect();
    (0..symbols.pow(length)).map(digits).collect()
}
