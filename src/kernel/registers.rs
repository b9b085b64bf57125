//! The part of a column that one register holds: a quad, or two where the processor allows.

use super::size::Quad;

/// A semiring on `ROWS` rows of `QUADS` quads. Only rows of one quad are stacked, so the quads of a
/// block are neighbours in memory. Methods read and write the front of the slices that they are given.
pub(crate) trait RegisterBlock<C>: Copy {
    type Register: Clone;
    const ROWS: usize;
    const QUADS: usize;

    #[inline(always)]
    fn rows(self) -> usize {
        Self::ROWS
    }

    #[inline(always)]
    fn quads(self) -> usize {
        Self::QUADS
    }

    fn floor(self) -> Self::Register;
    /// A tile of sums that start from the floor.
    fn floors<const R: usize, const N: usize>(self) -> [[Self::Register; N]; R];
    fn load(self, quads: &[Quad<C>]) -> Self::Register;
    fn store(self, register: Self::Register, quads: &mut [Quad<C>]);
    /// Takes each row from a slice of its own.
    fn gather<'q>(self, row: impl Fn(usize) -> &'q [Quad<C>]) -> Self::Register
    where
        C: 'q;
    /// Takes every row from the same slice.
    #[inline(always)]
    fn repeat(self, row: &[Quad<C>]) -> Self::Register {
        self.gather(
            #[inline(always)]
            |_| row,
        )
    }
    /// Fills all rows with one cell.
    fn broadcast(self, cell: &C) -> Self::Register;
    /// Fills each row with its own cell `k`.
    fn splat(self, quads: &[Quad<C>], k: usize) -> Self::Register;
    /// Adds one row to `quads`.
    fn add_row(self, register: &Self::Register, row: usize, quads: &mut [Quad<C>]);
    fn add(self, a: Self::Register, b: &Self::Register) -> Self::Register;
    /// `a * b + floor`.
    fn times(self, a: &Self::Register, b: &Self::Register) -> Self::Register;
    /// `a * b + sum`.
    fn mul_add(self, a: &Self::Register, b: &Self::Register, sum: Self::Register)
    -> Self::Register;
    /// The sum of its quads.
    fn fold(self, register: Self::Register) -> Quad<C>;
}
