//! The latest steps of a stream, kept so that they can be taken again on more levels.

use std::collections::VecDeque;
use std::sync::Arc;

use super::state::{State, Step};
use crate::Scalar;

/// The steps between two states that are kept.
pub(super) const CHAPTER: usize = 512;

#[derive(Clone, Debug)]
pub(super) struct Chapter<T, S> {
    pub start: State<S>,
    pub steps: Vec<Step<T>>,
}

/// From the oldest chapter to the open one. A clone shares them.
#[derive(Clone, Debug)]
pub(super) struct History<T, S>(pub VecDeque<Arc<Chapter<T, S>>>);

impl<T: Clone, S: Scalar> History<T, S> {
    /// Whether the next step can go into a chapter that is open.
    pub fn has_room(&self) -> bool {
        self.0.back().is_some_and(|open| open.steps.len() < CHAPTER)
    }

    /// Opens a chapter at a state, and forgets what is over `steps` back or past `bytes`. Each step has this many inputs.
    pub fn open(&mut self, start: State<S>, inputs: usize, steps: usize, bytes: usize) {
        let each = 3 * start.column.bytes() + CHAPTER * (size_of::<Step<T>>() + 8 * inputs);
        let closed = steps.div_ceil(CHAPTER).min(bytes / each);
        self.0.drain(..self.0.len().saturating_sub(closed));
        self.0.push_back(Arc::new(Chapter { start, steps: Vec::with_capacity(CHAPTER) }));
    }

    pub fn push(&mut self, step: Step<T>) {
        self.0
            .back_mut()
            .into_iter()
            .zip([step])
            .for_each(|(open, step)| Arc::make_mut(open).steps.push(step));
    }
}
