//! One shard's part of an E-step.

use num_traits::One;

use super::counts::Emitted;
use crate::infer::proofs::{self, FLOOR, Smoothed, rounded_up};
use crate::infer::stage::Stage;
use crate::infer::weights::table_of;
use crate::model::Layout;
use crate::scalar::arithmetic::Quad;
use crate::scalar::sum;
use crate::trellis::{Block, Bundle, Floored, Job, Keep, Store, Sums};
use crate::{Emission, Error, Log, Proof, Result, Scalar, Scaled, When};

/// The passes that a tally is made with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Passes {
    /// The quickest that are proved. Counts are then upper bounds, within the tally's `noise`.
    Ladder,
    /// Those in the scalar's own arithmetic.
    Exact,
    /// Max-product. A count is positive just where some accepted run uses the parameter.
    Support,
}

pub(super) struct Tally<S> {
    /// Of `initial` and the transitions.
    pub chain: Vec<S>,
    /// Of the emission table, by index in the layout.
    pub table: Vec<(usize, S)>,
    pub emitted: Vec<Emitted>,
    pub log_joint: f64,
    /// The most by which any count is too high.
    pub noise: f64,
}

/// The bundles whose backward passes went into one set of sums.
struct Batch<'b, C> {
    sums: Sums<C>,
    passes: Vec<(&'b Bundle, Smoothed)>,
}

impl<C: Scalar> Batch<'_, C> {
    fn new(job: &Job<C>, floor: C) -> Self {
        Batch { sums: Sums::new(job, floor), passes: Vec::new() }
    }
}

impl<S: Scalar> Tally<S> {
    pub fn new<E: Emission>(
        stage: &Stage<E, S>,
        bundles: &[Bundle],
        store: &mut Store<f64>,
        passes: Passes,
    ) -> Result<Self> {
        let layout = stage.evaluator.machine.layout;
        let mut tally = Tally {
            chain: vec![S::zero(); layout.chain()],
            table: Vec::new(),
            emitted: vec![Emitted::NOTHING; layout.states],
            log_joint: 0.0,
            noise: 0.0,
        };
        match passes {
            Passes::Ladder => {
                let unproved = tally.add_proved(stage, bundles, store)?;
                tally.add_exact(stage, unproved)?;
            }
            Passes::Exact => tally.add_exact(stage, bundles)?,
            Passes::Support => tally.add_support(stage, bundles)?,
        }
        Ok(tally)
    }

    /// Counts the bundles that a vector pass is proved on, and returns the others.
    fn add_proved<'b, E: Emission>(
        &mut self,
        stage: &Stage<E, S>,
        bundles: &'b [Bundle],
        store: &mut Store<f64>,
    ) -> Result<Vec<&'b Bundle>> {
        let (mut pending, mut unproved) = (Vec::from_iter(bundles), Vec::new());
        // Bundles with no tilt share their sums. One that is not proved spoils them, so the others then
        // run once more without it.
        while !pending.is_empty() {
            let (mut shared, failed_before) = (None, unproved.len());
            for bundle in std::mem::take(&mut pending) {
                let vector = |engine: &Floored, job: &Job<f64>| {
                    let mut own = (job.weights.tilt < 1.0).then(|| Batch::new(job, FLOOR));
                    let batch = match &mut own {
                        Some(own) => own,
                        None => shared.get_or_insert_with(|| Batch::new(job, FLOOR)),
                    };
                    let (sums, limits) = (Some(&mut batch.sums), &stage.evaluator.limits);
                    let Some(pass) = proofs::smooth(engine, job, store, sums, None, limits)? else {
                        return Ok(None);
                    };
                    batch.passes.push((bundle, pass));
                    if let Some(mut own) = own {
                        job.weights.apply_tilt(job.weights.tilt, &mut own.sums.transitions);
                        self.add_vector_batch(stage, &own);
                    }
                    Ok(Some((true, Proof::Backward)))
                };
                let is_proved = stage.ladder(bundle, vector, || Ok(false))?;
                unproved.extend((!is_proved).then_some(bundle));
            }
            match shared {
                Some(batch) if unproved.len() == failed_before => {
                    self.add_vector_batch(stage, &batch)
                }
                Some(batch) => pending.extend(batch.passes.iter().map(|&(bundle, _)| bundle)),
                None => {}
            }
        }
        Ok(unproved)
    }

    fn add_vector_batch<E: Emission>(&mut self, stage: &Stage<E, S>, batch: &Batch<f64>) {
        let machine = stage.evaluator.machine;
        let mut noise = 0.0;
        for (bundle, pass) in &batch.passes {
            noise += pass.noise;
            self.noise += pass.noise * bundle.band.length.max(1) as f64;
            self.log_joint += pass.log_joint;
        }
        let bound =
            |count: f64, index| S::from_value(rounded_up(count, machine.value(index) > 0.0));
        let job = stage.fast(batch.passes[0].0);
        let uses = |index: usize, sum: f64| bound(machine.value(index) * sum, index);
        self.add_sums(stage, &job, &batch.sums, uses, |index, visits| bound(*visits, index));
        // A visit within the noise may be nothing but floors, in a state that cannot emit the value.
        self.add_emitted(stage, &batch.sums, |&visits| if visits > noise { visits } else { 0.0 });
    }

    fn add_exact<'b, E: Emission>(
        &mut self,
        stage: &Stage<E, S>,
        bundles: impl IntoIterator<Item = &'b Bundle>,
    ) -> Result<()> {
        let (mut shared, store) = (None, &mut Store::default());
        for given in bundles {
            stage.centred(given, |centred, bundle| {
                // A centred bundle has codes of its own, so it cannot share the sums.
                let (job, mut own) = (centred.exact(bundle), None);
                let slot = if std::ptr::eq(bundle, given) { &mut shared } else { &mut own };
                let sums = slot.get_or_insert_with(|| (given, Sums::new(&job, S::zero())));
                self.log_joint += centred.exact_smooth(bundle, store, Some(&mut sums.1), None)?;
                own.map_or(Ok(()), |(_, sums)| self.add_exact_sums(centred, &job, &sums))
            })?;
        }
        shared.map_or(Ok(()), |(bundle, sums)| {
            self.add_exact_sums(stage, &stage.exact(bundle), &sums)
        })
    }

    fn add_exact_sums<E: Emission>(
        &mut self,
        stage: &Stage<E, S>,
        job: &Job<S>,
        sums: &Sums<S>,
    ) -> Result<()> {
        if sums.visits.iter().flat_map(|quad| &quad.0).any(S::is_lost) {
            return Err(Error::Underflow { sequence: None });
        }
        let uses = |index: usize, sum: S| stage.evaluator.parameter(index).times(&sum);
        self.add_sums(stage, job, sums, uses, |_, visits| visits.clone());
        self.add_emitted(stage, sums, S::clone);
        Ok(())
    }

    fn add_support<E: Emission>(&mut self, stage: &Stage<E, S>, bundles: &[Bundle]) -> Result<()> {
        let (evaluator, first) = (stage.evaluator, stage.support(&bundles[0]));
        let (engine, mut store) = (evaluator.max_product(), Store::default());
        let mut sums = Sums::new(&first, Log::from_value(0.0));
        for job in bundles.iter().map(|bundle| stage.support(bundle)) {
            store.forward(&engine, &job, Keep::All, &evaluator.limits)?;
            let seeds = vec![Log::one(); job.bundle.ends.len()];
            store.backward(&engine, &job, &seeds, Some(&mut sums), None);
        }
        let flag = |sum: Log| if sum.ln().is_finite() { S::one() } else { S::zero() };
        let uses = |index: usize, sum: Log| flag(evaluator.log_parameter(index) * sum);
        self.add_sums(stage, &first, &sums, uses, |_, visits| flag(*visits));
        for (state, emitted) in self.emitted.iter_mut().enumerate() {
            if visits(evaluator.machine.layout, &sums, state).any(|sum| sum.ln().is_finite()) {
                emitted.weight = Scaled::one();
            }
        }
        Ok(())
    }

    /// Adds the counts of the parameters. `uses` gives that of a start or a step from its index and its
    /// sum, and `emits` that of an entry of the emission table.
    fn add_sums<E: Emission, C: Scalar>(
        &mut self,
        stage: &Stage<E, S>,
        job: &Job<C>,
        sums: &Sums<C>,
        uses: impl Fn(usize, C) -> S,
        emits: impl Fn(usize, &C) -> S,
    ) {
        let (layout, weights) = (stage.evaluator.machine.layout, job.weights);
        let moves =
            weights.blocks.iter().enumerate().flat_map(|(block, Block { zone, change })| {
                let moves = stage.evaluator.machine.moves(zone.start, *change);
                moves.map(move |step| (block, When::at(zone.start), step))
            });
        let mut count = |index: usize, sum: C| {
            self.chain[index] = self.chain[index].clone() + uses(index, sum);
        };
        (0..layout.states).for_each(|state| count(state, Quad::cell(&sums.start, state).clone()));
        for label in 0..layout.labels.max(1) {
            for (block, when, step) in moves.clone() {
                for from in 0..layout.states {
                    let row = |table: usize| weights.row(&sums.transitions, table, block, from);
                    let tables = [Some(0), (layout.labels > 0).then(|| table_of(label))];
                    for to in 0..layout.states {
                        let sums = tables.iter().flatten().map(|&t| Quad::cell(row(t), to).clone());
                        count(layout.transition(from, when, label, step, to), sum(sums));
                    }
                }
            }
        }
        for state in (0..layout.states).filter(|_| layout.symbols > 0) {
            for (code, visits) in (1..).zip(visits(layout, sums, state)) {
                let index = layout.emission(state, stage.symbol(code));
                self.table.push((index, emits(index, visits)));
            }
        }
    }

    /// Adds what each state emitted, if the emission has densities. `weight` is that of a visit.
    fn add_emitted<E: Emission, C: Scalar>(
        &mut self,
        stage: &Stage<E, S>,
        sums: &Sums<C>,
        weight: impl Fn(&C) -> C + Copy,
    ) {
        let machine = stage.evaluator.machine;
        for state in (0..machine.layout.states).filter(|_| machine.layout.has_densities()) {
            let weights = visits(machine.layout, sums, state).map(weight);
            self.emitted[state].merge::<E>(&Emitted::new(&machine.emission, stage.values, weights));
        }
    }
}

/// A state's visits at each code from 1 on.
fn visits<C: Scalar>(
    layout: Layout,
    sums: &Sums<C>,
    state: usize,
) -> impl Iterator<Item = &C> + Clone {
    let rows = sums.visits.chunks(layout.states.div_ceil(crate::scalar::arithmetic::WIDTH));
    rows.skip(1).map(move |row| Quad::cell(row, state))
}
