//! How closely two results must agree.

use std::marker::PhantomData;

use proptest::test_runner::TestCaseError;

use crate::{Emission, Error, Process, Scalar};

/// A check's outcome, which `?` passes on inside `proptest!`.
pub type Outcome = Result<(), TestCaseError>;

/// What can be asked of a result that is an `f64` whatever the scalar is.
const FLOAT_TOLERANCE: f64 = 1e-12;

/// How closely the identities must hold for the scalar `S`.
#[derive(Clone, Copy, Debug)]
pub struct Identities<S> {
    tolerance: f64,
    may_underflow: bool,
    scalar: PhantomData<S>,
}

/// Why a check ended early.
pub(super) enum Halt {
    Refused(Error),
    Broken(String),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Refused(error)
    }
}

pub(super) type Checked = Result<(), Halt>;

/// Runs are listed and unrolled from products of rows, in discrete time.
pub(super) fn require_rows<E: Emission>(process: &Process<E>) -> Checked {
    let structure = process.structure();
    let has_rows = structure.all_formulas().next().is_none() && !process.rules.is_packed;
    require(has_rows, || {
        "this check takes no formulas in the dynamics, none of the counter, and no continuous time"
            .into()
    })
}

pub(super) fn require(holds: bool, message: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(Halt::Broken(message())) }
}

impl<S: Scalar> Identities<S> {
    /// Results must agree to `tolerance`, times the size of their logarithm where that is over 1.
    ///
    /// Those that are of the type `S` are compared in `S`. So a double-double can be held to 1e-28, and with a
    /// tolerance of 0 an exact scalar is held to `==`. Those that are `f64` in every scalar, such as `log_joint`,
    /// are held to no less than 1e-12.
    pub fn new(tolerance: f64) -> Self {
        Identities { tolerance, may_underflow: false, scalar: PhantomData }
    }

    /// Lets `Error::Underflow` pass, for a scalar of limited range. A wrong number still fails.
    #[must_use]
    pub fn may_underflow(self) -> Self {
        Identities { may_underflow: true, ..self }
    }

    pub(super) fn run(&self, check: impl FnOnce() -> Checked) -> Outcome {
        match check() {
            Ok(()) => Ok(()),
            Err(Halt::Refused(Error::Underflow { .. })) if self.may_underflow => Ok(()),
            Err(Halt::Refused(error)) => Err(TestCaseError::fail(error.to_string())),
            Err(Halt::Broken(message)) => Err(TestCaseError::fail(message)),
        }
    }

    pub(super) fn close(&self, what: &str, found: f64, expected: f64) -> Checked {
        let allowed =
            self.tolerance.max(FLOAT_TOLERANCE) * found.abs().min(expected.abs()).max(1.0);
        let is_close = found == expected || (found - expected).abs() <= allowed;
        require(is_close, || format!("{what}: {found} is not {expected}"))
    }

    /// Compares the leading digits of two numbers.
    pub(super) fn same(&self, what: &str, found: &S, expected: &S) -> Checked {
        let size = if expected.is_zero() { 0.0 } else { expected.ln().abs().max(1.0) };
        self.within(
            what,
            found,
            expected,
            &(S::from_value(self.tolerance * size) * expected.clone()),
        )
    }

    /// Compares two probabilities or counts, of which a part too small to matter may be lost.
    pub(super) fn same_share(&self, what: &str, found: &S, expected: &S) -> Checked {
        self.within(
            what,
            found,
            expected,
            &S::from_value(self.tolerance * expected.value().max(1.0)),
        )
    }

    fn within(&self, what: &str, found: &S, expected: &S, slack: &S) -> Checked {
        if expected.is_lost() {
            return Err(Error::Underflow { sequence: None }.into());
        }
        let is_under = |a: &S, b: &S| *a <= b.clone() + slack.clone();
        require(is_under(found, expected) && is_under(expected, found), || {
            format!("{what}: {found:?} is not {expected:?}")
        })
    }
}
