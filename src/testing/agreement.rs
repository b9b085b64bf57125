//! Every query of a model, beside that of its unrolled HMM.

use super::judge::{Checked, Halt, Identities, Outcome, require, require_rows};
use super::unrolled::Unrolled;
use crate::emission::inputs_at;
use crate::infer::check::check;
use crate::model::Terms;
use crate::scalar::sum;
use crate::{
    Annotated, Configuration, Emission, Error, Evaluator, Filter, Infer, Known, Model, Observation,
    Scalar, Sequence, Table, Trellis,
};

/// A model and its plain HMM, each with its form of one sequence.
struct Pair<'a, E: Emission, S, Q: ?Sized> {
    judge: &'a Identities<S>,
    unrolled: Unrolled<E>,
    own: Evaluator<'a, E, S>,
    plain: Evaluator<'a, E, S>,
    sequence: &'a Q,
    flat: Annotated<Vec<Option<E::Observation>>>,
}

impl<S: Scalar> Identities<S> {
    /// Every query gives what it gives on the plain HMM whose states are the model's pairs of a state and a
    /// level: scores, tables, posteriors, paths, samples, expected counts, the filter and its forecast.
    ///
    /// That HMM is built from the dynamics' own answers at every level, so this also finds a dynamics that
    /// differs within a zone. It does not enumerate, and sequences may have dozens of steps.
    pub fn agrees_with_unrolled<M: Model<Emission: 'static>>(
        &self,
        model: &M,
        sequence: &(impl Sequence<Observation<M>> + ?Sized),
    ) -> Outcome {
        self.run(|| {
            let (process, own, items) = (model.process(), model.using::<S>(), sequence.items());
            check(process, &[sequence], None)?;
            require_rows(process)?;
            let (start, rise) = (&mut Terms::default(), process.structure().rise());
            items
                .first()
                .into_iter()
                .for_each(|_| process.rules.ask_start(inputs_at(sequence, 0), start));
            let start = start
                .list
                .iter()
                .fold(process.highest_start, |highest, term| highest.max(term.counter));
            let top = process.cap(items.len()).min(start + rise * items.len());
            let unrolled = Unrolled { original: process.clone(), top };
            let finals =
                unrolled.pairs().filter(|(_, at)| process.finals[at.state]).map(|(state, _)| state);
            let hmm =
                process.with_dynamics(unrolled.clone())?.with_finals(&Vec::from_iter(finals))?;
            let flat = Annotated::new(Vec::<Option<Observation<M>>>::from_iter(
                items.iter().map(|item| item.clone().into()),
            ))
            .with_inputs(sequence.inputs());
            let flat = sequence
                .known()
                .iter()
                .fold(flat, |flat, (at, known)| flat.at(*at, unrolled.known(known)));
            let pair = Pair { judge: self, unrolled, own, plain: hmm.using(), sequence, flat };
            if pair.scores()? && !items.is_empty() {
                pair.posteriors()?;
                pair.paths()?;
                pair.counts()?;
            }
            pair.filter()
        })
    }
}

impl<E: Emission, S: Scalar, Q: Sequence<E::Observation> + ?Sized> Pair<'_, E, S, Q> {
    fn tables(
        &self,
        what: &str,
        own: &Table<S>,
        plain: &Table<S>,
        same: fn(&Identities<S>, &str, &S, &S) -> Checked,
    ) -> Checked {
        for time in 0..=own.steps() {
            for (state, at) in self.unrolled.pairs() {
                // The HMM's backward table also has the levels that no run reaches by then.
                if what != "backward" || at.counter < own.levels(time) {
                    same(
                        self.judge,
                        what,
                        &own.get(time, at.state, at.counter),
                        &plain.get(time, state, 0),
                    )?;
                }
            }
        }
        Ok(())
    }

    /// Gives whether the sequence is possible.
    fn scores(&self) -> Result<bool, Halt> {
        let Pair { judge, own, plain, sequence, flat, .. } = self;
        let [found, expected] = [own.score_all(&[sequence])?[0], plain.score_all(&[flat])?[0]];
        judge.close("log_joint", found.log_joint, expected.log_joint)?;
        judge.close("log_likelihood", found.log_likelihood, expected.log_likelihood)?;
        judge.same("joint", &own.joint(sequence)?, &plain.joint(flat)?)?;
        judge.same("likelihood", &own.likelihood(sequence)?, &plain.likelihood(flat)?)?;
        if !sequence.items().is_empty() {
            self.tables(
                "forward",
                &own.forward(sequence)?,
                &plain.forward(flat)?,
                Identities::same,
            )?;
            self.tables(
                "backward",
                &own.backward(sequence)?,
                &plain.backward(flat)?,
                Identities::same,
            )?;
        }
        let is_refused = matches!(own.viterbi(sequence), Err(Error::Impossible { .. }));
        require(is_refused != found.log_joint.is_finite(), || {
            "Viterbi and the score disagree on what is possible".into()
        })?;
        Ok(!is_refused)
    }

    fn posteriors(&self) -> Checked {
        let Pair { judge, unrolled, own, plain, sequence, flat } = self;
        self.tables("gamma", &own.gamma(sequence)?, &plain.gamma(flat)?, Identities::same_share)?;
        let (xi, plain_xi, expected) =
            (own.xi(sequence)?, plain.xi(flat)?, plain.state_posterior(flat)?);
        let (states, counters) = (own.state_posterior(sequence)?, own.counter_posterior(sequence)?);
        let structure = unrolled.original.structure();
        for (position, counters) in counters.iter().enumerate() {
            let share = |is_in: &dyn Fn(Configuration) -> bool| {
                unrolled
                    .pairs()
                    .filter(|&(_, at)| is_in(at))
                    .map(|(state, _)| expected[(position, state)])
                    .sum()
            };
            for q in 0..structure.states {
                judge.close(
                    "state posterior",
                    states[(position, q)],
                    share(&|at| at.state == q),
                )?;
            }
            for c in 0..=unrolled.top {
                judge.close(
                    "counter posterior",
                    counters.get(c).copied().unwrap_or(0.0),
                    share(&|at| at.counter == c),
                )?;
            }
            for ((a, from), (b, to)) in
                unrolled.pairs().flat_map(|from| unrolled.pairs().map(move |to| (from, to)))
            {
                let found = xi.get(
                    position + 1,
                    from.state,
                    from.counter,
                    to.counter as i32 - from.counter as i32,
                    to.state,
                );
                judge.same_share("xi", &found, &plain_xi.get(position + 1, a, 0, 0, b))?;
            }
        }
        Ok(())
    }

    fn paths(&self) -> Checked {
        let Pair { judge, unrolled, own, plain, sequence, flat } = self;
        let (mut cells, mut plain_cells) = (Trellis::new(), Trellis::new());
        let best = [own.viterbi(sequence)?, own.viterbi_into(sequence, &mut cells)?];
        let expected = plain.viterbi_into(flat, &mut plain_cells)?.log_probability;
        self.tables("Viterbi's cells", &cells, &plain_cells, Identities::same)?;
        best.iter().try_for_each(|path| judge.close("Viterbi", path.log_probability, expected))?;
        let (ranked, plain_ranked) = (own.best_paths(sequence, 5)?, plain.best_paths(flat, 5)?);
        judge.close("the number of best paths", ranked.len() as f64, plain_ranked.len() as f64)?;
        for (found, expected) in ranked.iter().zip(&plain_ranked) {
            judge.close(
                "one of the best paths",
                found.log_probability,
                expected.log_probability,
            )?;
        }
        for path in [&best[..], &ranked, &own.sample_paths(sequence, 3, 0)?].concat() {
            require(path.log_probability.is_finite(), || format!("{path:?} is no run"))?;
            judge.close(
                "a path's score",
                path.log_probability,
                plain.log_path_probability(flat, &unrolled.path(&path))?,
            )?;
            judge.close(
                "its rescoring",
                path.log_probability,
                own.log_path_probability(sequence, &path)?,
            )?;
        }
        Ok(())
    }

    fn counts(&self) -> Checked {
        let found = self.own.expected_counts(&[self.sequence])?;
        let expected = self.plain.expected_counts(&[&self.flat])?;
        for (index, parameter) in found.layout.parameters() {
            self.judge.same(
                &format!("the count of {parameter}"),
                &found.values[index],
                &expected.values[index],
            )?;
        }
        for (found, expected) in found.emitted.iter().zip(&expected.emitted) {
            self.judge.close(
                "an emitter's weight",
                found.weight.value(),
                expected.weight.value(),
            )?;
            let statistics = found
                .statistics
                .iter()
                .zip(&expected.statistics)
                .filter(|_| expected.weight.value() > 1e-6);
            statistics.into_iter().try_for_each(|(&found, &expected)| {
                self.judge.close("a statistic", found, expected)
            })?;
        }
        Ok(())
    }

    fn filter(&self) -> Checked {
        let Pair { judge, unrolled, sequence, flat, .. } = self;
        // A model that the filter refuses has nothing to compare.
        let Ok(mut own) = Filter::<E, S>::new(self.own.process()) else { return Ok(()) };
        let mut plain = Filter::<E, S>::new(self.plain.process())?;
        for (position, observation) in flat.sequence.iter().enumerate() {
            let (inputs, alive) =
                (inputs_at(sequence, position), Known::states(0..unrolled.sink()));
            let here = |all: &[(usize, Known)]| -> Vec<Known> {
                all.iter()
                    .filter(|known| known.0 == position)
                    .map(|known| known.1.clone())
                    .collect()
            };
            let forecast = own.forecast_with(&[inputs]);
            let expected = plain.push_with(
                observation.clone(),
                inputs,
                &[here(Sequence::<E::Observation>::known(flat)), vec![alive]].concat(),
            );
            let (known, before) = (here(sequence.known()), own.log_probability());
            match (own.push_with(observation.clone(), inputs, &known), expected) {
                (Err(Error::Impossible { .. }), Err(Error::Impossible { .. })) => return Ok(()),
                (Err(Error::Invalid { .. }), _) if position == 0 => return Ok(()),
                (found, expected) => found.and(expected)?,
            }
            judge.close("the running score", own.log_probability(), plain.log_probability())?;
            for (state, at) in unrolled.pairs() {
                judge.same(
                    "the filter",
                    &own.probability(at.state, at.counter),
                    &plain.probability(state, 0),
                )?;
            }
            if let Some(value) = observation.clone().filter(|_| known.is_empty()) {
                let forecast = forecast?;
                let found = forecast.log_density(value)?.exp() * forecast.survival;
                judge.close("a forecast", found, (plain.log_probability() - before).exp())?;
            }
            let total = sum(unrolled.pairs().map(|(_, at)| own.probability(at.state, at.counter)));
            judge.same_share("the filter's total", &total, &S::one())?;
        }
        Ok(())
    }
}
