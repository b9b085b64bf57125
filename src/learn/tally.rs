//! One shard's part of an E-step.

use std::borrow::Cow;

use num_traits::{One, Zero};

use super::emitted::Emitted;
use crate::formula::Slopes;
use crate::infer::cutting::Placed;
use crate::infer::lower::Use;
use crate::infer::stage::Stage;
use crate::trellis::proofs::{self, Smoothed};
use crate::trellis::{
    Allowance, Bundle, FLOOR, Floored, Job, Joints, Keep, Proof, Store, Sums, Visits, rounded_up,
};
use crate::{Error, Log, Result, Scalar, Scaled};

/// Moving windows of under this many levels are all taken as costing the same.
const CHEAP: usize = 400;
/// The emitters that are summarised at a go.
const TOGETHER: usize = 8;

/// The passes that a tally is made with.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passes {
    /// The quickest that are proved, on windows that leave out no more than this.
    Ladder(Allowance),
    /// Those in the scalar's own arithmetic, on the whole band.
    Exact,
    /// Max-product, on the whole band. A count is positive just where some accepted run uses the parameter.
    Support,
    /// The same with all high levels taken as one. A count is zero only where no accepted run uses the parameter.
    RoughSupport,
}

/// The most by which any count is off.
#[derive(Clone, Copy, Default)]
pub(crate) struct Doubt {
    /// Too high, by the floors. No count that may be positive is under this and zero.
    pub noise: f64,
    /// Either way, by what windows left out.
    pub left_out: f64,
}

pub(super) struct Tally<S> {
    /// Of the dynamics' parameters.
    pub chain: Vec<S>,
    /// Of the emission table, by index in the layout.
    pub table: Vec<(usize, S)>,
    pub emitted: Vec<Emitted>,
    pub slopes: Slopes,
    pub levels: usize,
    pub log_joint: f64,
    pub doubt: Doubt,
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
    pub fn new(
        stage: &Stage<S>,
        bundles: &[Bundle],
        store: &mut Store<f64>,
        passes: Passes,
    ) -> Result<Self> {
        let mut tally = Self::zero(stage);
        match passes {
            Passes::Ladder(allowance) => {
                let unproved = tally.add_proved(stage, bundles, store, allowance)?;
                tally.add_exact(stage, &unproved, allowance)?;
            }
            Passes::Exact => tally.add_exact(stage, &Vec::from_iter(bundles), Allowance::NONE)?,
            Passes::Support | Passes::RoughSupport => tally.add_support(stage, bundles, passes)?,
        }
        stage.jumps.iter().for_each(|jumps| tally.levels = jumps.widest.get().max(CHEAP));
        Ok(tally)
    }

    /// That of the bodies of some pieces, if the vector pass is proved on them.
    pub fn of_pieces(
        (stage, engine): (&Stage<S>, &Floored),
        all: &[Placed],
        store: &mut Store<f64>,
        joints: &mut Joints,
    ) -> Result<Option<Self>> {
        let (mut tally, mut batch) =
            (Self::zero(stage), Batch::new(&stage.fast(&all[0].bundle)?, FLOOR));
        for placed in all {
            let pieces = placed.pieces(stage, stage.fast(&placed.bundle)?);
            let Some(pass) = pieces.smooth(engine, store, (Some(&mut batch.sums), None), joints)
            else {
                return Ok(None);
            };
            batch.passes.push((&placed.bundle, pass));
        }
        tally.add_vector_batch(stage, &batch).map(|()| Some(tally))
    }

    fn zero(stage: &Stage<S>) -> Self {
        let layout = stage.process.layout();
        Tally {
            chain: vec![S::zero(); layout.chain_len()],
            table: Vec::new(),
            emitted: vec![Emitted::NOTHING; layout.emitters],
            slopes: Slopes::zero(stage.process.named.len()),
            levels: stage.packing().map_or(0, |packing| packing.levels),
            log_joint: 0.0,
            doubt: Doubt::default(),
        }
    }

    /// Counts the bundles that a vector pass is proved on, and returns the others.
    fn add_proved<'b>(
        &mut self,
        stage: &Stage<S>,
        bundles: &'b [Bundle],
        store: &mut Store<f64>,
        allowance: Allowance,
    ) -> Result<Vec<&'b Bundle>> {
        let ladder = &stage.inference.ladder();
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
                    let (sums, policy) = (Some(&mut batch.sums), (ladder, allowance));
                    let Some(pass) = proofs::smooth(engine, job, store, sums, None, policy)? else {
                        return Ok(None);
                    };
                    batch.passes.push((bundle, pass));
                    if let Some(mut own) = own {
                        job.apply_tilt(job.weights.tilt, &mut own.sums.edges);
                        self.add_vector_batch(stage, &own)?;
                    }
                    Ok(Some((true, Proof::Backward)))
                };
                let is_proved = ladder.climb(|| stage.fast(bundle), vector, || Ok(false))?;
                unproved.extend((!is_proved).then_some(bundle));
            }
            match shared {
                Some(batch) if unproved.len() == failed_before && !batch.passes.is_empty() => {
                    self.add_vector_batch(stage, &batch)?
                }
                Some(batch) => pending.extend(batch.passes.iter().map(|&(bundle, _)| bundle)),
                None => {}
            }
        }
        Ok(unproved)
    }

    fn add_vector_batch(&mut self, stage: &Stage<S>, batch: &Batch<f64>) -> Result<()> {
        let mut noise = 0.0;
        for (bundle, pass) in &batch.passes {
            noise += pass.noise;
            self.doubt.noise += pass.noise * (bundle.band.length + 2) as f64;
            self.doubt.left_out += pass.left_out * (bundle.band.length + 2) as f64;
            self.log_joint += pass.log_joint;
        }
        let bound = |count: f64, is_used: bool| S::from_value(rounded_up(count, is_used));
        let count = |weight: &Scaled, sum: &f64| {
            bound((*weight * sum.to_scaled()).value(), !weight.is_zero())
        };
        self.add_uses(stage.scaled_uses()?, &batch.sums, count);
        stage.add_slopes(&mut self.slopes, stage.fast(batch.passes[0].0)?.weights, &batch.sums)?;
        // A visit within the noise may be nothing but floors, in a state that cannot emit the value.
        let weight = |visits: f64| if visits > noise { visits } else { 0.0 };
        self.add_visits(
            stage,
            &batch.sums,
            |index, visits| bound(visits, stage.process.value(index) > 0.0),
            weight,
        )
    }

    fn add_exact(
        &mut self,
        stage: &Stage<S>,
        bundles: &[&Bundle],
        allowance: Allowance,
    ) -> Result<()> {
        let (mut shared, store) = (None, &mut Store::default());
        for &given in bundles {
            stage.centred(given, |centred, bundle| {
                // A centred bundle has codes of its own, so it cannot share the sums.
                let (job, mut own) = (centred.exact(bundle)?, None);
                let slot = if std::ptr::eq(bundle, given) { &mut shared } else { &mut own };
                let sums = slot.get_or_insert_with(|| Sums::new(&job, S::zero()));
                self.log_joint +=
                    centred.exact_smooth(bundle, store, Some(sums), None, allowance)?;
                if store.left_out.is_finite() {
                    let weight: f64 = bundle.ends.iter().map(|end| end.weight).sum();
                    let steps = weight * (bundle.band.length + 2) as f64;
                    self.doubt.left_out += (store.left_out + steps.ln()).exp();
                    self.doubt.noise += FLOOR * steps.max(1.0);
                }
                own.map_or(Ok(()), |sums| self.add_exact_sums(centred, &sums))
            })?;
        }
        shared.map_or(Ok(()), |sums| self.add_exact_sums(stage, &sums))
    }

    fn add_exact_sums(&mut self, stage: &Stage<S>, sums: &Sums<S>) -> Result<()> {
        if sums.visits.cells().any(|(.., visits)| visits.is_lost()) {
            return Err(Error::Underflow { sequence: None });
        }
        // Runs that a window left out may be the only ones to use a parameter.
        let may_miss = self.doubt.noise > 0.0;
        let bound = |count: S, is_used: bool| {
            if may_miss && is_used && count.is_zero() { S::from_value(FLOOR) } else { count }
        };
        let count = |weight: &S, sum: &S| bound(weight.times(sum), !weight.is_zero());
        self.add_uses(stage.exact_uses()?, sums, count);
        stage.add_slopes(&mut self.slopes, stage.exact_weights()?, sums)?;
        let count = |index, visits| bound(visits, stage.process.value(index) > 0.0);
        self.add_visits(stage, sums, count, |visits| visits)
    }

    fn add_support(&mut self, stage: &Stage<S>, bundles: &[Bundle], passes: Passes) -> Result<()> {
        let (engine, mut store) = (stage.inference.max_product(), Store::default());
        let mut sums = Sums::new(&stage.support(&bundles[0])?, Log::zero());
        for bundle in bundles {
            let job = stage.support(bundle)?;
            let blurred = job.blurred().filter(|_| passes == Passes::RoughSupport);
            let job = Job { bundle: blurred.as_ref().unwrap_or(bundle), ..job };
            store.forward(&engine, &job, Keep::All, &stage.inference.limits)?;
            store.backward(
                &engine,
                &job,
                &vec![Log::one(); bundle.ends.len()],
                Some(&mut sums),
                None,
            );
        }
        let flag = |is_used: bool| if is_used { S::one() } else { S::zero() };
        self.add_uses(stage.scaled_uses()?, &sums, |weight, sum| {
            flag(!weight.is_zero() && !sum.is_zero())
        });
        self.add_visits(
            stage,
            &sums,
            |_, visits| flag(!visits.is_zero()),
            |visits| if visits.is_zero() { visits } else { Log::one() },
        )
    }

    /// Adds the counts of the dynamics' parameters. `count` gives that of a use from its weight and its sum.
    fn add_uses<W, C: Scalar>(
        &mut self,
        uses: &[Use<W>],
        sums: &Sums<C>,
        count: impl Fn(&W, &C) -> S,
    ) {
        for Use { index, edge, weight } in uses {
            self.chain[*index] = self.chain[*index].clone() + count(weight, sums.edges.get(*edge));
        }
    }

    /// Adds what each emitter emitted. From its visits at a code, `count` gives the count of an entry of the
    /// emission's table, and `weight` the weight of an observation that has a density.
    fn add_visits<C: Scalar>(
        &mut self,
        stage: &Stage<S>,
        sums: &Sums<C>,
        count: impl Fn(usize, C) -> S,
        weight: impl Fn(C) -> C + Copy,
    ) -> Result<()> {
        let (process, layout, codes) =
            (stage.process, stage.process.layout(), 1..=stage.observations.len());
        let emitters = match stage.packing() {
            Some(packing) => packing.configurations().map(|at| process.rules.emitter(at)).collect(),
            None => Cow::from(&process.rules.emitters),
        };
        if stage.jumps.is_some() {
            for Visits { state, all, .. } in &sums.landings.seen {
                let weight = all.to_scaled();
                self.emitted[emitters[*state]].merge(
                    &Emitted { weight, ..Emitted::NOTHING },
                    stage.process.emission.blender(),
                );
            }
            return Ok(());
        }
        if process.rules.law.is_some() {
            let mut totals = vec![C::zero(); emitters.len()];
            for (zone, totals) in totals.chunks_exact_mut(stage.cells()).enumerate() {
                for row in
                    codes.clone().map(|code| sums.visits.row(zone * (codes.end() + 1) + code))
                {
                    totals
                        .iter_mut()
                        .zip(row)
                        .for_each(|(total, own)| *total = total.clone() + weight(own.clone()));
                }
            }
            for (&emitter, total) in emitters.iter().zip(totals) {
                self.emitted[emitter].merge(
                    &Emitted { weight: total.to_scaled(), ..Emitted::NOTHING },
                    stage.process.emission.blender(),
                );
            }
            return Ok(());
        }
        let visits = |at: usize| {
            let first = at / stage.cells() * (codes.end() + 1) + 1;
            sums.visits.of_state(at % stage.cells(), first..first + codes.end()).cloned()
        };
        if layout.has_densities() {
            for (first, some) in (0..).step_by(TOGETHER).zip(emitters.chunks(TOGETHER)) {
                let weights = (first..)
                    .zip(some)
                    .map(|(at, &emitter)| (emitter, visits(at).map(weight).collect()));
                for (&emitter, own) in
                    some.iter().zip(Emitted::of(process, stage.observations, weights.collect())?)
                {
                    self.emitted[emitter].merge(&own, process.emission.blender());
                }
            }
        } else if layout.symbols > 0 {
            for (at, &emitter) in emitters.iter().enumerate() {
                let indices = stage.symbols.iter().map(|&symbol| layout.emission(emitter, symbol));
                self.table.extend(
                    indices.zip(visits(at)).map(|(index, visits)| (index, count(index, visits))),
                );
            }
        }
        Ok(())
    }
}
