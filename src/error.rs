//! What can go wrong. Sequences, positions, states and symbols count from 0.

use std::fmt;

/// The result of any fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. Sequences, positions, states and symbols count from 0.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::Error;
///
/// let model = Hpoca::random(2, &Alphabet::chars("ab")?, 0)?;
/// let error = model.score_all(&[[0, 1], [0, 7]]).unwrap_err();
/// assert!(matches!(error, Error::Observation { sequence: 1, position: 1, .. }));
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// A matrix, vector or list has the wrong size.
    #[error("{place} has {found} entries where {expected} are needed")]
    Shape { place: String, expected: usize, found: usize },
    /// A parameter is negative, infinite or NaN.
    #[error("{place} is {value}, which is not a probability")]
    Probability { place: String, value: f64 },
    /// A distribution is more than 1e-6 away from summing to 1, or a dynamics' weights are more than 1e-9.
    #[error("{row} sums to {sum}, not 1")]
    RowSum { row: Row, sum: f64 },
    /// A [`Dynamics`](crate::Dynamics) gave an answer that makes no sense.
    #[error("{row}: {reason}")]
    Dynamics { row: Row, reason: String },
    /// A step's inputs are missing or malformed, or the model is not valid with them.
    #[error("sequence {sequence}, position {position}: {reason}")]
    Inputs { sequence: usize, position: usize, reason: Box<Error> },
    /// Some other part of a model, or a setting, makes no sense.
    #[error("{place}: {reason}")]
    Invalid { place: String, reason: String },
    /// A name is not in the alphabet.
    #[error("position {position}: {symbol:?} is not in the alphabet")]
    UnknownSymbol { symbol: String, position: usize },
    /// The model's emission has no such observation.
    #[error("sequence {sequence}, position {position}: the model has no observation {value}")]
    Observation { sequence: usize, position: usize, value: String },
    /// There is nothing to learn from.
    #[error("there is no data: no sequence has both an observation and a weight")]
    NoData,
    /// A sequence has no accepted run.
    #[error("sequence {sequence} is impossible: {failure}")]
    Impossible { sequence: usize, failure: Failure },
    /// No run of this length is accepted, whatever it emits.
    #[error("the model accepts no run of length {length}")]
    NothingAccepted { length: usize },
    /// A number left the range of the chosen scalar. [`Scaled`](crate::Scaled) and
    /// [`Log`](crate::Log) never give this.
    #[error(
        "{}underflow in the chosen scalar; use the scaled or the log one",
        sequence.map_or(String::new(), |sequence| format!("sequence {sequence}: "))
    )]
    Underflow { sequence: Option<usize> },
    /// The answer depends on digits that the scalar, or a log-density in `f64`, does not have. It takes
    /// outliers so far out that two runs each pay millions of nats for different ones.
    #[error(
        "{}its outliers are too far out for the precision of the numbers",
        sequence.map_or("the data: ".into(), |sequence| format!("sequence {sequence}: "))
    )]
    Precision { sequence: Option<usize> },
    /// Runs that a [`Filter`](crate::Filter) dropped as negligible may have come to matter, and it no longer has the
    /// steps to find out.
    #[error(
        "position {position}: the observations may favour counters that the filter dropped too long ago; \
         give it a longer `history` or a lower `tolerance`"
    )]
    Forgotten { position: usize },
    /// The work would pass [`Limits::memory`](crate::Limits::memory).
    #[error(
        "this needs {needed} bytes, over the memory limit of {limit}; raise the limit or ask for less"
    )]
    MemoryLimit { needed: u64, limit: u64 },
    /// The work would pass [`Limits::cells`](crate::Limits::cells).
    #[error(
        "this needs the work of {needed} trellis cells, over the limit of {limit}; raise the limit or ask for less"
    )]
    CellLimit { needed: u64, limit: u64 },
    /// A model in continuous time, or one with a formula of the counter, needs more levels than a column can have. That
    /// is 2,048 over the number of states.
    #[error(
        "counters of {most} and more may matter, which is past the limit for this model; \
         check the data and the parameters, or give it a lower capacity"
    )]
    Levels { most: usize },
    /// In a model with [jumps](crate::Structure::jumps), the counts that matter at one step are more than a window can
    /// have, or are over 10⁹.
    #[error(
        "sequence {sequence}, position {position}: the count may be anywhere in over {most} levels, or past 1e9; \
         it explodes, or the model is far from the data. Check both, or raise the model's `tolerance`"
    )]
    Spread { sequence: usize, position: usize, most: usize },
    /// The counter may grow without bound, so it has no stationary law.
    #[error(
        "the model is unstable: its counter may grow without bound, with a drift of {drift} a step"
    )]
    Unstable { drift: f64 },
    /// A line of a data file, counting from 1, cannot be read.
    #[error("line {line}: {reason}")]
    Data { line: usize, reason: String },
    /// A file cannot be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    pub(crate) fn invalid(place: impl fmt::Display, reason: impl fmt::Display) -> Self {
        Error::Invalid { place: place.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn check_size(
        place: impl fmt::Display,
        expected: usize,
        found: usize,
    ) -> Result<()> {
        if found != expected {
            return Err(Error::Shape { place: place.to_string(), expected, found });
        }
        Ok(())
    }

    pub(crate) fn is_limit(&self) -> bool {
        matches!(self, Error::CellLimit { .. } | Error::MemoryLimit { .. })
    }

    /// This error, as one that the inputs of a position caused.
    pub(crate) fn at(self, sequence: usize, position: usize) -> Self {
        Error::Inputs { sequence, position, reason: Box::new(self) }
    }

    /// The error of a batch whose first sequence is number `first` of a longer list.
    pub(crate) fn counted_from(mut self, first: usize) -> Self {
        if let Error::Observation { sequence, .. }
        | Error::Inputs { sequence, .. }
        | Error::Impossible { sequence, .. }
        | Error::Spread { sequence, .. }
        | Error::Underflow { sequence: Some(sequence) }
        | Error::Precision { sequence: Some(sequence) } = &mut self
        {
            *sequence += first;
        }
        self
    }

    /// The sequence of a batch that the error is about, if it is about one.
    pub fn sequence(&self) -> Option<usize> {
        match *self {
            Error::Observation { sequence, .. }
            | Error::Inputs { sequence, .. }
            | Error::Spread { sequence, .. }
            | Error::Impossible { sequence, .. } => Some(sequence),
            Error::Underflow { sequence } | Error::Precision { sequence } => sequence,
            _ => None,
        }
    }
}

/// Where an impossible sequence fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// No run can produce the observations up to and including this one.
    #[error("no run survives position {position}")]
    NoRunSurvives {
        /// The index of the observation.
        position: usize,
    },
    /// Runs reach a final state, but none with the counter at zero: a bracket is left open.
    #[error("runs survive to the end, but none is accepted: the counter is not back at zero")]
    CounterNotZero,
    /// The same, in a model that accepts other counters than zero.
    #[error("runs survive to the end, but none is accepted: none has a final counter")]
    CounterNotFinal,
    /// Runs produce every observation, but none ends in a final state.
    #[error("runs survive to the end, but none is accepted: none is in a final state")]
    NotFinal,
}

/// One of a model's distributions. A lone number is a state, and a zone is named by its first level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum Row {
    /// The start state.
    #[error("initial")]
    Initial,
    /// An HMM's next state.
    #[error("transition row {0}")]
    Transition(usize),
    /// The next step at counter zero, over all its moves.
    #[error("zero row {0}")]
    Zero(usize),
    /// The next step at a positive counter, over all its moves.
    #[error("positive row {0}")]
    Positive(usize),
    /// A categorical emission's symbol.
    #[error("emission row {0}")]
    Emission(usize),
    /// One of the rows that [`Process::new`](crate::Process::new) was given.
    #[error("parameter row {0}")]
    Parameters(usize),
    /// The steps that a dynamics gives.
    #[error("the row of state {state} in the zone from level {zone}")]
    #[expect(missing_docs, reason = "the message shows what the fields are")]
    Steps { state: usize, zone: usize },
    /// The end weight that a dynamics gives.
    #[error("the end of state {state} in the zone from level {zone}")]
    #[expect(missing_docs, reason = "the message shows what the fields are")]
    End { state: usize, zone: usize },
}
