//! Why a sequence has no weight.

use num_traits::{One, Zero};

use super::stage::Stage;
use super::weights::{Detail, band};
use crate::scalar::arithmetic::Quad;
use crate::trellis::{Best, Bundle, End, Job, Keep, Store, Weights};
use crate::{Emission, Error, Failure, Log, Result, Scalar};

impl<E: Emission, S: Scalar> Stage<'_, E, S> {
    /// Whether each end has an accepted run. Max-product on logarithms cannot underflow.
    pub fn possible(&self, bundle: &Bundle) -> Result<Vec<bool>> {
        let (mut store, engine) = (Store::default(), Best { simd: self.evaluator.simd });
        store.forward(&engine, &self.best(bundle), Keep::None, &self.evaluator.limits)?;
        Ok(store.totals.iter().map(|total| !total.mass.is_zero()).collect())
    }

    /// The error for an end whose total came out as zero or lost.
    pub fn explain(&self, bundle: &Bundle, end: &End) -> Error {
        match self.failure(bundle, end) {
            Ok(Some(failure)) => Error::Impossible { sequence: end.id, failure },
            Ok(None) => Error::Underflow { sequence: Some(end.id) },
            Err(error) => error,
        }
    }

    fn failure(&self, bundle: &Bundle, end: &End) -> Result<Option<Failure>> {
        let machine = self.evaluator.machine;
        let codes = bundle.codes.iter().skip(end.lane).step_by(bundle.lanes).take(end.time);
        let mut alone = Bundle {
            band: band(machine, end.time, Detail::Narrow),
            lanes: 1,
            codes: codes.copied().collect(),
            ends: vec![End { lane: 0, ..*end }],
        };
        if self.possible(&alone)?[0] {
            return Ok(None);
        }

        // Accept every run, after every observation.
        alone.band = band(machine, end.time, Detail::Survivors);
        alone.ends = (1..=end.time).map(|time| End { time, lane: 0, ..*end }).collect();
        let job = self.best(&alone);
        let accept = Quad::row(job.weights.states, |_| Log::one()).collect();
        let weights = &Weights { accept, zero_final: false, ..job.weights.clone() };
        let (job, mut store) = (Job { weights, ..job }, Store::default());
        store.forward(
            &Best { simd: self.evaluator.simd },
            &job,
            Keep::None,
            &self.evaluator.limits,
        )?;
        if let Some(position) = store.totals.iter().position(|total| total.mass.is_zero()) {
            return Ok(Some(Failure::NoRunSurvives { position }));
        }
        let is_final = |row: &[Quad<Log>]| {
            (0..weights.states)
                .any(|state| machine.finals[state] && !Quad::cell(row, state).is_zero())
        };
        let reaches_final = store.last_column(&job, end.time).chunks(weights.quads()).any(is_final);
        Ok(Some(if reaches_final { Failure::CounterNotZero } else { Failure::NotFinal }))
    }
}
