//! The trait of a family of distributions.

use std::fmt::Debug;

use rand::Rng;
use rand::seq::IndexedRandom;

use super::alphabet::Alphabet;
use super::law::Law;
use super::rows::normalise;
use crate::{Error, Formula, Rank, Result, random};

/// A family of distributions over observations, one for each of its states. Those are the model's states,
/// unless its dynamics has other [emitters](crate::Dynamics::emitter).
///
/// | To | Implement |
/// |---|---|
/// | score, decode and sample | the four methods without a default |
/// | be trained | [`summarise`](Self::summarise) and [`refit`](Self::refit); without them a fit is an error, unless it freezes the emissions |
/// | depend on each step's inputs | [`inputs`](Self::inputs) and [`given`](Self::given) |
/// | have standard errors | [`to_law`](Self::to_law), unless it has a [`table`](Self::table) |
/// | have [residuals](crate::Compare::residuals) | [`ranks`](Self::ranks) |
/// | come out of a fit with its states in order | [`location`](Self::location) and [`reordered`](Self::reordered) |
/// | be asked once for observations that repeat | [`key`](Self::key) |
/// | have symbols | [`alphabet`](Self::alphabet), [`symbol`](Self::symbol) and [`observation`](Self::observation) |
/// | take pseudocounts, and single frozen probabilities | those three, [`table`](Self::table) and [`with_table`](Self::with_table) |
///
/// A wrapper around another family should forward every method, as a family's statistics may need its own
/// [`blend`](Self::blend).
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::rand::{Rng, RngExt};
/// use hpoca::{Emission, Summary};
///
/// /// Each state's chance of heads.
/// #[derive(Clone, Debug)]
/// struct Coins(Vec<f64>);
///
/// impl Emission for Coins {
///     type Observation = bool;
///
///     fn states(&self) -> usize { self.0.len() }
///     fn free_parameters(&self) -> usize { self.0.len() }
///     fn sample(&self, state: usize, rng: &mut dyn Rng) -> bool { rng.random_bool(self.0[state]) }
///
///     fn log_density(&self, state: usize, &heads: &bool) -> f64 {
///         if heads { self.0[state].ln() } else { (-self.0[state]).ln_1p() }
///     }
///
///     fn summarise(&self, tosses: &[bool], shares: &[f64]) -> Vec<f64> {
///         vec![tosses.iter().zip(shares).map(|(&heads, share)| f64::from(heads) * share).sum()]
///     }
///
///     fn refit(&self, summaries: &[Option<Summary>]) -> hpoca::Result<Self> {
///         let chance = |(&old, new): (&f64, &Option<Summary>)| new.as_ref().map_or(old, |s| s.statistics[0].min(1.0));
///         Ok(Coins(self.0.iter().zip(summaries).map(chance).collect()))
///     }
/// }
///
/// let fitted = Fit::new().fit(&Hmm::uniform(Coins(vec![0.5]))?, &[[true, true, true, false]])?;
/// assert!((fitted.model.emission().0[0] - 0.75).abs() < 1e-12);
/// # Ok::<(), hpoca::Error>(())
/// ```
pub trait Emission: Clone + Debug + Send + Sync {
    /// One observation.
    type Observation: Clone + Debug + Send + Sync;

    /// The number of states.
    fn states(&self) -> usize;

    /// The logarithm of the probability or density of an observation that the family
    /// [`admits`](Self::admits). It may be minus infinity, but not plus infinity or NaN.
    fn log_density(&self, state: usize, observation: &Self::Observation) -> f64;

    /// The log-densities of up to 64 observations, with a row of `logs` for each state from `first` on. Long sequences are
    /// asked this way, so a family that can share work between them should.
    #[inline]
    fn log_densities(
        &self,
        first: usize,
        observations: &[Self::Observation],
        logs: &mut [[f64; 64]],
    ) {
        for (state, logs) in (first..self.states()).zip(logs) {
            for (ln, observation) in logs.iter_mut().zip(observations) {
                *ln = self.log_density(state, observation);
            }
        }
    }

    /// The log-density in `state` less that in `other`, where the latter is finite. It is asked of
    /// outliers, whose log-densities may be too large for their difference to survive rounding; a family
    /// that can do better than subtract them should.
    fn log_ratio(&self, state: usize, other: usize, observation: &Self::Observation) -> f64 {
        self.log_density(state, observation) - self.log_density(other, observation)
    }

    /// Where each number of an observation that is not missing lies in its own distribution, in this state.
    ///
    /// # Errors
    /// If there is no such state. The default is always an error.
    fn ranks(&self, _state: usize, _observation: &Self::Observation) -> Result<Vec<Rank>> {
        Err(Error::invalid("emission", "for residuals it must implement `ranks`"))
    }

    /// Draws an observation.
    fn sample(&self, state: usize, rng: &mut dyn Rng) -> Self::Observation;

    /// How many of the family's parameters can vary freely, for AIC and BIC.
    fn free_parameters(&self) -> usize;

    /// Whether this is a well-formed observation at all. By default any is, unless it is not in the
    /// [`alphabet`](Self::alphabet).
    #[inline]
    fn admits(&self, observation: &Self::Observation) -> bool {
        let is_in = |alphabet: &Alphabet| {
            Self::symbol(observation).is_some_and(|symbol| symbol < alphabet.names().len())
        };
        self.alphabet().is_none_or(is_in)
    }

    /// Whether all of an observation's parts are missing, so that it counts as a gap.
    #[inline]
    fn is_blank(&self, _observation: &Self::Observation) -> bool {
        false
    }

    /// How many of each step's [inputs](crate::Annotated::with_inputs), from the first on, the family depends on.
    fn inputs(&self) -> usize {
        0
    }

    /// The family at a step with these [`inputs`](Self::inputs). That one is asked for densities, draws and
    /// [summaries](Self::summarise), so it should keep whatever those need of the inputs.
    ///
    /// # Errors
    /// If the inputs give no valid family. The default is always an error.
    fn given(&self, _inputs: &[f64]) -> Result<Self> {
        Err(Error::invalid("emission", "a family that takes inputs must implement `given`"))
    }

    /// The statistics that [`refit`](Self::refit) needs of one state's observations, such as their
    /// mean. Each observation has a share; the shares sum to 1.
    fn summarise(&self, _observations: &[Self::Observation], _shares: &[f64]) -> Vec<f64> {
        Vec::new()
    }

    /// The same in an update, for each of some states with its shares. It is for work that they share, and for statistics that depend on
    /// a state's present parameters, as
    /// those of a mixture do. They must still [`blend`](Self::blend) with what [`summarise`](Self::summarise) gives, which then serves
    /// only for starts.
    fn summarise_states(
        &self,
        observations: &[Self::Observation],
        shares: &[(usize, Vec<f64>)],
    ) -> Vec<Vec<f64>> {
        shares.iter().map(|(_, shares)| self.summarise(observations, shares)).collect()
    }

    /// Turns `statistics` into those of a mixture in which `other` has this `share`. The default
    /// is right for means.
    fn blend(statistics: &mut [f64], other: &[f64], share: f64) {
        for (mine, other) in statistics.iter_mut().zip(other) {
            *mine += share * (other - *mine);
        }
    }

    /// The family that best fits each state's summary. A state that emitted nothing has none, and
    /// should keep its parameters.
    ///
    /// # Errors
    /// If the statistics give no valid parameters. The default is always an error.
    fn refit(&self, _summaries: &[Option<Summary>]) -> Result<Self> {
        let reason = "to be trained it must implement `summarise` and `refit`; to keep it as it is, freeze `Group::Emissions`";
        Err(Error::invalid("emission", reason))
    }

    /// Called once before a fit with all observations, for settings that depend on their scale.
    fn adapt(&self, _observations: &[Self::Observation]) -> Self {
        self.clone()
    }

    /// Called once after a fit, to forget what [`adapt`](Self::adapt) kept of its data.
    fn release(&self) -> Self {
        self.clone()
    }

    /// A random starting point for a fit to these observations, of which there is at least one. The default
    /// refits each state to a sample of them, with very uneven random shares.
    ///
    /// A family that takes inputs is given the observations without them. So its default is the family as it
    /// is, and starts then differ only in their other parameters.
    fn restart(&self, observations: &[Self::Observation], rng: &mut dyn Rng) -> Self {
        if self.inputs() > 0 {
            return self.clone();
        }
        let sample: Vec<_> = observations.sample(rng, 4096).cloned().collect();
        let summary = |_| {
            // The inverse of an exponential draw has a heavy tail, so a few observations take most of the weight.
            let mut shares: Vec<f64> =
                sample.iter().map(|_| random::exponential(rng).recip()).collect();
            normalise(&mut shares);
            Some(Summary {
                weight: sample.len() as f64,
                statistics: self.summarise(&sample, &shares),
            })
        };
        // A family that cannot be refitted says so at the fit's first update.
        self.refit(&(0..self.states()).map(summary).collect::<Vec<_>>())
            .unwrap_or_else(|_| self.clone())
    }

    /// The [`Law`] that stands for the family's densities and draws, if one does. A fit learns its parameters together
    /// with those of the dynamics.
    fn law(&self) -> Option<&Law<Self::Observation>> {
        None
    }

    /// The family with its [`law`](Self::law) in another condition, such as with other values. The default is `None`.
    fn with_law(&self, _law: Law<Self::Observation>) -> Option<Self> {
        None
    }

    /// The same distributions as a law whose named parameters are the family's. That gives them standard errors.
    fn to_law(&self) -> Option<Law<Self::Observation>> {
        self.law().cloned()
    }

    /// The states that [`refit`](Self::refit) holds at the least spread that it allows.
    fn floored(&self) -> Vec<usize> {
        Vec::new()
    }

    /// The parts of a state's distribution that can each narrow onto a few observations: the share of each, and its mean
    /// log-density on its own draws. A search charges for narrow ones that explain little. The default is the whole state.
    fn peaks(&self, state: usize) -> Vec<(f64, f64)> {
        const DRAWS: usize = 8;
        // Each state gets the same random numbers, so the noise largely cancels in a difference.
        let rng = &mut random::generator(0, 0);
        let draws = (0..DRAWS).map(|_| self.sample(state, rng)).filter(|draw| self.admits(draw));
        vec![(1.0, draws.map(|draw| self.log_density(state, &draw)).sum::<f64>() / DRAWS as f64)]
    }

    /// The number that a search sorts the states by, such as their mean. With the default, they stay as they are found.
    fn location(&self, _state: usize) -> Option<f64> {
        None
    }

    /// The family whose state `i` is this one's `order[i]`, which may leave some out; `None` if that would move a zero, which a fit must keep in its place.
    fn reordered(&self, _order: &[usize]) -> Option<Self> {
        None
    }

    /// A few words on one state's distribution, for pictures.
    fn describe(&self, _state: usize) -> Option<String> {
        None
    }

    /// The family's symbols, if its observations are symbols.
    fn alphabet(&self) -> Option<&Alphabet> {
        None
    }

    /// The index of an observation in the [`alphabet`](Self::alphabet).
    fn symbol(_observation: &Self::Observation) -> Option<usize> {
        None
    }

    /// A small number that no other observation has, such as a count itself. Observations with one key share their densities,
    /// and a fit runs equal sequences of them once. The default is the [`symbol`](Self::symbol), if there is an alphabet.
    #[inline]
    fn key(&self, observation: &Self::Observation) -> Option<usize> {
        self.alphabet().and(Self::symbol(observation))
    }

    /// The observation of an index in the [`alphabet`](Self::alphabet).
    fn observation(_symbol: usize) -> Option<Self::Observation> {
        None
    }

    /// Whether the symbols are read by the steps, as with [`Labels`](crate::Labels), and not emitted.
    fn is_labels(&self) -> bool {
        false
    }

    /// The probability of each symbol of the [`alphabet`](Self::alphabet), as `[state][symbol]`. Where it is not
    /// empty it stands for the densities, and a fit learns it as it does the transitions, without
    /// [`refit`](Self::refit).
    fn table(&self) -> &[f64] {
        &[]
    }

    /// The family with another [`table`](Self::table).
    ///
    /// # Errors
    /// If its rows are not distributions. The default is always an error.
    fn with_table(&self, _table: &[f64]) -> Result<Self> {
        Err(Error::invalid("emission", "a family with a `table` must implement `with_table`"))
    }
}

/// A family's [`blend`](Emission::blend).
pub(crate) type Blend = fn(&mut [f64], &[f64], f64);

/// What one state emitted, in expectation.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// How many observations. It is 0 if that number is too small for `f64`.
    pub weight: f64,
    /// Their statistics, from [`Emission::summarise`].
    pub statistics: Vec<f64>,
}

/// Checks that each of a family's parameters is finite and `is_valid`, which `rule` puts in words.
pub(super) fn check_each(
    name: &str,
    values: &[f64],
    rule: &str,
    is_valid: fn(f64) -> bool,
) -> Result<()> {
    match values.iter().position(|&value| !(value.is_finite() && is_valid(value))) {
        Some(at) => Err(Error::invalid(
            format!("{name}[{at}]"),
            format!("it is {}, and must be {rule}", values[at]),
        )),
        None => Ok(()),
    }
}

/// What a family has for one state.
pub(super) fn pick<T>(each: &[T], state: usize) -> Result<&T> {
    each.get(state).ok_or_else(|| Error::invalid("emission", format!("it has no state {state}")))
}

/// The same for each of some states, of which there is at least one.
pub(super) fn picked<T: Clone>(each: &[T], order: &[usize]) -> Option<Vec<T>> {
    order.first()?;
    order.iter().map(|&state| each.get(state).cloned()).collect()
}

/// A state's location by the first of some that tells the states apart, or else by the first.
pub(super) fn telling(
    mut each: impl Iterator<Item = impl Fn(usize) -> Option<f64>> + Clone,
    states: usize,
    state: usize,
) -> Option<f64> {
    let differ = |a: Option<f64>, b: Option<f64>| {
        a.zip(b).is_some_and(|(a, b)| (a - b).abs() > 1e-12 * a.abs())
    };
    let found = each.clone().find(|own| (1..states).any(|other| differ(own(0), own(other))));
    found.or_else(|| each.next())?(state)
}

/// Whether two lists of probabilities have their zeros in the same places.
pub(super) fn have_same_zeros(a: &[f64], b: &[f64]) -> bool {
    a.iter().zip(b).all(|(&a, &b)| (a == 0.0) == (b == 0.0))
}

/// A parameter of this `kind` for each state, named as `name[state]`.
pub(super) fn per_state(name: &str, states: usize, kind: fn(String) -> Formula) -> Formula {
    Formula::by_state((0..states).map(|state| kind(format!("{name}[{state}]"))))
}

/// A number for people to read.
pub(super) fn rounded(value: f64) -> String {
    if value == 0.0 || (0.1..1e5).contains(&value.abs()) {
        format!("{value:.3}")
    } else {
        format!("{value:.3e}")
    }
}
