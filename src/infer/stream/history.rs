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
    /// Notes a step and the state before it, and forgets what is over `steps` back or past `bytes`. Gives whether
    /// that opened a chapter.
    pub fn push(&mut self, before: State<S>, step: Step<T>, steps: usize, bytes: usize) -> bool {
        if let Some(open) = self.0.back_mut().filter(|open| open.steps.len() < CHAPTER) {
            Arc::make_mut(open).steps.push(step);
            return false;
        }
        let each =
            3 * before.column.bytes() + CHAPTER * (size_of::<Step<T>>() + 8 * step.inputs.len());
        let closed = steps.div_ceil(CHAPTER).min(bytes / each);
        self.0.drain(..self.0.len().saturating_sub(closed));
        self.0.push_back(Arc::new(Chapter { start: before, steps: vec![step] }));
        true
    }
}
