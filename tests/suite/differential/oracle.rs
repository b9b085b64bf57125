//! The textbook recurrences over every configuration, edge by edge. They share no code with the crate,
//! and have no band, scaling, offsets or floors.

use std::collections::BTreeMap;

use hpoca::prelude::*;
use hpoca::{Emission, FinalCounter, Kind, Labels, Machine, Parameter, Path};
use num_rational::BigRational;

use super::wide::Wide;

/// A family whose densities the oracle works out for itself.
pub trait Family: Emission<Observation: Copy> {
    fn density(&self, state: usize, observation: Self::Observation) -> Wide;

    /// The observation as a number and each state's mean, if an update averages them.
    fn as_number(_observation: Self::Observation) -> Option<f64> {
        None
    }

    fn centres(&self) -> &[f64] {
        &[]
    }
}

impl Family for Labels {
    fn density(&self, _: usize, _: usize) -> Wide {
        Wide::ONE
    }
}

impl Family for Categorical {
    fn density(&self, state: usize, symbol: usize) -> Wide {
        Wide::new(self.probabilities()[(state, symbol)])
    }
}

impl Family for Poisson {
    fn density(&self, state: usize, count: u64) -> Wide {
        let (rate, k) = (self.rates()[state], count as f64);
        let power = if count == 0 { 0.0 } else { k * rate.ln() };
        Wide::exp(power) * Wide::exp(-rate) / Wide::exp(libm::lgamma(k + 1.0))
    }

    fn as_number(count: u64) -> Option<f64> {
        Some(count as f64)
    }

    fn centres(&self) -> &[f64] {
        self.rates()
    }
}

impl Family for Gaussian {
    fn density(&self, state: usize, value: f64) -> Wide {
        let (mean, variance) = (self.means()[state], self.variances()[state]);
        let (peak, ln) = (
            (std::f64::consts::TAU * variance).sqrt().recip(),
            -0.5 * (value - mean).powi(2) / variance,
        );
        if ln > -1e3 {
            return Wide::new(peak) * Wide::exp(ln);
        }
        let [value, mean, scale] =
            [value, mean, -2.0 * variance].map(|x| BigRational::from_float(x).unwrap());
        Wide::new(peak) * Wide::exp_exactly(&((value - mean).pow(2) / scale))
    }

    fn as_number(value: f64) -> Option<f64> {
        Some(value)
    }

    fn centres(&self) -> &[f64] {
        self.means()
    }
}

struct Edge {
    /// `None` for an HMM's first step, which stays where it is.
    parameter: Option<Parameter>,
    from: usize,
    when: When,
    step: Move,
    to: usize,
    /// Its probability times the density of the step's observation.
    weight: Wide,
}

/// `[time][counter][state]`.
pub type Table = Vec<Vec<Vec<Wide>>>;

pub struct Oracle<'m, E> {
    model: &'m Machine<E>,
    /// The edges of each step.
    steps: Vec<Vec<Edge>>,
    symbols: Vec<Option<usize>>,
    /// `[position][state]`.
    pub densities: Vec<Vec<Wide>>,
    pub forward: Table,
    pub backward: Table,
    pub joint: Wide,
}

impl<'m, E: Family> Oracle<'m, E> {
    pub fn new(model: &'m Machine<E>, sequence: &[Option<E::Observation>]) -> Self {
        let (length, states) = (sequence.len(), model.states());
        let cap = match model.max_counter() {
            _ if model.kind() == Kind::Hmm => 0,
            Some(MaxCounter::At(cap)) => cap,
            Some(MaxCounter::Half) => length / 2,
            None => length,
        };
        let densities: Vec<Vec<Wide>> = (sequence.iter())
            .map(|o| {
                (0..states)
                    .map(|q| o.map_or(Wide::ONE, |o| model.emission().density(q, o)))
                    .collect()
            })
            .collect();
        let symbols: Vec<_> = sequence.iter().map(|o| o.as_ref().and_then(E::symbol)).collect();
        let steps = (0..length).map(|at| edges(model, at, symbols[at], &densities[at])).collect();
        let empty: Table =
            (0..=length).map(|t| vec![vec![Wide::ZERO; states]; t.min(cap) + 1]).collect();
        let (forward, backward) = (empty.clone(), empty);
        let mut oracle =
            Oracle { model, steps, symbols, densities, forward, backward, joint: Wide::ZERO };

        let (mut a, mut b) = (oracle.forward.clone(), oracle.backward.clone());
        a[0][0] = model.initial().iter().map(|&p| Wide::new(p)).collect();
        for t in 0..length {
            oracle.for_moves(t, |edge, c, d| {
                a[t + 1][d][edge.to] = a[t + 1][d][edge.to] + a[t][c][edge.from] * edge.weight;
            });
        }
        for (c, row) in b[length].iter_mut().enumerate() {
            (0..states).filter(|&q| oracle.accepts(q, c)).for_each(|q| row[q] = Wide::ONE);
        }
        for t in (0..length).rev() {
            oracle.for_moves(t, |edge, c, d| {
                b[t][c][edge.from] = b[t][c][edge.from] + edge.weight * b[t + 1][d][edge.to];
            });
        }
        oracle.joint = Wide::sum((0..states).map(|q| a[0][0][q] * b[0][0][q]));
        Oracle { forward: a, backward: b, ..oracle }
    }

    fn accepts(&self, state: usize, counter: usize) -> bool {
        self.model.finals().contains(&state)
            && (counter == 0 || self.model.final_counter() == FinalCounter::Any)
    }

    /// Visits each edge out of time `t`, with the counter before it and after it.
    fn for_moves(&self, t: usize, mut visit: impl FnMut(&Edge, usize, usize)) {
        for edge in &self.steps[t] {
            let levels = if edge.when == When::Zero { 0..1 } else { 1..self.forward[t].len() };
            for counter in levels {
                let next = counter + edge.step as usize - 1;
                if next < self.forward[t + 1].len() {
                    visit(edge, counter, next);
                }
            }
        }
    }

    pub fn gamma(&self, time: usize, state: usize, counter: usize) -> Wide {
        let cell = |table: &Table| table[time].get(counter).map_or(Wide::ZERO, |row| row[state]);
        cell(&self.forward) * cell(&self.backward) / self.joint
    }

    pub fn state_posterior(&self, time: usize, state: usize) -> Wide {
        Wide::sum((0..self.forward[time].len()).map(|counter| self.gamma(time, state, counter)))
    }

    pub fn add_counts(&self, counts: &mut BTreeMap<Parameter, Wide>) {
        let mut add = |parameter: Parameter, count: Wide| {
            let total = counts.entry(parameter).or_insert(Wide::ZERO);
            *total = *total + count;
        };
        for state in 0..self.model.states() {
            add(Parameter::Initial { state }, self.gamma(0, state, 0));
            for (at, symbol) in
                self.symbols.iter().enumerate().filter_map(|(at, s)| Some((at, (*s)?)))
            {
                add(Parameter::Emission { state, symbol }, self.state_posterior(at + 1, state));
            }
        }
        for t in 0..self.steps.len() {
            let mut uses: Vec<(Parameter, Wide)> = Vec::new();
            self.for_moves(t, |edge, c, d| {
                let count =
                    self.forward[t][c][edge.from] * edge.weight * self.backward[t + 1][d][edge.to];
                match (uses.last_mut(), edge.parameter) {
                    (Some((last, total)), Some(parameter)) if *last == parameter => {
                        *total = *total + count
                    }
                    (_, parameter) => uses.extend(parameter.map(|parameter| (parameter, count))),
                }
            });
            uses.into_iter().for_each(|(parameter, count)| add(parameter, count / self.joint));
        }
    }

    /// The weight of a step of a run, summed over the symbols that it may have read.
    fn step_weight(&self, t: usize, from: usize, when: When, step: Move, to: usize) -> Wide {
        let edges = self.steps[t]
            .iter()
            .filter(|e| (e.from, e.when, e.step, e.to) == (from, when, step, to));
        Wide::sum(edges.map(|edge| edge.weight))
    }

    /// The weight of a run; zero unless it is accepted.
    pub fn weight(&self, path: &Path) -> Wide {
        let mut at = (path.start.unwrap_or_else(|| path.states[0]), 0);
        let mut weight = self.forward[0][0][at.0];
        for (t, (&state, &counter)) in path.states.iter().zip(&path.counters).enumerate() {
            let step = Move::between(at.1, counter).filter(|_| counter < self.forward[t + 1].len());
            weight = weight
                * step.map_or(Wide::ZERO, |m| self.step_weight(t, at.0, When::at(at.1), m, state));
            at = (state, counter);
        }
        if self.accepts(at.0, at.1) { weight } else { Wide::ZERO }
    }

    /// The weights of the `K` best runs, with zeros where there are fewer.
    pub fn best<const K: usize>(&self) -> [Wide; K] {
        let insert = |best: &mut [Wide; K], weight: Wide| {
            if let Some(at) = best.iter().position(|&other| weight > other) {
                best[at..].rotate_right(1);
                best[at] = weight;
            }
        };
        let only =
            |weight: &Wide| std::array::from_fn(|k| if k == 0 { *weight } else { Wide::ZERO });
        let mut column: Vec<Vec<[Wide; K]>> = vec![self.forward[0][0].iter().map(only).collect()];
        for t in 0..self.steps.len() {
            let mut merged = BTreeMap::new();
            for e in &self.steps[t] {
                let weight = merged.entry((e.from, e.when, e.step, e.to)).or_insert(Wide::ZERO);
                *weight = *weight + e.weight;
            }
            let mut next =
                vec![vec![[Wide::ZERO; K]; self.model.states()]; self.forward[t + 1].len()];
            for ((from, when, step, to), weight) in merged {
                for c in (0..column.len()).filter(|&c| When::at(c) == when) {
                    if let Some(row) = next.get_mut(c + step as usize - 1) {
                        column[c][from].iter().for_each(|&run| insert(&mut row[to], run * weight));
                    }
                }
            }
            column = next;
        }
        let mut best = [Wide::ZERO; K];
        for (c, row) in column.iter().enumerate() {
            let accepted = row.iter().enumerate().filter(|&(q, _)| self.accepts(q, c));
            accepted.flat_map(|(_, runs)| runs).for_each(|&run| insert(&mut best, run));
        }
        best
    }
}

fn edges<E: Family>(
    model: &Machine<E>,
    position: usize,
    read: Option<usize>,
    densities: &[Wide],
) -> Vec<Edge> {
    let edge = |parameter, from, when, step, to: usize, p: f64| {
        Some(Edge { parameter, from, when, step, to, weight: Wide::new(p) * densities[to] })
    };
    let edges = model.parameters().filter_map(|(parameter, p)| match parameter {
        Parameter::Transition { from, to } if position == 0 => {
            edge(None, from, When::Zero, Move::Stay, to, f64::from(from == to))
        }
        Parameter::Transition { from, to } => {
            edge(Some(parameter), from, When::Zero, Move::Stay, to, p)
        }
        Parameter::Edge { from, when, step, to } => edge(Some(parameter), from, when, step, to, p),
        Parameter::Read { from, when, symbol, step, to }
            if read.is_none_or(|read| read == symbol) =>
        {
            edge(Some(parameter), from, when, step, to, p)
        }
        _ => None,
    });
    edges.filter(|edge| !edge.weight.is_zero()).collect()
}
