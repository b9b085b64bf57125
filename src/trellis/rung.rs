//! The ways of summing over runs, by name.

use std::sync::atomic::{AtomicU16, Ordering};

/// How a vector pass showed that it lost nothing, from the cheapest way to the dearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Proof {
    /// The total is far above anything that the pass could have added. It serves short sequences.
    Magnitude,
    /// Each state of an HMM leads to every other, so an error is not amplified later.
    Mixing,
    /// The backward pass, which the query needed anyway, measured the error.
    Backward,
    /// The bound on what a window left out, which the pass needed anyway, took in the error too.
    Bound,
    /// A second forward pass, which added far more, gave the same total.
    RaisedFloor,
}

/// A way of summing over a sequence's runs. An [`Evaluator`](crate::Evaluator) takes the first that is
/// sure to be right, and [reports](crate::Evaluator::rungs) which it took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rung {
    /// The vector pass, on weights from which an upward drift of the counter was taken out.
    Tilted(Proof),
    /// The vector pass.
    Vector(Proof),
    /// The scalar's own arithmetic, in every cell.
    Exact,
    /// Beside the others: an outlier's densities were measured against the state that had to emit it.
    Centred,
    /// Beside the others: only a window of the counter's levels was computed, and the rest was bounded.
    Windowed,
    /// Beside [`Windowed`](Self::Windowed): the counter rose for good, and its levels were folded into one.
    Folded,
    /// Beside the others: a long sequence of an HMM ran as pieces side by side, which were shown to join.
    Pieces,
}

const ALL: [Rung; 13] = [
    Rung::Tilted(Proof::Backward),
    Rung::Tilted(Proof::Bound),
    Rung::Tilted(Proof::RaisedFloor),
    Rung::Vector(Proof::Magnitude),
    Rung::Vector(Proof::Mixing),
    Rung::Vector(Proof::Backward),
    Rung::Vector(Proof::Bound),
    Rung::Vector(Proof::RaisedFloor),
    Rung::Exact,
    Rung::Centred,
    Rung::Windowed,
    Rung::Folded,
    Rung::Pieces,
];

/// A set of rungs that threads add to.
#[derive(Debug, Default)]
pub(crate) struct Rungs(AtomicU16);

impl Rungs {
    pub fn insert(&self, rung: Rung) {
        let bit = ALL.iter().position(|&other| other == rung).map_or(0, |index| 1 << index);
        // Threads that only read do not contend for the cache line.
        if self.0.load(Ordering::Relaxed) & bit == 0 {
            self.0.fetch_or(bit, Ordering::Relaxed);
        }
    }

    pub fn to_vec(&self) -> Vec<Rung> {
        let bits = self.0.load(Ordering::Relaxed);
        (0..ALL.len()).filter(|index| bits >> index & 1 == 1).map(|index| ALL[index]).collect()
    }
}

impl Clone for Rungs {
    fn clone(&self) -> Self {
        Rungs(AtomicU16::new(self.0.load(Ordering::Relaxed)))
    }
}
