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

use fearless_simd::Simd;
use num_traits::Zero;

use super::forward::{in_strips, sources, strand, values};
use super::laws::{Draw, Landings};
use super::matrix::{Jumping, Part};
use crate::kernel::{Entries, InstructionSet, LANES, Quad, Tile, WIDTH, dispatch};
use crate::law::{Moments, NegativeBinomial};
use crate::scalar::sum;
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
    /// The backward column on the levels `from`, as it is once the states have moved. `forward` and `backward` are the
    /// columns after the step.
    pub(in crate::trellis) fn jump_back(
        &self,
        (jumping, time): (&Jumping, usize),
        (from, moved): (Levels, &[Quad<C>]),
        (to, forward, backward): (Levels, &[Quad<C>], &[Quad<C>]),
        mut landings: Option<&mut Landings>,
    ) -> Vec<Quad<C>> {
        let (level, code) = (self.weights.frame.quads(), self.bundle.codes[time - 1] as usize);
        let mut before = vec![Quad::zero(); from.count * level];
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
        before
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
        let visits: Vec<f64> =
            forward.iter().zip(&backward).map(|(a, b)| a.product(*b).value()).collect();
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
        let reach = if super::Jumps::is_low(draw, &sources(draw, from), &values) {
            f64::INFINITY
        } else {
            let total = sum(forward.iter().zip(&backward).map(|(a, b)| *a * *b));
            UNSEEN + (sum(moved.iter().copied()) * sum(weights.iter().copied())).ln() - total.ln()
        };
        if let Some(landings) = landings.as_mut().filter(|_| code > 0) {
            landings.seen.push((code, state, to.first, visits));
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
        dispatch!(self.jumps.instructions, true, simd, _QUADS => simd.vectorize(
            #[inline(always)]
            || self.retreat_on(simd, retreat, landings),
        ))
    }

    #[inline(always)]
    fn retreat_on<V: Simd>(
        &self,
        simd: V,
        retreat: &Retreat,
        mut landings: Option<&mut Landings>,
    ) -> Vec<Scaled> {
        let Retreat { draw, from, moved, ref values, weights, reach } = *retreat;
        let (mut landing, ones) = (vec![Scaled::ZERO; moved.len()], &[1.0; 2 * LANES][..]);
        let (numbers, mut rises) =
            (Vec::from_iter(values.clone().map(|value| value as f64)), Rises::default());
        self.jumps.for_strips(
            draw,
            (sources(draw, from), values),
            #[inline(always)]
            |first, part: &Part| {
                let mut counts = part.strip().iter().flatten();
                let has_both =
                    counts.clone().any(|count| count.mean > 0.0 && count.has_successes());
                let size = counts.next().map_or(f64::INFINITY, |count| count.size);
                let has_sizes = landings.is_some() && size.is_finite();
                let is_even = has_sizes && counts.all(|count| count.size == size);
                if is_even {
                    rises.fill(size, values);
                }
                let (mut sums, mut uneven) = ([[Scaled::ZERO; LANES]; 4], None);
                self.jumps.for_tiles(
                    simd,
                    (part, values, reach),
                    #[inline(always)]
                    |tile: Tile| {
                        let ([draws, all, arrivals, risen], at) =
                            (&mut sums, tile.first - values.start);
                        if is_even {
                            return tile.gather(
                                simd,
                                &weights[at..],
                                [ones, &numbers[at..], &rises.all[at..]],
                                [draws, all, risen],
                            );
                        }
                        tile.gather(simd, &weights[at..], [ones, &numbers[at..]], [draws, all]);
                        let extra = match () {
                            _ if has_sizes => {
                                let rows =
                                    uneven.get_or_insert_with(|| Uneven::new(part)).times(tile);
                                Some((Tile { rows, ..tile }, at, risen))
                            }
                            _ => {
                                (has_both && landings.is_some()).then_some((tile, at + 1, arrivals))
                            }
                        };
                        if let Some((tile, at, sums)) = extra {
                            tile.gather(simd, &weights[at..], [ones], [sums]);
                        }
                    },
                );
                let at = first - from.first / LANES * LANES;
                landing[at..][..LANES].copy_from_slice(&sums[0]);
                let Some(landings) = &mut landings else { return };
                let all = landings
                    .drawn
                    .entry((draw, first))
                    .or_insert_with(|| [Moments::default(); LANES]);
                for (lane, (moments, mass)) in
                    all.iter_mut().zip(&moved[at..]).enumerate().filter(|(_, own)| !own.1.is_zero())
                {
                    let Some(count) = part.strip()[lane] else { continue };
                    let [draws, values, _, rises] =
                        sums.each_ref().map(|sums| mass.product(sums[lane]).value());
                    let arrivals = if count.has_successes() {
                        (*mass * sums[2][lane] * count.mean.to_scaled()).value()
                    } else {
                        values
                    };
                    *moments += Moments { draws, values, arrivals, rises };
                }
            },
        );
        landing
    }
}

/// The negative binomial's [`rise`](NegativeBinomial::rise) at each value, for one size.
#[derive(Default)]
struct Rises {
    size: f64,
    all: Vec<f64>,
}

impl Rises {
    fn fill(&mut self, size: f64, values: &Range<usize>) {
        if self.size != size {
            let mut rise = NegativeBinomial::rise(size, values.start as f64);
            let next = |value: usize| {
                let next = rise + (size + value as f64).recip();
                std::mem::replace(&mut rise, next)
            };
            (self.size, self.all) = (size, values.clone().map(next).collect());
        }
    }
}

/// The same where each lane has its own size.
struct Uneven {
    sizes: [f64; LANES],
    /// Those at a value.
    rises: [f64; LANES],
    value: Option<usize>,
    rows: Vec<Entries>,
}

impl Uneven {
    fn new(part: &Part) -> Self {
        let sizes = part.strip().map(|count| count.map_or(1.0, |count| count.size));
        Uneven { sizes, rises: [0.0; LANES], value: None, rows: Vec::new() }
    }

    /// A tile's entries, each times its rise.
    #[inline(always)]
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
