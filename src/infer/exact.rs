//! Passes in the scalar's own arithmetic: the last rung of the ladder.

use super::stage::Stage;
use crate::scalar::has_range;
use crate::trellis::{Allowance, Bundle, Keep, Rung, Store, Sums, Visitor};
use crate::{Error, Result, Scalar};

impl<S: Scalar> Stage<'_, S> {
    /// Runs the forward pass in the scalar's own arithmetic.
    pub fn exact_forward(
        &self,
        bundle: &Bundle,
        store: &mut Store<S>,
        keep: Keep,
        allowance: Allowance,
    ) -> Result<()> {
        self.inference.rungs.insert(Rung::Exact);
        // A bound is of no use in a scalar that loses small numbers.
        let allowance =
            if has_range::<S>() || self.jumps.is_some() { allowance } else { Allowance::NONE };
        self.inference.ladder().forward(
            &self.inference.own::<S, false>(),
            &self.exact(bundle)?,
            store,
            keep,
            allowance,
        )
    }

    /// [`exact_forward`](Self::exact_forward) for a way back, which needs every end to have weight.
    pub fn exact_trellis(
        &self,
        bundle: &Bundle,
        store: &mut Store<S>,
        allowance: Allowance,
    ) -> Result<()> {
        self.exact_forward(bundle, store, Keep::All, allowance)?;
        let mut ends = bundle.ends.iter().zip(&store.totals).rev();
        match ends.find(|(_, total)| total.mass.is_zero() || total.mass.is_lost()) {
            Some((end, _)) => Err(self.explain(bundle, end)),
            None => Ok(()),
        }
    }

    /// Runs the forward and backward passes in the scalar's own arithmetic. Gives the sum of each end's
    /// weight times its `log_joint`.
    pub fn exact_smooth(
        &self,
        bundle: &Bundle,
        store: &mut Store<S>,
        sums: Option<&mut Sums<S>>,
        visitor: Option<Visitor<S>>,
        allowance: Allowance,
    ) -> Result<f64> {
        self.exact_trellis(bundle, store, allowance)?;
        let (job, mut log_joint, mut seeds) = (self.exact(bundle)?, 0.0, Vec::new());
        for (end, total) in bundle.ends.iter().zip(&store.totals) {
            log_joint += end.weight * (total.mass.ln() + job.offset(end)?);
            seeds.push(S::from_value(end.weight) / total.mass.clone());
            if seeds.last().is_some_and(S::is_lost) {
                return Err(Error::Underflow { sequence: Some(end.id) });
            }
        }
        store.backward(&self.inference.own::<S, false>(), &job, &seeds, sums, visitor);
        Ok(log_joint)
    }
}
