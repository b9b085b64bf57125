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

/// Evaluates `$body` with the token `$simd` of the instruction set `$wanted`, which the processor has.
/// The constant `$quads` fit its registers. AVX-512 is only taken if `$doubles`.
macro_rules! dispatch {
    ($wanted:expr, $doubles:expr, $simd:ident, $quads:ident => $body:expr) => {{
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if $wanted == InstructionSet::Avx512 && $doubles
            && let Some($simd) = fearless_simd::Level::new().as_avx512()
        {
            const $quads: usize = 2;
            return $body;
        }
        crate::kernel::dispatch!($wanted, $simd, $quads => $body)
    }};
    ($wanted:expr, $simd:ident, $quads:ident => $body:expr) => {{
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let best = fearless_simd::Level::new().as_avx2();
        #[cfg(target_arch = "aarch64")]
        let best = fearless_simd::Level::new().as_neon();
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        let best = Some(fearless_simd::Fallback::new());
        if let Some($simd) = best.filter(|_| $wanted != InstructionSet::Baseline) {
            const $quads: usize = 1;
            $body
        } else {
            const $quads: usize = 0;
            let $simd = fearless_simd::Fallback::new();
            $body
        }
    }};
}

pub(crate) use dispatch;

/// Evaluates `$body` in a function of its own that has the instruction set `$wanted`, whose token is `$simd`.
macro_rules! vectorised {
    ($wanted:expr, $simd:ident => $body:expr) => {
        crate::kernel::dispatch!($wanted, true, $simd, _QUADS => fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        ))
    };
}

pub(crate) use vectorised;
