//! Scalars defined outside the crate go through the same algorithms.

use std::cmp::Ordering;
use std::ops::{Add, Div, Mul};

use crate::common::{all_sequences, assert_close, seeded};
use crate::exact::Exact;
use crate::single::Single;
use hpoca::num_traits::{One, Zero};
use hpoca::prelude::*;
use hpoca::testing::Identities;
use hpoca::testing::{models, with_sequences};
use hpoca::{Error, Evaluator, Parameter, Scalar};
use num_rational::BigRational;
use proptest::prelude::*;

/// A value and its derivative.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Dual(f64, f64);

impl PartialOrd for Dual {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.0.partial_cmp(&other.0)
    }
}

impl Add for Dual {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Dual(self.0 + other.0, self.1 + other.1)
    }
}

impl Mul for Dual {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Dual(self.0 * other.0, self.0 * other.1 + self.1 * other.0)
    }
}

impl Div for Dual {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        Dual(self.0 / other.0, (self.1 - self.0 / other.0 * other.1) / other.0)
    }
}

impl Zero for Dual {
    fn zero() -> Self {
        Dual(0.0, 0.0)
    }
    fn is_zero(&self) -> bool {
        *self == Self::zero()
    }
}

impl One for Dual {
    fn one() -> Self {
        Dual(1.0, 0.0)
    }
}

impl Scalar for Dual {
    fn from_value(value: f64) -> Self {
        Dual(value, 0.0)
    }

    fn ln(&self) -> f64 {
        self.0.ln()
    }
}

fn total(terms: impl IntoIterator<Item = Exact>) -> Exact {
    terms.into_iter().fold(Exact::zero(), Add::add)
}

/// The model with whole weights of at most 4, so that each probability is a small fraction.
fn coarse<M: Model>(model: &M) -> M {
    model.reweighted(|_, p| (p * 4.0).ceil()).unwrap()
}

fn fraction(_: Parameter, value: f64) -> Exact {
    let is_whole = |d: &i32| (value * f64::from(*d) - (value * f64::from(*d)).round()).abs() < 1e-9;
    let denominator = (1..).find(is_whole).unwrap();
    Exact(BigRational::new(
        ((value * f64::from(denominator)).round() as i32).into(),
        denominator.into(),
    ))
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn identities_hold_exactly_in_rationals((model, data) in with_sequences(models(1..=3, 2..=2), 1, 1..=4)) {
        let (model, sequence) = (coarse(&model), &data[0]);
        let (exact, length) = (Evaluator::with_parameters(&model, fraction), sequence.len());
        let joints = all_sequences(2, length as u32).into_iter().map(|s| exact.joint(&s).unwrap());
        prop_assert_eq!(total(joints), exact.acceptance(length).unwrap());

        let (a, b, joint) = (exact.forward(sequence)?, exact.backward(sequence)?, exact.joint(sequence)?);
        let cells = || (0..model.states()).flat_map(|q| (0..=length).map(move |c| (q, c)));
        for t in 0..=length {
            prop_assert_eq!(&total(cells().map(|(q, c)| a.get(t, q, c) * b.get(t, q, c))), &joint);
        }
        prop_assume!(!joint.is_zero());
        let likelihoods = all_sequences(2, length as u32).into_iter().map(|s| exact.likelihood(&s).unwrap());
        prop_assert_eq!(total(likelihoods), Exact::one());

        let (gamma, xi, counts) = (exact.gamma(sequence)?, exact.xi(sequence)?, exact.expected_counts(&data)?);
        for t in 1..=length {
            prop_assert_eq!(gamma.total(t), Exact::one());
            for (q, c) in cells() {
                let steps = (0..model.states()).flat_map(|to| [Move::Down, Move::Stay, Move::Up].map(|m| (m, to)));
                prop_assert_eq!(total(steps.map(|(m, to)| xi.get(t, q, c, m, to))), gamma.get(t - 1, q, c));
            }
        }
        for (parameter, _) in model.parameters() {
            if let Parameter::Edge { from, when, step, to } = parameter {
                let cells = (1..=length).flat_map(|t| (0..t).map(move |c| (t, c))).filter(|&(_, c)| When::at(c) == when);
                prop_assert_eq!(counts.get(parameter), Some(total(cells.map(|(t, c)| xi.get(t, from, c, step, to)))));
            }
        }
        let (found, expected) = (exact.viterbi(sequence)?, model.viterbi(sequence)?);
        prop_assert_eq!((found.start, found.states, found.counters), (expected.start, expected.states, expected.counters));
    }

    #[test]
    fn the_gradient_is_counts_over_parameters((model, data) in with_sequences(models(1..=3, 2..=3), 1, 1..=12)) {
        let model = coarse(&model);
        prop_assume!(model.log_joint(&data[0])?.is_finite());
        let counts = model.evaluator().expected_counts(&data)?;
        for (seeded, value) in model.parameters().filter(|&(_, value)| value > 0.0) {
            let dual = Evaluator::with_parameters(&model, |p, value| Dual(value, f64::from(p == seeded)));
            let Dual(joint, derivative) = dual.joint(&data[0])?;
            assert_close(derivative / joint, counts.get(seeded).unwrap().value() / value, 1e-10);
        }
    }

    #[test]
    fn own_scalars_pass_the_suite((model, data) in with_sequences(models(1..=2, 2..=2), 2, 0..=4)) {
        Identities::<Dual>::new(1e-9).all(&coarse(&model), &data)?;
        Identities::<Single>::new(1e-4).may_underflow().agrees_with_log(&coarse(&model), &data)?;
    }
}

#[test]
fn an_underflow_to_zero_is_not_called_impossible() {
    let model = Hmm::random(2, &crate::common::alphabet("abcd"), 0).unwrap();
    let long = model.sample(2000, 1, 0).unwrap();
    assert!(matches!(model.using::<Single>().log_joint(&long[0]), Err(Error::Underflow { .. })));
    assert!(matches!(model.using::<Single>().viterbi(&long[0]), Err(Error::Underflow { .. })));
}

/// The negative control: the suite must notice a scalar that is not accurate enough.
#[test]
fn the_suite_fails_an_inaccurate_scalar() {
    let model = Hpoca::random(2, &crate::common::alphabet("ab"), 0).unwrap();
    assert!(
        Identities::<Single>::new(1e-12).all(&model, &[vec![Some(0), Some(1), Some(1)]]).is_err()
    );
}

/// The check is in the scalar's own precision: it passes exact fractions with no tolerance, and fails those whose
/// products are off in their twentieth digit.
#[test]
fn the_suite_sees_digits_that_f64_lacks() {
    #[derive(Clone, Debug, PartialEq, PartialOrd)]
    struct Skewed(Exact);

    macro_rules! forward {
        ($($name:ident $method:ident),*) => {$(
            impl $name for Skewed {
                type Output = Self;
                fn $method(self, other: Self) -> Self {
                    Skewed(self.0.$method(other.0))
                }
            }
        )*};
    }
    forward!(Add add, Mul mul, Div div);

    impl Zero for Skewed {
        fn zero() -> Self {
            Skewed(Exact::zero())
        }
        fn is_zero(&self) -> bool {
            self.0.is_zero()
        }
    }

    impl One for Skewed {
        fn one() -> Self {
            Skewed(Exact::one())
        }
    }

    impl Scalar for Skewed {
        fn from_value(value: f64) -> Self {
            Skewed(Exact::from_value(value))
        }
        fn ln(&self) -> f64 {
            self.0.ln()
        }
        fn add_product(&mut self, a: &Self, b: &Self) {
            let skew = Skewed::one() + Skewed::from_value(2f64.powi(-66));
            *self = self.clone() + a.clone() * b.clone() * skew;
        }
    }

    let (model, data) =
        (coarse(&Hpoca::random(2, &crate::common::alphabet("ab"), 0).unwrap()), [[0, 1]]);
    Identities::<Exact>::new(0.0).all(&model, &data).unwrap();
    Identities::<Skewed>::new(1e-18).agrees_with_enumeration(&model, &data[0]).unwrap();
    assert!(Identities::<Skewed>::new(1e-22).agrees_with_enumeration(&model, &data[0]).is_err());
}
