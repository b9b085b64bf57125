//! The loops that someone would write by hand, with none of the library's guarantees.

use hpoca::nalgebra::DMatrix;
use hpoca::prelude::*;

/// The textbook's scaled forward pass over symbols, on the diagonals of the transitions that have any weight.
pub struct Plain {
    initial: Vec<f64>,
    /// `[from][to]`, unless the model is banded.
    dense: Vec<f64>,
    /// Otherwise each diagonal from the main one up, as `[from]`.
    diagonals: Vec<Vec<f64>>,
    /// `[symbol][state]`.
    emission: Vec<f64>,
    columns: [Vec<f64>; 2],
}

impl Plain {
    pub fn dense(model: &Hmm) -> Self {
        let initial: Vec<f64> = model.initial().iter().copied().collect();
        Plain {
            dense: model.transition().transpose().as_slice().to_vec(),
            diagonals: Vec::new(),
            emission: model.emission().probabilities().as_slice().to_vec(),
            columns: [initial.clone(), initial.clone()],
            initial,
        }
    }

    /// For a model whose steps go up by under `width` states.
    pub fn banded(model: &Hmm, width: usize) -> Self {
        let (all, states): (DMatrix<f64>, _) = (model.transition(), model.states());
        let diagonal = |up: usize| (0..states - up).map(|from| all[(from, from + up)]).collect();
        Plain {
            dense: Vec::new(),
            diagonals: (0..width).map(diagonal).collect(),
            ..Self::dense(model)
        }
    }

    pub fn score(&mut self, symbols: &[usize]) -> f64 {
        let ([before, after], states) = (&mut self.columns, self.initial.len());
        let (mut total, mut product) = (0.0, 1.0);
        after.copy_from_slice(&self.initial);
        for (time, &symbol) in symbols.iter().enumerate() {
            if time > 0 {
                std::mem::swap(before, after);
                after.fill(0.0);
                for (cell, row) in before.iter().zip(self.dense.chunks_exact(states)) {
                    after.iter_mut().zip(row).for_each(|(sum, weight)| *sum += cell * weight);
                }
                for (up, diagonal) in self.diagonals.iter().enumerate() {
                    let terms = after[up..].iter_mut().zip(&*before).zip(diagonal);
                    terms.for_each(|((sum, cell), weight)| *sum += cell * weight);
                }
            }
            let evidence = &self.emission[symbol * states..][..states];
            after.iter_mut().zip(evidence).for_each(|(cell, density)| *cell *= density);
            let mass: f64 = after.iter().sum();
            let factor = mass.recip();
            // Subnormal numbers are slow, so it drops what is near them.
            after
                .iter_mut()
                .for_each(|cell| *cell = if *cell > 1e-280 { *cell * factor } else { 0.0 });
            product *= mass;
            if product < 1e-200 {
                (total, product) = (total + product.ln(), 1.0);
            }
        }
        total + product.ln()
    }
}
