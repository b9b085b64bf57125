//! The backward product of a draw, and the moments that its law's scores need.
//!
//! ```text
//! g[y]       = B[y] b[y]
//! landing[x] = Σ_y p(y | x) g[y]
//! ```
//!
//! Times `moved[x]`, that is the expected number of draws from level `x`. The same with `y g[y]` is the sum of their
//! values, and with `λ g[y + 1]` that of their Poisson arrivals.

use std::ops::Range;

use num_traits::Zero;

use super::forward::{in_strips, sources, strand, values};
use super::laws::{Draw, Landings, Visits};
use super::matrix::{Jumping, Jumps, Part};
use super::smooth::Values;
use crate::kernel::{Entries, LANES, Quad, Tile, WIDTH};
use crate::law::{Count, Moments, NegativeBinomial};
use crate::trellis::job::Job;
use crate::trellis::window::Levels;
use crate::{Scalar, Scaled};

/// Entries are left out if they have this many nats less than all the posterior.
const UNSEEN: f64 = 50.0;

/// One state's part of a step back.
struct Retreat<'a> {
    draw: Draw,
    from: Levels,
    /// [In strips](in_strips).
    moved: &'a [Scaled],
    /// The values, from one under the column's first if there is such.
    values: Range<usize>,
    /// `g` of each of those, and a 0 after them.
    weights: &'a [Scaled],
    reach: f64,
}

impl<C: Scalar> Job<'_, C> {
    /// Fills `before` with the backward column on the levels `from`, as it is once the states have moved. `forward` and `backward` are the
    /// columns after the step.
    pub(in crate::trellis) fn jump_back(
        &self,
        (jumping, time): (&Jumping, usize),
        (from, moved): (Levels, &[Quad<C>]),
        (to, forward, backward): (Levels, &[Quad<C>], &[Quad<C>]),
        (before, mut landings): (&mut [Quad<C>], Option<&mut Landings>),
    ) {
        let (level, code) = (self.weights.frame.quads(), self.bundle.codes[time - 1] as usize);
        before.fill(Quad::zero());
        for state in 0..self.weights.frame.states {
            let [forward, backward] =
                [forward, backward].map(|column| Vec::from_iter(strand(column, (level, state))));
            let moved = in_strips(from, strand(&moved[..before.len()], (level, state)));
            let draw = self.draw(jumping, self.table(time), state);
            let landing = jumping.retreat(
                (draw, code, state),
                (from, &moved),
                (to, &forward, backward),
                landings.as_deref_mut(),
            );
            for (cells, cell) in before.chunks_exact_mut(level).zip(&landing[from.first % LANES..])
            {
                cells[state / WIDTH].0[state % WIDTH] = C::from_scaled(*cell);
            }
        }
    }
}

/// Adds the moments of the draws from the levels of a part, given their laws, their masses and their sums.
fn note(
    landings: &mut Landings,
    (draw, first): (Draw, usize),
    (counts, masses): (&[Option<Count>], &[Scaled]),
    sums: [&[Scaled]; 3],
) {
    for start in (0..counts.len()).step_by(LANES) {
        let all = landings
            .drawn
            .entry((draw, first + start))
            .or_insert_with(|| [Moments::default(); LANES]);
        for (at, moments) in (start..).zip(all).filter(|(at, _)| !masses[*at].is_zero()) {
            let (mass, Some(count)) = (masses[at], &counts[at]) else { continue };
            let [draws, values] = [0, 1].map(|sum| mass.float_product(sums[sum][at]));
            *moments += if count.has_successes() {
                let arrivals = (mass * count.mean.to_scaled()).float_product(sums[2][at]);
                Moments { draws, values, arrivals, rises: 0.0 }
            } else {
                Moments { draws, values, arrivals: values, rises: mass.float_product(sums[2][at]) }
            };
        }
    }
}

impl Jumping<'_> {
    fn retreat(
        &self,
        (draw, code, state): (Draw, usize, usize),
        (from, moved): (Levels, &[Scaled]),
        (to, forward, backward): (Levels, &[Scaled], Vec<Scaled>),
        mut landings: Option<&mut Landings>,
    ) -> Vec<Scaled> {
        let (own, densities) =
            (values(draw, to), self.jumps.laws.seen(code, state, to.first..to.end()).densities);
        let mut weights = Vec::with_capacity(own.len() + 2);
        weights.extend((own.start > 0).then_some(Scaled::ZERO));
        weights.extend(
            backward
                .iter()
                .zip(densities)
                .skip(to.count - own.len())
                .map(|(b, density)| b.product(density)),
        );
        weights.push(Scaled::ZERO);
        let values = own.start.saturating_sub(1)..own.end;
        let reach = if Jumps::is_low(draw, &sources(draw, from), &values) {
            f64::INFINITY
        } else {
            let total = Scaled::dot(forward.iter().copied().zip(backward.iter().copied()));
            UNSEEN
                + (Scaled::total(moved.iter().copied()) * Scaled::total(weights.iter().copied()))
                    .ln()
                - total.ln()
        };
        if let Some(landings) = landings.as_mut().filter(|_| code > 0) {
            let levels = forward.iter().zip(&backward).map(|(a, b)| a.float_product(*b));
            landings.seen.push(Visits::new((code, state), to.first, levels, &self.jumps.laws));
        }
        // A state that no run is in has no reach that is a number.
        let retreat = &Retreat {
            draw,
            from,
            moved,
            values,
            weights: &weights,
            reach: reach.min(f64::INFINITY),
        };
        self.gather(retreat, landings)
    }

    fn gather(&self, retreat: &Retreat, mut landings: Option<&mut Landings>) -> Vec<Scaled> {
        let Retreat { draw, from, moved, ref values, reach, .. } = *retreat;
        let (mut landing, all) = (vec![Scaled::ZERO; moved.len()], &mut Values::new(values));
        let mut weighed = (0.0, [Vec::new(), Vec::new()]);
        self.jumps.for_parts((draw, true), (sources(draw, from), values), |first, part| {
            let (counts, at) = (part.counts(), first - from.first / LANES * LANES);
            let (wanted, landing) =
                (self.jumps.in_reach(part, values, reach), &mut landing[at..][..counts.len()]);
            // The sums for the values, and those for the arrivals or else the rises.
            let mut sums =
                vec![Scaled::ZERO; if landings.is_some() { 2 * counts.len() } else { 0 }];
            let (of_values, others) =
                sums.split_at_mut(if landings.is_some() { counts.len() } else { 0 });
            if let Part::Fresh(_, Some(smooth)) = part {
                if landings.is_some() && weighed.0 != smooth.size {
                    let times = |factors: &[f64]| {
                        retreat
                            .weights
                            .iter()
                            .zip(factors)
                            .map(|(g, own)| Scaled::with_exponent(g.mantissa() * own, g.exponent()))
                            .collect()
                    };
                    weighed = (smooth.size, all.with_rises(smooth.size).map(times));
                }
                smooth.for_blocks((self.jumps.instructions, all, true), wanted, |series, block| {
                    let strands = [
                        (retreat.weights, &mut *landing),
                        (&weighed.1[0], of_values),
                        (&weighed.1[1], others),
                    ];
                    for (weights, sums) in strands.into_iter().filter(|own| !own.1.is_empty()) {
                        series.spread(self.jumps.instructions, &weights[block.clone()], sums);
                    }
                });
            } else {
                self.gather_tiles((retreat, all), part, wanted, [landing, of_values, others]);
            }
            if let Some(landings) = &mut landings {
                note(landings, (draw, first), (counts, &moved[at..]), [landing, of_values, others]);
            }
        });
        landing
    }

    /// Adds to the sums of one strip. The last two are empty if they are not wanted.
    fn gather_tiles(
        &self,
        (retreat, all): (&Retreat, &mut Values),
        part: &Part,
        wanted: Range<usize>,
        [draws, values, others]: [&mut [Scaled]; 3],
    ) {
        let (set, ones, mut counts) =
            (self.jumps.instructions, &[1.0; 2 * LANES][..], part.counts().iter().flatten());
        let has_both = counts.clone().any(|count| count.mean > 0.0 && count.has_successes());
        let size = counts
            .next()
            .map(|count| count.size)
            .filter(|size| size.is_finite() && !others.is_empty());
        let even = size.filter(|&size| counts.all(|count| count.size == size));
        let [numbers, rises] = match even {
            Some(size) => all.with_rises(size),
            None => [&all.points[..], &[]],
        };
        let mut uneven = size.filter(|_| even.is_none()).map(|_| Uneven::new(part));
        self.jumps.for_tiles(part, wanted, &mut |tile| {
            let at = tile.first - retreat.values.start;
            let weights = &retreat.weights[at..];
            if values.is_empty() {
                return tile.gather(set, weights, [ones], [draws]);
            }
            if even.is_some() {
                return tile.gather(
                    set,
                    weights,
                    [ones, &numbers[at..], &rises[at..]],
                    [draws, values, others],
                );
            }
            tile.gather(set, weights, [ones, &numbers[at..]], [draws, values]);
            if let Some(uneven) = &mut uneven {
                Tile { rows: uneven.times(tile), ..tile }.gather(set, weights, [ones], [others]);
            } else if has_both {
                tile.gather(set, &weights[1..], [ones], [others]);
            }
        });
    }
}

/// The negative binomial's [`rise`](NegativeBinomial::rise), where each lane has its own size.
struct Uneven {
    sizes: [f64; LANES],
    /// Those at a value.
    rises: [f64; LANES],
    value: Option<usize>,
    rows: Vec<Entries>,
}

impl Uneven {
    fn new(part: &Part) -> Self {
        let sizes = std::array::from_fn(|lane| part.counts()[lane].map_or(1.0, |count| count.size));
        Uneven { sizes, rises: [0.0; LANES], value: None, rows: Vec::new() }
    }

    /// A tile's entries, each times its rise.
    fn times(&mut self, tile: Tile) -> &[Entries] {
        if self.value.replace(tile.first + tile.rows.len()) != Some(tile.first) {
            self.rises = self.sizes.map(|size| NegativeBinomial::rise(size, tile.first as f64));
        }
        self.rows.clear();
        self.rows.extend_from_slice(tile.rows);
        for (value, row) in (tile.first..).zip(&mut self.rows) {
            for ((entry, rise), size) in row.0.iter_mut().zip(&mut self.rises).zip(&self.sizes) {
                (*entry, *rise) = (*entry * *rise, *rise + (size + value as f64).recip());
            }
        }
        &self.rows
    }
}
