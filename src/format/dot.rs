//! A model as a Graphviz graph.

use std::collections::BTreeMap;

use super::names::{printable, state_name};
use crate::{Alphabet, Emission, Machine, Model, Move, Parameter, When};

/// Lines of text as one DOT string. Graphviz also reads backslash escapes and entities in it.
fn label(lines: &[String]) -> String {
    let escape =
        |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}

pub(super) fn graph<E: Emission>(model: &Machine<E>, least: f64) -> String {
    let symbols = model.emission().alphabet().map_or(&[][..], Alphabet::names);
    let mut nodes: Vec<Vec<String>> =
        (0..model.states()).map(|q| vec![state_name(model.process(), q)]).collect();
    let mut edges: BTreeMap<(usize, usize, bool), Vec<String>> = BTreeMap::new();
    let mut lines = vec![
        "digraph {".to_owned(),
        "  graph [rankdir=LR, nodesep=0.4, ranksep=0.7]".to_owned(),
        "  node [shape=box, style=rounded, fontname=\"sans-serif\"]".to_owned(),
        "  edge [fontname=\"sans-serif\", fontsize=11]".to_owned(),
        "  start [shape=point]".to_owned(),
    ];
    for (parameter, p) in model.parameters().filter(|&(_, p)| p > 0.0 && p >= least) {
        let p = if p < 0.001 { format!("{p:.0e}") } else { format!("{p:.3}") };
        let mut edge = |from: usize, when: When, read: String, step: Move, to: usize| {
            let step = ["−1 ", "", "+1 "][step as usize];
            edges
                .entry((from, to, when == When::Zero))
                .or_default()
                .push(format!("{read}{step}({p})"));
        };
        match parameter {
            Parameter::Initial { state } => {
                lines.push(format!("  start -> {state} [label=\"({p})\"]"))
            }
            Parameter::Transition { from, to } => {
                edge(from, When::Positive, String::new(), Move::Stay, to)
            }
            Parameter::Edge { from, when, step, to } => edge(from, when, String::new(), step, to),
            Parameter::Read { from, when, symbol, step, to } => {
                edge(from, when, format!("‘{}’ ", printable(&symbols[symbol])), step, to);
            }
            Parameter::Entry { .. } => {}
            Parameter::Emission { state, symbol } => {
                nodes[state].push(format!("‘{}’ {p}", printable(&symbols[symbol])));
            }
        }
    }
    for (state, mut text) in nodes.into_iter().enumerate() {
        text.extend(model.emission().describe(state).as_deref().map(printable));
        let borders = 1 + usize::from(model.process().finals[state]);
        lines.push(format!("  {state} [label={}, peripheries={borders}]", label(&text)));
    }
    for ((from, to, is_at_zero), text) in edges {
        let style = if is_at_zero {
            ", style=dashed, color=\"#0072b2\", fontcolor=\"#0072b2\""
        } else {
            ""
        };
        // A state's two loops go on opposite sides, so that their labels do not overlap.
        let ports = if is_at_zero && from == to { ", tailport=s, headport=s" } else { "" };
        lines.push(format!("  {from} -> {to} [label={}{style}{ports}]", label(&text)));
    }
    lines.join("\n") + "\n}\n"
}
