#![doc = include_str!("../README.md")]

mod emission;
mod error;
mod format;
mod infer;
mod learn;
mod model;
mod parallel;
mod random;
mod scalar;
mod trellis;

pub use emission::{Alphabet, Categorical, Emission, Gaussian, Labels, Poisson, Sequence, Summary};
pub use error::{Error, Failure, Result, Row};
#[cfg(feature = "serde")]
pub use format::{AnyModel, ModelFile, Stored};
pub use format::{DataFormat, Split, Tokens};
pub use infer::{
    Belief, Evaluator, Filter, Forecast, Infer, Observation, Path, Sample, Score, Table, Xi,
};
pub use learn::{
    Assessment, Compare, Counts, Divergence, Fit, Fitted, Group, Objective, Progress, Stop,
};
pub use model::{
    Builder, CounterModel, FinalCounter, H1mm, Hmm, Hpoca, Kind, Machine, MaxCounter, Model, Move,
    Parameter, Poca, PocaBuilder, Tables, When,
};
pub use scalar::{Log, Scalar, Scaled};
pub use trellis::Limits;
pub use {nalgebra, num_traits, rand};

/// The traits that give models their methods, and the everyday types.
pub mod prelude {
    #[cfg(feature = "serde")]
    pub use crate::ModelFile;
    pub use crate::{
        Alphabet, Categorical, Compare, Fit, Gaussian, H1mm, Hmm, Hpoca, Infer, MaxCounter, Model,
        Move, Poca, Poisson, When,
    };
}
