//! The one place that uses threads.

use std::sync::{Mutex, PoisonError};

use crate::Result;

/// Runs `work` on each index. It is not generic, so the scheduler is compiled once.
fn for_each(count: usize, work: &(dyn Fn(usize) + Sync)) {
    #[cfg(feature = "rayon")]
    if count > 1 {
        use rayon::prelude::*;
        return (0..count).into_par_iter().with_max_len(1).for_each(work);
    }
    (0..count).for_each(work);
}

/// `work` on each item, on all threads if the `rayon` feature is on. Results keep their order.
pub(crate) fn map<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each(slots.len(), &|index| {
        let mut slot = slots[index].lock().unwrap_or_else(PoisonError::into_inner);
        slot.1 = slot.0.take().map(&work);
    });
    slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect()
}

/// [`map`] over the indices under `count`, for work that can fail. The error is the first in their order.
pub(crate) fn try_map<R: Send>(
    count: usize,
    work: &(dyn Fn(usize) -> Result<R> + Sync),
) -> Result<Vec<R>> {
    if count == 1 {
        return Ok(vec![work(0)?]);
    }
    map(0..count, work).into_iter().collect()
}
