//! Negative binomial laws of one size `r`, whose rows are long and differ little from level to level.
//!
//! ```text
//! p(k | x) = Γ(k + r) / (Γ(r) k!) · (1 + mean[x] / r)^-r · exp(k θ[x])        θ[x] = -ln(1 + r / mean[x])
//! ```
//!
//! So blocks of sources and values are multiplied by a [`Series`], and a step costs in proportion to its levels.

use std::ops::Range;

use num_traits::One;

use crate::kernel::{AREA, InstructionSet, LANES, Series, Side};
use crate::law::{Count, NegativeBinomial};
use crate::{Scalar, Scaled};

/// A larger size would cost digits, and has short rows anyway.
pub(super) const LARGEST: f64 = 1000.0;

/// The size of a law that may be smooth.
fn smooth_size(count: &Count) -> Option<f64> {
    Some(count.size).filter(|&size| size <= LARGEST && count.mean > 0.0)
}

/// Some neighbouring strips that are one side of their blocks.
pub(super) struct Smooth {
    pub size: f64,
    /// `θ` and the factor of each level. One that has no law has a factor of 0.
    points: Vec<f64>,
    factors: Vec<Scaled>,
    /// The least and the most `θ`.
    range: [f64; 2],
}

impl Smooth {
    /// That of as many strips from the first on as leave its blocks about square, if that is any.
    pub fn of(strips: &[[Option<Count>; LANES]]) -> Option<Self> {
        let size = smooth_size(strips[0].iter().flatten().next()?)?;
        let (point, mut means, mut taken) =
            (|mean: f64| -(size / mean).ln_1p(), [f64::INFINITY, 0.0], 0);
        for strip in strips {
            let counts = strip.iter().flatten();
            let wider = counts
                .clone()
                .fold(means, |[least, most], own| [own.mean.min(least), own.mean.max(most)]);
            let is_narrow = (point(wider[1]) - point(wider[0]))
                * ((taken + 1) * LANES).max(2 * LANES) as f64
                <= AREA;
            if !is_narrow || counts.clone().any(|count| smooth_size(count) != Some(size)) {
                break;
            }
            (means, taken) = (wider, taken + 1);
        }
        let one = |count: &Option<Count>| match count {
            Some(Count { mean, .. }) => {
                (point(*mean), Scaled::from_ln(-size * (mean / size).ln_1p()))
            }
            None => (point(means[0]), Scaled::ZERO),
        };
        let (points, factors) = strips[..taken].iter().flatten().map(one).unzip();
        (taken > 0).then(|| Smooth { size, points, factors, range: means.map(point) })
    }

    pub fn levels(&self) -> usize {
        self.points.len()
    }

    /// Takes up each block into some values in turn, and shows `visit` its places among all. With `is_back` the values are
    /// the sources.
    pub fn for_blocks(
        &self,
        (set, values, is_back): (InstructionSet, &mut Values, bool),
        wanted: Range<usize>,
        mut visit: impl FnMut(&mut Series, Range<usize>),
    ) {
        values.fill(self.size);
        let Values { first, points, factors, series, .. } = values;
        let ([least, most], end) = (self.range, wanted.end - *first);
        let levels =
            Side { points: &self.points, factors: &self.factors, middle: least.midpoint(most) };
        let length = wanted
            .len()
            .div_ceil(wanted.len().div_ceil((AREA / (most - least)) as usize).max(1))
            .max(1);
        for start in (wanted.start - *first..end).step_by(length) {
            let block = start..end.min(start + length);
            let (points, factors) = (&points[block.clone()], &factors[block.clone()]);
            let values =
                Side { points, factors, middle: points[0].midpoint(points[points.len() - 1]) };
            if is_back {
                series.prepare(set, [values, levels], values.middle - points[0]);
            } else {
                series.prepare(set, [levels, values], levels.middle - least);
            }
            visit(series, block);
        }
    }
}

/// The other side of a step's blocks, and what else goes with a size.
pub(super) struct Values {
    first: usize,
    /// Each value.
    pub points: Vec<f64>,
    /// The size that the next two are for, once they are needed.
    size: f64,
    factors: Vec<Scaled>,
    rises: Vec<f64>,
    series: Series,
}

impl Values {
    pub fn new(values: &Range<usize>) -> Self {
        let (points, (factors, rises, series)) =
            (values.clone().map(|value| value as i64 as f64).collect(), Default::default());
        Values { first: values.start, points, size: 0.0, factors, rises, series }
    }

    fn resize(&mut self, size: f64) {
        if std::mem::replace(&mut self.size, size) != size {
            self.factors.clear();
            self.rises.clear();
        }
    }

    fn fill(&mut self, size: f64) {
        self.resize(size);
        if self.factors.is_empty() {
            let (first, law) =
                (self.first as f64, NegativeBinomial { mean: self.first as f64, size });
            let ln = || {
                law.log_probability(first)
                    + size * (first / size).ln_1p()
                    + first * (size / first).ln_1p()
            };
            let factor = if self.first == 0 { Scaled::one() } else { Scaled::from_ln(ln()) };
            self.factors.extend(
                factor.running(self.points.iter().map(|value| (value + size) / (value + 1.0))),
            );
        }
    }

    /// Each value, and the negative binomial's [`rise`](NegativeBinomial::rise) there.
    pub fn with_rises(&mut self, size: f64) -> [&[f64]; 2] {
        self.resize(size);
        if self.rises.is_empty() {
            let mut rise = NegativeBinomial::rise(size, self.first as f64);
            self.rises.extend(self.points.iter().map(|value| {
                let next = rise + (size + value).recip();
                std::mem::replace(&mut rise, next)
            }));
        }
        [&self.points, &self.rises]
    }
}
