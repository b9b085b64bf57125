//! All that a filter knows at one time, and how it gets from there to the next.

use std::borrow::Cow;

use num_traits::Zero;

use super::advance::Advance;
use super::floats::{Floats, Found, Terms};
use super::trim::trim;
use crate::infer::batch::Shard;
use crate::infer::check::{check_inputs, check_known};
use crate::infer::inference::{Inference, Setup};
use crate::infer::inputs::Inputs;
use crate::infer::stage::Stage;
use crate::model::Silent;
use crate::scalar::is_precise;
use crate::trellis::{Beyond, Front, Grid, Levels, PLAIN_COST, Tails, work};
use crate::{Emission, Error, Failure, Known, Limits, Model, Process, Result, Scalar, Scaled};

/// The steps that a column is left alone once floats have failed to take it.
const PAUSE: usize = 16;

/// What a filter is told at one step.
#[derive(Clone, Debug)]
pub(super) struct Step<T> {
    pub observation: Option<T>,
    pub inputs: Vec<f64>,
    pub known: Vec<Known>,
}

#[derive(Clone, Debug)]
pub(crate) struct State<S> {
    /// It sums to 1. It is empty while the start waits for its inputs or its draw, and while there are `floats`.
    pub column: Grid<S>,
    /// What stands in for the column and its bound, while it can.
    floats: Option<Box<Floats<S>>>,
    /// They are not tried up to this step, as a try that fails costs about as much as the step.
    pause: usize,
    /// With jumps: the column's window, and the bound on the rest. The column then starts at that window's first level.
    pub front: Option<Box<Front>>,
    /// The column again, with outliers' densities rounded another way; `None` while that changes nothing.
    shadow: Option<Grid<S>>,
    /// The bound on the runs that were dropped from the column's top; `None` if none were.
    bound: Option<Tails<Scaled>>,
    /// The same for a packed column.
    beyond: Option<Beyond<Scaled>>,
    /// The highest level that a run can have reached.
    reach: usize,
    pub steps: usize,
    pub log_probability: f64,
    /// The share that has passed `max_counter`.
    pub overflow: f64,
    pub(super) last: Masses,
}

/// What a step found, of a column that summed to 1 before it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Masses {
    /// The logarithm that the evidence, and so each mass, was divided by.
    pub offset: f64,
    /// The mass that was kept, and that above `max_counter`.
    pub kept: Scaled,
    pub overflow: Scaled,
    /// The most that all dropped runs weigh, over those that are kept.
    pub left_out: Scaled,
}

impl Masses {
    /// The share that has passed `max_counter`, given that before the step.
    fn compounded(&self, before: f64) -> f64 {
        if self.overflow.is_zero() {
            before
        } else {
            before + (1.0 - before) * (self.overflow / (self.overflow + self.kept)).value()
        }
    }
}

/// The start, for the inputs of the first step.
pub(super) fn first_column<S: Scalar>(inference: Inference<S>, inputs: &Inputs) -> Result<Grid<S>> {
    let process = inference.process;
    let highest = inputs.highest_start.max(process.highest_start);
    if highest > process.cap(0) {
        return Err(Error::invalid("max_counter", "a stream's run can start above it"));
    }
    Stage::start(inference, inputs, highest)
}

/// The inputs of the step at a position, once they are checked.
pub(super) fn checked_inputs(process: &Silent, position: usize, row: &[f64]) -> Result<Inputs> {
    let (mut inputs, structure) = (Inputs::default(), process.structure());
    check_inputs(process.inputs(), 0, position, row)?;
    if structure.inputs > 0 && position == 0 {
        inputs.add_start(process, row, 0)?;
    }
    if structure.inputs > 0 && !(position == 0 && structure.start_emits) {
        inputs.add_step(process, row, (0, position))?;
    }
    Ok(inputs)
}

/// What a step on this many levels counts as against [`Limits::cells`](crate::Limits::cells).
pub(super) fn step_work(process: &Silent, levels: f64) -> f64 {
    const SETTING_UP: f64 = 256.0;
    let structure = process.structure();
    if structure.jump.is_some() {
        return work(levels, structure.states, 0) * (levels / 4.0 + PLAIN_COST) + SETTING_UP;
    }
    let changes = if process.rules.is_packed {
        levels as usize
    } else {
        structure.rise() + structure.fall() + 1
    };
    PLAIN_COST * work(levels, structure.states, changes) + SETTING_UP
}

impl<S: Scalar> State<S> {
    #[inline(never)]
    pub fn new(inference: Inference<S>) -> Result<Self> {
        let column = match inference.process.structure().inputs {
            0 if inference.process.structure().jump.is_none() => {
                first_column(inference, &Inputs::default())?
            }
            _ => Grid::zero(0, inference.process.structure().states),
        };
        let (kept, overflow, left_out) = (Scaled::ZERO, Scaled::ZERO, Scaled::ZERO);
        let last = Masses { offset: 0.0, kept, overflow, left_out };
        Ok(State {
            column,
            floats: None,
            pause: 0,
            front: None,
            shadow: None,
            bound: None,
            beyond: None,
            reach: 0,
            steps: 0,
            log_probability: 0.0,
            overflow: 0.0,
            last,
        })
    }

    /// The levels of the column.
    pub fn levels(&self) -> usize {
        self.floats.as_ref().map_or(self.column.rows(), |floats| floats.levels())
    }

    /// One of its cells.
    pub fn get(&self, row: usize, state: usize) -> S {
        self.floats
            .as_ref()
            .map_or_else(|| self.column.get(row, state).clone(), |floats| floats.get(row, state))
    }

    fn has_bound(&self) -> bool {
        self.floats.as_ref().map_or(self.bound.is_some(), |floats| floats.has_bound())
    }

    /// The rows that a step computes.
    pub fn rows(&self) -> usize {
        self.levels() * (1 + usize::from(self.has_bound()))
    }

    /// Refuses a step that is past the limits.
    pub fn allow(&self, process: &Silent, limits: &Limits) -> Result<()> {
        let row = process.structure().states.next_multiple_of(4) * size_of::<S>();
        limits.allow_bytes((2 * self.levels() * row) as f64)?;
        limits.allow_cells(step_work(process, self.rows() as f64))
    }

    /// The same state, with no floats that stand in.
    #[inline(never)]
    pub fn own(&self) -> Cow<'_, Self> {
        let Some((column, bound)) = self.floats.as_ref().map(|floats| floats.to_own()) else {
            return Cow::Borrowed(self);
        };
        Cow::Owned(State {
            column,
            bound,
            floats: None,
            front: None,
            shadow: None,
            beyond: None,
            ..*self
        })
    }

    /// Takes a step with no inputs and nothing known in place, on floats. Gives whether it could.
    pub fn step_in_floats<E: Emission>(
        &mut self,
        (process, setup): (&Process<E>, impl FnOnce() -> Setup<S>),
        observation: &Option<E::Observation>,
        (depth, tolerance): (f64, Option<f64>),
    ) -> bool {
        let is_plain = self.steps > self.pause
            && self.front.is_none()
            && self.shadow.is_none()
            && self.beyond.is_none();
        let mut new = None;
        if is_plain && self.floats.is_none() {
            self.pause = self.steps + PAUSE;
            new = Floats::new(setup().of(process), &self.column, self.bound.as_ref()).map(Box::new);
        }
        let Some(floats) = self.floats.as_mut().or(new.as_mut()) else { return false };
        let reach = self.reach.max(floats.levels() - 1) + process.structure().rise();
        let Some(Found { offset, kept, overflow, left_out }) =
            floats.step(process, observation, Terms { depth, tolerance, reach })
        else {
            return false;
        };
        if new.is_some() {
            (self.floats, self.column, self.bound) = (new, Grid::zero(0, process.states()), None);
            self.pause = 0;
        }
        self.log_probability += f64::ln(kept) + offset;
        let [kept, overflow, left_out] = [kept, overflow, left_out].map(Scaled::from_value);
        (self.last, self.reach, self.steps) =
            (Masses { offset, kept, overflow, left_out }, reach, self.steps + 1);
        self.overflow = self.last.compounded(self.overflow);
        true
    }

    /// The level of the column's first row.
    pub fn first(&self) -> usize {
        self.front.as_ref().map_or(0, |front| front.levels.first)
    }

    /// Whether any runs may have been dropped.
    pub fn has_dropped(&self) -> bool {
        self.has_bound() || self.beyond.is_some() || self.front.is_some()
    }

    /// The state after a step, less the top levels that are each under `exp(depth)` of its mass. `None` if
    /// only runs that were dropped may survive it.
    #[inline(never)]
    pub fn next(
        &self,
        inference: Inference<S>,
        shard: &Shard,
        known: &[Known],
        depth: f64,
    ) -> Result<Option<Self>> {
        let (process, position) = (inference.process, self.steps);
        known.iter().try_for_each(|known| check_known(process, 0, position, known))?;
        self.allow(process, &inference.limits)?;
        let first =
            (self.rows() == 0).then(|| first_column(inference, &shard.codes.inputs)).transpose()?;
        let before = first.as_ref().unwrap_or(&self.column);
        let least = if depth.is_finite() { before.rows() } else { usize::MAX };
        inference.widening(shard, least, |stage| {
            if stage.asks_for_more(known.iter()) {
                return Ok(None);
            }
            let advance = Advance { stage, known, position };
            match advance.jump(self.front.as_deref(), before, depth)? {
                Some(front) => self.landed(front).map(Some),
                None => self.after(advance, before, depth),
            }
        })
    }

    /// [`next`](Self::next) in a model with jumps, once its front has taken the step.
    fn landed(&self, front: Front) -> Result<Option<Self>> {
        let (kept, position) = (front.kept, self.steps);
        if kept.is_zero() {
            let failure = Failure::NoRunSurvives { position };
            return if front.all.is_zero() {
                Err(Error::Impossible { sequence: 0, failure })
            } else {
                Ok(None)
            };
        }
        let front = front.normalised();
        let (Levels { first, count }, states) = (front.levels, self.column.states());
        // Only a cell that is far under any tolerance can be too small for the scalar.
        let cell = |row, state| {
            Some(S::from_scaled(front.get(first + row, state))).filter(|own| !own.is_lost())
        };
        Ok(Some(State {
            column: Grid::from_fn(count, states, |row, state| {
                cell(row, state).unwrap_or_else(S::zero)
            }),
            shadow: None,
            bound: None,
            beyond: None,
            reach: 0,
            steps: position + 1,
            log_probability: self.log_probability + kept.ln(),
            overflow: 0.0,
            last: Masses { offset: 0.0, kept, overflow: Scaled::ZERO, left_out: front.all },
            floats: None,
            pause: self.pause,
            front: Some(Box::new(front)),
        }))
    }

    /// [`next`](Self::next) on one stage; `None` if that is a packed one from which over `exp(depth)` leaves.
    fn after(
        &self,
        mut advance: Advance<S>,
        before: &Grid<S>,
        depth: f64,
    ) -> Result<Option<Option<Self>>> {
        let (process, position) = (advance.stage.process, self.steps);
        let (structure, is_open) =
            (process.structure(), advance.stage.packing().is_some_and(|own| own.is_open));
        advance.centre(before)?;
        let (mut column, densities) = (advance.column(before)?, &advance.stage.densities);
        let reach = self.reach.max(before.rows() - 1) + structure.rise();
        let mut bound =
            self.bound.as_ref().map(|bound| advance.bound(before, bound, reach)).transpose()?;

        let beyond = (is_open || self.beyond.is_some())
            .then(|| advance.beyond(before, self.beyond.as_ref()));
        let (mut beyond, leaving) = beyond.transpose()?.unzip();

        if column.cells().any(|(.., cell)| cell.is_lost()) {
            return Err(Error::Underflow { sequence: Some(0) });
        }
        let overflow = trim(process, &mut column, (&mut bound, S::to_scaled), depth);
        let kept = column.total();
        if leaving.is_some_and(|leaving| leaving > kept.to_scaled() * Scaled::from_ln(depth)) {
            return advance.stage.refusal(0).filter(|_| kept.is_zero()).map_or(Ok(None), Err);
        }
        if kept.is_zero() {
            let failure = Failure::NoRunSurvives { position };
            let may_survive = bound.is_some_and(|bound| !bound.total(reach).is_zero())
                || beyond.is_some_and(|beyond| !beyond.all.is_zero());
            return if may_survive {
                Ok(Some(None))
            } else {
                Err(Error::Impossible { sequence: 0, failure })
            };
        }
        let offset = densities.logs.offsets.get(1).copied().unwrap_or(0.0);
        let log_probability = self.log_probability + (kept.ln() + offset);
        if !is_precise(&kept) || log_probability <= f64::MIN {
            return Err(Error::Precision { sequence: Some(0) });
        }
        column.update(|_, _, cell| cell.clone() / kept.clone());
        let shadow = self.shadow.as_ref().or(densities.is_deep.then_some(before));
        let shadow = shadow.map(|before| advance.shadow(before, &column)).transpose()?.flatten();

        let (kept, overflow) = (kept.to_scaled(), overflow.to_scaled());
        bound.iter_mut().for_each(|bound| bound.multiply(&(1.0.to_scaled() / kept)));
        beyond.iter_mut().for_each(|beyond| beyond.multiply(&(1.0.to_scaled() / kept)));
        let left_out = bound.as_ref().map(|bound| bound.total(reach));
        let left_out =
            left_out.or(beyond.as_ref().map(|beyond| beyond.all)).unwrap_or(Scaled::ZERO);
        let last = Masses { offset, kept, overflow, left_out };
        let overflow = last.compounded(self.overflow);
        Ok(Some(Some(State {
            column,
            floats: None,
            pause: self.pause,
            front: None,
            shadow,
            bound,
            beyond,
            reach,
            steps: position + 1,
            log_probability,
            overflow,
            last,
        })))
    }
}
