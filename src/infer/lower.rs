//! From a model's terms to the trellis's weights and bands.

use crate::model::{Term, Terms};
use crate::trellis::{Band, Edge, Edges, Frame, Grid, Narrowing, Weights};
use crate::{Emission, Process, Result, Scalar};

/// The rows of inputs that some weights are for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Inputs {
    /// Each has its own tables.
    pub steps: Vec<Vec<f64>>,
    /// Each has its own start, of this many levels.
    starts: Vec<(Vec<f64>, usize)>,
    start_levels: usize,
}

impl Inputs {
    /// Those of a model whose dynamics takes none.
    pub fn none<E>(process: &Process<E>) -> Self {
        let start_levels = process.highest_start + 1;
        Inputs { steps: vec![Vec::new()], starts: vec![(Vec::new(), start_levels)], start_levels }
    }

    /// Checks the steps for a row, and gives its number.
    pub fn add_step<E>(&mut self, process: &Process<E>, row: &[f64]) -> Result<u32> {
        process.rules.check_steps(row, &process.chain)?;
        self.steps.push(row.to_vec());
        Ok(self.steps.len() as u32 - 1)
    }

    /// Checks the start for a row, and gives its first row among the weights and its highest level.
    pub fn add_start<E>(&mut self, process: &Process<E>, row: &[f64]) -> Result<(usize, usize)> {
        let (first, highest) =
            (self.start_levels, process.rules.highest_start(row, &process.chain)?);
        self.starts.push((row.to_vec(), highest + 1));
        self.start_levels += highest + 1;
        Ok((first, highest))
    }

    pub fn frame<E: Emission>(&self, process: &Process<E>) -> Frame {
        let (rules, structure) = (&process.rules, process.structure());
        let (readings, emits) = (1 + rules.layout.labels, structure.start_emits);
        Frame {
            states: structure.states,
            zones: rules.zones.clone(),
            blocks: Frame::blocks(&rules.zones, structure.changes()),
            readings,
            tables: self.steps.len() * readings + usize::from(emits),
            entry: emits.then_some(self.steps.len() * readings),
            start_levels: self.start_levels,
            highest_end: process.highest_end(),
            counts_ends: rules.ends_have_parameters,
        }
    }

    /// Shows `visit` every term of the model, with each edge that it adds to.
    fn for_terms<E: Emission>(
        &self,
        process: &Process<E>,
        frame: &Frame,
        visit: &mut dyn FnMut(Edge, &Terms, &Term),
    ) -> Result<()> {
        let (Process { rules, chain, .. }, terms, mut first) = (process, &mut Terms::default(), 0);
        for (row, levels) in &self.starts {
            rules.start(row, chain, terms)?;
            for term in terms.list.iter().filter(|term| term.counter < *levels) {
                visit(Edge::Start { row: first + term.counter, state: term.state }, terms, term);
            }
            first += levels;
        }
        for (number, row) in self.steps.iter().enumerate() {
            for from in rules.configurations() {
                rules.steps(from, row, chain, terms)?;
                for alike in terms.list.chunk_by(|a, b| a.change == b.change) {
                    let Some(block) = frame.block(from.counter, alike[0].change) else { continue };
                    for term in alike {
                        let edge = |reading| {
                            frame.step(frame.table(number, reading), block, from.state, term.state)
                        };
                        visit(edge(0), terms, term);
                        term.symbol
                            .into_iter()
                            .for_each(|symbol| visit(edge(reading(symbol)), terms, term));
                    }
                }
            }
        }
        for from in rules.configurations() {
            process.end(from, terms)?;
            let edge = Edge::End { zone: frame.zone(from.counter), state: from.state };
            terms.list.iter().for_each(|term| visit(edge, terms, term));
        }
        Ok(())
    }

    /// The weights, where `add` adds a term to its edge.
    pub fn weights<E: Emission, C: Scalar>(
        &self,
        process: &Process<E>,
        frame: Frame,
        add: impl Fn(&mut C, &Terms, &Term),
    ) -> Result<Weights<C>> {
        let [start, steps, end] = [frame.start_levels, frame.step_rows(), frame.zones.len()]
            .map(|rows| Grid::zero(rows, frame.states));
        let mut edges: Edges<C> = Edges { start, steps, end };
        self.for_terms(process, &frame, &mut |edge, terms, term| {
            add(edges.get_mut(edge), terms, term)
        })?;
        // A start that emits has a first step that goes nowhere. Each zone's first block is the one that stays.
        if let Some(entry) = frame.entry {
            for (block, state) in
                (0..frame.zones.len()).flat_map(|b| (0..frame.states).map(move |q| (b, q)))
            {
                *edges.get_mut(frame.step(entry, block, state, state)) = C::one();
            }
        }
        Ok(Weights::new(frame, edges))
    }

    /// Every use of a parameter in those weights.
    pub fn uses<E: Emission, C: Scalar>(
        &self,
        process: &Process<E>,
        frame: &Frame,
        parameter: impl Fn(usize) -> C,
    ) -> Result<Vec<Use<C>>> {
        let mut uses = Vec::new();
        self.for_terms(process, frame, &mut |edge, terms, term| {
            let weight = terms.weight(term, &parameter);
            for (index, power) in terms.parameters(term) {
                let weight = if power == 1 {
                    weight.clone()
                } else {
                    weight.times(&C::from_value(power.into()))
                };
                uses.push(Use { index, edge, weight });
            }
        })?;
        Ok(uses)
    }
}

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

/// The band of runs that start no higher than `start`.
pub(crate) fn band<E: Emission>(
    process: &Process<E>,
    start: usize,
    length: usize,
    detail: Detail,
) -> Band {
    let (rules, structure, cap) = (&process.rules, process.structure(), process.cap(length));
    let (rise, fall) = (structure.rise(), structure.fall());
    let band = Band { length, start, rise, fall, cap, narrowing: Narrowing::None };
    let narrowing = match detail {
        Detail::Narrow | Detail::Accepted if process.highest_end() < cap.min(usize::MAX - 1) => {
            Narrowing::Drop { base: process.highest_end().min(band.reach(length)) }
        }
        Detail::Narrow | Detail::Survivors if cap >= band.reach(length) => {
            // The last step begins one fall above the base, and must begin in the last zone. The start is not folded.
            let for_steps = rules.zones[rules.zone(band.reach(length))].start.saturating_sub(fall);
            let for_start = start.saturating_sub(fall.saturating_mul(length));
            Narrowing::Fold {
                base: rules.alike_from.min(band.reach(length)).max(for_steps).max(for_start),
            }
        }
        _ => Narrowing::None,
    };
    Band { narrowing, ..band }
}
