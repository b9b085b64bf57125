//! What is found out about a dynamics once, by asking it about every zone.

use std::ops::Range;
use std::sync::Arc;

use super::dynamics::Dynamics;
use super::layout::Layout;
use super::rules::{Question, Rules, Values};
use super::structure::Structure;
use super::terms::Terms;
use super::words::Configuration;
use crate::emission::Readings;
use crate::formula::Named;
use crate::{Error, Result, Row};

impl Rules {
    pub fn new(
        dynamics: Arc<dyn Dynamics>,
        structure: Structure,
        layout: Layout,
        law: Option<Readings>,
    ) -> Result<Self> {
        let zones = structure.zones_to_top(1 + layout.labels)?;
        if structure.start_rows > layout.chain_rows() {
            return Err(Error::invalid("start_rows", "the model has fewer rows of parameters"));
        }
        if structure.start_emits && layout.labels > 0 {
            return Err(Error::invalid("start_emits", "only steps can read labels"));
        }
        let names =
            Named::of(structure.all_formulas().chain(law.iter().flat_map(Readings::formulas)));
        law.iter().try_for_each(|law| law.check(&names))?;
        let fault = |own: &crate::Formula| own.fault(structure.states).or_else(|| names.fault(own));
        if let Some(reason) = structure.all_formulas().find_map(fault) {
            return Err(Error::invalid("the structure's formulas", reason));
        }
        if let Some(reason) =
            structure.jump.as_ref().and_then(|jump| jump.fault(&names, structure.states))
        {
            return Err(Error::invalid("jumps", reason));
        }
        let reads_counter =
            structure.reads_counter() || law.as_ref().is_some_and(Readings::reads_counter);
        if reads_counter && !structure.has_counter() {
            return Err(Error::invalid("a formula", "it reads the counter, and an HMM has none"));
        }
        let is_packed = (reads_counter || structure.is_continuous) && structure.jump.is_none();
        if is_packed && layout.labels > 0 {
            let reason = "they go with neither continuous time nor a formula of the counter";
            return Err(Error::invalid("labels", reason));
        }
        let mut rules = Rules {
            law,
            names,
            is_packed,
            dynamics,
            structure,
            layout,
            zones: zones.clone(),
            declared: zones,
            emission_zones: Vec::new(),
            emitters: Vec::new(),
            highest_end: 0,
            alike_from: 0,
            ends_are_one: true,
            ends_have_parameters: false,
        };
        rules.find_emitters();
        if rules.structure.jump.is_some() && (rules.law.is_none() || rules.emission_zones.len() > 1)
        {
            return Err(Error::invalid(
                "jumps",
                "the emission must be a `Law`, and an emitter must not depend on the counter",
            ));
        }
        rules.find_ends();
        rules.join_zones();
        Ok(rules)
    }

    fn emitters_at(&self, counter: usize) -> impl Iterator<Item = usize> + use<'_> {
        let states = 0..self.structure.states;
        // A law with no `by_state` is the same for all.
        let is_shared = self.law.as_ref().is_some_and(|law| law.states().is_none());
        let emitter = move |state| self.dynamics.emitter(Configuration { state, counter });
        states.map(move |state| if is_shared { 0 } else { emitter(state) })
    }

    fn find_emitters(&mut self) {
        for zone in self.declared.clone() {
            let own: Vec<usize> = self.emitters_at(self.first_of(zone.start)).collect();
            match self.emission_zones.last_mut().filter(|_| self.emitters.ends_with(&own)) {
                Some(last) => last.end = zone.end,
                None => {
                    self.emitters.extend(own);
                    self.alike_from = zone.start;
                    self.emission_zones.push(zone);
                }
            }
        }
    }

    fn find_ends(&mut self) {
        let (mut terms, mut below) = (Terms::default(), Terms::default());
        for state in 0..self.structure.states {
            for zone in &self.zones {
                self.ask_end(
                    Configuration { state, counter: self.first_of(zone.start) },
                    &mut terms,
                );
                self.ends_are_one &= terms.is_one();
                self.ends_have_parameters |= terms.has_entries() || !terms.formulas.is_empty();
                if !terms.list.is_empty() {
                    self.highest_end = self.highest_end.max(zone.end - 1);
                }
                if terms != below {
                    self.alike_from = self.alike_from.max(zone.start);
                }
                std::mem::swap(&mut terms, &mut below);
            }
        }
    }

    /// Joins neighbours that differ only in their emitters, so that one product serves all their levels.
    fn join_zones(&mut self) {
        let (structure, mut joined) = (&self.structure, Vec::<Range<usize>>::new());
        let (mut terms, mut others) = (Terms::default(), Terms::default());
        let mut are_alike = |a: usize, b: usize| {
            (0..structure.states).all(|state| {
                let [a, b] =
                    [a, b].map(|level| Configuration { state, counter: self.first_of(level) });
                self.ask_end(a, &mut terms);
                self.ask_end(b, &mut others);
                terms == others && {
                    self.ask_steps(a, &[], &mut terms);
                    self.ask_steps(b, &[], &mut others);
                    terms == others
                }
            })
        };
        for zone in &self.declared {
            let is_free = structure.given == 0 && structure.top() - zone.start >= structure.rise();
            match joined.last_mut().filter(|last| is_free && are_alike(last.start, zone.start)) {
                Some(last) => last.end = zone.end,
                None => joined.push(zone.clone()),
            }
        }
        self.zones = joined;
    }

    /// Checks the ends and the emitters, which take no inputs.
    pub fn check_ends(&self, values: Values) -> Result<()> {
        let terms = &mut Terms::default();
        self.configurations()
            .try_for_each(|at| self.answer(Question::End(at), &[], values, terms))?;
        self.check_zones("end", |at, terms| self.ask_end(at, terms))?;
        self.check_zones("emitter", |at, emitter| *emitter = self.dynamics.emitter(at))?;
        // The emission may also have a distribution for each zone that the capacity cuts off.
        let count = |highest: Option<usize>| highest.map_or(0, |highest| highest.saturating_add(1));
        let declared = self.structure.firsts.iter().flat_map(|&first| self.emitters_at(first));
        let (least, most) = (count(self.emitters.iter().copied().max()), count(declared.max()));
        if !(least..=most).contains(&self.layout.emitters) {
            return Error::check_size(
                "the emission, with one state for each emitter,",
                least,
                self.layout.emitters,
            );
        }
        Ok(())
    }

    /// Checks every step that has these inputs.
    pub fn check_steps(&self, inputs: &[f64], values: Values) -> Result<()> {
        let terms = &mut Terms::default();
        self.configurations()
            .try_for_each(|from| self.answer(Question::Steps(from), inputs, values, terms))?;
        self.check_zones("steps", |from, terms| self.ask_steps(from, inputs, terms))
    }

    /// Checks all that needs no inputs of the steps of a dynamics whose inputs only formulas read.
    pub fn check_form(&self) -> Result<()> {
        let terms = &mut Terms::default();
        self.configurations().try_for_each(|from| self.ask(Question::Steps(from), &[], terms))?;
        self.ask(Question::Start, &[], terms)?;
        self.check_zones("steps", |from, terms| self.ask_steps(from, &[], terms))
    }

    /// Only a zone's first level is ever asked, so this tries its second and a far one for the same answer.
    fn check_zones<T: Default + PartialEq>(
        &self,
        method: &str,
        ask: impl Fn(Configuration, &mut T),
    ) -> Result<()> {
        let (mut first, mut other) = (T::default(), T::default());
        for levels in &self.declared {
            let zone = self.first_of(levels.start);
            let far = (levels.end - 1).min(levels.start.saturating_add(1 << 20));
            for state in (0..self.structure.states).filter(|_| far > zone) {
                ask(Configuration { state, counter: zone }, &mut first);
                for counter in [zone + 1, far] {
                    ask(Configuration { state, counter }, &mut other);
                    if other != first {
                        let reason = format!(
                            "`{method}` answers otherwise at level {counter}, so another zone must begin by then"
                        );
                        return Err(Error::Dynamics { row: Row::Steps { state, zone }, reason });
                    }
                }
            }
        }
        Ok(())
    }
}
