//! The words that models are described in.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// Defines an enum whose variants have the given names in text, files and on the command line.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $($(#[$doc])* #[cfg_attr(feature = "serde", serde(rename = $word))] $variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word,)* })
            }
        }

        impl std::str::FromStr for $name {
            type Err = crate::Error;

            fn from_str(word: &str) -> crate::Result<Self> {
                match word {
                    $($word => Ok(Self::$variant),)*
                    _ => {
                        let reason = format!("expected one of {}", [$($word),*].join(", "));
                        Err(crate::Error::invalid(format!("{word:?}"), reason))
                    }
                }
            }
        }
    };
}
pub(crate) use words;

words! {
    /// The kinds of model.
    #[non_exhaustive]
    Kind {
        /// States emit; a run may end with any counter.
        Hpoca = "hpoca",
        /// States emit; a run must end with the counter at zero.
        H1mm = "h1mm",
        /// No counter.
        Hmm = "hmm",
        /// Transitions read symbols.
        Poca = "poca",
    }
}

words! {
    /// Which table a step is drawn from, by the counter before it.
    When {
        /// The counter is zero.
        Zero = "zero",
        /// The counter is above zero.
        Positive = "positive",
    }
}

words! {
    /// What a step does to the counter.
    Move {
        /// Takes one off. There is no such move at zero.
        Down = "down",
        /// Leaves it.
        Stay = "stay",
        /// Adds one.
        Up = "up",
    }
}

words! {
    /// The counters that an accepted run may end with.
    FinalCounter {
        /// Only zero.
        Zero = "zero",
        /// Any.
        Any = "any",
    }
}

impl When {
    /// The table in force at this counter.
    pub fn at(counter: usize) -> Self {
        if counter == 0 { When::Zero } else { When::Positive }
    }
}

impl Move {
    pub(crate) const ALL: [Move; 3] = [Move::Down, Move::Stay, Move::Up];

    /// The move from one counter to the next, if they are at most one apart.
    pub fn between(before: usize, after: usize) -> Option<Self> {
        Self::ALL.into_iter().find(|step| step.apply(before) == Some(after))
    }

    /// The counter after this move; `None` for a move down from zero.
    pub fn apply(self, counter: usize) -> Option<usize> {
        counter.checked_add_signed(self as isize - 1)
    }
}

/// What the move adds to the counter.
impl From<Move> for i32 {
    fn from(step: Move) -> Self {
        step as i32 - 1
    }
}

/// Where a run is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Configuration {
    /// The hidden state.
    pub state: usize,
    /// The counter.
    pub counter: usize,
}

/// The counter above which a run is rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MaxCounter {
    /// This number.
    At(usize),
    /// Half the sequence's length, rounded down.
    Half,
}

impl fmt::Display for MaxCounter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            MaxCounter::At(cap) => cap.fmt(f),
            MaxCounter::Half => f.pad("half"),
        }
    }
}

impl FromStr for MaxCounter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match (text, text.parse()) {
            ("half", _) => Ok(MaxCounter::Half),
            (_, Ok(cap)) => Ok(MaxCounter::At(cap)),
            _ => Err(Error::invalid("max_counter", "expected a whole number or \"half\"")),
        }
    }
}

/// A model's parameters fall into three groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Group {
    /// The distribution of the start state.
    Initial,
    /// All steps.
    Transitions,
    /// What states emit.
    Emissions,
}

/// The address of one probability in a model.
#[non_exhaustive]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(
    missing_docs,
    reason = "`from`, `to` and `state` are states; `step` is the counter's move"
)]
pub enum Parameter {
    /// Of starting in a state.
    Initial { state: usize },
    /// Of an HMM's step.
    Transition { from: usize, to: usize },
    /// Of a step of an `hpoca` or an `h1mm`.
    Edge { from: usize, when: When, step: Move, to: usize },
    /// Of a step of a `poca`, which reads `symbol`.
    Read { from: usize, when: When, symbol: usize, step: Move, to: usize },
    /// Of a categorical emission.
    Emission { state: usize, symbol: usize },
    /// Of the rows that [`Process::new`](crate::Process::new) was given.
    Entry { row: usize, entry: usize },
}

/// A row and an entry.
impl From<(usize, usize)> for Parameter {
    fn from((row, entry): (usize, usize)) -> Self {
        Parameter::Entry { row, entry }
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Parameter::Initial { state } => write!(f, "initial[{state}]"),
            Parameter::Transition { from, to } => write!(f, "transition[{from}][{to}]"),
            Parameter::Edge { from, when, step, to } => write!(f, "{when}.{step}[{from}][{to}]"),
            Parameter::Read { from, when, symbol, step, to } => {
                write!(f, "{when}.{step}[{from}][{to}] on symbol {symbol}")
            }
            Parameter::Emission { state, symbol } => write!(f, "emission[{state}][{symbol}]"),
            Parameter::Entry { row, entry } => write!(f, "parameter[{row}][{entry}]"),
        }
    }
}
