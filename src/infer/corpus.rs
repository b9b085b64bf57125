//! Sequences checked, coded and grouped for the kernels.
//!
//! The grouping depends on the data and the model's shape alone. Shards are merged in order, so no
//! result depends on the number of threads.

use super::weights::{Detail, band};
use crate::scalar::arithmetic::WIDTH;
use crate::trellis::{Band, Bundle, End, Mask, Pool};
use crate::{Emission, Error, Machine, Result, Sequence, parallel};

/// The work, in vector multiply-adds a pass, below which a shard is not worth a thread.
const SHARD_WORK: f64 = 400_000.0;
const MOST_SHARDS: f64 = 256.0;

/// The bundles that one thread runs at a go.
#[derive(Debug)]
pub(crate) struct Shard<T> {
    /// The observation of each code from 1 on. A symbol is there once.
    pub values: Vec<T>,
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
        machine: &Machine<E>,
        sequences: &[impl Sequence<T>],
        weights: Option<&[f64]>,
        detail: Detail,
    ) -> Result<Self> {
        check(&machine.emission, sequences, weights)?;
        let weight = |id: usize| weights.map_or(1.0, |weights| weights[id]);
        let sizes: Vec<(usize, f64)> =
            sequences.iter().enumerate().map(|(id, s)| (s.items().len(), weight(id))).collect();
        let mut order: Vec<usize> = (0..sizes.len())
            .filter(|&id| sizes[id].1 > 0.0 && !machine.is_stateless(sizes[id].0))
            .collect();
        order.sort_by_key(|&id| std::cmp::Reverse(sizes[id].0));

        let mut known = sequences.iter().flat_map(Sequence::known);
        let detail = if known.any(|(_, known)| known.tells_counters_apart()) {
            detail.unfolded()
        } else {
            detail
        };
        let groups = group(machine, &order, |id| sizes[id].0, detail);
        let shards = parallel::map(split(machine, &groups), |groups| {
            let mut coder = Coder::new(&machine.emission);
            let bundle = |&(band, ids): &Group| {
                let lanes = ids.len();
                let (mut codes, mut masks) = (vec![0; band.length * lanes], Vec::new());
                for (lane, &id) in ids.iter().enumerate() {
                    let lane_codes = codes.chunks_exact_mut(lanes).map(|codes| &mut codes[lane]);
                    for (code, item) in lane_codes.zip(sequences[id].items()) {
                        *code = coder.code::<E>(item.clone().into());
                    }
                    for (position, known) in sequences[id].known() {
                        masks.push(Mask { time: position + 1, lane, known: known.clone() });
                    }
                }
                masks.sort_by_key(|mask| mask.time);
                let end = |(lane, &id): (usize, &usize)| End {
                    time: sizes[id].0,
                    lane,
                    id,
                    weight: sizes[id].1,
                };
                let ends = ids.iter().enumerate().rev().map(end).collect();
                Bundle { band, lanes, codes, ends, masks }
            };
            let bundles = groups.iter().map(bundle).collect();
            Shard { values: coder.values, bundles }
        });
        Ok(Corpus { shards, sequences: sizes, stores: Pool::default() })
    }

    /// Sequences of missing observations, given by ascending length and weight. All with the same
    /// `max_counter` share one lane.
    pub fn blank<E: Emission>(machine: &Machine<E>, sequences: Vec<(usize, f64)>) -> Self {
        let ends: Vec<End> = (sequences.iter().enumerate())
            .map(|(id, &(time, weight))| End { time, lane: 0, id, weight })
            .filter(|end| !machine.is_stateless(end.time))
            .collect();
        let shard = |ends: &[End]| {
            let band = band(machine, ends[ends.len() - 1].time, Detail::Narrow);
            let bundle = Bundle {
                band,
                lanes: 1,
                codes: vec![0; band.length],
                ends: ends.to_vec(),
                masks: Vec::new(),
            };
            Shard { values: Vec::new(), bundles: vec![bundle] }
        };
        let shards = ends.chunk_by(|a, b| machine.cap(a.time) == machine.cap(b.time)).map(shard);
        Corpus { shards: shards.collect(), sequences, stores: Pool::default() }
    }

    pub fn bundles(&self) -> impl Iterator<Item = &Bundle> {
        self.shards.iter().flat_map(|shard| &shard.bundles)
    }

    /// Puts results, `[shard][bundle][end]`, in the order of the sequences. One that no bundle holds
    /// gets `absent`.
    pub fn in_order<R: Clone>(&self, results: Vec<Vec<Vec<R>>>, absent: R) -> Vec<R> {
        let mut ordered = vec![absent; self.sequences.len()];
        let ends = self.bundles().flat_map(|bundle| &bundle.ends);
        for (end, result) in ends.zip(results.into_iter().flatten().flatten()) {
            ordered[end.id] = result;
        }
        ordered
    }
}

pub(crate) fn check<E: Emission>(
    emission: &E,
    sequences: &[impl Sequence<E::Observation>],
    weights: Option<&[f64]>,
) -> Result<()> {
    if let Some(weights) = weights {
        Error::check_size("the list of weights", sequences.len(), weights.len())?;
        if let Some(at) = weights.iter().position(|w| !(*w == 0.0 || (1e-100..=1e100).contains(w)))
        {
            let reason = format!("{} is neither 0 nor between 1e-100 and 1e100", weights[at]);
            return Err(Error::invalid(format!("the weight of sequence {at}"), reason));
        }
    }
    for (sequence, items) in sequences.iter().map(Sequence::items).enumerate() {
        if u32::try_from(items.len()).is_err() {
            return Err(Error::invalid(
                format!("sequence {sequence}"),
                "it has 2^32 steps or more",
            ));
        }
        for &(position, ref known) in sequences[sequence].known() {
            if position >= items.len() {
                let reason = format!(
                    "something is known at position {position}, and it has {} steps",
                    items.len()
                );
                return Err(Error::invalid(format!("sequence {sequence}"), reason));
            }
            known.check(sequence, position, emission.states())?;
        }
        for (position, item) in items.iter().enumerate() {
            if let Some(value) = item.clone().into().filter(|value| !emission.admits(value)) {
                return Err(Error::Observation { sequence, position, value: format!("{value:?}") });
            }
        }
    }
    Ok(())
}

/// Bundles sequences, which are in `order` of falling length, so that each product has enough rows
/// to fill its tiles and little is spent past the end of the shorter ones.
fn group<'a, E: Emission>(
    machine: &Machine<E>,
    mut order: &'a [usize],
    length: impl Fn(usize) -> usize,
    detail: Detail,
) -> Vec<Group<'a>> {
    let mut groups = Vec::new();
    while let Some(&longest) = order.first() {
        let band = band(machine, length(longest), detail);
        let quads = machine.layout.states.div_ceil(WIDTH);
        let lanes = match band.area() / (band.length + 1) as f64 {
            _ if machine.layout.labels > 0 => 1,
            ..8.0 => (32 / quads).clamp(8, 32) / 4 * 4,
            ..48.0 => 4,
            _ => 1,
        };
        let is_near = |&&id: &&usize| {
            length(id) >= band.length - band.length / 5 && machine.cap(length(id)) == band.cap
        };
        let (ids, rest) = order.split_at(order.iter().take(lanes).take_while(is_near).count());
        groups.push((band, ids));
        order = rest;
    }
    groups
}

/// Splits bundles into shards of about equal work.
fn split<'a, 'g, E>(machine: &Machine<E>, groups: &'a [Group<'g>]) -> Vec<&'a [Group<'g>]> {
    let layout = machine.layout;
    let row = (layout.states * layout.states.div_ceil(WIDTH) + WIDTH) as f64;
    let work = |(band, ids): &Group| band.area() * ids.len() as f64 * row;
    let all: f64 = groups.iter().map(work).sum();
    let enough = SHARD_WORK.max(all / MOST_SHARDS).max(100.0 * layout.chain() as f64);
    let mut held = 0.0;
    let is_full = |group: &Group| {
        held = if held >= enough { 0.0 } else { held } + work(group);
        held >= enough
    };
    groups.split_inclusive(is_full).collect()
}

/// Gives each observation of a shard a code.
struct Coder<T> {
    values: Vec<T>,
    /// The code of each symbol, or 0 while it has none.
    codes: Vec<u32>,
}

impl<T> Coder<T> {
    fn new(emission: &impl Emission) -> Self {
        let symbols = emission.alphabet().map_or(0, |alphabet| alphabet.names().len());
        Coder { values: Vec::new(), codes: vec![0; symbols] }
    }

    #[inline]
    fn code<E: Emission<Observation = T>>(&mut self, observation: Option<T>) -> u32 {
        let Some(value) = observation else { return 0 };
        let symbol = E::symbol(&value);
        match symbol.and_then(|symbol| self.codes.get(symbol)) {
            Some(&code) if code > 0 => code,
            _ => self.add(value, symbol),
        }
    }

    #[inline(never)]
    fn add(&mut self, value: T, symbol: Option<usize>) -> u32 {
        self.values.push(value);
        let code = self.values.len() as u32;
        symbol
            .and_then(|symbol| self.codes.get_mut(symbol))
            .into_iter()
            .for_each(|known| *known = code);
        code
    }
}
