//! Rows of states, padded as the kernels want them.

use std::ops::Range;

use super::aligned::Aligned;
use crate::kernel::{Quad, WIDTH};
use crate::scalar::Scalar;

/// Rows with a cell for each state. A column is one whose rows are its levels.
#[derive(Clone, Debug)]
pub(crate) struct Grid<C> {
    states: usize,
    pub(super) quads: Aligned<C>,
}

/// A [`Grid`] in storage that something else owns.
#[derive(Debug)]
pub(crate) struct View<'a, C> {
    pub(super) states: usize,
    pub(super) quads: &'a [Quad<C>],
}

impl<C> Default for Grid<C> {
    fn default() -> Self {
        Grid { states: 1, quads: Aligned::default() }
    }
}

impl<C: Scalar> Grid<C> {
    /// From `count` rows, each of which gives a state's cell.
    #[inline]
    pub fn from_rows(
        count: usize,
        states: usize,
        rows: impl Iterator<Item = impl Fn(usize) -> C>,
    ) -> Self {
        let quads = rows.flat_map(|row| Quad::row(states, row));
        Grid { states, quads: Aligned::collect(count * states.div_ceil(WIDTH), quads) }
    }

    pub fn from_fn(rows: usize, states: usize, cell: impl Fn(usize, usize) -> C + Copy) -> Self {
        Self::from_rows(rows, states, (0..rows).map(|row| move |state| cell(row, state)))
    }

    pub(super) fn from_quads(states: usize, quads: Vec<Quad<C>>) -> Self {
        Grid { states, quads: Aligned::collect(quads.len(), quads) }
    }

    pub fn zero(rows: usize, states: usize) -> Self {
        Grid { states, quads: Aligned::zero(rows * states.div_ceil(WIDTH)) }
    }

    #[inline]
    pub fn view(&self) -> View<'_, C> {
        View { states: self.states, quads: &self.quads }
    }

    pub fn states(&self) -> usize {
        self.states
    }

    /// Quads to a row.
    #[inline]
    pub(super) fn width(&self) -> usize {
        self.states.div_ceil(WIDTH)
    }

    #[inline]
    pub fn rows(&self) -> usize {
        self.view().rows()
    }

    #[inline]
    pub fn get(&self, row: usize, state: usize) -> &C {
        self.view().get(row, state)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, row: usize, state: usize) -> &mut C {
        &mut self.quads[row * self.states.div_ceil(WIDTH) + state / WIDTH].0[state % WIDTH]
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = &C> + Clone {
        self.view().row(row)
    }

    /// Sets a row's cells to a function of some items, one for each.
    #[inline]
    pub fn set_row<T>(&mut self, row: usize, items: &[T], cell: impl Fn(&T) -> C) {
        let first = row * self.width();
        for (quad, items) in self.quads[first..].iter_mut().zip(items.chunks(WIDTH)) {
            quad.0.iter_mut().zip(items).for_each(|(own, item)| *own = cell(item));
        }
    }

    /// Takes another shape in the room that it has, with every cell and its padding `filler`.
    #[inline]
    pub fn reset(&mut self, rows: usize, states: usize, filler: C) {
        self.states = states;
        self.quads.reset(rows * self.width(), Quad(std::array::from_fn(|_| filler.clone())));
    }

    /// Becomes a copy of another, in the room that it has.
    #[inline]
    pub fn assign(&mut self, other: &Self) {
        self.states = other.states;
        self.quads.assign(&other.quads);
    }

    /// Sets a row for each item, from the row `first` on, to a function of the item and the state.
    #[inline]
    pub fn fill_from<T>(&mut self, first: usize, items: &[T], cell: impl Fn(&T, usize) -> C) {
        let (width, states) = (self.width(), self.states);
        for (row, item) in self.quads[first * width..].chunks_mut(width).zip(items) {
            for (first, quad) in (0..).step_by(WIDTH).zip(row) {
                let cell = |at: usize| {
                    if first + at < states { cell(item, first + at) } else { quad.0[at].clone() }
                };
                *quad = Quad([cell(0), cell(1), cell(2), cell(3)]);
            }
        }
    }

    /// The sum of all cells.
    #[inline]
    pub fn total(&self) -> C {
        total(&self.quads)
    }

    #[inline]
    pub fn row_total(&self, row: usize) -> C {
        total(&self.quads[row * self.width()..][..self.width()])
    }

    /// Takes the rows from this one up off, and gives their sum.
    #[inline]
    pub fn split_off(&mut self, row: usize) -> C {
        let above = self.quads.get(row.saturating_mul(self.width())..).map_or_else(C::zero, total);
        self.truncate(row);
        above
    }

    /// A product may underflow.
    #[inline]
    pub fn multiply(&mut self, factor: &C) {
        self.quads.iter_mut().for_each(|quad| *quad = quad.times(factor));
    }

    /// The cells of one state in some rows.
    #[inline]
    pub fn of_state(
        &self,
        state: usize,
        rows: Range<usize>,
    ) -> impl ExactSizeIterator<Item = &C> + Clone {
        let width = self.width();
        self.quads[rows.start * width..rows.end * width]
            .chunks_exact(width)
            .map(move |row| Quad::cell(row, state))
    }

    /// Each cell with its row and its state.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize, &C)> + Clone {
        let row = move |row| (0..self.states).map(move |state| (row, state, self.get(row, state)));
        (0..self.rows()).flat_map(row)
    }

    /// Replaces each cell by a function of its row, its state and itself.
    pub fn update(&mut self, cell: impl Fn(usize, usize, &C) -> C) {
        for (row, quads) in self.quads.chunks_exact_mut(self.states.div_ceil(WIDTH)).enumerate() {
            for state in 0..self.states {
                let own = &mut quads[state / WIDTH].0[state % WIDTH];
                *own = cell(row, state, own);
            }
        }
    }

    /// A function of each cell. It is applied to the padding too.
    pub fn map<D: Clone>(&self, cell: impl Fn(&C) -> D) -> Grid<D> {
        let quads =
            self.quads.iter().map(|Quad([a, b, c, d])| Quad([cell(a), cell(b), cell(c), cell(d)]));
        Grid { states: self.states, quads: Aligned::collect(self.quads.len(), quads) }
    }

    pub fn truncate(&mut self, rows: usize) {
        self.quads.truncate(rows.saturating_mul(self.states.div_ceil(WIDTH)));
    }

    /// Each row times `factor` to the power of its number. A product may underflow.
    pub(super) fn leaning(&self, factor: &C) -> Self {
        let (mut leaning, mut power) = (self.clone(), C::one());
        for row in leaning.quads.chunks_exact_mut(self.width()) {
            let cells = row.iter_mut().flat_map(|quad| &mut quad.0);
            cells.for_each(|cell| *cell = cell.clone() * power.clone());
            power = power * factor.clone();
        }
        leaning
    }

    /// The row and the state of the highest cell, once each row is multiplied by `exp(−slope × row)`.
    pub(super) fn peak(&self, slope: f64) -> (usize, usize) {
        let leaning = self.leaning(&C::from_ln(-slope));
        let peak = leaning.cells().reduce(|a, b| if b.2 > a.2 { b } else { a });
        peak.map_or((0, 0), |(row, state, _)| (row, state))
    }

    /// The same cells, with this many to a row, in `rows` rows. Any that it lacks are zero.
    pub fn reshaped(&self, rows: usize, states: usize) -> Self {
        Self::from_fn(rows, states, |row, state| {
            let (row, state) =
                ((row * states + state) / self.states, (row * states + state) % self.states);
            if row < self.rows() { self.get(row, state).clone() } else { C::zero() }
        })
    }

    /// Keeps only these rows.
    pub(super) fn crop(&mut self, rows: Range<usize>) {
        self.truncate(rows.end);
        self.quads.skip(rows.start * self.width());
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.quads[..])
    }
}

/// It adds in eight parts that do not wait for each other.
#[inline]
fn total<C: Scalar>(quads: &[Quad<C>]) -> C {
    let (pairs, rest) = quads.as_chunks::<2>();
    let mut even = rest.first().map_or_else(Quad::zero, Quad::clone);
    if let Some(([first, second], pairs)) = pairs.split_first() {
        let mut odd = second.clone().plus(first);
        for [first, second] in pairs {
            (even, odd) = (even.plus(first), odd.plus(second));
        }
        even = even.plus(&odd);
    }
    let [a, b, c, d] = even.0;
    (a + c) + (b + d)
}

impl Grid<f64> {
    /// The least cell that is not zero, and at most 1.
    #[inline]
    pub fn least_positive(&self) -> f64 {
        // With one taken off its bits, zero is NaN, which is not less than anything.
        let lower = |least: [f64; WIDTH], quad: &Quad<f64>| {
            std::array::from_fn(|at| {
                let own = f64::from_bits(quad.0[at].to_bits().wrapping_sub(1));
                if own < least[at] { own } else { least[at] }
            })
        };
        let (pairs, rest) = self.quads.as_chunks::<2>();
        let (mut even, mut odd) = (rest.iter().fold([1.0; WIDTH], lower), [1.0; WIDTH]);
        for [first, second] in pairs {
            (even, odd) = (lower(even, first), lower(odd, second));
        }
        let [a, b, c, d] = lower(even, &Quad(odd));
        a.min(c).min(b.min(d))
    }
}

impl<'a, C: Scalar> View<'a, C> {
    #[inline]
    pub fn rows(&self) -> usize {
        // A division is slow.
        if self.states <= WIDTH {
            self.quads.len()
        } else {
            self.quads.len() / self.states.div_ceil(WIDTH)
        }
    }

    #[inline]
    pub fn get(&self, row: usize, state: usize) -> &'a C {
        Quad::cell(&self.quads[row * self.states.div_ceil(WIDTH)..], state)
    }

    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = &'a C> + Clone + use<'a, C> {
        let quads = &self.quads[row * self.states.div_ceil(WIDTH)..][..self.states.div_ceil(WIDTH)];
        (0..self.states).map(|state| Quad::cell(quads, state))
    }
}
