//! Identities that hold for every model and scalar.

use proptest::test_runner::TestCaseError;

use super::oracle::{log_sum, runs};
use crate::{Emission, Error, Fit, Infer, Log, Model, Move, Objective, Observation, Scalar};

/// A check's outcome, which `?` passes on inside `proptest!`.
pub type Outcome = Result<(), TestCaseError>;

/// How closely the identities must hold for the scalar `S`.
#[derive(Clone, Copy, Debug)]
pub struct Identities<S> {
    tolerance: f64,
    may_underflow: bool,
    scalar: std::marker::PhantomData<S>,
}

/// Why a check ended early.
enum Halt {
    Refused(Error),
    Broken(String),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Halt::Refused(error)
    }
}

type Sequences<'a, M> = &'a [Vec<Option<Observation<M>>>];

impl<S: Scalar> Identities<S> {
    /// Probabilities must agree to `tolerance`, and logarithms to that times their size.
    pub fn new(tolerance: f64) -> Self {
        Identities { tolerance, may_underflow: false, scalar: std::marker::PhantomData }
    }

    /// Lets `Error::Underflow` pass, for a scalar of limited range. A wrong number still fails.
    #[must_use]
    pub fn may_underflow(self) -> Self {
        Identities { may_underflow: true, ..self }
    }

    fn run(&self, check: impl FnOnce() -> Result<(), Halt>) -> Outcome {
        match check() {
            Ok(()) => Ok(()),
            Err(Halt::Refused(Error::Underflow { .. })) if self.may_underflow => Ok(()),
            Err(Halt::Refused(error)) => Err(TestCaseError::fail(error.to_string())),
            Err(Halt::Broken(message)) => Err(TestCaseError::fail(message)),
        }
    }

    fn close(&self, what: &str, found: f64, expected: f64) -> Result<(), Halt> {
        let allowed = self.tolerance * found.abs().min(expected.abs()).max(1.0);
        let is_close = found == expected || (found - expected).abs() <= allowed;
        is_close
            .then_some(())
            .ok_or_else(|| Halt::Broken(format!("{what}: {found} is not {expected}")))
    }

    /// Every check below. It enumerates, so keep to about 3 states and 4 observations.
    pub fn all<M: Model>(&self, model: &M, sequences: Sequences<M>) -> Outcome {
        for sequence in sequences {
            self.agrees_with_enumeration(model, sequence)?;
            self.tables_are_consistent(model, sequence)?;
            self.likelihoods_sum_to_one(model, sequence.len())?;
        }
        self.agrees_with_log(model, sequences)?;
        self.viterbi_rescores(model, sequences)?;
        self.em_never_falls(model, sequences)
    }

    /// Both scores, the best paths' scores and both posteriors are those of the listed runs.
    pub fn agrees_with_enumeration<M: Model>(
        &self,
        model: &M,
        sequence: &[Option<Observation<M>>],
    ) -> Outcome {
        self.run(|| {
            let (evaluator, listed) = (model.using::<S>(), runs(model, sequence));
            let joint = log_sum(listed.iter().map(|run| run.log_probability));
            self.close("log_joint", evaluator.log_joint(sequence)?, joint)?;
            let blank = runs(model, &vec![None; sequence.len()]);
            let acceptance = log_sum(blank.iter().map(|run| run.log_probability));
            self.close("ln Z", evaluator.log_acceptance(sequence.len())?, acceptance)?;
            if listed.is_empty() {
                return match evaluator.state_posterior(sequence) {
                    Err(Error::Impossible { .. }) => Ok(()),
                    other => Err(Halt::Broken(format!("an impossible sequence gave {other:?}"))),
                };
            }
            self.close("log_likelihood", evaluator.log_likelihood(sequence)?, joint - acceptance)?;
            let mut ranked: Vec<f64> = listed.iter().map(|run| run.log_probability).collect();
            ranked.sort_by(|a, b| b.total_cmp(a));
            self.close("Viterbi", evaluator.viterbi(sequence)?.log_probability, ranked[0])?;
            let best = evaluator.best_paths(sequence, 7)?;
            self.close("the number of best paths", best.len() as f64, ranked.len().min(7) as f64)?;
            for (path, &expected) in best.iter().zip(&ranked) {
                self.close("one of the best paths", path.log_probability, expected)?;
                self.close(
                    "its rescoring",
                    evaluator.log_path_probability(sequence, path)?,
                    expected,
                )?;
            }
            let states = evaluator.state_posterior(sequence)?;
            let counters = evaluator.counter_posterior(sequence)?;
            let share = |is_in: &dyn Fn(&crate::Path) -> bool| {
                listed
                    .iter()
                    .filter(|run| is_in(run))
                    .map(|run| (run.log_probability - joint).exp())
                    .sum()
            };
            for (t, counters) in counters.iter().enumerate() {
                for q in 0..model.states() {
                    self.close(
                        "state posterior",
                        states[(t, q)],
                        share(&|run| run.states[t] == q),
                    )?;
                }
                for c in 0..=t + 1 {
                    let found = counters.get(c).copied().unwrap_or(0.0);
                    self.close("counter posterior", found, share(&|run| run.counters[t] == c))?;
                }
            }
            Ok(())
        })
    }

    /// Forward times backward gives the total at every time, in the plain and in the normalised
    /// tables; gamma sums to the state posterior; and xi sums to gamma on both sides.
    pub fn tables_are_consistent<M: Model>(
        &self,
        model: &M,
        sequence: &[Option<Observation<M>>],
    ) -> Outcome {
        self.run(|| {
            let (evaluator, states) = (model.using::<S>(), 0..model.states());
            let cells = |t: usize| states.clone().flat_map(move |q| (0..=t).map(move |c| (q, c)));
            let inner = |a: &crate::Table<S>, b: &crate::Table<S>, t: usize| {
                log_sum(cells(t).map(|(q, c)| a.get(t, q, c).ln() + b.get(t, q, c).ln()))
            };
            let (a, b) = (evaluator.forward(sequence)?, evaluator.backward(sequence)?);
            let joint = evaluator.log_joint(sequence)?;
            (0..=sequence.len()).try_for_each(|t| self.close("a b", inner(&a, &b, t), joint))?;
            if joint == f64::NEG_INFINITY {
                return Ok(());
            }
            let (a, b) =
                (evaluator.normalised_forward(sequence)?, evaluator.normalised_backward(sequence)?);
            let likelihood = evaluator.log_likelihood(sequence)?;
            let (gamma, xi) = (evaluator.gamma(sequence)?, evaluator.xi(sequence)?);
            let posterior = evaluator.state_posterior(sequence)?;
            let steps =
                || states.clone().flat_map(|q| [Move::Down, Move::Stay, Move::Up].map(|m| (m, q)));
            for t in 1..=sequence.len() {
                self.close("normalised a b", inner(&a, &b, t), likelihood)?;
                self.close("gamma's total", gamma.total(t).value(), 1.0)?;
                for q in states.clone() {
                    let marginal = (0..=t).map(|c| gamma.get(t, q, c).value()).sum();
                    self.close("gamma's marginal", marginal, posterior[(t - 1, q)])?;
                }
                for (q, c) in cells(t) {
                    let out = steps().map(|(step, to)| xi.get(t, q, c, step, to).value()).sum();
                    self.close("xi out of a cell", out, gamma.get(t - 1, q, c).value())?;
                    let sources = (c.saturating_sub(1)..=c + 1)
                        .flat_map(|s| steps().map(move |way| (s, way)));
                    let sources =
                        sources.filter(|&(source, (step, _))| step.apply(source) == Some(c));
                    let into =
                        sources.map(|(s, (step, from))| xi.get(t, from, s, step, q).value()).sum();
                    self.close("xi into a cell", into, gamma.get(t, q, c).value())?;
                }
            }
            Ok(())
        })
    }

    /// The likelihoods of all sequences of a length sum to 1, if the model has an alphabet and
    /// accepts that length.
    pub fn likelihoods_sum_to_one<M: Model>(&self, model: &M, length: usize) -> Outcome {
        self.run(|| {
            let Some(alphabet) = model.emission().alphabet() else { return Ok(()) };
            let (evaluator, mut all) = (model.using::<S>(), vec![Vec::new()]);
            for _ in 0..length {
                let symbols = || (0..alphabet.names().len()).map(M::Emission::observation);
                all = all
                    .iter()
                    .flat_map(|s| symbols().map(move |o| [s, &[o][..]].concat()))
                    .collect();
            }
            let total =
                log_sum(evaluator.score_all(&all)?.iter().map(|score| score.log_likelihood));
            let accepts = evaluator.log_acceptance(length)?.is_finite();
            self.close("the summed likelihood", total.exp(), f64::from(accepts))
        })
    }

    /// A batch's scores, best paths, posteriors and expected counts are those that [`Log`] gives.
    pub fn agrees_with_log<M: Model>(&self, model: &M, sequences: Sequences<M>) -> Outcome {
        self.run(|| {
            let (evaluator, reference) = (model.using::<S>(), model.using::<Log>());
            let mut possible = Vec::new();
            for (score, sequence) in evaluator.score_all(sequences)?.iter().zip(sequences) {
                self.close("log_joint", score.log_joint, reference.log_joint(sequence)?)?;
                self.close(
                    "log_likelihood",
                    score.log_likelihood,
                    reference.log_likelihood(sequence)?,
                )?;
                possible.extend(score.log_joint.is_finite().then_some(sequence));
            }
            for (path, sequence) in evaluator.viterbi_all(&possible)?.iter().zip(&possible) {
                let found = path.as_ref().map_or(f64::NEG_INFINITY, |path| path.log_probability);
                self.close("Viterbi", found, reference.viterbi(sequence)?.log_probability)?;
                let (found, expected) =
                    (evaluator.state_posterior(sequence)?, reference.state_posterior(sequence)?);
                found
                    .iter()
                    .zip(&expected)
                    .try_for_each(|(&f, &e)| self.close("posterior", f, e))?;
            }
            let (found, expected) =
                (evaluator.expected_counts(&possible)?, reference.expected_counts(&possible)?);
            model.parameters().try_for_each(|(parameter, _)| {
                let found = found.get(parameter).map_or(f64::NAN, |count| count.value());
                let expected = expected.get(parameter).map_or(f64::NAN, |count| count.value());
                self.close(&format!("the count of {parameter}"), found, expected)
            })
        })
    }

    /// Each best path, scored on its own, has the score that Viterbi gave it.
    pub fn viterbi_rescores<M: Model>(&self, model: &M, sequences: Sequences<M>) -> Outcome {
        self.run(|| {
            let evaluator = model.using::<S>();
            for (path, sequence) in evaluator.viterbi_all(sequences)?.iter().zip(sequences) {
                match path {
                    Some(path) => {
                        let rescored = evaluator.log_path_probability(sequence, path)?;
                        self.close("the rescored path", rescored, path.log_probability)?;
                    }
                    None => {
                        self.close("no path", evaluator.log_joint(sequence)?, f64::NEG_INFINITY)?
                    }
                }
            }
            Ok(())
        })
    }

    /// No update lowers either objective, and each history ends at its model's objective.
    pub fn em_never_falls<M: Model>(&self, model: &M, sequences: Sequences<M>) -> Outcome {
        self.run(|| {
            let scores = model.score_all(sequences)?;
            let scored =
                sequences.iter().zip(scores).filter(|(_, score)| score.log_joint.is_finite());
            let possible: Vec<_> = scored.map(|(sequence, _)| sequence).collect();
            if possible.iter().all(|sequence| sequence.iter().all(Option::is_none)) {
                return Ok(());
            }
            for objective in [Objective::Joint, Objective::Conditional] {
                let fit = Fit::new().using::<S>().objective(objective).iterations(6).tolerance(0.0);
                let fitted = fit.refine(model, &possible)?;
                for pair in fitted.history.windows(2) {
                    self.close("the objective after an update", pair[1].min(pair[0]), pair[0])?;
                }
                let share = f64::from(objective == Objective::Conditional)
                    * (1.0 - 1.0 / possible.len() as f64);
                let scores = fitted.model.score_all(&possible)?;
                let value = scores
                    .iter()
                    .map(|s| share * s.log_likelihood + (1.0 - share) * s.log_joint)
                    .sum();
                self.close("the last objective", fitted.history[fitted.history.len() - 1], value)?;
            }
            Ok(())
        })
    }
}
