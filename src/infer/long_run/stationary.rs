//! The law that a stable model settles to.

use num_traits::Zero;

use super::blocks::Blocks;
use super::matrix::{Matrix, ones, plus, product, times_power, total};
use super::passage::DOUBLINGS;
use crate::scalar::sum;
use crate::{Configuration, Scalar, Scaled};

/// The share of its time that a run spends in each configuration, in the long run. Unless the model is periodic, that is
/// also the limit of a [forecast](crate::Filter::forecast).
///
/// ```
/// use hpoca::prelude::*;
///
/// let queue = hpoca::Queue::builder(0.5, 1.0).build(hpoca::Law::poisson(1.0))?;
/// let long_run = queue.long_run()?;
/// assert!((long_run.stationary()?.at_least(3) - 0.125).abs() < 1e-12);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Stationary {
    blocks: Blocks,
    /// A row of probabilities for each block up to some last.
    shares: Vec<Matrix>,
    /// Each further block has those of the one under it, times this.
    ratio: Matrix,
    /// The sum of its powers from the first on.
    powers: Matrix,
}

impl Stationary {
    pub(super) fn new(blocks: Blocks, shares: Vec<Matrix>, ratio: Matrix) -> Self {
        let (mut powers, mut square) = (ratio.clone(), ratio.clone());
        for _ in 0..DOUBLINGS {
            if total(&square).is_zero() || total(&square).ln() < -1e6 {
                break;
            }
            powers = plus(&powers, &product(&powers, &square));
            square = product(&square, &square);
        }
        // Near a load of 1, this takes out the rounding that all of the tail shares.
        let mut law = Stationary { blocks, shares, ratio, powers };
        let all = law.from(0, |_| 1.0);
        law.shares.iter_mut().for_each(|shares| shares.apply(|share| *share = *share / all));
        law
    }

    fn last(&self) -> usize {
        self.shares.len() - 1
    }

    fn block(&self, block: usize) -> Matrix {
        let known = self.shares[block.min(self.last())].clone();
        times_power(known, self.ratio.clone(), block.saturating_sub(self.last()), |own| {
            product(own, own)
        })
    }

    /// The sum over a block's cells of each one's probability in `shares` times a value.
    fn within(
        &self,
        block: usize,
        shares: &Matrix,
        value: impl Fn(Configuration) -> f64,
    ) -> Scaled {
        let term = |(cell, &share): (usize, &Scaled)| {
            share * value(self.blocks.configuration(block, cell)).to_scaled()
        };
        sum(shares.iter().enumerate().map(term))
    }

    /// The same over all blocks from one on, where each that is past the last known counts with the values of that one.
    fn from(&self, first: usize, value: impl Fn(Configuration) -> f64 + Copy) -> Scaled {
        let known =
            (first..=self.last()).map(|block| self.within(block, &self.shares[block], value));
        let under = self.block(first.saturating_sub(1).max(self.last()));
        sum(known) + self.within(self.last(), &product(&under, &self.powers), value)
    }

    /// The probability of one configuration.
    pub fn probability(&self, state: usize, counter: usize) -> f64 {
        if state >= self.blocks.states || counter > self.blocks.top {
            return 0.0;
        }
        self.block(self.blocks.of(counter))[self.blocks.cell(Configuration { state, counter })]
            .value()
    }

    /// The probability of one counter.
    pub fn counter(&self, counter: usize) -> f64 {
        (0..self.blocks.states).map(|state| self.probability(state, counter)).sum()
    }

    /// The tail: the probability that the counter is this or more.
    pub fn at_least(&self, counter: usize) -> f64 {
        if counter > self.blocks.top {
            return 0.0;
        }
        let (block, first) =
            (self.blocks.of(counter), self.blocks.cell(Configuration { state: 0, counter }));
        let own = sum(self.block(block).iter().skip(first).copied());
        (own + self.from(block.saturating_add(1), |_| 1.0)).value()
    }

    /// The probability of each state.
    pub fn states(&self) -> Vec<f64> {
        (0..self.blocks.states)
            .map(|state| self.from(0, |at| f64::from(at.state == state)).value())
            .collect()
    }

    /// The expected counter.
    pub fn mean_counter(&self) -> f64 {
        // A block that is `j` past the last known is `j` sizes higher, and `Σ j Rʲ = S + S²` where `S = Σ Rʲ`.
        let past = product(&self.shares[self.last()], &self.powers);
        let higher =
            total(&past) + total(&product(&past, &product(&self.powers, &ones(past.ncols()))));
        (self.from(0, |at| at.counter as f64) + higher * (self.blocks.size as f64).to_scaled())
            .value()
    }

    /// The least counter that the true one is at or under with this probability.
    pub fn counter_quantile(&self, probability: f64) -> usize {
        let (mut low, mut high) = (0, self.blocks.top);
        while low < high {
            let middle = low + (high - low) / 2;
            (low, high) = if self.at_least(middle + 1) <= 1.0 - probability {
                (low, middle)
            } else {
                (middle + 1, high)
            };
        }
        low
    }
}
