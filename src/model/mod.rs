//! Models: the papers' four kinds, and the trait that they and any other are written in.
//!
//! A [`Dynamics`] says how runs start, step and end. A [`Process`] joins it with the values of its parameters
//! and an emission, and is what every algorithm reads. The four kinds are the dynamics in `papers.rs`.

mod answers;
mod approximate;
mod builder;
mod counter;
mod dynamics;
mod general;
mod hmm;
mod jump;
mod layout;
mod machine;
mod papers;
mod poca;
mod population;
mod process;
mod queue;
mod reach;
mod rebuild;
mod rules;
mod structure;
mod survey;
mod switching;
mod tables;
mod terms;
mod walker;
pub(crate) mod words;

pub(crate) use answers::{Fault, Reader, Wanted};
pub use builder::Builder;
pub use counter::{CounterModel, H1mm, Hpoca, Tables};
pub use dynamics::Dynamics;
pub use general::Model;
pub use hmm::Hmm;
pub(crate) use jump::Jump;
pub(crate) use layout::Layout;
pub use machine::{Machine, Tabular};
pub use poca::{Poca, PocaBuilder};
pub use population::{Population, PopulationBuilder};
pub use process::Process;
pub(crate) use process::Silent;
pub use queue::{Queue, QueueBuilder};
pub(crate) use rules::{Question, Rules, no_such_state};
pub use structure::Structure;
pub use switching::Switching;
pub use terms::{Ending, Starts, Steps, Weight};
pub(crate) use terms::{Term, Terms};
pub use walker::Path;
pub(crate) use walker::{Part, Taken, Walker, parts};
pub use words::{Configuration, FinalCounter, Group, Kind, MaxCounter, Move, Parameter, When};
