//! A formula, as a list of instructions for a stack.

use std::fmt;
use std::sync::Arc;

use super::domain::Domain;
use super::operation::{Binary, Unary};

/// The most instructions of one formula.
const MOST_ITEMS: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub(super) enum Item {
    Number(f64),
    Parameter(String, Domain),
    Input(u16),
    Counter,
    /// 1 in the first of these, and 0 in the other states, of which the second is the number.
    InState(usize, usize),
    Unary(Unary),
    Binary(Binary),
    /// What is left of a formula that grew too long, or that named an input past the last.
    TooLarge,
}

/// A number as a function of named parameters, of a step's inputs, and of the state and the counter. The library
/// finds its derivatives.
///
/// Formulas combine with each other and with `f64` through `+`, `-`, `*` and `/`. Those that use a name share that
/// parameter, across the start, the steps and the emission of a model.
///
/// ```
/// use hpoca::Formula;
///
/// // A rate with a log link and a probability with a logit link, both on input 0.
/// let arrival = Formula::linear("b0", [("b1", 0)]).exp();
/// let leave = Formula::linear("a0", [("a1", 0)]).logistic();
/// // The mean wait behind six servers.
/// let wait = (Formula::counter() - 5.0).max(0.0) / (6.0 * Formula::positive("service"));
/// assert_eq!(arrival.to_string(), "exp((b0 + (b1 * input[0])))");
/// ```
///
/// A formula is computed in `f64`, whichever scalar is in use. It may have 10,000 operations and operands.
#[derive(Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "Vec<Item>", into = "Vec<Item>"))]
#[must_use]
pub struct Formula {
    /// Each operation follows its operands.
    pub(super) items: Arc<[Item]>,
}

impl Formula {
    pub(super) fn of(item: Item) -> Self {
        Formula { items: Arc::new([item]) }
    }

    /// A parameter that may be any number. It starts at 0.
    pub fn real(name: impl Into<String>) -> Self {
        Self::of(Item::Parameter(name.into(), Domain::Real))
    }

    /// A parameter that is not negative, such as a rate. It starts at 1, and is fitted as its logarithm.
    pub fn positive(name: impl Into<String>) -> Self {
        Self::of(Item::Parameter(name.into(), Domain::Positive))
    }

    /// A parameter from 0 to 1. It starts at ½, and is fitted as its logit.
    pub fn probability(name: impl Into<String>) -> Self {
        Self::of(Item::Parameter(name.into(), Domain::Probability))
    }

    /// One of each step's [inputs](crate::Annotated::with_inputs), counting from 0. There may be 65,536.
    pub fn input(index: usize) -> Self {
        Self::of(u16::try_from(index).map_or(Item::TooLarge, Item::Input))
    }

    /// The counter: in a step the one that it leaves, and in an emission the one that is seen.
    pub fn counter() -> Self {
        Self::of(Item::Counter)
    }

    /// A formula for each state. In an emission they go by [emitter](crate::Dynamics::emitter), which by default is
    /// the state.
    pub fn by_state(formulas: impl IntoIterator<Item = impl Into<Formula>>) -> Self {
        let all: Vec<Formula> = formulas.into_iter().take(MOST_ITEMS).map(Into::into).collect();
        let mut items = vec![if all.is_empty() { Item::InState(0, 0) } else { Item::Number(0.0) }];
        for (state, formula) in all.iter().enumerate() {
            if items.len() + formula.items.len() > MOST_ITEMS {
                return Self::of(Item::TooLarge);
            }
            items.push(Item::InState(state, all.len()));
            items.extend_from_slice(&formula.items);
            items.extend([Binary::Multiply, Binary::Add].map(Item::Binary));
        }
        Self::joined(&[&items])
    }

    /// `intercept + Σ coefficient × input`, from the names of real parameters and the numbers of inputs. Follow it
    /// with [`exp`](Self::exp) for a log link, or with [`logistic`](Self::logistic) for a logit link.
    pub fn linear<'a>(intercept: &str, terms: impl IntoIterator<Item = (&'a str, usize)>) -> Self {
        let term = |(name, input): (&str, usize)| Self::real(name) * Self::input(input);
        terms.into_iter().map(term).fold(Self::real(intercept), |sum, term| sum + term)
    }

    pub(super) fn joined(parts: &[&[Item]]) -> Self {
        let is_whole = |part: &&[Item]| *part != [Item::TooLarge];
        if parts.iter().map(|part| part.len()).sum::<usize>() > MOST_ITEMS
            || !parts.iter().all(is_whole)
        {
            return Self::of(Item::TooLarge);
        }
        Formula { items: parts.concat().into() }
    }

    /// Each use of a parameter.
    pub(crate) fn parameters(&self) -> impl Iterator<Item = (&str, Domain)> {
        self.items.iter().filter_map(|item| match item {
            Item::Parameter(name, domain) => Some((&**name, *domain)),
            _ => None,
        })
    }

    /// How many inputs, from the first on, it needs.
    pub(crate) fn inputs(&self) -> usize {
        let count = |item: &Item| if let Item::Input(at) = item { usize::from(*at) + 1 } else { 0 };
        self.items.iter().map(count).max().unwrap_or(0)
    }

    /// The values that its last operation can give.
    pub(crate) fn domain(&self) -> Domain {
        match self.items.last() {
            Some(Item::Parameter(_, domain)) => *domain,
            Some(Item::Unary(Unary::Exp)) => Domain::Positive,
            Some(Item::Unary(Unary::Logistic)) => Domain::Probability,
            _ => Domain::Real,
        }
    }

    /// Its value, if it is one number.
    pub(crate) fn number(&self) -> Option<f64> {
        if let [Item::Number(number)] = *self.items { Some(number) } else { None }
    }

    pub(crate) fn reads_counter(&self) -> bool {
        self.items.contains(&Item::Counter)
    }

    /// The number of states of each list that [`by_state`](Self::by_state) was given.
    pub(crate) fn state_counts(&self) -> impl Iterator<Item = usize> {
        self.items
            .iter()
            .filter_map(|item| if let Item::InState(_, all) = item { Some(*all) } else { None })
    }

    /// What is wrong with it in a model of this many states, if anything.
    pub(crate) fn fault(&self, states: usize) -> Option<String> {
        self.items.iter().find_map(|item| match item {
            Item::Number(number) if !number.is_finite() => Some(format!("a formula has {number}")),
            Item::InState(_, all) if *all != states => {
                Some(format!("`by_state` has {all} formulas for {states} states"))
            }
            Item::TooLarge => {
                Some(format!("a formula has over {MOST_ITEMS} parts, or an input past 65,535"))
            }
            _ => None,
        })
    }

    /// Runs the instructions on values of any sort.
    pub(super) fn fold<T>(
        &self,
        mut operand: impl FnMut(&Item) -> T,
        unary: impl Fn(Unary, T) -> T,
        binary: impl Fn(Binary, T, T) -> T,
    ) -> Option<T> {
        let mut stack = Vec::new();
        for item in self.items.iter() {
            let value = match *item {
                Item::Unary(operation) => unary(operation, stack.pop()?),
                Item::Binary(operation) => {
                    let (second, first) = (stack.pop()?, stack.pop()?);
                    binary(operation, first, second)
                }
                _ => operand(item),
            };
            stack.push(value);
        }
        stack.pop().filter(|_| stack.is_empty())
    }
}

#[cfg(feature = "serde")]
impl TryFrom<Vec<Item>> for Formula {
    type Error = &'static str;

    fn try_from(items: Vec<Item>) -> Result<Self, Self::Error> {
        let formula = Formula::joined(&[&items]);
        let sound = formula.fold(|_| (), |_, ()| (), |_, (), ()| ());
        sound.map(|()| formula).ok_or("its operations do not match its operands")
    }
}

#[cfg(feature = "serde")]
impl From<Formula> for Vec<Item> {
    fn from(formula: Formula) -> Self {
        formula.items.to_vec()
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operand = |item: &Item| match item {
            Item::Number(number) => number.to_string(),
            Item::Parameter(name, _) => name.clone(),
            Item::Input(index) => format!("input[{index}]"),
            Item::Counter => "counter".into(),
            Item::InState(state, _) => format!("[state {state}]"),
            _ => "…".into(),
        };
        let unary = |operation: Unary, x: String| match operation {
            Unary::Negate => format!("-{x}"),
            _ => format!("{}({x})", format!("{operation:?}").to_lowercase()),
        };
        let binary = |operation: Binary, a: String, b: String| match operation {
            Binary::Add => format!("({a} + {b})"),
            Binary::Subtract => format!("({a} - {b})"),
            Binary::Multiply => format!("({a} * {b})"),
            Binary::Divide => format!("({a} / {b})"),
            _ => format!("{}({a}, {b})", format!("{operation:?}").to_lowercase()),
        };
        f.pad(&self.fold(operand, unary, binary).unwrap_or_default())
    }
}

impl fmt::Debug for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
