//! Parameter counts, criteria and divergence.

use crate::common::{alphabet, assert_close, categorical};
use hpoca::prelude::*;

fn coin(characters: &str, probabilities: &[f64]) -> Hmm {
    Hmm::uniform(categorical(characters, probabilities)).unwrap()
}

#[test]
fn parameters_are_counted_without_zeros() {
    let symbols = alphabet("abcd");
    assert_eq!(Hmm::random(3, &symbols, 0).unwrap().free_parameters(), 2 + 3 * 2 + 3 * 3);
    assert_eq!(Hpoca::random(4, &symbols, 0).unwrap().free_parameters(), 4 * 7 + 4 * 11 + 4 * 3);
    assert_eq!(crate::common::queue(0.4, 0.3, 0.3, 0.0).free_parameters(), 3 + 3 * 2);
    assert_eq!(Hpoca::random(4, &symbols, 0).unwrap().equal_hmm_states(), 9);
}

#[test]
fn criteria_of_a_fair_coin() {
    let found =
        coin("ab", &[0.5, 0.5]).assess(&[[Some(0), Some(1), None, Some(1), Some(0)]]).unwrap();
    assert_close(found.bits_per_symbol(), 1.0, 1e-15);
    assert_close(found.aic(), 2.0 + 8.0 * 2f64.ln(), 1e-15);
    assert_close(found.bic(), 10.0 * 2f64.ln(), 1e-15);
}

#[test]
fn divergence_is_exact_when_small_and_matches_symbols_by_name() {
    let (mine, expected) =
        (coin("ab", &[0.25, 0.75]), 6.0 * (0.25 * 0.5f64.ln() + 0.75 * 1.875f64.ln()));
    let found = mine.divergence(&coin("cba", &[0.1, 0.4, 0.5]), 6, 64, 0).unwrap();
    assert_eq!(found.standard_error, None);
    assert_close(found.value, expected, 1e-12);
    assert_eq!(mine.divergence(&coin("ac", &[0.5, 0.5]), 6, 64, 0).unwrap().value, f64::INFINITY);
    assert_eq!(mine.divergence(&coin("ab", &[0.0, 1.0]), 6, 64, 0).unwrap().value, f64::INFINITY);
}

#[test]
fn a_sampled_divergence_is_within_its_error_of_the_exact_one() {
    let symbols = alphabet("ab");
    let (mine, other) =
        (H1mm::random(3, &symbols, 0).unwrap(), Hmm::random(2, &symbols, 1).unwrap());
    let exact = mine.divergence(&other, 13, 8192, 0).unwrap().value;
    let sampled = mine.divergence(&other, 13, 8191, 0).unwrap();
    let error = sampled.standard_error.unwrap();
    assert!(
        (sampled.value - exact).abs() < 4.0 * error && error < 0.05 * exact,
        "{sampled:?} for {exact}"
    );
}
