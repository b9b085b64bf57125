//! Room for columns that starts on a cache line, so that no load of two quads spans two lines.

use std::ops::{Deref, DerefMut};

use crate::kernel::Quad;
use crate::scalar::Scalar;

#[derive(Debug)]
pub(super) struct Aligned<C> {
    quads: Vec<Quad<C>>,
    skipped: usize,
}

impl<C: Scalar> Aligned<C> {
    /// Makes room for at least `quads`, and may forget what it held.
    pub fn grow(&mut self, quads: usize) {
        if self.len() < quads {
            self.quads = Vec::new();
            self.quads.resize(quads + 1, Quad::zero());
            self.skipped = self.quads.as_ptr().align_offset(64).min(1);
        }
    }
}

impl<C> Default for Aligned<C> {
    fn default() -> Self {
        Aligned { quads: Vec::new(), skipped: 0 }
    }
}

impl<C> Deref for Aligned<C> {
    type Target = [Quad<C>];

    #[inline(always)]
    fn deref(&self) -> &[Quad<C>] {
        &self.quads[self.skipped..]
    }
}

impl<C> DerefMut for Aligned<C> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Quad<C>] {
        &mut self.quads[self.skipped..]
    }
}
