//! The whole forward and backward tables, cell by cell and in the scalar's own arithmetic.

use super::Evaluator;
use super::stage::Stage;
use super::weights::Detail;
use crate::scalar::arithmetic::{Plain, Quad};
use crate::scalar::sum;
use crate::trellis::{Block, Bundle, Keep, Store, Weights};
use crate::{Emission, Error, Move, Result, Scalar, Sequence};

/// A number for each time from 0 to the sequence's length, each state and each counter that can be
/// reached by then.
///
/// Time `t` is after `t` observations. An HMM has the one counter 0; its time 0 holds `initial`, and
/// its first step only emits.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<S> {
    states: usize,
    /// `[time][counter][state]`.
    columns: Vec<Vec<S>>,
}

impl<S: Scalar> Table<S> {
    /// The last time: the number of observations.
    pub fn steps(&self) -> usize {
        self.columns.len() - 1
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.states
    }

    /// The number of counters, from 0 on, that can be reached at a time.
    pub fn levels(&self, time: usize) -> usize {
        self.columns.get(time).map_or(0, |column| column.len() / self.states)
    }

    /// One cell; zero outside the table.
    pub fn get(&self, time: usize, state: usize, counter: usize) -> S {
        if state < self.states && counter < self.levels(time) {
            self.columns[time][counter * self.states + state].clone()
        } else {
            S::zero()
        }
    }

    /// The sum of all cells of a time.
    pub fn total(&self, time: usize) -> S {
        sum(self.columns.get(time).into_iter().flatten().cloned())
    }

    fn combine(mut self, other: &Self, cell: impl Fn(&S, &S) -> S) -> Self {
        for (mine, other) in self.columns.iter_mut().flatten().zip(other.columns.iter().flatten()) {
            *mine = cell(mine, other);
        }
        self
    }

    fn checked(self) -> Result<Self> {
        if self.columns.iter().flatten().any(S::is_lost) {
            return Err(Error::Underflow { sequence: Some(0) });
        }
        Ok(self)
    }
}

/// The posterior probability of each single step.
#[derive(Clone, Debug)]
pub struct Xi<S> {
    passes: Passes<S>,
    weights: Weights<S>,
}

impl<S: Scalar> Xi<S> {
    /// The probability that step `time`, counting from 1, left state `from` at `counter`, made the
    /// move `step` and arrived in state `to`. Zero outside the table. A move up that the capacity
    /// blocked counts as staying.
    pub fn get(&self, time: usize, from: usize, counter: usize, step: Move, to: usize) -> S {
        let Xi { passes: Passes { forward, backward, evidence, tables, mass, .. }, weights } = self;
        let is_it = |block: &Block| block.zone.contains(&counter) && block.change == step.change();
        match (weights.blocks.iter().position(is_it), step.apply(counter)) {
            // The forward cell is zero outside the table, and where what is known rules it out.
            (Some(block), Some(after))
                if time > 0 && from < weights.states && !forward.get(time, to, after).is_zero() =>
            {
                let row = weights.row(&weights.forward, tables[time - 1], block, from);
                // With the quotient first, no partial product is smaller than the result.
                let future = backward.get(time, to, after) / mass.clone();
                let product = (future.times(&evidence[time - 1][to]))
                    .times(Quad::cell(row, to))
                    .times(&forward.get(time - 1, from, counter));
                if product.is_lost() { S::zero() } else { product }
            }
            _ => S::zero(),
        }
    }
}

/// What the passes are run for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Their own cells.
    Tables,
    /// Their products over the total, which must not be zero.
    Posterior,
}

/// Both passes over one sequence, on evidence that is divided by `exp(offsets)`.
#[derive(Clone, Debug)]
struct Passes<S> {
    forward: Table<S>,
    backward: Table<S>,
    mass: S,
    /// `[time - 1][state]`.
    evidence: Vec<Vec<S>>,
    offsets: Vec<f64>,
    tables: Vec<usize>,
}

impl<S: Scalar> Passes<S> {
    /// The forward table of the evidence itself.
    fn forward(mut self) -> Table<S> {
        restore(self.forward.columns.iter_mut().skip(1).zip(self.offsets));
        self.forward
    }

    /// The backward table of the evidence itself.
    fn backward(mut self) -> Table<S> {
        restore(self.backward.columns.iter_mut().zip(self.offsets).rev());
        self.backward
    }
}

/// Multiplies each column by the exponential of the offsets so far.
fn restore<'a, S: Scalar>(columns: impl Iterator<Item = (&'a mut Vec<S>, f64)>) {
    let mut so_far = 0.0;
    for (column, offset) in columns {
        so_far += offset;
        let factor = S::from_ln(so_far);
        column.iter_mut().for_each(|cell| *cell = cell.times(&factor));
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    fn passes(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        purpose: Purpose,
    ) -> Result<Passes<S>> {
        let states = self.machine.layout.states;
        let table = |columns: Vec<Vec<S>>| Table { states, columns };
        let cells = |column: &[Quad<S>]| {
            let rows = column.chunks(self.exact_weights().quads());
            rows.flat_map(|row| (0..states).map(|q| Quad::cell(row, q).clone())).collect::<Vec<S>>()
        };
        let run = |stage: &Stage<E, S>, bundle: &Bundle| {
            let (job, engine, mut store) = (stage.exact(bundle), Plain::<S>::NEW, Store::default());
            match purpose {
                Purpose::Tables => stage.exact_forward(bundle, &mut store, Keep::All)?,
                Purpose::Posterior => stage.exact_trellis(bundle, &mut store)?,
            }
            let mass = store.totals[0].mass.clone();
            let mut columns = Vec::new();
            let mut visit = |_, a: &[_], b: &[_]| columns.push((cells(a), cells(b)));
            store.backward(&engine, &job, &[S::one()], None, Some(&mut visit));
            let (forward, backward) = columns.into_iter().rev().unzip();
            let (codes, quads) = (bundle.codes.iter().map(|&code| code as usize), job.level());
            Ok(Passes {
                forward: table(forward),
                backward: table(backward),
                mass,
                evidence: codes
                    .clone()
                    .map(|c| cells(&job.evidence.rows[c * quads..][..quads]))
                    .collect(),
                offsets: codes.filter_map(|code| job.evidence.offsets.get(code).copied()).collect(),
                tables: (1..=bundle.band.length).map(|time| job.table(time)).collect(),
            })
        };
        let passes = self.on_one(sequence, Detail::All, |stage, bundle| {
            self.limits.allow_bytes(4.0 * bundle.band.area() * (states * size_of::<S>()) as f64)?;
            // A cell is compared with no other, and centring would cost the large ones their digits.
            if purpose == Purpose::Tables { run(stage, bundle) } else { stage.centred(bundle, run) }
        })?;
        Ok(passes.unwrap_or_else(|| Passes {
            forward: table(vec![cells(&self.exact_weights().start)]),
            backward: table(vec![vec![S::one(); states]]),
            mass: S::one(),
            evidence: Vec::new(),
            offsets: Vec::new(),
            tables: Vec::new(),
        }))
    }

    fn blank_passes(&self, length: usize) -> Result<Passes<S>> {
        self.limits.allow_bytes(length as f64 * 128.0)?;
        self.passes(&vec![None::<E::Observation>; length], Purpose::Tables)
    }

    /// `a`, the probability of the observations so far and a configuration: the paper's preliminary
    /// alpha.
    pub fn forward(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Table<S>> {
        self.passes(sequence, Purpose::Tables)?.forward().checked()
    }

    /// `b`, the probability of the remaining observations and of acceptance, given a configuration.
    pub fn backward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        self.passes(sequence, Purpose::Tables)?.backward().checked()
    }

    /// `h`, the probability of acceptance after `length` steps in all, given a configuration: the
    /// paper's preliminary beta.
    pub fn acceptance_table(&self, length: usize) -> Result<Table<S>> {
        self.blank_passes(length)?.backward().checked()
    }

    /// `a h / Z`, the forward table among accepted runs: the paper's normalised alpha.
    ///
    /// # Errors
    /// [`Error::NothingAccepted`] if `Z` is 0.
    pub fn normalised_forward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        let length = sequence.items().len();
        let (forward, blank) = (self.forward(sequence)?, self.blank_passes(length)?);
        if blank.mass.is_zero() {
            return Err(Error::NothingAccepted { length });
        }
        forward
            .combine(&blank.backward, |a, h| a.times(&(h.clone() / blank.mass.clone())))
            .checked()
    }

    /// `b / h`, the backward table among accepted runs, and 0 where `h` is 0: the paper's normalised
    /// beta.
    pub fn normalised_backward(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
    ) -> Result<Table<S>> {
        let acceptance = self.acceptance_table(sequence.items().len())?;
        let quotient = |b: &S, h: &S| if h.is_zero() { S::zero() } else { b.clone() / h.clone() };
        self.backward(sequence)?.combine(&acceptance, quotient).checked()
    }

    /// The posterior probability of each configuration.
    ///
    /// # Errors
    /// [`Error::Impossible`] if the sequence has no accepted run.
    pub fn gamma(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Table<S>> {
        let Passes { forward, backward, mass, .. } = self.passes(sequence, Purpose::Posterior)?;
        forward.combine(&backward, |a, b| a.times(&(b.clone() / mass.clone()))).checked()
    }

    /// The posterior probability of each step.
    ///
    /// # Errors
    /// [`Error::Impossible`] if the sequence has no accepted run.
    pub fn xi(&self, sequence: &(impl Sequence<E::Observation> + ?Sized)) -> Result<Xi<S>> {
        let mut passes = self.passes(sequence, Purpose::Posterior)?;
        (passes.forward, passes.backward) = (passes.forward.checked()?, passes.backward.checked()?);
        Ok(Xi { passes, weights: self.exact_weights().clone() })
    }
}
