//! Why a sequence has no weight.

use num_traits::{One, Zero};

use super::detail::{Detail, band};
use super::stage::Stage;
use crate::scalar::has_range;
use crate::trellis::{Allowance, Bundle, End, Frame, Job, Keep, Store};
use crate::{Error, Failure, Log, Result, Scalar};

impl<S: Scalar> Stage<'_, S> {
    /// The max-product pass on a job of the [`support`](Self::support).
    fn reach(&self, job: &Job<Log>) -> Result<Store<Log>> {
        let mut store = Store::default();
        let (engine, ladder) = (&self.inference.max_product(), self.inference.ladder());
        ladder.forward(engine, job, &mut store, Keep::None, Allowance::ANY)?;
        Ok(store)
    }

    /// Whether each end has an accepted run.
    pub fn possible(&self, bundle: &Bundle) -> Result<Vec<bool>> {
        let store = self.reach(&self.support(bundle)?)?;
        Ok(store.totals.iter().map(|total| !total.mass.is_zero()).collect())
    }

    /// The error for an end that is possible, but whose total came out as zero or lost.
    pub fn out_of_range(&self, end: &End) -> Error {
        let sequence = Some(end.id);
        if has_range::<S>() { Error::Precision { sequence } } else { Error::Underflow { sequence } }
    }

    /// The error for an end whose total came out as zero or lost.
    pub fn explain(&self, bundle: &Bundle, end: &End) -> Error {
        match self.failure(bundle, end) {
            Ok(Some(failure)) => Error::Impossible { sequence: end.id, failure },
            Ok(None) => self.out_of_range(end),
            Err(error) => error,
        }
    }

    fn failure(&self, bundle: &Bundle, end: &End) -> Result<Option<Failure>> {
        let mut masks = bundle.masks.iter().filter(|mask| mask.lane == end.lane);
        let may_fold = !masks.any(|mask| mask.known.tells_counters_apart());
        let band = |detail: Detail| {
            band(
                self.process,
                bundle.band.start,
                end.time,
                if may_fold { detail } else { detail.unfolded() },
            )
        };
        let mut alone = Bundle { band: band(Detail::Narrow), ..bundle.alone(end) };
        if self.possible(&alone)?[0] {
            return Ok(None);
        }

        // Accept every run, after every observation.
        alone.band = band(Detail::Survivors);
        alone.ends = (1..=end.time).map(|time| End { time, lane: 0, ..*end }).collect();
        let job = self.support(&alone)?;
        let (mut weights, Frame { highest_end, .. }) = (job.weights.clone(), &job.weights.frame);
        weights.edges.end.update(|_, _, _| Log::one());
        weights.frame.highest_end = usize::MAX;
        let store = self.reach(&Job { weights: &weights, ..job })?;
        if let Some(position) = store.totals.iter().position(|total| total.mass.is_zero()) {
            return Ok(Some(Failure::NoRunSurvives { position }));
        }

        // Accept each state that is final with some counter.
        let (frame, mut finals) =
            (&job.weights.frame, vec![false; self.process.structure().states]);
        for (zone, cell, weight) in job.weights.edges.end.cells() {
            finals[frame.configuration(zone, cell).1] |= !weight.is_zero();
        }
        let is_final = |cell: usize| finals[frame.configuration(0, cell).1];
        weights
            .edges
            .end
            .update(|_, state, _| if is_final(state) { Log::one() } else { Log::zero() });
        let last = Bundle { ends: vec![End { lane: 0, ..*end }], ..alone.clone() };
        let store = self.reach(&Job { weights: &weights, bundle: &last, ..job })?;
        Ok(Some(match !store.totals[0].mass.is_zero() {
            false => Failure::NotFinal,
            true if *highest_end == 0 => Failure::CounterNotZero,
            true => Failure::CounterNotFinal,
        }))
    }
}
