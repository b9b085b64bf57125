//! Identities that hold for every model and scalar.

use super::judge::{Halt, Identities, Outcome, require_rows};
use super::oracle::{log_sum, runs, weighed_runs};
use crate::emission::blanked;
use crate::scalar::sum;
use crate::{
    Annotated, Emission, Error, Evaluator, Fit, Infer, Log, Model, Objective, Observation, Path,
    Scalar, Sequence, Table,
};

/// An evaluator whose rows sum to 1 to the precision of `S`, and not just to that of `f64`.
fn normalised<M: Model, S: Scalar>(model: &M) -> Evaluator<'_, M::Emission, S> {
    let (layout, mut values) = (model.process().layout(), Vec::new());
    for (_, row) in layout.rows() {
        let row = row.map(|index| S::from_value(model.process().value(index)));
        let total = sum(row.clone());
        values.extend(row.map(|value| if value.is_zero() { value } else { value / total.clone() }));
    }
    Evaluator::with_parameters(model, |parameter, _| {
        layout.index(parameter).map_or_else(S::zero, |at| values[at].clone())
    })
}

impl<S: Scalar> Identities<S> {
    /// Every check of this page but [`agrees_with_unrolled`](Self::agrees_with_unrolled). It enumerates, so keep
    /// to about 3 states and 4 observations.
    pub fn all<M: Model>(&self, model: &M, sequences: &[impl Sequence<Observation<M>>]) -> Outcome {
        for sequence in sequences {
            self.agrees_with_enumeration(model, sequence)?;
            self.tables_are_consistent(model, sequence)?;
            self.sum_to_one(model, &blanked(sequence))?;
        }
        self.agrees_with_log(model, sequences)?;
        self.viterbi_rescores(model, sequences)?;
        self.em_never_falls(model, sequences)
    }

    /// Both scores, the best paths' scores and both posteriors are those of the listed runs.
    pub fn agrees_with_enumeration<M: Model>(
        &self,
        model: &M,
        sequence: &(impl Sequence<Observation<M>> + ?Sized),
    ) -> Outcome {
        self.run(|| {
            require_rows(model.process())?;
            let evaluator = model.using::<S>();
            let (found, listed) = (evaluator.log_joint(sequence)?, runs(model, sequence));
            let joint = log_sum(listed.iter().map(|run| run.log_probability));
            self.close("log_joint", found, joint)?;
            let acceptance =
                log_sum(runs(model, &blanked(sequence)).iter().map(|run| run.log_probability));
            if model.process().structure().inputs == 0 {
                self.close("ln Z", evaluator.log_acceptance(sequence.items().len())?, acceptance)?;
            }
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
            let share = |is_in: &dyn Fn(&Path) -> bool| {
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
                for c in
                    0..=listed.iter().fold(counters.len(), |most, run| most.max(run.counters[t]))
                {
                    let found = counters.get(c).copied().unwrap_or(0.0);
                    self.close("counter posterior", found, share(&|run| run.counters[t] == c))?;
                }
            }
            // A density is an `f64` in every scalar, so it has no more digits to compare.
            if model.process().layout().has_densities() {
                return Ok(());
            }
            let weights =
                weighed_runs::<_, S>(model.process(), sequence).into_iter().map(|run| run.1);
            self.same("joint", &evaluator.joint(sequence)?, &sum(weights))
        })
    }

    /// Forward times backward gives the total at every time, in the plain and in the normalised
    /// tables; gamma sums to the state posterior; and xi sums to gamma on both sides.
    pub fn tables_are_consistent<M: Model>(
        &self,
        model: &M,
        sequence: &(impl Sequence<Observation<M>> + ?Sized),
    ) -> Outcome {
        self.run(|| {
            let (evaluator, states, length) =
                (model.using::<S>(), 0..model.states(), sequence.items().len());
            if model.process().is_stateless(length) {
                return Ok(());
            }
            let inner = |what: &str, a: &Table<S>, b: &Table<S>, total: S| {
                (0..=length).try_for_each(|t| {
                    let pairs = a.column(t).iter().zip(b.column(t));
                    self.close(
                        what,
                        log_sum(pairs.clone().map(|(a, b)| a.ln() + b.ln())),
                        total.ln(),
                    )?;
                    let found = sum(pairs.map(|(a, b)| a.clone() * b.clone()));
                    if model.process().layout().has_densities() {
                        Ok(())
                    } else {
                        self.same(what, &found, &total)
                    }
                })
            };
            let (a, b) = (evaluator.forward(sequence)?, evaluator.backward(sequence)?);
            inner("a b", &a, &b, evaluator.joint(sequence)?)?;
            if evaluator.joint(sequence)?.is_zero() {
                return Ok(());
            }
            let (a, b) =
                (evaluator.normalised_forward(sequence)?, evaluator.normalised_backward(sequence)?);
            inner("normalised a b", &a, &b, evaluator.likelihood(sequence)?)?;
            let (gamma, xi) = (evaluator.gamma(sequence)?, evaluator.xi(sequence)?);
            let posterior = evaluator.state_posterior(sequence)?;
            let steps = || {
                states.clone().flat_map(|q| {
                    model.process().structure().changes().map(move |change| (change, q))
                })
            };
            for t in 1..=length {
                self.same_share("gamma's total", &gamma.total(t), &S::one())?;
                for q in states.clone() {
                    let marginal = (0..gamma.levels(t)).map(|c| gamma.get(t, q, c).value()).sum();
                    self.close("gamma's marginal", marginal, posterior[(t - 1, q)])?;
                    for c in 0..gamma.levels(t) {
                        let out = sum(steps().map(|(change, to)| xi.get(t, q, c, change, to)));
                        self.same_share("xi out of a cell", &out, &gamma.get(t - 1, q, c))?;
                        let into = |(change, from): (i32, usize)| {
                            Some(xi.get(
                                t,
                                from,
                                c.checked_add_signed(-change as isize)?,
                                change,
                                q,
                            ))
                        };
                        self.same_share(
                            "xi into a cell",
                            &sum(steps().filter_map(into)),
                            &gamma.get(t, q, c),
                        )?;
                    }
                }
            }
            Ok(())
        })
    }

    /// The likelihoods of all sequences of a length sum to 1, if the model has an alphabet and
    /// accepts that length. The model must take no inputs.
    pub fn likelihoods_sum_to_one<M: Model>(&self, model: &M, length: usize) -> Outcome {
        self.sum_to_one(model, &Annotated::new(vec![None; length]))
    }

    /// The same for the sequences that fill in the gaps of `blank`.
    fn sum_to_one<M: Model>(
        &self,
        model: &M,
        blank: &Annotated<Vec<Option<Observation<M>>>>,
    ) -> Outcome {
        self.run(|| {
            let Some(alphabet) = model.emission().alphabet() else { return Ok(()) };
            let mut all = vec![blank.clone()];
            for position in 0..blank.sequence.len() {
                let filled = |sequence: &Annotated<Vec<_>>, symbol: usize| {
                    let mut sequence = sequence.clone();
                    sequence.sequence[position] = M::Emission::observation(symbol);
                    sequence
                };
                all = all
                    .iter()
                    .flat_map(|s| (0..alphabet.names().len()).map(move |symbol| filled(s, symbol)))
                    .collect();
            }
            let evaluator = model.using::<S>();
            let total =
                log_sum(evaluator.score_all(&all)?.iter().map(|score| score.log_likelihood));
            self.close(
                "the summed likelihood",
                total.exp(),
                f64::from(evaluator.log_joint(blank)?.is_finite()),
            )?;
            if model.process().layout().has_densities() {
                return Ok(());
            }
            let evaluator = normalised::<M, S>(model);
            let joints = all
                .iter()
                .map(|sequence| evaluator.joint(sequence))
                .collect::<Result<Vec<S>, _>>()?;
            self.same("the summed joint", &sum(joints), &evaluator.joint(blank)?)
        })
    }

    /// A batch's scores, best paths, posteriors and expected counts are those that [`Log`] gives.
    pub fn agrees_with_log<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Outcome {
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
    pub fn viterbi_rescores<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Outcome {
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
    pub fn em_never_falls<M: Model>(
        &self,
        model: &M,
        sequences: &[impl Sequence<Observation<M>>],
    ) -> Outcome {
        self.run(|| {
            let scores = model.score_all(sequences)?;
            let scored =
                sequences.iter().zip(scores).filter(|(_, score)| score.log_joint.is_finite());
            let possible: Vec<_> = scored.map(|(sequence, _)| sequence).collect();
            if possible
                .iter()
                .all(|sequence| sequence.items().iter().all(|item| item.clone().into().is_none()))
            {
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
