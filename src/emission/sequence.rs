//! What counts as a sequence of observations.

/// A sequence of observations `T`: a slice, array or `Vec` of `T`, or of `Option<T>` in which
/// `None` is a missing observation.
pub trait Sequence<T>: Sync {
    /// `T` or `Option<T>`.
    type Item: Clone + Into<Option<T>> + Sync;

    /// The observations in order.
    fn items(&self) -> &[Self::Item];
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
}
