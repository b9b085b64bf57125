//! A law's formulas, and the distributions that they give.

use std::fmt;

use crate::formula::{Named, Place, Points, Pull, Shape, Slopes, Span, Valued};
use crate::law::{ARGUMENTS, Distribution, Family};
use crate::{Error, Formula, Result};

/// The law of one number.
#[derive(Clone, PartialEq)]
pub(crate) struct Formulas {
    pub family: Family,
    pub arguments: [Formula; ARGUMENTS],
}

/// A law at each of some points.
#[derive(Debug)]
pub(crate) struct Distributions {
    arguments: [Valued; ARGUMENTS],
    pub shape: Shape,
    pub all: Vec<Distribution>,
}

/// How often a law is expected to have been drawn from, and the summed scores of its arguments.
pub(crate) type Drawn = (f64, [f64; ARGUMENTS]);

impl Formulas {
    pub fn new(family: Family, arguments: &[Formula]) -> Self {
        let argument = |at: usize| arguments.get(at).map_or(0.0.into(), Formula::clone);
        Formulas { family, arguments: std::array::from_fn(argument) }
    }

    pub fn inputs(&self) -> usize {
        self.arguments.iter().map(Formula::inputs).max().unwrap_or(0)
    }

    /// The number of formulas that its first `by_state` has, if it has one.
    pub fn states(&self) -> Option<usize> {
        self.arguments.iter().flat_map(Formula::state_counts).next()
    }

    pub fn reads_counter(&self) -> bool {
        self.arguments.iter().any(Formula::reads_counter)
    }

    /// What is wrong with it where there are this many states, if anything.
    pub fn fault(&self, named: &Named, states: usize) -> Option<String> {
        let fault = self.arguments.iter().find_map(|own| own.fault(states).or(named.fault(own)));
        let has_trials = matches!(self.family, Family::Binomial | Family::BinomialPlusPoisson);
        let counts_trials = has_trials && self.arguments[0].parameters().next().is_some();
        fault.or(counts_trials.then(|| "a binomial's trials have a parameter".into()))
    }

    fn values(&self, points: &Points) -> ([Valued; ARGUMENTS], Shape) {
        let arguments = self.arguments.each_ref().map(|formula| formula.at(points));
        let shape = arguments.iter().fold(Shape::POINT, |all, own| all.join(own.value.shape));
        (arguments, Shape { places: points.places.len(), ..shape })
    }

    pub fn at(&self, points: &Points) -> Result<Distributions> {
        let (arguments, shape) = self.values(points);
        let one = |(row, place): (usize, usize)| {
            let values = arguments.each_ref().map(|argument| argument.value.get(row, place));
            self.family.with(values).map_err(|(at, rule)| {
                let ((name, words), (state, counter)) = (self.family.words(), points.places[place]);
                let inputs = points.rows.get(row).filter(|row| !row.is_empty());
                let inputs = inputs.map_or(String::new(), |row| format!(" with inputs {row:?}"));
                Error::invalid(
                    format!("the {name} law in state {state} at counter {counter}{inputs}"),
                    format!("its {} is {}, and must be {rule}", words[at], values[at]),
                )
            })
        };
        Ok(Distributions { all: shape.points().map(one).collect::<Result<_>>()?, arguments, shape })
    }

    /// The law at each place for one row, or `None` where its arguments are not valid.
    pub fn where_valid(
        &self,
        points: &Points,
    ) -> impl Iterator<Item = Option<Distribution>> + use<> {
        let ((arguments, shape), family) = (self.values(points), self.family);
        (0..shape.places).map(move |place| {
            family.with(arguments.each_ref().map(|own| own.value.get(0, place))).ok()
        })
    }

    pub fn one(&self, named: &Named, inputs: &[f64], place: Place) -> Result<Distribution> {
        let points =
            Points { named, rows: &[inputs.to_vec()], places: &[place], has_slopes: false };
        Ok(self.at(&points)?.all[0])
    }

    /// Bounds on the arguments for one row of inputs, or none, and one state, over a span of counters.
    pub fn spans(
        &self,
        named: &Named,
        row: &[Vec<f64>],
        state: usize,
        over: Span,
    ) -> [Span; ARGUMENTS] {
        self.arguments.each_ref().map(|formula| formula.span(named, row, state, over))
    }
}

impl fmt::Debug for Formulas {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, words) = self.family.words();
        let mut law = f.debug_struct(name);
        for (word, formula) in words.iter().zip(&self.arguments) {
            law.field(word, formula);
        }
        law.finish()
    }
}

impl Distributions {
    /// Those of one row, for each place.
    #[inline]
    pub fn row(&self, row: usize) -> &[Distribution] {
        &self.all[self.shape.index(row, 0)..][..self.shape.places]
    }

    /// Adds the slopes of the log-densities of some values, one for each row that has any. `fill` adds to each place how
    /// often a row's value is expected to have been seen there.
    pub fn add_slopes(
        &self,
        slopes: &mut Slopes,
        values: &[Option<f64>],
        fill: &mut dyn FnMut(usize, &mut [f64]),
    ) {
        let (mut sums, mut visits) =
            (vec![Drawn::default(); self.all.len()], vec![0.0; self.shape.places]);
        for (row, value) in values.iter().enumerate() {
            let Some(value) = *value else { continue };
            visits.fill(0.0);
            fill(row, &mut visits);
            let first = self.shape.index(row, 0);
            let (all, squares) = visits
                .iter()
                .fold((0.0, 0.0), |(all, squares), own| (all + own, squares + own * own));
            slopes.agreement += if all > 0.0 { squares / all } else { 0.0 };
            let own = sums[first..][..self.shape.places].iter_mut().zip(&self.all[first..]);
            for (((all, sums), law), &visits) in
                own.zip(&visits).filter(|(_, visits)| **visits > 0.0)
            {
                *all += visits;
                sums.iter_mut()
                    .zip(law.scores(value))
                    .for_each(|(sum, score)| *sum += visits * score);
            }
        }
        self.add_drawn(slopes, &sums);
    }

    /// Adds the slopes of what was drawn from each.
    pub fn add_drawn(&self, slopes: &mut Slopes, sums: &[Drawn]) {
        for (law, _) in self.all.iter().zip(sums).filter(|(_, (visits, _))| *visits > 0.5) {
            if let Distribution::Normal(normal) = law {
                slopes.least_spread = slopes.least_spread.min(normal.variance.sqrt());
            }
        }
        for (k, argument) in self.arguments.iter().enumerate() {
            slopes.add(argument, self.shape, |at| {
                let ((visits, scores), (unit, each)) = (sums[at], self.all[at].units()[k]);
                let information = (visits * each).max(scores[k].abs());
                (Pull { gradient: scores[k], information, visits }, unit)
            });
        }
    }
}
