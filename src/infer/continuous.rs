//! The weights of a model in continuous time, and the pulls on its rates.

use super::lower::Lowering;
use crate::formula::Pull;
use crate::model::{Question, Term, Terms, Wanted};
use crate::trellis::{Flow, Rates};
use crate::{Configuration, Error, Limits, Result};

/// The most moves that a step may have on average.
const MOST_RATE: f64 = 1e9;

/// Refuses rates that are too high to be meant.
pub(super) fn check_rate(total: f64) -> Result<()> {
    if total <= MOST_RATE {
        return Ok(());
    }
    let reason =
        format!("out of one configuration they sum to {total:e}, and the most is {MOST_RATE:e}");
    Err(Error::invalid("the rates", reason))
}

impl Lowering<'_> {
    /// The rates of each row of inputs, if their exponentials are within the limits.
    /// The levels outside an open column are one more cell, which no run leaves.
    pub fn rates(&self, limits: &Limits) -> Result<Vec<Rates>> {
        let Some(packing) = self.packing.filter(|_| self.process.rules.structure.is_continuous)
        else {
            return Ok(Vec::new());
        };
        let cells = packing.cells() + usize::from(packing.is_open);
        let empty = || Rates { cells, moves: Vec::with_capacity(2 * cells) };
        let mut all: Vec<Rates> = (0..self.inputs.steps()).map(|_| empty()).collect();
        self.inputs.ask(
            self.process,
            self.packing,
            Wanted::Steps,
            &mut |question, row, terms, _| {
                if let Question::Steps(from) = question {
                    let one = |term: &Term| {
                        (packing.cell(from), packing.cell(term.after(from)), terms.float(term, &[]))
                    };
                    all[row].moves.extend(terms.list.iter().map(one));
                }
            },
        )?;
        all.iter().try_for_each(|rates| check_rate(rates.highest()))?;
        limits.allow_cells(all.iter().map(Rates::work).sum())?;
        Ok(all)
    }
}

/// Puts the pull on each rate out of a configuration, given the flow of each of its moves.
pub(super) fn pull(flows: &[Flow], from: Configuration, terms: &Terms, pulls: &mut [Pull]) {
    for ((term, flow), pull) in terms.list.iter().zip(flows).zip(pulls) {
        // A move that the capacity blocks changes nothing, and so says nothing.
        if term.after(from) != from {
            let expected = terms.float(term, &[]) * flow.time;
            let (gradient, information) = (flow.count - expected, flow.count.max(expected));
            *pull = Pull { gradient, information, visits: flow.time };
        }
    }
}
