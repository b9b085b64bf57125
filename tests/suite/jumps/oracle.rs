//! Models with jumps on every level under a top, in logarithms, with laws from their textbook formulas.

use libm::lgamma;

#[derive(Clone, Copy, Debug)]
pub enum Plain {
    Poisson(f64),
    /// Trials, chance, and the rate of a Poisson count that is added.
    Survivors(f64, f64, f64),
    /// Mean and size.
    Dispersed(f64, f64),
}

fn power(base: f64, count: f64) -> f64 {
    if count == 0.0 { 0.0 } else { count * base.ln() }
}

pub fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if top.is_finite() {
        top + terms.filter(|ln| *ln > top - 50.0).map(|ln| (ln - top).exp()).sum::<f64>().ln()
    } else {
        top
    }
}

impl Plain {
    /// The log-probability of each count under `top`.
    pub fn row(self, top: usize) -> Vec<f64> {
        let counts = (0..top).map(|count| count as f64);
        match self {
            Plain::Poisson(rate) => {
                counts.map(|k| power(rate, k) - rate - lgamma(k + 1.0)).collect()
            }
            Plain::Dispersed(mean, size) => {
                let ways = |k: f64| lgamma(k + size) - lgamma(size) - lgamma(k + 1.0);
                counts
                    .map(|k| {
                        ways(k) + power(mean / (mean + size), k) + power(size / (mean + size), size)
                    })
                    .collect()
            }
            Plain::Survivors(trials, chance, rate) => {
                let ways =
                    |k: f64| lgamma(trials + 1.0) - lgamma(k + 1.0) - lgamma(trials - k + 1.0);
                let kept = counts
                    .take(trials as usize + 1)
                    .map(|k| ways(k) + power(chance, k) + power(1.0 - chance, trials - k));
                let (kept, added) = (
                    Vec::from_iter(kept),
                    Plain::Poisson(rate).row(if rate > 0.0 { top } else { 1 }),
                );
                let sum = |k: usize| {
                    log_sum(
                        (k.saturating_sub(added.len() - 1)..kept.len().min(k + 1))
                            .map(|own| kept[own] + added[k - own]),
                    )
                };
                (0..top).map(sum).collect()
            }
        }
    }
}

/// Columns are `[state][level]`.
pub struct Dense {
    pub start: Vec<Vec<f64>>,
    /// `[from][to]`.
    pub switches: Vec<Vec<f64>>,
    /// `[state][from][to]`.
    pub jumps: Vec<Vec<Vec<f64>>>,
    /// `[time][state][level]`.
    pub evidence: Vec<Vec<Vec<f64>>>,
}

impl Dense {
    fn column(&self, cell: impl Fn(usize, usize) -> f64) -> Vec<Vec<f64>> {
        (0..self.start.len())
            .map(|state| (0..self.start[0].len()).map(|level| cell(state, level)).collect())
            .collect()
    }

    pub fn forward(&self, is_max: bool) -> Vec<Vec<Vec<f64>>> {
        let sum = |terms: Vec<f64>| {
            if is_max {
                terms.into_iter().fold(f64::NEG_INFINITY, f64::max)
            } else {
                log_sum(terms.into_iter())
            }
        };
        let mut all = vec![
            self.column(|state, level| self.start[state][level] + self.evidence[0][state][level]),
        ];
        for evidence in &self.evidence[1..] {
            let last = all.last().unwrap();
            let moved = self.column(|to, level| {
                sum(last
                    .iter()
                    .zip(&self.switches)
                    .map(|(a, row)| a[level] + row[to].ln())
                    .collect())
            });
            all.push(self.column(|state, to| {
                evidence[state][to]
                    + sum(moved[state]
                        .iter()
                        .zip(&self.jumps[state])
                        .map(|(a, row)| a + row[to])
                        .collect())
            }));
        }
        all
    }

    /// The posterior of the level at each time.
    pub fn posteriors(&self, forward: &[Vec<Vec<f64>>]) -> Vec<Vec<f64>> {
        let (mut backward, mut all) = (self.column(|_, _| 0.0), Vec::new());
        let total = log_sum(forward.last().unwrap().iter().flatten().copied());
        for (forward, evidence) in forward.iter().zip(&self.evidence).rev() {
            let level = |level: usize| {
                forward
                    .iter()
                    .zip(&backward)
                    .map(|(a, b)| (a[level] + b[level] - total).exp())
                    .sum()
            };
            all.insert(0, (0..forward[0].len()).map(level).collect());
            let seen = self.column(|state, level| backward[state][level] + evidence[state][level]);
            let landing = self.column(|state, from| {
                log_sum(self.jumps[state][from].iter().zip(&seen[state]).map(|(p, g)| p + g))
            });
            backward = self.column(|from, level| {
                log_sum(landing.iter().zip(&self.switches[from]).map(|(b, p)| b[level] + p.ln()))
            });
        }
        all
    }
}
