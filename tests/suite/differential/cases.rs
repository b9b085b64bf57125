//! Models and data that aim at the seams of the default scalar.

use hpoca::prelude::*;
use hpoca::rand::rngs::ChaCha8Rng;
use hpoca::rand::seq::IndexedRandom;
use hpoca::rand::{RngExt, SeedableRng};
use hpoca::{Emission, FinalCounter, Kind, Labels, Machine, Parameter};

pub struct Case<E: Emission> {
    pub model: Machine<E>,
    pub data: Vec<Vec<Option<E::Observation>>>,
}

pub struct Generator(pub ChaCha8Rng);

/// The size of a case.
#[derive(Clone, Copy)]
pub struct Size {
    kind: Kind,
    states: usize,
    length: usize,
    /// Whether it drifts up.
    climbs: bool,
    /// Whether each state leads only to a few neighbours.
    is_banded: bool,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        Generator(ChaCha8Rng::seed_from_u64(seed))
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.0.random_ratio(1, times)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.0).unwrap()
    }

    fn power_of_ten(&mut self, low: f64, high: f64) -> f64 {
        10f64.powf(self.0.random_range(low..high))
    }

    pub fn size(&mut self, kinds: &[Kind]) -> Size {
        let kind = self.pick(kinds);
        if matches!(kind, Kind::H1mm | Kind::Poca) && self.one_in(25) {
            let (states, length) = (self.0.random_range(1..=3), self.0.random_range(512..=580));
            return Size { kind, states, length, climbs: true, is_banded: false };
        }
        if kind != Kind::Hmm && self.one_in(30) {
            let (states, length) = (self.0.random_range(1..=4), self.0.random_range(200..=330));
            return Size { kind, states, length, climbs: self.one_in(3), is_banded: false };
        }
        let is_wide = self.one_in(8);
        let states = self.0.random_range(if is_wide { 5..=18 } else { 1..=4 });
        // Rescalings come every 16 steps, and checkpoints about every square root of the length.
        let seams: &[usize] = match (kind, is_wide) {
            (Kind::Hmm, _) => &[2, 6, 16, 16, 32, 48, 56, 64, 110, 256, 400],
            (_, true) => &[2, 6, 16],
            (_, false) => &[2, 6, 16, 16, 32, 42, 48, 64],
        };
        Size {
            kind,
            states,
            length: self.pick(seams) + self.pick(&[0, 1, 1, 2]) - 1,
            climbs: false,
            is_banded: false,
        }
    }

    /// That of an HMM's sequence which is long enough to run in pieces.
    pub fn long(&mut self) -> Size {
        let (states, length) =
            (self.pick(&[1, 2, 2, 3, 4, 4, 5, 9]), self.0.random_range(16_000..26_000));
        Size { kind: Kind::Hmm, states, length, climbs: false, is_banded: false }
    }

    /// That of a model whose matrices are mostly zeros.
    pub fn banded(&mut self) -> Size {
        let (kind, states) =
            (self.pick(&[Kind::Hmm, Kind::Hmm, Kind::Hpoca]), self.0.random_range(40..=70));
        let length = if kind == Kind::Hmm { self.pick(&[17, 64, 200]) } else { 6 };
        Size { kind, states, length, climbs: false, is_banded: true }
    }

    /// A chain that is all positive, sparse or reducible, with weights down to 1e-300.
    fn model<E: Emission>(&mut self, size: Size, emission: E) -> Machine<E> {
        let (zeros, tiny) = (self.pick(&[0.0, 0.0, 0.3, 0.6]), self.pick(&[0.0, 0.0, 0.1, 0.4]));
        let (is_ordered, stickiness) = (self.one_in(4), self.pick(&[1.0, 1.0, 100.0, 1e15]));
        // Most long sequences are of a chain that mixes, as the sums of no other run in pieces.
        let mixes = size.length > 10_000 && !self.one_in(4);
        let (zeros, is_ordered) = if mixes { (0.0, false) } else { (zeros, is_ordered) };
        let (lowest, climb) = (self.pick(&[-20.0, -150.0, -300.0]), self.power_of_ten(1.0, 2.5));
        let weight = |parameter: Parameter, _| {
            let (from, step, to) = match parameter {
                Parameter::Transition { from, to } => (from, Move::Stay, to),
                Parameter::Edge { from, step, to, .. } | Parameter::Read { from, step, to, .. } => {
                    (from, step, to)
                }
                _ => (0, Move::Stay, 1),
            };
            let size_of_it = match self.0.random::<f64>() {
                _ if is_ordered && to < from => 0.0,
                _ if size.is_banded && (to + size.states - from) % size.states > 2 => 0.0,
                draw if draw < zeros => 0.0,
                draw if draw < zeros + tiny => self.power_of_ten(lowest, -3.0),
                _ => self.0.random_range(0.05..1.0),
            };
            let favour = if from == to { stickiness } else { 1.0 };
            size_of_it * favour * if size.climbs && step == Move::Up { climb } else { 1.0 }
        };
        let mut model = Machine::uniform(size.kind, emission).unwrap().reweighted(weight).unwrap();
        if self.one_in(2) {
            let finals: Vec<_> = (0..self.0.random_range(1..=2))
                .map(|_| self.0.random_range(0..size.states))
                .collect();
            model = model.with_finals(&finals).unwrap();
        }
        if size.kind != Kind::Hmm && self.one_in(4) {
            let cap = if size.climbs { 256 } else { 0 } + self.0.random_range(0..12);
            model = model
                .with_max_counter(self.pick(&[MaxCounter::At(cap), MaxCounter::Half]))
                .unwrap();
        }
        model
    }

    /// A bundle of near lengths: the model's own samples, with gaps and `noise` put in.
    fn case<E: Emission>(
        &mut self,
        size: Size,
        model: Machine<E>,
        noise: impl Fn(&mut Self) -> E::Observation,
    ) -> Case<E> {
        let sequence = |number: usize| {
            let length = size.length
                - if number == 0 { 0 } else { self.0.random_range(0..=size.length / 5) };
            let (gaps, noisy) = (
                self.pick(&[0.0, 0.0, 0.1, 0.9]),
                self.pick(&[0.0, 1.5 / length as f64, 0.1, 1.0]),
            );
            let mut sequence: Vec<_> = match model.sample(length, 1, self.0.random()) {
                Ok(mut samples) => samples.remove(0).observations.into_iter().map(Some).collect(),
                Err(_) => (0..length).map(|_| Some(noise(self))).collect(),
            };
            for (at, item) in sequence.iter_mut().enumerate() {
                if self.0.random::<f64>() < noisy
                    || ((at == 0 || at + 1 == length) && self.one_in(4))
                {
                    *item = Some(noise(self));
                } else if self.0.random_bool(gaps) {
                    *item = None;
                }
            }
            sequence
        };
        let count = if size.climbs || size.length > 10_000 {
            1
        } else {
            [1, 1, 2, 3, 9][size.length * size.states % 5]
        };
        Case { data: (0..count).map(sequence).collect(), model }
    }

    pub fn symbols(&mut self, size: Size) -> Case<Categorical> {
        let emission = Categorical::uniform(Alphabet::chars("abc").unwrap(), size.states).unwrap();
        let model = self.model(size, emission);
        self.case(size, model, |generator| generator.0.random_range(0..3))
    }

    pub fn automaton(&mut self, size: Size) -> Case<Labels> {
        let model = self.model(size, Labels::new(Alphabet::chars("ab").unwrap(), size.states));
        let end =
            if size.climbs || self.one_in(2) { FinalCounter::Zero } else { FinalCounter::Any };
        let model = Poca::from_machine(model).unwrap().with_final_counter(end).machine().clone();
        self.case(size, model, |generator| generator.0.random_range(0..2))
    }

    pub fn counts(&mut self, size: Size) -> Case<Poisson> {
        let rate = |_| {
            if self.one_in(6) { self.pick(&[0.0, 1e-200]) } else { self.power_of_ten(-1.0, 3.3) }
        };
        let emission = Poisson::new((0..size.states).map(rate).collect::<Vec<_>>()).unwrap();
        let (model, furthest) = (self.model(size, emission), self.pick(&[1.0, 3.0, 7.0, 18.0]));
        self.case(size, model, |generator| generator.power_of_ten(-1.0, furthest) as u64)
    }

    pub fn measurements(&mut self, size: Size) -> Case<Gaussian> {
        let (apart, is_shared) = (self.pick(&[1.0, 10.0, 38.0, 100.0, 1e4]), self.one_in(3));
        let means: Vec<_> =
            (0..size.states).map(|_| apart * self.0.random_range(-1.0..1.0)).collect();
        let variance = |_| if is_shared { 1.0 } else { self.power_of_ten(-3.0, 1.0) };
        let emission =
            Gaussian::new(means, (0..size.states).map(variance).collect::<Vec<_>>()).unwrap();
        let (model, furthest) =
            (self.model(size, emission), self.pick(&[0.5, 2.0, 5.0, 10.0, 16.0]));
        self.case(size, model, |g| g.pick(&[-1.0, 1.0]) * g.power_of_ten(-1.0, furthest))
    }

    /// An HMM that mixes, on data that makes it switch at every step, so that a rescaling multiplies by much. The
    /// last observation may be one that no final state can have made.
    pub fn rejected_at_a_rescaling(&mut self) -> Case<Gaussian> {
        let (states, switching) = (self.0.random_range(2..=3), self.power_of_ten(-4.0, -1.0));
        let means: Vec<f64> =
            (0..states).map(|state| state as f64 * self.pick(&[30.0, 100.0])).collect();
        let weight = |parameter, _| match parameter {
            Parameter::Transition { from, to } if from != to => switching,
            _ => 1.0,
        };
        let model =
            Machine::uniform(Kind::Hmm, Gaussian::new(&means[..], vec![1.0; states]).unwrap())
                .unwrap();
        let model = model
            .reweighted(weight)
            .unwrap()
            .with_finals(&[self.0.random_range(0..states)])
            .unwrap();
        let length = 16 * self.0.random_range(1..=4) + self.pick(&[0, 1, 1, 1, 2]) - 1;
        Case { model, data: vec![(0..length).map(|at| Some(means[at % states])).collect()] }
    }

    /// A run that climbs and then descends, beside a state that climbs for ever and so calls for a
    /// steep tilt. On the way down, one observation has a density about as small as the floor, and a
    /// detour of about that probability avoids it.
    pub fn dip_under_a_tilt(&mut self) -> Case<Gaussian> {
        const UP: usize = 0;
        const DOWN: usize = 1;
        const DETOUR: usize = 2;
        const RUNAWAY: usize = 3;
        let (variance, half) = (self.power_of_ten(-3.3, -3.0), self.0.random_range(290..=310));
        let mut builder = H1mm::builder().edge(UP, When::Zero, Move::Up, UP, 1.0);
        for from in [DOWN, DETOUR, RUNAWAY] {
            builder = builder.edge(from, When::Zero, Move::Up, RUNAWAY, 1.0);
        }
        for (from, step, to, probability) in [
            (UP, Move::Up, UP, 0.5),
            (UP, Move::Down, DOWN, 0.5),
            (DOWN, Move::Down, DOWN, 1.0),
            (DOWN, Move::Down, DETOUR, self.power_of_ten(-300.0, -297.0)),
            (DETOUR, Move::Down, DOWN, 1.0),
            (RUNAWAY, Move::Up, RUNAWAY, 1.0),
        ] {
            builder = builder.edge(from, When::Positive, step, to, probability);
        }
        let emission =
            Gaussian::new([-1.0, 1.0, 0.0, 0.0], [variance, variance, 1.0, 1.0]).unwrap();
        let model = builder.build(emission).unwrap().with_finals(&[DOWN]).unwrap();
        // How far a value is from a narrow state if it is `nats` less likely there than at its mean.
        let distance = |nats: f64| (2.0 * variance * nats).sqrt();
        let (rising, falling) = (self.0.random_range(3.5..4.5), self.0.random_range(7.0..10.0));
        let mut values =
            [vec![distance(rising) - 1.0; half], vec![1.0 + distance(falling); half]].concat();
        // The dip comes late between two rescalings, after steps that let the tilted column grow.
        let (first, before) = (16 * self.0.random_range(21..35), self.0.random_range(13..=15));
        values[first..first + before].fill(1.0);
        values[first + before] = 1.0 - distance(self.0.random_range(695.0..702.0));
        Case { model: model.machine().clone(), data: vec![values.into_iter().map(Some).collect()] }
    }
}
