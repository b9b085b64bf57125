//! Many starts, weeded out in rounds.

use std::ops::Range;

use super::centre::Centre;
use super::data::{Data, MOST_SHARE};
use super::driver::{Driver, survivors};
use super::emitted::Emitted;
use super::expect::Precision;
use super::merit::{merit, ranked};
use super::order;
use super::outcome::Fitted;
use super::pilot::Scout;
use super::run::{Run, TrainingProblem};
use super::settings::Schedule;
use super::sketch::Trend;
use super::starts::{self, Start, Style};
use crate::{Emission, Error, Process, Result, parallel, random};

/// The default number of starts, and that for a model with named parameters.
const RESTARTS: usize = 64;
const NAMED_RESTARTS: usize = 16;
/// The most that rounding the inputs may change the objective by, for each step.
const ROUNDING: f64 = 0.02;
/// Updates to a round.
const ROUND: usize = 30;
/// The passes over all data that an update of a later round may take, for each start of the search.
const ROUND_WORK: f64 = 0.08;
/// Finalists are compared after every so many updates, from the second time on.
const LAP: usize = 5;
/// One drops out if it would need more laps than this, at the pace of its last, to get to where the leader is.
const HOPELESS: f64 = 8.0;
/// The first round sees this many observations for each parameter, but no fewer than `LEAST_STEPS`.
const STEPS_A_PARAMETER: usize = 30;
const LEAST_STEPS: usize = 8000;
/// A run holds its model, its counts and some forty vectors of history.
const BYTES_A_PARAMETER: f64 = 400.0;
/// If all starts together would need more memory than this, they run in several heats.
const HEAT_BYTES: usize = 512 << 20;

pub(super) struct Search<'a, 'd, E: Emission> {
    driver: &'a mut Driver<'d>,
    data: &'a Data<'d, E>,
    whole: &'a TrainingProblem<'d, E>,
    /// The summary of all observations.
    pooled: Emitted,
    /// The models that lost on all the data, each with its merit.
    reserve: Vec<(f64, Process<E>)>,
    /// Those of the named parameters, which starts take in turn.
    centres: Vec<Centre>,
}

impl<'a, 'd, E: Emission + 'd> Search<'a, 'd, E> {
    /// Fits from random starts. It searches on rounded inputs where that is far cheaper, unless it turns out to change the
    /// objective by much.
    pub fn run(mut driver: Driver<'d>, mut data: Data<'d, E>) -> Result<Fitted<Process<E>>> {
        let whole = &data.whole()?;
        let mut by_rounding = |rough: TrainingProblem<'d, E>| -> Result<Option<Run<E>>> {
            let best = Search::best(&mut driver, &data, &rough)?;
            let (found, steps, run) =
                (best.point.objective, best.point.counts.steps(), whole.resume(best)?);
            let is_true =
                (run.point.objective - found).abs() <= ROUNDING * steps || driver.is_interrupted;
            is_true.then(|| driver.finish(whole, run, 0.0)).transpose()
        };
        let mut best = match data.rough().and_then(|rough| by_rounding(rough).ok()?) {
            Some(best) => best,
            None => {
                data.rounded = None;
                Search::best(&mut driver, &data, whole)?
            }
        };
        if let Some(sorted) =
            order::sorted(&whole.problem, &data.template, &best.point.model, &*data.sequences)
        {
            best.point.model = sorted;
        }
        Ok(driver.report(whole, best))
    }

    fn best(
        driver: &'a mut Driver<'d>,
        data: &'a Data<'d, E>,
        whole: &'a TrainingProblem<'d, E>,
    ) -> Result<Run<E>> {
        let settings = driver.settings;
        let has_named = whole.problem.priors.any_free();
        let restarts =
            settings.restarts.unwrap_or(if has_named { NAMED_RESTARTS } else { RESTARTS });
        let parameters =
            (data.template.layout().len() + data.template.named.len().pow(2) / 8) as f64;
        let (run_bytes, model_bytes) = (BYTES_A_PARAMETER * parameters, 8.0 * parameters + 512.0);
        let least = restarts.min(2);
        settings.limits.allow_bytes(least as f64 * run_bytes + restarts as f64 * model_bytes)?;
        let room = (settings.limits.memory.min(HEAT_BYTES) as f64 / run_bytes) as usize;
        let heat = restarts.div_ceil(restarts.div_ceil(room.max(least)));

        let mut search = Search {
            driver,
            data,
            whole,
            pooled: data.pooled()?,
            reserve: Vec::new(),
            centres: Vec::new(),
        };
        search.check_support()?;
        let (mut leader, mut numbers) = (Err(Error::NoData), 0..restarts);
        if has_named {
            let first = search.draw_rows(0)?;
            let (pilot, centres) =
                Scout { driver: search.driver, data, whole, first }.explore(restarts)?;
            (leader, numbers) = (pilot, 1..if centres.is_empty() { 1 } else { restarts });
            search.centres = centres;
        }
        for first in numbers.step_by(heat) {
            let starts = first..restarts.min(first + heat);
            search.driver.waiting = restarts - starts.end;
            leader = match (leader, search.heat(starts)) {
                (Ok(leader), Ok(winner)) => Ok(search.keep(vec![leader, winner], 1).remove(0)),
                (Ok(leader), Err(_)) => Ok(leader),
                (Err(_), winner) => winner,
            };
            if search.driver.is_interrupted {
                break;
            }
        }
        search.finish(leader?)
    }

    fn draw(&self, start: usize) -> Result<Start<E>> {
        let drawn = self.draw_rows(start)?;
        let Some(at) = start.saturating_sub(1).checked_rem(self.centres.len()) else {
            return Ok(drawn);
        };
        drawn.around(&self.centres[at], self.driver.settings.seed, start)
    }

    /// A start with the template's named parameters.
    fn draw_rows(&self, start: usize) -> Result<Start<E>> {
        let (settings, template) = (self.driver.settings, &self.data.template);
        let style = match (settings.schedule, template.structure().has_counter()) {
            (Schedule::Halving, true) if start.is_multiple_of(2) => Style::Tied,
            (Schedule::Halving, false) if start == 1 => Style::Sticky,
            _ => Style::Flat,
        };
        let rng = &mut random::generator(settings.seed, start as u64);
        let problem = &self.whole.problem;
        let drawn = starts::draw(problem, template, &self.data.observed.values, style, rng)?;
        let sees_counter =
            template.rules.emission_zones.len() > 1 && settings.schedule == Schedule::Halving;
        let emitted = match start % 8 {
            _ if problem.freezes_emission
                || template.layout().labels > 0
                || template.rules.law.is_some() =>
            {
                return Ok(drawn);
            }
            _ if style == Style::Sticky => self.data.by_time()?,
            // Where levels have their own emitters, the template's may say which is which.
            1 if sees_counter => return drawn.with_emission_of(template),
            0 | 2 | 4 | 6 if sees_counter => self.data.by_size(Trend::Rising, rng)?,
            5 if sees_counter => self.data.by_size(Trend::Falling, rng)?,
            _ => return Ok(drawn),
        };
        Ok(drawn.emitting(problem, &emitted).unwrap_or(drawn))
    }

    /// Refuses data that the template's zeros rule out, where every start has those zeros and no others.
    fn check_support(&mut self) -> Result<()> {
        if self.data.template.layout().has_densities() {
            return Ok(());
        }
        self.driver.passes += 1.0;
        match (self.whole.expect)(&self.draw(0)?.model, Precision::Update, 0..=usize::MAX) {
            Err(error @ Error::Impossible { .. }) => Err(error),
            _ => Ok(()),
        }
    }

    /// The best `count` of some runs on all the data. The rest join the reserve.
    fn keep(&mut self, runs: Vec<Run<E>>, count: usize) -> Vec<Run<E>> {
        let mut ranked = ranked(runs);
        let losers = ranked.drain(count.min(ranked.len())..);
        self.reserve.extend(losers.map(|(merit, run)| (merit, run.point.model)));
        ranked.into_iter().map(|(_, run)| run).collect()
    }

    /// Those of some runs that may yet catch up with the best. The rest join the reserve.
    fn hopeful(&mut self, runs: Vec<Run<E>>) -> Vec<Run<E>> {
        let ranked = ranked(runs);
        let best = ranked[0].0;
        let (hopeful, losers): (Vec<_>, Vec<_>) = ranked.into_iter().partition(|(merit, run)| {
            let gain = run.point.objective - run.history[run.updates().saturating_sub(LAP)];
            best - merit <= HOPELESS * gain.max(0.0)
        });
        self.reserve.extend(losers.into_iter().map(|(merit, run)| (merit, run.point.model)));
        hopeful.into_iter().map(|(_, run)| run).collect()
    }

    fn begin(&self, training: &TrainingProblem<E>, starts: &[Start<E>]) -> Result<Vec<Run<E>>> {
        let pooled = &self.pooled;
        survivors(parallel::map(starts, |start| start.begin(training, pooled)))
    }

    /// The best of some starts, on all the data.
    fn heat(&mut self, numbers: Range<usize>) -> Result<Run<E>> {
        let starts = survivors(numbers.map(|number| self.draw(number)).collect())?;
        if self.driver.settings.schedule == Schedule::Tournament {
            // The worst quarter goes after each update.
            return self.knock_out(&starts, 1, |runs| (runs * 3 / 4).max(1));
        }
        let halve = |runs: usize| runs.div_ceil(2);
        if let Some(finalists) = self.qualify(&starts)?
            && let Ok(winner) = self.knock_out(&finalists, ROUND, halve)
        {
            return Ok(winner);
        }
        self.knock_out(&starts, ROUND, halve)
    }

    /// The better half of some runs on a part of the data, once they have made `updates`.
    fn halve(
        &mut self,
        part: &TrainingProblem<E>,
        runs: Vec<Run<E>>,
        updates: usize,
    ) -> Result<Vec<Run<E>>> {
        let runs = self.driver.advance(part, runs, updates)?;
        let count = if self.driver.is_interrupted { 1 } else { runs.len().div_ceil(2) };
        Ok(ranked(runs).into_iter().take(count).map(|(_, run)| run).collect())
    }

    /// Rounds on parts of the data: the better half of the starts go on to four times as much. Gives
    /// `None` if there was no such round.
    fn qualify(&mut self, starts: &[Start<E>]) -> Result<Option<Vec<Start<E>>>> {
        let layout = self.data.template.layout();
        let mut steps = (STEPS_A_PARAMETER * layout.len()).max(LEAST_STEPS) as f64;
        let (mut qualified, mut places) = (None::<Vec<Start<E>>>, starts.len().div_ceil(8));
        while let entrants = qualified.as_deref().unwrap_or(starts)
            && entrants.len() > 1
            && let Some((part, cost)) = self.data.part(steps)?
        {
            steps = 4.0 * cost;
            // Joining stretches can make a sequence that the template rules out. That part is skipped.
            let runs = self.begin(&part, entrants);
            let mut runs = runs.and_then(|runs| self.halve(&part, runs, ROUND));
            // If the next part would be too dear for so many, this one halves them once more.
            let is_crowded = |runs: &Vec<_>| {
                4.0 * part.share * runs.len() as f64 > ROUND_WORK * starts.len() as f64
            };
            if 4.0 * part.share <= MOST_SHARE && runs.as_ref().is_ok_and(is_crowded) {
                runs = runs.and_then(|runs| self.halve(&part, runs, 2 * ROUND));
                places = places.div_ceil(2);
            }
            if let Ok(runs) = runs {
                qualified = Some(runs.into_iter().map(|run| Start::trained(run.point)).collect());
            }
        }
        let Some(mut finalists) = qualified else { return Ok(None) };
        finalists.truncate(places.max(2));
        // A start's densities come from all the data. A state that sits on something too rare for the
        // parts to hold was pulled off it there, so a few starts skip them.
        if layout.has_densities() && !self.driver.is_interrupted {
            finalists.extend_from_slice(&starts[..starts.len().div_ceil(16)]);
        }
        Ok(Some(finalists))
    }

    /// Rounds of `updates` on all the data, after each of which `kept` of the runs are left.
    fn knock_out(
        &mut self,
        starts: &[Start<E>],
        updates: usize,
        kept: fn(usize) -> usize,
    ) -> Result<Run<E>> {
        let (mut runs, mut most) = (self.begin(self.whole, starts)?, 0);
        // A fresh start may break through late, however slow it has been.
        let is_race = starts.iter().all(Start::is_trained);
        while runs.len() > 1 {
            most += if is_race { LAP } else { updates };
            runs = self.driver.advance(self.whole, runs, most)?;
            if is_race && most > LAP {
                runs = self.hopeful(runs);
            }
            if most.is_multiple_of(updates) {
                let count = kept(runs.len());
                runs = self.keep(runs, count);
            }
        }
        Ok(runs.remove(0))
    }

    /// Takes the leader to its end. If it fails, or falls behind the reserve as a state of it grows thin,
    /// the best of the reserve runs too.
    fn finish(&mut self, leader: Run<E>) -> Result<Run<E>> {
        let whole = self.whole;
        let rows = whole.problem.free_rows(&self.data.template.values());
        // What chance alone could explain: half a nat for each free parameter.
        let margin = 0.5 * rows.iter().map(|row| row.indices.len() - 1).sum::<usize>() as f64;
        let rated = |run: Run<E>| (merit(&run.point), run);
        let mut best = self.driver.finish(whole, leader, margin).map(rated);
        self.reserve.sort_by(|a, b| a.0.total_cmp(&b.0));
        while let Some((to_beat, model)) = self.reserve.pop()
            && best.as_ref().map_or(true, |(merit, run)| *merit < run.point.objective.min(to_beat))
        {
            let run = whole.start(model, Precision::Update);
            let next = run.and_then(|run| self.driver.finish(whole, run, margin)).map(rated);
            if next.as_ref().is_ok_and(|next| best.as_ref().map_or(true, |best| next.0 > best.0)) {
                best = next;
            }
        }
        best.map(|(_, run)| run)
    }
}
