//! Which coordinates of some points were measured. One that is NaN was not.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::kernel::{STRIP, Strip};

/// Some points, by their indices, that were measured in the same coordinates. There is at least one.
pub(super) struct Pattern {
    pub coordinates: Vec<usize>,
    pub points: Vec<usize>,
}

impl Pattern {
    /// Whether its points are the first few, with none between them.
    pub fn is_leading(&self) -> bool {
        self.points.last() == Some(&(self.points.len() - 1))
    }

    /// The numbers that go with its points.
    pub fn pick<'a>(&self, numbers: &'a [f64]) -> Cow<'a, [f64]> {
        match self.is_leading() {
            true => numbers[..self.points.len()].into(),
            false => self.points.iter().map(|&at| numbers[at]).collect(),
        }
    }

    /// Puts as many of its points as fit, from number `first` on, into a strip for each coordinate, and gives how many.
    pub fn fill(&self, points: &[Vec<f64>], first: usize, strips: &mut [Strip]) -> usize {
        for (place, &at) in (0..STRIP).zip(&self.points[first..]) {
            let point = &points[at][..];
            if point.len() == strips.len() {
                strips.iter_mut().zip(point).for_each(|(strip, &own)| strip[place] = own);
            } else {
                strips
                    .iter_mut()
                    .zip(&self.coordinates)
                    .for_each(|(strip, &own)| strip[place] = point[own]);
            }
        }
        STRIP.min(self.points.len() - first)
    }
}

/// The points that have `dimensions` coordinates, by those that were measured.
pub(super) fn patterns(points: &[Vec<f64>], dimensions: usize) -> Vec<Pattern> {
    let (mut whole, mut partial) =
        (Vec::with_capacity(points.len()), BTreeMap::<Vec<usize>, Vec<usize>>::new());
    for (at, point) in points.iter().enumerate().filter(|(_, own)| own.len() == dimensions) {
        match point.iter().sum::<f64>().is_nan() {
            true => partial.entry(measured(point).collect()).or_default().push(at),
            false => whole.push(at),
        }
    }
    let all =
        partial.into_iter().chain((!whole.is_empty()).then(|| ((0..dimensions).collect(), whole)));
    all.map(|(coordinates, points)| Pattern { coordinates, points }).collect()
}

pub(crate) fn measured(point: &[f64]) -> impl Iterator<Item = usize> {
    (0..point.len()).filter(|&at| !point[at].is_nan())
}
