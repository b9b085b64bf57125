//! Filling tiles by a recurrence along their targets, with one source in each lane.
//!
//! ```text
//! upwards     p[k+1] = ((slope (k - pivot) + offset) p[k] + back p[k-1]) / (k + 1)
//! downwards   p[k-1] =  (slope (k - pivot) + offset) p[k] + back p[k+1] (k + 1)
//! ```
//!
//! Each lane is followed only as far as no term is negative, so no digits cancel.

use fearless_simd::{Simd, SimdBase, f64x8};

use super::instructions::{InstructionSet, vectorised};
use super::tile::{Entries, LANES, LENGTH, Tile, VECTORS, load, store};
use crate::scalar::Scaled;

/// The most that an entry may differ from the first of its tile. Ratios of neighbours change slowly, so those on the way
/// to it differ by under 1e50 times as much.
const RANGE: f64 = 1e100;

/// One lane of a [`Recurrence`], at some target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane {
    pub slope: f64,
    pub pivot: f64,
    pub offset: f64,
    pub back: f64,
    /// The last target that it reaches. It may be infinite.
    pub last: f64,
    /// Its entry here, and the one before over that.
    pub entry: Scaled,
    pub before: f64,
}

/// Room for one tile.
pub(crate) struct Room(Vec<Entries>);

impl Default for Room {
    fn default() -> Self {
        Room(vec![Entries([0.0; LANES]); LENGTH])
    }
}

/// All lanes, which go the same way.
pub(crate) struct Recurrence {
    /// 1 or -1.
    direction: f64,
    slope: [f64; LANES],
    pivot: [f64; LANES],
    offset: [f64; LANES],
    back: [f64; LANES],
    /// Times the direction.
    last: [f64; LANES],
    entries: [Scaled; LANES],
    before: [f64; LANES],
    /// The farthest `last`.
    end: f64,
    /// Whether each lane has one term and no end, and loses no digits as `slope + constant / (k + 1)`.
    is_plain: bool,
    /// The targets of the next tile.
    length: usize,
}

impl Recurrence {
    /// A lane that is not given has no entries.
    pub fn new(is_upwards: bool, lanes: impl Iterator<Item = Option<Lane>>) -> Self {
        let direction = if is_upwards { 1.0 } else { -1.0 };
        let mut all = Recurrence {
            direction,
            slope: [1.0; LANES],
            pivot: [-1.0; LANES],
            offset: [0.0; LANES],
            back: [0.0; LANES],
            last: [f64::NEG_INFINITY; LANES],
            entries: [Scaled::ZERO; LANES],
            before: [0.0; LANES],
            end: f64::NEG_INFINITY,
            is_plain: is_upwards,
            length: LENGTH,
        };
        for (at, lane) in lanes.enumerate() {
            let Some(Lane { slope, pivot, offset, back, last, entry, before }) = lane else {
                continue;
            };
            (all.slope[at], all.pivot[at], all.offset[at], all.back[at]) =
                (slope, pivot, offset, back);
            (all.last[at], all.entries[at], all.before[at]) = (direction * last, entry, before);
            all.end = all.end.max(all.last[at]);
            all.is_plain &=
                back == 0.0 && last == f64::INFINITY && offset - slope * pivot >= 0.01 * slope;
        }
        all
    }

    /// Fills `rows` in the order of their targets, where the recurrence is at `first`. Gives each lane's latest entry and
    /// the one before, over that at `first`.
    #[inline(never)]
    fn fill(&self, set: InstructionSet, first: f64, rows: &mut [Entries]) -> [[f64; LANES]; 2] {
        vectorised!(set, simd => self.fill_on(simd, first, rows))
    }

    #[inline(always)]
    fn fill_on<V: Simd>(&self, simd: V, first: f64, rows: &mut [Entries]) -> [[f64; LANES]; 2] {
        let (mut inverses, splat) = ([0.0; LENGTH], |value: f64| f64x8::splat(simd, value));
        for (at, inverse) in inverses.iter_mut().enumerate() {
            *inverse = 1.0 / (first + at as i32 as f64 + 1.0);
        }
        let (slope, pivot, offset) =
            (load(simd, &self.slope), load(simd, &self.pivot), load(simd, &self.offset));
        let (mut latest, mut before) = ([splat(1.0); VECTORS], load(simd, &self.before));
        if self.is_plain {
            let mut constant = offset;
            for v in 0..VECTORS {
                constant[v] = offset[v] - slope[v] * (pivot[v] + splat(1.0));
            }
            for (row, &inverse) in rows.iter_mut().zip(&inverses) {
                store(latest, &mut row.0);
                for v in 0..VECTORS {
                    latest[v] *= simd.mul_add_f64x8(constant[v], splat(inverse), slope[v]);
                }
            }
        } else {
            let (back, last, mut now) = (load(simd, &self.back), load(simd, &self.last), latest);
            for v in 0..VECTORS {
                now[v] = simd.select_f64x8(
                    simd.simd_le_f64x8(splat(self.direction * first), last[v]),
                    now[v],
                    splat(0.0),
                );
            }
            for (at, &inverse) in inverses.iter().enumerate().take(rows.len()) {
                let k = first + self.direction * at as i32 as f64;
                let (row, near, far) = if self.direction > 0.0 {
                    (at, inverse, inverse)
                } else {
                    (rows.len() - 1 - at, 1.0, k + 1.0)
                };
                store(now, &mut rows[row].0);
                for v in 0..VECTORS {
                    let factor =
                        simd.mul_add_f64x8(slope[v], splat(k) - pivot[v], offset[v]) * splat(near);
                    let next = simd.mul_add_f64x8(factor, now[v], back[v] * splat(far) * before[v]);
                    let goes_on = simd.simd_lt_f64x8(splat(self.direction * k), last[v]);
                    (before[v], now[v]) = (now[v], simd.select_f64x8(goes_on, next, splat(0.0)));
                    latest[v] = simd.select_f64x8(goes_on, next, latest[v]);
                }
            }
        }
        let mut found = [[0.0; LANES]; 2];
        store(latest, &mut found[0]);
        store(before, &mut found[1]);
        found
    }

    /// Moves on to the target `next`, given what [`fill`](Self::fill) found.
    #[inline(never)]
    fn advance(&mut self, set: InstructionSet, next: f64, [latest, before]: &[[f64; LANES]; 2]) {
        vectorised!(set, _simd => {
            for at in 0..LANES {
                let goes_on = self.direction * next <= self.last[at];
                let factor = if goes_on { latest[at] * self.entries[at].mantissa() } else { 0.0 };
                self.entries[at] = Scaled::with_exponent(factor, self.entries[at].exponent());
                self.before[at] = before[at] / latest[at];
            }
        })
    }

    /// Shows `visit` tiles for `count` targets from `first` on, and gives how many those have. It stops short where
    /// even neighbours are too far apart. The tiles are made in `rows`.
    pub fn run(
        &mut self,
        (set, rows): (InstructionSet, &mut Room),
        first: usize,
        count: usize,
        visit: &mut dyn FnMut(Tile),
    ) -> usize {
        let mut done = 0;
        while done < count {
            let k = first as f64 + self.direction * done as f64;
            let left = (self.end - self.direction * k + 1.0).min((count - done) as f64);
            if left < 1.0 {
                return count;
            }
            let rows = &mut rows.0[..self.length.min(left as usize)];
            let found = &self.fill(set, k, rows);
            let is_sound = found[0]
                .iter()
                .fold(true, |all, own| all & (1.0 / RANGE <= *own) & (*own <= RANGE));
            if !is_sound && rows.len() > 1 {
                self.length = rows.len() / 2;
                continue;
            }
            let first =
                if self.direction > 0.0 { first + done } else { first + 1 - done - rows.len() };
            visit(Tile { first, scales: &self.entries, rows });
            done += rows.len();
            if !is_sound {
                break;
            }
            self.advance(set, k + self.direction * rows.len() as f64, found);
            self.length = (self.length + 8).min(LENGTH);
        }
        done
    }
}
