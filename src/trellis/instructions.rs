//! The instruction sets that the vector passes are compiled for.

use fearless_simd::Level;

/// The instructions that a vector pass may use. Results differ between sets only by rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum InstructionSet {
    /// What every processor of the target has.
    Baseline,
    /// Arm's 128-bit vectors.
    Neon,
    /// 256-bit vectors with fused multiply-add.
    Avx2,
    /// 512-bit vectors.
    Avx512,
}

impl InstructionSet {
    /// The sets that this processor has, from the narrowest to the widest.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [Self::Baseline, Self::Neon, Self::Avx2, Self::Avx512];
        all.into_iter().filter(|set| set.is_in(Level::new()))
    }

    pub(crate) fn widest() -> Self {
        Self::available().last().unwrap_or(Self::Baseline)
    }

    fn is_in(self, level: Level) -> bool {
        match (self, level) {
            #[cfg(target_arch = "aarch64")]
            (Self::Neon, level) => level.as_neon().is_some(),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            (Self::Avx2, level) => level.as_avx2().is_some(),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            (Self::Avx512, level) => level.as_avx512().is_some(),
            (set, _) => set == Self::Baseline,
        }
    }
}
