//! The part of a column that one register holds: a quad, or two where the processor allows.

use fearless_simd::{Simd, SimdInto, f64x8};

use super::size::{Quad, WIDTH};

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
    /// `a * b + sum`.
    fn mul_add(self, a: &Self::Register, b: &Self::Register, sum: Self::Register)
    -> Self::Register;
    /// The sum of its quads.
    fn fold(self, register: Self::Register) -> Quad<C>;
}

/// Two quads of floats under sum-product, from `ROWS` rows.
#[derive(Clone, Copy)]
pub(crate) struct Double<V, const ROWS: usize> {
    pub simd: V,
    pub floor: f64,
}

/// For each cell of a quad, the byte shuffle that fills both halves of a register with their own.
const SPLATS: [[u8; 64]; WIDTH] = {
    let (mut splats, mut at) = ([[0; 64]; WIDTH], 0);
    while at < WIDTH * 64 {
        let (k, byte) = (at / 64, at % 64);
        splats[k][byte] = (byte / 32 * 32 + k * 8 + byte % 8) as u8;
        at += 1;
    }
    splats
};

impl<V: Simd, const ROWS: usize> RegisterBlock<f64> for Double<V, ROWS> {
    type Register = f64x8<V>;
    const ROWS: usize = ROWS;
    const QUADS: usize = 2 / ROWS;

    #[inline(always)]
    fn floor(self) -> f64x8<V> {
        self.simd.splat_f64x8(self.floor)
    }

    #[inline(always)]
    fn floors<const R: usize, const N: usize>(self) -> [[f64x8<V>; N]; R] {
        [[self.floor(); N]; R]
    }

    #[inline(always)]
    fn load(self, quads: &[Quad<f64>]) -> f64x8<V> {
        let ([e, f, g, h], [a, b, c, d]) = (quads[1].0, quads[0].0);
        [a, b, c, d, e, f, g, h].simd_into(self.simd)
    }

    #[inline(always)]
    fn store(self, register: f64x8<V>, quads: &mut [Quad<f64>]) {
        let [a, b, c, d, e, f, g, h]: [f64; 8] = register.into();
        (quads[1], quads[0]) = (Quad([e, f, g, h]), Quad([a, b, c, d]));
    }

    #[inline(always)]
    fn gather<'q>(self, row: impl Fn(usize) -> &'q [Quad<f64>]) -> f64x8<V> {
        if ROWS == 1 {
            return self.load(row(0));
        }
        self.simd.combine_f64x4(row(0)[0].0.simd_into(self.simd), row(1)[0].0.simd_into(self.simd))
    }

    #[inline(always)]
    fn broadcast(self, cell: &f64) -> f64x8<V> {
        self.simd.splat_f64x8(*cell)
    }

    #[inline(always)]
    fn splat(self, quads: &[Quad<f64>], k: usize) -> f64x8<V> {
        if ROWS == 1 {
            return self.simd.splat_f64x8(quads[0].0[k]);
        }
        self.simd.swizzle_dyn_f64x8(self.load(quads), SPLATS[k].simd_into(self.simd))
    }

    #[inline(always)]
    fn add_row(self, register: &f64x8<V>, row: usize, quads: &mut [Quad<f64>]) {
        if ROWS == 1 {
            return self.store(self.add(self.load(quads), register), quads);
        }
        let halves: [_; 2] = self.simd.split_f64x8(*register).into();
        quads[0] = Quad(self.simd.add_f64x4(halves[row], quads[0].0.simd_into(self.simd)).into());
    }

    #[inline(always)]
    fn add(self, a: f64x8<V>, b: &f64x8<V>) -> f64x8<V> {
        self.simd.add_f64x8(a, *b)
    }

    #[inline(always)]
    fn mul_add(self, a: &f64x8<V>, b: &f64x8<V>, sum: f64x8<V>) -> f64x8<V> {
        self.simd.mul_add_f64x8(*a, *b, sum)
    }

    #[inline(always)]
    fn fold(self, register: f64x8<V>) -> Quad<f64> {
        let (low, high) = self.simd.split_f64x8(register);
        Quad(self.simd.add_f64x4(low, high).into())
    }
}
