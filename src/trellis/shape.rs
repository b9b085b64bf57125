//! A column's dimensions, of which the compiler knows as many as pays off.

use std::ops::Range;

use super::band::Band;
use super::job::Job;
use super::links::{Carriers, Link, Links, Span};
use super::window::{Levels, Outside, Window};
use crate::kernel::{ANY, Arithmetic, SOLO, Size, Stencil};

#[derive(Clone, Copy)]
pub(super) struct Shape<const N: usize, const FORM: u8> {
    pub size: Size<N, FORM>,
    pub lanes: usize,
    pub band: Band,
}

impl<const N: usize, const FORM: u8> Shape<N, FORM> {
    #[inline(always)]
    pub fn quads(self) -> usize {
        self.size.quads()
    }

    #[inline(always)]
    pub fn lanes(self) -> usize {
        if FORM == SOLO { 1 } else { self.lanes }
    }

    /// Quads to a level.
    #[inline(always)]
    pub fn level(self) -> usize {
        self.lanes() * self.quads()
    }

    /// Where a column has one lane of a row.
    #[inline(always)]
    pub fn row(self, row: usize, lane: usize) -> Range<usize> {
        let first = row * self.level() + lane * self.quads();
        first..first + self.quads()
    }

    #[inline(always)]
    pub fn levels(self, window: &Window, time: usize) -> Levels {
        if FORM != ANY { Levels::new(0..1) } else { window.levels(&self.band, time) }
    }

    /// The step into column `time`.
    #[inline(always)]
    pub fn span(self, window: &Window, time: usize) -> Span {
        let (from, to) = (Levels::new(0..1), Levels::new(0..1));
        if FORM != ANY {
            Span { from, to, outside: Outside::Dropped }
        } else {
            Span::new(window, &self.band, time)
        }
    }

    /// Quads to a column.
    #[inline(always)]
    pub fn column(self, levels: Levels) -> usize {
        levels.count * self.level()
    }

    /// The number of each of `zones` that has any of a column's `levels`, with the rows that it has.
    #[inline(always)]
    pub fn zones(self, zones: &[Range<usize>], levels: Levels) -> Zones<'_, FORM> {
        let below = |zone: &Range<usize>| zone.end <= levels.first;
        Zones {
            zones,
            levels,
            next: if levels.first == 0 { 0 } else { zones.partition_point(below) },
        }
    }

    /// The links of a pass, which have a core where `A` has its kernels. They are listed in `room`.
    #[inline(always)]
    pub fn links<'a, A: Arithmetic>(
        self,
        job: &Job<'a, A::Cell>,
        room: &'a mut Vec<Link>,
    ) -> Links<'a> {
        let links = Links::new(&job.weights.frame.blocks, room);
        if const { Self::has_core::<A>() } && !job.has_tables_by_lane() {
            links.with_core()
        } else {
            links
        }
    }

    pub const fn has_core<A: Arithmetic>() -> bool {
        FORM == ANY && Stencil::fits::<A, N>()
    }

    #[inline(always)]
    pub fn carriers<'a>(self, links: &'a mut Links, span: Span) -> Carriers<'a> {
        if FORM != ANY {
            Carriers { core: None, links: &[Link::BOTTOM], replaced: [0..1, 0..1] }
        } else {
            links.of(span)
        }
    }
}

/// An iterator whose `next` is sure to be inlined, and which is plainly one level where there is no counter.
#[derive(Clone)]
pub(super) struct Zones<'a, const FORM: u8> {
    zones: &'a [Range<usize>],
    levels: Levels,
    next: usize,
}

impl<const FORM: u8> Iterator for Zones<'_, FORM> {
    type Item = (usize, Range<usize>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.next += 1;
        if FORM != ANY {
            return if self.next == 1 { Some((0, 0..1)) } else { None };
        }
        let (first, end) = (self.levels.first, self.levels.end());
        match self.zones.get(self.next - 1) {
            Some(zone) if zone.start < end => {
                Some((self.next - 1, zone.start.max(first) - first..zone.end.min(end) - first))
            }
            _ => None,
        }
    }
}

/// Covers a level with the widest register blocks `$p` that fit. Each starts at `$lane` and `$quad`.
macro_rules! for_register_blocks {
    ($A:ty, $a:expr, $N:expr, $shape:expr, $p:ident, $lane:ident, $quad:ident => $body:expr) => {{
        let mut $lane = 0;
        if const { <$A>::DOUBLES && $N == 4 } {
            while $lane + 2 <= $shape.lanes() {
                let ($p, $quad) = ($a.double::<2>(), 0);
                $body;
                $lane += 2;
            }
        }
        for $lane in $lane..$shape.lanes() {
            let mut $quad = 0;
            if const { <$A>::DOUBLES && $N != 4 } {
                while $quad + 2 <= $shape.quads() {
                    let $p = $a.double::<1>();
                    $body;
                    $quad += 2;
                }
            }
            for $quad in $quad..$shape.quads() {
                let $p = crate::kernel::Single($a);
                $body;
            }
        }
    }};
}
pub(super) use for_register_blocks;

/// Evaluates `$body`, inside `$arithmetic`'s instruction set, with the best `$shape` for `$job`.
macro_rules! with_shape {
    ($A:ty, $arithmetic:expr, $job:expr, $shape:ident => $body:expr) => {{
        use crate::kernel::{ANY, FLAT, SOLO, Size};
        let (states, lanes, band) =
            ($job.weights.frame.states, $job.bundle.lanes, $job.bundle.band);
        macro_rules! run {
            ($n:literal, $form:ident) => {
                $arithmetic.enter(
                    #[inline(always)]
                    || {
                        let $shape = Shape::<$n, $form> { size: Size(states), lanes, band };
                        $body
                    },
                )
            };
        }
        if const { <$A>::UNROLLS && !<$A>::DOUBLES } && $job.is_solo() {
            if states <= 4 { run!(4, SOLO) } else { run!(8, SOLO) }
        } else if const { <$A>::UNROLLS } {
            match (states, band.cap) {
                (..=4, 0) => run!(4, FLAT),
                (..=8, 0) => run!(8, FLAT),
                (..=12, 0) => run!(12, FLAT),
                (..=16, 0) => run!(16, FLAT),
                (_, 0) => run!(0, FLAT),
                (..=4, _) => run!(4, ANY),
                (..=6, _) => run!(6, ANY),
                (..=8, _) => run!(8, ANY),
                (..=12, _) => run!(12, ANY),
                _ => run!(0, ANY),
            }
        } else if const { <$A>::DOUBLES } && states <= 4 {
            run!(4, ANY)
        } else {
            run!(0, ANY)
        }
    }};
}
pub(super) use with_shape;
