//! The posterior of every configuration and of every step, in the scalar's own arithmetic.

use super::batch::Batch;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::stage::Stage;
use super::tables::checked;
use super::widen::Cover;
use crate::trellis::{Allowance, Bundle, Evidence, Job, Table, Trellis, View, Weights};
use crate::{Emission, Result, Scalar, Sequence};

/// Both passes over one sequence, on evidence that is divided by its offsets.
#[derive(Clone, Debug)]
struct Smoothed<S> {
    forward: Table<S>,
    backward: Table<S>,
    mass: S,
}

/// The posterior probability of each single step.
#[derive(Clone, Debug)]
pub struct Xi<S>(Option<Parts<S>>);

/// The passes over a sequence, and the job that they ran.
type Parts<S> = (Smoothed<S>, Weights<S>, Evidence<S>, Bundle);

impl<S: Scalar> Xi<S> {
    /// The probability that step `time`, counting from 1, left state `from` at `counter`, made the move
    /// `step` and arrived in state `to`. The move is a [`Move`](crate::Move) or what it adds to the counter;
    /// one that the capacity blocked counts as staying. Zero outside the table.
    pub fn get(
        &self,
        time: usize,
        from: usize,
        counter: usize,
        step: impl Into<i32>,
        to: usize,
    ) -> S {
        let change = step.into();
        let Some((Smoothed { forward, backward, mass }, weights, evidence, bundle)) = &self.0
        else {
            return S::zero();
        };
        // The forward cell is zero outside the table, and where what is known rules it out.
        let is_live = |&after: &usize| {
            time > 0
                && from < forward.states()
                && counter < forward.levels(time - 1)
                && !forward.get(time, to, after).is_zero()
        };
        let Some(after) = counter.checked_add_signed(change as isize).filter(is_live) else {
            return S::zero();
        };
        let table = Job { weights, evidence, bundle, jumps: None }.table(time);
        let (row, cell) = weights.frame.place(after, to);
        // With the quotient first, no partial product is smaller than the result.
        let product = (backward.get(time, to, after) / mass.clone())
            .times(evidence.get(bundle.codes[time - 1] as usize, row, cell))
            .times(&weights.step(table, counter, change, from, to))
            .times(&forward.get(time - 1, from, counter));
        if product.is_lost() { S::zero() } else { product }
    }
}

impl<S: Scalar> Stage<'_, S> {
    fn smoothed(&self, bundle: &Bundle) -> Result<Smoothed<S>> {
        let (Trellis { table: mut forward, mut store }, mut backward) =
            (Trellis::new(), Table::default());
        [&mut forward, &mut backward]
            .into_iter()
            .try_for_each(|table| self.shape(bundle, table))?;
        self.exact_trellis(bundle, &mut store, Allowance::NONE)?;
        let mass = store.totals[0].mass.clone();
        let mut visit = |time: usize, _, a: &View<S>, b: &View<S>| {
            forward.set(time, a);
            backward.set(time, b);
        };
        store.backward(
            &self.inference.own::<S, false>(),
            &self.exact(bundle)?,
            &[S::one()],
            None,
            Some(&mut visit),
        );
        Ok(Smoothed { forward: checked(forward)?, backward: checked(backward)?, mass })
    }
}

impl<S: Scalar> Inference<'_, S> {
    #[inline(never)]
    pub(crate) fn gamma(&self, batch: &dyn Batch) -> Result<Table<S>> {
        let smoothed =
            |stage: &Stage<S>, bundle: &Bundle| stage.centred(bundle, |s, b| s.smoothed(b));
        let Some(Smoothed { forward, backward, mass }) =
            self.on_one((batch, Cover::All), smoothed)?
        else {
            let mut table = Table::default();
            return self.start_into(&mut table).map(|()| table);
        };
        checked(forward.combine(&backward, |a, b| a.times(&(b.clone() / mass.clone()))))
    }

    #[inline(never)]
    pub(crate) fn xi(&self, batch: &dyn Batch) -> Result<Xi<S>> {
        let parts = |stage: &Stage<S>, bundle: &Bundle| {
            let (smoothed, job) = (stage.smoothed(bundle)?, stage.exact(bundle)?);
            Ok((smoothed, job.weights.clone(), job.evidence.clone(), bundle.clone()))
        };
        self.on_one((batch, Cover::All), |stage, bundle| stage.centred(bundle, parts)).map(Xi)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The posterior probability of each configuration.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn gamma(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Table<S>> {
        self.inference().gamma(&self.batch(&[sequence], Detail::All)?)
    }

    /// The posterior probability of each step.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn xi(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Xi<S>> {
        self.inference().xi(&self.batch(&[sequence], Detail::All)?)
    }
}
