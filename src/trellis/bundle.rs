//! Sequences as a pass reads them.

use std::ops::Range;

use super::band::Band;
use crate::{Error, Known, Result};

/// A place where accepted mass is read off.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    pub time: usize,
    pub lane: usize,
    /// The caller's number for it.
    pub id: usize,
    /// How much it counts in expected counts.
    pub weight: f64,
}

/// What is known of one lane's run at one time.
#[derive(Clone, Debug)]
pub(crate) struct Mask {
    pub time: usize,
    pub lane: usize,
    pub known: Known,
}

/// Sequences of near lengths that run together on the band of the longest. Each has a *lane*. Where inputs
/// choose the tables, there is only one.
#[derive(Clone, Debug)]
pub(crate) struct Bundle {
    pub band: Band,
    pub lanes: usize,
    /// The first row of its start among the weights.
    pub start: usize,
    /// Whether it goes on from earlier steps, so that its first is like any other.
    pub is_resumed: bool,
    /// `[time - 1][lane]`. A sequence that has ended goes on with missing observations.
    pub codes: Vec<u32>,
    /// The number of each step's row of inputs; empty if the steps have none.
    pub inputs: Vec<u32>,
    /// In order of time.
    pub ends: Vec<End>,
    /// In order of time.
    pub masks: Vec<Mask>,
}

impl Bundle {
    /// One lane of missing observations, with no end yet.
    pub fn blank(band: Band) -> Self {
        Bundle { codes: vec![0; band.length], ..Self::uncoded(band, Vec::new()) }
    }

    /// A lane for each end, or else one, with no codes yet.
    pub fn uncoded(band: Band, ends: Vec<End>) -> Self {
        let (codes, inputs, masks) = Default::default();
        Bundle {
            band,
            lanes: ends.len().max(1),
            start: 0,
            is_resumed: false,
            codes,
            inputs,
            ends,
            masks,
        }
    }

    /// The bundle of one end's sequence alone, on the same band.
    pub fn alone(&self, end: &End) -> Self {
        let masks = self.masks.iter().filter(|mask| mask.lane == end.lane);
        Bundle {
            band: self.band,
            lanes: 1,
            start: self.start,
            is_resumed: self.is_resumed,
            inputs: self.inputs.clone(),
            codes: self.codes_of(end).map(|code| code as u32).collect(),
            ends: vec![End { lane: 0, ..*end }],
            masks: masks.map(|mask| Mask { lane: 0, ..mask.clone() }).collect(),
        }
    }

    /// The masks of some times.
    #[inline]
    pub fn masks_in(&self, times: Range<usize>) -> &[Mask] {
        let before = |time: usize| self.masks.partition_point(|mask| mask.time < time);
        &self.masks[before(times.start)..before(times.end)]
    }

    /// The codes of an end's sequence.
    pub fn codes_of(&self, end: &End) -> impl Iterator<Item = usize> {
        let codes = self.codes.iter().skip(end.lane).step_by(self.lanes);
        codes.take(end.time).map(|&code| code as usize)
    }

    /// The sum over an end's sequence of the logarithms that each code's evidence was divided by.
    #[inline]
    pub fn offset(&self, offsets: &[f64], end: &End) -> Result<f64> {
        if offsets.is_empty() {
            return Ok(0.0);
        }
        let offset = sum_of(offsets, end.time, |step| self.codes[step * self.lanes + end.lane]);
        if offset > f64::MIN {
            Ok(offset)
        } else {
            Err(Error::Precision { sequence: Some(end.id) })
        }
    }
}

/// The sum of the offsets of `count` codes, in four parts that do not wait for each other.
#[inline(always)]
pub(super) fn sum_of(offsets: &[f64], count: usize, code: impl Fn(usize) -> u32) -> f64 {
    let mut sums = [0.0; 4];
    for first in (0..count - count % 4).step_by(4) {
        (0..4).for_each(|at| sums[at] += offsets[code(first + at) as usize]);
    }
    (count - count % 4..count).for_each(|at| sums[0] += offsets[code(at) as usize]);
    sums.iter().sum()
}
