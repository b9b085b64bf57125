//! Which sequences run together.
//!
//! It depends on the data and the model's shape alone. Shards are merged in order, so no result depends on the number
//! of threads.

use std::collections::HashSet;

use super::detail::{Detail, band};
use super::source::Outlines;
use crate::model::Silent;
use crate::trellis::{Bundle, End, Pool, vectors};

/// The work, in vector multiply-adds a pass, below which a shard is not worth a thread.
const SHARD_WORK: f64 = 400_000.0;
const MOST_SHARDS: f64 = 256.0;
/// The bytes of evidence that a bundle should keep under where each observation has its own, so that they stay in cache.
const EVIDENCE: usize = 1 << 19;
/// A shorter sequence is not worth cutting into [pieces](super::cutting).
const LONG: usize = 16_000;

/// The bundles that one thread runs at a go. They have no codes yet.
pub(crate) struct Part {
    pub bundles: Vec<Bundle>,
    /// Whether each of its sequences may run in pieces.
    pub is_long: bool,
}

pub(crate) struct Plan {
    /// They hold each sequence that has both a weight and a state.
    pub parts: Vec<Part>,
    /// The length and the weight of each sequence.
    pub sizes: Vec<(usize, f64)>,
    /// Whether equal observations are likely to share their evidence.
    pub is_keyed: bool,
    /// Storage that passes borrow, so that a fit does not allocate its trellis anew each time.
    pub stores: Pool<f64>,
}

impl Plan {
    /// The sequences run with the `merged` sizes if there are any.
    pub fn new(
        process: &Silent,
        source: &dyn Outlines,
        sizes: Vec<(usize, f64)>,
        merged: Option<&[(usize, f64)]>,
        (detail, is_keyed): (Detail, bool),
    ) -> Self {
        Plan {
            parts: parts(process, source, merged.unwrap_or(&sizes), (detail, is_keyed)),
            sizes,
            is_keyed,
            stores: Pool::default(),
        }
    }

    pub fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.parts.iter().flat_map(|part| &part.bundles)
    }

    /// The end of the only sequence, if that may run in pieces.
    pub fn only_long(&self) -> Option<&End> {
        self.parts.first().filter(|part| part.is_long)?.bundles[0].ends.first()
    }

    /// Puts results, one for each end of each bundle, in the order of the sequences. One that no bundle holds gets `absent`.
    pub fn in_order<R: Clone>(&self, results: Vec<R>, absent: R) -> Vec<R> {
        let (mut ordered, mut results) = (vec![absent; self.sizes.len()], results.into_iter());
        for bundle in self.bundles() {
            bundle.ends.iter().zip(&mut results).for_each(|(end, result)| ordered[end.id] = result);
        }
        ordered
    }
}

fn parts(
    process: &Silent,
    source: &dyn Outlines,
    sizes: &[(usize, f64)],
    (detail, is_keyed): (Detail, bool),
) -> Vec<Part> {
    let is_run = |&id: &usize| sizes[id].1 > 0.0 && !process.is_stateless(sizes[id].0);
    let mut order: Vec<usize> = (0..sizes.len()).filter(is_run).collect();
    order.sort_by_key(|&id| std::cmp::Reverse(sizes[id].0));

    let (structure, cells) = (process.structure(), cells(process));
    let is_chain = structure.top() == 0
        && structure.inputs == 0
        && process.layout().labels == 0
        && !process.rules.is_packed;
    let is_long = |bundle: &Bundle| {
        is_chain
            && bundle
                .ends
                .iter()
                .all(|end| end.time >= LONG && source.outline(end.id).known.is_empty())
    };
    let bundles = group(process, &order, sizes, (detail, is_keyed));
    let row = (cells * vectors(cells) + if is_keyed { 4 } else { 12 * cells }) as f64;
    let work = |bundle: &Bundle| bundle.band.area() * bundle.lanes as f64 * row;
    // Each shard has a set of sums for the chain, and gathers the evidence of the symbols that it meets.
    let (layout, all) = (process.layout(), bundles.iter().map(work).sum::<f64>());
    let setting_up = 100 * layout.chain_len() + 30 * layout.emitters * layout.symbols;
    let (enough, least_steps) =
        (SHARD_WORK.max(all / MOST_SHARDS).max(setting_up as f64), least_steps(process, source));

    let (mut parts, mut held, mut steps) = (Vec::<Part>::new(), 0.0, 0);
    for bundle in bundles {
        let (is_long, is_full) = (is_long(&bundle), held >= enough && steps >= least_steps);
        if parts.last().is_none_or(|part| is_full || part.is_long != is_long) {
            (held, steps) = (0.0, 0);
            parts.push(Part { bundles: Vec::new(), is_long });
        }
        (held, steps) = (held + work(&bundle), steps + bundle.band.length * bundle.lanes);
        parts
            .last_mut()
            .into_iter()
            .zip([bundle])
            .for_each(|(part, bundle)| part.bundles.push(bundle));
    }
    parts
}

/// Bundles sequences, which are in `order` of falling length, so that each product has enough rows
/// to fill its tiles and little is spent past the end of the shorter ones.
fn group(
    process: &Silent,
    mut order: &[usize],
    sizes: &[(usize, f64)],
    (detail, is_keyed): (Detail, bool),
) -> Vec<Bundle> {
    let (mut bundles, quads) = (Vec::new(), vectors(cells(process)));
    while let Some(&longest) = order.first() {
        let band = band(process, process.highest_start, sizes[longest].0, detail);
        let lanes = match band.area() / (band.length + 1) as f64 {
            _ if process.structure().inputs > 0 || process.structure().jump.is_some() => 1,
            ..8.0 => (96 / quads).max(8) / 4 * 4,
            ..48.0 => 4,
            _ => 1,
        };
        let most = if is_keyed {
            lanes
        } else {
            (EVIDENCE / (32 * quads * (band.length + 1))).max(8) / 4 * 4
        };
        let is_near = |&&id: &&usize| {
            let length = sizes[id].0;
            length >= band.length - band.length / 5
                && process.cap(length) == process.cap(band.length)
        };
        let (ids, rest) =
            order.split_at(order.iter().take(lanes.min(most)).take_while(is_near).count());
        let end =
            |(lane, &id): (usize, &usize)| End { time: sizes[id].0, lane, id, weight: sizes[id].1 };
        bundles.push(Bundle::uncoded(band, ids.iter().enumerate().rev().map(end).collect()));
        order = rest;
    }
    bundles
}

/// About the cells of a row.
fn cells(process: &Silent) -> usize {
    let structure = process.structure();
    let is_levelwise = process.rules.is_packed || structure.jump.is_some();
    structure.states * if is_levelwise { structure.top().min(31) + 1 } else { 1 }
}

/// The fewest steps of a shard. Each works out the matrices of its own rows of inputs, so where rows repeat, shards are
/// large enough for that not to count.
fn least_steps(process: &Silent, source: &dyn Outlines) -> usize {
    let (inputs, mut steps, mut distinct) =
        (process.structure().inputs, 0, HashSet::<Vec<u64>>::new());
    for id in 0..if inputs > 0 && source.count() > 1 { source.count() } else { 0 } {
        for row in source.outline(id).inputs {
            distinct.insert(row[..inputs].iter().map(|input| input.to_bits()).collect());
            steps += 1;
        }
    }
    if 2 * distinct.len() <= steps { 32 * distinct.len() } else { 0 }
}
