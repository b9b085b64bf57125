//! Version 1 of the model file, and its translation to and from a model.

use nalgebra::DVector;
use serde::{Deserialize, Serialize};

use super::emissions::Stored;
use super::rows::{Rows, to_matrix, to_rows};
use crate::{
    Alphabet, Error, FinalCounter, H1mm, Hmm, Hpoca, Kind, Labels, Machine, MaxCounter, Model,
    Move, Parameter, Result, Tables, Tabular, When,
};

pub(super) const VERSION: u64 = 1;

/// A model file whose emission is recorded as `R`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a model")]
pub(super) struct Document<R> {
    version: u64,
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    state_names: Option<Vec<String>>,
    initial: Vec<f64>,
    #[serde(rename = "final", skip_serializing_if = "Option::is_none")]
    finals: Option<Vec<usize>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_counter: Option<Cap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    capacity: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transition: Option<Rows>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zero: Option<Zero>,
    #[serde(skip_serializing_if = "Option::is_none")]
    positive: Option<Positive>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub emission: Option<R>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_counter: Option<FinalCounter>,
    #[serde(skip_serializing_if = "Option::is_none")]
    alphabet: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transitions: Option<Vec<Rule>>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    from: usize,
    when: When,
    symbol: String,
    to: usize,
    #[serde(rename = "move")]
    step: Move,
    probability: f64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a whole number or \"half\"")]
enum Cap {
    At(usize),
    Word(Half),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Half {
    Half,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Zero {
    stay: Rows,
    up: Rows,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Positive {
    down: Rows,
    stay: Rows,
    up: Rows,
}

pub(super) fn check_version(version: u64) -> Result<()> {
    if version != VERSION {
        let reason = format!("the file has version {version}, and this release reads {VERSION}");
        return Err(Error::invalid("version", reason));
    }
    Ok(())
}

/// Takes a field that this kind of model must have.
fn need<T>(name: &str, field: &mut Option<T>) -> Result<T> {
    field.take().ok_or_else(|| Error::invalid(name, "this kind of model needs the field"))
}

impl<R> Document<R> {
    pub fn new<E: Stored<Record = R>>(model: &Machine<E>) -> Self {
        let cap =
            |cap| if let MaxCounter::At(cap) = cap { Cap::At(cap) } else { Cap::Word(Half::Half) };
        let mut document = Document {
            version: VERSION,
            kind: model.kind(),
            state_names: model.state_names().map(<[String]>::to_vec),
            initial: model.initial().as_slice().to_vec(),
            finals: Some(model.finals()).filter(|finals| finals.len() < model.states()),
            max_counter: model.max_counter().map(cap),
            capacity: model.capacity(),
            transition: None,
            zero: None,
            positive: None,
            emission: model.emission().to_record(),
            final_counter: None,
            alphabet: None,
            transitions: None,
        };
        let rows = |when, step| to_rows(&model.matrix(when, step));
        use Move::{Down, Stay, Up};
        match model.kind() {
            Kind::Hmm => document.transition = Some(rows(When::Zero, Stay)),
            Kind::Poca => {
                let names = model.emission().alphabet().map_or(&[][..], Alphabet::names);
                let rule = |(parameter, probability): (Parameter, f64)| match parameter {
                    Parameter::Read { from, when, symbol, step, to } if probability > 0.0 => {
                        Some(Rule {
                            from,
                            when,
                            symbol: names[symbol].clone(),
                            to,
                            step,
                            probability,
                        })
                    }
                    _ => None,
                };
                document.transitions = Some(model.parameters().filter_map(rule).collect());
                document.alphabet = Some(names.to_vec());
                document.final_counter = Some(model.final_counter());
            }
            Kind::Hpoca | Kind::H1mm => {
                let positive = |step| rows(When::Positive, step);
                document.zero =
                    Some(Zero { stay: rows(When::Zero, Stay), up: rows(When::Zero, Up) });
                document.positive =
                    Some(Positive { down: positive(Down), stay: positive(Stay), up: positive(Up) });
            }
        }
        document
    }

    pub fn into_model<E: Stored<Record = R>>(mut self) -> Result<Machine<E>> {
        check_version(self.version)?;
        let mut model =
            if self.kind == Kind::Poca { self.take_reading() } else { self.take_emitting() }?;
        let unused = [
            ("transition", self.transition.is_some()),
            ("zero", self.zero.is_some()),
            ("positive", self.positive.is_some()),
            ("emission", self.emission.is_some()),
            ("final_counter", self.final_counter.is_some()),
            ("alphabet", self.alphabet.is_some()),
            ("transitions", self.transitions.is_some()),
        ];
        if let Some((name, _)) = unused.into_iter().find(|&(_, is_there)| is_there) {
            return Err(Error::invalid(name, format!("the kind {} has no such field", self.kind)));
        }
        if let Some(finals) = self.finals {
            model = model.with_finals(&finals)?;
        }
        if let Some(names) = self.state_names {
            model = model.with_state_names(names)?;
        }
        model.with_capacity(self.capacity)?.with_max_counter(self.max_counter.map(
            |cap| match cap {
                Cap::At(cap) => MaxCounter::At(cap),
                Cap::Word(Half::Half) => MaxCounter::Half,
            },
        ))
    }

    /// Takes the fields of a model whose transitions read symbols.
    fn take_reading<E: Stored>(&mut self) -> Result<Machine<E>> {
        let alphabet = Alphabet::new(need("alphabet", &mut self.alphabet)?)?;
        let labels = E::from_labels(Labels::new(alphabet.clone(), self.initial.len()));
        let labels = labels.ok_or_else(|| Error::invalid("kind", "a poca was not expected"))?;
        let start =
            |(state, &probability): (usize, &f64)| (Parameter::Initial { state }, probability);
        let mut parameters: Vec<_> = self.initial.iter().enumerate().map(start).collect();
        for (index, rule) in need("transitions", &mut self.transitions)?.into_iter().enumerate() {
            let Rule { from, when, symbol, to, step, probability } = rule;
            let unknown = || {
                Error::invalid(
                    format!("transitions[{index}]"),
                    format!("{symbol:?} is not in the alphabet"),
                )
            };
            let symbol = alphabet.index(&symbol).ok_or_else(unknown)?;
            parameters.push((Parameter::Read { from, when, symbol, step, to }, probability));
        }
        let final_counter = need("final_counter", &mut self.final_counter)?;
        Machine::new(Kind::Poca, parameters, labels)?.ending_with(final_counter)
    }

    /// Takes the fields of a model whose states emit.
    fn take_emitting<E: Stored<Record = R>>(&mut self) -> Result<Machine<E>> {
        let emission = E::from_record(need("emission", &mut self.emission)?)?;
        let (states, initial) = (self.initial.len(), DVector::from_column_slice(&self.initial));
        Error::check_size("the emission's list of states", states, emission.states())?;
        let matrix = |place: &str, rows: &Rows| to_matrix(place, rows, states);
        if self.kind == Kind::Hmm {
            let transition = matrix("transition", &need("transition", &mut self.transition)?)?;
            return Ok(Hmm::new(&initial, &transition, emission)?.machine().clone());
        }
        let (zero, positive) =
            (need("zero", &mut self.zero)?, need("positive", &mut self.positive)?);
        let tables = Tables {
            zero_stay: matrix("zero.stay", &zero.stay)?,
            zero_up: matrix("zero.up", &zero.up)?,
            down: matrix("positive.down", &positive.down)?,
            stay: matrix("positive.stay", &positive.stay)?,
            up: matrix("positive.up", &positive.up)?,
        };
        Ok(match self.kind {
            Kind::H1mm => H1mm::new(&initial, &tables, emission)?.machine().clone(),
            _ => Hpoca::new(&initial, &tables, emission)?.machine().clone(),
        })
    }
}
