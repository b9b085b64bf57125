//! A law's formulas, and the distributions that they give.

use crate::formula::{Named, Place, Points, Pull, Shape, Slopes, Span, Valued};
use crate::law::{Distribution, Family};
use crate::{Error, Formula, Result};

/// All of a [`Law`](crate::Law) but its values and the type of its observations.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Formulas {
    pub family: Family,
    pub arguments: [Formula; 2],
}

/// A law at each of some points.
pub(crate) struct Distributions {
    arguments: [Valued; 2],
    shape: Shape,
    all: Vec<Distribution>,
}

impl Formulas {
    /// The number of formulas that its first `by_state` has, if it has one.
    pub fn states(&self) -> Option<usize> {
        self.arguments.iter().flat_map(Formula::state_counts).next()
    }

    pub fn reads_counter(&self) -> bool {
        self.arguments.iter().any(Formula::reads_counter)
    }

    pub fn check(&self, named: &Named) -> Result<()> {
        let states = self.states().unwrap_or(1).max(1);
        let fault = self.arguments.iter().find_map(|own| own.fault(states).or(named.fault(own)));
        let counts_trials =
            self.family == Family::Binomial && self.arguments[0].parameters().next().is_some();
        let fault = fault.or(counts_trials.then(|| "a binomial's trials have a parameter".into()));
        fault.map_or(Ok(()), |reason| Err(Error::invalid("the law", reason)))
    }

    pub fn at(&self, points: &Points) -> Result<Distributions> {
        let arguments = self.arguments.each_ref().map(|formula| formula.at(points));
        let shape = Shape {
            places: points.places.len(),
            ..arguments[0].value.shape.join(arguments[1].value.shape)
        };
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

    pub fn one(&self, named: &Named, inputs: &[f64], place: Place) -> Result<Distribution> {
        let points =
            Points { named, rows: &[inputs.to_vec()], places: &[place], has_slopes: false };
        Ok(self.at(&points)?.all[0])
    }

    /// Bounds on the arguments for one row of inputs, or none, and one state, over a span of counters.
    pub fn spans(&self, named: &Named, row: &[Vec<f64>], state: usize, over: Span) -> [Span; 2] {
        self.arguments.each_ref().map(|formula| formula.span(named, row, state, over))
    }
}

impl Distributions {
    /// Those of one row, for each place.
    #[inline]
    pub fn row(&self, row: usize) -> &[Distribution] {
        &self.all[self.shape.index(row, 0)..][..self.shape.places]
    }

    /// Adds the slopes of the log-densities of some values, one for each row. `fill` adds to each place how
    /// often a row's value is expected to have been seen there.
    pub fn add_slopes(
        &self,
        slopes: &mut Slopes,
        values: &[f64],
        fill: &mut dyn FnMut(usize, &mut [f64]),
    ) {
        // The visits of each distribution, and the scores of its two arguments.
        let (mut sums, mut visits) =
            (vec![(0.0, [0.0; 2]); self.all.len()], vec![0.0; self.shape.places]);
        for (row, &value) in values.iter().enumerate() {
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
                let scores = law.scores(value);
                (*all, *sums) = (*all + visits, [0, 1].map(|k| sums[k] + visits * scores[k]));
            }
        }
        for (law, _) in self.all.iter().zip(&sums).filter(|(_, (visits, _))| *visits > 0.5) {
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
