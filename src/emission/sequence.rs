//! What counts as a sequence of observations.

use super::known::Known;

/// A sequence of observations `T`: a slice, array or `Vec` of `T`, or of `Option<T>` in which
/// `None` is a missing observation.
pub trait Sequence<T>: Sync {
    /// `T` or `Option<T>`.
    type Item: Clone + Into<Option<T>> + Sync;

    /// The observations in order.
    fn items(&self) -> &[Self::Item];

    /// What is known of the hidden run, each with its position. See [`Annotated`].
    fn known(&self) -> &[(usize, Known)] {
        &[]
    }
}

impl<T, O: Clone + Into<Option<T>> + Sync> Sequence<T> for [O] {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

impl<T, O: Clone + Into<Option<T>> + Sync, const N: usize> Sequence<T> for [O; N] {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

impl<T, O: Clone + Into<Option<T>> + Sync> Sequence<T> for Vec<O> {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

impl<T, Q: Sequence<T> + ?Sized> Sequence<T> for &Q {
    type Item = Q::Item;

    fn items(&self) -> &[Q::Item] {
        (**self).items()
    }

    fn known(&self) -> &[(usize, Known)] {
        (**self).known()
    }
}

/// A sequence with something known of its hidden run. Every query and every fit then sums over the runs
/// that agree with it, so a score is that of the observations and the knowledge together.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Annotated, Known};
///
/// let model = Hpoca::random(3, &Alphabet::chars("ab")?, 0)?;
/// let audited = Annotated::new([0, 1, 1, 0, 1]).at(1, Known::state(2)).at(3, Known::counters(3..));
/// let path = model.viterbi(&audited)?;
/// assert!(path.states[1] == 2 && path.counters[3] >= 3);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Annotated<Q> {
    sequence: Q,
    known: Vec<(usize, Known)>,
}

impl<Q> Annotated<Q> {
    /// The observations of a sequence, of whose run nothing is known yet.
    pub fn new(sequence: Q) -> Self {
        Annotated { sequence, known: Vec::new() }
    }

    /// Adds what is known after the observation at `position`. Everything given for a position holds.
    pub fn at(mut self, position: usize, known: Known) -> Self {
        self.known.push((position, known));
        self
    }
}

impl<T, Q: Sequence<T>> Sequence<T> for Annotated<Q> {
    type Item = Q::Item;

    fn items(&self) -> &[Q::Item] {
        self.sequence.items()
    }

    fn known(&self) -> &[(usize, Known)] {
        &self.known
    }
}
