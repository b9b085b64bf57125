//! A model as a plain HMM over its pairs of a state and a level.

use super::oracle::target;
use crate::model::Terms;
use crate::{
    Configuration, Dynamics, Emission, Ending, Known, Model, Path, Process, Starts, Steps,
    Structure,
};

/// It has no counter, no zones and no capacity. Runs that pass the top go to one more state, and stay there.
#[derive(Clone, Debug)]
pub(super) struct Unrolled<E> {
    pub original: Process<E>,
    pub top: usize,
}

impl<E: Emission> Unrolled<E> {
    pub fn sink(&self) -> usize {
        (self.top + 1) * self.original.states()
    }

    fn state(&self, at: Configuration) -> usize {
        if at.counter > self.top {
            self.sink()
        } else {
            at.counter * self.original.states() + at.state
        }
    }

    fn pair(&self, state: usize) -> Option<Configuration> {
        let states = self.original.states();
        (state < self.sink())
            .then_some(Configuration { state: state % states, counter: state / states })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (usize, Configuration)> + Clone {
        (0..self.sink()).filter_map(|state| Some((state, self.pair(state)?)))
    }

    pub fn known(&self, known: &Known) -> Known {
        Known::states(
            self.pairs()
                .filter(|(_, at)| known.allows(at.state, at.counter))
                .map(|(state, _)| state),
        )
    }

    pub fn path(&self, path: &Path) -> Path {
        let states: Vec<usize> =
            (0..path.states.len()).map(|position| self.state(path.at(position))).collect();
        let start = path.before(0).map(|at| self.state(at));
        Path { start, counters: vec![0; states.len()], states, ..Path::default() }
    }
}

impl<E: Emission + 'static> Dynamics for Unrolled<E> {
    fn structure(&self) -> Structure {
        self.original.structure().without_counter(self.sink() + 1)
    }

    fn start(&self, inputs: &[f64], starts: &mut Starts) {
        let terms = &mut Terms::default();
        self.original.rules.ask_start(inputs, terms);
        for term in &terms.list {
            starts
                .at(self.state(Configuration { state: term.state, counter: term.counter }), 0)
                .like(terms, term);
        }
    }

    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps) {
        let (terms, has_labels) = (&mut Terms::default(), self.original.layout().labels > 0);
        let Some(from) = self.pair(from.state) else {
            let _ =
                if has_labels { steps.reading(0, from.state, 0) } else { steps.to(from.state, 0) };
            return;
        };
        self.original.rules.ask_steps(from, inputs, terms);
        for term in &terms.list {
            let to = target(&self.original, from, term).map_or(usize::MAX, |to| self.state(to));
            match term.symbol {
                Some(symbol) => steps.reading(symbol, to, 0).like(terms, term),
                None => steps.to(to, 0).like(terms, term),
            };
        }
    }

    fn end(&self, at: Configuration, ending: &mut Ending) {
        let terms = &mut Terms::default();
        self.pair(at.state).into_iter().for_each(|at| self.original.rules.ask_end(at, terms));
        terms.list.iter().for_each(|term| _ = ending.accept().like(terms, term));
    }

    fn emitter(&self, at: Configuration) -> usize {
        let rules = &self.original.rules;
        self.pair(at.state).map_or(rules.layout.emitters - 1, |at| rules.dynamics.emitter(at))
    }
}
