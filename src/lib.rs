#![doc = include_str!(concat!(env!("OUT_DIR"), "/README.md"))]

mod compare;
mod compiled;
mod emission;
mod error;
mod format;
mod formula;
mod infer;
mod kernel;
mod law;
mod learn;
mod model;
mod parallel;
mod random;
mod scalar;
#[cfg(feature = "proptest")]
pub mod testing;
mod trellis;

pub use compare::{Assessment, Compare, Divergence, Residual, Residuals, Selection};
#[doc(hidden)]
pub use compiled::compiled;
pub use emission::{
    Alphabet, Annotated, Binomial, Categorical, Column, Columns, Emission, Gaussian, Known, Labels,
    Law, Mixture, MultivariateGaussian, NegativeBinomial, Poisson, Sequence, Summary,
};
pub use error::{Error, Failure, Result, Row};
#[cfg(feature = "pictures")]
pub use format::Draw;
#[cfg(feature = "serde")]
pub use format::{AnyModel, ModelFile, Stored};
pub use format::{Csv, DataFormat, Hint, Reader, Records, Split, Tokens};
pub use formula::Formula;
pub use infer::{
    Belief, Evaluator, Filter, Forecast, Infer, LongRun, Observation, Prepared, Sample, Score,
    Stationary, Xi,
};
pub use kernel::InstructionSet;
pub use law::Rank;
pub use learn::{Counts, Estimate, Estimates, Fit, Fitted, Objective, Progress, Status, Stop};
pub use model::{
    Builder, Configuration, CounterModel, Dynamics, Ending, FinalCounter, Group, H1mm, Hmm, Hpoca,
    Kind, Machine, MaxCounter, Model, Move, Parameter, Path, Poca, PocaBuilder, Population,
    PopulationBuilder, Process, Queue, QueueBuilder, Starts, Steps, Structure, Switching, Tables,
    Tabular, Weight, When,
};
pub use scalar::{Log, Scalar, Scaled};
pub use trellis::{Limits, Proof, Rung, Table, Trellis};
pub use {approx, nalgebra, num_traits, rand};

/// The traits that give models their methods, and the everyday types.
pub mod prelude {
    #[cfg(feature = "pictures")]
    pub use crate::Draw;
    #[cfg(feature = "serde")]
    pub use crate::ModelFile;
    pub use crate::{
        Alphabet, Categorical, Compare, Fit, Gaussian, H1mm, Hmm, Hpoca, Infer, MaxCounter, Model,
        Move, Poca, Poisson, Tabular, When,
    };
}

/// The manual. Its examples are compiled and run as tests.
#[cfg(all(doc, any(not(doctest), feature = "serde")))]
pub mod manual {
    macro_rules! pages {
        ($($page:ident)*) => {$(
            #[doc = include_str!(concat!(env!("OUT_DIR"), "/", stringify!($page), ".md"))]
            pub mod $page {}
        )*};
    }

    pages!(models emissions data queues populations parameters dynamics learning streams);
    pages!(mathematics numbers windows files commands architecture experiments performance);
}
