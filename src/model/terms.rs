//! The weights that a dynamics gives, kept as products so that any scalar can work them out.

use std::ops::Range;

use super::layout::Layout;
use super::words::{Configuration, Parameter};
use crate::{Formula, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Factor {
    Times(f64),
    Over(f64),
    Exp(f64),
    /// An index of the layout, and a power that is not 0.
    Parameter(usize, u32),
    /// An index of the answer's formulas.
    Formula(usize),
}

/// One way to start, to step or to end.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub state: usize,
    /// A start's counter.
    pub counter: usize,
    /// A step's change of the counter.
    pub change: i32,
    pub symbol: Option<usize>,
    factors: Range<usize>,
}

impl Term {
    /// Where a step that has been checked leads.
    #[inline]
    pub fn after(&self, from: Configuration) -> Configuration {
        Configuration {
            state: self.state,
            counter: from.counter.wrapping_add(self.change as usize),
        }
    }
}

/// What a dynamics answered to one question.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    pub list: Vec<Term>,
    factors: Vec<Factor>,
    pub(super) formulas: Vec<Formula>,
    /// That of each formula, once it has been computed.
    pub(super) values: Vec<f64>,
    /// The first factor that made no sense.
    pub(super) fault: Option<String>,
}

impl Terms {
    pub(super) fn clear(&mut self) {
        self.list.clear();
        self.factors.clear();
        self.formulas.clear();
        self.values.clear();
        self.fault = None;
    }

    pub(super) fn set_to_one(&mut self) {
        self.clear();
        self.list.push(Term { state: 0, counter: 0, change: 0, symbol: None, factors: 0..0 });
    }

    /// A term's weight, where `parameter` gives the value at an index of the layout.
    #[inline(always)]
    pub fn weight<S: Scalar>(&self, term: &Term, parameter: impl Fn(usize) -> S) -> S {
        match self.factors[term.factors.clone()] {
            [Factor::Parameter(index, 1)] => parameter(index),
            _ => self.product(term, parameter),
        }
    }

    fn product<S: Scalar>(&self, term: &Term, parameter: impl Fn(usize) -> S) -> S {
        let value = |factor: &Factor| match *factor {
            Factor::Times(value) => S::from_value(value),
            Factor::Over(value) => S::one() / S::from_value(value),
            Factor::Exp(ln) => S::from_ln(ln),
            Factor::Formula(index) => S::from_value(self.values[index]),
            Factor::Parameter(index, 1) => parameter(index),
            Factor::Parameter(index, power) => raised(parameter(index), power),
        };
        let values = self.factors[term.factors.clone()].iter().map(value);
        values.reduce(|product, value| product.times(&value)).unwrap_or_else(S::one)
    }

    /// A term's weight as a float, which may underflow.
    #[inline(always)]
    pub fn float(&self, term: &Term, chain: &[f64]) -> f64 {
        match self.factors[term.factors.clone()] {
            [Factor::Parameter(index, 1)] => chain[index],
            [Factor::Formula(index)] => self.values[index],
            _ => self.float_product(term, chain),
        }
    }

    fn float_product(&self, term: &Term, chain: &[f64]) -> f64 {
        let mut product = 1.0;
        for factor in &self.factors[term.factors.clone()] {
            product *= match *factor {
                Factor::Times(value) => value,
                Factor::Formula(index) => self.values[index],
                Factor::Parameter(index, 1) => chain[index],
                _ => f64::NAN,
            };
            if !product.is_normal() {
                return self.product(term, |index| chain[index].to_scaled()).value();
            }
        }
        product
    }

    /// The index of each parameter in a term, with its power.
    #[inline]
    pub fn parameters(&self, term: &Term) -> impl Iterator<Item = (usize, u32)> {
        self.factors[term.factors.clone()].iter().filter_map(|factor| match *factor {
            Factor::Parameter(index, power) => Some((index, power)),
            _ => None,
        })
    }

    /// The index of each formula in a term.
    #[inline]
    pub(super) fn formulas_of(&self, term: &Term) -> impl Iterator<Item = usize> {
        self.factors[term.factors.clone()].iter().filter_map(|factor| match *factor {
            Factor::Formula(index) => Some(index),
            _ => None,
        })
    }

    /// Whether any term has an entry of a row of parameters.
    pub(super) fn has_entries(&self) -> bool {
        self.factors.iter().any(|factor| matches!(factor, Factor::Parameter(..)))
    }

    /// Whether there is one term, and it is plainly 1.
    pub(super) fn is_one(&self) -> bool {
        self.list.len() == 1 && self.factors.is_empty()
    }
}

fn raised<S: Scalar>(base: S, power: u32) -> S {
    (0..power.ilog2()).rev().fold(base.clone(), |so_far, bit| {
        let square = so_far.times(&so_far);
        if power >> bit & 1 == 1 { square.times(&base) } else { square }
    })
}

/// Takes down a dynamics' answer.
#[derive(Debug)]
pub(super) struct Writer<'a> {
    pub terms: &'a mut Terms,
    pub layout: &'a Layout,
}

impl Writer<'_> {
    #[inline]
    fn add(
        &mut self,
        state: usize,
        counter: usize,
        change: i32,
        symbol: Option<usize>,
    ) -> Weight<'_> {
        let (terms, layout) = (&mut *self.terms, self.layout);
        let factors = terms.factors.len()..terms.factors.len();
        terms.list.push(Term { state, counter, change, symbol, factors });
        Weight { writer: Writer { terms, layout }, is_zero: false }
    }
}

/// Collects where runs [start](crate::Dynamics::start).
#[derive(Debug)]
pub struct Starts<'a>(pub(super) Writer<'a>);

impl Starts<'_> {
    /// Adds a way to start in this state with this counter.
    pub fn at(&mut self, state: usize, counter: usize) -> Weight<'_> {
        self.0.add(state, counter, 0, None)
    }
}

/// Collects the [steps](crate::Dynamics::steps) out of one configuration.
#[derive(Debug)]
pub struct Steps<'a>(pub(super) Writer<'a>);

impl Steps<'_> {
    /// Adds a step to this state that adds `change` to the counter.
    #[inline]
    pub fn to(&mut self, state: usize, change: i32) -> Weight<'_> {
        self.0.add(state, 0, change, None)
    }

    /// The same for a model whose emission is [`Labels`](crate::Labels): the step reads this symbol.
    #[inline]
    pub fn reading(&mut self, symbol: usize, state: usize, change: i32) -> Weight<'_> {
        self.0.add(state, 0, change, Some(symbol))
    }
}

/// Collects the weight of an [end](crate::Dynamics::end). With nothing added, a run that ends there is rejected.
#[derive(Debug)]
pub struct Ending<'a>(pub(super) Writer<'a>);

impl Ending<'_> {
    /// Adds a way to be accepted.
    pub fn accept(&mut self) -> Weight<'_> {
        self.0.add(0, 0, 0, None)
    }
}

/// The weight of one way to start, step or end. It is 1 until its methods multiply it by something.
#[derive(Debug)]
pub struct Weight<'a> {
    writer: Writer<'a>,
    is_zero: bool,
}

impl Weight<'_> {
    #[inline(always)]
    fn push(self, factor: Factor) -> Self {
        let Terms { list, factors, .. } = &mut *self.writer.terms;
        if let Some(term) = list.last_mut().filter(|_| !self.is_zero) {
            factors.push(factor);
            term.factors.end += 1;
        }
        self
    }

    /// Takes the term back, so that it matters no more than if it had not been given.
    fn zero(self) -> Self {
        let terms = &mut *self.writer.terms;
        if let Some(term) = terms.list.pop_if(|_| !self.is_zero) {
            let kept = terms.formulas.len() - terms.formulas_of(&term).count();
            terms.formulas.truncate(kept);
            terms.factors.truncate(term.factors.start);
        }
        Weight { is_zero: true, ..self }
    }

    #[cold]
    fn refuse(self, fault: std::fmt::Arguments) -> Self {
        self.writer.terms.fault.get_or_insert_with(|| fault.to_string());
        self
    }

    /// Multiplies it by a parameter, which is a [`Parameter`] or a pair of a row and an entry.
    #[inline(always)]
    pub fn parameter(self, parameter: impl Into<Parameter>) -> Self {
        self.power(parameter, 1)
    }

    /// Multiplies it by a power of a parameter.
    #[inline(always)]
    pub fn power(self, parameter: impl Into<Parameter>, power: u32) -> Self {
        let (parameter, layout) = (parameter.into(), self.writer.layout);
        match layout.chain_index(parameter) {
            None => self.refuse(format_args!("the model's rows have no {parameter}")),
            Some(_) if power == 0 => self,
            Some(index) => self.push(Factor::Parameter(index, power)),
        }
    }

    /// Multiplies it by a formula, whose value must not be negative. The structure
    /// [declares](crate::Structure::formulas) what that may need.
    pub fn formula(self, formula: impl Into<Formula>) -> Self {
        let index = self.writer.terms.formulas.len();
        self.writer.terms.formulas.extend((!self.is_zero).then(|| formula.into()));
        self.push(Factor::Formula(index))
    }

    /// Multiplies it by a constant. A way whose constant is 0 is left out, and so may lead anywhere.
    pub fn times(self, factor: f64) -> Self {
        match factor {
            0.0 => self.zero(),
            0.0..=f64::MAX => self.push(Factor::Times(factor)),
            _ => self.refuse(format_args!("a weight is multiplied by {factor}")),
        }
    }

    /// Divides it by a positive constant. A third is then exact in a scalar that can hold it.
    pub fn over(self, divisor: f64) -> Self {
        if divisor > 0.0 && divisor.is_finite() {
            return self.push(Factor::Over(divisor));
        }
        self.refuse(format_args!("a weight is divided by {divisor}"))
    }

    /// Multiplies it by `exp(ln)`, which may be far outside the range of `f64`.
    pub fn times_exp(self, ln: f64) -> Self {
        match ln {
            f64::NEG_INFINITY => self.zero(),
            f64::MIN..=f64::MAX => self.push(Factor::Exp(ln)),
            _ => self.refuse(format_args!("a weight is multiplied by exp({ln})")),
        }
    }

    /// Multiplies it by all the factors of a term.
    #[cfg(feature = "proptest")]
    pub(crate) fn like(self, terms: &Terms, term: &Term) -> Self {
        terms.factors[term.factors.clone()].iter().fold(self, |weight, &factor| match factor {
            Factor::Formula(index) => weight.formula(&terms.formulas[index]),
            _ => weight.push(factor),
        })
    }
}
