//! The model, written with the library's public parts.

use std::f64::consts::TAU;

use hpoca::{Configuration, Dynamics, Formula, Law, Process, Starts, Steps, Structure};

/// The share of the cases that is reported.
pub const REPORTED: f64 = 0.043;

/// Each week's cases are negative binomial around those from outside, `n`, and `f` for each case of the week before.
#[derive(Debug)]
struct Rotavirus {
    /// The cases that were reported in the first week.
    first: usize,
    tolerance: f64,
}

impl Dynamics for Rotavirus {
    fn structure(&self) -> Structure {
        let seasonal =
            |[level, sin, cos]: [&str; 3]| Formula::linear(level, [(sin, 0), (cos, 1)]).exp();
        let mean = seasonal(["n", "n sin", "n cos"])
            + seasonal(["f", "f sin", "f cos"]) * Formula::counter();
        let next = Law::negative_binomial(mean, (-Formula::real("ln d")).exp());
        // Under a flat prior, this is the law of the first week's cases that were not reported.
        let size = self.first as f64 + 1.0;
        let missed = Law::negative_binomial(size * (1.0 - REPORTED) / REPORTED, size);
        Structure::new(1).jumps(&missed, &next).tolerance(self.tolerance)
    }

    fn start(&self, _: &[f64], starts: &mut Starts) {
        starts.at(0, self.first);
    }

    fn steps(&self, _: Configuration, _: &[f64], steps: &mut Steps) {
        steps.to(0, 0);
    }
}

/// The model given the first week's report, which its sequences then have as a gap.
pub fn rotavirus(first: usize, tolerance: f64) -> hpoca::Result<Process<Law<u64>>> {
    Process::new(Rotavirus { first, tolerance }, &[], Law::binomial(Formula::counter(), REPORTED))
}

/// The inputs of a week, counting from 1.
pub fn season(week: usize) -> [f64; 2] {
    (TAU * (week % 52) as f64 / 52.0).sin_cos().into()
}
