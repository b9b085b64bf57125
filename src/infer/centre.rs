//! Centring, which keeps the digits that an outlier would otherwise take.
//!
//! An observation's log-densities are measured from the highest. If the state that has the highest is
//! out of reach, every run that matters carries a term such as -1e17, and beside it the terms that tell
//! those runs apart are rounded away. Scores keep their relative precision, but posteriors and paths do
//! not. Subtracting a constant from one position's log-densities changes neither, so centring measures
//! them from the state that the best run is in at that position.

use super::densities::DEEP;
use super::stage::Stage;
use crate::scalar::has_range;
use crate::trellis::{Allowance, Bundle, Job, Keep, Rung, Store};
use crate::{Error, Path, Result, Scalar, Scaled};

/// A round settles outliers across 13 orders of magnitude, and `f64` has 308.
const MOST_ROUNDS: usize = 32;
/// A log-density of this size is rounded by about 1e-9.
const ROUGH: f64 = 1e7;

impl<S: Scalar> Stage<'_, S> {
    /// Runs `work` on the bundle, centred if it needs to be.
    pub fn centred<R>(
        &self,
        bundle: &Bundle,
        work: impl FnOnce(&Stage<S>, &Bundle) -> Result<R>,
    ) -> Result<R> {
        if self.densities.is_deep && self.is_off_centre(bundle, &self.best_runs(bundle)?) {
            self.on_centre(bundle, work)
        } else {
            work(self, bundle)
        }
    }

    /// Whether centring would help, given the best run to each end.
    pub(super) fn is_off_centre(&self, bundle: &Bundle, runs: &[Option<Path>]) -> bool {
        self.densities.is_deep && has_range::<S>() && self.deep_steps(bundle, runs).next().is_some()
    }

    /// Runs `work` on the bundle, centred. Each of its observations then has a code of its own.
    pub(super) fn on_centre<R>(
        &self,
        bundle: &Bundle,
        work: impl FnOnce(&Stage<S>, &Bundle) -> Result<R>,
    ) -> Result<R> {
        let (mut bundle, mut indices) = (bundle.clone(), Vec::new());
        for code in bundle.codes.iter_mut().filter(|code| **code > 0) {
            indices.push(*code as usize - 1);
            *code = indices.len() as u32;
        }
        let observations = self.observations.picked(&indices);
        let (mut centres, mut unsettled) = (vec![None; observations.len()], 0);
        for _ in 0..MOST_ROUNDS {
            let stage = self.centred_on(&*observations, &centres)?;
            let (runs, mut is_settled) = (stage.best_runs(&bundle)?, true);
            for (sequence, code, emitter) in stage.deep_steps(&bundle, &runs) {
                (centres[code - 1], unsettled, is_settled) = (Some(emitter), sequence, false);
            }
            if is_settled {
                stage.check_rivals(&bundle)?;
                self.inference.rungs.insert(Rung::Centred);
                return work(&stage, &bundle);
            }
        }
        Err(Error::Precision { sequence: Some(unsettled) })
    }

    fn best_runs(&self, bundle: &Bundle) -> Result<Vec<Option<Path>>> {
        self.decode(
            &self.inference.max_product(),
            &self.best(bundle)?,
            &mut Store::default(),
            Allowance::BEST,
        )
    }

    /// The sequence, the code and the source of each step of `runs` that is far from its centre.
    fn deep_steps(
        &self,
        bundle: &Bundle,
        runs: &[Option<Path>],
    ) -> impl Iterator<Item = (usize, usize, usize)> {
        let runs = bundle.ends.iter().zip(runs).filter_map(|(end, run)| Some((end, run.as_ref()?)));
        let steps = runs.flat_map(|(end, run)| {
            let emitter = |position: usize| self.sources.of(run.at(position));
            bundle
                .codes_of(end)
                .enumerate()
                .map(move |(position, code)| (end.id, code, emitter(position)))
        });
        steps.filter(|&(_, code, emitter)| {
            code > 0 && self.densities.logs.rows.get(code, emitter).abs() > DEEP
        })
    }

    /// Refuses a sequence whose best run has a rival that pays for *other* outliers, and about as much.
    /// The odds between the two are then a small difference of large numbers that were rounded.
    ///
    /// Runs with a [`ROUGH`] step are summed once with more than that step's rounding added, and 25 nats
    /// on top, and once not at all. If the totals agree, such runs hold under 1e-14 of the posterior.
    fn check_rivals(&self, bundle: &Bundle) -> Result<()> {
        let inference = self.inference;
        let parameter = |index: usize| inference.scaled_parameter(index);
        let weights = self.scaled_weights()?;
        let totals = |rough: fn(f64) -> f64| -> Result<_> {
            let weight = |ln: f64| {
                Scaled::from_ln(if ln.is_finite() && ln.abs() > ROUGH { rough(ln) } else { ln })
            };
            let (evidence, mut store) = (&self.evidence(parameter, weight), Store::default());
            let job = Job { weights, evidence, bundle, jumps: None };
            let (engine, allowance) = (&self.inference.own::<Scaled, false>(), Allowance::ROUNDING);
            inference.ladder().forward(engine, &job, &mut store, Keep::None, allowance)?;
            Ok(store.totals)
        };
        let (with, without) =
            (totals(|ln| ln + 1e-12 * ln.abs() + 25.0)?, totals(|_| f64::NEG_INFINITY)?);
        let mut ends = bundle.ends.iter().zip(with.iter().zip(&without));
        match ends.find(|(_, (with, without))| with.mass > without.mass * 1.001.to_scaled()) {
            Some((end, _)) => Err(Error::Precision { sequence: Some(end.id) }),
            None => Ok(()),
        }
    }
}
