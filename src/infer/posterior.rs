//! Where the state and the counter were, given all observations.

use nalgebra::DMatrix;

use super::batch::Batch;
use super::cutting::Placed;
use super::detail::Detail;
use super::evaluator::Evaluator;
use super::inference::Inference;
use super::packing::Packing;
use super::stage::Stage;
use super::widen::Cover;
use crate::trellis::proofs::{self, Smoothed};
use crate::trellis::{
    Allowance, Bundle, End, Floored, Job, Keep, Levels, Proof, Rung, Store, View,
};
use crate::{Belief, Emission, Result, Scalar, Sequence};

/// What a posterior is over.
#[derive(Clone, Copy, PartialEq)]
enum Over {
    States,
    Counters,
}

/// The posterior of each position, as a backward pass shows them.
struct Marginals {
    over: Over,
    states: usize,
    packing: Option<Packing>,
    /// Row after row, from the last position to the first.
    values: Vec<f64>,
    /// Over counters: the levels of each row.
    levels: Vec<Levels>,
    /// What the result takes, and the most that it may. Rows past that are only counted.
    bytes: f64,
    most_bytes: f64,
}

impl Marginals {
    /// Adds one column's posterior, summed over states or over levels.
    fn push<C: Scalar>(&mut self, time: usize, levels: Levels, a: &View<C>, b: &View<C>) {
        let packing = self.packing;
        let levels = packing.map_or(levels, |packing| Levels::new(0..packing.levels));
        if self.over == Over::Counters && time > 0 {
            self.levels.push(levels);
            self.bytes += (8 * (levels.count + levels.end())) as f64;
        }
        if time == 0 || self.bytes > self.most_bytes {
            return;
        }
        // A product of sound factors can only underflow to nothing that matters here.
        let product = |a: &C, b: &C| {
            Some(a.times(b)).filter(|own| !own.is_lost() || a.is_lost() || b.is_lost())
        };
        if self.over == Over::States && packing.is_none() && levels.count == 1 {
            let products = a.row(0).zip(b.row(0)).map(|(a, b)| product(a, b));
            return self.values.extend(products.map(|own| own.map_or(0.0, |own| own.value())));
        }
        let add = |sum: C, (row, state): (usize, usize)| {
            let (row, state) = packing.map_or((row, state), |own| (0, row * own.states + state));
            product(a.get(row, state), b.get(row, state))
                .into_iter()
                .fold(sum, |sum, term| sum + term)
        };
        let (rows, states) = (0..levels.count, 0..self.states);
        match self.over {
            Over::States => self
                .values
                .extend(states.map(|state| {
                    rows.clone().map(|row| (row, state)).fold(C::zero(), add).value()
                })),
            Over::Counters => {
                self.values.extend(rows.map(|row| {
                    states.clone().map(|state| (row, state)).fold(C::zero(), add).value()
                }))
            }
        }
    }

    /// The first level and the values of each row, from the last position to the first.
    fn rows(&mut self) -> impl Iterator<Item = (usize, &mut [f64])> {
        let (mut rest, mut levels) = (&mut self.values[..], self.levels.iter().copied());
        let states = Levels::new(0..self.states);
        std::iter::from_fn(move || {
            let levels = levels.next().unwrap_or(states);
            Some((levels.first, rest.split_off_mut(..levels.count)?))
        })
    }
}

/// Writes the posterior of each state at one time of some pieces to its list.
fn write_shares(
    Placed { bundle, body, first }: &Placed,
    time: usize,
    [a, b]: [&View<f64>; 2],
    lists: &mut [&mut [f64]],
) {
    for lane in 0..if time > body.start { bundle.lanes } else { 0 } {
        let products = || a.row(lane).zip(b.row(lane)).map(|(a, b)| a * b);
        let (position, total) =
            (first + lane * body.len() + (time - 1 - body.start), products().sum::<f64>());
        lists
            .iter_mut()
            .zip(products())
            .for_each(|(list, product)| list[position] = product / total);
    }
}

impl<S: Scalar> Stage<'_, S> {
    fn posterior(&self, bundle: &Bundle, over: Over) -> Result<Marginals> {
        let (limits, states) = (&self.inference.limits, self.process.structure().states);
        let row = if over == Over::States { 16 * states } else { 40 };
        let (bytes, most_bytes) = (bundle.band.length as f64 * row as f64, limits.memory as f64);
        limits.allow_bytes(bytes)?;
        self.inference.allow([bundle].into_iter(), Keep::All)?;
        let blank = || Marginals {
            over,
            states,
            packing: self.packing(),
            values: Vec::with_capacity(if over == Over::States {
                bundle.band.length * states
            } else {
                0
            }),
            levels: Vec::new(),
            bytes,
            most_bytes,
        };
        let (ladder, allowance) = (&self.inference.ladder(), Allowance::ROUNDING);
        let vector = |engine: &Floored, job: &Job<f64>| {
            let (mut rows, store) = (blank(), &mut Store::default());
            let visit = &mut |t, levels, a: &View<_>, b: &View<_>| rows.push(t, levels, a, b);
            let smoothed =
                proofs::smooth(engine, job, store, None, Some(visit), (ladder, allowance))?;
            Ok(smoothed.map(|smoothed| ((rows, smoothed.noise), Proof::Backward)))
        };
        let exact = |stage: &Stage<S>, bundle: &Bundle| {
            let mut rows = blank();
            let visit = &mut |t, levels, a: &View<_>, b: &View<_>| rows.push(t, levels, a, b);
            stage.exact_smooth(bundle, &mut Store::default(), None, Some(visit), allowance)?;
            Ok((rows, 0.0))
        };
        let (mut rows, noise) =
            ladder.climb(|| self.fast(bundle), vector, || self.centred(bundle, exact))?;
        limits.allow_bytes(rows.bytes)?;
        for (_, row) in rows.rows() {
            // Dividing by the row's own total takes out the rounding that all its cells share.
            let total: f64 = row.iter().sum();
            if !(0.99..1.01).contains(&total) {
                return Err(self.out_of_range(&bundle.ends[0]));
            }
            // What is within the noise may be nothing but floors.
            row.iter_mut().for_each(|p| *p = if *p > noise { *p / total } else { 0.0 });
        }
        Ok(rows)
    }
}

impl<S: Scalar> Inference<'_, S> {
    fn posterior_in_pieces(&self, batch: &dyn Batch, end: &End) -> Result<Option<DMatrix<f64>>> {
        let (Some(engine), states) = (&self.for_pieces(), self.process.structure().states) else {
            return Ok(None);
        };
        self.limits.allow_bytes(end.time as f64 * (8 * states) as f64)?;
        let mut values = vec![0.0; end.time * states];
        let found = self.in_pieces(
            (batch, end),
            true,
            values.chunks_mut(end.time).collect(),
            &|stage, all, lists, joints| {
                for placed in all {
                    let pieces = placed.pieces(stage, stage.fast(&placed.bundle)?);
                    let visit = &mut |time, _, a: &View<f64>, b: &View<f64>| {
                        write_shares(placed, time, [a, b], lists)
                    };
                    let smoothed = batch
                        .plan()
                        .stores
                        .lend(|store| pieces.smooth(engine, store, (None, Some(visit)), joints));
                    let Some(Smoothed { noise, .. }) = smoothed else { return Ok(None) };
                    for list in &mut *lists {
                        let own =
                            &mut list[placed.first..][..placed.bundle.lanes * placed.body.len()];
                        own.iter_mut().for_each(|p| *p = if *p > noise { *p } else { 0.0 });
                    }
                }
                Ok(Some(()))
            },
        )?;
        found.iter().for_each(|_| self.rungs.insert(Rung::Vector(Proof::Backward)));
        Ok(found.map(|_| DMatrix::from_vec(end.time, states, values)))
    }

    #[inline(never)]
    pub(crate) fn state_posterior(&self, batch: &dyn Batch) -> Result<DMatrix<f64>> {
        if let Some(end) = batch.plan().only_long()
            && let Some(posterior) = self.posterior_in_pieces(batch, end)?
        {
            return Ok(posterior);
        }
        let rows = self
            .on_one((batch, Cover::Sum), |stage, bundle| stage.posterior(bundle, Over::States))?;
        let (values, states) =
            (rows.map_or(Vec::new(), |rows| rows.values), self.process.structure().states);
        let value = |t: usize, state: usize| values[values.len() - (t + 1) * states + state];
        Ok(DMatrix::from_fn(values.len() / states, states, value))
    }

    #[inline(never)]
    pub(crate) fn counter_posterior(&self, batch: &dyn Batch) -> Result<Vec<Vec<f64>>> {
        let mut rows = self.on_one((batch, Cover::Sum), |s, b| s.posterior(b, Over::Counters))?;
        let padded = |(first, row): (usize, &mut [f64])| {
            let count = row.iter().rposition(|&p| p > 0.0).map_or(0, |last| last + 1);
            std::iter::repeat_n(0.0, first).chain(row[..count].iter().copied()).collect()
        };
        let mut rows: Vec<_> = rows.iter_mut().flat_map(Marginals::rows).map(padded).collect();
        rows.reverse();
        Ok(rows)
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The probability of each state after each observation, with a row for each position.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn state_posterior(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<DMatrix<f64>> {
        self.inference().state_posterior(&self.batch(&[sequence], Detail::Narrow)?)
    }

    /// The probability of each counter after each observation, `[position][counter]`. Trailing zeros
    /// are left off each row.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn counter_posterior(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Vec<Vec<f64>>> {
        self.inference().counter_posterior(&self.batch(&[sequence], Detail::Accepted)?)
    }

    /// The two posteriors above as a [`Belief`] for each position, which has the counter's mean and its quantiles.
    ///
    /// # Errors
    /// [`Error::Impossible`](crate::Error::Impossible) if the sequence has no accepted run.
    pub fn smooth(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Vec<Belief>> {
        let counters = self.counter_posterior(sequence)?;
        let states = match self.process.structure().states {
            1 => DMatrix::repeat(counters.len(), 1, 1.0),
            _ => self.state_posterior(sequence)?,
        };
        let states = states.row_iter().map(|row| row.iter().copied().collect());
        Ok(states.zip(counters).map(|(states, counters)| Belief { states, counters }).collect())
    }
}
