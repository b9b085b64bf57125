//! From a model's parameters to the trellis's tables and bands.

use crate::scalar::arithmetic::Quad;
use crate::scalar::sum;
use crate::trellis::{Band, Block, Narrowing, Weights};
use crate::{Emission, FinalCounter, Machine, Scalar, When};

/// A block for each zone of a model, and each change of the counter that a step can make there.
fn blocks<E: Emission>(machine: &Machine<E>) -> Vec<Block> {
    let zones = machine.zones();
    let all = [0, -1, 1]
        .into_iter()
        .flat_map(|change| zones.iter().map(move |zone| Block { zone: zone.clone(), change }));
    all.filter(|block| machine.moves(block.zone.start, block.change).next().is_some()).collect()
}

/// The table of the transitions that read a symbol. Table 0 sums over all symbols.
pub(crate) fn table_of(label: usize) -> usize {
    1 + label
}

/// The weights of a model whose parameter at each index of the layout is `parameter`.
pub(crate) fn convert<E: Emission, C: Scalar>(
    machine: &Machine<E>,
    parameter: impl Fn(usize) -> C,
) -> Weights<C> {
    let (layout, states) = (machine.layout, machine.layout.states);
    let flag = |is_set: bool| if is_set { C::one() } else { C::zero() };
    let mut weights = Weights {
        states,
        blocks: blocks(machine),
        entry: (!layout.has_counter).then_some(1),
        zero_final: machine.final_counter == FinalCounter::Zero,
        tilt: 1.0,
        start: Quad::row(states, &parameter).collect(),
        accept: Quad::row(states, |state| flag(machine.finals[state])).collect(),
        forward: Vec::new(),
        backward: Vec::new(),
    };
    let weight = |label: usize, block: &Block, from: usize, to: usize| {
        let (when, moves) =
            (When::at(block.zone.start), machine.moves(block.zone.start, block.change));
        sum(moves.map(|step| parameter(layout.transition(from, when, label, step, to))))
    };
    weights.push_table(|block, from, to| {
        sum((0..layout.labels.max(1)).map(|label| weight(label, block, from, to)))
    });
    for label in 0..layout.labels {
        weights.push_table(|block, from, to| weight(label, block, from, to));
    }
    if weights.entry.is_some() {
        // An HMM's start state emits, so its first step goes nowhere.
        weights.push_table(|_, from, to| flag(from == to));
    }
    weights
}

/// Which counter levels a result must tell apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// None: the band is as narrow as is exact.
    Narrow,
    /// Those of accepted runs.
    Accepted,
    /// Those of all runs.
    All,
    /// None, but runs that cannot be accepted are followed too.
    Survivors,
}

impl Detail {
    /// The same, with no levels folded into one.
    pub fn unfolded(self) -> Self {
        match self {
            Detail::Narrow | Detail::Accepted => Detail::Accepted,
            Detail::All | Detail::Survivors => Detail::All,
        }
    }
}

pub(crate) fn band<E: Emission>(machine: &Machine<E>, length: usize, detail: Detail) -> Band {
    let (cap, zero_final) = (machine.cap(length), machine.final_counter == FinalCounter::Zero);
    let narrowing = match detail {
        Detail::Narrow | Detail::Accepted if zero_final => Narrowing::Drop,
        Detail::Narrow | Detail::Survivors if cap >= length => Narrowing::Fold,
        _ => Narrowing::None,
    };
    Band { length, cap, narrowing }
}
