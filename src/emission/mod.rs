//! What is observed: families of distributions, and sequences of their observations.

mod alphabet;
mod categorical;
mod family;
mod formulas;
mod gaussian;
mod known;
mod labels;
mod law;
mod law_family;
mod observed;
mod poisson;
mod readings;
mod resolution;
pub(crate) mod rows;
mod seeding;
mod sequence;

pub use alphabet::Alphabet;
pub use categorical::Categorical;
pub use family::{Emission, Summary};
pub(crate) use formulas::{Distributions, Drawn, Formulas};
pub use gaussian::Gaussian;
pub use known::Known;
pub use labels::Labels;
pub use law::Law;
pub(crate) use observed::{Observed, given};
pub use poisson::Poisson;
pub(crate) use readings::Readings;
pub use sequence::{Annotated, Sequence};
pub(crate) use sequence::{blanked, inputs_at};
