//! Numbering the observations and the inputs of one shard.

use std::collections::HashMap;

use super::detail::{Detail, band};
use super::inputs::{Inputs, Origin};
use crate::emission::{Observed, inputs_at};
use crate::trellis::{Bundle, End, Mask};
use crate::{Emission, Process, Result, Sequence};

pub(super) struct Coder<'p, E: Emission> {
    process: &'p Process<E>,
    /// The observation of each code from 1 on.
    pub observed: Observed<E::Observation>,
    pub inputs: Inputs,
    /// The code of each symbol, or 0 while it has none. Empty if each observation needs its own.
    codes: Vec<u32>,
    /// The number of each row of inputs, by its bits.
    rows: HashMap<Vec<u64>, u32>,
}

impl<'p, E: Emission> Coder<'p, E> {
    pub fn new(process: &'p Process<E>) -> Self {
        let alphabet = process.emission.alphabet().filter(|_| process.emission.inputs() == 0);
        let codes = vec![0; alphabet.map_or(0, |alphabet| alphabet.names().len())];
        let (observed, inputs, rows) = Default::default();
        Coder { process, observed, inputs, codes, rows }
    }

    /// The bundle of the sequences `ids`, which are in order of falling length. `sizes` has the length and the
    /// weight of every sequence.
    pub fn bundle(
        &mut self,
        sequences: &[impl Sequence<E::Observation>],
        sizes: &[(usize, f64)],
        ids: &[usize],
        detail: Detail,
    ) -> Result<Bundle> {
        let (process, lanes, length) = (self.process, ids.len(), sizes[ids[0]].0);
        let (mut codes, mut masks) = (vec![0; length * lanes], Vec::new());
        for (lane, sequence) in ids.iter().map(|&id| &sequences[id]).enumerate() {
            let mut position = 0;
            // Most symbols have their code already, so the loop that looks them up calls nothing.
            while let Some(value) = self.look_up(
                sequence.items(),
                &mut position,
                codes.get_mut(lane..).unwrap_or_default(),
                lanes,
            ) {
                codes[position * lanes + lane] = self.add(value, inputs_at(sequence, position));
                position += 1;
            }
            for (position, known) in sequence.known() {
                masks.push(Mask { time: position + 1, lane, known: known.clone() });
            }
        }
        masks.sort_by_key(|mask| mask.time);
        let end =
            |(lane, &id): (usize, &usize)| End { time: sizes[id].0, lane, id, weight: sizes[id].1 };
        let ends = ids.iter().enumerate().rev().map(end).collect();

        let ((mut start, mut highest), mut inputs) = ((0, process.highest_start), Vec::new());
        if process.structure().inputs > 0 {
            let (id, rows) = (ids[0], sequences[ids[0]].inputs());
            (start, highest) = self.inputs.add_start(process, &rows[0], id)?;
            // A start that emits takes the first row, and no step does.
            inputs.extend(process.structure().start_emits.then_some(0));
            for (position, row) in rows.iter().enumerate().skip(inputs.len()) {
                inputs.push(self.number(row, (id, position))?);
            }
        }
        Ok(Bundle {
            band: band(process, highest, length, detail),
            lanes,
            start,
            codes,
            inputs,
            ends,
            masks,
        })
    }

    /// Writes each item's code to every `lanes`th of `codes`, from `position` up to the first observation that has
    /// none. Gives that one.
    #[inline]
    fn look_up(
        &self,
        items: &[impl Clone + Into<Option<E::Observation>>],
        position: &mut usize,
        codes: &mut [u32],
        lanes: usize,
    ) -> Option<E::Observation> {
        for (at, item) in items.iter().enumerate().skip(*position) {
            let Some(value) = item.clone().into() else { continue };
            match E::symbol(&value).and_then(|symbol| self.codes.get(symbol)) {
                Some(&code) if code > 0 => codes[at * lanes] = code,
                _ => {
                    *position = at;
                    return Some(value);
                }
            }
        }
        None
    }

    /// Gives an observation a new code.
    #[inline]
    fn add(&mut self, value: E::Observation, inputs: &[f64]) -> u32 {
        let symbol = E::symbol(&value);
        self.observed.push(&self.process.emission, value, inputs);
        let code = self.observed.values.len() as u32;
        if let Some(known) = symbol.and_then(|symbol| self.codes.get_mut(symbol)) {
            *known = code;
        }
        code
    }

    fn number(&mut self, row: &[f64], origin: Origin) -> Result<u32> {
        let row = &row[..self.process.structure().inputs];
        let bits: Vec<u64> = row.iter().map(|input| input.to_bits()).collect();
        if let Some(&number) = self.rows.get(&bits) {
            return Ok(number);
        }
        let number = self.inputs.add_step(self.process, row, origin)?;
        self.rows.insert(bits, number);
        Ok(number)
    }
}
