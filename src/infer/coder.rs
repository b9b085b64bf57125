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
/// The items that are looked up at a go.
const RUN: usize = 256;

pub(crate) struct Coder<'p, E: Emission> {
    pub process: &'p Process<E>,
    /// The observation of each code from 1 on.
    pub observed: Observed<E::Observation>,
    /// The code of each key, or 0 while it has none. The last stands for all higher keys, and is 0.
    codes: Vec<u32>,
    most_keys: usize,
    steps: usize,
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
        Coder { process, observed: Observed::default(), codes: Vec::new(), most_keys, steps }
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
        for (first, items) in (0..).step_by(RUN).zip(items.chunks(RUN)) {
            let codes = &mut codes[first * lanes..];
            if !self.look_up(items, codes, lanes) {
                self.add(items, inputs.get(first..).unwrap_or_default(), codes, lanes);
            }
        }
    }

    /// Writes the codes that the items have already, and gives whether that is all. Most keys have theirs, so this loop
    /// calls nothing and does not branch.
    #[inline]
    fn look_up(
        &self,
        items: &[impl Clone + Into<Option<E::Observation>>],
        codes: &mut [u32],
        lanes: usize,
    ) -> bool {
        let Some(last) = self.codes.len().checked_sub(1) else { return false };
        let (emission, known, mut least, mut at) =
            (&self.process.emission, &self.codes[..], u32::MAX, 0);
        for item in items {
            if let Some(value) = item.clone().into() {
                let code = known[emission.key(&value).map_or(last, |key| key.min(last))];
                (codes[at], least) = (code, least.min(code));
            }
            at += lanes;
        }
        least > 0
    }

    fn add(
        &mut self,
        items: &[impl Clone + Into<Option<E::Observation>>],
        inputs: &[Vec<f64>],
        codes: &mut [u32],
        lanes: usize,
    ) {
        let (emission, mut values) =
            (&self.process.emission, std::mem::take(&mut self.observed.values));
        for (position, item) in items.iter().enumerate() {
            let Some(value) = item.clone().into() else { continue };
            let mut code = values.len() as u32 + 1;
            if let Some(key) = emission.key(&value).filter(|&key| key < self.most_keys) {
                if self.codes.len() < key + 2 {
                    self.codes.resize(key + 2, 0);
                }
                code = if self.codes[key] == 0 { code } else { self.codes[key] };
                self.codes[key] = code;
            } else if values.len() == values.capacity() {
                values.reserve(self.steps.saturating_sub(values.len()));
            }
            if code as usize > values.len() {
                values.push(value);
                self.observed
                    .inputs
                    .extend(inputs.get(position).filter(|_| emission.inputs() > 0).cloned());
            }
            codes[position * lanes] = code;
        }
        self.observed.values = values;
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
