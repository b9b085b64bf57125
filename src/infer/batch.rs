//! Sequences as the queries take them: grouped, and coded when a thread comes to them.

use std::borrow::Cow;
use std::ops::Range;

use super::check::check_stateless;
use super::coder::Rows;
use super::detail::{Detail, band};
use super::inputs::Inputs;
use super::observations::Observations;
use super::plan::{Part, Plan};
use super::source::{Outline, Outlines};
use crate::model::Silent;
use crate::trellis::{Bundle, End};
use crate::{Result, parallel};

/// All of a shard but its observations.
#[derive(Clone, Debug, Default)]
pub(crate) struct Codes {
    /// Empty unless the dynamics takes inputs.
    pub inputs: Inputs,
    pub bundles: Vec<Bundle>,
}

/// The bundles that one thread runs at a go.
pub(crate) struct Shard<'a> {
    /// That of each code from 1 on. One that has a key is there once.
    pub observations: Box<dyn Observations + 'a>,
    pub codes: Cow<'a, Codes>,
}

/// Gives codes to the observations of some sequences.
pub(crate) trait Coding<'a> {
    /// Writes the code at each of some positions of a sequence to every `lanes`th of `codes`.
    fn code(&mut self, id: usize, positions: Range<usize>, codes: &mut [u32], lanes: usize);
    fn finish(self: Box<Self>) -> Box<dyn Observations + 'a>;
}

pub(crate) trait Batch: Sync {
    fn plan(&self) -> &Plan;
    /// That of one of the plan's parts.
    fn shard(&self, part: usize) -> Result<Shard<'_>>;
    /// For about this many steps.
    fn coding(&self, steps: usize) -> Box<dyn Coding<'_> + '_>;
}

/// Writes the codes of an end, given the lanes, and gives what else its sequence has.
type Code<'c, 'o> = dyn FnMut(&End, &mut [u32], usize) -> Option<Outline<'o>> + 'c;

impl Codes {
    /// Those of a part.
    pub fn new((process, detail): (&Silent, Detail), part: &Part, code: &mut Code) -> Result<Self> {
        let (mut rows, mut bundles) = (Rows::default(), Vec::with_capacity(part.bundles.len()));
        for uncoded @ Bundle { band, lanes, ends, .. } in &part.bundles {
            let mut bundle = Bundle { codes: vec![0; band.length * lanes], ..uncoded.clone() };
            for end in ends.iter().rev() {
                if let Some(Outline { known, inputs, .. }) =
                    code(end, bundle.codes.get_mut(end.lane..).unwrap_or_default(), *lanes)
                {
                    rows.annotate(
                        process,
                        &mut bundle,
                        (end.id, end.lane),
                        (known, inputs),
                        detail,
                    )?;
                }
            }
            bundle.masks.sort_by_key(|mask| mask.time);
            bundles.push(bundle);
        }
        Ok(Codes { inputs: rows.inputs, bundles })
    }
}

impl dyn Batch + '_ {
    /// What `whole` gives for each shard, or else `in_pieces` for each of its ends, all in one list.
    pub fn map<R: Send>(
        &self,
        in_pieces: &(dyn Fn(&End) -> Result<Option<Vec<R>>> + Sync),
        whole: &(dyn Fn(&Shard) -> Result<Vec<R>> + Sync),
    ) -> Result<Vec<R>> {
        let parts = &self.plan().parts;
        let by_part = parallel::try_map(parts.len(), &|at| {
            if parts[at].is_long {
                let ends: Vec<&End> =
                    parts[at].bundles.iter().flat_map(|bundle| &bundle.ends).collect();
                let cut = parallel::try_map(ends.len(), &|at| in_pieces(ends[at]))?;
                if let Some(all) = cut.into_iter().collect::<Option<Vec<Vec<R>>>>() {
                    return Ok(joined(all));
                }
            }
            whole(&self.shard(at)?)
        });
        by_part.map(joined)
    }

    /// The shard of a batch of one sequence. There is none for one that has no state, and so no trellis.
    pub fn only_shard(&self, process: &Silent) -> Result<Option<Shard<'_>>> {
        check_stateless(process, 0, self.plan().sizes[0].0)?;
        self.plan().parts.first().map(|_| self.shard(0)).transpose()
    }
}

fn joined<R>(lists: Vec<Vec<R>>) -> Vec<R> {
    let mut all = Vec::with_capacity(lists.iter().map(Vec::len).sum());
    lists.into_iter().for_each(|mut list| all.append(&mut list));
    all
}

/// Sequences of missing observations.
pub(crate) struct Gaps {
    plan: Plan,
    codes: Vec<Codes>,
}

impl Gaps {
    /// For a dynamics with no inputs, by ascending length and weight. All with the same `max_counter` share one lane.
    pub fn of_sizes(process: &Silent, sizes: Vec<(usize, f64)>) -> Result<Self> {
        let ends: Vec<End> = (sizes.iter().enumerate())
            .map(|(id, &(time, weight))| End { time, lane: 0, id, weight })
            .filter(|end| !process.is_stateless(end.time))
            .collect();
        let part = |ends: &[End]| {
            let band =
                band(process, process.highest_start, ends[ends.len() - 1].time, Detail::Narrow);
            Part {
                bundles: vec![Bundle { lanes: 1, ..Bundle::uncoded(band, ends.to_vec()) }],
                is_long: false,
            }
        };
        let parts =
            ends.chunk_by(|a, b| process.cap(a.time) == process.cap(b.time)).map(part).collect();
        Self::coded(
            process,
            Plan { parts, sizes, is_keyed: true, stores: Default::default() },
            &|_| None,
        )
    }

    /// With the lengths and the inputs of some sequences that are checked, and these weights.
    pub fn like(
        process: &Silent,
        sequences: &dyn Outlines,
        weight: &dyn Fn(usize) -> f64,
    ) -> Result<Self> {
        let sizes: Vec<_> =
            (0..sequences.count()).map(|id| (sequences.outline(id).length, weight(id))).collect();
        let plan = Plan::new(process, sequences, sizes, None, (Detail::Narrow, true));
        Self::coded(process, plan, &|id| Some(Outline { known: &[], ..sequences.outline(id) }))
    }

    fn coded<'o>(
        process: &Silent,
        plan: Plan,
        outline: &(dyn Fn(usize) -> Option<Outline<'o>> + Sync),
    ) -> Result<Self> {
        let codes = |at: usize| {
            Codes::new((process, Detail::Narrow), &plan.parts[at], &mut |end, _, _| outline(end.id))
        };
        Ok(Gaps { codes: parallel::try_map(plan.parts.len(), &codes)?, plan })
    }
}

impl Batch for Gaps {
    fn plan(&self) -> &Plan {
        &self.plan
    }

    fn shard(&self, part: usize) -> Result<Shard<'_>> {
        Ok(Shard { observations: Box::new(()), codes: Cow::Borrowed(&self.codes[part]) })
    }

    fn coding(&self, _: usize) -> Box<dyn Coding<'_> + '_> {
        Box::new(())
    }
}

/// A gap has the code 0 already.
impl<'a> Coding<'a> for () {
    fn code(&mut self, _: usize, _: Range<usize>, _: &mut [u32], _: usize) {}

    fn finish(self: Box<Self>) -> Box<dyn Observations + 'a> {
        self
    }
}
