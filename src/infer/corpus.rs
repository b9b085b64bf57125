//! Sequences checked, coded and grouped for the kernels.
//!
//! The grouping depends on the data and the model's shape alone. Shards are merged in order, so no
//! result depends on the number of threads.

use std::collections::HashSet;

use super::check::check;
use super::coder::Coder;
use super::detail::{Detail, band};
use super::inputs::Inputs;
use crate::emission::Observed;
use crate::trellis::{Band, Bundle, End, Pool, vectors};
use crate::{Emission, Model, Process, Result, Sequence, parallel};

/// The work, in vector multiply-adds a pass, below which a shard is not worth a thread.
const SHARD_WORK: f64 = 400_000.0;
const MOST_SHARDS: f64 = 256.0;

/// The bundles that one thread runs at a go.
#[derive(Debug)]
pub(crate) struct Shard<T> {
    /// The observation of each code from 1 on. A symbol is there once.
    pub observed: Observed<T>,
    /// Empty unless the dynamics takes inputs.
    pub inputs: Inputs,
    pub bundles: Vec<Bundle>,
}

#[derive(Debug)]
pub(crate) struct Corpus<T> {
    /// Holds each sequence that has both a weight and a state.
    pub shards: Vec<Shard<T>>,
    /// The length and the weight of each sequence.
    pub sequences: Vec<(usize, f64)>,
    /// Storage that passes borrow, so that a fit does not allocate its trellis anew each time.
    pub stores: Pool<f64>,
}

/// The sequences of a bundle, from the longest down.
type Group<'a> = (Band, &'a [usize]);

impl<T: Clone + std::fmt::Debug + Send + Sync> Corpus<T> {
    pub fn new<E: Emission<Observation = T>>(
        process: &Process<E>,
        sequences: &[impl Sequence<T>],
        weights: Option<&[f64]>,
        detail: Detail,
    ) -> Result<Self> {
        check(process, sequences, weights)?;
        let weight = |id: usize| weights.map_or(1.0, |weights| weights[id]);
        let sizes: Vec<(usize, f64)> =
            sequences.iter().enumerate().map(|(id, s)| (s.items().len(), weight(id))).collect();
        let mut order: Vec<usize> = (0..sizes.len())
            .filter(|&id| sizes[id].1 > 0.0 && !process.is_stateless(sizes[id].0))
            .collect();
        order.sort_by_key(|&id| std::cmp::Reverse(sizes[id].0));

        let mut known = sequences.iter().flat_map(Sequence::known);
        let detail = if known.any(|(_, known)| known.tells_counters_apart()) {
            detail.unfolded()
        } else {
            detail
        };
        let groups = group(process, &order, |id| sizes[id].0, detail);
        let shards = parallel::try_map(
            split(process, &groups, least_steps(process, sequences)),
            |groups| {
                let mut coder = Coder::new(process);
                let bundle = |(_, ids): &Group| coder.bundle(sequences, &sizes, ids, detail);
                let bundles = groups.iter().map(bundle).collect::<Result<_>>()?;
                Ok(Shard { observed: coder.observed, inputs: coder.inputs, bundles })
            },
        )?;
        Ok(Corpus { shards, sequences: sizes, stores: Pool::default() })
    }

    /// Sequences of missing observations for a dynamics with no inputs, given by ascending length and weight.
    /// All with the same `max_counter` share one lane.
    pub fn blank<E: Emission>(process: &Process<E>, sequences: Vec<(usize, f64)>) -> Self {
        let ends: Vec<End> = (sequences.iter().enumerate())
            .map(|(id, &(time, weight))| End { time, lane: 0, id, weight })
            .filter(|end| !process.is_stateless(end.time))
            .collect();
        let shard = |ends: &[End]| {
            let band =
                band(process, process.highest_start, ends[ends.len() - 1].time, Detail::Narrow);
            let bundles = vec![Bundle { ends: ends.to_vec(), ..Bundle::blank(band) }];
            Shard { observed: Observed::default(), inputs: Inputs::default(), bundles }
        };
        let shards = ends.chunk_by(|a, b| process.cap(a.time) == process.cap(b.time)).map(shard);
        Corpus { shards: shards.collect(), sequences, stores: Pool::default() }
    }

    pub fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.shards.iter().flat_map(|shard| &shard.bundles)
    }

    /// Puts results, `[shard][bundle][end]`, in the order of the sequences. One that no bundle holds
    /// gets `absent`.
    pub fn in_order<R: Clone>(&self, results: Vec<Vec<Vec<R>>>, absent: R) -> Vec<R> {
        let mut ordered = vec![absent; self.sequences.len()];
        for (bundle, results) in self.bundles().zip(results.into_iter().flatten()) {
            bundle.ends.iter().zip(results).for_each(|(end, result)| ordered[end.id] = result);
        }
        ordered
    }
}

/// Bundles sequences, which are in `order` of falling length, so that each product has enough rows
/// to fill its tiles and little is spent past the end of the shorter ones.
fn group<'a, E: Emission>(
    process: &Process<E>,
    mut order: &'a [usize],
    length: impl Fn(usize) -> usize,
    detail: Detail,
) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    while let Some(&longest) = order.first() {
        let band = band(process, process.highest_start, length(longest), detail);
        let lanes = match band.area() / (band.length + 1) as f64 {
            _ if process.layout().labels > 0 || process.structure().inputs > 0 => 1,
            _ if process.structure().jump.is_some() => 1,
            ..8.0 => (96 / vectors(cells(process))).max(8) / 4 * 4,
            ..48.0 => 4,
            _ => 1,
        };
        let is_near = |&&id: &&usize| {
            length(id) >= band.length - band.length / 5
                && process.cap(length(id)) == process.cap(band.length)
        };
        let (ids, rest) = order.split_at(order.iter().take(lanes).take_while(is_near).count());
        groups.push((band, ids));
        order = rest;
    }
    groups
}

/// About the cells of a row.
fn cells<E: Emission>(process: &Process<E>) -> usize {
    let is_levelwise = process.rules.is_packed || process.structure().jump.is_some();
    let levels = if is_levelwise { process.structure().top().min(31) + 1 } else { 1 };
    process.states() * levels
}

/// The fewest steps of a shard. Each works out the matrices of its own rows of inputs, so where rows repeat, shards are
/// large enough for that not to count.
fn least_steps<E: Emission>(
    process: &Process<E>,
    sequences: &[impl Sequence<E::Observation>],
) -> usize {
    let (inputs, mut steps) = (process.structure().inputs, 0);
    let rows =
        sequences.iter().filter(|_| inputs > 0 && sequences.len() > 1).flat_map(Sequence::inputs);
    let bits = |row: &Vec<f64>| row[..inputs].iter().map(|input| input.to_bits()).collect();
    let distinct: HashSet<Vec<u64>> = rows.inspect(|_| steps += 1).map(bits).collect();
    if 2 * distinct.len() <= steps { 32 * distinct.len() } else { 0 }
}

/// Splits bundles into shards of about equal work.
fn split<'a, 'g, E: Emission>(
    process: &Process<E>,
    groups: &'a [Group<'g>],
    least_steps: usize,
) -> Vec<&'a [Group<'g>]> {
    let row = (cells(process) * vectors(cells(process)) + 4) as f64;
    let work = |(band, ids): &Group| band.area() * ids.len() as f64 * row;
    let all: f64 = groups.iter().map(work).sum();
    let enough = SHARD_WORK.max(all / MOST_SHARDS).max(100.0 * process.chain.len() as f64);
    let (mut held, mut steps) = (0.0, 0);
    let is_full = |group: &Group| {
        (held, steps) = (held + work(group), steps + group.0.length * group.1.len());
        let is_full = held >= enough && steps >= least_steps;
        if is_full {
            (held, steps) = (0.0, 0);
        }
        is_full
    };
    groups.split_inclusive(is_full).collect()
}
