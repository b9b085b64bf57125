//! The trait that describes a model's hidden runs.

use std::fmt::Debug;

use super::structure::Structure;
use super::terms::{Ending, Starts, Steps};
use super::words::Configuration;

/// How hidden runs start, step and end. [`Process::new`](crate::Process::new) makes a model of it, which
/// has every query, the filter and training.
///
/// Each way to start, step or end has a [`Weight`](crate::Weight): a product of constants and of the model's
/// *parameters*, which are the entries of some distributions. Ways that lead to the same place add up. The
/// dynamics names parameters, and never sees their values. So the weights can be computed in any scalar, and a
/// fit, which changes only those values, keeps every rule that is written here.
///
/// The methods are asked when a model is prepared, never from inside a kernel. They must give the same answer
/// each time, and for every level of a [zone](Structure::zones).
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Configuration, Dynamics, Process, Steps, Structure};
///
/// /// At each tick a client arrives, or one of two servers finishes if it is busy.
/// #[derive(Debug)]
/// struct TwoServers;
///
/// impl Dynamics for TwoServers {
///     fn structure(&self) -> Structure {
///         Structure::new(1).moves(-1..=1).zones(1..=2)
///     }
///
///     fn steps(&self, from: Configuration, _: &[f64], steps: &mut Steps) {
///         let (arrival, service, busy) = ((0, 0), (0, 1), from.counter.min(2) as f64);
///         steps.to(0, 1).parameter(arrival);
///         steps.to(0, -1).parameter(service).times(busy / 2.0);
///         steps.to(0, 0).parameter(service).times(1.0 - busy / 2.0);
///     }
///
///     /// A lamp shows how many servers are busy.
///     fn emitter(&self, at: Configuration) -> usize {
///         at.counter.min(2)
///     }
/// }
///
/// let queue = Process::new(TwoServers, &[&[0.4, 0.6]], Gaussian::new([0.0, 1.0, 2.0], [0.1; 3])?)?;
/// assert_eq!(queue.viterbi(&[1.1, 1.9, 2.1, 2.0, 0.9])?.counters, [1, 2, 3, 2, 1]);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Dynamics: Debug + Send + Sync + 'static {
    /// The states, the moves, the zones and the inputs.
    fn structure(&self) -> Structure;

    /// Where a run starts, given the inputs of its first step. The weights must sum to 1. By default it is
    /// in state 0 at counter 0.
    fn start(&self, inputs: &[f64], starts: &mut Starts) {
        let _ = inputs;
        starts.at(0, 0);
    }

    /// The steps out of a configuration, given this step's inputs. The weights must sum to 1 whatever the
    /// parameters are, unless the structure has [`stops`](Structure::stops) or
    /// [`dead_ends`](Structure::dead_ends).
    fn steps(&self, from: Configuration, inputs: &[f64], steps: &mut Steps);

    /// The weight of a run that ends here, which is at most 1. By default every end is accepted with weight 1.
    fn end(&self, at: Configuration, ending: &mut Ending) {
        let _ = at;
        ending.accept();
    }

    /// Which of the emission's distributions is observed in a configuration. By default it is the state's.
    /// Configurations with the same emitter share it, in a fit too.
    fn emitter(&self, at: Configuration) -> usize {
        at.state
    }
}
