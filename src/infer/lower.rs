//! From a model's terms to the trellis's weights, and from the backward pass's sums back to its parameters.

use super::inputs::Inputs;
use super::packing::Packing;
use crate::formula::Slopes;
use crate::model::{Question, Reader, Silent, Term, Terms, Wanted};
use crate::trellis::{Border, Edge, Edges, Entries, FLOOR, Frame, Grid, Intervals, Rates, Weights};
use crate::{Configuration, Result, Scalar};

/// The parameter at `index` gains `weight` times the backward pass's sum for `edge` in its expected count.
#[derive(Debug)]
pub(crate) struct Use<C> {
    pub index: usize,
    pub edge: Edge,
    /// That of a term which has the parameter, times its power there.
    pub weight: C,
}

/// Which of a row of inputs' tables has the steps that read a symbol. The first sums over all symbols.
pub(crate) fn reading(symbol: usize) -> usize {
    1 + symbol
}

/// The weights of a model for some inputs, before they have a scalar. This is compiled once for all emissions.
pub(crate) struct Lowering<'a> {
    pub process: &'a Silent<'a>,
    pub inputs: &'a Inputs,
    pub packing: Option<Packing>,
    pub frame: Frame,
}

impl<'a> Lowering<'a> {
    pub fn new(process: &'a Silent<'a>, inputs: &'a Inputs, packing: Option<Packing>) -> Self {
        let (rules, structure) = (&process.rules, &process.rules.structure);
        let (readings, emits) = (1 + rules.layout.labels, structure.start_emits);
        let (states, zones, changes) = match packing {
            Some(packing) => (packing.cells(), std::iter::once(0..1).collect(), 0..=0),
            None => (structure.states, rules.zones.clone(), structure.changes()),
        };
        let frame = Frame {
            states,
            packed: packing.map(|packing| packing.states),
            blocks: Frame::blocks(&zones, changes),
            zones,
            readings,
            tables: inputs.steps() * readings + usize::from(emits),
            entry: emits.then_some(inputs.steps() * readings),
            start_levels: inputs.start_rows(),
            highest_end: process.highest_end(),
            counts_ends: rules.ends_have_parameters,
        };
        Lowering { process, inputs, packing, frame }
    }

    /// The level and the cell of a configuration.
    #[inline]
    fn place(&self, at: Configuration) -> (usize, usize) {
        self.packing.map_or((at.counter, at.state), |packing| (0, packing.cell(at)))
    }

    /// Shows `visit` the number of each term of the answer for a row, with each edge that it adds to. A step that reads a
    /// symbol has two. A rate has none, nor has a step out of a packed column.
    #[inline(always)]
    fn for_edges(
        &self,
        question: Question,
        row: usize,
        terms: &Terms,
        mut visit: impl FnMut(usize, Edge),
    ) {
        let (frame, list) = (&self.frame, terms.list.iter().enumerate());
        match question {
            Question::Start => {
                for (number, &Term { state, counter, .. }) in list {
                    let (level, state) = self.place(Configuration { state, counter });
                    let row =
                        self.inputs.rows_of_start(row).nth(level).filter(|_| state < frame.states);
                    row.into_iter().for_each(|row| visit(number, Edge::Start { row, state }));
                }
            }
            Question::Steps(_) if self.process.rules.structure.is_continuous => {}
            Question::Steps(at) => {
                let ((level, from), mut last) = (self.place(at), (usize::MAX, None));
                for (number, term) in list {
                    let (next, to) = self.place(term.after(at));
                    if next != last.0 {
                        last = (next, frame.block(level, next.wrapping_sub(level) as i32));
                    }
                    let Some(block) = last.1.filter(|_| to < frame.states) else { continue };
                    let edge = |reading| frame.step(frame.table(row, reading), block, from, to);
                    visit(number, edge(0));
                    term.symbol.into_iter().for_each(|symbol| visit(number, edge(reading(symbol))));
                }
            }
            Question::End(at) => {
                let (level, state) = self.place(at);
                list.for_each(|(number, _)| {
                    visit(number, Edge::End { zone: frame.zone(level), state })
                });
            }
        }
    }

    /// The weights, where `add` adds a term to its edge. In continuous time the steps come from the `intervals`.
    #[inline(never)]
    pub fn weights<C: Scalar>(
        &self,
        add: &dyn Fn(&mut C, &Terms, &Term),
        (intervals, entries): (Intervals, Entries),
    ) -> Result<Weights<C>> {
        let (frame, open) = (&self.frame, self.packing.filter(|packing| packing.is_open));
        let [start, steps, end, mut exits] = [
            frame.start_levels,
            frame.step_rows(),
            frame.zones.len(),
            open.map_or(0, |_| frame.tables),
        ]
        .map(|rows| Grid::zero(rows, frame.states));
        let mut edges: Edges<C> = Edges { start, steps, end };
        let is_continuous = self.process.rules.structure.is_continuous;
        let wanted = if is_continuous { Wanted::Ends } else { Wanted::All };
        self.inputs.ask(self.process, self.packing, wanted, &mut |question, row, terms, _| {
            self.for_edges(question, row, terms, |at, edge| {
                add(edges.get_mut(edge), terms, &terms.list[at])
            });
            if let (Some(open), Question::Steps(from)) = (open, question) {
                for term in terms.list.iter().filter(|term| term.after(from).counter >= open.levels)
                {
                    add(exits.get_mut(row, open.cell(from)), terms, term);
                }
            }
        })?;
        intervals.fill(entries, &mut edges.steps, &mut exits)?;
        // A start that emits has a first step that goes nowhere. Each zone's first block is the one that stays.
        if let Some(entry) = frame.entry {
            for (block, state) in
                (0..frame.zones.len()).flat_map(|b| (0..frame.states).map(move |q| (b, q)))
            {
                *edges.get_mut(frame.step(entry, block, state, state)) = C::one();
            }
        }
        let border = open.map(|open| self.border(open, exits, intervals.all));
        let mut weights = Weights::new(frame.clone(), edges);
        weights.border = border;
        Ok(weights)
    }

    /// A run that comes back enters no lower than one fall under the top. To get lower it needs more moves down, and in
    /// continuous time their number is at most a Poisson count at the highest rate that any cell has for them.
    fn border<C: Scalar>(&self, open: Packing, exits: Grid<C>, rates: &[Rates]) -> Border<C> {
        let is_down = |from, to| open.configuration(to).counter < open.configuration(from).counter;
        let falls: Vec<f64> = rates.iter().map(|rates| rates.highest_of(is_down)).collect();
        let fall = self.process.rules.structure.fall();
        let returns = Grid::from_fn(self.frame.tables, self.frame.states, |table, cell| {
            let below = open.levels - open.configuration(cell).counter;
            let (moves, rate) = (
                (below - 1).checked_div(fall).map_or(f64::INFINITY, |m| m as f64),
                falls.get(table).copied().unwrap_or(0.0),
            );
            match moves {
                _ if moves <= rate => C::one(),
                _ if fall == 0 || rate == 0.0 => C::zero(),
                // Chernoff's bound on the count's tail.
                _ => {
                    let bound = C::from_ln(moves - rate - moves * (moves / rate).ln());
                    if bound.is_lost() || bound.is_zero() { C::from_value(FLOOR) } else { bound }
                }
            }
        });
        Border { exits, returns, accepts: self.frame.highest_end >= open.levels }
    }

    /// Every use of an entry of a row of parameters in a term that has any weight.
    #[inline(never)]
    pub fn uses<C: Scalar>(&self, parameter: &dyn Fn(usize) -> C) -> Result<Vec<Use<C>>> {
        let mut uses = Vec::new();
        let read: Reader = &mut |question, row, terms, _| {
            self.for_edges(question, row, terms, |at, edge| {
                let weight = terms.weight(&terms.list[at], parameter);
                for (index, power) in
                    terms.parameters(&terms.list[at]).filter(|_| !weight.is_zero())
                {
                    let weight = if power == 1 {
                        weight.clone()
                    } else {
                        weight.times(&C::from_value(power.into()))
                    };
                    uses.push(Use { index, edge, weight });
                }
            });
        };
        self.inputs.ask(self.process, self.packing, Wanted::Entries, read)?;
        Ok(uses)
    }

    /// Adds the slopes of the dynamics' formulas. `count` gives an expected count, from a term's weight and its edge.
    /// In continuous time, `flows` gives the pull on each rate out of a cell, for a row of inputs.
    pub fn add_slopes(
        &self,
        slopes: &mut Slopes,
        count: &dyn Fn(f64, Edge) -> f64,
        flows: Reader,
    ) -> Result<()> {
        let (process, wanted) = (self.process, Wanted::Slopes(slopes));
        self.inputs.ask(process, self.packing, wanted, &mut |question, row, terms, pulls| {
            if matches!(question, Question::Steps(_)) && process.rules.structure.is_continuous {
                return flows(question, row, terms, pulls);
            }
            let weight = |at: usize| terms.float(&terms.list[at], &process.chain);
            self.for_edges(question, row, terms, |at, edge| {
                pulls[at].gradient += count(weight(at), edge)
            });
            let visits: f64 = pulls.iter().map(|pull| pull.gradient).sum();
            for (at, pull) in pulls.iter_mut().enumerate() {
                (pull.information, pull.visits) = (pull.gradient.max(visits * weight(at)), visits);
            }
        })
    }
}
