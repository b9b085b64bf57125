//! Random models with jumps, and data that is built to fool a window.

use hpoca::prelude::*;
use hpoca::rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use hpoca::{
    Annotated, Configuration, Dynamics, Formula, Known, Law, Process, Starts, Steps, Structure,
};

use super::oracle::{Dense, Plain};

pub type Counts = Vec<Option<u64>>;

#[derive(Debug)]
struct Regimes {
    states: usize,
    base: usize,
    start: Law<u64>,
    step: Law<u64>,
    tolerance: f64,
}

impl Dynamics for Regimes {
    fn structure(&self) -> Structure {
        Structure::new(self.states)
            .start_rows(1)
            .jumps(&self.start, &self.step)
            .tolerance(self.tolerance)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        (0..self.states).for_each(|state| _ = starts.at(state, self.base).parameter((0, state)));
    }

    fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
        (0..self.states)
            .for_each(|state| _ = steps.to(state, 0).parameter((1 + from.state, state)));
    }
}

#[derive(Debug)]
pub struct Case {
    pub model: Process<Law<Counts>>,
    pub sequence: Annotated<Vec<Option<Counts>>>,
    pub tolerance: f64,
    kinds: [usize; 2],
    base: usize,
    known: Option<(usize, Known)>,
}

impl Case {
    /// Its counts are about `scale`.
    pub fn new(seed: u64, scale: f64) -> Self {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (kinds, states) =
            ([seed as usize % 6, rng.random_range(0..3)], rng.random_range(1..=2));
        let (count, [l, g, b, r, k]) =
            (Formula::counter(), ["l", "g", "b", "r", "k"].map(Formula::positive));
        let [w, p] = ["w", "p"].map(Formula::probability);
        let g = g * Formula::by_state([1.0, 0.3].into_iter().take(states));
        let step = match kinds[0] {
            0 => Law::binomial_plus_poisson(&count, &w, &b * &count + &g),
            1 => Law::negative_binomial(&g + (&w + &b) * &count, &r),
            2 => Law::negative_binomial(&g + (&w + &b) * &count, &r + &b * &count),
            3 => Law::poisson(&g + 3.0 * &w * &count * (-&count * &b / scale).exp()),
            4 => Law::binomial(((3.0 * scale).ceil() - &count).max(0.0), &w),
            _ => Law::binomial_plus_poisson(&count, 1.0, &g),
        };
        let reading = match kinds[1] {
            0 => Law::binomial(&count, &p),
            1 => Law::poisson(&p * &count + 0.1 * &k),
            _ => Law::binomial_plus_poisson(&count, &p, &k),
        };
        let (base, tolerance) = (
            rng.random_range(0..2) * scale as usize / 3,
            [1e-2, 1e-5, 1e-12][rng.random_range(0..3)],
        );
        let dynamics =
            Regimes { states, base, start: Law::negative_binomial(l, 6.0), step, tolerance };
        let rows: [&[&[f64]]; 2] = [&[&[1.0], &[1.0]], &[&[0.6, 0.4], &[0.8, 0.2], &[0.3, 0.7]]];
        let model = Process::new(
            dynamics,
            rows[states - 1],
            Law::readings([reading, Law::binomial(&count, 0.05)]),
        )
        .unwrap();
        let mut value = |name: &str| match name {
            "l" => 0.6 * scale,
            "g" => scale * rng.random_range(0.02..0.4) * if kinds[0] == 5 { 0.3 } else { 1.0 },
            "b" => rng.random_range(0.1..0.3),
            "w" => rng.random_range(0.2..0.6),
            "p" => rng.random_range(0.05..0.95),
            "r" => rng.random_range(12.0..60.0),
            _ => rng.random_range(0.5..3.0),
        };
        let values = Vec::from_iter(model.named_values().map(|(name, _)| (name, value(name))));
        let model = model.with_named(values).unwrap();

        let run = model.sample(rng.random_range(4..14), 1, seed).unwrap().remove(0);
        let mut items = Vec::from_iter(run.observations.into_iter().map(Some));
        let at = rng.random_range(1..items.len());
        let mut known = None;
        match rng.random_range(0..6) {
            0 => items[at.saturating_sub(9)..at].fill(None),
            1 => items[at..].fill(None),
            // An outbreak, perhaps after a gap; and a crash.
            sort @ (2 | 3) => {
                items[at] = Some(vec![None, Some((0.14 * scale) as u64 + 2)]);
                items[at - 1].as_mut().unwrap()[0] = Some(0);
                items[at.saturating_sub(4 * (sort - 2))..at].fill(None);
            }
            4 => {
                (items[at], known) = (
                    None,
                    Some((at, Known::counters(run.path.counters[at] + scale as usize / 2..))),
                )
            }
            _ => items[at].as_mut().unwrap().truncate(1),
        }
        let sequence =
            known.iter().cloned().fold(Annotated::new(items), |all, (at, known)| all.at(at, known));
        Case { model, sequence, tolerance, kinds, base, known }
    }

    pub fn dense(&self, scale: f64, top: usize) -> Dense {
        let ([l, g, b, r, k, w, p], states) = (
            ["l", "g", "b", "r", "k", "w", "p"].map(|name| self.model.named(name).unwrap_or(0.0)),
            self.model.states(),
        );
        let step = |count: f64, g: f64| match self.kinds[0] {
            0 => Plain::Survivors(count, w, b * count + g),
            1 => Plain::Dispersed(g + (w + b) * count, r),
            2 => Plain::Dispersed(g + (w + b) * count, r + b * count),
            3 => Plain::Poisson(g + 3.0 * w * count * (-count * b / scale).exp()),
            4 => Plain::Survivors(((3.0 * scale).ceil() - count).max(0.0), w, 0.0),
            _ => Plain::Survivors(count, 1.0, g),
        };
        let reading = |number: usize, count: f64| match self.kinds[1] {
            _ if number == 1 => Plain::Survivors(count, 0.05, 0.0),
            0 => Plain::Survivors(count, p, 0.0),
            1 => Plain::Poisson(p * count + 0.1 * k),
            _ => Plain::Survivors(count, p, k),
        };
        let seen = |(at, item): (usize, &Option<Counts>)| {
            let density = |level: usize| {
                let made = item
                    .iter()
                    .flatten()
                    .enumerate()
                    .filter_map(|(number, own)| Some((number, (*own)? as usize)));
                let is_out = self
                    .known
                    .as_ref()
                    .is_some_and(|(own, known)| *own == at && !known.allows(0, level));
                made.map(|(number, own)| reading(number, level as f64).row(own + 1)[own])
                    .sum::<f64>()
                    + f64::from(!is_out).ln()
            };
            vec![(0..top).map(density).collect(); states]
        };
        let first =
            [vec![f64::NEG_INFINITY; self.base], Plain::Dispersed(l, 6.0).row(top - self.base)]
                .concat();
        Dense {
            start: self
                .model
                .row(0)
                .iter()
                .map(|share| first.iter().map(|ln| ln + share.ln()).collect())
                .collect(),
            switches: (0..states).map(|state| self.model.row(1 + state).to_vec()).collect(),
            jumps: [g, 0.3 * g][..states]
                .iter()
                .map(|&g| (0..top).map(|count| step(count as f64, g).row(top)).collect())
                .collect(),
            evidence: self.sequence.sequence.iter().enumerate().map(seen).collect(),
        }
    }
}
