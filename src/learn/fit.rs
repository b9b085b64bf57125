//! The builder that starts a fit.

use std::marker::PhantomData;
use std::ops::ControlFlow;

use super::counts::Counts;
use super::data::Data;
use super::driver::Driver;
use super::outcome::{Fitted, Progress};
use super::problem::Problem;
use super::search::Search;
use super::settings::{Objective, Schedule, Settings};
use crate::infer::source::shared;
use crate::{
    Error, Group, Limits, Model, Observation, Parameter, Path, Result, Scalar, Scaled, Sequence,
};

/// The settings of Baum-Welch, which computes with the scalar `S`. The defaults need no tuning.
///
/// In every fit a probability of zero stays zero, and a row with no counts keeps its values.
///
/// ```
/// use hpoca::prelude::*;
///
/// let template = Hmm::uniform(Poisson::standard(2)?)?;
/// let fitted = Fit::new().seed(7).fit(&template, &[[1, 0, 2, 1, 14, 11, 17, 12, 2, 0]])?;
/// println!("{} at {:.2?}", fitted.stop, fitted.history.last());
/// assert!((fitted.model.emission().rates()[1] - 13.5).abs() < 0.1);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Fit<S = Scaled> {
    pub(crate) settings: Settings,
    scalar: PhantomData<S>,
}

impl Default for Fit {
    fn default() -> Self {
        Self::new()
    }
}

impl Fit {
    /// The default settings.
    pub fn new() -> Self {
        let settings = Settings {
            objective: None,
            iterations: 1000,
            tolerance: 1e-8,
            restarts: None,
            schedule: Schedule::Halving,
            accelerates: true,
            seed: 0,
            weights: None,
            pseudocounts: [0.0; 3],
            frozen_groups: Vec::new(),
            frozen: Vec::new(),
            fixed: Vec::new(),
            priors: Vec::new(),
            limits: Limits::default(),
        };
        Fit { settings, scalar: PhantomData }
    }

    /// The 2024 paper's search: 100 uniformly random starts, of which the worst quarter is dropped
    /// after each plain update, and the survivor run to convergence. The paper's whole method also
    /// has [`Objective::Joint`] and [`MaxCounter::Half`](crate::MaxCounter::Half).
    pub fn tournament() -> Self {
        let mut fit = Self::new().restarts(100).accelerate(false);
        fit.settings.schedule = Schedule::Tournament;
        fit
    }
}

impl<S: Scalar> Fit<S> {
    /// Runs the E-step with another scalar.
    pub fn using<T: Scalar>(self) -> Fit<T> {
        Fit { settings: self.settings, scalar: PhantomData }
    }

    /// What to maximise. The default is [`Objective::Conditional`], or [`Objective::Joint`] for a
    /// model that [stops](crate::Structure::stops) or whose acceptance asks nothing, so that a `max_counter` there only bounds the cost.
    /// `Joint` asked for here is not accelerated, unless there are named parameters: each update is the paper's.
    pub fn objective(mut self, objective: Objective) -> Self {
        self.settings.objective = Some(objective);
        self
    }

    /// The most updates of a start on all data, and in each earlier round. The default is 1000.
    pub fn iterations(mut self, iterations: usize) -> Self {
        self.settings.iterations = iterations;
        self
    }

    /// A fit has converged when three updates in a row gain less than this, in nats an observation.
    /// The default is 1e-8; 0 runs every iteration. A fit of a model with [jumps](crate::Structure::jumps) has also converged
    /// when its windows have doubled to over 1,000 counts for under 0.1 nats in all.
    pub fn tolerance(mut self, tolerance: f64) -> Self {
        self.settings.tolerance = tolerance;
        self
    }

    /// The number of random starts. The default is 64, most of which are dropped early. One that fails
    /// drops out, and the fit fails only if all do. With named parameters the first start is the template, which must be valid, and the
    /// default is 16; or 2, if the model has one state and no other parameters, and those two find the same optimum.
    pub fn restarts(mut self, restarts: usize) -> Self {
        self.settings.restarts = Some(restarts);
        self
    }

    /// The seed of the random starts. The default is 0. A seed gives the same bits on any number of
    /// threads.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// With `false`, every update is one of plain EM. By default a quasi-Newton step takes its place
    /// where that raises the objective.
    pub fn accelerate(mut self, accelerate: bool) -> Self {
        self.settings.accelerates = accelerate;
        self
    }

    /// A weight for each sequence: one of weight `k` counts as `k` copies.
    pub fn weights(mut self, weights: impl Into<Vec<f64>>) -> Self {
        self.settings.weights = Some(weights.into());
        self
    }

    /// Adds to the count of each probability in a group that is neither zero nor frozen. The
    /// objective gains the logarithm of the matching Dirichlet prior. Only a categorical emission has
    /// probabilities to add to, so a fit refuses this for any other.
    pub fn pseudocount(mut self, group: Group, count: f64) -> Self {
        self.settings.pseudocounts[group as usize] = count;
        self
    }

    /// Keeps a whole group of parameters as the given model has them, with every named one that its formulas have.
    pub fn freeze_group(mut self, group: Group) -> Self {
        self.settings.frozen_groups.push(group);
        self
    }

    /// Keeps one probability as the given model has it. The rest of its row shares what is left.
    pub fn freeze(mut self, parameter: Parameter) -> Self {
        self.settings.frozen.push(parameter);
        self
    }

    /// Keeps a named parameter as the given model has it. One that is on the edge of its range, such as a rate of 0,
    /// stays there in any case.
    pub fn fix(mut self, name: impl Into<String>) -> Self {
        self.settings.fixed.push(name.into());
        self
    }

    /// Gives a named parameter a normal prior. For a positive one it is on the logarithm, and for a probability on the
    /// logit: `prior("rate", 3.0, 0.1)` is 3, give or take a tenth of that. The objective gains the logarithm of the
    /// prior, less its highest value.
    pub fn prior(mut self, name: impl Into<String>, centre: f64, deviation: f64) -> Self {
        self.settings.priors.push((name.into(), centre, deviation));
        self
    }

    /// The sizes past which work is refused.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Searches from random starts. The `template` gives all but the free parameters: the dynamics, the final
    /// states, the limits of the counter, the zeros and the frozen values. States that none of these, and nothing
    /// [`Known`](crate::Known), tells apart come out in ascending order of what they [emit](crate::Emission::location).
    ///
    /// # Errors
    /// [`Error::NoData`]; [`Error::Impossible`] for a sequence that the template's zeros rule out;
    /// [`Error::Invalid`] for a setting out of range; and those of an [`Evaluator`](crate::Evaluator).
    pub fn fit<M: Model>(
        &self,
        template: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Result<Fitted<M>> {
        self.fit_with(template, sequences, |_| ControlFlow::Continue(()))
    }

    /// [`fit`](Self::fit), calling `progress` on this thread after each update. If that breaks, the
    /// fit returns the best model so far.
    pub fn fit_with<M: Model>(
        &self,
        template: &M,
        sequences: &[impl Sequence<Observation<M>>],
        mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fitted<M>> {
        let data =
            Data::new::<S>(&self.settings, template.process(), shared(sequences))?.for_search();
        Search::run(Driver::new(&self.settings, &mut progress), data)?.wrap(template)
    }

    /// Improves `model`: one start, from its own parameters.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit).
    pub fn refine<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Result<Fitted<M>> {
        self.refine_with(model, sequences, |_| ControlFlow::Continue(()))
    }

    /// [`refine`](Self::refine), calling `progress` as [`fit_with`](Self::fit_with) does.
    pub fn refine_with<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
        mut progress: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Fitted<M>> {
        let data = Data::new::<S>(&self.settings, model.process(), shared(sequences))?;
        Driver::new(&self.settings, &mut progress)
            .refine(&data.whole()?, vec![data.template.clone()])?
            .wrap(model)
    }

    /// Fits from known paths, one for each sequence; their `log_probability` is not read. Under the
    /// joint objective, and wherever all runs are accepted, the result is the relative frequencies. A
    /// [`Mixture`](crate::Mixture)'s components are still hidden, so it gets 8 starts by default, of which the first is the template.
    ///
    /// # Errors
    /// As for [`fit`](Self::fit), and for a path that the template does not allow or accept.
    pub fn supervised<'p, M: Model>(
        &self,
        template: &M,
        sequences: &[impl Sequence<Observation<M>>],
        paths: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Fitted<M>> {
        let paths: Vec<&Path> = paths.into_iter().collect();
        Error::check_size("the list of paths", sequences.len(), paths.len())?;
        let data = Data::new::<S>(&self.settings, template.process(), shared(sequences))?;
        let mut progress = |_: &Progress| ControlFlow::Continue(());
        let driver = Driver::new(&self.settings, &mut progress);
        let (known, starts) = data.known(&paths)?;
        driver.refine(&known, starts)?.wrap(template)
    }

    /// The M-step alone: the next model, from the counts of `model`. It follows the objective, the
    /// pseudocounts and what is frozen.
    ///
    /// # Errors
    /// [`Error::NoData`], or [`Error::Invalid`] if the counts are of a model of another shape, or
    /// [`weights`](Self::weights) are set that they were not made with, or the objective is conditional and
    /// `Z` depends on inputs.
    pub fn maximise<M: Model>(&self, model: &M, counts: &Counts<M::Emission, S>) -> Result<M> {
        let (process, counts) = (model.process(), counts.to_scaled());
        self.settings.check()?;
        counts.check_layout(process.layout())?;
        if counts.steps() == 0.0 {
            return Err(Error::NoData);
        }
        let weight = self.settings.weights.as_ref().map(|weights| weights.iter().sum::<f64>());
        if weight.is_some_and(|weight| {
            !approx::relative_eq!(weight, counts.sequences(), max_relative = 1e-9)
        }) {
            return Err(Error::invalid(
                "weights",
                "the counts were not made with them; see `weighted_counts`",
            ));
        }
        let reason =
            "with inputs, the conditional one needs the sequences; use `refine`, or the joint one";
        let problem = Problem::new(&self.settings, process, &counts, &|_| {
            Err(Error::invalid("the objective", reason))
        })?;
        if problem.priors.any_free() {
            return Err(Error::invalid(
                "maximise",
                "named parameters have no M-step; `fix` them, or use `refine`",
            ));
        }
        model.with_process(problem.maximise(process, &counts, problem.acceptance(process)?)?.0)
    }
}
