//! Room for quads that starts on a cache line, so that no load of two quads spans two lines.

use std::ops::{Deref, DerefMut};

use crate::kernel::Quad;
use crate::scalar::Scalar;

#[derive(Debug)]
pub(super) struct Aligned<C> {
    quads: Vec<Quad<C>>,
    skipped: usize,
}

impl<C: Clone> Aligned<C> {
    /// The `count` quads that `quads` gives.
    #[inline]
    pub fn collect(count: usize, quads: impl IntoIterator<Item = Quad<C>>) -> Self {
        let (mut all, mut quads) = (Vec::<Quad<C>>::with_capacity(count + 1), quads.into_iter());
        let (skipped, first) = (all.as_ptr().align_offset(64).min(1), quads.next());
        all.extend(first.iter().cycle().take(1 + skipped).cloned());
        all.extend(quads);
        Aligned { skipped: skipped.min(all.len()), quads: all }
    }

    /// If that takes more room, it may no longer start on a cache line.
    #[inline]
    pub fn push(&mut self, quad: Quad<C>) {
        self.quads.push(quad);
    }

    /// The same for several.
    #[inline]
    pub fn extend(&mut self, quads: impl Iterator<Item = Quad<C>>) {
        self.quads.extend(quads);
    }

    #[inline]
    pub fn assign(&mut self, quads: &[Quad<C>]) {
        self.truncate(0);
        self.quads.extend_from_slice(quads);
    }

    /// Becomes `count` copies of a quad.
    #[inline]
    pub fn reset(&mut self, count: usize, quad: Quad<C>) {
        self.truncate(0);
        self.quads.resize(self.skipped + count, quad);
    }

    /// Makes room for this many more. If that moves them, they may no longer start on a cache line.
    #[inline]
    pub fn reserve(&mut self, quads: usize) {
        self.quads.reserve(quads);
    }

    /// Takes off the first `quads`.
    #[inline]
    pub fn skip(&mut self, quads: usize) {
        self.quads.drain(self.skipped..self.skipped + quads);
    }

    pub fn truncate(&mut self, quads: usize) {
        self.quads.truncate(quads.saturating_add(self.skipped));
    }
}

impl<C: Scalar> Aligned<C> {
    pub fn zero(count: usize) -> Self {
        let quads = vec![Quad::zero(); count + 1];
        let mut zero = Aligned { skipped: quads.as_ptr().align_offset(64).min(1), quads };
        zero.truncate(count);
        zero
    }

    /// Makes room for at least `quads`, and may forget what it held.
    pub fn grow(&mut self, quads: usize) {
        if self.len() < quads {
            self.quads = Vec::new();
            *self = Self::zero(quads);
        }
    }
}

impl<C: Clone> Clone for Aligned<C> {
    fn clone(&self) -> Self {
        Self::collect(self.len(), self.iter().cloned())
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
