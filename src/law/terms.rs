//! The sum that gives the probability of a binomial count plus a Poisson one.

/// The ways in which some laws give one value, by their successes. The term of one more is
/// `odds (trials - successes) (value - successes) / (successes + 1)` times that of these, which falls.
pub(super) struct Terms<const N: usize> {
    value: f64,
    trials: [f64; N],
    odds: [f64; N],
    /// The successes of the highest term.
    pub modes: [f64; N],
    /// 1 where there are others, and else 0.
    firsts: [f64; N],
}

impl<const N: usize> Terms<N> {
    /// Each law is its trials, their chance and the mean of its arrivals.
    #[inline(always)]
    pub fn new(counts: [Option<[f64; 3]>; N], value: f64) -> Self {
        let mut terms =
            Terms { value, trials: [0.0; N], odds: [1.0; N], modes: [0.0; N], firsts: [0.0; N] };
        for (at, count) in counts.into_iter().enumerate() {
            let Some([trials, chance, mean]) = count else { continue };
            (terms.trials[at], terms.modes[at]) = (trials, trials.min(value));
            if mean > 0.0 && chance < 1.0 {
                // Past these odds, the other terms are far under rounding.
                let against = ((1.0 - chance) / chance * mean).clamp(1e-250, 1e250);
                let root = ((trials - value).powi(2)
                    + against * (2.0 * (trials + value) + 4.0 + against))
                    .sqrt();
                let level = 2.0 * (trials * value - against) / (trials + value + against + root);
                (terms.odds[at], terms.firsts[at]) = (against.recip(), 1.0);
                terms.modes[at] = level.ceil().max(0.0).min(terms.modes[at]);
            }
        }
        terms
    }

    /// The sum of the terms on one side of the highest, over that one; and the sum of each times its distance.
    #[inline(always)]
    pub fn outwards<const IS_UP: bool>(&self) -> [[f64; N]; 2] {
        let (mut terms, mut sums, mut moments, mut distance) =
            (self.firsts, [0.0; N], [0.0; N], 0.0);
        let mut goes_on = terms.contains(&1.0);
        while std::mem::take(&mut goes_on) {
            distance += 1.0;
            // A loop of unknown length is vectorised, where this one would be unrolled.
            for at in 0..if N > 1 { std::hint::black_box(N).min(N) } else { N } {
                // The fewer successes of two neighbours. A term past the last is 0, and so are all after it.
                let fewer =
                    if IS_UP { self.modes[at] + distance - 1.0 } else { self.modes[at] - distance };
                let (over, under) = (
                    self.odds[at] * ((self.trials[at] - fewer) * (self.value - fewer)),
                    fewer + 1.0,
                );
                terms[at] *= if IS_UP { over / under } else { under / over };
                (sums[at], moments[at]) =
                    (sums[at] + terms[at], moments[at] + terms[at] * distance);
                goes_on |= terms[at] > 1e-18;
            }
        }
        [sums, moments]
    }
}
