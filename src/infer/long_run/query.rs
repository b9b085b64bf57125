//! The questions about the long run.

use num_traits::{One, Zero};

use super::blocks::{Blocks, DEAD, ENDS, ESCAPED, STOPPED, drifts};
use super::matrix::{Matrix, plus, product, stochastic_square, stopping, times_power};
use super::passage::{DOUBLINGS, Passage};
use super::stationary::Stationary;
use crate::infer::check::check_inputs;
use crate::model::Silent;
use crate::model::{Question, Terms, no_such_state};
use crate::trellis::PLAIN_COST;
use crate::{Configuration, Emission, Error, Evaluator, Limits, Result, Scalar, Scaled};

/// What a model does in the long run, when nothing is observed. Like a [`Filter`](crate::Filter), it conditions on no
/// acceptance. Time is counted in steps.
///
/// ```
/// use hpoca::prelude::*;
/// use hpoca::{Formula, Law, Queue};
///
/// let queue = Queue::builder(4.8, 1.0).servers(6).build(Law::normal(Formula::counter(), 1.0))?;
/// let long_run = queue.long_run()?;
/// assert!((long_run.drift() + 1.2).abs() < 1e-12);
/// println!("an arrival waits with probability {:.3}", long_run.stationary()?.at_least(6));
/// println!("twenty clients are gone in {:.1} steps", long_run.time_to_zero(0, 20)?);
/// # Ok::<(), hpoca::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LongRun {
    blocks: Blocks,
    /// That of each block up to some last, and then that of all others.
    passages: Vec<Passage>,
    drift: f64,
    /// `None` if the counter may run away.
    stationary: Option<Stationary>,
}

impl<E: Emission, S: Scalar> Evaluator<'_, E, S> {
    /// The long run of a model whose every step has these inputs, which are none for most models. It is computed with
    /// the model's own parameters, and with the precision of `f64`.
    ///
    /// # Errors
    /// If the model has none: it [stops](crate::Structure::stops), can meet a dead end or has a `max_counter`. Also if its
    /// steps have a formula of the counter and it has no capacity, or the work is past the limits.
    pub fn long_run_with(&self, inputs: &[f64]) -> Result<LongRun> {
        let (process, structure) = (self.process(), self.process.structure());
        if structure.inputs > 0 || !inputs.is_empty() {
            let reason = "the model needs them; use `long_run_with`";
            if inputs.is_empty() {
                return Err(Error::invalid("no inputs", reason));
            }
            check_inputs(process.inputs(), 0, 0, inputs)?;
        }
        let reason = match () {
            _ if structure.jump.is_some() => {
                "its counter is drawn from a law; take a far `forecast`"
            }
            _ if structure.stops => "its runs stop",
            _ if process.max_counter.is_some() => {
                "its `max_counter` rejects runs; remove it, or make it a capacity"
            }
            _ if structure.reads_counter() && structure.capacity.is_none() => {
                "its steps differ at every level, so it needs a capacity"
            }
            _ if !self.inference().is_stochastic() => "it was given parameters of your own",
            _ => return LongRun::new(process, inputs, &self.setup.limits),
        };
        Err(Error::invalid("the long run of this model", reason))
    }
}

impl LongRun {
    fn new(process: &Silent, inputs: &[f64], limits: &Limits) -> Result<Self> {
        let (structure, start) = (&process.rules.structure, &mut Terms::default());
        let (states, top) = (structure.states, structure.top());
        let blocks = Blocks { states, size: structure.rise().max(structure.fall()).max(1), top };
        process.answer(Question::Start, inputs, start)?;
        let highest =
            start.list.iter().map(|term| term.counter).fold(structure.last_zone(), usize::max);
        let last = if top == usize::MAX {
            blocks.of(highest).saturating_add(1).max(2)
        } else {
            blocks.of(top)
        };
        let (count, cells) = (last as f64 + 1.0, blocks.size as f64 * states as f64);
        limits.allow_bytes(count * (80.0 * cells * (cells + ENDS as f64) + 500.0))?;
        let rounds = count + if top == usize::MAX { 3.0 * DOUBLINGS as f64 } else { 0.0 };
        limits.allow_cells(PLAIN_COST * rounds * cells.powi(3))?;

        // From the top down: how each block is left, and how much of the start enters it.
        let mut entering: Vec<Matrix> =
            (0..=last).map(|block| Matrix::zeros(1, blocks.cells(block))).collect();
        for term in &start.list {
            let cell = blocks.cell(Configuration { state: term.state, counter: term.counter });
            let own = &mut entering[blocks.of(term.counter)][cell];
            *own = *own + start.weight(term, |at| process.chain[at].to_scaled());
        }
        let mut passages = vec![match top {
            usize::MAX => Passage::far(&blocks.moves(process, inputs, last)?),
            _ => Passage::none(blocks.cells(last)),
        }];
        let (mut ends, mut stays) = (Matrix::zeros(1, ENDS), Vec::new());
        for block in (0..=last).rev() {
            let moves = blocks.moves(process, inputs, block)?;
            let (passage, times) = Passage::under(&passages[passages.len() - 1], &moves);
            ends = plus(&ends, &product(&entering[block], &passage.ends));
            if let Some(below) = block.checked_sub(1) {
                entering[below] =
                    plus(&entering[below], &product(&entering[block], &passage.entries));
            }
            passages.push(passage);
            stays.push((times, moves.up));
        }
        passages.reverse();
        if !ends[DEAD].is_zero() {
            return Err(Error::invalid(
                "the long run of this model",
                "its runs can meet a dead end",
            ));
        }

        // From the bottom up: the time that is spent in each block.
        let (mut shares, mut rising) = (Vec::new(), Matrix::zeros(1, states));
        for (entering, (times, up)) in entering.iter().zip(stays.iter().rev()) {
            let share = product(&plus(&entering.map(|own| own * stopping()), &rising), times);
            rising = product(&share, up);
            shares.push(share);
        }
        let drift = far_drift(
            process,
            inputs,
            if top == usize::MAX { highest } else { top },
            &shares[last],
        )?;
        let (times, up) = &stays[0];
        let ratio =
            if top == usize::MAX { product(up, times) } else { times.map(|_| Scaled::zero()) };
        let is_stable = ends[ESCAPED] * ends[ESCAPED] < stopping();
        let stationary = is_stable.then(|| Stationary::new(blocks, shares, ratio));
        Ok(LongRun { blocks, passages, drift, stationary })
    }

    /// The mean change of the counter a step, far from zero; with a capacity, at that level and as if it blocked nothing.
    /// Where the states there fall into classes that never meet, it is that of the class which rises fastest.
    pub fn drift(&self) -> f64 {
        self.drift
    }

    /// Whether the counter settles to a law. A drift that is 0 but for rounding counts as unstable.
    pub fn is_stable(&self) -> bool {
        self.stationary.is_some()
    }

    /// The law that a run from the model's start settles to.
    ///
    /// # Errors
    /// [`Error::Unstable`] if the counter may grow without bound.
    pub fn stationary(&self) -> Result<&Stationary> {
        self.stationary.as_ref().ok_or(Error::Unstable { drift: self.drift })
    }

    /// The probability that a run from a configuration gets to zero, and those of its ends before that.
    fn descent(&self, from: Configuration) -> Result<(Scaled, Matrix)> {
        let (blocks, far) = (self.blocks, self.passages.len() - 1);
        if from.state >= blocks.states {
            return Err(Error::invalid("state", no_such_state(from.state, blocks.states)));
        }
        if from.counter > blocks.top {
            return Err(Error::invalid("counter", format!("the most is {}", blocks.top)));
        }
        let block = blocks.of(from.counter);
        let mut run = Matrix::zeros(1, blocks.cells(block.min(far)) + ENDS);
        run[blocks.cell(from)] = Scaled::one();
        if block >= far {
            run = times_power(run, self.passages[far].joined(), block - far + 1, stochastic_square);
        }
        for passage in self.passages[1..=block.min(far - 1)].iter().rev() {
            run = product(&run, &passage.joined());
        }
        let arrived = crate::scalar::sum(run.iter().take(blocks.states).copied());
        Ok((arrived, run.columns(blocks.states, ENDS).into()))
    }

    /// The probability that a run in this state and at this counter is ever at zero.
    ///
    /// # Errors
    /// If the model has no such state or counter.
    pub fn chance_of_zero(&self, state: usize, counter: usize) -> Result<f64> {
        Ok(self.descent(Configuration { state, counter })?.0.value())
    }

    /// The mean number of steps until then. It is infinite unless the run is sure to get there, and may be so even then.
    ///
    /// # Errors
    /// If the model has no such state or counter.
    pub fn time_to_zero(&self, state: usize, counter: usize) -> Result<f64> {
        let ends = self.descent(Configuration { state, counter })?.1;
        Ok(((ends[STOPPED] + ends[ESCAPED] + ends[DEAD]) / stopping()).value())
    }
}

/// The drift at a level, over the states that have some share of the highest block, or all if none has.
fn far_drift(process: &Silent, inputs: &[f64], counter: usize, shares: &Matrix) -> Result<f64> {
    let (rules, mut moves) = (&process.rules, Vec::new());
    let (states, terms, unblocked) =
        (rules.structure.states, &mut Terms::default(), &mut Terms::default());
    for state in 0..states {
        process.answer(Question::Steps(Configuration { state, counter }), inputs, terms)?;
        rules.ask_steps(
            Configuration { state, counter: rules.first_of(counter) },
            inputs,
            unblocked,
        );
        for (term, own) in terms.list.iter().zip(&unblocked.list) {
            moves.push((
                state,
                term.state,
                own.change,
                terms.weight(term, |at| process.chain[at].to_scaled()),
            ));
        }
    }
    let is_reached =
        |state: usize| shares.iter().skip(state).step_by(states).any(|own| !own.is_zero());
    let (drifts, is_any) = (drifts(states, moves), (0..states).any(is_reached));
    Ok((0..states)
        .filter(|&state| !is_any || is_reached(state))
        .map(|state| drifts[state])
        .fold(f64::MIN, f64::max))
}
