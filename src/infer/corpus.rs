//! Sequences that are checked and grouped for the kernels. A shard is coded by the thread that runs it.

use std::borrow::Cow;
use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::OnceLock;

use super::check::check_source;
use super::coder::Coder;
use super::detail::{Detail, band};
use super::inputs::Inputs;
use super::plan::{Part, plan};
use super::source::{Copied, Outline, Shared, Source, shared};
use super::stage::cached;
use crate::emission::Observed;
use crate::trellis::{Bundle, End, Pool};
use crate::{Emission, Process, Result, Sequence, parallel};

/// Longer sequences are taken to be distinct.
const MOST_COMPARED: usize = 4096;

/// The bundles that one thread runs at a go.
#[derive(Clone, Debug)]
pub(crate) struct Shard<T> {
    /// The observation of each code from 1 on. One that has a key is there once.
    pub observed: Observed<T>,
    /// Empty unless the dynamics takes inputs.
    pub inputs: Inputs,
    pub bundles: Vec<Bundle>,
}

pub(crate) struct Corpus<'a, E: Emission> {
    source: Shared<'a, E>,
    detail: Detail,
    /// Whether any sequence has inputs, or anything known.
    is_annotated: bool,
    parts: Vec<Part>,
    /// That of each part, if they are kept for further passes.
    shards: Vec<OnceLock<Shard<E::Observation>>>,
    /// The length and the weight of each sequence.
    pub sequences: Vec<(usize, f64)>,
    /// Storage that passes borrow, so that a fit does not allocate its trellis anew each time.
    pub stores: Pool<f64>,
}

impl<'a, E: Emission + 'a> Corpus<'a, E> {
    /// Sequences for one pass, or a few.
    pub fn new(
        process: &Process<E>,
        sequences: &'a [impl Sequence<E::Observation>],
        weights: Option<&[f64]>,
        detail: Detail,
    ) -> Result<Self> {
        Self::of(process, shared(sequences), weights, (detail, false))
    }

    /// Sequences for the many passes of a fit, which only needs sums over all of them. So equal ones run as one.
    pub fn kept(process: &Process<E>, source: Shared<'a, E>, weights: &[f64]) -> Result<Self> {
        let mut corpus = Self::of(process, source, Some(weights), (Detail::Narrow, true))?;
        corpus.shards.resize_with(corpus.parts.len(), OnceLock::new);
        let short = (0..corpus.parts.len()).filter(|&at| !corpus.parts[at].is_long);
        parallel::try_map(short, |at| corpus.shard(process, at).map(drop))?;
        Ok(corpus)
    }

    fn of(
        process: &Process<E>,
        source: Shared<'a, E>,
        weights: Option<&[f64]>,
        (mut detail, merges): (Detail, bool),
    ) -> Result<Self> {
        let (mut sequences, mut is_annotated) = (Vec::with_capacity(source.count()), false);
        check_source(process, &*source, weights, &mut |Outline { length, known, inputs }| {
            sequences.push((length, weights.map_or(1.0, |weights| weights[sequences.len()])));
            is_annotated |= !known.is_empty() || !inputs.is_empty();
            if known.iter().any(|(_, known)| known.tells_counters_apart()) {
                detail = detail.unfolded();
            }
        })?;
        let sizes = if merges {
            merged(process, &*source, &sequences).into()
        } else {
            Cow::from(&sequences)
        };
        let parts = plan(process, &*source, &sizes, (detail, is_keyed(process, &*source)));
        Ok(Corpus {
            source,
            detail,
            is_annotated,
            parts,
            shards: Vec::new(),
            sequences,
            stores: Pool::default(),
        })
    }

    /// Sequences of missing observations for a dynamics with no inputs, given by ascending length and weight.
    /// All with the same `max_counter` share one lane.
    pub fn blank(process: &Process<E>, sequences: Vec<(usize, f64)>) -> Self {
        let ends: Vec<End> = (sequences.iter().enumerate())
            .map(|(id, &(time, weight))| End { time, lane: 0, id, weight })
            .filter(|end| !process.is_stateless(end.time))
            .collect();
        let (mut parts, mut shards, detail) = (Vec::new(), Vec::new(), Detail::Narrow);
        for ends in ends.chunk_by(|a, b| process.cap(a.time) == process.cap(b.time)) {
            let band = band(process, process.highest_start, ends[ends.len() - 1].time, detail);
            let uncoded = Bundle { lanes: 1, ..Bundle::uncoded(band, ends.to_vec()) };
            let bundles = vec![Bundle { codes: vec![0; band.length], ..uncoded.clone() }];
            shards.push(
                Shard { observed: Observed::default(), inputs: Inputs::default(), bundles }.into(),
            );
            parts.push(Part { bundles: vec![uncoded], is_long: false });
        }
        let source = shared(Vec::<Copied<E::Observation>>::new());
        Corpus {
            source,
            detail,
            is_annotated: false,
            parts,
            shards,
            sequences,
            stores: Pool::default(),
        }
    }

    pub(super) fn source(&self) -> &dyn Source<E> {
        &*self.source
    }

    /// All bundles, with no codes.
    pub fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.parts.iter().flat_map(|part| &part.bundles)
    }

    /// The end of a corpus of one sequence, if that may run in pieces.
    pub(super) fn only_long(&self) -> Option<&End> {
        self.parts.first().filter(|part| part.is_long)?.bundles[0].ends.first()
    }

    /// The shards that have been kept so far.
    pub fn shards(&self) -> impl Iterator<Item = &Shard<E::Observation>> {
        self.shards.iter().filter_map(OnceLock::get)
    }

    /// The shard of a part.
    pub(super) fn shard(
        &self,
        process: &Process<E>,
        part: usize,
    ) -> Result<Cow<'_, Shard<E::Observation>>> {
        let code = || {
            let uncoded = &self.parts[part].bundles;
            let mut coder =
                Coder::new(process, uncoded.iter().map(|own| own.band.length * own.lanes).sum());
            let mut bundles = Vec::with_capacity(uncoded.len());
            for uncoded @ Bundle { band, lanes, ends, .. } in uncoded {
                let mut bundle = Bundle { codes: vec![0; band.length * lanes], ..uncoded.clone() };
                for &End { id, lane, time, .. } in ends.iter().rev() {
                    self.source.code(
                        id,
                        0..time,
                        &mut coder,
                        bundle.codes.get_mut(lane..).unwrap_or_default(),
                        *lanes,
                    );
                    if self.is_annotated {
                        let Outline { known, inputs, .. } = self.source.outline(id);
                        coder.rows.annotate(
                            process,
                            &mut bundle,
                            (id, lane),
                            (known, inputs),
                            self.detail,
                        )?;
                    }
                }
                bundles.push(bundle.with_masks_in_order());
            }
            Ok(Shard { observed: coder.observed, inputs: coder.rows.inputs, bundles })
        };
        match self.shards.get(part) {
            Some(kept) => cached(kept, code).map(Cow::Borrowed),
            None => code().map(Cow::Owned),
        }
    }

    /// What `whole` gives for each shard, or else `in_pieces` for each of its ends, all in one list.
    pub fn map<R: Send>(
        &self,
        process: &Process<E>,
        in_pieces: &(dyn Fn(&End) -> Result<Option<Vec<R>>> + Sync),
        whole: &(dyn Fn(&Shard<E::Observation>) -> Result<Vec<R>> + Sync),
    ) -> Result<Vec<R>> {
        let by_part = parallel::try_map(0..self.parts.len(), |at| {
            let part = &self.parts[at];
            if part.is_long {
                let ends: Vec<&End> = part.bundles.iter().flat_map(|bundle| &bundle.ends).collect();
                let cut = parallel::try_map(0..ends.len(), |at| in_pieces(ends[at]))?;
                if let Some(all) = cut.into_iter().collect::<Option<Vec<Vec<R>>>>() {
                    return Ok(joined(all));
                }
            }
            whole(&*self.shard(process, at)?)
        });
        by_part.map(joined)
    }

    /// Puts results, one for each end of each bundle, in the order of the sequences. One that no bundle holds gets `absent`.
    pub fn in_order<R: Clone>(&self, results: Vec<R>, absent: R) -> Vec<R> {
        let (mut ordered, mut results) = (vec![absent; self.sequences.len()], results.into_iter());
        for bundle in self.bundles() {
            bundle.ends.iter().zip(&mut results).for_each(|(end, result)| ordered[end.id] = result);
        }
        ordered
    }
}

fn joined<R>(lists: Vec<Vec<R>>) -> Vec<R> {
    let mut all = Vec::with_capacity(lists.iter().map(Vec::len).sum());
    lists.into_iter().for_each(|mut list| all.append(&mut list));
    all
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
