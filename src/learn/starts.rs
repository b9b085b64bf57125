//! Starting points: random ones, and those that carry over from a part of the data.

use rand::{Rng, RngExt};

use super::centre::Centre;
use super::driver::survivors;
use super::emitted::Emitted;
use super::expect::Precision;
use super::problem::{Point, Problem};
use super::run::{Run, TrainingProblem};
use crate::{Emission, Model, Move, Parameter, Process, Result, Scalar, random};

/// How many times likelier a tied start makes what it favours.
const FAVOUR: f64 = 10.0;
/// The share of a row that a start spreads evenly, and of a state's observations that it takes from all.
const REOPENED: f64 = 1e-3;

/// How a start's rows are drawn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    /// Uniformly from all distributions.
    Flat,
    /// Each state favours one symbol and one move that enters it, so the counter follows the symbols.
    Tied,
    /// Each state favours staying, so that a run takes its time over each.
    Sticky,
}

#[derive(Clone)]
pub(super) struct Start<E> {
    pub model: Process<E>,
    /// If it was fitted to a part of the data, what each state emitted there.
    emitted: Option<Vec<Emitted>>,
    /// If its named parameters were drawn, the levels of a packed column at their centre.
    near: Option<usize>,
}

/// A start with the zeros and the frozen values of `template`.
pub(super) fn draw<E: Emission>(
    problem: &Problem,
    template: &Process<E>,
    observations: &[E::Observation],
    style: Style,
    rng: &mut dyn Rng,
) -> Result<Start<E>> {
    let layout = template.layout();
    let symbols = layout.symbols.max(layout.labels);
    // Symbols and states alike get a move. Dealing them out in turn leaves no move unused.
    let mut deal = |count: usize| {
        let mut moves: Vec<Move> =
            Move::ALL.into_iter().cycle().skip(rng.random_range(0..3)).take(count).collect();
        rand::seq::SliceRandom::shuffle(&mut moves[..], rng);
        moves
    };
    let (of_state, of_symbol) =
        (deal(template.structure().states.max(layout.emitters)), deal(symbols));
    let bias = |index: usize| match layout.parameter(index) {
        Parameter::Transition { from, to } if style == Style::Sticky && from == to => {
            FAVOUR.powi(3)
        }
        _ if style != Style::Tied => 1.0,
        Parameter::Edge { step, to, .. } if step == of_state[to] => FAVOUR,
        Parameter::Read { symbol, step, .. } if step == of_symbol[symbol] => FAVOUR,
        Parameter::Emission { state, symbol } if of_state[state] == of_symbol[symbol] => FAVOUR,
        _ => 1.0,
    };
    let mut values = template.values();
    for row in problem.free_rows(&values) {
        let weight = |&index: &usize| (bias(index) * random::exponential(rng)).to_scaled();
        let weights: Vec<_> = row.indices.iter().map(weight).collect();
        row.assign(&mut values, weights.into_iter());
    }
    let is_kept = observations.is_empty() || problem.freezes_emission;
    let drawn = (!is_kept).then(|| template.emission.restart(observations, rng));
    let model = template.with_values(&values, drawn.as_ref().unwrap_or(&template.emission))?;
    Ok(Start::new(model))
}

impl<E: Emission> Start<E> {
    fn new(model: Process<E>) -> Self {
        Start { model, emitted: None, near: None }
    }

    pub fn trained(Point { model, counts, .. }: Point<E>) -> Self {
        Start { emitted: Some(counts.emitted), ..Start::new(model) }
    }

    /// This start with named parameters that are drawn around a centre.
    pub fn around(self, centre: &Centre, seed: u64, number: usize) -> Result<Self> {
        let rng = &mut random::generator(!seed, number as u64);
        Ok(Start {
            model: self.model.adopting(&centre.draw(rng)?),
            near: Some(centre.levels),
            ..self
        })
    }

    pub fn is_trained(&self) -> bool {
        self.emitted.is_some()
    }

    pub fn with_emission_of(&self, template: &Process<E>) -> Result<Self> {
        Ok(Start::new(self.model.with_emission(template.emission.clone())?))
    }

    /// This start with states that emit about what `emitted` says.
    pub fn emitting(&self, problem: &Problem, emitted: &[Emitted]) -> Result<Self> {
        let (model, chain) = (&self.model, self.model.layout().chain_len());
        let emission =
            model.emission.refit(&emitted.iter().map(Emitted::summary).collect::<Vec<_>>())?;
        let mut values = model.values();
        for row in problem.free_rows(&values).iter().filter(|row| row.indices[0] >= chain) {
            let weight =
                |&i: &usize| (emission.table()[i - chain] + REOPENED * model.value(i)).to_scaled();
            row.assign(&mut values, row.indices.iter().map(weight));
        }
        Ok(Start::new(model.with_values(&values, &emission)?))
    }

    /// A run from here. `pooled` summarises all observations of the whole data.
    ///
    /// What a part of the data had no use for must not be ruled out of the rest. So each probability that
    /// the template allows gets a little back. Densities are also tried widened, by refitting each state
    /// with a few of all observations mixed in. That is not always better, as an outlier among those can
    /// swamp a state, so one update of each decides.
    pub fn begin(&self, training: &TrainingProblem<E>, pooled: &Emitted) -> Result<Run<E>> {
        let (Start { model, emitted, near }, problem) = (self, &training.problem);
        let mut values = model.values();
        for row in
            problem.free_rows(&training.template.values()).iter().filter(|_| emitted.is_some())
        {
            let added = REOPENED * row.mass / row.indices.len() as f64;
            row.assign(
                &mut values,
                row.indices.iter().map(|&i| (model.value(i) + added).to_scaled()),
            );
        }
        let start = |emission: &E| {
            let start = training.template.with_values(&values, emission)?;
            training.start_near(start.adopting(&model.named), (Precision::Update, *near))
        };
        let Some(emitted) = emitted.as_ref().filter(|e| !e.is_empty() && !problem.freezes_emission)
        else {
            return start(&model.emission);
        };
        let widen = |own: &Emitted| {
            let weight = (own.weight * REOPENED.to_scaled()).value().max(f64::MIN_POSITIVE);
            let mut mixed = Emitted { weight: weight.to_scaled(), ..pooled.clone() };
            mixed.merge(own, E::blend);
            mixed.summary()
        };
        let widened = model.emission.refit(&emitted.iter().map(widen).collect::<Vec<_>>());
        let trial = |emission: Result<E>| training.update(start(&emission?)?);
        let mut trials = survivors(vec![trial(Ok(model.emission.clone())), trial(widened)])?;
        trials.sort_by(|a, b| b.point.objective.total_cmp(&a.point.objective));
        let passes = trials.iter().map(|trial| trial.passes).sum::<usize>();
        let mut run = training.start(trials.remove(0).point.model, Precision::Update)?;
        run.passes += passes;
        Ok(run)
    }
}
