//! Cutting a long sequence into [pieces](crate::trellis::Pieces), with margins that are wide enough for their joints to hold.
//!
//! Neighbouring pieces make up a *stretch*, which is the work of one thread. Trials on a few steps here and there find a
//! first margin. A stretch whose joints fail is run again with a wider one, within a budget.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::batch::Batch;
use super::inference::Inference;
use super::inputs::Inputs;
use super::stage::Stage;
use crate::trellis::{Band, Bundle, End, Job, Joints, Pieces, Rung, vectors};
use crate::{Result, Scalar, parallel};

/// The pieces of a stretch. Where each observation has evidence of its own, half as many keep that in cache.
const LANES: usize = 32;
/// The first margin that is tried, and the least body.
const LEAST_MARGIN: usize = 16;
const LEAST_BODY: usize = 256;
/// A body is as long as this many margins, where the sequence has room.
const BODY: usize = 16;
/// The places that a margin is tried at, and the pieces at each.
const TRIALS: usize = 8;
const TRIAL_LANES: usize = 4;
/// The steps that are coded at a go.
const SOME: usize = 128;

/// Pieces whose bodies follow each other, from the position `first` on.
#[derive(Clone, Copy)]
struct Cut {
    first: usize,
    lanes: usize,
    body: usize,
    /// The margins before and after each.
    margins: [usize; 2],
}

impl Cut {
    fn length(self) -> usize {
        self.margins[0] + self.body + self.margins[1]
    }
}

/// A bundle of pieces, and where they are.
pub(crate) struct Placed {
    pub bundle: Bundle,
    /// The times at which each body starts and ends.
    pub body: Range<usize>,
    /// The position of the first body in its stretch.
    pub first: usize,
}

impl Placed {
    pub fn pieces<'a, S: Scalar, C>(&self, stage: &Stage<'a, S>, job: Job<'a, C>) -> Pieces<'a, C> {
        Pieces { job, body: self.body.clone(), limits: &stage.inference.setup.limits }
    }
}

/// Runs the stretch with some number in these cuts.
type Run<'r> = dyn Fn(usize, &[Cut]) -> Result<Option<Joints>> + Sync + 'r;

/// The sequence, and whether a query looks back from its end.
#[derive(Clone, Copy)]
struct Whole {
    length: usize,
    looks_back: bool,
    lanes: usize,
    /// About how many lanes take as long as one. It is what pieces gain, and so it sets what may be spent on them.
    gain: usize,
}

impl Whole {
    /// The last step of a margin is a gap, so that no end is ruled out.
    fn margins(self, margin: usize) -> [usize; 2] {
        [margin, if self.looks_back { margin } else { 1 }]
    }

    /// The pieces of a stretch. Where a margin would reach past an end of the sequence, one piece runs to that end.
    fn cuts(self, Range { start, end }: Range<usize>, margin: usize) -> Vec<Cut> {
        let margins = self.margins(margin);
        let first = start.max(margin).min(end);
        let room = end.min(self.length.saturating_sub(margins[1])).saturating_sub(first);
        let lanes = (room / (2 * margin)).clamp(1, self.lanes);
        let last = first + room / lanes * lanes;
        let alone = |first: usize, end: usize| Cut {
            first,
            lanes: 1,
            body: end - first,
            margins: [margins[0].min(first), margins[1].min(self.length - end)],
        };
        let all = [
            alone(start, first),
            Cut { first, lanes, body: room / lanes, margins },
            alone(last, end),
        ];
        all.into_iter().filter(|cut| cut.body > 0).collect()
    }

    /// A margin at which the joints of all trials hold, doubled.
    fn margin(self, trial: &dyn Fn(&[Cut]) -> Result<Option<Joints>>) -> Result<Option<usize>> {
        let (mut margin, mut passed) = (LEAST_MARGIN, 0);
        while passed < TRIALS && 32 * LANES * margin <= self.gain * self.length {
            // Multiples of the golden ratio are spread out, and fall in with no period of the data.
            let place = ((passed + 1) as f64 * 0.618_033_988_75).fract();
            let first = margin + (place * (self.length - 2 * TRIAL_LANES * margin) as f64) as usize;
            let cut =
                Cut { first, lanes: TRIAL_LANES, body: margin / 2, margins: self.margins(margin) };
            match trial(&[cut])? {
                Some(joints) if joints.are_sound() => passed += 1,
                Some(_) => margin *= 2,
                None => break,
            }
        }
        Ok((passed == TRIALS).then_some(2 * margin))
    }

    fn stretches(self, margin: usize) -> Vec<Range<usize>> {
        let wanted = self.lanes * (BODY * margin).max(LEAST_BODY);
        let size = self.length.div_ceil(self.length.div_ceil(wanted)).next_multiple_of(LANES);
        (0..self.length).step_by(size).map(|first| first..self.length.min(first + size)).collect()
    }

    /// Runs the stretches until all joints hold, and gives whether they do.
    fn settle(self, stretches: &[Range<usize>], margin: usize, run: &Run) -> Result<bool> {
        let (mut margins, mut spent) = (vec![margin; stretches.len()], 0);
        let mut all: Vec<Joints> = stretches.iter().map(|_| Joints::default()).collect();
        let mut open: Vec<usize> = (0..stretches.len()).collect();
        while !open.is_empty() && 2 * spent <= self.gain * self.length {
            let cuts = |at: usize| self.cuts(stretches[at].clone(), margins[at]);
            let found = parallel::try_map(open.len(), &|at| run(open[at], &cuts(open[at])))?;
            for (&at, joints) in open.iter().zip(found) {
                let Some(joints) = joints else { return Ok(false) };
                all[at] = joints;
            }
            let is_joined = |at: usize| at == 0 || at == all.len() || all[at - 1].lead_to(&all[at]);
            open = (0..all.len())
                .filter(|&at| !(all[at].are_sound() && is_joined(at) && is_joined(at + 1)))
                .collect();
            for &at in &open {
                margins[at] *= 4;
                let cuts = self.cuts(stretches[at].clone(), margins[at]);
                spent +=
                    cuts.iter().map(|cut| cut.length() * cut.lanes.max(self.gain)).sum::<usize>();
            }
        }
        Ok(open.is_empty())
    }
}

/// Runs the pieces of a stretch, and adds their joints. It is given that stretch of each list of results by position, or none
/// in a trial. With `None` the sequence is not cut after all.
pub(crate) type Work<'w, S, X, R> =
    &'w (dyn Fn(&Stage<S>, &[Placed], &mut [&mut [X]], &mut Joints) -> Result<Option<R>> + Sync);

impl<S: Scalar> Inference<'_, S> {
    /// What `work` gives for each stretch of an end's sequence, if all joints come to hold. Each of `lists` has an item for
    /// each position.
    pub(crate) fn in_pieces<X: Send, R: Send>(
        &self,
        (batch, end): (&dyn Batch, &End),
        looks_back: bool,
        mut lists: Vec<&mut [X]>,
        work: Work<S, X, R>,
    ) -> Result<Option<Vec<R>>> {
        let run = |cuts: &[Cut], lists: &mut [&mut [X]], result: &mut Option<R>| {
            self.on_cuts((batch, end), cuts, &mut |stage, placed, joints| {
                *result = work(stage, placed, lists, joints)?;
                Ok(result.is_some())
            })
        };
        let gain = (8 / vectors(self.process.structure().states)).clamp(1, 4);
        let lanes = if batch.plan().is_keyed { LANES } else { LANES / 2 };
        let whole = Whole { length: end.time, looks_back, lanes, gain };
        let Some(margin) = whole.margin(&|cuts| run(cuts, &mut [], &mut None))? else {
            return Ok(None);
        };
        let (stretches, mut slots) = (whole.stretches(margin), Vec::new());
        for stretch in &stretches {
            let own: Vec<_> =
                lists.iter_mut().filter_map(|list| list.split_off_mut(..stretch.len())).collect();
            slots.push(Mutex::new((own, None)));
        }
        let holds = whole.settle(&stretches, margin, &|at, cuts| {
            let (lists, result) = &mut *slots[at].lock().unwrap_or_else(PoisonError::into_inner);
            run(cuts, lists, result)
        })?;
        if !holds {
            return Ok(None);
        }
        self.rungs.insert(Rung::Pieces);
        Ok(slots.into_iter().map(|slot| slot.into_inner().ok()?.1).collect())
    }

    /// The joints that `work` adds on the stage of some cuts, unless it gives `false`.
    #[expect(clippy::type_complexity, reason = "it is `Work`, less what depends on the query")]
    fn on_cuts(
        &self,
        (batch, end): (&dyn Batch, &End),
        cuts: &[Cut],
        work: &mut dyn FnMut(&Stage<S>, &[Placed], &mut Joints) -> Result<bool>,
    ) -> Result<Option<Joints>> {
        let steps = cuts.iter().map(|cut| cut.lanes * cut.length()).sum();
        let (mut coder, mut placed) = (batch.coding(steps), Vec::new());
        for &cut @ Cut { first, lanes, body, margins: [before, _] } in cuts {
            let (length, mut codes) = (cut.length(), vec![0; lanes * cut.length()]);
            // All lanes take a few steps at a time, so that the codes which they write stay in cache.
            for step in (0..length).step_by(SOME) {
                for (lane, start) in (first - before..).step_by(body).enumerate().take(lanes) {
                    // A margin's outer step is a gap, so that neither the model's start nor its ends rule out a piece.
                    let gaps = [start > 0, start + length < end.time].map(usize::from);
                    let steps = step.max(gaps[0])..(step + SOME).min(length - gaps[1]);
                    let codes = codes.get_mut(steps.start * lanes + lane..).unwrap_or_default();
                    coder.code(
                        end.id,
                        start + steps.start..start + steps.end.max(steps.start),
                        codes,
                        lanes,
                    );
                }
            }
            let ends = (0..lanes).map(|lane| End { time: length, lane, ..*end }).collect();
            let bundle = Bundle { codes, ..Bundle::uncoded(Band::flat(length), ends) };
            placed.push(Placed {
                bundle,
                body: before..before + body,
                first: first - cuts[0].first,
            });
        }
        let (observations, inputs, mut joints) =
            (coder.finish(), Inputs::default(), Joints::default());
        // An error is left to the whole sequence, which finds the first.
        let Ok(stage) = Stage::new(*self, &*observations, &inputs, None) else { return Ok(None) };
        Ok(work(&stage, &placed, &mut joints)?.then_some(joints))
    }
}
