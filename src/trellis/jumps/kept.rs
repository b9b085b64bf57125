//! A strip with its tiles, and with its tails among the low counts. Steps with the same laws share it.

use std::cell::{Cell, OnceCell, RefCell};
use std::ops::Range;

use num_traits::Zero;

use super::strip;
use crate::kernel::{Entries, InstructionSet, LANES, Room, Tile};
use crate::law::{Count, Side};
use crate::{Scalar, Scaled};

/// The counts under this are low.
pub(super) const LOW: usize = 256;
/// A window of low counts ends at a multiple of this.
pub(super) const NOTCH: usize = 4;
/// Tiles that overlap are added up once they have been used this often.
const POPULAR: usize = 16;
/// The exponents that a lane of a tile may span.
const SPAN: f64 = 480.0;

pub(super) struct Kept {
    pub strip: [Option<Count>; LANES],
    /// Each lane's bound on the values from each notch up.
    tails: [OnceCell<Box<[Scaled; LANES]>>; LOW / NOTCH + 1],
    /// Those of the values from the first of `filled` to under the second.
    tiles: RefCell<Vec<Owned>>,
    filled: Cell<(usize, usize)>,
    uses: Cell<usize>,
}

struct Owned {
    first: usize,
    scales: Vec<Scaled>,
    rows: Vec<Entries>,
}

impl Owned {
    fn within(&self, values: &Range<usize>) -> Option<Tile<'_>> {
        Tile { first: self.first, scales: &self.scales, rows: &self.rows }.within(values)
    }

    /// The sum of some tiles on [`LANES`] values, unless a lane's entries are too far apart for one.
    fn sum(tiles: &[Owned], first: usize) -> Option<Owned> {
        let mut all = [[Scaled::ZERO; LANES]; LANES];
        for tile in tiles.iter().filter_map(|tile| tile.within(&(first..first + LANES))) {
            for (sums, row) in all[tile.first - first..].iter_mut().zip(tile.rows) {
                for ((sum, entry), scale) in sums.iter_mut().zip(row.0).zip(tile.scales) {
                    *sum = *sum + *scale * entry.to_scaled();
                }
            }
        }
        let tops: [f64; LANES] =
            std::array::from_fn(|lane| Scaled::top(all.iter().map(|row| row[lane].exponent())));
        let is_near =
            |(entry, top): (&Scaled, f64)| entry.is_zero() || entry.exponent() > top - SPAN;
        all.iter().all(|row| row.iter().zip(tops).all(is_near)).then(|| Owned {
            first,
            scales: tops.map(|top| Scaled::with_exponent(f64::from(top.is_finite()), top)).into(),
            rows: all
                .map(|row| Entries(std::array::from_fn(|lane| row[lane].under(tops[lane]))))
                .into(),
        })
    }
}

impl Kept {
    pub fn new(counts: &[Option<Count>]) -> Self {
        let (tails, (tiles, filled, uses)) =
            (std::array::from_fn(|_| OnceCell::new()), Default::default());
        Kept { strip: std::array::from_fn(|lane| counts[lane]), tails, tiles, filled, uses }
    }

    pub fn tails(&self, end: usize) -> &[Scaled; LANES] {
        let tail = |count: Count| Scaled::from_ln(count.tail(Side::Above, end as f64));
        self.tails[end / NOTCH]
            .get_or_init(|| Box::new(self.strip.map(|count| count.map_or(Scaled::ZERO, tail))))
    }

    /// Shows `visit` tiles that add up to the entries into some values. Gives about the rows that it has come to hold for that.
    pub fn for_tiles(
        &self,
        room: (InstructionSet, &mut Room),
        values: Range<usize>,
        visit: &mut dyn FnMut(Tile),
    ) -> usize {
        let (mut tiles, mut added) = (self.tiles.borrow_mut(), 0);
        let (mut first, mut end) = self.filled.get();
        if !values.is_empty() && (values.start < first || values.end > end) {
            // It makes room for the next few windows, and forgets values that are far from them.
            let margin = values.len() / 8 + 2 * NOTCH;
            let (wanted, near) =
                (values.start.saturating_sub(margin)..values.end + margin, values.len());
            first = if end > 0 {
                first.clamp(wanted.start.saturating_sub(near), wanted.start)
            } else {
                wanted.start
            } / LANES
                * LANES;
            end = end.clamp(wanted.end, wanted.end + near).next_multiple_of(LANES);
            self.filled.set((first, end));
            self.uses.set(0);
            tiles.clear();
            strip::tiles(room, &self.strip, first..end, &mut |Tile { first, scales, rows }| {
                added += rows.len() + 2;
                tiles.push(Owned { first, scales: scales.into(), rows: rows.into() });
            });
        }
        if self.uses.replace(self.uses.get() + 1) == POPULAR
            && tiles.iter().map(|tile| tile.rows.len() + LANES).sum::<usize>() > 2 * (end - first)
            && let Some(sums) =
                (first..end).step_by(LANES).map(|first| Owned::sum(&tiles, first)).collect()
        {
            *tiles = sums;
        }
        tiles.iter().filter_map(|tile| tile.within(&values)).for_each(visit);
        added
    }
}
