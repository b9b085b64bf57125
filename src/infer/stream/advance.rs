//! One step of a filter's column, with the care that an outlier needs.

use std::borrow::Cow;

use rand::RngExt;

use super::floats::band_from;
use crate::infer::stage::Stage;
use crate::scalar::{has_range, is_precise, sum};
use crate::trellis::{Beyond, Bundle, Front, Grid, Mask, Store, Stride, Tails};
use crate::{Configuration, Error, Known, Result, Scalar, Scaled, random};

/// The mass of each of `groups` groups of a column's cells.
pub(super) fn masses_by<S: Scalar>(
    column: &Grid<S>,
    groups: usize,
    group: impl Fn(Configuration) -> usize,
) -> Vec<S> {
    let mut masses = vec![S::zero(); groups];
    for (counter, state, cell) in column.cells() {
        let mass = &mut masses[group(Configuration { state, counter })];
        *mass = mass.clone() + cell.clone();
    }
    masses
}

/// The step to one observation or gap, which is all that its stage has.
pub(super) struct Advance<'s, S> {
    pub stage: Stage<'s, S>,
    pub known: &'s [Known],
    /// The steps before this one.
    pub position: usize,
}

impl<S: Scalar> Advance<'_, S> {
    /// The next column, not normalised, and with any levels that pass `max_counter`.
    pub fn column(&self, before: &Grid<S>) -> Result<Grid<S>> {
        self.column_for(before, self.stage.observations.len())
    }

    fn column_for(&self, before: &Grid<S>, code: usize) -> Result<Grid<S>> {
        let bundle = self.bundle(before, code);
        let (engine, mut after) =
            (&self.stage.inference.own::<S, false>(), self.packed(before).into_owned());
        Store::default().step(
            engine,
            &self.stage.exact(&bundle)?,
            (0, &mut after),
            bundle.band.levels(1),
        );
        Ok(self.stage.packing().map(|own| after.reshaped(own.levels, own.states)).unwrap_or(after))
    }

    /// A column as the trellis has it.
    fn packed<'c, C: Scalar>(&self, column: &'c Grid<C>) -> Cow<'c, Grid<C>> {
        self.stage
            .packing()
            .map_or(Cow::Borrowed(column), |own| Cow::Owned(column.reshaped(1, own.cells())))
    }

    /// The mass that leaves a packed column during the step.
    pub fn leaving(&self, before: &Grid<S>) -> Result<S> {
        let bundle = self.bundle(before, 0);
        let job = self.stage.exact(&bundle)?;
        let exits = job.weights.border.iter().flat_map(|border| border.exits.row(job.table(1)));
        Ok(sum(self.packed(before).row(0).zip(exits).map(|(mass, exit)| mass.times(exit))))
    }

    /// The next bound on what was dropped from the column `before`, in the scale of the next column.
    pub fn bound(
        &self,
        before: &Grid<S>,
        bound: &Tails<Scaled>,
        reach: usize,
    ) -> Result<Tails<Scaled>> {
        let bundle = self.bundle(before, self.stage.observations.len());
        let job = self.stage.scaled(&bundle)?;
        let (engine, mut next) = (&self.stage.inference.own::<Scaled, false>(), bound.clone());
        next.step(engine, &job, &mut Store::default(), self.stage.process.cap(0).min(reach));
        Ok(next)
    }

    /// The same for a packed column, and the part of it that is owed to this step alone.
    pub fn beyond(
        &self,
        before: &Grid<S>,
        bound: Option<&Beyond<Scaled>>,
    ) -> Result<(Beyond<Scaled>, Scaled)> {
        let (bundle, cells) =
            (self.bundle(before, self.stage.observations.len()), self.stage.cells());
        let (job, column) = (self.stage.scaled(&bundle)?, self.packed(before).map(S::to_scaled));
        let (on, when) = ((&self.stage.inference.own::<Scaled, false>(), &job), (1, job.table(1)));
        let mut fresh = Beyond::zero(cells);
        fresh.step(on, when, &column, |_| ());
        let (added, Some(mut bound)) = (fresh.all, bound.map(|bound| bound.widened(cells))) else {
            return Ok((fresh.clone(), fresh.all));
        };
        bound.step(on, when, &column, |own| Store::default().step(on.0, &job, (0, own), 1));
        Ok((bound, added))
    }

    /// In a model with jumps, the front after the step. `before` is the start, if there is no front yet.
    pub fn jump(
        &self,
        front: Option<&Front>,
        before: &Grid<S>,
        depth: f64,
    ) -> Result<Option<Front>> {
        if self.stage.jumps.is_none() {
            return Ok(None);
        }
        let bundle = self.bundle(before, self.stage.observations.len());
        let (job, limits) = (&self.stage.scaled(&bundle)?, &self.stage.inference.limits);
        let front =
            front.map_or_else(|| Cow::Owned(Front::new(&before.map(S::to_scaled))), Cow::Borrowed);
        let (table, position) = (job.table(1), self.position);
        let take = |jumping| {
            Stride {
                job,
                jumping,
                is_max: false,
                time: 1,
                table,
                depth: -depth,
                sequence: 0,
                position,
                limits,
            }
            .take(&front)
        };
        job.jumps.as_ref().map(take).transpose()
    }

    fn bundle(&self, before: &Grid<S>, code: usize) -> Bundle {
        let (band, is_resumed) = (band_from(self.stage.process, before.rows()), self.position > 0);
        let masks = self.known.iter().map(|known| Mask { time: 1, lane: 0, known: known.clone() });
        Bundle {
            codes: vec![code as u32],
            masks: masks.collect(),
            is_resumed,
            ..Bundle::uncoded(band, Vec::new())
        }
    }

    /// Measures an outlier's densities from the emitter that will hold most mass after it. The likeliest one
    /// may be out of reach; see [`centre`](crate::infer::centre).
    pub fn centre(&mut self, before: &Grid<S>) -> Result<()> {
        if !(self.stage.densities.is_deep && has_range::<S>()) {
            return Ok(());
        }
        let (process, mut expected) = (self.stage.process, self.column_for(before, 0)?);
        expected.truncate(process.cap(0).saturating_add(1));
        let expected =
            masses_by(&expected, self.stage.sources.count(), |at| self.stage.sources.of(at));
        let masses = |stage: &Stage<S>| -> Vec<f64> {
            expected
                .iter()
                .zip(stage.densities.logs.rows.row(1))
                .map(|(mass, ln)| mass.ln() + ln)
                .collect()
        };
        let mut centre = None;
        for _ in 0..expected.len() {
            let emitters =
                masses(&self.stage).into_iter().enumerate().filter(|(_, ln)| ln.is_finite());
            let heaviest = emitters.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(emitter, _)| emitter);
            if std::mem::replace(&mut centre, heaviest) == heaviest {
                break;
            }
            self.stage = self.stage.centred_on(self.stage.observations, &[centre])?;
        }
        let is_revived = |(before, after): (&S, f64)| {
            after.is_finite() && !is_precise(before) && is_precise(&S::from_ln(after))
        };
        if expected.iter().zip(masses(&self.stage)).any(is_revived) {
            return Err(Error::Precision { sequence: Some(0) });
        }
        Ok(())
    }

    /// The *shadow* of the `next` column, from that of the one `before`; `None` if it would be the same.
    ///
    /// A log-density of 1e12 is rounded by 1e-4, which shows once runs that paid for different outliers meet
    /// again. A shadow is the column with each of those moved by a few roundings, at random.
    pub fn shadow(&self, before: &Grid<S>, next: &Grid<S>) -> Result<Option<Grid<S>>> {
        let (mut shadow, sources) = (self.column(before)?, self.stage.sources);
        shadow.truncate(next.rows());
        if self.stage.densities.is_deep {
            let nudge = |&ln: &f64| {
                let share =
                    random::generator(ln.to_bits(), self.position as u64).random_range(-1.0..1.0);
                S::from_ln(if ln.is_finite() { 1e-15 * ln * share } else { 0.0 })
            };
            let nudges: Vec<S> = self.stage.densities.logs.rows.row(1).map(nudge).collect();
            shadow.update(|counter, state, cell| {
                cell.times(&nudges[sources.of(Configuration { state, counter })])
            });
        }
        let (total, mut differs) = (shadow.total(), false);
        shadow.update(|_, _, cell| cell.clone() / total.clone());
        for ((.., cell), (.., own)) in shadow.cells().zip(next.cells()) {
            if (cell.value() - own.value()).abs() > 1e-9 {
                return Err(Error::Precision { sequence: Some(0) });
            }
            differs |= !own.is_zero() && (cell.clone() / own.clone()).ln().abs() > 1e-11;
        }
        Ok(differs.then_some(shadow))
    }
}
