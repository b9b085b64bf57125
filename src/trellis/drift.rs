//! Which way the counter drifts, as the evidence has it.
//!
//! Far from zero the levels are alike, so the states alone form a chain. Weigh each of its moves by
//! `exp(−slope × change)`. The logarithm of the mass of all runs is then convex in the slope, and least where
//! the weighted runs have no drift. That slope is positive if the counter drifts up.
//!
//! Everything here is a guess at what will work. The proofs decide.

use std::borrow::Cow;

use num_traits::{One, Zero};

use super::band::Band;
use super::bundle::{Bundle, End, Mask};
use super::engine::Engine;
use super::grid::Grid;
use super::job::{Evidence, Job};
use super::limits::Limits;
use super::links::Block;
use super::store::{Keep, Store};
use super::weights::{Edges, Frame, Weights};
use crate::{Result, Scalar};

/// The steps between the masses of a profile.
pub(super) const STRIDE: usize = 64;

/// The most pieces that a sequence is cut into. They run side by side, which is several times as fast.
const PIECES: usize = 8;

/// The chain of a counter that is far from zero, on the steps after some time. Each piece starts in every state.
pub(super) struct FarChain<'a, G: Engine> {
    engine: &'a G,
    weights: &'a Weights<G::Cell>,
    evidence: Cow<'a, Evidence<G::Cell>>,
    /// A level that is far from zero.
    level: usize,
    bundle: Bundle,
    limits: &'a Limits,
    /// The steps that it has run, in all.
    pub steps: usize,
}

impl<'a, G: Engine> FarChain<'a, G> {
    /// The job has one lane, and steps after `time`.
    pub fn new(engine: &'a G, job: &Job<'a, G::Cell>, time: usize, limits: &'a Limits) -> Self {
        let Job { weights, evidence, bundle: old, .. } = *job;
        let length = old.band.length - time;
        let is_plain = old.inputs.is_empty() && evidence.readings.is_empty();
        let lanes = if is_plain { (length / (2 * STRIDE)).clamp(1, PIECES) } else { 1 };
        let piece = length.div_ceil(lanes).next_multiple_of(STRIDE);
        let (lanes, mut codes) = (length.div_ceil(piece), Vec::new());
        for step in time..time + piece.min(length) {
            codes.extend((0..lanes).map(|lane| old.codes.get(step + lane * piece).unwrap_or(&0)));
        }
        let place = |step: usize| ((step - 1) % piece + 1, (step - 1) / piece);
        let ends = (1..=length.div_ceil(STRIDE)).map(|at| place((at * STRIDE).min(length)));
        let mut ends: Vec<_> = ends
            .enumerate()
            .map(|(id, (time, lane))| End { time, lane, id, weight: 1.0 })
            .collect();
        ends.sort_by_key(|end| end.time);
        let masks = old.masks_in(time + 1..usize::MAX).iter();
        let masks = masks.filter(|mask| !mask.known.tells_counters_apart()).map(|mask| {
            let (time, lane) = place(mask.time - time);
            Mask { time, lane, known: mask.known.clone() }
        });
        let mut masks: Vec<_> = masks.collect();
        masks.sort_by_key(|mask| mask.time);
        let band = Band { length: piece.min(length), start: 0, cap: 0, ..old.band };
        let inputs = old.inputs.get(time..).unwrap_or_default().to_vec();
        let bundle =
            Bundle { band, lanes, start: 0, is_resumed: false, codes, inputs, ends, masks };
        // The level under a capacity has all the moves.
        let level = old.band.top(old.band.length).min(old.band.cap.saturating_sub(old.band.rise));
        FarChain {
            engine,
            weights,
            evidence: evidence.of_level(level),
            level,
            bundle,
            limits,
            steps: 0,
        }
    }

    pub fn band(&self) -> &Band {
        &self.bundle.band
    }

    fn weights(&self, slope: f64) -> Weights<G::Cell> {
        let Weights { frame: old, edges, .. } = self.weights;
        let far = old.blocks.iter().enumerate().filter(|(_, b)| b.zone.contains(&self.level));
        let far: Vec<_> =
            far.map(|(at, b)| (at, G::Cell::from_ln(-slope * f64::from(b.change)))).collect();
        let blocks = vec![Block { zone: 0..1, change: 0 }];
        let frame = Frame { zones: vec![blocks[0].zone.clone()], blocks, start_levels: 1, ..*old };
        let steps = Grid::from_fn(frame.step_rows(), old.states, |row, to| {
            let (table, from, mut sum) =
                (row / old.matrix_rows(), row % old.matrix_rows(), G::Cell::zero());
            for (block, factor) in &far {
                let weight = edges.get(old.step(table, *block, from, to));
                G::add(&mut sum, &(weight.clone() * factor.clone()));
            }
            sum
        });
        let ones = Grid::from_fn(1, old.states, |_, _| G::Cell::one());
        Weights::new(frame, Edges { start: ones.clone(), steps, end: ones })
    }

    /// The logarithm of the mass of all runs, at the start and after each [`STRIDE`].
    pub fn profile(&mut self, slope: f64) -> Result<Vec<f64>> {
        let (weights, mut store) = (&self.weights(slope), Store::default());
        let job = Job { weights, evidence: &self.evidence, bundle: &self.bundle, jumps: None };
        store.forward(self.engine, &job, Keep::None, self.limits)?;
        self.steps += self.bundle.codes.len();
        let (ends, strides) = (&self.bundle.ends, self.bundle.band.length.div_ceil(STRIDE));
        let mut profile = vec![0.0; ends.len() + 1];
        for (end, total) in ends.iter().zip(&store.totals) {
            profile[end.id + 1] = total.mass.ln() + total.scale.ln();
        }
        for id in strides..ends.len() {
            profile[id + 1] += profile[id / strides * strides];
        }
        Ok(profile)
    }

    /// The slope between 0 and `steepest` that has the least mass, and the nats by which that is under the mass
    /// at 0. The search stops within a few nats of the least, or within the share `slack` of the gain.
    pub fn slope(&mut self, steepest: f64, slack: f64) -> Result<(f64, f64)> {
        let first = (4.0 / (self.bundle.codes.len() as f64).sqrt() / steepest.abs()).min(1.0);
        // A point is a share of the steepest slope, and its mass.
        let mut point = |share: f64| -> Result<(f64, f64)> {
            Ok((share, self.profile(share * steepest)?.pop().unwrap_or(f64::NAN)))
        };
        let (level, mut high) = (point(0.0)?, point(first)?);
        let (mut low, mut least) = (level, level);
        while high.1 < least.1 {
            (low, least) = (least, high);
            if high.0 < 1.0 {
                high = point((4.0 * high.0).min(1.0))?;
            }
        }
        let is_close =
            |a: f64, b: f64, least: f64| a.max(b) - least < (slack * (level.1 - least)).max(4.0);
        while least.0 > 0.0 && high.0 - low.0 > 0.1 * first && !is_close(low.1, high.1, least.1) {
            // A golden section of the longer side.
            let is_above = high.0 - least.0 > least.0 - low.0;
            let (near, far) = if is_above { (&mut low, &mut high) } else { (&mut high, &mut low) };
            let trial = point(least.0 + 0.382 * (far.0 - least.0))?;
            if trial.1 < least.1 {
                (*near, least) = (least, trial);
            } else {
                *far = trial;
            }
        }
        Ok((least.0 * steepest, level.1 - least.1))
    }
}

/// The steepest slope that is tried. It multiplies the longest move by 16.
pub(super) fn steepest(band: &Band) -> f64 {
    f64::ln(16.0) / band.rise.max(band.fall) as f64
}
