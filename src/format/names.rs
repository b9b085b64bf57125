//! Users' names, as pictures show them.

use crate::{Emission, Model, Process};

/// A user's text, with what no picture can hold written as escapes.
pub(super) fn printable(text: &str) -> String {
    let is_illegal = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars()
        .map(|c| if is_illegal(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

pub(super) fn state_name<E: Emission>(model: &Process<E>, state: usize) -> String {
    model.state_names().map_or_else(|| state.to_string(), |names| printable(&names[state]))
}
