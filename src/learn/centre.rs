//! Where the named parameters of random starts are drawn.

use nalgebra::DVector;
use rand::{Rng, RngExt};

use super::metric::Metric;
use super::problem::Point;
use crate::emission::Observed;
use crate::formula::{Named, Points, Slopes};
use crate::law::Family;
use crate::{Emission, Group, Process, Result};

/// The observations that a pooled fit looks at, and its most steps.
const SAMPLE: usize = 2048;
const MOST_STEPS: usize = 200;
/// The counter that it gives the highest observations.
const TOP: usize = 15;

/// Values that starts are drawn around, about one [unit](crate::formula::Pull) away in each direction.
pub(super) struct Centre {
    named: Named,
    metric: Metric,
    /// Those of its packed column.
    pub levels: usize,
}

impl Centre {
    /// `None` if no named parameter is free.
    pub fn of<E>(point: &Point<E>) -> Option<Self> {
        Some(Centre {
            named: point.model.named.clone(),
            metric: point.metric.clone()?,
            levels: point.counts.levels,
        })
    }

    pub fn draw(&self, rng: &mut dyn Rng) -> Result<Named> {
        let basis = &self.metric.basis;
        let steps = DVector::from_fn(basis.ncols(), |_, _| rng.sample(rand_distr::StandardNormal));
        self.named.moved((basis * steps).as_slice())
    }
}

/// The template's values, but with the free parameters that only its law has brought to the scale of the data. They are
/// fitted as if each state had seen every observation, and the counter had risen evenly with their rank.
pub(super) fn scaled_to_data<E: Emission>(
    template: &Process<E>,
    observed: &Observed<E::Observation>,
    is_free: &[bool],
) -> Result<Named> {
    let (mut named, mut is_own) = (template.named.clone(), is_free.to_vec());
    for group in [Group::Initial, Group::Transitions] {
        template.named_in(group).for_each(|index| is_own[index] = false);
    }
    // A probability has no scale.
    let Some(law) = template.emission.law().filter(|law| law.formulas.family != Family::Binomial)
    else {
        return Ok(named);
    };
    let number = |at: usize| (law.to_number)(&observed.values[at]);
    let mut sample: Vec<usize> =
        (0..observed.values.len()).step_by(observed.values.len() / SAMPLE + 1).collect();
    sample.sort_by(|&a, &b| number(a).total_cmp(&number(b)));
    let values: Vec<f64> = sample.iter().map(|&at| number(at)).collect();
    let rows: &Vec<_> = &sample.iter().filter_map(|&at| observed.inputs.get(at).cloned()).collect();
    let (states, levels) = (
        law.states(),
        if law.formulas.reads_counter() { template.structure().top().min(TOP) + 1 } else { 1 },
    );
    let places: &Vec<_> =
        &(0..states * levels).map(|cell| (cell % states, cell / states)).collect();
    let visit = &mut |rank: usize, visits: &mut [f64]| {
        visits[rank * levels / values.len() * states..][..states].fill(1.0)
    };
    for _ in 0..MOST_STEPS {
        let laws = law.formulas.at(&Points { named: &named, rows, places, has_slopes: true })?;
        let mut slopes = Slopes::zero(named.len());
        laws.add_slopes(&mut slopes, &values, visit);
        let metric = Metric::new(slopes.extent(), &slopes.information, &is_own);
        let step = metric.damped(&slopes.gradient, 1.0).step(slopes.gradient.as_slice());
        if step.dot(&slopes.gradient) < 1.0 {
            break;
        }
        named = named.moved(step.as_slice())?;
    }
    Ok(named)
}
