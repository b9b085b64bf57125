//! The caller's sequences behind one interface, so that little is compiled again for each type of them.

use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::coder::Coder;
use crate::{Annotated, Emission, Known, Sequence};

/// All of a sequence but its observations.
#[derive(Clone, Copy)]
pub(crate) struct Outline<'a> {
    pub length: usize,
    pub known: &'a [(usize, Known)],
    pub inputs: &'a [Vec<f64>],
}

pub(crate) trait Outlines: Send + Sync {
    fn count(&self) -> usize;
    fn outline(&self, id: usize) -> Outline<'_>;
}

pub(crate) trait Source<E: Emission>: Outlines {
    /// The position and the text of a sequence's first observation that the emission does not admit.
    fn refused(&self, id: usize, emission: &E) -> Option<(usize, String)>;

    /// Writes the code of the observation at each of some positions to every `lanes`th of `codes`.
    fn code(
        &self,
        id: usize,
        positions: Range<usize>,
        coder: &mut Coder<E>,
        codes: &mut [u32],
        lanes: usize,
    );

    /// Puts the items at some positions into `items`.
    fn copy(&self, id: usize, positions: Range<usize>, items: &mut Vec<Option<E::Observation>>);
}

/// Sequences that several owners may share.
pub(crate) type Shared<'a, E> = Arc<dyn Source<E> + 'a>;

/// A sequence of our own.
pub(crate) type Copied<T> = Annotated<Vec<Option<T>>>;

impl<E: Emission> dyn Source<E> + '_ {
    /// The items at some positions, of which it holds only a few at a time.
    pub fn items(
        &self,
        id: usize,
        Range { start, end }: Range<usize>,
    ) -> impl Iterator<Item = Option<E::Observation>> {
        let (mut some, mut next) = (Vec::new().into_iter(), start);
        std::iter::from_fn(move || {
            if some.len() == 0 && next < end {
                let (mut items, last) = (Vec::new(), end.min(next + 1024));
                self.copy(id, next..last, &mut items);
                (some, next) = (items.into_iter(), last);
            }
            some.next()
        })
    }

    /// A copy of a sequence, with these inputs.
    pub fn copied(&self, id: usize, inputs: &[Vec<f64>]) -> Copied<E::Observation> {
        let (outline, mut items) = (self.outline(id), Vec::new());
        self.copy(id, 0..outline.length, &mut items);
        let copy = Annotated::new(items).with_inputs(inputs);
        outline.known.iter().fold(copy, |all, (at, known)| all.at(*at, known.clone()))
    }
}

/// A slice or a `Vec` of sequences `Q` of observations `T`.
pub(crate) struct Listed<L, Q, T>(L, PhantomData<fn(&Q, T)>);

impl<L: Deref<Target = [Q]>, Q, T> Listed<L, Q, T> {
    pub fn new(list: L) -> Self {
        Listed(list, PhantomData)
    }
}

pub(crate) fn shared<'a, E: Emission + 'a, Q: Sequence<E::Observation> + 'a>(
    list: impl Deref<Target = [Q]> + Send + Sync + 'a,
) -> Shared<'a, E> {
    Arc::new(Listed::new(list))
}

impl<L: Deref<Target = [Q]> + Send + Sync, Q: Sequence<T>, T> Outlines for Listed<L, Q, T> {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn outline(&self, id: usize) -> Outline<'_> {
        let sequence = &self.0[id];
        Outline {
            length: sequence.items().len(),
            known: sequence.known(),
            inputs: sequence.inputs(),
        }
    }
}

impl<L, Q, E> Source<E> for Listed<L, Q, E::Observation>
where
    L: Deref<Target = [Q]> + Send + Sync,
    Q: Sequence<E::Observation>,
    E: Emission,
{
    fn refused(&self, id: usize, emission: &E) -> Option<(usize, String)> {
        let items = self.0[id].items();
        let is_admitted =
            |item: &Q::Item| item.clone().into().is_none_or(|value| emission.admits(&value));
        // With no early exit, this loop is vectorised.
        if items.iter().fold(true, |all, item| all & is_admitted(item)) {
            return None;
        }
        let position = items.iter().position(|item| !is_admitted(item))?;
        Some((position, format!("{:?}", items[position].clone().into()?)))
    }

    fn code(
        &self,
        id: usize,
        positions: Range<usize>,
        coder: &mut Coder<E>,
        codes: &mut [u32],
        lanes: usize,
    ) {
        let inputs = self.0[id].inputs().get(positions.clone()).unwrap_or_default();
        coder.code(&self.0[id].items()[positions], inputs, codes, lanes);
    }

    fn copy(&self, id: usize, positions: Range<usize>, items: &mut Vec<Option<E::Observation>>) {
        items.clear();
        items.extend(self.0[id].items()[positions].iter().map(|item| item.clone().into()));
    }
}
