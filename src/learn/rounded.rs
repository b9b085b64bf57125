//! The data with its inputs rounded, for a search in continuous time, where each distinct row costs an exponential.

use std::collections::HashSet;

use crate::infer::source::{Copied, Source};
use crate::{Emission, Process};

/// No bin of an input has more than one in so many of its values, or of its range.
const BINS: usize = 16;
/// Rounding must leave one in so many of the distinct rows at most.
const LEAST_GAIN: usize = 4;

/// The first value of each bin of some sorted values, with the bin's median.
fn bins(mut sorted: &[f64]) -> Vec<(f64, f64)> {
    let (most, mut bins) = (sorted.len().div_ceil(BINS), Vec::new());
    let width = sorted.last().map_or(0.0, |last| (last - sorted[0]) / BINS as f64);
    while let Some(&first) = sorted.first() {
        // Equal values are never parted, and 0 may be an interval in which nothing can happen.
        let last = if first == 0.0 {
            first
        } else {
            sorted[most.min(sorted.len()) - 1].min(first + width)
        };
        let own;
        (own, sorted) = sorted.split_at(sorted.partition_point(|&value| value <= last).max(1));
        bins.push((first, own[own.len() / 2]));
    }
    bins
}

/// `None` if that is not worth it. Inputs that the emission or the dynamics' own methods read stay as they are.
pub(super) fn rounded<E: Emission>(
    model: &Process<E>,
    sequences: &dyn Source<E>,
) -> Option<Vec<Copied<E::Observation>>> {
    let structure = Some(model.structure()).filter(|own| own.is_continuous && own.inputs > 0)?;
    let mut rows: Vec<Vec<f64>> =
        (0..sequences.count()).flat_map(|id| sequences.outline(id).inputs).cloned().collect();
    let distinct = |rows: &[Vec<f64>]| {
        let bits =
            |row: &Vec<f64>| row[..structure.inputs].iter().map(|own| own.to_bits()).collect();
        rows.iter().map(bits).collect::<HashSet<Vec<u64>>>().len()
    };
    let before = distinct(&rows);
    for column in structure.given.max(model.emission.inputs())..structure.inputs {
        let mut values: Vec<f64> = rows.iter().map(|row| row[column]).collect();
        values.sort_by(f64::total_cmp);
        let bins = bins(&values);
        for row in &mut rows {
            row[column] = bins[bins.partition_point(|bin| bin.0 <= row[column]) - 1].1;
        }
    }
    if LEAST_GAIN * distinct(&rows).max(BINS) > before {
        return None;
    }
    let mut rows = &rows[..];
    (0..sequences.count())
        .map(|id| Some(sequences.copied(id, rows.split_off(..sequences.outline(id).length)?)))
        .collect()
}
