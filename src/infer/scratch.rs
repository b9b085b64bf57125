//! Room for a vector pass over a few steps, which each thread keeps, so that such a pass need not be set up.

use std::cell::Cell;
use std::sync::OnceLock;

use super::densities::{Densities, distributions, put_readings};
use super::detail::{Detail, band};
use super::evidence::Seen;
use super::packing::Sources;
use super::stage::cached;
use crate::emission::Distributions;
use crate::model::Silent;
use crate::trellis::{
    Allowance, Backtrace, Band, Best, Bundle, End, Evidence, Floored, Grid, Job, Keep, Ladder,
    STRIP, Store, Tails, Weights, proofs,
};
use crate::{Emission, Evaluator, InstructionSet, Log, Process, Scalar, Scaled, Sequence};

/// Up to this many steps times states, setting up a pass would cost more than running it.
const BRIEF: usize = 1024;

thread_local! {
    static SPARE: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

pub(super) struct Scratch {
    /// Each observation has a code of its own.
    pub bundle: Bundle,
    pub evidence: Evidence<f64>,
    pub store: Store<f64>,
    /// A filter's next column and its next bound.
    pub column: Grid<f64>,
    pub bound: Option<Tails<f64>>,
    /// The evidence and the store under max-product.
    best: (Evidence<Log>, Store<Log>),
    symbols: Vec<usize>,
    densities: Densities,
}

impl Scratch {
    /// An emission may itself call the library, so the room is taken away while it is in use.
    #[inline]
    pub fn lend<R>(work: impl FnOnce(&mut Scratch) -> R) -> R {
        let mut scratch = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(Scratch::new);
        let result = work(&mut scratch);
        // A thread that is ending has no more use for it.
        let _ = SPARE.try_with(|spare| spare.set(Some(scratch)));
        result
    }

    fn new() -> Box<Self> {
        let (evidence, store, column, best, symbols, densities) = Default::default();
        Box::new(Scratch {
            bundle: Bundle::blank(Band::flat(0)),
            evidence,
            store,
            column,
            bound: None,
            best,
            symbols,
            densities,
        })
    }

    /// Takes the codes and the densities of some items that have no inputs. Gives `None` if any needs more care.
    /// If the emission is a law, `laws` keeps that of each reading for these sources.
    #[inline]
    pub fn read<E: Emission>(
        &mut self,
        (process, sources): (&Process<E>, Sources),
        laws: &OnceLock<Vec<Distributions>>,
        items: &[impl Clone + Into<Option<E::Observation>>],
        instructions: InstructionSet,
    ) -> Option<()> {
        let Scratch { bundle, symbols, densities, .. } = self;
        let (emission, has_densities) = (&process.emission, process.layout().has_densities());
        let by_law = match &process.rules.law {
            Some(readings) => Some((
                cached(laws, || distributions((process, sources), readings, &[], false)).ok()?,
                emission.law()?.reading,
            )),
            None => None,
        };
        bundle.codes.clear();
        symbols.clear();
        densities.logs.offsets.clear();
        if has_densities {
            densities.logs.reset(items.len(), sources.count());
        }
        let mut code = 0;
        for item in items {
            let Some(value) = item.clone().into() else {
                bundle.codes.push(0);
                continue;
            };
            code += 1;
            bundle.codes.push(code as u32);
            emission.admits(&value).then_some(())?;
            if !has_densities {
                symbols.push(E::symbol(&value)?);
                continue;
            }
            let (strips, place) = (&mut densities.logs.strips, (code - 1) % STRIP);
            if let Some((laws, reading)) = by_law {
                let numbers =
                    laws.iter().enumerate().map(|(at, own)| (reading(&value, at), own.row(0)));
                put_readings(strips, place, numbers);
            } else {
                for (state, strip) in strips.iter_mut().enumerate() {
                    strip[place] = emission.log_density(state, &value);
                }
            }
            if place + 1 == STRIP {
                densities.logs.add(instructions, STRIP);
            }
        }
        if has_densities {
            densities.logs.add(instructions, code % STRIP);
            densities.are_plain().then_some(())?;
        }
        Some(())
    }

    /// Makes the evidence of the vector pass, from what it has read and the emission's `table`.
    #[inline]
    pub fn weigh(
        &mut self,
        (process, sources): (&Silent, Sources),
        table: &[f64],
        instructions: InstructionSet,
    ) {
        let Scratch { symbols, densities, evidence, .. } = self;
        Seen { process, sources, symbols, densities }.fill_floats(evidence, table, instructions);
    }

    /// Makes the bundle that of a whole sequence, and gives its end.
    fn close(&mut self, process: &Silent) -> End {
        let bundle = &mut self.bundle;
        let end = End { time: bundle.codes.len(), lane: 0, id: 0, weight: 1.0 };
        (bundle.band, bundle.is_resumed) =
            (band(process, process.highest_start, end.time, Detail::Narrow), false);
        bundle.ends.clear();
        bundle.ends.push(end);
        end
    }

    /// The best run of the sequence that it has read and its log-probability, unless there is none or it may need centring.
    pub fn best_run(
        &mut self,
        (process, table): (&Silent, &[f64]),
        (engine, weights): (&Best, &Weights<Log>),
        ladder: &Ladder,
    ) -> Option<(Backtrace, f64)> {
        let (end, sources) = (self.close(process), Sources::new(process, None));
        let Scratch { bundle, symbols, densities, best: (evidence, store), .. } = self;
        if process.layout().has_densities() && densities.reach_deep() {
            return None;
        }
        Seen { process, sources, symbols, densities }.fill_cells(
            evidence,
            |at| Log::from_value(table[at]),
            Log::from_ln,
        );
        let job = &Job { weights, evidence, bundle, jumps: None };
        ladder.forward(engine, job, store, Keep::All, Allowance::BEST).ok()?;
        let ln =
            Some(store.totals[0].mass.ln() + job.offset(&end).ok()?).filter(|ln| ln.is_finite())?;
        Some((store.best_backtraces(engine, job).pop()?, ln))
    }

    /// The total of the sequence that it has read and the logarithm that this was divided by, if the vector pass proves it.
    pub(super) fn total(
        &mut self,
        process: &Silent,
        weights: &Weights<f64>,
        ladder: &Ladder,
    ) -> Option<(Scaled, f64)> {
        let end = self.close(process);
        let Scratch { bundle, evidence, store, .. } = self;
        let job = || Ok(Job { weights, evidence, bundle, jumps: None });
        let vector = |engine: &Floored, job: &Job<f64>| {
            let proof = proofs::forward(engine, job, store, Keep::None, ladder)?;
            Ok(proof.map(|proof| (Some(store.totals[0].value()), proof)))
        };
        ladder
            .climb(job, vector, || Ok(None))
            .ok()?
            .zip(bundle.offset(&evidence.offsets, &end).ok())
    }
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// What `work` gives once the scratch has read a sequence, if that is brief and plain.
    #[inline]
    pub(super) fn briefly<R>(
        &self,
        sequence: &(impl Sequence<E::Observation> + ?Sized),
        work: impl FnOnce(&mut Scratch) -> Option<R>,
    ) -> Option<R> {
        let (process, inference, items) = (self.process(), self.inference(), sequence.items());
        let is_bare = sequence.known().is_empty() && sequence.inputs().is_empty();
        let is_plain =
            process.inputs() == 0 && !process.rules.is_packed && inference.tuned().is_some();
        let is_brief = (1..=BRIEF)
            .contains(&items.len().saturating_mul(process.structure().states))
            && process.highest_start <= BRIEF;
        (is_bare && is_plain && is_brief).then_some(())?;
        Scratch::lend(|scratch| {
            let sources = Sources::new(process, None);
            scratch.read(
                (process, sources),
                &inference.lowered.laws,
                items,
                inference.instructions,
            )?;
            work(scratch)
        })
    }
}
