//! Whole tables, cell by cell and in the scalar's own arithmetic.

use super::batch::Batch;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::inputs::Inputs;
use super::stage::Stage;
use super::widen::Cover;
use crate::emission::blanked;
use crate::trellis::{Allowance, Band, Bundle, Engine, Job, Keep, Narrowing, Table, Trellis, View};
use crate::{Emission, Error, Path, Result, Scalar, Sequence};

pub(super) fn checked<S: Scalar>(table: Table<S>) -> Result<Table<S>> {
    if table.has_lost_cell() { Err(Error::Underflow { sequence: Some(0) }) } else { Ok(table) }
}

impl<S: Scalar> Stage<'_, S> {
    /// Gives a table the shape of a bundle, if the limits allow for it beside the passes.
    pub(super) fn shape(&self, bundle: &Bundle, table: &mut Table<S>) -> Result<()> {
        let (states, top) =
            (self.process.structure().states, self.packing().map(|packing| packing.levels - 1));
        let band = top.map_or(bundle.band, |top| Band { start: top, cap: top, ..bundle.band });
        self.inference.limits.allow_bytes(4.0 * band.area() * (states * size_of::<S>()) as f64)?;
        self.inference.allow([bundle].into_iter(), Keep::All)?;
        table.reset(&band, states);
        Ok(())
    }

    /// Multiplies the column of each time by what the evidence of its step, and of those before it in
    /// `steps`, was divided by.
    fn restore(
        &self,
        bundle: &Bundle,
        table: &mut Table<S>,
        steps: impl Iterator<Item = (usize, usize)>,
    ) {
        let (offsets, mut so_far) = (&self.densities.logs.offsets, 0.0);
        for (time, step) in steps.filter(|_| !offsets.is_empty()) {
            so_far += offsets[bundle.codes[step - 1] as usize];
            let factor = S::from_ln(so_far);
            table.column_mut(time).iter_mut().for_each(|cell| *cell = cell.times(&factor));
        }
    }

    /// Copies the columns of a forward pass that kept them.
    fn copy_forward(
        &self,
        engine: &impl Engine<Cell = S>,
        job: &Job<S>,
        Trellis { table, store }: &mut Trellis<S>,
    ) {
        store.trace(engine, job, |cursor| table.set(cursor.time, &cursor.column));
        self.restore(job.bundle, table, (1..=job.bundle.band.length).map(|time| (time, time)));
    }
}

impl<S: Scalar> Inference<'_, S> {
    /// Runs `pass`, which fills the table. Gives `None` for a sequence with no state, whose table is the start.
    ///
    /// A cell is compared with no other, and centring would cost the large ones their digits, so there is none.
    fn run_into<R>(
        &self,
        batch: &dyn Batch,
        trellis: &mut Trellis<S>,
        pass: impl FnOnce(&Stage<S>, &Bundle, &mut Trellis<S>) -> Result<R>,
    ) -> Result<Option<R>> {
        let run = || {
            let result = self.on_one((batch, Cover::All), |stage, bundle| {
                stage.shape(bundle, &mut trellis.table)?;
                pass(stage, bundle, trellis)
            })?;
            if result.is_none() {
                self.start_into(&mut trellis.table)?;
            }
            trellis.table = checked(std::mem::take(&mut trellis.table))?;
            Ok(result)
        };
        run().inspect_err(|_| trellis.table.clear())
    }

    /// The start as the one column of a table, which is all zeros if that would need inputs.
    pub(super) fn start_into(&self, table: &mut Table<S>) -> Result<()> {
        let process = self.process;
        let (start, narrowing) = (process.highest_start, Narrowing::None);
        table.reset(
            &Band { length: 0, start, rise: 0, fall: 0, cap: start, narrowing },
            process.structure().states,
        );
        if process.structure().inputs == 0 {
            table.set(0, &Stage::start(*self, &Inputs::default(), start)?.view());
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn forward_into(&self, batch: &dyn Batch, trellis: &mut Trellis<S>) -> Result<()> {
        let pass = |stage: &Stage<S>, bundle: &Bundle, trellis: &mut Trellis<S>| {
            stage.exact_forward(bundle, &mut trellis.store, Keep::All, Allowance::NONE)?;
            stage.copy_forward(&self.own::<S, false>(), &stage.exact(bundle)?, trellis);
            Ok(())
        };
        self.run_into(batch, trellis, pass).map(drop)
    }

    #[inline(never)]
    pub(crate) fn backward_into(&self, batch: &dyn Batch, trellis: &mut Trellis<S>) -> Result<()> {
        let pass =
            |stage: &Stage<S>, bundle: &Bundle, Trellis { table, store }: &mut Trellis<S>| {
                stage.exact_forward(bundle, store, Keep::All, Allowance::NONE)?;
                let mut visit = |time: usize, _, _: &View<S>, b: &View<S>| table.set(time, b);
                store.backward(
                    &self.own::<S, false>(),
                    &stage.exact(bundle)?,
                    &[S::one()],
                    None,
                    Some(&mut visit),
                );
                stage.restore(
                    bundle,
                    table,
                    (1..=bundle.band.length).rev().map(|step| (step - 1, step)),
                );
                Ok(())
            };
        if self.run_into(batch, trellis, pass)?.is_none() {
            trellis.table.column_mut(0).fill(S::one());
        }
        Ok(())
    }

    #[inline(never)]
    pub(crate) fn viterbi_into(&self, batch: &dyn Batch, trellis: &mut Trellis<S>) -> Result<Path> {
        let pass = |stage: &Stage<S>, bundle: &Bundle, trellis: &mut Trellis<S>| {
            let (engine, job) = (&self.own::<S, true>(), &stage.exact(bundle)?);
            let mut paths = stage.decode(engine, job, &mut trellis.store, Allowance::NONE)?;
            stage.copy_forward(engine, job, trellis);
            if stage.is_off_centre(bundle, &paths) {
                return self.best_run(batch);
            }
            paths.pop().flatten().ok_or_else(|| stage.explain(bundle, &bundle.ends[0]))
        };
        Ok(self.run_into(batch, trellis, pass)?.unwrap_or_default())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// Runs the forward pass into a trellis, whose cells are then those of [`forward`](Self::forward).
    pub fn forward_into(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        trellis: &mut Trellis<S>,
    ) -> Result<()> {
        trellis.table.clear();
        self.inference().forward_into(&self.batch(&[sequence], Detail::All)?, trellis)
    }

    /// Runs the backward pass into a trellis, whose cells are then those of [`backward`](Self::backward).
    pub fn backward_into(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        trellis: &mut Trellis<S>,
    ) -> Result<()> {
        trellis.table.clear();
        self.inference().backward_into(&self.batch(&[sequence], Detail::All)?, trellis)
    }

    /// Runs Viterbi's pass into a trellis, and gives the most probable accepted run. Each cell is then the
    /// probability of the observations so far on the best run to that configuration.
    ///
    /// # Errors
    /// [`Error::Impossible`] if the sequence has no accepted run.
    pub fn viterbi_into(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        trellis: &mut Trellis<S>,
    ) -> Result<Path> {
        trellis.table.clear();
        self.inference().viterbi_into(&self.batch(&[sequence], Detail::All)?, trellis)
    }

    /// `a`, the probability of the observations so far and a configuration: the paper's preliminary
    /// alpha.
    pub fn forward(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Table<S>> {
        let mut trellis = Trellis::new();
        self.forward_into(sequence, &mut trellis).map(|()| trellis.table)
    }

    /// `b`, the probability of the remaining observations and of acceptance, given a configuration.
    pub fn backward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        let mut trellis = Trellis::new();
        self.backward_into(sequence, &mut trellis).map(|()| trellis.table)
    }

    /// `h`, the probability of acceptance after `length` steps in all, given a configuration: the
    /// paper's preliminary beta. For a model with inputs, ask for the [`backward`](Self::backward) table of a
    /// sequence of gaps.
    pub fn acceptance_table(&self, length: usize) -> Result<Table<S>> {
        self.setup.limits.allow_bytes(length as f64 * 128.0)?;
        self.backward(&vec![None::<E::Observation>; length])
    }

    /// `a h / Z`, the forward table among accepted runs: the paper's normalised alpha.
    ///
    /// # Errors
    /// [`Error::NothingAccepted`] if `Z` is 0.
    pub fn normalised_forward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        let (forward, blank) = (self.forward(sequence)?, blanked(sequence));
        let (acceptance, total) = (self.backward(&blank)?, self.joint(&blank)?);
        if total.is_zero() {
            return Err(Error::NothingAccepted { length: sequence.items().len() });
        }
        checked(forward.combine(&acceptance, |a, h| a.times(&(h.clone() / total.clone()))))
    }

    /// `b / h`, the backward table among accepted runs, and 0 where `h` is 0: the paper's normalised
    /// beta.
    pub fn normalised_backward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        let (backward, acceptance) = (self.backward(sequence)?, self.backward(&blanked(sequence))?);
        let quotient = |b: &S, h: &S| if h.is_zero() { S::zero() } else { b.clone() / h.clone() };
        checked(backward.combine(&acceptance, quotient))
    }
}
