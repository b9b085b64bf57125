//! The weights of a filter's latest rows of inputs, which often come again.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::infer::inference::Lowered;

/// The rows that are kept.
const ROWS: usize = 4;

type Entry<S> = (Vec<f64>, Arc<Lowered<S>>);

/// From the latest back. A filter's clones share them.
#[derive(Clone, Debug)]
pub(super) struct Recent<S>(Arc<Mutex<VecDeque<Entry<S>>>>);

impl<S> Recent<S> {
    pub fn new() -> Self {
        Recent(Arc::default())
    }

    /// What has been worked out for a row, if anything has.
    pub fn of(&self, row: &[f64]) -> Arc<Lowered<S>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_it =
            |own: &Entry<S>| own.0.iter().map(|x| x.to_bits()).eq(row.iter().map(|x| x.to_bits()));
        let entry = all.iter().position(is_it).and_then(|at| all.remove(at));
        all.truncate(ROWS - 1);
        all.push_front(entry.unwrap_or_else(|| (row.into(), Arc::default())));
        all[0].1.clone()
    }
}
