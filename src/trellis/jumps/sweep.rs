//! A forward pass with jumps. Each step finds its own window. Where later evidence makes what was left out matter, the
//! pass goes back, and takes those steps again at a greater depth.

use num_traits::{One, Zero};

use super::front::{Front, Stride};
use super::kept::LOW;
use super::matrix::{Jumping, ROW};
use super::place::MOST_LEVELS;
use crate::kernel::Quad;
use crate::trellis::engine::Engine;
use crate::trellis::grid::Grid;
use crate::trellis::job::Job;
use crate::trellis::limits::Limits;
use crate::trellis::narrow::Allowance;
use crate::trellis::store::{Keep, Store, Total};
use crate::{Error, Result, Scalar, Scaled};

/// The nats by which what a window leaves out may gain on what it keeps, before any step is taken again.
const MARGIN: f64 = 9.0;
/// The share of the depth at which a wide gap is first crossed. A run that strays there must also come back.
const IN_A_GAP: f64 = 0.6;
const DEEPEST: f64 = 1e9;
/// Columns of more bytes than this are computed again for the way back.
const WHOLE: usize = 256 << 20;

impl Jumping<'_> {
    /// That of all passes so far, as [`Limits::cells`] counts it.
    pub(super) fn work(&self) -> f64 {
        self.jumps.used.get() * ROW
    }
}

/// Is told each front with its time, in order but for going back. Gives the mass that each end at that time accepts.
type Recorder<'a> = &'a mut dyn FnMut(usize, &Front) -> Result<Option<Scaled>>;

/// The last time that the bound was too high.
#[derive(Clone, Copy)]
struct Setback {
    time: usize,
    /// By how many nats.
    excess: f64,
    /// How far the pass then went back, and how much deeper.
    back: usize,
    deeper: f64,
}

/// Gives the logarithm of the share that is left out at any end, which is `allowed` at most.
fn run(first: Stride, allowed: f64, record: Recorder) -> Result<f64> {
    let (job, length) = (first.job, first.job.bundle.band.length);
    let spare = &first.jumping.jumps.spare;
    let is_gap = |time: usize| {
        job.bundle.codes[time - 1] == 0 && job.bundle.masks_in(time..time + 1).is_empty()
    };
    let last_seen = (1..=length).rfind(|&time| !is_gap(time)).unwrap_or(0);
    let mut depths = vec![(MARGIN + (length as f64).ln() - allowed).min(1e3); length + 1];
    let start = Front::new(&Grid::from_quads(job.weights.frame.states, job.first_column()));
    record(0, &start)?;
    // The latest front, and ever fewer of the earlier ones. Each has the most that was left out at any end so far.
    let (mut fronts, mut setback) = (vec![(0, start, f64::NEG_INFINITY)], None::<Setback>);
    while let Some(&(time, ref front, left_out)) = fronts.last().filter(|own| own.0 < length) {
        let time = time + 1;
        let is_bridged = is_gap(time) && time < last_seen;
        let depth =
            depths[time] * if is_bridged && front.levels.count > LOW { IN_A_GAP } else { 1.0 };
        let next = Stride { time, table: job.table(time), depth, position: time - 1, ..first }
            .take(front)?;
        let accepted = record(time, &next)?;
        let share = |of: Scaled| {
            if next.all.is_zero() { f64::NEG_INFINITY } else { next.all.ln() - of.ln() }
        };
        // Some room is left for the steps that are to come.
        let room = allowed + (0.1 + 0.9 * time as f64 / length as f64).ln();
        let excess = share(accepted.unwrap_or(next.kept)) - room;
        if next.all.is_zero() || excess <= 0.0 || (is_bridged && accepted.is_none()) {
            let left_out = accepted.map_or(left_out, |mass| left_out.max(share(mass)));
            fronts.push((time, next, left_out));
            let old = fronts.extract_if(1.., |own| time - own.0 >= 4 << own.0.trailing_zeros());
            spare.borrow_mut().extend(old.map(|own| own.1.cells));
            continue;
        }
        let gap = (1..time).rev().take_while(|&time| is_gap(time)).count();
        let back = match setback.filter(|last| time <= last.time + last.back) {
            Some(last) if time <= last.time && excess < last.excess - 0.25 * last.deeper => {
                last.back
            }
            Some(last) => (4 * last.back).min(length),
            None => gap + 2,
        };
        let so_far = depths[time.saturating_sub(back).max(1)];
        let deeper = (0.6 * excess + 3.0)
            .clamp(if back > 4 * (gap + 2) { 0.25 * so_far } else { 0.0 }, 3.0 * so_far);
        if so_far > DEEPEST {
            let most = first.jumping.jumps.most_levels.min(MOST_LEVELS);
            return Err(Error::Spread { sequence: first.sequence, position: time - 1, most });
        }
        // What builds up slowly will go on doing so.
        let ahead = if back > 4 * (gap + 2) { 2 * back } else { 0 };
        depths[(time + 1).saturating_sub(back)..=(time + ahead).min(length)]
            .iter_mut()
            .for_each(|depth| *depth += deeper);
        fronts.retain(|own| own.0 == 0 || own.0 + back <= time);
        setback = Some(Setback { time, excess, back, deeper });
        first.limits.allow_cells(first.jumping.work())?;
    }
    let left_out = fronts[fronts.len() - 1].2;
    spare.replace(fronts.into_iter().skip(1).map(|own| own.1.cells).collect());
    Ok(left_out)
}

/// Runs the forward pass, and leaves the store as any other does.
pub(in crate::trellis) fn sweep<G: Engine>(
    (job, jumping): (&Job<G::Cell>, &Jumping),
    store: &mut Store<G::Cell>,
    (keep, allowance): (Keep, Allowance),
    limits: &Limits,
) -> Result<()> {
    let (bundle, frame) = (job.bundle, &job.weights.frame);
    let (quad, span) = (size_of::<Quad<G::Cell>>(), bundle.band.length.isqrt() + 1);
    store.reset(1);
    jumping.jumps.used.set(0.0);
    // Where each column starts among all of them, and how many of those quads are held.
    let (mut starts, mut is_held) = (Vec::<usize>::new(), true);
    let mut record = |time: usize, front: &Front| {
        let ends = bundle.ends.partition_point(|end| end.time < time);
        store.totals.truncate(ends);
        let mut accepted = None;
        for _ in bundle.ends[ends..].iter().take_while(|end| end.time == time) {
            let mut mass = Scaled::ZERO;
            for (level, row) in (front.levels.first..).zip(front.rows()) {
                for (state, end) in job.weights.edges.end.row(frame.zone(level)).enumerate() {
                    let term = *Quad::cell(row, state) * end.to_scaled();
                    mass = if !G::MAX {
                        mass + term
                    } else if term > mass {
                        term
                    } else {
                        mass
                    };
                }
            }
            store.totals.push(Total { mass: G::Cell::from_scaled(mass), scale: Scaled::one() });
            accepted = Some(mass);
        }
        if keep == Keep::None {
            return Ok(accepted);
        }
        let first = time.checked_sub(1).map_or(0, |before| {
            starts[before] + store.window.levels(&bundle.band, before).count * frame.quads()
        });
        starts.truncate(time);
        starts.push(first);
        store.window.set(time..time + 1, |_| front.levels);
        let quads = || front.rows().flatten().map(|own| Quad(own.0.map(G::Cell::from_scaled)));
        store.checkpoints.truncate(time.div_ceil(span));
        if time.is_multiple_of(span) && time < bundle.band.length {
            store.checkpoints.push(quads().collect());
        }
        is_held &= first * quad <= WHOLE.min(limits.memory / 2);
        store.cells.truncate(if is_held { first } else { 0 });
        quads().take_while(|_| is_held).for_each(|own| store.cells.push(own));
        limits.allow_bytes(
            (2 * span * quad) as f64 * (first / (time + 1)) as f64 * f64::from(!is_held),
        )?;
        Ok(accepted)
    };
    let job = &Job {
        weights: jumping.weights,
        evidence: jumping.evidence,
        bundle,
        jumps: Some(*jumping),
    };
    let sequence = bundle.ends.first().map_or(0, |end| end.id);
    let first = Stride {
        job,
        jumping,
        is_max: G::MAX,
        time: 0,
        table: 0,
        depth: 0.0,
        sequence,
        position: 0,
        limits,
    };
    let shift = if G::MAX { 0.0 } else { jumping.jumps.tolerance.ln() - Allowance::ROUNDING.0 };
    store.left_out = run(first, allowance.0.min(Allowance::BEST.0) + shift, &mut record)?;
    (store.keep, store.span) = (keep, span);
    if is_held {
        store.checkpoints.truncate(1);
        (store.span, store.segment, store.last) =
            (bundle.band.length, Some(0), starts.pop().unwrap_or(0));
    }
    Ok(())
}
