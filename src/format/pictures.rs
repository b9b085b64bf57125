//! Pictures of models and of sequences.

use crate::{Emission, Infer, Model, Observation, Result, Sequence, Tabular};

/// Pictures, behind the feature `pictures`. Every [`Model`] has these methods. Names of states and
/// symbols are shown as text, whatever characters they hold; a control character is shown as its escape.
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

/// A user's text, with what no picture can hold written as escapes.
pub(super) fn printable(text: &str) -> String {
    let is_illegal = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars()
        .map(|c| if is_illegal(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

pub(super) fn state_name<E: Emission>(model: &crate::Process<E>, state: usize) -> String {
    model.state_names().map_or_else(|| state.to_string(), |names| printable(&names[state]))
}
