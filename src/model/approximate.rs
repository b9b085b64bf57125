//! The `approx` traits for emissions and models: the same structure, and parameters that are close.

use approx::{AbsDiffEq, RelativeEq};

use crate::{
    Categorical, CounterModel, Emission, Gaussian, Hmm, Labels, Machine, Poca, Poisson, Tabular,
};

/// Something that is a structure and a list of numbers.
pub trait Numbers: PartialEq {
    fn numbers(&self) -> Vec<f64>;

    fn has_structure_of(&self, _other: &Self) -> bool {
        true
    }

    fn is_close(&self, other: &Self, is_close: impl Fn(&f64, &f64) -> bool) -> bool {
        let (mine, theirs) = (self.numbers(), other.numbers());
        self.has_structure_of(other)
            && mine.len() == theirs.len()
            && mine.iter().zip(&theirs).all(|(mine, theirs)| is_close(mine, theirs))
    }
}

impl Numbers for Categorical {
    fn numbers(&self) -> Vec<f64> {
        self.table().to_vec()
    }

    fn has_structure_of(&self, other: &Self) -> bool {
        self.alphabet() == other.alphabet()
    }
}

impl Numbers for Labels {
    fn numbers(&self) -> Vec<f64> {
        Vec::new()
    }

    fn has_structure_of(&self, other: &Self) -> bool {
        self == other
    }
}

impl Numbers for Poisson {
    fn numbers(&self) -> Vec<f64> {
        self.rates().to_vec()
    }
}

impl Numbers for Gaussian {
    fn numbers(&self) -> Vec<f64> {
        [self.means(), self.variances()].concat()
    }
}

impl<M: Tabular<Emission: Numbers> + PartialEq> Numbers for M {
    fn numbers(&self) -> Vec<f64> {
        [self.process().chain.clone(), self.emission().numbers()].concat()
    }

    fn has_structure_of(&self, other: &Self) -> bool {
        let rules = |m: &Self| {
            (m.kind(), m.states(), m.finals(), m.final_counter(), m.max_counter(), m.capacity())
        };
        rules(self) == rules(other) && self.emission().has_structure_of(other.emission())
    }
}

macro_rules! approx_by_numbers {
    ($([$($generics:tt)*] $type:ty),* $(,)?) => {$(
        impl<$($generics)*> AbsDiffEq for $type {
            type Epsilon = f64;

            fn default_epsilon() -> f64 {
                f64::EPSILON
            }

            fn abs_diff_eq(&self, other: &Self, epsilon: f64) -> bool {
                self.is_close(other, |a, b| a.abs_diff_eq(b, epsilon))
            }
        }

        impl<$($generics)*> RelativeEq for $type {
            fn default_max_relative() -> f64 {
                f64::EPSILON
            }

            fn relative_eq(&self, other: &Self, epsilon: f64, max_relative: f64) -> bool {
                self.is_close(other, |a, b| a.relative_eq(b, epsilon, max_relative))
            }
        }
    )*};
}

approx_by_numbers!(
    [] Categorical,
    [] Poisson,
    [] Gaussian,
    [] Poca,
    [E: Emission + Numbers] Machine<E>,
    [E: Emission + Numbers] Hmm<E>,
    [E: Emission + Numbers, const ZERO_FINAL: bool] CounterModel<E, ZERO_FINAL>,
);
