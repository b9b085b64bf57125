//! Numbering the observations and the inputs of one shard.

use std::collections::HashMap;

use super::detail::{Detail, band};
use super::inputs::Inputs;
use crate::emission::Observed;
use crate::model::Silent;
use crate::trellis::{Bundle, Mask};
use crate::{Emission, Known, Process, Result};

/// Observations share a code if their key is under this, or is a symbol.
const MOST_KEYS: usize = 1 << 16;

pub(crate) struct Coder<'p, E: Emission> {
    process: &'p Process<E>,
    /// The observation of each code from 1 on.
    pub observed: Observed<E::Observation>,
    pub rows: Rows,
    /// The code of each key, or 0 while it has none.
    codes: Vec<u32>,
    most_keys: usize,
}

/// The rows of inputs, each once.
#[derive(Default)]
pub(crate) struct Rows {
    pub inputs: Inputs,
    /// The number of each, by its bits.
    numbers: HashMap<Vec<u64>, u32>,
}

impl<'p, E: Emission> Coder<'p, E> {
    /// For about this many steps.
    pub fn new(process: &'p Process<E>, steps: usize) -> Self {
        let most_keys = match process.emission.alphabet() {
            _ if process.emission.inputs() > 0 || process.structure().jump.is_some() => 0,
            Some(alphabet) => alphabet.names().len(),
            None => MOST_KEYS.min(64 * steps),
        };
        Coder {
            process,
            observed: Observed::default(),
            rows: Rows::default(),
            codes: Vec::new(),
            most_keys,
        }
    }

    /// Writes each item's code to every `lanes`th of `codes`.
    #[inline]
    pub fn code(
        &mut self,
        items: &[impl Clone + Into<Option<E::Observation>>],
        inputs: &[Vec<f64>],
        codes: &mut [u32],
        lanes: usize,
    ) {
        let (emission, mut position) = (&self.process.emission, 0);
        while position < items.len() {
            // Most keys have their code already, so this loop calls nothing.
            let (known, mut new) = (&self.codes[..], None);
            for (item, code) in
                items[position..].iter().zip(codes[position * lanes..].iter_mut().step_by(lanes))
            {
                if let Some(value) = item.clone().into() {
                    match emission.key(&value).and_then(|key| known.get(key)) {
                        Some(&own) if own > 0 => *code = own,
                        _ => {
                            new = Some(value);
                            break;
                        }
                    }
                }
                position += 1;
            }
            let Some(value) = new else { break };
            let key = emission.key(&value).filter(|&key| key < self.most_keys);
            self.observed.push(emission, value, inputs.get(position).map_or(&[], Vec::as_slice));
            let code = self.observed.values.len() as u32;
            if let Some(key) = key {
                self.codes.resize(self.codes.len().max(key + 1), 0);
                self.codes[key] = code;
            }
            (codes[position * lanes], position) = (code, position + 1);
        }
    }
}

impl Rows {
    /// Gives a bundle what is known of one lane's sequence, and its inputs.
    pub fn annotate(
        &mut self,
        process: &Silent,
        bundle: &mut Bundle,
        (id, lane): (usize, usize),
        (known, inputs): (&[(usize, Known)], &[Vec<f64>]),
        detail: Detail,
    ) -> Result<()> {
        let mask = |(position, known): &(usize, Known)| Mask {
            time: position + 1,
            lane,
            known: known.clone(),
        };
        bundle.masks.extend(known.iter().map(mask));
        let structure = process.structure();
        if structure.inputs == 0 {
            return Ok(());
        }
        let highest;
        (bundle.start, highest) = self.inputs.add_start(process, &inputs[0], id)?;
        bundle.band = band(process, highest, inputs.len(), detail);
        // A start that emits takes the first row, and no step does.
        bundle.inputs.extend(structure.start_emits.then_some(0));
        for (position, row) in inputs.iter().enumerate().skip(bundle.inputs.len()) {
            let row = &row[..structure.inputs];
            let bits: Vec<u64> = row.iter().map(|input| input.to_bits()).collect();
            let number = match self.numbers.get(&bits) {
                Some(&number) => number,
                None => self.inputs.add_step(process, row, (id, position))?,
            };
            self.numbers.insert(bits, number);
            bundle.inputs.push(number);
        }
        Ok(())
    }
}
