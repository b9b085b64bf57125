//! The one place that uses threads.

/// `work` on each item, on all threads if the `rayon` feature is on. Results keep their order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Send + Sync,
) -> Vec<R> {
    let items: Vec<T> = items.into_iter().collect();
    #[cfg(feature = "rayon")]
    if items.len() > 1 {
        use rayon::prelude::*;
        return items.into_par_iter().with_max_len(1).map(work).collect();
    }
    items.into_iter().map(work).collect()
}

/// [`map`] for work that can fail. The error is the first in the items' order.
pub(crate) fn try_map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> crate::Result<R> + Send + Sync,
) -> crate::Result<Vec<R>> {
    map(items, work).into_iter().collect()
}
