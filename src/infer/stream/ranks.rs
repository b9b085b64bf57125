//! Where the next observation lies among those that a filter expects.

use super::advance::masses_by;
use super::filter::Filter;
use super::state::{State, Step};
use crate::emission::given;
use crate::formula::Points;
use crate::infer::check::check_observation;
use crate::{Configuration, Emission, Rank, Result, Scalar};

impl<E: Emission, S: Scalar> Filter<E, S> {
    /// The [`Rank`] of each number of an observation, if it came next with these inputs. A tiny tail marks a surprise.
    ///
    /// # Errors
    /// If the emission has no [`ranks`](Emission::ranks), and as for [`push_with`](Self::push_with).
    pub fn ranks(&self, observation: &E::Observation, inputs: &[f64]) -> Result<Vec<Rank>> {
        let process = &*self.process;
        check_observation(&process.emission, 0, self.steps(), Some(observation))?;
        if let Some(symbol) = E::symbol(observation).filter(|_| process.emission.is_labels()) {
            return Ok(Vec::from_iter(Rank::among(
                &self.forecast_with(&[inputs])?.symbols()?,
                symbol,
            )));
        }
        let ahead = self.after_gap(inputs)?;
        let first = ahead.first();
        let emitter = |at: Configuration| {
            process.rules.emitter(Configuration { counter: first + at.counter, ..at })
        };
        let Some(law) = process.emission.law() else {
            let family = given(&process.emission, inputs)?;
            let masses = masses_by(&ahead.column, process.layout().emitters, emitter);
            let held = masses.iter().enumerate().filter(|(_, mass)| !mass.is_zero());
            return Rank::mixed(
                held.map(|(own, mass)| Ok((mass.value(), family.ranks(own, observation)?))),
            );
        };
        let held = ahead.column.cells().filter(|(.., mass)| mass.value() > 0.0);
        let (places, masses): (Vec<_>, Vec<f64>) = held
            .map(|(counter, state, mass)| {
                ((emitter(Configuration { state, counter }), first + counter), mass.value())
            })
            .unzip();
        let points = &Points {
            named: &process.named,
            rows: &[inputs.to_vec()],
            places: &places,
            has_slopes: false,
        };
        let one = |(reading, number): (usize, f64)| {
            let mut all = Rank { reading, ..Rank::default() };
            for (law, &mass) in law.readings.0[reading].at(points)?.row(0).iter().zip(&masses) {
                all.add(&law.rank(number)?, mass);
            }
            Ok(all)
        };
        law.numbers(observation).map(one).collect()
    }

    /// The state after a step in which nothing is seen. Only one that must take earlier steps again copies the filter.
    pub(super) fn after_gap(&self, inputs: &[f64]) -> Result<State<S>> {
        let gap = Step { observation: None, inputs: inputs.to_vec(), known: Vec::new() };
        if let Some(next) = self.proved_next(&gap)? {
            return Ok(next);
        }
        let mut copy = self.clone();
        copy.push_with(None, inputs, &[])?;
        Ok(copy.state.own().into_owned())
    }
}
