//! What a filter believes.

/// Where a run is: its state and its counter, each as a distribution.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// for belief in model.smooth(&[0, 1, 1])? {
///     println!("{:.1}, and at most {} with 95%", belief.mean_counter(), belief.counter_quantile(0.95));
/// }
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Belief {
    /// The probability of each state.
    pub states: Vec<f64>,
    /// The probability of each counter from 0 on, without trailing zeros.
    pub counters: Vec<f64>,
}

impl Belief {
    /// The expected counter.
    pub fn mean_counter(&self) -> f64 {
        self.counters.iter().enumerate().map(|(counter, p)| counter as f64 * p).sum()
    }

    /// The least counter that the true one is at or under with this probability, such as 0.95. For 1 or more, it is the highest.
    pub fn counter_quantile(&self, probability: f64) -> usize {
        let mut so_far = 0.0;
        let reached = self.counters.iter().position(|p| {
            so_far += p;
            so_far >= probability
        });
        reached.unwrap_or(self.counters.len().saturating_sub(1))
    }
}
