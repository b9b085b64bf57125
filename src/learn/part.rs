//! Drawing a part of the data that stands for all of it.
//!
//! The sequences are laid end to end and cut into stretches; a short sequence is one stretch. That row
//! is divided into slices of equal weight, and one stretch is drawn from each. So every observation has
//! the same chance, and no long run of them, such as a late regime, can be missed.

use std::ops::Range;

use rand::{Rng, RngExt};

use crate::infer::source::{Copied, Source};
use crate::{Annotated, Emission, Structure};

/// The fewest stretches in a part, unless that is over a quarter of all.
const LEAST_STRETCHES: usize = 16;

/// Sequences cut into stretches.
pub(super) struct Stretches {
    /// Each one's sequence, and its positions.
    stretches: Vec<(usize, Range<usize>)>,
    /// The summed weight up to and including each.
    cumulative: Vec<f64>,
}

/// The stretches drawn from one sequence, in order.
pub(super) struct Excerpt {
    pub sequence: usize,
    stretches: Vec<Range<usize>>,
    pub weight: f64,
}

impl Stretches {
    /// Cuts sequences of these lengths and weights.
    pub fn new(sizes: impl Iterator<Item = (usize, f64)>, structure: &Structure) -> Self {
        // A counter has a longer memory than a state. Both lengths keep the phase of short cycles. One that jumps may
        // explode in the gap between two stretches, so its sequences stay whole.
        let span = match structure.jump {
            Some(_) => usize::MAX / 4,
            None if structure.has_counter() => 480,
            None => 60,
        };
        let (mut stretches, mut cumulative, mut so_far) = (Vec::new(), Vec::new(), 0.0);
        for (sequence, (length, weight)) in sizes.enumerate().filter(|(_, size)| size.1 > 0.0) {
            let span = if length > 4 * span { span } else { length.max(1) };
            for first in (0..length).step_by(span) {
                so_far += weight;
                stretches.push((sequence, first..length.min(first + span)));
                cumulative.push(so_far);
            }
        }
        Stretches { stretches, cumulative }
    }

    /// About the smallest part that costs `least`, or all there is, with its cost. `cost` is that of a
    /// sequence of some length.
    pub fn part(
        &self,
        least: f64,
        cost: impl Fn(usize) -> f64,
        rng: &mut dyn Rng,
    ) -> (Vec<Excerpt>, f64) {
        let mut draws = LEAST_STRETCHES.min(self.stretches.len().div_ceil(4));
        loop {
            let part = self.draw(draws, rng);
            let found: f64 = part.iter().map(|excerpt| cost(excerpt.len())).sum();
            if found >= least || draws >= self.stretches.len() {
                return (part, found);
            }
            draws = (draws as f64 * (least / found).sqrt().clamp(1.01, 2.0)).ceil() as usize;
        }
    }

    fn draw(&self, draws: usize, rng: &mut dyn Rng) -> Vec<Excerpt> {
        let last = self.stretches.len() - 1;
        let total = self.cumulative[last];
        let draw = |slice: usize| {
            let point = (slice as f64 + rng.random::<f64>()) / draws as f64 * total;
            &self.stretches[self.cumulative[..last].partition_point(|&so_far| so_far <= point)]
        };
        let drawn: Vec<_> = (0..draws).map(draw).collect();
        let excerpt = |drawn: &[&(usize, Range<usize>)]| {
            let mut stretches: Vec<_> = drawn.iter().map(|(_, range)| range.clone()).collect();
            stretches.dedup();
            // A sequence's own weight is in how often it was drawn.
            let repeats = drawn.len() as f64 / stretches.len() as f64;
            let weight = (repeats * total / self.stretches.len() as f64).clamp(1e-100, 1e100);
            Excerpt { sequence: drawn[0].0, stretches, weight }
        };
        drawn.chunk_by(|a, b| a.0 == b.0).map(excerpt).collect()
    }
}

impl Excerpt {
    pub fn len(&self) -> usize {
        self.stretches.iter().map(Range::len).sum()
    }

    /// The stretches, joined. Where something was skipped, the first steps after it are left blank, so
    /// that a run can get to wherever it then is.
    pub fn join<E: Emission>(&self, sequences: &dyn Source<E>) -> Copied<E::Observation> {
        let outline = sequences.outline(self.sequence);
        let (mut joined, mut next) = (Vec::with_capacity(self.len()), 0);
        // The positions that are kept, each run of them with its place in `joined`.
        let mut kept = Vec::new();
        for stretch in &self.stretches {
            let blanks = if stretch.start == next { 0 } else { stretch.len().div_ceil(15) };
            joined.extend((0..blanks).map(|_| None));
            let positions = stretch.start + blanks..stretch.end;
            kept.push((positions.clone(), joined.len()));
            joined.extend(sequences.items(self.sequence, positions));
            next = stretch.end;
        }
        let place = |position: usize| {
            let (positions, first) =
                kept.get(kept.partition_point(|(kept, _)| kept.end <= position))?;
            Some(first + position.checked_sub(positions.start)?)
        };
        let known =
            outline.known.iter().filter_map(|(at, known)| Some((place(*at)?, known.clone())));
        let inputs = self
            .stretches
            .iter()
            .filter_map(|stretch| outline.inputs.get(stretch.clone()))
            .flatten();
        known.fold(Annotated::new(joined).with_inputs(inputs), |joined, (at, known)| {
            joined.at(at, known)
        })
    }
}
