//! The statistics of a family that is made of others, as one list of numbers.
//!
//! The list begins with the first statistic of the whole. Then each part has its tag, its share, its length and its statistics.

use super::family::{Blend, Summary};
use super::rows;

pub(super) struct Part<S> {
    /// Which family it is of.
    pub tag: usize,
    /// That of the observations which it has. If it is 0, the statistics only hold their place.
    pub share: f64,
    pub statistics: S,
}

/// Makes a part's weights shares, and gives their sum. If that is too small to divide by, it is 0, and the shares are even.
pub(super) fn share_out(weights: &mut [f64]) -> f64 {
    let total = rows::total(weights);
    if !total.is_normal() {
        weights.fill(1.0 / weights.len() as f64);
        return 0.0;
    }
    let inverse = total.recip();
    weights.iter_mut().for_each(|own| *own *= inverse);
    total
}

pub(super) fn pack(first: f64, parts: &[Part<Vec<f64>>]) -> Vec<f64> {
    let mut all = vec![first];
    for Part { tag, share, statistics } in parts {
        all.extend([*tag as f64, *share, statistics.len() as f64]);
        all.extend(statistics);
    }
    all
}

pub(super) fn unpack(all: &[f64]) -> impl Iterator<Item = Part<&[f64]>> {
    let mut rest = all.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let (&[tag, share, length], after) = rest.split_first_chunk()?;
        let statistics;
        (statistics, rest) = after.split_at_checked(length as usize)?;
        Some(Part { tag: tag as usize, share, statistics })
    })
}

/// The summary of one part of a state's; `None` if it has no observations.
pub(super) fn summary(whole: Option<&Summary>, index: usize) -> Option<Summary> {
    let part = unpack(&whole?.statistics).nth(index).filter(|part| part.share > 0.0)?;
    Some(Summary { weight: whole?.weight * part.share, statistics: part.statistics.to_vec() })
}

/// [`Emission::blend`](super::Emission::blend), given that of the family with each tag.
pub(super) fn blend(all: &mut [f64], other: &[f64], share: f64, of_tag: fn(usize) -> Blend) {
    let Some((first, other_first)) = all.first().zip(other.first()) else { return };
    let blended = |(mine, other): (Part<&[f64]>, Part<&[f64]>)| {
        let (kept, added) = ((1.0 - share) * mine.share, share * other.share);
        let (heavier, lighter) = if kept >= added { (&mine, &other) } else { (&other, &mine) };
        let mut statistics = heavier.statistics.to_vec();
        if kept.min(added) > 0.0 {
            of_tag(mine.tag)(&mut statistics, lighter.statistics, kept.min(added) / (kept + added));
        }
        Part { tag: mine.tag, share: kept + added, statistics }
    };
    let parts = Vec::from_iter(unpack(all).zip(unpack(other)).map(blended));
    let packed = pack(first + share * (other_first - first), &parts);
    all.iter_mut().zip(packed).for_each(|(own, new)| *own = new);
}
