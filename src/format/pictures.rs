//! Pictures of models and of sequences.

use crate::{Infer, Model, Observation, Result, Sequence, Tabular};

/// Pictures, behind the feature `pictures`. Every [`Model`] has these methods. Names of states and
/// symbols are shown as text, whatever characters they hold; a control character is shown as its escape.
///
/// ```
/// use hpoca::prelude::*;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// assert!(model.to_dot(0.01).starts_with("digraph"));
/// assert!(model.counter_svg(&[0, 1, 1])?.starts_with("<svg"));
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Draw: Model {
    /// The model as a Graphviz graph, leaving out probabilities under `least`.
    ///
    /// A final state has a double border. A step at counter zero is dashed; one that moves the counter
    /// is marked `+1` or `−1`.
    fn to_dot(&self, least: f64) -> String
    where
        Self: Tabular,
    {
        super::dot::graph(self.machine(), least)
    }

    /// An SVG of the counter's posterior over a sequence, with the Viterbi path's counter and states.
    ///
    /// # Errors
    /// Those of [`Evaluator::counter_posterior`](crate::Evaluator::counter_posterior).
    fn counter_svg(
        &self,
        sequence: &(impl Sequence<Observation<Self>> + ?Sized),
    ) -> Result<String> {
        self.evaluator().counter_svg(sequence)
    }
}

impl<M: Model> Draw for M {}
