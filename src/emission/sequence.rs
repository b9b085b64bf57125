//! What counts as a sequence of observations.

use super::known::Known;

/// A sequence of observations `T`: a slice, array or `Vec` of `T`, or of `Option<T>` in which
/// `None` is a missing observation.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hmm::uniform(Poisson::new([2.0, 9.0])?)?;
/// assert_eq!(model.log_likelihood(&[3, 8])?, model.log_likelihood(&vec![Some(3), Some(8)])?);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a sequence of `{T}`, which is what this model observes",
    note = "a sequence is a slice, an array, a `Vec` or an `Annotated` of `{T}` or of `Option<{T}>`",
    note = "`fit` and `score_all` take a list of sequences, and `log_likelihood` and `viterbi` take one"
)]
pub trait Sequence<T>: Sync {
    /// `T` or `Option<T>`.
    type Item: Clone + Into<Option<T>> + Sync;

    /// The observations in order.
    fn items(&self) -> &[Self::Item];

    /// What is known of the hidden run, each with its position. See [`Annotated`].
    fn known(&self) -> &[(usize, Known)] {
        &[]
    }

    /// The inputs of each step; empty for a model that takes none. See [`Annotated`].
    fn inputs(&self) -> &[Vec<f64>] {
        &[]
    }
}

/// The inputs of one step, which are none if the sequence has none.
#[inline]
pub(crate) fn inputs_at<T>(sequence: &(impl Sequence<T> + ?Sized), position: usize) -> &[f64] {
    sequence.inputs().get(position).map_or(&[], Vec::as_slice)
}

/// The sequence with every observation missing and nothing known. Only its inputs stay.
pub(crate) fn blanked<T>(sequence: &(impl Sequence<T> + ?Sized)) -> Annotated<Vec<Option<T>>> {
    Annotated::new(sequence.items().iter().map(|_| None).collect()).with_inputs(sequence.inputs())
}

#[diagnostic::do_not_recommend]
impl<T, O: Clone + Into<Option<T>> + Sync> Sequence<T> for [O] {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, O: Clone + Into<Option<T>> + Sync, const N: usize> Sequence<T> for [O; N] {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, O: Clone + Into<Option<T>> + Sync> Sequence<T> for Vec<O> {
    type Item = O;

    fn items(&self) -> &[O] {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T, Q: Sequence<T> + ?Sized> Sequence<T> for &Q {
    type Item = Q::Item;

    fn items(&self) -> &[Q::Item] {
        (**self).items()
    }

    fn known(&self) -> &[(usize, Known)] {
        (**self).known()
    }

    fn inputs(&self) -> &[Vec<f64>] {
        (**self).inputs()
    }
}

/// A sequence with inputs for its steps, or with something known of its hidden run. Every query and every fit
/// sums over the runs that agree with what is known, so a score is that of the observations and the knowledge
/// together.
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
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Annotated<Q> {
    /// The observations. Their own inputs, and what they know, count unless others are given here.
    pub sequence: Q,
    known: Vec<(usize, Known)>,
    inputs: Vec<Vec<f64>>,
}

impl<Q> Annotated<Q> {
    /// A sequence with no inputs, of whose run nothing is known yet.
    pub fn new(sequence: Q) -> Self {
        Annotated { sequence, known: Vec::new(), inputs: Vec::new() }
    }

    /// Sets the inputs: a row of numbers for each observation, missing ones included. The step that leads to an
    /// observation and its emission see its row, and the start sees the first.
    pub fn with_inputs(self, rows: impl IntoIterator<Item = impl AsRef<[f64]>>) -> Self {
        Annotated { inputs: rows.into_iter().map(|row| row.as_ref().to_vec()).collect(), ..self }
    }

    /// Adds what is known after the observation at `position`. Everything given for a position holds.
    pub fn at(mut self, position: usize, known: Known) -> Self {
        self.known.push((position, known));
        self
    }
}

impl<O: Clone> Annotated<Vec<O>> {
    /// Each observation with its inputs, as a [filter](crate::Filter::push_with) takes them.
    pub fn steps(&self) -> impl Iterator<Item = (O, &[f64])> {
        let inputs = |at: usize| self.inputs.get(at).map_or(&[][..], Vec::as_slice);
        self.sequence.iter().cloned().enumerate().map(move |(at, own)| (own, inputs(at)))
    }
}

#[diagnostic::do_not_recommend]
impl<T, Q: Sequence<T>> Sequence<T> for Annotated<Q> {
    type Item = Q::Item;

    fn items(&self) -> &[Q::Item] {
        self.sequence.items()
    }

    fn known(&self) -> &[(usize, Known)] {
        if self.known.is_empty() { self.sequence.known() } else { &self.known }
    }

    fn inputs(&self) -> &[Vec<f64>] {
        if self.inputs.is_empty() { self.sequence.inputs() } else { &self.inputs }
    }
}
