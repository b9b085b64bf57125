//! Why a sequence has no weight.

use num_traits::{One, Zero};

use super::stage::Stage;
use super::weights::{Detail, band};
use crate::scalar::arithmetic::Quad;
use crate::scalar::has_range;
use crate::trellis::{Bundle, End, Job, Keep, Mask, Store, Weights};
use crate::{Emission, Error, Failure, Log, Result, Scalar};

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// The max-product pass on the [`support`](Self::support).
    fn reach(&self, weights: &Weights<Log>, bundle: &Bundle) -> Result<Store<Log>> {
        let (job, mut store) = (Job { weights, ..self.support(bundle) }, Store::default());
        store.forward(&self.evaluator.max_product(), &job, Keep::None, &self.evaluator.limits)?;
        Ok(store)
    }

    /// Whether each end has an accepted run.
    pub fn possible(&self, bundle: &Bundle) -> Result<Vec<bool>> {
        let store = self.reach(self.evaluator.best_weights(), bundle)?;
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
        let machine = self.evaluator.machine;
        let masks = bundle.masks.iter().filter(|mask| mask.lane == end.lane);
        let may_fold = !masks.clone().any(|mask| mask.known.tells_counters_apart());
        let band = |detail: Detail| {
            band(machine, end.time, if may_fold { detail } else { detail.unfolded() })
        };
        let mut alone = Bundle {
            band: band(Detail::Narrow),
            lanes: 1,
            codes: bundle.codes_of(end).map(|code| code as u32).collect(),
            ends: vec![End { lane: 0, ..*end }],
            masks: masks.map(|mask| Mask { lane: 0, ..mask.clone() }).collect(),
        };
        if self.possible(&alone)?[0] {
            return Ok(None);
        }

        // Accept every run, after every observation.
        alone.band = band(Detail::Survivors);
        alone.ends = (1..=end.time).map(|time| End { time, lane: 0, ..*end }).collect();
        let accept = Quad::row(machine.layout.states, |_| Log::one()).collect();
        let weights =
            &Weights { accept, zero_final: false, ..self.evaluator.best_weights().clone() };
        let store = self.reach(weights, &alone)?;
        if let Some(position) = store.totals.iter().position(|total| total.mass.is_zero()) {
            return Ok(Some(Failure::NoRunSurvives { position }));
        }
        let is_final = |row: &[Quad<Log>]| {
            (0..weights.states)
                .any(|state| machine.finals[state] && !Quad::cell(row, state).is_zero())
        };
        let reaches_final = store
            .last_column(&self.support(&alone), end.time)
            .chunks(weights.quads())
            .any(is_final);
        Ok(Some(if reaches_final { Failure::CounterNotZero } else { Failure::NotFinal }))
    }
}
