//! A forward pass with jumps. Each step finds its own window. Where later evidence makes what was left out matter, the
//! pass goes back, and takes those steps again at a greater depth.

use num_traits::{One, Zero};

use super::front::Front;
use super::matrix::Jumping;
use super::place::MOST_LEVELS;
use super::setback::Depths;
use super::stride::Stride;
use crate::kernel::Quad;
use crate::trellis::engine::Engine;
use crate::trellis::grid::Grid;
use crate::trellis::job::Job;
use crate::trellis::limits::Limits;
use crate::trellis::narrow::Allowance;
use crate::trellis::store::{Keep, Store, Total};
use crate::{Error, Result, Scalar, Scaled};

/// The scalar of a column that is kept must hold this share of it.
const FAINT: f64 = 1e-20;
/// Columns of more bytes than this are computed again for the way back.
const WHOLE: usize = 256 << 20;

/// Is told each front with its time, in order but for going back. If an end is at that time, it gives the mass that is
/// accepted there, and the most that the runs which were left out add to that.
type Recorder<'a> = &'a mut dyn FnMut(usize, &Front) -> Result<Option<[Scaled; 2]>>;

/// Gives the logarithm of the share that is left out at any end, which is `allowed` at most.
fn run(first: Stride, allowed: f64, record: Recorder) -> Result<f64> {
    let (job, length) = (first.job, first.job.bundle.band.length);
    let spare = &first.jumping.jumps.spare;
    let is_gap = |time: usize| {
        job.bundle.codes[time - 1] == 0 && job.bundle.masks_in(time..time + 1).is_empty()
    };
    let mut depths = Depths::new(allowed, &Vec::from_iter((1..=length).map(is_gap)));
    let start = Front::new(&Grid::from_quads(job.weights.frame.states, job.first_column()));
    record(0, &start)?;
    // The latest front, and ever fewer of the earlier ones. Each has the most that was left out at any end so far.
    let mut fronts = vec![(0, start, f64::NEG_INFINITY)];
    while let Some(&(position, ref front, left_out)) = fronts.last().filter(|own| own.0 < length) {
        let (time, depth) = (position + 1, depths.at(position + 1, front.levels.count));
        let next = Stride { time, table: job.table(time), depth, position, ..first }.take(front)?;
        let accepted = record(time, &next)?;
        let [kept, bound] = accepted.unwrap_or([next.kept, next.all]);
        let share = if bound.is_zero() { f64::NEG_INFINITY } else { bound.ln() - kept.ln() };
        depths.note(time, share);
        // Some room is left for the steps that are to come.
        let excess = share - allowed - (0.1 + 0.9 * time as f64 / length as f64).ln();
        if bound.is_zero() || excess <= 0.0 || (depths.is_bridged(time) && accepted.is_none()) {
            fronts.push((
                time,
                next,
                if accepted.is_some() { left_out.max(share) } else { left_out },
            ));
            let old = fronts.extract_if(1.., |own| time - own.0 >= 4 << own.0.trailing_zeros());
            spare.borrow_mut().extend(old.map(|own| own.1.cells));
        } else if let Some(earlier) = depths.deepen(time, excess) {
            fronts.retain(|own| own.0 <= earlier);
        } else {
            return Err(Error::Spread { sequence: first.sequence, position, most: MOST_LEVELS });
        }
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
    let sequence = bundle.ends.first().map_or(0, |end| end.id);
    store.reset(1);
    jumping.jumps.work.set(0.0);
    // Where each column starts among all of them, and how many of those quads are held.
    let (mut starts, mut is_held) = (Vec::<usize>::new(), true);
    let mut record = |time: usize, front: &Front| {
        let ends = bundle.ends.partition_point(|end| end.time < time);
        store.totals.truncate(ends);
        let here = bundle.ends[ends..].iter().take_while(|end| end.time == time).count();
        let end = |zone: usize, state: usize| job.weights.edges.end.get(zone, state).to_scaled();
        let accepted = (here > 0).then(|| front.accepted(&frame.zones, &end, G::MAX));
        let total = accepted
            .map(|[mass, _]| Total { mass: G::Cell::from_scaled(mass), scale: Scaled::one() });
        store.totals.extend(total.into_iter().cycle().take(here));
        if keep == Keep::None {
            return Ok(accepted);
        }
        let faint = G::Cell::from_scaled(front.kept * FAINT.to_scaled());
        if (faint.is_lost() || faint.is_zero()) && !front.kept.is_zero() {
            return Err(Error::Underflow { sequence: Some(sequence) });
        }
        let first = time.checked_sub(1).map_or(0, |before| {
            starts[before] + store.window.levels(&bundle.band, before).count * frame.quads()
        });
        starts.truncate(time);
        starts.push(first);
        store.window.set(time..time + 1, |_| front.levels);
        let quads = || front.kept_quads().map(|own| Quad(own.0.map(G::Cell::from_scaled)));
        store.checkpoints.truncate(time.div_ceil(span));
        if time.is_multiple_of(span) && time < bundle.band.length {
            store.checkpoints.push(quads().collect());
        }
        is_held &= first * quad <= WHOLE.min(limits.memory / 2);
        store.cells.truncate(if is_held { first } else { 0 });
        if is_held {
            store.cells.extend(quads());
        }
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
