//! What a law's scores need to know of its draws.

/// Sums over some draws from one law, each times its weight. They are all that its scores need.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moments {
    /// Of 1, of the value, and of the Poisson arrivals in a value that may have successes too.
    pub draws: f64,
    pub values: f64,
    pub arrivals: f64,
    /// Of the negative binomial's [`rise`](super::NegativeBinomial::rise).
    pub rises: f64,
}

impl std::ops::AddAssign for Moments {
    #[inline]
    fn add_assign(&mut self, other: Moments) {
        self.draws += other.draws;
        self.values += other.values;
        self.arrivals += other.arrivals;
        self.rises += other.rises;
    }
}
