//! The caller's sequences, checked and grouped, with what is kept of them between the passes of a fit.

use std::borrow::{Borrow, Cow};
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::OnceLock;

use super::batch::{Batch, Codes, Coding, Shard};
use super::check::check_source;
use super::coder::Coder;
use super::detail::Detail;
use super::observations::{Emitting, Observations};
use super::plan::Plan;
use super::source::{Outline, Shared, Source};
use super::stage::cached;
use crate::emission::Observed;
use crate::{Emission, Process, Result, parallel};

/// Longer sequences are taken to be distinct.
const MOST_COMPARED: usize = 4096;

type Coded<T> = (Observed<T>, Codes);

pub(crate) struct Corpus<'a, E: Emission> {
    pub source: Shared<'a, E>,
    pub plan: Plan,
    detail: Detail,
    /// Whether any sequence has inputs, or anything known.
    is_annotated: bool,
    /// The shard of each part, if they are kept for further passes.
    kept: Vec<OnceLock<Coded<E::Observation>>>,
}

/// A corpus, or a reference to one, with a model that reads it.
pub(crate) struct Bound<'p, E, C> {
    pub corpus: C,
    pub process: &'p Process<E>,
}

impl<'a, E: Emission + 'a> Corpus<'a, E> {
    /// Sequences for one pass, or a few.
    pub fn new(
        process: &Process<E>,
        source: Shared<'a, E>,
        weights: Option<&[f64]>,
        detail: Detail,
    ) -> Result<Self> {
        Self::of(process, source, weights, (detail, false))
    }

    /// Sequences for the many passes of a fit, which only needs sums over all of them. So equal ones run as one.
    pub fn kept(process: &Process<E>, source: Shared<'a, E>, weights: &[f64]) -> Result<Self> {
        let mut corpus = Self::of(process, source, Some(weights), (Detail::Narrow, true))?;
        let parts = &corpus.plan.parts;
        let short = |at: usize| (!parts[at].is_long).then(|| corpus.code(process, at)).transpose();
        let coded = parallel::try_map(parts.len(), &short)?;
        corpus.kept = coded
            .into_iter()
            .map(|coded| coded.map_or_else(OnceLock::new, OnceLock::from))
            .collect();
        Ok(corpus)
    }

    fn of(
        process: &Process<E>,
        source: Shared<'a, E>,
        weights: Option<&[f64]>,
        (mut detail, merges): (Detail, bool),
    ) -> Result<Self> {
        let (mut sizes, mut is_annotated) = (Vec::with_capacity(source.count()), false);
        check_source(process, &*source, weights, &mut |Outline { length, known, inputs }| {
            sizes.push((length, weights.map_or(1.0, |weights| weights[sizes.len()])));
            is_annotated |= !known.is_empty() || !inputs.is_empty();
            if known.iter().any(|(_, known)| known.tells_counters_apart()) {
                detail = detail.unfolded();
            }
        })?;
        let merged = merges.then(|| merged(process, &*source, &sizes));
        let plan = Plan::new(
            process,
            &*source,
            sizes,
            merged.as_deref(),
            (detail, is_keyed(process, &*source)),
        );
        Ok(Corpus { source, plan, detail, is_annotated, kept: Vec::new() })
    }

    /// The most distinct observations of any shard that is kept.
    pub fn most_observed(&self) -> usize {
        self.kept.iter().filter_map(OnceLock::get).map(|own| own.0.values.len()).max().unwrap_or(0)
    }

    fn code(&self, process: &Process<E>, part: usize) -> Result<Coded<E::Observation>> {
        let part = &self.plan.parts[part];
        let mut coder =
            Coder::new(process, part.bundles.iter().map(|own| own.band.length * own.lanes).sum());
        let codes = Codes::new((process, self.detail), part, &mut |end, codes, lanes| {
            self.source.code(end.id, 0..end.time, &mut coder, codes, lanes);
            self.is_annotated.then(|| self.source.outline(end.id))
        })?;
        Ok((coder.observed, codes))
    }
}

impl<'a, E: Emission + 'a, C: Borrow<Corpus<'a, E>> + Sync> Batch for Bound<'a, E, C> {
    fn plan(&self) -> &Plan {
        &self.corpus.borrow().plan
    }

    fn shard(&self, part: usize) -> Result<Shard<'_>> {
        let corpus = self.corpus.borrow();
        let (observed, codes) = match corpus.kept.get(part) {
            Some(kept) => {
                let (observed, codes) = cached(kept, || corpus.code(self.process, part))?;
                (Cow::Borrowed(observed), Cow::Borrowed(codes))
            }
            None => {
                corpus.code(self.process, part).map(|own| (Cow::Owned(own.0), Cow::Owned(own.1)))?
            }
        };
        Ok(Shard {
            observations: Box::new(Emitting { emission: &self.process.emission, observed }),
            codes,
        })
    }

    fn coding(&self, steps: usize) -> Box<dyn Coding<'_> + '_> {
        Box::new((&*self.corpus.borrow().source, Coder::new(self.process, steps)))
    }
}

impl<'a, E: Emission> Coding<'a> for (&(dyn Source<E> + '_), Coder<'a, E>) {
    fn code(&mut self, id: usize, positions: Range<usize>, codes: &mut [u32], lanes: usize) {
        self.0.code(id, positions, &mut self.1, codes, lanes);
    }

    fn finish(self: Box<Self>) -> Box<dyn Observations + 'a> {
        Box::new(Emitting {
            emission: &self.1.process.emission,
            observed: Cow::Owned(self.1.observed),
        })
    }
}

/// Whether observations seem to share their codes, to judge by the first few.
fn is_keyed<E: Emission>(process: &Process<E>, source: &dyn Source<E>) -> bool {
    let first = || {
        (0..source.count().min(1))
            .flat_map(|id| source.items(id, 0..source.outline(id).length.min(16)))
            .flatten()
    };
    !process.layout().has_densities() || first().all(|value| process.emission.key(&value).is_some())
}

/// The sizes, with the weight of each sequence given to the first that is equal to it.
fn merged<E: Emission>(
    process: &Process<E>,
    source: &dyn Source<E>,
    sizes: &[(usize, f64)],
) -> Vec<(usize, f64)> {
    let (mut sizes, mut firsts, hasher) =
        (sizes.to_vec(), HashMap::<u64, usize>::new(), RandomState::new());
    let (mut items, mut own, mut other) = (Vec::new(), Vec::new(), Vec::new());
    let mut keys = |id: usize, keys: &mut Vec<u32>| {
        source.copy(id, 0..source.outline(id).length, &mut items);
        keys.clear();
        for item in &items {
            keys.push(item.as_ref().map_or(Some(0), |value| {
                u32::try_from(process.emission.key(value)?).ok()?.checked_add(1)
            })?);
        }
        Some(())
    };
    for id in 0..if process.inputs() == 0 && sizes.len() > 1 { sizes.len() } else { 0 } {
        let is_plain = sizes[id].0 <= MOST_COMPARED
            && sizes[id].1 > 0.0
            && source.outline(id).known.is_empty();
        if !is_plain || keys(id, &mut own).is_none() {
            continue;
        }
        let first = *firsts.entry(hasher.hash_one(&own)).or_insert(id);
        if first < id && keys(first, &mut other).is_some() && own == other {
            sizes[first].1 += std::mem::take(&mut sizes[id].1);
        }
    }
    sizes
}
